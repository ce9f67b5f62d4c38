"""The rules for song and calls: from a block's curves to runs of frames."""

import numpy as np
from scipy.ndimage import grey_closing, grey_opening, maximum_filter1d, minimum_filter1d, uniform_filter1d

from napari_vocalclust.audio.band import AUDIBLE
from napari_vocalclust.common.arrays import Array, Fitted
from napari_vocalclust.segmentation.blocks import Block, covered, gaps, highest, joined, lengths, runs_of, tidied
from napari_vocalclust.segmentation.envelope import block_envelopes, typical_levels

SAMPLED_FRAMES = 4
"""Every so many frames are enough for the set's typical level."""
ABOVE_NOISE_DB = 7
BELOW_TYPICAL_DB = 26
"""The threshold is the higher of these two, so that in a quiet room it does not sink among the faintest noises."""
FAINT_DB, FAINT_BELOW_TYPICAL_DB, FAINT_FRAMES = 2.5, 20, 5
"""Where the animal is hardly louder than the noise, a level down to the first counts too, if it lasts that long."""
QUIETER_BLOCK_DB = 6
"""A block may lower the set's typical level by this much, and no more: it may hold nothing but cage noise."""
MARK_LIMITS_DB = (12, 45)
HELD_DB, HELD_FRAMES = 18, 13
"""A sound is kept if it reaches the mark, or stays within that many dB of it for that long. A knock does neither."""
NEAR_FRAMES = 200
"""It must also stay above the highest threshold this near, so that a faint level alone keeps nothing."""
BODY_DB, SKIRT_FRAMES = 16, 5
FALL_DB, DRY_FALL = 10, 1.8
"""A room's echo shows in how fast sounds fall through their last 10 dB. At 1.8 dB a frame or more it has none."""
DIP_DB, DIP_FALL_FRAMES, DEEPEST_DIP_DB = 8, 5, 25
"""A dip parts two sounds if it is as deep as a pause would be in this room: 8 dB and five frames' fall, up to 25 dB."""
DIP_FRAMES, DIP_REACH_FRAMES = 6, 60
ECHO_DB = 12
"""About how far an echo falls before it ends a segment."""
TRILL_FRAMES, TRILL_PERIOD_FRAMES, TRILL_DEPTH_DB = 200, 21, 10
PICKUP_FRAMES, PICKUP_GAP_FRAMES = 10, 7
"""A very short note just before a longer one belongs to it."""
DECAY_FRAMES = 2
"""People mark the end of a sound where it has died away, a little after it falls below any usable threshold."""


def fit(heard: list[Array]) -> Fitted:
    """The animal's typical levels and the room's fall, from the envelopes of some blocks."""
    typical = typical_levels(np.concatenate([np.empty((0, 2)), *(rows[::SAMPLED_FRAMES] for rows in heard)]))
    threshold, falls = max(typical[0] - BELOW_TYPICAL_DB, ABOVE_NOISE_DB), []
    for level in (rows[:, 0] for rows in heard):
        runs, loud = runs_of(level > threshold), np.flatnonzero(level > threshold + FALL_DB)
        first, last = np.searchsorted(loud, runs).T
        sounds = last - first > SKIRT_FRAMES
        falls += list(FALL_DB / (runs[sounds, 1] - loud[last[sounds] - 1]))
    return {"typical_db": typical, "fall_db": np.array(np.quantile(falls, 0.75) if len(falls) > 10 else np.inf)}


def curves(block: Block, fitted: Fitted, offset_db: float) -> Array:
    """For each frame: its band, the level and its threshold, and the voice's level and its mark."""
    (bands, heard), typical = np.hsplit(block_envelopes(block), 2), fitted["typical_db"]
    level, voice = np.clip(typical_levels(heard), typical - QUIETER_BLOCK_DB, typical)
    marks = np.array([max(level - BELOW_TYPICAL_DB, ABOVE_NOISE_DB), np.clip(voice, *MARK_LIMITS_DB)]) + offset_db
    rows = np.insert(heard, [1, 2], marks, axis=1)
    if (faint := max(typical[0] - FAINT_BELOW_TYPICAL_DB, FAINT_DB) + offset_db) < marks[0] - 1:
        rows[uniform_filter1d(heard[:, 0].clip(max=marks[0]), FAINT_FRAMES) > faint, 1] = faint - 1
    return np.c_[bands, rows]


def find(rows: Array, block: Block, fitted: Fitted) -> Array:
    level, threshold, voice, mark = np.ascontiguousarray(rows.T)
    fall = float(fitted.get("fall_db", np.inf)) * max(AUDIBLE.step_ms / block.scale.step_ms, 1)  # rooms keep their pace
    runs = tidied(runs_of(level > threshold), block.shortest_gap, block.shortest_segment)
    runs = tidied(_split_at_dips(runs, level, fall, block.shortest_gap), 0, block.shortest_segment)
    held = minimum_filter1d(voice, HELD_FRAMES) > np.maximum(mark - HELD_DB, maximum_filter1d(threshold, NEAR_FRAMES))
    runs = _trimmed(runs[highest(held | (voice > mark), runs) > 0], voice, mark)
    runs = tidied(_split_trills(runs, level), block.shortest_gap, block.shortest_segment)
    runs[:, 1] -= np.minimum(round(ECHO_DB * max(1 / fall - 1 / DRY_FALL, 0)), lengths(runs) // 2)
    size = lengths(runs)
    runs = joined(runs, (size[:-1] <= PICKUP_FRAMES) & (size[1:] > 2 * size[:-1]) & (gaps(runs) <= PICKUP_GAP_FRAMES))
    runs[:, 1] = np.minimum(runs[:, 1] + DECAY_FRAMES, np.append(runs[1:, 0], len(level)))
    return runs


def _split_at_dips(runs: Array, level: Array, fall: float, shortest_gap: int) -> Array:
    """Echo fills a short pause, so the level never reaches the threshold there."""
    inside, smooth = covered(runs, len(level)), uniform_filter1d(level, 3)
    dips = np.flatnonzero(inside & (smooth == minimum_filter1d(smooth, DIP_FRAMES + 1)))
    steps = np.arange(1, DIP_REACH_FRAMES) * np.array([[-1], [1]])
    sides = smooth[(dips[:, None, None] + steps).clip(0, len(level) - 1)] - smooth[dips, None, None]
    depth = (sides * np.minimum.accumulate(sides >= 0, axis=2)).max(axis=2).min(axis=1)
    width = 1 + np.minimum.accumulate(sides < depth[:, None, None] / 2, axis=2).sum(axis=(1, 2))
    clear = (depth > min(DIP_DB + DIP_FALL_FRAMES * fall, DEEPEST_DIP_DB)) & (width >= max(DIP_FRAMES, shortest_gap))
    inside[dips[clear]] = inside[dips[clear] - 1] = False
    return runs_of(inside)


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
