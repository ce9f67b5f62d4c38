"""The frequencies and the time scale on which to describe a set of segments, chosen from their sound."""

import numpy as np

from napari_vocalclust.arrays import Array
from napari_vocalclust.audio.scale import BAND_RATIO, HEADROOM, Band
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.audio.spectrum import peak_frequency

CYCLES = 64
"""Cycles of the highest frequency in the shortest window that still resolves the bands."""
USUAL_WINDOW_S = 0.008
WINDOWS_PER_SEGMENT = 8


def choose_band(segments: Segments, within: Band) -> Array:
    """The part of the run's band that these segments fill, in Hz.

    It ends where nine segments in ten still have sound, so that sample rates do not become types.
    """
    high = min(
        HEADROOM * peak_frequency(segments, within), within[1], np.quantile(segments.rate, 0.1, method="lower") / 2
    )
    return np.array([max(high / BAND_RATIO, within[0] if within[0] < high else 0), high])


def choose_window_s(segments: Segments, band: Array) -> float:
    """The usual window, made shorter for brief calls and longer for deep voices."""
    brief = float(np.median(segments.duration_s)) / WINDOWS_PER_SEGMENT
    return max(min(USUAL_WINDOW_S, brief), shortest_window_s(band))


def shortest_window_s(band: Array) -> float:
    return CYCLES / float(band[1])
