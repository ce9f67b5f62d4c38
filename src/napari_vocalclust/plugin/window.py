"""The workbench: our docks around one napari viewer, and the ways to open it."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import napari
from napari.layers import Layer
from napari.qt import QtViewer
from napari.viewer import Viewer
from qtpy.QtCore import QEvent, QObject, QSize, Qt, QTimer
from qtpy.QtWidgets import QApplication, QDockWidget, QMainWindow, QMenu, QSizePolicy, QTabWidget, QWidget

from napari_vocalclust.plugin.controller import PAGED, Controller
from napari_vocalclust.plugin.layers.data import ROLE
from napari_vocalclust.plugin.widgets.bouts import BoutsView
from napari_vocalclust.plugin.widgets.clusters import ClusterTable
from napari_vocalclust.plugin.widgets.compare import CompareStep
from napari_vocalclust.plugin.widgets.controls import Actions, PlainLabel, button, fill, is_typing, row
from napari_vocalclust.plugin.widgets.gallery import Gallery
from napari_vocalclust.plugin.widgets.panel import Panel
from napari_vocalclust.plugin.widgets.spectrogram import SpectrogramView, keep_to_own_context
from napari_vocalclust.plugin.widgets.step import Step
from napari_vocalclust.plugin.widgets.steps import BlobStep, ClusterStep, SegmentStep
from napari_vocalclust.plugin.widgets.toast import Toast
from napari_vocalclust.plugin.widgets.toolbar import Prompt, Toolbar
from napari_vocalclust.plugin.writers import offer_ours_first

PANEL, GALLERY, CLUSTERS, SPECTROGRAM = "Vocalclust", "Gallery", "Clusters", "Spectrogram"
AREAS = {PANEL: "left", GALLERY: "right", CLUSTERS: "right", SPECTROGRAM: "bottom"}
PANEL_PX, CLUSTERS_PX = 300, 190
GALLERY_SHARE = 0.5
"""Of the width that the panel and the clusters leave. The embedding has the rest."""
SPECTROGRAM_SHARE, AUDIT_SHARE, LISTENING_SHARE = 0.33, 0.45, 0.6
"""Of the window's height: as a rule, during an audit, and before there is an embedding."""
TALL_PX, LAYER_LIST_PX = 950, 400
"""A window this tall has room for napari's layer list below the panel."""
BARS_PX = 110
"""The height of the menus, the toolbar, the tabs and the status bar."""
FEATURES_MS = 300


