"""What a labeling holds at one moment, and the rows by which two moments differ."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from napari_vocalclust.arrays import Array

UNASSIGNED = -1
NO_CONFIDENCE = -1.0

MEMBER = np.dtype(
    [
        ("present", bool),  # whether the segment belongs to this labeling at all
        ("cluster", np.int64),
        ("rejected", bool),
        ("by_person", bool),
        ("confidence", np.float64),  # the machine's, from 0 to 1
        ("tags", object),  # as `tags.join_tags` writes them
        ("extra", object),  # an imported table's other columns, as JSON or ""
    ]
)
ABSENT = (False, UNASSIGNED, False, False, NO_CONFIDENCE, "", "")
BLANK = (True, *ABSENT[1:])


class Cluster(NamedTuple):
    name: str
    color: str
    proofread: bool = False
    hidden: bool = False
    blob_radius: float | None = None
    blob_threshold: float | None = None
    blob_embedding: str | None = None


Rows = dict[str, list[Any]]
"""For the tables member, cluster and mark: rows of (id, *values). A row that is absent is not listed."""


@dataclass
class State:
    members: Array = field(default_factory=lambda: np.empty(0, MEMBER))
    """A `MEMBER` for each of the project's segments, indexed by segment id."""
    clusters: dict[int, Cluster] = field(default_factory=dict)
    marks: set[str] = field(default_factory=set)
    """Facts about other things than segments: checked recordings, and clusters kept apart."""

    def copy(self) -> "State":
        return State(self.members.copy(), dict(self.clusters), set(self.marks))

    def grow(self, segments: int) -> None:
        if segments > len(self.members):
            absent = np.array([ABSENT], MEMBER).repeat(segments - len(self.members))
            self.members = np.concatenate([self.members, absent])

    def rows_not_in(self, other: "State") -> Rows:
        other.grow(len(self.members))
        mine, theirs = self.members, other.members[: len(self.members)]
        ids = np.flatnonzero(mine["present"] & (mine != theirs))
        columns = [mine[name][ids].tolist() for name in list(MEMBER.names or ())[1:]]
        return {
            "member": list(zip(ids.tolist(), *columns, strict=True)),
            "cluster": [(id, *cluster) for id, cluster in self.clusters.items() if other.clusters.get(id) != cluster],
            "mark": [(mark,) for mark in sorted(self.marks - other.marks)],
        }

    def replace_rows(self, old: Rows, new: Rows) -> None:
        self.members[[row[0] for row in old["member"]]] = ABSENT
        self.members[[row[0] for row in new["member"]]] = np.array([(True, *row[1:]) for row in new["member"]], MEMBER)
        for id, *_ in old["cluster"]:
            del self.clusters[id]
        for id, name, color, proofread, hidden, *blob in new["cluster"]:
            self.clusters[id] = Cluster(name, color, bool(proofread), bool(hidden), *blob)
        self.clusters = dict(sorted(self.clusters.items()))
        self.marks = self.marks - {row[0] for row in old["mark"]} | {row[0] for row in new["mark"]}


NO_ROWS: Rows = {"member": [], "cluster": [], "mark": []}
