"""Decoding all the sound that a file holds, which is not always what its header says."""

import io
import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import soundfile
from fastcrc import crc16

from napari_vocalclust.audio.headers import Extent, find_extent, scan_flac, scan_mp3, scan_ogg
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import AudioError

BLOCK = 2**20
"""Samples to read at a time, so that memory does not grow with a recording's length."""
WIDTHS = {
    "PCM_S8": 1,
    "PCM_U8": 1,
    "ULAW": 1,
    "ALAW": 1,
    "PCM_16": 2,
    "PCM_24": 3,
    "PCM_32": 4,
    "FLOAT": 4,
    "DOUBLE": 8,
}
"""Bytes in a sample."""
RUN_UP = 2**16
"""Samples to decode before a slice of lossy sound, where each frame builds on the ones before."""
LOSSY = ("MP3", "OGG")


NO_LENGTH = 2**62
"""libsndfile gives more samples than this when it does not know how many there are."""
PLACEHOLDERS = (range(2**31 - 2**12, 2**31 + 1), range(2**32 - 2**12, 2**32), range(NO_LENGTH, 2**64))
"""The lengths in bytes that recorders leave in a header while they stream."""


def open_cbin(path: Path) -> soundfile.SoundFile:
    rec = next((p for p in (path.with_suffix(".rec"), path.with_suffix(".REC")) if p.is_file()), None)
    if rec is None:
        raise AudioError(path, f"its sample rate is unknown without {path.stem}.rec; put that file beside it")
    text = rec.read_text("latin-1")
    fields = {key.lower(): float(value) for key, value in re.findall(r"(\w+) *= *(\d+\.?\d*(?:[eE]\+?\d\d?)?)", text)}
    rate, channels = round(fields.get("adfreq", 0)), round(fields.get("chans", 0))
    if not (0 < rate < 2**31 and 0 < channels < 1024):
        raise AudioError(path, f"{rec.name} does not give the sample rate (ADFREQ) and the channels (Chans)")
    return soundfile.SoundFile(path, samplerate=rate, channels=channels, subtype="PCM_16", endian="BIG", format="RAW")


class Mend(NamedTuple):
    """What the decoder is given in place of a file that would mislead it: a header, then some of the file's bytes."""

    header: bytes
    start: int
    stop: int
    lead: int = 0
    """Samples that the header adds."""


@dataclass(frozen=True)
class Sound:
    path: Path
    stamp: str
    rate: int
    channels: int
    frames: int
    format: str
    subtype: str
    endian: str
    mend: Mend | None = None
    plain: int | None = None
    """Where the samples start in the file, if they are signed little-endian integers."""
    last_page: int = 0
    """Samples at the end of an Ogg file, among which libsndfile seeks to the wrong place."""
    digest: str = ""
    """A hash of the sound, where there is one without decoding."""
    note: str = ""

    def read(self, start: int, stop: int, dtype: str = "float32") -> Array:
        """One column for each channel. It is all there, or else an `AudioError`."""
        first = start + (self.mend.lead if self.mend else 0)
        run_up = min(first, RUN_UP + max(start + self.last_page - self.frames, 0)) if self.format in LOSSY else 0

        def read(file: soundfile.SoundFile) -> Array:
            if first > run_up:
                file.seek(first - run_up)
            return file.read(run_up + stop - start, dtype, always_2d=True)[run_up:]

        samples = self._decode(read)
        if len(samples) < stop - start:
            raise AudioError(self.path, f"it is damaged before {stop / self.rate:.1f} s; restore it from a copy")
        return samples

    def blocks(self, dtype: str = "float32") -> Iterator[Array]:
        for start in range(0, self.frames, BLOCK):
            yield self.read(start, min(start + BLOCK, self.frames), dtype)

    def count(self) -> int:
        """How many samples can be decoded, from the start up to the end or the first damage."""

        def count(file: soundfile.SoundFile) -> int:
            block = np.empty((2**16, self.channels), np.float32)
            with suppress(soundfile.LibsndfileError):
                while len(file.read(out=block)):
                    pass
            return file.tell()

        return max(self._decode(count) - (self.mend.lead if self.mend else 0), 0)

    def _decode[T](self, use: Callable[[soundfile.SoundFile], T]) -> T:
        raw = (self.rate, self.channels, self.subtype, self.endian, "RAW") if self.format == "RAW" else ()

        def mended(mend: Mend) -> T:
            with _MendedFile(self.path, mend) as source, _Decoder(source, "r", *raw) as file:
                return use(file)

        with reading(self.path):
            if self.mend is None:
                with _Decoder(self.path, "r", *raw) as file:
                    return use(file)
            # soundfile's callbacks would swallow Ctrl+C, which Python raises only in the main thread.
            pool = ThreadPoolExecutor(1)
            try:
                return pool.submit(mended, self.mend).result()
            finally:
                pool.shutdown(wait=False)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns a failure to read or decode the file into an `AudioError`."""
    try:
        yield
    except soundfile.LibsndfileError as error:
        raise AudioError(path, f"it is truncated, damaged or not audio ({error.error_string.strip('. ')})") from error
    except OSError as error:
        raise AudioError(path, f"it cannot be read ({error.strerror})") from error


class _Decoder(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Or soundfile would seek after every read, which disturbs an MP3 and fails at the end of a cut FLAC."""
        return False


