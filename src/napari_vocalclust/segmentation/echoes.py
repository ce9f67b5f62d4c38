"""The amplitude segmenter's rules for echolocation, where each call raises the thresholds for its own echoes.

An echo is fainter than its call and has the same frequencies. So a call is louder than the echo that recent sound
could have, both as a whole and at some one frequency.
"""

from functools import lru_cache

import numpy as np

from napari_vocalclust.audio.spectrogram import decibels
from napari_vocalclust.common.arrays import Array, Fitted
from napari_vocalclust.segmentation.blocks import Block, highest, runs_of, tidied
from napari_vocalclust.segmentation.envelope import REMEMBERED_BLOCKS, envelopes, noise_spectrum

FADE_DB_PER_MS = 0.4
"""How fast the loudest echo that a call can have grows fainter."""
ABOVE_NOISE_DB = 10
BELOW_PEAK_DB, SWEEP_DB = 8, 2
"""A call ends where it has fallen that far, unless it is still sweeping into frequencies that are that much new."""
ABOVE_ECHO_DB, NEW_DB = 2, 7
NOISE_PEAK_DB = 8
"""What noise alone reaches at some frequency."""
LAG_FRAMES = 4
"""Frames this far apart share no samples."""
MARGIN_FRAMES = 1
MEMORY_FRAMES = 1000


def curves(block: Block, fitted: Fitted, offset_db: float) -> Array:
    """As `syllables.curves`, with the voice's level twice, and then how new each frame is. No level is typical."""
    voice, echo, novelty = _heard(block).T
    floor = ABOVE_NOISE_DB + offset_db
    threshold = np.where(novelty > SWEEP_DB, floor, np.maximum(echo - BELOW_PEAK_DB + offset_db, floor))
    mark = np.maximum(_delayed(echo, 2, 0) + ABOVE_ECHO_DB + offset_db, floor)
    return np.c_[voice, threshold, voice, mark, novelty - offset_db]


def find(rows: Array, block: Block, fitted: Fitted) -> Array:
    _, threshold, voice, mark, novelty = rows.T
    runs = tidied(runs_of(voice > threshold), max(block.shortest_gap, 2 * MARGIN_FRAMES), block.shortest_segment)
    runs = runs[(highest(voice, runs) > mark[runs[:, 0]]) & (highest(novelty, runs) > NEW_DB)]
    return (runs + np.array([-MARGIN_FRAMES, MARGIN_FRAMES])).clip(0, len(rows))


@lru_cache(maxsize=REMEMBERED_BLOCKS)
def _heard(block: Block) -> Array:
    """The voice's level, its possible echo, and the most by which any frequency exceeds its own possible echo."""
    wide = block.widened(MEMORY_FRAMES)
    power = wide.power()
    noise = noise_spectrum(power)
    voice, spectra = envelopes(power, noise)[:, 1], decibels(power / np.maximum(noise, np.median(noise)))
    fade = np.arange(len(power), dtype=np.float32) * np.float32(FADE_DB_PER_MS * block.scale.step_ms)
    echo, echoes = _fading(voice, fade), np.pad(_fading(spectra, fade[:, None]), ((0, 0), (1, 1)))
    echoes = np.maximum(np.maximum(echoes[:, :-2], echoes[:, 2:]), echoes[:, 1:-1]).clip(min=NOISE_PEAK_DB)
    novelty = (spectra - _delayed(echoes, LAG_FRAMES, NOISE_PEAK_DB)).max(axis=1)
    return np.c_[voice, echo, novelty][block.first - wide.first : block.last - wide.first]


def _fading(levels: Array, fade: Array) -> Array:
    return np.maximum.accumulate(levels + fade) - fade


def _delayed(curve: Array, frames: int, before: float) -> Array:
    delayed = np.roll(curve, frames, axis=0)
    delayed[:frames] = before
    return delayed
