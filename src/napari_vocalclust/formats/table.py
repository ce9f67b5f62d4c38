"""The one reader for every table of times, and the writer of our own CSV."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from napari_vocalclust.arrays import Array
from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.formats import audacity, raven
from napari_vocalclust.formats.annotations import FREQUENCIES, OURS, Annotations, annotations_of, map_distinct
from napari_vocalclust.formats.cells import find_header, read_cells, table_bytes, table_text
from napari_vocalclust.formats.columns import (
    FILES,
    HIGHS,
    LABELS,
    LOWS,
    PER_SECOND,
    SAMPLES,
    find_columns,
    key,
    time_columns,
)
from napari_vocalclust.formats.names import recording_names
from napari_vocalclust.formats.sheet import Sheet
from napari_vocalclust.formats.text import parse_numbers
from napari_vocalclust.wording import counted, listed

Columns = dict[str, Array]
SUMMARIES = ("total", "totals", "grandtotal", "sum", "mean", "average")


def csv_bytes(table: pd.DataFrame, header: bool = True) -> bytes:
    """Our CSV, for a table that has at least file, onset_s, offset_s and label. Later pieces go without `header`."""
    return table_bytes(table.reindex(columns=[*OURS, *table.columns.drop(OURS, errors="ignore")]), header=header)


def write(sheet: Sheet) -> Iterator[tuple[str, bytes]]:
    yield "", csv_bytes(sheet.table)


def recognises(path: Path) -> bool:
    text = table_text(path, head=True)
    return find_header(text) is not None or audacity.is_track(path, text)


def read(path: Path, label_column: str | None = None) -> Annotations:
    text = table_text(path)
    if (header := find_header(text)) is None:
        if audacity.is_track(path, text):
            return audacity.parse(path, text)
        found = f"It begins {text.strip().partition(chr(10))[0][:80]!r}" if text.strip("\n, ") else "It has no header"
        raise VocalclustError(
            f"{path} has no columns of start and end times. {found}. Name two columns onset_s and offset_s."
        )
    columns, rows = read_cells(path, text, header)
    notes: list[str] = []
    columns, rows = _without_remarks(path, *_with_units(columns, rows), notes)
    is_raven = raven.is_selection_table(columns)
    if is_raven:
        columns, rows = raven.one_row_per_selection(columns, rows)
    is_das = {"name", "startseconds"} <= set(map(key, columns))
    onset, offset, in_samples = _take_times(path, columns, rows)
    ours = {"file": _take_files(columns, len(rows)), "onset_s": onset, "offset_s": offset}
    timed = ~np.isnan(onset) if is_das else ~(np.isnan(onset) & np.isnan(offset))
    if not (is_das or timed.all()):
        notes.append(
            f"{path.name}: passed over {counted((~timed).sum(), 'row')} with no times: {listed(rows[~timed])}."
        )
    if is_raven:
        timed &= raven.times_within_files(path, ours, columns, rows, notes)
    if label := _label_column(path, columns, label_column, is_raven, notes):
        ours["label"] = columns.pop(label)
        if is_das and any(name.endswith("_proposals") for name in set(ours["label"][timed])):
            notes.append(f"{path.name}: labels that end in _proposals are predictions that nobody confirmed in DAS.")
    ours |= _take_described(path, columns, rows)
    for name, column in columns.items():
        while name in ours or name in OURS + FREQUENCIES:
            name += "_imported"
        ours[name] = column
    annotations = annotations_of(path, {name: column[timed] for name, column in ours.items()}, rows[timed], notes)
    annotations.silent, annotations.in_samples = sorted(set(ours["file"][~timed]) - {""}), in_samples
    return annotations


def _with_units(columns: Columns, rows: Array) -> tuple[Columns, Array]:
    """A row of units below the header belongs to the columns' names."""
    names = list(columns)
    if not len(rows):
        return columns, rows
    for column in time_columns(names)[0]:
        unit = key(columns[names[column.place]][0])
        if unit and PER_SECOND.get(unit, column.per_second) != column.per_second:
            names[column.place] += f" ({unit})"
        if not (unit and unit in PER_SECOND and time_columns(names)) or len(set(names)) < len(names):
            return columns, rows
    return dict(zip(names, (column[1:] for column in columns.values()), strict=True)), rows[1:]


