"""A sound's loudness, and the figures of its spectrum that bioacoustic papers tabulate.

Frames are counted in samples, so the scale follows the recording: a bat at 500 kHz is measured as a finch is at 44.1.
"""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from napari_vocalclust.audio.band import Band
from napari_vocalclust.audio.spectrogram import SILENCE, decibels, power_spectra
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.measuring.columns import SPECTRUM

FRAME = 512
FEWEST_BINS = 16
"""A frame is doubled until that many bins lie below the top of the band, as a deep voice at a high rate needs."""
MOST_FRAMES = 2000
LOWEST_BIN = 2
"""Below it a frame cannot tell sound from an offset."""


def spectrum_measures(waves: Sequence[Array], rate: int, bands: Array, whole: Band) -> Array:
    """A row of `SPECTRUM` for each sound; NaN for silence.

    Each spectrum keeps to its row of `bands`, since a room's rumble is often stronger than any harmonic of a soft call.
    The entropy is over the `whole` band of the run: within its own narrow one, a whistle would look like noise.
    """
    values = np.full((len(waves), len(SPECTRUM)), np.nan)
    doublings = np.ceil(np.log2(np.maximum(FEWEST_BINS * rate / FRAME / np.maximum(bands[:, 1], 1), 1)))
    alike: dict[tuple[int, int], list[int]] = {}
    for row, (wave, frame) in enumerate(zip(waves, (FRAME << doublings.astype(int)).tolist(), strict=True)):
        if len(wave) and wave.min() < wave.max():
            alike.setdefault((frame, min(frame, len(wave))), []).append(row)
    for (frame, length), rows in alike.items():
        centred = [waves[row] - waves[row].mean() for row in rows]
        values[rows, 0] = decibels(np.array([np.mean(wave**2) for wave in centred]))
        values[rows, 1:] = _spectral(centred, rate, np.vstack([bands[rows], whole]), frame, length)
    return values


def _spectral(waves: Sequence[Array], rate: int, bands: Array, frame: int, length: int) -> Array:
    """Peak and mean frequency, bandwidth and Wiener entropy, from `length` samples in each `frame`.

    `bands` has a row for each wave, and a last one for the entropy.
    """
    sizes = np.array([len(wave) for wave in waves])
    hops = np.maximum(frame // 2, sizes // MOST_FRAMES)
    counts = (sizes - length) // hops + 1
    firsts, owner = np.cumsum(counts) - counts, np.repeat(np.arange(len(sizes)), counts)
    starts = (np.cumsum(sizes) - sizes)[owner] + (np.arange(len(owner)) - firsts[owner]) * hops[owner]
    lowest = np.ceil(np.clip(bands[:, :1] / rate * frame, LOWEST_BIN, frame // 2))
    highest = np.clip(bands[:, 1:] / rate * frame, lowest, frame // 2)
    bins = np.arange(int(highest.max()) + 1)
    power = power_spectra(np.concatenate(waves), starts, length, frame)[:, : len(bins)] + SILENCE
    inside = (lowest <= bins) & (bins <= highest)
    hertz, spectra = fft.rfftfreq(frame, 1 / rate)[bins], np.add.reduceat(power, firsts, dtype=float) * inside[:-1]
    spectra /= spectra.sum(axis=1, keepdims=True)
    mean = np.einsum("ij,j->i", spectra, hertz)
    bandwidth = np.sqrt(np.sum(spectra * (hertz - mean[:, None]) ** 2, axis=1))
    weights = (inside[-1] / inside[-1].sum()).astype(np.float32)
    flatness = np.einsum("ij,j->i", np.log(power), weights) - np.log(np.einsum("ij,j->i", power, weights))
    entropy = np.add.reduceat(flatness, firsts, dtype=float) / counts
    return np.column_stack([hertz[spectra.argmax(axis=1)], mean, bandwidth, entropy])
