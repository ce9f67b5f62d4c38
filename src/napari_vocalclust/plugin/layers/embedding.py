"""The embedding as a Points layer that follows the session, and the mouse on it: a drag is a lasso, a click picks."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer, Points
from napari.utils.theme import get_theme
from skimage.measure import points_in_poly

from napari_vocalclust.common.arrays import NO_IDS, Array
from napari_vocalclust.plugin.coloring import CLUSTER
from napari_vocalclust.plugin.gallery import GalleryContents
from napari_vocalclust.plugin.layers import data
from napari_vocalclust.plugin.layers.blobs import Blobs
from napari_vocalclust.plugin.layers.features import Features
from napari_vocalclust.plugin.review import ReviewModes
from napari_vocalclust.plugin.session import Session
from napari_vocalclust.project.history import Edited

DIMMED = np.array([0.35, 0.35, 0.35, -0.5], np.float32)
"""Points outside a selection go halfway to this: greyer, and a quarter as opaque."""
MOST_RINGS, RING_PX = 40, 16
MARGIN = 0.88
MOST_NAMES, MOST_FOR_NAMES = 60, 20_000
NAME_REACH = 120
LETTER_PX, LINE_PX = 9, 15
ZOOM_STEPS = 4
"""Names and rings are placed again this many times for each doubling of the zoom."""
DRAWING, PANNING = "add_path", "pan_zoom"
"""A path is drawn like napari's polygon lasso, but is never filled, so it may cross itself."""
FREEHAND = (DRAWING, "add_polygon_lasso")
CLICK_PX = 6
"""A press that strays less than this is a click."""
REACH_PX = 20
NEIGHBOURS_SHOWN = 100


