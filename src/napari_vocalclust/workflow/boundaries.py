"""Drawing, resizing, splitting and joining segments, and finding the new ones a place in the embedding."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.audio.spectrogram import picture
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import VocalclustError, counted
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.evaluation.timeline import meet
from napari_vocalclust.project.labeling import Exchange, Labeling
from napari_vocalclust.project.project import Project
from napari_vocalclust.project.state import DRAWN
from napari_vocalclust.workflow.analysis import NewPoints

COLUMNS, EDGE, LEEWAY = 100, 15, 10
"""A segment's loudness has this many columns. No cut is sought at the edge, nor far from its cluster's dip."""
GAP_DB = 10
"""A cut in a dip this deep leaves a gap."""


class Box(NamedTuple):
    """A rectangle in time and frequency. Its frequencies are NaN if it has none."""

    id: int | None
    """The segment whose place it takes."""
    recording: int
    start: int
    stop: int
    low_hz: float
    high_hz: float


def draw_boxes(labeling: Labeling, boxes: Sequence[Box]) -> Array:
    """A change of band alone makes a new segment too, so it can be undone and reaches no other labeling."""
    ids: list[int] = []
    with labeling.edit("Draw segment" if boxes[0].id is None else "Resize segment"):
        for box in boxes:
            if box.low_hz >= box.high_hz:
                raise VocalclustError("A rectangle must lie on the spectrogram.")
            stretch = _stretches(labeling, box.recording, [box.start, box.stop])
            new = labeling.project.add_box(replace(stretch, band=np.array([[box.low_hz, box.high_hz]])), DRAWN)
            ids.extend(labeling.replace_ids([] if box.id is None else [box.id], new))
    return np.array(ids)


def draw_segment(labeling: Labeling, recording: int, start: int, stop: int) -> Array:
    return labeling.replace_segments([], _stretches(labeling, recording, [start, stop]), "Draw segment")


def resize_segment(labeling: Labeling, id: int, start: int, stop: int) -> Array:
    recording = labeling.project.all_segments.recording[id]
    return labeling.replace_segments([id], _stretches(labeling, recording, [start, stop]), "Resize segment")


def split_segment(labeling: Labeling, id: int, at: int | None = None) -> Array:
    """Cut at a sample inside the segment, or else at its deepest dip. The pieces are unassigned."""
    whole, loudness = labeling.project.all_segments[[id]], _loudness(labeling, id)
    if at is not None and whole.start[0] < at < whole.stop[0]:
        column = (at - whole.start[0]) / whole.length[0] * COLUMNS
    else:
        column = _deepest(_depth(loudness), EDGE, COLUMNS - EDGE)
    with labeling.edit("Cut segment"):
        pieces = labeling.replace_segments([id], _halves(whole, np.array([_gap(loudness, column)])))
        labeling.assign(pieces[~labeling.are_rejected(pieces)], "")
    return pieces


def split_each(
    labeling: Labeling, ids: Array, parts_of: Callable[[int], Sequence[str]], progress: Progress = silent
) -> Array:
    """Cut each at the dip that its cluster shares. A cluster's first pieces get one name, and its second another.

    `parts_of` gives those two names for a cluster's id, if they are known.
    """
    loudness, clusters = np.empty((len(ids), COLUMNS)), labeling.clusters_of(ids)
    for row, id in enumerate(ids):
        progress("Finding the dips", row, len(ids))
        loudness[row] = _loudness(labeling, id)
    depth, gaps = _depth(loudness), np.empty((len(ids), 2))
    names, name_for = np.empty((len(ids), 2), object), _namer(labeling, ids)
    for cluster in np.unique(clusters):
        rows = np.flatnonzero(clusters == cluster)
        shared = int(_deepest(depth[rows].mean(axis=0), EDGE, COLUMNS - EDGE))
        gaps[rows] = [_gap(loudness[row], _deepest(depth[row], shared - LEEWAY, shared + LEEWAY)) for row in rows]
        parts = parts_of(cluster)
        names[rows] = parts if len(parts) == 2 else [name_for(ids[rows[0]]) for _ in range(2)]
    with labeling.edit(f"Cut {counted(len(ids))}"):
        new = labeling.project.add_segments(_halves(labeling.project.all_segments[ids], gaps), DRAWN)
        labeling.exchange(list(zip(ids[:, None], new.reshape(-1, 2), strict=True)))
        labeling.guess(new, names.ravel(), np.nan)
    return new


def join_segments(labeling: Labeling, ids: Array) -> Array:
    """Make one of each run of neighbours. If most have no neighbour among `ids`, join each to the one after it."""
    with labeling.edit("Join segments"):
        if (proposal := open_proposal(labeling, ids[0])) is not None:
            labeling.exchange([proposal])
        if not (runs := _runs(labeling, ids)):
            raise VocalclustError("Only segments that follow each other closely in one recording can be joined.")
        segments = labeling.project.all_segments
        edges = np.array(
            [(segments.recording[run[0]], segments.start[run[0]], segments.stop[run].max()) for run in runs]
        )
        wholes = Segments(segments.recordings, *edges.T).with_bands_of(segments[np.concatenate(runs)])
        if len(runs) == 1:
            return labeling.replace_segments(runs[0], wholes)
        kinds = [frozenset(labeling.clusters_of(run).tolist()) for run in runs]
        name_for, names = _namer(labeling, np.concatenate(runs)), {}
        for kind in pd.Series(kinds).value_counts().index:
            names[kind] = name_for(runs[kinds.index(kind)][0])
        new = labeling.project.add_segments(wholes, DRAWN)
        labeling.exchange(list(zip(runs, new[:, None], strict=True)))
        labeling.guess(new, [names[kind] for kind in kinds], np.nan)
    return new


def open_proposal(labeling: Labeling, id: int | None) -> Exchange | None:
    """The ids that would go and come, if `id` is proposed and not yet in the labeling."""
    if id is None or id not in labeling.proposals or labeling.has(id):
        return None
    return labeling.proposals[id] if labeling.has(labeling.proposals[id][0]).all() else None


def correct_segment(labeling: Labeling, id: int, sounds: Iterable[tuple[float, float, str]]) -> None:
    """Put named sounds, in seconds, in the place of a segment and of whatever else they cover. None rejects it."""
    try:
        rows = [(float(onset), float(offset), str(name).strip()) for onset, offset, name in sounds]
    except (TypeError, ValueError) as error:
        raise VocalclustError(
            'A correction lists what is there, like [(1.20, 1.31, "d"), (1.32, 1.45, "e")].'
        ) from error
    with labeling.edit("Correct segment" if rows else "Reject"):
        labeling.reject([id], not rows)
        if rows:
            segments, (onsets, offsets, names) = labeling.project.all_segments, zip(*sorted(rows), strict=True)
            place = segments.recording[id]
            recording = segments.recordings[place]
            start, stop = np.round(np.array([onsets, offsets]) * recording.rate)
            if (
                not ((start >= 0) & (start < np.minimum(stop, recording.frames)) & np.isfinite(stop)).all()
                or "" in names
            ):
                raise VocalclustError(
                    "Each sound needs a name, and must begin inside the recording and before it ends."
                )
            new = Segments(
                segments.recordings,
                np.full(len(rows), place),
                start.astype(int),
                stop.clip(max=recording.frames).astype(int),
            )
            near = in_recording(labeling, place)
            labeling.assign(labeling.replace_segments(np.union1d(near[meet(segments[near], new)], [id]), new), names)


def delete_segments(labeling: Labeling, ids: Array) -> None:
    labeling.replace_segments(ids, labeling.project.all_segments[:0], "Delete segments")


def in_recording(labeling: Labeling, recording: int) -> Array:
    """The ids of one recording's segments, rejected ones too, in time order."""
    segments = labeling.project.all_segments
    ids = np.flatnonzero(segments.recording == recording)
    ids = ids[labeling.has(ids)]
    return segments.in_time_order(ids)


