"""One channel of one audio file, read in slices."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from napari_vocalclust.arrays import Array
from napari_vocalclust.audio.channels import first_live_channel, livelier_channel
from napari_vocalclust.audio.fingerprint import OF_FILE, OF_SOUND, file_fingerprint, fingerprint, flac_digest
from napari_vocalclust.audio.sound import BLOCK, reading
from napari_vocalclust.audio.survey import stamp_of, survey
from napari_vocalclust.errors import AudioError


@dataclass(frozen=True)
class Recording:
    path: Path
    channel: int
    """Counted from 1, as in Raven and Audacity."""
    rate: int
    frames: int
    fingerprint: str
    """A hash of the sound in all channels; or, from a project of version 0.1, of the whole file."""
    stamp: str
    """What spares computing the fingerprint again: the size and modification time, then a hash of a FLAC's frames."""
    note: str = field(default="", compare=False)
    """What the user should know about how the file was read, as a clause."""

    @classmethod
    def open(cls, path: Path | str, channel: int | None = None) -> "Recording":
        """Check a file, and raise `AudioError` if it cannot be used. The default channel is the first live one."""
        path = Path(path).absolute()
        check_name(path)
        sound = survey(path)
        if sound.frames == 0:
            raise AudioError(path, "it holds no samples")
        known_by, notes = fingerprint(sound), [sound.note]
        if channel is None:
            channel = first_live_channel(sound)
            notes.append(f"its channel 1 is silent, so channel {channel} was used" if channel > 1 else "")
        elif not 1 <= channel <= sound.channels:
            raise AudioError(path, f"it has no channel {channel}; choose from 1 to {sound.channels}")
        stamp = f"{sound.stamp} {flac_digest(sound)}".strip()
        return cls(path, channel, sound.rate, sound.frames, known_by, stamp, "; ".join(filter(None, notes)))

    @property
    def duration(self) -> float:
        return self.frames / self.rate

    @property
    def known_by_file(self) -> bool:
        """Whether the fingerprint is of the whole file, metadata and all."""
        return not self.fingerprint.startswith(OF_SOUND)

    def current(self) -> "Recording":
        """As it would be opened today, if it is known by its file and that is at hand; otherwise itself."""
        if not self.known_by_file:
            return self
        try:
            self.verify()
            today = Recording.open(self.path, self.channel)
        except AudioError:
            return self
        return today if today.frames >= self.frames else self  # a cut MP3 was padded, and segments may lie there

    def is_in(self, path: Path) -> bool:
        """Whether that file holds this recording's sound."""
        try:
            with reading(path):
                stamp = stamp_of(path)
            if self.known_by_file:
                same_size = stamp.partition(":")[0] == self.stamp.partition(":")[0]
                return same_size and file_fingerprint(path, stamp) == OF_FILE + self.fingerprint.removeprefix(OF_FILE)
            sound = survey(path)
            return fingerprint(sound, trusting=flac_digest(sound) == self.stamp.partition(" ")[2]) == self.fingerprint
        except AudioError:
            return False

    def verify(self) -> None:
        """Raise `AudioError` unless the file still holds the sound that was opened."""
        with reading(self.path):
            if not self.path.is_file():
                raise AudioError(self.path, "the recording is missing; put it back, or use Find audio")
            _check_parts(self.path, self.path.parts)
            if stamp_of(self.path) == self.stamp.partition(" ")[0] or self.is_in(self.path):
                return
            self.path.open("rb").close()  # a file that cannot be opened is not said to have changed
        raise AudioError(
            self.path, "the recording has changed since it was analysed; use Find audio to locate the original"
        )

    def read(self, start: int, stop: int) -> Array:
        """Samples `start` up to `stop` as float32, with zeros beyond the file's ends."""
        self.verify()
        sound = survey(self.path)
        first, last = max(int(start), 0), min(int(stop), self.frames, sound.frames)
        if first >= last:
            return np.zeros(max(stop - start, 0), np.float32)
        wave = sound.read(first, last)[:, self.channel - 1]
        if (first, last) == (start, stop):
            return np.ascontiguousarray(wave)
        return np.pad(wave, (first - start, stop - last))

    def blocks(self) -> Iterator[Array]:
        for start in range(0, self.frames, BLOCK):
            yield self.read(start, min(start + BLOCK, self.frames))


def other_channel_with_sound(recording: Recording) -> int | None:
    """For a recording in which nothing was found: a channel of its file that is worth trying."""
    return livelier_channel(survey(recording.path), recording.channel)


def printable(path: Path | str) -> Path:
    """With each byte that is not UTF-8 written out, as in `caf\\xe9.wav`."""
    return Path(os.fsencode(path).decode(errors="backslashreplace"))


def check_name(path: Path) -> None:
    """Refuse a path that no project or table could hold, as it is or with the links among its folders resolved."""
    _check_parts(path, (*path.parts, *Path(os.path.realpath(path.parent)).parts))


def _check_parts(path: Path, parts: tuple[str, ...]) -> None:
    for part in parts:
        if not part.isascii() and any("\ud800" <= character <= "\udfff" for character in part):
            raise AudioError(printable(path), f"the name {printable(part)} is not valid Unicode (UTF-8); rename it")
