"""Each segment's log-mel spectrogram, resized to a fixed number of columns."""

import numpy as np

from napari_vocalclust.arrays import Array
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.audio.spectrogram import decibels
from napari_vocalclust.features.band import shortest_window_s
from napari_vocalclust.features.mel import describe_spans, mel_spectrograms, triangles
from napari_vocalclust.progress import Progress, silent

FLOOR_DB = 50


def patches(segments: Segments, band: Array, bands: int, columns: int, progress: Progress = silent) -> Array:
    """A (segments, bands, columns) float32 array, from 0 at the floor to 1 at each segment's peak."""

    def describe(waves: list[Array], rate: int) -> Array:
        spectrograms = mel_spectrograms(waves, rate, band, bands, 2 * shortest_window_s(band))
        levels = decibels(np.array([_resized(power, columns).T for power in spectrograms]))
        return np.maximum(1 + (levels - levels.max(axis=(1, 2), keepdims=True)) / FLOOR_DB, 0)

    return describe_spans(segments, describe, (bands, columns), progress)


def _resized(power: Array, columns: int) -> Array:
    """Interpolated where frames are few, averaged where they are many."""
    coarser = min(len(power), columns)
    frames, centres = ((np.arange(count) + 0.5) / count * coarser for count in (len(power), columns))
    weights = triangles(frames, centres)
    return weights / weights.sum(axis=1, keepdims=True) @ power
