"""What all of a project's labelings share: its recordings, their segments, and the run that analysed them."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from psygnal import Signal

from napari_vocalclust.audio.finding import match_recordings, relative_names
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.project.database import Database
from napari_vocalclust.project.history import Edited
from napari_vocalclust.project.run import Results, Run, read_run, write_run
from napari_vocalclust.project.state import FOUND

MOST_SEGMENTS = 2_000_000


class Dataset:
    """A project without its list of labelings. Ids of recordings and segments count from 0 and never change."""

    edited = Signal(Edited)
    """A labeling's segments, clusters or tags changed."""
    restructured = Signal()
    """The recordings, the run, the context or the list of labelings changed."""
    save_wanted = Signal()
    """The labels are about to be copied, exported or closed: a view that shows unsaved guesses saves them now."""

    def __init__(self, database: Database) -> None:
        self.database, self.path = database, database.path
        self.all_segments, self.origins = _read_segments(database)
        """Both by segment id. They include segments that only a history still needs."""
        self.run = read_run(database)
        self.results = Results(database, self.run.id, len(self.all_segments))
        self._notes = {key: json.loads(value) for key, value in database.rows("SELECT * FROM note")}
        self._events: list[Edited | None] = []

    def __deepcopy__(self, memo: object) -> Self:
        """napari copies layers' metadata; a copied layer still shows the same project."""
        return self

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Save all of the block's changes or none, and only then tell the views.

        A change replaces attributes and does not alter them in place, so putting the old ones back takes it back.
        """
        if self.database.in_transaction:
            yield
            return
        saved = [(owner, vars(owner).copy()) for owner in self._owners()]
        outdated, self._events = self.database.is_outdated, []
        try:
            with self.database.transaction():
                if outdated:
                    self.move_recordings({id: recording.current() for id, recording in enumerate(self.recordings)})
                yield
        except BaseException:
            for owner, attributes in saved:
                vars(owner).update(attributes)
            raise
        events = self._events
        if None in events:
            self.restructured.emit()
        for edited in filter(None, events):
            self.edited.emit(edited)

    def _owners(self) -> list[object]:
        """The objects whose attributes a failed transaction puts back."""
        return [self, self.results]

    def announce(self, edited: Edited | None = None) -> None:
        """Queue `edited`, or else `restructured`, for the end of the transaction."""
        self._events.append(edited)

    def set_run(self, run: Run) -> None:
        """Store `run`. One with a new id starts with no features and no embedding."""
        with self.transaction():
            write_run(self.database, run)
            if run.id != self.run.id:
                self.database.write("DELETE FROM feature")
                self.database.write("DELETE FROM point")
                self.results = Results(self.database, run.id, len(self.all_segments))
            self.run = run
            self.announce()

    def note(self, key: str, default: Any = None) -> Any:
        """What `set_note` kept under `key`, or else `default`."""
        return self._notes.get(key, default)

    def set_note(self, key: str, value: Any) -> None:
        """Keep under `key` a small `value` that JSON can hold."""
        with self.transaction():
            self.database.write("REPLACE INTO note VALUES (?, ?)", [(key, json.dumps(value))])
            self._notes = self._notes | {key: value}
            self.announce()

    # Recordings and segments

    @property
    def recordings(self) -> Sequence[Recording]:
        """By recording id."""
        return self.all_segments.recordings

    @property
    def file_names(self) -> list[str]:
        """Each recording's path below the deepest folder that holds them all."""
        return relative_names([recording.path for recording in self.recordings])

    def times(self, ids: Array) -> pd.DataFrame:
        """`file`, `onset_s` and `offset_s` for each of `ids`."""
        segments = self.all_segments[ids]
        files = pd.array(self.file_names, "str")[segments.recording]
        columns = {"file": files, "onset_s": segments.onset_s, "offset_s": segments.offset_s}
        return pd.DataFrame(columns, pd.Index(ids, name="segment"))

    def add_segments(self, segments: Segments, origin: ArrayLike = FOUND) -> Array:
        """The ids of `segments`. New ones are stored with their `origin`, and so are all their new recordings."""
        with self.transaction():
            known, origins = self.all_segments, np.broadcast_to(origin, len(segments))
            self.all_segments, ids = _add_segments(self.database, known, segments, origins)
            self.origins = np.append(self.origins, origins[ids >= len(known)])
            self.results.resize(len(self.all_segments))
            if len(self.recordings) > len(known.recordings):
                self.announce()
        return ids

    def add_box(self, box: Segments, origin: int) -> Array:
        """Like `add_segments`, for one `box` and its `origin`. Known samples with another band are a new segment."""
        known = self.all_segments
        twins = np.flatnonzero(
            (known.start == box.start) & (known.stop == box.stop) & (known.recording == box.recording)
        )
        same = twins[np.isclose(known.band[twins], box.band, equal_nan=True).all(axis=1)]
        return same[:1] if len(same) else self.add_segments(known[twins].followed_by(box), origin)[-1:]

    def move_recordings(self, moved: Mapping[int, Recording]) -> None:
        """Say where the `moved` recordings, by id, are now."""
        with self.transaction():
            _write_recordings(self.database, moved)
            self.all_segments, _ = _read_segments(self.database)
            self.announce()


def _read_segments(database: Database) -> tuple[Segments, Array]:
    """Every segment and its origin by id, with the recordings. A path is relative to the project, or as last seen."""
    folder = database.path.resolve().parent
    recordings = []
    for _, path, last_seen, *facts in database.rows("SELECT * FROM recording ORDER BY id"):
        beside = Path(os.path.abspath(folder / path))
        moved_alone = not beside.exists() and Path(last_seen).exists()
        recordings.append(Recording(Path(last_seen) if moved_alone else beside, *facts))
    rows = np.array(database.rows("SELECT * FROM segment ORDER BY id"), float).reshape(-1, 7)
    _, recording, start, stop, origins = rows[:, :5].T.astype(np.int64, order="C")
    return Segments(recordings, recording, start, stop, rows[:, 5:].copy()), origins


def _write_recordings(database: Database, recordings: Mapping[int, Recording]) -> None:
    folder = database.path.resolve().parent
    rows = []
    for id, r in recordings.items():
        path = r.path.parent.resolve() / r.path.name
        relative = Path(os.path.relpath(path, folder)) if path.anchor == folder.anchor else path
        facts = r.channel, r.rate, r.frames, r.fingerprint, r.stamp, r.expansion
        rows.append((id, relative.as_posix(), str(path), *facts))
    database.write("REPLACE INTO recording VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)


def _add_segments(database: Database, known: Segments, segments: Segments, origins: Array) -> tuple[Segments, Array]:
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
        _write_recordings(database, dict(enumerate(recordings[len(known.recordings) :], len(known.recordings))))
        recording = places[recording]

    found = find_known(known, recording, segments)
    new = found < 0
    if len(known) + new.sum() > MOST_SEGMENTS:
        raise VocalclustError(
            f"A project holds at most {MOST_SEGMENTS:,} segments. Use `vocalclust label` for the rest."
        )
    ids = np.where(new, len(known) + np.cumsum(new) - 1, found)
    added = replace(segments, recordings=recordings, recording=recording)[new]
    columns = ids[new], added.recording, added.start, added.stop, origins[new], *added.band.T
    database.write(
        "INSERT INTO segment VALUES (?, ?, ?, ?, ?, ?, ?)", zip(*map(np.ndarray.tolist, columns), strict=True)
    )
    return replace(known, recordings=recordings).followed_by(added), ids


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
