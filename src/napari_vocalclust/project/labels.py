"""All that can be asked of a labeling. Each question takes any of the project's segment ids."""

import itertools

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_vocalclust.common import tags
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.project.dataset import Dataset
from napari_vocalclust.project.state import MACHINE, NO_CONFIDENCE, REJECTED, UNASSIGNED, Cluster, State


class Labels:
    """The reading half of `Labeling`."""

    def __init__(self, project: Dataset, state: State, name: str) -> None:
        self.project, self.name, self._current = project, name, state

    @property
    def _state(self) -> State:
        """Only `project/` reads it, and only `Labeling.edit` changes it, on a copy."""
        self._current.resize(len(self.project.all_segments))
        return self._current

    @property
    def clusters(self) -> dict[int, Cluster]:
        """By cluster id, oldest first. A cluster lasts while it has a segment."""
        return self._state.clusters

    @property
    def names(self) -> dict[int, str]:
        """Each cluster's name by its id, oldest first."""
        return {id: cluster.name for id, cluster in self.clusters.items()}

    @property
    def cluster_ids(self) -> dict[str, int]:
        """The inverse of `names`."""
        return {name: id for id, name in self.names.items()}

    def ids(self, *, with_rejected: bool = False) -> Array:
        """The ids of its segments, in order. Rejected ones are left out, unless `with_rejected`."""
        members = self._state.members
        return np.flatnonzero(members["present"] & (with_rejected | ~members["rejected"]))

    def ids_in(self, name: str) -> Array:
        """The ids of the segments in the cluster `name` that are not rejected; "" gives the unassigned."""
        members = self._state.members
        return np.flatnonzero((members["cluster"] == self.cluster_id(name)) & members["present"] & ~members["rejected"])

    def cluster_id(self, name: str) -> int:
        """The key in `clusters` of the cluster `name`."""
        ids = self.cluster_ids | {"": UNASSIGNED}
        if name not in ids:
            raise VocalclustError(f"The labeling {self.name!r} has no cluster {name!r}.")
        return ids[name]

    def names_of(self, ids: ArrayLike) -> Array:
        """The cluster name of each of `ids`; "" is unassigned."""
        names = np.full(max(self.clusters, default=0) + 2, "", object)  # the spare last one is UNASSIGNED's
        names[list(self.clusters)] = list(self.cluster_ids)
        return names[self._state.members["cluster"][np.asarray(ids, np.int64)]]

    def have_tag(self, ids: Array, tag: str) -> Array:
        """Whether each of `ids` has `tag`."""
        codes, texts = pd.factorize(self._state.members["tags"][ids])
        return np.array([tag in tags.split_tags(text) for text in texts], bool)[codes]

    def labels(self) -> pd.Series:
        """The cluster name of each segment that is not rejected; "" is unassigned."""
        ids = self.ids()
        return pd.Series(self.names_of(ids), pd.Index(ids, name="segment"), dtype="str", name="label")

    def fresh_names(self, count: int = 1) -> list[str]:
        """The `count` lowest numbers that no cluster is called."""
        taken = self.cluster_ids
        return list(itertools.islice((name for name in map(str, itertools.count(1)) if name not in taken), count))

    def checked_recordings(self) -> list[int]:
        """Ids of the recordings whose boundaries a person has marked as right."""
        return self._state.marked("checked")

    def new_recordings(self) -> list[int]:
        """Ids of the recordings that were added last; none if there has been no addition."""
        return self._state.marked("new")

    def proofread_except(self) -> dict[str, Array]:
        """By name, the clusters that were proofread before the machine added to them, with the ids that it added.

        Such a cluster is proofread again once a person has accepted, judged, moved or rejected all of those.
        """
        ids = self.ids()
        ids = ids[self.decided_by(ids) == MACHINE]
        return {self.clusters[id].name: ids[self.clusters_of(ids) == id] for id in self._state.marked("reopened")}

    def audits(self) -> dict[str, list[str]]:
        """What `set_audit` kept, by key."""
        marks = [mark.split(" ")[1:] for mark in self._state.marks if mark.startswith("audit ")]
        found: dict[str, list[str]] = {}
        for key, _, step in sorted(marks, key=lambda mark: (mark[0], int(mark[1]))):
            found.setdefault(key, []).append(step)
        return found

    def are_kept_apart(self, a: str, b: str) -> bool:
        """Whether a person has said that the clusters `a` and `b` are different types."""
        return self._apart_mark(a, b) in self._state.marks

    def rejected_ids(self) -> Array:
        """Ids of the segments that are marked as not vocalizations."""
        return np.flatnonzero(self._state.members["rejected"])

    def removed_ids(self) -> Array:
        """Ids of the segments that a person deleted or redrew."""
        return np.array(self._state.marked("removed"), np.int64)

    def cleared_ids(self) -> Array:
        """Ids of the segments that a person has looked at as suspects."""
        return np.array(self._state.marked("cleared"), np.int64)

    def has(self, ids: ArrayLike) -> Array:
        """Whether each of `ids` is in this labeling, rejected or not."""
        return self._column("present", ids)

    def clusters_of(self, ids: ArrayLike) -> Array:
        """The cluster id of each of `ids`, or `UNASSIGNED`. A rejected segment keeps the one that it had."""
        return self._column("cluster", ids)

    def classes_of(self, ids: ArrayLike) -> Array:
        """Like `clusters_of`, but `REJECTED` for those of `ids` that are."""
        return np.where(self.are_rejected(ids), REJECTED, self.clusters_of(ids))

    def are_rejected(self, ids: ArrayLike) -> Array:
        """Whether each of `ids` is marked as not a vocalization."""
        return self._column("rejected", ids)

    def are_vetted(self, ids: ArrayLike) -> Array:
        """Whether a person has rejected or restored each of `ids`."""
        return self._column("vetted", ids)

    def are_locked(self, ids: ArrayLike) -> Array:
        """Whether the machine must leave the label of each of `ids` as it is."""
        return self._column("locked", ids)

    def decided_by(self, ids: ArrayLike) -> Array:
        """`MACHINE`, `ACCEPTED` or `JUDGED` for each of `ids`."""
        return self._column("decided_by", ids)

    def confidence_of(self, ids: ArrayLike) -> Array:
        """The machine's confidence in each of `ids`, from 0 to 1; NaN where it gave none."""
        confidence = self._column("confidence", ids)
        return np.where(confidence == NO_CONFIDENCE, np.nan, confidence)

    def tags_of(self, ids: ArrayLike) -> Array:
        """The tags of each of `ids`, as one text."""
        return self._column("tags", ids)

    def tags_in_use(self) -> list[str]:
        """Every tag that any segment has."""
        return sorted({tag for text in set(self._state.members["tags"]) for tag in tags.split_tags(text)})

    def chosen_clusters(self) -> set[str]:
        """Names of the clusters that a person has named, or kept apart from another."""
        marked = {*self._state.marked("apart"), *self._state.marked("named")}
        return {cluster.name for id, cluster in self.clusters.items() if id in marked or not cluster.name.isdigit()}

    @property
    def cut(self) -> int:
        """Where the fewer-more slider stands. A person's own clusters and merges make the true number differ."""
        return next(iter(self._state.marked("cut")), len(self.clusters))

    @property
    def is_consensus(self) -> bool:
        """Whether it was made by the majority of other labelings."""
        return "consensus" in self._state.marks

    def _column(self, name: str, ids: ArrayLike) -> Array:
        return self._state.members[name][np.asarray(ids, np.int64)]

    def _apart_mark(self, a: str, b: str) -> str:
        return "apart {} {}".format(*sorted([self.cluster_id(a), self.cluster_id(b)]))
