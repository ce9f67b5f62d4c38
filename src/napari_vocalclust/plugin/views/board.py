"""Exemplars of every cluster: as an overview, or below the segment that a tour asks about."""

import numpy as np
from qtpy.QtCore import QRect
from qtpy.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen
from qtpy.QtWidgets import QVBoxLayout, QWidget

from napari_vocalclust.arrays import NO_IDS, Array
from napari_vocalclust.plugin.bench import Bench
from napari_vocalclust.plugin.layers.data import ACCENT
from napari_vocalclust.plugin.state.cluster_keys import key_label
from napari_vocalclust.plugin.views import thumbnails
from napari_vocalclust.plugin.views.grid import GAP_PX, PICTURE_PX, Cells
from napari_vocalclust.workflow.curating.proofreading import cluster_exemplars

EXEMPLARS = 2
EXEMPLAR_PX = 54


class Board(QWidget):
    def __init__(self, bench: Bench) -> None:
        super().__init__()
        self.cards = Cards(bench)
        self._question = _Question(self.cards)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._question)
        layout.addWidget(self.cards, 1)

    def refresh(self) -> None:
        self.cards.refresh()
        self._question.setVisible(self.cards.bench.tours.tour is not None)
        self._question.update()


class Cards(Cells):
    """A card for each cluster. A click on one answers the question, or else shows the cluster."""

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self.cell_width = EXEMPLARS * EXEMPLAR_PX
        self.scale = 1.0
        self._clusters: list[int] = []
        self._exemplars: dict[int, Array] = {}

    def refresh(self) -> None:
        if not self.bench.session.has_project:
            self.count = 0
            self.lay_out()
            return
        labeling = self.bench.session.labeling
        self._clusters, self._exemplars = list(labeling.clusters), cluster_exemplars(labeling, EXEMPLARS)
        self.count = len(self._clusters)
        self.scale = thumbnails.seconds_per_pixel(self.bench, labeling.ids(with_rejected=True), EXEMPLAR_PX)
        self.lay_out()

    def paint_cell(self, painter: QPainter, place: int, picture: QRect, caption: QRect) -> None:
        session, id = self.bench.session, self._clusters[place]
        if (cluster := session.labeling.clusters.get(id)) is None:
            return
        width = picture.width() // EXEMPLARS
        for number, segment in enumerate(self._exemplars.get(id, NO_IDS)):
            area = QRect(picture.left() + number * width, picture.top(), width - 1, picture.height())
            thumbnails.paint_picture(painter, self.bench, segment, area, self.scale)
        key = key_label(session.keys.get(id, ""))
        thumbnails.paint_label(
            painter, caption, cluster.name if key in ("", cluster.name) else f"{cluster.name}  ({key})", cluster.color
        )
        if cluster.name == getattr(self.bench.tours.tour, "guess", None):
            painter.setPen(QPen(QColor(ACCENT), 4))
            painter.drawRect(picture.united(caption))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        at = event.position().toPoint()
        for place in self.places_in(QRect(at, at)):
            name = self.bench.session.labeling.clusters[self._clusters[place]].name
            self.bench.do(*("labels.assign", name) if self.bench.tours.tour else ("clusters.show", [name]))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """The second click must not answer the next question too."""


class _Question(QWidget):
    """The segment at the cards' own scale, beside the same at twice the size."""

    def __init__(self, cards: Cards) -> None:
        super().__init__()
        self._cards = cards
        self.setFixedHeight(2 * PICTURE_PX)

    def paintEvent(self, event: QPaintEvent) -> None:
        bench = self._cards.bench
        if bench.session.has_project and (id := bench.session.current) is not None:
            length = bench.session.project.all_segments[np.array([id])].duration_s[0] / self._cards.scale
            small = QRect(GAP_PX, PICTURE_PX, min(max(int(length) + 16, EXEMPLAR_PX), self.width() // 3), PICTURE_PX)
            large = QRect(small.right() + 2 * GAP_PX, 0, self.width() - small.width() - 4 * GAP_PX, self.height())
            with QPainter(self) as painter:
                thumbnails.paint_picture(painter, bench, id, small, self._cards.scale)
                thumbnails.paint_picture(
                    painter, bench, id, large, self._cards.scale * max(0.5, length / (large.width() - 16))
                )
