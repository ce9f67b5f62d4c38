"""The gallery: its segments, two clusters side by side, or a question; and what to do with the selection."""

from collections.abc import Callable, Iterable

import numpy as np
from qtpy.QtCore import QRect, Qt, QTimer
from qtpy.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from qtpy.QtWidgets import QSizePolicy, QSlider, QStackedWidget, QWidget

from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.common.arrays import NO_IDS, Array
from napari_vocalclust.common.errors import counted
from napari_vocalclust.plugin.controller import Controller
from napari_vocalclust.plugin.gallery import SIZES
from napari_vocalclust.plugin.layers.data import ACCENT
from napari_vocalclust.plugin.measured import TITLES
from napari_vocalclust.plugin.review_modes import Auditing, GuidedLabelling, MergeReview, SortingByHand, SuspectReview
from napari_vocalclust.plugin.session import key_label
from napari_vocalclust.plugin.widgets.controls import (
    POLL_MS,
    Actions,
    Chooser,
    PlainLabel,
    clear,
    fill,
    menu_button,
    on_right_click,
    row,
)
from napari_vocalclust.plugin.widgets.grid import (
    CAPTION_PX,
    GAP_PX,
    PICTURE_PX,
    WIDEST_PX,
    Cells,
    Grid,
    paint_frame,
    seconds_per_pixel,
)
from napari_vocalclust.plugin.widgets.pictures import MARGIN_PX, paint_chip, paint_label, paint_picture, paint_stretch
from napari_vocalclust.project.colors import UNASSIGNED_COLOR
from napari_vocalclust.project.history import Edited
from napari_vocalclust.workflow.corrections import Offer
from napari_vocalclust.workflow.proofread import ORDERS, cluster_exemplars

ALL_ORDERS = [*ORDERS, *TITLES]
ORDER_HELP = (
    "<qt>The order of the pictures. <b>neighbours</b> puts each beside the one most like it; "
    "<b>similarity</b> is to the segment clicked last</qt>"
)
PAIR_PX = 76
"""The widest picture of which two fit side by side in half a gallery."""
EXEMPLARS = 2
EXEMPLAR_PX = 54
LEAST_WIDTH_PX = 370
"""For three clusters' cards in a row."""
SLIDER_PX, NARROWEST_BUTTON_PX = 64, 44
BESIDE_EXAMPLES = SortingByHand | SuspectReview | Auditing


