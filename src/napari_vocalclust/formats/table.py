"""The one reader for every table of times."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import counted, first_free, listed
from napari_vocalclust.formats import audacity, raven
from napari_vocalclust.formats.annotations import (
    FREQUENCIES,
    OURS,
    REJECTED,
    Annotations,
    NoSuchColumnError,
    UnclearError,
    annotations_of,
    map_distinct,
    row_error,
    sheet_path,
    unbracketed,
)
from napari_vocalclust.formats.cells import (
    BLANKS,
    SPARE_CELLS,
    Columns,
    Header,
    file_name,
    find_header,
    first_row,
    guess_header,
    is_row,
    parse_hertz,
    parse_numbers,
    read_cells,
    table_texts,
)
from napari_vocalclust.formats.columns import (
    FILES,
    HERTZ,
    NO,
    PER_SECOND,
    SAMPLES,
    VERDICTS,
    YES,
    find_columns,
    frequency_columns,
    frequency_unit,
    key,
    named,
    time_columns,
)
from napari_vocalclust.formats.hints import NO_HINTS, ROLES, Hints, Said
from napari_vocalclust.formats.labels import label_choices, take_labels, who_labelled
from napari_vocalclust.formats.names import is_audio_name, recording_names
from napari_vocalclust.formats.programs import ANY, DAS, Program, program_of, program_of_row

SUMMARIES = ("total", "totals", "grandtotal", "sum", "mean", "average")
FEWEST_MS = 20
"""Sounds that are marked in whole numbers, and last fewer than this, may as well be in seconds."""
_TRACK = {"start": "column 1", "end": "column 2", "label": "column 3"}
_ABOUT_AUDIO = re.compile("file|wav|record|sound|audio|path", re.IGNORECASE)


class Layout(NamedTuple):
    header: Header
    program: Program
    asked: Said
    """What the user said, with names in place of numbers."""

    @property
    def said(self) -> Said:
        return self.program.with_said(self.asked)


def find_layout(text: str, asked: Said) -> Layout | None:
    """By the names in a header, by the shape of a program's rows, or by what the user says."""

    def times(names: Sequence[str], said: Said) -> list[str]:
        return [column.name for pair in time_columns(names, said)[:1] for column in pair]

    by_number = any(asked.get(role, "").isdigit() for role in ("start", "end", "duration"))
    header = find_header(text, lambda names: times(names, program_of(names).with_said({} if by_number else asked)))
    if header:
        return None if by_number else Layout(header, program_of(header.names), asked)
    if (header := guess_header(text)) is None:
        return None
    numbered = {str(place): name for place, name in enumerate(header.names, 1)}
    asked = {role: numbered.get(name, name) for role, name in asked.items()}
    program = ANY if header.is_written else program_of_row(first_row(text, header), header.names)
    if program is ANY and not header.is_written and "time_unit" in asked and "start" not in asked:
        program = ANY._replace(said=_TRACK)
    keys = times(header.names, program.with_said(asked))
    return Layout(header._replace(key_columns=keys), program, asked) if keys else None


def _texts(path: Path, hints: Hints, head: bool = False) -> tuple[dict[str, str], list[str]]:
    def is_table(top: str) -> bool:
        return bool(find_layout(top, hints.said) or find_layout(top, {}))

    return table_texts(path, is_table, hints.encoding, head)


def recognises(path: Path, hints: Hints = NO_HINTS) -> bool:
    return any(
        audacity.is_track(path, text) or find_layout(text, hints.said) or (hints.said and find_layout(text, {}))
        for text in _texts(path, hints, head=True)[0].values()
    )


def read(path: Path, hints: Hints) -> list[Annotations]:
    sheets, notes = _texts(path, hints)
    parts = []
    for sheet, text in (sheets or {"": ","}).items():
        where = sheet_path(path, sheet)
        if layout := find_layout(text, hints.said):
            part = _read_table(where, text, layout, bool(sheet))
        elif usual := find_layout(text, {}):  # this says which column is lacking, unless there are no rows
            part = _read_table(where, text, usual._replace(asked=hints.said), bool(sheet))
        elif not text.strip() or audacity.is_track(path, text):
            part = audacity.parse(path, text)
            if len(part.table) and "start" in hints.said:
                raise _no_times(path, text, hints)
        else:
            raise _no_times(path, text, hints)
        part.path, part.sheet = path, sheet
        parts.append(part)
    parts[0].notes += notes
    return parts


