"""Counts and lists, as messages give them."""

from collections.abc import Iterable


def counted(count: int, noun: str = "segment") -> str:
    return f"{count:,} {noun}{'s' * (int(count) != 1)}"


def listed(names: Iterable[object], most: int = 5) -> str:
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")