def _without_remarks(path: Path, columns: Columns, rows: Array, notes: list[str]) -> tuple[Columns, Array]:
    """Drop a spreadsheet's totals, and rows with words in their first cell alone."""
    first, *others = columns.values()
    keep = np.any([column != "" for column in others], axis=0)
    is_file = bool(find_columns(list(columns)[:1], FILES))
    keep[~keep] = [not cell.startswith("#") and (is_file or cell[:1].isdigit()) for cell in first[~keep]]
    for at in reversed(np.flatnonzero(keep)):
        if key(first[at]) not in SUMMARIES:
            break
        keep[at] = False
        notes.append(f"{path.name}: passed over row {rows[at]}, {first[at]!r}, which sums up the others.")
    return {name: column[keep] for name, column in columns.items()}, rows[keep]


def _take_times(path: Path, columns: Columns, rows: Array) -> tuple[Array, Array, bool]:
    names = list(columns)
    pairs = time_columns(names)
    start, end = next((pair for pair in pairs if (columns[names[pair[0].place]] != "").any()), pairs[0])
    onset, offset = (
        parse_numbers(path, names[place], columns.pop(names[place]), rows, per_second != 1) / (per_second or 1)
        for place, per_second, _ in (start, end)
    )
    with np.errstate(all="ignore"):  # infinite times are refused later
        return onset, onset + offset if end.is_duration else offset, start.per_second == SAMPLES


def _take_files(columns: Columns, count: int) -> Array:
    """generic-seq writes None for an unknown recording; the annotation file that a row came from then stands in."""
    bookkeeping = ["annotpath", "sequence", "annotation", "onsetsample", "offsetsample"]
    spare = {}
    if find_columns(list(columns), ["notatedpath"]):
        spare = {key(name): columns.pop(name) for name in find_columns(list(columns), bookkeeping)}
    for name in find_columns(list(columns), FILES):
        files = map_distinct(columns.pop(name), lambda cell: "" if cell == "None" else cell.strip())
        if (files != "").any():
            return files
    if len(set(spare.get("annotpath", ()))) > 1:
        return map_distinct(spare["annotpath"], lambda cell: recording_names(cell)[-1])
    return np.full(count, "", object)


def _label_column(path: Path, columns: Columns, asked: str | None, is_raven: bool, notes: list[str]) -> str | None:
    if asked is not None:
        found = [asked] if asked in columns else find_columns(list(columns), [key(asked)])
        if not found:
            raise VocalclustError(f"{path} has no column {asked!r}. Choose from: {listed(columns, 30) or 'none'}.")
        return found[0]
    known = find_columns(list(columns), LABELS)
    if is_raven and {"Annotation", "labelled_by"} <= set(columns):  # our own export, even with no labels
        return "Annotation"
    if known and key(known[0]) == "label":
        return known[0]
    guessed = raven.annotation_columns(columns) if is_raven else []
    filled = [name for name in dict.fromkeys(known + guessed) if (columns[name] != "").any()]
    if len(filled) > 1 or (filled and filled[0] not in known):
        others = f", not {listed(map(repr, filled[1:]))}" if filled[1:] else ""
        notes.append(f"{path.name}: labels were taken from {filled[0]!r}{others}. --label-column chooses another.")
    elif not known and (wordy := raven.annotation_columns(columns)):
        notes.append(f"{path.name}: no column of labels was recognised. --label-column chooses from {listed(wordy)}.")
    return next(iter(filled + known), None)


def _take_described(path: Path, columns: Columns, rows: Array) -> Columns:
    """Tags, frequency bounds, and our own record of who labelled."""
    names, taken = list(columns), {}
    for name in find_columns(names, ["tags"])[:1]:
        taken["tags"] = columns.pop(name)
    for ours, aliases in zip(FREQUENCIES, (LOWS, HIGHS), strict=True):
        for name in find_columns(names, aliases)[:1]:
            taken[ours] = parse_numbers(path, name, columns.pop(name), rows)
    who, confidence = (find_columns(names, [name]) for name in ("labelledby", "confidence"))
    if who and confidence and who[0] in columns:
        taken["labelled_by"] = map_distinct(columns.pop(who[0]), lambda cell: cell.strip().lower())
        taken["confidence"] = map_distinct(columns.pop(confidence[0]), lambda cell: cell.strip().replace(",", "."))
    return taken
