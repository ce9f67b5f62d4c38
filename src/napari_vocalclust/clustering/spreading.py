"""Label spreading: from a few answers to a guess for every segment, and the question that would teach most.

A bounded sample of segments, the landmarks, stands in for all. A segment's guess is the answer that a random walk from
it over the landmarks most likely ends at (the harmonic solution of Zhu, Ghahramani and Lafferty). A walk may also end
nowhere, which stands for a type not yet named.

A walk follows whatever is alike, be it the type or the caller. So the answers also teach which directions in the
features matter, and that tips the guesses which the walk leaves open. Questions and confidence follow the walk alone,
as a type not yet named lies in no known direction.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from napari_vocalclust.clustering.neighbours import nearest, neighbours_among
from napari_vocalclust.common.arrays import Array

MOST_LANDMARKS = 800
ROUNDS = 10
NEIGHBOURS = 30
SCALE_NEIGHBOURS = 7
"""Distances are measured against the distance to this many neighbours, so tight and loose types link alike."""
SHARPNESS, FINER = 5.0, 11.0
"""How much a walk prefers the nearest neighbours: as a rule, and where the answers part sounds that lie together."""
FEWEST_CONFLICTS, CONFLICT_RATE = 4, 0.17
"""So many answers that look wrong, and this share of them, are no slips: the person sorts by something finer."""
TINY = 1e-12

LEAK = 0.1
"""How strongly all the landmarks together are tied to "not yet named"; one answer ties one landmark with 1."""
SLIP_RATE = 0.1
"""The share of answers that are expected to be wrong."""
ALIKE_RESISTANCE = 30.0
"""At this resistance from the other answers, they are as likely as not to say anything about an answer."""
NAME_REUSE = 0.2
"""How likely a group far from every answer is to be of a type that has a name already."""
UNUSED_NAMES = 3
"""Among how many names a new type's is taken to be chosen."""
WEIGHING_ROUNDS = 4
LEAST_TRUST = 0.75
"""An answer that is less likely than this to be right looks like a slip."""
EARLY_ANSWERS = 8
"""With fewer answers than about this, a type that has not been met is likely, and guesses deserve less faith."""
SMOOTHING_STEPS, RIDGE = 2, 0.1
SWAY, OPEN = 5.0, 0.01
"""How strongly the directions that matter tip a guess, and the chance that they have where no walk gives one."""


@dataclass(frozen=True, eq=False)
class Landmarks:
    rows: Array
    links: Array
    """Symmetric weights between the landmarks; a landmark's sum to about 1."""
    closest: Array
    """For each segment, its nearest landmark."""
    blend: sparse.csr_array
    """Takes values at the landmarks to values at every segment."""


def find_landmarks(features: Array, sharpness: float) -> Landmarks:
    rows = _spread_out(features)
    own = np.arange(len(rows))
    if len(rows) < 2:
        return Landmarks(rows, np.zeros((len(rows), len(rows))), own, sparse.eye_array(len(rows), format="csr"))
    found, distances = neighbours_among(features, rows, NEIGHBOURS)
    scale = distances[:, :SCALE_NEIGHBOURS].mean(axis=1, dtype=float) + TINY
    weights = np.exp(-sharpness * distances**2 / (scale[:, None] * scale[rows][found])) + TINY
    links = np.zeros((len(rows), len(rows)))
    np.put_along_axis(links, found[rows], weights[rows], axis=1)
    links += links.T
    found[rows] = own[:, None]
    weights /= weights.sum(axis=1, keepdims=True)
    starts = np.arange(len(features) + 1) * found.shape[1]
    blend = sparse.csr_array((weights.ravel(), found.ravel(), starts), (len(features), len(rows)))
    return Landmarks(rows, links / links.sum(axis=1).mean(), found[:, 0].copy(), blend)


