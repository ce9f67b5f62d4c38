"""The rules for a bat's pulses. A call sets in abruptly, whereas its echoes are fainter, or swell and linger."""

from functools import lru_cache

import numpy as np

from napari_vocalclust.common.arrays import Array, Fitted
from napari_vocalclust.segmentation.blocks import Block, highest, runs_of, tidied, total
from napari_vocalclust.segmentation.envelope import REMEMBERED_BLOCKS, envelopes, extent, noise_spectrum, salient

ABOVE_NOISE_DB = 7
BELOW_PEAK_DB, BELOW_PEAK_SHARE = 4, 1 / 3
"""A call ends where it has fallen by that much, and by that share of its height above the background."""
ECHO_DB, FADE_DB_PER_FRAME = 7, 0.075
"""A sound that is this much fainter than an earlier one is its echo. The memory of that one fades at this rate."""
RISE_DB, RISE_FRAMES = 16, 8
"""A call peaks this far above the frames before it."""
LEAD_FRAMES = 2
"""A sweep begins at its highest frequencies, which the air weakens most."""
MEMORY_FRAMES = 1000


def curves(block: Block, fitted: Fitted, offset_db: float) -> Array:
    """As `syllables.curves`, with the voice's level for both levels. No level is typical."""
    low, high, voice, peak, before = _heard(block).T
    threshold = np.maximum((1 - BELOW_PEAK_SHARE) * peak - BELOW_PEAK_DB, ABOVE_NOISE_DB) + offset_db
    mark = np.maximum(np.r_[0, 0, peak][:-2] - ECHO_DB, before + RISE_DB) + offset_db
    return np.c_[low, high, voice, threshold, voice, mark]


def find(rows: Array, block: Block, fitted: Fitted) -> Array:
    _, threshold, voice, mark = rows.T
    runs = tidied(runs_of(voice > threshold), max(block.shortest_gap, LEAD_FRAMES), block.shortest_segment)
    return (runs[highest(voice, runs) > mark[runs[:, 0]]] - [LEAD_FRAMES, 0]).clip(min=0)


@lru_cache(maxsize=REMEMBERED_BLOCKS)
def _heard(block: Block) -> Array:
    """For each frame: its band, the voice's level, the fading memory of its peaks, and its mean just before."""
    wide = block.widened(MEMORY_FRAMES)
    power = wide.power()
    noise, frames = noise_spectrum(power), np.arange(len(power))
    voice, fade = envelopes(power, noise)[:, 1], FADE_DB_PER_FRAME * frames
    before = total(voice, (frames[:, None] - [RISE_FRAMES + 1, 1]).clip(min=0)) / RISE_FRAMES
    band = extent(salient(power, 2 * noise), block.frequencies)
    rows = np.c_[band, voice, np.maximum.accumulate(voice + fade) - fade, before]
    return rows[block.first - wide.first : block.last - wide.first]
