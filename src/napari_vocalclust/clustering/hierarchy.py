"""An average-linkage tree over any number of rows, and which of its splits part two types.

Two groups are two types when a gap lies between them, and they are far apart by this animal's own standard.
Distance alone would cut a type that varies widely; a gap alone would part one day's renditions from the next's.
"""

from dataclasses import dataclass

import numpy as np

from napari_vocalclust.clustering.neighbours import nearest
from napari_vocalclust.common.arrays import Array, pair_distances, sample_rows

MOST_LINKED = 2500
"""Linkage is quadratic. Beyond this many rows it links a sample, and each other row follows its nearest one."""
STRANGERS = 500
"""Places in the sample for rows unlike the rest of it, which is where rare types are."""

GAP = 5.0
"""The least distance between two types' centres, in standard deviations along the line that joins them."""
WIDEST_GAP, ISLAND = 9.0, 24
"""A wider gap, up to the first, makes up for distance; half as much where a side has just that many renditions."""
COPY = 0.15
"""Points this near each other are one rendition heard twice, and no evidence of an island."""
SPREADS = 0.25, 0.5
"""A type's spread, as a share of the repertoire's. Tighter clusters are copies, and wider ones hold several types."""
FEWEST = 3
"""Fewer points than this are strays, not a type."""
SMALL = 0.02
"""A group with this share of a usual cluster's size must be √2 times as far: it may be one odd sound, repeated."""
MOST_DOUBT = 1.7
"""However small a group is, it need not be more than this many times as far, or rare types would be lost."""
UNSORTED, FEWEST_GRADED = 0.72, 30
"""Clusters with this share of the repertoire's spread have not sorted it, if it has enough sounds to tell."""
NARROW_GAP = 2.5
"""In an unsorted repertoire, the gap at which the sounds at least thin out."""
MOST_SPLITS = 200
ROUNDS = 2


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """Splits are listed children first. Split i parts `order[start[i]:middle[i]]` from `order[middle[i]:stop[i]]`."""

    order: Array
    start: Array
    middle: Array
    stop: Array
    children: Array
    """(splits, 2): the split on each side, or -1 where that side is not divided further."""

    def passed_up(self, values: Array) -> Array:
        """For each split, the largest value at or below it."""
        largest = [*values.tolist(), -np.inf]
        for split, (left, right) in enumerate(self.children.tolist()):
            largest[split] = max(largest[split], largest[left], largest[right])
        return np.array(largest[:-1])


