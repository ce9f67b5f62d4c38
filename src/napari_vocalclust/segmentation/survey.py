"""Listening to a sample of the recordings at every time scale, to learn how high and how long the animal's calls are.

A voice is told from noise by its tone, and from hum by its pauses. Every frame of it votes for its strongest
frequency. Frames hold equal numbers of cycles, so a high voice outvotes the rumble beneath it.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from napari_vocalclust.audio.band import Band
from napari_vocalclust.audio.recording import BLOCK, Recording, is_dead
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.audio.spectrogram import SILENCE, peak_frequency, power_spectra
from napari_vocalclust.common.arrays import Array, sample_rows
from napari_vocalclust.common.progress import in_threads
from napari_vocalclust.segmentation.blocks import covered, highest, lengths, peak_of_run, runs_of, tidied, total

FRAME, SLOWER = 256, 4
"""The shortest frame in samples, and how many times longer each next one is."""
CYCLES = 16
"""A frame votes only for frequencies that it holds this many cycles of, and that the next shorter frame does not."""
LOWEST_HZ = 8
STANDS_OUT = 20
"""A tone has this many times the power of the background at its frequency, and of the frequencies beside it."""
BESIDE = np.arange(3, 13)
NOISY_VOTE = 0.005
"""The weight of a sound with no tone, which decides only where nothing has one."""
CUT_VOTE = 0.1
"""The weight of a sound that the excerpt's edge cuts, since it may be a machine that was switched on."""
LEAP = 4
"""A frequency that changes by this factor at once is another source's."""
FADING, GLIDING = 1.5, 6
"""A sound fades if its first half has that many times the power of the second. It glides if it has that many
frequencies, or one for every other frame."""
FEWEST_EXCERPTS, ENOUGH_VOTES, MOST_SAMPLES, MOST_EXCERPTS = 8, 200, 48 * BLOCK, 200
MARKED = 48


@dataclass(frozen=True, eq=False)
class Sounds:
    """Columns, with a row for each sound that was heard."""

    hz: Array
    ms: Array
    votes: Array
    """More for a longer and a louder one."""
    rise: Array
    """From its first half to its second, as the logarithm of the ratio of frequencies."""
    rings: Array
    """1 if it dies away at a few fixed frequencies, as a struck thing does. A voice holds its level, or glides."""

    @classmethod
    def one(cls, hz: float, ms: float) -> Sounds:
        return cls(*np.array([[hz], [ms], [1], [0], [0]]))

    def __getitem__(self, rows: Array) -> Sounds:
        return Sounds(*(column[rows] for column in vars(self).values()))

    def usual(self, values: Array, *shares: float) -> Array:
        """The quantiles of a value per sound, by votes."""
        return np.quantile(values, shares, weights=self.votes, method="inverted_cdf")


def survey(recordings: Sequence[Recording], within: Band) -> Sounds:
    """The sounds in excerpts from all over the set. The fewer it finds, the longer it listens."""
    places = [(recording, at) for recording in recordings for at in range(0, recording.frames, BLOCK)]
    places = [places[row] for row in np.random.default_rng(0).permutation(len(places))[:MOST_EXCERPTS]]
    heard, votes, samples = [], 0.0, 0
    with closing(in_threads(lambda place: _in_excerpt(*place, within), places)) as results:
        for (recording, _), sounds in zip(places, results, strict=False):
            heard.append(sounds)
            votes, samples = votes + sounds[2].sum(), samples + min(recording.frames, BLOCK)
            if samples > MOST_SAMPLES or (len(heard) >= FEWEST_EXCERPTS and votes > ENOUGH_VOTES):
                break
    return Sounds(*np.hstack(heard))


