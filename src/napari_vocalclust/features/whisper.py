"""Features from Whisper's encoder: the paper's, and a quick kind from its first layer alone."""

from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import soxr

from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.audio.spectrogram import decibels
from napari_vocalclust.audio.whisper import require_torch, whisper_log_mel
from napari_vocalclust.common.arrays import Array, Fitted
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.features.mel import for_spans, mel_spectrograms, resized, shortest_window_s
from napari_vocalclust.settings import FeatureSettings

if TYPE_CHECKING:
    from napari_vocalclust.features.encoder import Encoder

COLUMNS = 1000

FAST_COLUMNS, DEPTH = 32, 1
FLOOR, PEAK = -0.25, 1.0
"""Where a patch's floor and peak go in Whisper's input, whose unit is 40 dB."""
DURATION_WEIGHT = 0.2
"""What a duration e times longer adds, beside the layer's output scaled to length 1."""

FLOOR_DB = 50


def _encoder(settings: FeatureSettings, progress: Progress) -> Encoder:
    progress("Loading Whisper", 0, 0)
    require_torch(settings.features)
    from napari_vocalclust.features.encoder import load_encoder

    return load_encoder(settings.model, settings.device)


def first_position(segments: Segments, settings: FeatureSettings, fitted: Fitted, progress: Progress) -> Array:
    """The paper's: position 0 of the encoder's output, each segment in a window of its own."""
    encoder = _encoder(settings, progress)
    features = np.empty((len(segments), encoder.width), np.float32)
    waves, size = segments.waves(), encoder.batch_size(COLUMNS)
    for done in range(0, len(segments), size):
        progress("Describing segments", done, len(segments))
        mels = {row: _log_mel(wave, rate, settings, encoder.bands) for row, wave, rate in islice(waves, size)}
        features[list(mels)] = encoder.first_position(np.stack(list(mels.values())))
    return features


def _log_mel(wave: Array, rate: int, settings: FeatureSettings, bands: int) -> Array:
    heard, low_hz = settings.whisper_rate, settings.whisper_low_hz
    if low_hz >= heard / 2:
        raise VocalclustError(f"The whisper features hear up to {heard // 2} Hz. Choose a lower whisper_low_hz.")
    wave = wave if rate == heard else soxr.resample(wave, rate, heard)
    return whisper_log_mel(wave, heard, settings.whisper_step_ms / 1000, low_hz, bands, COLUMNS)


def first_layer(segments: Segments, settings: FeatureSettings, fitted: Fitted, progress: Progress) -> Array:
    """On each segment resized to a few columns, instead of padded to 1,000."""
    encoder = _encoder(settings, progress)
    size, length = encoder.batch_size(FAST_COLUMNS), FAST_COLUMNS // 2 * encoder.width
    rows, order = np.empty((len(segments), length + 1), np.float32), segments.time_order()
    for done in range(0, len(segments), size):
        progress("Describing segments", done, len(segments))
        batch = order[done : done + size]
        mels = FLOOR + (PEAK - FLOOR) * patches(segments[batch], fitted["band"], encoder.bands, FAST_COLUMNS)
        outputs = encoder.early_layers(mels, DEPTH).reshape(len(batch), length)
        rows[batch, :-1] = outputs / np.linalg.norm(outputs, axis=1, keepdims=True)
    rows[:, -1] = DURATION_WEIGHT * np.log(np.maximum(segments.duration_s, 1e-4))
    return rows


def patches(segments: Segments, band: Array, bands: int, columns: int) -> Array:
    """A (segments, bands, columns) float32 array, from 0 at the floor to 1 at each segment's peak."""

    def describe(span: Segments, waves: list[Array], rate: int) -> Array:
        spectrograms = mel_spectrograms(waves, rate, band, bands, 2 * shortest_window_s(band))
        levels = decibels(np.array([resized(power, columns).T for power in spectrograms]))
        return np.maximum(1 + (levels - levels.max(axis=(1, 2), keepdims=True)) / FLOOR_DB, 0)

    return for_spans(segments, describe, (bands, columns), silent)
