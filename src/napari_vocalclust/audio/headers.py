"""Where the sound lies in a file, read from its chunks, frames or pages."""

import hashlib
import os
import re
import struct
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

_KILOBITS = {  # by layer, and whether it is MPEG-1
    (3, True): (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
    (2, True): (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),
    (3, False): (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
    (2, False): (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
}
_RATES = {3: (44_100, 48_000, 32_000), 2: (22_050, 24_000, 16_000), 0: (11_025, 12_000, 8_000)}
_OGG_PAGE = struct.Struct("<4sxBq12xB")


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


def find_chunk(file: BinaryIO, name: bytes) -> bytes:
    """The contents of the first chunk of that name, up to `TAIL` bytes; empty if there is none."""
    dialect = _DIALECTS.get(file.read(4))
    return _Chunks(file, dialect).named(name) if dialect else b""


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

    def named(self, wanted: bytes) -> bytes:
        at = self.dialect.first
        while at < self.size:
            name, start, length = self._chunk(at)
            if name == wanted:
                return self._bytes(start, min(length, TAIL))
            if not _NAME.match(name):
                break
            if name == b"data" and (extent := self.extent()):
                length = extent.held
            at = start + length + (self._bytes(start + length, 1) == b"\0") * (-length % self.dialect.align)
        return b""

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


class Flac(NamedTuple):
    header: bytes
    """Up to the end of STREAMINFO, as the only block of metadata."""
    start: int
    """Of the first frame."""

    @property
    def md5(self) -> str:
        """Of the samples; empty if the encoder left it out."""
        return self.header[26:].hex() if any(self.header[26:]) else ""


class Mp3(NamedTuple):
    digest: str
    start: int
    stop: int
    frames: int
    frame_samples: int
    stated: int | None
    """The number of frames in the Xing frame, which comes before `start`."""
    header: bytes
    """A frame to put before `start` so that the decoder goes on to `stop`."""
    cut: bool


class Ogg(NamedTuple):
    digest: str
    last_page: int
    """Its length in samples."""
    cut: bool
    joined: bool


def scan_flac(file: BinaryIO) -> Flac:
    at = _skip_id3(file) + 4
    header = b"fLaC\x80" + file.read(42)[5:]
    while True:
        file.seek(at)
        block = file.read(4)
        at += 4 + int.from_bytes(block[1:])
        if not block or block[0] & 0x80:
            return Flac(header, at)


def scan_ogg(file: BinaryIO) -> Ogg:
    digest, reached, last_page, ended = hashlib.sha256(), 0, 0, False
    while len(head := file.read(_OGG_PAGE.size)) == _OGG_PAGE.size and head.startswith(b"OggS"):
        _, flags, position, count = _OGG_PAGE.unpack(head)
        if reached and flags & 2:
            return Ogg(digest.hexdigest(), last_page, cut=False, joined=True)
        lengths = file.read(count)
        body = file.read(sum(lengths))
        if len(lengths) < count or len(body) < sum(lengths):
            break
        ended = bool(flags & 4)
        if position > reached:
            reached, last_page = position, position - reached
        if reached:
            digest.update(body)
    return Ogg(digest.hexdigest(), last_page, cut=not ended, joined=False)


def scan_mp3(file: BinaryIO, rate: int) -> Mp3 | None:
    """None if its frames do not give their lengths, as in the free format."""
    offset = _skip_id3(file)
    data, lengths = file.read(), _frame_lengths(rate)
    view, digest = memoryview(data), hashlib.sha256()
    start = at = _next_frame(data, 0, lengths)
    if start == len(data):
        return None
    first = data[start : start + lengths[data[start : start + 3]]]
    # With no Xing frame, the decoder takes every frame to be as long as the first, so the shortest goes first.
    shortest = bytes([0xFF, first[1] | 1, first[2] & 0x0C | 0x10])
    header, stated = (shortest + first[3:4]).ljust(lengths[shortest], b"\0"), None
    if xing := re.match(rb".{4}(?:..)?\0{7,32}(?:Xing|Info)\0\0\0(.)(.{4})", first, re.DOTALL):
        start = at = start + len(first)
        stated = (int.from_bytes(xing[2]) or None) if xing[1][0] & 1 else None
    frames, stop = 0, start
    while at < len(data):
        length = lengths.get(data[at : at + 3])
        if length is None:
            at = _next_frame(data, at, lengths)
        elif at + length > len(data):
            break
        else:
            digest.update(view[at : at + length])
            frames, at, stop = frames + 1, at + length, at + length
    if xing and stated:
        header = first[: xing.start(2)] + frames.to_bytes(4) + first[xing.end(2) :]
    samples = _frame_samples(4 - (first[1] >> 1 & 3), rate)
    return Mp3(digest.hexdigest(), offset + start, offset + stop, frames, samples, stated, header, at < len(data))


def _frame_samples(layer: int, rate: int) -> int:
    return 576 if layer == 3 and rate not in _RATES[3] else 1152


def _frame_lengths(rate: int) -> dict[bytes, int]:
    """The bytes in an MPEG frame, by each three that it can begin with at this sample rate."""
    version = next(version for version, rates in _RATES.items() if rate in rates)
    lengths = {}
    for layer in (2, 3):
        for index, kilobits in enumerate(_KILOBITS[layer, version == 3], 1):
            length = _frame_samples(layer, rate) * kilobits * 125 // rate
            second, third = 0xE0 | version << 3 | (4 - layer) << 1, index << 4 | _RATES[version].index(rate) << 2
            for unchecked in (0, 1):
                for flags in range(4):
                    lengths[bytes([0xFF, second | unchecked, third | flags])] = length + flags // 2
    return lengths


def _next_frame(data: bytes, at: int, lengths: dict[bytes, int]) -> int:
    """Where three frames follow one another, which the bytes of a tag do not do by chance; else the end."""
    while (at := data.find(b"\xff", at)) >= 0:
        following = at
        for _ in range(3):
            if (length := lengths.get(data[following : following + 3])) is None:
                break
            following += length
        else:
            return at
        at += 1
    return len(data)


def _skip_id3(file: BinaryIO) -> int:
    at = 0
    while (head := file.read(10)).startswith(b"ID3"):
        at = file.seek(at + 10 + sum(byte << 7 * place for place, byte in enumerate(reversed(head[6:]))))
    return file.seek(at)
