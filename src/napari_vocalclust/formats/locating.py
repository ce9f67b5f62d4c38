"""Placing annotations in recordings: which file each row means, and which samples."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from napari_vocalclust.audio.finding import relative_names
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import VocalclustError, counted, listed
from napari_vocalclust.formats.annotations import ROUNDING_S, Annotations, row_error
from napari_vocalclust.formats.names import Folders, Match, NameIndex, folders_of, places_of, recording_names
from napari_vocalclust.formats.reading import (
    Source,
    add_up,
    annotation_files,
    join_tables,
    merged_notes,
    name_index,
    read_parts,
    require_copies,
)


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
