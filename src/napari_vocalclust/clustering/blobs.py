"""The paper's blobs, and choosing their radius and threshold."""

from bisect import bisect_left
from itertools import product

import numpy as np

from napari_vocalclust.arrays import Array
from napari_vocalclust.clustering.landscape import Landscape
from napari_vocalclust.components import sample_rows

TUNING_POINTS = 4000
RADII = np.geomspace(0.006, 0.12, 10)
"""The radii tried, as shares of the points' extent."""
THRESHOLDS = np.geomspace(0.025, 0.8, 6)
"""The thresholds tried, as shares of the median height."""


def find_blobs(points: Array, radius: float, threshold: float) -> Array:
    """A blob number per point, from 0 for the largest blob; -1 outside.

    The height at a place is the number of points within `radius`, and a blob is a connected region that is
    strictly higher than `threshold`.
    """
    return Landscape(points, radius).blobs(threshold)


def stable_settings(points: Array) -> tuple[float, int]:
    """The radius and threshold whose blobs change least when either is changed."""
    sample = points[sample_rows(len(points), TUNING_POINTS)]
    if len(sample) == 0:
        return 1.0, 0
    # Percentiles, so that a far outlier does not set the scale.
    extent = np.ptp(np.percentile(sample, [1, 99], axis=0), axis=0).max() or 1.0
    settings, blobs = {}, {}
    for row, radius in enumerate(RADII * extent):
        landscape = Landscape(sample, radius)
        for column, threshold in enumerate(np.maximum(THRESHOLDS * np.median(landscape.heights()), 1)):
            settings[row, column] = float(radius), int(threshold * len(points) / len(sample))
            blobs[row, column] = landscape.blobs(threshold)

    def stability(at: tuple[int, int]) -> float:
        around = [(at[0] + down, at[1] + across) for down, across in product((-1, 0, 1), repeat=2)]
        agreement = np.mean([_agreement(blobs[at], blobs[other]) for other in around if other in blobs])
        return float(agreement * _variety(blobs[at]))

    return settings[max(settings, key=stability)]


def grow_blob(landscape: Landscape, members: Array, threshold: float) -> int:
    """The lowest threshold at which the blob of the points `members` still touches no other of today's blobs.

    Specks that lie wholly within a radius of the blob are its own ragged edge, and do not stop it.
    """
    from scipy.spatial import KDTree

    blobs = landscape.blobs(threshold)
    distances = KDTree(landscape.points[members]).query(landscape.points, distance_upper_bound=landscape.radius)[0]
    others = np.isin(blobs, blobs[np.isinf(distances)]) & (blobs >= 0)

    def apart(lower: int) -> bool:
        grown = landscape.blobs(lower)
        return not (grown[others] == grown[members[0]]).any()

    return bisect_left(range(int(threshold)), True, key=apart)


def _agreement(first: Array, second: Array) -> float:
    """How far each point keeps its companions from one set of blobs to the other, from 0 to 1."""
    inside = (first >= 0) & (second >= 0)
    _, pair, together = np.unique((first * len(first) + second)[inside], return_inverse=True, return_counts=True)
    sizes = sum(np.bincount(blobs + 1)[blobs[inside] + 1] for blobs in (first, second))
    return float(np.sum(together[pair] / (sizes - together[pair])) / len(first))


def _variety(blobs: Array) -> float:
    """One blob that holds everything is stable too, but tells nothing, so it counts for less."""
    sizes = np.bincount(blobs[blobs >= 0])
    return min(0.5 + 2 * float(sizes.sum() - sizes.max(initial=0)) / len(blobs), 1)