def _no_times(path: Path, text: str, hints: Hints) -> UnclearError:
    if "start" in hints.said and (header := guess_header(text)):
        names = header.names if header.is_written else range(1, len(header.names) - SPARE_CELLS + 1)
        problem = f"{path} lacks the columns that were named for a start and for an end or a duration"
        return NoSuchColumnError(f"{problem}. Choose from: {listed(names, 30)}.", path)
    first = text.strip().partition("\n")[0][:80]
    found = f"It begins {first!r}" if text.strip("\n, ") else "It has no header"
    advice = "Say which they are, by name or number, as in --columns start=2,end=3"
    return UnclearError(f"{path} has no columns of start and end times. {found}. {advice}.", path)


def _read_table(path: Path, text: str, layout: Layout, is_sheet: bool) -> Annotations:
    header, program, said = layout.header, layout.program, layout.said
    columns, rows = read_cells(path, text, header, is_sheet)
    notes: list[str] = []
    lines_above = text.split("\n", max(header.line, 0))[:-1]
    if above := [row for row, line in enumerate(lines_above, 1) if is_row(line, header)]:
        notes.append(f"{path.name}: passed over {counted(len(above), 'row')} above the header: {listed(above)}.")
    columns, rows, units = _without_units(columns, rows, layout)
    columns, rows = _without_remarks(path, columns, rows, program is DAS, notes)
    if not len(rows):
        return annotations_of(path, {"onset_s": [], "offset_s": []}, notes=notes)
    if program.row and "start" not in layout.asked:
        notes.append(f"{path.name}: it has no header, and was read as {program.name} writes its rows.")
    if program.selections:
        columns, rows = raven.one_row_per_selection(columns, rows)
    if "tier" in said:
        columns, rows, said = _in_tier(path, columns, rows, layout, notes)
        said = said if "time_unit" in said else {**said, "time_unit": _elan_unit(path, columns, rows, said)}
    for role, name in layout.asked.items():
        if role in ROLES and name and name == said[role] and not named(list(columns), name):
            raise NoSuchColumnError(f"{path} has no column {name!r}. Choose from: {listed(columns, 30)}.", path)
    chosen = {role: named(list(columns), said[role]) for role in ROLES if role in said}
    labels = next((columns[name] for name in chosen.get("label", ())), None)
    onset, offset, written, in_samples = _take_times(path, columns, rows, said, units, program)
    files = _take_files(columns, len(rows), chosen.get("file"), program)
    ours = {"file": files, "onset_s": onset, "offset_s": offset}
    timed = ~np.isnan(onset) if program is DAS else ~(np.isnan(onset) & np.isnan(offset))
    if len(lost := rows[~timed & (offset > 0) if program is DAS else ~timed]):  # DAS lists its unused names too
        lack = "start" if program is DAS else "times"
        notes.append(f"{path.name}: passed over {counted(len(lost), 'row')} with no {lack}: {listed(lost)}.")
    if program.selections:
        raven.times_within_files(path, ours, columns, rows)
    for name in chosen.get("label", ()):
        columns.pop(name, None)
    bounds, is_bare = _take_bounds(path, columns, rows, said, units, written)
    rejected = _take_verdicts(path, columns, rows, chosen)
    if "label" not in said:
        if program.guesses:
            ours["labelled_by"] = who_labelled(columns, len(rows))
        labels = take_labels(path, columns, files, program, notes)
    if labels is not None:
        ours["label"] = unbracketed(labels) if program.brackets else labels
        words = map_distinct(labels, lambda label: label.strip().lower())
        timed &= (words != program.placeholder) | (not program.placeholder)
        rejected |= map_distinct(words, program.noise.__contains__).astype(bool)
        if program is DAS and any(name.endswith("_proposals") for name in set(labels[timed])):
            notes.append(f"{path.name}: labels that end in _proposals are predictions that nobody confirmed in DAS.")
    ours |= bounds | _take_described(columns) | ({REJECTED: rejected} if rejected.any() else {})
    reserved = {*ours, *OURS, *FREQUENCIES, REJECTED}
    for name, column in columns.items():
        if header.is_written or (column != "").any():
            ours[first_free(name + "_imported" * (name in reserved), ours)] = column
    annotations = annotations_of(path, {name: column[timed] for name, column in ours.items()}, rows[timed], notes)
    annotations.silent, annotations.in_samples = sorted(set(files[~timed]) - {""}), in_samples
    annotations.clock, annotations.bare_frequencies = program.clock, is_bare
    if "label" not in said and "confidence" not in ours and not (annotations.table["label"] != "").any():
        annotations.offer_labels(label_choices(columns, files, program))
    return annotations


