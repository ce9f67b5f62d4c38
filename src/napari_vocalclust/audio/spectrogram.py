"""Short-time spectra, spectrograms for the eye, and where the sound of segments peaks."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from napari_vocalclust.audio.band import EVERY_FREQUENCY, Band
from napari_vocalclust.audio.recording import BLOCK, Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.common.arrays import Array, sample_rows
from napari_vocalclust.common.progress import in_threads

SILENCE = 1e-14

SAMPLE = 200
LENGTH, FRAMES = 256, 16
WINDOW_FACTOR = 3.5
"""It gives a finch's syllables the customary window of about 9 ms."""
SHORTEST_WINDOW, LONGEST_WINDOW = 16, 2**16
"""In samples."""


def power_spectra(wave: Array, starts: Array | slice, length: int, n_fft: int | None = None) -> Array:
    """Squared magnitude, (frames, bins), of the periodic-Hann frames that begin at `starts`."""
    window = np.hanning(length + 1)[:-1].astype(np.float32)
    spectra = fft.rfft(sliding_window_view(wave, length)[starts] * window, n_fft, overwrite_x=True)
    return spectra.real**2 + spectra.imag**2


def centred(wave: Array) -> Array:
    """Without its offset, which would click at both edges."""
    return wave - wave.sum() / max(len(wave), 1)


def decibels(power: Array) -> Array:
    return 10 * np.log10(np.maximum(power, SILENCE))


def triangles(positions: Array, centres: Array) -> Array:
    """A row of weights per centre, falling from 1 at the centre to 0 one unit away."""
    return np.maximum(1 - abs(positions - centres[:, None]), 0).astype(np.float32)


def display_band(rate: int) -> Band:
    """What to show until a run has chosen a band: birdsong's at ordinary rates, all frequencies for ultrasound."""
    return 0.0, rate / 2 if rate > 96_000 else min(rate / 2, 12_000.0)


def fitting_window_s(duration_s: float, band: Band) -> float:
    """The window that blurs a sound of this length and band by the same share in time as in frequency."""
    return float(f"{WINDOW_FACTOR * np.sqrt(duration_s / (band[1] - band[0])):.2g}")


def picture(
    recording: Recording, start: int, stop: int, columns: int, rows: int, band: Band, window_s: float | None = None
) -> Array:
    """A (rows, columns) spectrogram in dB below full scale, with the lowest frequency in row 0.

    A column that spans many frames shows their maximum, so short calls stay visible when zoomed out.
    With a `window_s`, so does a row that spans many bins. Without one, the window follows the rate and the band.
    """
    (low, high), rate = band, recording.rate
    if window_s is None:
        length = 128 if rate <= 12_000 else 256 if rate <= 24_000 else 384
        length *= max(round(rate / (4 * high)), 1)  # a low voice at a high rate needs as long a frame as ever
        n_fft = 2 * length
    else:
        length = int(np.clip(round(window_s * rate), SHORTEST_WINDOW, LONGEST_WINDOW))
        n_fft = 2 * fft.next_fast_len(int(np.clip(rows * rate / (high - low) / 2, length / 2 + 1, 2 * length)), True)
    bins = np.round((low + (np.arange(rows) + 0.5) / rows * (high - low)) / rate * n_fft).astype(int)
    top = n_fft // 2
    reach = 0 if window_s is None else int((high - low) / rate * n_fft / rows / 2)
    spanned = np.clip(bins + np.arange(-reach, reach + 1)[:, None], 0, top)
    width = (stop - start) / columns
    pooled = max(int(np.ceil(width / length)), 1)
    image = np.empty((columns, rows), np.float32)
    step = max(int(BLOCK / max(width, length)), 1)
    for first in range(0, columns, step):
        frames = np.arange(first * pooled, min(first + step, columns) * pooled)
        starts = (start + (frames + 0.5) * width / pooled).astype(np.int64) - length // 2
        power = power_spectra(
            _read_centred(recording, starts[0], starts[-1] + length), starts - starts[0], length, n_fft
        )
        image[first : first + step] = power.reshape(-1, pooled, top + 1).max(axis=1)[:, spanned].max(axis=1)
    image[:, bins > top] = 0
    return decibels(image.T / (length / 4) ** 2)


def _read_centred(recording: Recording, start: int, stop: int) -> Array:
    wave, recorded = recording.read(start, stop).copy(), slice(max(-start, 0), max(recording.frames - start, 0))
    wave[recorded] = centred(wave[recorded])
    return wave


def peak_frequency(segments: Segments, within: Band = EVERY_FREQUENCY) -> float:
    """The peak frequency that nine segments in ten stay below, each within its own bounds."""
    sample = segments[sample_rows(len(segments), SAMPLE)]
    bands = sample.band_or(within).clip(*within)

    def peaks(rows: Array) -> list[float]:
        return [_peak(wave, rate, tuple(bands[rows[row]])) for row, wave, rate in sample[rows].waves()]

    return float(np.quantile(np.concatenate(list(in_threads(peaks, list(sample.spans())))), 0.9))


def _peak(wave: Array, rate: int, within: Band) -> float:
    """Where the power per octave, above the white noise, is greatest: rumble and hiss count for little."""
    starts = np.linspace(0, len(wave), FRAMES).astype(int)
    power = power_spectra(np.pad(centred(wave), LENGTH // 2), starts, LENGTH).mean(axis=0)[2:]
    frequencies = np.fft.rfftfreq(LENGTH, 1 / rate)[2:]
    inside = (within[0] <= frequencies) & (frequencies <= within[1])
    strength = np.where(inside, (power - 2 * np.median(power)) * frequencies, -np.inf)
    return float(np.clip(frequencies[strength.argmax()], *within))
