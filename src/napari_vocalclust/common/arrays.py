"""Names for the arrays that pass between steps, and what several steps do with them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

Array = NDArray[Any]

NO_IDS: Array = np.empty(0, np.int64)

Fitted = dict[str, Array]
"""Whatever a step learned, as plain numeric or text arrays: stored in the project, never pickled."""

SPARE_AXES = 20
POWER_STEPS = 4


def principal_axes(rows: Array, count: int) -> Array:
    """The `count` directions of most variance (fewer, if the rows span fewer), as float32 columns.

    Randomized subspace iteration with a fixed seed: the cost is linear in both the rows and their length.
    """
    centred = np.subtract(rows, rows.mean(axis=0, dtype=float), out=np.empty(rows.shape, np.float32))
    width = min(count + SPARE_AXES, *rows.shape)
    basis = np.random.default_rng(0).standard_normal((rows.shape[1], width), np.float32)
    # Factoring thin matrices gains nothing from threads, and stalls with them on a busy computer.
    one_thread = ThreadpoolController().wrap(limits=1, user_api="blas")
    qr, svd = one_thread(np.linalg.qr), one_thread(np.linalg.svd)
    for _ in range(POWER_STEPS):
        basis = qr(centred.T @ qr(centred @ basis).Q).Q
    return basis @ svd(centred @ basis, full_matrices=False).Vh[:count].T


def sample_rows(count: int, most: int, seed: int = 0) -> Array:
    """At most `most` of `count` rows, at random but in order."""
    return np.sort(np.random.default_rng(seed).permutation(count)[:most])
