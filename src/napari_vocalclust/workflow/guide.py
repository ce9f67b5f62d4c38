"""Guided labelling: ask about the segment that would teach most, and guess the labels and edges of all the others."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_vocalclust.clustering.proofreading import exemplars
from napari_vocalclust.clustering.spreading import Guesses, LabelSpreading
from napari_vocalclust.common.arrays import NO_IDS, Array
from napari_vocalclust.common.errors import VocalclustError, counted, first_free
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.project.labeling import Exchange, Labeling
from napari_vocalclust.project.state import JUDGED, PROPOSED, REJECTED, UNASSIGNED
from napari_vocalclust.workflow.analysis import NewPoints, project_features
from napari_vocalclust.workflow.boundaries import correct_segment
from napari_vocalclust.workflow.corrections import UNNAMED, kinds_of
from napari_vocalclust.workflow.proposals import LEAST_SHARE, Guessed, Proposer

SURE = 0.95
"""A guess with less confidence than this is in doubt."""
EXEMPLARS = 3
"""A cluster that a person accepted as a whole may hold mistakes, so only its most typical members are answers."""
MOST_WAITED_FOR = 5_000
"""With more segments than this, questions go on while the audio is searched."""
ANSWERS_PER_PROPOSAL = 4


class Kept(NamedTuple):
    """What `Guide.keep_guesses` did, as counts of segments."""

    answers: int
    renamed: int
    rejected: int
    added: int
    redrawn: int
    """Cut, joined or resized."""

    def __str__(self) -> str:
        counts = {"renamed": self.renamed, "rejected": self.rejected, "added": self.added, "redrew": self.redrawn}
        done = [f"{verb} {counted(count)}" for verb, count in counts.items() if count]
        return f"From {counted(self.answers, 'answer')} the guide {', '.join(done) or 'changed nothing else'}."


class Guide:
    """Asks about one segment at a time, and guesses the rest from the answers and the automatic clusters.

    Every segment that a person judged or redrew in the labeling is an answer, however and whenever that was. The guide
    stores nothing else, so undo, lasso edits and reopening need no help from it.

    Args:
        labeling: Takes the answers, and the guesses once they are kept.
        progress: Called with the step's name, the amount done and the total.
        background: Whether questions go on while the audio is searched; by default only above 5,000 segments.
    """

    def __init__(self, labeling: Labeling, progress: Progress = silent, background: bool | None = None) -> None:
        self.labeling, ids = labeling, labeling.ids(with_rejected=True)
        self._background = len(ids) > MOST_WAITED_FOR if background is None else background
        self._skipped: dict[int, None] = {}
        self._repeated: dict[int, int] = {}
        self._guesses: Guesses | None = None
        self._checked: set[int] = set()
        self._asked: list[Exchange] = []
        self._first_step, self._proposer = labeling.history.done, Proposer(labeling)
        features = project_features(labeling.project, ids, progress)[ids]
        self._kinds = pd.Series(kinds_of(labeling, ids), ids)
        self._guessed = Guessed(ids, LabelSpreading(features), [], {}, labeling.project.all_segments[:0])
        self._answers = self._implied = self._current_answers(ids)

    @property
    def answers(self) -> int:
        """How many edits have been made since the guide began, less those undone."""
        return max(self.labeling.history.done - self._first_step, 0)

    @property
    def is_searching(self) -> bool:
        """Whether guesses about boundaries are still to come from the background."""
        return self._proposer.is_searching

    def next_segment(self) -> int | None:
        """The segment to ask about; None once all are answered. Locked, then skipped ones come last.

        It may be a sound that the guide proposes. That joins the labeling with the answer, whichever that is.
        """
        segment = self._choose()
        if segment is not None and not self.labeling.has(segment):
            self._asked = [self.labeling.proposals[segment]]  # it can be answered whatever a search finds meanwhile
            NewPoints.of(self.labeling.project, self.labeling.proposals[segment][1]).store(self.labeling.project)
        return segment

    def guess(self, segment: int) -> str:
        """The likeliest name for `segment`; "" is "not a vocalization"."""
        names, _ = self._labels()
        return str(names[self._ids == segment][0]) if segment in self._ids else ""

    def answer(self, segment: int, name: str) -> None:
        """Put `segment` into the cluster `name`, new or old, as one undo step. Saying so again says it was no slip."""
        if not str(name).strip():
            raise VocalclustError("An answer needs a cluster's name. To give none, skip the segment.")
        before = self._current_answers(self._ids[self._ids == segment])
        self.labeling.assign([segment], str(name))
        if np.array_equal(before, self._current_answers([segment])):
            self._repeated[segment] = before.item()
            self._guesses = None

    def correct(self, segment: int, sounds: Iterable[tuple[float, float, str]]) -> None:
        """Say what is really there, as one undo step. The guide then guesses the same for the sounds like it.

        Args:
            segment: The one in question.
            sounds: `(onset_s, offset_s, name)` for each. They replace it and whatever else they cover; none rejects it.
        """
        correct_segment(self.labeling, segment, sounds)

    def skip(self, segment: int) -> None:
        """Ask about `segment` last."""
        self._skipped.pop(segment, None)
        self._skipped[segment] = None

    def labels(self) -> pd.Series:
        """The answers, and the best guess for every other segment; "" where that is "not a vocalization".

        Where the guide guesses other boundaries, it lists the segments that it proposes.
        """
        return self._by_segment(self._labels()[0], "label").astype("str")

    def confidence(self) -> pd.Series:
        """From 0 to 1 for each of `labels`; an answer has 1."""
        return self._by_segment(self._labels()[1], "confidence")

    def in_doubt(self) -> int:
        """How many guesses are still unsure."""
        return int((self._open_confidence() < SURE).sum())

    def doubt(self) -> float:
        """From 0 to 1: the confidence that the guesses lack, as a share of all segments. Steadier than `in_doubt`."""
        return float((1 - self._open_confidence()).sum() / max(len(self._ids), 1))

    def slips(self) -> pd.Series:
        """The answers that look wrong beside the others, worst first, each with the likelier name or ""."""
        guesses = self._spread()
        rows = guesses.slips[self._answers[guesses.slips] != UNASSIGNED]
        return pd.Series(
            self._names(guesses.guess[rows]), pd.Index(self._ids[rows], name="segment"), dtype="str", name="label"
        )

    def keep_guesses(self, progress: Progress = silent) -> Kept:
        """Write the guessed boundaries and labels into the labeling as the machine's, in one undo step.

        Args:
            progress: Called again and again while a search of the audio is waited for.
        """
        self._catch_up(wait=True, progress=progress)
        labeling, answers, (names, confidence) = self.labeling, self.answers, self._labels()
        rows, before = self._waiting(), labeling.names_of(self._ids)
        own, vocal = labeling.has(self._ids) & rows, set(self._ids[names != ""].tolist())
        taken = [(old, new) for old, new in self._guessed.changes if vocal.intersection(new.tolist())]
        new = np.concatenate([NO_IDS, *(new for _, new in taken)])
        with labeling.edit("Keep guesses"):
            labeling.exchange(taken)
            rows &= labeling.has(self._ids)
            labeling.guess(self._ids[rows], names[rows], confidence[rows], names[rows] == "")
            if len(new):
                NewPoints.of(labeling.project, new).store(labeling.project)
        labeling.propose([])
        rejected = labeling.are_rejected(self._ids[own])
        renamed = (labeling.names_of(self._ids[own]) != before[own]) & ~rejected
        added, redrawn = sum(not len(old) for old, _ in taken), sum(len(old) for old, _ in taken)
        return Kept(answers, int(renamed.sum()), int(rejected.sum()), added, redrawn)

    # Choosing the question

    def _choose(self) -> int | None:
        guesses, labeling = self._spread(), self.labeling
        waiting = self._waiting()
        fresh = waiting & ~(skipped := np.isin(self._ids, list(self._skipped)))
        if (proposed := self._proposal_to_ask()) is not None:
            return proposed
        if (free := fresh & ~labeling.are_locked(self._ids)).any():
            fresh = free
        kinds = self._kinds.reindex(self._ids, fill_value=UNASSIGNED).to_numpy()
        unasked = free & (kinds >= 0) & ~np.isin(kinds, kinds[(self._answers != UNASSIGNED) | skipped])
        if len(sizes := pd.Series(kinds[unasked]).value_counts()) and sizes.iloc[0] >= LEAST_SHARE * len(kinds):
            ids = self._ids[unasked & (kinds == sizes.index[0])]
            return int(ids[exemplars(labeling.project.results.features[ids], np.zeros(len(ids), int), 1)[0][0]])
        if fresh.any():
            return int(self._ids[fresh][guesses.worth[fresh].argmax()])
        left = set(self._ids[waiting].tolist())
        return next((segment for segment in self._skipped if segment in left), None)

    def _proposal_to_ask(self) -> int | None:
        """A correction that changes many others is checked once. Missed sounds take their turn among the labels."""

        def is_open(segment: int) -> bool:
            return segment not in self._skipped and not self.labeling.has(segment)

        for example, segment in self._guessed.checks.items():
            if example not in self._checked and is_open(segment):
                return segment
        due = (
            int(np.sum(self._answers != UNASSIGNED)) >= self._kinds.nunique()
            and self.answers % ANSWERS_PER_PROPOSAL == 0
        )
        for row in range(len(self._guessed.doubtful) * due):
            new = self.labeling.project.add_segments(self._guessed.doubtful[[row]], PROPOSED)
            if is_open(segment := int(new[0])):
                self.labeling.propose([*self._guessed.changes, (NO_IDS, new)])
                return segment
        return None

    # Following the labeling

    @property
    def _ids(self) -> Array:
        return self._guessed.ids

    def _catch_up(self, wait: bool, progress: Progress = silent) -> None:
        """Take up what the search has found, if the segments have changed and it is ready."""
        if (guessed := self._proposer.latest(self._kinds, wait, progress)) is not None:
            self._guessed, self._guesses = guessed, None
            self._checked |= {id for _, new in guessed.changes for id in new.tolist()}  # a yes to one is itself a check
            self.labeling.propose([*guessed.changes, *self._asked])

    def _spread(self) -> Guesses:
        self._checked |= {example for example, segment in self._guessed.checks.items() if self._is_settled(segment)}
        self._catch_up(wait=not self._background)
        ids, labeling = self._ids, self.labeling
        answers = self._current_answers(ids)
        accepted = labeling.are_locked(ids) & ~labeling.are_rejected(ids) & (answers == UNASSIGNED)
        implied = np.where(accepted, labeling.clusters_of(ids), UNASSIGNED)
        if self._guesses is None or not np.array_equal([answers, implied], [self._answers, self._implied]):
            repeated = pd.Series(self._repeated, dtype=float).reindex(ids).to_numpy() == answers
            taught, features = answers.copy(), labeling.project.results.features
            for cluster, rows in exemplars(features[ids], implied, EXEMPLARS).items() if accepted.any() else ():
                taught[rows] = cluster
            self._answers, self._implied = answers, implied
            self._guesses = self._guessed.spreading.spread(taught, repeated)
        return self._guesses

    def _is_settled(self, proposed: int) -> bool:
        """Whether it has been answered or corrected."""
        return bool(self.labeling.has(proposed)) or proposed in self.labeling.removed_ids()

    def _current_answers(self, ids: Array | list[int]) -> Array:
        labeling = self.labeling
        answered = np.where(labeling.are_rejected(ids), labeling.are_vetted(ids), labeling.decided_by(ids) == JUDGED)
        return np.where(answered, labeling.classes_of(ids), UNASSIGNED)

    def _labels(self) -> tuple[Array, Array]:
        """A name and a confidence for each row. An automatic cluster stands until one of its segments is answered."""
        guesses, labeling, waiting = self._spread(), self.labeling, self._waiting()
        cluster = labeling.clusters_of(self._ids)
        kinds = np.where(cluster == UNASSIGNED, self._kinds.reindex(self._ids, fill_value=UNASSIGNED), cluster)
        reached = np.r_[kinds[guesses.beside], self._kinds.reindex(self._ids[guesses.beside]).dropna()]
        stands = (kinds >= 0) & ~np.isin(kinds, reached)
        stands |= labeling.are_locked(self._ids) | (labeling.are_vetted(self._ids) & (guesses.guess == REJECTED))
        confidence = np.where(stands, np.nan_to_num(labeling.confidence_of(self._ids)), guesses.confidence)
        names = self._names(np.where(waiting, np.where(stands, kinds, guesses.guess), cluster))
        return names, np.where(waiting, confidence, 1.0)

    def _open_confidence(self) -> Array:
        return self._spread().confidence[self._waiting() & ~self.labeling.are_locked(self._ids)]

    def _waiting(self) -> Array:
        there = self.labeling.has(self._ids) | np.isin(self._ids, list(self.labeling.proposals))
        return there & (self._answers == UNASSIGNED) & ~self.labeling.are_rejected(self._ids)

    def _names(self, classes: Array) -> Array:
        """A class that is not yet a cluster gets a number that no cluster has."""
        codes, ids = pd.factorize(classes)
        known = self.labeling.names | {REJECTED: "", UNASSIGNED: ""}
        names = [known[id] if id in known else first_free(str(id % UNNAMED), set(known.values())) for id in ids]
        return np.array(names, object)[codes]

    def _by_segment(self, values: Array, name: str) -> pd.Series:
        shown = (self._waiting() | self.labeling.has(self._ids)) & ~self.labeling.are_rejected(self._ids)
        return pd.Series(values, pd.Index(self._ids, name="segment"), name=name)[shown].sort_index()
