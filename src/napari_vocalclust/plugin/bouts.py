"""What the bouts view shows: rows of segments, aligned on a type, on a string of labels, or on each bout's start."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from psygnal import Signal

from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.plugin.gallery import GalleryContents
from napari_vocalclust.plugin.review import ReviewModes
from napari_vocalclust.plugin.session import Session
from napari_vocalclust.project.state import UNASSIGNED
from napari_vocalclust.workflow.bouts import Bouts, bouts, read_labels, write_labels


class Song:
    """The bouts as the window shows them now, with the guide's guesses. A place is an index into `bouts.ids`."""

    def __init__(self, session: Session) -> None:
        found = bouts(session.labeling, recordings=session.limited_recordings)
        self.clusters = session.shown_clusters(found.ids)
        self.names = session.labeling.names | {UNASSIGNED: ""}
        held, codes = np.unique(self.clusters, return_inverse=True)
        self.bouts: Bouts = replace(found, labels=np.array([self.names[id] for id in held], object)[codes])
        self.segments: Segments = session.project.all_segments[found.ids]
        self.onset_s, self.offset_s = self.segments.onset_s, self.segments.offset_s
        self._index = pd.Index(found.ids)
        self.starts = np.flatnonzero(np.diff(found.numbers, prepend=-1, append=-1))
        """The place where each bout starts, and one past the last."""
        self.runs = np.flatnonzero(np.diff(found.numbers, prepend=-1) | np.diff(self.clusters, prepend=UNASSIGNED))
        """The places of the segments that do not repeat the one before."""

    def places_of(self, ids: ArrayLike) -> Array:
        """-1 for a segment that is in no bout."""
        return self._index.get_indexer(ids)

    def bout_at(self, place: int) -> slice:
        number = self.bouts.numbers[place]
        return slice(self.starts[number], self.starts[number + 1])


class BoutRows:
    """Nothing is computed until the view asks for it, so a closed view costs an edit nothing."""

    changed = Signal()
    realigned = Signal()
    """The rows are other ones now."""
    toggled = Signal()

    def __init__(self, session: Session, gallery: GalleryContents, review: ReviewModes) -> None:
        self._session, self._gallery, self._review = session, gallery, review
        self.is_open = False
        self._start_afresh()
        session.opened.connect(self._start_afresh, priority=1)
        session.limited.connect(self._realign, priority=1)
        for signal in (session.edited, session.restyled, session.restructured, review.changed):
            signal.connect(self._refresh, priority=1)  # before anything selects a new segment

    def _start_afresh(self) -> None:
        self._aligned_on: int | None = None
        self._by_bout = False
        self._sought: list[int | None] = []
        """Cluster ids, so that a search outlasts a change of names."""
        self._realign()

    def toggle(self) -> None:
        self.is_open = not self.is_open
        self.toggled.emit()

    def close(self) -> None:
        if self.is_open:
            self.toggle()

    def align_on(self, cluster: int | None) -> None:
        """A row for each run of this cluster; with None, for each bout."""
        self._aligned_on, self._by_bout, self._sought = cluster, cluster is None, []
        self._realign()

    def search(self, labels: str | Sequence[str | None]) -> None:
        """A row for each instance. The instances are selected, and fill the gallery. No labels end the search."""
        labeling = self._session.labeling
        wanted = read_labels(labels, set(self.song.names.values())) if isinstance(labels, str) else labels
        self._sought = [None if name is None else labeling.cluster_id(name) for name in wanted]
        self._realign()
        if wanted:
            self._review.stop_unless_guiding()
            ids = self.song.bouts.ids[self.is_found]
            self._gallery.show(ids, f"Instances of {self.query}", sort=False)
            self._session.select(ids, current=int(ids[0]) if len(ids) else None)

    def pick(self, ids: Array, current: int | None) -> None:
        """Select segments, as a click in the view does."""
        if len(ids) == 1 and ids[0] not in self._gallery.ids:
            self._gallery.show_cluster_of(ids[0])
        elif not np.isin(ids, self._gallery.ids).all():
            self._gallery.show(ids, "Selection")
        self._session.select(ids, current)

    @cached_property
    def song(self) -> Song:
        return Song(self._session)

    @property
    def sought(self) -> list[str | None]:
        """Empty if there is no search, or one of its clusters is gone."""
        names = self.song.names
        known = all(id is None or id in names for id in self._sought)
        return [None if id is None else names[id] for id in self._sought] if known else []

    @property
    def query(self) -> str:
        return write_labels(self.sought, set(self.song.names.values()))

    @cached_property
    def aligned_on(self) -> int | None:
        """Until the user chooses, a cluster that is sung often and seldom repeated, as what follows it lines up."""
        song = self.song
        if not self._by_bout and self._aligned_on not in song.names:
            runs, sizes = (Counter(clusters.tolist()) for clusters in (song.clusters[song.runs], song.clusters))
            self._aligned_on = max(runs.keys() - {UNASSIGNED}, key=lambda id: runs[id] ** 2 / sizes[id], default=None)
        return self._aligned_on

    @cached_property
    def anchors(self) -> Array:
        """For each row, the place whose onset is the row's time zero."""
        song = self.song
        if self.sought:
            return song.places_of(song.bouts.find(self.sought)[:, 0])
        return song.starts[:-1] if self.aligned_on is None else song.runs[song.clusters[song.runs] == self.aligned_on]

    @cached_property
    def is_found(self) -> Array:
        """Whether each place is part of an instance."""
        found = np.zeros(len(self.song.clusters), bool)
        found[self.anchors[:, None] + np.arange(len(self.sought))] = True
        return found

    def _refresh(self) -> None:
        for name in ("song", "aligned_on", "anchors", "is_found"):
            vars(self).pop(name, None)
        self.changed.emit()

    def _realign(self) -> None:
        self._refresh()
        self.realigned.emit()