class Workbench(QObject):
    """There is one for each viewer, and it lives as long as the viewer's window."""

    @classmethod
    def of(cls, viewer: Viewer) -> Workbench:
        viewer = getattr(viewer, "__wrapped__", viewer)  # widgets are handed a proxy
        qt_viewer = next(qt_viewer for qt_viewer in _qt_viewers() if qt_viewer.viewer is viewer)
        return qt_viewer.window().findChild(cls) or cls(qt_viewer)

    def __init__(self, qt_viewer: QtViewer) -> None:
        super().__init__(qt_viewer.window())
        self.viewer, self.canvas = qt_viewer.viewer, qt_viewer.canvas.native
        keep_to_own_context(qt_viewer)
        self.controller = controller = Controller(self.viewer)
        self.actions = Actions(controller, self.main)
        self.panel = Panel(controller, self.actions)
        self.gallery, self.clusters = Gallery(controller, self.actions), ClusterTable(controller, self.actions)
        self.spectrogram = SpectrogramView(controller, self.actions)
        self.bouts = BoutsView(controller, self.actions, self.main.centralWidget(), self.canvas)
        self.toolbar, self.prompt = Toolbar(controller, self.actions, self.canvas), Prompt(controller, self.canvas)
        self.main.addToolBar(self.toolbar)
        self.toolbar.hide()
        self.views: dict[str, QWidget] = dict(
            zip(AREAS, (self.panel, self.gallery, self.clusters, self.spectrogram), strict=True)
        )
        self.steps: list[Step] = []
        """Those that have docks of their own, the newest first."""
        self.views_menu = QMenu("Views", self.main)
        for name in self.views:
            self.views_menu.addAction(name).triggered.connect(partial(self._reopen, name))
        self.views_menu.addAction("Toolbar").triggered.connect(self.toolbar.show)
        self.views_menu.addSeparator()
        self.views_menu.addAction("Arrange all").triggered.connect(self.arrange)
        self.menu = self.panel.menu(self.main)
        self.menu.addMenu(self.views_menu)
        self.main.menuBar().insertMenu(self.viewer.window.help_menu.menuAction(), self.menu)
        self.toast = Toast(controller, self.main, self.panel, [self.gallery, self.spectrogram, self.canvas])
        self._settle, self._lent = self._timer(self._settle_layers), self._timer(self.arrange)
        self._resized = self._timer(self._refit)
        self._features = QTimer(self, interval=FEATURES_MS)
        self._features.timeout.connect(controller.take_feature_edits)
        self._share, self._is_arranged_anew = 0.0, False
        self._source: object = None
        self._size: QSize | None = None
        """The window's, while docks come and go. Qt enlarges it to hold them all at once."""
        self._title = self.viewer.title
        controller.review.changed.connect(self._size_spectrogram)
        controller.session.opened.connect(self._on_opened)
        controller.session.selected.connect(self._leave_text_field)
        self.viewer.layers.events.inserted.connect(self._on_inserted, position="last")
        self.viewer.layers.selection.events.active.connect(self._on_active)
        self.destroyed.connect(controller.close)
        self.main.installEventFilter(self)
        self.canvas.installEventFilter(self)
        offer_ours_first()
        for layer in list(self.viewer.layers):
            self._leave_to_dock(layer)
            controller.adopt(layer)

    def _timer(self, slot: Callable[[], object]) -> QTimer:
        timer = QTimer(self, singleShot=True, interval=0)
        timer.timeout.connect(slot)
        return timer

    @property
    def main(self) -> QMainWindow:
        return self.parent()

    @property
    def _qt_viewer(self) -> QtViewer:
        return self.main.centralWidget().findChild(QtViewer)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Close:  # a program may end without ever destroying its window
            self.controller.session.save_wanted.emit()
        elif event.type() == QEvent.Type.Resize and watched is self.canvas:
            self._resized.start()
        return False

    # Docks

    def show(self) -> None:
        """Dock the views that are not docked."""
        if not all(map(_dock_of, self.views.values())):
            self.arrange()

    def arrange(self) -> None:
        """Put every view in its place. napari's layer list and controls join the panel; no other dock moves."""
        main = self.main
        left, layer_list = Qt.DockWidgetArea.LeftDockWidgetArea, self._qt_viewer.dockLayerList
        size, self._size = self._size or main.size(), None
        beside = *(_dock_of(step.native) for step in self.steps), layer_list, self._qt_viewer.dockLayerControls
        moved = [dock for dock in beside if dock and main.dockWidgetArea(dock) == left]
        moved = [dock for dock in moved if not (dock.isHidden() or dock.isFloating())]
        for dock in moved:
            main.removeDockWidget(dock)  # Qt would leave one that is a tab already where it is
        panel, gallery, clusters, _ = map(self._dock, self.views)
        main.setCorner(Qt.Corner.BottomLeftCorner, left)
        main.setTabPosition(left, QTabWidget.TabPosition.North)
        for dock in moved:
            if dock is layer_list and size.height() >= TALL_PX:
                main.addDockWidget(left, dock)
            else:
                main.tabifyDockWidget(panel, dock)
            dock.show()
        main.splitDockWidget(gallery, clusters, Qt.Orientation.Horizontal)
        self.toolbar.show()
        main.layout().activate()
        main.resize(size)
        self._share, self._is_arranged_anew = 0, True
        self._settle.start()

    def lend_panel(self) -> Panel:
        """Give up the panel's dock, for the one that napari is about to make."""
        if (dock := _dock_of(self.panel)) is not None:
            self.viewer.window.remove_dock_widget(dock)
        self._size = self.main.size()
        self._lent.start()
        return self.panel

    def put_in_front(self, step: Step) -> None:
        """As a tab beside the panel, if they share a side."""
        dock, panel = _dock_of(step.native), _dock_of(self.panel)
        if dock is not None:
            if panel is not None and self.main.dockWidgetArea(dock) == self.main.dockWidgetArea(panel):
                self.main.removeDockWidget(dock)
                self.main.tabifyDockWidget(panel, dock)
                dock.show()
            dock.toggleViewAction().toggled.connect(dock.raise_, Qt.ConnectionType.QueuedConnection)
            QTimer.singleShot(0, dock.raise_)

    def _dock(self, name: str) -> QDockWidget:
        view = self.views[name]
        if (dock := _dock_of(view)) is None:
            dock = self.viewer.window.add_dock_widget(view, name=name, area=AREAS[name], add_vertical_stretch=False)
            view.show()
            if name == SPECTROGRAM:
                dock.topLevelChanged.connect(self._dock_again, Qt.ConnectionType.QueuedConnection)
                dock.setFeatures(dock.features() & ~QDockWidget.DockWidgetFeature.DockWidgetMovable)
        dock.show()
        return dock

    def _reopen(self, name: str, checked: bool = False) -> None:
        if _dock_of(self.views[name]) is None:
            closed = [other for other, view in self.views.items() if other != name and not _is_open(view)]
            self.arrange()
            for other in closed:
                _dock_of(self.views[other]).hide()
        self._dock(name).raise_()

    def _raise_front(self) -> None:
        if front := _dock_of(next((step.native for step in self.steps if _is_open(step.native)), self.panel)):
            front.raise_()

    def _size_docks(self) -> None:
        gallery = round(GALLERY_SHARE * (self.main.width() - PANEL_PX - CLUSTERS_PX))
        docks = [_dock_of(view) for view in (self.panel, self.gallery, self.clusters)]
        if all(docks):
            self.main.resizeDocks(docks, [PANEL_PX, gallery, CLUSTERS_PX], Qt.Orientation.Horizontal)
            if self.main.height() >= TALL_PX:
                heights = [self.main.height() - LAYER_LIST_PX - BARS_PX, LAYER_LIST_PX]
                self.main.resizeDocks([docks[0], self._qt_viewer.dockLayerList], heights, Qt.Orientation.Vertical)

    def _size_spectrogram(self) -> None:
        session = self.controller.session
        share = AUDIT_SHARE if self.controller.review.is_auditing else SPECTROGRAM_SHARE
        share = LISTENING_SHARE if session.recordings and not session.has_project else share
        if (dock := _dock_of(self.spectrogram)) is not None and share != self._share:
            self._share = share
            self.main.resizeDocks([dock], [round(share * self.main.height())], Qt.Orientation.Vertical)

    def _dock_again(self) -> None:
        """A napari canvas goes black in a window of its own."""
        if (dock := _dock_of(self.spectrogram)) is not None and dock.isFloating():
            dock.setFloating(False)
            self.controller.session.messages.say("The spectrogram cannot float. Drag its upper edge to make it larger.")

    def _on_opened(self) -> None:
        session = self.controller.session
        source = session.project if session.has_project else session.recordings
        if session.recordings:
            if source is not self._source:
                self.show()
                for name in self.views:
                    self._dock(name)
                self._raise_front()
            self.canvas.setFocus()
            self._settle.start()
        self._source = source
        (self._features.start if session.has_project else self._features.stop)()
        name = f"{session.project.path.name}{' (read-only)' * session.read_only} – " if session.has_project else ""
        self.viewer.title = name + self._title

    # Layers

    def _on_inserted(self, event: Any) -> None:
        self._leave_to_dock(event.value)
        self._settle.start()

    def _leave_to_dock(self, layer: Layer) -> None:
        """The spectrogram's layers are in the list, but only the dock's canvas draws them."""
        if layer.metadata.get(ROLE) in PAGED and (visual := self._qt_viewer.layer_to_visual.get(layer)) is not None:
            visual.close()
            visual.node.visible = False

    def _on_active(self) -> None:
        active = self.viewer.layers.selection.active
        if active is not None and active.metadata.get(ROLE) in PAGED and self._source and not self._settle.isActive():
            self._reopen(SPECTROGRAM)

    def _settle_layers(self) -> None:
        """What has to wait until napari has added the layers and Qt has laid out the docks."""
        controller = self.controller
        if controller.session.jobs.is_held:  # a dropped file is being imported, and its layer is not yet in place
            self._settle.start()
            return
        controller.settle_dropped_layers()
        self._settle.stop()
        if controller.shows_recording:
            controller.fit()
            if controller.session.recordings:  # the canvas has their picture, under an annotation file's rectangles
                for dock in filter(None, map(_dock_of, (self.spectrogram, self.gallery, self.clusters))):
                    dock.hide()
        if self._is_arranged_anew:
            self._is_arranged_anew = False
            self._size_docks()
            self._raise_front()
        self._size_spectrogram()

    def _refit(self) -> None:
        if self.controller.embedding is not None:
            self.controller.embedding.refit()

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


