"""Which of a table's columns holds the labels."""

import re
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import listed
from napari_vocalclust.formats.annotations import map_distinct
from napari_vocalclust.formats.cells import Columns, parse_number
from napari_vocalclust.formats.columns import COUNTED, LABELS, find_columns, is_known, key
from napari_vocalclust.formats.programs import ANY, MANUAL_LABELS, Program

MOST_NAMES = 10_000
"""Enough of a column's distinct cells to tell what it holds."""
SURELY_RUNNING = 5
"""So many rising numbers count the rows, wherever they begin."""
_NOT_LABELS = re.compile(
    r"[(\[].*[)\]]$|^(begin|end|duration) |^(selection|view|channel|tags|labelled_by)$", re.IGNORECASE
)
_COUNTER = re.compile("|call|n|no|nr|.*(num|number|id|index)")
"""Under any other name, two rising numbers are too few to tell."""
_SCORE = re.compile("score|conf|prob|rank|rating|quality|count|snr|dist|selec", re.IGNORECASE)


def take_labels(path: Path, columns: Columns, files: Array, program: Program, notes: list[str]) -> Array | None:
    """Where the user has named no column."""
    if own := find_columns(list(columns), program.labels):
        labels = columns[own[0]] if own[1:] else columns.pop(own[0])
        for name in own[1:]:
            labels = np.where(map_distinct(labels, str.strip) == "", columns[name], labels)
        if len(own) > 1 and key(own[0]) == "label":
            del columns[own[0]]
        return labels
    if program.selections and {"Annotation", "labelled_by"} <= set(columns):  # our own export, even with no labels
        return columns.pop("Annotation")
    known = find_columns(list(columns), LABELS)
    if known and key(known[0]) == "label":
        return columns.pop(known[0])
    running = [name for name in known if key(name) in COUNTED and _counts_rows(name, columns[name], files)]
    known = [name for name in known if name not in running]
    guessed = _holding_names(columns, files, numbers=False) if program.free_labels else []
    filled = [name for name in dict.fromkeys(known + guessed) if (columns[name] != "").any()]
    if program.free_labels and not filled:
        filled = [name for name in _holding_names(columns, files, numbers=True) if _are_whole(columns[name])]
    if len(filled) > 1 or (filled and filled[0] not in known):
        others = f", not {listed(map(repr, filled[1:]))}" if filled[1:] else ""
        notes.append(f"{path.name}: labels were taken from {filled[0]!r}{others}. --label-column chooses another.")
    elif running and not filled:
        notes.append(
            f"{path.name}: {running[0]!r} only counts the rows. If those are labels, give it as --label-column."
        )
    return next((columns.pop(name) for name in filled + known), None)


def who_labelled(columns: Columns, count: int) -> Array:
    """For a classifier's table, as our CSV says it."""
    by_hand = np.zeros(count, bool)
    for name in find_columns(list(columns), MANUAL_LABELS):
        by_hand |= map_distinct(columns[name], str.strip) != ""
    return np.where(by_hand, "person", "machine").astype(object)


def label_choices(columns: Columns, files: Array, program: Program) -> list[str]:
    """The columns that could hold labels. The numbers that a known detector writes are its measurements."""
    others = {name: column for name, column in columns.items() if not is_known(name)}
    return _holding_names(others, files, numbers=program.free_labels or program.name in (ANY.name, "napari-vocalclust"))


def _numbers(cells: Array) -> list[float | None]:
    """Of the distinct cells that are not blank; None for a word."""
    values = map(parse_number, islice(dict.fromkeys(cells), MOST_NAMES))
    return [value for value in values if value is None or not np.isnan(value)]


def _are_whole(cells: Array) -> bool:
    return all(value is not None and value.is_integer() for value in _numbers(cells))


def _counts_rows(name: str, cells: Array, files: Array) -> bool:
    """Whether whole numbers rise within each recording, as they still do after some rows were deleted."""
    if not _are_whole(cells):
        return False
    numbers = pd.to_numeric(pd.Series(cells), errors="coerce")
    steps = numbers.groupby(files).diff().dropna()
    rising = len(steps) >= (0 if _COUNTER.fullmatch(key(name)) else 2) and numbers.notna().all() and (steps > 0).all()
    return bool(rising and (numbers.min() <= 1 or len(numbers) >= SURELY_RUNNING))


def _holding_names(columns: Columns, files: Array, numbers: bool) -> list[str]:
    """Unlike measurements they have no unit, and they hold words; or with `numbers`, whole or repeated ones."""

    def holds_names(name: str, cells: Array) -> bool:
        values = _numbers(cells)
        if None in values:
            return True
        if not (numbers and values) or _SCORE.search(name):
            return False
        return (_are_whole(cells) or len(set(cells)) <= len(cells) / 2) and not _counts_rows(name, cells, files)

    return [name for name, cells in columns.items() if not _NOT_LABELS.search(name) and holds_names(name, cells)]
