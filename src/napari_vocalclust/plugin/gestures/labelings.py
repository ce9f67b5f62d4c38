"""Choosing and making labelings, and letting the machine label."""

from napari_vocalclust import tags
from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.plugin.state.session import Session
from napari_vocalclust.plugin.state.shelf import Shelf
from napari_vocalclust.wording import counted
from napari_vocalclust.workflow.curating.extend import extend_labels
from napari_vocalclust.workflow.curating.regroup import set_cluster_count


class LabelingGestures:
    def __init__(self, session: Session, shelf: Shelf) -> None:
        self._session, self._shelf = session, shelf

    def use(self, name: str) -> None:
        self._session.use(self._session.project.labeling(name))

    def blank(self) -> None:
        project = self._session.project
        self._session.messages.ask(
            "Name of the blank labeling, say your own:", lambda name: self._session.use(project.new_labeling(name))
        )

    def copy(self) -> None:
        project, old = self._session.project, self._session.labeling.name
        self._session.messages.ask(
            f"Name of the copy of {old}:", lambda name: self._session.use(project.new_labeling(name, copy_of=old))
        )

    def rename(self) -> None:
        project, old = self._session.project, self._session.labeling.name
        self._session.messages.ask(
            "New name of the labeling:", lambda name: project.rename_labeling(old, name), text=old
        )

    def set_cluster_count(self, count: int) -> None:
        set_cluster_count(self._session.labeling, count)

    def extend(self, method: str) -> None:
        """Label the unassigned segments, and show those that are unlike anything labelled."""
        session, ids = self._session, self._session.labeling.ids_in("")
        if not len(ids):
            raise VocalclustError("No segment is unassigned, so there is nothing to extend the labels to.")
        with session.jobs.here() as progress:
            extend_labels(session.labeling, method, progress)
        unfamiliar = ids[session.labeling.have_tag(ids, tags.UNFAMILIAR)]
        if len(unfamiliar):
            self._shelf.pick(unfamiliar, "Unfamiliar")
        session.messages.say(f"{counted(len(ids))} labelled; {len(unfamiliar):,} unlike anything known.")
