"""The last message, over the view that the user is looking at, until they do something else."""

from collections.abc import Sequence

from qtpy.QtCore import QEvent, QObject, QPoint, QRect, Qt, QTimer
from qtpy.QtGui import QCursor
from qtpy.QtWidgets import QWidget

from napari_vocalclust.plugin.controller import Controller
from napari_vocalclust.plugin.widgets.controls import PlainLabel, breakable
from napari_vocalclust.plugin.widgets.panel import Panel

BRIEF_LETTERS, BRIEF_MS = 60, 5000
"""A brief confirmation goes by itself. The rest waits for a click or a key, as the user may have been away."""
MOST_LETTERS = 700
NARROWEST_PX, WIDEST_PX, INSET_PX = 260, 520, 8
FOOT_PX = 36
"""Left free for a view's buttons or ruler."""
STYLE = "background: {}; color: white; border: 1px solid #d0d6e0; border-radius: 4px; padding: 2px 4px"
PLAIN_COLOR, ERROR_COLOR = "#2b3a55", "#a32a12"


class Toast(PlainLabel):
    """It lies at the foot of the one of `pictures` under the mouse, or below the step if that is in the `panel`.

    The first of `pictures` is the gallery. It gets the message during its questions, and if the mouse is elsewhere.
    There one line goes in the title bar, since it would hide the answers to the next question.
    """

    def __init__(self, controller: Controller, main: QWidget, panel: Panel, pictures: Sequence[QWidget]) -> None:
        super().__init__()
        self.setParent(main)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self._controller, self._panel, self._pictures = controller, panel, pictures
        self._timer = QTimer(self, singleShot=True, interval=BRIEF_MS)
        self._timer.timeout.connect(self.hide)
        self._laid_out = QTimer(self, singleShot=True, interval=100)
        self._laid_out.timeout.connect(self._place)
        controller.session.messages.said.connect(self._say)
        self._say()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.MouseButtonPress, QEvent.Type.ShortcutOverride):
            self.hide()
        elif event.type() == QEvent.Type.Resize:
            self._laid_out.start()
        return False

    def _say(self) -> None:
        messages = self._controller.session.messages
        text, is_brief = messages.last, len(messages.last) <= BRIEF_LETTERS and not messages.is_error
        self.setText(breakable(text[:MOST_LETTERS]) + "…" * (len(text) > MOST_LETTERS))
        self.setStyleSheet(STYLE.format(ERROR_COLOR if messages.is_error else PLAIN_COLOR))
        self.setVisible(bool(text))
        (self._timer.start if is_brief else self._timer.stop)()
        self._place()
        self._laid_out.start()  # what it speaks of may yet move the views
        if (handle := self.window().windowHandle()) is not None:
            handle.installEventFilter(self)  # which gets each click and key once, before any widget does

    def _place(self) -> None:
        main = self.parentWidget()
        mouse = main.mapFromGlobal(QCursor.pos())
        areas = {
            view: QRect(main.mapFromGlobal(view.mapToGlobal(QPoint())), view.size())
            for view in (*self._pictures, self._panel)
            if view.window() is main and not view.visibleRegion().isEmpty()
        }
        mode = self._controller.review.mode
        pointed = [view for view, area in areas.items() if area.contains(mouse) and not (mode and mode.status)]
        view = next(iter(pointed or areas), None)
        area = areas.get(view, main.rect())
        wanted = self.fontMetrics().horizontalAdvance(self.text()) + 4 * INSET_PX
        width = min(wanted, WIDEST_PX, max(area.width() - 2 * INSET_PX, NARROWEST_PX))
        height = self.heightForWidth(width)
        if view is self._panel:
            top = min(area.bottom() - height, area.top() + self._panel.free_from() + INSET_PX)
        elif view is self._pictures[0] and wanted == width and area.top() > height:
            top = area.top() - height
        else:
            top = area.bottom() - height - FOOT_PX
        left = min(area.center().x() - width // 2, main.width() - width)
        self.setGeometry(max(left, 0), max(top, 0), width, height)
        self.raise_()
