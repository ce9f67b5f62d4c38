"""The panel: the steps as tabs, Open and Run, the notices, the present step, and the progress of a job."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from qtpy.QtCore import QEventLoop, Qt, QTimer
from qtpy.QtGui import QDragEnterEvent, QDropEvent
from qtpy.QtWidgets import (
    QApplication,
    QFileDialog,
    QGridLayout,
    QMenu,
    QProgressBar,
    QProgressDialog,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QWidget,
)

from napari_vocalclust.common.worker import Working
from napari_vocalclust.plugin.controller import Controller
from napari_vocalclust.plugin.layers.data import ACCENT
from napari_vocalclust.plugin.messages import spoken_time
from napari_vocalclust.plugin.session import Session
from napari_vocalclust.plugin.widgets import steps
from napari_vocalclust.plugin.widgets.columns import ColumnsDialog
from napari_vocalclust.plugin.widgets.compare import CompareStep
from napari_vocalclust.plugin.widgets.controls import (
    POLL_MS,
    PROMINENT,
    Actions,
    PlainLabel,
    breakable,
    button,
    clear,
    fill,
    row,
    tooltip,
)
from napari_vocalclust.plugin.widgets.findings import FindingsStep
from napari_vocalclust.project.database import SUFFIX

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

PATIENCE_S = 0.2
"""Work in the window's own process gets a dialog once it has taken this long."""
MOST_LETTERS = 420
ARROW_PX = 20
"""napari's style leaves no room for the arrow of a submenu."""
TABS_ACROSS = 3
TAB_STYLE = f"""
QPushButton {{ background: transparent; border-radius: 0; border-bottom: 2px solid transparent; padding: 3px 0; }}
QPushButton:hover {{ background: rgba(128, 138, 155, 30%); }}
QPushButton:checked {{ border-bottom-color: {ACCENT}; font-weight: bold; }}
"""


