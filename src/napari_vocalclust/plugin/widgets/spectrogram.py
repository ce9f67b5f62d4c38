"""The docked spectrogram: a second napari canvas, with rulers, a scroll bar and its tools."""

import numpy as np
from napari.qt import QtViewer
from qtpy.QtCore import QEvent, QObject, QRect, Qt, QTimer
from qtpy.QtGui import QPainter, QPaintEvent, QWheelEvent
from qtpy.QtWidgets import QApplication, QLabel, QScrollBar, QSlider, QWidget

from napari_vocalclust.audio.finding import relative_names
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.plugin.controller import Controller
from napari_vocalclust.plugin.layers.spectrogram import LABEL_STRIP_PX, MOST_BOXES
from napari_vocalclust.plugin.widgets.controls import Actions, Chooser, PlainLabel, fill, row
from napari_vocalclust.project.history import Edited

LEFT_PX, BOTTOM_PX = 44, 17
"""Room for the rulers."""
SCROLL_STEPS = 100
"""In one page."""


class SpectrogramView(QWidget):
    def __init__(self, controller: Controller, actions: Actions) -> None:
        super().__init__()
        page, review, segments = controller.page, controller.review, controller.segments
        self._controller, self._page, self._spectrogram = controller, page, controller.spectrogram
        QApplication.setAttribute(Qt.ApplicationAttribute.AA_ShareOpenGLContexts)  # else closing the dock breaks it
        qt_viewer = QtViewer(self._spectrogram.viewer)
        qt_viewer.setAcceptDrops(False)
        qt_viewer.dims.hide()
        self.canvas = qt_viewer.canvas.native
        self.canvas.setMinimumSize(200, 90)
        self.canvas.installEventFilter(self)
        self._rulers = _Rulers(controller, qt_viewer, self.canvas)
        self.recordings, self.note = Chooser("The recording", 12), PlainLabel(wrap=False)
        self.recordings.activated.connect(lambda index: controller.do(page.open, index))
        self.scroll = QScrollBar(Qt.Orientation.Horizontal)
        self.scroll.actionTriggered.connect(self._scrolled)
        self.contrast = QSlider(Qt.Orientation.Horizontal, minimum=-100, maximum=-20, value=-controller.page.range_db)
        self.contrast.setToolTip("Contrast of the spectrogram and the gallery")
        self.contrast.setFixedWidth(70)
        self.contrast.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.contrast.valueChanged.connect(lambda value: page.set_range(-value))
        before, after = actions.button(page.previous_recording, "|‹"), actions.button(page.next_recording, "›|")
        paging = page.back, review.previous_segment, review.next_segment, page.forward, page.zoom_out, page.zoom_in
        moves = map(actions.button, paging, "«‹›»−+")
        mending = segments.toggle_editing, segments.split, segments.join, controller.offers.show
        editing = *mending, segments.delete, segments.toggle_checked
        tools = map(actions.button, (segments.play, segments.play_page, *editing))
        top = row(before, self.recordings, after, *tools, QLabel("Contrast"), self.contrast, stretch=self.recordings)
        fill(
            self,
            top,
            self.note,
            self._rulers,
            row(self.scroll, *moves, stretch=self.scroll),
            stretch=self._rulers,
            margin=2,
        )
        self.layout().setSpacing(0)
        self._timer = QTimer(self, singleShot=True, interval=0)
        self._timer.timeout.connect(self.draw)
        self._names: tuple[object, list[str]] = None, []
        session = controller.session
        for signal in (controller.page.turned, session.restructured, session.selected, review.changed):
            signal.connect(self.draw_soon)
        controller.measurements.changed.connect(self.draw_soon)
        session.edited.connect(self._follow_edit)
        self.draw_soon()

    def draw_soon(self) -> None:
        """One gesture sends several signals, and one drawing serves them all."""
        self._timer.start()

    def draw(self) -> None:
        page, spectrogram, session = self._page, self._spectrogram, self._controller.session
        spectrogram.width, spectrogram.height = self.canvas.width(), self.canvas.height()
        spectrogram.draw()
        self._controller.copy_page()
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
        self._rulers.update()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kind = event.type()
        if kind == QEvent.Type.Resize:
            self.draw_soon()
        elif kind == QEvent.Type.Leave:
            self._page.pointer = None
        elif kind == QEvent.Type.MouseMove:
            self._hover(event.position().x())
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

    def _hover(self, x: float) -> None:
        self._page.pointer, shapes = self._spectrogram.sample_at(x), Qt.CursorShape
        editing = shapes.CrossCursor if self._spectrogram.edge_at(x) is None else shapes.SizeHorCursor
        self.canvas.setCursor(editing if self._controller.segments.is_editing else shapes.ArrowCursor)

    def _wheel(self, event: QWheelEvent) -> None:
        turn, page = event.angleDelta(), self._page
        notches = max(turn.x(), turn.y(), key=abs) / 120
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self._controller.do(page.zoom, 1.25**notches)
        else:
            self._controller.do(page.go, page.start - notches * page.length / 8)
        self._hover(event.position().x())

    def _scrolled(self) -> None:
        self._controller.do(self._page.go, self.scroll.sliderPosition() * self._page.length / SCROLL_STEPS)


class _Rulers(QWidget):
    """Paints frequency to the left of the canvas, and time below it."""

    def __init__(self, controller: Controller, qt_viewer: QWidget, canvas: QWidget) -> None:
        super().__init__()
        self._controller, self._canvas = controller, canvas
        fill(self, qt_viewer).setContentsMargins(LEFT_PX, 0, 0, BOTTOM_PX)

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self._controller.session.recordings:
            return
        page, flags = self._controller.page, Qt.AlignmentFlag
        area = QRect(self._canvas.mapTo(self, self._canvas.rect().topLeft()), self._canvas.size())
        rate, (low, high) = page.recording.rate, np.divide(self._controller.session.band(page.recording), 1000)
        with QPainter(self) as painter:
            painter.setPen(self.palette().windowText().color())
            for second in ticks(page.start / rate, page.stop / rate, area.width() // 90):
                x = area.left() + round((second * rate - page.start) / page.length * area.width())
                painter.drawLine(x, area.bottom(), x, area.bottom() + 8)
                painter.drawText(QRect(x + 3, area.bottom() + 3, 80, BOTTOM_PX), flags.AlignLeft, f"{second:.9g} s")
            painter.drawText(QRect(0, 0, LEFT_PX - 6, 14), flags.AlignRight, "kHz")
            for khz in ticks(low, high * 0.95, area.height() // 28):
                y = area.bottom() - round((khz - low) / (high - low) * (area.height() - LABEL_STRIP_PX))
                painter.drawLine(LEFT_PX - 4, y, LEFT_PX, y)
                painter.drawText(QRect(0, y - 8, LEFT_PX - 6, 16), flags.AlignRight | flags.AlignVCenter, f"{khz:g}")


def ticks(low: float, high: float, most: int) -> Array:
    """Round numbers between two values."""
    least = (high - low) / max(most, 1)
    step = min(step for step in 10 ** np.floor(np.log10(least)) * np.array([1, 2, 5, 10]) if step >= least)
    return np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step
