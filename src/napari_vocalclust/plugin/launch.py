"""napari with the workbench open, for `vocalclust open` and `vocalclust demo`."""

from pathlib import Path

import napari

from napari_vocalclust.plugin.window import Workbench


def launch(path: Path | None) -> None:
    """Show a project, a folder, a recording or nothing yet, and return when the window is closed."""
    workbench = open_window(path)
    workbench.main.showMaximized()
    napari.run()


def open_window(path: Path | None) -> Workbench:
    viewer = napari.Viewer(title="Vocalclust", show_welcome_screen=False)
    workbench = Workbench.of(viewer)
    workbench.show()
    if path is not None:
        workbench.bench.do("files.open", path)
    return workbench
