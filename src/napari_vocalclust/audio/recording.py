"""One channel of one audio file, read in slices."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import soundfile

from napari_vocalclust.arrays import Array
from napari_vocalclust.audio.cbin import open_cbin
from napari_vocalclust.errors import AudioError

BLOCK = 2**20
"""Samples to read at a time, so that memory does not grow with a recording's length."""
UNKNOWN_LENGTH = 2**31 - 2**12
"""Recorders that stream leave a length at least this large in the header."""


@dataclass(frozen=True)
class Recording:
    path: Path
    channel: int
    """Counted from 1, as in Raven and Audacity."""
    rate: int
    frames: int
    fingerprint: str
    """SHA-256 of the file."""
    stamp: str
    """The file's size and modification time: while they hold, the fingerprint is not recomputed."""

    @classmethod
    def open(cls, path: Path | str, channel: int = 1) -> "Recording":
        """Check a file, and raise `AudioError` if it cannot be used."""
        path = Path(path).absolute()
        with _sound_file(path) as file:
            if not 1 <= channel <= file.channels:
                raise AudioError(path, f"it has no channel {channel}; choose from 1 to {file.channels}")
            _check_whole(path, file)
            stamp = stamp_of(path)
            recording = cls(path, channel, file.samplerate, file.frames, _fingerprint(path, stamp), stamp)
            floating = file.subtype in ("FLOAT", "DOUBLE")
        if floating and not all(np.isfinite(block).all() for block in recording.blocks()):
            raise AudioError(path, "it holds samples that are not numbers (NaN or infinite)")
        return recording

    @property
    def duration(self) -> float:
        return self.frames / self.rate

    def verify(self) -> None:
        """Raise `AudioError` unless the file is still the one that was opened."""
        if not self.path.is_file():
            raise AudioError(self.path, "the recording is missing; put it back, or use Find audio")
        stamp = stamp_of(self.path)
        if stamp != self.stamp and _fingerprint(self.path, stamp) != self.fingerprint:
            raise AudioError(
                self.path, "the recording has changed since it was analysed; use Find audio to locate the original"
            )

    def read(self, start: int, stop: int) -> Array:
        """Samples `start` up to `stop` as float32, with zeros beyond the file's ends."""
        self.verify()
        first, last = max(int(start), 0), min(int(stop), self.frames)
        if first >= last:
            return np.zeros(max(stop - start, 0), np.float32)
        with _sound_file(self.path) as file:
            file.seek(first)
            wave = file.read(last - first, dtype="float32", always_2d=True, fill_value=0)[:, self.channel - 1]
        if (first, last) == (start, stop):
            return np.ascontiguousarray(wave)
        return np.pad(wave, (first - start, stop - last))

    def blocks(self) -> Iterator[Array]:
        for start in range(0, self.frames, BLOCK):
            yield self.read(start, min(start + BLOCK, self.frames))


@contextmanager
def _sound_file(path: Path) -> Iterator[soundfile.SoundFile]:
    try:
        if path.stat().st_size == 0:
            raise AudioError(path, "the file is empty")
        with open_cbin(path) if path.suffix.lower() == ".cbin" else soundfile.SoundFile(path) as file:
            yield file
    except soundfile.LibsndfileError as error:
        raise AudioError(path, f"it is truncated, damaged or not audio ({error.error_string.strip('. ')})") from error
    except OSError as error:
        raise AudioError(path, f"it cannot be read ({error.strerror})") from error


def _check_whole(path: Path, file: soundfile.SoundFile) -> None:
    # libsndfile quietly shortens a cut-off WAV or AIFF, and says so only in its log.
    cut = re.search(r"(?:data|SSND) : (\d+) \(should be (\d+)\)", file.extra_info)
    if cut and int(cut[2]) + 1 < int(cut[1]) < UNKNOWN_LENGTH:
        raise AudioError(path, f"it is truncated: {cut[2]} of {cut[1]} bytes of sound are there")
    if file.frames == 0:
        raise AudioError(path, "it holds no samples")
    if file.format == "FLAC":
        file.seek(file.frames - 1)
        file.read(1)


def stamp_of(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}"


@lru_cache(maxsize=2**16)
def _fingerprint(path: Path, stamp: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
