"""What is searched for unasked: the sounds that need the same correction, and clusters that are others in a row."""

from functools import partial

import numpy as np
from psygnal import Signal

from napari_vocalclust.common.arrays import NO_IDS, Array
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.plugin.gallery import GalleryContents
from napari_vocalclust.plugin.review import ReviewModes
from napari_vocalclust.plugin.review_modes import GuidedLabelling
from napari_vocalclust.plugin.session import Session
from napari_vocalclust.workflow.corrections import Offer, compound_clusters, find_offer


class Offers:
    """An offer holds only until the next edit, and is shown only until the user turns to something else."""

    changed = Signal()

    def __init__(self, session: Session, gallery: GalleryContents, review: ReviewModes) -> None:
        self._session, self._gallery, self._review = session, gallery, review
        self.shown: Offer | None = None
        self.left_out: set[int] = set()
        self._corrected = NO_IDS
        self._found: Offer | None = None
        self._search: object = None
        """Stands for the search whose result is still wanted."""
        self._is_awaited = self._is_asked_for = False
        session.opened.connect(self._start_afresh)
        session.edited.connect(self._drop)
        for signal in (session.selected, gallery.filled, review.changed):
            signal.connect(self.put_away)

    def take_correction(self, ids: Array) -> None:
        """A person has just made `ids` by cutting, joining, resizing or drawing."""
        if isinstance(mode := self._review.mode, GuidedLabelling):
            if mode.segment not in ids:  # the edit itself tells the guide, unless it drew what was proposed
                self._review.go_on(mode.ask_about(ids))
            return
        if self._review.is_suspecting:  # the edit has led on to the pieces, or to the next suspect
            self._corrected = ids
            return
        if not np.isin(ids, self._gallery.ids).all():
            self._gallery.show(ids, "Selection")
        self._session.select(ids)
        self.look_for(ids)

    def look_for(self, ids: Array) -> None:
        self._corrected = ids
        if self._review.mode is None:
            self._start_search(asked_for=False)

    def show(self) -> None:
        """Show the offer for the last correction, after searching again if need be."""
        if not (len(self._corrected) and self._session.labeling.has(self._corrected).all()):
            raise VocalclustError("First cut, join, resize, draw or reject one segment.")
        if not self._review.is_auditing:
            self._review.stop()
        if self._found is None:
            self._session.messages.say("Searching for sounds like it…")
            self._start_search(asked_for=True)
        else:
            self.shown = self._found
            self.changed.emit()

    def put_away(self) -> None:
        self._is_awaited = False
        if self.shown is not None:
            self.shown = None
            self.changed.emit()

    def leave_out(self, places: range, left_out: bool) -> None:
        self.left_out = self.left_out.union(places) if left_out else self.left_out.difference(places)
        self.changed.emit()

    def accept(self) -> None:
        if (offer := self.shown) is None or len(self.left_out) == len(offer):
            raise VocalclustError("All are left out. Click a picture to take it in again, or press Esc.")
        labeling = self._session.labeling
        ids, self._corrected = offer.accept(labeling, self.left_out), NO_IDS
        if len(offer.new):
            self._gallery.show(ids[np.argsort(labeling.clusters_of(ids), kind="stable")], "Corrected", sort=False)
            self._session.select(NO_IDS)

    def _start_search(self, asked_for: bool) -> None:
        session = self._session
        self._search, self._is_awaited, self._is_asked_for = object(), True, asked_for
        session.searches.forget(find_offer)
        where = session.project.path, session.labeling.name, self._corrected
        session.searches.run("Searching", find_offer, *where, then=partial(self._take, self._search))

    def _take(self, search: object, offer: Offer) -> None:
        if search is not self._search:
            return
        if len(offer):
            self._found, self.left_out = offer, set()
            if self._is_awaited:
                self.show()
            else:
                self._session.messages.say(f"{offer}? The comma key shows them.")
        elif self._is_asked_for:
            self._session.messages.say("No other sound needs the same correction.")

    def _drop(self) -> None:
        self._search = self._found = None
        self.put_away()

    def _start_afresh(self) -> None:
        self._corrected = NO_IDS
        self._drop()


class Compounds:
    """The clusters that are others in a row."""

    found = Signal()

    def __init__(self, session: Session) -> None:
        self._session = session
        self._parts: dict[int, list[int]] = {}
        self._searched: dict[str, int] = {}
        """The clusters' ids by name, when they were last compared."""
        session.opened.connect(self._start_afresh)

    def parts_of(self, cluster: int) -> list[str]:
        """The names of the clusters that it is made of, or none."""
        clusters, parts = self._session.labeling.clusters, self._parts.get(cluster, [])
        return [clusters[id].name for id in parts] if clusters.keys() >= set(parts) else []

    def search(self) -> None:
        """Unless the clusters are those of the last search. A window calls this in a pause."""
        session = self._session
        if session.has_project and session.guesses is None:
            ids = session.labeling.cluster_ids
            if ids != self._searched and len(ids) > 1:
                self._searched = ids
                session.searches.forget(compound_clusters)
                where = session.project.path, session.labeling.name
                session.searches.run("Comparing the clusters", compound_clusters, *where, then=partial(self._take, ids))

    def _take(self, ids: dict[str, int], found: dict[str, list[str]]) -> None:
        if ids is self._searched:
            self._parts = {
                ids[name]: [ids[part] for part in parts]
                for name, parts in found.items()
                if ids.keys() >= {name, *parts}
            }
            self.found.emit()

    def _start_afresh(self) -> None:
        self._parts, self._searched = {}, {}
