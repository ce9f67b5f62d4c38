"""The finished recordings of a long job, kept beside its output so that an interrupted job can go on."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from napari_vocalclust.errors import VocalclustError


class Part(NamedTuple):
    """What one recording gave."""

    key: str
    sound: str
    """Its fingerprint and channel."""
    rows: bytes = b""
    segments: int = 0
    noise_rows: bytes = b""
    noises: int = 0
    note: str = ""


class Journal:
    def __init__(self, output: Path) -> None:
        self._path = output.with_name(f"{output.name}.unfinished")
        self._connection = sqlite3.connect(self._path, timeout=0, isolation_level=None)

    def __enter__(self) -> Self:
        try:
            self._connection.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE;"
                f"CREATE TABLE IF NOT EXISTS finished ({', '.join(Part._fields)}, PRIMARY KEY (key)); COMMIT"
            )
        except sqlite3.Error as error:
            self._connection.close()
            raise VocalclustError(
                f"{self._path} cannot be used ({error}). If no other run is writing this output, delete it."
            ) from error
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with suppress(sqlite3.Error):
            if not self._connection.execute("SELECT 1 FROM finished LIMIT 1").fetchall():
                self.discard()
        self._connection.close()
        if isinstance(error, sqlite3.Error):
            raise VocalclustError(
                f"Could not write {self._path} ({error}). Make room on the disk; the same command then goes on."
            ) from error

    def __contains__(self, key: str) -> bool:
        return self._connection.execute("SELECT 1 FROM finished WHERE key = ?", [key]).fetchone() is not None

    def add(self, part: Part) -> None:
        self._connection.execute(f"REPLACE INTO finished VALUES ({', '.join('?' * len(part))})", part)

    def parts(self, keys: Iterable[str]) -> Iterator[Part]:
        for key in keys:
            yield from map(Part._make, self._connection.execute("SELECT * FROM finished WHERE key = ?", [key]))

    def discard(self) -> None:
        self._connection.close()
        self._path.unlink()
