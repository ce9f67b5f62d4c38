"""Names for the arrays that pass between steps, and what several steps do with them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_vocalclust.common.progress import in_threads, one_blas_thread

Array = NDArray[Any]

OVERSAMPLES, POWER_STEPS = 20, 4
PARTS = 4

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
    # Factoring thin matrices gains nothing from BLAS threads, and stalls with them on a busy computer.
    with one_blas_thread():
        for matrix in (tall, tall.T) * POWER_STEPS:
            basis = lu(_product(matrix, basis), permute_l=True, check_finite=False)[0]
        basis = qr(_product(tall, basis), mode="economic", check_finite=False)[0]
        left, _, right = svd(_product(tall.T, basis).T, full_matrices=False)
        scores, axes = (basis @ left, right.T) if tall is centred else (right.T, basis @ left)
    return (axes * np.sign(scores[abs(scores).argmax(axis=0), np.arange(scores.shape[1])]))[:, :count]


def _product(large: Array, thin: Array) -> Array:
    return np.vstack(list(in_threads(lambda part: part @ thin, np.array_split(large, PARTS))))


def sample_rows(count: int, most: int, seed: int = 0) -> Array:
    """At most `most` of `count` rows, at random but in order."""
    return np.sort(np.random.default_rng(seed).permutation(count)[:most])
