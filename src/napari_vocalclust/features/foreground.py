"""A segment's own sound: its spectrogram without the recording's steady noise, or loud sounds beyond its bounds.

What is faint is lost in a noisy recording and kept in a quiet one, which would tell the two apart. So every segment is
also heard against one floor, that of the set's noisier recordings.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.ndimage import median_filter

from napari_vocalclust.audio.band import EVERY_FREQUENCY
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.audio.spectrogram import centred
from napari_vocalclust.common.arrays import Array, sample_rows
from napari_vocalclust.common.progress import silent
from napari_vocalclust.features.mel import (
    band_edges,
    each_by_its_peak,
    for_spans,
    joined_power,
    mel_frames,
    window_length,
)

STRETCH, FRAMES = 4096, 128
"""A recording's noise is measured anew in each stretch of about so many windows, from so many of them."""
QUIET, ALIKE = 16, 1.15
"""One frame in this many is taken to hold nothing but noise, and so is any that is at most so many times its level."""
SIGMAS = 2
"""Noise is measured as its mean and this many standard deviations."""
MOST_SPREAD = 40
"""Noise stays below this many times a band's own quiet frames. What does not is a voice."""
SHORTEST_CLIP_S = 0.5
"""A shorter clip has no room for a pause, so its noise is unknown."""
FAINT, LOUD = 0.01, 0.1
"""Shares of a segment's peak power."""
SPILL = 1
"""A window spreads a tone over about this many of its frequency steps on either side."""
CREST = 5
"""Even the peaks of noise stay below this many times its measure."""
SAMPLE = 64
NOISIEST = 0.97
"""So that a few noisy recordings make a set noisy, and one odd segment does not."""
NOISIER, HIGHEST_FLOOR = 0.7, 0.05
"""The floor is the noise that this share of the segments stay below."""


