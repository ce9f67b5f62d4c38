"""The amplitude segmenter's rules for echolocation, where each call raises the thresholds for its own echoes."""

import numpy as np

from napari_vocalclust.arrays import Array
from napari_vocalclust.segmentation.blocks import Block
from napari_vocalclust.segmentation.envelope import block_envelopes
from napari_vocalclust.segmentation.runs import highest, runs_of, tidied

ABOVE_NOISE_DB = 9
LEAST_PEAK_DB = 15
BELOW_PEAK_DB = 10
"""A call ends where it has fallen this far."""
ABOVE_ECHO_DB = 2
FADE_DB_PER_MS = 0.4
"""How fast the loudest echo that a call can have grows fainter."""
MARGIN_FRAMES = 1
MEMORY_FRAMES = 1000


def curves(block: Block, typical: Array, offset_db: float) -> Array:
    """As `syllables.curves`, but both levels are the voice's. A flying animal has no typical level."""
    wide = block.widened(MEMORY_FRAMES)
    voice = block_envelopes(wide)[:, 1]
    fade = np.arange(len(voice)) * FADE_DB_PER_MS * block.species.step_ms
    echo = np.maximum.accumulate(voice + fade) - fade
    threshold = np.maximum(echo - BELOW_PEAK_DB, ABOVE_NOISE_DB) + offset_db
    mark = np.maximum(np.r_[0, 0, echo][: len(echo)] + ABOVE_ECHO_DB, LEAST_PEAK_DB) + offset_db
    return np.c_[voice, threshold, voice, mark][block.first - wide.first : block.last - wide.first]


def find(rows: Array, block: Block) -> Array:
    _, threshold, voice, mark = rows.T
    runs = tidied(runs_of(voice > threshold), max(block.shortest_gap, 2 * MARGIN_FRAMES), block.shortest_segment)
    runs = runs[highest(voice, runs) > mark[runs[:, 0]]]
    return (runs + np.array([-MARGIN_FRAMES, MARGIN_FRAMES])).clip(0, len(rows))
