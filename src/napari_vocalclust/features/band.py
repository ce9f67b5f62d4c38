"""The frequencies and the time scale on which to describe a set of segments, chosen from their sound."""

import numpy as np

from napari_vocalclust.arrays import Array
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.audio.spectrogram import power_spectra
from napari_vocalclust.components import sample_rows

SAMPLE = 200
LENGTH, FRAMES = 256, 16
HEADROOM = 2.0
"""The band reaches this many times the peak frequency of the highest voices, to hold their harmonics."""
BAND_RATIO = 32
CYCLES = 64
"""Cycles of the highest frequency in the shortest window that still resolves the bands."""
USUAL_WINDOW_S = 0.008
WINDOWS_PER_SEGMENT = 8


def choose_band(segments: Segments) -> Array:
    """The lowest and the highest frequency to describe, in Hz.

    It ends where nine segments in ten still have sound, so that sample rates do not become types.
    """
    sample = segments[sample_rows(len(segments), SAMPLE)]
    peak = np.quantile([_peak_frequency(wave, rate) for _, wave, rate in sample.waves()], 0.9)
    high = min(HEADROOM * peak, np.quantile(segments.rate, 0.1, method="lower") / 2)
    return np.array([high / BAND_RATIO, high])


def choose_window_s(segments: Segments, band: Array) -> float:
    """The usual window, made shorter for brief calls and longer for deep voices."""
    brief = float(np.median(segments.duration_s)) / WINDOWS_PER_SEGMENT
    return max(min(USUAL_WINDOW_S, brief), shortest_window_s(band))


def shortest_window_s(band: Array) -> float:
    return CYCLES / float(band[1])


def _peak_frequency(wave: Array, rate: int) -> float:
    """Where the power per octave, above the white noise, is greatest: rumble and hiss count for little."""
    starts = np.linspace(0, len(wave), FRAMES).astype(int)
    power = power_spectra(np.pad(wave, LENGTH // 2), starts, LENGTH).mean(axis=0)[2:]
    frequencies = np.fft.rfftfreq(LENGTH, 1 / rate)[2:]
    return float(frequencies[np.argmax((power - 2 * np.median(power)) * frequencies)])
