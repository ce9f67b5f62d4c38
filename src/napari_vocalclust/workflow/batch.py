"""A long job, one task at a time: on this computer's cores or a Dask cluster, with a journal to go on from."""

import os
import signal
import sqlite3
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Self

from napari_vocalclust.common.errors import VocalclustError

WATCH_EVERY_S = 0.5
WAITING_ON_CLUSTER = 2000
"""Tasks handed to the scheduler at once: enough for a large cluster, few enough to keep memory flat."""
GOES_ON = "the same command then goes on where this one stopped."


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


def on_cores[Result](
    function: Callable[[Any, Any], Result], shared: Any, tasks: Iterable[Any], parallel: bool
) -> Generator[Result]:
    """`function(shared, task)` for each task, in the order of finishing."""
    if not parallel:
        yield from (function(shared, task) for task in tasks)
        return
    from joblib import Parallel, delayed

    pool = Parallel(n_jobs=-1, return_as="generator_unordered", initializer=_end_with, initargs=(os.getpid(),))
    try:
        yield from pool(delayed(function)(shared, task) for task in tasks)
    except BrokenExecutor as error:
        raise VocalclustError(
            f"A worker process was killed, perhaps for lack of memory. Free some; {GOES_ON}"
        ) from error


def _end_with(parent: int) -> None:
    """Or a killed command would leave its processes behind for minutes."""
    import psutil

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches every process, and the parent ends the others

    def watch() -> None:
        with suppress(psutil.Error):
            while psutil.Process(parent).status() != psutil.STATUS_ZOMBIE:
                time.sleep(WATCH_EVERY_S)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def on_cluster[Result](
    function: Callable[[Any, Any], Result], shared: Any, tasks: Iterable[Any], address: str
) -> Generator[Result]:
    """Like `on_cores`. The scheduler runs a lost worker's tasks again."""
    try:
        from distributed import Client, KilledWorker, as_completed
        from distributed.client import ClosedClientError
        from distributed.comm import CommClosedError
    except ImportError as error:
        raise VocalclustError("--scheduler needs Dask. Install napari-vocalclust with its extra `cluster`.") from error
    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise VocalclustError(
            f"No Dask scheduler answers at {address}. Check the address, and that it runs."
        ) from error
    try:
        with client:
            sent = client.submit(_same, shared)  # as a task, not scattered, so that it outlives any worker
            submitted = (client.submit(function, sent, task, pure=False) for task in tasks)
            running = as_completed(list(islice(submitted, WAITING_ON_CLUSTER)))
            for future in running:
                yield future.result()
                running.update(list(islice(submitted, 1)))
    except KilledWorker as error:
        raise VocalclustError(f"Workers keep dying on one recording. Give them more memory; {GOES_ON}") from error
    except (CancelledError, ClosedClientError, CommClosedError) as error:
        raise VocalclustError(f"The Dask scheduler at {address} was lost. Start it again; {GOES_ON}") from error


def _same(value: Any) -> Any:
    return value
