"""The sound in FLAC, MP3 and Ogg files as it is stored, apart from their tags. Nothing is decoded here."""

import hashlib
import re
import struct
from typing import BinaryIO, NamedTuple

_KILOBITS = {  # by layer, and whether it is MPEG-1
    (3, True): (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
    (2, True): (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),
    (3, False): (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
    (2, False): (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
}
_RATES = {3: (44_100, 48_000, 32_000), 2: (22_050, 24_000, 16_000), 0: (11_025, 12_000, 8_000)}
_OGG_PAGE = struct.Struct("<4sxBq12xB")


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
