"""Where templates' matches disagree with the segments, and what should be there instead. Edges count columns."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from napari_vocalclust.audio.band import Scale
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments, overlapping
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.segmentation.blocks import POOLED, covered, gaps, lengths, runs_of
from napari_vocalclust.segmentation.syllables import PICKUP_FRAMES, PICKUP_GAP_FRAMES
from napari_vocalclust.segmentation.templates import Spectrograms, Template, spans

FEWEST_COLUMNS = 5
"""A shorter sound that no known type explains is a click."""
WEAKEST, MISFIT_PER_COLUMN = 0.15, 0.025
"""A missed rendition has at least this share of its type's strength. The shorter it is, the better it must fit."""
AS_LOUD = 0.6
"""With this share of the usual strength it may misfit twice as much, or a trill would lose some of its clicks."""
COVER, LOUD = 0.85, 0.3
"""Matches replace segments if they hold that share of the energy, and miss no stretch with that share of the power."""
SEAM_COLUMNS, SEAM_DIP, SEAM_CHANGE = 3, 0.6, 0.05
"""At a seam the energy dips to that share of its sides', or their spectra differ by that share of it."""
EDGE_SHARE, EDGE_COLUMNS = 0.25, 2
"""Edges that lie within either of these of a match's stay, since renditions do vary in length."""


class Change(NamedTuple):
    recording: int
    old: Array
    """The rows of the segments that go."""
    new: Array
    """The (n, 2) start and stop samples of those that come."""
    templates: Array
    """Each new one's template, or -1 for what is left of an old one."""


def added_by(found: Sequence[Change], recordings: Sequence[Recording]) -> tuple[Segments, Array, Array]:
    """The new segments, and for each its change's number and its template."""
    rows = [
        (c.recording, *edges, n, t) for n, c in enumerate(found) for edges, t in zip(c.new, c.templates, strict=True)
    ]
    recording, start, stop, number, template = np.array(rows, np.int64).reshape(-1, 5).T
    return Segments(recordings, recording, start, stop), number, template


def mended(segments: Segments, found: Sequence[Change]) -> Segments:
    """The segments after those changes, in time order."""
    staying = np.setdiff1d(np.arange(len(segments)), [row for change in found for row in change.old])
    segments = segments[staying].followed_by(added_by(found, segments.recordings)[0].with_bands_of(segments))
    return segments[segments.time_order()]


def alike_pairs(a: Array, b: Array, share: float) -> tuple[Array, Array]:
    """The rows of the (n, 2) edges `a` and `b` that overlap by over that share of their union."""
    i, j, common = overlapping(a, b)
    alike = common > share * (lengths(a)[i] + lengths(b)[j] - common)
    return i[alike], j[alike]


def agree(a: Array, b: Array, share: float = 0.5) -> Array:
    """Whether each of `a` is in one of those pairs."""
    return np.isin(np.arange(len(a)), alike_pairs(a, b, share)[0])


def usable(matches: Array, templates: Sequence[Template], edges: Array) -> Array:
    """Whether each match may change anything. One that lies where no segment does must be more convincing."""
    facts = np.reshape([(t.trusted, t.strength, t.least_fit) for t in templates], (-1, 3))
    trusted, strength, least = facts[matches["template"]].T
    i, _, common = overlapping(spans(matches), edges)
    length = matches["stop"] - matches["start"]
    known = 2 * np.bincount(i, common, len(matches)) > length
    allowed = MISFIT_PER_COLUMN * length * (1 + (matches["strength"] > AS_LOUD * strength))
    convincing = (matches["strength"] > WEAKEST * strength) & (matches["fit"] > least.clip(1 - allowed))
    following = np.append(edges[:, 0], np.inf)[np.searchsorted(edges[:, 0], matches["start"], "right")]
    pickup = (POOLED * length <= PICKUP_FRAMES) & (POOLED * (following - matches["stop"]) <= PICKUP_GAP_FRAMES)
    return (trusted > 0) & (known | (convincing & ~pickup))


