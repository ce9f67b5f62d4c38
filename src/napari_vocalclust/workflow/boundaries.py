"""Drawing, resizing, splitting and joining segments, and finding the new ones a place in the embedding."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.audio.spectrogram import picture
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.evaluation.timeline import meet
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.project import Project
from napari_vocalclust.workflow.analysis import NewPoints

SPLIT_CANDIDATES = 64


def draw_segment(labeling: Labeling, recording: int, start: int, stop: int) -> Array:
    return labeling.replace_segments([], _stretches(labeling, recording, [start, stop]), "Draw segment")


def resize_segment(labeling: Labeling, id: int, start: int, stop: int) -> Array:
    recording = labeling.project.all_segments.recording[id]
    return labeling.replace_segments([id], _stretches(labeling, recording, [start, stop]), "Resize segment")


def split_segment(labeling: Labeling, id: int, at: int | None = None) -> Array:
    """Cut at a sample inside the segment, or else at the quietest moment of its middle."""
    segments = labeling.project.all_segments
    recording, start, stop = segments.recording[id], segments.start[id], segments.stop[id]
    if at is None or not start < at < stop:
        first, last = start + (stop - start) // 5, stop - (stop - start) // 5
        loudness = picture(
            segments.recordings[recording],
            first,
            last,
            SPLIT_CANDIDATES,
            SPLIT_CANDIDATES * 2,
            labeling.project.run.scale.band,
        ).max(axis=0)
        at = int(first + (loudness.argmin() + 0.5) * (last - first) / SPLIT_CANDIDATES)
    return labeling.replace_segments([id], _stretches(labeling, recording, [start, at, stop]), "Split segment")


def join_segments(labeling: Labeling, ids: Array) -> Array:
    """Make one of neighbouring segments. A single segment is joined to the one after it."""
    segments = labeling.project.all_segments
    recording = segments.recording[ids[0]]
    row = in_recording(labeling, recording)
    places = np.flatnonzero(np.isin(row, ids))
    joined = row[places[0] : max(places[-1], places[0] + 1) + 1]
    if len(joined) != max(len(ids), 2) or len(places) != len(ids):
        raise VocalclustError("Only segments that follow each other in one recording can be joined.")
    whole = _stretches(labeling, recording, [segments.start[joined].min(), segments.stop[joined].max()])
    return labeling.replace_segments(joined, whole, "Join segments")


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
    return ids[segments[ids].time_order()]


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