class Embedding:
    """`layers` are a project's, by role. They follow the session until `release`."""

    def __init__(
        self,
        viewer: ViewerModel,
        session: Session,
        gallery: GalleryContents,
        review: ReviewModes,
        blobs: Blobs,
        layers: dict[str, Layer],
    ) -> None:
        self._viewer, self._session, self._gallery, self._review, self._blobs = viewer, session, gallery, review, blobs
        self.points = points = layers[data.EMBEDDING]
        self.lasso = layers[data.LASSO]
        self.ids: Array = points.features["segment"].to_numpy() if len(points.data) else NO_IDS
        """The segment of each point."""
        self.legend: list[tuple[str, str]] = []
        self.marks = Points(
            ndim=2,
            name="selection",
            face_color="transparent",
            blending="translucent_no_depth",
        )
        self.names = Points(
            ndim=2, name="cluster names", size=1, opacity=1, face_color="transparent", border_color="transparent"
        )
        self.names.blending = self.names.text.blending = "translucent_no_depth"
        self.features = Features(session, points)
        self._anchors: list[tuple[str, Array]] = []
        """Each name, with the top, bottom, left and right point of its cluster."""
        self._fitted: tuple[float, ...] | None = None
        self._named: object = None
        self._marked: object = None
        self._drawing, self._zoom = False, 1.0
        self._plane: Array | None = None
        self._modifiers: tuple[Any, ...] = ()
        self._outlined: Array | None = None
        # After an install, napari compiles its drawing of paths for seconds. That would swallow the first lasso.
        self.lasso.add_paths([[[0, 0], [1, 1]]])
        self._erase()
        self._bonds = ExitStack()
        for signal, slot in (
            (session.edited, self._follow_edit),
            (session.selected, self._follow_selection),
            (session.restyled, self.draw),
            (session.restructured, self.draw),
            (viewer.events.theme, self.draw),
            (viewer.scene.camera.events.zoom, self._follow_zoom),
            (points.events.features, self._take_features),
            (points.events.data, self._undo_napari_edit),
            (points.selected_data.events.items_changed, self._take_napari_selection),
            (self.lasso.events.data, self._on_shape),
        ):
            signal.connect(slot)
            self._bonds.callback(signal.disconnect, slot)
        viewer.mouse_drag_callbacks.append(self._on_press)
        self.lasso.mode = DRAWING

    def release(self) -> None:
        self._viewer.mouse_drag_callbacks.remove(self._on_press)
        self._bonds.close()

    # Drawing

    def draw(self) -> None:
        session, layer = self._session, self.points
        self.ids = self._placed(session.labeling.ids())
        if moved := not np.array_equal(layer.data, session.points[self.ids]):
            with self._own_changes(), layer.events.set_data.blocker():
                layer.data = session.points[self.ids]
                for name, value in data.point_style(len(self.ids)).items():
                    setattr(layer, name, value)
        self._draw_colors(moved)
        self._draw_labels(moved)
        if session.inner_points is not self._plane:
            self._plane = session.inner_points
            self._erase()
            self.fit()

    def fit(self) -> None:
        """Show all the points."""
        if len(places := self.points.data):
            low, high, camera = places.min(axis=0), places.max(axis=0), self._viewer.scene.camera
            camera.center = self._fitted = (0, *self.points.data_to_world((low + high) / 2))
            camera.zoom = MARGIN * float(np.min(np.array(self._viewer.canvas.size) / np.maximum(high - low, 100)))
            self._follow_zoom()

    def refit(self) -> None:
        """For a canvas of another size, unless the user has panned or zoomed."""
        camera = self._viewer.scene.camera
        if self._fitted and np.abs(np.subtract(camera.center, self._fitted)[1:]).max() * camera.zoom < 1:
            self.fit()

    def _follow_zoom(self) -> None:
        zoom = 2 ** (np.floor(np.log2(self._viewer.scene.camera.zoom) * ZOOM_STEPS) / ZOOM_STEPS)
        if zoom != self._zoom and self._session.has_project:
            self._zoom = zoom
            self._draw_marks()
            self._place_names()

    def _follow_edit(self, edited: Edited) -> None:
        labeling, ids = self._session.labeling, edited.segments
        wanted = self._placed(ids[labeling.has(ids) & ~labeling.are_rejected(ids)])
        if not np.array_equal(wanted, ids[np.isin(ids, self.ids)]):  # points come or go
            self.draw()
        elif len(wanted) or edited.clusters:
            self._draw_colors()
            self._draw_labels()

    def _follow_selection(self) -> None:
        if self._outlined is not None and self._outlined is not self._session.selection:
            self._erase()
        self._draw_colors()
        if self._session.guesses is not None:  # each of the guide's questions comes with new ones
            self._draw_names()

    def _placed(self, ids: Array) -> Array:
        return ids[np.isfinite(self._session.points[ids, 0])]

    def _draw_colors(self, moved: bool = False) -> None:
        session, layer, ids = self._session, self.points, self.ids
        colors, self.legend = session.colors(ids)
        if len(session.selection) > 1:
            others = ~np.isin(ids, session.selection)
            colors[others] = (colors[others] + DIMMED) / 2
        shown = np.isin(ids, session.shown_ids())
        if moved or not (np.array_equal(layer.face_color, colors) and np.array_equal(layer.shown, shown)):
            with self._own_changes():
                if len(ids):  # the setters would redraw once each
                    layer.face_color[:], layer.border_color[:], layer.shown[:] = colors, colors, shown
                layer.symbol[:] = str(layer.current_symbol)  # napari would turn each point's into text on every refresh
                layer.refresh(extent=False, thumbnail=False, highlight=False)
        self._draw_marks()

    def _draw_labels(self, anew: bool = False) -> None:
        with self._own_changes():
            self.features.show(self.ids, anew)
        self._draw_names()

    def _draw_marks(self) -> None:
        session = self._session
        ringed = self._placed(session.selection if len(session.selection) <= MOST_RINGS else NO_IDS)
        places = session.points[ringed]
        crowded = np.linalg.norm(places[:, None] - places, axis=2) * self._zoom < RING_PX
        apart: list[int] = []
        for row in np.argsort(ringed != session.current, kind="stable"):  # rings that overlap would be a blot
            if not crowded[row, apart].any():
                apart.append(row)
        places = places[apart]
        if (wanted := (places.tolist(), self._ink, len(places) and self._zoom)) == self._marked:
            return
        self._marked = wanted
        with self._own_changes(), self.marks.events.set_data.blocker(), self.marks.events.data.blocker():
            self.marks.data = places
            if len(places):
                self.marks.border_color = self._ink
                self.marks.border_width, self.marks.size = 0.12, 0.85 * RING_PX / self._zoom
        self.marks.refresh(thumbnail=False)

    def _draw_names(self) -> None:
        """Each name stands beside the thickest part of its cluster."""
        labeling = self._session.labeling
        ids = self.ids[self.points.shown] if self._session.color_by == CLUSTER else NO_IDS
        ids = ids[:: len(ids) // MOST_FOR_NAMES + 1]
        clusters, points = self._session.shown_clusters(ids), self._session.points[ids]
        self._anchors = []
        for id, cluster in list(labeling.clusters.items())[:MOST_NAMES]:
            if len(own := points[clusters == id]):
                sample = own[:: len(own) // 50 + 1]
                beside = np.abs(sample[:, None] - sample).max(axis=2) < NAME_REACH
                around = own[np.abs(own - sample[beside.sum(axis=1).argmax()]).max(axis=1) < NAME_REACH]
                ends = np.column_stack([around.argmin(axis=0), around.argmax(axis=0)]).ravel()
                self._anchors.append((cluster.name[:12], around[ends]))
        self._place_names()

    def _place_names(self) -> None:
        """Above, below, left or right, wherever no other name is. With no room, a name waits for a closer zoom."""
        middles, halves, names = np.empty((0, 2)), np.empty((0, 2)), []
        for name, ends in self._anchors:
            half = np.array([LINE_PX, LETTER_PX * len(name) + 3]) / 2 / self._zoom
            for middle in ends + np.array([(-1, 0), (1, 0), (0, -1), (0, 1)]) * (half + 3 / self._zoom):
                if (np.abs(middles - middle) >= halves + half).any(axis=1).all():
                    middles, halves = np.vstack([middles, middle]), np.vstack([halves, half])
                    names.append(name)
                    break
        places = middles.tolist()
        if (wanted := (places, names, self._ink)) != self._named:
            self._named = wanted
            with self.names.events.set_data.blocker(), self.names.events.data.blocker():
                self.names.text.visible = False
                self.names.data = np.reshape(places, (-1, 2))
                text = {"string": names, "color": self._ink, "size": 10, "anchor": "center", "visible": True}
                if names:
                    self.names.text.update(text, recurse=False)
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

    # The mouse

    def click(self, place: Array, modifiers: tuple[Any, ...] = ()) -> None:
        """Select the blob there if blobs are shown, or else the nearest point, and show its neighbours."""
        self._review.stop_unless_guiding()
        if self._blobs.is_shown:
            self._blobs.pick_at(place)
            return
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

    def _on_press(self, viewer: ViewerModel, event: Any) -> Iterator[None]:
        active, camera = viewer.layers.selection.active, viewer.scene.camera
        if active is not None and active.metadata.get(data.ROLE) in (data.SPECTROGRAM, data.SEGMENTS):
            viewer.layers.selection.active = active = self.lasso if self.lasso in viewer.layers else None
        if active is not None and (
            data.ROLE not in active.metadata or (active is not self.lasso and active.mode != PANNING)
        ):
            return
        drawing = active is self.lasso and self.lasso.mode in FREEHAND
        if drawing:
            self._erase()
            self.lasso.current_edge_width = data.EDGE_PX / camera.zoom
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
        if drawing and (button != 1 or strayed < CLICK_PX or (self.lasso.nshapes and len(self.lasso.data[-1]) <= 2)):
            self._abandon()
        if strayed < CLICK_PX and button == 1:
            with self._session.messages.reporting():
                self.click(np.array(self.points.world_to_data(event.position)), self._modifiers)
        if not drawing:
            self._modifiers = ()

    def _on_shape(self, event: Any) -> None:
        if event.action != "added" or not self.lasso.nshapes:
            return
        outline, modifiers, self._modifiers = self.lasso.data[-1], self._modifiers, ()
        if self.lasso.shape_type[-1] == "ellipse":
            turn = np.linspace(0, 2 * np.pi, 64)[:, None]
            across, down = (outline[1] - outline[0]) / 2, (outline[3] - outline[0]) / 2
            outline = outline.mean(axis=0) + np.cos(turn) * across + np.sin(turn) * down
        session = self._session
        with session.messages.reporting():
            self._review.stop_unless_guiding()
            ids = session.shown_ids()
            near = ids[
                ((session.points[ids] >= outline.min(axis=0)) & (session.points[ids] <= outline.max(axis=0))).all(1)
            ]
            self._outlined = None
            caught = near[points_in_poly(session.points[near], outline)]
            self._gallery.pick(combined(session.selection, caught, modifiers), "Lasso")
            self._outlined, self.lasso.selected_data = session.selection, set()

    def _abandon(self) -> None:
        if self.lasso.nshapes:
            with self.lasso.events.data.blocker(self._on_shape):
                mode, self.lasso.mode = self.lasso.mode, PANNING
                self._erase()
                self.lasso.mode = mode

    def _erase(self) -> None:
        self._outlined = None
        if self.lasso.nshapes:
            self.lasso.data = []

    def _undo_napari_edit(self, event: Any) -> None:
        """napari's tools can add, move and delete points, but the layer is only a view."""
        if not self._drawing and event.action in ("added", "changed", "removed"):
            self.draw()
            self._session.messages.say("Points show segments, and cannot be edited. X rejects the selection.")

    def _take_features(self) -> None:
        if not self._drawing:
            self.features.take_edits()

    def _take_napari_selection(self) -> None:
        rows = [row for row in self.points.selected_data if row < len(self.ids)]
        if rows and not self._drawing:
            self._gallery.pick(self.ids[rows], "Selection")


def combined(selection: Array, ids: Array, modifiers: Any) -> Array:
    """Shift adds to the selection, and Ctrl (Command on a Mac) or Alt takes from it."""
    if "Shift" in modifiers:
        return np.union1d(selection, ids)
    return np.setdiff1d(selection, ids) if any(key in modifiers for key in ("Control", "Meta", "Alt")) else ids
