"""Whether recordings that could hold ultrasound do. Birds, too, are recorded at 192 kHz."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from napari_vocalclust.audio.recording import BLOCK, Recording
from napari_vocalclust.audio.spectrogram import SILENCE, power_spectra
from napari_vocalclust.components import sample_rows
from napari_vocalclust.segmentation.species import AUDIBLE, HIGHEST_AUDIBLE_RATE, ULTRASONIC

SAMPLED_BLOCKS = 24
FRAME = 512
HEARD = 100
"""A frame holds a sound at a frequency whose power is this many times its median."""
LEAST_ULTRASOUND = 0.02
"""Of the frames with sound. It is low because a mouse's cage is far noisier than the mouse."""


def only_audible(recordings: Sequence[Recording]) -> bool:
    """True if some have an ultrasonic sample rate, yet nearly all of their sounds are strongest below ultrasound."""
    blocks = [(r, start) for r in recordings if r.rate > HIGHEST_AUDIBLE_RATE for start in range(0, r.frames, BLOCK)]
    counts = [_sounding_frames(*blocks[row]) for row in sample_rows(len(blocks), SAMPLED_BLOCKS)]
    audible, ultrasonic = np.reshape(counts, (-1, 2)).sum(axis=0)
    return bool(ultrasonic < LEAST_ULTRASOUND * audible)


@lru_cache(maxsize=4 * SAMPLED_BLOCKS)
def _sounding_frames(recording: Recording, start: int) -> tuple[int, int]:
    """How many frames stand out most at an audible frequency, and how many at an ultrasonic one."""
    wave = recording.read(start, max(min(start + BLOCK, recording.frames), start + FRAME))
    power = power_spectra(wave, slice(None, None, FRAME), FRAME)
    hertz = np.fft.rfftfreq(FRAME, 1 / recording.rate)
    heard = np.where((power > HEARD * np.median(power, axis=0) + SILENCE) & (hertz >= AUDIBLE.low_hz), power, 0)
    strongest = hertz[heard.argmax(axis=1)][heard.any(axis=1)]
    return int((strongest <= AUDIBLE.high_hz).sum()), int((strongest >= ULTRASONIC.low_hz).sum())
