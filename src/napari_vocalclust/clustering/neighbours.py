"""Exact nearest neighbours, in memory that does not grow with the number of queries."""

from collections import deque

import numpy as np

from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.progress import in_threads, one_blas_thread

DISTANCES_AT_ONCE = 2**20
GROUP = 8


@one_blas_thread()
def nearest(known: Array, queries: Array, k: int) -> tuple[Array, Array]:
    """For each query, the rows of its `k` nearest known points (all, if there are fewer) and their distances.

    The nearest comes first. A query that is also a known point finds itself, or a copy of itself, first.
    """
    k = min(k, len(known))
    indices, distances = np.empty((len(queries), k), np.int64), np.empty((len(queries), k), np.float32)
    if k == 0:
        return indices, distances
    centre = known.mean(axis=0, dtype=np.float64).astype(np.result_type(known, np.float32))
    known = known - centre
    half_norms = np.einsum("ij,ij->i", known, known) / 2
    step = max(DISTANCES_AT_ONCE // max(len(known), k * known.shape[1]), 1)

    def fill(first: int) -> None:
        block = (queries[first : first + step] - centre).astype(known.dtype, copy=False)
        remoteness = block @ known.T
        found = _smallest(np.subtract(half_norms, remoteness, out=remoteness), k)
        offsets = known[found] - block[:, None]
        exact = np.sqrt(np.einsum("ijk,ijk->ij", offsets, offsets))
        order = np.lexsort((found, exact))
        indices[first : first + step] = np.take_along_axis(found, order, axis=1)
        distances[first : first + step] = np.take_along_axis(exact, order, axis=1)

    deque(in_threads(fill, range(0, len(queries), step)), 0)
    return indices, distances


def other_neighbours(vectors: Array, k: int) -> tuple[Array, Array]:
    """Each row's nearest others."""
    return neighbours_among(vectors, np.arange(len(vectors)), k)


def neighbours_among(vectors: Array, known: Array, k: int, rows: Array | slice = slice(None)) -> tuple[Array, Array]:
    """As `nearest`, for `rows` of the vectors among the rows `known`; but none finds itself."""
    own = np.full(len(vectors), -1)
    own[known] = np.arange(len(known))
    found, distances = nearest(vectors[known], vectors[rows], k + 1)
    others = np.argsort(found == own[rows, None], axis=1, kind="stable")[:, : found.shape[1] - 1]
    return np.take_along_axis(found, others, axis=1), np.take_along_axis(distances, others, axis=1)


def _smallest(values: Array, k: int) -> Array:
    """The columns of each row's k smallest values.

    They lie in the k groups of columns with the smallest minima, and minima cost far less than partitioning.
    """
    if k == 1:
        return values.argmin(axis=1, keepdims=True)
    rows, columns = values.shape
    groups = columns // GROUP
    if groups < 4 * k:
        return np.argpartition(values, k - 1, axis=1)[:, :k]
    minima = values[:, : groups * GROUP].reshape(rows, GROUP, groups).min(axis=1)
    grouped = (_smallest(minima, k)[:, :, None] + groups * np.arange(GROUP)).reshape(rows, -1)
    candidates = np.hstack([grouped, np.tile(np.arange(groups * GROUP, columns), (rows, 1))])
    best = np.argpartition(np.take_along_axis(values, candidates, axis=1), k - 1, axis=1)[:, :k]
    return np.take_along_axis(candidates, best, axis=1)
