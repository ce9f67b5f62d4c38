"""Labelling and tagging the selection."""

from functools import partial

import numpy as np

from napari_vocalclust import tags
from napari_vocalclust.arrays import NO_IDS
from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.plugin.gestures.tour_kinds import Guided, MergeReview
from napari_vocalclust.plugin.gestures.tours import Tours
from napari_vocalclust.plugin.state.session import Session
from napari_vocalclust.plugin.state.shelf import Shelf
from napari_vocalclust.project.history import Edited
from napari_vocalclust.wording import counted


class LabelGestures:
    def __init__(self, session: Session, shelf: Shelf, tours: Tours) -> None:
        self._session, self._shelf, self._tours = session, shelf, tours

    def assign(self, name: str) -> None:
        ids, tour = self._session.needed_selection(), self._tours.tour
        if isinstance(tour, MergeReview) and len(ids) == sum(map(len, tour.members())):
            raise VocalclustError("Press M to merge the two clusters, or select the segments to move.")
        self._session.labeling.assign(ids, name)
        self._session.messages.say(f"{counted(len(ids))} {f'put in {name}' if name else 'unassigned'}.")
        self._tours.answered(ids)

    def assign_by_key(self, key: str) -> None:
        clusters = self._session.labeling.clusters
        names = {held: clusters[id].name for id, held in self._session.keys.items()}
        # A free letter starts a cluster of that name, so that a bird can be labelled by typing alone.
        if key not in names and key.isdigit() and key not in self._session.labeling.fresh_names():
            raise VocalclustError(f"No cluster has the key {key}. N starts a new cluster.")
        self.assign(names.get(key, key.lower()))

    def assign_by_name(self) -> None:
        prompt = f"Put {counted(len(self._session.needed_selection()))} in the cluster (old or new):"
        self._session.messages.ask(prompt, self.assign, self._cluster_names())

    def new_cluster(self) -> None:
        self.assign(*self._session.labeling.fresh_names())

    def unassign(self) -> None:
        self.assign("")

    def reject(self) -> None:
        """Or restore, if all are rejected already."""
        ids, labeling = self._session.needed_selection(), self._session.labeling
        rejecting = not labeling.are_rejected(ids).all()
        labeling.reject(ids, rejecting)
        self._session.messages.say(f"{counted(len(ids))} {'rejected' if rejecting else 'restored'}.")
        self._tours.answered(ids)

    def accept_suggestion(self) -> None:
        labeling, tour = self._session.labeling, self._tours.tour
        if isinstance(tour, Guided) and tour.guess and [tour.segment] == list(self._session.selection):
            self.assign(tour.guess)
            return
        ids = np.intersect1d(self._session.needed_selection(), list(self._shelf.suggestions)).astype(np.int64)
        if not len(ids):
            raise VocalclustError("Nothing is suggested for the selection. O goes to the next outlier.")
        names = [labeling.clusters[self._shelf.suggestions[id]].name for id in ids]
        labeling.assign(ids, names[0] if len(set(names)) == 1 else names)
        self._tours.answered(ids)

    def toggle_tag(self, tag: str) -> None:
        """Add a tag, or remove it if all have it already."""
        ids, labeling = self._session.needed_selection(), self._session.labeling
        (labeling.untag if self._session.labeling.have_tag(ids, tag).all() else labeling.tag)(ids, tag)

    def tag_beginning(self) -> None:
        self.toggle_tag(tags.TRUNCATED_BEGINNING)

    def tag_end(self) -> None:
        self.toggle_tag(tags.TRUNCATED_END)

    def tag_freely(self) -> None:
        prompt = f"Tag for {counted(len(self._session.needed_selection()))} (one that all have is removed):"
        self._session.messages.ask(prompt, self.toggle_tag, self._session.labeling.tags_in_use())

    def tag_uncertain(self) -> None:
        session = self._session
        ids, labeling = session.needed_selection(), session.labeling
        if session.labeling.have_tag(ids, tags.UNCERTAIN).all():
            with labeling.edit("Remove tag uncertain"):
                for tag in session.labeling.tags_in_use():
                    if tag == tags.UNCERTAIN or tag.startswith(tags.CANDIDATE):
                        labeling.untag(ids, tag)
        else:
            prompt = "Uncertain between which clusters? Separate them by commas, or give none:"
            session.messages.ask(prompt, partial(self._tag_candidates, ids), self._cluster_names())

    def undo(self) -> None:
        self._travel(undoing=True)

    def redo(self) -> None:
        self._travel(undoing=False)

    def select_all(self) -> None:
        self._session.select(self._shelf.ids, self._session.current)

    def filter(self, tag: str) -> None:
        """Show only the segments with a tag, in the embedding and the gallery; "" shows all again."""
        self._session.filter_by_tag(tag)
        if tag:
            self._shelf.pick(self._session.filtered(self._session.labeling.ids()), f"Tagged {tag}")

    def clear(self) -> None:
        if not self._tours.is_guiding:
            self._shelf.show(NO_IDS, "")
        self._tours.stop()
        self._session.select(NO_IDS)

    def _travel(self, undoing: bool) -> None:
        labeling, edits = self._session.labeling, list[Edited]()
        listener = labeling.project.edited.connect(lambda edited: edits.append(edited))
        try:
            description = labeling.undo() if undoing else labeling.redo()
        finally:
            labeling.project.edited.disconnect(listener)
        if description is None:
            raise VocalclustError(f"There is nothing to {'undo' if undoing else 'redo'}.")
        self._session.messages.say(f"{'Undone' if undoing else 'Redone'}: {description}.")
        ids = edits[0].segments
        self._tours.revisit(ids[labeling.has(ids)] if undoing else NO_IDS)

    def _tag_candidates(self, ids: np.ndarray, text: str) -> None:
        labeling = self._session.labeling
        parts = [text] if text in self._cluster_names() else text.split(",")
        names = [name for part in parts if (name := part.strip())]
        for name in names:
            labeling.cluster_id(name)  # refuses a misspelt one
        labeling.tag_uncertain(ids, names)

    def _cluster_names(self) -> list[str]:
        return [cluster.name for cluster in self._session.labeling.clusters.values()]
