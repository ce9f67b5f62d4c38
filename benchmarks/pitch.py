"""Pitch beside Praat's: on synthetic sounds of known pitch, and on each labelled type of real animals.

python benchmarks/pitch.py [GROUP/SET...]
"""

import sys
import time

import numpy as np
import pandas as pd
import parselmouth
from datasets import data_folder, load, sets
from scipy import signal

from napari_vocalclust.audio.band import AUDIBLE
from napari_vocalclust.common.arrays import sample_rows
from napari_vocalclust.measuring.harmonics import candidates
from napari_vocalclust.measuring.pitch import Habit, contours
from napari_vocalclust.workflow.measure import MOST_LEARNED

BIRDS = ("bf_gy6or6", "bf_bl26lb16", "bf_koumura0", "zf_G402", "zf_das", "canary_llb3")
PRAAT_HZ = 300, 8000
HARMONICS = {
    "tone": [1],
    "stack": 1 / np.arange(1, 9),
    "weak fundamental": [0.03, 1, 0.3, 0.2],
    "missing fundamental": [0, 0, 1, 1, 1, 1],
    "buzz": np.ones(30),
}
FAR, FEWEST = 0.3, 10


def ours(waves, rate, labels, band):
    found, pitch = candidates(waves, rate, np.tile(np.array(band, float), (len(waves), 1))), np.empty(len(waves))
    for name, rows in pd.Series(labels).groupby(labels).indices.items():
        habit = Habit.of(found[rows[sample_rows(len(rows), MOST_LEARNED)]]) if name else Habit()
        pitch[rows] = contours(found[rows], habit)[1]
    return pitch


def praat(wave, rate, floor, ceiling):
    """The median of the voiced frames, by its autocorrelation method and its other defaults."""
    try:
        pitch = parselmouth.Sound(wave.astype(float), rate).to_pitch_ac(pitch_floor=floor, pitch_ceiling=ceiling)
    except parselmouth.PraatError:  # too short for its window
        return np.nan
    hertz = pitch.selected_array["frequency"]
    return np.median(hertz[hertz > 0]) if hertz.any() else np.nan


def synthetic():
    """100 cycles, 20 dB above white noise. Praat is told the pitch within a factor of four, and we are told nothing."""
    random, rows = np.random.default_rng(0), []
    for kind, amplitudes in HARMONICS.items():
        for hertz in np.geomspace(20, 100_000, 40):
            rate = 44_100 if hertz * len(amplitudes) < 16_000 else 500_000
            if hertz * len(amplitudes) < rate / 2:
                phase = 2 * np.pi * hertz * np.arange(round(100 / hertz * rate)) / rate
                wave = sum(a * np.sin(k * phase + random.uniform(0, 7)) for k, a in enumerate(amplitudes, 1))
                wave = np.float32(wave + random.normal(0, wave.std() / 10, len(wave)))
                both = ours([wave], rate, np.array([""]), (0, np.inf))[0], praat(wave, rate, hertz / 4, hertz * 4)
                rows.append((kind, *abs(np.array(both) / hertz - 1)))
    errors = pd.DataFrame(rows, columns=["sound", "ours", "Praat"]).set_index("sound")
    print("Within 0.5 %:", (errors < 0.005).assign(of=1).groupby("sound").sum(), sep="\n")
    print("Worst error, %:", (100 * errors.max()).round(3).to_dict())
    for low, high in ((300, 12_000), (300, 1000), (2000, 4000)):
        filter = signal.butter(4, (low, high), "band", fs=32_000)
        waves = [np.float32(signal.lfilter(*filter, random.normal(size=3000))[500:]) for _ in range(100)]
        counts = ours(waves, 32_000, np.full(100, "a"), AUDIBLE.band), [praat(w, 32_000, *PRAAT_HZ) for w in waves]
        print(f"Noise of {low}–{high} Hz given a pitch, of 100 (ours, Praat):", np.isfinite(counts).sum(axis=1))


def real(folder):
    segments, labels = load(folder)
    rows, waves, rates = zip(*segments.waves(), strict=True)
    labels, rate = labels[list(rows)], max(set(rates), key=rates.count)
    labels, waves = labels[np.equal(rates, rate)], [w for w, r in zip(waves, rates, strict=True) if r == rate]
    for tool, measure in {
        "ours": lambda: ours(waves, rate, labels, AUDIBLE.band),
        "Praat": lambda: [praat(wave, rate, *PRAAT_HZ) for wave in waves],
    }.items():
        began = time.process_time()
        pitch = pd.Series(measure())
        seconds, types = time.process_time() - began, pitch.groupby(labels)
        far = (abs(pitch / types.transform("median") - 1) > FAR).groupby(labels).sum().drop("", errors="ignore")
        counts = types.count()[far.index]
        failing = far.index[(far > 0.02 * counts) & (types.size()[far.index] >= FEWEST)]
        yield {
            "set": folder.name,
            "tool": tool,
            "cpu_s": round(seconds, 2),
            "with a pitch, %": round(100 * pitch.notna().mean()),
            "far off, %": round(100 * far.sum() / max(counts.sum(), 1), 1),
            "types": int((types.size()[far.index] >= FEWEST).sum()),
            "over 2 %": len(failing),
            "which": ", ".join(f"{name} {far[name]}/{counts[name]}" for name in failing) * (tool == "ours"),
        }


if __name__ == "__main__":
    if not sys.argv[1:]:
        synthetic()
    folders = [data_folder() / name for name in sys.argv[1:]] or [f for f in sets("songs") if f.name in BIRDS]
    table = pd.DataFrame([row for folder in folders for row in real(folder)])
    print(table.to_string(index=False), table.groupby("tool")[["cpu_s", "types", "over 2 %"]].sum(), sep="\n")
