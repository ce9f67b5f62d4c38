"""The default segmenter: sounds that rise above the background, judged against the animal's own loudness."""

from collections.abc import Callable, Sequence

import numpy as np

from napari_vocalclust.audio.band import PULSES, SYLLABLES, WHISTLES, Scale
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.common.arrays import Array, Fitted
from napari_vocalclust.common.progress import Progress, one_blas_thread
from napari_vocalclust.segmentation import pulses, syllables, whistles
from napari_vocalclust.segmentation.blocks import (
    Block,
    blocks_of,
    highest,
    measured,
    peak_of_run,
    stream_bounds,
)
from napari_vocalclust.segmentation.envelope import block_envelopes
from napari_vocalclust.settings import SegmentSettings

RULES = {SYLLABLES: syllables, WHISTLES: whistles, PULSES: pulses}
"""Each gives `curves` for a block, and can `find` runs of frames in all of those but the first two, the band."""
SAMPLED_BLOCKS = 48
BODY_DB, MARGIN = 20, 0.03
"""A segment's band spans its frames within that of its loudest, and this share of the run's band more at each end."""


@one_blas_thread()
def fit(
    recordings: Sequence[Recording],
    settings: SegmentSettings,
    scale: Scale,
    examples: Segments | None,
    progress: Progress,
) -> Fitted:
    """Measure the animal's typical level and the room's echo on blocks from all over the set."""
    some = _spread([*recordings, *(() if examples is None else examples.recordings)] * (scale.voice == SYLLABLES))
    blocks = _spread([block for recording in some for block in blocks_of(recording, scale)])
    return syllables.fit([rows[:, 2:] for rows in measured(block_envelopes, blocks, "Measuring loudness", progress)])


def segment(
    recordings: Sequence[Recording], settings: SegmentSettings, scale: Scale, fitted: Fitted, progress: Progress
) -> list[Array]:
    return segment_blocks([blocks_of(r, scale) for r in recordings], settings, fitted, progress)


@one_blas_thread()
def segment_blocks(
    blocks: Sequence[Sequence[Block]],
    settings: SegmentSettings,
    fitted: Fitted,
    progress: Progress,
    also: Callable[[Block], object] = lambda block: None,
) -> list[Array]:
    """`also` is called with each block while it is fresh in memory."""

    def measure(block: Block) -> Array:
        also(block)
        return curves(block, settings, fitted)

    return stream_bounds(
        blocks,
        measure,
        lambda rows, at: _with_bands(RULES[at.scale.voice].find(rows[:, 2:], at, fitted), rows, at.scale),
        progress,
    )


def curves(block: Block, settings: SegmentSettings, fitted: Fitted) -> Array:
    return RULES[block.scale.voice].curves(block, fitted, settings.threshold_offset_db)


def _with_bands(runs: Array, rows: Array, scale: Scale) -> Array:
    """The runs, and the lowest and highest frequency of each in whole Hz."""
    low, high, level = rows[:, :3].T
    body = (level >= peak_of_run(level, runs) - BODY_DB) & np.isfinite(low)
    margin = MARGIN * (scale.high_hz - scale.low_hz)
    band = np.c_[
        -highest(np.where(body, -low, -np.inf), runs) - margin, highest(np.where(body, high, -np.inf), runs) + margin
    ]
    band = np.where(np.isfinite(band), band, scale.band).clip(*scale.band)
    return np.c_[runs, np.floor(band[:, 0]), np.ceil(band[:, 1])].astype(np.int64)


def _spread[T](items: Sequence[T]) -> Sequence[T]:
    return items[:: (len(items) - 1) // SAMPLED_BLOCKS + 1 or 1]
