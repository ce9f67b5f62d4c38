"""How long the window takes from a gesture to updated layers, drawing apart, and to open a large project.

    xvfb-run -a -s "-screen 0 1440x900x24" python benchmarks/window.py

The projects repeat the synthetic bird, with jittered features and points: these times depend on how many
segments there are, not on how they sound. Each figure is the median of several commands, in a real window.
"""

import argparse
import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np

REPEATS, FEW = 9, 3
LASSO_REACH = 60


def large_project(folder: Path, count: int) -> Path:
    """Run in another process, so that the window's process pays for its own imports."""
    import napari_vocalclust as vc
    from napari_vocalclust.audio.segments import Segments
    from napari_vocalclust.audio.synthetic import write_synthetic_bird
    from napari_vocalclust.clustering.cluster import Clustering
    from napari_vocalclust.workflow.analysis import Analysis

    random, path, small = np.random.default_rng(0), folder / f"{count}.vocalclust", folder / "bird.vocalclust"
    if not small.exists():
        vc.run(write_synthetic_bird(folder / "bird").parent, small)
    with vc.Project.open(small) as source, vc.Project.creating(path) as project:
        known, results = source.all_segments, source.results
        copy, row = np.divmod(np.arange(count), len(known))
        recordings = [replace(recording) for _ in range(copy[-1] + 1) for recording in known.recordings]
        files = known.recording[row] + copy * len(known.recordings)
        segments = Segments(recordings, files, known.start[row] + copy, known.stop[row] + copy)
        features = results.features[row]
        features = (features + random.normal(0, features.std() / 4, features.shape)).astype(np.float32)
        points = (results.points[row] + random.normal(0, 25, (count, 2))).astype(np.float32)
        clustering = Clustering(points, source.labeling().clusters_of(row), np.ones(count), {})
        ids = Analysis(replace(source.run, tree={}), segments, features, clustering).store(project, "auto")
        with project.building("auto", "automated", ids) as auto:
            auto.guess(ids, clustering.labels + 1, clustering.confidence)
    return path


def measure(folder: Path, clock) -> list[tuple[str, float, int]]:
    import napari
    from qtpy.QtCore import QTimer
    from qtpy.QtWidgets import QApplication

    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        medium, large = pool.map(large_project, [folder] * 2, [20_000, 100_000])

    def median_ms(gesture, prepare=lambda turn: None, repeats=REPEATS):
        times = []
        for turn in range(repeats):
            prepare(turn)
            began = clock()
            gesture(turn)
            times.append(1000 * (clock() - began))
        return statistics.median(times)

    def longest_hold_ms(command, *args):
        """The longest time between two turns of the event loop."""
        QApplication.processEvents()
        turns, timer = [clock()], QTimer(interval=1)
        timer.timeout.connect(lambda: turns.append(clock()))
        timer.start()
        command(*args)
        timer.stop()
        return 1000 * np.diff([*turns, clock()]).max()

    viewer = napari.Viewer()
    QApplication.processEvents()
    began = clock()
    viewer.add_image(np.zeros((2, 2), np.float32))
    viewer.add_points([[0, 0]])
    viewer.add_shapes()
    QApplication.processEvents()
    viewer.layers.clear()
    rows = [("napari's own start on its first Image, Points and Shapes, of no size", 1000 * (clock() - began), 0)]
    began = clock()
    viewer.open(large, plugin="napari-vocalclust")
    from napari_vocalclust.plugin.window import Workbench

    window = Workbench.of(viewer)
    controller = window.controller
    window.spectrogram.draw()
    window.gallery.grab()
    rows.append(("then open 100,000 segments, with the plugin's imports and drawing", 1000 * (clock() - began), 3000))
    QApplication.processEvents()

    def first_page(turn):
        controller.clusters.next()
        window.gallery.grab()

    def forget_pictures(turn):
        controller.page.set_range(40 + turn)

    rows.append(("first page of a cluster's gallery, at 100,000", median_ms(first_page, forget_pictures), 200))
    controller.labels.clear()
    step = window.panel.unfold("Blobs")
    for name, slider in (("radius", step.radius), ("threshold", step.threshold)):

        def slide(turn, slider=slider):
            slider.value += 2 if turn % 4 < 2 else -2

        rows.append((f"a step of the blob {name} slider, at 100,000", median_ms(slide), 50))

    viewer.open(medium, plugin="napari-vocalclust")
    QApplication.processEvents()
    turns = np.linspace(0, 2 * np.pi, 60)
    circle = LASSO_REACH * np.column_stack([np.cos(turns), np.sin(turns)])

    def lasso(turn):
        controller.embedding.lasso.add_paths([circle + controller.session.points[turn]])
        window.spectrogram.draw()

    def relabel(turn):
        controller.labels.new_cluster()
        window.spectrogram.draw()

    rows.append(("close a lasso, at 20,000", median_ms(lasso), 100))
    rows.append(("relabel what it caught, saved to disk, at 20,000", median_ms(relabel, lasso), 100))
    controller.labels.use_labeling(controller.session.project.new_labeling("blank").name)
    rows.append(("longest hold while the guide starts, at 20,000", longest_hold_ms(controller.review.guide), 200))

    def answer(turn):
        controller.labels.new_cluster()
        window.spectrogram.draw()

    def settle(turn):
        while controller.review.mode.is_searching:
            time.sleep(0.05)
            controller.review.follow_search()

    def cut(turn):
        controller.segments.split()
        window.spectrogram.draw()

    def await_search(turn):
        controller.segments.split()
        while controller.review.mode.guide.is_searching:
            time.sleep(0.05)

    settle(0)
    rows.append(("a guided answer, to new guesses and the next question, at 20,000", median_ms(answer, settle), 200))
    rows.append(("a cut in the guide, to the question about its first piece", median_ms(cut, settle, FEW), 200))
    rows.append(("an answer while the audio is searched for that cut", median_ms(answer, cut, FEW), 200))
    rows.append(("the first answer after that search, which takes it up", median_ms(answer, await_search, FEW), 200))
    cut(0)
    for name, *command in (
        ("the guide stops during a search", controller.review.guide),
        ("a table is exported", controller.files.export, folder / "labels.csv", "csv", False),
        ("a copy is saved", viewer.layers.save, str(folder / "copy.vocalclust")),
    ):
        rows.append((f"longest hold while {name}", longest_hold_ms(*command), 200))
    viewer.close()
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--cpu", action="store_true", help="count the window thread's processor time, on a busy machine"
    )
    clock = time.thread_time if parser.parse_args().cpu else time.perf_counter
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CONFIG_HOME"] = folder  # leaves the user's napari settings alone
        rows = measure(Path(folder), clock)
    print("| Gesture | Measured | Target |\n|---|---|---|")
    for name, ms, target in rows:
        print(f"| {name} | {ms:,.0f} ms | {f'≤ {target:,} ms' if target else '–'} |")


if __name__ == "__main__":
    main()
