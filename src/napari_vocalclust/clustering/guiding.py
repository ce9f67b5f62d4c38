"""From a few answers to a guess for every segment, and the question that would teach most."""

from typing import NamedTuple

import numpy as np

from napari_vocalclust.arrays import Array
from napari_vocalclust.clustering.neighbours import nearest


class Belief(NamedTuple):
    guess: Array
    confidence: Array
    reached: Array
    worth: Array
    slips: Array


class Guesser:
    def __init__(self, features: Array) -> None:
        self._features = features

    def believe(self, answers: Array) -> Belief:
        rows = np.flatnonzero(answers >= 0)
        if len(rows) == 0:
            zeros = np.zeros(len(answers))
            return Belief(answers, zeros, zeros, zeros, rows)
        found, distances = nearest(self._features[rows], self._features, 1)
        confidence = 1 - distances[:, 0] / (distances.max() or 1)
        return Belief(answers[rows][found[:, 0]], confidence, confidence, distances[:, 0], rows[:0])
