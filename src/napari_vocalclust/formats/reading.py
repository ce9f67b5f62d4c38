"""Reading annotation files of any format: `read_annotations` with no audio at hand, `locate` into recordings."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from napari_vocalclust.audio.finding import files_under, relative_names
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import EncodingError, VocalclustError, counted, listed
from napari_vocalclust.formats.annotations import (
    FREQUENCIES,
    OURS,
    REJECTED,
    Annotations,
    UnclearError,
    annotations_of,
)
from napari_vocalclust.formats.hints import NO_HINTS, ColumnMapping, Hints
from napari_vocalclust.formats.names import (
    LABEL_FOLDER,
    Folders,
    NameIndex,
    folders_of,
    name_key,
    recording_names,
)
from napari_vocalclust.formats.pairing import (
    add_up,
    keep_one_file_per_recording,
    own_names,
    pair,
    require_copies,
    unmatched_notes,
    written_name,
)
from napari_vocalclust.formats.placing import facts_of, place_rows
from napari_vocalclust.formats.registry import READ_SUFFIXES, reader_for
from napari_vocalclust.formats.text import check_encoding

UNREAD_SUFFIXES = (".xls", ".xlsm", ".ods", ".numbers", ".eaf", ".lab", ".mat")
"""Annotations are kept in these too, so a note names them."""

Source = Path | str | Sequence[Path]
"""An annotation file, a folder of them, or a list such as `find_annotations` gives."""


def is_annotation(path: Path | str, hints: Hints = NO_HINTS) -> bool:
    """Judged by the suffix and the file's beginning; never an error."""
    path = Path(path)
    with suppress(VocalclustError):
        return _may_be_annotation(path) and path.is_file() and reader_for(path).recognises(path, hints)
    return False


def _may_be_annotation(path: Path, suffixes: tuple[str, ...] = READ_SUFFIXES) -> bool:
    return path.name.lower().endswith(suffixes) and not path.name.startswith(("._", ".partial-", "~$"))


def read_parts(path: Path, hints: Hints) -> list[Annotations]:
    """A file's rows, or those of each of a workbook's sheets."""
    check_encoding(hints.encoding)
    parts = reader_for(path).read(path, hints)
    for part in parts:
        part.clock = hints.said.get("clock", part.clock)
    return parts


def read_file(path: Path, hints: Hints = NO_HINTS) -> Annotations:
    """Of several sheets, one that names no recording is taken to be named after it."""
    parts = read_parts(path, hints)
    return parts[0] if len(parts) == 1 else _joined(parts, path)


def annotation_files(source: Source, hints: Hints = NO_HINTS) -> tuple[list[Path], list[str]]:
    """The files to read, and a note on those in a folder that have an annotation's suffix but are not read."""
    if not isinstance(source, Path | str):
        return [Path(os.path.abspath(path)) for path in source], []
    source = Path(os.path.abspath(source))
    if not source.exists():
        raise VocalclustError(f"{source} does not exist. Check the spelling.")
    if not source.is_dir():
        return [source], []
    closed: list[OSError] = []
    found = [path for path in files_under(source, closed) if _may_be_annotation(path, READ_SUFFIXES + UNREAD_SUFFIXES)]
    files = [path for path in found if is_annotation(path, hints)]
    unread = listed(path.relative_to(source).as_posix() for path in sorted({*found} - {*files}))
    notes = [f"Passed over {unread}: unreadable, or not in a known format."] if unread else []
    notes += [f"Passed over {error.filename}, which cannot be read ({error.strerror})." for error in closed]
    if not files:
        problem = f"{source} holds no annotation files. These are read: {', '.join(READ_SUFFIXES)}."
        notes += ["--columns says which of a table's columns hold the times, as in start=2,end=3."] * bool(unread)
        raise VocalclustError(" ".join([problem, *notes]))
    return files, notes


