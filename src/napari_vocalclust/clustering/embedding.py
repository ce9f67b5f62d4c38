"""The 2-D UMAP of the features, and a place in it for new segments."""

import numpy as np
from scipy import sparse

from napari_vocalclust.clustering.neighbours import nearest, other_neighbours
from napari_vocalclust.clustering.optimizer import EPOCHS, lay_out
from napari_vocalclust.common.arrays import Array, principal_axes, sample_rows
from napari_vocalclust.common.progress import Progress, one_blas_thread, silent
from napari_vocalclust.settings import ClusterSettings

EXTENT = 1000.0
FEWEST_FOR_UMAP = 10
MOST_FOR_UMAP = 10_000
"""Beyond this many rows a sample is laid out and the rest are placed, so time grows in proportion to the rows."""
SMOOTHING_STEPS = 30
TIE = 0.2
"""Against 1 for a nearest neighbour: too weak to hide a gap within a cluster."""
PLACING_NEIGHBOURS = 5
PLACING_REACH = 0.02
"""Neighbours further apart than this share of the embedding may have a void between them."""
MOST_PLACING_PAIRS = 2**28
"""Very many new rows are placed by a sample of the known ones, so that the time stays linear."""


@one_blas_thread()
def embed(
    features: Array, settings: ClusterSettings, progress: Progress = silent, clusters: Array | None = None
) -> Array:
    """A float32 point per row, from 0 to `EXTENT`. The same features and seed give the same points.

    UMAP puts unconnected groups anywhere; with `clusters`, the groups of one cluster come to lie side by side.
    """
    rows = sample_rows(len(features), MOST_FOR_UMAP, settings.seed)
    sample = features[rows]
    plane = np.empty((len(features), 2), np.float32)
    tied = np.arange(len(rows)) if clusters is None else clusters[rows]
    laid_out = principal_plane(sample) if too_few_for_umap(sample) else _umap(sample, tied, settings, progress)
    plane[rows] = laid_out
    rest = np.setdiff1d(np.arange(len(features)), rows)
    for done in range(0, len(rest), MOST_FOR_UMAP):
        progress("Placing segments in the embedding", done, len(rest))
        batch = rest[done : done + MOST_FOR_UMAP]
        plane[batch] = place(sample, laid_out, features[batch])
    return fit_to_extent(plane)


def place(known_features: Array, known_embedding: Array, features: Array) -> Array:
    """Points for new rows, each among its nearest known rows, which do not move.

    Only neighbours that lie beside the nearest one count: an average over two clusters would fall between them.
    """
    if len(known_features) == 0:
        return fit_to_extent(principal_plane(features))
    some = sample_rows(len(known_features), max(MOST_FOR_UMAP, MOST_PLACING_PAIRS // max(len(features), 1)))
    found, distances = nearest(known_features[some], features, PLACING_NEIGHBOURS)
    points = known_embedding[some[found]]
    beside = np.linalg.norm(points - points[:, :1], axis=2) <= PLACING_REACH * np.ptp(known_embedding, axis=0).max()
    weights = beside * np.divide(distances[:, :1], distances, out=np.ones_like(distances), where=distances > 0) ** 2
    return np.einsum("ij,ijk->ik", weights / weights.sum(axis=1, keepdims=True), points).astype(np.float32)


def too_few_for_umap(features: Array) -> bool:
    return len({row.tobytes() for row in features}) < FEWEST_FOR_UMAP


def fit_to_extent(plane: Array) -> Array:
    """Shift and scale a plane, both axes alike, so that its longer side is `EXTENT`."""
    shifted = plane - plane.min(axis=0, initial=np.inf)
    return (shifted / (shifted.max(initial=0) or 1) * EXTENT).astype(np.float32)


def principal_plane(features: Array) -> Array:
    plane = np.zeros((len(features), 2))
    if len(features):
        scores = (features - features.mean(axis=0, dtype=float)) @ principal_axes(features, 2)
        plane[:, : scores.shape[1]] = scores
    return plane


def _umap(features: Array, clusters: Array, settings: ClusterSettings, progress: Progress) -> Array:
    progress("Finding similar segments", 0, 0)
    graph = fuzzy_graph(features, settings.neighbours).maximum(_ties(clusters, settings.seed)).sorted_indices()
    # Smoothing the principal plane along the graph gathers each cluster, as UMAP's slower spectral start does.
    start, degrees = principal_plane(features), graph.sum(axis=1)[:, None]
    for _ in range(SMOOTHING_STEPS):
        start = (start + graph @ start / degrees) / 2
    return lay_out(graph, start, settings.min_dist, settings.seed, progress)


def _ties(clusters: Array, seed: int) -> sparse.csr_array:
    """A weak chain through each cluster's rows, in random order."""
    order = np.lexsort((np.random.default_rng(seed).random(len(clusters)), clusters))
    links = np.flatnonzero(np.diff(clusters[order]) == 0)
    chain = sparse.csr_array((np.full(len(links), TIE), (order[links], order[links + 1])), (len(clusters),) * 2)
    return chain + chain.T


def fuzzy_graph(features: Array, neighbours: int) -> sparse.csr_array:
    """UMAP's neighbour graph, from exact neighbours. As in umap-learn, `neighbours` counts the point itself."""
    count = len(features)
    found, distances = other_neighbours(features, neighbours - 1)
    closest = np.where(distances > 0, distances, np.inf).min(axis=1, keepdims=True)
    excess = np.maximum(distances - closest, 0).astype(float)
    # Bisect each point's bandwidth, on a log scale, until its weights sum to log2 of the neighbours.
    width = excess.max(axis=1, keepdims=True) + np.finfo(np.float32).tiny
    for step in 4 * 0.5 ** np.arange(14):
        weights = np.exp(-excess / width)
        width *= np.exp(np.where(weights.sum(axis=1, keepdims=True) > np.log2(found.shape[1] + 1), -step, step))
    directed = sparse.csr_array((weights.ravel(), found.ravel(), np.arange(count + 1) * found.shape[1]), (count, count))
    graph = (directed + directed.T - directed * directed.T).tocsr()
    graph.data[graph.data < 1 / EPOCHS] = 0
    graph.eliminate_zeros()
    graph.sort_indices()
    return graph
