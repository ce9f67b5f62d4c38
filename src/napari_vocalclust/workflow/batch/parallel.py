"""Running one function on many tasks: on this computer's cores, or on a Dask cluster."""

import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import suppress
from itertools import islice
from typing import Any, TypeVar

from napari_vocalclust.errors import VocalclustError

Result = TypeVar("Result")
WATCH_EVERY_S = 0.5
WAITING_ON_CLUSTER = 2000
"""Tasks handed to the scheduler at once: enough for a large cluster, few enough to keep memory flat."""
GOES_ON = "the same command then goes on where this one stopped."


def on_cores(
    function: Callable[[Any, Any], Result], shared: Any, tasks: Iterable[Any], parallel: bool
) -> Generator[Result, None, None]:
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


def on_cluster(
    function: Callable[[Any, Any], Result], shared: Any, tasks: Iterable[Any], address: str
) -> Generator[Result, None, None]:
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
