"""A scrolling grid of segments' pictures. It paints only what is in sight, so its length does not matter."""

import numpy as np
from qtpy.QtCore import QEvent, QPoint, QRect, Qt
from qtpy.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QResizeEvent
from qtpy.QtWidgets import QAbstractScrollArea, QToolTip

from napari_vocalclust.arrays import NO_IDS, Array
from napari_vocalclust.plugin.bench import Bench
from napari_vocalclust.plugin.layers.data import ACCENT
from napari_vocalclust.plugin.views import thumbnails
from napari_vocalclust.plugin.views.text import tooltip
from napari_vocalclust.plugin.views.thumbnails import CAPTION_PX, MARGIN_PX

GAP_PX = 4
PICTURE_PX = 66
NARROWEST_PX, USUAL_PX, WIDEST_PX = 48, 80, 114
LEAST_FILLED_PX = 32
_STEPS = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}


class Cells(QAbstractScrollArea):
    """Equal cells in rows. A subclass says how many there are, and paints one."""

    def __init__(self, bench: Bench) -> None:
        super().__init__()
        self.bench = bench
        self.count, self.cell_width = 0, USUAL_PX
        self.setFrameShape(QAbstractScrollArea.Shape.NoFrame)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.verticalScrollBar().setSingleStep(30)

    def paint_cell(self, painter: QPainter, place: int, picture: QRect, caption: QRect) -> None:
        raise NotImplementedError

    @property
    def columns(self) -> int:
        return max((self.viewport().width() - GAP_PX) // (self.cell_width + GAP_PX), 1)

    def cell(self, place: int) -> QRect:
        row, column = divmod(place, self.columns)
        width, height = (self.viewport().width() - GAP_PX) // self.columns, PICTURE_PX + CAPTION_PX + GAP_PX
        top = GAP_PX + row * height - self.verticalScrollBar().value()
        return QRect(GAP_PX + column * width, top, width - GAP_PX, height - GAP_PX)

    def places_in(self, area: QRect) -> list[int]:
        height, scrolled = PICTURE_PX + CAPTION_PX + GAP_PX, self.verticalScrollBar().value()
        first, last = ((y + scrolled) // height for y in (area.top() - GAP_PX, area.bottom()))
        places = range(max(first, 0) * self.columns, min((last + 1) * self.columns, self.count))
        return [place for place in places if self.cell(place).intersects(area)]

    def lay_out(self) -> None:
        total = -(-self.count // self.columns) * (PICTURE_PX + CAPTION_PX + GAP_PX) + GAP_PX
        self.verticalScrollBar().setRange(0, max(total - self.viewport().height(), 0))
        self.verticalScrollBar().setPageStep(self.viewport().height())
        self.viewport().update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.lay_out()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.bench.session.has_project:
            with QPainter(self.viewport()) as painter:
                for place in self.places_in(self.viewport().rect()):
                    cell = self.cell(place)
                    self.paint_cell(
                        painter, place, cell.adjusted(0, 0, 0, -CAPTION_PX), cell.adjusted(0, PICTURE_PX, 0, 0)
                    )


class Grid(Cells):
    """Click selects, Ctrl adds, Shift takes a run, a drag takes a block, and a double click plays."""

    def __init__(self, bench: Bench, widest_px: int = WIDEST_PX) -> None:
        super().__init__(bench)
        self._widest_px = widest_px
        self.ids, self.scale = NO_IDS, 1.0
        self._anchor = 0
        self._pressed: tuple[QPoint, Array] | None = None
        self._framed = np.empty(0, bool)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)

    def fill(self, ids: Array, like: Array | None = None) -> None:
        """Show segments on the project's usual time scale, unless it would not suit them, or those they are `like`."""
        self.ids, self.count, self._anchor = ids, len(ids), 0
        if len(ids):
            usual = thumbnails.seconds_per_pixel(
                self.bench, self.bench.session.labeling.ids(with_rejected=True), USUAL_PX
            )
            widest = thumbnails.seconds_per_pixel(self.bench, ids if like is None else like, self._widest_px)
            self.scale = float(np.clip(usual, widest, widest * self._widest_px / LEAST_FILLED_PX))
            self.cell_width = max(
                int((self._widest_px - 2 * MARGIN_PX) * widest / self.scale) + 2 * MARGIN_PX, NARROWEST_PX
            )
        self.lay_out()
        self.verticalScrollBar().setValue(0)
        self.follow_selection()

    def keep(self, ids: Array) -> None:
        """The same list less some segments, where it was scrolled to."""
        self.ids, self.count = ids, len(ids)
        self.lay_out()
        self._frame()

    def follow_selection(self) -> None:
        self._frame()
        if len(self.bench.session.selection) == 1 and self._pressed is None:
            for place in np.flatnonzero(self.ids == self.bench.session.current):
                cell, bar = self.cell(int(place)), self.verticalScrollBar()
                bar.setValue(
                    bar.value() + min(cell.top() - GAP_PX, max(cell.bottom() + GAP_PX - self.viewport().height(), 0))
                )

    def paint_cell(self, painter: QPainter, place: int, picture: QRect, caption: QRect) -> None:
        id = int(self.ids[place])
        thumbnails.paint_picture(painter, self.bench, id, picture, self.scale)
        thumbnails.paint_caption(painter, self.bench, id, caption)
        if self._framed[place]:
            for color, width in ((QColor(ACCENT), 5), (QColor("white"), 1)):
                painter.setPen(QPen(color, width, join=Qt.PenJoinStyle.MiterJoin))
                painter.drawRect(picture.united(caption).adjusted(0, 0, -1, -1))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        session, at, modifiers = self.bench.session, event.position().toPoint(), event.modifiers()
        if not session.has_project:
            return
        places = self.places_in(QRect(at, at))
        kept = session.selection if self._framed.any() and modifiers & Qt.KeyboardModifier.ControlModifier else NO_IDS
        self._pressed = at + QPoint(0, self.verticalScrollBar().value()), kept
        if places and modifiers & Qt.KeyboardModifier.ShiftModifier:
            first, last = sorted((self._anchor, places[0]))
            session.select(np.union1d(kept, self.ids[first : last + 1]), int(self.ids[places[0]]))
        elif places:
            self._anchor = places[0]
            session.select(np.setxor1d(kept, self.ids[places]), int(self.ids[places[0]]))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed is not None:
            (origin, kept), session = self._pressed, self.bench.session
            area = QRect(origin - QPoint(0, self.verticalScrollBar().value()), event.position().toPoint()).normalized()
            ids = np.union1d(kept, self.ids[self.places_in(area)])
            if area.width() + area.height() > 4 * GAP_PX and not np.array_equal(ids, session.selection):
                session.select(ids, session.current)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._pressed = None

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.bench.do("segments.play")

    def event(self, event: QEvent) -> bool:
        """With the focus, Left and Right walk the gallery and not the recording."""
        if event.type() == QEvent.Type.ShortcutOverride and event.key() in _STEPS and self.count:
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _STEPS and self.count:
            places = np.flatnonzero(self.ids == self.bench.session.current) + _STEPS[event.key()]
            self._anchor = int(np.clip(places[0], 0, self.count - 1)) if len(places) else 0
            self.bench.session.select(self.ids[[self._anchor]])
        else:
            event.ignore()

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ToolTip:
            texts = [
                thumbnails.describe(self.bench, self.ids[place])
                for place in self.places_in(QRect(event.pos(), event.pos()))
            ]
            QToolTip.showText(event.globalPos(), tooltip("".join(texts)), self)
            return True
        return super().viewportEvent(event)

    def _frame(self) -> None:
        """Frames around every picture would only be noise; the title says that all are selected."""
        selected = np.isin(self.ids, self.bench.session.selection)
        self._framed = selected & (len(selected) == 1 or not selected.all())
        self.viewport().update()
