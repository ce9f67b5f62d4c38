"""The SQLite file: its version, its one writer, and its transactions."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from napari_vocalclust.errors import ReadOnlyError, VocalclustError
from napari_vocalclust.project.lock import WriterLock

SUFFIX = ".vocalclust"
FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"VOCL")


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
        with self.reading():
            self._connection = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
        try:
            self._check()
        except BaseException:
            self.close()
            raise

    def _check(self) -> None:
        self.rows("PRAGMA trusted_schema = OFF")
        self.rows("PRAGMA foreign_keys = ON")
        if self.value("PRAGMA application_id") != APPLICATION_ID:
            raise VocalclustError(f"{self.path} is not a vocalclust project, or is damaged. It was left untouched.")
        if (version := self.value("PRAGMA user_version")) > FORMAT_VERSION:
            raise VocalclustError(
                f"{self.path} was saved by a newer napari-vocalclust (format {version}; this one reads up to "
                f"{FORMAT_VERSION}). Upgrade to open it. It was left untouched."
            )
        with self.reading():
            if self.value("PRAGMA quick_check(1)") != "ok":
                raise sqlite3.DatabaseError("it fails SQLite's check")
        self._version_read = self.value("PRAGMA data_version")

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Report contents that make no sense as a damaged file."""
        try:
            yield
        except sqlite3.ProgrammingError as error:
            raise VocalclustError(f"{self.path.name} is closed. Open it again. ({error})") from error
        except (sqlite3.Error, ValueError, TypeError, LookupError, EOFError) as error:
            raise VocalclustError(
                f"{self.path} is damaged, unreadable or not a vocalclust project ({error}). "
                "It was left untouched; open a copy or a backup."
            ) from error

    def rows(self, sql: str, *values: Any) -> list[Any]:
        with self.reading():
            return self._connection.execute(sql, values).fetchall()

    def stream(self, sql: str) -> Iterator[Any]:
        """Like `rows`, for a table too large to hold twice."""
        with self.reading():
            yield from self._connection.execute(sql)

    def value(self, sql: str, *values: Any) -> Any:
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def write(self, sql: str, rows: Iterable[Sequence[Any]] = ((),)) -> None:
        with self.transaction():
            self._connection.executemany(sql, rows)

    def claim(self) -> None:
        """Become the one writer until closed. The first write does this by itself."""
        if self._lock is None:
            self._lock = WriterLock(self.path)
            try:
                self._check_current()
            except ReadOnlyError:
                self._release()
                raise

    def _check_current(self) -> None:
        """What is in memory must be what is on disk, or a write could undo someone else's."""
        if self.value("PRAGMA data_version") != self._version_read:
            raise ReadOnlyError(f"{self.path.name} was changed by another window or program. Open it again to edit it.")

    @property
    def in_transaction(self) -> bool:
        return self._connection.in_transaction

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All of the block's writes reach the disk, or none. Inner blocks join the outermost."""
        with self.reading():
            joining = self.in_transaction
        if joining:
            yield
            return
        self.claim()
        with _saving():
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                self._check_current()
                yield

    def backup(self, path: Path) -> None:
        with _saving(), closing(sqlite3.connect(path)) as copy:
            self._connection.backup(copy)

    def close(self) -> None:
        self._connection.close()
        self._release()

    def _release(self) -> None:
        if self._lock is not None:
            self._lock.release()
            self._lock = None


@contextmanager
def _saving() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise VocalclustError(
            f"This change could not be saved ({error}); everything before it is safe. "
            "Check that the disk has room, that the folder is not read-only, and that the project was not moved."
        ) from error