def changes(
    spectrograms: Spectrograms,
    recording: Recording,
    place: int,
    rows: Array,
    edges: Array,
    matches: Array,
    keep_rest: bool = False,
) -> Iterator[Change]:
    """Each run of overlapping segments and matches in which they disagree. `rows` and `edges` are the segments'.

    With `keep_rest`, sound that the matches do not cover becomes a segment of its own, and so forbids no change.
    """
    if not len(matches):
        return
    both = np.r_[edges, spans(matches)]
    cores = both + np.minimum(0.15 * lengths(both), EDGE_COLUMNS)[:, None] * [1, -1]
    order = np.argsort(cores[:, 0], kind="stable")
    apart = cores[order[1:], 0] >= np.maximum.accumulate(cores[order[:-1], 1])
    firsts = np.flatnonzero(np.r_[True, apart])
    lasts = np.r_[firsts[1:], len(both)]
    # Nearly all runs are one segment and its match, and are passed over here at once.
    segment, match = np.sort(order[np.c_[firsts, lasts - 1]]).T
    is_pair = (lasts - firsts == 2) & (segment < len(edges)) & (match >= len(edges))
    settled = is_pair & _alike(both[segment], both[match])
    starts = np.r_[np.minimum.reduceat(both[order, 0], firsts), np.inf]
    step, limit, done = spectrograms.samples_per_column(recording), 0.0, 0
    for number in np.flatnonzero(~settled).tolist():
        limit, done = max(limit, both[segment[done:number], 1].max(initial=0)), number + 1
        group = np.sort(order[firsts[number] : lasts[number]])
        here, there = group[group < len(edges)], group[group >= len(edges)]
        old, new, templates = both[here], both[there], matches["template"][there - len(edges)]
        if len(new) and not (len(old) == len(new) and _alike(old, new).all()):
            rest, whole = _uncovered(spectrograms, recording, old, new)
            if whole or keep_rest:
                new, templates = np.r_[new, rest], np.r_[templates, np.full(len(rest), -1)]
                new, templates = new[at := np.argsort(new[:, 0])], templates[at]
                new[:, 1] = np.minimum(new[:, 1], np.r_[new[1:, 0], starts[number + 1]])
                samples = np.round(new.clip(limit) * step).clip(0, recording.frames).astype(np.int64)
                if _within_limits(spectrograms.scale, samples * 1000 / recording.rate):
                    yield Change(place, rows[here], samples, templates)
                    old = new
        limit = max(limit, old.max(initial=0))


def _alike(old: Array, new: Array) -> Array:
    return abs(old - new).max(axis=1) <= np.maximum(EDGE_SHARE * lengths(new), EDGE_COLUMNS)


def _within_limits(scale: Scale, edges_ms: Array) -> bool:
    """Of the shortest segment and gap. A match's edges are only as exact as its columns."""
    inexact_ms = POOLED * scale.step_ms
    return bool(
        (lengths(edges_ms) >= max(scale.shortest_segment_ms, scale.step_ms)).all()
        and (gaps(edges_ms) >= scale.shortest_gap_ms - inexact_ms).all()
    )


def _uncovered(spectrograms: Spectrograms, recording: Recording, old: Array, new: Array) -> tuple[Array, bool]:
    """The stretches of `old` outside `new` that hold sound, and whether `new` can simply replace `old`."""
    if not len(old):
        return old, True
    first, last = int(min(old.min(), new.min())), int(max(old.max(), new.max())) + 1
    inside_old, inside_new = (covered(np.round(side).astype(int) - first, last - first) for side in (old, new))
    energy = energy_of(columns := spectrograms.read(recording, first, last)) * inside_old
    rest = runs_of(inside_old & ~inside_new)
    rest = rest[lengths(rest) >= FEWEST_COLUMNS]
    loud = np.array([np.median(energy[start:stop]) for start, stop in rest]) > LOUD * np.median(energy[inside_new])
    whole = not loud.any() and energy[inside_new].sum() >= COVER * energy.sum()
    return rest[loud] + first, whole and has_seams(columns, new.astype(int) - first)


def has_seams(columns: Array, edges: Array) -> bool:
    """Whether the sound dips or changes between each piece and the next. A long call is not two short ones."""
    energy = energy_of(columns)
    for (first, stop), (start, last) in pairwise(edges.clip(0, len(columns)).tolist()):
        if (
            POOLED * (stop - first) <= PICKUP_FRAMES
            and POOLED * (start - stop) <= PICKUP_GAP_FRAMES
            and last - start > 2 * (stop - first)
        ):
            return False  # as in the first pass, a very short note belongs to the longer one after it
        low, high = max(min(stop, start) - EDGE_COLUMNS, first), min(max(stop, start) + EDGE_COLUMNS, last)
        before, after = (
            columns[max(low - SEAM_COLUMNS, first) : low + 1],
            columns[high - 1 : min(high + SEAM_COLUMNS, last)],
        )
        before, after = (side.mean(axis=0) - 1 for side in (before, after))
        dips = energy[low:high].min() < SEAM_DIP * min(before @ before, after @ after)
        if not dips and np.sum((before - after) ** 2) < SEAM_CHANGE * (before @ before + after @ after):
            return False
    return True


def energy_of(columns: Array) -> Array:
    return (np.maximum(columns - 1, 0) ** 2).sum(axis=1)
