"""The pitches that a sound may have at each moment, from the peaks of its spectrum.

The strongest peak is some harmonic, so each whole fraction of it is a candidate. A candidate's score is the share of
the peaks' amplitude that lies on its harmonics, beyond chance. Frames are counted in cycles of the sound itself, so an
elephant is measured as a bat is.
"""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from napari_vocalclust.audio.spectrogram import SILENCE, centred, power_spectra
from napari_vocalclust.common.arrays import Array

FRAMES, KEPT = 24, 3
CANDIDATES = np.dtype(
    [
        ("hz", np.float32, (FRAMES, KEPT)),
        ("score", np.float16, (FRAMES, KEPT)),
        ("level", np.float16, FRAMES),
        ("first_s", np.float32),
        ("step_s", np.float32),
    ]
)
"""Of one sound: each frame's best candidates, its amplitude over the loudest frame's, and when the frames are."""

CYCLES, FEWEST_CYCLES = 32, 24
"""Of the middle frequency in a frame: as a rule, and in a sound too brief for three such frames."""
LONGER = 3
"""A sound with no sure pitch is tried again in frames that many times as long, which part the harmonics of a buzz."""
SURE = 0.75
"""The score from which a pitch needs no other support."""
BINS = 512
PEAKS = 12
HARMONICS = 16
"""The highest harmonic that the strongest peak may be, in the usual frames."""
CLOSEST_BINS = 2.8
"""Harmonics that lie closer run together."""
NOISE, DEPTH = 10, 1e-4
"""A peak has that many times the power of the spectrum's lower quartile, and that share of the strongest's."""
NOISE_BINS = 32
SLACK_BINS, SLACK, MOST_SLACK = 0.35, 0.012, 0.15
"""A peak may miss its harmonic by some of a bin and a share of its frequency, but only by that share of the pitch."""
LUCK = 1.0
"""Standard deviations of chance that are taken off, since some fine comb always fits an echo or two."""
EVIDENCE = 0.02
"""What a candidate must explain beyond its multiples. So a plain tone has no candidate below itself."""
SAMPLES_AT_ONCE = 2**18


def candidates(waves: Sequence[Array], rate: int, bands: Array) -> Array:
    """`CANDIDATES` for each sound, from the frequencies within its row of `bands`. Silence scores 0."""
    waves = [centred(wave) for wave in waves]
    lengths = np.array([_frame_length(wave, *band) for wave, band in zip(waves, (bands / rate).tolist(), strict=True)])
    found = _in_batches(waves, rate, bands, lengths, HARMONICS)
    doubtful = ~_is_sure(found) & (2 * LONGER * lengths <= [len(wave) for wave in waves])
    again = _in_batches(waves, rate, bands, LONGER * lengths * doubtful, LONGER * HARMONICS)
    found[_is_sure(again)] = again[_is_sure(again)]
    return found


def _is_sure(found: Array) -> Array:
    level = found["level"].astype(np.float32)
    return np.sum((found["score"][..., 0] - SURE) * level, axis=1) > 0


