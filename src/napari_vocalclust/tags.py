"""The tags that the program understands, and how a segment's tags are written as one text."""

import csv
from collections.abc import Iterable

TRUNCATED_BEGINNING = "truncated_beginning"
TRUNCATED_END = "truncated_end"
UNCERTAIN = "uncertain"
UNFAMILIAR = "unfamiliar"
"""The machine found the sound unlike anything labelled."""
DISPUTED = "disputed"
"""The labelings behind a consensus had no majority."""
CANDIDATE = "candidate:"
"""Prefix: a cluster that an uncertain segment may belong to."""
FORMER = "former:"
"""Prefix: the cluster that a segment was in before a merge or a split."""


def split_tags(text: str) -> list[str]:
    """The tags in `a;b;"c;d"`."""
    row = next(csv.reader([" ".join(text.splitlines())], delimiter=";", skipinitialspace=True), [])
    return [tag.strip() for tag in row if tag.strip()]


def join_tags(tags: Iterable[str]) -> str:
    """The inverse of `split_tags`, without repeats."""
    return ";".join(_quoted(tag) for tag in dict.fromkeys(tags))


def _quoted(tag: str) -> str:
    return '"' + tag.replace('"', '""') + '"' if ";" in tag or '"' in tag else tag
