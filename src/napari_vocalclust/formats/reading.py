"""Reading annotation files of any format: `read_annotations` with no audio at hand, `locate` into recordings."""

import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from napari_vocalclust.audio.finding import files_under, relative_names
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import EncodingError, VocalclustError, counted, listed
from napari_vocalclust.formats.annotations import FREQUENCIES, OURS, ROUNDING_S, Annotations, annotations_of, row_error
from napari_vocalclust.formats.names import (
    LABEL_FOLDER,
    Folders,
    Match,
    NameIndex,
    folders_of,
    name_key,
    places_of,
    recording_names,
)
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


@dataclass(frozen=True, eq=False)
class Located:
    segments: Segments
    table: pd.DataFrame
    """A row for each segment, as `read_annotations` gives them."""
    covered: list[int]
    """The recordings that the annotations speak of, even with no rows."""
    notes: list[str]


@dataclass(eq=False)
class _Part:
    """One annotation file or sheet, with a recording for each name in it."""

    annotations: Annotations
    names: list[str]
    matches: list[Match | None]
    name_of_row: Array
    is_own_name: bool

    def places(self) -> Array:
        """Each row's recording, or -1."""
        return places_of(self.matches)[self.name_of_row]


def locate(
    source: Source,
    recordings: Sequence[Recording],
    skipped: Sequence[Path] = (),
    label_column: str | None = None,
    encoding: str | None = None,
) -> Located:
    """The segments that annotations mark in these recordings. `skipped` names audio that could not be read."""
    files, unread = annotation_files(source)
    index, folders = name_index([*(recording.path for recording in recordings), *skipped]), folders_of(files)
    only_pair = len(files) == len(index.shown) == 1
    if only_pair and isinstance(source, Path | str) and Path(source).is_dir():
        only_pair = not any(map(index.has_namesake, recording_names(files[0].name)))
    parts = [
        part
        for file, relative in zip(files, relative_names(files), strict=True)
        for part in _pair(read_parts(file, label_column, encoding), index, relative, folders, only_pair)
    ]
    notes = _unmatched_notes(parts, recordings, index) + index.notes() + unread
    _keep_one_file_per_recording(parts, index)
    covered = sorted({match.place for part in parts for match in part.matches if match})
    if not covered and any(len(part.annotations.table) for part in parts):
        raise VocalclustError(
            f"{listed(files, 3)} does not match the recordings, which are {listed(index.shown[: len(recordings)], 3)}. "
            f"{' '.join(notes)} Name each annotation file after its recording, or add a column 'file'."
        )
    facts = np.array([(r.rate, r.frames, r.channel) for r in recordings], np.int64).reshape(-1, 3)
    placed = [_place(part, facts, index) for part in parts]
    columns = np.concatenate([np.empty((3, 0), np.int64), *(bounds for _, bounds in placed)], axis=1)
    table = join_tables([table for table, _ in placed if len(table)])
    return Located(Segments(recordings, *columns), table, covered, merged_notes([p.annotations for p in parts]) + notes)


def _pair(
    sheets: Sequence[Annotations], index: NameIndex, relative: str, folders: Collection[Folders], only_pair: bool
) -> list[_Part]:
    """One file's parts. One that names no recording goes by its sheet's name, or else by the file's."""
    path, several = sheets[0].path, len(sheets) > 1

    def own_match() -> Match | None:
        names = zip(recording_names(str(path)), recording_names(relative), strict=False)
        return next(filter(None, (index.find(name, path, short, folders) for name, short in names)), None)

    by_sheet = several and any(index.has_namesake(annotations.sheet) for annotations in sheets)
    parts = []
    for annotations in sheets:
        table, sheet = annotations.table, annotations.sheet
        name_of_row, distinct = pd.factorize(table["file"])
        names = list(dict.fromkeys([*distinct, *annotations.silent])) or [""]
        if "" in names and len(names) > 1:
            row = table.index[table["file"] == ""][0]
            raise row_error(annotations.where, row, "it names no recording, although other rows do. Fill in the name")
        is_own_name = len(names) == 1 and not index.has_namesake(names[0])  # also if its recording was renamed since
        if not is_own_name:
            matches = index.find_all(names, path)
        elif several and (by_sheet or names != [""] or table.empty):
            matches = [index.find(sheet, path)]
        elif only_pair and names == [""]:
            matches = [Match(0, ())]
        else:
            matches = [own_match() or (index.find(sheet, path) if sheet and names == [""] else None)]
        shown = f"{relative} [{sheet}]" if several else relative
        parts.append(_Part(annotations, [name or shown for name in names], matches, name_of_row, is_own_name))
    return parts