def _in_batches(waves: Sequence[Array], rate: int, bands: Array, lengths: Array, harmonics: int) -> Array:
    found = np.zeros(len(waves), CANDIDATES)
    found["hz"] = 1
    for length in set(lengths.tolist()) - {0}:
        alike, step = np.flatnonzero(lengths == length), max(SAMPLES_AT_ONCE // (length * FRAMES), 1)
        for rows in np.split(alike, range(step, len(alike), step)):
            found[rows] = _in_frames([waves[row] for row in rows.tolist()], rate, bands[rows], length, harmonics)
    return found


def _frame_length(wave: Array, low: float, high: float) -> int:
    """One of a few lengths, so that many sounds share a transform; 0 if the band holds no sound."""
    if len(wave) < 16:
        return 0
    size = fft.next_fast_len(len(wave), real=True)
    first = max(int(low * size), 2)
    spectrum = fft.rfft(wave, size)[first : int(min(high, 0.5) * size) + 1]
    power = spectrum.real**2 + spectrum.imag**2
    if not len(power) or (top := power.max()) <= SILENCE:
        return 0
    some = np.sort(power[:: len(power) // 64 + 1])
    power = np.maximum(power - min(2 * NOISE * some[len(some) // 4], top / 2), 0).cumsum()  # hiss has no say
    period = size / (first + power.searchsorted(power[-1] / 2))
    wanted = max(min(CYCLES * period, len(wave) / 3), min(FEWEST_CYCLES * period, len(wave) / 1.2), 16)
    unit = 2 ** (int(wanted).bit_length() - 3)
    return int(wanted // unit + 1) * unit


def _in_frames(waves: Sequence[Array], rate: int, bands: Array, length: int, harmonics: int) -> Array:
    sizes, margin = np.array([len(wave) for wave in waves]), np.zeros(length, np.float32)
    joined = np.concatenate([margin, *(part for wave in waves for part in (wave, margin))])
    first = np.minimum(length / 3, sizes / 2)
    steps = (sizes - 2 * first) / (FRAMES - 1)
    starts = (np.cumsum(sizes + length) - sizes + first - length / 2)[:, None] + steps[:, None] * np.arange(FRAMES)
    power = power_spectra(joined, starts.ravel().astype(int), length)[:, :BINS]
    limits = np.clip(bands / rate * length, 2, power.shape[1] - 2).round().astype(int)
    places, weights, noise = _peaks(power, limits.repeat(FRAMES, axis=0))
    pitches, scores = _best_fractions(places, weights, noise, harmonics)
    found = np.zeros(len(waves), CANDIDATES)
    found["hz"], found["score"] = (values.reshape(-1, FRAMES, KEPT) for values in (pitches * rate / length, scores))
    level = np.linalg.norm(weights, axis=1).reshape(-1, FRAMES)
    found["level"] = level / (level.max(axis=1, keepdims=True) + SILENCE)
    found["first_s"], found["step_s"] = first / rate, steps / rate
    return found


def _peaks(power: Array, limits: Array) -> tuple[Array, Array, Array]:
    """Each frame's strongest peaks, in bins and the strongest first; their amplitudes above the noise; the noise."""
    # A whistle fills a narrow band, so the noise is judged over a wider one.
    wider = np.clip(limits + np.maximum(NOISE_BINS - np.diff(limits), 0) // 2 * [-1, 1], 2, power.shape[1] - 2)
    power = np.pad(power[:, : wider.max() + 2], ((0, 0), (0, max(PEAKS - wider.max(), 0)))) + np.float32(SILENCE)
    frames, bins, middle = np.arange(len(power))[:, None], np.arange(1, power.shape[1] - 1), power[:, 1:-1]
    inside, around = ((bins >= ends[:, :1]) & (bins <= ends[:, 1:]) for ends in (limits, wider))
    quartile = np.sort(np.where(around, middle, np.float32(np.inf)))[frames, np.diff(wider) // 4]
    heights = middle * (inside & (middle > power[:, :-2]) & (middle >= power[:, 2:]))
    # Positive floats sort as their bits do, so the lowest bits can carry the bin through a quick sort.
    ranked = np.sort(heights.view(np.int32) & -BINS | bins.astype(np.int32))[:, : -PEAKS - 1 : -1] & (BINS - 1)
    heights = heights[frames, ranked - 1]
    before, here, after = (np.log(power[frames, ranked + step]) for step in (-1, 0, 1))
    places = ranked.astype(np.float32) + (heights > 0) * (after - before) / np.maximum(
        4 * here - 2 * (before + after), 1e-6
    )
    noise = np.sqrt(np.maximum(NOISE * np.minimum(quartile, heights[:, :1]), DEPTH * heights[:, :1]) + SILENCE)
    return places, np.maximum(np.sqrt(heights) - noise, 0), noise


def _best_fractions(places: Array, weights: Array, noise: Array, harmonics: int) -> tuple[Array, Array]:
    """The `KEPT` best pitches of each frame, in bins, and their scores."""
    shares = weights / (weights.sum(axis=1, keepdims=True) + noise)
    (strongest, places), (own, shares) = np.hsplit(places, [1]), np.hsplit(shares, [1])
    pitches = strongest / np.arange(1, harmonics + 1, dtype=np.float32)
    fit, slack = _fit(places, pitches)
    chance = 2 * slack
    beyond_chance = np.einsum("fkp,fp->fk", (fit - chance) / (1 - chance), shares)
    luck = np.sqrt(np.einsum("fkp,fp->fk", chance / (1 - chance), shares**2))
    scores = own + np.maximum(beyond_chance - LUCK * luck, 0)
    is_distinct = pitches >= CLOSEST_BINS
    for number in range(1, harmonics // 2 + 1):
        fractions = np.s_[:, 2 * number - 1 :: number]
        is_distinct[fractions] &= scores[fractions] > scores[:, number - 1, None] + EVIDENCE
    scores *= is_distinct
    frames, best = np.arange(len(scores))[:, None], np.argsort(-scores)[:, :KEPT]
    # Every harmonic has its say in the exact pitch, by its power.
    pitches, votes, own = pitches[frames, best], fit[frames, best] * shares[:, None] ** 2, own**2 + 1e-9
    theirs = places[:, None] / np.maximum(np.rint(places[:, None] / pitches[..., None]), 1)
    return ((votes * theirs).sum(axis=2) + own * pitches) / (votes.sum(axis=2) + own), scores[frames, best]


def _fit(places: Array, pitches: Array) -> tuple[Array, Array]:
    """(frames, pitches, peaks): 1 for a peak on a harmonic, falling to 0 around its slack; and that, in pitches."""
    per_bin = 1 / pitches[..., None]
    numbers = places[:, None] * per_bin
    slack = np.minimum((SLACK_BINS + SLACK * places)[:, None] * per_bin, MOST_SLACK)
    return np.clip(2 - 1.5 * abs(numbers - np.maximum(np.rint(numbers), 1)) / slack, 0, 1), slack
