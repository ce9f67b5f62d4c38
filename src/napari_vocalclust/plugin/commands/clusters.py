"""Working on whole clusters: those that the selected segments are in."""

from functools import partial

import numpy as np
import pandas as pd
from psygnal import Signal

from napari_vocalclust.clustering.embedding import FEWEST_FOR_UMAP
from napari_vocalclust.common.arrays import NO_IDS, Array
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.plugin.gallery import GalleryContents, cluster_title
from napari_vocalclust.plugin.review import ReviewModes
from napari_vocalclust.plugin.review_modes import MergeReview, SuspectReview
from napari_vocalclust.plugin.session import Session
from napari_vocalclust.project.state import MACHINE
from napari_vocalclust.workflow.bouts import name_in_song_order
from napari_vocalclust.workflow.division import USUAL_SHAPES, divide
from napari_vocalclust.workflow.proofread import embed_alone
from napari_vocalclust.workflow.regroup import split_cluster


class ClusterCommands:
    color_wanted = Signal(str)
    """With the name of the cluster."""

    def __init__(self, session: Session, gallery: GalleryContents, review: ReviewModes) -> None:
        self._session, self._gallery, self._review = session, gallery, review

    def selected_names(self) -> list[str]:
        """The clusters that the selection touches, the one with most of it first."""
        names = pd.Series(self._session.labeling.names_of(self._session.needed_selection())).value_counts().index
        if not any(names):
            raise VocalclustError("The selected segments are in no cluster. N makes them one.")
        return [name for name in names if name]

    def show(self, names: list[str], with_rejected: bool = False) -> None:
        """Select clusters, and put them in the gallery; "" is the unassigned segments."""
        self._review.stop()
        groups = [
            *map(self._session.labeling.ids_in, names),
            self._session.labeling.rejected_ids() if with_rejected else NO_IDS,
        ]
        titles = [*map(cluster_title, names), *["Rejected"] * with_rejected]
        title = titles[0] if len(titles) == 1 else f"{len(titles)} clusters"
        self._gallery.pick(self._session.filtered(np.concatenate(groups)), title)

    def next(self) -> None:
        self._step(1)

    def previous(self) -> None:
        self._step(-1)

    def proofread(self) -> None:
        """Mark the gallery's cluster as proofread, and go on to the next that is not."""
        labeling, name = self._session.labeling, self.in_gallery()
        if name is not None and not labeling.clusters[labeling.cluster_id(name)].proofread:
            ids = labeling.ids_in(name)
            if (labeling.decided_by(np.setdiff1d(ids, seen := self._session.within_limit(ids))) == MACHINE).any():
                labeling.accept(seen)
            else:
                labeling.mark_proofread(name)
        self._review.stop()  # first, as the guide's guesses may empty a cluster
        names = [cluster.name for cluster in self._session.listed_clusters.values()]
        after = names.index(name) + 1 if name in names else 0
        left = self.waiting()
        waiting = [name for name in names[after:] + names[:after] if name in left]
        if waiting or len(self._session.within_limit(labeling.ids_in(""))):
            self.show(waiting[:1] or [""])
            self._gallery.sort("outlier rank" if self._gallery.order == "time" else self._gallery.order)
        elif len(rejected := self._session.within_limit(labeling.rejected_ids())):
            self._gallery.show(rejected, "Rejected")
            self._session.select(NO_IDS)
        if not waiting:
            limit = f" in {self._session.limit}" * bool(self._session.limit)
            self._session.messages.say(f"Every cluster is proofread{limit}.")

    def waiting(self) -> set[str]:
        """The names of the clusters that are still to be proofread within the limit."""
        session, labeling = self._session, self._session.labeling
        ids = session.within_limit(labeling.ids())
        held = set(labeling.clusters_of(ids[labeling.decided_by(ids) == MACHINE]).tolist())
        clusters = session.listed_clusters.items()
        return {c.name for id, c in clusters if not c.proofread and (id in held or not session.limit)}

    def rename(self) -> None:
        name = self.in_gallery() or self.selected_names()[0]
        self._session.messages.ask(f"New name for {name}:", partial(self._rename, name), text=name)

    def name_in_song_order(self) -> None:
        self._review.stop()  # first, as the guide's guesses are part of the song
        shown = self.in_gallery()
        if not (names := name_in_song_order(self._session.labeling)):
            raise VocalclustError("No cluster is named with a number or a letter, and other names stay.")
        if shown in names:
            self._gallery.retitle(cluster_title(names[shown]))

    def choose_color(self) -> None:
        self.color_wanted.emit(self.selected_names()[0])

    def merge(self) -> None:
        mode, labeling = self._review.mode, self._session.labeling
        names = list(mode.pair) if isinstance(mode, MergeReview) else self.selected_names()
        if len(names) == 1:
            others = [cluster.name for cluster in labeling.clusters.values() if cluster.name != names[0]]
            self._session.messages.ask(f"Merge {names[0]} into:", partial(self._merge, names), others)
        else:
            self._merge(names, max(names, key=lambda name: (not name.isdigit(), len(labeling.ids_in(name)))))

    def keep(self) -> None:
        """A suspect as it is, or two clusters apart."""
        if isinstance(mode := self._review.mode, SuspectReview):
            mode.keep()
            return
        names = mode.pair if isinstance(mode, MergeReview) else self.selected_names()
        if len(names) != 2:
            raise VocalclustError("Select two clusters to keep apart, or press R to review similar pairs.")
        self._session.labeling.keep_apart(*names)

    def split(self) -> None:
        """The selection leaves its cluster for a new one. A whole cluster is clustered again."""
        labeling, ids = self._session.labeling, self._session.needed_selection()
        name = labeling.names_of(ids[:1])[0]
        if name and np.array_equal(ids, labeling.ids_in(name)):
            split_cluster(labeling, name)
            self._gallery.show(ids[np.argsort(labeling.clusters_of(ids))], f"Parts of {name}", sort=False)
        else:
            labeling.split(ids, *labeling.fresh_names())

    def divide(self) -> None:
        self._session.messages.ask("Divide evenly into how many shapes?", self._divide, text=str(USUAL_SHAPES))

    def _divide(self, shapes: str) -> None:
        if not shapes.strip().isdecimal():
            raise VocalclustError(f"Type the number of shapes, such as {USUAL_SHAPES}.")
        self._review.stop()
        divide(self._session.labeling, int(shapes))
        self._session.select(NO_IDS)
        self._gallery.show(NO_IDS, "")

    def dissolve(self) -> None:
        labeling, names = self._session.labeling, self.selected_names()
        with labeling.edit(f"Dissolve {', '.join(names)}"):
            for name in names:
                labeling.dissolve(name)

    def hide(self) -> None:
        """Or show, if all are hidden already."""
        labeling, names = self._session.labeling, self.selected_names()
        hiding = not all(labeling.clusters[labeling.cluster_id(name)].hidden for name in names)
        with labeling.edit(f"{'Hide' if hiding else 'Show'} {', '.join(names)}"):
            for name in names:
                labeling.hide(name, hiding)

    @property
    def is_inside(self) -> bool:
        return self._session.inner_points is not None

    def look_inside(self) -> None:
        """Draw an embedding of the selection alone, or come back."""
        session = self._session
        if self.is_inside:
            session.look_inside(None)
        elif not session.jobs.is_queued(embed_alone):
            if len(ids := session.needed_selection()) < FEWEST_FOR_UMAP:
                raise VocalclustError(f"Select at least {FEWEST_FOR_UMAP} segments to look inside.")
            session.jobs.run("Looking inside", embed_alone, session.project.path, ids, then=partial(self._enter, ids))

    def _enter(self, ids: Array, points: Array) -> None:
        inner = np.full_like(self._session.project.results.points, np.nan)
        inner[ids] = points
        self._session.select(NO_IDS)
        self._session.look_inside(inner)

    def in_gallery(self) -> str | None:
        """The cluster that the gallery was filled with, if it was one."""
        names = self._session.labeling.cluster_ids
        return next((name for name in names if cluster_title(name) == self._gallery.title), None)

    def _step(self, by: int) -> None:
        self._review.stop()
        names = [cluster.name for cluster in self._session.listed_clusters.values()] or [""]
        name = self.in_gallery()
        self.show([names[(names.index(name) + by) % len(names) if name in names else 0]])

    def _rename(self, name: str, new_name: str) -> None:
        self._session.labeling.rename(name, new_name)
        if self._gallery.title == cluster_title(name):
            self._gallery.retitle(cluster_title(new_name.strip()))

    def _merge(self, names: list[str], into: str) -> None:
        if not into.strip():
            raise VocalclustError("Name the cluster to merge into.")
        reviewing = self._review.is_reviewing
        self._session.labeling.merge(names, into.strip())
        if not reviewing:
            self.show([into.strip()])
