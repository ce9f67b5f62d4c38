"""Which recordings an annotation file is about, and which file counts where several are about one."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import VocalclustError, counted, listed
from napari_vocalclust.formats.annotations import (
    Annotations,
    row_error,
)
from napari_vocalclust.formats.names import (
    Folders,
    Match,
    NameIndex,
    is_audio_name,
    places_of,
    recording_names,
)

SAME_TIME_S = 0.001
"""Two files that differ by less are copies of one annotation."""
SAME_LENGTH_S = 0.02
"""How near a stored spectrogram's length is to its recording's."""
_FILE_SUFFIX = re.compile(r"\.[A-Za-z]\w{1,3}$")
_NUMBERED_TABLE = re.compile(r"\.Table\.\d+\.selections\.txt$", re.IGNORECASE)


@dataclass(eq=False)
class Part:
    """One annotation file or sheet, with a recording for each name in it."""

    annotations: Annotations
    names: list[str]
    matches: list[Match | None]
    name_of_row: Array
    is_own_name: bool
    by_beginning: bool = False
    """Whether only the beginning of the file's name is the recording's."""

    def places(self) -> Array:
        """Each row's recording, or -1."""
        return places_of(self.matches)[self.name_of_row]


def own_names(path: Path, index: NameIndex, relative: str | None = None) -> list[str]:
    """What a file's name may say of its recording's: all of it, that without what tools add, or its beginning."""
    names = recording_names(relative or str(path))
    return [names[0], names[-1], index.shortened(names[-1], path)]


def written_name(name: str, source: Path, index: NameIndex) -> str:
    """A table may name another file that was made from the recording, as DeepSqueak names its detections."""
    return index.shortened(name, source) if _FILE_SUFFIX.search(name) else name


def pair(
    sheets: Sequence[Annotations],
    recordings: Sequence[Recording],
    index: NameIndex,
    relative: str,
    folders: Collection[Folders],
    only_pair: bool,
) -> list[Part]:
    """One file's parts. One that names no recording goes by its sheet's name, or else by the file's."""
    path, several = sheets[0].path, len(sheets) > 1
    own = list(zip(own_names(path, index), own_names(path, index, relative), strict=True))

    is_cut = own[2] != own[1] and not index.has_namesake(own[0][0])

    def own_match() -> Match | None:
        return next(filter(None, (index.find(name, path, short, folders) for name, short in dict(own).items())), None)

    by_sheet = several and any(index.has_namesake(index.shortened(part.sheet, path)) for part in sheets)
    parts = []
    for annotations in sheets:
        table, sheet = annotations.table, index.shortened(annotations.sheet, path)
        name_of_row, distinct = pd.factorize(table["file"])
        names = list(dict.fromkeys([*distinct, *annotations.silent])) or [""]
        if "" in names and len(names) > 1:
            row = table.index[table["file"] == ""][0]
            raise row_error(annotations.where, row, "it names no recording, although other rows do. Fill in the name")
        meant = [written_name(name, path, index) for name in names]
        is_own_name = len(names) == 1 and not index.has_namesake(meant[0])  # also if its recording was renamed since
        by_beginning = False
        try:
            if annotations.lengths and not is_own_name:
                matches = _by_length(annotations, names, recordings, index)
            elif not is_own_name:
                matches = index.find_all(meant, path)
            elif several and (by_sheet or names != [""] or table.empty):
                matches = [index.find(sheet, path)]
            elif only_pair and (names == [""] or (_FILE_SUFFIX.search(names[0]) and not is_audio_name(names[0]))):
                matches = [Match(0, ())]
            elif is_audio_name(names[0]) and is_cut:
                matches = [None]  # it says itself which recording it is about, and half a name is no reason to doubt it
            else:
                matches = [own_match() or (index.find(sheet, path) if sheet and names == [""] else None)]
                by_beginning = is_cut
        except VocalclustError:
            if len(table):
                raise
            matches = [None] * len(names)
        shown = f"{relative} [{annotations.sheet}]" if several else relative
        shown_names = [name or shown for name in names]
        parts.append(Part(annotations, shown_names, matches, name_of_row, is_own_name, by_beginning))
    return parts


def _by_length(
    annotations: Annotations, names: Sequence[str], recordings: Sequence[Recording], index: NameIndex
) -> list[Match | None]:
    """Names without their folders. Namesakes are told apart by their lengths, or else by their order."""
    lengths, groups = annotations.lengths or {}, dict[str, list[str]]()
    for name in lengths:
        groups.setdefault(name.rpartition("/")[2], []).append(name)
    found: dict[str, Match | None] = {}
    for base, group in groups.items():
        places = [place for place in index.namesakes(base) if place < len(recordings)]
        if len(group) == 1 and len(index.namesakes(base)) < 2:
            found[group[0]] = index.find(base, annotations.path)
            continue
        played = np.array([recordings[place].duration * recordings[place].expansion for place in places])
        fitting = {name: tuple(np.array(places, int)[~(abs(played - lengths[name]) > SAME_LENGTH_S)]) for name in group}
        for fit in set(fitting.values()) - {()}:
            rivals = [name for name in group if fitting[name] == fit]
            if len(rivals) != len(fit):
                raise VocalclustError(
                    f"{annotations.path} keeps no folders, and its {counted(len(rivals), 'file')} called {base} "
                    f"could be {listed(index.shown[place] for place in fit)}. Give the recordings it was made from."
                )
            if len(fit) > 1:
                annotations.notes.append("recordings of one name and length were taken in the order of their folders.")
            found |= {name: Match(int(place), (1,)) for name, place in zip(rivals, fit, strict=True)}
    annotations.notes[:] = dict.fromkeys(annotations.notes)
    return [found.get(name) for name in names]


def unmatched_notes(parts: Sequence[Part], recordings: Sequence[Recording], index: NameIndex) -> list[str]:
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


def keep_one_file_per_recording(parts: Sequence[Part], index: NameIndex) -> None:
    """Copies count once, and Raven's numbered tables add up. Files that disagree are for the user to choose from."""
    claims: dict[int, list[tuple[tuple[int, ...], Part]]] = {}
    for part in parts:
        for place, quality in {match.place: match.quality for match in part.matches if match}.items():
            claims.setdefault(place, []).append((quality, part))
    for place, rivals in claims.items():
        has_rows = {part: len(rivals) == 1 or (part.places() == place).any() for _, part in rivals}
        quality, first = max(rivals, key=lambda rival: (has_rows[rival[1]], not rival[1].by_beginning, rival[0]))
        for other_quality, other in rivals:
            paths = [first.annotations.path, other.annotations.path]
            beside = paths[0].parent == paths[1].parent
            if other is first or not has_rows[other] or add_up(first.annotations, other.annotations):
                continue
            is_further = first.is_own_name and other.is_own_name and not beside and other_quality[:1] < quality[:1]
            if other.by_beginning > first.by_beginning:
                other.annotations.notes.append(f"passed over, as {paths[0]} names {index.shown[place]} exactly.")
            elif is_further:
                other.annotations.notes.append(f"passed over, as {paths[0]} is nearer to {index.shown[place]}.")
            else:
                rows = [part.places() == place for part in (first, other)]
                require_copies(first.annotations, rows[0], other.annotations, rows[1], index.shown[place])
            other.matches = [None if match and match.place == place else match for match in other.matches]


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
