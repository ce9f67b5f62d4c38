"""Where the samples lie in a WAV, RF64, W64 or AIFF file, whatever its header says."""

import os
import re
from typing import BinaryIO, Literal, NamedTuple

WRAP = 2**32
"""A length of four bytes starts again from 0 here."""
SLACK = 512
"""Fewer bytes than this after the sound only fill up a disk sector."""
TAIL = 2**20
"""How far from a file's end its metadata is looked for."""

_METADATA = re.compile(
    rb"LIST|list|JUNK|junk|guan|wamd|bext|iXML|axml|_PMX|cue |smpl|PEAK|id3 |ID3[ \2\3\4]|ANNO|NAME|MARK|COMT|APPL"
)
_TAG = re.compile(rb"ID3[\2\3\4]\0|APETAGEX|TAG.{125}\Z", re.DOTALL)
_TEXT = re.compile(rb"[\t\r\n -~]++\0*+\Z")
_NAME = re.compile(rb"\w[ -~]{3}")


class Extent(NamedTuple):
    start: int
    stated: int
    """Bytes of sound, by the header."""
    held: int
    joined: bool
    """Whether a second recording, with a header of its own, follows."""


class _Dialect(NamedTuple):
    order: Literal["little", "big"]
    first: int = 12
    name: int = 4
    length: int = 4
    counted: int = 0
    """Bytes of a chunk's own header that its length includes."""
    align: int = 2


_DIALECTS = {
    b"RIFF": _Dialect("little"),
    b"RF64": _Dialect("little"),
    b"RIFX": _Dialect("big"),
    b"FORM": _Dialect("big"),
    b"riff": _Dialect("little", first=40, name=16, length=8, counted=24, align=8),
}


def find_extent(file: BinaryIO) -> Extent | None:
    """None for a file of another kind."""
    dialect = _DIALECTS.get(file.read(4))
    return _Chunks(file, dialect).extent() if dialect else None


class _Chunks:
    def __init__(self, file: BinaryIO, dialect: _Dialect) -> None:
        self.file, self.dialect, self.size = file, dialect, file.seek(0, os.SEEK_END)

    def extent(self) -> Extent | None:
        at, long = self.dialect.first, None
        while at < self.size:
            name, start, stated = self._chunk(at)
            if name == b"ds64":
                long = self._number(start + 8, 8)
            elif name == b"SSND":
                lead = 8 + self._number(start, 4)
                return self._measured(start + lead, max(stated - lead, 0))
            elif name == b"data":
                return self._measured(start, stated if long is None else long)
            at = self._aligned(start + stated)
        return None

    def _measured(self, start: int, stated: int) -> Extent:
        stop = start + stated
        if stop <= self.size:
            stop += (self.size - stop) // WRAP * WRAP
            joined = self._bytes(self._aligned(stop), 4) in (*_DIALECTS, b"data")
            slack = stated > 0 and self.size - stop < SLACK
            if joined or slack or _TEXT.match(self._bytes(stop, TAIL)) or self._no_sound_after(stop):
                return Extent(start, stated, stop - start, joined)
        tail = max(start, self.size - TAIL)
        ending = self._bytes(tail, TAIL)
        places = sorted(tail + match.start() for pattern in (_METADATA, _TAG) for match in pattern.finditer(ending))
        stop = next((at for at in places if self._only_metadata(at)), self.size)
        return Extent(start, stated, max(stop - start, 0), False)

    def _no_sound_after(self, stop: int) -> bool:
        """Not every program pads the sound to an even length."""
        return any(_METADATA.match(self._bytes(at, 4)) or self._only_metadata(at) for at in (self._aligned(stop), stop))

    def _only_metadata(self, at: int) -> bool:
        """Whether whole chunks lead from here to the file's end, or to padding or a tag."""
        while not (self._only_padding(at) or _TAG.match(self._bytes(at, 129))):
            name, start, length = self._chunk(at)
            if not _NAME.match(name) or start + length > self.size:
                return False
            at = start + length
            if self.dialect.align > 2 or self._bytes(at, 1) == b"\0":
                at = self._aligned(at)
        return True

    def _only_padding(self, at: int) -> bool:
        self.file.seek(at)
        return not any(block.strip(b"\0\xff") for block in iter(lambda: self.file.read(2**14), b""))

    def _chunk(self, at: int) -> tuple[bytes, int, int]:
        """Its name, and the start and length of its contents."""
        length = self._number(at + self.dialect.name, self.dialect.length) - self.dialect.counted
        return self._bytes(at, 4), at + self.dialect.name + self.dialect.length, max(length, 0)

    def _aligned(self, at: int) -> int:
        return at + -at % self.dialect.align

    def _number(self, at: int, count: int) -> int:
        return int.from_bytes(self._bytes(at, count), self.dialect.order)

    def _bytes(self, at: int, count: int) -> bytes:
        self.file.seek(at)
        return self.file.read(count)
