"""Each segment's log-mel spectrogram, resized to a fixed number of columns."""

import numpy as np

from napari_vocalclust.arrays import Array
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.audio.spectrogram import decibels, power_spectra
from napari_vocalclust.progress import Progress, silent

FLOOR_DB = 50


def choose_band(segments: Segments) -> Array:
    """The lowest and highest frequency to describe, in Hz."""
    nyquist = float(segments.rate.min()) / 2
    return np.array([300.0, min(nyquist, 12_000.0)] if nyquist <= 48_000 else [nyquist / 30, nyquist])


def patches(segments: Segments, band: Array, bands: int, columns: int, progress: Progress = silent) -> Array:
    """A (segments, bands, columns) float32 array, from 0 at the floor to 1 at each segment's peak."""
    result = np.empty((len(segments), bands, columns), np.float32)
    knee = band[1] / 16
    edges = np.geomspace(band[0] + knee, band[1] + knee, bands + 2) - knee
    for done, (row, wave, rate) in enumerate(segments.waves()):
        if done % 256 == 0:
            progress("Describing segments", done, len(segments))
        length = round(128 * rate / band[1])
        frequencies = np.fft.rfftfreq(length, 1 / rate)
        bank = np.maximum(
            1 - abs(np.interp(frequencies, edges, np.arange(-1, bands + 1)) - np.arange(bands)[:, None]), 0
        )
        pooled = 1 + 2 * len(wave) // (columns * length)
        starts = ((np.arange(columns * pooled) + 0.5) * len(wave) / (columns * pooled)).astype(int)
        power = power_spectra(np.pad(wave, (length // 2, length)), starts, length)
        level = decibels(bank @ power.reshape(columns, pooled, -1).mean(axis=1).T)
        result[row] = np.maximum(1 + (level - level.max()) / FLOOR_DB, 0)
    return result
