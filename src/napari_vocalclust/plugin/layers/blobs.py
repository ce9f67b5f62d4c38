"""The density under the embedding, the outlines of its blobs, and accepting them as clusters."""

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Vectors
from psygnal import Signal

from napari_vocalclust.clustering.blobs import Density, grow_blob, stable_settings
from napari_vocalclust.clustering.embedding import EXTENT
from napari_vocalclust.common.arrays import NO_IDS, Array
from napari_vocalclust.common.errors import VocalclustError, counted
from napari_vocalclust.plugin.gallery import GalleryContents
from napari_vocalclust.plugin.layers import data
from napari_vocalclust.plugin.session import Session
from napari_vocalclust.workflow.blobs import accept_blob, outside_blobs

NEAREST_SHOWN = 16
OUTLINE_PX = 1.3
CELL = 3.0
GRID = np.arange(-EXTENT / 10, EXTENT * 1.1, CELL)
"""Where the density is shown. It is fixed, since napari redraws every layer when one changes its scale."""


class Blobs:
    changed = Signal()

    def __init__(self, viewer: ViewerModel, session: Session, gallery: GalleryContents) -> None:
        self._viewer, self._session, self._gallery = viewer, session, gallery
        self.radius, self.threshold = 20.0, 2
        self.is_shown = False
        self.layers: list[Image | Vectors] = []
        self.highest = 1
        """The height of the density's top."""
        self._ids, self._click = NO_IDS, np.full(2, np.nan)
        self._density = Density(np.empty((0, 2)), self.radius)
        self._tuned = False
        session.opened.connect(self._close)
        for signal in (session.edited, session.restructured, session.restyled):
            signal.connect(self._follow)

    def show(self) -> None:
        """The first time, at the settings where the blobs are most stable."""
        labeling = self._session.labeling
        if not self.layers:
            self.layers = [
                Image(
                    np.zeros((len(GRID), len(GRID)), np.float32),
                    name="density",
                    colormap=_HAZE,
                    interpolation2d="linear",
                    contrast_limits=(0, 1),
                    scale=(CELL, CELL),
                    translate=(GRID[0], GRID[0]),
                ),
                data.line_layer("blob outlines"),
            ]
        active = self._viewer.layers.selection.active
        for layer in reversed(self.layers):
            layer.metadata, layer.blending = data.metadata(labeling, layer.name), "translucent_no_depth"
            layer.visible = True
            if layer not in self._viewer.layers:
                self._viewer.layers.insert(0, layer)
        self._viewer.layers.selection.active = active
        self.is_shown, self._ids = True, outside_blobs(labeling, self._session.shown_ids())
        if self._tuned:
            self._rebuild()
        else:
            self.tune()

    def hide(self) -> None:
        self.is_shown = False
        for layer in self.layers:
            layer.visible = False
        self.changed.emit()

    def tune(self) -> None:
        self._need_density()
        self._tuned = True
        self.radius, self.threshold = stable_settings(self._session.points[self._ids])
        self._rebuild()

    def set_radius(self, radius: float) -> None:
        self.radius = radius
        self._rebuild()

    def set_threshold(self, threshold: int) -> None:
        self.threshold = threshold
        self._outline()

    def pick_at(self, place: Array) -> None:
        """Select the blob there, and show the vocalizations nearest to the place."""
        self._click = place
        ids = self._members()
        nearest = ids[np.argsort(np.linalg.norm(self._session.points[ids] - place, axis=1))[:NEAREST_SHOWN]]
        self._gallery.show(nearest, f"Blob of {len(ids):,}, at the click", sort=False)
        self._session.select(ids, current=int(nearest[0]) if len(ids) else None)

    def accept(self) -> None:
        ids = self._needed_members()
        name = self._accept(ids)
        self._click = np.full(2, np.nan)
        self._session.select(NO_IDS)
        self._session.messages.say(f"{counted(len(ids))} accepted as {name}.")

    def accept_all(self) -> None:
        self._need_density()
        ids, blobs = self._ids, self._density.blobs(self.threshold)
        if blobs.max(initial=-1) < 0:
            raise VocalclustError("There is no blob. Lower the threshold, or widen the radius.")
        with self._session.labeling.edit(f"Accept {counted(blobs.max() + 1, 'blob')}"):
            for blob in range(blobs.max() + 1):
                self._accept(ids[blobs == blob])
        self._session.select(NO_IDS)

    def grow(self) -> None:
        """Lower the threshold until just before the clicked blob would touch another."""
        rows = np.searchsorted(self._ids, self._needed_members())
        self.set_threshold(grow_blob(self._density, rows, self.threshold))
        self.pick_at(self._click)

    def _accept(self, ids: Array) -> str:
        plane = "" if self._session.inner_points is None else f"inside {self._session.project.run.id}"
        return accept_blob(self._session.labeling, ids, self.radius, self.threshold, plane)

    def _members(self) -> Array:
        return (
            NO_IDS if np.isnan(self._click).any() else self._ids[self._density.members_at(self._click, self.threshold)]
        )

    def _needed_members(self) -> Array:
        self._need_density()
        if not len(ids := self._members()):
            raise VocalclustError("Click inside a blob first.")
        return ids

    def _need_density(self) -> None:
        if not self.is_shown:
            raise VocalclustError("Open the Blobs step first.")

    def _follow(self) -> None:
        if self.is_shown:
            self._ids = outside_blobs(self._session.labeling, self._session.shown_ids())
            if not np.array_equal(self._session.points[self._ids], self._density.points):
                self._rebuild()

    def _rebuild(self) -> None:
        self._density = Density(self._session.points[self._ids], self.radius)
        self._image = image = self._density.image()
        self.highest = max(int(image.heights.max()), 1)
        rows, columns = np.rint((GRID - image.origin[:, None]) / image.pixel).astype(int)
        heights = image.heights.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
        self.layers[0].data[:] = np.sqrt(heights.astype(np.float32) / self.highest)
        self.layers[0].refresh(extent=False, thumbnail=False)
        self._outline()

    def _outline(self) -> None:
        outlines = self.layers[1]
        if outlines.edge_width != (width := OUTLINE_PX / self._viewer.scene.camera.zoom):
            outlines.edge_width = width
        with outlines.events.data.blocker():
            outlines.data = data.strokes(self._image.outlines(self.threshold))
        self.changed.emit()

    def _close(self) -> None:
        self._tuned = False
        self.hide()


_HAZE = {"name": "haze", "colors": [[0.5, 0.55, 0.65, 0], [0.5, 0.55, 0.65, 0.75]]}
"""Transparent where there are no points, so that it suits both themes."""
