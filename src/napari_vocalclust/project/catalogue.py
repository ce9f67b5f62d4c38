"""The recordings and segments that a project knows. Ids count from 0 and never change."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from napari_vocalclust.arrays import Array
from napari_vocalclust.audio.identity import match_recordings
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.project.database import Database

MOST_SEGMENTS = 2_000_000


def read_catalogue(database: Database) -> tuple[Segments, Array]:
    """Every segment and its origin by id, with the recordings. A path is relative to the project, or as last seen."""
    folder = database.path.resolve().parent
    recordings = []
    for _, path, last_seen, *facts in database.rows("SELECT * FROM recording ORDER BY id"):
        beside = Path(os.path.abspath(folder / path))
        moved_alone = not beside.exists() and Path(last_seen).exists()
        recordings.append(Recording(Path(last_seen) if moved_alone else beside, *facts))
    rows = database.rows("SELECT recording, start, stop, origin FROM segment ORDER BY id")
    recording, start, stop, origins = np.array(rows, np.int64).reshape(-1, 4).T
    return Segments(recordings, recording, start, stop), origins


def write_recordings(database: Database, recordings: Mapping[int, Recording]) -> None:
    folder = database.path.resolve().parent
    rows = []
    for id, r in recordings.items():
        path = r.path.parent.resolve() / r.path.name
        relative = Path(os.path.relpath(path, folder)) if path.anchor == folder.anchor else path
        rows.append((id, relative.as_posix(), str(path), r.channel, r.rate, r.frames, r.fingerprint, r.stamp))
    database.write("REPLACE INTO recording VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)


def add_segments(database: Database, known: Segments, segments: Segments, origins: Array) -> tuple[Segments, Array]:
    """Store the recordings and segments that are new; return the grown catalogue and each segment's id."""
    frames = np.array([r.frames for r in segments.recordings], np.int64)[segments.recording]
    if ((segments.start < 0) | (segments.stop < segments.start) | (segments.stop > frames)).any():
        raise VocalclustError("A segment must lie within its recording, and cannot end before it starts.")
    recordings, recording = list(known.recordings), segments.recording
    if segments.recordings is not known.recordings:
        places = match_recordings(recordings, segments.recordings)
        for row in np.flatnonzero(places < 0).tolist():
            places[row] = len(recordings)
            recordings.append(segments.recordings[row])
        write_recordings(database, dict(enumerate(recordings[len(known.recordings) :], len(known.recordings))))
        recording = places[recording]

    found = find_known(known, recording, segments)
    new = found < 0
    if len(known) + new.sum() > MOST_SEGMENTS:
        raise VocalclustError(
            f"A project holds at most {MOST_SEGMENTS:,} segments. Use `vocalclust label` for the rest."
        )
    ids = np.where(new, len(known) + np.cumsum(new) - 1, found)
    added = np.stack([recording, segments.start, segments.stop])[:, new].astype(np.int64)
    rows = zip(ids[new].tolist(), *added.tolist(), origins[new].tolist(), strict=True)
    database.write("INSERT INTO segment VALUES (?, ?, ?, ?, ?)", rows)
    return Segments(recordings, *np.hstack([[known.recording, known.start, known.stop], added])), ids


def find_known(known: Segments, recording: Array, segments: Segments) -> Array:
    """Each segment's id, or -1; `recording` holds the id of each one's recording."""
    nearby = np.flatnonzero(np.isin(known.recording, recording))
    if not len(nearby):
        return np.full(len(segments), -1)
    return np.append(nearby, -1)[_keys(known.recording[nearby], known[nearby]).get_indexer(_keys(recording, segments))]


def _keys(recording: Array, segments: Segments) -> pd.MultiIndex:
    """A table may mark one stretch twice, say for two birds, so the nth repeat is a segment of its own."""
    keys = pd.DataFrame({"recording": recording, "start": segments.start, "stop": segments.stop})
    return pd.MultiIndex.from_frame(keys.assign(repeat=keys.groupby(list(keys)).cumcount()))
