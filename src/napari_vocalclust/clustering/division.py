"""An even division of sounds that have no gaps between them: k-means, with clusters kept to about one size."""

import numpy as np
from scipy.special import log_softmax, logsumexp, softmax

from napari_vocalclust.common.arrays import Array, by_size, sample_rows, squared_distances
from napari_vocalclust.common.progress import one_blas_thread

SAMPLE, ROUNDS, BALANCING_ROUNDS = 4096, 20, 10
SOFTNESS = 0.05
"""A share of the usual squared distance to a centre. Within it a point belongs partly to two."""


def divide_evenly(features: Array, count: int, seed: int) -> tuple[Array, Array]:
    """Labels, the largest 0, and a confidence that is 0 on a border. There are at least `count` different rows."""
    from scipy.optimize import linear_sum_assignment
    from sklearn.cluster import kmeans_plusplus

    points = features - features.mean(axis=0, dtype=float)
    sample = points[sample_rows(len(points), SAMPLE, seed)]
    with one_blas_thread():
        centres, fees = kmeans_plusplus(sample, count, random_state=seed)[0], np.zeros(count)
        for _ in range(ROUNDS):
            fees, shares = _balanced(squared_distances(sample, centres), fees, BALANCING_ROUNDS)
            centres = softmax(shares, axis=0).T @ sample
        fees, _ = _balanced(squared_distances(sample, centres), fees, ROUNDS * BALANCING_ROUNDS)
    costs = squared_distances(points, centres) + fees - fees.min()
    labels = costs.argmin(axis=1)
    first, rows = linear_sum_assignment(costs.T)  # so that none is empty
    labels[rows] = first
    own, next_best = np.sort(costs, axis=1)[:, :2].T
    return by_size(labels), (1 - own / np.maximum(next_best, 1e-12)).astype(np.float32)


def _balanced(squared: Array, fees: Array, rounds: int) -> tuple[Array, Array]:
    """Sinkhorn's method: crowded centres charge a fee. Returns those, and the log of each point's share in each."""
    unit = SOFTNESS * (squared.min(axis=1).mean() + SOFTNESS * squared.mean())
    for _ in range(rounds):
        shares = log_softmax(-(squared + fees) / unit, axis=1)
        fees = fees + unit * (logsumexp(shares, axis=0) - np.log(len(squared) / len(fees)))
    return fees, shares
