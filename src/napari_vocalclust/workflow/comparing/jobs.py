"""The Compare step's long jobs. Each opens the project by its path and only reads it, so a worker can run it."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.progress import Progress
from napari_vocalclust.project.project import Project
from napari_vocalclust.workflow.comparing.compare import Comparison, compare
from napari_vocalclust.workflow.comparing.study import study


def compare_ticked(
    path: Path, names: Sequence[str], files: Sequence[Path], progress: Progress, **options: Any
) -> Comparison:
    """A failure is a comparison without pairs, so that it replaces the last result on show."""
    try:
        with Project.open(path) as project:
            return compare(*map(project.labeling, names), *files, **options)
    except VocalclustError as error:
        return Comparison([], str(error).splitlines())


def on_labeling(job: Callable[..., Any], path: Path, name: str, progress: Progress) -> Any:
    with Project.open(path) as project:
        return job(project.labeling(name), progress=progress)


def side_by_side_png(path: Path, names: Sequence[str], progress: Progress) -> bytes:
    from napari_vocalclust.workflow.report.embedding import embedding_figure, matched_panels
    from napari_vocalclust.workflow.report.figures import render

    with Project.open(path) as project:
        return render(partial(embedding_figure, matched_panels([project.labeling(name) for name in names])), "png")


def save_report(path: Path, saving: dict[str, Any], progress: Progress, **options: Any) -> list[str]:
    """`saving` holds the arguments of `Page.save`. Returns notes."""
    from napari_vocalclust.workflow.report.pages import report

    with Project.open(path) as project:
        page = report(project, progress=progress, **options)
    page.save(**saving, progress=progress)
    return page.notes


def save_study(paths: Sequence[Path], saving: dict[str, Any], progress: Progress, **options: Any) -> list[str]:
    from napari_vocalclust.workflow.report.pages import study_page

    page = study_page(study(paths, progress=progress, **options))
    page.save(**saving, progress=progress)
    return page.notes
