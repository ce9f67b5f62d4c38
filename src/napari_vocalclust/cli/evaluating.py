"""`vocalclust compare`, `report`, `study`, `consensus`, `validate`, `tune` and `context`."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from napari_vocalclust.cli.terminal import (
    Commands,
    add_command,
    add_encoding,
    add_options,
    add_output,
    given_options,
    progress_bar,
    quoted,
    show_notes,
)
from napari_vocalclust.common.files import check_writable
from napari_vocalclust.common.interrupts import last_step
from napari_vocalclust.settings import BOUT_GAP_S, FIGURE_FORMATS, CompareSettings

if TYPE_CHECKING:
    import pandas as pd

    from napari_vocalclust.project.project import Project

MOST_PRINTED = 30


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "compare", compare)
    parser.add_argument(
        "sources", nargs="+", metavar="A", help="Annotation files or projects; P.vocalclust:NAME is one labeling"
    )
    parser.add_argument("--json", action="store_true", help="Print everything as JSON")
    parser.add_argument("--label-column", metavar="NAME", help="The column or tier that holds the files' labels")
    add_encoding(parser)
    parser.add_argument("--matrix", action="store_true", help="Also print each pair's confusion matrix")
    add_options(parser, CompareSettings.options())

    parser = _on_project(add_command(commands, "report", report))
    _add_page(parser, "report.html")
    parser.add_argument(
        "--bout-gap-s",
        type=float,
        default=BOUT_GAP_S,
        metavar="S",
        help="A longer silence ends a bout (default: %(default)s)",
    )

    parser = add_command(commands, "study", study)
    parser.add_argument("projects", nargs="+", type=Path, metavar="P.vocalclust", help="One project for each animal")
    _add_page(parser, "study.html")
    parser.add_argument(
        "--kind",
        action="append",
        default=[],
        metavar="NAME=KIND",
        help="Count a labeling as manual, semi-automated, automated or none",
    )

    parser = _on_project(add_command(commands, "consensus", consensus))
    parser.add_argument(
        "labelings", nargs="+", metavar="NAME", help="The labelings that vote, on the first one's segments"
    )
    parser.add_argument("--as", dest="name", default="consensus", metavar="NAME", help="The new labeling's name")

    _on_labeling(add_command(commands, "validate", validate))

    parser = _on_labeling(add_command(commands, "tune", tune))
    add_output(parser, "SETTINGS.json", "The best settings, for `vocalclust run --settings`")

    parser = _on_labeling(add_command(commands, "context", context))
    parser.add_argument(
        "table", nargs="?", type=Path, metavar="TABLE", help="A file column and facts; it replaces any earlier table"
    )
    parser.add_argument("--count", metavar="COLUMN", help="Print the size of each cluster for each value of this fact")
    add_encoding(parser)


def _on_project(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument("project", type=Path, metavar="P.vocalclust")
    return parser


def _on_labeling(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument("--labeling", metavar="NAME", help="Whose labels (default: the labeling edited last)")
    return _on_project(parser)


def _add_page(parser: argparse.ArgumentParser, metavar: str) -> None:
    add_output(parser, metavar, "The page to write")
    parser.add_argument(
        "--assets", type=Path, metavar="FOLDER", help="Also save each figure, and each table as CSV, here"
    )
    parser.add_argument(
        "--figure-format",
        choices=FIGURE_FORMATS,
        default=FIGURE_FORMATS[0],
        help="Of the saved figures (default: %(default)s)",
    )
    add_options(parser, CompareSettings.options())


def compare(arguments: argparse.Namespace) -> None:
    """Agreement of every pair of labelings; one project alone compares its own."""
    from napari_vocalclust.workflow.compare import compare

    options = given_options(arguments, CompareSettings.options())
    comparison = compare(
        *arguments.sources, label_column=arguments.label_column, encoding=arguments.encoding, **options
    )
    if arguments.json:
        print(json.dumps(comparison.as_json()), flush=True)
    else:
        for pair in comparison.pairs:
            print(f"{pair.a} and {pair.b}\n  {pair}", flush=True)
            if arguments.matrix:
                _print(pair.confusion(MOST_PRINTED))
    show_notes(comparison.notes)


def report(arguments: argparse.Namespace) -> None:
    """One HTML page on a project: embedding, clusters, repertoire, agreement and methods."""
    check_writable(arguments.output, arguments.overwrite)
    with progress_bar() as progress, _open(arguments) as project:
        from napari_vocalclust.reports.contents import report

        options = given_options(arguments, CompareSettings.options())
        page = report(project, arguments.bout_gap_s, progress, **options)
        page.save(arguments.output, arguments.assets, arguments.figure_format, arguments.overwrite, progress)
    print(f"Wrote {arguments.output}.", flush=True)
    show_notes(page.notes)


def study(arguments: argparse.Namespace) -> None:
    """Manual, semi-automated and automated labelings over several animals: the paper's table and box plots."""
    check_writable(arguments.output, arguments.overwrite)
    with progress_bar() as progress:
        from napari_vocalclust.reports.contents import study_page
        from napari_vocalclust.workflow.study import study

        kinds = dict(text.rpartition("=")[::2] for text in arguments.kind)
        result = study(arguments.projects, kinds, progress, **given_options(arguments, CompareSettings.options()))
        page = study_page(result)
        page.save(arguments.output, arguments.assets, arguments.figure_format, arguments.overwrite, progress)
    _print(result.by_kind())
    print(f"Wrote {arguments.output}.", flush=True)
    show_notes(result.notes)


