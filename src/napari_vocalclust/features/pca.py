"""The paper's PCA baseline: the first 50 principal components of the raw spectrograms."""

from napari_vocalclust.arrays import Array, Fitted
from napari_vocalclust.audio.scale import Band
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.features import raw
from napari_vocalclust.features.reduction import Describe, apply_reduced, fit_reduced
from napari_vocalclust.features.settings import FeatureSettings
from napari_vocalclust.progress import Progress


def fit(segments: Segments, settings: FeatureSettings, within: Band, progress: Progress) -> tuple[Array, Fitted]:
    frame = raw.choose_frame(segments, within)
    scores, components = fit_reduced(segments, _describer(settings, frame), progress)
    return scores, frame | components


def apply(segments: Segments, settings: FeatureSettings, fitted: Fitted, progress: Progress) -> Array:
    return apply_reduced(segments, _describer(settings, fitted), fitted, progress)


def _describer(settings: FeatureSettings, frame: Fitted) -> Describe:
    return lambda segments, progress: raw.apply(segments, settings, frame, progress)
