"""The segments in the gallery. Their order stays put while they are edited."""

from functools import partial

import numpy as np
from psygnal import Signal

from napari_vocalclust.common.arrays import NO_IDS, Array
from napari_vocalclust.evaluation.timeline import meet
from napari_vocalclust.plugin.session import Session
from napari_vocalclust.project.history import Edited
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.workflow.proofread import Outliers, find_outliers, sort_segments


class GalleryContents:
    filled = Signal()
    marked = Signal()
    """The outliers changed."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.order = "time"
        self._clear()
        session.opened.connect(self._clear)
        session.edited.connect(self._follow_edit)

    def _clear(self) -> None:
        self.ids, self.title = NO_IDS, ""
        self.outliers: Outliers | None = None
        self.suggestions: dict[int, int] = {}
        """The id of the suggested cluster for each outlier that nobody has dealt with, likely mistakes first."""
        self._settled: set[int] = set()
        self.filled.emit()

    def show(self, ids: Array, title: str, *, sort: bool = True) -> None:
        session = self._session
        self.ids = sort_segments(session.labeling, ids, self.order, session.current, self.outliers) if sort else ids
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
            self.show(labeling.rejected_ids(), "Rejected")
        else:
            self.show(np.union1d(self._session.filtered(labeling.ids_in(name)), [id]), cluster_title(name))

    def sort(self, order: str) -> None:
        self.order = order
        self.show(self.ids, self.title)
        if order == "outlier rank" and self.outliers is None:
            self.rank_outliers()

    def rank_outliers(self) -> None:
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

    def settle(self, ids: Array) -> None:
        """A person has looked at these segments, so they are no longer marked as outliers."""
        self._settled.update(self.suggestions.keys() & ids.tolist())
        self._mark()

    def _take_outliers(self, labeling: Labeling, outliers: Outliers) -> None:
        if labeling is self._session.labeling:
            self.outliers = outliers
            if self.order == "outlier rank":
                self.show(self.ids, self.title)
            self._mark()

    def _mark(self) -> None:
        if self.outliers is not None:
            still_open = self.outliers.still_open(self._session.labeling)
            suggestions = {id: cluster for id, cluster in still_open.items() if id not in self._settled}
            changed, self.suggestions = suggestions != self.suggestions, suggestions
            if changed or not suggestions:
                self.marked.emit()

    def _follow_edit(self, edited: Edited) -> None:
        """Pieces take the place of the whole, and a whole that of its pieces."""
        labeling, segments = self._session.labeling, self._session.project.all_segments
        if not (staying := labeling.has(self.ids)).all():
            new = np.setdiff1d(edited.segments[labeling.has(edited.segments)], self.ids)
            new = new[meet(segments[new], segments[self.ids[~staying]])]
            self.ids = np.insert(self.ids[staying], staying.argmin(), new[segments[new].time_order()])
        self._mark()


def cluster_title(name: str) -> str:
    return f"Cluster {name}" if name else "Unassigned"
