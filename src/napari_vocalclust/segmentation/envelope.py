"""How far each frame rises above the background: as a whole, and band by band."""

from functools import lru_cache

import numpy as np
from scipy.ndimage import grey_opening, maximum_filter1d, median_filter, uniform_filter1d

from napari_vocalclust.audio.spectrogram import SILENCE, decibels, triangles
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.segmentation.blocks import POOLED, Block, lengths, runs_of

LONGEST_CALL = 2001
"""Frames. Whatever lasts longer without a pause is background."""
SMOOTHING = 9
QUIET_SHARE = 0.1
QUIET_SPREAD_DB = 6
"""Quiet frames are also this close to the quietest, or a clip's one call would be taken for its background."""
DYNAMIC_RANGE = 1e-8
LEAST_GAIN = 0.1
REMEMBERED_BLOCKS = 96
SALIENT, FAINTEST_PART = 10, 1e-3
BANDS, ROOT, KNEE = 32, 0.15, 0.3
"""The coarse spectrogram: its bands, their compression, and where bands widen, as a share of the top."""


def noise_spectrum(power: Array) -> Array:
    """The mean spectrum of the quietest frames."""
    total = np.einsum("tf->t", power)
    level = uniform_filter1d(decibels(total), SMOOTHING)
    usable = np.flatnonzero(~_padding(total <= SILENCE, level))
    least, low = np.quantile(level[usable], [QUIET_SHARE / 10, QUIET_SHARE])
    quiet = usable[level[usable] <= min(low, least + QUIET_SPREAD_DB)]
    return np.maximum(power[quiet].mean(axis=0), max(total.max() * DYNAMIC_RANGE / power.shape[1], SILENCE))


def _padding(silent: Array, level: Array) -> Array:
    """The frames in or near digital silence, if a background of its own lies beside it; otherwise it is that."""
    longest = lengths(runs_of(~silent)).max(initial=0)
    if silent.any() and longest > LONGEST_CALL // 4:
        near = maximum_filter1d(silent, 2 * SMOOTHING)
        if longest > LONGEST_CALL or np.ptp(level[~near]) > 2 * QUIET_SPREAD_DB:
            return near
    return np.zeros_like(silent)


def band_weights(power: Array, noise: Array) -> Array:
    """Turn down frequencies with hum or whine, and those where nothing happens. The noise then sums to 1."""
    gain = np.maximum(1 - noise / np.maximum(np.einsum("tf->f", power) / len(power), noise), LEAST_GAIN)
    weights = gain / np.maximum(noise, np.median(noise))
    return (weights / (weights @ noise)).astype(np.float32)


def envelopes(power: Array, noise: Array) -> Array:
    """(frames, 2) in dB above the background: the level, and the voice's level.

    The second counts a frame for more if its energy lies in few frequencies, as a voice's does and a rustle's
    does not.
    """
    weights = band_weights(power, noise)
    weighted = power * weights
    total = np.maximum(np.einsum("tf->t", weighted), 0.1)
    focus = np.einsum("tf,tf->t", weighted, weighted) / total**2 / (2 * np.sum((noise * weights) ** 2))
    level, voice = (median_filter(decibels(curve), 3) for curve in (total, total * np.maximum(focus, 1)))
    drift = grey_opening(uniform_filter1d(level, SMOOTHING), LONGEST_CALL, mode="constant").clip(min=0)
    return np.stack([level - drift, voice - drift], axis=1)


def extent(sounding: Array, frequencies: Array) -> Array:
    """The lowest and the highest of the `frequencies` that sound in each frame; NaN where none does."""
    ends = np.c_[sounding.argmax(axis=1), -1 - sounding[:, ::-1].argmax(axis=1)]
    return np.where(sounding.any(axis=1, keepdims=True), frequencies[ends], np.nan)


def salient(power: Array, background: Array) -> Array:
    """The cells that stand above the background, and not far below their frame's loudest such cell."""
    above = power * (power > SALIENT * background)
    return above > above.max(axis=1, keepdims=True) * FAINTEST_PART


def block_envelopes(block: Block) -> Array:
    """For each frame: the lowest and highest frequency of its sound, then its two `envelopes`."""
    return _heard(block)[0]


def block_spectrogram(block: Block) -> tuple[Array, float]:
    """(columns, BANDS), in which the background is about 1, and the background's variance."""
    return _heard(block)[1:]


@lru_cache(maxsize=REMEMBERED_BLOCKS)
def _heard(block: Block) -> tuple[Array, Array, float]:
    """Remembered, so that fitting, both passes and previewing decode a block only once."""
    power = block.power()
    noise, (low, high) = noise_spectrum(power), np.add(block.scale.band, KNEE * block.scale.high_hz)
    places = (BANDS - 1) * np.log((block.frequencies + KNEE * block.scale.high_hz) / low) / np.log(high / low)
    bank = triangles(places, np.arange(BANDS)).T
    pooled = np.einsum("tpf->tf", power[: len(power) // POOLED * POOLED].reshape(-1, POOLED, len(noise)))
    background = noise @ bank
    pooled = pooled @ bank
    ratios = np.divide(pooled, POOLED * background, out=np.ones_like(pooled), where=background > 0)
    centres = np.geomspace(low, high, BANDS) - KNEE * block.scale.high_hz
    bands = np.full((len(power), 2), np.nan, np.float32)
    bands[: POOLED * len(pooled)] = extent(salient(pooled, POOLED * background), centres).repeat(POOLED, axis=0)
    columns = np.maximum(ratios, LEAST_GAIN) ** ROOT
    level = uniform_filter1d(columns.mean(axis=1), SMOOTHING)
    variance = columns[level <= np.quantile(level, QUIET_SHARE)].var() if len(level) else 0
    return np.c_[bands, envelopes(power, noise)], columns.astype(np.float16), max(float(variance), 1e-3)


def typical_levels(heard: Array) -> Array:
    """Each envelope's median over the loud frames, which Otsu's method tells from the quiet ones."""
    if len(heard) < 2:
        return np.zeros(heard.shape[1])
    ranked = np.sort(np.ascontiguousarray(heard.T)).astype(float)
    below = np.arange(1, len(heard))
    contrast = np.cumsum(ranked - ranked.mean(axis=1, keepdims=True), axis=1)[:, :-1] ** 2 / (below * below[::-1])
    return ranked[np.arange(len(ranked)), (contrast.argmax(axis=1) + len(heard)) // 2]
