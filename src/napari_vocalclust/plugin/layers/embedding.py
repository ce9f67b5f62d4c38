"""The embedding as a Points layer, kept in step with the session."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Points
from napari.utils.theme import get_theme

from napari_vocalclust.common.arrays import NO_IDS, Array
from napari_vocalclust.plugin.coloring import CLUSTER
from napari_vocalclust.plugin.gallery import GalleryContents
from napari_vocalclust.plugin.layers import data
from napari_vocalclust.plugin.session import Session

DIMMED = np.array([0.35, 0.35, 0.35, -0.5], np.float32)
"""Points outside a selection go halfway to this: greyer, and a quarter as opaque."""
MOST_RINGS = 40
OUTLIER_COLOR = "#ff5040"
MARGIN = 0.88
MOST_NAMES, MOST_FOR_NAMES = 60, 20_000
NAME_REACH = 120


class Embedding:
    def __init__(self, viewer: ViewerModel, session: Session, gallery: GalleryContents, points: Points) -> None:
        self._viewer, self._session, self._gallery, self.points = viewer, session, gallery, points
        self.ids: Array = points.features["segment"].to_numpy() if len(points.data) else NO_IDS
        """The segment of each point."""
        self.legend: list[tuple[str, str]] = []
        self.marks = Points(
            ndim=2,
            name="selection and outliers",
            face_color="transparent",
            canvas_size_limits=(14, 18),
            blending="translucent_no_depth",
        )
        self.names = Points(
            ndim=2, name="cluster names", size=1, opacity=1, face_color="transparent", border_color="transparent"
        )
        self.names.blending = self.names.text.blending = "translucent_no_depth"
        self._named: object = None
        self._marked: object = None
        self._drawing = False
        self._plane: Array | None = None
        for signal in (session.changed, session.selected, session.restyled):
            signal.connect(self.draw)
        gallery.marked.connect(self._draw_marks)
        viewer.events.theme.connect(self.draw)
        points.events.data.connect(self._undo_napari_edit)
        points.selected_data.events.items_changed.connect(self._take_napari_selection)

    def release(self) -> None:
        for signal in (self._session.changed, self._session.selected, self._session.restyled):
            signal.disconnect(self.draw)
        self._gallery.marked.disconnect(self._draw_marks)
        self._viewer.events.theme.disconnect(self.draw)
        self.points.events.data.disconnect(self._undo_napari_edit)
        self.points.selected_data.events.items_changed.disconnect(self._take_napari_selection)

    def draw(self) -> None:
        session, layer = self._session, self.points
        places = session.points
        ids = session.labeling.ids()
        ids = ids[np.isfinite(places[ids, 0])]
        colors, self.legend = session.colors(ids)
        if len(session.selection) > 1:
            others = ~np.isin(ids, session.selection)
            colors[others] = (colors[others] + DIMMED) / 2
        shown = np.isin(ids, session.shown_ids())
        with self._own_changes():
            if moved := not np.array_equal(layer.data, places[ids]):
                with layer.events.set_data.blocker():
                    layer.data = places[ids]
                    for name, value in data.point_style(len(ids)).items():
                        setattr(layer, name, value)
            self.ids, features = ids, data.point_features(session.labeling, ids)
            if not layer.features.equals(features):
                layer.features = features
            # The setters would redraw once each.
            stale = not (np.array_equal(layer.face_color, colors) and np.array_equal(layer.shown, shown))
            if len(ids):
                layer.face_color[:], layer.border_color[:], layer.shown[:] = colors, colors, shown
            if stale or moved:
                layer.symbol[:] = str(layer.current_symbol)  # napari would turn each point's into text on every refresh
                layer.refresh(extent=False, thumbnail=False, highlight=False)
        self._draw_marks()
        self._draw_names(ids[shown] if session.color_by == CLUSTER else NO_IDS)
        if session.inner_points is not self._plane:
            self._plane = session.inner_points
            self.fit()

    def fit(self) -> None:
        """Show all the points."""
        if len(places := self.points.data):
            low, high, camera = places.min(axis=0), places.max(axis=0), self._viewer.scene.camera
            camera.center = (0, *(low + high) / 2)
            camera.zoom = MARGIN * float(np.min(np.array(self._viewer.canvas.size) / np.maximum(high - low, 100)))

    def _draw_marks(self) -> None:
        session = self._session
        outliers = self.ids[self.points.shown & np.isin(self.ids, np.array(list(self._gallery.suggestions), np.int64))]
        ringed = session.selection if len(session.selection) <= MOST_RINGS else NO_IDS
        ringed = ringed[np.isfinite(session.points[ringed, 0])]
        places = session.points[np.concatenate([outliers, ringed])]
        if (wanted := (places.tolist(), len(outliers), self._ink)) == self._marked:
            return
        self._marked = wanted
        with self._own_changes(), self.marks.events.set_data.blocker(), self.marks.events.data.blocker():
            self.marks.data = places
            if len(places):
                self.marks.symbol = ["diamond"] * len(outliers) + ["disc"] * len(ringed)
                self.marks.border_color = [OUTLIER_COLOR] * len(outliers) + [self._ink] * len(ringed)
                self.marks.border_width, self.marks.size = 0.08, 30
        self.marks.refresh(thumbnail=False)

    def _draw_names(self, ids: Array) -> None:
        """Each name stands above the thickest part of its cluster."""
        labeling = self._session.labeling
        ids = ids[:: len(ids) // MOST_FOR_NAMES + 1]
        clusters, points = self._session.shown_clusters(ids), self._session.points[ids]
        places, names = [], []
        for id, cluster in list(labeling.clusters.items())[:MOST_NAMES]:
            if len(own := points[clusters == id]):
                sample = own[:: len(own) // 50 + 1]
                beside = np.abs(sample[:, None] - sample).max(axis=2) < NAME_REACH
                around = own[np.abs(own - sample[beside.sum(axis=1).argmax()]).max(axis=1) < NAME_REACH]
                places.append(around[around[:, 0].argmin()].tolist())
                names.append(cluster.name[:12])
        if (wanted := (places, names, self._ink)) != self._named:
            self._named = wanted
            with self.names.events.set_data.blocker(), self.names.events.data.blocker():
                self.names.text.visible = False
                self.names.data = np.reshape(places, (-1, 2))
                text = {"string": names, "color": self._ink, "size": 10, "anchor": "upper_left", "visible": True}
                if names:
                    self.names.text.update(text | {"translation": (-6, 0)}, recurse=False)
            self.names.refresh(thumbnail=False)

    @property
    def _ink(self) -> str:
        return "black" if get_theme(self._viewer.theme).type == "light" else "white"

    @contextmanager
    def _own_changes(self) -> Iterator[None]:
        drawing, self._drawing = self._drawing, True
        try:
            yield
        finally:
            self._drawing = drawing

    def _undo_napari_edit(self, event: Any) -> None:
        """napari's tools can add, move and delete points, but the layer is only a view."""
        if not self._drawing and event.action in ("added", "changed", "removed"):
            self.draw()
            self._session.messages.say("Points show segments, and cannot be edited. X rejects the selection.")

    def _take_napari_selection(self) -> None:
        rows = [row for row in self.points.selected_data if row < len(self.ids)]
        if rows and not self._drawing:
            self._gallery.pick(self.ids[rows], "Selection")
