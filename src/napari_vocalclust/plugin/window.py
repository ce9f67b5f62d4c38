"""The workbench: our docks around one napari viewer, and the ways to open it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import napari
from napari.qt import QtViewer
from napari.viewer import Viewer
from qtpy.QtCore import QEvent, QObject, Qt, QTimer
from qtpy.QtWidgets import QApplication, QDockWidget, QMainWindow, QSizePolicy, QTabWidget, QWidget

from napari_vocalclust.plugin.controller import Controller
from napari_vocalclust.plugin.layers.data import ROLE
from napari_vocalclust.plugin.widgets.bouts import BoutsView
from napari_vocalclust.plugin.widgets.clusters import ClusterTable
from napari_vocalclust.plugin.widgets.compare import CompareStep
from napari_vocalclust.plugin.widgets.controls import Actions, fill, is_typing
from napari_vocalclust.plugin.widgets.gallery import Gallery
from napari_vocalclust.plugin.widgets.panel import Panel
from napari_vocalclust.plugin.widgets.spectrogram import SpectrogramView
from napari_vocalclust.plugin.widgets.step import Step
from napari_vocalclust.plugin.widgets.steps import BlobStep, ClusterStep, SegmentStep
from napari_vocalclust.plugin.widgets.toast import Toast
from napari_vocalclust.plugin.widgets.toolbar import Prompt, Toolbar

PANEL_PX, GALLERY_PX, CLUSTERS_PX, SPECTROGRAM_PX = 300, 400, 200, 230
"""They leave a square of about 500 for the embedding on a screen of 1440 by 900."""
AUDIT_SHARE = 0.45
"""Of the window's height, which the spectrogram takes during an audit."""
LEAST_WINDOW_PX = 1400, 820


class Workbench(QObject):
    """There is one for each viewer, and it lives as long as the viewer's window."""

    @classmethod
    def of(cls, viewer: Viewer) -> "Workbench":
        viewer = getattr(viewer, "__wrapped__", viewer)  # widgets are handed a proxy
        qt_viewer = next(qt_viewer for qt_viewer in _qt_viewers() if qt_viewer.viewer is viewer)
        return qt_viewer.window().findChild(cls) or cls(qt_viewer)

    def __init__(self, qt_viewer: QtViewer) -> None:
        super().__init__(qt_viewer.window())
        self.viewer, self.canvas = qt_viewer.viewer, qt_viewer.canvas.native
        self.controller = controller = Controller(self.viewer)
        self.actions = Actions(controller, self.main)
        self.panel = Panel(controller, self.actions)
        self.gallery, self.clusters = Gallery(controller, self.actions), ClusterTable(controller, self.actions)
        self.spectrogram = SpectrogramView(controller, self.actions)
        self.bouts = BoutsView(controller, self.actions, self.main.centralWidget(), self.canvas)
        self.toolbar, self.prompt = Toolbar(controller, self.actions, self.canvas), Prompt(controller, self.canvas)
        self.main.addToolBar(self.toolbar)
        self.menu = self.panel.menu(self.main)
        self.main.menuBar().insertMenu(self.viewer.window.help_menu.menuAction(), self.menu)
        self.toast = Toast(controller, self.main, self.panel, [self.gallery.pictures, self.spectrogram, self.canvas])
        self._settle = QTimer(self, singleShot=True, interval=0)
        self._settle.timeout.connect(self._settle_layers)
        self._lent = QTimer(self, singleShot=True, interval=0)
        self._lent.timeout.connect(self._show_around_panel)
        self._is_new = False
        self._height_before_audit = 0
        controller.review.changed.connect(self._make_room_for_audit)
        self._title = self.viewer.title
        controller.session.opened.connect(self._on_opened)
        controller.session.selected.connect(self._leave_text_field)
        self.viewer.layers.events.inserted.connect(self._settle_soon)
        self.destroyed.connect(controller.close)
        self.main.installEventFilter(self)
        for layer in list(self.viewer.layers):
            controller.adopt(layer)

    @property
    def main(self) -> QMainWindow:
        return self.parent()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """A program may end without ever destroying its window."""
        if event.type() == QEvent.Type.Close:
            self.controller.review.keep_guesses()
        return False

    def show(self) -> None:
        """Dock the views that are not docked. The panel becomes a tab in front of napari's layer list."""
        window = self.viewer.window
        views: dict[str, tuple[QWidget, str]] = {
            "Vocalclust": (self.panel, "left"),
            "Gallery": (self.gallery, "right"),
            "Clusters": (self.clusters, "right"),
            "Spectrogram": (self.spectrogram, "bottom"),
        }
        new = [(name, view, area) for name, (view, area) in views.items() if _dock_of(view) is None]
        for name, view, area in new:
            window.add_dock_widget(view, name=name, area=area, add_vertical_stretch=False)
            view.show()
        if new:
            self._arrange()
        for view, _ in views.values():
            _dock_of(view).show()
        _dock_of(self.panel).raise_()
        self.toolbar.show()

    def lend_panel(self) -> Panel:
        """Give up the panel's dock, for the one that napari is about to make."""
        if (dock := _dock_of(self.panel)) is not None:
            self.viewer.window.remove_dock_widget(dock)
        self._lent.start()
        return self.panel

    def _show_around_panel(self) -> None:
        self.show()
        self._arrange()

    def _arrange(self) -> None:
        main, views = self.main, (self.panel, self.gallery, self.clusters, self.spectrogram)
        panel, gallery, clusters, spectrogram = map(_dock_of, views)
        left = Qt.DockWidgetArea.LeftDockWidgetArea
        main.setCorner(Qt.Corner.BottomLeftCorner, left)
        main.setTabPosition(left, QTabWidget.TabPosition.North)
        for dock in main.findChildren(QDockWidget):
            if dock is not panel and main.dockWidgetArea(dock) == left and not dock.isHidden():
                main.removeDockWidget(dock)  # Qt would leave one that is a tab already where it is
                main.tabifyDockWidget(panel, dock)
                dock.show()
        spectrogram.topLevelChanged.connect(self._dock_again, Qt.ConnectionType.QueuedConnection)
        spectrogram.setFeatures(spectrogram.features() & ~QDockWidget.DockWidgetFeature.DockWidgetMovable)
        main.splitDockWidget(gallery, clusters, Qt.Orientation.Horizontal)
        room = main.screen().availableSize()
        main.resize(main.size().expandedTo(room.boundedTo(type(room)(*LEAST_WINDOW_PX))))
        main.resizeDocks([panel, gallery, clusters], [PANEL_PX, GALLERY_PX, CLUSTERS_PX], Qt.Orientation.Horizontal)
        main.resizeDocks([spectrogram], [SPECTROGRAM_PX], Qt.Orientation.Vertical)
        self._is_new = True
        self._settle_soon()

    def _make_room_for_audit(self) -> None:
        dock, before = _dock_of(self.spectrogram), self._height_before_audit
        if dock is not None and self.controller.review.is_auditing != bool(before):
            self._height_before_audit = 0 if before else dock.height()
            height = before or max(dock.height(), round(AUDIT_SHARE * self.main.height()))
            self.main.resizeDocks([dock], [height], Qt.Orientation.Vertical)

    def _dock_again(self) -> None:
        """A napari canvas goes black in a window of its own."""
        if (dock := _dock_of(self.spectrogram)) is not None and dock.isFloating():
            dock.setFloating(False)
            self.controller.session.messages.say("The spectrogram cannot float. Drag its upper edge to make it larger.")

    def _on_opened(self) -> None:
        session = self.controller.session
        if session.recordings:
            self.show()
            self.canvas.setFocus()
            self._settle_soon()
        name = f"{session.project.path.name}{' (read-only)' * session.read_only} – " if session.has_project else ""
        self.viewer.title = name + self._title

    def _settle_soon(self) -> None:
        self._settle.start()

    def _settle_layers(self) -> None:
        """What has to wait until napari has added the layers and Qt has laid out the docks."""
        self.controller.settle_dropped_layers()
        if not self.controller.session.has_project:
            self.controller.fit()
        if self._is_new:
            self._is_new = False
            _dock_of(self.panel).raise_()
            self.controller.fit()

    def _leave_text_field(self) -> None:
        """After a click on a view that takes no focus, the next key is a command."""
        if is_typing():
            self.prompt.hide()
            self.canvas.setFocus()