def _is_open(view: QWidget) -> bool:
    return (dock := _dock_of(view)) is not None and not dock.isHidden()


def launch(path: Path | None) -> None:
    """Show a project, a folder, a recording or nothing yet, and return when the window is closed."""
    open_window(path, maximized=True)
    napari.run()


def open_window(path: Path | None, maximized: bool = False) -> Workbench:
    viewer = napari.Viewer(title="Vocalclust", show_welcome_screen=False)
    workbench = Workbench.of(viewer)
    if maximized:  # the docks are arranged for the size that it is about to have
        workbench.main.resize(workbench.main.screen().availableSize())
        workbench.main.showMaximized()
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
        super().__init__(workbench.controller, workbench.actions)
        panel, self._job = workbench.panel, PlainLabel()
        self._openers = row(*(button(own.text(), own.click) for own in (panel.open_folder, panel.open_project)))
        self._progress = row(self._job, button("Cancel", panel.status.cancel.click), stretch=self._job)
        self.native.layout().insertWidget(0, fill(QWidget(), self._openers, self._progress))
        for signal in (self.session.opened, self.session.jobs.changed):
            signal.connect(self._stand_in_for_panel)
        self._stand_in_for_panel()
        workbench.steps.insert(0, self)
        QTimer.singleShot(0, partial(workbench.put_in_front, self))

    def _stand_in_for_panel(self) -> None:
        self._progress.setVisible(self.session.jobs.busy)
        self._job.setText(f"{self.session.jobs.progress.step}…")
        self._openers.setVisible(not self.session.recordings)


class SegmentationWidget(_Alone, SegmentStep):
    pass


class ClusteringWidget(_Alone, ClusterStep):
    pass


class BlobWidget(_Alone, BlobStep):
    pass


class CompareWidget(_Alone, CompareStep):
    pass
