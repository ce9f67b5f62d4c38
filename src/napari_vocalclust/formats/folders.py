"""Whether two folders stand for different days or animals, or may be one folder that was moved or renamed."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.errors import AudioError
from napari_vocalclust.formats.annotations import ROUNDING_S

Folders = tuple[str, ...]

NEAR = 2
"""How many folders are looked at, above those that two paths share. Higher ones belong to the computer."""
LABEL_FOLDER = re.compile("annot|label|selection|textgrid", re.IGNORECASE)
_AUDIO_FOLDER = re.compile("(audio|wave?|flac|sound|song|recording|raw|data)s?", re.IGNORECASE)
_NUMBERED = re.compile(r"([^\W\d_]*)[ _-]?(\d{1,20}(?:[-_.]\d{1,20})*)")


def says_nothing(folder: str) -> bool:
    """Whether a folder is named after the kind of file in it."""
    return bool(LABEL_FOLDER.search(folder) or _AUDIO_FOLDER.fullmatch(folder))


def all_folders(paths: Iterable[Folders]) -> set[Folders]:
    """Every folder that leads to one of these files."""
    return {folder[:depth] for folder in {path[:-1] for path in paths} for depth in range(1, len(folder) + 1)}


def numbered_apart(a: Sequence[str], b: Sequence[str], near: int = NEAR) -> bool:
    """Whether the last folders of two paths give one word different numbers, as day1 and day2_labels do."""
    ours, theirs = _numbers(a, b, near), _numbers(b, a, NEAR)
    return any(len(ours[word]) == len(theirs[word]) == 1 and ours[word] != theirs[word] for word in {*ours} & {*theirs})


def _numbers(folders: Sequence[str], others: Sequence[str], near: int) -> dict[str, set[tuple[int, ...]]]:
    """Numbers with no word before them, such as dates, go by their shape."""
    own = Counter(folders) - Counter(others)
    found: dict[str, set[tuple[int, ...]]] = {}
    for word, digits in _NUMBERED.findall("/".join(folder for folder in folders[-near:] if own[folder])):
        numbers = tuple(map(int, re.split(r"\D", digits)))
        shape = len(numbers) if word else [max(len(part), 3) for part in re.split(r"\D", digits)]
        found.setdefault(f"{word} {shape}", set()).add(numbers)
    return found


def other_sound(a: Path, b: Path, by_length: bool = False) -> bool:
    """Whether both files are there, and are not copies. `by_length` takes a filtered copy for a copy."""
    with suppress(AudioError, OSError):
        if a != b and a.is_file() and b.is_file():
            first, second = Recording.open(a), Recording.open(b)
            if by_length:
                return abs(first.duration - second.duration) > ROUNDING_S
            return first.fingerprint != second.fingerprint
    return False
