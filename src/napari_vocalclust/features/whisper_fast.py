"""Whisper's first layer, on each segment resized to 32 columns instead of padded to 1,000."""

import numpy as np

from napari_vocalclust.arrays import Array, Fitted
from napari_vocalclust.audio.scale import Band
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.features.band import choose_band
from napari_vocalclust.features.patches import patches
from napari_vocalclust.features.reduction import Describe, apply_reduced, fit_reduced
from napari_vocalclust.features.settings import FeatureSettings
from napari_vocalclust.models import require_torch
from napari_vocalclust.progress import Progress

COLUMNS, DEPTH = 32, 1
FLOOR, PEAK = -0.25, 1.0
"""Where a patch's floor and peak go in Whisper's input, whose unit is 40 dB."""
DURATION_WEIGHT = 0.2
"""What a duration e times longer adds, beside the layer's output scaled to length 1."""


def fit(segments: Segments, settings: FeatureSettings, within: Band, progress: Progress) -> tuple[Array, Fitted]:
    band = choose_band(segments, within)
    scores, components = fit_reduced(segments, _describer(settings, band, progress), progress, remainder=True)
    return scores, {"band": band} | components


def apply(segments: Segments, settings: FeatureSettings, fitted: Fitted, progress: Progress) -> Array:
    return apply_reduced(segments, _describer(settings, fitted["band"], progress), fitted, progress)


def _describer(settings: FeatureSettings, band: Array, progress: Progress) -> Describe:
    progress("Loading Whisper", 0, 0)
    require_torch("whisper-fast")
    from napari_vocalclust.features.encoder import load_encoder

    encoder = load_encoder(settings.model, settings.device)
    size, length = encoder.batch_size(COLUMNS), COLUMNS // 2 * encoder.width

    def describe(segments: Segments, progress: Progress) -> Array:
        rows = np.empty((len(segments), length + 1), np.float32)
        order = segments.time_order()
        for done in range(0, len(segments), size):
            progress("Describing segments", done, len(segments))
            batch = order[done : done + size]
            mels = FLOOR + (PEAK - FLOOR) * patches(segments[batch], band, encoder.bands, COLUMNS)
            outputs = encoder.early_layers(mels, DEPTH).reshape(len(batch), length)
            rows[batch, :-1] = outputs / np.linalg.norm(outputs, axis=1, keepdims=True)
        rows[:, -1] = DURATION_WEIGHT * np.log(np.maximum(segments.duration_s, 1e-4))
        return rows

    return describe
