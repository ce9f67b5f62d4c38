"""One person's or one method's segments, clusters and tags. Each method that changes them is one undo step."""

import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_vocalclust import tags
from napari_vocalclust.arrays import Array
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.project.colors import next_color
from napari_vocalclust.project.history import History
from napari_vocalclust.project.state import ABSENT, BLANK, NO_CONFIDENCE, UNASSIGNED, Cluster

KINDS = ("manual", "semi-automated", "automated")
MOST_CLUSTERS = 10_000


class Labeling(History):
    # Looking

    @property
    def name(self) -> str:
        return self._database.value("SELECT name FROM labeling WHERE id = ?", self.id)

    @property
    def kind(self) -> str:
        """One of `KINDS`. The machine's labeling is semi-automated once a person has labelled in it."""
        kind = self._database.value("SELECT kind FROM labeling WHERE id = ?", self.id)
        return "semi-automated" if kind == "automated" and self.state.members["by_person"].any() else kind

    @property
    def clusters(self) -> dict[int, Cluster]:
        """By cluster id, oldest first. A cluster lasts while it has a segment."""
        return self.state.clusters

    def ids(self, *, with_rejected: bool = False) -> Array:
        members = self.state.members
        return np.flatnonzero(members["present"] & (with_rejected | ~members["rejected"]))

    def ids_in(self, name: str) -> Array:
        members = self.state.members
        return np.flatnonzero((members["cluster"] == self.cluster_id(name)) & members["present"] & ~members["rejected"])

    def cluster_id(self, name: str) -> int:
        ids = {cluster.name: id for id, cluster in self.clusters.items()} | {"": UNASSIGNED}
        if name not in ids:
            raise VocalclustError(f"The labeling {self.name!r} has no cluster {name!r}.")
        return ids[name]

    def names_of(self, ids: ArrayLike) -> Array:
        names = np.full(max(self.clusters, default=0) + 2, "", object)  # the spare last one is UNASSIGNED's
        names[list(self.clusters)] = [cluster.name for cluster in self.clusters.values()]
        return names[self.state.members["cluster"][np.asarray(ids, np.int64)]]

    def have_tag(self, ids: Array, tag: str) -> Array:
        codes, texts = pd.factorize(self.state.members["tags"][ids])
        return np.array([tag in tags.split_tags(text) for text in texts], bool)[codes]

    def labels(self) -> pd.Series:
        """The cluster name of each segment that is not rejected; "" is unassigned."""
        ids = self.ids()
        return pd.Series(self.names_of(ids), pd.Index(ids, name="segment"), dtype="str", name="label")

    def fresh_names(self, count: int = 1) -> list[str]:
        """The lowest numbers that no cluster is called."""
        taken = {cluster.name for cluster in self.clusters.values()}
        return list(itertools.islice((name for name in map(str, itertools.count(1)) if name not in taken), count))

    def checked_recordings(self) -> list[int]:
        return sorted(int(mark.split()[1]) for mark in self.state.marks if mark.startswith("checked "))

    def are_kept_apart(self, a: str, b: str) -> bool:
        return self._apart_mark(a, b) in self.state.marks

    # Labelling segments

    def assign(self, ids: ArrayLike, name: str | Sequence[str] | Array) -> None:
        """A person's label, or one label for each segment. A new name starts a cluster; "" unassigns."""
        with self.edit(f"Assign to {name or 'no cluster'}" if isinstance(name, str) else "Assign") as state:
            ids, clusters = self._own(ids), self._ensure_clusters(name)
            self._put(ids, clusters, clusters != UNASSIGNED, NO_CONFIDENCE)
            state.members["rejected"][ids] = False
            self.untag(ids, tags.UNFAMILIAR)
            self.untag(ids, tags.DISPUTED)

    def guess(
        self, ids: ArrayLike, names: Sequence[str] | Array, confidence: ArrayLike, rejected: ArrayLike = False
    ) -> None:
        """The machine's labels. Segments that a person labelled or rejected are passed over."""
        with self.edit("Machine labels") as state:
            ids = self._own(ids)
            free = ~state.members["by_person"][ids]
            clusters = self._ensure_clusters(np.asarray(names, object)[free])
            self._put(ids[free], clusters, False, np.broadcast_to(confidence, ids.shape)[free])
            state.members["rejected"][ids[free]] = np.broadcast_to(rejected, ids.shape)[free]

    def reject(self, ids: ArrayLike, rejected: bool = True) -> None:
        """Mark segments as not vocalizations, or restore them to their clusters."""
        with self.edit("Reject" if rejected else "Restore") as state:
            ids = self._own(ids)
            if not rejected:
                ids = ids[state.members["rejected"][ids]]
            clusters = state.members["cluster"][ids]
            self._put(ids, clusters, rejected | (clusters != UNASSIGNED), NO_CONFIDENCE)
            state.members["rejected"][ids] = rejected

    def tag(self, ids: ArrayLike, tag: str) -> None:
        if not (tag := " ".join(tag.split())):
            raise VocalclustError("A tag needs some text.")
        self._retag(f"Tag {tag}", ids, lambda old: [*old, tag])

    def untag(self, ids: ArrayLike, tag: str) -> None:
        self._retag(f"Remove tag {tag}", ids, lambda old: [other for other in old if other != tag])

    def tag_uncertain(self, ids: ArrayLike, candidates: Iterable[str] = ()) -> None:
        added = [tags.UNCERTAIN, *(tags.CANDIDATE + name for name in candidates)]
        self._retag("Tag uncertain", ids, lambda old: [*old, *added])

    # Changing clusters

    def rename(self, name: str, new_name: str) -> None:
        new_name = new_name.strip()
        if not new_name:
            raise VocalclustError("A cluster needs a name.")
        if new_name != name and any(cluster.name == new_name for cluster in self.clusters.values()):
            raise VocalclustError(f"There is a cluster {new_name!r} already. Merge the two, or choose another name.")
        with self.edit(f"Rename {name} to {new_name}"):
            self._update(name, name=new_name)
            self._rename_candidate(name, new_name)

    def recolor(self, name: str, color: str) -> None:
        if not re.fullmatch(r"#[0-9a-fA-F]{6}", color):
            raise VocalclustError(f"{color!r} is not a colour; write it like #ff8800.")
        with self.edit(f"Recolour {name}"):
            self._update(name, color=color.lower())

    def hide(self, name: str, hidden: bool = True) -> None:
        with self.edit(f"{'Hide' if hidden else 'Show'} {name}"):
            self._update(name, hidden=hidden)

    def mark_proofread(self, name: str, proofread: bool = True) -> None:
        """Proofreading makes the cluster's labels the person's."""
        with self.edit(f"Mark {name} as {'' if proofread else 'not '}proofread"):
            if proofread:
                self.assign(self.ids_in(name), name)
            self._update(name, proofread=proofread)

    def merge(self, names: Iterable[str], into: str) -> None:
        """Every segment involved keeps its former cluster as a tag."""
        others = [name for name in dict.fromkeys(names) if name != into]
        with self.edit(f"Merge {', '.join(others)} into {into}") as state:
            self._ensure_clusters(into)
            if others:
                self._tag_former(self.ids_in(into))
            for name in others:
                ids = np.flatnonzero(state.members["present"] & (state.members["cluster"] == self.cluster_id(name)))
                self._tag_former(ids)
                self._put(ids, self._ensure_clusters(into), True, NO_CONFIDENCE)
                self._rename_candidate(name, into)

    def split(self, ids: ArrayLike, name: str | Sequence[str] | Array) -> None:
        """Like `assign`, but each segment keeps its former cluster as a tag."""
        with self.edit("Split"):
            self._tag_former(self._own(ids))
            self.assign(ids, name)

    def dissolve(self, name: str) -> None:
        with self.edit(f"Dissolve {name}") as state:
            ids = np.flatnonzero(state.members["cluster"] == self.cluster_id(name))
            self._put(
                ids,
                np.array(UNASSIGNED),
                state.members["rejected"][ids] & state.members["by_person"][ids],
                NO_CONFIDENCE,
            )

    def keep_apart(self, a: str, b: str) -> None:
        with self.edit(f"Keep {a} and {b} apart") as state:
            state.marks.add(self._apart_mark(a, b))

    def accept_blob(self, ids: ArrayLike, name: str, radius: float, threshold: float, embedding: str = "") -> None:
        """`embedding` names the plane that the blob was drawn on, if it was not the project's."""
        with self.edit(f"Accept blob as {name}"):
            self.assign(ids, name)
            embedding = embedding or self.project.note("embedding")
            self._update(name, blob_radius=float(radius), blob_threshold=float(threshold), blob_embedding=embedding)

    # Changing boundaries

    def replace_segments(self, old: ArrayLike, new: Segments, description: str = "Change segments") -> Array:
        """Draw, delete, resize, split or join. Returns the new ids; they take over from the longest old segment."""
        with self.edit(description) as state:
            old = self._own(old)
            lengths = self.project.all_segments[old].duration_s
            inherited = state.members[old[lengths.argmax()]].item() if len(old) else BLANK
            ids = self.project.add_segments(new)
            members = self.state.members  # grown by now
            members[old] = ABSENT
            members[ids[~members["present"][ids]]] = inherited
        return ids

    def mark_checked(self, recording: int, checked: bool = True) -> None:
        """Say that a recording's boundaries are right, so that a segmenter learns from it and never changes it."""
        with self.edit("Mark recording as checked" if checked else "Mark recording as unchecked") as state:
            (state.marks.add if checked else state.marks.discard)(f"checked {recording}")

    # Shared parts

    def _own(self, ids: ArrayLike) -> Array:
        given = np.atleast_1d(list(ids) if isinstance(ids, set | frozenset) else ids)
        if given.size and given.dtype.kind not in "iu":
            raise VocalclustError(
                f"Segments are named by their whole-number ids, not by values like {given.flat[0]!r}."
            )
        foreign = ~np.isin(given, self.ids(with_rejected=True))
        if foreign.any():
            raise VocalclustError(f"The labeling {self.name!r} has no segment {given[foreign][0]}.")
        return given.astype(np.int64)

    def _ensure_clusters(self, names: str | Sequence[str] | Array) -> Array:
        codes, unique = pd.factorize(np.atleast_1d(np.asarray(names, object)), use_na_sentinel=False)
        ids = {cluster.name: id for id, cluster in self.clusters.items()} | {"": UNASSIGNED}
        unique = [str(name).strip() for name in unique]
        new = sorted(set(unique) - ids.keys(), key=_natural)
        if len(self.clusters) + len(new) > MOST_CLUSTERS:
            raise VocalclustError(
                f"A labeling holds at most {MOST_CLUSTERS:,} clusters. Is this column really the labels?"
            )
        used = {cluster.color for cluster in self.clusters.values()}
        for id, name in enumerate(new, max(self.clusters, default=-1) + 1):
            ids[name], self.clusters[id] = id, Cluster(name, next_color(used))
            used.add(self.clusters[id].color)
        return np.array([ids[name] for name in unique], np.int64)[codes]

    def _put(self, ids: Array, clusters: Array, by_person: ArrayLike, confidence: ArrayLike) -> None:
        members = self.state.members
        members["cluster"][ids], members["by_person"][ids] = clusters, by_person
        members["confidence"][ids] = np.nan_to_num(np.round(np.asarray(confidence, float), 3), nan=NO_CONFIDENCE)

    def _update(self, cluster: str, /, **fields: Any) -> None:
        if (id := self.cluster_id(cluster)) == UNASSIGNED:
            raise VocalclustError("Unassigned segments are not a cluster.")
        self.clusters[id] = self.clusters[id]._replace(**fields)

    def _retag(self, description: str, ids: ArrayLike, change: Callable[[list[str]], list[str]]) -> None:
        with self.edit(description) as state:
            ids = self._own(ids)
            codes, texts = pd.factorize(state.members["tags"][ids])
            changed = np.array([tags.join_tags(change(tags.split_tags(text))) for text in texts], object)
            state.members["tags"][ids] = changed[codes]

    def _tag_former(self, ids: Array) -> None:
        names = self.names_of(ids)
        for name in set(names) - {""}:
            self.tag(ids[names == name], tags.FORMER + name)

    def _rename_candidate(self, name: str, new_name: str) -> None:
        old, new = tags.CANDIDATE + name, tags.CANDIDATE + new_name
        self._retag("", self.ids(with_rejected=True), lambda held: [new if tag == old else tag for tag in held])

    def _apart_mark(self, a: str, b: str) -> str:
        return "apart {} {}".format(*sorted([self.cluster_id(a), self.cluster_id(b)]))

    def _tidy(self) -> None:
        """Drop emptied clusters, and reopen for proofreading those that the machine has added to."""
        state = self.state
        clusters, members = state.members["cluster"], state.members
        unseen = set(np.unique(clusters[~members["by_person"] & ~members["rejected"]]).tolist())
        for id in unseen & state.clusters.keys():
            state.clusters[id] = state.clusters[id]._replace(proofread=False)
        for id in state.clusters.keys() - set(np.unique(clusters).tolist()):
            del state.clusters[id]
            state.marks -= {mark for mark in state.marks if mark.startswith("apart ") and str(id) in mark.split()}


def _natural(name: str) -> tuple[list[str], str]:
    """Sorts 2 before 10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)], name
