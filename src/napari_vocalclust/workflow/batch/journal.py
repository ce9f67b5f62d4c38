"""The finished recordings of a long job, kept beside its output so that an interrupted job can go on."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from napari_vocalclust.errors import VocalclustError


class Part(NamedTuple):
    key: str
    rows: bytes
    segments: int
    rejected: int


class Journal:
    def __init__(self, output: Path) -> None:
        self._path = output.with_name(f"{output.name}.unfinished")
        self._connection = sqlite3.connect(self._path, timeout=0, isolation_level=None)

    def __enter__(self) -> Self:
        try:
            self._connection.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE;"
                "CREATE TABLE IF NOT EXISTS part (key TEXT PRIMARY KEY, rows BLOB, segments INT, rejected INT); COMMIT"
            )
        except sqlite3.Error as error:
            self._connection.close()
            raise VocalclustError(
                f"{self._path} cannot be used ({error}). If no other run is writing this output, delete it."
            ) from error
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with suppress(sqlite3.Error):
            if not self._connection.execute("SELECT 1 FROM part LIMIT 1").fetchall():
                self.discard()
        self._connection.close()
        if isinstance(error, sqlite3.Error):
            raise VocalclustError(
                f"Could not write {self._path} ({error}). Make room on the disk; the same command then goes on."
            ) from error

    def __contains__(self, key: str) -> bool:
        return self._connection.execute("SELECT 1 FROM part WHERE key = ?", [key]).fetchone() is not None

    def add(self, part: Part) -> None:
        self._connection.execute("REPLACE INTO part VALUES (?, ?, ?, ?)", part)

    def parts(self, keys: Iterable[str]) -> Iterator[Part]:
        for key in keys:
            yield from map(Part._make, self._connection.execute("SELECT * FROM part WHERE key = ?", [key]))

    def discard(self) -> None:
        self._connection.close()
        self._path.unlink()
