"""Everything that one viewer needs to curate a project, short of Qt: state, commands and layers, wired together."""

from collections.abc import Callable
from typing import Any, ParamSpec

from napari.components import ViewerModel
from napari.layers import Layer
from psygnal import Signal

from napari_vocalclust.plugin.bouts import BoutRows
from napari_vocalclust.plugin.commands.clusters import ClusterCommands
from napari_vocalclust.plugin.commands.files import FileCommands
from napari_vocalclust.plugin.commands.labels import LabelCommands
from napari_vocalclust.plugin.commands.segments import SegmentCommands
from napari_vocalclust.plugin.gallery import GalleryContents
from napari_vocalclust.plugin.layers import data
from napari_vocalclust.plugin.layers.blobs import Blobs
from napari_vocalclust.plugin.layers.embedding import DRAWING, PANNING, Embedding
from napari_vocalclust.plugin.layers.spectrogram import Spectrogram
from napari_vocalclust.plugin.measured import Measurements
from napari_vocalclust.plugin.offers import Compounds, Offers
from napari_vocalclust.plugin.page import Page
from napari_vocalclust.plugin.review import ReviewModes
from napari_vocalclust.plugin.session import Session
from napari_vocalclust.project.project import Project

P = ParamSpec("P")


class Controller:
    switched = Signal()
    """A tool or a mode was turned on or off."""

    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer = viewer
        self.session = session = Session()
        self.gallery, self.page = GalleryContents(session), Page(session)
        self.measurements = Measurements(session, self.gallery)
        self.review = ReviewModes(session, self.gallery, self.page)
        self.offers, self.compounds = Offers(session, self.gallery, self.review), Compounds(session)
        self.bouts = BoutRows(session, self.gallery, self.review)
        self.labels = LabelCommands(session, self.gallery, self.review, self.offers)
        self.clusters = ClusterCommands(session, self.gallery, self.review)
        self.segments = SegmentCommands(session, self.gallery, self.page, self.offers, self.compounds)
        self.files = FileCommands(session, self.page, self.open_project)
        self.blobs = Blobs(viewer, session, self.gallery)
        self.spectrogram = Spectrogram(session, self.gallery, self.page, self.segments, self.review, self.measurements)
        self.embedding: Embedding | None = None
        self.layers: dict[str, Layer] = {}
        """The open project's layers by role, whether or not the user has removed them from the viewer."""
        self._project: Project | None = None
        session.opened.connect(self._on_opened)
        session.restructured.connect(self._label_layers)
        for signal in (self.review.changed, self.page.turned, self.bouts.toggled, session.edited, session.restyled):
            signal.connect(self._tell_switched)
        viewer.layers.events.inserted.connect(self._on_inserted, position="last")
        viewer.layers.events.removed.connect(self._on_removed, position="last")
        viewer.layers.selection.events.active.connect(self._tell_switched)

    def do(self, command: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs) -> None:
        """Run a command for a key, a button or the mouse, and show its error if it has one."""
        with self.session.messages.reporting():
            command(*args, **kwargs)

    def close(self) -> None:
        """For good. The views are not told, as their widgets may be gone."""
        session = self.session
        for signal in (
            *(session.opened, session.edited, session.restructured, session.restyled, session.jobs.changed),
            *(session.messages.said, session.messages.noticed, self.switched, self.review.changed, self.gallery.filled),
            *(session.limited, self.review.queue.found, self.measurements.changed),
            *(session.searches.changed, self.offers.changed, self.compounds.found),
            *(self.bouts.changed, self.bouts.realigned, self.bouts.toggled),
        ):
            signal.disconnect()
        session.close()
        if self.embedding is not None:
            self.embedding.release()
            self.embedding = None
        session.jobs.worker.stop()
        session.searches.worker.stop()

    # Layers come and go

    def open_project(self, project: Project) -> None:
        for layer in data.project_layers(project):
            self.viewer.add_layer(Layer.create(*layer))

    def adopt(self, layer: Layer) -> None:
        """Take up what a reader has added. A project's lasso is the last of its layers to arrive."""
        role, facts = layer.metadata.get(data.ROLE), layer.metadata
        with self.session.messages.reporting():
            if role == data.LASSO and facts["project"] is not self._project and not facts.get("closed"):
                self.session.open_project(self._after_guide(facts["project"]))
                self.files.look_around()
            elif role == data.SPECTROGRAM:
                layer.visible, layer.translate = False, (0, 0)  # the docked one takes its place
            elif role == data.RECORDING and "annotations" not in facts:
                self.files.dropped_audio(facts["audio"])
            elif role == data.ANNOTATIONS:
                self.files.dropped_annotations(facts["annotations"], facts["audio"])

    def settle_dropped_layers(self) -> None:
        """Hide the layers of dropped files once they would cover the embedding, or belong to other recordings."""
        session, paths = self.session, {recording.path for recording in self.session.recordings}
        for layer in self.viewer.layers:
            role, recording = layer.metadata.get(data.ROLE), layer.metadata.get("recording")
            outdated = recording is not None and paths and not session.jobs.busy and recording.path not in paths
            if role in (data.RECORDING, data.ANNOTATIONS) and layer.visible and (session.has_project or outdated):
                layer.visible = False
                self.use_lasso()

    def _after_guide(self, read: Project) -> Project:
        """The guide saves its guesses as it ends, perhaps to the file that was just read. Then read that again."""
        if not self.review.is_guiding:
            return read
        self.review.keep_guesses()
        read.close()
        project = Project.open(read.path)
        for layer in self.viewer.layers:
            if layer.metadata.get("project") is read:
                layer.metadata["project"] = project
        return project

    def _on_inserted(self, event: Any) -> None:
        self.adopt(event.value)

    def _on_removed(self) -> None:
        """Removing all of a project's layers closes it. While one is left, `use_lasso` brings the others back."""
        if self.layers and not any(layer in self.viewer.layers for layer in self.layers.values()):
            self.session.close()

    def _on_opened(self) -> None:
        project = self.session.project if self.session.has_project else None
        if project is not self._project:
            self._release_layers()
            if project is not None:
                self._bind_layers(project)
        if self.embedding is not None:
            self._label_layers()
            self.embedding.draw()
            self.embedding.fit()
        self._tell_switched()

    def _bind_layers(self, project: Project) -> None:
        viewer, session = self.viewer, self.session
        ours = [layer for layer in viewer.layers if data.ROLE in layer.metadata]
        self.layers = {layer.metadata[data.ROLE]: layer for layer in ours if layer.metadata.get("project") is project}
        self._project = project
        self.embedding = Embedding(viewer, session, self.gallery, self.review, self.blobs, self.layers)
        self.embedding.lasso.events.mode.connect(self._tell_switched)
        self.layers |= {"marks": self.embedding.marks, "names": self.embedding.names}
        self._label_layers()
        for layer in ours:
            if layer not in self.layers.values():
                viewer.layers.remove(layer)
        for role in (data.SPECTROGRAM, data.EMBEDDING, data.LASSO):
            self.layers[role].name = role
        self.layers[data.SPECTROGRAM].events.visible.connect(self.copy_page)
        self.use_lasso()

    def _release_layers(self) -> None:
        layers, self.layers, self._project = self.layers, {}, None
        if self.embedding is not None:
            self.embedding.release()
        self.embedding = None
        for layer in (*self.blobs.layers, *layers.values()):
            layer.metadata["closed"] = True
            if layer in self.viewer.layers:
                self.viewer.layers.remove(layer)

    def _label_layers(self) -> None:
        for role, layer in self.layers.items():
            layer.metadata.update(data.metadata(self.session.labeling, role))
        for layer in self.blobs.layers:
            layer.metadata.update(data.metadata(self.session.labeling, "blobs"))

    def copy_page(self) -> None:
        """The project's own spectrogram layer, hidden at first, follows the docked one."""
        layer, page = self.layers.get(data.SPECTROGRAM), self.spectrogram.image
        if layer is not None and layer.visible and layer.data is not page.data:
            layer.data, layer.contrast_limits = page.data, page.contrast_limits

    # Tools on the embedding

    @property
    def is_lassoing(self) -> bool:
        return self._tool() == DRAWING

    @property
    def is_panning(self) -> bool:
        return self._tool() == PANNING

    def use_lasso(self) -> None:
        self._use(DRAWING)

    def use_pan(self) -> None:
        self._use(PANNING)

    def fit(self) -> None:
        if self.embedding is not None:
            self.embedding.fit()
        elif any(layer.metadata.get(data.ROLE) == data.RECORDING for layer in self.viewer.layers):
            camera = self.viewer.scene.camera  # the whole of a long recording would be thinner than a pixel
            camera.center, camera.zoom = (0, data.ROWS / 2, self.viewer.canvas.size[1] / 2), 1

    def _tool(self) -> str:
        active = self.viewer.layers.selection.active
        return active.mode if self.embedding is not None and active is self.embedding.lasso else ""

    def _use(self, mode: str) -> None:
        if self.embedding is not None:
            for layer in self.layers.values():
                if layer not in self.viewer.layers:
                    self.viewer.layers.append(layer)
            self.viewer.layers.selection.active = self.embedding.lasso
            self.embedding.lasso.visible, self.embedding.lasso.mode = True, mode
        self._tell_switched()

    def _tell_switched(self) -> None:
        self.switched.emit()