class Hearing(NamedTuple):
    band: Array
    window_s: float
    floor: Array
    """For each mel band, as a share of a segment's peak."""
    places: int
    """From how many places in a stretch the noise is taken."""
    is_noisy: bool
    """If not, the noise is left in."""

    @classmethod
    def fit(
        cls, segments: Segments, band: Array, window_s: float, bands: int, places: int, slight: float = 0
    ) -> Hearing:
        """The noise is left in if in nearly every segment its mean is under this `slight` share of the peak."""
        hearing = cls(band, window_s, np.zeros(bands, np.float32), places, is_noisy=True)

        def noise_and_peak(span: Segments, waves: list[Array], rate: int) -> Array:
            power, counts = hearing._within_bounds(span, waves, rate)
            noise = hearing._noise_of(span, power, counts)
            return np.c_[noise, _peaks(power, counts, noise)]

        heard = for_spans(segments[sample_rows(len(segments), SAMPLE)], noise_and_peak, (bands + 1,), silent)
        noise, peaks = heard[:, :-1], np.where(heard[:, -1:] > 0, heard[:, -1:], np.inf)
        levels = (noise / np.maximum(peaks, np.median(heard[:, -1]))).mean(axis=1)
        without_lines = median_filter(np.quantile(noise / peaks, NOISIER, axis=0), bands // 5, mode="nearest")
        floor = np.minimum(without_lines, HIGHEST_FLOOR).astype(np.float32)
        return hearing._replace(floor=floor, is_noisy=bool(np.quantile(levels, NOISIEST) >= slight))

    def spectrograms(self, span: Segments, waves: list[Array], rate: int) -> list[Array]:
        """For segments of one recording: the (frames, bands) power of each, relative to its own peak."""
        power, counts = self._within_bounds(span, waves, rate)
        if self.is_noisy:
            noise = self._noise_of(span, power, counts)
            noise = np.repeat(np.maximum(noise, self.floor * _peaks(power, counts, noise)), counts, axis=0)
            # Steeper than subtracting, which would leave specks that the features' fourth root makes loud again.
            power *= np.square(np.square(np.maximum(power - noise, 0) / np.maximum(power, np.finfo(np.float32).tiny)))
        return each_by_its_peak(power, counts)

    def _within_bounds(self, span: Segments, waves: list[Array], rate: int) -> tuple[Array, Array]:
        """As `joined_power`, with mere noise in place of a loud sound above or below a segment's bounds.

        Faint sound there stays, as it does in a segment that has no bounds.
        """
        view = self.band, len(self.floor), self.window_s
        power, counts = joined_power(waves, rate, *view)
        edges, loudest = band_edges(self.band[0], self.band[1], len(self.floor)), _loudest(power, counts)
        spill = SPILL / self.window_s
        below, over = edges[2:] < span.band[:, :1] - spill, edges[:-2] > span.band[:, 1:] + spill
        loud = loudest - LOUD * (loudest * ~(below | over)).max(axis=1, keepdims=True)
        if not (loud * (below | over) > 0).any():
            return power, counts
        noise = self._noise_of(span, power, counts)
        sides = np.array([(side & (loud > CREST * noise)).any(axis=1) for side in (below, over)]).T
        # The waves are filtered, since in a spectrogram a loud sound has already leaked into the bounds.
        kept = np.where(sides, span.band, EVERY_FREQUENCY)
        for row in np.flatnonzero(sides.any(axis=1)):
            within, _ = joined_power([_band_passed(waves[row], rate, kept[row])], rate, *view)
            frames = power[counts[:row].sum() :][: counts[row]]
            beyond = (edges[1:-1] < kept[row, 0]) | (edges[1:-1] > kept[row, 1])
            frames[:] = np.maximum(within, np.minimum(frames, beyond * noise[row] / 2))
        return power, counts

    def _noise_of(self, span: Segments, power: Array, counts: Array) -> Array:
        """A clip's is that of its own pauses, and any other segment's is that of its stretch of the recording."""
        recording, noise = span.recordings[span.recording[0]], np.zeros((len(span), len(self.floor)), np.float32)
        clips = 2 * span.length > recording.frames
        if not clips.all():
            noise[~clips] = self._noise_at(recording, span.start[~clips])
        for row in np.flatnonzero(clips & (span.duration_s >= SHORTEST_CLIP_S)):
            frames = power[counts[:row].sum() :][: counts[row]]
            own = _noise(frames[frames.any(axis=1)]) if frames.any() else 0  # padding is not the recording's silence
            noise[row] = own * ((frames - own).max() > FAINT * frames.max())  # or the call is one steady tone
        return noise

    def _noise_at(self, recording: Recording, samples: Array) -> Array:
        length = window_length(self.window_s, recording.rate)
        count = max(round(recording.frames / (STRETCH * length)), 1)
        stretches, rows = np.unique(samples.clip(0) * count // recording.frames, return_inverse=True)
        size, view = recording.frames // count, (length, tuple(self.band), len(self.floor), self.places)
        return np.array([_noise_of_stretch(recording, at * size, size, *view) for at in stretches.tolist()])[rows]


def _band_passed(wave: Array, rate: int, band: Array) -> Array:
    size = fft.next_fast_len(2 * len(wave), real=True)
    hz = fft.rfftfreq(size, 1 / rate)
    return fft.irfft(fft.rfft(wave, size) * ((band[0] <= hz) & (hz <= band[1])), size)[: len(wave)]


def _loudest(power: Array, counts: Array) -> Array:
    return np.maximum.reduceat(power, np.cumsum(counts) - counts)


def _peaks(power: Array, counts: Array, noise: Array) -> Array:
    return (_loudest(power, counts) - noise).max(axis=1, keepdims=True).clip(0)


@lru_cache(maxsize=256)
def _noise_of_stretch(
    recording: Recording, start: int, size: int, length: int, band: tuple[float, ...], bands: int, places: int
) -> Array:
    piece = FRAMES // places * length
    if size < places * piece:
        wave = recording.read(start, start + max(size, length))
    else:
        starts = np.linspace(start, start + size - piece, places).astype(int)
        wave = np.concatenate([recording.read(at, at + piece) for at in starts])
    starts = np.arange(len(wave) // length) * length
    return _noise(mel_frames(centred(wave), starts, length, recording.rate, np.array(band), bands))


def _noise(power: Array) -> Array:
    """For each band, the power that the noise seldom exceeds."""
    last, levels = len(power) // QUIET, (power**0.25).sum(axis=1)
    quiet = power[levels <= ALIKE * np.sort(levels)[last]]
    return np.minimum(quiet.mean(axis=0) + SIGMAS * quiet.std(axis=0), MOST_SPREAD * np.sort(power, axis=0)[last])
