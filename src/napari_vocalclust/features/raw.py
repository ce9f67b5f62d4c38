"""The paper's raw spectrograms: all on one time scale, starting at the onset and padded with silence."""

import numpy as np

from napari_vocalclust.audio.band import Band
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.audio.spectrogram import centred, decibels, power_spectra
from napari_vocalclust.common.arrays import Array, Fitted
from napari_vocalclust.common.progress import Progress
from napari_vocalclust.features.mel import choose_band
from napari_vocalclust.settings import FeatureSettings

BANDS, COLUMNS = 64, 48
FLOOR_DB = 60
WHOLE_SHARE = 0.99
"""This share of the segments fit into the columns. A few very long ones must not blur all the others."""


def choose(segments: Segments, within: Band) -> Fitted:
    """Projects of format version 1 lack "centred", and keep the features that they were made with."""
    span_s = np.quantile(segments.duration_s, WHOLE_SHARE)
    return {"band": choose_band(segments, within), "span_s": np.array(span_s), "centred": np.array(True)}


def describe(segments: Segments, settings: FeatureSettings, fitted: Fitted, progress: Progress) -> Array:
    rows = np.empty((len(segments), COLUMNS * BANDS), np.float32)
    for done, (row, wave, rate) in enumerate(segments.waves()):
        if done % 256 == 0:
            progress("Describing segments", done, len(segments))
        wave = centred(wave) if "centred" in fitted else wave
        rows[row] = _spectrogram(wave, rate, fitted["band"], fitted["span_s"].item() * rate).ravel()
    return rows


def _spectrogram(wave: Array, rate: int, band: Array, span: float) -> Array:
    """(COLUMNS, BANDS) on a linear frequency axis, from 0 at the floor to 1 at the segment's peak."""
    low, high = band
    length = max(round(BANDS * rate / (high - low)), 2)
    pooled = 1 + int(2 * span / (COLUMNS * length))
    centres = ((np.arange(COLUMNS * pooled) + 0.5) * span / (COLUMNS * pooled)).astype(int)
    centres = centres[centres <= len(wave)]
    bins = np.round(np.linspace(low, high, BANDS, endpoint=False) * length / rate).astype(int)
    bins = bins[bins <= length // 2]
    power = np.zeros((COLUMNS * pooled, BANDS), np.float32)
    power[: len(centres), : len(bins)] = power_spectra(np.pad(wave, (length // 2, length)), centres, length)[:, bins]
    level = decibels(power.reshape(COLUMNS, pooled, BANDS).mean(axis=1))
    return np.maximum(1 + (level - level.max()) / FLOOR_DB, 0) * power.any()
