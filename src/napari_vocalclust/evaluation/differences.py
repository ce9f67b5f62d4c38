"""Differences between two groups of recordings in many measures at once, with intervals that hold for all together.

The recording is the unit. A difference's standard error is cluster-robust, and never less than if renditions were
independent. How many standard errors count is found by shuffling whole recordings between the groups, and taking the
largest t of each shuffle (Westfall and Young's max-T), which allows for skew and for measures that move together.
"""

from math import comb
from typing import NamedTuple

import numpy as np

from napari_vocalclust.common.arrays import Array

FEWEST = 3
"""The recordings or animals that each side needs."""
SHUFFLES, FEWEST_SHUFFLES = 1000, 100
"""Where fewer groupings exist, Student's t with Bonferroni's correction stands in."""


class Sums(NamedTuple):
    """Three (recordings, measures) arrays."""

    counts: Array
    totals: Array
    squares: Array


class Differences(NamedTuple):
    """The second group's mean less the first's, and half the width of its interval; NaN if there is too little."""

    difference: Array
    margin: Array


def differences(sums: Sums, is_second: Array, families: Array, risk: float) -> Differences:
    """In each of the `families` of measures, the chance that any interval misses the truth is about `risk`."""
    from scipy import stats

    counts, totals, squares = sums
    centre = totals.sum(axis=0) / np.maximum(counts.sum(axis=0), 1e-9)
    totals, squares = totals - centre * counts, squares - 2 * centre * totals + centre**2 * counts
    parts = np.stack([counts > 0, counts, totals, squares, totals**2, totals * counts, counts**2])
    (difference,), (error,) = _compare(parts, is_second[None])
    shuffled = np.random.default_rng(0).permuted(np.tile(is_second, (SHUFFLES, 1)), axis=1)
    shuffled = shuffled[(shuffled != is_second).any(axis=1) & (shuffled == is_second).any(axis=1)]
    critical, is_enough = np.full(len(error), np.nan), comb(len(is_second), int(is_second.sum())) >= 2 * FEWEST_SHUFFLES
    for family in np.unique(families[np.isfinite(error)]):
        tested = (families == family) & np.isfinite(error)
        critical[tested] = stats.t.isf(risk / 2 / tested.sum(), parts[0][:, tested].sum(axis=0) - 2)
        if is_enough:
            largest = np.nan_to_num(abs(np.divide(*_compare(parts[..., tested], shuffled)))).max(axis=1)
            # The fitted tail reaches chances that are too small to count among the shuffles.
            tail = stats.gumbel_r.isf(risk, *stats.gumbel_r.fit(largest)) if largest.std() > 1e-6 else 0
            critical[tested] = max(tail, np.quantile(largest, 1 - risk), stats.norm.isf(risk / 2))
    return Differences(difference, critical * error)


def _compare(parts: Array, are_second: Array) -> tuple[Array, Array]:
    """(groupings, measures) of the difference and of its standard error."""
    whole, second = parts.sum(axis=1, keepdims=True), are_second.astype(float) @ parts
    units, count, total, square, total_squared, crossed, count_squared = np.stack([whole - second, second], axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = np.where(units > 0, total / count, np.nan)
        robust = (total_squared - 2 * mean * crossed + mean**2 * count_squared) / (count**2 - count_squared)
        # The last term keeps a measure that is constant within each group from looking exact.
        spread = ((square - mean * total).sum(axis=0) + whole[3] / whole[1]) / whole[1]
        variance = np.maximum(robust.sum(axis=0), (spread / count).sum(axis=0))
    return mean[1] - mean[0], np.where((units >= FEWEST).all(axis=0), np.sqrt(np.maximum(variance, 1e-18)), np.nan)


def between_animals(first: Array, second: Array | None, risk: float) -> tuple[float, float]:
    """A difference and its margin: by Welch's test between two groups of animals, or of each animal's own change."""
    from scipy import stats

    difference = first.mean() if second is None else second.mean() - first.mean()
    sides = [first] if second is None else [first, second]
    if min(map(len, sides)) < FEWEST or max(side.std() for side in sides) <= 1e-9 * abs(difference):
        return difference, np.nan
    test = stats.ttest_1samp(first, 0) if second is None else stats.ttest_ind(second, first, equal_var=False)
    return difference, test.confidence_interval(1 - risk).high - difference
