"""The errors that users see. Their messages name the cause and the next step."""

from pathlib import Path


class VocalclustError(Exception):
    """A problem that the user can fix; both fronts show the message without a traceback."""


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
