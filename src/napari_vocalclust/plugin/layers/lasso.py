"""The mouse on the embedding: a drag on the Shapes layer is a lasso, and a click picks."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Shapes
from psygnal import Signal
from skimage.measure import points_in_poly

from napari_vocalclust.common.arrays import Array
from napari_vocalclust.plugin.gallery import GalleryContents
from napari_vocalclust.plugin.layers.data import ROLE
from napari_vocalclust.plugin.session import Session

DRAWING, PANNING = "add_path", "pan_zoom"
"""A path is drawn like napari's polygon lasso, but is never filled, so it may cross itself."""
FREEHAND = (DRAWING, "add_polygon_lasso")
CLICK_PX = 6
"""A press that strays less than this is a click."""
REACH_PX = 20
NEIGHBOURS_SHOWN = 100
EDGE_PX = 1.5
HINT = "Drag to lasso (Shift adds, Ctrl takes away), click to pick, right-drag to pan, wheel to zoom"


def combined(selection: Array, ids: Array, modifiers: Any) -> Array:
    """Shift adds to the selection, and Ctrl (Command on a Mac) or Alt takes from it."""
    if "Shift" in modifiers:
        return np.union1d(selection, ids)
    return np.setdiff1d(selection, ids) if any(key in modifiers for key in ("Control", "Meta", "Alt")) else ids


class Lasso:
    clicked = Signal(np.ndarray, tuple)
    """With the place in the embedding and the modifier keys."""
    closed = Signal()
    """A lasso is about to change the selection."""

    def __init__(self, viewer: ViewerModel, session: Session, gallery: GalleryContents, shapes: Shapes) -> None:
        self._viewer, self._session, self._gallery, self.shapes = viewer, session, gallery, shapes
        self._modifiers: tuple[Any, ...] = ()
        self._outlined: Array | None = None
        viewer.mouse_drag_callbacks.append(self._on_press)
        shapes.events.data.connect(self._on_shape)
        for signal in (session.selected, session.restyled):
            signal.connect(self._drop_old_outline)
        shapes.events.mode.connect(self._explain, position="last")
        shapes.mode = DRAWING

    def release(self) -> None:
        self._viewer.mouse_drag_callbacks.remove(self._on_press)
        self.shapes.events.data.disconnect(self._on_shape)
        for signal in (self._session.selected, self._session.restyled):
            signal.disconnect(self._drop_old_outline)

    def pick_near(self, place: Array, modifiers: tuple[Any, ...]) -> None:
        """Select the nearest point, and show its neighbours."""
        session, ids = self._session, self._session.shown_ids()
        distances = np.linalg.norm(session.points[ids] - place, axis=1)
        nearest = np.argsort(distances)[:NEIGHBOURS_SHOWN]
        hit = ids[nearest[:1][distances[nearest[:1]] * self._viewer.scene.camera.zoom <= REACH_PX]]
        if modifiers:
            self._gallery.pick(combined(session.selection, hit, modifiers), "Selection")
            return
        if len(hit):
            self._gallery.show(ids[nearest], "Nearest to the click", sort=False)
        session.select(hit)

    def _explain(self) -> None:
        """napari's own hint names keys that are ours now."""
        self._viewer.help = self.shapes.help = HINT if self.shapes.mode in FREEHAND else "L brings the lasso back"

    def _on_press(self, viewer: ViewerModel, event: Any) -> Iterator[None]:
        active, camera = viewer.layers.selection.active, viewer.scene.camera
        if active is not None and (
            ROLE not in active.metadata or (active is not self.shapes and active.mode != PANNING)
        ):
            return
        drawing = active is self.shapes and self.shapes.mode in FREEHAND
        if drawing:
            self._erase()
            self.shapes.current_edge_width = EDGE_PX / camera.zoom
        self._modifiers, button = tuple(event.modifiers), event.button
        first = last = np.array(event.pos, float)
        strayed = 0.0
        yield
        while event.type == "mouse_move":
            strayed = max(strayed, float(np.abs(event.pos - first).max()))
            if drawing and button != 1:
                self._abandon()
                camera.center = np.subtract(camera.center, (0, *(event.pos - last)[::-1] / camera.zoom))
            last = np.array(event.pos, float)
            yield
        # After a click, napari would go on drawing until the next one.
        if drawing and (button != 1 or strayed < CLICK_PX or (self.shapes.nshapes and len(self.shapes.data[-1]) <= 2)):
            self._abandon()
        if strayed < CLICK_PX and button == 1:
            with self._session.messages.reporting():
                self.clicked.emit(np.array(event.position[-2:]), self._modifiers)
        if not drawing:
            self._modifiers = ()

    def _on_shape(self, event: Any) -> None:
        if event.action != "added" or not self.shapes.nshapes:
            return
        outline, modifiers, self._modifiers = self.shapes.data[-1], self._modifiers, ()
        if self.shapes.shape_type[-1] == "ellipse":
            turn = np.linspace(0, 2 * np.pi, 64)[:, None]
            across, down = (outline[1] - outline[0]) / 2, (outline[3] - outline[0]) / 2
            outline = outline.mean(axis=0) + np.cos(turn) * across + np.sin(turn) * down
        session = self._session
        with session.messages.reporting():
            self.closed.emit()
            ids = session.shown_ids()
            near = ids[
                ((session.points[ids] >= outline.min(axis=0)) & (session.points[ids] <= outline.max(axis=0))).all(1)
            ]
            self._outlined = None
            caught = near[points_in_poly(session.points[near], outline)]
            self._gallery.pick(combined(session.selection, caught, modifiers), "Lasso")
            self._outlined, self.shapes.selected_data = session.selection, set()

    def _drop_old_outline(self) -> None:
        if self._outlined is not None and self._outlined is not self._session.selection:
            self._erase()

    def _abandon(self) -> None:
        if self.shapes.nshapes:
            with self.shapes.events.data.blocker(self._on_shape):
                mode, self.shapes.mode = self.shapes.mode, PANNING
                self._erase()
                self.shapes.mode = mode

    def _erase(self) -> None:
        self._outlined = None
        if self.shapes.nshapes:
            self.shapes.data = []