def survey_marked(segments: Segments, within: Band) -> Sounds:
    """Some of the segments that a person marked, each heard against its surroundings. Each has at most one vote."""
    sample = segments[sample_rows(len(segments), MARKED)]

    def listen(row: int) -> Array:
        recording, start = sample.recordings[sample.recording[row]], sample.start[row]
        length = min(sample.length[row], BLOCK // 4)
        around = max(3 * length // 2, SLOWER**2 * FRAME)
        first = max(start - around, 0)
        frames = _frames(recording.read(first, min(start + length + around, recording.frames)), recording.rate, within)
        return _heard_in(frames, (np.array([[start, start + length + FRAME]]) - first) // FRAME)

    hz, votes, rise = np.hstack(list(in_threads(listen, range(len(sample)))))
    if votes.sum() < 1:  # they have no tone, or fill their files
        hz, votes = np.full(len(hz), peak_frequency(sample, within)), np.ones(len(hz))
    return Sounds(hz, 1000 * sample.duration_s, votes.clip(max=1), rise, np.zeros(len(hz)))[votes > 0]


@lru_cache(maxsize=MOST_EXCERPTS)
def _in_excerpt(recording: Recording, start: int, within: Band) -> Array:
    """The columns of `Sounds`."""
    wave = recording.read(max(min(start, recording.frames - BLOCK), 0), min(start + BLOCK, recording.frames))
    frames = _frames(wave, recording.rate, within)
    runs = _sounds(*frames[:2])
    (hz, votes, rise), weights = _heard_in(frames, runs), np.where((runs % frames.shape[1]).all(axis=1), 1, CUT_VOTE)
    return np.array([hz, lengths(runs) * FRAME / recording.rate * 1000, votes * weights, rise, _rings(frames, runs)])


def _halves(runs: Array) -> tuple[Array, Array]:
    middle = runs.sum(axis=1) // 2
    return np.c_[runs[:, 0], middle], np.c_[middle, runs[:, 1]]


def _rings(frames: Array, runs: Array) -> Array:
    early, late = (total(frames[0], half) for half in _halves(runs))
    frequencies = np.array([len(set(frames[1, first:last].tolist()) - {0}) for first, last in runs.tolist()])
    return (early > FADING * late) & (frequencies < np.minimum(lengths(runs) / 2 + 1, GLIDING))


def _heard_in(frames: Array, runs: Array) -> Array:
    """Each run's frequency, votes and rise."""
    _, pitch, votes = frames
    parts = (runs := runs.clip(max=len(votes))), *_halves(runs)
    counts, sums = (np.array([total(values, part) for part in parts]) for values in (votes, votes * pitch))
    whole, early, late = sums / counts.clip(min=1e-9)
    return np.array([np.exp(whole), counts[0], (late - early) * (counts > 1e-9).all(axis=0)])


def _frames(wave: Array, rate: float, within: Band) -> Array:
    """For each of the shortest frames: the power, the log frequency and the vote of its strongest sound."""
    frames, frame, pooled = np.zeros((3, max(len(wave) // FRAME, 1))), FRAME, 1
    while 8 * frame <= len(wave) and SLOWER * CYCLES * rate / frame > LOWEST_HZ and not is_dead(wave):
        heard = np.repeat(_strongest(wave, rate, frame, within), pooled, axis=1) / [[1], [1], [pooled]]
        better = np.flatnonzero(heard[0] > frames[0, : heard.shape[1]])
        frames[:, better] = heard[:, better]
        if frame == FRAME:
            frame *= SLOWER
        else:  # all that the next frames hear lies far below what averaging would blur
            wave, rate = (
                np.einsum("ij->i", wave[: len(wave) // SLOWER * SLOWER].reshape(-1, SLOWER)) / SLOWER,
                rate / SLOWER,
            )
        pooled *= SLOWER
    frames[2] *= (frames[0] / (frames[0].max() or 1)) ** 0.25
    return frames


def _sounds(power: Array, pitch: Array) -> Array:
    """Runs of frames. Each ends 20 dB below its peak, so that echo joins nothing, or where another source is louder."""
    peaks = peak_of_run(power, tidied(runs_of(power > 0), 2, 1))
    inside = covered(tidied(runs_of(power > peaks / 100), 2, 1), len(power))
    inside[1:] &= ~((abs(np.diff(pitch)) > np.log(LEAP)) & (power[1:] * power[:-1] > 0))
    runs = runs_of(inside)
    return runs[highest(power * inside, runs) > 0]


def _background(power: Array) -> Array:
    """About the mean of the noise at each frequency, even where calls fill most of the time."""
    some = uniform_filter1d(power, 3, axis=0)[:: len(power) // 256 + 1]
    recorded = some[np.einsum("tf->t", some) > SILENCE]
    quiet = 4 * np.quantile(recorded if len(recorded) else some, 0.05, axis=0).clip(min=0)
    quiet = np.maximum(quiet, median_filter(quiet, 9))  # among few frames, some frequency is low by chance
    # Beside digital silence, steady hiss is a background, but a steady tone may be a call.
    return quiet if len(recorded) == len(some) else np.minimum(quiet, 4 * np.median(quiet))


def _strongest(wave: Array, rate: float, frame: int, within: Band) -> Array:
    """As `_frames`, at one length of frame; zeros where the strongest sound is for another length to judge."""
    power = power_spectra(wave, slice(None, None, frame), frame)[:, : FRAME // 2] / frame**2
    hz, bins = np.arange(FRAME // 2) * rate / frame, np.arange(FRAME // 2)
    above = power / (_background(power) + SILENCE / frame)
    heard = np.where(
        (above > STANDS_OUT) & (bins >= CYCLES // SLOWER) & (within[0] <= hz) & (hz <= within[1]), power, 0
    )
    frames, peak = np.arange(len(power)), heard.argmax(axis=1)
    beside = (peak[:, None, None] + BESIDE * np.array([[-1], [1]])).clip(0, FRAME // 2 - 1)
    floor = np.sqrt(above[frames[:, None, None], beside]).mean(axis=2).max(axis=1) ** 2
    own = (peak >= CYCLES) & ((peak < SLOWER * CYCLES) | (frame == FRAME))
    vote = np.where(above[frames, peak] > STANDS_OUT * floor, 1, NOISY_VOTE)
    return np.array([heard[frames, peak], np.log(hz[peak.clip(min=1)]), vote]) * own
