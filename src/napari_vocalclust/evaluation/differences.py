"""Differences between two groups of recordings in many measures at once, with intervals that hold for all together.

The recording is the unit. A difference's standard error is cluster-robust, and never less than if renditions were
independent. A few recordings give a poor estimate of how much they differ, so that is shrunk towards what the other
measures of its kind show. How many standard errors count is found by shuffling whole recordings between the groups and
taking the largest t of each shuffle (Westfall and Young's max-T), which allows for skew and for measures that move
together.
"""

from math import comb
from typing import NamedTuple

import numpy as np

from napari_vocalclust.common.arrays import Array

FEWEST = 3
"""The recordings or animals that each side needs."""
SHUFFLES, FEWEST_GROUPINGS = 1000, 200
"""Where fewer groupings exist, Student's t with Bonferroni's correction stands in."""
BORROWED = 16
"""The degrees of freedom that the other measures of a kind count for."""


class Sums(NamedTuple):
    """Three (recordings, measures) arrays."""

    counts: Array
    totals: Array
    squares: Array


class Differences(NamedTuple):
    """The second group's mean less the first's, and half the width of its interval; NaN if there is too little."""

    difference: Array
    margin: Array


def differences(sums: Sums, is_second: Array, kinds: Array, risk: float) -> Differences:
    """The chance that any interval misses the truth is about `risk`. `kinds` numbers each measure's kind."""
    from scipy import stats

    counts, totals, squares = sums
    centre = totals.sum(axis=0) / np.maximum(counts.sum(axis=0), 1e-9)
    totals, squares = totals - centre * counts, squares - 2 * centre * totals + centre**2 * counts
    parts = np.stack([counts > 0, counts, totals, squares, totals**2, totals * counts, counts**2])
    (difference,), (error,) = _compare(parts, is_second[None], kinds)
    if not (tested := np.isfinite(error)).any():
        return Differences(difference, error)
    if (groupings := comb(len(is_second), int(is_second.sum()))) < FEWEST_GROUPINGS:
        freedom = np.maximum(parts[0].sum(axis=0) - 2, 1)
        return Differences(difference, error * stats.t.isf(risk / 2 / tested.sum(), freedom))
    shuffled = np.random.default_rng(0).permuted(np.tile(is_second, (SHUFFLES, 1)), axis=1)
    shuffled = shuffled[(shuffled != is_second).any(axis=1) & (shuffled == is_second).any(axis=1)]
    largest = np.nan_to_num(abs(np.divide(*_compare(parts[..., tested], shuffled, kinds[tested])))).max(axis=1)
    own = max(2 / groupings, 1 / SHUFFLES)  # the chance of the real grouping, or of its mirror image
    critical = np.quantile(largest, 1 - max(risk - own / 2, 0))
    if risk < 3 * own and largest.std() > 1e-6:  # too small a chance to count, so the tail is fitted
        critical = max(critical, stats.gumbel_r.isf(risk, *stats.gumbel_r.fit(largest)))
    return Differences(difference, error * max(critical, stats.norm.isf(risk / 2)))


def _compare(parts: Array, are_second: Array, kinds: Array) -> tuple[Array, Array]:
    """(groupings, measures) of the difference and of its standard error."""
    whole, second = parts.sum(axis=1, keepdims=True), are_second.astype(float) @ parts
    units, count, total, square, total_squared, crossed, count_squared = np.stack([whole - second, second], axis=1)
    is_tested = (units >= FEWEST).all(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = np.where(units > 0, total / count, np.nan)
        robust = (total_squared - 2 * mean * crossed + mean**2 * count_squared) / (count**2 - count_squared)
        # The last term keeps a measure that is constant within each group from looking exact.
        spread = ((square - mean * total).sum(axis=0) + whole[3] / whole[1]) / whole[1]
        if_independent = np.maximum((spread / count).sum(axis=0), 1e-18)
        inflation = np.where(is_tested, robust.sum(axis=0) / if_independent, 0)
        members = (kinds[:, None] == np.unique(kinds)).astype(float)
        usual = (inflation @ members @ members.T) / (is_tested @ members @ members.T)
        freedom = units.min(axis=0) * 2 - 2
        inflation = (freedom * inflation + BORROWED * usual) / (freedom + BORROWED)
    return mean[1] - mean[0], np.where(is_tested, np.sqrt(if_independent * np.maximum(inflation, 1)), np.nan)


def between_animals(first: Array, second: Array | None, risk: float) -> tuple[float, float]:
    """A difference and its margin: by Welch's test between two groups of animals, or of each animal's own change."""
    from scipy import stats

    difference = first.mean() if second is None else second.mean() - first.mean()
    sides = [first] if second is None else [first, second]
    if min(map(len, sides)) < FEWEST or max(side.std() for side in sides) <= 1e-9 * abs(difference):
        return difference, np.nan
    test = stats.ttest_1samp(first, 0) if second is None else stats.ttest_ind(second, first, equal_var=False)
    return difference, test.confidence_interval(1 - risk).high - difference
