"""Each command is a function. Its parameters are its options, and its docstring is its help."""

import json
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from typer import Typer

import napari_vocalclust as vc
from napari_vocalclust.cli.options import (
    Assets,
    Audio,
    BoutGap,
    Columns,
    Command,
    Encoding,
    FigureFormat,
    GivenSegments,
    LabelColumn,
    LabelingName,
    NoMeasurements,
    Overwrite,
    ProjectPath,
    argument,
    choice,
    option,
    output_option,
    with_settings,
)
from napari_vocalclust.cli.terminal import progress_bar, quoted, show_notes, show_table
from napari_vocalclust.clustering.optimizer import load_optimizer
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.common.files import check_writable
from napari_vocalclust.common.interrupts import as_usual, last_step
from napari_vocalclust.formats.registry import FORMATS
from napari_vocalclust.settings import BOUT_GAP_S, DEVICES, FIGURE_FORMATS, PRESETS, CompareSettings, RunSettings

MOST_PRINTED = 30

app = Typer(
    help="Sort animal vocalizations into types. New here? Try: vocalclust demo",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    add_completion=False,
    rich_markup_mode=None,
)


def command(name: str | None = None) -> Callable[[Command], Command]:
    """Add a command, with its whole docstring in the list of commands. Typer would cut that at the end of the line."""
    return lambda function: app.command(name, short_help=function.__doc__)(function)


@command()
def demo() -> None:
    """Analyse and open a synthetic bird; needs no network."""
    from napari_vocalclust.workflow.run import demo_project

    with progress_bar() as progress:
        path = demo_project(progress)
    print(f"This bird is synthetic. Your edits to it are kept in {path}")
    if _has_screen():
        open_window(path)
    else:
        print("It is analysed, but there is no screen to open it on. Try `vocalclust report` on it.", file=sys.stderr)


@command("open")
def open_window(path: Annotated[Path | None, argument(metavar="PATH")] = None) -> None:
    """Open napari on a project, a folder or a recording."""
    if path and not path.exists():
        raise VocalclustError(f"{path} does not exist. Check the spelling.")
    if not _has_screen():
        raise VocalclustError("There is no screen to open a window on. Use a desktop; the other commands need none.")
    if not any(map(find_spec, ("PyQt6", "PySide6"))):
        raise VocalclustError('The window needs Qt. Install it with: pip install --prefer-binary "napari[pyqt6]"')
    with as_usual():
        from napari_vocalclust.plugin.window import launch

        launch(path)


def _has_screen() -> bool:
    """Without one, Qt would abort the process."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")))


@command()
@with_settings(RunSettings.options())
def run(
    audio: Audio,
    output: Annotated[Path, output_option("P.vocalclust", "The project to make")],
    overwrite: Overwrite = False,
    segments: GivenSegments = None,
    learn_from: Annotated[
        Path | None, option(metavar="FILE|FOLDER", help="Learn the segmenter from these annotations' recordings")
    ] = None,
    label_column: LabelColumn = None,
    columns: Columns = None,
    encoding: Encoding = None,
    clips: Annotated[bool, option("--clips", help="Each file is one vocalization")] = False,
    preset: Annotated[str | None, choice(PRESETS, "The paper's recipe; other options override it")] = None,
    settings: Annotated[
        Path | None, option(metavar="FILE.json", help="Settings by name; other options override them")
    ] = None,
    **options: Any,
) -> None:
    """Segment, embed and cluster recordings; the result is the labeling "auto"."""
    if clips:
        options["segmenter"] = "clips"
    chosen = RunSettings.from_command(options, settings, preset)
    load_optimizer()
    with progress_bar() as progress:
        result = vc.run(
            audio,
            output,
            segments=segments,
            learn_from=learn_from,
            label_column=label_column,
            columns=columns,
            encoding=encoding,
            overwrite=overwrite,
            progress=progress,
            **chosen.as_options(),
        )
    print(f"{result} To proofread: vocalclust open {quoted(result.path)}")
    print(f"{result.scale.in_words()}.")
    show_notes(result.notes)


@command()
def label(
    audio: Audio,
    project: Annotated[Path, option("--from", metavar="P.vocalclust", help="The project to learn from")],
    output: Annotated[Path, output_option("OUT.csv", "The table to write")],
    overwrite: Overwrite = False,
    labeling: LabelingName = None,
    segments: GivenSegments = None,
    label_column: LabelColumn = None,
    columns: Columns = None,
    encoding: Encoding = None,
    classifier: Annotated[
        str, choice(["best", "paper"], "paper is 5 nearest neighbours on 100 principal components")
    ] = "best",
    channel: Annotated[int | None, option(metavar="N", help="Counted from 1 (default: the project's)")] = None,
    device: Annotated[str | None, choice(DEVICES, "Where Whisper models run (default: the project's)")] = None,
    scheduler: Annotated[
        str | None, option(metavar="ADDRESS", help="Run on this Dask scheduler, not on the local cores")
    ] = None,
    plain: NoMeasurements = False,
) -> None:
    """Name the segments of new recordings, as a project's labeling would."""
    with progress_bar() as progress:
        result = vc.label(
            audio,
            project,
            output,
            labeling=labeling,
            segments=segments,
            label_column=label_column,
            columns=columns,
            encoding=encoding,
            classifier=classifier,
            channel=channel,
            device=device,
            scheduler=scheduler,
            measure=not plain,
            overwrite=overwrite,
            progress=progress,
        )
    print(result)
    show_notes(result.notes)


