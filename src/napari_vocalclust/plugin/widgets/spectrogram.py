"""The docked spectrogram: a second napari canvas, with rulers, a waveform, a scroll bar and its tools."""

import weakref

import numpy as np
from napari.qt import QtViewer
from qtpy.QtCore import QEvent, QLineF, QObject, QPointF, QRect, Qt, QTimer
from qtpy.QtGui import QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from qtpy.QtWidgets import QApplication, QScrollBar, QWidget

from napari_vocalclust.audio.finding import relative_names
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.plugin.controller import Controller
from napari_vocalclust.plugin.layers.data import MOST_BOXES
from napari_vocalclust.plugin.layers.spectrogram import LABEL_STRIP_PX
from napari_vocalclust.plugin.widgets.controls import (
    Actions,
    Chooser,
    PlainLabel,
    fill,
    menu_button,
    on_right_click,
    row,
)
from napari_vocalclust.plugin.widgets.look import LookMenu
from napari_vocalclust.project.history import Edited

LEFT_PX, BOTTOM_PX = 44, 17
"""Room for the rulers."""
SCROLL_STEPS = 100
"""In one page."""
WAVE_SHARE = 0.14
"""Of the view's height."""
NOTCH = 1.25
"""The zoom for one notch of the wheel."""
REST_MS = 1000
"""The look is saved once it has stayed as it is for this long."""


