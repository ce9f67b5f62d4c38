"""Choosing a run's voice, band and time scale from what its recordings hold."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from statistics import median_low

import numpy as np

from napari_vocalclust.audio.band import AUDIBLE, BAT, PULSES, RODENT, SPECIES, SYLLABLES, WHISTLES, Band, Scale
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.common.arrays import sample_rows
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.common.progress import silent
from napari_vocalclust.segmentation import amplitude
from napari_vocalclust.segmentation.blocks import lengths
from napari_vocalclust.segmentation.survey import NOISY_VOTE, Sounds, survey, survey_marked
from napari_vocalclust.settings import SegmentSettings

USUAL = {SYLLABLES: AUDIBLE, WHISTLES: RODENT, PULSES: BAT}
ULTRASOUND_HZ = 17_000
LEAST_ULTRASOUND, LEAST_WHERE_MEANT, MEANT_RATE = 0.3, 0.02, 150_000
"""The share of the votes that ultrasound needs. At a rate that is meant for it little will do: cages are noisy."""
FEWEST_VOTES = 0.5
OVERLAPPING = 0.25
"""Ultrasound that rings is keys or the wire of a cage. So is this share more, whose fading the next stroke hides."""
WHISTLE_CYCLES, RISING_CYCLES, RISE, RISING = 1800, 600, 0.02, 0.25
"""A bat's pulse has hundreds of cycles and a whistle thousands. In between, whistles often rise and pulses do not."""
LOWEST_WHISTLE_HZ, LONGEST_BREAK_MS, BREAK_SHARE = 4000, 40, 1 / 6
"""The rules for whistles would blur a lower voice's edges. A break within a whistle lasts up to that share of it."""
DEEP_HZ, AROUND = 2200, 3
"""Songbirds' band suits any voice above the first. A deeper one gets that factor on either side of its frequency."""
STEP_CYCLES = {SYLLABLES: (4, 16), WHISTLES: (48, 64), PULSES: (12, 16)}
"""The fewest and the most cycles of an audible voice in a step."""
LONG_FRAMES = 1000
"""And it is so long that the longer calls last at most this many, since far longer sound counts as background."""
USUAL_MS, MOST_PATIENT = 200, 8
"""For longer calls the shortest segment and gap grow in proportion, up to that many times."""
FEWEST_CLIPS, SAMPLED_CLIPS, CLIP_FRAMES = 10, 48, 2000
OF_SOUND, OF_CLIP = 0.7, 0.2
"""In most clips the longest segment has these shares of all the segments' length, and of the file's."""
CLIP_PARTS = 5
"""In a clip, a sound or a gap counts if it is one part in this many of a call."""


def choose_scale(recordings: Sequence[Recording], settings: SegmentSettings, given: Segments | None = None) -> Scale:
    """The scale for a whole run. `given` are the segments that a person marked, if any."""
    rates = [recording.rate for recording in recordings]
    if settings.species in SPECIES:
        return _as_chosen(SPECIES[settings.species], settings, max(rates))
    within = settings.low_hz or 0, settings.high_hz or np.inf
    sounds = survey_marked(given, within) if given else survey(recordings, within)
    sounds = _of_the_animal(sounds, median_low(rates), within)
    scale = _as_chosen(_suiting(sounds, settings.voice), settings, max(rates))
    if settings.segmenter == "amplitude" and not given:
        scale = _for_clips(recordings, scale)
    return _as_chosen(scale, settings, max(rates))


def _as_chosen(scale: Scale, settings: SegmentSettings, rate: int) -> Scale:
    """With the user's values in place of its own, and no higher than the rate allows."""
    scale = scale.at_step(settings.step_ms or scale.step_ms)
    chosen = {name: value for name in asdict(scale) if (value := getattr(settings, name)) not in (None, "auto")}
    scale = replace(scale, **chosen)
    scale = replace(scale, high_hz=min(scale.high_hz, rate / 2))
    if scale.low_hz >= scale.high_hz:
        raise VocalclustError(
            f"The band holds nothing from {scale.low_hz:g} Hz up: it or the recordings end at {scale.high_hz:g} Hz. "
            "Choose another species or band."
        )
    return scale


