"""The gallery: the shelf's segments, two clusters side by side, or a question; and what to do with the selection."""

from qtpy.QtWidgets import QStackedWidget, QVBoxLayout, QWidget

from napari_vocalclust.arrays import NO_IDS
from napari_vocalclust.plugin.bench import Bench
from napari_vocalclust.plugin.gestures.tour_kinds import MergeReview, Sorting
from napari_vocalclust.plugin.views.actions import Actions
from napari_vocalclust.plugin.views.board import Board
from napari_vocalclust.plugin.views.grid import Grid
from napari_vocalclust.plugin.views.text import Chooser, PlainLabel, row
from napari_vocalclust.wording import counted
from napari_vocalclust.workflow.curating.proofreading import ORDERS

PAIR_PX = 76
"""The widest picture of which two fit side by side in half a gallery."""
_LABELLING = "new_cluster assign_by_name unassign reject tag_beginning tag_end tag_uncertain tag_freely"


class Gallery(QWidget):
    def __init__(self, bench: Bench, actions: Actions) -> None:
        super().__init__()
        self._bench = bench
        self.title, self.status = PlainLabel(wrap=False), PlainLabel()
        self.status.setStyleSheet("font-weight: bold")
        self.order = Chooser("The order of the pictures; similarity is to the segment clicked last", 8)
        self.order.activated.connect(self._sort)
        self.grid, self.board, self.pair = Grid(bench), Board(bench), (Grid(bench, PAIR_PX), Grid(bench, PAIR_PX))
        self._stack = QStackedWidget()
        for page in (self.grid, self.board, row(*self.pair)):
            self._stack.addWidget(page)
        self._header = row(self.title, self.order, stretch=self.title)
        self._answers = actions.grid(3, "labels.accept_suggestion", "tours.skip", "segments.play")
        self._verdicts = actions.grid(3, "clusters.merge", "clusters.keep_apart", "tours.skip")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(2, 2, 2, 2)
        layout.setSpacing(3)
        labelling = actions.grid(4, *(f"labels.{name}" for name in _LABELLING.split()))
        for widget in (self._header, self.status, self._stack, self._answers, self._verdicts, labelling):
            layout.addWidget(widget, int(widget is self._stack))
        bench.shelf.filled.connect(self._fill)
        bench.tours.changed.connect(self._follow_tour)
        bench.session.selected.connect(self._follow_selection)
        for signal in (bench.session.changed, bench.shelf.marked, bench.page.turned):
            signal.connect(self._follow_edit)
        bench.session.changed.connect(self._renew_overview)
        self._fill()
        self._follow_tour()

    def _sort(self, index: int) -> None:
        self._bench.do("shelf.sort", ORDERS[index])

    def _fill(self) -> None:
        shelf = self._bench.shelf
        self.order.offer(list(ORDERS), ORDERS.index(shelf.order))
        self.grid.fill(shelf.ids)
        self._choose_page()
        self._retitle()

    def _follow_edit(self) -> None:
        self.grid.keep(self._bench.shelf.ids)
        self._stack.currentWidget().update()
        self._retitle()

    def _follow_selection(self) -> None:
        for grid in (self.grid, *self.pair):
            grid.follow_selection()
        self.board.update()
        self._retitle()

    def _follow_tour(self) -> None:
        tour = self._bench.tours.tour
        for grid, ids in zip(
            self.pair, tour.members() if isinstance(tour, MergeReview) else (NO_IDS, NO_IDS), strict=True
        ):
            grid.fill(ids, like=self._bench.session.selection)
        self._choose_page()
        self._header.setVisible(not isinstance(tour, Sorting | MergeReview))
        self.status.setText(tour.status if tour else "")
        self.status.setVisible(bool(self.status.text()))
        self._answers.setVisible(bool(self.status.text()) and not isinstance(tour, MergeReview))
        self._verdicts.setVisible(isinstance(tour, MergeReview))

    def _choose_page(self) -> None:
        tour, page = self._bench.tours.tour, self.grid
        if isinstance(tour, MergeReview):
            page = self.pair[0].parentWidget()
        elif isinstance(tour, Sorting) or not len(self._bench.shelf.ids):
            page = self.board
            self.board.refresh()
        self._stack.setCurrentWidget(page)
        self.setEnabled(self._bench.session.has_project)

    def _renew_overview(self) -> None:
        if self._bench.tours.tour is None:
            self._choose_page()

    def _retitle(self) -> None:
        shelf, selection = self._bench.shelf, self._bench.session.selection
        if len(selection) > len(shelf.ids) > 0:
            self.title.setText(shelf.title)
        elif len(selection) == len(shelf.ids) > 0:
            self.title.setText(f"{shelf.title}: all {len(selection):,}")
        elif len(shelf.ids):
            self.title.setText(f"{shelf.title}: {len(selection):,} of {len(shelf.ids):,}")
        else:
            self.title.setText(f"{counted(len(selection))} selected" if len(selection) else "All clusters")