class SpectrogramView(QWidget):
    def __init__(self, controller: Controller, actions: Actions) -> None:
        super().__init__()
        page, segments = controller.page, controller.segments
        self._controller, self._page, self._spectrogram = controller, page, controller.spectrogram
        QApplication.setAttribute(Qt.ApplicationAttribute.AA_ShareOpenGLContexts)  # else closing the dock breaks it
        qt_viewer = QtViewer(self._spectrogram.viewer)
        keep_to_own_context(qt_viewer)
        qt_viewer.setAcceptDrops(False)
        qt_viewer.dims.hide()
        self.canvas = qt_viewer.canvas.native
        self.canvas.setMinimumSize(200, 90)
        self.canvas.installEventFilter(self)
        self.rulers = _Rulers(controller, qt_viewer, self.canvas)
        self.recordings, self.note = Chooser("The recording", 22), PlainLabel(wrap=False)
        self.reading = PlainLabel(wrap=False)
        self.reading.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.recordings.activated.connect(lambda index: controller.do(page.open, index))
        self.scroll = QScrollBar(Qt.Orientation.Horizontal)
        self.scroll.actionTriggered.connect(self._scrolled)
        self.look = LookMenu(page, self)
        mending = segments.split, segments.join, controller.offers.show, segments.delete
        paging = page.back, page.forward, page.previous_recording, page.next_recording
        menu = actions.menu(self, mending, [segments.toggle_checked], [segments.play_page], paging)
        on_right_click(self.canvas, menu)
        tools = *map(actions.button, (segments.play, segments.toggle_editing)), menu_button("More", menu)
        self._view = menu_button("View", self.look, "Frequency range, window length, contrast, grey scale and waveform")
        zooms = map(actions.button, (page.zoom_out, page.zoom_in), "−+", strict=True)
        top = row(self.recordings, *tools, self.reading, *zooms, self._view, stretch=self.reading)
        fill(self, top, self.note, self.rulers, self.scroll, stretch=self.rulers, margin=2)
        self.layout().setSpacing(1)
        self._rest = QTimer(self, singleShot=True, interval=REST_MS)
        self._rest.timeout.connect(page.save_look)
        self._timer = QTimer(self, singleShot=True, interval=0)
        self._timer.timeout.connect(self.draw)
        self._mouse: QPointF | None = None
        self._names: tuple[object, list[str]] = None, []
        session = controller.session
        for signal in (controller.page.turned, session.restructured, session.selected, controller.review.changed):
            signal.connect(self.draw_soon)
        controller.measurements.changed.connect(self.draw_soon)
        self._spectrogram.stale.connect(self.draw_soon)
        session.edited.connect(self._follow_edit)
        self.draw_soon()

    def draw_soon(self) -> None:
        """One gesture sends several signals, and one drawing serves them all."""
        self._timer.start()

    def draw(self) -> None:
        page, spectrogram, session = self._page, self._spectrogram, self._controller.session
        self.rulers.make_room(round(WAVE_SHARE * self.rulers.height()) * page.look.waveform)
        spectrogram.width, spectrogram.height = self.canvas.width(), self.canvas.height()
        spectrogram.draw()
        if self._mouse is not None:
            self._hover(self._mouse)
        self._rest.start()
        self._view.setEnabled(bool(session.recordings))
        if self.look.isVisible():
            self.look.refresh()
        if self._names[0] is not session.recordings:
            self._names = session.recordings, relative_names([recording.path for recording in session.recordings])
        checked = set(session.labeling.checked_recordings()) if session.has_project else set()
        self.recordings.offer(["✓ " * (id in checked) + name for id, name in enumerate(self._names[1])], page.index)
        step, frames = page.length / SCROLL_STEPS, page.recording.frames if session.recordings else 0
        self.scroll.setRange(0, max(int(np.ceil((frames - page.length) / step)), 0))
        self.scroll.setPageStep(SCROLL_STEPS)
        self.scroll.setSingleStep(SCROLL_STEPS // 10)
        self.scroll.setValue(round(page.start / step))
        crowded = "Zoom in to see the segments." * (len(spectrogram.ids) > MOST_BOXES)
        self.note.setText(spectrogram.problem or crowded)
        self.note.setVisible(bool(self.note.text()))
        if spectrogram.problem and session.has_project and "audio" not in session.messages.notices:
            self._controller.files.offer_search(f"{page.recording.path.name} is missing or has changed.")
        self.rulers.update()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kind = event.type()
        if kind == QEvent.Type.Resize:
            self.draw_soon()
        elif kind == QEvent.Type.Leave:
            self._page.pointer = self._mouse = None
            self.reading.setText("")
        elif kind == QEvent.Type.MouseMove:
            self._hover(event.position())
        elif kind == QEvent.Type.Wheel:
            self._wheel(event)
        elif kind == QEvent.Type.KeyPress and event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self._controller.do(self._controller.segments.delete)
        # napari's keys would roll or zoom this canvas.
        return kind in (QEvent.Type.Wheel, QEvent.Type.KeyPress, QEvent.Type.KeyRelease)

    def _follow_edit(self, edited: Edited) -> None:
        """An edit to no segment is one to a cluster, or to a recording's tick."""
        on_page = np.isin(edited.segments, np.union1d(self._spectrogram.ids, self._page.ids()))
        if on_page.any() or edited.clusters or not len(edited.segments):
            self.draw_soon()

    def _hover(self, at: QPointF) -> None:
        spectrogram, shapes = self._spectrogram, Qt.CursorShape
        self._page.pointer, self._mouse = spectrogram.frame.sample_at(at.x()), QPointF(at)
        reading = spectrogram.reading(at.x(), at.y() - LABEL_STRIP_PX) if spectrogram.image else None
        self.reading.setText("" if reading is None else self._in_words(*reading))
        if not spectrogram.has_tool:
            editing = shapes.CrossCursor if spectrogram.edge_at(at.x()) is None else shapes.SizeHorCursor
            self.canvas.setCursor(editing if self._controller.segments.is_editing else shapes.ArrowCursor)

    def _in_words(self, seconds: float, hertz: float, decibels: float) -> str:
        """With as many digits as tell one pixel from the next."""
        frame, (unit, size) = self._spectrogram.frame, _unit(self._page.band[1])
        steps = frame.length / frame.columns / self._page.recording.rate, np.ptp(frame.band) / frame.rows / size
        time, pitch = np.maximum(np.ceil(-np.log10(steps)), 0).astype(int)
        return f"{seconds:.{time}f} s    {hertz / size:.{pitch}f} {unit}    {decibels:.0f} dB  ".replace("-", "−")

    def _wheel(self, event: QWheelEvent) -> None:
        notches, page, frame = notches_of(event), self._page, self._spectrogram.frame
        if self._spectrogram.boxes is not None and self._spectrogram.boxes.is_held:
            return
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self._controller.do(page.zoom, NOTCH**notches)
        elif event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self._controller.do(page.zoom_band, NOTCH**notches, frame.hertz_at(event.position().y() - LABEL_STRIP_PX))
        else:
            self._controller.do(page.go, page.start - notches * page.length / 8)
        self._hover(event.position())

    def _scrolled(self) -> None:
        self._controller.do(self._page.go, self.scroll.sliderPosition() * self._page.length / SCROLL_STEPS)


def keep_to_own_context(qt_viewer: QtViewer) -> None:
    """napari frees a removed layer's OpenGL objects in the context that drew last. In the wrong one, that crashes."""
    native, context = weakref.proxy(qt_viewer.canvas.native), qt_viewer.canvas.view.canvas.context
    finish = context.finish

    def finish_here() -> None:
        if native.isValid():
            native.makeCurrent()
            finish()

    context.finish = finish_here


class _Rulers(QWidget):
    """Paints frequency, which the mouse can move, to the left of the canvas, and the waveform and time below it."""

    def __init__(self, controller: Controller, qt_viewer: QWidget, canvas: QWidget) -> None:
        super().__init__()
        self._controller, self._page, self._canvas = controller, controller.page, canvas
        self._wave_px, self._held_y = 0, 0.0
        self.setToolTip("On the frequencies: the wheel zooms, a drag moves, and a double click shows the animal's band")
        fill(self, qt_viewer)
        self.make_room(0)

    def make_room(self, wave_px: int) -> None:
        self._wave_px = wave_px
        self.layout().setContentsMargins(LEFT_PX, 0, 0, BOTTOM_PX + wave_px)

    def wheelEvent(self, event: QWheelEvent) -> None:
        around = self._controller.spectrogram.frame.hertz_at(event.position().y() - LABEL_STRIP_PX)
        if event.position().x() < LEFT_PX:
            self._controller.do(self._page.zoom_band, NOTCH ** notches_of(event), around)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._held_y = event.position().y() if event.position().x() < LEFT_PX else np.nan

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        frame, y = self._controller.spectrogram.frame, event.position().y()
        if event.buttons() and event.position().x() < LEFT_PX and np.isfinite(self._held_y):
            shift, self._held_y = (y - self._held_y) / frame.rows * np.ptp(frame.band), y
            self._controller.do(self._page.set_band, *np.add(frame.band, shift))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if event.position().x() < LEFT_PX:
            self._page.set_look(band=None)

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self._controller.session.recordings:
            return
        page, flags, spectrogram = self._page, Qt.AlignmentFlag, self._controller.spectrogram
        frame, rate, (unit, size) = spectrogram.frame, page.recording.rate, _unit(page.band[1])
        foot = self._canvas.height() + self._wave_px
        with QPainter(self) as painter:
            painter.setPen(self.palette().windowText().color())
            for second in ticks(page.start / rate, page.stop / rate, frame.columns // 90):
                x = LEFT_PX + round(frame.x_of(second * rate))
                painter.drawLine(x, foot, x, foot + 8)
                painter.drawText(QRect(x + 3, foot + 2, 80, BOTTOM_PX), flags.AlignLeft, f"{second:.9g} s")
            painter.drawText(QRect(0, 0, LEFT_PX - 6, 14), flags.AlignRight, unit)
            for value in ticks(frame.band[0] / size, frame.band[1] / size, frame.rows // 22):
                y = LABEL_STRIP_PX + round(frame.y_of(value * size))
                painter.drawLine(LEFT_PX - 4, y, LEFT_PX, y)
                painter.drawText(QRect(0, y - 8, LEFT_PX - 6, 16), flags.AlignRight | flags.AlignVCenter, f"{value:g}")
            if self._wave_px and len(wave := spectrogram.wave):
                ys = foot - 1 - (wave - wave.min()) / (np.ptp(wave) or 1) * (self._wave_px - 3)
                painter.setOpacity(0.7)
                for x, (low, high) in enumerate(ys.tolist(), LEFT_PX):
                    painter.drawLine(QLineF(x, low + 0.5, x, high - 0.5))


def _unit(highest_hz: float) -> tuple[str, int]:
    return ("kHz", 1000) if highest_hz >= 2000 else ("Hz", 1)


def notches_of(event: QWheelEvent) -> float:
    return max(event.angleDelta().x(), event.angleDelta().y(), key=abs) / 120


def ticks(low: float, high: float, most: int) -> Array:
    """Round numbers between two values."""
    least = (high - low) / max(most, 1)
    step = min(step for step in 10 ** np.floor(np.log10(least)) * np.array([1, 2, 5, 10]) if step >= least)
    return np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step
