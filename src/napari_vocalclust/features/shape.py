"""The default features. A set's own sounds decide its views: those for brief calls, ultrasound or long calls."""

from typing import Any

import numpy as np

from napari_vocalclust.audio.band import HEADROOM, Band
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.common.arrays import Array, Fitted
from napari_vocalclust.common.progress import Progress
from napari_vocalclust.features import views
from napari_vocalclust.features.foreground import Hearing
from napari_vocalclust.features.mel import choose_band, choose_window_s, for_spans, shortest_window_s
from napari_vocalclust.settings import FeatureSettings

LONG_S = 0.2
"""Calls are long if the median one lasts longer than this."""
WINDOWS_PER_LONG_CALL, LONGEST_WINDOW_S, QUICKER = 20, 0.04, 4
WIDER = 2
"""Long calls are told apart by their weak upper harmonics too, so their band reaches this many times higher."""
PLACES, PLACES_IF_LONG = 4, 32
"""In how many places noise is measured. Long calls leave fewer pauses."""
SLIGHT_NOISE = 0.002
"""27 dB below the calls. It is not worth the time that taking it out of many brief ones costs."""
CONTOURS_ABOVE_HZ = 20_000
"""Brief calls above this are whistles and sweeps, whose types are contours."""


def choose(segments: Segments, within: Band) -> Fitted:
    if (usual_s := float(np.median(segments.duration_s))) > LONG_S:
        band = choose_band(segments, within, WIDER)
        window_s = max(min(usual_s / WINDOWS_PER_LONG_CALL, LONGEST_WINDOW_S), choose_window_s(segments, band))
        fine = Hearing.fit(segments, band, window_s, views.FINE_BANDS, PLACES_IF_LONG)
        quick_s = max(window_s / QUICKER, shortest_window_s(band) / WIDER)
        quick = Hearing.fit(segments, band, quick_s, views.BANDS, PLACES_IF_LONG)
        return _as_arrays(quick) | _as_arrays(fine, "fine_") | {"views": np.array(views.LONG_VIEWS)}
    band = choose_band(segments, within)
    hearing = Hearing.fit(segments, band, choose_window_s(segments, band), views.BANDS, PLACES, SLIGHT_NOISE)
    return _as_arrays(hearing) | {"contours": np.array(band[1] > HEADROOM * CONTOURS_ABOVE_HZ)}


def describe(segments: Segments, settings: FeatureSettings, fitted: Fitted, progress: Progress) -> Array:
    """Projects of format version 1 have only a band and a window, and keep the features that they were made with."""
    hearing = _hearing(
        {"floor": np.zeros(views.BANDS), "places": np.array(PLACES), "is_noisy": np.array(False)} | fitted
    )

    def brief(*span: Any) -> Array:
        return views.brief_views(hearing.spectrograms(*span))

    def contours(*span: Any) -> Array:
        return views.contour_views(hearing.spectrograms(*span), hearing.band)

    def long(*span: Any) -> Array:
        fine = _hearing(fitted, "fine_").spectrograms(*span)
        return np.array([*map(views.long_views, fine, hearing.spectrograms(*span), strict=True)])

    if "views" in fitted:
        return for_spans(segments, long, (sum(views.LONG_VIEWS),), progress)
    if fitted.get("contours"):
        return for_spans(segments, contours, (views.LENGTH + 1,), progress)
    return for_spans(segments, brief, (views.LENGTH,), progress)


def _as_arrays(hearing: Hearing, prefix: str = "") -> Fitted:
    return {prefix + name: np.array(value) for name, value in hearing._asdict().items()}


def _hearing(fitted: Fitted, prefix: str = "") -> Hearing:
    band, window_s, floor, places, is_noisy = (fitted[prefix + name] for name in Hearing._fields)
    return Hearing(band, float(window_s), floor, int(places), bool(is_noisy))
