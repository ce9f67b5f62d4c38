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


class Members:
    """Indexed like an array of `MEMBER`, but held as columns, which are far quicker to copy and compare."""

    def __init__(self, columns: dict[str, Array] | None = None) -> None:
        self._columns = columns or {name: np.empty(0, MEMBER[name]) for name in MEMBER.names or ()}

    def __len__(self) -> int:
        return len(self["present"])

    def __getitem__(self, key: Any) -> Array:
        """A whole column by its name, or a copy of some rows."""
        if isinstance(key, str):
            return self._columns[key]
        return np.rec.fromarrays([column[key] for column in self._columns.values()], MEMBER).view(MEMBER, np.ndarray)

    def __setitem__(self, ids: Any, rows: Any) -> None:
        rows = np.asarray(rows, MEMBER)
        for name, column in self._columns.items():
            column[ids] = rows[name]

    def resized(self, length: int) -> Members:
        """A copy. Any new rows are absent."""
        absent = np.array([ABSENT], MEMBER).repeat(max(length - len(self), 0))
        return Members({name: np.concatenate([self[name][:length], absent[name]]) for name in self._columns})

    def unlike(self, other: Members) -> Array:
        """The ids of the rows that differ. Both must have the same length."""
        differs = np.zeros(len(self), bool)
        for name, column in self._columns.items():
            # Texts are slow to compare, and the same bytes are references to the very same texts.
            if column.dtype != object or column.tobytes() != other[name].tobytes():
                differs |= column != other[name]
        return np.flatnonzero(differs)


@dataclass
class State:
    members: Members = field(default_factory=Members)
    """A `MEMBER` for each of the project's segments, indexed by segment id."""
    clusters: dict[int, Cluster] = field(default_factory=dict)
    marks: set[str] = field(default_factory=set)
    """Other facts, each a word and some numbers: `checked RECORDING`, `apart CLUSTER CLUSTER`, `removed SEGMENT`."""
    next_cluster: int = 0
    """It never falls, not even on undo, so an id that was given out never comes to mean another cluster."""

    def copy(self) -> State:
        members = self.members.resized(len(self.members))
        return replace(self, members=members, clusters=dict(self.clusters), marks=set(self.marks))

    def resize(self, segments: int) -> None:
        if segments != len(self.members):
            self.members = self.members.resized(segments)

    def marked(self, word: str) -> list[int]:
        """The numbers in all the marks of one kind."""
        marks = (mark.split()[1:] for mark in self.marks if mark.startswith(f"{word} "))
        return sorted({int(number) for numbers in marks for number in numbers})

    def set_marked(self, word: str, numbers: Any) -> None:
        """Replace all the marks of one kind by one for each number."""
        self.marks = {mark for mark in self.marks if not mark.startswith(f"{word} ")} | {f"{word} {n}" for n in numbers}

    def changes_to(self, other: State) -> tuple[Rows, Rows]:
        """The rows that only this one has, and those that only the other has. Both must have the same size."""
        ids = self.members.unlike(other.members)
        return self._rows_not_in(other, ids), other._rows_not_in(self, ids)

    def _rows_not_in(self, other: State, ids: Array) -> Rows:
        ids = ids[self.members["present"][ids]]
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
        for id in self.clusters.keys() - _distinct(clusters):
            del self.clusters[id]
            self.marks -= {mark for mark in self.marks if mark.startswith("apart ") and str(id) in mark.split()}
        reopened = set(self.marked("reopened"))
        read = {id for id, cluster in self.clusters.items() if cluster.proofread or id in reopened}
        waiting = read and read & _distinct(clusters[(members["decided_by"] == MACHINE) & ~members["rejected"]])
        for id in read:
            self.clusters[id] = self.clusters[id]._replace(proofread=id not in waiting)
        if waiting != reopened:
            self.set_marked("reopened", waiting)


def _distinct(clusters: Array) -> set[int]:
    return set((np.flatnonzero(np.bincount(clusters - UNASSIGNED)) + UNASSIGNED).tolist())
