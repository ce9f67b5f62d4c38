"""The default segmenter: sounds that rise above the background, judged against the animal's own loudness."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.ndimage import grey_closing, grey_opening, minimum_filter1d

from napari_vocalclust.arrays import Array, Fitted
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.progress import Progress
from napari_vocalclust.segmentation.blocks import Block, blocks_of, measured, stream_bounds
from napari_vocalclust.segmentation.envelope import block_envelopes
from napari_vocalclust.segmentation.runs import gaps, highest, joined, lengths, runs_of, tidied
from napari_vocalclust.segmentation.settings import SegmentSettings

SAMPLED_BLOCKS = 64
ABOVE_NOISE_DB = 7
BELOW_TYPICAL_DB = 26
QUIETER_FILE_DB = 6
LOUDER_FILE_DB = 6
SURELY_LOUD_DB = 45
LEAST_PEAK_DB = 12
LEAST_HELD_DB = 7
PEAK_DB = 0
HELD_DB = 18
HELD_FRAMES = 13
BODY_DB = 18
SKIRT_FRAMES = 5
DECAY_FRAMES = 2
TRILL_FRAMES = 200
TRILL_PERIOD_FRAMES = 21
TRILL_DEPTH_DB = 10
CLICK_FRAMES = 10
CLICK_GAP_FRAMES = 7


def fit(
    recordings: Sequence[Recording], settings: SegmentSettings, examples: Segments | None, progress: Progress
) -> Fitted:
    blocks = [block for recording in recordings for block in blocks_of(recording, settings.scale(recording.rate))]
    sample = blocks[:: len(blocks) // SAMPLED_BLOCKS + 1]
    heard = [np.empty((0, 2)), *measured(block_envelopes, sample, "Measuring loudness", progress)]
    return {"typical_db": typical_levels(np.concatenate(heard))}


def segment(
    recordings: Sequence[Recording], settings: SegmentSettings, fitted: Fitted, progress: Progress
) -> list[Array]:
    return segment_blocks(
        [blocks_of(recording, settings.scale(recording.rate)) for recording in recordings], settings, fitted, progress
    )


def segment_blocks(
    blocks: Sequence[Sequence[Block]], settings: SegmentSettings, fitted: Fitted, progress: Progress
) -> list[Array]:
    measure = partial(curves, settings=settings, fitted=fitted)
    return stream_bounds(blocks, measure, _find, progress)


def typical_levels(envelopes: Array) -> Array:
    """Each envelope's median over the loud frames, which Otsu's method tells from the quiet ones."""
    levels = []
    for envelope in envelopes.T:
        ranked = np.sort(envelope).astype(float)
        below = np.arange(1, len(ranked))
        contrast = np.cumsum(ranked - ranked.sum() / max(len(ranked), 1))[:-1] ** 2 / (below * below[::-1])
        levels.append(ranked[(np.argmax(contrast) + len(ranked)) // 2] if len(contrast) else 0.0)
    return np.array(levels)


def curves(block: Block, settings: SegmentSettings, fitted: Fitted) -> Array:
    """For each frame: the level, the voice's level, the threshold on the first and the mark for the second."""
    heard = block_envelopes(block)
    usual = fitted["typical_db"]
    level, voice = np.clip(typical_levels(heard), usual - QUIETER_FILE_DB, usual + LOUDER_FILE_DB)
    marks = np.array([max(level - BELOW_TYPICAL_DB, ABOVE_NOISE_DB), min(voice, SURELY_LOUD_DB)])
    return np.c_[heard, np.broadcast_to(marks + settings.threshold_offset_db, heard.shape)]


def _find(rows: Array, block: Block) -> Array:
    level, voice, threshold, mark = np.ascontiguousarray(rows.T)
    shortest_gap, shortest = block.shortest_gap, block.shortest_segment
    runs = tidied(runs_of(level > threshold), shortest_gap, shortest)
    peak = highest(voice - np.maximum(mark - PEAK_DB, LEAST_PEAK_DB), runs)
    held = highest(minimum_filter1d(voice, HELD_FRAMES) - np.maximum(mark - HELD_DB, LEAST_HELD_DB), runs)
    runs = _trimmed(runs[(peak > 0) | (held > 0)], voice, mark)
    runs = tidied(_split_trills(runs, level), shortest_gap, shortest)
    size = lengths(runs)
    runs = joined(runs, (size[:-1] <= CLICK_FRAMES) & (size[1:] > 2 * size[:-1]) & (gaps(runs) <= CLICK_GAP_FRAMES))
    runs[:, 1] = np.minimum(runs[:, 1] + DECAY_FRAMES, np.append(runs[1:, 0], len(level)))
    return runs


def _trimmed(runs: Array, voice: Array, mark: Array) -> Array:
    """Cut off the echoes and rustle that lie beside a sound's body and hold the level above the threshold."""
    if not len(runs):
        return runs
    peaks = np.repeat(highest(voice, runs), np.diff(np.r_[0, runs[1:, 0], len(voice)]))
    body = np.flatnonzero(voice > np.minimum(peaks, mark) - BODY_DB)
    inner = body[np.searchsorted(body, runs) - [0, 1]] + [0, 1]
    return np.where(np.abs(inner - runs) > SKIRT_FRAMES, inner + np.array([-1, 2]), runs)


def _split_trills(runs: Array, level: Array) -> Array:
    """In a fast trill the level never falls to the background, but it dips deeply between all the notes."""
    inside = np.zeros(len(level), bool)
    for first, last in runs:
        inside[first:last] = True
    for first, last in runs[lengths(runs) > TRILL_FRAMES]:
        part = level[first:last]
        dips, peaks = grey_opening(part, TRILL_PERIOD_FRAMES), grey_closing(part, TRILL_PERIOD_FRAMES)
        if np.median(peaks - dips) > TRILL_DEPTH_DB:
            inside[first:last] = part > (peaks + dips) / 2
    return runs_of(inside)