@command("import")
def import_labeling(
    path: ProjectPath,
    source: Annotated[Path, argument(metavar="FILE", help="An annotation file, a folder of them, or a project")],
    name: Annotated[str | None, option("--as", metavar="NAME", help="The new labeling's name")] = None,
    labeling: Annotated[str | None, option(metavar="NAME", help="Which of another project's labelings to take")] = None,
    label_column: LabelColumn = None,
    columns: Columns = None,
    encoding: Encoding = None,
) -> None:
    """Add another tool's annotations, or a colleague's labelings, to a project."""
    with progress_bar() as progress, vc.Project.open(path) as project:
        result = vc.import_labeling(project, source, name, label_column, labeling, progress, encoding, columns)
    print(result)
    show_notes(result.notes)


@command()
def divide(
    path: ProjectPath,
    shapes: Annotated[int, option(metavar="N", help="How many clusters to make")],
    labeling: LabelingName = None,
) -> None:
    """Sort sounds that grade into each other evenly into shapes."""
    with progress_bar() as progress, vc.Project.open(path) as project:
        vc.divide(divided := project.labeling(labeling), shapes, progress)
        print(
            f'"{divided.name}" is divided into {shapes} shapes. To see them, or to undo: vocalclust open {quoted(path)}'
        )


@command()
def export(
    path: ProjectPath,
    output: Annotated[Path, output_option("FILE", "The file, or the folder for a format with a file per recording")],
    overwrite: Overwrite = False,
    labeling: LabelingName = None,
    format: Annotated[str | None, choice(FORMATS, "(default: from the output's suffix)")] = None,
    plain: NoMeasurements = False,
) -> None:
    """Write a labeling as a table, or for another tool."""
    with progress_bar() as progress, vc.Project.open(path) as project:
        chosen = project.labeling(labeling)
        result = vc.export(chosen, output, format, overwrite, not plain, progress)
        print(f"{result} The labeling is {chosen.name!r}.")
    show_notes(result.notes)


@command()
def relink(
    path: ProjectPath, folder: Annotated[Path, argument(metavar="FOLDER", help="Where the recordings are now")]
) -> None:
    """Find a project's recordings after they have moved."""
    with progress_bar() as progress, vc.Project.open(path) as project:
        if lost := vc.relink(project, folder, progress):
            raise VocalclustError("\n".join([f"These are not in {folder}:", *(str(error.path) for error in lost)]))
    print("Every recording was found.")


@command()
@with_settings(CompareSettings.options())
def compare(
    sources: Annotated[
        list[str], argument(metavar="A", help="Annotation files or projects; P.vocalclust:NAME is one labeling")
    ],
    as_json: Annotated[bool, option("--json", help="Print everything as JSON")] = False,
    matrix: Annotated[bool, option("--matrix", help="Also print each pair's confusion matrix")] = False,
    label_column: LabelColumn = None,
    columns: Columns = None,
    encoding: Encoding = None,
    **options: Any,
) -> None:
    """Agreement of every pair of labelings; one project alone compares its own."""
    comparison = vc.compare(*sources, label_column=label_column, encoding=encoding, columns=columns, **options)
    if as_json:
        print(json.dumps(comparison.as_json()))
    else:
        for pair in comparison.pairs:
            print(f"{pair.a} and {pair.b}\n  {pair}")
            if matrix:
                show_table(pair.confusion(MOST_PRINTED))
    show_notes(comparison.notes)


@command()
@with_settings(CompareSettings.options())
def report(
    path: ProjectPath,
    output: Annotated[Path, output_option("report.html", "The page to write")],
    overwrite: Overwrite = False,
    assets: Assets = None,
    figure_format: FigureFormat = FIGURE_FORMATS[0],
    bout_gap_s: BoutGap = BOUT_GAP_S,
    labeling: Annotated[str | None, option(metavar="NAME", help="Report on this labeling alone")] = None,
    **options: Any,
) -> None:
    """One HTML page on a project: embedding, clusters, repertoire, agreement and methods."""
    check_writable(output, overwrite)
    with progress_bar() as progress, vc.Project.open(path) as project:
        page = vc.report(project, bout_gap_s, progress, labeling, **options)
        page.save(output, assets, figure_format, overwrite, progress)
    print(f"Wrote {output}.")
    show_notes(page.notes)


