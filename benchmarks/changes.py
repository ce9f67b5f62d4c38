"""How often `describe` reports a change that is not there, and how often it finds one that is.

python benchmarks/changes.py [BIRD...]   shuffled groups, and a pitch shift planted in one type
python benchmarks/changes.py season      the time and memory for a table of a million rows
"""

import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from datasets import CACHE, data_folder

import napari_vocalclust as vc
from napari_vocalclust.findings import changes, quantities
from napari_vocalclust.findings.sources import Grouping, from_labeling

BIRDS = ("bf_gy6or6", "bf_bl26lb16", "bf_koumura0", "zf_G402")
PLANTED = (0.02, 5, False), (0.02, 5, True), (0.04, 5, False), (0.02, 10, False)
"""A shift in pitch, the recordings on each side, and whether they were made in a row."""
STEADY = 0.03
"""The shift is planted in each type whose pitch varies less than this, and that is sung once a recording."""
RUNS, ROWS = 100, 1_000_000


def labelled(bird):
    if not (path := CACHE / f"changes-{bird}.vocalclust").exists():
        CACHE.mkdir(exist_ok=True)
        vc.run(folder := data_folder() / "songs" / bird, path, segments=folder / "annotations.csv")
    return vc.Project.open(path)


def regrouped(animal, sizes, random, in_a_row=False):
    """Random recordings, or some that follow each other, shuffled into groups of these sizes."""
    count, wanted = len(animal.recordings), sum(sizes)
    first = random.integers(count - wanted + 1) if in_a_row else 0
    chosen = first + random.permutation(wanted if in_a_row else count)[:wanted]
    group = pd.Categorical(np.repeat(list("abcdef"[: len(sizes)]), sizes), ordered=True)
    recordings = animal.recordings.iloc[chosen].assign(group=group).reset_index(drop=True)
    segments = animal.segments.assign(recording=pd.Index(chosen).get_indexer(animal.segments["recording"]))
    segments = segments[segments["recording"] >= 0]
    return replace(animal, recordings=recordings, segments=segments.assign(group=group[segments["recording"]]))


def changed(animal):
    risk = changes.RISK / len(changes.pairs(animal.recordings["group"].cat.categories))
    return pd.concat(changes.within_animal(animal, quantities.renditions(animal), risk)).query("changed")


def simulate(runs, birds):
    for bird in birds:
        random = np.random.default_rng(0)
        with labelled(bird) as project:
            grouping = Grouping("subfolder", None, 0.5, None)
            animal = from_labeling(project.labeling("imported"), bird, grouping, lambda *_: None)
        count = len(animal.recordings)
        for sizes in ((3, 3), (5, 5), (5, count - 5), (count // 2,) * 2, (count // 4,) * 4):
            false = np.mean([len(changed(regrouped(animal, sizes, random))) > 0 for _ in range(runs)])
            print(f"{bird}, shuffled into {sizes}: {false:.1%} of {runs} runs report a change", flush=True)
        pitch = animal.segments.groupby("cluster")["pitch_hz"]
        cvs = (pitch.quantile(0.75) - pitch.quantile(0.25)) / 1.349 / pitch.median()
        steady = cvs.index[(cvs < STEADY) & (pitch.count() >= count)]
        for shift, side, in_a_row in PLANTED:
            shares = {name: planted(animal, name, shift, side, in_a_row, runs // 5, random) for name in steady}
            each = ", ".join(f"{name} {share:.0%}" for name, share in shares.items())
            what = f"+{shift:.0%}, {side} a side" + " in a row" * in_a_row
            print(f"{bird}, {what}: found in {np.mean([*shares.values()]):.0%} ({each})", flush=True)


def planted(animal, cluster, shift, side, in_a_row, runs, random):
    """The share of runs that find the shift."""
    found = 0
    for _ in range(runs):
        shifted = regrouped(animal, (side, side), random, in_a_row)
        segments = shifted.segments
        segments.loc[(segments["cluster"] == cluster) & (segments["group"] == "b"), "pitch_hz"] *= 1 + shift
        found += len(changed(shifted).query("cluster == @cluster and measure == 'pitch_hz' and difference > 0"))
    return found / runs


def season():
    with tempfile.TemporaryDirectory() as scratch, labelled(BIRDS[0]) as project:
        path = vc.export(project.labeling("imported"), Path(scratch, "season.csv")).output
        one = pd.read_csv(path, dtype=str, keep_default_na=False)
        for copy in range(ROWS // len(one) + 1):
            day = f"{pd.Timestamp('2024-03-01') + pd.Timedelta(days=copy // 4):%Y-%m-%d}"
            rows = one.assign(file=f"{copy}/" + one["file"], recorded_on=day)
            rows.to_csv(path, mode="a" if copy else "w", header=not copy, index=False)
        began = time.perf_counter()
        command = ["describe", path, "--by", "day", "-o", Path(scratch, "a.html"), "--assets", Path(scratch, "a")]
        subprocess.run([sys.executable, "-m", "napari_vocalclust", *command], check=True)
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu_s, gigabytes = used.ru_utime + used.ru_stime, used.ru_maxrss / 2**20
        print(f"{time.perf_counter() - began:.0f} s, {cpu_s:.0f} s of CPU, {gigabytes:.2f} GB")


if __name__ == "__main__":
    season() if sys.argv[1:] == ["season"] else simulate(RUNS, sys.argv[1:] or BIRDS)
