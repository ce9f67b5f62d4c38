"""The panel: Open and Run at the top, then the steps, one unfolded at a time, and the news at the bottom."""

from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from qtpy.QtCore import Qt
from qtpy.QtGui import QDragEnterEvent, QDropEvent
from qtpy.QtWidgets import QFileDialog, QPushButton, QScrollArea, QSizePolicy, QVBoxLayout, QWidget

from napari_vocalclust.plugin.bench import Bench
from napari_vocalclust.plugin.layers.data import ACCENT
from napari_vocalclust.plugin.steps.base import Step
from napari_vocalclust.plugin.views.actions import Actions
from napari_vocalclust.plugin.views.news import News
from napari_vocalclust.plugin.views.text import button, row
from napari_vocalclust.project.database import SUFFIX

STEPS = {
    "Recordings": "recordings:RecordingsStep",
    "Segment": "segment:SegmentStep",
    "Cluster": "cluster:ClusterStep",
    "Blobs": "blobs:BlobStep",
    "Label": "label:LabelStep",
    "Proofread": "proofread:ProofreadStep",
    "Compare": "compare:CompareStep",
    "Export": "export:ExportStep",
}
"""Each is built when it is first unfolded."""
WITHOUT_PROJECT = ("Recordings", "Segment", "Cluster")


class Panel(QWidget):
    def __init__(self, bench: Bench, actions: Actions) -> None:
        super().__init__()
        self._bench, self._actions = bench, actions
        self.setAcceptDrops(True)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.steps: dict[str, Step] = {}
        self.unfolded = ""
        self._shown: object = ()
        self.open_folder = button("Open folder…", self._open_folder, "Recordings, also those in folders below it")
        self.open_project = button("Open project…", self._open_project, "Go on with earlier work")
        self.run = button("Run", partial(bench.do, "files.run"), "Find the vocalizations, and sort them into clusters")
        self.run.setStyleSheet(f"QPushButton:enabled {{ background: {ACCENT}; color: white; font-weight: bold; }}")
        self.news = News(bench.session)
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
        self._layout.addWidget(self.news)
        bench.session.opened.connect(self._on_opened)
        bench.session.jobs.changed.connect(self._enable)
        bench.files.folder_wanted.connect(self._find_audio)
        self._on_opened()

    def unfold(self, title: str) -> Step:
        if title not in self.steps:
            self.steps[title] = resolve_name(f"napari_vocalclust.plugin.steps.{STEPS[title]}")(
                self._bench, self._actions
            )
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
                self._bench.do("files.drop", Path(url.toLocalFile()))

    def _on_opened(self) -> None:
        session = self._bench.session
        if (shown := session.project if session.has_project else None) is not self._shown:
            self._shown = shown
            self.unfold("Proofread" if session.has_project else "Recordings")
        self._enable()

    def _enable(self) -> None:
        session = self._bench.session
        self.run.setVisible(not session.has_project)
        self.run.setEnabled(bool(session.audio) and not session.jobs.busy)
        for title, header in self.headers.items():
            header.setEnabled(session.has_project or title in WITHOUT_PROJECT)
            header.setToolTip("" if header.isEnabled() else "Open a folder and press Run first")

    def _open_folder(self) -> None:
        self._bench.session.jobs.worker.start()  # while the user looks for the folder
        if folder := QFileDialog.getExistingDirectory(self, "Open a folder of recordings"):
            self._bench.do("files.open", Path(folder))

    def _open_project(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Open a project", filter=f"Projects (*{SUFFIX})")[0]:
            self._bench.do("files.open", Path(path))

    def _find_audio(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "The folder that the recordings are in now"):
            self._bench.do("files.find_audio", Path(folder))