@command()
@with_settings(CompareSettings.options())
def study(
    projects: Annotated[list[Path], argument(metavar="P.vocalclust", help="One project for each animal")],
    output: Annotated[Path, output_option("study.html", "The page to write")],
    overwrite: Overwrite = False,
    assets: Assets = None,
    figure_format: FigureFormat = FIGURE_FORMATS[0],
    kind: Annotated[
        list[str] | None,
        option(metavar="NAME=KIND", help="Count a labeling as manual, semi-automated, automated or none"),
    ] = None,
    **options: Any,
) -> None:
    """The paper's table and box plots: manual, semi-automated and automated labelings of several animals."""
    check_writable(output, overwrite)
    with progress_bar() as progress:
        result = vc.study(projects, dict(text.rpartition("=")[::2] for text in kind or ()), progress, **options)
        vc.study_page(result).save(output, assets, figure_format, overwrite, progress)
    show_table(result.by_kind())
    print(f"Wrote {output}.")
    show_notes(result.notes)


@command()
def describe(
    sources: Annotated[
        list[Path], argument(metavar="P.vocalclust", help="One project, or one table from `label`, for each animal")
    ],
    output: Annotated[Path, output_option("findings.html", "The page to write")],
    by: Annotated[str, option(metavar="COLUMN", help="A column of the context, day or subfolder")] = "day",
    overwrite: Overwrite = False,
    assets: Annotated[
        Path | None, option(metavar="FOLDER", help="Also save each figure as SVG and PDF, and each table as CSV, here")
    ] = None,
    labeling: LabelingName = None,
    date_order: Annotated[
        str | None, choice(["dmy", "ymd", "mdy"], "How to read a date such as 230312; the projects keep the answer")
    ] = None,
    context: Annotated[Path | None, option(metavar="TABLE", help="Facts about the recordings, to group by")] = None,
    bout_gap_s: BoutGap = BOUT_GAP_S,
) -> None:
    """What changed between days, conditions or animals, with figures for a paper."""
    from napari_vocalclust.project.database import SUFFIX
    from napari_vocalclust.workflow.measure import DATE_ORDER

    check_writable(output, overwrite)
    with progress_bar() as progress, ExitStack() as stack:
        projects = {p: stack.enter_context(vc.Project.open(p)) for p in sources if p.suffix.lower() == SUFFIX}
        chosen = [projects[path].labeling(labeling) if path in projects else path for path in sources]
        options: dict[str, Any] = {"date_order": date_order, "context": context, "bout_gap_s": bout_gap_s}
        found = vc.describe(chosen, by, progress=progress, **options)
        vc.findings_page(found, progress).save(output, assets, overwrite=overwrite, progress=progress)
        for project in projects.values():
            if date_order not in (None, project.note(DATE_ORDER)):
                with suppress(VocalclustError):  # one that cannot be changed asks again
                    project.set_note(DATE_ORDER, date_order)
    print(found)
    if len(changed := found.changed().drop(columns="changed").set_index("animal")):
        show_table(changed[:MOST_PRINTED])
    print(f"Wrote {output}.")
    show_notes(found.notes)


@command()
def consensus(
    path: ProjectPath,
    labelings: Annotated[
        list[str], argument(metavar="NAME", help="The labelings that vote, on the first one's segments")
    ],
    name: Annotated[str, option("--as", metavar="NAME", help="The new labeling's name")] = "consensus",
) -> None:
    """Add a labeling by majority, with the disputed segments unassigned and tagged for review."""
    from napari_vocalclust.workflow.consensus import disputed

    with vc.Project.open(path) as project:
        labeling = vc.consensus(project, labelings, name)
        print(f"Added {labeling.name!r}. Disputed segments: {len(disputed(labeling)):,} of {len(labeling.ids()):,}.")


@command()
def validate(path: ProjectPath, labeling: LabelingName = None) -> None:
    """The paper's split validation: how well four fifths of a labeling predict the rest."""
    with progress_bar() as progress, vc.Project.open(path) as project:
        chosen = project.labeling(labeling)
        summary = f"{chosen.name}: {vc.split_validation(chosen, progress=progress)}"
    print(summary)


@command()
def tune(
    path: ProjectPath,
    output: Annotated[Path, output_option("SETTINGS.json", "The best settings, for `vocalclust run --settings`")],
    overwrite: Overwrite = False,
    labeling: LabelingName = None,
) -> None:
    """Search the clustering settings for those that agree best with an expert's labeling."""
    check_writable(output, overwrite)
    with progress_bar() as progress, vc.Project.open(path) as project:
        search = vc.search_settings(project.labeling(labeling), progress)
    search.save(output, overwrite=overwrite)
    print(f"{search}\nFor the next animal: vocalclust run --settings {quoted(output)} ...")


@command()
def context(
    path: ProjectPath,
    table: Annotated[
        Path | None, argument(metavar="TABLE", help="A file column and facts; it replaces any earlier table")
    ] = None,
    count: Annotated[
        str | None, option(metavar="COLUMN", help="Print the size of each cluster for each value of this fact")
    ] = None,
    labeling: LabelingName = None,
    encoding: Encoding = None,
) -> None:
    """Join a table of facts about the recordings, such as age or condition, and count clusters by them."""
    from napari_vocalclust.workflow.context import context_counts, context_names

    with vc.Project.open(path) as project:
        if table:
            with last_step():
                show_notes(vc.join_context(project, table, encoding))
        if count:
            show_table(context_counts(project.labeling(labeling), count))
        else:
            print(f"Context: {', '.join(context_names(project)) or 'none yet'}.")
