"""Recordings as blocks of short-time spectra, so that memory stays flat, and runs of their frames."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil

import numpy as np
from scipy.fft import next_fast_len

from napari_vocalclust.audio.band import PULSES, SYLLABLES, WHISTLES, Scale
from napari_vocalclust.audio.recording import Recording, is_dead
from napari_vocalclust.audio.spectrogram import power_spectra
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import AudioError
from napari_vocalclust.common.progress import Progress, in_threads

BLOCK_FRAMES = 2**14
STEPS_PER_WINDOW = {SYLLABLES: 3, WHISTLES: 2, PULSES: 3}
POOLED = 2
"""Frames in a column of the coarse spectrogram. No column lies across two blocks."""
CHUNK_FRAMES = 512
"""Frames to transform at a time: few enough to stay in the processor's cache."""


@dataclass(frozen=True)
class Block:
    """Frames `first` up to `last` of a recording. Frame i is centred on the samples from i * hop to (i + 1) * hop."""

    recording: Recording
    scale: Scale
    first: int = 0
    last: int = 0

    @property
    def hop(self) -> int:
        return max(self._samples_in(self.scale.step_ms), 1)

    @property
    def window(self) -> int:
        return next_fast_len(STEPS_PER_WINDOW[self.scale.voice] * self.hop, real=True)

    @property
    def bins(self) -> slice:
        low, high = (hz / self.recording.rate * self.window for hz in (self.scale.low_hz, self.scale.high_hz))
        return slice(ceil(low), ceil(high) + 1 if low < high else 0)

    @property
    def frequencies(self) -> Array:
        return np.fft.rfftfreq(self.window, 1 / self.recording.rate)[self.bins]

    @property
    def shortest_segment(self) -> int:
        return round(self._samples_in(self.scale.shortest_segment_ms) / self.hop)

    @property
    def shortest_gap(self) -> int:
        return round(self._samples_in(self.scale.shortest_gap_ms) / self.hop)

    def widened(self, frames: int) -> Block:
        """With up to that many more frames on each side, as far as the recording goes."""
        last = min(self.last + frames, ceil(self.recording.frames / self.hop))
        return replace(self, first=max(self.first - frames, 0), last=last)

    def power(self) -> Array:
        """(frames, bins). The file's ends are mirrored, since a step down to silence would sound like a click."""
        hop, window, bins, end = self.hop, self.window, self.bins, self.recording.frames
        start = self.first * hop - (window - hop) // 2
        stop = start + (self.last - self.first - 1) * hop + window
        wave = self.recording.read(max(start, 0), min(stop, end))
        if is_dead(wave):
            wave = np.zeros_like(wave)
        if len(wave) < stop - start:
            wave = np.pad(wave, (max(-start, 0), max(stop - end, 0)), "reflect")
        power = np.empty((self.last - self.first, len(self.frequencies)), np.float32)
        for frame in range(0, len(power), CHUNK_FRAMES):
            starts = slice(frame * hop, (frame + CHUNK_FRAMES) * hop, hop)
            power[frame : frame + CHUNK_FRAMES] = power_spectra(wave, starts, window)[:, bins]
        return power

    def _samples_in(self, milliseconds: float) -> int:
        return round(milliseconds / 1000 * self.recording.rate)


def blocks_of(recording: Recording, scale: Scale) -> list[Block]:
    """Blocks of equal length, so that the last has as much to measure the noise on as the others."""
    recording.verify()
    whole = Block(recording, scale).widened(recording.frames)
    if not len(whole.frequencies):
        raise AudioError(
            recording.path,
            f"at a sample rate of {recording.rate} Hz it holds nothing from {scale.low_hz:g} to "
            f"{scale.high_hz:g} Hz; choose another species or band",
        )
    starts = np.linspace(0, whole.last // POOLED, ceil(whole.last / BLOCK_FRAMES), endpoint=False).astype(int) * POOLED
    return [Block(recording, scale, first, last) for first, last in pairwise([*starts.tolist(), whole.last])]


def measured[T](measure: Callable[[Block], T], blocks: Sequence[Block], step: str, progress: Progress) -> Iterator[T]:
    """Each block's measurement, in order."""
    for done, result in enumerate(in_threads(measure, blocks)):
        progress(step, done, len(blocks))
        yield result


def stream_bounds(
    blocks: Sequence[Sequence[Block]],
    measure: Callable[[Block], Array],
    find: Callable[[Array, Block], Array],
    progress: Progress,
) -> list[Array]:
    """The sample bounds in each run of consecutive blocks, and any further columns that `find` gives.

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
            rows = find(np.concatenate(near), block)
            frames = rows[:, :2] + run[max(index - 1, 0)].first
            rows[:, :2] = np.minimum(frames * block.hop, block.recording.frames)
            bounds.append(rows[(block.first <= frames[:, 0]) & (frames[:, 0] < block.last)])
        found.append(np.concatenate(bounds))
    return found


def runs_of(marked: Array) -> Array:
    return np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)


def lengths(runs: Array) -> Array:
    return runs[:, 1] - runs[:, 0]


def gaps(runs: Array) -> Array:
    return runs[1:, 0] - runs[:-1, 1]


def joined(runs: Array, bridged: Array) -> Array:
    """Make one run of the neighbours around each gap that is `bridged`."""
    return np.delete(runs.ravel(), 2 * np.flatnonzero(bridged)[:, None] + np.arange(1, 3)).reshape(-1, 2)


def tidied(runs: Array, shortest_gap: float, shortest: float) -> Array:
    runs = joined(runs, gaps(runs) < shortest_gap)
    return runs[lengths(runs) >= shortest]


def highest(curve: Array, runs: Array) -> Array:
    """The curve's maximum within each run."""
    return np.maximum.reduceat(np.append(curve, 0), runs.ravel())[::2]


def peak_of_run(curve: Array, runs: Array) -> Array:
    """For each frame, the curve's maximum within its run; infinite outside the runs."""
    peaks = np.full(len(curve), np.inf)
    peaks[covered(runs, len(curve))] = np.repeat(highest(curve, runs), lengths(runs))
    return peaks


def total(curve: Array, runs: Array) -> Array:
    """The curve's sum within each run; the runs may overlap."""
    return np.diff(np.r_[0, np.cumsum(curve, dtype=float)][runs]).ravel()


def covered(runs: Array, frames: int) -> Array:
    """The inverse of `runs_of`; the runs may overlap."""
    opened, closed = (np.bincount(edges, minlength=frames + 1)[:frames] for edges in runs.T)
    return np.cumsum(opened - closed) > 0
