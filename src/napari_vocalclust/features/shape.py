"""The default features: the shape of a segment's spectrogram and of its modulations. They need no model."""

import numpy as np

from napari_vocalclust.arrays import Array, Fitted
from napari_vocalclust.audio.scale import Band
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.components import sample_rows
from napari_vocalclust.features import views
from napari_vocalclust.features.band import choose_band, choose_window_s
from napari_vocalclust.features.mel import describe_spans, mel_spectrograms
from napari_vocalclust.features.reduction import Describe, apply_reduced, fit_reduced
from napari_vocalclust.features.settings import FeatureSettings
from napari_vocalclust.progress import Progress

COMPONENTS = 100
SAMPLE = 1000
NEIGHBOURS = 3
COPY = 0.15
"""Rows closer than this share of the spread of all rows are near copies."""
MOST_COPIES = 0.02
"""More near copies than this share of the rows are a stereotyped type."""


def fit(segments: Segments, settings: FeatureSettings, within: Band, progress: Progress) -> tuple[Array, Fitted]:
    band = choose_band(segments, within)
    scale = {"band": band, "window_s": np.array(choose_window_s(segments, band))}
    scores, components = fit_reduced(segments, _describer(scale), progress, COMPONENTS, remainder=True)
    damping = np.eye(scores.shape[1], dtype=np.float32)  # the last column, the remainder, stays as it is
    damping[:-1, :-1] = _damping(scores[sample_rows(len(scores), SAMPLE), :-1])
    return scores @ damping, scale | components | {"damping": damping}


def apply(segments: Segments, settings: FeatureSettings, fitted: Fitted, progress: Progress) -> Array:
    return apply_reduced(segments, _describer(fitted), fitted, progress) @ fitted["damping"]


def _describer(scale: Fitted) -> Describe:
    def describe(waves: list[Array], rate: int) -> Array:
        return views.views(mel_spectrograms(waves, rate, scale["band"], views.BANDS, float(scale["window_s"])))

    return lambda segments, progress: describe_spans(segments, describe, (views.LENGTH,), progress)


def _damping(scores: Array) -> Array:
    """A matrix that shrinks the directions in which near neighbours differ.

    Neighbours are nearly always of one type, so those directions are how this animal varies within its types.
    """
    differences = (scores[_neighbours(scores)] - scores[:, None]).reshape(-1, scores.shape[1]).astype(float)
    differences /= np.maximum(np.linalg.norm(differences, axis=1, keepdims=True), 1e-6)  # an outlier has one vote
    variances, directions = np.linalg.eigh(differences.T @ differences)
    return (directions / np.sqrt(1 + variances / (variances.mean() or 1)) @ directions.T).astype(np.float32)


def _neighbours(scores: Array) -> Array:
    """Each row's nearest others, past its near copies, which say nothing of how renditions differ."""
    lengths = (scores**2).sum(axis=1)
    squared = lengths[:, None] + lengths - 2 * scores @ scores.T
    copies = np.clip((squared < COPY**2 * lengths.mean()).sum(axis=1), 1, 1 + int(MOST_COPIES * len(scores)))
    ranks = np.minimum(copies[:, None] + np.arange(NEIGHBOURS), len(scores) - 1)
    return np.take_along_axis(np.argsort(squared, axis=1), ranks, axis=1)
