"""One channel of one audio file, read in slices."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from pathlib import Path

import numpy as np

from napari_vocalclust.audio.decoding import BLOCK, LOSSY, Sound, reading, stamp_of, survey
from napari_vocalclust.audio.fingerprint import OF_FILE, OF_SOUND, file_fingerprint, fingerprint, flac_digest
from napari_vocalclust.audio.metadata import time_expansion
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import AudioError

GLANCE = 2**12
"""The first samples, which are enough to show that most channels are live."""
FLICKER = 8
"""The steps of a 16-bit sample within which a dead channel stays."""
FAR_ABOVE = 30
"""How many times wider than a dead channel a live one swings."""
STANDS_OUT = 3
"""How many times louder, or louder against its background, a channel must get to be worth a look."""
WINDOW_S = 0.01


@dataclass(frozen=True)
class Recording:
    path: Path
    channel: int
    """Counted from 1, as in Raven and Audacity."""
    rate: int
    """Samples in a second of the animal's time."""
    frames: int
    fingerprint: str
    """A hash of the sound in all channels; or, from a project of version 0.1, of the whole file."""
    stamp: str
    """What spares computing the fingerprint again: the size and modification time, then a hash of a FLAC's frames."""
    expansion: float = 1.0
    """How many times slower than life the file plays. The rate in its header is `rate` divided by this."""
    note: str = field(default="", compare=False)
    """What the user should know about how the file was read, as a clause."""

    @classmethod
    def open(cls, path: Path | str, channel: int | None = None, expansion: float | None = None) -> Recording:
        """Check a file, and raise `AudioError` if it cannot be used.

        The default channel is the first live one, and the default expansion is what the file's metadata says.
        """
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
        if expansion is None:
            expansion = time_expansion(path, sound.rate)
            notes.append(f"it is slowed {expansion:g} times, by its metadata, so times are real time" * (expansion > 1))
        rate = max(round(sound.rate * expansion), 1)
        return cls(path, channel, rate, sound.frames, known_by, stamp, expansion, "; ".join(filter(None, notes)))

    @property
    def duration(self) -> float:
        return self.frames / self.rate

    @property
    def known_by_file(self) -> bool:
        """Whether the fingerprint is of the whole file, metadata and all."""
        return not self.fingerprint.startswith(OF_SOUND)

    def current(self) -> Recording:
        """As it would be opened today, if it is known by its file and that is at hand; otherwise itself."""
        if not self.known_by_file:
            return self
        try:
            self.verify()
            today = Recording.open(self.path, self.channel, self.expansion)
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


def is_dead(wave: Array) -> bool:
    """Whether it holds nothing but the flicker of a converter's last bits."""
    return (
        all(np.ptp(part) <= FLICKER / 2**15 for part in (wave[:GLANCE], wave)) and len(np.unique(wave)) <= FLICKER + 1
    )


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


@lru_cache(maxsize=2**16)
def first_live_channel(sound: Sound) -> int:
    """Channel 1, unless it is dead and another is not."""
    if sound.channels == 1:
        return 1
    low, high = np.full(sound.channels, np.inf), np.full(sound.channels, -np.inf)
    values: Array = np.empty(0, np.float32)
    for block in chain([sound.read(0, min(GLANCE, sound.frames))], sound.blocks()):
        low = np.minimum(low, [channel.min() for channel in block.T])
        high = np.maximum(high, [channel.max() for channel in block.T])
        if high[0] - low[0] > FLICKER / 2**15:
            return 1
        if sound.format not in LOSSY:
            values = np.union1d(values, block[:, 0])
        if len(values) > FLICKER + 1:  # faint, but finely resolved
            return 1
    swing = high - low
    return int(np.argmax(swing > max(FAR_ABOVE * swing[0], FLICKER / 2**15))) + 1


def livelier_channel(sound: Sound, channel: int) -> int | None:
    """The first channel that has sound which this one lacks."""
    if sound.channels == 1:
        return None
    window = max(round(WINDOW_S * sound.rate), 2)
    levels = [
        np.ascontiguousarray(block[: len(block) // window * window].T).reshape(sound.channels, -1, window).std(axis=2)
        for block in sound.blocks()
        if len(block) >= window
    ]
    if not levels:
        return None
    level = np.maximum(np.hstack(levels), 2**-15)
    peak = level.max(axis=1)
    contrast = peak / np.median(level, axis=1)
    livelier = (peak > STANDS_OUT * peak[channel - 1]) | (contrast > STANDS_OUT * contrast[channel - 1])
    return int(np.argmax(livelier)) + 1 if livelier.any() else None