def _without_units(columns: Columns, rows: Array, layout: Layout) -> tuple[Columns, Array, Said]:
    """Units may lie in a row below the header, or follow every number of a column."""
    times, units = layout.header.key_columns, {name: key(column[0]) for name, column in columns.items() if len(column)}
    if all(units.get(name) and units[name] in PER_SECOND for name in times):
        return {name: column[1:] for name, column in columns.items()}, rows[1:], units
    units = {}
    for name in filter(columns.__contains__, {*times, *frequency_columns(list(columns), layout.said)}):
        cells = columns[name]
        unit = cells[0].strip().lstrip("0123456789.,").strip() if len(cells) else ""
        if unit and unit.lower() in PER_SECOND | HERTZ:
            numbers = [cell.strip().removesuffix(unit) for cell in cells]
            if all(number != cell.strip() or not number for number, cell in zip(numbers, cells, strict=True)):
                columns[name], units[name] = np.array(numbers, object), unit.lower()
    return columns, rows, units


def _in_tier(
    path: Path, columns: Columns, rows: Array, layout: Layout, notes: list[str]
) -> tuple[Columns, Array, Said]:
    """ELAN lists all its tiers in one table. As in a TextGrid, the user picks one in place of a column of labels."""
    said, asked = layout.said, layout.asked.get("label")
    tiers = columns["tier"] = columns.pop(said["tier"])
    if asked in set(tiers):
        keep = tiers == asked
        return (
            {n: column[keep] for n, column in columns.items()},
            rows[keep],
            {**said, "label": layout.program.said["label"]},
        )
    if len(names := dict.fromkeys(tiers)) > 1:
        notes.append(f"{path.name}: read the tiers {listed(map(repr, names), 30)}. --label-column chooses one.")
    return columns, rows, said


def _elan_unit(path: Path, columns: Columns, rows: Array, said: Said) -> str:
    """ELAN's milliseconds are whole, however a spreadsheet has written them since."""
    cells = {role: columns[said[role]] for role in ("start", "end") if said.get(role) in columns}
    times = np.array([parse_numbers(path, role, column, rows) for role, column in cells.items()])
    if (times % 1 > 0).any() or any(re.search(r"[.,]000$", column[0].strip()) for column in cells.values()):
        return "s"
    if len(times) == 2 and np.median(times[1] - times[0]) < FEWEST_MS:
        advice = "Say which with --columns time_unit=s or time_unit=ms"
        raise UnclearError(
            f"{path} has no header, and its whole numbers may be seconds or milliseconds. {advice}.", path
        )
    return "ms"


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


def _take_times(
    path: Path, columns: Columns, rows: Array, said: Said, units: Said, program: Program
) -> tuple[Array, Array, Array, bool]:
    """The starts and ends, the starts as they are written, and whether they count samples."""
    pairs = time_columns(list(columns), said, {name: unit for name, unit in units.items() if unit in PER_SECOND})
    if not pairs:
        raise UnclearError(f"{path}: the start and the end need a column each, both in samples or neither.", path)
    start, end = next((pair for pair in pairs if (columns[pair[0].name] != "").any()), pairs[0])
    written = columns[start.name] = np.where(columns[start.name] == "", program.blank_start, columns[start.name])
    onset, offset = (
        parse_numbers(path, name, columns.pop(name), rows, per_second > 1 or per_second == SAMPLES) / (per_second or 1)
        for name, per_second, _ in (start, end)
    )
    with np.errstate(all="ignore"):  # infinite times are refused later
        return onset, onset + offset if end.is_duration else offset, written, start.per_second == SAMPLES


