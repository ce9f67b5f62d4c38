"""Whole-process time and memory of the commands, beside the baselines. For Linux, on an otherwise idle machine.

    python benchmarks/speed.py [PART...]

The parts are small, paper, medium, large, interfaces, window, others, label, start, first and growth.
By default all run; interfaces and window need a screen.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from datasets import CACHE, data_folder
from varied import write_varied

HERE = Path(__file__).parent
COMMAND = Path(sys.executable).with_name("vocalclust")
BIRD = data_folder() / "songs" / "bf_gy6or6"
MANIFEST = """
import sys, time
from npe2 import PluginManifest
start = time.perf_counter()
PluginManifest.from_distribution("napari-vocalclust")
print(f"{time.perf_counter() - start:.2f} s; imports torch or umap:", bool({"torch", "umap"} & set(sys.modules)))
"""
UNTIL_DRAWN = """
import os, sys, napari
from qtpy.QtWidgets import QApplication

def draw_and_leave():
    for _ in range(3):
        QApplication.processEvents()
    os._exit(0)

napari.run = draw_and_leave
if sys.argv[1:]:
    from napari_vocalclust.cli.main import process
    process()
else:
    viewer = napari.Viewer()
    viewer.add_points([[0, 0]])
    napari.run()
"""
FROM_PYTHON = "import sys, napari_vocalclust as vc; vc.run(*sys.argv[1:])"
FROM_WINDOW = """
import os, sys, time
from pathlib import Path
from qtpy.QtTest import QTest
from napari_vocalclust.plugin.window import open_window

window = open_window(Path(sys.argv[1]))
session, files = window.controller.session, window.controller.files
while session.heard is None:
    QTest.qWait(20)
files.output, start = Path(sys.argv[2]), time.perf_counter()
window.panel.run.click()
while not session.has_project:
    QTest.qWait(20)
window.main.grab()
print(f"{time.perf_counter() - start:.2f} s", flush=True)
os._exit(0)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """The peak of the largest process."""
    said: str

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def cost(*command, repeats=1, **environment):
    """The median of several runs."""
    costs, environment = [], environment | {"PYTHONDONTWRITEBYTECODE": ""}  # or a clone is compiled on every run
    for _ in range(repeats):
        with tempfile.TemporaryFile("w+") as said, tempfile.TemporaryFile("w+") as errors:
            start = time.perf_counter()
            process = subprocess.Popen(
                list(map(str, command)), stdout=said, stderr=errors, env=os.environ | environment
            )
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            said.seek(0), errors.seek(0)
            if status:
                sys.exit(errors.read())
            costs.append(Cost(seconds, usage.ru_maxrss / 1024, said.read().strip()))
    return statistics.median_low(costs)


def copies(count):
    """Varied copies of the bird, made once."""
    folder = CACHE / "speed" / f"{count}-copies"
    return folder if (folder / "annotations.csv").exists() else write_varied(BIRD, folder, count)


def project(name):
    return CACHE / "speed" / f"{name}.vocalclust"


def run(folder, *options, **how):
    project(folder.name).unlink(missing_ok=True)
    return cost(COMMAND, "run", folder, "-o", project(folder.name), *options, **how)


def run_given(folder, *options, **how):
    return run(folder, "--segments", folder / "annotations.csv", *options, **how)


def baseline(name, folder, **how):
    return cost(sys.executable, HERE / "baselines" / f"{name}.py", folder, CACHE / "speed" / "labels.npz", **how)


def row(what, ours, other=None, name=""):
    beside = f"{name} {other}: {other.seconds / ours.seconds:.1f} ×" if other else ""
    print(f"| {what} | {ours} | {beside} |", flush=True)


def against_das(folder, size, repeats):
    """They take turns, so that a slow spell of the machine meets them all."""
    turns = [(run_given(folder), run(folder), baseline("das", folder)) for _ in range(repeats + 1)]
    given, raw, das = map(statistics.median_low, zip(*turns[1:], strict=True))  # the first compiles, and fills caches
    row(f"`run --segments`, {size} segments", given, das, "DAS recipe")
    row(f"`run` from raw audio, {size} segments", raw, das, "DAS recipe")


def small():
    against_das(BIRD, "2,472", 7)
    against_das(BIRD.with_name("bf_bl26lb16"), "another bird's 1,604", 5)


def paper():
    few = data_folder() / "songs" / "hermit_songtypes"
    ours = run_given(few, "--preset", "paper", "--model", "base", "--neighbours", "15")  # as in the baseline
    row("`--preset paper --model base`, 100 segments", ours, baseline("paper", few), "paper's recipe")


