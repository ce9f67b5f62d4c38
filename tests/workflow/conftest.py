import numpy as np
import pandas as pd
import pytest
import soundfile

RATE = 32_000
TYPES = {
    "a": (0.07, 900, 600),
    "b": (0.09, 2500, 4500),
    "c": (0.06, 5200, 3000),
    "d": (0.11, 1500, 1500),
    "new": (0.2, 7000, 800),
}


def syllable(name, random):
    seconds, first, last = np.array(TYPES[name]) * random.normal(1, 0.01, 3)
    phase = 2 * np.pi * np.cumsum(np.linspace(first, last, int(seconds * RATE))) / RATE
    ramp = np.minimum(np.arange(len(phase)) / (0.003 * RATE), 1)
    return sum(np.sin(n * phase) / n for n in range(1, int(11_000 / max(first, last)) + 1)) * ramp * ramp[::-1] * 0.2


@pytest.fixture
def sing(tmp_path):
    """Write recordings of the motif abcd, and return their folder and the truth.

    `odd(name, number)` may make the nth motif's syllable "faint", "early" (no gap before it), "broken" or "new".
    """

    def write(odd=lambda name, number: None, folder="songs", files=4, seed=0):
        random, rows = np.random.default_rng(seed), []
        (tmp_path / folder).mkdir()
        for file in range(files):
            wave, at = random.normal(0, 0.001, 7 * RATE), RATE // 4
            for number in range(10 * file, 10 * file + 10):
                for name in "abcd":
                    how = odd(name, number)
                    name = "new" if how == "new" else name
                    sound = syllable(name, random) * (0.03 if how == "faint" else 1)
                    if how == "broken":
                        sound[len(sound) // 2 - 200 : len(sound) // 2 + 200] = 0
                    at += 0 if how == "early" else int(0.05 * RATE)
                    wave[at : at + len(sound)] += sound
                    rows.append((f"{file}.wav", at / RATE, (at := at + len(sound)) / RATE, name))
            soundfile.write(tmp_path / folder / f"{file}.wav", wave, RATE)
        return tmp_path / folder, pd.DataFrame(rows, columns=["file", "onset_s", "offset_s", "label"])

    return write


@pytest.fixture
def wrong():
    """How many true syllables lack a row with both edges within 12 ms, plus the rows that are no syllable."""

    def count(rows, truth, named=False):
        pairs = rows.merge(truth, on=["file", *["label"] * named])
        hits = sum(abs(pairs[f"{edge}_x"] - pairs[f"{edge}_y"]) < 0.012 for edge in ("onset_s", "offset_s")) == 2
        return len(rows) + len(truth) - 2 * hits.sum()

    return count
