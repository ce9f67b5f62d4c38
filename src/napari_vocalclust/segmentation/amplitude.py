"""Segments where the envelope rises above the noise."""

from collections.abc import Sequence

import numpy as np

from napari_vocalclust.arrays import Array, Fitted
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.audio.spectrogram import decibels, power_spectra
from napari_vocalclust.progress import Progress
from napari_vocalclust.segmentation.settings import SegmentSettings


def fit(
    recordings: Sequence[Recording], settings: SegmentSettings, examples: Segments | None, progress: Progress
) -> Fitted:
    return {"threshold_db": np.array(12.0)}


def envelope(recording: Recording) -> tuple[Array, int]:
    hop = recording.rate // 1000
    wave = recording.read(-2 * hop, recording.frames + 2 * hop)
    level = decibels(power_spectra(wave, slice(None, None, hop), 4 * hop)[:, 2:40].sum(axis=1))
    return np.maximum(level, level.max() - 60) - max(np.quantile(level, 0.1), level.max() - 60), hop


def segment(recording: Recording, settings: SegmentSettings, fitted: Fitted) -> Array:
    level, hop = envelope(recording)
    loud = level > fitted["threshold_db"] + settings.threshold_offset_db
    runs = np.flatnonzero(np.diff(loud, prepend=False, append=False)).reshape(-1, 2)
    return np.minimum(runs[runs[:, 1] - runs[:, 0] >= 10] * hop, recording.frames)
