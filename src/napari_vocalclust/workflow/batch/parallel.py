"""Running one function on many tasks: on this computer's cores, or on a Dask cluster."""

import os
import threading
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from itertools import islice
from typing import Any, TypeVar

from napari_vocalclust.errors import VocalclustError

Result = TypeVar("Result")
WATCH_EVERY_S = 0.5
WAITING_ON_CLUSTER = 2000
"""Tasks handed to the scheduler at once: enough for a large cluster, few enough to keep memory flat."""


def on_cores(
    function: Callable[[Any, Any], Result], shared: Any, tasks: Iterable[Any], parallel: bool
) -> Generator[Result, None, None]:
    """`function(shared, task)` for each task, in the order of finishing."""
    if not parallel:
        return (function(shared, task) for task in tasks)
    from joblib import Parallel, delayed

    pool = Parallel(n_jobs=-1, return_as="generator_unordered", initializer=_end_with, initargs=(os.getpid(),))
    return pool(delayed(function)(shared, task) for task in tasks)


def _end_with(parent: int) -> None:
    """Or a killed command would leave its processes behind for minutes."""
    import psutil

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
    except ImportError as error:
        raise VocalclustError("--scheduler needs Dask. Install napari-vocalclust with its extra `cluster`.") from error
    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise VocalclustError(
            f"No Dask scheduler answers at {address}. Check the address, and that it runs."
        ) from error
    with client:
        sent = client.submit(_same, shared)  # as a task, not scattered, so that it outlives any worker
        submitted = (client.submit(function, sent, task, pure=False) for task in tasks)
        running = as_completed(list(islice(submitted, WAITING_ON_CLUSTER)))
        for future in running:
            try:
                yield future.result()
            except KilledWorker as error:
                raise VocalclustError(
                    "Workers keep dying on one recording. Give them more memory, and run again."
                ) from error
            running.update(list(islice(submitted, 1)))


def _same(value: Any) -> Any:
    return value
