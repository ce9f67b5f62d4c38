"""The errors that users see, and the wording that messages share. A message names the cause and the next step."""

from collections.abc import Collection, Iterable
from itertools import chain, count
from pathlib import Path


class VocalclustError(Exception):
    """A problem that the user can fix. The window and the command show its message without a traceback."""


class ReadOnlyError(VocalclustError):
    """This program may look at the project, but not change it."""


class EncodingError(VocalclustError):
    """A text file is not Unicode, and the user has to name its encoding."""


class AudioError(VocalclustError):
    """One recording cannot be used."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(path, reason)
        self.path = path
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


def counted(count: int, noun: str = "segment") -> str:
    return f"{count:,} {noun}{'s' * (int(count) != 1)}"


def listed(names: Iterable[object], most: int = 5) -> str:
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def first_free(name: str, taken: Collection[str], gap: str = " ") -> str:
    """`name`, or else the first of "name 2", "name 3" and so on that is not taken."""
    return next(n for n in chain([name], (f"{name}{gap}{i}" for i in count(2))) if n not in taken)
