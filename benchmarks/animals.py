"""Other animals than songbirds, from people's boundaries: cats, gibbons, hens and orcas.

python benchmarks/animals.py [scores] [whisper] [disturbed] [callers] [held-out]

scores      the nearest neighbour, the automatic clusters, and the guesses after a simulated expert's answers
whisper     the same with Whisper's first layer as the features
disturbed   the same with noise, hum, gain or silent margins in every other clip
callers     six zebra finches' calls together, answered by call type and then by bird
held-out    each set with the variant of the features that is best on the other three
"""

import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import datasets
import numpy as np
import pandas as pd
import soundfile
from scipy.signal import lfilter
from sklearn.metrics import adjusted_rand_score

import napari_vocalclust as vc
from napari_vocalclust.clustering.neighbours import other_neighbours
from napari_vocalclust.features import foreground, shape, views, weights

MOST_ANSWERS = 30
NOISE_DB, HUM_DB, GAIN_DB = -15, -10, -20
HUM_HZ = 700, 1900
VARIANTS = [
    (shape, "WIDER", 1),
    (shape, "LONGEST_WINDOW_S", 0.06),
    (foreground, "SIGMAS", 1),
    (foreground, "NOISIER", 0.5),
    (views, "FAINTEST", 0),
    (views, "PICTURE_RANGE", 1e3),
    (weights, "LEAST_AGREEMENT", 1),
    (weights, "VIEW_COMPONENTS", 30),
]


def score(folder, **options):
    with (
        tempfile.TemporaryDirectory() as scratch,
        vc.Project.open(vc.run(folder, Path(scratch, "p"), segments=folder / "annotations.csv", **options).path) as p,
    ):
        truth = p.labeling("imported").labels()
        features, names = p.results.features[truth.index], truth.to_numpy()
        beside = other_neighbours(features, 1)[0][:, 0]
        guide, asked = vc.Guide(p.new_labeling("simulated", copy_of="auto")), []
        for _ in range(min(MOST_ANSWERS, len(truth) // 3)):
            asked.append(guide.next_segment())
            guide.answer(asked[-1], truth[asked[-1]])
        unasked = truth.drop(asked)
        return {
            "nearest neighbour right": np.mean(names[beside] == names),
            "ARI unaided": adjusted_rand_score(truth, p.labeling("auto").labels()[truth.index]),
            "ARI of the unasked after answers": adjusted_rand_score(unasked, guide.labels()[unasked.index]),
        }


def scores(folders=None, **options):
    """A row for each set, and their "mean"."""
    table = pd.DataFrame({folder.name: score(folder, **options) for folder in folders or datasets.sets("animals")}).T
    table.loc["mean"] = table.mean()
    return table


def noise(wave, rate, random):
    hiss = lfilter([1], [1, -0.5], random.standard_normal(len(wave)))
    return wave + hiss / hiss.std() * wave.std() * 10 ** (NOISE_DB / 20)


def hum(wave, rate, random):
    lines = np.sin(2 * np.pi * np.outer(HUM_HZ, np.arange(len(wave)) / rate)).sum(axis=0)
    return wave + lines * wave.std() * 10 ** (HUM_DB / 20)


def gain(wave, rate, random):
    return wave * 10 ** (GAIN_DB / 20)


def margins(wave, rate, random):
    return np.pad(wave, (len(wave) // 3, len(wave) // 6))


def write_clips(clips, out_folder):
    """From (wave, rate, label) for each."""
    out_folder.mkdir()
    rows = []
    for number, (wave, rate, label) in enumerate(clips):
        soundfile.write(out_folder / f"{number}.wav", wave, rate, "FLOAT")
        rows.append({"file": f"{number}.wav", "onset_s": 0, "offset_s": len(wave) / rate, "label": label})
    pd.DataFrame(rows).to_csv(out_folder / "annotations.csv", index=False)
    return out_folder


def clips_of(folder, change=None):
    """Every other one with the `change`."""
    (segments, labels), random = datasets.load(folder), np.random.default_rng(0)
    for row, wave, rate in segments.waves():
        yield change(wave, rate, random) if change and row % 2 else wave, rate, labels[row]


def disturbed():
    rows = {}
    for change in (noise, hum, gain, margins):
        with tempfile.TemporaryDirectory() as scratch:
            folders = [write_clips(clips_of(one, change), Path(scratch, one.name)) for one in datasets.sets("animals")]
            rows[change.__name__] = scores(folders).loc["mean"]
    return pd.DataFrame(rows).T


def callers():
    calls = [(*clip, bird.name) for bird in datasets.sets("calls") for clip in clips_of(bird)]
    with tempfile.TemporaryDirectory() as scratch:
        by_type = write_clips([(wave, rate, kind) for wave, rate, kind, _ in calls], Path(scratch, "by type"))
        by_bird = write_clips([(wave, rate, bird) for wave, rate, _, bird in calls], Path(scratch, "by bird"))
        return scores([by_type, by_bird]).drop("mean")


def held_out():
    tables = {"default": scores()}
    for module, name, value in VARIANTS:
        with patch.object(module, name, value):
            tables[name] = scores()
    table = pd.concat(tables).drop("mean", level=1)
    best = {
        one: table.drop(one, level=1).mean(axis=1).groupby(level=0).mean().idxmax() for one in table.index.unique(1)
    }
    chosen = table.loc[[(variant, one) for one, variant in best.items()]]
    chosen.loc[("", "mean"), :] = chosen.mean()
    return chosen


if __name__ == "__main__":
    parts = {
        "scores": scores,
        "whisper": lambda: scores(features="whisper-fast"),
        "disturbed": disturbed,
        "callers": callers,
        "held-out": held_out,
    }
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    for name in sys.argv[1:] or parts:
        print(f"\n{name}\n{parts[name]().round(3).to_string()}", flush=True)
