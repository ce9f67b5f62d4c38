"""An average-linkage tree over any number of rows, in which every branch is one run of the sorted rows."""

from dataclasses import dataclass

import numpy as np

from napari_vocalclust.arrays import Array
from napari_vocalclust.clustering.neighbours import nearest, squared_distances
from napari_vocalclust.components import sample_rows

MOST_LINKED = 2500
"""Linkage is quadratic. Beyond this many rows it links a sample, and each other row follows its nearest one."""
STRANGERS = 500
"""Places in the sample for rows unlike the rest of it, which is where rare types are."""


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """Forks are listed children first. Fork i parts `order[start[i]:middle[i]]` from `order[middle[i]:stop[i]]`."""

    order: Array
    start: Array
    middle: Array
    stop: Array
    children: Array
    """(forks, 2): the fork on each side, or -1 where that side is not divided further."""

    def passed_up(self, values: Array) -> Array:
        """For each fork, the largest value at or below it."""
        largest = [*values.tolist(), -np.inf]
        for fork, (left, right) in enumerate(self.children.tolist()):
            largest[fork] = max(largest[fork], largest[left], largest[right])
        return np.array(largest[:-1])


def link(points: Array, seed: int) -> Hierarchy:
    """The tree of two or more centred points."""
    from scipy.cluster.hierarchy import leaves_list, linkage
    from scipy.spatial.distance import squareform

    sample, leaders = _sample(points, seed)
    distances = squareform(squared_distances(points[sample], points[sample]), checks=False)
    merges = linkage(np.sqrt(distances), "average")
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
