"""Which forks of a hierarchy part two types, and which only part two halves of one.

Two groups are two types when they are far apart, by the standard of the whole repertoire, and a gap lies between
them. Distance alone would cut a type that varies widely; a gap alone would part one day's renditions from the next's.
"""

import numpy as np

from napari_vocalclust.arrays import Array
from napari_vocalclust.clustering.hierarchy import Hierarchy

FAR = 0.67
"""The least distance between two types' centres, in root mean square distances of all points from their centre."""
GAP = 5.0
"""The least distance between two types' centres, in standard deviations along the line that joins them."""
FEWEST = 3
"""Fewer points than this are strays, not a type."""
SMALL = 0.04
"""A group with this share of a usual cluster's size must be √2 times as far: it may be one odd sound, repeated."""
MOST_DOUBT = 1.7
"""However small a group is, it need not be more than this many times as far, or rare types would be lost."""
MOST_FORKS = 200
ROUNDS = 3


def rank_forks(points: Array, tree: Hierarchy) -> tuple[Array, int]:
    """The forks worth cutting, the clearest first and none before its parent, and how many of them part types.

    `points` are centred, scaled to a root mean square length of 1, and sorted by `tree.order`.
    """
    left, right = tree.middle - tree.start, tree.stop - tree.middle
    forks = np.flatnonzero(np.minimum(left, right) >= FEWEST)
    sums = np.zeros((len(points) + 1, points.shape[1]))
    np.cumsum(points, axis=0, dtype=float, out=sums[1:])
    lengths = np.einsum("ij,ij->i", points, points, dtype=float)
    squares = np.r_[0, np.cumsum(lengths)]

    def centre_and_error(start: Array, stop: Array) -> tuple[Array, Array]:
        sizes = stop - start
        centres = (sums[stop] - sums[start]) / sizes[:, None]
        return centres, ((squares[stop] - squares[start]) / sizes - (centres**2).sum(axis=1)) / (sizes - 1)

    first, first_error = centre_and_error(tree.start[forks], tree.middle[forks])
    second, second_error = centre_and_error(tree.middle[forks], tree.stop[forks])
    # Two small groups' centres differ by chance alone; take that part away.
    distances = np.sqrt(np.maximum(((first - second) ** 2).sum(axis=1) - first_error - second_error, 0))
    weights = (left * right / np.maximum(left + right, 1))[forks]

    gaps = np.zeros(len(forks))
    for index in np.argsort(-distances / _doubt(weights, SMALL * len(points)))[:MOST_FORKS]:
        start, middle, stop = (edge[forks[index]] for edge in (tree.start, tree.middle, tree.stop))
        gaps[index] = _gap(points[start:stop], lengths[start:stop], middle - start, first[index], second[index])

    # The size of a usual cluster depends on the cut, and the cut on that size: a few rounds settle both.
    own, usual = np.zeros(len(left)), 0.0
    for _ in range(ROUNDS):
        own[forks] = np.minimum(distances / _doubt(weights, SMALL * usual) / FAR, gaps / GAP)
        clarity = tree.passed_up(own)
        cut = forks[clarity[forks] > 1]
        usual = (np.diff(np.r_[0, np.sort(tree.middle[cut]), len(points)]) ** 2).sum() / len(points)
    forks = forks[clarity[forks] > 0]
    return forks[np.lexsort((-forks, -clarity[forks]))][:MOST_FORKS], min(len(cut), MOST_FORKS)


def _doubt(weights: Array, small: float) -> Array:
    return np.minimum(np.sqrt(1 + small / weights), MOST_DOUBT)


def _gap(points: Array, lengths: Array, middle: int, first: Array, second: Array) -> float:
    """Cohen's d along the line between two centres, each point being measured with its own pull on them undone."""
    line = second - first
    places = []
    for rows, centre, inward in ((slice(middle), first, 1), (slice(middle, None), second, -1)):
        along, towards = (points[rows] @ np.array([line, centre], points.dtype).T).T
        pull = (lengths[rows] - 2 * towards + centre @ centre) / (len(along) - 1)
        places.append(along + inward * pull)
    scatter = sum(len(side) * side.var() for side in places) / (len(points) - 2)
    return float(max(places[1].mean() - places[0].mean(), 0) / np.sqrt(scatter + 1e-12))