def medium():
    against_das(copies(10), "24,720", 3)


def large():
    ours = run(copies(40))
    row(f"`run` from raw audio, {ours.said.split(' from')[0]}", ours)


def interfaces():
    """The same run from raw audio through each front. The window's time is from Run until the project is drawn."""
    for size, folder in (("2,472", BIRD), ("the largest set's", copies(40))):
        with tempfile.TemporaryDirectory() as scratch:
            python = cost(sys.executable, "-c", FROM_PYTHON, folder, Path(scratch, "a"))
            shown = cost(sys.executable, "-c", FROM_WINDOW, folder, Path(scratch, "b"), XDG_CONFIG_HOME=scratch)
        row(f"`vc.run`, {size} segments", python)
        row(f"Run in the window, {size} segments", shown.said)


def window():
    """Opens what `large` made."""
    with tempfile.TemporaryDirectory() as settings:
        drawn = partial(cost, sys.executable, "-c", UNTIL_DRAWN, repeats=3, XDG_CONFIG_HOME=settings)
        row("napari alone, until one point is drawn", drawn())
        row("`open` on that largest project, until it is drawn", drawn("open", project(copies(40).name)))


def others():
    """On the projects that `small` and `large` made."""
    for size, folder in (("2,472", BIRD), ("the largest project's", copies(40))):
        with tempfile.TemporaryDirectory() as scratch:
            path = shutil.copy(project(folder.name), scratch)
            for name, *arguments in (
                ("export", path, "-o", Path(scratch, "a.csv")),
                ("export --overwrite", path, "-o", Path(scratch, "a.csv")),  # with its measurements cached
                ("export --no-measurements", path, "-o", Path(scratch, "b.csv")),
                ("import", path, folder / "annotations.csv"),
                ("compare", path),
                ("describe", path, "-o", Path(scratch, "findings.html")),
                ("report", path, "-o", Path(scratch, "report.html")),
            ):
                row(f"`{name}`, {size} segments", cost(COMMAND, *name.split(), *arguments))


def growth():
    """From Python, on the same two projects: how the cost of an edit, and of importing new boundaries, grows.

    It runs last, since the commands that this process starts inherit its peak of memory.
    """
    import pandas as pd

    import napari_vocalclust as vc

    def seconds(action, *arguments):
        start = time.perf_counter()
        action(*arguments)
        return time.perf_counter() - start

    @contextmanager
    def copy_of(folder):
        with tempfile.TemporaryDirectory() as scratch, vc.Project.open(shutil.copy(project(folder.name), scratch)) as p:
            yield p

    for folder in BIRD, copies(40):
        with copy_of(folder) as copy:
            labeling = copy.labeling()
            ids = labeling.ids()
            edit = statistics.median(seconds(labeling.assign, [one], "edited") for one in ids[:51])
            row(f"one edit, saved to disk, {len(ids):,} segments", f"{1000 * edit:.1f} ms")

    marks = pd.read_csv(copies(40) / "annotations.csv")
    marks["offset_s"] = (marks["onset_s"] + 2 * marks["offset_s"]) / 3
    for count in 24_000, 96_000:
        with copy_of(copies(40)) as copy:
            marks[:count].to_csv(table := copy.path.with_name("new.csv"), index=False)
            took = seconds(vc.import_labeling, copy, table, "new")
            row(f"importing {count:,} rows that match no segment", f"{took:.1f} s")


def label():
    """Memory must not grow with the audio."""
    run(BIRD)
    for count in (1, 10, 40):
        output = CACHE / "speed" / "season.csv"
        ours = cost(COMMAND, "label", copies(count), "--from", project(BIRD.name), "-o", output, "--overwrite")
        row(f"`label`, {ours.said.split()[1]} segments", ours)


def start():
    row("`--help`", f"{cost(COMMAND, '--help', repeats=9).seconds:.2f} s")
    row("loading the manifest", cost(sys.executable, "-c", MANIFEST).said)


def first():
    """Nothing compiled yet, as on a newcomer's computer."""
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
        cold = run_given(BIRD, NUMBA_CACHE_DIR=ours), baseline("das", BIRD, NUMBA_CACHE_DIR=theirs)
    row("the very first `run --segments`, 2,472 segments", *cold, "DAS recipe")


if __name__ == "__main__":
    every = small, paper, medium, large, interfaces, window, others, label, start, first, growth
    parts = {part.__name__: part for part in every}
    (CACHE / "speed").mkdir(parents=True, exist_ok=True)
    print("| | vocalclust | Baseline, and how many times as long it takes |\n|---|---|---|")
    for name in sys.argv[1:] or parts:
        parts[name]()
