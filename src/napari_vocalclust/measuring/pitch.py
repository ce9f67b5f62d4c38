"""One pitch contour for each sound, chosen among its candidates, and the figures that describe it.

The other renditions of a type only tip the balance between candidates that a sound has itself, and lend credit to a
faint one. A sound that clearly differs from its type keeps its own pitch.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter, uniform_filter1d

from napari_vocalclust.common.arrays import Array
from napari_vocalclust.measuring.columns import PITCH
from napari_vocalclust.measuring.harmonics import FRAMES, KEPT, SURE

STEPS, OCTAVES = 12, 19
"""A habit has a column for each semitone from 1 Hz up."""
FAINT, CLEAR = 0.35, 0.6
"""The score from which a frame has a pitch: where the type always has that pitch, and by itself."""
JUMP = 0.35
"""What a contour loses by a leap of half an octave or more; a pause costs half as much at each end."""
QUIET = 0.05
"""A frame of less than this share of the loudest's amplitude is an echo or the background."""
SHARED, CERTAIN = 0.2, 0.85
"""A sure pitch that is not the type's must also be that usual, or else have that score."""
SMALLEST_NOTE = 0.15
"""As a share of the sound. Frames count by the root of their amplitude, so a long soft note outweighs a click."""
FEWEST_FRAMES = 3
"""Of a sure note."""
ALIKE = 1.25
"""The ratio within which two pitches belong to one note."""
NEAR, USUAL_SHARE = 5, 0.5
"""A pitch is wholly usual if that share of the renditions lie within a range of that many semitones around it."""
PITCHED_SHARE = 0.4
"""A type has a pitch if that share of its renditions agree on one."""
ROUNDS = 3


class Habit(NamedTuple):
    """What the renditions of a type have in common."""

    usual: Array = np.zeros((FRAMES, STEPS * OCTAVES), np.float32)
    """(frames, semitones): how usual each pitch is at each moment, from 0 to 1."""
    main_hz: float = np.nan
    """The pitch of its main note; NaN if it has none."""

    @classmethod
    def of(cls, renditions: Array) -> Habit:
        """From their `CANDIDATES`."""
        usual = cls().usual + 0.5
        for _ in range(ROUNDS):
            hertz, _ = _follow(renditions, usual)
            counts, (rows, frames) = np.zeros_like(usual), np.nonzero(np.isfinite(hertz))
            np.add.at(counts, (frames, _semitones(hertz[rows, frames])), 1 / (len(renditions) + 1))
            near = uniform_filter1d(gaussian_filter(counts, 1, mode="nearest"), NEAR) * NEAR
            usual = np.minimum(near / USUAL_SHARE, 1)
        pitches = _main_notes(hertz, renditions["level"], np.nan)[0]
        pitches = np.sort(pitches[np.isfinite(pitches)])
        first, last = pitches.searchsorted(pitches / ALIKE), pitches.searchsorted(pitches * ALIKE)
        if not len(pitches) or (last - first).max() < PITCHED_SHARE * len(renditions):
            return cls(usual)
        commonest = np.argmax(last - first)
        return cls(usual, float(np.median(pitches[first[commonest] : last[commonest]])))


def contours(sounds: Array, habit: Habit) -> tuple[Array, Array]:
    """From `CANDIDATES`: (sounds, frames) in Hz, and the pitch of each sound's main note. NaN is no pitch."""
    (hertz, scores), level = _follow(sounds, habit.usual), sounds["level"].astype(float)
    pitch, notes, is_main = _main_notes(hertz, level, habit.main_hz)
    voiced = np.isfinite(hertz)
    is_sure = (_totals(notes, (scores - SURE) * level * voiced) > 0) & (_totals(notes, voiced) >= FEWEST_FRAMES)
    hertz[~(is_main | is_sure)] = np.nan
    is_clear = (is_sure & is_main).any(axis=1) & (np.sum(level * is_main, axis=1) >= CLEAR * level.sum(axis=1))
    if np.isfinite(habit.main_hz):
        usual = habit.usual[np.arange(FRAMES), _semitones(np.nan_to_num(hertz, nan=1))]
        is_shared = np.sum((usual - SHARED) * is_main, axis=1) > 0
        is_certain = np.sum((scores - CERTAIN) * level * is_main, axis=1) > 0
        is_clear &= (is_shared | is_certain) & (is_main.sum(axis=1) >= FRAMES / 4)
    is_blank = ~(are_alike(pitch, habit.main_hz) | is_clear) | np.isnan(pitch)
    hertz[is_blank], pitch[is_blank] = np.nan, np.nan
    return hertz, pitch


