"""`vocalclust import`, `export` and `relink`."""

import argparse
from pathlib import Path

from napari_vocalclust.cli.terminal import Commands, add_command, add_label_column, add_output, progress_bar, show_notes
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.formats.registry import FORMATS


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "import", import_)
    parser.add_argument("project", type=Path, metavar="P.vocalclust")
    parser.add_argument("source", type=Path, metavar="FILE", help="An annotation file, a folder of them, or a project")
    parser.add_argument("--as", dest="name", metavar="NAME", help="The new labeling's name")
    parser.add_argument("--labeling", metavar="NAME", help="Which of another project's labelings to take")
    add_label_column(parser)

    parser = add_command(commands, "export", export)
    parser.add_argument("project", type=Path, metavar="P.vocalclust")
    add_output(parser, "FILE", "The file to write, or the folder for a format with a file per recording")
    parser.add_argument("--labeling", metavar="NAME", help="Whose labels (default: the labeling edited last)")
    parser.add_argument("--format", type=str.lower, choices=FORMATS, help="(default: from the output's suffix)")
    parser.add_argument(
        "--no-measurements", dest="measure", action="store_false", help="Leave the acoustic measurements out of the CSV"
    )

    parser = add_command(commands, "relink", relink)
    parser.add_argument("project", type=Path, metavar="P.vocalclust")
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="Where the recordings are now")


def import_(arguments: argparse.Namespace) -> None:
    """Add another tool's annotations, or a colleague's labelings, to a project."""
    from napari_vocalclust.project.project import Project
    from napari_vocalclust.workflow.importing import import_labeling

    with progress_bar() as progress, Project.open(arguments.project) as project:
        result = import_labeling(
            project,
            arguments.source,
            arguments.name,
            arguments.label_column,
            arguments.labeling,
            progress,
            encoding=arguments.encoding,
        )
    print(result, flush=True)
    show_notes(result.notes)


def export(arguments: argparse.Namespace) -> None:
    """Write a labeling as a table, or for another tool."""
    from napari_vocalclust.project.project import Project
    from napari_vocalclust.workflow.export import export

    with progress_bar() as progress, Project.open(arguments.project) as project:
        labeling = project.labeling(arguments.labeling)
        result = export(labeling, arguments.output, arguments.format, arguments.overwrite, arguments.measure, progress)
        print(f"{result} The labeling is {labeling.name!r}.", flush=True)
    show_notes(result.notes)


def relink(arguments: argparse.Namespace) -> None:
    """Find a project's recordings after they have moved."""
    from napari_vocalclust.project.project import Project
    from napari_vocalclust.workflow.relink import relink

    with progress_bar() as progress, Project.open(arguments.project) as project:
        if lost := relink(project, arguments.folder, progress):
            raise VocalclustError("\n".join([f"These are not in {arguments.folder}:", *(str(e.path) for e in lost)]))
    print("Every recording was found.")