def await_layers() -> None:
    """A reader cannot know which viewer its layers are for, so each gets ready to open a workbench for them."""
    for qt_viewer in _qt_viewers():
        qt_viewer.viewer.layers.events.inserted.connect(_open_workbench, position="last")


def _open_workbench(event: Any) -> None:
    if ROLE in event.value.metadata:
        for qt_viewer in _qt_viewers():
            if event.value in qt_viewer.viewer.layers and qt_viewer.window().findChild(Workbench) is None:
                Workbench(qt_viewer).show()


def _qt_viewers() -> Iterator[QtViewer]:
    for window in QApplication.topLevelWidgets():
        if isinstance(window, QMainWindow):
            yield from (found for found in window.findChildren(QtViewer) if isinstance(found.viewer, Viewer))


def _dock_of(view: QWidget) -> QDockWidget:
    """None if the user has closed it."""
    parent = view.parentWidget()
    while parent is not None and not isinstance(parent, QDockWidget):
        parent = parent.parentWidget()
    return parent


def launch(path: Path | None) -> None:
    """Show a project, a folder, a recording or nothing yet, and return when the window is closed."""
    workbench = open_window(path)
    workbench.main.showMaximized()
    napari.run()


def open_window(path: Path | None) -> Workbench:
    viewer = napari.Viewer(title="Vocalclust", show_welcome_screen=False)
    workbench = Workbench.of(viewer)
    workbench.show()
    if path is not None:
        workbench.controller.do(workbench.controller.files.open, path)
    return workbench


class WorkbenchWidget(QWidget):
    """Holds the workbench's panel, in the dock that napari makes for a menu entry."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.workbench = Workbench.of(napari_viewer)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        fill(self, self.workbench.lend_panel())
        self.workbench.panel.show()


class _Alone(Step):
    """A step in a dock of its own. It shares the panel's session."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        workbench = Workbench.of(napari_viewer)
        workbench.show()
        super().__init__(workbench.controller, workbench.actions)


class SegmentationWidget(_Alone, SegmentStep):
    pass


class ClusteringWidget(_Alone, ClusterStep):
    pass


class BlobWidget(_Alone, BlobStep):
    pass


class CompareWidget(_Alone, CompareStep):
    pass