def _of_the_animal(sounds: Sounds, rate: int, within: Band) -> Sounds:
    """The ultrasound alone, if there is enough. With next to no sound, what is likeliest at this rate."""
    if sounds.votes.sum() < FEWEST_VOTES:
        middle = (within[0] + min(within[1], rate / 2)) / 2
        return Sounds.one(min(max(60_000 if rate > MEANT_RATE else 4000, 2 * within[0]), middle), USUAL_MS)
    ultrasonic, least = sounds.hz > ULTRASOUND_HZ, LEAST_WHERE_MEANT if rate > MEANT_RATE else LEAST_ULTRASOUND
    heard, ringing = sounds.votes[ultrasonic].sum(), sounds.votes @ (ultrasonic * sounds.rings)
    voiced = max(heard - (1 + OVERLAPPING) * ringing, NOISY_VOTE * heard)
    return sounds[ultrasonic] if voiced >= least * (voiced + sounds.votes[~ultrasonic].sum()) else sounds


def _voice(sounds: Sounds, hz: float) -> str:
    usual, long = sounds.usual(sounds.ms * sounds.hz / 1000, 0.5, 0.75)
    if hz <= ULTRASOUND_HZ:
        return WHISTLES if hz > LOWEST_WHISTLE_HZ and usual > WHISTLE_CYCLES else SYLLABLES
    rising = np.average(sounds.rise > RISE, weights=sounds.votes) > RISING
    return WHISTLES if long > (RISING_CYCLES if rising else WHISTLE_CYCLES) else PULSES


def _suiting(sounds: Sounds, voice: str) -> Scale:
    lowest, hz, high = sounds.usual(sounds.hz, 0.05, 0.5, 0.75)
    sounds = sounds[abs(np.log(sounds.hz / hz)) < np.log(AROUND)]  # not an engine far below the animal
    (ms, long_ms), voice = sounds.usual(sounds.ms, 0.5, 0.75), _voice(sounds, hz) if voice == "auto" else voice
    scale = USUAL[voice]
    if hz > ULTRASOUND_HZ:
        low_hz, high_hz = (RODENT if voice == WHISTLES else BAT).band
    else:
        low_hz = min(AUDIBLE.low_hz, hz / AROUND, lowest / 1.5)
        high_hz = max(AROUND * hz if hz < DEEP_HZ else AUDIBLE.high_hz, 2 * high)
        scale = scale.at_step(_rounded(np.clip(scale.step_ms, *np.multiply(STEP_CYCLES[voice], 1000 / hz))))
    if voice == SYLLABLES:
        step_ms = _rounded(max(scale.step_ms, long_ms / LONG_FRAMES))
        patient = scale.at_step(max(step_ms, AUDIBLE.step_ms * min(ms // USUAL_MS, MOST_PATIENT)))
        scale = replace(patient, step_ms=step_ms)
    elif voice == WHISTLES:
        gap_ms = max(scale.shortest_gap_ms, min(BREAK_SHARE * ms, LONGEST_BREAK_MS))
        scale = replace(scale, shortest_gap_ms=_rounded(gap_ms))
    return replace(scale, low_hz=_rounded(low_hz), high_hz=_rounded(high_hz))


def _for_clips(recordings: Sequence[Recording], scale: Scale) -> Scale:
    """Where files were cut around one call each, that call's quiet parts and the clicks beside it are no calls."""
    sample = [recordings[row] for row in sample_rows(len(recordings), SAMPLED_CLIPS)]
    some = [r for r in sample if 1000 * r.duration < CLIP_FRAMES * scale.step_ms and r.rate > 4 * scale.low_hz]
    if len(some) < max(FEWEST_CLIPS, 0.75 * len(sample)):
        return scale
    settings = SegmentSettings()
    bounds = amplitude.segment(some, settings, scale, amplitude.fit(some, settings, scale, None, silent), silent)
    longest, sounding = np.transpose([(lengths(b).max(initial=0), lengths(b).sum()) for b in bounds])
    rates, frames = np.transpose([(r.rate, r.frames) for r in some])
    if np.mean((longest > OF_SOUND * sounding) & (longest > OF_CLIP * frames)) <= 0.5:
        return scale
    brief_ms, usual_ms = np.quantile((1000 * longest / rates)[longest > 0], [0.1, 0.5]) / CLIP_PARTS
    return replace(scale, shortest_segment_ms=_rounded(brief_ms), shortest_gap_ms=_rounded(usual_ms))


def _rounded(value: float) -> float:
    return float(f"{value:.3g}" if value > 100_000 else f"{value:.2g}")