def read_annotations(
    path: Path | str, label_column: str | None = None, encoding: str | None = None, columns: ColumnMapping | None = None
) -> Annotations:
    """A file's rows, or those of all the files in a folder.

    `label_column` also picks a TextGrid's tier. `encoding` is that of the files that are not Unicode.
    """
    hints = Hints.of(label_column, encoding, columns)
    files, notes = annotation_files(path, hints)
    parts = [part for file in files for part in read_parts(file, hints)]
    if counted_in_samples := [part.where for part in parts if part.in_samples]:
        raise VocalclustError(
            f"{counted_in_samples[0]} gives times as sample numbers, which mean nothing without the recordings. "
            "Import it into a project first."
        )
    source = Path(os.path.abspath(path))
    annotations = parts[0] if len(parts) == 1 and not source.is_dir() else _joined(parts, source)
    annotations.notes += notes
    return annotations


def _joined(parts: Sequence[Annotations], source: Path) -> Annotations:
    """The parts of a folder or a workbook as one table. Every row names its recording, and copies count once."""
    root, sheets = source if source.is_dir() else source.parent, Counter(part.path for part in parts)
    homes: dict[str, set[Path]] = {}
    for part in parts:
        for name in part.table["file"].unique():
            homes.setdefault(name, set()).add(part.path.parent)
    firsts: dict[Folders, tuple[Annotations, Array, str]] = {}
    tables = []
    for part in parts:
        relative = part.path.relative_to(root)
        own = (
            recording_names(relative.as_posix())[-1]
            if sheets[part.path] == 1
            else (relative.parent / part.sheet).as_posix()
        )
        files, keep = part.table["file"].to_numpy(object, copy=True), np.ones(len(part.table), bool)
        for written, rows in part.table.groupby("file").indices.items():
            name = str(written) or own
            if written and len(homes[name]) > 1 and len(name_key(name)) == 1:  # each day's table has its own 1.wav
                name = (relative.parent / name).as_posix()
            first, first_rows, first_name = firsts.setdefault(name_key(name), (part, np.asarray(rows), name))
            files[rows] = name if first is part else first_name
            if first is not part and not add_up(first, part):
                require_copies(first, first_rows, part, np.asarray(rows), name)
                keep[rows] = False
        tables.append(part.table.assign(file=pd.array(files, "str"))[keep])
    silent = sorted({name for part in parts for name in part.silent if name_key(name) not in firsts})
    choices = list(dict.fromkeys(name for part in parts for name in part.label_choices))
    clocks = {part.clock for part in parts if len(part.table)}
    joined = Annotations(join_tables(tables), merged_notes(parts), source, silent, label_choices=choices)
    return replace(joined, clock=clocks.pop() if len(clocks) == 1 else "")


