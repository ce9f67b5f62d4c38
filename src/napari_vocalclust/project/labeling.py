"""One person's or one method's segments, clusters and tags. Each method that changes them is one undo step."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.common import tags
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import VocalclustError, counted
from napari_vocalclust.project.colors import next_color
from napari_vocalclust.project.dataset import Dataset
from napari_vocalclust.project.history import Edited, History
from napari_vocalclust.project.labels import Labels
from napari_vocalclust.project.state import (
    ABSENT,
    ACCEPTED,
    BLANK,
    DRAWN,
    JUDGED,
    MACHINE,
    NO_CONFIDENCE,
    UNASSIGNED,
    Cluster,
    Rows,
    State,
)

MANUAL, SEMI_AUTOMATED, AUTOMATED = KINDS = ("manual", "semi-automated", "automated")
EDITED = "edited"
"""How a copy begins if its labels are all the machine's, but a person has worked on the original."""
MOST_CLUSTERS = 10_000
MOST_RESERVED = 40
"""Colours that are kept free for other labelings' names. With more, those left would look alike."""
LONGEST_THOUGHT_S = 60
"""A longer pause between two actions is a break, and is not counted as working time."""

Names = str | Sequence[str] | Array
"""One cluster name for all the segments, or one for each."""
Exchange = tuple[Array, Array]
"""The ids of some segments, and of those that take their place."""


