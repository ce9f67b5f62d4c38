"""Playing samples on the computer's sound device."""

import numpy as np
import soxr

from napari_vocalclust.arrays import Array
from napari_vocalclust.errors import VocalclustError

ULTRASOUND_RATE = 96_000
SLOWED_RATE = 32_000
PEAK = 0.5
TAIL_S = 0.1
"""Silence at the end, since devices drop the last of a very short sound."""


def play(wave: Array, rate: int) -> int:
    """Start playing, in place of whatever was playing, and return how many times slower it is."""
    slowed = round(rate / SLOWED_RATE) if rate > ULTRASOUND_RATE else 1
    try:
        import sounddevice
    except OSError as error:
        raise VocalclustError("Sound cannot be played without PortAudio. On Linux, install libportaudio2.") from error
    try:
        device_rate = sounddevice.query_devices(kind="output")["default_samplerate"]
        wave = soxr.resample(wave * (PEAK / (np.abs(wave).max(initial=0) or 1)), rate / slowed, device_rate)
        sounddevice.play(np.pad(wave, (0, int(TAIL_S * device_rate))), device_rate)
    except sounddevice.PortAudioError as error:
        raise VocalclustError("There is no sound device to play on. Connect one, and start napari again.") from error
    return slowed