def join_tables(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One table with every file's columns, numbered afresh."""
    table = pd.concat(tables or [annotations_of(Path(), {"onset_s": [], "offset_s": []}).table], ignore_index=True)
    first = OURS + [name for name in (*FREQUENCIES, REJECTED) if name in table]
    if REJECTED in table:
        table[REJECTED] = table[REJECTED].fillna(False).astype(bool)
    others = list(table.columns.drop(first))
    return table[first + others].fillna(dict.fromkeys(others, "")) if len(tables) > 1 else table[first + others]


def merged_notes(parts: Sequence[Annotations]) -> list[str]:
    """A note that many files share is given once."""
    files: dict[str, list[str]] = {}
    for part in parts:
        for note in part.notes:
            name = part.path.name if note.startswith(f"{part.path.name}: ") else part.where.name
            files.setdefault(note.removeprefix(f"{name}: "), []).append(name)
    return [f"{listed(names, 3)}: {note}" for note, names in files.items()]


def name_index(paths: Sequence[Path]) -> NameIndex:
    return NameIndex([str(path) for path in paths], relative_names(paths))


def find_annotations(recordings: Sequence[Recording]) -> list[Path]:
    """The files that annotate these recordings: beside them, in their common folder, or in its "labels" folder."""
    paths = [recording.path for recording in recordings]
    index, folders = name_index(paths), {path.parent for path in paths}
    for root in [paths[0].parents[min(index.shown[0].count("/"), len(paths[0].parents) - 1)]] if paths else []:
        folders |= {root, *(path for path in root.glob("*") if LABEL_FOLDER.search(path.name))}
    candidates = sorted(path for folder in folders for path in folder.glob("*") if is_annotation(path))
    return [path for path in candidates if _is_about(path, index)]


def _is_about(path: Path, index: NameIndex) -> bool:
    try:
        if any(index.find(name, path, name) for name in own_names(path, index)):
            return True
        return any(index.find(written_name(name, path, index), path) for name in set(read_file(path).table["file"]))
    except VocalclustError as error:
        return isinstance(error, EncodingError)  # it may be, and using it says what to do


@dataclass(frozen=True, eq=False)
class Located:
    segments: Segments
    """Without those that the annotations reject."""
    table: pd.DataFrame
    """A row for each segment, as `read_annotations` gives them, in real time."""
    covered: list[int]
    """The recordings that the annotations speak of, even with no rows."""
    notes: list[str]
    rejected: Segments
    rejected_table: pd.DataFrame
    embeddings: Callable[[], Array] | None
    """Loads the paper's features of `segments`, if they came with any; NaN for one that did not."""
    unlabelled: list[Path]
    """Tables in which no column was taken for labels, although one could be."""


def locate(
    source: Source,
    recordings: Sequence[Recording],
    skipped: Sequence[Path] = (),
    label_column: str | None = None,
    encoding: str | None = None,
    columns: ColumnMapping | None = None,
) -> Located:
    """The segments that annotations mark in these recordings. `skipped` names audio that could not be read."""
    hints = Hints.of(label_column, encoding, columns)
    files, unread = annotation_files(source, hints)
    index, folders = name_index([*(recording.path for recording in recordings), *skipped]), folders_of(files)
    only_pair = len(files) == len(index.shown) == 1
    if only_pair and isinstance(source, Path | str) and Path(source).is_dir():
        only_pair = not any(map(index.has_namesake, own_names(files[0], index)))
    parts = [
        part
        for file, relative in zip(files, relative_names(files), strict=True)
        for part in pair(read_parts(file, hints), recordings, index, relative, folders, only_pair)
    ]
    notes = unmatched_notes(parts, recordings, index) + index.notes() + unread
    keep_one_file_per_recording(parts, index)
    covered = sorted({match.place for part in parts for match in part.matches if match})
    if not covered and any(len(part.annotations.table) for part in parts):
        raise UnclearError(
            f"{listed(files, 3)} does not match the recordings, which are {listed(index.shown[: len(recordings)], 3)}. "
            f"{' '.join(notes)} Name each annotation file after its recording, "
            "or name a column of recordings with --columns file=NAME.",
            files[0],
        )
    facts = facts_of(recordings)
    placed = [place_rows(part.annotations, part.places(), facts, index.shown) for part in parts]
    bounds = np.concatenate([np.empty((3, 0), np.int64), *(bounds for _, bounds in placed)], axis=1)
    table = join_tables([table for table, _ in placed if len(table)])
    segments = Segments(recordings, bounds[0], bounds[1], bounds[2], table.reindex(columns=FREQUENCIES).to_numpy(float))
    out = table.pop(REJECTED).to_numpy() if REJECTED in table else np.zeros(len(table), bool)
    if out.any():
        notes.append(f"Set aside {counted(out.sum(), 'row')} that the annotations mark as rejected.")
    if pairs := [f"{p.names[0]} with {index.shown[m.place]}" for p in parts if p.by_beginning and (m := p.matches[0])]:
        notes.append(f"Paired by the beginning of the name: {listed(pairs, 3)}.")
    stored = [
        (part.annotations.embeddings, rows.index.to_numpy()) for part, (rows, _) in zip(parts, placed, strict=True)
    ]
    return Located(
        segments[~out],
        table[~out].reset_index(drop=True),
        covered,
        merged_notes([part.annotations for part in parts]) + notes,
        segments[out],
        table[out].reset_index(drop=True),
        (lambda: _embeddings(stored)[~out]) if any(load for load, _ in stored) else None,
        [part.annotations.path for part in parts if part.annotations.label_choices],
    )


def _embeddings(stored: Sequence[tuple[Callable[[], Array] | None, Array]]) -> Array:
    """From each file's loader and the numbers of its rows that were used."""
    loaded = [load()[rows - 1] if load else np.empty((len(rows), 0), np.float32) for load, rows in stored]
    width = max(rows.shape[1] for rows in loaded)
    return np.vstack([np.pad(rows, [(0, 0), (0, width - rows.shape[1])], constant_values=np.nan) for rows in loaded])