class _MendedFile(io.BufferedReader):
    def __init__(self, path: Path, mend: Mend) -> None:
        super().__init__(io.FileIO(path))
        self._mend, self._at, self._size = mend, 0, len(mend.header) + mend.stop - mend.start
        self._failure: OSError | None = None

    def tell(self) -> int:
        return self._at

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = max(offset + (0, self._at, self._size)[whence], 0)
        return self._at

    def readinto(self, buffer: Any) -> int:
        header, count = self._mend.header, max(min(len(buffer), self._size - self._at), 0)
        data = header[self._at : self._at + count]
        try:
            super().seek(self._mend.start + max(self._at - len(header), 0))
            data += super().read(count - len(data))
        except OSError as error:
            self._failure = error
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)

    def __exit__(self, *_: object) -> None:
        """A failure cannot pass through the decoder, so it is raised here."""
        self.close()
        if self._failure:
            raise self._failure


def stamp_of(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}"


def survey(path: Path) -> Sound:
    with reading(path):
        stamp = stamp_of(path)
        if stamp.startswith("0:"):
            raise AudioError(path, "the file is empty")
        if path.suffix.lower() == ".cbin":  # not remembered, since its .rec can change
            return _as_stated(path, stamp, open_cbin(path))
        return _surveyed(path, stamp)


def check_intact(sound: Sound) -> None:
    """Raise `AudioError` for a FLAC with damage inside, which would otherwise show only halfway through a job.

    Each frame ends in its CRC, so the CRC of all frames together is 0. Decoding is needed only if it is not.
    """
    if sound.format == "FLAC":
        with reading(sound.path), sound.path.open("rb") as file:
            file.seek(scan_flac(file).start)
            crc = 0
            while data := file.read(BLOCK):
                crc = crc16.umts(data, crc)
        if crc:
            deque(sound.blocks(), 0)


def _as_stated(path: Path, stamp: str, file: soundfile.SoundFile) -> Sound:
    with file:
        sound = Sound(path, stamp, file.samplerate, file.channels, file.frames, file.format, file.subtype, file.endian)
        # Of the rarer formats, libsndfile quietly shortens a cut file, and says so only in its log.
        cut = file.format in ("AU", "CAF") and re.search(r"(?i)data[ a-z]*: \d+ \(should be", file.extra_info)
    return _cut(sound) if cut else sound


@lru_cache(maxsize=2**16)
def _surveyed(path: Path, stamp: str) -> Sound:
    with path.open("rb") as file:
        sound = _as_stated(path, stamp, soundfile.SoundFile(path))
        if check := {"FLAC": _flac, "MP3": _mp3, "OGG": _ogg}.get(sound.format):
            return check(sound, file)
        extent = find_extent(file)
    return _chunked(sound, extent) if extent else sound


