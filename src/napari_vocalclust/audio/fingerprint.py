"""Hashes that tell one sound from another. Each is computed once for a file and its stamp."""

import hashlib
from functools import lru_cache
from pathlib import Path

import numpy as np

from napari_vocalclust.audio.decoding import BLOCK, LOSSY, WIDTHS, Sound, reading
from napari_vocalclust.audio.headers import scan_flac
from napari_vocalclust.common.errors import AudioError

OF_SOUND = "sound:"
OF_FILE = "file:"


def fingerprint(sound: Sound, trusting: bool = True) -> str:
    """For integer samples this rests on the MD5 that FLAC defines, which `trusting` takes from a FLAC's header.

    Lossy sound is hashed as it is stored, because decoders round differently on different computers.
    """
    stored = sound.digest if trusting or sound.format in LOSSY else ""
    return f"{OF_SOUND}{sound.rate}:{sound.channels}:{sound.frames}:{stored or _samples_md5(sound)}"


def flac_digest(sound: Sound) -> str:
    """Of a FLAC's frames as they are stored: while it holds, the samples need no decoding to be known the same."""
    if sound.format != "FLAC":
        return ""
    with reading(sound.path):
        return _frames_sha256(sound.path, sound.stamp)[:16]


@lru_cache(maxsize=2**16)
def file_fingerprint(path: Path, stamp: str) -> str:
    """How projects of version 0.1 know a recording."""
    with reading(path), path.open("rb") as file:
        return OF_FILE + hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache(maxsize=2**16)
def _frames_sha256(path: Path, stamp: str) -> str:
    with path.open("rb") as file:
        file.seek(scan_flac(file).start)
        return hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache(maxsize=2**16)
def _samples_md5(sound: Sound) -> str:
    digest = hashlib.md5(usedforsecurity=False)
    if sound.subtype in ("FLOAT", "DOUBLE"):
        for block in sound.blocks():
            if not np.isfinite(block).all():
                raise AudioError(sound.path, "it holds samples that are not numbers (NaN or infinite)")
            digest.update(block.data)
        return digest.hexdigest()
    width = WIDTHS[sound.subtype] if sound.subtype.startswith("PCM") else 2
    if sound.plain is not None:
        size = sound.frames * sound.channels * width
        with reading(sound.path), sound.path.open("rb") as file:
            file.seek(sound.plain)
            for done in range(0, size, BLOCK):
                digest.update(file.read(min(BLOCK, size - done)))
        return digest.hexdigest()
    for block in sound.blocks("int16" if width <= 2 else "int32"):
        high_bytes = np.ndarray(block.size, f"V{width}", block, block.itemsize - width, (block.itemsize,))
        digest.update(np.ascontiguousarray(high_bytes).view(np.uint8).data)
    return digest.hexdigest()