def link(points: Array, seed: int) -> Hierarchy:
    """The tree of two or more centred points."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    sample, leaders = _sample(points, seed)
    merges = linkage(pair_distances(points[sample]), "average")
    nodes, leaves = merges[:, :2].astype(int), leaves_list(merges)

    sizes, starts = np.zeros((2, 2 * len(sample) - 1), int)
    sizes[: len(sample)] = np.bincount(leaders, minlength=len(sample))
    starts[leaves] = np.cumsum(sizes[leaves]) - sizes[leaves]
    for node, (left, right) in enumerate(nodes.tolist(), len(sample)):
        sizes[node], starts[node] = sizes[left] + sizes[right], starts[left]
    left, right = nodes.T
    order = np.argsort(starts[leaders], kind="stable")
    return Hierarchy(
        order, starts[left], starts[right], starts[right] + sizes[right], np.maximum(nodes - len(sample), -1)
    )


def _sample(points: Array, seed: int) -> tuple[Array, Array]:
    """The rows to link, and for every row the index of its nearest among them."""
    if len(points) <= MOST_LINKED:
        return np.arange(len(points)), np.arange(len(points))
    usual = sample_rows(len(points), MOST_LINKED - STRANGERS, seed)
    leaders, distances = (column.ravel() for column in nearest(points[usual], points, 1))
    strangers = np.argsort(-distances, kind="stable")[:STRANGERS]
    others, other_distances = (column.ravel() for column in nearest(points[strangers], points, 1))
    return np.concatenate([usual, strangers]), np.where(other_distances < distances, len(usual) + others, leaders)


def rank_splits(points: Array, tree: Hierarchy, loosely: bool) -> tuple[Array, int, bool]:
    """The splits worth cutting, the clearest first and none before its parent, and how many of them to cut.

    The last value is whether clear gaps leave it unsorted. With `loosely`, such a one is cut at narrow gaps too.
    `points` are centred, scaled to a root mean square length of 1, and sorted by `tree.order`.
    """
    left, right = tree.middle - tree.start, tree.stop - tree.middle
    splits = np.flatnonzero(np.minimum(left, right) >= FEWEST)
    sums = np.zeros((len(points) + 1, points.shape[1]))
    np.cumsum(points, axis=0, dtype=float, out=sums[1:])
    lengths = np.einsum("ij,ij->i", points, points, dtype=float)
    squares = np.r_[0, np.cumsum(lengths)]

    def centre_and_error(start: Array, stop: Array) -> tuple[Array, Array]:
        sizes = stop - start
        centres = (sums[stop] - sums[start]) / sizes[:, None]
        return centres, ((squares[stop] - squares[start]) / sizes - (centres**2).sum(axis=1)) / (sizes - 1)

    first, first_error = centre_and_error(tree.start[splits], tree.middle[splits])
    second, second_error = centre_and_error(tree.middle[splits], tree.stop[splits])
    # Two small groups' centres differ by chance alone; take that part away.
    distances = np.sqrt(np.maximum(((first - second) ** 2).sum(axis=1) - first_error - second_error, 0))
    weights = (left * right / np.maximum(left + right, 1))[splits]

    gaps = np.zeros(len(splits))
    for index in np.argsort(-distances / _doubt(weights, SMALL * len(points)))[:MOST_SPLITS]:
        start, middle, stop = (edge[splits[index]] for edge in (tree.start, tree.middle, tree.stop))
        gaps[index] = _gap(points[start:stop], lengths[start:stop], middle - start, first[index], second[index])

    new = np.r_[0, 1, 1 + np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1) > COPY)]
    fewest = np.minimum(new[tree.middle] - new[tree.start], new[tree.stop] - new[tree.middle])[splits]
    weights = np.where(fewest < FEWEST, 1e-9, weights)  # one odd sound, repeated

    def islands(gap: float) -> Array:
        return (np.clip(gaps, gap, WIDEST_GAP) / gap) ** (fewest / (fewest + ISLAND))

    def cut_by(nearness: Array, gap: float) -> tuple[Array, Array, float, float]:
        """Each split's clarity, those that are cut, and the size and spread of a usual cluster."""
        own = np.zeros(len(left))
        own[splits] = np.minimum(distances / nearness, gaps / gap)
        clarity = tree.passed_up(own)
        cut = splits[clarity[splits] > 1]
        edges = np.r_[0, np.sort(tree.middle[cut]), len(points)]
        sizes, errors = np.diff(edges), centre_and_error(edges[:-1], edges[1:])[1]
        return clarity, cut, np.average(sizes, weights=sizes), np.average(errors * sizes, weights=sizes).clip(0) ** 0.5

    # A cautious cut shows how large and how wide a usual cluster is. "Far" is then the geometric mean of that spread
    # and the whole repertoire's, which is 1.
    usual, spread = 0.0, SPREADS[1]
    for _ in range(ROUNDS):
        *_, usual, spread = cut_by(_doubt(weights, SMALL * usual) * np.sqrt(SPREADS[1]), GAP)
    far = _doubt(weights, SMALL * usual) * np.sqrt(np.clip(spread, *SPREADS))
    clarity, cut, _, spread = cut_by(far / islands(GAP), GAP)
    unsorted = bool(spread > UNSORTED and len(points) >= FEWEST_GRADED)
    if unsorted and loosely:
        clarity, cut, *_ = cut_by(far / islands(NARROW_GAP), NARROW_GAP)
    splits = splits[clarity[splits] > 0]
    return splits[np.lexsort((-splits, -clarity[splits]))][:MOST_SPLITS], min(len(cut), MOST_SPLITS), unsorted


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
