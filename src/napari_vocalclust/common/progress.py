"""Long work: telling a front how far it is, and spreading it over the cores."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Progress = Callable[[str, int, int], None]
"""Called with (step, done, total). A total of 0 means that the length is unknown."""

THREADS = min(os.cpu_count() or 1, 4)

Item = TypeVar("Item")
Result = TypeVar("Result")


def silent(step: str, done: int, total: int) -> None:
    """Report nothing."""


def in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Each item's result, in order. The threads run only a few ahead, so memory is bounded and a stop is quick."""
    with ThreadPoolExecutor(THREADS) as pool:
        ahead: deque[Future[Result]] = deque()
        for done in range(len(items)):
            ahead.extend(pool.submit(function, item) for item in items[done + len(ahead) : done + 2 * THREADS])
            yield ahead.popleft().result()
