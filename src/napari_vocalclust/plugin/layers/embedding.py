"""The embedding as a Points layer, kept in step with the session."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Points

from napari_vocalclust.arrays import Array
from napari_vocalclust.plugin.layers import data
from napari_vocalclust.plugin.state.session import NO_IDS, Session
from napari_vocalclust.plugin.state.shelf import Shelf

DIMMED = 0.22
"""The opacity of points outside a selection."""
MOST_RINGS = 40
OUTLIER_COLOR = "#ff5040"
MARGIN = 0.9


class Embedding:
    def __init__(self, viewer: ViewerModel, session: Session, shelf: Shelf, points: Points) -> None:
        self._viewer, self._session, self._shelf, self.points = viewer, session, shelf, points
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
        self._drawing = False
        self._plane: Array | None = None
        for signal in (session.changed, session.selected, session.restyled):
            signal.connect(self.draw)
        shelf.marked.connect(self._draw_marks)
        points.events.data.connect(self._undo_napari_edit)
        points.selected_data.events.items_changed.connect(self._take_napari_selection)

    def release(self) -> None:
        for signal in (self._session.changed, self._session.selected, self._session.restyled):
            signal.disconnect(self.draw)
        self._shelf.marked.disconnect(self._draw_marks)
        self.points.events.data.disconnect(self._undo_napari_edit)
        self.points.selected_data.events.items_changed.disconnect(self._take_napari_selection)

    def draw(self) -> None:
        session, layer = self._session, self.points
        places = session.points
        ids = session.labeling.ids()
        ids = ids[np.isfinite(places[ids, 0])]
        colors, self.legend = session.colors(ids)
        if len(session.selection) > 1:
            colors[~np.isin(ids, session.selection), 3] = DIMMED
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
                layer.refresh(extent=False, thumbnail=False, highlight=False)
        self._draw_marks()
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
        outliers = np.intersect1d(list(self._shelf.suggestions), self.ids[self.points.shown]).astype(np.int64)
        ringed = session.selection if len(session.selection) <= MOST_RINGS else NO_IDS
        ringed = ringed[np.isfinite(session.points[ringed, 0])]
        places = session.points[np.concatenate([outliers, ringed])]
        if np.array_equal(places, self.marks.data):
            return
        with self._own_changes(), self.marks.events.set_data.blocker():
            self.marks.data = places
            if len(places):
                ring = "black" if self._viewer.theme == "light" else "white"
                self.marks.symbol = ["diamond"] * len(outliers) + ["disc"] * len(ringed)
                self.marks.border_color = [OUTLIER_COLOR] * len(outliers) + [ring] * len(ringed)
                self.marks.border_width, self.marks.size = 0.12, 30
        self.marks.refresh(thumbnail=False)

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
            self._shelf.pick(self.ids[rows], "Selection")
