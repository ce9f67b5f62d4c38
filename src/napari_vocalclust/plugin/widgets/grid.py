"""A scrolling grid of segments' pictures. It paints only what is in sight, so its length does not matter."""

import time

import numpy as np
from qtpy.QtCore import QEvent, QPoint, QRect, Qt, QTimer
from qtpy.QtGui import (
    QColor,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QRegion,
    QResizeEvent,
    QWheelEvent,
)
from qtpy.QtWidgets import QAbstractScrollArea, QToolTip

from napari_vocalclust.common.arrays import NO_IDS, Array
from napari_vocalclust.plugin.controller import Controller
from napari_vocalclust.plugin.layers.data import ACCENT
from napari_vocalclust.plugin.messages import spoken_time
from napari_vocalclust.plugin.widgets.controls import tooltip
from napari_vocalclust.plugin.widgets.pictures import MARGIN_PX, paint_caption, paint_picture
from napari_vocalclust.project.state import ACCEPTED, JUDGED, MACHINE

GAP_PX, CAPTION_PX = 4, 15
PICTURE_PX = 66
NARROWEST_PX, USUAL_PX, WIDEST_PX = 48, 80, 114
LEAST_FILLED_PX = 32
"""These five are the sizes before any enlarging."""
SMALL_WINDOW_PX = 750
"""A higher window gets both larger pictures and more of them."""
ORDINARY = 1.25
"""A segment up to this much longer than most of the others still gets a single cell."""
PAINTING_S = 0.06
"""Pictures that are not painted in this time wait for the next turn, so that keys and clicks get theirs."""
_STEPS = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}


