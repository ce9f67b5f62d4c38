"""Matching in time: `Segments` of one project, or tables of `recording` (a number), `onset_s` and `offset_s`."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import maximum_bipartite_matching

from napari_vocalclust.audio.segments import Segments, overlapping
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import VocalclustError

MICROSECOND = 1e-6
SILENT = -1


def pair_segments(a: pd.DataFrame, b: pd.DataFrame, tolerance_s: float) -> tuple[Array, Array]:
    """Rows of `a` and of `b` whose edges both lie within the tolerance: as many pairs as possible, one to one."""
    reach = round(tolerance_s / MICROSECOND)
    ours, theirs = _on_one_axis(a, b, MICROSECOND, reach)
    our_order, their_order = (np.lexsort(edges.T[::-1]) for edges in (ours, theirs))
    ours, theirs = ours[our_order], theirs[their_order]
    row, column, _ = overlapping(ours[:, :1] + [-reach, reach + 1], theirs[:, :1] + [0, 1])
    close = abs(ours[row, 1] - theirs[column, 1]) <= reach
    candidates = sparse.csr_array((np.ones(close.sum()), (row[close], column[close])), (len(a), len(b)))
    partner = maximum_bipartite_matching(candidates, perm_type="column")
    return our_order[partner >= 0], their_order[partner[partner >= 0]]


def overlay(a: pd.DataFrame, b: pd.DataFrame, bin_s: float) -> tuple[Array, Array, Array]:
    """Runs of time bins that at least one table marks: the row of `a`, the row of `b` (or `SILENT`), and the length.

    Runs end only at segments' edges, so the cost follows the segments and not the hours recorded.
    A segment holds the bins whose centres it covers. Where a table's own segments overlap, the later start wins.
    """
    ours, theirs = _on_one_axis(a, b, bin_s, 0)
    cuts = np.unique(np.concatenate([ours, theirs]))
    row_a, row_b = _owners(a, ours, cuts), _owners(b, theirs, cuts)
    marked = (row_a != SILENT) | (row_b != SILENT)
    return row_a[marked], row_b[marked], np.diff(cuts)[marked]


def counterparts(a: pd.DataFrame, b: pd.DataFrame) -> Array:
    """For each row of `a`, the row of `b` that covers most of it, or `SILENT` if silence does."""
    ours, theirs = _on_one_axis(a, b, MICROSECOND, 0)
    i, j, common = overlapping(ours, theirs)
    silence, found = np.diff(ours).ravel() - np.bincount(i, common, len(a)), np.full(len(a), SILENT)
    best = np.flatnonzero(common >= silence[i])
    best = best[np.argsort(common[best], kind="stable")]
    found[i[best]] = j[best]
    return found


def meetings(a: Segments, b: Segments) -> tuple[Array, Array, Array]:
    """The rows of pairs that share over half of the shorter one, and how much. Both have the same recordings."""
    origin = np.cumsum([0, *(recording.frames for recording in a.recordings)])
    i, j, common = overlapping(*(np.c_[side.start, side.stop] + origin[side.recording, None] for side in (a, b)))
    meet = 2 * common > np.minimum(a.length[i], b.length[j])
    return i[meet], j[meet], common[meet]


def meet(a: Segments, b: Segments) -> Array:
    """Whether each of `a` has one of those `meetings`."""
    return np.isin(np.arange(len(a)), meetings(a, b)[0])


def same_sounds(a: Segments, b: Segments) -> tuple[Array, Array]:
    """The rows of pairs that overlap by over half their union, or that meet only each other. One for each of `a`."""
    i, j, common = meetings(a, b)
    share = common / (a.length[i] + b.length[j] - common)
    same = np.flatnonzero((share > 0.5) | ((np.bincount(i)[i] == 1) & (np.bincount(j)[j] == 1)))
    same = same[np.argsort(-share[same], kind="stable")]
    best = same[np.unique(i[same], return_index=True)[1]]
    return i[best], j[best]


def _on_one_axis(a: pd.DataFrame, b: pd.DataFrame, step_s: float, gap: int) -> tuple[Array, Array]:
    """Both tables' edges in whole steps, with the recordings laid one after another, more than `gap` apart."""
    both = pd.concat([a, b])
    steps = np.ceil(np.round(both[["onset_s", "offset_s"]].to_numpy(float) / step_s, 6) - 0.5)
    recording = both["recording"].to_numpy(np.int64)[:, None]
    span = steps.max(initial=0) - steps.min(initial=0) + gap + 1
    if not span * (recording.max(initial=0) + 1) < 2**62:
        raise VocalclustError("These times are too large to compare. Check that they are in seconds.")
    edges = steps.astype(np.int64) + recording * int(span)
    return edges[: len(a)], edges[len(a) :]


def _owners(table: pd.DataFrame, edges: Array, cuts: Array) -> Array:
    owners = np.full(max(len(cuts) - 1, 0), SILENT)
    order = np.lexsort((-table["offset_s"], table["onset_s"]))
    for row, (first, last) in zip(order.tolist(), np.searchsorted(cuts, edges[order]).tolist(), strict=True):
        owners[first:last] = row
    return owners
