"""What the Compare step's buttons do, once any files are chosen."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_vocalclust.common.errors import VocalclustError, counted
from napari_vocalclust.common.progress import Progress
from napari_vocalclust.plugin.gallery import GalleryContents
from napari_vocalclust.plugin.messages import Notice
from napari_vocalclust.plugin.session import Session
from napari_vocalclust.project.project import Project
from napari_vocalclust.workflow import context
from napari_vocalclust.workflow.compare import Comparison, Pair, compare
from napari_vocalclust.workflow.consensus import consensus, disagreement, disputed
from napari_vocalclust.workflow.study import study
from napari_vocalclust.workflow.validate import Search, search_settings, split_validation

TOPIC = "compare"


class CompareCommands:
    def __init__(self, session: Session, gallery: GalleryContents) -> None:
        self._session, self._gallery = session, gallery

    def select_cell(self, pair: Pair, row: str, column: str) -> None:
        """Segments that the open labeling has; with other boundaries than both of the pair's it has none."""
        own = self._session.project.labeling_names
        found = [
            ids
            for name, ids in zip((pair.a, pair.b), pair.agreement.ids_in_cell(row, column), strict=True)
            if name in own
        ]
        ids = np.intersect1d(
            np.concatenate([np.empty(0, np.int64), *found]), self._session.labeling.ids(with_rejected=True)
        )
        if not len(ids) and (not found or any(map(len, found))):
            raise VocalclustError(f"These segments are not in the open labeling. Open or import {pair.a} or {pair.b}.")
        self._gallery.pick(ids, f"{row or 'Unassigned'} in {pair.a}, {column or 'unassigned'} in {pair.b}")

    def select_in_context(self, fact: str, name: str, value: str) -> None:
        ids = self._session.labeling.ids_in(name)
        ids = ids[(context.context_values(self._session.project, ids, fact) == value).to_numpy()]
        self._gallery.pick(ids, f"{name or 'Unassigned'} with {fact} {value or 'unknown'}")

    def color_by_disagreement(self, names: Sequence[str]) -> None:
        session = self._session
        shares = disagreement(session.project, names, session.labeling.ids(with_rejected=True))
        # Categories, because a ramp between percentiles would hide a few disputes among many agreements.
        differing = (shares * len(names)).round().astype(int).map(f"{{}} of {len(names)} differ".format)
        session.set_coloring("disagreement", differing.where(shares > 0, ""))
        session.messages.say(f"They disagree on {counted(int((shares > 0).sum()))}; the rest are grey.")

    def color_by_fact(self, fact: str) -> None:
        session = self._session
        values = context.context_values(session.project, session.labeling.ids(with_rejected=True), fact)
        session.set_coloring(f"context: {fact}", values)

    def join_context(self, path: Path) -> None:
        self._session.messages.with_encoding(partial(self._join_context, path))

    def _join_context(self, path: Path, encoding: str | None) -> None:
        notes = context.join_context(self._session.project, path, encoding)
        self._post(f"Joined {', '.join(context.context_names(self._session.project))}.", *notes)

    def build_consensus(self, names: Sequence[str]) -> None:
        session = self._session
        session.use(consensus(session.project, names, session.project.free_name("consensus")))
        ids = disputed(session.labeling)
        self._gallery.pick(ids, "Disputed")
        session.messages.say(f"You are now in {session.labeling.name!r}, with {counted(len(ids))} to review.")

    def validate(self) -> None:
        name = self._session.labeling.name
        self._on_labeling("Validating", split_validation, lambda result: self._post(f"{name}: {result}"))

    def search(self, save: Callable[[Search], object]) -> None:
        def adopt(search: Search) -> None:
            self._session.set_options(**search.options)
            notice = Notice(f"{search} The next run will use them.", "Save settings…", partial(save, search))
            self._session.messages.post(TOPIC, notice)

        self._on_labeling("Trying settings", search_settings, adopt)

    def write_page(self, job: Callable[..., list[str]], source: object, saving: dict[str, Any], **options: Any) -> None:
        done = partial(self._post, f"Wrote {saving['output'].name}.")
        self._session.jobs.run("Writing the page", job, source, saving, then=lambda notes: done(*notes[:3]), **options)

    def _on_labeling(self, title: str, job: Callable[..., Any], then: Callable[[Any], object]) -> None:
        session = self._session
        session.jobs.run(title, on_labeling, job, session.project.path, session.labeling.name, then=then)

    def _post(self, *sentences: str) -> None:
        self._session.messages.post(TOPIC, Notice(" ".join(sentences)))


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
    from napari_vocalclust.reports.figures import embedding_figure, matched_panels, render

    with Project.open(path) as project:
        return render(partial(embedding_figure, matched_panels([project.labeling(name) for name in names])), "png")


def save_report(path: Path, saving: dict[str, Any], progress: Progress, **options: Any) -> list[str]:
    """`saving` holds the arguments of `Page.save`. Returns notes."""
    from napari_vocalclust.reports.contents import report

    with Project.open(path) as project:
        page = report(project, progress=progress, **options)
    page.save(**saving, progress=progress)
    return page.notes


def save_study(paths: Sequence[Path], saving: dict[str, Any], progress: Progress, **options: Any) -> list[str]:
    from napari_vocalclust.reports.contents import study_page

    page = study_page(study(paths, progress=progress, **options))
    page.save(**saving, progress=progress)
    return page.notes
