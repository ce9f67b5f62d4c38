"""The panel: Open and Run at the top, then the steps, one unfolded at a time, and the status at the bottom."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from qtpy.QtCore import Qt, QTimer
from qtpy.QtGui import QDragEnterEvent, QDropEvent
from qtpy.QtWidgets import (
    QFileDialog,
    QProgressBar,
    QProgressDialog,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from napari_vocalclust.plugin.controller import Controller
from napari_vocalclust.plugin.layers.data import ACCENT
from napari_vocalclust.plugin.messages import spoken_time
from napari_vocalclust.plugin.session import Session
from napari_vocalclust.plugin.widgets import steps
from napari_vocalclust.plugin.widgets.columns import ColumnsDialog
from napari_vocalclust.plugin.widgets.compare import CompareStep
from napari_vocalclust.plugin.widgets.controls import (
    PROMINENT,
    Actions,
    PlainLabel,
    breakable,
    button,
    fill,
    row,
    tooltip,
)
from napari_vocalclust.plugin.widgets.findings import FindingsStep
from napari_vocalclust.project.database import SUFFIX
from napari_vocalclust.workflow.worker import Working

STEPS: dict[str, type[steps.Step]] = {
    "Recordings": steps.RecordingsStep,
    "Segment": steps.SegmentStep,
    "Cluster": steps.ClusterStep,
    "Blobs": steps.BlobStep,
    "Label": steps.LabelStep,
    "Proofread": steps.ProofreadStep,
    "Compare": CompareStep,
    "Findings": FindingsStep,
    "Export": steps.ExportStep,
}
"""Each is built when it is first unfolded."""
WITHOUT_PROJECT = ("Recordings", "Segment", "Cluster")

POLL_MS = 40
PATIENCE_MS = 500
"""Work in the window's own process gets a dialog once it has taken this long."""
MOST_LETTERS = 420
ERROR_COLOR = "#f0512e"


class Panel(QWidget):
    def __init__(self, controller: Controller, actions: Actions) -> None:
        super().__init__()
        self._controller, self._actions = controller, actions
        self.setAcceptDrops(True)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.steps: dict[str, steps.Step] = {}
        self.unfolded = ""
        self._shown: object = ()
        self.open_folder = button("Open folder…", self._open_folder, "Recordings, also those in folders below it")
        self.open_project = button("Open project…", self._open_project, "Go on with earlier work")
        self.run = button(
            "Run", partial(controller.do, controller.files.run), "Find the vocalizations, and sort them into clusters"
        )
        self.run.setStyleSheet(PROMINENT)
        self.status = StatusArea(controller.session)
        self.headers: dict[str, QPushButton] = {}
        self._areas: dict[str, QScrollArea] = {}
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(4, 4, 4, 4)
        self._layout.setSpacing(2)
        self._layout.addWidget(row(self.open_folder, self.open_project, self.run))
        self._layout.addSpacing(4)
        for title in STEPS:
            self.headers[title] = button("", partial(self.unfold, title))
            self.headers[title].setStyleSheet("text-align: left; font-weight: bold; padding: 3px")
            self._areas[title] = area = QScrollArea(widgetResizable=True)
            area.setFrameShape(QScrollArea.Shape.NoFrame)
            area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
            self._layout.addWidget(self.headers[title])
            self._layout.addWidget(area, 1)
        self._layout.addWidget(self.status)
        controller.session.opened.connect(self._on_opened)
        controller.session.jobs.changed.connect(self._enable)
        controller.files.folder_wanted.connect(self._find_audio)
        controller.files.columns_wanted.connect(lambda *asked: ColumnsDialog(self, *asked).open())
        controller.files.export_wanted.connect(self._unfold_export)
        self._on_opened()

    def unfold(self, title: str) -> steps.Step:
        if title not in self.steps:
            self.steps[title] = STEPS[title](self._controller, self._actions)
            self._areas[title].setWidget(self.steps[title].native)
        self.unfolded = title
        for other, header in self.headers.items():
            header.setText(f"{'▾' if other == title else '▸'} {other}")
            self._areas[other].setVisible(other == title)
        return self.steps[title]

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(event.mimeData().hasUrls())

    def dropEvent(self, event: QDropEvent) -> None:
        for url in event.mimeData().urls():
            if url.isLocalFile():
                self._controller.do(self._controller.files.drop, Path(url.toLocalFile()))

    def _unfold_export(self) -> None:
        self.unfold("Export")

    def _on_opened(self) -> None:
        session = self._controller.session
        if (shown := session.project if session.has_project else None) is not self._shown:
            self._shown = shown
            self.unfold("Proofread" if session.has_project else "Recordings")
        self._enable()

    def _enable(self) -> None:
        session = self._controller.session
        self.run.setVisible(not session.has_project)
        self.run.setEnabled(bool(session.audio) and not session.jobs.busy)
        for title, header in self.headers.items():
            header.setEnabled(session.has_project or title in WITHOUT_PROJECT)
            header.setToolTip("" if header.isEnabled() else "Open a folder and press Run first")

    def _open_folder(self) -> None:
        self._controller.session.jobs.worker.start()  # while the user looks for the folder
        if folder := QFileDialog.getExistingDirectory(self, "Open a folder of recordings"):
            self._controller.do(self._controller.files.open, Path(folder))

    def _open_project(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Open a project", filter=f"Projects (*{SUFFIX})")[0]:
            self._controller.do(self._controller.files.open, Path(path))

    def _find_audio(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "The folder that the recordings are in now"):
            self._controller.do(self._controller.files.find_audio, Path(folder))


class StatusArea(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._jobs, self._searches, self._messages = session.jobs, session.searches, session.messages
        self.message, self.step, self.bar = PlainLabel(), PlainLabel(), QProgressBar(textVisible=False)
        self.message.setMinimumHeight(2 * self.fontMetrics().height() + 6)
        self.cancel = button("Cancel", self._cancel)
        self._progress = fill(QWidget(), self.step, row(self.bar, self.cancel, stretch=self.bar))
        self._notices = fill(QWidget())
        self._dialog: QProgressDialog | None = None
        fill(self, self._notices, self._progress, self.message)
        self._timer = QTimer(self, interval=POLL_MS)
        self._timer.timeout.connect(self._jobs.poll)
        self._search_timer = QTimer(self, interval=POLL_MS)
        self._search_timer.timeout.connect(self._searches.poll)
        self._searches.changed.connect(self._follow_searches)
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

    def _follow_searches(self) -> None:
        (self._search_timer.start if self._searches.busy else self._search_timer.stop)()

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
            offers = [button(notice.button, partial(self._take_up, topic, notice.action))] if notice.action else []
            body, close = fill(QWidget(), label, *offers), button("×", partial(self._messages.dismiss, topic))
            close.setFixedWidth(22)
            layout.addWidget(row(body, close, stretch=body))

    def _take_up(self, topic: str, action: Callable[[], object]) -> None:
        self._messages.dismiss(topic)
        with self._messages.reporting():
            action()


def _set_progress(bar: QProgressBar | QProgressDialog, progress: Working) -> None:
    bar.setMaximum(1000 if progress.total else 0)
    bar.setValue(1000 * progress.done // max(progress.total, 1))


def _set_text(label: PlainLabel, text: str) -> None:
    label.setText(breakable(text[:MOST_LETTERS]) + "…" * (len(text) > MOST_LETTERS))
    label.setToolTip(tooltip(text[: 10 * MOST_LETTERS]))
