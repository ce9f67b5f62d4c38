"""How long work tells a front where it is."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with (step, done, total). A total of 0 means that the length is unknown."""


def silent(step: str, done: int, total: int) -> None:
    """Report nothing."""