def _unmatched_notes(parts: Sequence[_Part], recordings: Sequence[Recording], index: NameIndex) -> list[str]:
    """Say which rows have no usable recording, and leave them with no match."""
    absent, unreadable = "recordings that were not given", "recordings that could not be read"
    lost: dict[str, dict[str, int]] = {absent: {}, unreadable: {}}
    for part in parts:
        counts = np.bincount(part.name_of_row, minlength=len(part.names))
        for at, (name, match) in enumerate(zip(part.names, part.matches, strict=True)):
            if match is None or match.place >= len(recordings):
                part.matches[at] = None
                if counts[at]:
                    group, shown = (lost[unreadable], index.shown[match.place]) if match else (lost[absent], name)
                    group[shown] = group.get(shown, 0) + int(counts[at])
    return [
        f"Passed over {counted(sum(names.values()), 'row')} for {reason}: {listed(names)}."
        for reason, names in lost.items()
        if names
    ]


def _keep_one_file_per_recording(parts: Sequence[_Part], index: NameIndex) -> None:
    """Copies count once, and Raven's numbered tables add up. Files that disagree are for the user to choose from."""
    claims: dict[int, list[tuple[tuple[int, ...], _Part]]] = {}
    for part in parts:
        for place, quality in {match.place: match.quality for match in part.matches if match}.items():
            claims.setdefault(place, []).append((quality, part))
    for place, rivals in claims.items():
        quality, first = max(rivals, key=lambda rival: rival[0])
        for other_quality, other in rivals:
            paths = [first.annotations.path, other.annotations.path]
            beside = paths[0].parent == paths[1].parent
            if other is first or add_up(first.annotations, other.annotations):
                continue
            if first.is_own_name and other.is_own_name and not beside and other_quality[0] < quality[0]:
                other.annotations.notes.append(f"passed over, as {paths[0]} is nearer to {index.shown[place]}.")
            else:
                rows = [part.places() == place for part in (first, other)]
                require_copies(first.annotations, rows[0], other.annotations, rows[1], index.shown[place])
            other.matches = [None if match and match.place == place else match for match in other.matches]


def _place(part: _Part, facts: Array, index: NameIndex) -> tuple[pd.DataFrame, Array]:
    """The usable rows, and their recording, start and stop. `facts` has each recording's rate, frames and channel."""
    annotations, place = part.annotations, part.places()
    keep = place >= 0
    keep[keep] = _on_channel(annotations, annotations.table[keep], facts[place[keep], 2])
    table, place = annotations.table[keep], place[keep]
    rate, frames, _ = facts[place].T
    if annotations.in_samples:
        table = table.assign(onset_s=table["onset_s"] / rate, offset_s=table["offset_s"] / rate)
    onset, offset = table["onset_s"].to_numpy(), table["offset_s"].to_numpy()
    if (late := offset > frames / rate + ROUNDING_S + 1e-9).any():
        at = late.argmax()
        cause = _likely_cause(offset[place == place[at]], rate[at], frames[at])
        problem = (
            f"it ends at {offset[at]:.10g} s, past the end of {index.shown[place[at]]} ({frames[at] / rate[at]:.6g} s)"
        )
        raise row_error(annotations.where, table.index[at], f"{problem}. {cause}")
    start = np.clip(np.rint(onset * rate), 0, frames - 1)
    stop = np.clip(np.rint(offset * rate), start + 1, frames)
    return table, np.stack([place, start, stop]).astype(np.int64)


def _on_channel(annotations: Annotations, table: pd.DataFrame, channel: Array) -> Array:
    """Raven marks each channel apart. A table about one channel alone is used whichever is being analysed."""
    if not {"Selection", "Channel"} <= set(table):
        return np.ones(len(table), bool)
    marked = pd.to_numeric(table["Channel"], errors="coerce").to_numpy(float)
    other = (marked != channel) & ~np.isnan(marked)
    if other.any():
        channels = listed(f"{number:g}" for number in np.unique(marked[other]))
        one_channel = len(np.unique(marked[~np.isnan(marked)])) == 1
        action = "used" if one_channel else "passed over"
        annotations.notes.append(
            f"{action} {counted(other.sum(), 'selection')} marked on channel {channels}, while channel "
            f"{channel[0]} is analysed. --channel chooses another."
        )
        other &= not one_channel
    return ~other


def _likely_cause(offsets: Array, rate: int, frames: int) -> str:
    duration, last = frames / rate, offsets.max()
    if np.median(offsets) > 5 * duration:
        if last / 1000 <= duration + ROUNDING_S:
            return "The times look like milliseconds: divide them by 1000, or name the columns onset_ms and offset_ms"
        if last <= frames:
            return "The times look like sample numbers: name the columns onset_sample and offset_sample"
    return "The annotations may belong to another or a longer recording, or count on across several files"
