"""How much sound a file holds, which is not always what its header says."""

import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

import soundfile

from napari_vocalclust.audio.decoding import WIDTHS, Mend, Sound, open_cbin, reading
from napari_vocalclust.audio.headers import Extent, find_extent, scan_flac, scan_mp3, scan_ogg
from napari_vocalclust.common.errors import AudioError

NO_LENGTH = 2**62
"""libsndfile gives more samples than this when it does not know how many there are."""
PLACEHOLDERS = (range(2**31 - 2**12, 2**31 + 1), range(2**32 - 2**12, 2**32), range(NO_LENGTH, 2**64))
"""The lengths in bytes that recorders leave in a header while they stream."""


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
