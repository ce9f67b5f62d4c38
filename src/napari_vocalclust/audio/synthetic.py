"""A synthetic songbird with known labels, varied enough to need proofreading."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.tags import TRUNCATED_END

RATE = 32_000
RAMP_S = 0.004


class Syllable(NamedTuple):
    seconds: float
    pitch_hz: tuple[float, ...]
    """Evenly spaced points of the fundamental's contour."""
    formant_hz: float
    roughness: float = 0.0


SYLLABLES = {
    "i": Syllable(0.045, (1300, 900), 2500, 0.3),
    "a": Syllable(0.120, (640, 640), 3200),
    "b": Syllable(0.110, (690, 675), 3400),  # hard to tell from a
    "c": Syllable(0.085, (2600, 1300, 800), 4000),
    "d": Syllable(0.060, (4800, 6100, 5600), 5600),
    "e": Syllable(0.160, (900, 1250, 1200, 700), 4500, 0.5),
    "f": Syllable(0.075, (1800, 3100), 3000),
    "call": Syllable(0.230, (520, 800, 790, 560), 3600),
}
MOTIF = "acdebf"


def write_synthetic_bird(folder: Path, files: int = 12, seed: int = 0) -> Path:
    """Write WAV files of about 35 sounds each, and return the CSV that holds their true labels."""
    random = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for number in range(1, files + 1):
        name = f"synthetic_{number:02}.wav"
        pieces, position = [], 0
        for label, pause_s in _bout(random):
            sound = _sing(SYLLABLES[label], random) if label else _knock(random)
            truncated = bool(label) and random.random() < 0.03
            sound = _ramped(sound[: int(len(sound) * random.uniform(0.45, 0.7))] if truncated else sound)
            pieces += [np.zeros(int(pause_s * RATE)), sound]
            position += len(pieces[-2]) + len(sound)
            rows.append((name, (position - len(sound)) / RATE, position / RATE, label, TRUNCATED_END * truncated))
        wave = np.concatenate([*pieces, np.zeros(RATE // 3)]) * random.uniform(0.15, 0.3)
        soundfile.write(folder / name, wave + random.normal(0, 0.0015, len(wave)), RATE, "PCM_16")
    truth = folder / "truth.csv"
    with truth.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("file", "onset_s", "offset_s", "label", "tags"), *rows])
    return truth


def _bout(random: np.random.Generator) -> Iterator[tuple[str, float]]:
    """Each sound's label, blank for a cage noise, and the pause before it."""
    yield "call", 0.3
    for note in range(random.integers(3, 7)):
        yield "i", random.uniform(0.06, 0.12) if note else 0.4
    for _ in range(random.integers(4, 7)):
        yield from ((label, random.uniform(0.03, 0.05)) for label in MOTIF[: random.choice([4, 6, 6, 6])])
    if random.random() < 0.5:
        yield "", 0.3


def _sing(syllable: Syllable, random: np.random.Generator) -> Array:
    samples = int(syllable.seconds * random.normal(1, 0.05) * RATE)
    contour = np.array(syllable.pitch_hz) * random.normal(1, 0.015) * random.normal(1, 0.008, len(syllable.pitch_hz))
    pitch = np.interp(np.linspace(0, len(contour) - 1, samples), np.arange(len(contour)), contour)
    phase = 2 * np.pi * np.cumsum(pitch * (1 + syllable.roughness * random.normal(0, 0.5, samples))) / RATE
    harmonics = np.arange(1, 15)[:, None]
    gain = np.exp(-(((harmonics * pitch - syllable.formant_hz * random.normal(1, 0.05)) / 2200) ** 2))
    wave = (gain * (harmonics * pitch < RATE / 2) * np.sin(harmonics * phase)).sum(axis=0)
    return wave / np.abs(wave).max() * random.uniform(0.6, 1)


def _knock(random: np.random.Generator) -> Array:
    samples = int(random.uniform(0.03, 0.08) * RATE)
    return np.convolve(random.normal(0, 0.15, samples), np.ones(4), "same") * np.exp(-np.linspace(0, 2.5, samples))


def _ramped(wave: Array) -> Array:
    edge = np.minimum(np.arange(len(wave)), np.arange(len(wave))[::-1])
    return wave * np.minimum(edge / (RAMP_S * RATE), 1)
