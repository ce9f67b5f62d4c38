"""Decoding a file's samples, past whatever is wrong with its header."""

import io
import os
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import soundfile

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

T = TypeVar("T")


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

    def _decode(self, use: Callable[[soundfile.SoundFile], T]) -> T:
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
