"""The amplitude segmenter's rules for song and calls: from a block's curves to runs of frames."""

import numpy as np
from scipy.ndimage import grey_closing, grey_opening, minimum_filter1d

from napari_vocalclust.common.arrays import Array
from napari_vocalclust.segmentation.blocks import Block, covered, gaps, highest, joined, lengths, runs_of, tidied
from napari_vocalclust.segmentation.envelope import block_envelopes, typical_levels

ABOVE_NOISE_DB = 7
BELOW_TYPICAL_DB = 26
"""The threshold is the higher of these two, so that in a quiet room it does not sink among the faintest noises."""
QUIETER_BLOCK_DB = 6
"""A block may lower the set's typical level by this much, and no more: it may hold nothing but cage noise."""
MARK_LIMITS_DB = (12, 45)
HELD_DB, HELD_FRAMES = 18, 13
"""A sound is kept if it reaches the mark, or stays within that many dB of it for that long. A knock does neither."""
BODY_DB, SKIRT_FRAMES = 16, 5
TRILL_FRAMES, TRILL_PERIOD_FRAMES, TRILL_DEPTH_DB = 200, 21, 10
PICKUP_FRAMES, PICKUP_GAP_FRAMES = 10, 7
"""A very short note just before a longer one belongs to it."""
DECAY_FRAMES = 2
"""People mark the end of a sound where it has died away, a little after it falls below any usable threshold."""


def curves(block: Block, typical: Array, offset_db: float) -> Array:
    """For each frame: the level and its threshold, and the voice's level and its mark."""
    heard = block_envelopes(block)
    level, voice = np.clip(typical_levels(heard), typical - QUIETER_BLOCK_DB, typical)
    marks = np.array([max(level - BELOW_TYPICAL_DB, ABOVE_NOISE_DB), np.clip(voice, *MARK_LIMITS_DB)]) + offset_db
    return np.insert(heard, [1, 2], marks, axis=1)


def find(rows: Array, block: Block) -> Array:
    level, threshold, voice, mark = np.ascontiguousarray(rows.T)
    runs = tidied(runs_of(level > threshold), block.shortest_gap, block.shortest_segment)
    held = minimum_filter1d(voice, HELD_FRAMES) > np.maximum(mark - HELD_DB, threshold)
    runs = _trimmed(runs[highest(held | (voice > mark), runs) > 0], voice, mark)
    runs = tidied(_split_trills(runs, level), block.shortest_gap, block.shortest_segment)
    size = lengths(runs)
    runs = joined(runs, (size[:-1] <= PICKUP_FRAMES) & (size[1:] > 2 * size[:-1]) & (gaps(runs) <= PICKUP_GAP_FRAMES))
    runs[:, 1] = np.minimum(runs[:, 1] + DECAY_FRAMES, np.append(runs[1:, 0], len(level)))
    return runs


def _trimmed(runs: Array, voice: Array, mark: Array) -> Array:
    """Cut off the echoes and rustle that lie beside a sound's body and hold the level above the threshold."""
    if not len(runs):
        return runs
    peaks = np.repeat(highest(voice, runs), np.diff(np.r_[0, runs[1:, 0], len(voice)]))
    body = np.flatnonzero(voice > np.minimum(peaks, mark) - BODY_DB)
    after = np.searchsorted(body, runs)
    inner = np.c_[body[after[:, 0]], body[after[:, 1] - 1] + 1]
    return np.where(np.abs(inner - runs) > SKIRT_FRAMES, inner + np.array([-1, 2]), runs)


def _split_trills(runs: Array, level: Array) -> Array:
    """In a fast trill the level never falls to the background, but it dips deeply between all the notes."""
    inside = covered(runs, len(level))
    for first, last in runs[lengths(runs) > TRILL_FRAMES]:
        part = level[first:last]
        dips, peaks = grey_opening(part, TRILL_PERIOD_FRAMES), grey_closing(part, TRILL_PERIOD_FRAMES)
        if np.median(peaks - dips) > TRILL_DEPTH_DB:
            inside[first:last] = part > (peaks + dips) / 2
    return runs_of(inside)
