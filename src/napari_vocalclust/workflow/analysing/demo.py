"""The synthetic bird, analysed, for a first look with no recordings and no network."""

from pathlib import Path

from platformdirs import user_data_path

from napari_vocalclust.audio.synthetic import write_synthetic_bird
from napari_vocalclust.progress import Progress, silent
from napari_vocalclust.workflow.analysing.run import run


def demo_project(progress: Progress = silent) -> Path:
    """The demo's project. It is made once, in the user's data folder, so edits to it are kept."""
    folder = user_data_path("napari-vocalclust", appauthor=False) / "demo"
    path = folder / "synthetic-bird.vocalclust"
    if not path.exists():
        progress("Making a synthetic bird", 0, 0)
        write_synthetic_bird(folder / "recordings")
        run(folder / "recordings", path, progress=progress)
    return path
