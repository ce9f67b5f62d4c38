"""Bringing labels into a project, from annotation files or from a colleague's copy of the project."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from napari_vocalclust.arrays import Array
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.formats.locating import locate
from napari_vocalclust.formats.reading import Source
from napari_vocalclust.progress import Progress, silent
from napari_vocalclust.project.catalogue import find_known, match_recordings
from napari_vocalclust.project.database import SUFFIX
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.project import Project
from napari_vocalclust.project.state import State
from napari_vocalclust.project.table import fill_from_table
from napari_vocalclust.wording import counted, listed
from napari_vocalclust.workflow.analysing.analysis import Places

LEAST_OVERLAP = 0.5
"""Two segments are one sound if they share more than this much of the longer, so that each has one partner."""


@dataclass(frozen=True)
class Imported:
    names: list[str]
    """The new labelings."""
    notes: list[str]

    def __str__(self) -> str:
        return f"Imported {', '.join(map(repr, self.names))}." if self.names else "There was nothing new to import."


def import_labeling(
    project: Project,
    source: Source,
    name: str | None = None,
    label_column: str | None = None,
    labeling: str | None = None,
    progress: Progress = silent,
) -> Imported:
    """Add a labeling, and change no other. `labeling` picks one of another project's."""
    if isinstance(source, Path | str) and Path(source).suffix.lower() == SUFFIX:
        with Project.open(source) as other, project.transaction():
            return _import_project(project, other, name, labeling, progress)
    if labeling is not None:
        raise VocalclustError("Only a project has labelings to choose from. --label-column picks a column or a tier.")
    progress("Reading annotations", 0, 0)
    located = locate(source, project.recordings, label_column=label_column)
    if not len(located.segments):
        located.notes.append("The annotations hold no segments for these recordings.")
    with project.transaction():
        ids, unlabelled, notes = _match(project, located.segments)
        with project.building(
            project.free_name("imported") if name is None else name, "manual", np.union1d(ids, unlabelled)
        ) as new:
            fill_from_table(new, ids, located.table)
        _place_new(project, ids, progress)
    return Imported([new.name], located.notes + notes)


def _match(project: Project, rows: Segments) -> tuple[Array, Array, list[str]]:
    """A segment id for each row, and the project's segments that no row speaks of.

    A row that matches nothing becomes a segment of the new labeling: dropping it would lose someone's work,
    just where the segmenter was wrong.
    """
    known = project.all_segments
    ids = find_known(known, rows.recording, rows)
    run = project.results.fitted("run")
    usual = run["segments"] if run else project.segments().index.to_numpy()
    loose, free = np.flatnonzero(ids < 0), np.setdiff1d(usual, ids)
    mine, theirs, share = _overlaps(rows[loose], known[free])
    pairs = pd.DataFrame({"row": loose[mine], "id": free[theirs], "share": share})[share > LEAST_OVERLAP]
    pairs = pairs.sort_values("share", ascending=False, kind="stable").drop_duplicates("row").drop_duplicates("id")
    ids[pairs["row"].to_numpy()] = pairs["id"].to_numpy()
    exact, new = len(rows) - len(loose), ids < 0
    if new.any():  # with the rows that matched exactly, so that a repeated stretch gets a segment of its own
        kept = np.setdiff1d(np.arange(len(rows)), pairs["row"])
        ids[kept] = project.add_segments(rows[kept])
    spare = np.setdiff1d(usual, ids)
    replaced = spare[_overlaps(project.all_segments[np.setdiff1d(ids, usual)], known[spare])[1]]
    spare = np.setdiff1d(spare, replaced)

    notes = []
    if len(loose):
        notes.append(
            f"Of {counted(len(rows), 'row')}, {exact:,} matched a segment exactly and {len(pairs):,} by overlap, "
            "taking the project's boundaries."
        )
    if new.any():
        instead = f", in place of {counted(len(set(replaced)), 'overlapping segment')}" if len(replaced) else ""
        notes.append(
            f"{counted(new.sum(), 'row')} did not match, and came in with their own boundaries{instead}: "
            f"{_where(project, ids[new])}."
        )
    if len(spare):
        notes.append(f"No row matched {counted(len(spare), 'segment')}, left unassigned: {_where(project, spare)}.")
    return ids, spare, notes