def _main_notes(hertz: Array, level: Array, main_hz: float) -> tuple[Array, Array, Array]:
    """The median of each contour's main note, the note of each frame, and whether that is the main one.

    A leap starts another note. The main one is the largest, unless another is the type's main note.
    """
    voiced, rows, level = np.isfinite(hertz), np.arange(len(hertz))[:, None], np.sqrt(level, dtype=float)
    held = hertz[rows, np.maximum.accumulate(voiced * np.arange(FRAMES), axis=1)]
    notes = rows * (FRAMES + 1) + np.cumsum(~are_alike(held, np.roll(held, 1, axis=1)), axis=1)
    shares = _totals(notes, level * voiced) / (level.sum(axis=1, keepdims=True) + 1e-9)
    weights = (shares + (_totals(notes, are_alike(hertz, main_hz)) > 0)) * (shares > SMALLEST_NOTE)
    is_main = voiced & (weights > 0) & (notes == notes[rows, weights.argmax(axis=1)[:, None]])
    ranked, count = np.sort(np.where(is_main, hertz, np.nan)), is_main.sum(axis=1, keepdims=True)
    return (ranked[rows, (count - 1) // 2] + ranked[rows, count // 2])[:, 0] / 2, notes, is_main


def _totals(notes: Array, values: Array) -> Array:
    """For each frame, the sum over its note."""
    return np.bincount(notes.ravel(), values.ravel())[notes]


def are_alike(a: Array, b: Array | float) -> Array:
    return (a < b * ALIKE) & (b < a * ALIKE)


def _semitones(hertz: Array) -> Array:
    return np.clip(np.rint(STEPS * np.log2(hertz)), 0, STEPS * OCTAVES - 1).astype(int)


def _follow(sounds: Array, usual: Array) -> tuple[Array, Array]:
    """The path through the candidates, or through a pause, that gains most (Viterbi), and its scores."""
    rows, score = np.arange(len(sounds)), sounds["score"].astype(np.float32)
    usual = usual[np.arange(FRAMES)[:, None], _semitones(sounds["hz"])]
    gains = np.where((score > 0) & (sounds["level"][..., None] >= QUIET), score - CLEAR + (CLEAR - FAINT) * usual, -9)
    gains, octaves = (np.ascontiguousarray(np.moveaxis(a, 0, -1), np.float32) for a in (gains, np.log2(sounds["hz"])))
    gains[[0, -1]] -= JUMP / 4
    costs = np.full((FRAMES - 1, KEPT + 1, KEPT + 1, len(sounds)), JUMP / 2, np.float32)  # frame, from, to, sound
    costs[:, :KEPT, :KEPT] = JUMP * np.minimum(2 * abs(octaves[:-1, :, None] - octaves[1:, None]), 1)
    costs[:, KEPT, KEPT] = 0
    totals = np.pad(gains, ((0, 0), (0, 1), (0, 0)))
    for frame in range(1, FRAMES):
        totals[frame] += (totals[frame - 1, :, None] - costs[frame - 1]).max(axis=0)
    chosen = np.empty((len(sounds), FRAMES), int)
    chosen[:, -1] = totals[-1].argmax(axis=0)
    for frame in reversed(range(FRAMES - 1)):
        chosen[:, frame] = (totals[frame].T - costs[frame][:, chosen[:, frame + 1], rows].T).argmax(axis=1)
    picked = rows[:, None], np.arange(FRAMES), chosen % KEPT
    return np.where(chosen < KEPT, sounds["hz"][picked].astype(float), np.nan), score[picked]


def pitch_measures(hertz: Array, pitch: Array, step_s: Array) -> Array:
    """A row of `PITCH` for each of the `contours`, whose frames are `step_s` apart."""
    values, pitched = np.full((len(hertz), len(PITCH)), np.nan), np.isfinite(pitch)
    hertz, step_s = hertz[pitched], step_s[pitched].astype(float)
    voiced, rows = np.isfinite(hertz), np.arange(len(hertz))
    ends = hertz[rows, voiced.argmax(axis=1)], hertz[rows, -1 - voiced[:, ::-1].argmax(axis=1)]
    times = np.where(voiced, np.arange(FRAMES) * step_s[:, None], np.nan)
    times -= np.nanmean(times, axis=1, keepdims=True)
    changes = np.where(are_alike(hertz[:, 1:], hertz[:, :-1]), abs(np.diff(hertz)), np.nan)
    with np.errstate(invalid="ignore", divide="ignore"):
        slope = np.nansum(times * hertz, axis=1) / np.nansum(times**2, axis=1)
        modulation = np.nansum(changes, axis=1) / (np.isfinite(changes).sum(axis=1) * step_s)
    extremes = np.nanmin(hertz, axis=1), np.nanmax(hertz, axis=1)
    values[pitched] = np.column_stack([pitch[pitched], *ends, *extremes, slope, modulation])
    return values
