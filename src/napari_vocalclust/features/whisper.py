"""The paper's features: the first position of the Whisper encoder's output, each segment in a window of its own."""

from itertools import islice

import numpy as np
import soxr

from napari_vocalclust.arrays import Array, Fitted
from napari_vocalclust.audio.scale import Band
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.audio.whisper_mel import whisper_log_mel
from napari_vocalclust.features.settings import FeatureSettings
from napari_vocalclust.models import require_torch
from napari_vocalclust.progress import Progress

RATE, STEP_S, COLUMNS = 32_000, 0.0025, 1000


def fit(segments: Segments, settings: FeatureSettings, within: Band, progress: Progress) -> tuple[Array, Fitted]:
    return apply(segments, settings, {}, progress), {}


def apply(segments: Segments, settings: FeatureSettings, fitted: Fitted, progress: Progress) -> Array:
    progress("Loading Whisper", 0, 0)
    require_torch("whisper")
    from napari_vocalclust.features.encoder import load_encoder

    encoder = load_encoder(settings.model, settings.device)
    features = np.empty((len(segments), encoder.width), np.float32)
    waves, size = segments.waves(), encoder.batch_size(COLUMNS)
    for done in range(0, len(segments), size):
        progress("Describing segments", done, len(segments))
        mels = {row: _log_mel(wave, rate, encoder.bands) for row, wave, rate in islice(waves, size)}
        features[list(mels)] = encoder.first_position(np.stack(list(mels.values())))
    return features


def _log_mel(wave: Array, rate: int, bands: int) -> Array:
    return whisper_log_mel(wave if rate == RATE else soxr.resample(wave, rate, RATE), RATE, STEP_S, 0, bands, COLUMNS)
