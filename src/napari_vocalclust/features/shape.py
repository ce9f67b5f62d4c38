"""The default features. A set's own sounds decide which views describe it: those for brief calls, whistles or long calls."""

import numpy as np

from napari_vocalclust.audio.band import Band
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.common.arrays import Array, Fitted, sample_rows
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.features.foreground import SAMPLE, Hearing
from napari_vocalclust.features.mel import choose_band, choose_window_s, for_spans, mel_spectrograms
from napari_vocalclust.features.views import (
    BANDS,
    FINE_BANDS,
    LENGTH,
    LONG_VIEWS,
    brief_views,
    long_views,
    whistle_views,
)
from napari_vocalclust.settings import FeatureSettings

LONG_S = 0.2
"""Calls are long if the median one lasts longer than this."""
WINDOWS_PER_LONG_CALL, LONGEST_WINDOW_S, QUICKER = 20, 0.04, 4
WIDER = 2
"""Long calls are told apart by their weak upper harmonics too, so their band reaches this many times higher."""
PLACES, PLACES_IF_LONG = 4, 32
PURE, BESIDE = 0.8, 2
"""A whistle has this share of its amplitude within so many bands of its ridge."""


def choose(segments: Segments, within: Band) -> Fitted:
    if (usual_s := float(np.median(segments.duration_s))) > LONG_S:
        band = choose_band(segments, within, WIDER)
        window_s = max(min(usual_s / WINDOWS_PER_LONG_CALL, LONGEST_WINDOW_S), choose_window_s(segments, band))
        fine = Hearing.fit(segments, band, window_s, FINE_BANDS, PLACES_IF_LONG)
        hearing = Hearing.fit(segments, band, window_s / QUICKER, BANDS, PLACES_IF_LONG)
        fitted = {"fine_floor": fine.floor, "views": np.array(LONG_VIEWS)}
    else:
        band = choose_band(segments, within)
        hearing = Hearing.fit(segments, band, choose_window_s(segments, band), BANDS, PLACES)
        fitted = {"whistles": np.array(_are_whistles(segments, hearing))}
    return fitted | {"band": band, "window_s": np.array(hearing.window_s), "floor": hearing.floor}


def describe(segments: Segments, settings: FeatureSettings, fitted: Fitted, progress: Progress) -> Array:
    """Projects of format version 1 have no "floor", and keep the features that they were made with."""
    band, window_s = fitted["band"], float(fitted["window_s"])

    def brief(span: Segments, waves: list[Array], rate: int) -> Array:
        if "floor" not in fitted:
            return brief_views(mel_spectrograms(waves, rate, band, BANDS, window_s))
        heard = Hearing(band, window_s, fitted["floor"], PLACES).spectrograms(span, waves, rate)
        return whistle_views(heard, band) if fitted["whistles"] else brief_views(heard)

    def long(span: Segments, waves: list[Array], rate: int) -> Array:
        fine = Hearing(band, QUICKER * window_s, fitted["fine_floor"], PLACES_IF_LONG).spectrograms(span, waves, rate)
        quick = Hearing(band, window_s, fitted["floor"], PLACES_IF_LONG).spectrograms(span, waves, rate)
        return np.array(list(map(long_views, fine, quick)))

    if "views" in fitted:
        return for_spans(segments, long, (sum(LONG_VIEWS),), progress)
    return for_spans(segments, brief, (LENGTH + bool(fitted.get("whistles")),), progress)


def _are_whistles(segments: Segments, hearing: Hearing) -> bool:
    """Whether three in four are."""

    def purity(power: Array) -> float:
        amplitude, near = np.sqrt(power), abs(np.arange(BANDS) - power.argmax(axis=1)[:, None]) <= BESIDE
        return float(amplitude[near].sum() / (amplitude.sum() or 1))

    sample = segments[sample_rows(len(segments), SAMPLE)]
    purities = for_spans(sample, lambda *span: np.array([*map(purity, hearing.spectrograms(*span))]), (), silent)
    return bool(np.quantile(purities, 0.25) > PURE)
