"""Which channels of a file have sound."""

from functools import lru_cache
from itertools import chain

import numpy as np

from napari_vocalclust.arrays import Array
from napari_vocalclust.audio.sound import LOSSY, Sound

GLANCE = 2**12
"""The first samples, which are enough to show that most channels are live."""
FLICKER = 8
"""The steps of a 16-bit sample within which a dead channel stays."""
FAR_ABOVE = 30
"""How many times wider than a dead channel a live one swings."""
STANDS_OUT = 3
"""How many times louder, or louder against its background, a channel must get to be worth a look."""
WINDOW_S = 0.01


@lru_cache(maxsize=2**16)
def first_live_channel(sound: Sound) -> int:
    """Channel 1, unless it is dead and another is not."""
    if sound.channels == 1:
        return 1
    low, high = np.full(sound.channels, np.inf), np.full(sound.channels, -np.inf)
    values: Array = np.empty(0, np.float32)
    for block in chain([sound.read(0, min(GLANCE, sound.frames))], sound.blocks()):
        low = np.minimum(low, [channel.min() for channel in block.T])
        high = np.maximum(high, [channel.max() for channel in block.T])
        if high[0] - low[0] > FLICKER / 2**15:
            return 1
        if sound.format not in LOSSY:
            values = np.union1d(values, block[:, 0])
        if len(values) > FLICKER + 1:  # faint, but finely resolved
            return 1
    swing = high - low
    return int(np.argmax(swing > max(FAR_ABOVE * swing[0], FLICKER / 2**15))) + 1


def livelier_channel(sound: Sound, channel: int) -> int | None:
    """The first channel that has sound which this one lacks."""
    if sound.channels == 1:
        return None
    window = max(round(WINDOW_S * sound.rate), 2)
    levels = [
        np.ascontiguousarray(block[: len(block) // window * window].T).reshape(sound.channels, -1, window).std(axis=2)
        for block in sound.blocks()
        if len(block) >= window
    ]
    if not levels:
        return None
    level = np.maximum(np.hstack(levels), 2**-15)
    peak = level.max(axis=1)
    contrast = peak / np.median(level, axis=1)
    livelier = (peak > STANDS_OUT * peak[channel - 1]) | (contrast > STANDS_OUT * contrast[channel - 1])
    return int(np.argmax(livelier)) + 1 if livelier.any() else None
