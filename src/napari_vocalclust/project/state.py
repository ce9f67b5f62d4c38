"""What a labeling holds at one moment, and the rows by which two moments differ."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from napari_vocalclust.common.arrays import Array

UNASSIGNED, REJECTED = -1, -2
"""Stand in for a cluster id."""
NO_CONFIDENCE = -1.0

MACHINE, ACCEPTED, JUDGED = range(3)
"""Who decided a label: the machine, a person who accepted its whole cluster, or one who judged the segment itself."""
LABELLED_BY = ("machine", "accepted", "person")
"""How tables write those three."""

FOUND, GIVEN, DRAWN, PROPOSED = range(4)
"""Where a segment's boundaries came from: a segmenter, an annotation file, a person's mouse, or the guide."""

MEMBER = np.dtype(
    [
        ("present", bool),  # whether the segment belongs to this labeling at all
        ("cluster", np.int64),
        ("decided_by", np.int8),
        ("locked", bool),  # a person's decision rests on this label, so the machine may not change it
        ("confidence", np.float64),  # the machine's, from 0 to 1
        ("rejected", bool),
        ("vetted", bool),  # a person rejected or restored it
        ("tags", object),  # as `tags.join_tags` writes them
        ("extra", object),  # an imported table's other columns, as JSON or ""
    ]
)
ABSENT = (False, UNASSIGNED, MACHINE, False, NO_CONFIDENCE, False, False, "", "")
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

NO_ROWS: Rows = {"member": [], "cluster": [], "mark": []}


@dataclass
class State:
    members: Array = field(default_factory=lambda: np.empty(0, MEMBER))
    """A `MEMBER` for each of the project's segments, indexed by segment id."""
    clusters: dict[int, Cluster] = field(default_factory=dict)
    marks: set[str] = field(default_factory=set)
    """Other facts, each a word and some numbers: `checked RECORDING`, `apart CLUSTER CLUSTER`, `removed SEGMENT`."""
    next_cluster: int = 0
    """It never falls, not even on undo, so an id that was given out never comes to mean another cluster."""

    def copy(self) -> "State":
        return replace(self, members=self.members.copy(), clusters=dict(self.clusters), marks=set(self.marks))

    def resize(self, segments: int) -> None:
        if segments != len(self.members):
            absent = np.array([ABSENT], MEMBER).repeat(max(segments - len(self.members), 0))
            self.members = np.concatenate([self.members[:segments], absent])

    def marked(self, word: str) -> list[int]:
        """The numbers in all the marks of one kind."""
        marks = (mark.split()[1:] for mark in self.marks if mark.startswith(f"{word} "))
        return sorted({int(number) for numbers in marks for number in numbers})

    def set_marked(self, word: str, numbers: Any) -> None:
        """Replace all the marks of one kind by one for each number."""
        self.marks = {mark for mark in self.marks if not mark.startswith(f"{word} ")} | {f"{word} {n}" for n in numbers}

    def rows_not_in(self, other: "State") -> Rows:
        """Both must have the same size."""
        ids = np.flatnonzero(self.members["present"] & (self.members != other.members))
        columns = [self.members[name][ids].tolist() for name in list(MEMBER.names or ())[1:]]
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

    def tidy(self) -> None:
        """Drop emptied clusters. One that the machine has added to is not proofread until those are dealt with."""
        members, clusters = self.members, self.members["cluster"]
        unseen = np.unique(clusters[(members["decided_by"] == MACHINE) & ~members["rejected"]])
        for id in self.clusters.keys() - set(np.unique(clusters).tolist()):
            del self.clusters[id]
            self.marks -= {mark for mark in self.marks if mark.startswith("apart ") and str(id) in mark.split()}
        reopened = set(self.marked("reopened"))
        read = {id for id, cluster in self.clusters.items() if cluster.proofread or id in reopened}
        waiting = read.intersection(unseen.tolist())
        for id in read:
            self.clusters[id] = self.clusters[id]._replace(proofread=id not in waiting)
        if waiting != reopened:
            self.set_marked("reopened", waiting)
