"""The rules for whistles: thin lines in the spectrogram, followed along their slope through noise of any loudness.

Each cell is judged against the steady background at its frequency, and against the frequencies beside it, which a
knock or a rustle fills too.
"""

from functools import lru_cache

import numpy as np
from scipy.ndimage import grey_opening, maximum_filter1d, median_filter, uniform_filter1d

from napari_vocalclust.audio.spectrogram import decibels
from napari_vocalclust.common.arrays import Array, Fitted
from napari_vocalclust.segmentation.blocks import CHUNK_FRAMES, Block, runs_of, tidied, total
from napari_vocalclust.segmentation.envelope import REMEMBERED_BLOCKS, extent, noise_spectrum

STEADY_FRAMES, STEADY_POOL = 5000, 50
"""A frequency that sounds for longer without a pause is background."""
LINE_BINS, LINE_MARGIN = 15, 4
"""Background that stands above its neighbours is a machine's line. It may waver, so it counts this many times."""
BESIDE_BINS, GUARD_BINS = 24, 4
RAYLEIGH = np.pi**0.5 / 2
"""The mean amplitude of noise whose power is 1."""
LOUDEST = 4
"""No cell counts for more, so that a line must last."""
REACH, SLOPES = 3, (0, 0.7, 1.4, 2.2, 3, 4, 6)
"""A line is followed for this many frames each way, at these numbers of bins per frame."""
LINE_DB, CLEAR_DB, ENOUGH = 4.3, 6, 4
"""A whistle lasts while above the first. It is kept if what it has above the second adds up to that many dB."""


def curves(block: Block, fitted: Fitted, offset_db: float) -> Array:
    """As `syllables.curves`, with the strongest line's level for both levels."""
    low, high, level = _heard(block).T
    threshold, mark = (np.full(len(level), db + offset_db / 4) for db in (LINE_DB, CLEAR_DB))
    return np.c_[low, high, level, threshold, level, mark]


def find(rows: Array, block: Block, fitted: Fitted) -> Array:
    level, threshold, _, mark = rows.T
    runs = runs_of(level > threshold)
    runs = runs[total((level - mark).clip(min=0), runs) > ENOUGH]
    return tidied(runs, block.shortest_gap, block.shortest_segment)


@lru_cache(maxsize=REMEMBERED_BLOCKS)
def _heard(block: Block) -> Array:
    """For each frame: the lowest and highest frequency with a clear line, and the strongest line's level."""
    wide = block.widened(REACH)
    power = wide.power()
    (background, free), rows = _background(power), []
    for first in range(block.first - wide.first, block.last - wide.first, CHUNK_FRAMES):
        last = min(first + CHUNK_FRAMES, block.last - wide.first)
        frames = np.arange(max(first - REACH, 0), min(last + REACH, len(power)))
        pools = frames // STEADY_POOL
        lines = _lines(_contrast(np.sqrt(power[frames] / background[pools]), free[pools]))
        lines = lines[first - frames[0] : last - frames[0]]
        strongest = lines.max(axis=1)
        clear = lines > np.maximum(0.8 * strongest, 10 ** (CLEAR_DB / 20))[:, None]
        rows.append(np.c_[extent(clear, block.frequencies), 2 * decibels(strongest)])
    return np.concatenate(rows)


def _background(power: Array) -> tuple[Array, Array]:
    """A spectrum for every `STEADY_POOL` frames, and how free each frequency is of lines, from 0 to 1."""
    starts = np.arange(0, len(power), STEADY_POOL)
    pooled = np.add.reduceat(power, starts) / np.diff(np.r_[starts, len(power)]).astype(np.float32)[:, None]
    quiet = noise_spectrum(power)
    steady = np.maximum(
        np.median(pooled, axis=0).clip(quiet / 2, 2 * quiet),
        grey_opening(pooled, (STEADY_FRAMES // STEADY_POOL, 1), mode="constant"),
    )
    even = np.minimum(steady, 2 * median_filter(steady, (1, LINE_BINS)))
    background = even + LINE_MARGIN * maximum_filter1d(steady - even, 3, axis=1)
    return background, np.sqrt(even / background)


def _contrast(amplitude: Array, free: Array) -> Array:
    """Each cell's amplitude over that of the background, or of the louder of its two sides."""
    heard, weight = (uniform_filter1d(free * cells, BESIDE_BINS, axis=1) for cells in (amplitude, free))
    smooth = uniform_filter1d(heard / weight.clip(min=1e-6), 3, axis=0) / RAYLEIGH
    away = GUARD_BINS + BESIDE_BINS // 2
    sides = np.pad(smooth, ((0, 0), (away, away)), "edge")
    floor = np.maximum(sides[:, : -2 * away], sides[:, 2 * away :]).clip(min=1)
    return np.minimum(amplitude / floor, LOUDEST)


def _lines(contrast: Array) -> Array:
    """For each cell, the mean contrast along the best straight line through it."""
    (frames, bins), margin = contrast.shape, round(REACH * max(SLOPES)) + 1
    padded = np.pad(contrast, ((REACH, REACH), (margin, margin + 1)))
    padded = padded[:, :-1] + padded[:, 1:]
    best, line = np.zeros_like(contrast), np.empty_like(contrast)
    for slope in {*SLOPES, *(-slope for slope in SLOPES)}:
        line.fill(0)
        for step in range(-REACH, REACH + 1):
            line += padded[REACH + step :, margin + round(slope * step) :][:frames, :bins]
        np.maximum(best, line, out=best)
    return best / (2 * (2 * REACH + 1))
