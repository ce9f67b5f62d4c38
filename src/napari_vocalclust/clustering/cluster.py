"""Clusters, their confidence and the embedding, by whichever method the settings name."""

from dataclasses import dataclass

import numpy as np

from napari_vocalclust.arrays import Array, Fitted
from napari_vocalclust.clustering.embedding import embed
from napari_vocalclust.clustering.forks import rank_forks
from napari_vocalclust.clustering.hierarchy import Hierarchy, link
from napari_vocalclust.clustering.neighbours import squared_distances
from napari_vocalclust.clustering.paper import paper_clusters
from napari_vocalclust.clustering.settings import ClusterSettings
from napari_vocalclust.components import principal_axes, sample_rows
from napari_vocalclust.progress import Progress, silent

MOST_DIMENSIONS = 128
ROWS_FOR_AXES = 4096
FINEST_FACTOR, FINEST_EXTRA = 2, 10
"""`recut` reaches this many times the cuts that were chosen, and this many more."""
NEAREST = 255
"""The closeness of a segment's nearest piece. A byte each keeps the tree small in the project file."""


@dataclass(frozen=True, eq=False)
class Clustering:
    embedding: Array
    labels: Array
    """0 is the largest cluster; -1, which only hdbscan gives, is unassigned."""
    confidence: Array
    tree: Fitted
    """What `recut` needs; empty for the paper's methods."""


def cluster(features: Array, settings: ClusterSettings, progress: Progress = silent) -> Clustering:
    if settings.method != "auto":
        return Clustering(*paper_clusters(features, settings, progress), tree={})
    progress("Finding clusters", 0, 0)
    labels, confidence, tree = find_clusters(features, settings.seed)
    return Clustering(embed(features, settings, progress, labels), labels, confidence, tree)


def find_clusters(features: Array, seed: int) -> tuple[Array, Array, Fitted]:
    """Labels, confidence and tree by the default method.

    The tree holds the finest pieces in a row, so that any coarser cluster is a run of them: each segment's `piece`,
    its `closeness` to every piece, and the `rank` at which the seam between two adjacent pieces is cut.
    """
    if not np.any(features != features[:1]):
        closeness = np.full((len(features), 1), NEAREST, np.uint8)
        tree: Fitted = {"piece": np.zeros(len(features), np.int16), "closeness": closeness, "rank": np.empty(0, int)}
        return *recut(tree, 1), tree
    points = _standardised(features)
    hierarchy = link(points, seed)
    forks, cuts = rank_forks(points[hierarchy.order], hierarchy)
    forks = forks[: FINEST_FACTOR * cuts + FINEST_EXTRA]
    pieces = _pieces(hierarchy, forks)

    squared = squared_distances(points, np.array([points[rows].mean(axis=0) for rows in pieces])) + 1e-12
    piece = squared.argmin(axis=1).astype(np.int16)
    for number, rows in enumerate(pieces):
        piece[rows] = number
    closeness = np.round(NEAREST * (squared.min(axis=1, keepdims=True) / squared) ** 2).astype(np.uint8)
    tree = {"piece": piece, "closeness": closeness, "rank": np.argsort(hierarchy.middle[forks])}
    return *recut(tree, cuts + 1), tree


def count_range(tree: Fitted) -> tuple[int, int]:
    """The fewest and the most clusters that `recut` can give."""
    return 1, len(tree["rank"]) + 1


def recut(tree: Fitted, count: int) -> tuple[Array, Array]:
    """Labels and confidence for another number of clusters. One more cluster splits one, and moves nothing else.

    Confidence is 0 for a segment as close to a piece of another cluster as to its own cluster on average,
    and nears 1 as the others recede.
    """
    cluster_of = np.r_[0, np.cumsum(tree["rank"] < count - 1)]
    labels = cluster_of[tree["piece"]]
    inside = labels[:, None] == cluster_of
    sizes = np.bincount(tree["piece"], minlength=len(cluster_of))
    own = np.einsum("ij,ij,j->i", tree["closeness"], inside, sizes) / np.bincount(cluster_of, sizes)[labels]
    other = (tree["closeness"] * ~inside).max(axis=1)
    confidence = np.maximum(1 - other / np.maximum(own, 1), 0).astype(np.float32)
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels], confidence


def _standardised(features: Array) -> Array:
    points = features - features.mean(axis=0, dtype=float).astype(np.result_type(features, np.float32))
    if points.shape[1] > MOST_DIMENSIONS:
        points = points @ principal_axes(points[sample_rows(len(points), ROWS_FOR_AXES)], MOST_DIMENSIONS)
    spread = np.sqrt(np.einsum("ij,ij->", points, points, dtype=float) / len(points))
    return (points / float(spread)).astype(np.float32, copy=False)


def _pieces(hierarchy: Hierarchy, forks: Array) -> list[Array]:
    """The rows of each branch that cutting `forks` leaves whole, in order. Strays between the cuts are in none."""
    if len(forks) == 0:
        return [hierarchy.order]
    middles = np.sort(hierarchy.middle[forks])
    starts = np.r_[hierarchy.start[forks], hierarchy.middle[forks]]
    stops = np.r_[hierarchy.middle[forks], hierarchy.stop[forks]]
    whole = np.searchsorted(middles, starts, "right") == np.searchsorted(middles, stops, "left")
    return [hierarchy.order[start:stop] for start, stop in sorted(zip(starts[whole], stops[whole], strict=True))]
