"""One writer at a time."""

import sqlite3
from contextlib import suppress
from pathlib import Path

from napari_vocalclust.errors import ReadOnlyError


class WriterLock:
    """An open transaction on an empty SQLite file beside the project.

    It works wherever the project's own locking does, and the system frees it however its process ends.
    """

    def __init__(self, project: Path) -> None:
        real = project.resolve()
        self._path = real.with_name(f".{real.name}-lock")
        try:
            self._connection = sqlite3.connect(self._path, timeout=0, isolation_level=None, check_same_thread=False)
            self._connection.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise ReadOnlyError(
                    f"{project.name} is being edited in another window or program, so it is read-only here. "
                    "Close it there and open it again, or save a copy and work on that."
                ) from None
            raise ReadOnlyError(
                f"{project.name} cannot be changed, because {project.parent} is read-only or its disk is full. "
                "Save a copy elsewhere and work on that."
            ) from error

    def release(self) -> None:
        self._connection.close()
        with suppress(OSError):
            self._path.unlink()
