"""What the Compare step's buttons do, once any files are chosen."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.plugin.state.messages import Notice
from napari_vocalclust.plugin.state.session import Session
from napari_vocalclust.plugin.state.shelf import Shelf
from napari_vocalclust.wording import counted
from napari_vocalclust.workflow.comparing import context, jobs
from napari_vocalclust.workflow.comparing.compare import Pair
from napari_vocalclust.workflow.comparing.consensus import consensus, disagreement, disputed
from napari_vocalclust.workflow.comparing.tuning import Search, search_settings
from napari_vocalclust.workflow.comparing.validation import split_validation

TOPIC = "compare"


class CompareGestures:
    def __init__(self, session: Session, shelf: Shelf) -> None:
        self._session, self._shelf = session, shelf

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
        self._shelf.pick(ids, f"{row or 'Unassigned'} in {pair.a}, {column or 'unassigned'} in {pair.b}")

    def select_in_context(self, fact: str, name: str, value: str) -> None:
        ids = self._session.labeling.ids_in(name)
        ids = ids[(context.context_values(self._session.project, ids, fact) == value).to_numpy()]
        self._shelf.pick(ids, f"{name or 'Unassigned'} with {fact} {value or 'unknown'}")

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
        self._shelf.pick(ids, "Disputed")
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
        session.jobs.run(title, jobs.on_labeling, job, session.project.path, session.labeling.name, then=then)

    def _post(self, *sentences: str) -> None:
        self._session.messages.post(TOPIC, Notice(" ".join(sentences)))