def _spread_out(features: Array) -> Array:
    """Rows drawn as k-means++ draws them, favouring those far from all before, so that rare types get some."""
    if len(features) <= MOST_LANDMARKS:
        return np.arange(len(features))
    random = np.random.default_rng(0)
    chosen, remoteness = np.zeros(len(features), bool), np.full(len(features), np.ptp(features, axis=0).sum() + TINY)
    for _ in range(ROUNDS):
        claims = np.where(chosen, -1, remoteness**4 / random.exponential(size=len(features)))
        new = np.argsort(claims)[-MOST_LANDMARKS // ROUNDS :]
        chosen[new] = True
        remoteness = np.minimum(remoteness, nearest(features[new], features, 1)[1][:, 0], dtype=float)
    return np.flatnonzero(chosen)


class Guesses(NamedTuple):
    guess: Array
    """For each segment, one of the classes answered, or -1. For an answered segment, the likeliest other class."""
    confidence: Array
    beside: Array
    """The answered rows, and rows that are very like them."""
    worth: Array
    """Highest for the segment whose answer would teach most."""
    slips: Array
    """The answered rows that look wrong, the least trusted first."""


class LabelSpreading:
    """Prepared once for a set of segments. `spread` depends on the answers alone, not on their order."""

    def __init__(self, features: Array, finer: bool = False) -> None:
        self._features, self._is_finer = features, finer
        self._landmarks = landmarks = find_landmarks(features, FINER if finer else SHARPNESS)
        degrees = landmarks.links.sum(axis=1)
        leaks = LEAK * (degrees + 0.01) / max(len(degrees), 1)
        self._covariance = np.linalg.inv(np.diag(degrees + leaks) - landmarks.links)
        self._pull = self._covariance @ landmarks.blend.sum(axis=0)
        self._places = _smoothed(features[landmarks.rows], landmarks.links)

    def spread(self, answers: Array, repeated: Array | None = None) -> Guesses:
        """`answers` has each segment's class, or -1; `repeated` is true for those that were given twice."""
        landmarks, rows = self._landmarks, np.flatnonzero(answers != -1)
        classes, given = np.unique(answers[rows], return_inverse=True)
        nodes, node_of, counts = np.unique(landmarks.closest[rows], return_inverse=True, return_counts=True)
        # ends[i, j] is the chance that a walk from landmark j ends at one of the answers on nodes[i].
        ends = np.linalg.solve(self._covariance[np.ix_(nodes, nodes)] + np.diag(1 / counts), self._covariance[nodes])
        if len(rows) == 0:
            return Guesses(answers, np.zeros(len(answers)), rows, self._worth(nodes, ends, ends.T), rows)

        said = given[:, None] == np.arange(len(classes))
        settled = np.zeros(len(rows), bool) if repeated is None else repeated[rows]
        pooling = sparse.csr_array((1 / counts[node_of], (node_of, np.arange(len(rows)))))
        truths = _weigh_answers(said, settled, ends[:, nodes], node_of, pooling)
        doubted = np.sum(truths[said] < LEAST_TRUST)
        if not self._is_finer and doubted >= max(FEWEST_CONFLICTS, CONFLICT_RATE * len(rows)):
            return self._finer.spread(answers, repeated)
        at_landmarks = ends.T @ (pooling @ truths)
        likeliest = (landmarks.blend @ self._tipped(at_landmarks, nodes, pooling @ truths)).argmax(axis=1)
        chance = (landmarks.blend @ at_landmarks)[np.arange(len(answers)), likeliest]

        guess, others, trust = classes[likeliest], truths * ~said, truths[said]
        guess[rows] = np.where(others.max(axis=1) > 1 - truths.sum(axis=1), classes[others.argmax(axis=1)], -1)
        slips = rows[np.argsort(trust)[:doubted]]
        confidence = _calibrated(chance, len(rows))
        beside = np.r_[rows, landmarks.rows[nodes], landmarks.rows[landmarks.links[nodes].argmax(axis=1)]]
        return Guesses(guess, confidence, beside, self._worth(nodes, ends, at_landmarks), slips)

    @cached_property
    def _finer(self) -> LabelSpreading:
        return LabelSpreading(self._features, finer=True)

    def _tipped(self, chances: Array, nodes: Array, truths: Array) -> Array:
        """By ridge regression, which weighs the directions in which unlike answers differ and like ones do not."""
        likeness = self._places @ self._places[nodes].T
        favour = likeness @ np.linalg.solve(likeness[nodes] + RIDGE * np.eye(len(nodes)), truths - truths.mean(axis=0))
        odds = (chances + OPEN * (1 - chances.max(axis=1, keepdims=True))).clip(TINY) * softmax(SWAY * favour, axis=1)
        return odds / odds.sum(axis=1, keepdims=True)

    def _worth(self, nodes: Array, ends: Array, chances: Array) -> Array:
        """How much doubt there is at a landmark, and how many segments an answer there would move.

        The powers favour doubt over size: a rare type must be asked about before a common one is polished.
        Segments that are not landmarks come after all that are.
        """
        resistance = self._covariance.diagonal() - np.einsum("ij,ij->j", ends, self._covariance[nodes])
        moved = np.maximum(self._pull - self._pull[nodes] @ ends, 0) / (resistance + 1)
        doubt = np.clip(1 - np.sum(chances**2, axis=1), 0, 1)
        worth = self._landmarks.blend @ (doubt - 1)
        worth[self._landmarks.rows] = np.sqrt(moved) * doubt**3
        return worth


def _smoothed(points: Array, links: Array) -> Array:
    """Each point mixed with its neighbours, which cancels what is chance in it; centred, with a spread of 1."""
    points = points - points.sum(axis=0) / max(len(points), 1)
    for _ in range(SMOOTHING_STEPS):
        points = (points + links @ points / (links.sum(axis=1, keepdims=True) + TINY)) / 2
    return points / (np.sqrt((points**2).sum() / max(len(points), 1)) + TINY)


def _calibrated(chance: Array, answers: int) -> Array:
    """A walk's odds understate how often its likeliest end is right; their square is about right."""
    odds_for = chance**2 * answers / (answers + EARLY_ANSWERS)
    return odds_for / (odds_for + (1 - chance) ** 2)


def _weigh_answers(said: Array, settled: Array, ends: Array, node_of: Array, pooling: sparse.csr_array) -> Array:
    """For each answer, the chance of each class being the truth, given what was `said` there and everywhere else.

    What a row lacks of 1 is the chance of a type that has no name yet.
    """
    own = (ends.diagonal() / np.bincount(node_of))[node_of, None]
    alike = ALIKE_RESISTANCE / (ALIKE_RESISTANCE + 1 / (1 - own))
    choices = said.shape[1] + 1
    slip = np.where(settled, 0, SLIP_RATE / choices)[:, None]
    likelihood = np.where(said, 1 - SLIP_RATE, slip)
    truths = said.astype(float)
    for _ in range(WEIGHING_ROUNDS):
        nearby = np.maximum((ends.T @ (pooling @ truths))[node_of] - own * truths, 0) * (alike / (1 - own))
        used = np.minimum(truths.sum(axis=0) - truths, 1)
        prior = nearby + used * ((1 - nearby.sum(axis=1, keepdims=True)) * NAME_REUSE / choices)
        unnamed = 1 - prior.sum(axis=1, keepdims=True)
        prior[said] += (1 - used[said]) * unnamed[:, 0] / UNUSED_NAMES
        joint = likelihood * prior
        # Half steps, or two answers that contradict each other would swap places at every round.
        truths = (truths + joint / (joint.sum(axis=1, keepdims=True) + unnamed * slip)) / 2
    return truths
