"""Recordings that were cut beforehand: each file is one vocalization."""

from collections.abc import Sequence

import numpy as np

from napari_vocalclust.audio.band import Scale
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.common.arrays import Array, Fitted
from napari_vocalclust.common.progress import Progress
from napari_vocalclust.settings import SegmentSettings


def fit(
    recordings: Sequence[Recording],
    settings: SegmentSettings,
    scale: Scale,
    examples: Segments | None,
    progress: Progress,
) -> Fitted:
    return {}


def segment(
    recordings: Sequence[Recording], settings: SegmentSettings, scale: Scale, fitted: Fitted, progress: Progress
) -> list[Array]:
    return [np.array([[0, recording.frames]]) for recording in recordings]
