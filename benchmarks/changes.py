"""How often `describe` reports a change that is not there, and how often it finds one that is.

python benchmarks/changes.py [RUNS]      shuffled groups, and a pitch shift planted in one type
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
SHIFT = 1.02
ROWS = 1_000_000


def labelled(bird):
    if not (path := CACHE / f"changes-{bird}.vocalclust").exists():
        CACHE.mkdir(exist_ok=True)
        vc.run(folder := data_folder() / "songs" / bird, path, segments=folder / "annotations.csv")
    return vc.Project.open(path)


def regrouped(animal, sizes, random):
    """Random recordings, in groups of these sizes."""
    chosen = random.permutation(len(animal.recordings))[: sum(sizes)]
    group = pd.Categorical(np.repeat(list("abcdef"[: len(sizes)]), sizes), ordered=True)
    recordings = animal.recordings.iloc[chosen].assign(group=group).reset_index(drop=True)
    segments = animal.segments.assign(recording=pd.Index(chosen).get_indexer(animal.segments["recording"]))
    segments = segments[segments["recording"] >= 0]
    return replace(animal, recordings=recordings, segments=segments.assign(group=group[segments["recording"]]))


def changed(animal):
    risk = changes.RISK / len(changes.pairs(animal.recordings["group"].cat.categories))
    return pd.concat(changes.within_animal(animal, quantities.renditions(animal), risk)).query("changed")


def simulate(runs):
    random = np.random.default_rng(0)
    for bird in BIRDS:
        with labelled(bird) as project:
            grouping = Grouping("subfolder", None, 0.5, None)
            animal = from_labeling(project.labeling("imported"), bird, grouping, lambda *_: None)
        count = len(animal.recordings)
        for sizes in ((3, 3), (5, 5), (5, count - 5), (count // 2,) * 2, (count // 4,) * 4):
            false = np.mean([len(changed(regrouped(animal, sizes, random))) > 0 for _ in range(runs)])
            print(f"{bird}, shuffled into {sizes}: {false:.1%} of {runs} runs report a change", flush=True)
        pitch = animal.segments.groupby("cluster")["pitch_hz"].agg(["count", "std", "median"])
        for cluster, row in pitch[pitch["count"] >= count].iterrows():
            found = 0
            for _ in range(runs // 5):
                planted = regrouped(animal, (5, 5), random)
                segments = planted.segments
                segments.loc[(segments["cluster"] == cluster) & (segments["group"] == "b"), "pitch_hz"] *= SHIFT
                found += len(changed(planted).query("cluster == @cluster and measure == 'pitch_hz' and difference > 0"))
            facts = f"{row['count'] / count:.1f} a recording, CV {row['std'] / row['median']:.1%}"
            print(f"{bird}, +2 % in {cluster} ({facts}): found in {found} of {runs // 5}", flush=True)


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
        print(
            f"{time.perf_counter() - began:.0f} s, {used.ru_utime + used.ru_stime:.0f} s of CPU, {used.ru_maxrss / 2**20:.2f} GB"
        )


if __name__ == "__main__":
    season() if sys.argv[1:] == ["season"] else simulate(int(sys.argv[1]) if sys.argv[1:] else 200)
