"""A scrolling grid of segments' pictures. It paints only what is in sight, so its length does not matter."""

from functools import lru_cache

import numpy as np
from napari.utils.colormaps import ensure_colormap
from qtpy.QtCore import QEvent, QPoint, QRect, Qt
from qtpy.QtGui import QColor, QImage, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QResizeEvent
from qtpy.QtWidgets import QAbstractScrollArea, QToolTip

from napari_vocalclust.audio.band import Band
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.audio.spectrogram import picture
from napari_vocalclust.common import tags
from napari_vocalclust.common.arrays import NO_IDS, Array
from napari_vocalclust.common.errors import AudioError
from napari_vocalclust.plugin.coloring import notable_tags
from napari_vocalclust.plugin.controller import Controller
from napari_vocalclust.plugin.layers.data import ACCENT, COLORMAP, contrast
from napari_vocalclust.plugin.messages import spoken_time
from napari_vocalclust.plugin.widgets.controls import tooltip
from napari_vocalclust.project.colors import UNASSIGNED_COLOR
from napari_vocalclust.project.state import ACCEPTED, JUDGED, MACHINE, REJECTED

GAP_PX = 4
PICTURE_PX = 66
NARROWEST_PX, USUAL_PX, WIDEST_PX = 48, 80, 114
LEAST_FILLED_PX = 32
_STEPS = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}

CAPTION_PX = 15
MARGIN_PX = 5
"""Of context on each side, in which a truncation shows."""
_MARKS = {tags.TRUNCATED_BEGINNING: "◂", tags.TRUNCATED_END: "▸", tags.UNCERTAIN: "?", tags.UNFAMILIAR: "!"}


class Cells(QAbstractScrollArea):
    """Equal cells in rows. A subclass says how many there are, and paints one."""

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self.controller = controller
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

    def reveal(self, place: int) -> None:
        cell, bar = self.cell(place), self.verticalScrollBar()
        bar.setValue(bar.value() + min(cell.top() - GAP_PX, max(cell.bottom() + GAP_PX - self.viewport().height(), 0)))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.lay_out()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.controller.session.has_project:
            with QPainter(self.viewport()) as painter:
                for place in self.places_in(self.viewport().rect()):
                    cell = self.cell(place)
                    self.paint_cell(
                        painter, place, cell.adjusted(0, 0, 0, -CAPTION_PX), cell.adjusted(0, PICTURE_PX, 0, 0)
                    )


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
            self.cell_width = max(
                int((self._widest_px - 2 * MARGIN_PX) * widest / self.scale) + 2 * MARGIN_PX, NARROWEST_PX
            )
        self.lay_out()
        self.verticalScrollBar().setValue(0)
        self.follow_selection()

    def keep(self, ids: Array) -> None:
        """The same list after an edit, where it was scrolled to."""
        self.ids, self.count = ids, len(ids)
        self.lay_out()
        self._frame()

    def follow_selection(self) -> None:
        self._frame()
        if len(self.controller.session.selection) == 1 and self._pressed is None:
            for place in np.flatnonzero(self.ids == self.controller.session.current):
                self.reveal(int(place))

    def paint_cell(self, painter: QPainter, place: int, picture: QRect, caption: QRect) -> None:
        id = int(self.ids[place])
        paint_picture(painter, self.controller, id, picture, self.scale)
        paint_caption(painter, self.controller, id, caption)
        if self._framed[place]:
            for color, width in ((QColor(ACCENT), 5), (QColor("white"), 1)):
                painter.setPen(QPen(color, width, join=Qt.PenJoinStyle.MiterJoin))
                painter.drawRect(picture.united(caption).adjusted(0, 0, -1, -1))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        session, at, modifiers = self.controller.session, event.position().toPoint(), event.modifiers()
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
    """The scale at which nearly all of these segments fit a picture of that width."""
    durations = controller.session.project.all_segments[ids].duration_s
    return max(float(np.percentile(durations, 95)) if len(ids) else 0, 1e-5) / (width - 2 * MARGIN_PX)


def paint_picture(painter: QPainter, controller: Controller, id: int, area: QRect, scale: float) -> None:
    paint_stretch(painter, controller, controller.session.project.all_segments[[id]], area, scale)


def paint_stretch(painter: QPainter, controller: Controller, stretch: Segments, area: QRect, scale: float) -> int:
    """Returns the x at which the one `stretch` starts. What lies outside it is dimmed, and a long one is cut off.

    `scale` is in seconds per pixel.
    """
    recording, start, stop = controller.session.recordings[stretch.recording[0]], stretch.start[0], stretch.stop[0]
    per_pixel = scale * recording.rate
    length = round((stop - start) / per_pixel)
    before = max((area.width() - length) // 2, MARGIN_PX)
    first = int(start - before * per_pixel)
    try:
        recording.verify()  # so that a changed file is never shown from the cache
        image = _image(
            recording,
            controller.session.band(recording),
            first,
            int(first + area.width() * per_pixel),
            area.width(),
            area.height(),
            before,
            length,
            controller.page.range_db,
        )
    except AudioError:
        painter.fillRect(area, QColor("#333333"))
    else:
        painter.drawImage(area, image)
    if before + length > area.width():
        painter.setPen(QColor("white"))
        painter.drawText(area, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignTop, "» ")
    return int(area.left() + before)


def paint_caption(painter: QPainter, controller: Controller, id: int, area: QRect) -> None:
    labeling = controller.session.labeling
    held = int(labeling.classes_of(id))
    cluster = labeling.clusters.get(held)
    marks = "".join(dict.fromkeys(_MARKS.get(tag, "*") for tag in notable_tags(labeling.tags_of([id])[0])))
    text = "rejected" if held == REJECTED else cluster.name if cluster else "–"
    paint_label(painter, area, f"{text} {marks}", cluster.color if cluster else UNASSIGNED_COLOR)


def paint_label(painter: QPainter, area: QRect, text: str, color: str) -> None:
    painter.fillRect(area, QColor(color))
    painter.setPen(ink_on(QColor(color)))
    text = painter.fontMetrics().elidedText(text.strip(), Qt.TextElideMode.ElideRight, area.width() - 4)
    painter.drawText(area.adjusted(3, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, text)


def ink_on(fill: QColor) -> QColor:
    return QColor("black" if 0.3 * fill.red() + 0.59 * fill.green() + 0.11 * fill.blue() > 125 else "white")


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


@lru_cache(maxsize=2000)
def _image(
    recording: Recording,
    band: Band,
    start: int,
    stop: int,
    width: int,
    height: int,
    before: int,
    length: int,
    range_db: int,
) -> QImage:
    decibels = picture(recording, start, stop, width, height, band)[::-1]
    low, high = contrast(decibels, range_db)
    levels = np.clip((decibels - low) / (high - low) * 255, 0, 255).astype(np.uint8)
    pixels = _colors()[levels]
    for outside in (pixels[:, :before], pixels[:, before + max(length, 1) :]):
        outside[..., :3] = outside[..., :3] // 3 + 32
    return QImage(pixels.tobytes(), width, height, QImage.Format.Format_RGBA8888).copy()


@lru_cache(maxsize=1)
def _colors() -> Array:
    return (ensure_colormap(COLORMAP).map(np.linspace(0, 1, 256)) * 255).astype(np.uint8)