class Gallery(QWidget):
    def __init__(self, controller: Controller, actions: Actions) -> None:
        super().__init__()
        self._controller = controller
        labels, clusters, review = controller.labels, controller.clusters, controller.review
        self.title, self.status = PlainLabel(wrap=False), PlainLabel()
        self.status.setStyleSheet(f"border-left: 4px solid {ACCENT}; padding-left: 3px")
        self.order = Chooser(ORDER_HELP, 6)
        self.order.setPlaceholderText("sort by…")
        self.sizes = QSlider(Qt.Orientation.Horizontal, minimum=SIZES[0], maximum=SIZES[-1], pageStep=1)
        self.sizes.setToolTip("The size of the pictures. Keys: [ and ], or the wheel with Ctrl")
        self.sizes.setFixedWidth(SLIDER_PX)
        self.sizes.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.sizes.valueChanged.connect(controller.gallery.set_size)
        self.order.activated.connect(self._sort)
        self.grid, self.examples = Grid(controller), ClusterExamples(controller)
        self.pair = Grid(controller, PAIR_PX), Grid(controller, PAIR_PX)
        self._question = _Question(self.examples)
        self.overview = fill(QWidget(), self._question, self.examples, stretch=self.examples)
        self.offer = OfferedPlaces(controller)
        self._stack = QStackedWidget()
        for page in (self.grid, self.overview, row(*self.pair), self.offer):
            self._stack.addWidget(page)
        self._header = row(self.title, self.order, self.sizes, stretch=self.title)
        labelling = [run for run in actions.group_of(labels.reject) if run not in (labels.undo, labels.redo)]
        self.menu = actions.menu(self, [controller.segments.play], labelling, actions.group_of(clusters.merge))
        for grid in (self.grid, *self.pair):
            on_right_click(grid, self.menu)
        self._actions, self._offered = actions, list[Callable[[], object]]()
        self.more = menu_button("More", self.menu, "All that can be done with the selection; so does a right click")
        self._commands = row()
        self._foot = row(self._commands, self.more, stretch=self._commands)
        self._foot.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        fill(self, self._header, self.status, self._stack, self._foot, stretch=self._stack, margin=2)
        self.setMinimumWidth(LEAST_WIDTH_PX)
        controller.gallery.resized.connect(self._resize_pictures)
        controller.gallery.filled.connect(self._fill)
        controller.review.changed.connect(self._follow_mode)
        controller.offers.changed.connect(self._follow_mode)
        controller.compounds.found.connect(self._retitle)
        self._timer = QTimer(self, interval=POLL_MS)
        self._timer.timeout.connect(lambda: controller.do(review.follow_search))
        controller.session.selected.connect(self._follow_selection)
        for signal in (controller.session.restructured, controller.page.turned):
            signal.connect(self._repaint)
        controller.session.edited.connect(self._follow_edit)
        self._fill()
        self._follow_mode()

    def _resize_pictures(self) -> None:
        self.sizes.setValue(self._controller.gallery.size)
        for cells in (self.grid, *self.pair, self.examples, self.offer):
            cells.lay_out()
        self._question.fit(self.height())

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._resize_pictures()

    def _next_commands(self) -> list[Callable[[], object]]:
        """The few that suit what is on show. The rest are under More."""
        controller = self._controller
        labels, clusters, review = controller.labels, controller.clusters, controller.review
        selection, mode = controller.session.selection, review.mode
        if controller.offers.shown is not None:
            return [labels.accept_suggestion, labels.clear]
        if isinstance(mode, MergeReview):
            return [clusters.merge, clusters.keep, review.skip]
        if isinstance(mode, SuspectReview):
            return [labels.accept_suggestion, clusters.keep, labels.reject, review.skip]
        if isinstance(mode, SortingByHand):
            agreeing = [labels.accept_suggestion] * review.is_guiding
            return [*agreeing, labels.new_cluster, labels.reject, review.skip]
        if not len(selection):
            return []
        if len(selection) == len(controller.gallery.ids) and clusters.in_gallery() is not None:
            return [clusters.proofread, clusters.rename, clusters.merge]
        return [labels.new_cluster, labels.assign_by_name, labels.reject]

    def _offer_commands(self) -> None:
        if (commands := self._next_commands()) != self._offered:
            self._offered, layout = commands, self._commands.layout()
            clear(layout)
            for command in commands:
                text = "Decline (Esc)" * (command == self._controller.labels.clear)
                layout.addWidget(button := self._actions.button(command, text))
                button.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
                button.setMinimumWidth(NARROWEST_BUTTON_PX)
        self.more.setVisible(self._controller.offers.shown is None)
        self._foot.setVisible(bool(commands) or len(self._controller.gallery.ids) > 0)

    def _sort(self, index: int) -> None:
        self._controller.do(self._controller.measurements.sort_by, ALL_ORDERS[index])

    def _fill(self) -> None:
        gallery = self._controller.gallery
        self.order.offer(ALL_ORDERS, ALL_ORDERS.index(gallery.order) if gallery.is_sorted else -1)
        self.grid.fill(gallery.ids)
        self._choose_page()
        self._retitle()

    def _follow_edit(self, edited: Edited) -> None:
        if len(edited.segments):
            self.grid.keep(self._controller.gallery.ids)
            if self._controller.review.mode is None:
                self._choose_page()  # picks the clusters' examples again
        elif edited.clusters and self._stack.currentWidget() is self.overview:
            self.examples.refresh()  # new names may change their order
        self._repaint()

    def _repaint(self) -> None:
        self._stack.currentWidget().update()
        self._retitle()

    def _follow_selection(self) -> None:
        for grid in (self.grid, *self.pair):
            grid.follow_selection()
        self.overview.update()
        self._retitle()

    def _follow_mode(self) -> None:
        mode, offer = self._controller.review.mode, self._controller.offers.shown
        self.offer.refresh()
        for grid, ids in zip(
            self.pair, mode.members() if isinstance(mode, MergeReview) else (NO_IDS, NO_IDS), strict=True
        ):
            grid.fill(ids, like=self._controller.session.selection)
        self._choose_page()
        self._header.setVisible(offer is None and not isinstance(mode, BESIDE_EXAMPLES | MergeReview))
        self._retitle()
        (self._timer.start if isinstance(mode, GuidedLabelling) and mode.is_searching else self._timer.stop)()

    def _choose_page(self) -> None:
        mode, page = self._controller.review.mode, self.grid
        if self._controller.offers.shown is not None:
            page = self.offer
        elif isinstance(mode, MergeReview):
            page = self.pair[0].parentWidget()
        elif isinstance(mode, BESIDE_EXAMPLES) or not len(self._controller.gallery.ids):
            page = self.overview
            self.examples.refresh()
            self._question.setVisible(mode is not None and not isinstance(mode, Auditing))
            self._question.fit(self.height())
            self._question.update()
        self._stack.setCurrentWidget(page)
        self.order.setVisible(page is self.grid)
        self.setEnabled(self._controller.session.has_project)

    def _status(self) -> str:
        controller = self._controller
        session, offers = controller.session, controller.offers
        if not session.has_project:
            return ""
        if offers.shown is not None:
            but = f", with {len(offers.left_out):,} left out" * bool(offers.left_out)
            cost = " Agreeing makes the audit stale." * bool(controller.review.audited_stretches())
            return f"{offers.shown}{but}?\nY agrees; a click leaves one out; Esc declines.{cost}"
        if controller.review.mode is not None:
            return controller.review.mode.status
        if controller.gallery.is_ranking and len(controller.gallery.ids):
            return "In time order until the outliers are found…"
        held = np.unique(session.labeling.clusters_of(controller.gallery.ids))
        if len(held) == 1 and (parts := controller.compounds.parts_of(held[0])):
            return f"These look like {' then '.join(parts)}, run together. / cuts the selected ones."
        return ""

    def _retitle(self) -> None:
        self._offer_commands()
        self.status.setText(self._status())
        self.status.setVisible(bool(self.status.text()))
        gallery, selection = self._controller.gallery, self._controller.session.selection
        if len(selection) > len(gallery.ids) > 0:
            self.title.setText(gallery.title)
        elif len(selection) == len(gallery.ids) > 0:
            self.title.setText(f"{gallery.title}: all {len(selection):,}")
        elif len(gallery.ids):
            self.title.setText(f"{gallery.title}: {len(selection):,} of {len(gallery.ids):,}")
        else:
            self.title.setText(f"{counted(len(selection))} selected" if len(selection) else "All clusters")