def _chunked(sound: Sound, extent: Extent) -> Sound:
    if extent.joined:
        return _partly(sound)
    if sound.subtype not in WIDTHS:
        return _partly(sound) if extent.held > extent.stated else _cut(sound) if extent.held < extent.stated else sound
    width = WIDTHS[sound.subtype] * sound.channels
    endian = sound.endian if sound.endian != "FILE" else "BIG" if sound.format == "AIFF" else "LITTLE"
    plain = endian == "LITTLE" and sound.subtype in ("PCM_16", "PCM_24", "PCM_32")
    held = replace(sound, frames=extent.held // width, plain=extent.start if plain else None)
    if held.frames > sound.frames:
        held = replace(held, format="RAW", endian=endian, mend=Mend(b"", extent.start, extent.start + extent.held))
    unknown = extent.held != extent.stated and any(extent.stated in lengths for lengths in PLACEHOLDERS)
    return _compared(held, None if unknown else extent.stated // width)


def _flac(sound: Sound, file: BinaryIO) -> Sound:
    flac, size = scan_flac(file), sound.path.stat().st_size

    def stating(frames: int) -> Sound:
        """Decoding and seeking go by the length in the header: the last 36 bits before the MD5, and 0 if unknown."""
        length = (int.from_bytes(flac.header[21:26]) >> 36 << 36 | frames).to_bytes(5)
        return replace(sound, frames=frames, mend=Mend(flac.header[:21] + length + bytes(16), flac.start, size))

    if _reaches_end(sound) and not _reaches_end(stating(sound.frames + 1)):
        return replace(sound, digest=flac.md5)
    return _compared(stating(stating(0).count()), sound.frames if sound.frames < NO_LENGTH else None)


def _mp3(sound: Sound, file: BinaryIO) -> Sound:
    mp3 = scan_mp3(file, sound.rate)
    if mp3 is None:
        return replace(sound, frames=sound.count())
    frames = mp3.frames * mp3.frame_samples
    if mp3.stated:
        frames += sound.frames - mp3.stated * mp3.frame_samples
    held = replace(sound, frames=max(frames, 0), digest=mp3.digest)
    if frames > sound.frames:
        held = replace(held, mend=Mend(mp3.header, mp3.start, mp3.stop, 0 if mp3.stated else mp3.frame_samples))
    if not _reaches_end(held):
        return _partly(replace(held, frames=held.count()))
    if mp3.stated:
        return _compared(held, sound.frames)
    if mp3.cut:
        return _cut(held)
    return _compared(held, None) if frames > sound.frames + mp3.frame_samples else held


def _ogg(sound: Sound, file: BinaryIO) -> Sound:
    ogg = scan_ogg(file)
    sound = replace(sound, last_page=ogg.last_page, digest=ogg.digest)
    if ogg.joined or ogg.cut or not _reaches_end(sound):
        sound = replace(sound, frames=sound.count())
    return _partly(sound) if ogg.joined else _cut(sound) if ogg.cut else sound


def _reaches_end(sound: Sound) -> bool:
    try:
        return 0 < sound.frames < NO_LENGTH and len(sound.read(sound.frames - 1, sound.frames)) == 1
    except AudioError:
        return False


def _compared(sound: Sound, stated: int | None) -> Sound:
    if stated == sound.frames:
        return sound
    held = f"it holds {_seconds(sound.frames, sound.rate)}, which were all read"
    if stated is None:
        return replace(sound, note=f"its header gives no length, but {held}")
    note = f"its header says {_seconds(stated, sound.rate)}, but {held}"
    return replace(sound, note=f"it is cut short: {note}" if stated > sound.frames else note)


def _cut(sound: Sound) -> Sound:
    return replace(sound, note=f"it is cut short: it holds {_seconds(sound.frames, sound.rate)}, which were all read")


def _partly(sound: Sound) -> Sound:
    read = _seconds(sound.frames, sound.rate)
    return replace(sound, note=f"only its first {read} could be read; convert it to a plain WAV to use the rest")


def _seconds(frames: int, rate: int) -> str:
    return f"{frames / rate:,.3f}".rstrip("0").rstrip(".") + " s"