class Labeling(Labels):
    """A set of a project's segments with their clusters and tags. Each change is saved at once, as one undo step.

    Get one from `Project.labeling` or `Project.new_labeling`.
    """

    def __init__(
        self,
        project: Dataset,
        history: History,
        state: State,
        name: str,
        began: str,
        seconds: float = 0,
        recency: int = 0,
    ) -> None:
        super().__init__(project, state, name)
        self.history, self.id, self.working_seconds, self.recency = history, history.labeling, seconds, recency
        self.began = began
        """Its kind when it was made."""
        self.proposals: dict[int, Exchange] = {}
        """By the id of each segment that is proposed. They are not saved."""
        self._editing = False
        self._last_action: float | None = None

    def __repr__(self) -> str:
        return f"<Labeling {self.name!r}: {counted(len(self.ids()))} in {counted(len(self.clusters), 'cluster')}>"

    @property
    def kind(self) -> str:
        """One of `KINDS`, by whether the machine, a person or both had a hand in the labels."""
        members = self._state.members
        unjudged = (members["cluster"] != UNASSIGNED) & (members["decided_by"] != JUDGED)
        if self.began == MANUAL and not unjudged.any():
            return MANUAL
        by_person = self.began == SEMI_AUTOMATED or members["locked"].any() or members["vetted"].any()
        return SEMI_AUTOMATED if by_person else AUTOMATED

    @property
    def is_untouched(self) -> bool:
        """Whether it is the machine's result as that was made, so that nobody's work is in it alone."""
        return self.began == AUTOMATED and not self.history.length

    @property
    def kind_of_copy(self) -> str:
        """How a copy begins. It has no history, so this is all that tells that it holds a person's work."""
        return EDITED if self.kind == AUTOMATED and not self.is_untouched else self.kind

    # Labelling segments

    def assign(self, ids: ArrayLike, name: Names) -> None:
        """Give segments a person's label.

        Args:
            ids: Segment ids.
            name: One cluster name, or one for each id. A new name starts a cluster; "" or NaN unassigns.
        """
        with self.edit(f"Assign to {name or 'no cluster'}" if isinstance(name, str) else "Assign"):
            ids = self._own(ids)
            self._put(ids, name, JUDGED, NO_CONFIDENCE)
            self._state.members["vetted"][ids] |= self._state.members["rejected"][ids]
            self._state.members["rejected"][ids] = False
            self._settle(ids)

    def guess(self, ids: ArrayLike, names: Names, confidence: ArrayLike, rejected: ArrayLike = False) -> None:
        """The machine's labels. They change no label that is locked, and no person's word on what is a vocalization.

        Args:
            ids: Segment ids.
            names: One cluster name, or one for each id.
            confidence: From 0 to 1, for all or for each.
            rejected: Whether it is not a vocalization, for all or for each.
        """
        with self.edit("Machine labels"):
            ids = self._own(ids)
            members, rejected = self._state.members[ids], np.broadcast_to(rejected, ids.shape)
            free = ~members["locked"] & ~(members["vetted"] & (members["rejected"] | rejected))
            confidence = np.broadcast_to(confidence, ids.shape)
            self._put(ids[free], _one_each(names, ids)[free], MACHINE, confidence[free])
            self._state.members["rejected"][ids[free]] = rejected[free]

    def lock(self, ids: ArrayLike) -> None:
        """Keep the labels of `ids` from the machine's later guesses, whoever decided them."""
        with self.edit("Lock"):
            ids = self._own(ids)
            self._state.members["locked"][ids] = self._state.members["cluster"][ids] != UNASSIGNED

    def accept(self, ids: ArrayLike) -> None:
        """A person accepts the labels of `ids` together, without having judged each."""
        with self.edit("Accept"):
            ids = self._own(ids)
            self.lock(ids)
            ids = ids[self._state.members["locked"][ids]]
            self._state.members["decided_by"][ids] = np.maximum(self._state.members["decided_by"][ids], ACCEPTED)
            self._settle(ids)

    def reject(self, ids: ArrayLike, rejected: bool = True) -> None:
        """Mark segments as not vocalizations.

        Args:
            ids: Segment ids.
            rejected: False restores them, with the labels that they had.
        """
        with self.edit("Reject" if rejected else "Restore"):
            ids = self._own(ids)
            ids = ids if rejected else ids[self._state.members["rejected"][ids]]
            self._state.members["rejected"][ids], self._state.members["vetted"][ids] = rejected, True

    def clear(self, ids: ArrayLike) -> None:
        """A person has looked at `ids` as suspects, so they are not suspected again."""
        with self.edit("Keep as it is"):
            self._settle(ids := self._own(ids))
            self._state.marks = self._state.marks | {f"cleared {id}" for id in ids}

    def tag(self, ids: ArrayLike, tag: str) -> None:
        """Add the text `tag` to each of `ids`."""
        if not (tag := " ".join(tag.split())):
            raise VocalclustError("A tag needs some text.")
        self._retag(f"Tag {tag}", ids, lambda old: [*old, tag])

    def untag(self, ids: ArrayLike, tag: str) -> None:
        """Take `tag` off each of `ids`."""
        self._retag(f"Remove tag {tag}", ids, lambda old: [other for other in old if other != tag])

    def tag_uncertain(self, ids: ArrayLike, candidates: Iterable[str] = ()) -> None:
        """Tag segments as uncertain.

        Args:
            ids: Segment ids.
            candidates: Names of the clusters that they may belong to.
        """
        added = [tags.UNCERTAIN, *(tags.CANDIDATE + name for name in candidates)]
        self._retag("Tag uncertain", ids, lambda old: [*old, *added])

    # Changing clusters

    def rename(self, name: str, new_name: str) -> None:
        """Call the cluster `name` by `new_name`, which no other may have."""
        new_name = new_name.strip()
        if not new_name:
            raise VocalclustError("A cluster needs a name.")
        if new_name != name and new_name in self.cluster_ids:
            raise VocalclustError(f"There is a cluster {new_name!r} already. Merge the two, or choose another name.")
        with self.edit(f"Rename {name} to {new_name}"):
            shared = self._colors_elsewhere().get(new_name)
            if shared and all(cluster.color != shared for cluster in self.clusters.values()):
                self._update(name, color=shared)
            self._update(name, name=new_name)
            self._state.marks.add(f"named {self.cluster_id(new_name)}")
            self._rename_candidate(name, new_name)

    def recolor(self, name: str, color: str) -> None:
        """Draw the cluster `name` in `color`, such as "#ff8800"."""
        if not re.fullmatch(r"#[0-9a-fA-F]{6}", color):
            raise VocalclustError(f"{color!r} is not a colour; write it like #ff8800.")
        with self.edit(f"Recolour {name}"):
            self._update(name, color=color.lower())

    def hide(self, name: str, hidden: bool = True) -> None:
        """Hide a cluster in the window.

        Args:
            name: The cluster.
            hidden: False shows it again.
        """
        with self.edit(f"{'Hide' if hidden else 'Show'} {name}"):
            self._update(name, hidden=hidden)

    def mark_proofread(self, name: str, proofread: bool = True) -> None:
        """Say that a person has gone through a cluster, which accepts its labels.

        Args:
            name: The cluster.
            proofread: False takes that back.
        """
        with self.edit(f"Mark {name} as {'' if proofread else 'not '}proofread"):
            self._update(name, proofread=proofread)
            self._state.marks.discard(f"reopened {self.cluster_id(name)}")
            ids = self.ids_in(name)
            if proofread:
                self.accept(ids)
            elif self.clusters[self.cluster_id(name)].blob_radius is None:
                self._state.members["decided_by"][ids[self._state.members["decided_by"][ids] == ACCEPTED]] = MACHINE

    def merge(self, names: Iterable[str], into: str) -> None:
        """Join clusters. Every segment involved is locked, and keeps its former cluster as a tag.

        Args:
            names: The clusters to join.
            into: The cluster that takes their segments, new or old.
        """
        others = [name for name in dict.fromkeys(names) if name != into]
        with self.edit(f"Merge {', '.join(others)} into {into}"):
            [target], members = self._ensure_clusters([into]), self._state.members
            if others:
                ids = np.flatnonzero(
                    members["present"] & np.isin(members["cluster"], list(map(self.cluster_id, others)))
                )
                both = np.union1d(ids, self.ids_in(into.strip()))
                self._tag_former(both)
                members["decided_by"][ids[members["cluster"][ids] == UNASSIGNED]] = ACCEPTED
                members["cluster"][ids] = target
                self.lock(both)
            for name in others:
                self._rename_candidate(name, into)

    def split(self, ids: ArrayLike, name: Names) -> None:
        """Like `assign`, but each segment keeps its former cluster as a tag.

        Args:
            ids: Segment ids.
            name: One cluster name, or one for each id.
        """
        with self.edit("Split"):
            self._tag_former(self._own(ids))
            self.assign(ids, name)

    def split_by_machine(self, ids: Array, names: Array, confidence: Array) -> None:
        """Like `split`, where a person asked for it and the machine drew the line. The parts are locked.

        Args:
            ids: Segment ids.
            names: A cluster name for each.
            confidence: From 0 to 1 for each.
        """
        with self.edit("Split"):
            self._tag_former(self._own(ids))
            moved = self.names_of(ids) != names
            self._put(ids[moved], names[moved], MACHINE, confidence[moved])
            self.lock(ids)

    def dissolve(self, name: str) -> None:
        """Unassign every segment of the cluster `name`."""
        with self.edit(f"Dissolve {name}"):
            self._put(
                np.flatnonzero(self._state.members["cluster"] == self.cluster_id(name)), "", MACHINE, NO_CONFIDENCE
            )

    def forget_labels(self) -> None:
        """Unassign every segment. Within the same edit, a cluster that is filled again keeps its name and colour."""
        with self.edit("Forget labels"):
            self._put(self.ids(with_rejected=True), "", MACHINE, NO_CONFIDENCE)
            self._state.clusters = {id: Cluster(cluster.name, cluster.color) for id, cluster in self.clusters.items()}
            self._state.set_marked("reopened", [])

    def keep_apart(self, a: str, b: str) -> None:
        """Say that the clusters `a` and `b` are different types, however alike they look."""
        with self.edit(f"Keep {a} and {b} apart"):
            self._state.marks.add(self._apart_mark(a, b))

    def accept_blob(self, ids: ArrayLike, name: str, radius: float, threshold: float, embedding: str = "") -> None:
        """Make a blob's segments a cluster.

        Args:
            ids: Segment ids.
            name: The cluster.
            radius: The one that the blob was found with.
            threshold: Likewise.
            embedding: The name of the plane that it was drawn on, if that was not the project's.
        """
        with self.edit(f"Accept blob as {name}"):
            ids = self._own(ids)
            self._put(ids[self.names_of(ids) != name], name, ACCEPTED, NO_CONFIDENCE)
            self.accept(ids)
            embedding = embedding or self.project.run.id
            self._update(name, blob_radius=float(radius), blob_threshold=float(threshold), blob_embedding=embedding)

    # Changing boundaries

    def replace_segments(self, old: ArrayLike, new: Segments, description: str = "Change segments") -> Array:
        """A person draws, deletes, resizes, splits or joins. Returns the new ids.

        Args:
            old: Ids of the segments that go.
            new: Those that come. They take over from the longest old one.
            description: What the undo step is called.
        """
        with self.edit(description):
            old = self._own(old)
            going = self.project.all_segments[old]
            if len(old) and ((new.start >= going.start.min()) & (new.stop <= going.stop.max())).all():
                new = new.with_bands_of(going)  # sound that is newly taken in may lie outside the old band
            return self.replace_ids(old, self.project.add_segments(new, DRAWN))

    def replace_ids(self, old: ArrayLike, ids: Array) -> Array:
        """Like `replace_segments`, where the project has the new segments already.

        Args:
            old: Ids of the segments that go.
            ids: Of those that come.
        """
        with self.edit("Change segments"):
            old, members = self._own(old), self._state.members
            inherited = members[old[self.project.all_segments[old].duration_s.argmax()]].item() if len(old) else BLANK
            members[old] = ABSENT
            members[ids[~members["present"][ids]]] = inherited
            self._state.set_marked("removed", {*self._state.marked("removed"), *old.tolist()} - set(ids.tolist()))
        return ids

    def exchange(self, changes: Sequence[Exchange]) -> None:
        """For each of `changes`, put the new ids in the old ones' place. They get their tags, but no label."""
        with self.edit("Change segments"):
            members = self._state.members
            for old, new in changes:
                held = tags.join_tags([tag for text in members["tags"][old] for tag in tags.split_tags(text)])
                extra = members["extra"][old[0]] if len(old) else ""
                members[old], members[new] = ABSENT, BLANK
                members["tags"][new], members["extra"][new] = held, extra

    def propose(self, changes: Sequence[Exchange]) -> None:
        """Hold `changes` ready, in place of any earlier ones. Each is made by the first edit that names a new id."""
        self.proposals = {int(id): (old, new) for old, new in changes for id in new}

    def include(self, ids: Array) -> None:
        """Take in more of the project's segments, by their `ids`, unassigned."""
        with self.edit("Add segments"):
            self._state.members[ids[~self._state.members["present"][ids]]] = BLANK

    def take_over(self, source: Labeling, ids: Array, theirs: Array) -> None:
        """Begin with the clusters and marks of `source`, and for `ids` with what it says of `theirs`."""
        with self.edit("Take over"):
            self._state.members[ids] = source._state.members[theirs]
            self._state.clusters, self._state.marks = dict(source.clusters), set(source._state.marks)
            self._state.next_cluster = max(self._state.next_cluster, source._state.next_cluster)

    def mark_checked(self, recording: int | Sequence[int], checked: bool = True) -> None:
        """Say that a recording's boundaries are right, so that a segmenter learns from it and never changes it.

        Args:
            recording: One id, or several.
            checked: False takes that back.
        """
        with self.edit("Mark recording as checked" if checked else "Mark recording as unchecked"):
            marks = {f"checked {id}" for id in np.atleast_1d(recording)}
            self._state.marks = self._state.marks | marks if checked else self._state.marks - marks

    def mark_new(self, recordings: Array) -> None:
        """Remember `recordings`, by id, as the latest addition."""
        with self.edit("Mark recordings as new"):
            self._state.set_marked("new", recordings)

    def set_audit(self, key: str, steps: Sequence[str]) -> None:
        """Keep the `steps` of the audit `key`, in place of its earlier ones. Neither holds a space."""
        with self.edit("Audit"):
            others = {mark for mark in self._state.marks if not mark.startswith(f"audit {key} ")}
            self._state.marks = others | {f"audit {key} {number} {step}" for number, step in enumerate(steps)}

    def set_cut(self, count: int) -> None:
        """Remember that the fewer-more slider stands at `count` clusters."""
        with self.edit(f"Cut into {count} clusters"):
            self._state.set_marked("cut", [count])

    def mark_consensus(self) -> None:
        """Say that it was made by the majority of other labelings."""
        with self.edit("Mark as a consensus"):
            self._state.marks.add("consensus")

    # Saving, undo and redo

    @contextmanager
    def edit(self, description: str, *, undoable: bool = True) -> Iterator[None]:
        """Save what the block changes as one step. Inner edits join the outermost; an error changes nothing.

        Args:
            description: What the undo step is called.
            undoable: False keeps it out of the history.
        """
        if self._editing:
            yield
            return
        with self.project.transaction():
            before, self._current, self._editing = self._state, self._state.copy(), True
            try:
                yield
            finally:
                self._editing = False
            self._state.tidy()
            before.resize(len(self._state.members))
            old, new = before.changes_to(self._state)
            if any(old.values()) or any(new.values()):
                self._save(description, old, new)
                if undoable:
                    self.history = self.history.with_step(description, old, new)

    def undo(self) -> str | None:
        """Take back the last step and return its description, or None if there is none."""
        return self._travel(undoing=True) if self.can_undo else None

    def redo(self) -> str | None:
        """Make the last undone step again and return its description, or None if there is none."""
        return self._travel(undoing=False) if self.can_redo else None

    @property
    def can_undo(self) -> bool:
        """Whether there is a step to take back."""
        return self.history.done > 0

    @property
    def can_redo(self) -> bool:
        """Whether there is an undone step to make again."""
        return self.history.done < self.history.length

    def note_activity(self) -> None:
        """Count the time since the last action as work. Edits do this; a window also calls it for browsing."""
        now = time.monotonic()
        if self._last_action is not None and now - self._last_action <= LONGEST_THOUGHT_S:
            self.working_seconds += now - self._last_action
        self._last_action = now

    def _travel(self, undoing: bool) -> str:
        with self.project.transaction():
            self.history, description, old, new = self.history.travel(undoing)
            self._current = self._state.copy()
            with self.project.database.parsing():
                self._current.replace_rows(old, new)
            self._save(description, old, new)
        return description

    def _save(self, description: str, old: Rows, new: Rows) -> None:
        self.history.write_rows(old, new)
        self.note_activity()
        ids = np.unique(np.array([row[0] for row in (*old["member"], *new["member"])], np.int64))
        database, clusters = self.project.database, frozenset(row[0] for row in (*old["cluster"], *new["cluster"]))
        self.recency = database.value("SELECT max(recency) + 1 FROM labeling")
        row = (self.working_seconds, self._state.next_cluster, self.recency, self.id)
        database.write("UPDATE labeling SET working_seconds = ?, next_cluster = ?, recency = ? WHERE id = ?", [row])
        self.project.announce(Edited(self.name, description, ids, clusters))

    # Shared parts

    def _own(self, ids: ArrayLike) -> Array:
        given = np.atleast_1d(list(ids) if isinstance(ids, set | frozenset) else ids)
        if given.size and given.dtype.kind not in "iu":
            raise VocalclustError(
                f"Segments are named by their whole-number ids, not by values like {given.flat[0]!r}."
            )
        for id in self.proposals.keys() & set(given.tolist()):
            if not self.has(id) and self.has(self.proposals[id][0]).all():
                self.exchange([self.proposals[id]])
        foreign = (given < 0) | (given >= len(self._state.members))
        foreign[~foreign] = ~self.has(given[~foreign])
        if foreign.any():
            raise VocalclustError(f"The labeling {self.name!r} has no segment {given[foreign][0]}.")
        return given.astype(np.int64)

    def _ensure_clusters(self, names: Sequence[str] | Array) -> Array:
        codes, unique = pd.factorize(np.asarray(names, object), use_na_sentinel=False)
        ids = self.cluster_ids | {"": UNASSIGNED}
        unique = ["" if pd.isna(name) else str(name).strip() for name in unique]
        new = sorted(set(unique) - ids.keys(), key=_natural)
        if len(self.clusters) + len(new) > MOST_CLUSTERS:
            raise VocalclustError(
                f"A labeling holds at most {MOST_CLUSTERS:,} clusters. Is this column really the labels?"
            )
        used, elsewhere = {cluster.color for cluster in self.clusters.values()}, self._colors_elsewhere() if new else {}
        reserved = set(list(elsewhere.values())[:MOST_RESERVED])
        for id, name in enumerate(new, self._state.next_cluster):
            is_shared = name in elsewhere and elsewhere[name] not in used
            color = elsewhere[name] if is_shared else next_color(used | reserved)
            ids[name], self.clusters[id] = id, Cluster(name, color)
            used.add(color)
        self._state.next_cluster += len(new)
        return np.array([ids[name] for name in unique], np.int64)[codes]

    def _colors_elsewhere(self) -> dict[str, str]:
        """By name, in the project's other labelings, so that a name looks the same in all."""
        query = "SELECT name, color FROM cluster WHERE labeling != ? ORDER BY labeling, id"
        return dict(self.project.database.rows(query, self.id))

    def _settle(self, ids: Array) -> None:
        """A person has decided, so the tags that asked for a decision go."""
        self._retag("", ids, lambda held: [tag for tag in held if tag not in (tags.UNFAMILIAR, tags.DISPUTED)])

    def _put(self, ids: Array, names: Names, decided_by: int, confidence: ArrayLike) -> None:
        members, clusters = self._state.members, self._ensure_clusters(_one_each(names, ids))
        members["cluster"][ids] = clusters
        members["decided_by"][ids] = np.where(clusters == UNASSIGNED, MACHINE, decided_by)
        members["locked"][ids] = members["decided_by"][ids] != MACHINE
        members["confidence"][ids] = np.nan_to_num(np.round(np.asarray(confidence, float), 3), nan=NO_CONFIDENCE)

    def _update(self, cluster: str, /, **fields: Any) -> None:
        if (id := self.cluster_id(cluster)) == UNASSIGNED:
            raise VocalclustError("Unassigned segments are not a cluster.")
        self.clusters[id] = self.clusters[id]._replace(**fields)

    def _retag(self, description: str, ids: ArrayLike, change: Callable[[list[str]], list[str]]) -> None:
        with self.edit(description):
            ids = self._own(ids)
            codes, texts = pd.factorize(self._state.members["tags"][ids])
            changed = np.array([tags.join_tags(change(tags.split_tags(text))) for text in texts], object)
            self._state.members["tags"][ids] = changed[codes]

    def _tag_former(self, ids: Array) -> None:
        names = self.names_of(ids)
        for name in set(names) - {""}:
            self.tag(ids[names == name], tags.FORMER + name)

    def _rename_candidate(self, name: str, new_name: str) -> None:
        old, new = tags.CANDIDATE + name, tags.CANDIDATE + new_name
        tagged = np.flatnonzero(self._state.members["tags"] != "")
        self._retag("", tagged, lambda held: [new if tag == old else tag for tag in held])


def _one_each(names: Names, ids: Array) -> Array:
    each = np.asarray(names, object)
    if each.ndim and each.shape != ids.shape:
        raise VocalclustError(
            f"These are {counted(len(ids))} and {counted(each.size, 'name')}. Give one name, or one each."
        )
    return np.broadcast_to(each, ids.shape)


def _natural(name: str) -> tuple[list[str], str]:
    """Sorts 2 before 10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)], name