class Cells(QAbstractScrollArea):
    """Cells in rows. A subclass says how many there are and how wide, and paints one."""

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self.controller = controller
        self.count, self.cell_width, self.zoom = 0, USUAL_PX, 1.0
        self._slots = self._spans = NO_IDS
        """For each cell, the first of the grid's slots that it takes, and how many."""
        self._unpainted, self._turned = QRegion(), 0
        self._later = QTimer(self, singleShot=True, interval=1)
        self._later.timeout.connect(self._paint_more)
        self.setFrameShape(QAbstractScrollArea.Shape.NoFrame)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.verticalScrollBar().setSingleStep(30)

    def paint_cell(self, painter: QPainter, place: int, picture: QRect, caption: QRect) -> None:
        raise NotImplementedError

    def widths(self) -> Array:
        """In pixels, what each cell needs. One that is wider than the others takes several slots."""
        return np.zeros(self.count)

    @property
    def columns(self) -> int:
        return max((self.viewport().width() - GAP_PX) // (round(self.cell_width * self.zoom) + GAP_PX), 1)

    @property
    def picture_px(self) -> int:
        return round(PICTURE_PX * self.zoom)

    def cell(self, place: int) -> QRect:
        (row, column), (width, height) = divmod(int(self._slots[place]), self.columns), self._slot_size()
        top = GAP_PX + row * height - self.verticalScrollBar().value()
        return QRect(GAP_PX + column * width, top, int(self._spans[place]) * width - GAP_PX, height - GAP_PX)

    def places_in(self, area: QRect) -> list[int]:
        height, scrolled = self._slot_size()[1], self.verticalScrollBar().value()
        first, last = ((y + scrolled) // height for y in (area.top() - GAP_PX, area.bottom()))
        places = range(*np.searchsorted(self._slots, [first * self.columns, (last + 1) * self.columns]))
        return [place for place in places if self.cell(place).intersects(area)]

    def lay_out(self) -> None:
        """After a change of size, about the same pictures are in sight."""
        bar = self.verticalScrollBar()
        share = bar.value() / max(bar.maximum() + bar.pageStep(), 1)
        before = self.zoom
        self.zoom = self.controller.gallery.zoom * max(round((self.window().height() / SMALL_WINDOW_PX) ** 0.5, 1), 1)
        columns, (width, height) = self.columns, self._slot_size()
        self._spans = np.ceil((self.widths().round() + GAP_PX) / width).astype(int).clip(1, columns)
        self._slots = _first_slots(self._spans, columns)
        total = (int(self._slots.max(initial=-1)) // columns + 1) * height + GAP_PX
        bar.setRange(0, max(total - self.viewport().height(), 0))
        bar.setPageStep(self.viewport().height())
        if self.zoom != before:
            bar.setValue(round(share * total))
        self.viewport().update()

    def reveal(self, place: int) -> None:
        cell, bar = self.cell(place), self.verticalScrollBar()
        bar.setValue(bar.value() + min(cell.top() - GAP_PX, max(cell.bottom() + GAP_PX - self.viewport().height(), 0)))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.lay_out()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self._turned += event.angleDelta().y()  # a touchpad turns by less than a notch
            notches = int(self._turned / 120)
            self._turned -= 120 * notches
            self.controller.gallery.set_size(self.controller.gallery.size + notches)
        else:
            super().wheelEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.controller.session.has_project:
            return
        deadline, is_late = time.monotonic() + PAINTING_S, False
        with QPainter(self.viewport()) as painter:
            for place in self.places_in(event.rect()):
                cell = self.cell(place)
                if not event.region().intersects(cell):
                    continue
                if is_late:
                    self._unpainted = self._unpainted.united(cell)
                    self._later.start()
                else:
                    picture, caption = cell.adjusted(0, 0, 0, -CAPTION_PX), cell.adjusted(0, self.picture_px, 0, 0)
                    self.paint_cell(painter, place, picture, caption)
                    is_late = time.monotonic() > deadline

    def _paint_more(self) -> None:
        self.viewport().update(self._unpainted)
        self._unpainted = QRegion()

    def _slot_size(self) -> tuple[int, int]:
        width = max((self.viewport().width() - GAP_PX) // self.columns, NARROWEST_PX // 2)
        return width, self.picture_px + CAPTION_PX + GAP_PX


def _first_slots(spans: Array, columns: int) -> Array:
    """A cell that would cross the end of its row begins the next."""
    slots, skipped, shift = np.cumsum(spans) - spans, np.zeros_like(spans), 0
    for place in np.flatnonzero(spans > 1).tolist():
        if (left := columns - (slots[place] + shift) % columns) < spans[place]:
            skipped[place], shift = left, shift + left
    return slots + np.cumsum(skipped)


def square_pen(color: QColor, width: int) -> QPen:
    pen = QPen(color, width)
    pen.setJoinStyle(Qt.PenJoinStyle.MiterJoin)  # the Qt bindings name this argument differently
    return pen


def paint_frame(painter: QPainter, area: QRect) -> None:
    for color, width in ((QColor(ACCENT), 4), (QColor("white"), 1)):
        painter.setPen(square_pen(color, width))
        painter.drawRect(area.adjusted(1, 1, -2, -2))


class Grid(Cells):
    """Click selects, Ctrl adds, Shift takes a run, a drag takes a block, and a double click plays."""

    def __init__(self, controller: Controller, widest_px: int = WIDEST_PX) -> None:
        super().__init__(controller)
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
            usual = seconds_per_pixel(
                self.controller, self.controller.session.labeling.ids(with_rejected=True), USUAL_PX
            )
            widest = seconds_per_pixel(self.controller, ids if like is None else like, self._widest_px)
            self.scale = float(np.clip(usual, widest, widest * self._widest_px / LEAST_FILLED_PX))
            filled = int(np.ceil((self._widest_px - 2 * MARGIN_PX) * widest / self.scale))
            self.cell_width = max(filled + 2 * MARGIN_PX, NARROWEST_PX)
        self.lay_out()
        self.verticalScrollBar().setValue(0)
        self.follow_selection()

    def keep(self, ids: Array) -> None:
        """The same list after an edit, where it was scrolled to."""
        self.ids, self.count = ids, len(ids)
        self.lay_out()
        self._frame()

    def widths(self) -> Array:
        if not (self.count and self.controller.session.has_project):
            return super().widths()
        seconds = self.controller.session.project.all_segments[self.ids].duration_s
        return seconds * self.zoom / self.scale + 2 * MARGIN_PX * min(self.zoom, 1)

    def follow_selection(self) -> None:
        self._frame()
        if len(self.controller.session.selection) == 1 and self._pressed is None:
            for place in np.flatnonzero(self.ids == self.controller.session.current):
                self.reveal(int(place))

    def paint_cell(self, painter: QPainter, place: int, picture: QRect, caption: QRect) -> None:
        id = int(self.ids[place])
        paint_picture(painter, self.controller, id, picture, self.scale / self.zoom)
        paint_caption(painter, self.controller, id, caption)
        if self._framed[place]:
            paint_frame(painter, picture.united(caption))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        session, at, modifiers = self.controller.session, event.position().toPoint(), event.modifiers()
        if not session.has_project:
            return
        places = self.places_in(QRect(at, at))
        kept = session.selection if self._framed.any() and modifiers & Qt.KeyboardModifier.ControlModifier else NO_IDS
        if event.button() == Qt.MouseButton.RightButton and np.isin(self.ids[places], session.selection).all():
            return  # its menu acts on the selection
        if event.button() == Qt.MouseButton.LeftButton:
            self._pressed = at + QPoint(0, self.verticalScrollBar().value()), kept
        if places and modifiers & Qt.KeyboardModifier.ShiftModifier:
            first, last = sorted((self._anchor, places[0]))
            session.select(np.union1d(kept, self.ids[first : last + 1]), int(self.ids[places[0]]))
        elif places:
            self._anchor = places[0]
            session.select(np.setxor1d(kept, self.ids[places]), int(self.ids[places[0]]))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed is not None:
            (origin, kept), session = self._pressed, self.controller.session
            area = QRect(origin - QPoint(0, self.verticalScrollBar().value()), event.position().toPoint()).normalized()
            ids = np.union1d(kept, self.ids[self.places_in(area)])
            if area.width() + area.height() > 4 * GAP_PX and not np.array_equal(ids, session.selection):
                session.select(ids, session.current)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._pressed = None

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.controller.do(self.controller.segments.play)

    def event(self, event: QEvent) -> bool:
        """With the focus, Left and Right walk the gallery and not the recording."""
        if event.type() == QEvent.Type.ShortcutOverride and event.key() in _STEPS and self.count:
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _STEPS and self.count:
            places = np.flatnonzero(self.ids == self.controller.session.current) + _STEPS[event.key()]
            self._anchor = int(np.clip(places[0], 0, self.count - 1)) if len(places) else 0
            self.controller.session.select(self.ids[[self._anchor]])
        else:
            event.ignore()

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ToolTip:
            texts = [
                describe(self.controller, self.ids[place]) for place in self.places_in(QRect(event.pos(), event.pos()))
            ]
            QToolTip.showText(event.globalPos(), tooltip("".join(texts)), self)
            return True
        return super().viewportEvent(event)

    def _frame(self) -> None:
        """Frames around every picture would only be noise; the title says that all are selected."""
        selected = np.isin(self.ids, self.controller.session.selection)
        self._framed = selected & (len(selected) == 1 or not selected.all())
        self.viewport().update()


def seconds_per_pixel(controller: Controller, ids: Array, width: int) -> float:
    """The scale at which all of these segments fit a picture of that width, but for the unusually long."""
    durations = controller.session.project.all_segments[ids].duration_s
    ordinary = durations[durations <= ORDINARY * np.percentile(durations, 85)] if len(ids) else durations
    return float(ordinary.max(initial=1e-5)) / (width - 2 * MARGIN_PX)


def describe(controller: Controller, id: int) -> str:
    labeling = controller.session.labeling
    file, onset, offset = labeling.project.times(np.array([id])).iloc[0]
    [name] = labeling.names_of([id])
    guessed = f"by the machine, confidence {np.nan_to_num(labeling.confidence_of(id)):.2f}"
    source = {MACHINE: guessed, ACCEPTED: "accepted with its cluster", JUDGED: "by a person"}[
        int(labeling.decided_by(id))
    ]
    lines = [
        f"{file} at {onset:.3f} s, {spoken_time(offset - onset)}",
        name and f"In {name}, {source}",
        labeling.tags_of([id])[0],
    ]
    return "\n".join(filter(None, lines))
