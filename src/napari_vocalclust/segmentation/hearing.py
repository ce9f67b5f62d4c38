"""Whether recordings that could hold ultrasound do. Birds, too, are recorded at 192 kHz."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from napari_vocalclust.audio.recording import BLOCK, Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.audio.spectrogram import SILENCE, power_spectra
from napari_vocalclust.audio.spectrum import peak_frequency
from napari_vocalclust.components import sample_rows
from napari_vocalclust.segmentation.species import AUDIBLE, HIGHEST_AUDIBLE_RATE, ULTRASONIC

SAMPLED_BLOCKS = 24
FRAME = 512
HEARD = 100
"""A frame holds a sound at a frequency whose power is this many times its median."""
LEAST_ULTRASOUND = 0.02
"""Of the frames with sound. It is low because a mouse's cage is far noisier than the mouse."""


def holds_ultrasound(recordings: Sequence[Recording], given: Segments | None) -> bool:
    """Whether the sounds that a person marked are ultrasonic, or else whether more than very few of all sounds are."""
    if all(recording.rate <= HIGHEST_AUDIBLE_RATE for recording in recordings):
        return False
    if given:
        sample = given[sample_rows(len(given), 2 * SAMPLED_BLOCKS)]
        places = zip(sample.recording.tolist(), sample.start.tolist(), sample.stop.tolist(), strict=True)
        votes = [_stands_out_at(given.recordings[row], start, stop) for row, start, stop in places]
        return bool(max(peak_frequency(given), float(np.median(votes))) >= ULTRASONIC.low_hz)
    blocks = [(r, start) for r in recordings if r.rate > HIGHEST_AUDIBLE_RATE for start in range(0, r.frames, BLOCK)]
    counts = [_sounding_frames(*blocks[row]) for row in sample_rows(len(blocks), SAMPLED_BLOCKS)]
    audible, ultrasonic = np.reshape(counts, (-1, 2)).sum(axis=0)
    return bool(ultrasonic >= LEAST_ULTRASOUND * audible)


def _stands_out_at(recording: Recording, start: int, stop: int) -> float:
    """The frequency at which a segment rises most above its surroundings, however loud the cage is; 0 if at none."""
    length = min(max(stop - start, FRAME), BLOCK)
    around = recording.read(max(start - 2 * length, 0), max(min(start + 3 * length, recording.frames), start + FRAME))
    inside, background = (
        power_spectra(wave, slice(None, None, FRAME // 2), FRAME)
        for wave in (recording.read(start, start + length), around)
    )
    rise = inside.max(axis=0) / (np.median(background, axis=0) + SILENCE)
    return float(rise.argmax() * recording.rate / FRAME) if rise.max() > HEARD else 0.0


@lru_cache(maxsize=4 * SAMPLED_BLOCKS)
def _sounding_frames(recording: Recording, start: int) -> tuple[int, int]:
    """How many frames stand out most at an audible frequency, and how many at an ultrasonic one."""
    wave = recording.read(start, max(min(start + BLOCK, recording.frames), start + FRAME))
    power = power_spectra(wave, slice(None, None, FRAME), FRAME)
    hertz = np.fft.rfftfreq(FRAME, 1 / recording.rate)
    heard = np.where((power > HEARD * np.median(power, axis=0) + SILENCE) & (hertz >= AUDIBLE.low_hz), power, 0)
    strongest = hertz[heard.argmax(axis=1)][heard.any(axis=1)]
    return int((strongest <= AUDIBLE.high_hz).sum()), int((strongest >= ULTRASONIC.low_hz).sum())
