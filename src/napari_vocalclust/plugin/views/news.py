"""Notices, the last message, and the progress of jobs."""

from functools import partial

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QProgressBar, QProgressDialog, QVBoxLayout, QWidget

from napari_vocalclust.plugin.layers.data import ACCENT
from napari_vocalclust.plugin.state.messages import Notice, spoken_time
from napari_vocalclust.plugin.state.session import Session
from napari_vocalclust.plugin.views.text import PlainLabel, breakable, button, column, row, tooltip
from napari_vocalclust.workflow.worker import Working

POLL_MS = 40
PATIENCE_MS = 500
"""Work in the window's own process gets a dialog once it has taken this long."""
MOST_LETTERS = 420
ERROR_COLOR = "#f0512e"


class News(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._jobs, self._messages = session.jobs, session.messages
        self.message, self.step, self.bar = PlainLabel(), PlainLabel(), QProgressBar(textVisible=False)
        self.message.setMinimumHeight(2 * self.fontMetrics().height() + 6)
        self.cancel = button("Cancel", self._cancel)
        self._progress = column(self.step, row(self.bar, self.cancel, stretch=self.bar))
        self._notices = column()
        self._dialog: QProgressDialog | None = None
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (self._notices, self._progress, self.message):
            layout.addWidget(widget)
        self._timer = QTimer(self, interval=POLL_MS)
        self._timer.timeout.connect(self._jobs.poll)
        self._messages.said.connect(self._show_message)
        self._messages.noticed.connect(self._show_notices)
        self._jobs.changed.connect(self._show_progress)
        self._jobs.held_up.connect(self._hold)
        self._show_progress()

    def _cancel(self) -> None:
        self._jobs.cancel()
        self._messages.say("Cancelled. Nothing was changed.")

    def _describe_progress(self) -> str:
        left = self._jobs.seconds_left
        return self._jobs.progress.step + ("…" if left is None else f": about {spoken_time(max(round(left), 1))} left")

    def _show_progress(self) -> None:
        self._progress.setVisible(self._jobs.busy)
        self.step.setText(self._describe_progress())
        _set_progress(self.bar, self._jobs.progress)
        if not self._jobs.busy:
            self._timer.stop()
        elif not self._timer.isActive():
            self._timer.start()

    def _hold(self, progress: Working | None) -> None:
        if progress is not None:
            if self._dialog is None:
                self._dialog = QProgressDialog(self, minimumDuration=PATIENCE_MS, autoReset=False)
                self._dialog.setWindowModality(Qt.WindowModality.ApplicationModal)
                self._dialog.canceled.connect(self._jobs.cancel_here)
            self._dialog.setLabelText(self._describe_progress())
            _set_progress(self._dialog, progress)
        elif self._dialog is not None:
            self._dialog.hide()
            self._dialog.deleteLater()
            self._dialog = None

    def _show_message(self) -> None:
        _set_text(self.message, self._messages.last)
        self.message.setStyleSheet(f"border-left: 4px solid {ERROR_COLOR}; padding-left: 3px" * self._messages.is_error)

    def _show_notices(self) -> None:
        layout = self._notices.layout()
        while (item := layout.takeAt(0)) is not None:
            item.widget().hide()
            item.widget().deleteLater()
        for topic, notice in self._messages.notices.items():
            label = PlainLabel()
            _set_text(label, notice.text)
            label.setStyleSheet(f"border-left: 4px solid {ACCENT}; padding-left: 3px")
            offers = [button(notice.button, partial(self._take_up, topic, notice))] if notice.action else []
            body, close = column(label, *offers), button("×", partial(self._messages.dismiss, topic))
            close.setFixedWidth(22)
            layout.addWidget(row(body, close, stretch=body))

    def _take_up(self, topic: str, notice: Notice) -> None:
        self._messages.dismiss(topic)
        if notice.action is not None:
            with self._messages.reporting():
                notice.action()


def _set_progress(bar: QProgressBar | QProgressDialog, progress: Working) -> None:
    bar.setMaximum(1000 if progress.total else 0)
    bar.setValue(1000 * progress.done // max(progress.total, 1))


def _set_text(label: PlainLabel, text: str) -> None:
    label.setText(breakable(text[:MOST_LETTERS]) + "…" * (len(text) > MOST_LETTERS))
    label.setToolTip(tooltip(text[: 10 * MOST_LETTERS]))
