"""Exact nearest neighbours, in memory that does not grow with the number of queries."""

import numpy as np

from napari_vocalclust.common.arrays import Array

DISTANCES_AT_ONCE = 2**21
ROWS_AT_ONCE = 128
GROUP = 8


def squared_distances(rows: Array, columns: Array) -> Array:
    """Every squared Euclidean distance, by one matrix product. Centre the points first, or float32 loses them."""
    squared = rows @ (-2 * columns.T)
    squared += np.einsum("ij,ij->i", rows, rows)[:, None]
    squared += np.einsum("ij,ij->i", columns, columns)
    return np.maximum(squared, 0, out=squared)


def pair_distances(points: Array) -> Array:
    """As scipy's `pdist`, in a fraction of the time."""
    distances, done = np.empty(len(points) * (len(points) - 1) // 2), 0
    for first in range(0, len(points), ROWS_AT_ONCE):
        squared = squared_distances(points[first : first + ROWS_AT_ONCE], points[first:])
        upper = squared[np.arange(len(squared))[:, None] < np.arange(squared.shape[1])]
        distances[done : done + len(upper)] = np.sqrt(upper)
        done += len(upper)
    return distances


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
    for first in range(0, len(queries), step):
        block = (queries[first : first + step] - centre).astype(known.dtype, copy=False)
        remoteness = block @ known.T
        found = _smallest(np.subtract(half_norms, remoteness, out=remoteness), k)
        offsets = known[found] - block[:, None]
        exact = np.sqrt(np.einsum("ijk,ijk->ij", offsets, offsets))
        order = np.lexsort((found, exact))
        indices[first : first + step] = np.take_along_axis(found, order, axis=1)
        distances[first : first + step] = np.take_along_axis(exact, order, axis=1)
    return indices, distances


def other_neighbours(known: Array, queries: Array, own: Array, k: int) -> tuple[Array, Array]:
    """As `nearest`, but no query finds itself. `own` is each query's row in `known`, or -1."""
    found, distances = nearest(known, queries, k + 1)
    others = np.argsort(found == own[:, None], axis=1, kind="stable")[:, : found.shape[1] - 1]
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