def _loudness(labeling: Labeling, id: int) -> Array:
    segments, band = labeling.project.all_segments, labeling.project.run.scale.band
    recording = segments.recordings[segments.recording[id]]
    return picture(recording, segments.start[id], segments.stop[id], COLUMNS, 128, band).max(axis=0)


def _depth(loudness: Array) -> Array:
    """How far each column lies below the loudest on both sides of it, so that a fading tail is no dip."""
    before, after = (np.maximum.accumulate(side, axis=-1) for side in (loudness, loudness[..., ::-1]))
    return np.minimum(before, after[..., ::-1]) - loudness


def _deepest(depth: Array, first: int, last: int) -> float:
    """With no dip, the middle."""
    columns = np.arange(first, last)
    return float(columns[np.lexsort((abs(columns - columns.mean()), -depth[columns]))[0]] + 0.5)


def _gap(loudness: Array, column: float) -> tuple[float, float]:
    """The floor of the dip around a cut, in columns. It takes at most a quarter of either piece."""
    at = int(column)
    if (depth := _depth(loudness)[at]) < GAP_DB:
        return column, column
    loud = np.flatnonzero(loudness > loudness[at] + depth / 4)
    return max(loud[loud < at][-1] + 1, column * 0.75), min(loud[loud > at][0], column + (COLUMNS - column) / 4)


