"""The one reader for every table of times."""

from pathlib import Path

import numpy as np

from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import VocalclustError, counted, first_free, listed
from napari_vocalclust.formats import audacity, raven
from napari_vocalclust.formats.annotations import (
    FREQUENCIES,
    OURS,
    Annotations,
    NoSuchLabelsError,
    annotations_of,
    map_distinct,
    sheet_path,
)
from napari_vocalclust.formats.cells import (
    FILES,
    HIGHS,
    LABELS,
    LOWS,
    PER_SECOND,
    SAMPLES,
    Header,
    file_name,
    find_columns,
    find_header,
    is_known,
    is_row,
    key,
    parse_hertz,
    parse_numbers,
    read_cells,
    table_texts,
    time_columns,
)
from napari_vocalclust.formats.names import recording_names

Columns = dict[str, Array]
SUMMARIES = ("total", "totals", "grandtotal", "sum", "mean", "average")


def recognises(path: Path) -> bool:
    sheets, _ = table_texts(path, head=True)
    return any(find_header(text) or audacity.is_track(path, text) for text in sheets.values())


def read(path: Path, label_column: str | None = None, encoding: str | None = None) -> list[Annotations]:
    sheets, notes = table_texts(path, encoding)
    parts = []
    for sheet, text in (sheets or {"": ","}).items():
        if header := find_header(text):
            part = _read_table(sheet_path(path, sheet), text, header, bool(sheet), label_column)
        elif audacity.is_track(path, text):
            part = audacity.parse(path, text)
        else:
            first = text.strip().partition("\n")[0][:80]
            found = f"It begins {first!r}" if text.strip("\n, ") else "It has no header"
            raise VocalclustError(
                f"{path} has no columns of start and end times. {found}. Name two columns onset_s and offset_s."
            )
        part.path, part.sheet = path, sheet
        parts.append(part)
    parts[0].notes += notes
    return parts


def _read_table(path: Path, text: str, header: Header, is_sheet: bool, label_column: str | None) -> Annotations:
    columns, rows = read_cells(path, text, header, is_sheet)
    notes: list[str] = []
    if above := [row for row, line in enumerate(text.split("\n", header.line)[:-1], 1) if is_row(line, header)]:
        notes.append(f"{path.name}: passed over {counted(len(above), 'row')} above the header: {listed(above)}.")
    is_das = {"name", "startseconds"} <= set(map(key, columns))
    columns, rows = _without_remarks(path, *_with_units(columns, rows), is_das, notes)
    is_raven = raven.is_selection_table(columns)
    if is_raven:
        columns, rows = raven.one_row_per_selection(columns, rows)
    written = columns[list(columns)[time_columns(list(columns))[0][0].place]]
    onset, offset, in_samples = _take_times(path, columns, rows)
    ours = {"file": _take_files(columns, len(rows)), "onset_s": onset, "offset_s": offset}
    timed = ~np.isnan(onset) if is_das else ~(np.isnan(onset) & np.isnan(offset))
    if len(lost := rows[~timed & (offset > 0) if is_das else ~timed]):  # DAS lists its unused names without times
        lack = "start" if is_das else "times"
        notes.append(f"{path.name}: passed over {counted(len(lost), 'row')} with no {lack}: {listed(lost)}.")
    if is_raven:
        timed &= raven.times_within_files(path, ours, columns, rows, notes)
    if label := _label_column(path, columns, label_column if len(rows) else None, is_raven, notes):
        ours["label"] = columns.pop(label)
        if is_das and any(name.endswith("_proposals") for name in set(ours["label"][timed])):
            notes.append(f"{path.name}: labels that end in _proposals are predictions that nobody confirmed in DAS.")
    ours |= _take_described(path, columns, rows, written)
    reserved = {*ours, *OURS, *FREQUENCIES}
    for name, column in columns.items():
        ours[first_free(name + "_imported" * (name in reserved), ours)] = column
    annotations = annotations_of(path, {name: column[timed] for name, column in ours.items()}, rows[timed], notes)
    annotations.silent, annotations.in_samples = sorted(set(ours["file"][~timed]) - {""}), in_samples
    if label_column is None and "labelled_by" not in ours and not (annotations.table["label"] != "").any():
        others = {name: column for name, column in columns.items() if not is_known(name)}
        annotations.offer_labels(raven.annotation_columns(others, numbers=True))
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


def _without_remarks(
    path: Path, columns: Columns, rows: Array, is_das: bool, notes: list[str]
) -> tuple[Columns, Array]:
    """Drop a spreadsheet's totals, and rows with words in their first cell alone."""
    first, *others = columns.values()
    keep = np.any([column != "" for column in others], axis=0)
    are_names = is_das or bool(find_columns(list(columns)[:1], FILES))
    keep[~keep] = [not cell.startswith("#") and (are_names or cell[:1].isdigit()) for cell in first[~keep]]
    if remarks := [row for row, cell in zip(rows[~keep], first[~keep], strict=True) if not cell.startswith("#")]:
        notes.append(f"{path.name}: passed over {counted(len(remarks), 'row')} of words alone: {listed(remarks)}.")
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
        files = map_distinct(columns.pop(name), lambda cell: "" if cell == "None" else file_name(cell))
        if (files != "").any():
            return files
    if len(set(spare.get("annotpath", ()))) > 1:
        return map_distinct(spare["annotpath"], lambda cell: recording_names(cell)[-1])
    return np.full(count, "", object)


def _label_column(path: Path, columns: Columns, asked: str | None, is_raven: bool, notes: list[str]) -> str | None:
    if asked == "":
        return None
    if asked is not None:
        found = [asked] if asked in columns else find_columns(list(columns), [key(asked)])
        if not found:
            raise NoSuchLabelsError(f"{path} has no column {asked!r}. Choose from: {listed(columns, 30) or 'none'}.")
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
    return next(iter(filled + known), None)


def _take_described(path: Path, columns: Columns, rows: Array, times: Array) -> Columns:
    """Tags, frequency bounds, and our own record of who labelled."""
    names, taken = list(columns), {}
    for name in find_columns(names, ["tags"])[:1]:
        taken["tags"] = map_distinct(columns.pop(name), str.strip)
    for ours, aliases in zip(FREQUENCIES, (LOWS, HIGHS), strict=True):
        for name in find_columns(names, aliases)[:1]:
            taken[ours] = parse_hertz(path, name, columns.pop(name), rows, times)
    who, confidence = (find_columns(names, [name]) for name in ("labelledby", "confidence"))
    if who and confidence and who[0] in columns:
        taken["labelled_by"] = map_distinct(columns.pop(who[0]), lambda cell: cell.strip().lower())
        taken["confidence"] = map_distinct(columns.pop(confidence[0]), lambda cell: cell.strip().replace(",", "."))
    return taken
