"""Names for the arrays that pass between steps, and what several steps do with them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_vocalclust.common.progress import one_blas_thread

Array = NDArray[Any]

NO_IDS: Array = np.empty(0, np.int64)

Fitted = dict[str, Array]
"""Whatever a step learned, as plain numeric or text arrays: stored in the project, never pickled."""


def principal_axes(rows: Array, count: int) -> Array:
    """The `count` directions of most variance (fewer, if the rows span fewer), as float32 columns."""
    from sklearn.utils.extmath import randomized_svd

    centred = np.subtract(rows, rows.mean(axis=0, dtype=float), out=np.empty(rows.shape, np.float32))
    # Factoring thin matrices gains nothing from threads, and stalls with them on a busy computer.
    with one_blas_thread():
        return randomized_svd(centred, count, n_oversamples=20, n_iter=4, random_state=0)[2].T


def sample_rows(count: int, most: int, seed: int = 0) -> Array:
    """At most `most` of `count` rows, at random but in order."""
    return np.sort(np.random.default_rng(seed).permutation(count)[:most])
