"""Views of a segment's spectrogram, each blind to something that varies within a type.

The outline keeps the order of events but not their pace. The two modulation spectra keep pace, slopes and harmonic
spacing but not order, so a trill looks the same however many notes it has and wherever its edges were put.
"""

from functools import lru_cache

import numpy as np
from scipy import fft

from napari_vocalclust.audio.spectrogram import triangles
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.features.mel import band_edges, resized

BANDS = 48
COLUMNS = 12
RIPPLES = 24
"""Rates of change along frequency: from the spectrum's tilt up to the spacing of harmonics."""
RATES = 6
"""Rates of change along time, above zero: from the envelope up to buzzes."""
SLOW = 0.024
"""Cycles per frame (about 9 Hz for birds) below which rates are evenly spaced, and above which geometrically."""
FEWEST_FRAMES = 128
ROOT = 0.25
"""Compresses power much as decibels do, with no floor to choose."""
OUTLINE_WEIGHT = 0.5
LENGTH = COLUMNS * BANDS + (2 * RATES + 1) * RIPPLES + (RATES + 1) * BANDS

OCTAVE_WEIGHT = 1.2
"""What a whistle's being an octave higher adds, where a quite different contour adds about 1."""

FINE_BANDS = 96
FINE_RATES, FINE_SLOW = 12, 0.006
"""Long calls have rhythms too, so their rates are finer and begin lower."""
SPACINGS, REGIONS = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 0.425), 12
"""The cycles per band of the textures, and the parts of the band in which each is measured."""
FAINTEST = 1e-3
"""Modulation below this share of the strongest is the specks that noise leaves."""
PICTURE_RANGE, MARGIN = 1e5, 0.02
"""The picture's range of power, and the share of the amplitude that it leaves out at each end."""
LONG_VIEWS = (
    *[(2 * FINE_RATES + 1) * (FINE_BANDS // 2 + 1)] * 2,
    len(SPACINGS) * (2 * RATES + 1) * REGIONS,
    (FINE_RATES + 1) * FINE_BANDS,
    (FINE_RATES + 1) * BANDS,
    COLUMNS * BANDS,
)
"""The length of each."""


def brief_views(spectrograms: list[Array]) -> Array:
    """A row of `LENGTH` for each (frames, BANDS) power spectrogram."""
    rows = np.empty((len(spectrograms), LENGTH), np.float32)
    sizes = np.array([_padded_length(power) for power in spectrograms])
    for size in np.unique(sizes).tolist():
        alike = np.flatnonzero(sizes == size)
        power = np.zeros((len(alike), max(len(spectrograms[row]) for row in alike), BANDS), np.float32)
        for padded, row in zip(power, alike, strict=True):
            padded[: len(spectrograms[row])] = spectrograms[row]
        level = power**ROOT
        ripples = fft.rfft(level, axis=2)[:, :, :RIPPLES]
        rows[alike] = np.hstack(
            [
                OUTLINE_WEIGHT * unit(_outline(level, np.sqrt(power.sum(axis=2)))),
                unit(_modulation(ripples, size, signed=True)),
                unit(_modulation(level, size, signed=False)),
            ]
        )
    return rows


def contour_views(spectrograms: list[Array], band: Array) -> Array:
    """Rows of `LENGTH` + 1: the views of each contour moved to the middle of the band, and its pitch.

    A whistle fills one band, so unmoved it would share nothing with the same whistle a little higher.
    """
    bands, moved, places = np.arange(BANDS, dtype=np.float32), [], []
    for power in spectrograms:
        places.append(place := np.average(bands, weights=np.sqrt(power).sum(axis=0) + 1e-12))
        moved.append((power**ROOT @ np.exp(-0.5 * (bands[:, None] - place + bands.mean() - bands) ** 2)) ** (1 / ROOT))
    octaves = np.log2(np.interp(places, bands, band_edges(band[0], band[1], BANDS)[1:-1]) / band[1])
    return np.c_[brief_views(moved), OCTAVE_WEIGHT * octaves]


def long_views(fine: Array, quick: Array) -> Array:
    """The `LONG_VIEWS` of one call, from a spectrogram of `FINE_BANDS` and one of `BANDS` with a shorter window."""
    level = fine**ROOT
    joint = _fine_modulation(fft.rfft(level, axis=1), signed=True)
    amplitude = np.cumsum(np.sqrt(quick.sum(axis=1)))
    first, last = np.searchsorted(amplitude, amplitude[-1] * np.array([MARGIN, 1 - MARGIN]))
    views = (
        joint,
        _logarithm(joint),
        _textures(level),
        _logarithm(_fine_modulation(level, signed=False)),
        _fine_modulation(quick**ROOT, signed=False),
        resized(np.log1p(PICTURE_RANGE * quick[first : last + 1]), COLUMNS),
    )
    return np.concatenate([unit(view[None])[0] for view in views])


def _fine_modulation(frames: Array, signed: bool) -> Array:
    size = 2 * _padded_length(frames)
    spectra = (fft.fft if signed else fft.rfft)(frames, size, axis=0)
    return _compressed(_rate_bank(size, signed, FINE_RATES, FINE_SLOW) @ abs(spectra) ** 2)


def _textures(level: Array) -> Array:
    """A joint modulation spectrum for each region of the band: where the harmonics, sweeps and buzzes lie."""
    size, cycles = _padded_length(level), np.arange(2 * FINE_BANDS, dtype=np.float32) / (2 * FINE_BANDS)
    spectrum, textures = fft.fft(level, 2 * FINE_BANDS, axis=1), []
    regions = resized(np.eye(FINE_BANDS // 3, dtype=np.float32), REGIONS).T
    for spacing in SPACINGS:
        ripple = fft.ifft(spectrum * np.exp(-4 * (cycles / spacing - 1) ** 2), axis=1)[:, :FINE_BANDS:3]
        textures.append(_rate_bank(size, signed=True) @ abs(fft.fft(ripple, size, axis=0)) ** 2 @ regions)
    return _compressed(np.array(textures))


def _compressed(power: Array) -> Array:
    return (power + FAINTEST * power.max()) ** ROOT - (FAINTEST * power.max()) ** ROOT


def _logarithm(view: Array) -> Array:
    """The same view, with its weak parts counting as much as its strong ones."""
    levels = np.log1p(100 * view / (view.max() or 1))
    return levels - levels.mean()


def _padded_length(frames: Array) -> int:
    return max(FEWEST_FRAMES, 1 << (len(frames) - 1).bit_length())


def _outline(level: Array, amplitude: Array) -> Array:
    """Columns that each hold an equal share of the amplitude, so that silence at the edges shifts nothing."""
    share = amplitude / np.maximum(amplitude.sum(axis=1, keepdims=True), np.finfo(np.float32).tiny)
    ends = np.cumsum(share, axis=1)[:, None] * COLUMNS - np.arange(COLUMNS, dtype=np.float32)[:, None] - 0.5
    # The area of each column's triangle up to each frame's end: exact even when one frame spans several columns.
    ends = np.clip(ends, -1, 1)
    area = ends - ends * abs(ends) / 2
    before = np.r_[-0.375, np.full(COLUMNS - 1, -0.5)].astype(np.float32)
    weights = np.diff(area, axis=2, prepend=np.broadcast_to(before[:, None], (*area.shape[:2], 1)))
    return weights @ level


def _modulation(frames: Array, size: int, signed: bool) -> Array:
    """Time goes last for the transform, which is several times quicker there."""
    spectra = (fft.fft if signed else fft.rfft)(frames.mT, size)
    return ((spectra.real**2 + spectra.imag**2) @ _rate_bank(size, signed).T).mT ** ROOT


@lru_cache(maxsize=64)
def _rate_bank(size: int, signed: bool, count: int = RATES, slow: float = SLOW) -> Array:
    """Weights that pool a modulation spectrum. Its sign tells rising sweeps from falling ones."""
    rates = fft.fftfreq(size) if signed else fft.rfftfreq(size)
    positions = count * np.arcsinh(rates / slow) / np.arcsinh(0.5 / slow)
    return triangles(positions, np.arange(-count if signed else 0, count + 1))


def unit(arrays: Array) -> Array:
    rows = arrays.reshape(len(arrays), -1)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), np.finfo(np.float32).tiny)
