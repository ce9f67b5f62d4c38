"""The paper's blobs: regions where a disk of unit height around each point sums to more than a threshold.

Heights are kept as steps along the rows of a lattice, and only where there are points, so the cost depends on
neither the scale of the coordinates nor how small the radius is beside them.
"""

from bisect import bisect_left
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from napari_vocalclust.common.arrays import Array, by_size, sample_rows
from napari_vocalclust.common.errors import VocalclustError

STEP_BUDGET = 400_000
"""Steps that a slider can afford. Fewer points get a finer lattice."""
CELLS_PER_RADIUS = (6, 256)
IMAGE_SIDE = 400

TUNING_POINTS = 4000
RADII = np.geomspace(0.006, 0.12, 10)
"""The radii tried, as shares of the points' extent."""
THRESHOLDS = np.geomspace(0.025, 0.8, 6)
"""The thresholds tried, as shares of the median height."""


@dataclass(frozen=True)
class DensityImage:
    heights: Array
    """Axis 0 runs along the points' first coordinate, as in napari."""
    origin: Array
    """The centre of pixel (0, 0)."""
    pixel: float

    def outlines(self, threshold: float) -> list[Array]:
        """Closed (n, 2) paths around whatever is higher than `threshold`, in the points' coordinates."""
        from contourpy import contour_generator

        paths = contour_generator(z=self.heights).lines(np.floor(threshold) + 0.5)
        return [self.origin + self.pixel * np.asarray(path)[:, ::-1] for path in paths]


class _Axis:
    """Turns one coordinate into lattice cells, leaving out the empty stretches that no disk reaches across."""

    def __init__(self, values: Array, radius: float, reach: int) -> None:
        ordered = np.sort(values) if len(values) else np.zeros(1)
        breaks = np.flatnonzero(np.diff(ordered) > 4 * radius)
        self._firsts, lasts = ordered[np.r_[0, breaks + 1]], ordered[np.r_[breaks, -1]]
        self._borders = (lasts[:-1] + self._firsts[1:]) / 2
        self._cell, self._margin = radius / reach, reach + 2
        self._lengths = np.rint((lasts - self._firsts) / self._cell) + 2 * self._margin + 1
        self._offsets = np.cumsum(self._lengths) - self._lengths
        self.size = int(self._lengths.sum())

    def cells(self, values: Array) -> Array:
        stretch = np.searchsorted(self._borders, values)
        within = np.rint((values - self._firsts[stretch]) / self._cell) + self._margin
        return (self._offsets[stretch] + np.clip(within, 0, self._lengths[stretch] - 1)).astype(np.int64)