def consensus(arguments: argparse.Namespace) -> None:
    """Add a labeling by majority, with the disputed segments unassigned and tagged for review."""
    from napari_vocalclust.workflow.consensus import consensus, disputed

    with _open(arguments) as project:
        labeling = consensus(project, arguments.labelings, arguments.name)
        print(f"Added {labeling.name!r}. Disputed segments: {len(disputed(labeling)):,} of {len(labeling.ids()):,}.")


def validate(arguments: argparse.Namespace) -> None:
    """The paper's split validation: how well four fifths of a labeling predict the rest."""
    with progress_bar() as progress, _open(arguments) as project:
        from napari_vocalclust.workflow.validate import split_validation

        labeling = project.labeling(arguments.labeling)
        summary = f"{labeling.name}: {split_validation(labeling, progress=progress)}"
    print(summary)


def tune(arguments: argparse.Namespace) -> None:
    """Search the clustering settings for those that agree best with an expert's labeling."""
    check_writable(arguments.output, arguments.overwrite)
    with progress_bar() as progress, _open(arguments) as project:
        from napari_vocalclust.workflow.validate import search_settings

        search = search_settings(project.labeling(arguments.labeling), progress)
    search.save(arguments.output, overwrite=arguments.overwrite)
    print(f"{search}\nFor the next animal: vocalclust run --settings {quoted(arguments.output)} ...")


def context(arguments: argparse.Namespace) -> None:
    """Join a table of facts about the recordings, such as age or condition, and count clusters by them."""
    from napari_vocalclust.workflow.context import context_counts, context_names, join_context

    with _open(arguments) as project:
        if arguments.table:
            with last_step():
                show_notes(join_context(project, arguments.table, encoding=arguments.encoding))
        if arguments.count:
            _print(context_counts(project.labeling(arguments.labeling), arguments.count))
        else:
            print(f"Context: {', '.join(context_names(project)) or 'none yet'}.")


def _open(arguments: argparse.Namespace) -> "Project":
    from napari_vocalclust.project.project import Project

    return Project.open(arguments.project)


def _print(table: "pd.DataFrame") -> None:
    blank = {"": "(none)"}
    print(table.rename(index=blank, columns=blank).to_string(float_format="{:.3g}".format, na_rep="-"), flush=True)
