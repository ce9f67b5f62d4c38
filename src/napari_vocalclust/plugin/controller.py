"""Everything that one viewer needs to curate a project, short of Qt: state, commands and layers, wired together."""

from collections.abc import Callable
from typing import Any, ParamSpec

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Layer
from psygnal import Signal

from napari_vocalclust.clustering.embedding import EXTENT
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

PAGED = data.SPECTROGRAM, data.SEGMENTS
HINTS = {
    data.LASSO: "Drag to lasso (Shift adds, Ctrl takes away), click to pick, right-drag to pan",
    data.SEGMENTS: "Select rectangles, then press a cluster's key, or T to tag. The layer's tools draw and resize",
    data.SPECTROGRAM: "Wheel to scroll; with Ctrl, zoom in time; with Shift, in frequency",
}
OTHER_HINT = "Select points, then press a cluster's key. L is the lasso"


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
        self.spectrogram = Spectrogram(session, self.page, self.segments, self.review, self.measurements)
        self.embedding: Embedding | None = None
        self.layers: dict[str, Layer] = {}
        """The layers of what is open, by role, whether or not the user has removed them from the viewer."""
        self._project: Project | None = None
        self._shift, self._is_aside = 0.0, False
        """How far the embedding has moved to make way for the user's images, and whether that took it out of view."""
        self.spectrogram.pressed.connect(self._use_spectrogram)
        session.opened.connect(self._on_opened)
        session.restructured.connect(self._label_layers)
        session.save_wanted.connect(self.take_feature_edits)
        for signal in (self.review.changed, self.page.turned, self.bouts.toggled, session.edited, session.restyled):
            signal.connect(self._tell_switched)
        viewer.layers.events.inserted.connect(self._on_inserted, position="last")
        viewer.layers.events.removed.connect(self._on_removed, position="last")
        viewer.layers.selection.events.active.connect(self._on_active, position="last")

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
            *(session.limited, session.jobs.held_up, self.review.queue.found, self.measurements.changed),
            *(session.searches.changed, self.offers.changed, self.compounds.found),
            *(self.bouts.changed, self.bouts.realigned, self.bouts.toggled, self.spectrogram.stale),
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
        held = self.layers.get(role, layer)
        if held is not layer and held.metadata.get("project") is facts.get("project"):
            layer.metadata = {}  # a duplicate is the user's own
            return
        with self.session.messages.reporting():
            if role == data.LASSO and facts["project"] is not self._project and not facts.get("closed"):
                self.session.open_project(self._after_saving(facts["project"]))
                self.files.look_around()
            elif role == data.RECORDING and "annotations" not in facts:
                self.files.dropped_audio(facts["audio"])
            elif role == data.ANNOTATIONS:
                layer.editable = False  # it only shows a file, so an edit would be lost
                self.files.dropped_annotations(facts["annotations"], facts["audio"])
        if role not in (None, data.RECORDING, data.ANNOTATIONS):
            layer.events.help.connect(self._explain)
            self._explain()
        self._make_way()

    def settle_dropped_layers(self) -> None:
        """A dropped recording's layer gives way to the paged one. Annotations are hidden once they are outdated."""
        session, paths = self.session, {recording.path for recording in self.session.recordings}
        for layer in list(self.viewer.layers):
            role, recording = layer.metadata.get(data.ROLE), layer.metadata.get("recording")
            outdated = recording is not None and paths and not session.jobs.busy and recording.path not in paths
            if role == data.RECORDING and paths and ("annotations" not in layer.metadata or session.has_project):
                self.viewer.layers.remove(layer)
                self.use_lasso()
            elif role in (data.RECORDING, data.ANNOTATIONS) and layer.visible and (session.has_project or outdated):
                layer.visible = False
                self.use_lasso()

    @property
    def shows_recording(self) -> bool:
        """Whether the main canvas has a recording's own spectrogram."""
        return any(layer.metadata.get(data.ROLE) == data.RECORDING and layer.visible for layer in self.viewer.layers)

    def take_feature_edits(self) -> None:
        """Of the selected layers, since those are what napari's features table shows."""
        for view in () if self.session.jobs.is_held else (self.embedding, self.spectrogram.boxes):
            if view is not None and view.features.layer in self.viewer.layers.selection:
                view.features.take_edits()

    def _make_way(self) -> None:
        """The embedding moves to the left of the user's own images."""
        if self.embedding is None:
            return
        images = [layer for layer in self.viewer.layers if isinstance(layer, Image) and data.ROLE not in layer.metadata]
        shift = min([self._shift, *(image.extent.world[0, -1] - 3 * EXTENT for image in images)])
        self._shift, self._is_aside = shift, self._is_aside or shift != self._shift
        for layer in (*self.blobs.layers, *(layer for role, layer in self.layers.items() if role not in PAGED)):
            if layer.affine.translate[-1] != shift:
                layer.affine = np.array([[1, 0, 0], [0, 1, shift], [0, 0, 1]])

    def _on_active(self) -> None:
        active = self.viewer.layers.selection.active
        if self._is_aside and active in self.layers.values():
            self.fit()
        self._tell_switched()

    def _explain(self) -> None:
        """On our layers, napari's hints would name keys that are ours."""
        for layer in self.viewer.layers:
            if (role := layer.metadata.get(data.ROLE)) not in (None, data.RECORDING, data.ANNOTATIONS):
                layer.help = HINTS.get(role, OTHER_HINT)
                if layer is self.viewer.layers.selection.active:
                    self.viewer.help = layer.help

    def _after_saving(self, read: Project) -> Project:
        """The guide's guesses and the look may be saved to the file that was just read. Then read that again."""
        if not (self.review.is_guiding or self.page.is_look_unsaved):
            return read
        self.session.save_wanted.emit()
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
        if project is not self._project or not self.session.recordings:
            self._release_layers()
            if project is not None:
                self._bind_layers(project)
        if self.session.recordings and not self.layers:
            self.layers = {data.SPECTROGRAM: Layer.create(*data.page_layer(self.spectrogram.frame.silence()))}
            self.viewer.add_layer(self.layers[data.SPECTROGRAM])
        if self.spectrogram.image is not self.layers.get(data.SPECTROGRAM):
            self.spectrogram.use(*map(self.layers.get, PAGED))
        if self.embedding is not None:
            self._label_layers()
            self.embedding.draw()
            self.fit()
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
        for role in data.PROJECT_ROLES:
            self.layers[role].name = role
        self._shift = 0
        self._make_way()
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
        self._is_aside = False
        if self.embedding is not None:
            self.embedding.fit()
        elif self.shows_recording:
            camera = self.viewer.scene.camera  # the whole of a long recording would be thinner than a pixel
            camera.center, camera.zoom = (0, data.ROWS / 2, self.viewer.canvas.size[1] / 2), 1

    def _tool(self) -> str:
        """A press on the embedding takes the lasso back from the spectrogram's layers."""
        active, ready = self.viewer.layers.selection.active, map(self.layers.get, (data.LASSO, *PAGED))
        return self.embedding.lasso.mode if self.embedding is not None and active in ready else ""

    def _use_spectrogram(self) -> None:
        """So that napari's layer controls offer the tools for what was clicked."""
        layer = self.layers.get(data.SEGMENTS, self.layers.get(data.SPECTROGRAM))
        if layer is not None and layer in self.viewer.layers:
            self.viewer.layers.selection.active = layer

    def _use(self, mode: str) -> None:
        if self.embedding is not None:
            for layer in self.layers.values():
                if layer not in self.viewer.layers:
                    self.viewer.layers.append(layer)
            self.viewer.layers.selection.active = self.embedding.lasso
            self.embedding.lasso.visible, self.embedding.lasso.mode = True, mode
        else:
            self._use_spectrogram()
        self._tell_switched()

    def _tell_switched(self) -> None:
        self.switched.emit()
