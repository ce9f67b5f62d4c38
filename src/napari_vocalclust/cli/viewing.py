"""`vocalclust demo` and `vocalclust open`."""

import argparse
import os
import sys
from importlib.util import find_spec
from pathlib import Path

from napari_vocalclust.cli.terminal import Commands, add_command, progress_bar
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.common.interrupts import as_usual


def add_commands(commands: Commands) -> None:
    add_command(commands, "demo", demo)
    add_command(commands, "open", open_window).add_argument("path", nargs="?", type=Path, metavar="PATH")


def demo(arguments: argparse.Namespace) -> None:
    """Analyse and open a synthetic bird; needs no network."""
    from napari_vocalclust.workflow.run import demo_project

    with progress_bar() as progress:
        path = demo_project(progress)
    print(f"This bird is synthetic. Your edits to it are kept in {path}", flush=True)
    if _has_screen():
        open_window(argparse.Namespace(path=path))
    else:
        print("It is analysed, but there is no screen to open it on. Try `vocalclust report` on it.", file=sys.stderr)


def open_window(arguments: argparse.Namespace) -> None:
    """Open napari on a project, a folder or a recording."""
    if arguments.path and not arguments.path.exists():
        raise VocalclustError(f"{arguments.path} does not exist. Check the spelling.")
    if not _has_screen():
        raise VocalclustError("There is no screen to open a window on. Use a desktop; the other commands need none.")
    if not any(map(find_spec, ("PyQt6", "PySide6"))):
        raise VocalclustError('The window needs Qt. Install it with: pip install --prefer-binary "napari[pyqt6]"')
    with as_usual():
        from napari_vocalclust.plugin.window import launch

        launch(arguments.path)


def _has_screen() -> bool:
    """Without one, Qt would abort the process."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")))
