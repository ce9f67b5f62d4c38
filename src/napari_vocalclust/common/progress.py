"""Long work: telling a front how far it is, and spreading it over the cores."""

import os
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from threading import Lock

from threadpoolctl import ThreadpoolController

Progress = Callable[[str, int, int], None]
"""Called with (step, done, total). A total of 0 means that the length is unknown."""

THREADS = min(os.process_cpu_count() or 1, 4)


_blas_lock, _blas_limit, _blas_users = Lock(), ExitStack(), 0


def silent(step: str, done: int, total: int) -> None:
    """Report nothing."""


@lru_cache(maxsize=1)
def _libraries(modules: int) -> ThreadpoolController:
    """Finding them is slow, so that is done again only after an import."""
    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS threads would take the cores from ours, and their number changes how sums are rounded.

    The limit is the whole process's, so only the last thread to leave lifts it.
    """
    global _blas_users
    with _blas_lock:
        _blas_limit.enter_context(_libraries(len(sys.modules)).limit(limits=1, user_api="blas"))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.close()


def in_threads[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> Generator[Result]:
    """Each item's result, in order. The threads run only a few ahead, so memory is bounded and a stop is quick."""
    if len(items) == 1:
        yield function(items[0])
        return
    with ThreadPoolExecutor(THREADS) as pool:
        yield from pool.map(function, items, buffersize=2 * THREADS)
