"""The default features: three views of a segment's spectrogram, each blind to something that varies within a type.

The outline keeps the order of events but not their pace. The two modulation spectra keep pace, slopes and harmonic
spacing but not order, so a trill looks the same however many notes it has and wherever its edges were put.
"""

from functools import lru_cache

import numpy as np
from scipy import fft

from napari_vocalclust.audio.band import Band
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.audio.spectrogram import triangles
from napari_vocalclust.common.arrays import Array, Fitted
from napari_vocalclust.common.progress import Progress
from napari_vocalclust.features.mel import choose_band, choose_window_s, describe_spans, mel_spectrograms
from napari_vocalclust.settings import FeatureSettings

BANDS = 48
COLUMNS = 12
RIPPLES = 24
"""Rates of change along frequency: from the spectrum's tilt up to the spacing of harmonics."""
RATES = 6
"""Rates of change along time, above zero: from the envelope up to buzzes."""
SLOW = 0.024
"""Cycles per frame (about 9 Hz for birds) below which rates are evenly spaced, and above which geometrically."""
FEWEST_FRAMES = 128
ROOT = 0.25
"""Compresses power much as decibels do, with no floor to choose."""
OUTLINE_WEIGHT = 0.5
LENGTH = COLUMNS * BANDS + (2 * RATES + 1) * RIPPLES + (RATES + 1) * BANDS


def choose(segments: Segments, within: Band) -> Fitted:
    band = choose_band(segments, within)
    return {"band": band, "window_s": np.array(choose_window_s(segments, band))}


def describe(segments: Segments, settings: FeatureSettings, fitted: Fitted, progress: Progress) -> Array:
    def of_waves(waves: list[Array], rate: int) -> Array:
        return views(mel_spectrograms(waves, rate, fitted["band"], BANDS, float(fitted["window_s"])))

    return describe_spans(segments, of_waves, (LENGTH,), progress)


def views(spectrograms: list[Array]) -> Array:
    """A row of `LENGTH` for each (frames, BANDS) power spectrogram."""
    rows = np.empty((len(spectrograms), LENGTH), np.float32)
    sizes = np.array([max(FEWEST_FRAMES, 1 << (len(power) - 1).bit_length()) for power in spectrograms])
    for size in np.unique(sizes).tolist():
        alike = np.flatnonzero(sizes == size)
        power = np.zeros((len(alike), max(len(spectrograms[row]) for row in alike), BANDS), np.float32)
        for padded, row in zip(power, alike, strict=True):
            padded[: len(spectrograms[row])] = spectrograms[row]
        level = power**ROOT
        ripples = fft.rfft(level, axis=2)[:, :, :RIPPLES]
        rows[alike] = np.hstack(
            [
                OUTLINE_WEIGHT * _unit(_outline(level, np.sqrt(power.sum(axis=2)))),
                _unit(_modulation(fft.fft(ripples, size, axis=1), _rate_bank(size, signed=True))),
                _unit(_modulation(fft.rfft(level, size, axis=1), _rate_bank(size, signed=False))),
            ]
        )
    return rows


def _outline(level: Array, amplitude: Array) -> Array:
    """Columns that each hold an equal share of the amplitude, so that silence at the edges shifts nothing."""
    share = amplitude / np.maximum(amplitude.sum(axis=1, keepdims=True), np.finfo(np.float32).tiny)
    ends = np.cumsum(share, axis=1)[:, None] * COLUMNS - np.arange(COLUMNS, dtype=np.float32)[:, None] - 0.5
    # The area of each column's triangle up to each frame's end: exact even when one frame spans several columns.
    ends = np.clip(ends, -1, 1)
    area = ends - ends * abs(ends) / 2
    before = np.r_[-0.375, np.full(COLUMNS - 1, -0.5)].astype(np.float32)
    weights = np.diff(area, axis=2, prepend=np.broadcast_to(before[:, None], (*area.shape[:2], 1)))
    return weights @ level


def _modulation(spectra: Array, bank: Array) -> Array:
    return (bank @ (spectra.real**2 + spectra.imag**2)) ** ROOT


@lru_cache(maxsize=16)
def _rate_bank(size: int, signed: bool) -> Array:
    """Weights that pool a modulation spectrum. Its sign tells rising sweeps from falling ones."""
    rates = fft.fftfreq(size) if signed else fft.rfftfreq(size)
    positions = RATES * np.arcsinh(rates / SLOW) / np.arcsinh(0.5 / SLOW)
    return triangles(positions, np.arange(-RATES if signed else 0, RATES + 1))


def _unit(arrays: Array) -> Array:
    rows = arrays.reshape(len(arrays), -1)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), np.finfo(np.float32).tiny)
