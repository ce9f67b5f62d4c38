"""The entries of napari's Plugins menu. Any of them opens the workbench."""

import napari
from qtpy.QtWidgets import QSizePolicy, QVBoxLayout, QWidget

from napari_vocalclust.plugin.steps.base import Step
from napari_vocalclust.plugin.steps.blobs import BlobStep
from napari_vocalclust.plugin.steps.cluster import ClusterStep
from napari_vocalclust.plugin.steps.compare import CompareStep
from napari_vocalclust.plugin.steps.segment import SegmentStep
from napari_vocalclust.plugin.window import Workbench


class WorkbenchWidget(QWidget):
    """Holds the workbench's panel, in the dock that napari makes for a menu entry."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.workbench = Workbench.of(napari_viewer)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.workbench.lend_panel())
        self.workbench.panel.show()


class _Alone(Step):
    """A step in a dock of its own. It shares the panel's session."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        workbench = Workbench.of(napari_viewer)
        workbench.show()
        super().__init__(workbench.bench, workbench.actions)


class SegmentationWidget(_Alone, SegmentStep):
    pass


class ClusteringWidget(_Alone, ClusterStep):
    pass


class BlobWidget(_Alone, BlobStep):
    pass


class CompareWidget(_Alone, CompareStep):
    pass
