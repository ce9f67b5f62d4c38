"""Naming new segments after labelled ones."""

from typing import NamedTuple

import numpy as np

from napari_vocalclust.clustering.neighbours import nearest, neighbours_among, other_neighbours
from napari_vocalclust.clustering.proofreading import NEIGHBOURS, majority
from napari_vocalclust.common.arrays import Array, Fitted, principal_axes, sample_rows
from napari_vocalclust.common.errors import VocalclustError

METHODS = ("best", "paper")
PAPER_COMPONENTS = 100
MOST_PER_CLASS = 1000
FAMILIAR_SHARE, MARGIN = 0.95, 1.2
"""A sound is unfamiliar if it is further from its class than this share of the labelled ones are, by this factor."""
MOST_USUAL_DISTANCES = 3.0
"""Or if it is this many times further than their median, since a few wrong labels stretch that share."""
DECISIVENESS = 16
"""A class's odds fall as this power of its distance."""
AT_ONCE = 2048


class Predictions(NamedTuple):
    label: Array
    confidence: Array
    """From 0 to 1."""
    unfamiliar: Array
    """True for a sound that is unlike anything labelled; it still has its best guess."""


def fit_classifier(features: Array, labels: Array, method: str = "best") -> Fitted:
    """Learn from an integer label per row. For the method "paper", the rows are raw spectrograms."""
    if method not in METHODS:
        raise VocalclustError(f"The classifier is {method!r}; choose one of: {', '.join(METHODS)}.")
    if len(features) == 0:
        raise VocalclustError("There are no labelled segments to learn from. Put some segments into clusters first.")
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    kept = [rows[sample_rows(len(rows), MOST_PER_CLASS)] for rows in members]
    if method == "paper":
        fitted = {"mean": features.mean(axis=0), "axes": principal_axes(features, PAPER_COMPONENTS)}
        features = _projected(fitted, features)
        fitted |= {"known": features, "labels": labels}
    else:
        fitted = {"known": features[np.concatenate(kept)], "labels": labels[np.concatenate(kept)]}
    return fitted | {"limit": np.array(_familiar_limit([features[rows] for rows in kept]))}


def without_class(fitted: Fitted, label: int) -> Fitted:
    others = fitted["labels"] != label
    return fitted | {"known": fitted["known"][others], "labels": fitted["labels"][others]}


def classify(fitted: Fitted, features: Array) -> Predictions:
    batches = np.array_split(features, len(features) // AT_ONCE + 1)
    label, confidence, distance = map(np.concatenate, zip(*(_classify(fitted, b) for b in batches), strict=True))
    return Predictions(label, confidence.astype(np.float32), distance > fitted["limit"])


def _classify(fitted: Fitted, features: Array) -> tuple[Array, Array, Array]:
    known, labels = fitted["known"], fitted["labels"]
    if "axes" in fitted:
        features = _projected(fitted, features)
        found = nearest(known, features, NEIGHBOURS)[0]
        return *majority(labels[found]), _distance_to(known[found], features)
    classes = np.unique(labels)
    distances = np.empty((len(classes), len(features)))
    for index, label in enumerate(classes):
        members = known[labels == label]
        distances[index] = _distance_to(members[nearest(members, features, NEIGHBOURS)[0]], features)
    least = distances.min(axis=0)
    # Being of no known class competes too, as a class that is just too far away to be familiar.
    rivals = np.vstack([distances, np.full(len(features), fitted["limit"])])
    odds = np.divide(least, rivals, out=np.ones_like(rivals), where=rivals > 0) ** DECISIVENESS
    return classes[distances.argmin(axis=0)], 1 / odds.sum(axis=0), least


def distances_to_classes(features: Array, labels: Array) -> tuple[Array, Array]:
    """The classes, and for each the mean distance of every row to its nearest members other than that row itself.

    A class's only member is taken to be as far from it as other rows usually are from theirs.
    """
    classes = np.unique(labels)
    distances = np.empty((len(classes), len(features)), np.float32)
    for index, label in enumerate(classes):
        members = np.flatnonzero(labels == label)
        members = members[sample_rows(len(members), MOST_PER_CLASS)]
        if len(members) > 1:
            distances[index] = neighbours_among(features, members, NEIGHBOURS)[1].mean(axis=1)
        else:
            distances[index] = nearest(features[members], features, 1)[1][:, 0]
            distances[index, members] = np.nan
    usual = np.nan_to_num(distances[np.searchsorted(classes, labels), np.arange(len(labels))])
    return classes, np.nan_to_num(distances, nan=float(np.median(usual)))


def _distance_to(neighbours: Array, features: Array) -> Array:
    """The distance to the mean of the nearest one, two or more `neighbours`, whichever is least.

    A mean cancels the chance variation of single renditions, and the nearest alone serves a class as mixed as the
    rejected sounds are. Means of fewer are noisier, so further away; the last factor gives half of that back.
    """
    counts = np.arange(1, neighbours.shape[1] + 1, dtype=np.float32)
    offsets = np.cumsum(neighbours - features[:, None], axis=1)
    return np.min(np.linalg.norm(offsets, axis=2) / counts / np.sqrt(1 + 0.5 / counts), axis=1)


def _familiar_limit(classes: list[Array]) -> float:
    """From how far each labelled sound is from the rest of its class."""
    groups = [members for members in classes if len(members) > 1] or [np.concatenate(classes)]
    if len(groups[0]) == 1:
        return np.inf
    distances = np.concatenate([_distance_to(rows[other_neighbours(rows, NEIGHBOURS)[0]], rows) for rows in groups])
    if not (distances := distances[distances > 0]).size:  # copies say nothing about how a type varies
        return np.inf
    return float(min(MARGIN * np.quantile(distances, FAMILIAR_SHARE), MOST_USUAL_DISTANCES * np.median(distances)))


def _projected(fitted: Fitted, features: Array) -> Array:
    return (features - fitted["mean"]) @ fitted["axes"]
