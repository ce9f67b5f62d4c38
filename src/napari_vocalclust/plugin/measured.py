"""The open labeling's measurements, to colour, sort and filter by, and its pitch contours. They come from a worker."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np
from psygnal import Signal

from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.formats.cells import parse_number
from napari_vocalclust.measuring.columns import MEASURES
from napari_vocalclust.plugin.gallery import GalleryContents
from napari_vocalclust.plugin.jobs import Jobs, on_labeling
from napari_vocalclust.plugin.messages import significant
from napari_vocalclust.plugin.session import Session
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.workflow.measure import Measured, measure_labeling

TITLES = {title[0].lower() + title[1:]: name for name, title in MEASURES.items() if name != "duration_s"}
"""As the window's lists show them. Duration needs no measuring, and is in those lists already."""
RANGED = {"duration (s)": "duration_s"} | TITLES


class Measurements:
    changed = Signal()

    def __init__(self, session: Session, gallery: GalleryContents) -> None:
        self._session, self._gallery = session, gallery
        self._watched = False
        self._forget()
        session.opened.connect(self._forget)
        session.restyled.connect(self.changed)
        session.edited.connect(self._follow_edit)
        session.restructured.connect(self._follow_edit)

    def _forget(self) -> None:
        self._found: Measured | None = None
        self._edits, self._edits_measured = 0, -1

    @property
    def contours(self) -> Measured | None:
        """They are drawn while a measurement is in use."""
        return self._found if self._is_in_use else None

    @property
    def _is_in_use(self) -> bool:
        session = self._session
        return (
            self._watched
            or bool(session.only_range)
            or not TITLES.keys().isdisjoint({session.color_by, self._gallery.order})
        )

    def watch(self, watched: bool) -> None:
        self._watched = watched
        if watched and self._session.has_project:
            self._then(lambda: None)
        self.changed.emit()

    def color_by(self, name: str) -> None:
        """One of `TITLES`, or of the session's own colourings."""
        if name in TITLES:
            self._then(partial(self._color, name))
        else:
            self._session.set_coloring(name)

    def sort_by(self, order: str) -> None:
        """One of `TITLES`, or of the gallery's own orders."""
        if order in TITLES:
            self._then(partial(self._gallery.sort, order))
        else:
            self._gallery.sort(order, again=True)

    def ask_range(self, title: str) -> None:
        """Show only the segments whose measurement, one of `RANGED`, lies between two numbers."""
        self._then(partial(self._ask_range, title))

    def _color(self, title: str) -> None:
        self._session.set_coloring(title, self._gallery.values[title])

    def _ask_range(self, title: str) -> None:
        if (values := self._gallery.values[title]).isna().all():
            raise VocalclustError(f"No segment has a {title}.")
        ends = (significant(end, 4) for end in values.quantile([0.25, 0.75]))
        self._session.messages.ask(f"Show only {title} from:", partial(self._filter, title), text=" to ".join(ends))

    def _filter(self, title: str, text: str) -> None:
        ends = [parse_number(part) for part in re.split(r"to|–|(?<=\d)\s*-(?=\s*\d)", text)]
        if len(numbers := sorted(end for end in ends if end is not None and np.isfinite(end))) != 2 or len(ends) != 2:
            raise VocalclustError("Give the lowest and the highest value, such as: 2000 to 2500")
        session, name = self._session, f"{title} {numbers[0]:g} to {numbers[1]:g}"
        session.filter_by_range(name, self._gallery.values[title].between(*numbers).loc[lambda inside: inside].index)
        self._gallery.pick(session.filtered(session.labeling.ids()), name)

    def _then(self, action: Callable[[], object], jobs: Jobs | None = None) -> None:
        session = self._session
        if self._edits_measured == self._edits:
            action()
            return
        take = partial(self._take, session.labeling, self._edits, action)
        arguments = measure_labeling, session.project.path, session.labeling.name
        (jobs or session.jobs).run("Measuring segments", on_labeling, *arguments, then=take)

    def _take(self, labeling: Labeling, edits: int, action: Callable[[], object], found: Measured) -> None:
        if self._session.has_project and labeling is self._session.labeling:
            self._found, self._edits_measured = found, edits
            self._gallery.values = {title: found.table[name].astype(float) for title, name in RANGED.items()}
            if self._session.color_by in TITLES:
                self._color(self._session.color_by)
            action()
            self.changed.emit()

    def _follow_edit(self) -> None:
        self._edits += 1
        self._catch_up()

    def _catch_up(self) -> None:
        searches = self._session.searches
        if self._is_in_use and self._edits_measured != self._edits and not searches.is_queued(on_labeling):
            self._then(self._catch_up, searches)
