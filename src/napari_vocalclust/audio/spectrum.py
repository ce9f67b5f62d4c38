"""Where the sound of a set of segments lies in frequency."""

import numpy as np

from napari_vocalclust.arrays import Array
from napari_vocalclust.audio.scale import EVERY_FREQUENCY, Band
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.audio.spectrogram import centred, power_spectra
from napari_vocalclust.components import sample_rows

SAMPLE = 200
LENGTH, FRAMES = 256, 16


def peak_frequency(segments: Segments, within: Band = EVERY_FREQUENCY) -> float:
    """The peak frequency that nine segments in ten stay below."""
    sample = segments[sample_rows(len(segments), SAMPLE)]
    return float(np.quantile([_peak(wave, rate, within) for _, wave, rate in sample.waves()], 0.9))


def _peak(wave: Array, rate: int, within: Band) -> float:
    """Where the power per octave, above the white noise, is greatest: rumble and hiss count for little."""
    starts = np.linspace(0, len(wave), FRAMES).astype(int)
    power = power_spectra(np.pad(centred(wave), LENGTH // 2), starts, LENGTH).mean(axis=0)[2:]
    frequencies = np.fft.rfftfreq(LENGTH, 1 / rate)[2:]
    inside = (within[0] <= frequencies) & (frequencies <= within[1])
    strength = np.where(inside, (power - 2 * np.median(power)) * frequencies, -np.inf)
    return float(np.clip(frequencies[strength.argmax()], *within))
