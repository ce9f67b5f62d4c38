"""The tags that the program understands, and how a segment's tags are written as one text."""

import re
from collections.abc import Iterable, Iterator

TRUNCATED_BEGINNING = "truncated_beginning"
TRUNCATED_END = "truncated_end"
UNCERTAIN = "uncertain"
UNFAMILIAR = "unfamiliar"
"""The machine found the sound unlike anything labelled."""
DISPUTED = "disputed"
"""The labelings behind a consensus had no majority."""
NOISE = "noise"
"""`label` found the sound like those that the labeling rejects."""
CANDIDATE = "candidate:"
"""Prefix: a cluster that an uncertain segment may belong to."""
FORMER = "former:"
"""Prefix: the cluster that a segment was in before a merge or a split."""


def split_tags(text: str) -> list[str]:
    """The tags in `a;b;"c;d"`."""
    return [tag.strip() for tag in split_quoted(" ".join(text.splitlines()), ";") if tag.strip()]


def split_quoted(line: str, delimiter: str) -> Iterator[str]:
    """One line's cells, quoted as in CSV. Unlike in the csv module, they may have any length."""
    mark = re.escape(delimiter)
    for cell in re.finditer(rf' *+(?:"((?:[^"]++|"")*+)"?)?([^{mark}]*+)({mark}?)', line):
        yield (cell[1] or "").replace('""', '"') + cell[2]
        if not cell[3]:
            return


def join_tags(tags: Iterable[str]) -> str:
    """The inverse of `split_tags`, without repeats."""
    return ";".join(_quoted(tag) for tag in dict.fromkeys(tags))


def _quoted(tag: str) -> str:
    return '"' + tag.replace('"', '""') + '"' if ";" in tag or '"' in tag else tag
