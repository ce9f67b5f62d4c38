"""The default features: the shape of a segment's spectrogram, and its duration."""

import numpy as np

from napari_vocalclust.arrays import Array, Fitted
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.features.patches import choose_band, patches
from napari_vocalclust.features.settings import FeatureSettings
from napari_vocalclust.progress import Progress

COMPONENTS = 50


def fit(segments: Segments, settings: FeatureSettings, progress: Progress) -> tuple[Array, Fitted]:
    band = choose_band(segments)
    rows = _describe(segments, band, progress)
    mean = rows.mean(axis=0)
    axes = np.linalg.eigh((rows - mean).T @ (rows - mean))[1][:, ::-1][:, :COMPONENTS]
    return (rows - mean) @ axes, {"band": band, "mean": mean, "axes": axes}


def apply(segments: Segments, settings: FeatureSettings, fitted: Fitted, progress: Progress) -> Array:
    return (_describe(segments, fitted["band"], progress) - fitted["mean"]) @ fitted["axes"]


def _describe(segments: Segments, band: Array, progress: Progress) -> Array:
    shapes = patches(segments, band, 48, 16, progress).reshape(len(segments), 48 * 16)
    return np.column_stack([shapes, 3 * np.log(segments.duration_s + 1e-4)]).astype(np.float32)
