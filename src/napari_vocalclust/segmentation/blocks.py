"""Recordings as blocks of short-time spectra, so that memory does not grow with their length."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np
from scipy.fft import next_fast_len

from napari_vocalclust.arrays import Array
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.spectrogram import power_spectra
from napari_vocalclust.errors import AudioError
from napari_vocalclust.progress import Progress
from napari_vocalclust.segmentation.settings import SegmentSettings

BLOCK_FRAMES = 2**14
STEPS_PER_WINDOW = 3
CHUNK_FRAMES = 512
"""Frames to transform at a time: few enough to stay in the processor's cache."""
THREADS = min(os.cpu_count() or 1, 4)

T = TypeVar("T")


@dataclass(frozen=True)
class Block:
    """Frames `first` up to `last` of a recording. Frame i is centred on the samples from i * hop to (i + 1) * hop."""

    recording: Recording
    hop: int
    window: int
    bins: range
    first: int
    last: int

    def power(self) -> Array:
        """(frames, bins). The file's ends are mirrored, since a step down to silence would sound like a click."""
        start = self.first * self.hop - (self.window - self.hop) // 2
        stop = start + (self.last - self.first - 1) * self.hop + self.window
        wave = self.recording.read(max(start, 0), min(stop, self.recording.frames))
        wave = np.pad(wave, (max(-start, 0), max(stop - self.recording.frames, 0)), "reflect")
        power = np.empty((self.last - self.first, len(self.bins)), np.float32)
        for frame in range(0, len(power), CHUNK_FRAMES):
            starts = slice(frame * self.hop, (frame + CHUNK_FRAMES) * self.hop, self.hop)
            spectra = power_spectra(wave, starts, self.window)
            power[frame : frame + CHUNK_FRAMES] = spectra[:, self.bins.start : self.bins.stop]
        return power

    def frames_in(self, milliseconds: float) -> float:
        return milliseconds / 1000 * self.recording.rate / self.hop


def blocks_of(recording: Recording, settings: SegmentSettings) -> list[Block]:
    """Blocks of equal length, so that the last has as much to measure the noise on as the others."""
    recording.verify()
    species = settings.scale(recording.rate)
    hop = max(round(species.step_ms / 1000 * recording.rate), 1)
    window = next_fast_len(STEPS_PER_WINDOW * hop, real=True)
    low, high = (hz / recording.rate * window for hz in (species.low_hz, species.high_hz))
    bins = range(int(np.ceil(low)), min(int(np.ceil(high)), window // 2) + 1)
    if not bins or low > high:
        raise AudioError(
            recording.path,
            f"at a sample rate of {recording.rate} Hz it holds nothing from {species.low_hz:g} to "
            f"{species.high_hz:g} Hz; choose another species or band",
        )
    frames = -(-recording.frames // hop)
    seams = np.linspace(0, frames, -(-frames // BLOCK_FRAMES) + 1).astype(int).tolist()
    return [Block(recording, hop, window, bins, first, last) for first, last in pairwise(seams)]


def measured(measure: Callable[[Block], T], blocks: Sequence[Block], step: str, progress: Progress) -> Iterator[T]:
    """Each block's measurement in order, made in threads that run only a few blocks ahead."""
    with ThreadPoolExecutor(THREADS) as pool:
        ahead: deque[Future[T]] = deque()
        for done in range(len(blocks)):
            progress(step, done, len(blocks))
            ahead.extend(pool.submit(measure, block) for block in blocks[done + len(ahead) : done + 2 * THREADS])
            yield ahead.popleft().result()


def stream_bounds(
    blocks: Sequence[Sequence[Block]],
    measure: Callable[[Block], Array],
    find: Callable[[Array, Block], Array],
    progress: Progress,
) -> list[Array]:
    """The (n, 2) sample bounds in each run of consecutive blocks.

    `measure` gives a row per frame, and `find` turns rows into frame bounds. It sees each block between its
    neighbours, and a segment belongs to the block in which it begins, so none is cut or doubled at a seam.
    """
    curves = measured(measure, [block for run in blocks for block in run], "Finding segments", progress)
    found = []
    for run in blocks:
        near, bounds = deque([next(curves)]), []
        for index, block in enumerate(run):
            if index + 1 < len(run):
                near.append(next(curves))
            if index > 1:
                near.popleft()
            frames = find(np.concatenate(near), block) + run[max(index - 1, 0)].first
            bounds.append(frames[(block.first <= frames[:, 0]) & (frames[:, 0] < block.last)] * block.hop)
        found.append(np.minimum(np.concatenate(bounds), run[0].recording.frames))
    return found
