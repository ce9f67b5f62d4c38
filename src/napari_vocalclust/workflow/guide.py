"""Guided labelling: ask about the segment that would teach most, and guess all the others."""

import numpy as np
import pandas as pd

from napari_vocalclust.clustering.proofreading import exemplars
from napari_vocalclust.clustering.spreading import Guesses, LabelSpreading
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.state import JUDGED, REJECTED, UNASSIGNED
from napari_vocalclust.workflow.analysis import project_features

SURE = 0.95
"""A guess with less confidence than this is in doubt."""
EXEMPLARS = 3
"""A cluster that a person accepted as a whole may hold mistakes, so only its most typical members are answers."""


class Guide:
    """Every segment that a person judged in the labeling is an answer, however and whenever that was.

    The guide stores nothing but those labels, so undo, lasso edits and reopening need no help from it.
    """

    def __init__(self, labeling: Labeling, progress: Progress = silent) -> None:
        self.labeling = labeling
        self._progress = progress
        self._skipped: dict[int, None] = {}
        self._repeated: dict[int, int] = {}
        self._guesses: Guesses | None = None
        self._fit(labeling.ids(with_rejected=True))

    def next_segment(self) -> int | None:
        """The segment to ask about; None once all are answered. Locked, then skipped ones come last."""
        guesses = self._spread()
        waiting = self._waiting()
        fresh = waiting & ~np.isin(self._ids, list(self._skipped))
        if (free := fresh & ~self.labeling.are_locked(self._ids)).any():
            fresh = free
        if fresh.any():
            return int(self._ids[fresh][guesses.worth[fresh].argmax()])
        left = set(self._ids[waiting].tolist())
        return next((segment for segment in self._skipped if segment in left), None)

    def answer(self, segment: int, name: str) -> None:
        """Put a segment into the cluster `name`, new or old, as one undo step.

        Giving a segment's answer again says that it was no slip.
        """
        if not str(name).strip():
            raise VocalclustError("An answer needs a cluster's name. To give none, skip the segment.")
        before = self._current_answers(self._ids[self._ids == segment])
        self.labeling.assign([segment], str(name))
        if np.array_equal(before, self._current_answers([segment])):
            self._repeated[segment] = before.item()
            self._guesses = None

    def skip(self, segment: int) -> None:
        self._skipped.pop(segment, None)
        self._skipped[segment] = None

    def labels(self) -> pd.Series:
        """The answers, and the best guess for every other segment; "" where that is "not a vocalization"."""
        clusters, _ = self._labels()
        return self._by_segment(self._names(clusters), "label").astype("str")

    def confidence(self) -> pd.Series:
        """From 0 to 1 for each of `labels`; an answer has 1."""
        return self._by_segment(self._labels()[1], "confidence")

    def in_doubt(self) -> int:
        """How many guesses are still unsure."""
        return int((self._spread().confidence[self._waiting() & ~self.labeling.are_locked(self._ids)] < SURE).sum())

    def slips(self) -> pd.Series:
        """The answers that look wrong beside the others, worst first, each with the likelier name or ""."""
        guesses = self._spread()
        rows = guesses.slips[self._answers[guesses.slips] != UNASSIGNED]
        return pd.Series(
            self._names(guesses.guess[rows]), pd.Index(self._ids[rows], name="segment"), dtype="str", name="label"
        )

    def keep_guesses(self) -> None:
        """Write the guesses into the labeling as the machine's labels, in one undo step."""
        clusters, confidence = self._labels()
        rows = self._waiting() & (clusters != UNASSIGNED)
        with self.labeling.edit("Keep guesses"):
            names = self._names(clusters[rows])
            self.labeling.guess(self._ids[rows], names, confidence[rows], clusters[rows] == REJECTED)

    def _fit(self, ids: Array) -> None:
        self._ids = ids
        self._spreading = LabelSpreading(project_features(self.labeling.project, ids, self._progress)[ids])
        self._answers = self._implied = self._current_answers(ids)
        self._guesses = None

    def _spread(self) -> Guesses:
        """Catch up with the labeling, if it has changed."""
        if not np.array_equal(ids := self.labeling.ids(with_rejected=True), self._ids):
            self._fit(ids)
        answers = self._current_answers(ids)
        implied = np.where(
            self.labeling.are_locked(self._ids) & ~self.labeling.are_rejected(self._ids) & (answers == UNASSIGNED),
            self.labeling.clusters_of(self._ids),
            UNASSIGNED,
        )
        if self._guesses is None or not (
            np.array_equal(answers, self._answers) and np.array_equal(implied, self._implied)
        ):
            repeated = pd.Series(self._repeated, dtype=float).reindex(ids).to_numpy() == answers
            taught, features = answers.copy(), self.labeling.project.results.features
            for cluster, rows in exemplars(features[ids], implied, EXEMPLARS).items() if (implied >= 0).any() else ():
                taught[rows] = cluster
            self._answers, self._implied, self._guesses = answers, implied, self._spreading.spread(taught, repeated)
        return self._guesses

    def _current_answers(self, ids: Array | list[int]) -> Array:
        labeling = self.labeling
        answered = np.where(labeling.are_rejected(ids), labeling.are_vetted(ids), labeling.decided_by(ids) == JUDGED)
        return np.where(answered, labeling.classes_of(ids), UNASSIGNED)

    def _labels(self) -> tuple[Array, Array]:
        """A cluster id and a confidence for each row. The machine's own clusters stand until one is asked about."""
        guesses, cluster, waiting = self._spread(), self.labeling.clusters_of(self._ids), self._waiting()
        stands = (cluster != UNASSIGNED) & ~np.isin(cluster, cluster[guesses.beside])
        stands |= self.labeling.are_locked(self._ids) | (
            self.labeling.are_vetted(self._ids) & (guesses.guess == REJECTED)
        )
        confidence = np.where(stands, np.nan_to_num(self.labeling.confidence_of(self._ids)), guesses.confidence)
        return np.where(waiting & ~stands, guesses.guess, cluster), np.where(waiting, confidence, 1.0)

    def _waiting(self) -> Array:
        return (self._answers == UNASSIGNED) & ~self.labeling.are_rejected(self._ids)

    def _names(self, clusters: Array) -> Array:
        codes, ids = pd.factorize(clusters)
        known = self.labeling.clusters
        return np.array([known[id].name if id in known else "" for id in ids], object)[codes]

    def _by_segment(self, values: Array, name: str) -> pd.Series:
        return pd.Series(values, pd.Index(self._ids, name="segment"), name=name)[~self.labeling.are_rejected(self._ids)]
