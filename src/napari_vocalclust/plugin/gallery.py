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


class GalleryContents:
    filled = Signal()

    def __init__(self, session: Session) -> None:
        self._session = session
        self.order = "time"
        self.values: dict[str, pd.Series] = {}
        """Further orders: measurements by segment id."""
        self._clear()
        session.opened.connect(self._clear)
        session.edited.connect(self._follow_edit)
        session.limited.connect(self._follow_limit)

    def _clear(self) -> None:
        self.ids, self.title = NO_IDS, ""
        self.outliers: Outliers | None = None
        self.order, self.values = "time" if self.order in self.values else self.order, {}
        self.filled.emit()

    def show(self, ids: Array, title: str, *, sort: bool = True) -> None:
        session = self._session
        if sort and self.order in self.values:
            ids = ids[np.argsort(self.values[self.order].reindex(ids).to_numpy(), kind="stable")]
        elif sort:
            ids = sort_segments(session.labeling, ids, self.order, session.current, self.outliers)
        self.ids, self.title = ids, title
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
        if order == "outlier rank" and (self.outliers is None or again):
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
            if self.order == "outlier rank":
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
            self.ids = np.insert(self.ids[staying], staying.argmin(), new[segments[new].time_order()])


def cluster_title(name: str) -> str:
    return f"Cluster {name}" if name else "Unassigned"
