"""The measurements of one sound that bioacoustic papers tabulate.

Frames are counted in samples, so the scale follows the recording: a bat at 500 kHz is measured as a finch is at 44.1.
"""

from functools import cache

import numpy as np
from scipy import fft

from napari_vocalclust.arrays import Array
from napari_vocalclust.audio.spectrogram import SILENCE, decibels, power_spectra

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
LOWEST, HIGHEST = 1 / 256, 1 / 4
"""Limits on the lowest frequency measured, as shares of the sampling rate."""
PITCH_FRAMES = 5
LAG_STEPS = 4
"""Lags per sample: a high whistle's period is only a few samples long."""
PERIODIC = 0.5
"""The autocorrelation from which a frame has a pitch."""
NEARLY_BEST = 0.9
"""Every multiple of a period correlates too, so the shortest lag that comes this near the best one wins."""


def measure(wave: Array, rate: int, low_hz: float = 0) -> tuple[float, ...]:
    """The `MEASURES`, in order; NaN for one that the sound does not have.

    Spectra start at `low_hz`, since a room's rumble is often stronger than any one harmonic of a soft call.
    """
    duration = len(wave) / rate
    if len(wave) < 2 or wave.min() == wave.max():
        return (duration, *[np.nan] * (len(MEASURES) - 1))
    wave = wave - wave.mean()
    length = min(FRAME, len(wave))
    hop = max(FRAME // 2, len(wave) // MOST_FRAMES)
    lowest = int(np.ceil(np.clip(low_hz / rate, LOWEST, HIGHEST) * FRAME))
    power = power_spectra(wave, slice(None, None, hop), length, FRAME)[:, lowest:] + SILENCE
    hertz = fft.rfftfreq(FRAME, 1 / rate)[lowest:]
    spectrum = power.sum(axis=0) / power.sum()
    mean = spectrum @ hertz
    return (
        duration,
        float(decibels(np.mean(wave**2))),
        hertz[spectrum.argmax()],
        mean,
        np.sqrt(spectrum @ (hertz - mean) ** 2),
        np.mean(np.log(power).mean(axis=1) - np.log(power.mean(axis=1))),
        _pitch(wave, rate, lowest),
    )


def _pitch(wave: Array, rate: int, lowest: int) -> float:
    """The median over a few frames, each by its autocorrelation divided by the window's; NaN if most have none."""
    length = min(FRAME, len(wave))
    starts = ((np.arange(PITCH_FRAMES) + 0.5) / PITCH_FRAMES * (len(wave) - length)).astype(int)
    power = power_spectra(wave, starts, length, 2 * FRAME)
    power[:, : 2 * lowest] = 0
    lags = LAG_STEPS * length * 2 // 5  # at longer lags too little of the window overlaps itself
    curves = _autocorrelation(power)[:, :lags] / _window_autocorrelation(length)[:lags]
    before, here, after = curves[:, :-2], curves[:, 1:-1], curves[:, 2:]
    has_dipped = np.minimum.accumulate(before, axis=1) < 0
    peaks = np.where((here > before) & (here >= after) & has_dipped, here, 0)
    best = peaks.max(axis=1, initial=0)
    frames = np.flatnonzero(best >= PERIODIC)
    if 2 * len(frames) < PITCH_FRAMES:
        return np.nan
    lag = (peaks[frames] >= NEARLY_BEST * best[frames, None]).argmax(axis=1)
    before, here, after = before[frames, lag], here[frames, lag], after[frames, lag]
    vertex = lag + 1 + (before - after) / (2 * (before - 2 * here + after))
    return float(rate * LAG_STEPS / np.median(vertex))


def _autocorrelation(power: Array) -> Array:
    curves = fft.irfft(power, 2 * FRAME * LAG_STEPS)
    return curves / (curves[:, :1] + SILENCE)


@cache
def _window_autocorrelation(length: int) -> Array:
    return _autocorrelation(power_spectra(np.ones(length, np.float32), slice(None), length, 2 * FRAME))[0]
