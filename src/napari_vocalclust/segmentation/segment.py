"""The one way in to every segmenter, and choosing the band that a run listens to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from typing import Protocol, cast

import numpy as np

from napari_vocalclust.audio.band import AUDIBLE, HIGHEST_AUDIBLE_RATE, ULTRASONIC, Scale
from napari_vocalclust.audio.recording import BLOCK, Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.audio.spectrogram import SILENCE, peak_frequency, power_spectra
from napari_vocalclust.common.arrays import Array, Fitted, sample_rows
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.segmentation.blocks import blocks_of
from napari_vocalclust.settings import SEGMENTERS, SegmentSettings

SAMPLED_BLOCKS = 24
FRAME = 512
HEARD = 100
"""A frame holds a sound at a frequency whose power is this many times its median."""
LEAST_ULTRASOUND = 0.02
"""Of the frames with sound. It is low because a mouse's cage is far noisier than the mouse."""


class Segmenter(Protocol):
    def fit(
        self,
        recordings: Sequence[Recording],
        settings: SegmentSettings,
        scale: Scale,
        examples: Segments | None,
        progress: Progress,
    ) -> Fitted: ...

    def segment(
        self,
        recordings: Sequence[Recording],
        settings: SegmentSettings,
        scale: Scale,
        fitted: Fitted,
        progress: Progress,
    ) -> list[Array]:
        """Each recording's (n, 2) bounds, which must not depend on the other recordings."""


@dataclass(frozen=True, eq=False)
class Preview:
    """What the amplitude segmenter sees in a stretch of one recording."""

    samples: Array
    """Where each point of the curves lies in the recording."""
    envelope_db: Array
    """Above the noise floor."""
    threshold_db: Array
    """At each point: a segment lasts while the envelope is above it."""
    peak_db: Array
    """At each point: about what a brief sound must reach to be kept. One that lasts may be fainter."""
    bounds: Array
    """(n, 2) start and stop samples of the segments that touch the stretch."""


def choose_scale(recordings: Sequence[Recording], settings: SegmentSettings, given: Segments | None = None) -> Scale:
    """The band and time scale for a whole run. `given` are the segments that a person marked, if any."""
    auto = settings.species == "auto"
    if settings.segmenter == "clips" and not given:
        given = Segments.from_bounds(recordings, [np.array([[0, recording.frames]]) for recording in recordings])
    peak_hz = peak_frequency(given) if auto and given else None
    scale = settings.scale(
        [recording.rate for recording in recordings], auto and holds_ultrasound(recordings, given), peak_hz
    )
    if scale.low_hz >= scale.high_hz:
        raise VocalclustError(
            f"The band holds nothing from {scale.low_hz:g} Hz up: it or the recordings end at {scale.high_hz:g} Hz. "
            "Choose another species or band."
        )
    return scale


def find_segments(
    recordings: Sequence[Recording],
    settings: SegmentSettings,
    examples: Segments | None = None,
    progress: Progress = silent,
    scale: Scale | None = None,
) -> tuple[Segments, Fitted]:
    """Fit the segmenter and run it. `examples.recordings` are the checked recordings that `learned` fits on."""
    segmenter, scale = _segmenter(settings), scale or choose_scale(recordings, settings, examples)
    fitted = segmenter.fit(recordings, settings, scale, examples, progress)
    return Segments.from_bounds(recordings, segmenter.segment(recordings, settings, scale, fitted, progress)), fitted


def fit_segmenter(recordings: Sequence[Recording], settings: SegmentSettings, scale: Scale) -> Fitted:
    return _segmenter(settings).fit(recordings, settings, scale, None, silent)


def segment_recording(recording: Recording, settings: SegmentSettings, scale: Scale, fitted: Fitted) -> Array:
    """The (n, 2) start and stop samples of one recording's segments, in time order."""
    return _segmenter(settings).segment([recording], settings, scale, fitted, silent)[0].astype(np.int64)


def preview(
    recordings: Sequence[Recording], recording: Recording, start: int, stop: int, settings: SegmentSettings
) -> Preview:
    """The amplitude segmenter's view of samples `start` up to `stop`, as a run on `recordings` would have it."""
    from napari_vocalclust.segmentation import amplitude

    scale = choose_scale(recordings, settings)
    fitted = amplitude.fit(recordings, settings, scale, None, silent)
    blocks = blocks_of(recording, scale)
    hop = blocks[0].hop
    first, last = np.searchsorted([block.last * hop for block in blocks[:-1]], [start, stop], "right")
    near = blocks[max(first - 1, 0) : last + 2]
    [bounds] = amplitude.segment_blocks([near], settings, fitted, silent)
    samples = np.arange(near[0].first, near[-1].last) * hop + hop // 2
    shown = (start - hop <= samples) & (samples < stop + hop)
    level, threshold, voice, mark, *_ = np.concatenate([amplitude.curves(block, settings, fitted) for block in near]).T
    peak = np.maximum(mark - np.average(voice - level, weights=(level > threshold) + 1e-9), threshold)
    touching = (bounds[:, 1] > start) & (bounds[:, 0] < stop)
    return Preview(samples[shown], level[shown], threshold[shown], peak[shown], bounds[touching])


def _segmenter(settings: SegmentSettings) -> Segmenter:
    return cast(Segmenter, import_module(SEGMENTERS[settings.segmenter]))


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
