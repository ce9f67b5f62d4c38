"""Starting, following and ending tours. One runs at a time."""

from psygnal import Signal

from napari_vocalclust.arrays import Array
from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.plugin.gestures.tour_kinds import Guided, MergeReview, OutlierTour, Sorting, Tour
from napari_vocalclust.plugin.state.page import Page
from napari_vocalclust.plugin.state.session import Session
from napari_vocalclust.plugin.state.shelf import Shelf


class Tours:
    changed = Signal()

    def __init__(self, session: Session, shelf: Shelf, page: Page) -> None:
        self._session, self._shelf, self._page = session, shelf, page
        self.tour: Tour | None = None
        self._awaiting_outliers = False
        session.opened.connect(self._drop)
        session.save_wanted.connect(self.keep_guesses)
        shelf.marked.connect(self._on_outliers)

    @property
    def is_guiding(self) -> bool:
        return type(self.tour) is Guided

    @property
    def is_sorting(self) -> bool:
        return type(self.tour) is Sorting

    @property
    def is_reviewing(self) -> bool:
        return type(self.tour) is MergeReview

    def guide(self) -> None:
        self._toggle(Guided, "Every segment has an answer already. To start from nothing, make a blank labeling.")

    def sort(self) -> None:
        self._toggle(Sorting, "No segment is unassigned. To sort from nothing, make a blank labeling.")

    def review_merges(self) -> None:
        self._toggle(MergeReview, "No pair of clusters is left to review.")

    def next_outlier(self) -> None:
        if self._shelf.outliers is None:
            self._awaiting_outliers = True
            self._shelf.sort("outlier rank")
        elif type(self.tour) is OutlierTour:
            self.skip()
        else:
            self._toggle(OutlierTour, "No outlier is left.")

    def next_segment(self) -> None:
        self._read_along(1)

    def previous_segment(self) -> None:
        self._read_along(-1)

    def skip(self) -> None:
        if self.tour is None:
            raise VocalclustError("There is no question to skip.")
        self._go_on(self.tour.skip())

    def stop(self) -> None:
        tour, self.tour = self.tour, None
        self.changed.emit()
        if tour is not None:
            tour.finish()

    def keep_guesses(self) -> None:
        """End the guide if it runs, since its guesses are only on the screen until then."""
        if self.is_guiding:
            with self._session.messages.reporting():
                self.stop()

    def stop_unless_guiding(self) -> None:
        """The user has turned to something else. The guide goes on, since it takes any edit as an answer."""
        if not self.is_guiding:
            self.stop()

    def answered(self, ids: Array) -> None:
        """A gesture has labelled these segments, or changed their clusters."""
        self._shelf.settle(ids)
        if self.tour is not None and (isinstance(self.tour, Sorting | MergeReview) or [self.tour.segment] == list(ids)):
            self._go_on(self.tour.advance())

    def revisit(self, ids: Array) -> None:
        """After an undo, ask again."""
        if self.tour is not None and len(ids) == 1 and not self.is_reviewing:
            self._go_on(self.tour.visit(int(ids[0])))
        elif isinstance(self.tour, Sorting | MergeReview):
            self._go_on(self.tour.advance())

    def _read_along(self, by: int) -> None:
        current, on_page = self._session.current, self._page.ids()
        if type(self.tour) is not Tour:
            self.stop()
        self.tour = Tour(self._session, self._shelf)
        if len(on_page) and current not in on_page:
            self.tour.visit(int(on_page[0]))
        else:
            self.tour.segment = current
            self.tour.step(by)

    def _toggle(self, kind: type[Tour], nothing_to_do: str) -> None:
        running = type(self.tour) is kind
        self.stop()
        if not running:
            tour = kind(self._session, self._shelf)
            if not tour.advance():
                self._session.guesses = None
                raise VocalclustError(nothing_to_do)
            self.tour = tour
            self.changed.emit()

    def _go_on(self, any_left: bool) -> None:
        if any_left:
            self.changed.emit()
        else:
            self._session.messages.say("That was the last one.")
            self.stop()

    def _drop(self) -> None:
        self.tour, self._awaiting_outliers = None, False
        self.changed.emit()

    def _on_outliers(self) -> None:
        if self._awaiting_outliers:
            self._awaiting_outliers = False
            with self._session.messages.reporting():
                self.next_outlier()
