"""Clusters, their confidence and the embedding, by whichever method the settings name."""

from dataclasses import dataclass

import numpy as np

from napari_vocalclust.clustering.embedding import embed, fit_to_extent, principal_plane, too_few_for_umap
from napari_vocalclust.clustering.hierarchy import FEWEST_GRADED, Hierarchy, link, rank_splits
from napari_vocalclust.clustering.neighbours import nearest, other_neighbours
from napari_vocalclust.common.arrays import Array, Fitted, by_size, principal_axes, sample_rows, squared_distances
from napari_vocalclust.common.progress import Progress, one_blas_thread, silent
from napari_vocalclust.settings import ClusterSettings

MOST_DIMENSIONS = 128
ROWS_FOR_AXES = 4096
FINEST_FACTOR, FINEST_EXTRA = 2, 10
"""`recut` reaches this many times the cuts that were chosen, and this many more."""
GRADED_SAMPLE, GRADED_NEIGHBOURS, ASTRIDE, LEFT_TOGETHER = 1000, 5, 0.055, 0.4
"""Clusters have no gaps if the first share of neighbours lie in different ones."""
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
    labels, confidence, tree = find_clusters(features, settings.seed, loosely=True)
    return Clustering(embed(features, settings, progress, labels), labels, confidence, tree)


@one_blas_thread()
def find_clusters(features: Array, seed: int, loosely: bool = False) -> tuple[Array, Array, Fitted]:
    """Labels, confidence and tree by the default method. `loosely` also cuts where an unsorted set thins out.

    The tree holds the finest pieces in a row, so that any coarser cluster is a run of them: each segment's `piece`,
    its `closeness` to every piece, and the `rank` at which the seam between two adjacent pieces is cut. It also says
    whether the repertoire is `graded`.
    """
    if not np.any(features != features[:1]):
        closeness = np.full((len(features), 1), NEAREST, np.uint8)
        tree: Fitted = {"piece": np.zeros(len(features), np.int16), "closeness": closeness, "rank": np.empty(0, int)}
        return *recut(tree, 1), tree
    points = _standardised(features)
    hierarchy = link(points, seed)
    splits, cuts, unsorted = rank_splits(points[hierarchy.order], hierarchy, loosely)
    splits = splits[: FINEST_FACTOR * cuts + FINEST_EXTRA]
    pieces = _pieces(hierarchy, splits)

    squared = squared_distances(points, np.array([points[rows].mean(axis=0) for rows in pieces])) + 1e-12
    piece = squared.argmin(axis=1).astype(np.int16)
    for number, rows in enumerate(pieces):
        piece[rows] = number
    closeness = np.round(NEAREST * (squared.min(axis=1, keepdims=True) / squared) ** 2).astype(np.uint8)
    tree = {"piece": piece, "closeness": closeness, "rank": np.argsort(hierarchy.middle[splits])}
    labels, confidence = recut(tree, cuts + 1)
    return labels, confidence, tree | {"graded": np.array(_is_graded(points, labels, unsorted))}


def _is_graded(points: Array, labels: Array, unsorted: bool) -> bool:
    """Whether no gaps part the clusters, or much of an `unsorted` repertoire is left in one."""
    rows = sample_rows(len(points), GRADED_SAMPLE)
    if len(rows) < FEWEST_GRADED:
        return False
    beside = rows[other_neighbours(points[rows], GRADED_NEIGHBOURS)[0]]
    has_room = np.arange(1, GRADED_NEIGHBOURS + 1) < np.bincount(labels[rows])[labels[rows], None]
    astride = np.sum((labels[beside] != labels[rows, None]) & has_room) / max(has_room.sum(), 1)
    return bool(astride > ASTRIDE or (unsorted and np.mean(labels == 0) > LEFT_TOGETHER))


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
    return by_size(labels), confidence


def _standardised(features: Array) -> Array:
    points = features - features.mean(axis=0, dtype=float).astype(np.result_type(features, np.float32))
    if points.shape[1] > MOST_DIMENSIONS:
        points = points @ principal_axes(points[sample_rows(len(points), ROWS_FOR_AXES)], MOST_DIMENSIONS)
    spread = np.sqrt(np.einsum("ij,ij->", points, points, dtype=float) / len(points))
    return (points / float(spread)).astype(np.float32, copy=False)


def _pieces(hierarchy: Hierarchy, splits: Array) -> list[Array]:
    """The rows of each branch that cutting `splits` leaves whole, in order. Strays between the cuts are in none."""
    if len(splits) == 0:
        return [hierarchy.order]
    middles = np.sort(hierarchy.middle[splits])
    starts = np.r_[hierarchy.start[splits], hierarchy.middle[splits]]
    stops = np.r_[hierarchy.middle[splits], hierarchy.stop[splits]]
    whole = np.searchsorted(middles, starts, "right") == np.searchsorted(middles, stops, "left")
    return [hierarchy.order[start:stop] for start, stop in sorted(zip(starts[whole], stops[whole], strict=True))]


def paper_clusters(
    features: Array, settings: ClusterSettings, progress: Progress = silent
) -> tuple[Array, Array, Array]:
    """The embedding, a label per row (-1 where HDBSCAN finds no cluster) and a confidence from 0 to 1."""
    plane = paper_plane(features, settings, progress)
    progress("Clustering", 0, 0)
    return fit_to_extent(plane), *cluster_plane(plane, settings)


def cluster_plane(plane: Array, settings: ClusterSettings) -> tuple[Array, Array]:
    """Labels and confidence by HDBSCAN, or by K-Means with HDBSCAN's number of clusters."""
    labels, confidence = _hdbscan(plane, settings.min_cluster_size)
    if settings.method == "kmeans":
        labels, confidence = _kmeans(plane, max(labels.max() + 1, 1), settings.seed)
    return labels.astype(np.int64), confidence.astype(np.float32)


def paper_plane(features: Array, settings: ClusterSettings, progress: Progress = silent) -> Array:
    """The cosine UMAP of the standardised features, in UMAP's own units."""
    from sklearn.preprocessing import StandardScaler

    scaled = StandardScaler().fit_transform(features)
    if too_few_for_umap(scaled):
        return principal_plane(scaled)
    progress("Loading UMAP (the first time on a computer, it compiles, which takes a while)", 0, 0)
    from umap import UMAP

    progress("Embedding", 0, 0)
    return UMAP(
        n_neighbors=min(settings.neighbours, len(scaled) - 1),
        min_dist=settings.min_dist,
        metric="cosine",
        random_state=settings.seed,
        n_jobs=1,
        compatibility_layout=True,
    ).fit_transform(scaled)


def _hdbscan(plane: Array, min_cluster_size: int) -> tuple[Array, Array]:
    if len(plane) <= min_cluster_size:
        return np.full(len(plane), -1), np.zeros(len(plane))
    from hdbscan import HDBSCAN

    # One job: more would start worker processes, for the same result.
    found = HDBSCAN(min_cluster_size=min_cluster_size, core_dist_n_jobs=1).fit(plane)
    return found.labels_, found.probabilities_


def _kmeans(plane: Array, count: int, seed: int) -> tuple[Array, Array]:
    """The confidence is 1 at a centre and 0 halfway to the next."""
    if count == 1:
        return np.zeros(len(plane)), np.ones(len(plane))
    from sklearn.cluster import KMeans

    found = KMeans(count, n_init=10, random_state=seed).fit(plane)
    own, next_best = nearest(found.cluster_centers_, plane, 2)[1].T
    return found.labels_, 1 - own / next_best