def _take_files(columns: Columns, count: int, chosen: list[str] | None, program: Program) -> Array:
    """generic-seq writes None for an unknown recording; the annotation file that a row came from then stands in."""
    bookkeeping = ["annotpath", "sequence", "annotation", "onsetsample", "offsetsample"]
    spare = {}
    if find_columns(list(columns), ["notatedpath"]):
        spare = {key(name): columns.pop(name) for name in find_columns(list(columns), bookkeeping)}
    if chosen is None:
        known = find_columns(list(columns), FILES)
        likely = dict.fromkeys([*known, *filter(_ABOUT_AUDIO.search, columns)])
        is_audio = [name for name in likely if holds_audio(columns[name])]
        chosen = known if known and key(known[0]) == "beginpath" else list(dict.fromkeys(is_audio + known))
    for name in filter(columns.__contains__, chosen):
        files = map_distinct(columns.pop(name), lambda cell: "" if cell == "None" else file_name(cell))
        if (files != "").any():
            for folder in find_columns(list(columns), program.folders)[::-1]:
                above = map_distinct(columns.pop(folder), str.strip)
                files = np.where((above == "") | (files == ""), files, above + "/" + files)
            return files
    if len(set(spare.get("annotpath", ()))) > 1:
        return map_distinct(spare["annotpath"], lambda cell: recording_names(cell)[-1])
    return np.full(count, "", object)


def holds_audio(cells: Iterable[str]) -> bool:
    return all(map(is_audio_name, set(cells)))


def _take_bounds(
    path: Path, columns: Columns, rows: Array, said: Said, units: Said, times: Array
) -> tuple[Columns, bool]:
    """The frequency bounds in Hz, and whether nothing gave their unit."""
    bounds, is_bare = {}, False
    for ours, name in zip(FREQUENCIES, frequency_columns(list(columns), said), strict=True):
        if name in columns:
            given = (said.get("frequency_unit", "").lower(), units.get(name), frequency_unit(name))
            unit = next((unit for unit in given if unit in HERTZ), "")
            cells, is_bare = columns.pop(name), is_bare or not unit
            numbers = (
                parse_numbers(path, name, cells, rows) if unit == "khz" else parse_hertz(path, name, cells, rows, times)
            )
            with np.errstate(all="ignore"):
                bounds[ours] = np.round(numbers * HERTZ[unit], 6) if unit == "khz" else numbers
    return bounds, is_bare


def _take_verdicts(path: Path, columns: Columns, rows: Array, chosen: dict[str, list[str]]) -> Array:
    """Which rows were turned down. A blank is no verdict."""
    rejected = np.zeros(len(rows), bool)
    for role, against in (("accepted", NO), ("rejected", YES)):
        for name in filter(columns.__contains__, chosen.get(role, find_columns(list(columns), VERDICTS[role]))):
            words = map_distinct(columns[name], lambda cell: cell.strip().lower())
            if not (odd := map_distinct(words, lambda word: word not in YES | NO | BLANKS).astype(bool)).any():
                rejected |= map_distinct(words, against.__contains__).astype(bool)
                del columns[name]
            elif role in chosen:
                problem = f"{words[odd.argmax()][:40]!r} under {name!r} is neither yes nor no"
                raise row_error(path, rows[odd.argmax()], f"{problem}. Write true or false, or 1 or 0")
    return rejected


def _take_described(columns: Columns) -> Columns:
    """Tags, and our own record of who labelled."""
    names, taken = list(columns), {}
    for name in find_columns(names, ["tags"])[:1]:
        taken["tags"] = map_distinct(columns.pop(name), str.strip)
    who, confidence = (find_columns(names, [name]) for name in ("labelledby", "confidence"))
    if who and confidence:
        taken["labelled_by"] = map_distinct(columns.pop(who[0]), lambda cell: cell.strip().lower())
        taken["confidence"] = map_distinct(columns.pop(confidence[0]), lambda cell: cell.strip().replace(",", "."))
    return taken