class Panel(QWidget):
    def __init__(self, controller: Controller, actions: Actions) -> None:
        super().__init__()
        self._controller, self._actions = controller, actions
        self.setAcceptDrops(True)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.steps: dict[str, steps.Step] = {}
        self.unfolded = ""
        self._shown: object = ()
        self.open_folder = button("Open folder…", self.ask_folder, "Recordings, also those in folders below it")
        self.open_project = button("Open project…", self.ask_project, "Go on with earlier work")
        self.run = button(
            "Run", partial(controller.do, controller.files.run), "Find the vocalizations, and sort them into clusters"
        )
        self.run.setStyleSheet(PROMINENT)
        self.notices, self.status = Notices(controller.session), StatusArea(controller.session)
        self._opening, self._tabs = row(self.open_folder, self.open_project, self.run), QWidget()
        self.headers: dict[str, QPushButton] = {}
        self._areas: dict[str, QScrollArea] = {}
        tabs = QGridLayout(self._tabs)
        tabs.setContentsMargins(0, 0, 0, 4)
        tabs.setSpacing(0)
        fill(self, self._tabs, self._opening, self.notices, margin=4)
        for place, title in enumerate(STEPS):
            self.headers[title] = tab = button(title, partial(self.unfold, title))
            tab.setCheckable(True)
            tab.setStyleSheet(TAB_STYLE)
            tab.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            tabs.addWidget(tab, *divmod(place, TABS_ACROSS))
            self._areas[title] = area = QScrollArea(widgetResizable=True)
            area.setFrameShape(QScrollArea.Shape.NoFrame)
            area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
            self.layout().addWidget(area, 1)
        self.layout().addWidget(self.status)
        self.setMinimumWidth(270)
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
            header.setChecked(other == title)
            self._areas[other].setVisible(other == title)
        self._enable()
        return self.steps[title]

    def free_from(self) -> int:
        """The y below which the present step has nothing."""
        step = self.steps[self.unfolded].native
        return step.mapTo(self, step.childrenRect().bottomLeft()).y()

    def menu(self, main: QWidget) -> QMenu:
        """For the menu bar: every command of the key table, under its heading."""
        menu = QMenu("V&ocalclust", main)
        menu.addAction("Open folder…", self.ask_folder)
        menu.addAction("Open project…", self.ask_project)
        menu.addSeparator()
        for title, commands in self._actions.groups.items():
            menu.addMenu(self._actions.menu(menu, [command.run for command in commands], title=title))
        menu.setMinimumWidth(menu.sizeHint().width() + ARROW_PX)
        return menu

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
        self._opening.setVisible(not session.has_project or self.unfolded == "Recordings")
        self.open_folder.setStyleSheet("" if session.recordings else PROMINENT)
        self.run.setVisible(not session.has_project)
        self.run.setEnabled(bool(session.audio) and not session.jobs.busy)
        for title, header in self.headers.items():
            header.setVisible(session.has_project or title in WITHOUT_PROJECT)

    def ask_folder(self) -> None:
        self._controller.session.jobs.worker.start()  # while the user looks for the folder
        if folder := QFileDialog.getExistingDirectory(self, "Open a folder of recordings"):
            self._controller.do(self._controller.files.open, Path(folder))

    def ask_project(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Open a project", filter=f"Projects (*{SUFFIX})")[0]:
            self._controller.do(self._controller.files.open, Path(path))

    def _find_audio(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "The folder that the recordings are in now"):
            self._controller.do(self._controller.files.find_audio, Path(folder))


class StatusArea(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._jobs, self._searches, self._messages = session.jobs, session.searches, session.messages
        self.step, self.bar = PlainLabel(), QProgressBar(textVisible=False)
        self.cancel = button("Cancel", self._cancel)
        self._progress = fill(QWidget(), self.step, row(self.bar, self.cancel, stretch=self.bar))
        self._dialog: QProgressDialog | None = None
        self._held_since: float | None = None
        fill(self, self._progress)
        self._timer = QTimer(self, interval=POLL_MS)
        self._timer.timeout.connect(self._jobs.poll)
        self._search_timer = QTimer(self, interval=POLL_MS)
        self._search_timer.timeout.connect(self._searches.poll)
        self._searches.changed.connect(self._follow_searches)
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
        """The window goes on painting, but takes no edit until the work is done."""
        if progress is None:
            if self._dialog is not None:
                had_keys = self._dialog.isActiveWindow()
                self._dialog.hide()
                if had_keys:  # not every desktop hands them back
                    self.window().activateWindow()
                self._dialog.deleteLater()
            self._dialog = self._held_since = None
            return
        self._held_since = self._held_since or time.monotonic()
        if self._dialog is None and time.monotonic() - self._held_since > PATIENCE_S:
            self._dialog = QProgressDialog(self.window(), autoReset=False, windowTitle="Vocalclust")
            self._dialog.setWindowModality(Qt.WindowModality.ApplicationModal)
            self._dialog.setMinimumWidth(320)
            self._dialog.canceled.connect(self._jobs.cancel_here)
            if not self._jobs.can_cancel_here:
                self._dialog.setCancelButtonText("")
            self._dialog.show()
        if self._dialog is not None:
            self._dialog.setLabelText(self._describe_progress())
            _set_progress(self._dialog.findChild(QProgressBar), progress)  # the dialog's own setter lets input through
        is_shielded, flags = self._dialog is not None and self._dialog.isVisible(), QEventLoop.ProcessEventsFlag
        QApplication.processEvents(flags.AllEvents if is_shielded else flags.ExcludeUserInputEvents)


class Notices(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._messages = session.messages
        fill(self)
        self._messages.noticed.connect(self._show)

    def _show(self) -> None:
        clear(layout := self.layout())
        for topic, notice in self._messages.notices.items():
            label = PlainLabel()
            _set_text(label, notice.text)
            label.setStyleSheet(f"border-left: 4px solid {ACCENT}; padding-left: 3px")
            offers = [button(notice.button, partial(self._take_up, topic, notice.action))] if notice.action else []
            body, close = fill(QWidget(), label, *offers), button("×", partial(self._messages.dismiss, topic))
            close.setFixedWidth(22)
            layout.addWidget(row(body, close, stretch=body))
            close.parentWidget().layout().setAlignment(close, Qt.AlignmentFlag.AlignTop)

    def _take_up(self, topic: str, action: Callable[[], object]) -> None:
        self._messages.dismiss(topic)
        with self._messages.reporting():
            action()


def _set_progress(bar: QProgressBar, progress: Working) -> None:
    bar.setMaximum(1000 if progress.total else 0)
    bar.setValue(1000 * progress.done // max(progress.total, 1))


def _set_text(label: PlainLabel, text: str) -> None:
    label.setText(breakable(text[:MOST_LETTERS]) + "…" * (len(text) > MOST_LETTERS))
    label.setToolTip(tooltip(text[: 10 * MOST_LETTERS]))
