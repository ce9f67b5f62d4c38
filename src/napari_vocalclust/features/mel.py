"""Mel spectrograms of segments, on a band and a time scale that suit the animal, whatever the sample rate."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import fft

from napari_vocalclust.audio.band import BAND_RATIO, HEADROOM, Band
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.audio.spectrogram import centred, peak_frequency, power_spectra, triangles
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.progress import Progress, in_threads, one_blas_thread

CYCLES = 64
"""Cycles of the highest frequency in the shortest window that still resolves the bands."""
USUAL_WINDOW_S = 0.008
WINDOWS_PER_SEGMENT = 8

HOPS_PER_WINDOW = 3
KNEE = 0.15
"""Bands are evenly spaced below this share of the highest frequency, and geometrically above it."""
GRID = 2048
FRAMES_AT_ONCE = 512


def choose_band(segments: Segments, within: Band, wider: float = 1) -> Array:
    """The part of the run's band that these segments fill, in Hz.

    It ends where nine segments in ten still have sound, so that sample rates do not become types.
    """
    high = min(
        wider * HEADROOM * peak_frequency(segments, within),
        within[1],
        np.quantile(segments.rate, 0.1, method="lower") / 2,
    )
    return np.array([max(high / BAND_RATIO / wider, within[0] if within[0] < high else 0), high])


def choose_window_s(segments: Segments, band: Array) -> float:
    """The usual window, made shorter for brief calls and longer for deep voices."""
    brief = float(np.median(segments.duration_s)) / WINDOWS_PER_SEGMENT
    return max(min(USUAL_WINDOW_S, brief), shortest_window_s(band))


def shortest_window_s(band: Array) -> float:
    return CYCLES / float(band[1])


def mel_spectrograms(waves: list[Array], rate: int, band: Array, bands: int, window_s: float) -> list[Array]:
    """The (frames, bands) power of each wave, relative to its own peak. Every wave has at least one frame."""
    return each_by_its_peak(*joined_power(waves, rate, band, bands, window_s))


def joined_power(waves: list[Array], rate: int, band: Array, bands: int, window_s: float) -> tuple[Array, Array]:
    """The frames of all the waves in one array, and how many each has."""
    length = window_length(window_s, rate)
    sizes = np.array([len(wave) for wave in waves])
    counts = np.maximum(np.round(sizes / rate / window_s * HOPS_PER_WINDOW), 1).astype(int)

    gap = np.zeros(length, np.float32)
    joined = np.concatenate([gap, *(part for wave in waves for part in (centred(wave), gap))])
    owner = np.repeat(np.arange(len(waves)), counts)
    first_frames, first_samples = np.cumsum(counts) - counts, np.cumsum(sizes + length) - sizes
    places = (np.arange(len(owner)) - first_frames[owner] + 0.5) / counts[owner]
    starts = (first_samples[owner] + places * sizes[owner]).astype(int) - length // 2
    return mel_frames(joined, starts, length, rate, band, bands), counts


def window_length(window_s: float, rate: int) -> int:
    return max(round(window_s * rate), 2)


def mel_frames(wave: Array, starts: Array, length: int, rate: int, band: Array, bands: int) -> Array:
    n_fft = fft.next_fast_len(length * 5 // 4, real=True)
    bank = _filter_bank(rate, n_fft, *band.tolist(), bands)
    chunks = np.split(starts, range(FRAMES_AT_ONCE, len(starts), FRAMES_AT_ONCE))
    return np.concatenate([power_spectra(wave, chunk, length, n_fft)[:, : len(bank)] @ bank for chunk in chunks])


def each_by_its_peak(power: Array, counts: Array) -> list[Array]:
    peaks = np.maximum.reduceat(power.max(axis=1), np.cumsum(counts) - counts)
    power /= np.repeat(np.where(peaks > 0, peaks, 1), counts)[:, None]
    return np.split(power, np.cumsum(counts)[:-1])


def band_edges(low: float, high: float, bands: int) -> Array:
    """Band i rises from edge i to edge i + 1, and falls to edge i + 2."""
    return np.geomspace(low + KNEE * high, high + KNEE * high, bands + 2) - KNEE * high


def resized(power: Array, columns: int) -> Array:
    """Interpolated where frames are few, averaged where they are many."""
    coarser = min(len(power), columns)
    frames, centres = ((np.arange(count) + 0.5) / count * coarser for count in (len(power), columns))
    weights = triangles(frames, centres)
    return weights / weights.sum(axis=1, keepdims=True) @ power


def for_spans(
    segments: Segments,
    describe: Callable[[Segments, list[Array], int], Array],
    shape: tuple[int, ...],
    progress: Progress,
    step: str = "Describing segments",
    dtype: type = np.float32,
) -> Array:
    """An array of `shape` per segment, from `describe(span, waves, rate)` on each span's segments, in threads."""
    spans, rates = list(segments.spans()), segments.rate
    result: Array = np.empty((len(segments), *shape), dtype)
    done = 0
    with one_blas_thread():
        parts = in_threads(lambda rows: describe(segments[rows], segments.read_span(rows), int(rates[rows[0]])), spans)
        for rows, part in zip(spans, parts, strict=True):
            progress(step, done, len(segments))
            result[rows] = part
            done += len(rows)
    return result


@lru_cache(maxsize=16)
def _filter_bank(rate: int, n_fft: int, low: float, high: float, bands: int) -> Array:
    """(bins, bands) weights that average. Bands above what the rate can hold stay empty.

    They average the spectrum interpolated on one fine grid, so where a rate's bins happen to fall does not matter.
    """
    edges, grid = band_edges(low, high, bands), np.linspace(low, high, GRID)
    weights = triangles(np.interp(grid, edges, np.arange(-1, bands + 1)), np.arange(bands))
    bins = np.arange(min(int(high * n_fft / rate) + 1, n_fft // 2) + 1)
    return triangles(grid * n_fft / rate, bins) @ (weights / weights.sum(axis=1, keepdims=True)).T
