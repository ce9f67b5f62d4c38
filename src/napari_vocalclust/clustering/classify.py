"""Naming new segments after labelled ones."""

from typing import NamedTuple

import numpy as np

from napari_vocalclust.arrays import Array, Fitted
from napari_vocalclust.clustering.neighbours import nearest
from napari_vocalclust.clustering.proofreading import NEIGHBOURS, majority, outlier_scores
from napari_vocalclust.components import principal_axes
from napari_vocalclust.errors import VocalclustError

METHODS = ("best", "paper")
PAPER_COMPONENTS = 100


class Guesses(NamedTuple):
    label: Array
    confidence: Array
    """From 0 to 1."""
    unfamiliar: Array
    """True for a sound that is unlike anything labelled; it still has its best guess."""


def fit_classifier(features: Array, labels: Array, method: str = "best") -> Fitted:
    """Learn from an integer label per row. For the method "paper", the rows are raw spectrograms."""
    if len(features) == 0:
        raise VocalclustError("There are no labelled segments to learn from. Put some segments into clusters first.")
    mean, axes = features.mean(axis=0), principal_axes(features, PAPER_COMPONENTS)
    known = (features - mean) @ axes
    scores = outlier_scores(known, np.zeros(len(known), int))
    return {"mean": mean, "axes": axes, "known": known, "labels": labels, "limit": np.array(np.quantile(scores, 0.99))}


def classify(fitted: Fitted, features: Array) -> Guesses:
    found, distances = nearest(fitted["known"], (features - fitted["mean"]) @ fitted["axes"], NEIGHBOURS)
    return Guesses(*majority(fitted["labels"][found]), distances.mean(axis=1) > fitted["limit"])
