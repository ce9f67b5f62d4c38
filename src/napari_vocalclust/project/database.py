"""The SQLite file: its version, its one writer, and its transactions."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from napari_vocalclust.common.errors import ReadOnlyError, VocalclustError
from napari_vocalclust.project.version1 import upgrade

SUFFIX = ".vocalclust"
FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"VOCL")
PATIENCE_S = 30
PRAGMAS = (
    "trusted_schema = OFF",
    "foreign_keys = ON",
    "synchronous = EXTRA",  # also syncs the folder, or a power cut could bring back the journal and undo the commit
    "fullfsync = ON",  # on macOS a plain sync stops at the drive's cache
    "cache_spill = OFF",  # readers then wait only for a commit, not for the whole of a long transaction
)


class Database:
    @staticmethod
    def create(path: Path) -> None:
        schema = Path(__file__).with_name("schema.sql").read_text("utf-8")
        stamp = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};"
        with _saving(), closing(sqlite3.connect(path)) as connection:
            connection.executescript(f"BEGIN; {stamp} {schema} COMMIT;")

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise VocalclustError(f"There is no project at {path}. `vocalclust run` makes one.")
        self.path = path
        self._lock: WriterLock | None = None
        with self._reading():
            self._file = _connect(path)
        self._connection = self._file
        """For a file in an older format, an upgraded copy in memory. The file follows with the first write."""

    @contextmanager
    def opening(self) -> Iterator[None]:
        """Check the file. What the block reads is the one moment on which later writes build."""
        for pragma in PRAGMAS:
            self.rows(f"PRAGMA {pragma}")
        with self.snapshot():
            if self.value("PRAGMA application_id") != APPLICATION_ID:
                raise VocalclustError(f"{self.path} is not a vocalclust project, or is damaged. It was left untouched.")
            if (version := self.value("PRAGMA user_version")) > FORMAT_VERSION:
                raise VocalclustError(
                    f"{self.path} was saved by a newer napari-vocalclust (format {version}; this one reads up to "
                    f"{FORMAT_VERSION}). Upgrade to open it. It was left untouched."
                )
            self._version_read = self.value("PRAGMA data_version")
            with self.parsing():
                if self.value("PRAGMA quick_check(1)") != "ok":
                    raise ValueError("it fails SQLite's check")
                if version < FORMAT_VERSION:
                    self._connection = _connect(":memory:")
                    self._file.backup(self._connection)
                    upgrade(self._connection)
                yield

    @property
    def is_outdated(self) -> bool:
        """Whether the next write upgrades the file's format."""
        return self._connection is not self._file

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """No other program's write falls between the block's reads."""
        if self.in_transaction:
            yield
            return
        with self._reading(), self._file:
            self._file.execute("BEGIN")
            yield

    @contextmanager
    def parsing(self) -> Iterator[None]:
        """Report stored values that make no sense as a damaged file. The block must do nothing but decode them."""
        try:
            yield
        except (ValueError, TypeError, LookupError, EOFError) as error:
            raise self._damaged(error) from error

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.ProgrammingError as error:
            raise VocalclustError(f"{self.path.name} is closed. Open it again. ({error})") from error
        except sqlite3.Error as error:
            if _code(error) == sqlite3.SQLITE_BUSY:
                raise VocalclustError(
                    f"{self.path.name} is busy: another window or program is writing to it. Try again in a moment."
                ) from error
            if _code(error) in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY):
                raise VocalclustError(
                    f"{self.path} cannot be read ({error}). Check its permissions, and that its drive is connected."
                ) from error
            raise self._damaged(error) from error

    def _damaged(self, error: Exception) -> VocalclustError:
        return VocalclustError(
            f"{self.path} is damaged or not a vocalclust project ({error}). "
            "It was left untouched; open a copy or a backup."
        )

    def rows(self, sql: str, *values: Any) -> list[Any]:
        with self._reading():
            return self._connection.execute(sql, values).fetchall()

    def stream(self, sql: str, *values: Any) -> Iterator[Any]:
        """Like `rows`, for a table too large to hold twice."""
        with self._reading():
            yield from self._connection.execute(sql, values)

    def value(self, sql: str, *values: Any) -> Any:
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def write(self, sql: str, rows: Iterable[Sequence[Any]] = ((),)) -> None:
        with self.transaction():
            self._file.executemany(sql, rows)

    def claim(self) -> None:
        """Become the one writer until closed. The first write does this by itself."""
        if self._lock is None:
            self._lock = WriterLock(self.path)
            try:
                self._check_current()
            except VocalclustError:
                self._release()
                raise

    def _check_current(self) -> None:
        """What is in memory must be what is on disk, or a write could undo someone else's."""
        with self._reading():
            [version] = self._file.execute("PRAGMA data_version").fetchone()
        if version != self._version_read:
            raise ReadOnlyError(f"{self.path.name} was changed by another window or program. Open it again to edit it.")

    @property
    def in_transaction(self) -> bool:
        with self._reading():
            return self._file.in_transaction

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All of the block's writes reach the disk, or none. Inner blocks join the outermost."""
        if self.in_transaction:
            yield
            return
        self.claim()
        earlier, self._connection = self._connection, self._file
        try:
            with _saving(), self._file:
                self._file.execute("BEGIN IMMEDIATE")
                self._check_current()
                if earlier is not self._file:
                    upgrade(self._file)
                yield
        except BaseException:
            self._connection = earlier
            raise
        if earlier is not self._file:
            earlier.close()

    def backup(self, path: Path) -> None:
        with _saving(), closing(sqlite3.connect(path)) as copy:
            self._connection.backup(copy)

    def close(self) -> None:
        self._connection.close()
        self._file.close()
        self._release()

    def _release(self) -> None:
        if self._lock is not None:
            self._lock.release()
            self._lock = None


def _connect(path: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=PATIENCE_S, isolation_level=None, check_same_thread=False)


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


@contextmanager
def _saving() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        advice = "Check that the disk has room, that the folder is not read-only, and that the project was not moved."
        if _code(error) == sqlite3.SQLITE_BUSY:
            advice = "Another program is reading the project; try again when it has finished."
        raise VocalclustError(
            f"This change could not be saved ({error}); everything before it is safe. {advice}"
        ) from error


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
