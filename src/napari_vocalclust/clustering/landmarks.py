"""A graph on a bounded number of segments that stands in for all of them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from napari_vocalclust.arrays import Array
from napari_vocalclust.clustering.neighbours import nearest, other_neighbours

MOST_LANDMARKS = 800
ROUNDS = 10
NEIGHBOURS = 30
SCALE_NEIGHBOURS = 7
"""Distances are measured against the distance to this many neighbours, so tight and loose types link alike."""
SHARPNESS = 5.0
TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Landmarks:
    rows: Array
    links: Array
    """Symmetric weights between the landmarks; a landmark's sum to about 1."""
    closest: Array
    """For each segment, its nearest landmark."""
    blend: sparse.csr_array
    """Takes values at the landmarks to values at every segment."""


def find_landmarks(features: Array) -> Landmarks:
    rows = _spread_out(features)
    own = np.full(len(features), -1)
    own[rows] = np.arange(len(rows))
    if len(rows) < 2:
        return Landmarks(rows, np.zeros((len(rows), len(rows))), own, sparse.eye_array(len(rows), format="csr"))
    found, distances = other_neighbours(features[rows], features, own, NEIGHBOURS)
    scale = distances[:, :SCALE_NEIGHBOURS].mean(axis=1, dtype=float) + TINY
    weights = np.exp(-SHARPNESS * distances**2 / (scale[:, None] * scale[rows][found])) + TINY
    links = np.zeros((len(rows), len(rows)))
    np.put_along_axis(links, found[rows], weights[rows], axis=1)
    links += links.T
    found[rows] = own[rows, None]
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
