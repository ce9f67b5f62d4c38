"""The segments in the gallery. Their order stays put while they are edited."""

from functools import partial

import numpy as np
import pandas as pd
from psygnal import Signal

from napari_vocalclust.common.arrays import NO_IDS, Array
from napari_vocalclust.evaluation.timeline import meet
from napari_vocalclust.plugin.session import Session
from napari_vocalclust.project.history import Edited
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.workflow.proofread import Outliers, find_outliers, sort_segments

SIZES = range(-1, 7)
SIZE_STEP = 1.25
RANKED = "outlier rank"


class GalleryContents:
    filled = Signal()
    resized = Signal()

    def __init__(self, session: Session) -> None:
        self._session = session
        self.order, self.size = "time", 0
        self.values: dict[str, pd.Series] = {}
        """Further orders: measurements by segment id."""
        self._clear()
        session.opened.connect(self._clear)
        session.edited.connect(self._follow_edit)
        session.limited.connect(self._follow_limit)
        session.jobs.cancelled.connect(self._give_up_ranking)

    @property
    def zoom(self) -> float:
        return SIZE_STEP**self.size

    @property
    def is_ranking(self) -> bool:
        """The pictures are in time order until the outliers have been found."""
        return self.order == RANKED and self.outliers is None

    def set_size(self, size: int) -> None:
        self.size = min(max(size, SIZES[0]), SIZES[-1])
        self.resized.emit()

    def enlarge(self) -> None:
        self.set_size(self.size + 1)

    def shrink(self) -> None:
        self.set_size(self.size - 1)

    def _give_up_ranking(self) -> None:
        if self.is_ranking:
            self.order = "time"
            self.filled.emit()

    def _clear(self) -> None:
        self.ids, self.title = NO_IDS, ""
        self.is_sorted = True
        """False while the segments are in an order of their own, such as by distance from a click."""
        self.outliers: Outliers | None = None
        self.order, self.values = "time" if self.order in (RANKED, *self.values) else self.order, {}
        self.filled.emit()

    def show(self, ids: Array, title: str, *, sort: bool = True) -> None:
        session = self._session
        if sort and self.order in self.values:
            ids = ids[np.argsort(self.values[self.order].reindex(ids).to_numpy(), kind="stable")]
        elif sort:
            ids = sort_segments(session.labeling, ids, self.order, session.current, self.outliers)
        self.ids, self.title, self.is_sorted = ids, title, sort
        self.filled.emit()

    def retitle(self, title: str) -> None:
        self.title = title
        self.filled.emit()

    def pick(self, ids: Array, title: str) -> None:
        """Show segments, and select them all."""
        self.show(ids, title)
        self._session.select(ids, current=int(self.ids[0]) if len(ids) else None)

    def show_cluster_of(self, id: int) -> None:
        labeling = self._session.labeling
        [name] = labeling.names_of([id])
        if labeling.are_rejected(id):
            self.show(np.union1d(self._session.within_limit(labeling.rejected_ids()), [id]), "Rejected")
        else:
            self.show(np.union1d(self._session.filtered(labeling.ids_in(name)), [id]), cluster_title(name))

    def sort(self, order: str, *, again: bool = False) -> None:
        """`again` ranks the outliers anew, by the clusters as they are now."""
        self.order = order
        self.show(self.ids, self.title)
        if order == RANKED and (self.outliers is None or again):
            self._rank_outliers()

    def _rank_outliers(self) -> None:
        session = self._session
        if not session.jobs.is_queued(find_outliers):
            labeling = session.labeling
            session.jobs.run(
                "Finding outliers",
                find_outliers,
                session.project.path,
                labeling.name,
                then=partial(self._take_outliers, labeling),
            )

    def _take_outliers(self, labeling: Labeling, outliers: Outliers) -> None:
        if labeling is self._session.labeling:
            self.outliers = outliers
            if self.order == RANKED:
                self.show(self.ids, self.title)

    def _follow_limit(self) -> None:
        labeling = self._session.labeling
        names = [
            name for name in ("", *(c.name for c in labeling.clusters.values())) if cluster_title(name) == self.title
        ]
        self.pick(self._session.filtered(labeling.ids_in(names[0]) if names else self.ids), self.title)

    def _follow_edit(self, edited: Edited) -> None:
        """Pieces take the place of the whole, and a whole that of its pieces."""
        labeling, segments = self._session.labeling, self._session.project.all_segments
        if not (staying := labeling.has(self.ids)).all():
            new = np.setdiff1d(edited.segments[labeling.has(edited.segments)], self.ids)
            new = new[meet(segments[new], segments[self.ids[~staying]])]
            self.ids = np.insert(self.ids[staying], staying.argmin(), segments.in_time_order(new))


def cluster_title(name: str) -> str:
    return f"Cluster {name}" if name else "Unassigned"