def _paint_edges(
    painter: QPainter,
    controller: Controller,
    new: Segments,
    names: Iterable[str],
    stretch: Segments,
    left: int,
    scale: float,
    picture: QRect,
) -> None:
    """Proposed segments over the `picture` of a `stretch` that starts at `left`, with their names below it."""
    colors = {cluster.name: cluster.color for cluster in controller.session.labeling.clusters.values()}
    edges = left + (np.c_[new.onset_s, new.offset_s] - stretch.onset_s) / scale
    for (first, last), name in zip(edges.astype(int).tolist(), names, strict=True):
        box = QRect(first, picture.top(), last - first, picture.height()).intersected(picture)
        painter.setPen(QColor("white"))
        painter.drawRect(box.adjusted(0, 0, -1, -1))
        below = QRect(box.left(), picture.bottom() + 1, box.width(), CAPTION_PX)
        paint_label(painter, below, name or "–", colors.get(name, "white"))


class OfferedPlaces(Cells):
    """Each place with the edges that it would get. A click leaves it out or takes it in again, and Shift a run."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.cell_width = WIDEST_PX
        self._offer: Offer | None = None
        self._scale, self._anchor = 1.0, 0

    def refresh(self) -> None:
        if (offer := self.controller.offers.shown) is not self._offer:
            self._offer, self._anchor, self.count = offer, 0, len(offer or ())
            if offer is not None:
                self._scale = np.percentile(offer.places.duration_s, 95) / (WIDEST_PX - 4 * MARGIN_PX)
            self.verticalScrollBar().setValue(0)
        self.lay_out()

    def paint_cell(self, painter: QPainter, place: int, picture: QRect, caption: QRect) -> None:
        offer = self._offer
        assert offer is not None
        stretch, rows = offer.places[[place]], np.flatnonzero(offer.place == place)
        left, scale = paint_stretch(painter, self.controller, stretch, picture, self._scale / self.zoom)
        if place in self.controller.offers.left_out:
            painter.fillRect(picture, QColor(0, 0, 0, 150))
            paint_label(painter, caption, "left out", "#444444")
            return
        paint_label(painter, caption, "" if len(rows) else "reject", UNASSIGNED_COLOR)
        _paint_edges(painter, self.controller, offer.new[rows], offer.names[rows], stretch, left, scale, picture)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        at, offers, page = event.position().toPoint(), self.controller.offers, self.controller.page
        for place in self.places_in(QRect(at, at)):
            assert self._offer is not None
            first, last = sorted(
                (self._anchor if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else place, place)
            )
            self._anchor, places = place, self._offer.places
            offers.leave_out(range(first, last + 1), place not in offers.left_out)
            page.go(places.start[place] - page.length / 3, index=int(places.recording[place]))


class ClusterExamples(Cells):
    """A card for each cluster. A click on one answers the question, or else shows the cluster."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.cell_width = EXEMPLARS * EXEMPLAR_PX
        self.scale = 1.0
        self._clusters: list[int] = []
        self._concerned: list[str] = []
        self._exemplars: dict[int, Array] = {}

    def refresh(self) -> None:
        if not self.controller.session.has_project:
            self.count = 0
            self.lay_out()
            return
        labeling = self.controller.session.labeling
        mode, clusters = self.controller.review.mode, self.controller.session.listed_clusters
        self._concerned = mode.types if isinstance(mode, SuspectReview) else [getattr(mode, "guess", "")]
        self._clusters = list(clusters)
        if isinstance(mode, SuspectReview):
            self._clusters.sort(key=lambda id: clusters[id].name not in self._concerned)
        self._exemplars = cluster_exemplars(labeling, EXEMPLARS)
        self.count = len(self._clusters)
        self.scale = seconds_per_pixel(self.controller, labeling.ids(with_rejected=True), EXEMPLAR_PX)
        self.lay_out()
        for place in [place for place, id in enumerate(self._clusters) if clusters[id].name in self._concerned][:1]:
            self.reveal(place)

    def paint_cell(self, painter: QPainter, place: int, picture: QRect, caption: QRect) -> None:
        session, id = self.controller.session, self._clusters[place]
        if (cluster := session.labeling.clusters.get(id)) is None:
            return
        width = picture.width() // EXEMPLARS
        for number, segment in enumerate(self._exemplars.get(id, NO_IDS)):
            area = QRect(picture.left() + number * width, picture.top(), width - 1, picture.height())
            paint_picture(painter, self.controller, segment, area, self.scale / self.zoom)
        key = key_label(session.keys.get(id, ""))
        text = cluster.name if key in ("", cluster.name) else f"{cluster.name}  ({key})"
        paint_chip(painter, caption, text, cluster.color)
        if cluster.name in self._concerned:
            paint_frame(painter, picture.united(caption))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        at = event.position().toPoint()
        for place in self.places_in(QRect(at, at)):
            name = self.controller.session.labeling.clusters[self._clusters[place]].name
            if self.controller.review.mode:
                self.controller.do(self.controller.labels.assign, name)
            else:
                self.controller.do(self.controller.clusters.show, [name])

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """The second click must not answer the next question too."""


