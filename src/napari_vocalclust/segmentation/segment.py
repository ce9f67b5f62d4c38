"""The one way in to every segmenter."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Protocol, cast

import numpy as np

from napari_vocalclust.audio.band import Scale
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.common.arrays import Array, Fitted
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.segmentation.blocks import blocks_of
from napari_vocalclust.segmentation.scaling import choose_scale
from napari_vocalclust.settings import SEGMENTERS, SegmentSettings


class Segmenter(Protocol):
    def fit(
        self,
        recordings: Sequence[Recording],
        settings: SegmentSettings,
        scale: Scale,
        examples: Segments | None,
        progress: Progress,
    ) -> Fitted: ...

    def segment(
        self,
        recordings: Sequence[Recording],
        settings: SegmentSettings,
        scale: Scale,
        fitted: Fitted,
        progress: Progress,
    ) -> list[Array]:
        """Each recording's rows for `Segments.from_bounds`, which must not depend on the other recordings."""


@dataclass(frozen=True, eq=False)
class Preview:
    """What the amplitude segmenter sees in a stretch of one recording."""

    samples: Array
    """Where each point of the curves lies in the recording."""
    envelope_db: Array
    """Above the noise floor."""
    threshold_db: Array
    """At each point: a segment lasts while the envelope is above it."""
    peak_db: Array
    """At each point: about what a brief sound must reach to be kept. One that lasts may be fainter."""
    bounds: Array
    """(n, 2) start and stop samples of the segments that touch the stretch."""


def find_segments(
    recordings: Sequence[Recording],
    settings: SegmentSettings,
    examples: Segments | None = None,
    progress: Progress = silent,
    scale: Scale | None = None,
) -> tuple[Segments, Fitted]:
    """Fit the segmenter and run it. `examples.recordings` are the checked recordings that `learned` fits on."""
    segmenter, scale = _segmenter(settings), scale or choose_scale(recordings, settings, examples)
    fitted = segmenter.fit(recordings, settings, scale, examples, progress)
    return Segments.from_bounds(recordings, segmenter.segment(recordings, settings, scale, fitted, progress)), fitted


def fit_segmenter(recordings: Sequence[Recording], settings: SegmentSettings, scale: Scale) -> Fitted:
    return _segmenter(settings).fit(recordings, settings, scale, None, silent)


def segment_recording(recording: Recording, settings: SegmentSettings, scale: Scale, fitted: Fitted) -> Array:
    """One recording's rows for `Segments.from_bounds`, in time order."""
    return _segmenter(settings).segment([recording], settings, scale, fitted, silent)[0].astype(np.int64)


def preview(
    recordings: Sequence[Recording], recording: Recording, start: int, stop: int, settings: SegmentSettings
) -> Preview:
    """The amplitude segmenter's view of samples `start` up to `stop`, as a run on `recordings` would have it."""
    from napari_vocalclust.segmentation import amplitude

    scale = choose_scale(recordings, settings)
    fitted = amplitude.fit(recordings, settings, scale, None, silent)
    blocks = blocks_of(recording, scale)
    hop = blocks[0].hop
    first, last = np.searchsorted([block.last * hop for block in blocks[:-1]], [start, stop], "right")
    near = blocks[max(first - 1, 0) : last + 2]
    [bounds] = amplitude.segment_blocks([near], settings, fitted, silent)
    samples = np.arange(near[0].first, near[-1].last) * hop + hop // 2
    shown = (start - hop <= samples) & (samples < stop + hop)
    _, _, level, threshold, voice, mark, *_ = np.concatenate(
        [amplitude.curves(block, settings, fitted) for block in near]
    ).T
    peak = np.maximum(mark - np.average(voice - level, weights=(level > threshold) + 1e-9), threshold)
    touching = (bounds[:, 1] > start) & (bounds[:, 0] < stop)
    return Preview(samples[shown], level[shown], threshold[shown], peak[shown], bounds[touching, :2])


def _segmenter(settings: SegmentSettings) -> Segmenter:
    return cast(Segmenter, import_module(SEGMENTERS[settings.segmenter]))