def _overlaps(a: Segments, b: Segments) -> tuple[Array, Array, Array]:
    """Each overlapping pair's rows, and the share of the longer that they have in common."""
    origin = np.cumsum([0, *(recording.frames for recording in a.recordings)])
    order = b.time_order()
    a_start, a_stop = a.start + origin[a.recording], a.stop + origin[a.recording]
    b_start, b_stop = (b.start + origin[b.recording])[order], (b.stop + origin[b.recording])[order]
    first = np.searchsorted(np.maximum.accumulate(b_stop), a_start, "right")
    counts = np.maximum(np.searchsorted(b_start, a_stop) - first, 0)
    i = np.repeat(np.arange(len(a)), counts)
    j = first[i] + np.arange(len(i)) - (counts.cumsum() - counts)[i]
    common = np.minimum(a_stop[i], b_stop[j]) - np.maximum(a_start[i], b_start[j])
    share = common / np.maximum(a_stop[i] - a_start[i], b_stop[j] - b_start[j])
    return i[common > 0], order[j][common > 0], share[common > 0]


def _where(project: Project, ids: Array, most: int = 3) -> str:
    places = [f"{file} at {onset:.3f} s" for file, onset, _ in project.segments(ids[:most]).to_numpy()]
    return ", ".join(places) + " and more" * (len(ids) > most)


def _place_new(project: Project, ids: Array, progress: Progress) -> None:
    new = ids[np.isnan(project.results.points[ids, 0])]
    if len(new) and project.note("embedding"):
        Places.of(project, new, progress).store(project)


def _import_project(
    project: Project, other: Project, name: str | None, only: str | None, progress: Progress
) -> Imported:
    """Without `only`, every labeling that the project lacks; with just a `name`, the one edited last."""
    places = match_recordings(project.recordings, other.recordings)
    if (places < 0).all():
        raise VocalclustError(
            f"{other.path.name} shares no recording with {project.path.name}: the sound or the channel differs. "
            "Export its labels as CSV and import that, to match the recordings by name."
        )
    chosen = other.labeling_names if name is None and only is None else [other.labeling(only).name]
    names, notes = [], []
    for source in map(other.labeling, chosen):
        state, ids, foreign = _translated(project, source, places)
        twin = next((n for n in project.labeling_names if _same(project.labeling(n).state, state)), None)
        if twin is not None and name is None:
            notes.append(f"{source.name!r} is here already" + f", as {twin!r}" * (twin != source.name) + ".")
            continue
        free = source.name if source.name not in project.labeling_names else f"{source.name} ({other.path.stem})"
        with project.building(project.free_name(free) if name is None else name, source.kind, ids) as new:
            new.state.members[:], new.state.clusters, new.state.marks = state.members, state.clusters, state.marks
            new.add_working_time(source.working_seconds)
        _place_new(project, ids, progress)
        names.append(new.name)
        if foreign:
            absent = listed(file for file, place in zip(other.file_names, places, strict=True) if place < 0)
            notes.append(f"Left out {counted(foreign, 'segment')} of {source.name!r}, in other recordings: {absent}.")
    if only is None and (others := [repr(n) for n in other.labeling_names if n not in chosen]):
        notes.append(f"Took {chosen[0]!r}, which was edited last. --labeling chooses from {listed(others, 20)}.")
    return Imported(names, notes)


def _translated(project: Project, source: Labeling, places: Array) -> tuple[State, Array, int]:
    """A labeling's state in this project's ids, those ids, and how many segments lie in other recordings."""
    every = source.ids(with_rejected=True)
    theirs = every[places[source.project.all_segments.recording[every]] >= 0]
    segments = source.project.all_segments[theirs]
    ids = project.add_segments(Segments(project.recordings, places[segments.recording], segments.start, segments.stop))
    state = State(clusters=dict(source.clusters))
    state.grow(len(project.all_segments))
    state.members[ids] = source.state.members[theirs]
    state.marks = {mark for mark in source.state.marks if not mark.startswith("checked ")}
    state.marks |= {f"checked {places[id]}" for id in source.checked_recordings() if places[id] >= 0}
    return state, ids, len(every) - len(theirs)


def _same(a: State, b: State) -> bool:
    return a.clusters == b.clusters and a.marks == b.marks and np.array_equal(a.members, b.members)