class _Question(QWidget):
    """The segment or suspect at the examples' own scale, beside the same at twice the size."""

    def __init__(self, examples: ClusterExamples) -> None:
        super().__init__()
        self._examples = examples

    def fit(self, room: int) -> None:
        """It leaves most of the `room`, a height, to the examples."""
        self.setFixedHeight(max(min(2 * self._examples.picture_px, room // 3), PICTURE_PX))

    def paintEvent(self, event: QPaintEvent) -> None:
        controller = self._examples.controller
        session, suspect = controller.session, controller.review.suspect
        scale, high = self._examples.scale / self._examples.zoom, self.height() // 2
        if suspect is not None:
            place = Segments(session.recordings, *np.array([[suspect.recording], [suspect.start], [suspect.stop]]))
        elif session.has_project and session.current is not None:
            place = session.project.all_segments[[session.current]]
        else:
            return
        length = place.duration_s[0] / scale
        small = QRect(GAP_PX, high, min(max(int(length) + 16, EXEMPLAR_PX), self.width() // 3), high)
        large = QRect(small.right() + 2 * GAP_PX, 0, self.width() - small.width() - 4 * GAP_PX, self.height())
        is_redrawn = suspect is not None and len(suspect.new) > 0
        large.setHeight(large.height() - CAPTION_PX * is_redrawn)
        with QPainter(self) as painter:
            paint_stretch(painter, controller, place, small, scale)
            scale *= max(0.5, length / (large.width() - 16))
            left, scale = paint_stretch(painter, controller, place, large, scale)
            if suspect is not None and is_redrawn:
                new = suspect.segments(session.labeling)
                _paint_edges(painter, controller, new, suspect.names, place, left, scale, large)
