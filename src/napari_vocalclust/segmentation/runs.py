"""Runs of frames, as (n, 2) arrays of first and one-past-last frames."""

import numpy as np

from napari_vocalclust.arrays import Array


def runs_of(marked: Array) -> Array:
    return np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)


def lengths(runs: Array) -> Array:
    return runs[:, 1] - runs[:, 0]


def gaps(runs: Array) -> Array:
    return runs[1:, 0] - runs[:-1, 1]


def joined(runs: Array, bridged: Array) -> Array:
    """Make one run of the neighbours around each gap that is `bridged`."""
    return np.delete(runs.ravel(), 2 * np.flatnonzero(bridged)[:, None] + np.arange(1, 3)).reshape(-1, 2)


def tidied(runs: Array, shortest_gap: float, shortest: float) -> Array:
    runs = joined(runs, gaps(runs) < shortest_gap)
    return runs[lengths(runs) >= shortest]


def highest(curve: Array, runs: Array) -> Array:
    """The curve's maximum within each run."""
    return np.maximum.reduceat(np.append(curve, 0), runs.ravel())[::2]


def covered(runs: Array, frames: int) -> Array:
    """The inverse of `runs_of`; the runs may overlap."""
    opened, closed = (np.bincount(edges, minlength=frames + 1)[:frames] for edges in runs.T)
    return np.cumsum(opened - closed) > 0
