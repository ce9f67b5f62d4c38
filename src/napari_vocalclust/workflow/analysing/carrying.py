"""Carrying a person's work from one set of boundaries over to another."""

import numpy as np

from napari_vocalclust.arrays import Array
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.state import FOUND, JUDGED


def reconcile(source: Labeling, found: Segments) -> tuple[Array, Segments]:
    """The ids of the labeling's segments that stay, and the segmenter's that are taken beside them.

    What a person drew, imported or checked stays, and displaces what was found there. Nothing comes back that was
    deleted or rejected. A segment that a person labelled stays if nothing was found in its place.
    """
    project, ids = source.project, source.ids(with_rejected=True)
    own, rejected, checked = project.all_segments[ids], source.are_rejected(ids), source.checked_recordings()
    fixed = np.isin(own.recording, checked) | (project.origins[ids] != FOUND)
    removed = project.all_segments[source.removed_ids()]
    unwanted = _within(found, removed) | _within(found, own[rejected])
    displaced = _meet(found, own[fixed & ~rejected]) | np.isin(found.recording, checked)
    taken = found[~unwanted & ~displaced]
    handled = (
        rejected | source.are_vetted(ids) | (source.decided_by(ids) == JUDGED) | _meet(own, found[displaced | unwanted])
    )
    return ids[fixed | (handled & ~_meet(own, taken))], taken


def same_sounds(a: Segments, b: Segments) -> tuple[Array, Array]:
    """The rows of pairs whose overlap is over half their union; each of `a` has its best partner alone."""
    i, j, common = a.overlaps(b)
    share = common / (a.length[i] + b.length[j] - common)
    order = np.flatnonzero(share > 0.5)[np.argsort(-share[share > 0.5], kind="stable")]
    best = order[np.unique(i[order], return_index=True)[1]]
    return i[best], j[best]


def _within(a: Segments, b: Segments) -> Array:
    """Whether most of each of `a` lies in one of `b`."""
    i, _, common = a.overlaps(b)
    return np.isin(np.arange(len(a)), i[2 * common > a.length[i]])


def _meet(a: Segments, b: Segments) -> Array:
    """Whether each of `a` shares most of the shorter one's length with one of `b`."""
    i, j, common = a.overlaps(b)
    return np.isin(np.arange(len(a)), i[2 * common > np.minimum(a.length[i], b.length[j])])