def _halves(wholes: Segments, gaps: Array) -> Segments:
    """Two in a row for each."""
    stop, start = wholes.start + np.round(gaps.T / COLUMNS * wholes.length).astype(np.int64)
    if ((stop <= wholes.start) | (start >= wholes.stop)).any():
        raise VocalclustError("A segment is too short to cut.")
    edges = np.c_[wholes.start, start].ravel(), np.c_[stop, wholes.stop].ravel()
    return Segments(wholes.recordings, wholes.recording.repeat(2), *edges, wholes.band.repeat(2, axis=0))


def _runs(labeling: Labeling, ids: Array) -> list[Array]:
    """The ids to make one of. Where there are several such, no pause that is longer than both its sounds is bridged."""
    row = labeling.ids(with_rejected=True)
    row = labeling.project.all_segments.in_time_order(row)
    segments, chosen = labeling.project.all_segments[row], np.isin(row, ids)
    follows = np.diff(segments.recording) == 0
    links = follows & chosen[:-1] & chosen[1:]
    if links.sum() != len(ids) - 1 or len(ids) == 1:
        if len(ids) > 1:
            vocal, longer = ~labeling.are_rejected(row), np.maximum(segments.length[:-1], segments.length[1:])
            follows &= vocal[:-1] & vocal[1:] & (segments.start[1:] - segments.stop[:-1] <= longer)
        in_runs = np.sum(np.r_[links, False] | np.r_[False, links])
        links = follows & (links if 2 * in_runs > len(ids) else chosen[:-1])
    return [run for run in np.split(row, np.flatnonzero(~links) + 1) if len(run) > 1]


def _namer(labeling: Labeling, going: Array) -> Callable[[int], str]:
    """Names for what a segment becomes: once that of its cluster, if `going` empties it, and otherwise new ones."""
    emptied = set(labeling.names_of(going)) - {"", *labeling.names_of(np.setdiff1d(labeling.ids(), going))}
    fresh = iter(labeling.fresh_names(2 * len(going)))

    def name_for(id: int) -> str:
        if (name := labeling.names_of([id])[0]) in emptied:
            emptied.remove(name)
            return str(name)
        return next(fresh)

    return name_for


def _stretches(labeling: Labeling, recording: int, cuts: list[int]) -> Segments:
    recordings = labeling.project.recordings
    samples = np.clip(np.sort(cuts), 0, recordings[recording].frames).astype(np.int64)
    if (np.diff(samples) == 0).any():
        raise VocalclustError("A segment must lie within its recording, and cannot be empty.")
    return Segments(recordings, np.full(len(cuts) - 1, recording), samples[:-1], samples[1:])


def place_segments(path: Path, ids: Array, progress: Progress = silent) -> NewPoints:
    """Features and points for new segments. Like the jobs in `rerun`, it only reads; `store` the result."""
    with Project.open(path) as project:
        return NewPoints.of(project, ids, progress)
