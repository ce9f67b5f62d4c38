"""A vector per segment, of whichever kind the settings name."""

from pkgutil import resolve_name
from typing import Protocol

from napari_vocalclust.arrays import Array, Fitted
from napari_vocalclust.audio.scale import EVERY_FREQUENCY, Band
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.features.settings import KINDS, FeatureSettings
from napari_vocalclust.progress import Progress, silent


class Kind(Protocol):
    def fit(
        self, segments: Segments, settings: FeatureSettings, within: Band, progress: Progress
    ) -> tuple[Array, Fitted]:
        """A float32 row per segment, and what was learned from the segments. `within` is the run's band."""

    def apply(self, segments: Segments, settings: FeatureSettings, fitted: Fitted, progress: Progress) -> Array:
        """Rows for any segments, comparable with those that `fit` gave."""


def fit_features(
    segments: Segments, settings: FeatureSettings, within: Band = EVERY_FREQUENCY, progress: Progress = silent
) -> tuple[Array, Fitted]:
    return _kind(settings).fit(segments, settings, within, progress)


def apply_features(segments: Segments, settings: FeatureSettings, fitted: Fitted, progress: Progress = silent) -> Array:
    return _kind(settings).apply(segments, settings, fitted, progress)


def _kind(settings: FeatureSettings) -> Kind:
    return resolve_name(KINDS[settings.features])
