"""The default segmenter: sounds that rise above the background, judged against the animal's own loudness."""

from collections.abc import Sequence
from types import ModuleType

from napari_vocalclust.audio.band import Scale
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.common.arrays import Array, Fitted
from napari_vocalclust.common.progress import Progress
from napari_vocalclust.segmentation import echoes, syllables
from napari_vocalclust.segmentation.blocks import Block, T, blocks_of, measured, stream_bounds
from napari_vocalclust.segmentation.envelope import block_envelopes
from napari_vocalclust.settings import SegmentSettings

SAMPLED_BLOCKS = 48


def fit(
    recordings: Sequence[Recording],
    settings: SegmentSettings,
    scale: Scale,
    examples: Segments | None,
    progress: Progress,
) -> Fitted:
    """Measure the animal's typical level and the room's echo on blocks from all over the set."""
    some = [] if scale.echolocates else _spread([*recordings, *(() if examples is None else examples.recordings)])
    blocks = _spread([block for recording in some for block in blocks_of(recording, scale)])
    return syllables.fit(list(measured(block_envelopes, blocks, "Measuring loudness", progress)))


def segment(
    recordings: Sequence[Recording], settings: SegmentSettings, scale: Scale, fitted: Fitted, progress: Progress
) -> list[Array]:
    return segment_blocks([blocks_of(r, scale) for r in recordings], settings, fitted, progress)


def segment_blocks(
    blocks: Sequence[Sequence[Block]], settings: SegmentSettings, fitted: Fitted, progress: Progress
) -> list[Array]:
    return stream_bounds(
        blocks,
        lambda block: curves(block, settings, fitted),
        lambda rows, at: _rules(at).find(rows, at, fitted),
        progress,
    )


def curves(block: Block, settings: SegmentSettings, fitted: Fitted) -> Array:
    return _rules(block).curves(block, fitted, settings.threshold_offset_db)


def _rules(block: Block) -> ModuleType:
    return echoes if block.scale.echolocates else syllables


def _spread(items: Sequence[T]) -> Sequence[T]:
    return items[:: (len(items) - 1) // SAMPLED_BLOCKS + 1 or 1]