class Density:
    """The height at a place is the number of points within `radius` of it. Build one per radius."""

    def __init__(self, points: Array, radius: float) -> None:
        self.points, self.radius = _checked(points), float(radius)
        if not 0 < radius < np.inf:
            raise VocalclustError(f"The radius is {radius}; it must be above zero.")
        reach = int(np.clip(STEP_BUDGET // (4 * len(self.points) + 1), *CELLS_PER_RADIUS))
        self._rows, self._columns = (_Axis(values, radius, reach) for values in self.points.T)
        self._cells, self._cell_of_point, counts = np.unique(
            self._keys(*self.points.T), return_inverse=True, return_counts=True
        )
        rows = np.arange(-reach, reach + 1)
        half_chords = np.sqrt(reach**2 - rows**2).astype(np.int64)
        edges = rows * self._columns.size + np.stack([-half_chords, half_chords + 1])
        self._steps, self._heights = _sum_steps(edges[:, :, None] + self._cells, counts)

    def heights(self) -> Array:
        """The height at each point, which counts the point itself."""
        return self._height_at(self._cells)[self._cell_of_point]

    def blobs(self, threshold: float) -> Array:
        """A number per point, from 0 for the blob with the most points; -1 outside."""
        return by_size(self._regions(threshold, self._cells)[self._cell_of_point])

    def members_at(self, position: Array, threshold: float) -> Array:
        """The rows of the points in the blob at `position`; none if there is no blob."""
        regions = self._regions(threshold, np.append(self._cells, self._keys(*np.asarray(position, float))))
        return np.flatnonzero((regions[self._cell_of_point] == regions[-1]) & (regions[-1] >= 0))

    def image(self) -> DensityImage:
        corners = self.points if len(self.points) else np.zeros((1, 2))
        low, high = np.array([(values.min(), values.max()) for values in corners.T]).T
        pixel = ((high - low).max() + 2 * self.radius) / IMAGE_SIDE
        margin = 1.25 * self.radius + pixel
        rows, columns = (np.arange(a - margin, b + margin + pixel, pixel) for a, b in zip(low, high, strict=True))
        return DensityImage(self._height_at(self._keys(rows[:, None], columns)), low - margin, pixel)

    def _keys(self, first: Array, second: Array) -> Array:
        return self._rows.cells(first) * self._columns.size + self._columns.cells(second)

    def _height_at(self, keys: Array) -> Array:
        return self._heights[np.searchsorted(self._steps, keys, "right")]

    def _regions(self, threshold: float, keys: Array) -> Array:
        """For each lattice cell in `keys`, the connected region above `threshold` that it is in, or -1."""
        if not threshold >= 0:
            raise VocalclustError(f"The threshold is {threshold}; it must be zero or more.")
        crossings = self._steps[np.diff(self._heights > threshold)]
        starts, stops = crossings[::2], crossings[1::2]
        # A run touches a consecutive range of the next row's runs.
        first = np.searchsorted(stops, starts + self._columns.size, "left")
        counts = np.searchsorted(starts, stops + self._columns.size, "right") - first
        bounds = np.r_[0, np.cumsum(counts)]
        touched = np.arange(bounds[-1]) + np.repeat(first - bounds[:-1], counts)
        touching = sparse.csr_array((np.ones(len(touched)), touched, bounds), (len(starts), len(starts)))
        region_after = np.full(len(crossings) + 1, -1)
        region_after[1::2] = connected_components(touching, directed=False)[1]
        return region_after[np.searchsorted(crossings, keys, "right")]


def _sum_steps(edges: Array, counts: Array) -> tuple[Array, Array]:
    """Where the height changes, and its value before the first step and after each.

    `edges` is (rising or falling, disk row, occupied cell), and `counts` the points in each cell.
    """
    order = np.argsort(edges, axis=None, kind="stable")
    steps = edges.ravel()[order]
    changes = np.broadcast_to(np.array([[[1]], [[-1]]], np.int32) * counts.astype(np.int32), edges.shape)
    heights = np.cumsum(changes.ravel()[order], dtype=np.int32)
    last = np.flatnonzero(np.diff(steps, append=-1))
    return steps[last], np.append(np.int32(0), heights[last])


def _checked(points: Array) -> Array:
    points = np.asarray(points, float)
    if len(points) == 0:
        return np.empty((0, 2))
    if points.ndim != 2 or points.shape[1] != 2 or not np.isfinite(points).all():
        raise VocalclustError("Blobs need points in a plane: a row of two finite numbers for each.")
    return points


def find_blobs(points: Array, radius: float, threshold: float) -> Array:
    """A blob number per point, from 0 for the largest blob; -1 outside.

    Args:
        points: A row of two coordinates for each.
        radius: The height at a place is the number of points within this distance.
        threshold: A blob is a connected region that is strictly higher than this.
    """
    return Density(points, radius).blobs(threshold)


def stable_settings(points: Array) -> tuple[float, int]:
    """The radius and threshold whose blobs change least when either is changed."""
    sample = points[sample_rows(len(points), TUNING_POINTS)]
    if len(sample) == 0:
        return 1.0, 0
    # Percentiles, so that a far outlier does not set the scale.
    extent = np.ptp(np.percentile(sample, [1, 99], axis=0), axis=0).max() or 1.0
    settings, blobs = {}, {}
    for row, radius in enumerate(RADII * extent):
        density = Density(sample, radius)
        for column, threshold in enumerate(np.maximum(THRESHOLDS * np.median(density.heights()), 1)):
            settings[row, column] = float(radius), int(threshold * len(points) / len(sample))
            blobs[row, column] = density.blobs(threshold)

    def stability(at: tuple[int, int]) -> float:
        around = [(at[0] + down, at[1] + across) for down, across in product((-1, 0, 1), repeat=2)]
        agreement = np.mean([_agreement(blobs[at], blobs[other]) for other in around if other in blobs])
        return float(agreement * _variety(blobs[at]))

    return settings[max(settings, key=stability)]


def grow_blob(density: Density, members: Array, threshold: float) -> int:
    """The lowest threshold at which the blob of the points `members` still touches no other of today's blobs.

    Specks that lie wholly within a radius of the blob are its own ragged edge, and do not stop it.
    """
    from scipy.spatial import KDTree

    blobs = density.blobs(threshold)
    distances = KDTree(density.points[members]).query(density.points, distance_upper_bound=density.radius)[0]
    others = np.isin(blobs, blobs[np.isinf(distances)]) & (blobs >= 0)

    def apart(lower: int) -> bool:
        grown = density.blobs(lower)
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
