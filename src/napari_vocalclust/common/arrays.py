"""Names for the arrays that pass between steps, and what several steps do with them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_vocalclust.common.progress import in_threads, one_blas_thread

Array = NDArray[Any]

OVERSAMPLES, POWER_STEPS = 20, 4
PARTS, WORTH_THREADS = 4, 2**17
ROWS_AT_ONCE = 128

NO_IDS: Array = np.empty(0, np.int64)

Fitted = dict[str, Array]
"""Whatever a step learned, as plain numeric or text arrays: stored in the project, never pickled."""


def principal_axes(rows: Array, count: int) -> Array:
    """The `count` directions of most variance (fewer, if the rows span fewer), as float32 columns.

    The method is that of scikit-learn's `randomized_svd`, whose import would be a sixth of a short run.
    """
    from scipy.linalg import lu, qr, svd

    centred = np.subtract(rows, rows.mean(axis=0, dtype=float), out=np.empty(rows.shape, np.float32))
    tall = centred.T if len(centred) < centred.shape[1] else centred
    basis = np.random.RandomState(0).normal(size=(tall.shape[1], count + OVERSAMPLES)).astype(np.float32)
    with one_blas_thread():
        for matrix in (tall, tall.T) * POWER_STEPS:
            basis = lu(product(matrix, basis), permute_l=True, check_finite=False)[0]
        basis = qr(product(tall, basis), mode="economic", check_finite=False)[0]
        left, _, right = svd(product(tall.T, basis).T, full_matrices=False)
        scores, axes = (basis @ left, right.T) if tall is centred else (right.T, basis @ left)
    return (axes * np.sign(scores[abs(scores).argmax(axis=0), np.arange(scores.shape[1])]))[:, :count]


def product(large: Array, other: Array) -> Array:
    """`large @ other`, in our own threads."""
    parts = np.array_split(large, PARTS if large.size > WORTH_THREADS else 1)
    return np.vstack(list(in_threads(lambda part: part @ other, parts)))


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


def by_size(labels: Array) -> Array:
    """Numbered anew, from 0 for the commonest. -1 stays."""
    return np.append(np.argsort(np.argsort(-np.bincount(labels[labels >= 0]), kind="stable")), -1)[labels]


def sample_rows(count: int, most: int, seed: int = 0) -> Array:
    """At most `most` of `count` rows, at random but in order."""
    return np.sort(np.random.default_rng(seed).permutation(count)[:most])
