"""The measurements of a sound that bioacoustic papers tabulate.

Frames are counted in samples, so the scale follows the recording: a bat at 500 kHz is measured as a finch is at 44.1.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy import fft

from napari_vocalclust.audio.band import EVERY_FREQUENCY, Band
from napari_vocalclust.audio.spectrogram import SILENCE, decibels, power_spectra
from napari_vocalclust.common.arrays import Array

MEASURES = (
    "duration_s",
    "loudness_dbfs",
    "peak_frequency_hz",
    "mean_frequency_hz",
    "bandwidth_hz",
    "wiener_entropy",
    "pitch_hz",
)
FRAME = 512
MOST_FRAMES = 2000
LOWEST_BIN = 2
"""Below it a frame cannot tell sound from an offset."""
PITCH_FRAMES = 5
LAG_STEPS = 4
"""Lags per sample: a high whistle's period is only a few samples long."""
PERIODIC = 0.5
"""The autocorrelation from which a frame has a pitch."""
NEARLY_BEST = 0.9
"""Every multiple of a period correlates too, so the shortest lag that comes this near the best one wins."""


def measure(waves: Sequence[Array], rate: int, band: Band = EVERY_FREQUENCY) -> Array:
    """A row of the `MEASURES` for each sound; NaN for one that it does not have.

    Spectra keep to the `band`, since a room's rumble is often stronger than any one harmonic of a soft call.
    """
    values = np.full((len(waves), len(MEASURES)), np.nan)
    values[:, 0] = [len(wave) / rate for wave in waves]
    lengths = np.array([min(FRAME, len(wave)) if len(wave) and wave.min() < wave.max() else 0 for wave in waves])
    lowest = int(np.ceil(np.clip(band[0] / rate * FRAME, LOWEST_BIN, FRAME // 2)))
    bins = slice(lowest, int(np.clip(band[1] / rate * FRAME, lowest, FRAME // 2)) + 1)
    for length in set(lengths.tolist()) - {0}:
        rows = np.flatnonzero(lengths == length)
        centred = [waves[row] - waves[row].mean() for row in rows.tolist()]
        values[rows, 1] = decibels(np.array([np.mean(wave**2) for wave in centred]))
        joined, sizes = np.concatenate(centred), np.array([len(wave) for wave in centred])
        values[rows, 2:6] = _spectral(joined, sizes, length, rate, bins)
        values[rows, 6] = _pitch(joined, sizes, length, rate, bins)
    return values


def _spectral(joined: Array, sizes: Array, length: int, rate: int, bins: slice) -> Array:
    """Peak and mean frequency, bandwidth and Wiener entropy of sounds that lie end to end in `joined`."""
    hops = np.maximum(FRAME // 2, sizes // MOST_FRAMES)
    counts = (sizes - length) // hops + 1
    firsts, owner = np.cumsum(counts) - counts, np.repeat(np.arange(len(sizes)), counts)
    starts = (np.cumsum(sizes) - sizes)[owner] + (np.arange(len(owner)) - firsts[owner]) * hops[owner]
    power = power_spectra(joined, starts, length, FRAME)[:, bins] + SILENCE
    hertz, spectra = fft.rfftfreq(FRAME, 1 / rate)[bins], np.add.reduceat(power, firsts, dtype=float)
    spectra /= spectra.sum(axis=1, keepdims=True)
    mean = np.einsum("ij,j->i", spectra, hertz)
    bandwidth = np.sqrt(np.sum(spectra * (hertz - mean[:, None]) ** 2, axis=1))
    entropy = np.add.reduceat(np.log(power).mean(axis=1) - np.log(power.mean(axis=1)), firsts, dtype=float) / counts
    return np.column_stack([hertz[spectra.argmax(axis=1)], mean, bandwidth, entropy])


def _pitch(joined: Array, sizes: Array, length: int, rate: int, bins: slice) -> Array:
    """The median over a few frames, each by its autocorrelation divided by the window's; NaN if most have none."""
    offsets = ((np.arange(PITCH_FRAMES) + 0.5) / PITCH_FRAMES * (sizes - length)[:, None]).astype(int)
    power = power_spectra(joined, (offsets + (np.cumsum(sizes) - sizes)[:, None]).ravel(), length, 2 * FRAME)
    power[:, : 2 * bins.start] = power[:, 2 * bins.stop :] = 0
    lags = LAG_STEPS * length * 2 // 5  # at longer lags too little of the window overlaps itself
    curves = _autocorrelation(power, lags) / _window_autocorrelation(length, lags)
    before, here, after = curves[:, :-2], curves[:, 1:-1], curves[:, 2:]
    has_dipped = np.logical_or.accumulate(before < 0, axis=1)
    peaks = np.where((here > before) & (here >= after) & has_dipped, here, 0)
    best = peaks.max(axis=1, initial=0)
    frames = np.flatnonzero(best >= PERIODIC)
    lag = (peaks[frames] >= NEARLY_BEST * best[frames, None]).argmax(axis=1)
    before, here, after = before[frames, lag], here[frames, lag], after[frames, lag]
    periods, pitch = np.full(offsets.shape, np.nan), np.full(len(sizes), np.nan)
    periods.flat[frames] = lag + 1 + (before - after) / (2 * (before - 2 * here + after))
    voiced = 2 * np.isfinite(periods).sum(axis=1) >= PITCH_FRAMES
    pitch[voiced] = rate * LAG_STEPS / np.nanmedian(periods[voiced], axis=1)
    return pitch


def _autocorrelation(power: Array, lags: int) -> Array:
    curves = fft.irfft(power, 2 * FRAME * LAG_STEPS)[:, :lags]
    return curves / (curves[:, :1] + SILENCE)


@cache
def _window_autocorrelation(length: int, lags: int) -> Array:
    return _autocorrelation(power_spectra(np.ones(length, np.float32), slice(None), length, 2 * FRAME), lags)[0]
