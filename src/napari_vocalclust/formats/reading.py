"""Reading annotation files of any format, with no audio at hand."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from napari_vocalclust.audio.finding import files_under, relative_names
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import EncodingError, VocalclustError, listed
from napari_vocalclust.formats.annotations import FREQUENCIES, OURS, Annotations, annotations_of
from napari_vocalclust.formats.names import LABEL_FOLDER, Folders, NameIndex, name_key, recording_names
from napari_vocalclust.formats.registry import READ_SUFFIXES, reader_for
from napari_vocalclust.formats.text import check_encoding

UNREAD_SUFFIXES = (".xls", ".xlsm", ".ods", ".numbers", ".eaf", ".lab", ".mat")
"""Annotations are kept in these too, so a note names them."""

Source = Path | str | Sequence[Path]
"""An annotation file, a folder of them, or a list such as `find_annotations` gives."""

SAME_TIME_S = 0.001
"""Two files that differ by less are copies of one annotation."""
_NUMBERED_TABLE = re.compile(r"\.Table\.\d+\.selections\.txt$", re.IGNORECASE)


def is_annotation(path: Path | str) -> bool:
    """Judged by the suffix and the file's beginning; never an error."""
    path = Path(path)
    with suppress(VocalclustError):
        return _may_be_annotation(path) and path.is_file() and reader_for(path).recognises(path)
    return False


def _may_be_annotation(path: Path, suffixes: tuple[str, ...] = READ_SUFFIXES) -> bool:
    return path.name.lower().endswith(suffixes) and not path.name.startswith(("._", ".partial-", "~$"))


def read_parts(path: Path, label_column: str | None = None, encoding: str | None = None) -> list[Annotations]:
    """A file's rows, or those of each of a workbook's sheets."""
    check_encoding(encoding)
    return reader_for(path).read(path, label_column, encoding)


def read_file(path: Path, label_column: str | None = None, encoding: str | None = None) -> Annotations:
    """Of several sheets, one that names no recording is taken to be named after it."""
    parts = read_parts(path, label_column, encoding)
    return parts[0] if len(parts) == 1 else _joined(parts, path)


def annotation_files(source: Source) -> tuple[list[Path], list[str]]:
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
    files = list(filter(is_annotation, found))
    unread = listed(path.relative_to(source).as_posix() for path in sorted({*found} - {*files}))
    notes = [f"Passed over {unread}: unreadable, or not in a known format."] if unread else []
    notes += [f"Passed over {error.filename}, which cannot be read ({error.strerror})." for error in closed]
    if not files:
        problem = f"{source} holds no annotation files. These are read: {', '.join(READ_SUFFIXES)}."
        raise VocalclustError(" ".join([problem, *notes]))
    return files, notes


def read_annotations(path: Path | str, label_column: str | None = None, encoding: str | None = None) -> Annotations:
    """A file's rows, or those of all the files in a folder.

    `label_column` also picks a TextGrid's tier. `encoding` is that of the files that are not Unicode.
    """
    files, notes = annotation_files(path)
    parts = [part for file in files for part in read_parts(file, label_column, encoding)]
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
    return Annotations(join_tables(tables), merged_notes(parts), source, silent, label_choices=choices)


def join_tables(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One table with every file's columns, numbered afresh."""
    table = pd.concat(tables or [annotations_of(Path(), {"onset_s": [], "offset_s": []}).table], ignore_index=True)
    first = OURS + [name for name in FREQUENCIES if name in table]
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
        if any(index.find(name, path, name) for name in recording_names(str(path))):
            return True
        return any(index.find(name, path) for name in set(read_file(path).table["file"]))
    except VocalclustError as error:
        return isinstance(error, EncodingError)  # it may be, and using it says what to do


def add_up(a: Annotations, b: Annotations) -> bool:
    """Raven's numbered tables do."""
    return a.path.parent == b.path.parent and all(_NUMBERED_TABLE.search(part.path.name) for part in (a, b))


def require_copies(a: Annotations, a_rows: Array, b: Annotations, b_rows: Array, recording: str) -> None:
    """Files that disagree are for the user to choose from."""
    times = ["onset_s", "offset_s"]
    ours, theirs = (table.sort_values([*times, "label"]) for table in (a.table.iloc[a_rows], b.table.iloc[b_rows]))
    same_labels = list(ours["label"]) == list(theirs["label"])
    if not (same_labels and np.allclose(ours[times], theirs[times], rtol=0, atol=SAME_TIME_S)):
        advice = "Give one file, or a folder with one set of annotations"
        if a.path == b.path:
            advice = "Hide or delete one sheet, or name each sheet after its recording"
        raise VocalclustError(f"{a.where} and {b.where} both annotate {recording}, and they differ. {advice}.")
