"""The gallery: its segments, two clusters side by side, or a question; and what to do with the selection."""

from collections.abc import Iterable

import numpy as np
from qtpy.QtCore import QRect, Qt, QTimer
from qtpy.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen
from qtpy.QtWidgets import QStackedWidget, QWidget

from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.common.arrays import NO_IDS, Array
from napari_vocalclust.common.errors import counted
from napari_vocalclust.plugin.controller import Controller
from napari_vocalclust.plugin.layers.data import ACCENT
from napari_vocalclust.plugin.measured import TITLES
from napari_vocalclust.plugin.review_modes import Auditing, GuidedLabelling, MergeReview, SortingByHand, SuspectReview
from napari_vocalclust.plugin.session import key_label
from napari_vocalclust.plugin.widgets.controls import Actions, Chooser, PlainLabel, fill, row
from napari_vocalclust.plugin.widgets.grid import (
    CAPTION_PX,
    GAP_PX,
    MARGIN_PX,
    PICTURE_PX,
    WIDEST_PX,
    Cells,
    Grid,
    paint_label,
    paint_picture,
    paint_stretch,
    seconds_per_pixel,
)
from napari_vocalclust.project.colors import UNASSIGNED_COLOR
from napari_vocalclust.project.history import Edited
from napari_vocalclust.workflow.corrections import Offer
from napari_vocalclust.workflow.proofread import ORDERS, cluster_exemplars

ALL_ORDERS = [*ORDERS, *TITLES]
PAIR_PX = 76
"""The widest picture of which two fit side by side in half a gallery."""
EXEMPLARS = 2
EXEMPLAR_PX = 54
POLL_MS = 100
BESIDE_EXAMPLES = SortingByHand | SuspectReview | Auditing


class Gallery(QWidget):
    def __init__(self, controller: Controller, actions: Actions) -> None:
        super().__init__()
        self._controller = controller
        labels, clusters, review = controller.labels, controller.clusters, controller.review
        self.title, self.status = PlainLabel(wrap=False), PlainLabel()
        self.status.setStyleSheet("font-weight: bold")
        self.order = Chooser("The order of the pictures; similarity is to the segment clicked last", 8)
        self.order.activated.connect(self._sort)
        self.grid, self.examples = Grid(controller), ClusterExamples(controller)
        self.pair = Grid(controller, PAIR_PX), Grid(controller, PAIR_PX)
        self._question = _Question(self.examples)
        self.overview = fill(QWidget(), self._question, self.examples, stretch=self.examples)
        self.offer = OfferedPlaces(controller)
        self._stack = QStackedWidget()
        for page in (self.grid, self.overview, row(*self.pair), self.offer):
            self._stack.addWidget(page)
        self._header = row(self.title, self.order, stretch=self.title)
        self._answers = actions.grid(3, labels.accept_suggestion, review.skip, controller.segments.play)
        self._verdicts = actions.grid(3, clusters.merge, clusters.keep, review.skip)
        self._rulings = actions.grid(4, labels.accept_suggestion, clusters.keep, review.skip, controller.segments.play)
        self._consent = row(actions.button(labels.accept_suggestion), actions.button(labels.clear, "Decline (Esc)"))
        tagging = labels.tag_beginning, labels.tag_end, labels.tag_uncertain, labels.tag_freely
        self._labelling = actions.grid(
            4, labels.new_cluster, labels.assign_by_name, labels.unassign, labels.reject, *tagging
        )
        replies = self._answers, self._verdicts, self._rulings, self._consent
        parts = self._header, self.status, self._stack, *replies, self._labelling
        fill(self, *parts, stretch=self._stack, margin=2)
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

    def _sort(self, index: int) -> None:
        self._controller.do(self._controller.measurements.sort_by, ALL_ORDERS[index])

    def _fill(self) -> None:
        gallery = self._controller.gallery
        self.order.offer(ALL_ORDERS, ALL_ORDERS.index(gallery.order))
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
        self._answers.setVisible(isinstance(mode, SortingByHand))
        self._rulings.setVisible(isinstance(mode, SuspectReview))
        self._consent.setVisible(offer is not None)
        self._labelling.setVisible(offer is None)
        (self._timer.start if isinstance(mode, GuidedLabelling) and mode.is_searching else self._timer.stop)()
        self._verdicts.setVisible(isinstance(mode, MergeReview))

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
            self._question.update()
        self._stack.setCurrentWidget(page)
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
        held = np.unique(session.labeling.clusters_of(controller.gallery.ids))
        if len(held) == 1 and (parts := controller.compounds.parts_of(held[0])):
            return f"These look like {' then '.join(parts)}, run together. / cuts the selected ones."
        return ""

    def _retitle(self) -> None:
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
        left = paint_stretch(painter, self.controller, stretch, picture, self._scale)
        if place in self.controller.offers.left_out:
            painter.fillRect(picture, QColor(0, 0, 0, 150))
            paint_label(painter, caption, "left out", "#444444")
            return
        paint_label(painter, caption, "" if len(rows) else "reject", UNASSIGNED_COLOR)
        _paint_edges(painter, self.controller, offer.new[rows], offer.names[rows], stretch, left, self._scale, picture)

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
            paint_picture(painter, self.controller, segment, area, self.scale)
        key = key_label(session.keys.get(id, ""))
        paint_label(
            painter, caption, cluster.name if key in ("", cluster.name) else f"{cluster.name}  ({key})", cluster.color
        )
        if cluster.name in self._concerned:
            painter.setPen(QPen(QColor(ACCENT), 4))
            painter.drawRect(picture.united(caption))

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
        self.setFixedHeight(2 * PICTURE_PX)

    def paintEvent(self, event: QPaintEvent) -> None:
        controller = self._examples.controller
        session, suspect, scale = controller.session, controller.review.suspect, self._examples.scale
        if suspect is not None:
            place = Segments(session.recordings, *np.array([[suspect.recording], [suspect.start], [suspect.stop]]))
        elif session.has_project and session.current is not None:
            place = session.project.all_segments[[session.current]]
        else:
            return
        length = place.duration_s[0] / scale
        small = QRect(GAP_PX, PICTURE_PX, min(max(int(length) + 16, EXEMPLAR_PX), self.width() // 3), PICTURE_PX)
        large = QRect(small.right() + 2 * GAP_PX, 0, self.width() - small.width() - 4 * GAP_PX, self.height())
        is_redrawn = suspect is not None and len(suspect.new) > 0
        large.setHeight(large.height() - CAPTION_PX * is_redrawn)
        with QPainter(self) as painter:
            paint_stretch(painter, controller, place, small, scale)
            scale *= max(0.5, length / (large.width() - 16))
            left = paint_stretch(painter, controller, place, large, scale)
            if suspect is not None and is_redrawn:
                new = suspect.segments(session.labeling)
                _paint_edges(painter, controller, new, suspect.names, place, left, scale, large)
