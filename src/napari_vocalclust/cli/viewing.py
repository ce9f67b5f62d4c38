"""`vocalclust demo` and `vocalclust open`."""

import argparse
from pathlib import Path

from napari_vocalclust.cli.terminal import Commands, add_command, progress_bar
from napari_vocalclust.errors import VocalclustError


def add_commands(commands: Commands) -> None:
    add_command(commands, "demo", demo)
    add_command(commands, "open", open_window).add_argument("path", nargs="?", type=Path, metavar="PATH")


def demo(arguments: argparse.Namespace) -> None:
    """Analyse and open a synthetic bird; needs no network."""
    from napari_vocalclust.workflow.analysing.demo import demo_project

    with progress_bar() as progress:
        path = demo_project(progress)
    print(f"This bird is synthetic. Your edits to it are kept in {path}", flush=True)
    open_window(argparse.Namespace(path=path))


def open_window(arguments: argparse.Namespace) -> None:
    """Open napari on a project, a folder or a recording."""
    if arguments.path and not arguments.path.exists():
        raise VocalclustError(f"{arguments.path} does not exist. Check the spelling.")
    from napari_vocalclust.plugin.launch import launch

    launch(arguments.path)
