"""Labelling and tagging the selection, and choosing the labeling to do it in."""

from functools import partial

from napari_vocalclust.common import tags
from napari_vocalclust.common.arrays import NO_IDS, Array
from napari_vocalclust.common.errors import VocalclustError, counted
from napari_vocalclust.plugin.gallery import GalleryContents
from napari_vocalclust.plugin.offers import Offers
from napari_vocalclust.plugin.review import ReviewModes
from napari_vocalclust.plugin.review_modes import Auditing, GuidedLabelling, MergeReview, SuspectReview
from napari_vocalclust.plugin.session import Session
from napari_vocalclust.workflow.extend import extend_labels


class LabelCommands:
    def __init__(self, session: Session, gallery: GalleryContents, review: ReviewModes, offers: Offers) -> None:
        self._session, self._gallery, self._review, self._offers = session, gallery, review, offers

    def assign(self, name: str) -> None:
        if name and (review := self._asking_about_gap()):
            review.accept(name)
            return
        ids, mode = self._session.needed_selection(), self._review.mode
        if isinstance(mode, MergeReview) and len(ids) == sum(map(len, mode.members())):
            raise VocalclustError("Press M to merge the two clusters, or select the segments to move.")
        self._assign(ids, name)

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
        if review := self._asking_about_gap():
            review.keep()
            return
        ids, labeling = self._session.needed_selection(), self._session.labeling
        labeling.reject(ids, rejecting := not labeling.are_rejected(ids).all())
        if rejecting and len(ids) == 1 and not self._review.is_guiding:
            self._offers.look_for(ids)

    def accept_suggestion(self) -> None:
        labeling, mode = self._session.labeling, self._review.mode
        if self._offers.shown is not None:
            self._offers.accept()
        elif isinstance(mode, SuspectReview):
            mode.accept()
        elif isinstance(mode, Auditing):
            self._review.confirm(mode)
        elif not (isinstance(mode, GuidedLabelling) and [mode.segment] == list(self._session.selection)):
            raise VocalclustError("Nothing is suggested for the selection. O shows the suspects.")
        elif mode.guess:
            self.assign(mode.guess)
        else:
            labeling.reject(self._session.selection)

    def toggle_tag(self, tag: str) -> None:
        """Add a tag, or remove it if all have it already."""
        ids, labeling = self._session.needed_selection(), self._session.labeling
        (labeling.untag if labeling.have_tag(ids, tag).all() else labeling.tag)(ids, tag)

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
        if labeling.have_tag(ids, tags.UNCERTAIN).all():
            with labeling.edit("Remove tag uncertain"):
                for tag in labeling.tags_in_use():
                    if tag == tags.UNCERTAIN or tag.startswith(tags.CANDIDATE):
                        labeling.untag(ids, tag)
        else:
            prompt = "Uncertain between which clusters? Separate them by commas, or give none:"
            session.messages.ask(prompt, partial(self._tag_candidates, ids), self._cluster_names())

    def undo(self) -> None:
        self._announce("undo", "Undone", self._session.labeling.undo())

    def redo(self) -> None:
        self._announce("redo", "Redone", self._session.labeling.redo())

    def select_all(self) -> None:
        self._session.select(self._gallery.ids, self._session.current)

    def filter(self, tag: str) -> None:
        """Show only the segments with a tag, in the embedding and the gallery; "" shows all again."""
        self._session.filter_by_tag(tag)
        if tag:
            self._gallery.pick(self._session.filtered(self._session.labeling.ids()), f"Tagged {tag}")

    def clear(self) -> None:
        if self._offers.shown is not None:
            self._offers.put_away()
            return
        if not self._review.is_guiding:
            self._gallery.show(NO_IDS, "")
        self._review.stop()
        self._session.select(NO_IDS)

    def use_labeling(self, name: str) -> None:
        self._session.use(self._session.project.labeling(name))

    def blank_labeling(self) -> None:
        project = self._session.project
        self._session.messages.ask(
            "Name of the blank labeling, say your own:", lambda name: self._session.use(project.new_labeling(name))
        )

    def copy_labeling(self) -> None:
        project, old = self._session.project, self._session.labeling.name
        self._session.messages.ask(
            f"Name of the copy of {old}:", lambda name: self._session.use(project.new_labeling(name, copy_of=old))
        )

    def rename_labeling(self) -> None:
        project, old = self._session.project, self._session.labeling.name
        self._session.messages.ask(
            "New name of the labeling:", lambda name: project.rename_labeling(old, name), text=old
        )

    def extend(self, method: str) -> None:
        """Label the unassigned segments, and show those that are unlike anything labelled."""
        session, ids = self._session, self._session.labeling.ids_in("")
        if not len(ids):
            raise VocalclustError("No segment is unassigned, so there is nothing to extend the labels to.")
        with session.project.transaction():
            session.jobs.wait_for("Extending labels", partial(extend_labels, session.labeling, method))
        unfamiliar = ids[session.labeling.have_tag(ids, tags.UNFAMILIAR)]
        if len(unfamiliar):
            self._gallery.pick(unfamiliar, "Unfamiliar")
        session.messages.say(f"{counted(len(ids))} labelled; {len(unfamiliar):,} unlike anything known.")

    def _asking_about_gap(self) -> SuspectReview | None:
        """A sound in a gap cannot be selected, yet takes a label as a segment does."""
        mode = self._review.mode
        if (
            isinstance(mode, SuspectReview)
            and mode.suspect
            and not len(mode.suspect.old) + len(self._session.selection)
        ):
            return mode
        return None

    def _assign(self, ids: Array, name: str) -> None:
        labeling, steps = self._session.labeling, self._session.labeling.history.done
        labeling.assign(ids, name)
        if labeling.history.done == steps:
            self._review.take_answer(ids)

    def _announce(self, verb: str, done: str, description: str | None) -> None:
        if description is None:
            raise VocalclustError(f"There is nothing to {verb}.")
        self._session.messages.say(f"{done}: {description}.")

    def _tag_candidates(self, ids: Array, text: str) -> None:
        labeling = self._session.labeling
        parts = [text] if text in self._cluster_names() else text.split(",")
        names = [name for part in parts if (name := part.strip())]
        for name in names:
            labeling.cluster_id(name)  # refuses a misspelt one
        labeling.tag_uncertain(ids, names)

    def _cluster_names(self) -> list[str]:
        return list(self._session.labeling.cluster_ids)
