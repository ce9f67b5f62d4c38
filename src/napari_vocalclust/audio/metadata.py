"""What a recorder wrote into a file beside the sound."""

from contextlib import suppress
from pathlib import Path

from napari_vocalclust.audio.decoding import reading
from napari_vocalclust.audio.headers import find_chunk

MOST_EXPANSION = 1000


def chunk(path: Path, name: bytes) -> bytes:
    """The contents of a WAV file's chunk; empty if there is none."""
    with reading(path), path.open("rb") as file:
        return find_chunk(file, name)


def guano(path: Path) -> dict[str, str]:
    """The fields of GUANO, the metadata of bat detectors."""
    lines = (line.partition(":") for line in chunk(path, b"guan").decode(errors="replace").split("\n"))
    return {name.strip(): value.strip(" \t\r\0") for name, colon, value in lines if colon}


def time_expansion(path: Path, rate: int) -> float:
    """How many times slower than life the file plays at the `rate` in its header."""
    fields = guano(path)
    with suppress(KeyError, ValueError):
        # A program that restores the header's rate leaves the factor behind.
        if fields.get("Samplerate") != str(rate) and 1 < (factor := float(fields["TE"])) <= MOST_EXPANSION:
            return factor
    return 1.0
