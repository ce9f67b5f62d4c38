"""Counts and lists, as messages give them."""

from collections.abc import Collection, Iterable


def counted(count: int, noun: str = "segment") -> str:
    return f"{count:,} {noun}{'s' * (int(count) != 1)}"


def listed(names: Iterable[object], most: int = 5) -> str:
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def first_free(name: str, taken: Collection[str]) -> str:
    """`name`, or else the first of "name 2", "name 3" and so on that is not taken."""
    return next(n for n in (name, *(f"{name} {i}" for i in range(2, len(taken) + 2))) if n not in taken)
