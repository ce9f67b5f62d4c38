"""A page's segments as a Shapes layer. What napari's tools do to the rectangles is done to the segments."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np
from napari.layers import Shapes
from psygnal import Signal

from napari_vocalclust.common.arrays import NO_IDS, Array
from napari_vocalclust.plugin.coloring import cluster_colors, notable_tags, rgba
from napari_vocalclust.plugin.commands.segments import SegmentCommands
from napari_vocalclust.plugin.layers import data
from napari_vocalclust.plugin.layers.features import Features
from napari_vocalclust.plugin.look import Frame
from napari_vocalclust.plugin.session import Session
from napari_vocalclust.workflow.boundaries import Box

MOST_LABELS = 90
REJECTED_COLOR = (0.5, 0.5, 0.5, 0.5)
SELECTED_OPACITY = 0.3
SELECTING = ("select", "direct")
SLIP_PX = 3
"""A rectangle that moves less, or is drawn smaller, was only clicked."""
SNAP_PX = 6
"""One that reaches this near to the picture's top and bottom has no frequency bounds."""


class Boxes:
    stale = Signal()
    """The layer has to be drawn again, once napari is done with it."""
    taken = Signal()
    """It has to be drawn again now."""

    def __init__(self, session: Session, commands: SegmentCommands, layer: Shapes) -> None:
        self._session, self._commands, self.layer = session, commands, layer
        self.features = Features(session, layer)
        self.is_held = False
        """Whether one of napari's tools has the mouse. The layer must be left alone meanwhile."""
        self._ids, self._corners = NO_IDS, np.empty((0, 4, 2))
        self._frame, self._recording = Frame(0, 1, (0, 1), 1, 1), 0
        self._drawn: tuple[Any, ...] | None = None
        """None while the layer's rows are not those of `_ids`."""
        self._was_dragged = self._is_drawing = False
        self._bonds = ExitStack()
        for signal, slot in (
            (layer.events.data, self._take_shapes),
            (layer.events.features, self._take_features),
            (layer.events.mode, self._follow_tool),
            (layer.selected_data.events.items_changed, self._take_selection),
        ):
            signal.connect(slot)
            self._bonds.callback(signal.disconnect, slot)

    def release(self) -> None:
        self._bonds.close()

    def hold(self, event: Any) -> Iterator[None]:
        """From the press to the release of a drag with one of napari's tools."""
        self.is_held = self._was_dragged = True
        yield
        while event.type == "mouse_move":
            yield
        self.is_held = False
        self.stale.emit()

    # From the segments to the layer

    def draw(self, ids: Array, frame: Frame, recording: int, on_white: bool) -> None:
        """Each change to a Shapes layer is slow, so only what differs is set."""
        self._is_drawing, self._was_dragged = True, False
        try:
            self._ids, self._frame, self._recording = ids, frame, recording
            with self.layer.events.data.blocker(), self.layer.block_thumbnail_update():
                if len(ids):
                    self._draw_rectangles(on_white)
                    self._draw_selection()
                elif self._drawn != ():
                    self.layer.data, self._corners, self._drawn = [], self._corners[:0], ()
        finally:
            self._is_drawing = False

    def _draw_rectangles(self, on_white: bool) -> None:
        session, layer, ids, labeling = self._session, self.layer, self._ids, self._session.labeling
        self._corners = corners = data.segment_rectangles(session.project.all_segments[ids], self._frame)
        rejected, edges = labeling.are_rejected(ids), cluster_colors(labeling, session.shown_clusters(ids))
        edges[rejected] = REJECTED_COLOR
        edges[:, :3] *= 0.7 if on_white else 1
        inks = edges if on_white else 1 - 0.65 * (1 - edges)
        names = np.where(rejected, "×", np.where(labeling.has(ids), labeling.names_of(ids), "?"))
        room = np.maximum(np.diff(corners[:, 0, 1], append=np.inf).clip(max=999) // 9, 1).astype(int)
        labels = [
            (name + "*" * bool(notable_tags(tags)))[:letters] if len(ids) <= MOST_LABELS else ""
            for name, tags, letters in zip(names, labeling.tags_of(ids), room, strict=True)
        ]
        wanted = corners.tolist(), edges.tolist(), labels
        if wanted == self._drawn:
            self.features.show(ids)
            return
        with layer.events.set_data.blocker():
            layer.text.visible = False
            if moved := not self._drawn or wanted[0] != self._drawn[0]:
                layer.data = []
                layer.add_rectangles(corners, edge_width=data.EDGE_PX, edge_color=edges, face_color="transparent")
            else:
                layer.edge_color = edges
            self.features.show(ids, anew=moved)
            if any(labels):
                layer.text.update({"string": labels, "color": inks, "visible": True}, recurse=False)
        self._drawn = wanted
        layer.refresh(thumbnail=False)

    def _draw_selection(self) -> None:
        layer, selected = self.layer, np.isin(self._ids, self._session.selection)
        faces = rgba([data.ACCENT]).repeat(len(selected), axis=0)
        faces[:, 3] = selected * SELECTED_OPACITY
        if layer.nshapes == len(faces) and not np.allclose(layer.face_color[:, 3], faces[:, 3]):
            layer.face_color = faces
        rows = set(np.flatnonzero(selected).tolist())
        if set(layer.selected_data) != rows and layer.nshapes == len(faces):
            layer.selected_data = rows if layer.mode in SELECTING else set()

    # From the layer to the segments

    @property
    def _is_listening(self) -> bool:
        return not self._is_drawing and self._drawn is not None and self._session.has_project

    def _take_selection(self) -> None:
        rows = list(self.layer.selected_data)
        if not self._is_listening or self.layer.nshapes != len(self._ids):
            return
        if rows:
            self._commands.select(self._ids[rows])
        elif self.is_held and self.layer.mode in SELECTING:
            self._session.select(NO_IDS)

    def _take_features(self) -> None:
        if self._is_listening and self.layer.nshapes == len(self._ids):
            self.features.take_edits()
        elif self._is_listening and self.layer.mode in SELECTING:  # pasted copies
            self._drawn = None
            self.stale.emit()

    def _take_shapes(self, event: Any) -> None:
        if not self._is_listening or event.action not in ("added", "changed", "removed"):
            return
        self._drawn, shapes, count = None, self.layer.data, len(self._ids)
        with self._session.messages.reporting():
            if event.action == "removed":
                self._commands.delete_these(self._ids[[row for row in event.data_indices if row < count]])
            elif len(shapes) > count and self.layer.shape_type[-1] != "rectangle":
                self._select_within(shapes[-1])
            elif len(shapes) >= count:
                self._commands.reshape([box for row in range(len(shapes)) if (box := self._box(row, shapes[row]))])
        (self.stale if self._was_dragged else self.taken).emit()

    def _select_within(self, outline: Array) -> None:
        middles = self._corners[:, :, 1].mean(axis=1)
        self._commands.select(self._ids[(outline[:, 1].min() <= middles) & (middles <= outline[:, 1].max())])

    def _box(self, row: int, shape: Array) -> Box | None:
        """What a shape says, if that is new. A side that was not moved keeps its exact value."""
        frame, sides = self._frame, np.array([shape.min(axis=0), shape.max(axis=0)], float)
        (top, left), (bottom, right) = sides
        samples = np.array([frame.sample_at(left), frame.sample_at(right)])
        band, id = np.array([frame.hertz_at(bottom), frame.hertz_at(top)]), None
        if row < len(self._ids):
            id, shifts = int(self._ids[row]), np.abs(sides - self._corners[row, [0, 2]])
            if shifts.max() < (SLIP_PX if np.allclose(shifts[0], shifts[1], atol=0.1) else 0.1):
                return None
            old, kept = self._session.project.all_segments[[id]], shifts < 0.1
            samples = np.where(kept[:, 1], [old.start[0], old.stop[0]], samples)
            band = np.where(kept[::-1, 0] & np.isfinite(old.band[0]), old.band[0], band)
            is_bounded = kept[:, 0].all() and np.isfinite(old.band[0]).all()
        elif right - left < SLIP_PX or bottom - top < SLIP_PX:
            return None
        else:
            is_bounded = False
        if top < SNAP_PX and bottom > frame.rows - 1 - SNAP_PX and not is_bounded:
            band[:] = np.nan
        return Box(id, self._recording, *samples, *band)

    def _follow_tool(self) -> None:
        if self.layer.mode == "transform":  # it would take the rectangles off their sounds
            self.layer.mode = "pan_zoom"
        self.stale.emit()
