"""One page of a recording as an Image layer, its segments as Shapes, and the mouse on them.

Both layers are in the window's layer list, and in a viewer of their own that the dock shows. napari zooms both axes
alike, so the page is drawn anew at the canvas's size: a unit is one pixel.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Layer, Shapes
from psygnal import Signal

from napari_vocalclust.common.arrays import NO_IDS, Array
from napari_vocalclust.common.errors import AudioError
from napari_vocalclust.measuring.pitch import are_alike
from napari_vocalclust.plugin.commands.segments import SegmentCommands
from napari_vocalclust.plugin.layers import data
from napari_vocalclust.plugin.layers.boxes import Boxes
from napari_vocalclust.plugin.layers.data import MOST_BOXES
from napari_vocalclust.plugin.layers.embedding import CLICK_PX, PANNING, combined
from napari_vocalclust.plugin.look import Frame
from napari_vocalclust.plugin.measured import Measurements
from napari_vocalclust.plugin.page import Page
from napari_vocalclust.plugin.review import ReviewModes
from napari_vocalclust.plugin.session import Session
from napari_vocalclust.segmentation.segment import Preview

LABEL_STRIP_PX = 22
GRIP_PX = 5
DIMMED_DB = 20
"""What lies outside the audit's stretch is that much darker."""
CONTOUR_STROKES = (-1.3, "black"), (1.3, "black"), (0, "#00ffd0")
"""Edged, since pitch lies on the brightest part of the picture."""
THRESHOLD_COLORS = ("#39d353", "#39d3d3")
"""Of the threshold, and of the peak that a segment must reach."""
LIMITS_DB = -140, 0
"""The ends of napari's contrast slider."""


class Spectrogram:
    stale = Signal()
    pressed = Signal()
    """The mouse went down on the picture."""

    def __init__(
        self, session: Session, page: Page, commands: SegmentCommands, review: ReviewModes, measurements: Measurements
    ) -> None:
        self._review, self._measurements = review, measurements
        self._session, self._page, self._commands = session, page, commands
        self.viewer = viewer = ViewerModel(title="Spectrogram")
        self.width, self.height = 1000, 200
        self.problem = ""
        """Why there is no picture."""
        self.preview: Preview | None = None
        self.ids = NO_IDS
        """The segment of each rectangle."""
        self.wave = np.empty((0, 2))
        """The lowest and the highest sample of each column."""
        self.image: Image | None = None
        self.boxes: Boxes | None = None
        self.lines = viewer.add_layer(data.line_layer("outlines"))
        self.lines.translate = data.PAGE_TOP, 0
        for event in (viewer.scene.camera.events.mouse_pan, viewer.scene.camera.events.mouse_zoom):
            event.connect(self._hold_camera)
        self._hold_camera()
        viewer.mouse_double_click_callbacks.clear()
        viewer.mouse_wheel_callbacks.clear()
        viewer.mouse_drag_callbacks[:] = [self._on_press]
        commands.toggled.connect(self._put_tool_away)
        self._pictured: object = None
        self._decibels: Array | None = None

    def use(self, image: Image | None, shapes: Shapes | None) -> None:
        """Draw in these layers from now on."""
        if self.boxes is not None:
            self.boxes.release()
        if self.image is not None:
            self.image.events.contrast_limits.disconnect(self._take_contrast)
            self.image.events.colormap.disconnect(self._take_colormap)
        del self.viewer.layers[:-1]
        self.image, self.boxes, self._pictured = image, None, None
        for layer in (shapes, image):
            if layer is not None:
                _keep_to_pixels(layer)
                self.viewer.layers.insert(0, layer)
                # A layer's event can carry its place in one list only, which must be the window's.
                self.viewer.layers._disconnect_child_emitters(layer)  # noqa: SLF001
        if image is not None:
            image.events.contrast_limits.connect(self._take_contrast)
            image.events.colormap.connect(self._take_colormap)
        if shapes is not None:
            self.boxes = Boxes(self._session, self._commands, shapes)
            self.boxes.stale.connect(self.stale)
            self.boxes.taken.connect(self.draw)
        self.viewer.layers.selection.active = shapes
        self.stale.emit()

    @property
    def frame(self) -> Frame:
        page, size = self._page, (max(self.width, 2), max(self.height - LABEL_STRIP_PX, 4))
        return Frame(page.start, page.length, page.band if self._session.recordings else (0, 1), *size)

    @property
    def has_tool(self) -> bool:
        """Whether the mouse belongs to one of napari's tools."""
        return self.boxes is not None and self.boxes.layer.mode != PANNING

    @property
    def _is_light(self) -> bool:
        """Whether silence is."""
        return self.image is not None and bool(self.image.colormap.colors[0, :3].mean() > 0.5)

    def draw(self) -> None:
        if self.boxes is not None and self.boxes.is_held:
            return
        self.ids = self._page.ids()
        if self.image is not None:
            self._draw_picture(self.image)
        self.viewer.canvas.background_color_override = "white" if self._is_light else "black"
        if self.boxes is not None:
            shown = len(self.ids) <= MOST_BOXES and self.preview is None
            self.boxes.draw(self.ids if shown else NO_IDS, self.frame, self._page.index, self._is_light)
        self._draw_lines()
        camera, middle = self.viewer.scene.camera, data.PAGE_TOP - LABEL_STRIP_PX + (self.height - 1) / 2
        camera.center, camera.zoom = (0, middle, (self.width - 1) / 2), 1

    def reading(self, x: float, y: float) -> tuple[float, float, float] | None:
        """Seconds, hertz and dB below full scale at a pixel of the picture."""
        frame, decibels = self.frame, self._decibels
        if decibels is None or not (0 <= y < decibels.shape[0] and 0 <= x < decibels.shape[1]):
            return None
        return frame.sample_at(x) / self._page.recording.rate, frame.hertz_at(y), float(decibels[int(y), int(x)])

    def edge_at(self, x: float) -> tuple[int, int] | None:
        """The segment with an edge under the mouse, and the sample of its other edge."""
        if not (self._commands.is_editing and len(self.ids)):
            return None
        segments = self._session.project.all_segments[self.ids]
        edges = np.stack([segments.start, segments.stop])
        outside = (x < self.frame.x_of(segments.start)) | (x > self.frame.x_of(segments.stop))
        distances = np.abs(self.frame.x_of(edges) - x)
        side, row = np.unravel_index((distances + outside * 0.01).argmin(), edges.shape)
        return (int(self.ids[row]), int(edges[1 - side, row])) if distances[side, row] <= GRIP_PX else None

    def _draw_picture(self, image: Image) -> None:
        page, frame, stretch, look = self._page, self.frame, self._review.stretch, self._page.look
        recording, x = page.recording, np.arange(frame.columns)
        if (wanted := (recording, frame, page.window_s, stretch)) != self._pictured or self.problem:
            self._pictured, self.problem, self._decibels, self.wave = wanted, "", None, self.wave[:0]
            try:
                self._decibels = frame.decibels(recording, page.window_s)
                samples, firsts = recording.read(page.start, page.stop), x * frame.length // frame.columns
                nexts = samples[np.append(firsts[1:], -1)]  # so that the columns join up
                ends = np.minimum, np.maximum
                self.wave = np.column_stack([end(end.reduceat(samples, firsts), nexts) for end in ends])
                self.wave = self.wave[x < frame.x_of(recording.frames)]
            except AudioError as error:
                self.problem = str(error)
            decibels = frame.silence() if self._decibels is None else self._decibels
            if stretch is not None and stretch.recording == page.index:
                outside = (x < frame.x_of(stretch.start)) | (x > frame.x_of(stretch.stop))
                decibels = decibels - np.float32(DIMMED_DB) * outside
            with image.events.data.blocker():  # else the window would draw the embedding again
                image.data = decibels
        recorded = image.data[:, : max(int(frame.x_of(recording.frames)) + 1, 1)]
        with (
            image.events.contrast_limits.blocker(self._take_contrast),
            image.events.colormap.blocker(self._take_colormap),
        ):
            if list(limits := look.limits_db or data.contrast(recorded, look.range_db)) != list(image.contrast_limits):
                image.contrast_limits_range = min(LIMITS_DB[0], limits[0]), max(LIMITS_DB[1], limits[1])
                image.contrast_limits = limits
            if image.colormap.name != page.colormap:
                image.colormap = page.colormap

    def _take_contrast(self, event: Any) -> None:
        self._page.set_look(limits_db=tuple(map(float, event.source.contrast_limits)))

    def _take_colormap(self, event: Any) -> None:
        self._page.set_look(colormap=event.source.colormap.name)

    def _draw_lines(self, draft: tuple[float, float] | None = None) -> None:
        """The segmenter's preview, a suspect's edges, the audit's stretch, pitch, and a rectangle being dragged."""
        paths: list[tuple[Array, str]] = []
        frame = self.frame
        ink = "black" if self._is_light else "white"
        spans = [] if draft is None else [draft]
        if (preview := self.preview) is not None and len(preview.samples):
            curves = np.stack([preview.envelope_db, preview.threshold_db, preview.peak_db])
            low, high = curves.min(), curves.max() + 3
            starts = np.arange(0, len(preview.samples), len(preview.samples) // self.width + 1)
            heights = (np.maximum.reduceat(curves, starts, axis=1) - low) / (high - low)
            rows = (1 - heights) * (frame.rows - 4)
            x = frame.x_of(preview.samples[starts])
            paths = [(np.column_stack([y, x]), color) for y, color in zip(rows, (ink, *THRESHOLD_COLORS), strict=True)]
            spans += frame.x_of(preview.bounds).tolist()
        if (suspect := self._review.suspect) is not None and suspect.recording == self._page.index:
            spans += frame.x_of(suspect.new).tolist()
        if (stretch := self._review.stretch) is not None and stretch.recording == self._page.index:
            paths += [(np.array([[0, x], [frame.rows, x]]), ink) for x in frame.x_of(np.array(stretch[1:]))]
        paths += [(np.add(line, (dy, 0)), color) for line in self._contours() for dy, color in CONTOUR_STROKES]
        left, right = np.reshape(spans, (-1, 2)).T
        outlines = data.rectangles(-8, left, frame.rows - 2, right)
        paths += [(outline[[0, 1, 2, 3, 0]], data.ACCENT) for outline in outlines]
        if paths or len(self.lines.data):
            self.lines.data = data.strokes([path for path, _ in paths])
            if len(self.lines.data):
                self.lines.edge_color = np.repeat([color for _, color in paths], [len(path) - 1 for path, _ in paths])

    def _contours(self) -> Iterator[Array]:
        """Each unbroken piece of the pitch of the page's segments."""
        if (found := self._measurements.contours) is None or not 0 < len(self.ids) <= MOST_BOXES:
            return
        recording, rows = self._page.recording, found.table.index.get_indexer(self.ids)
        frame = self.frame
        for row in rows[rows >= 0]:
            hertz = found.hertz[row]
            y = np.minimum(frame.y_of(hertz), frame.y_of(self._session.band(recording)[0]) - 1.5)
            points = np.column_stack([y, frame.x_of(found.times_s[row] * recording.rate)])
            breaks = np.flatnonzero(~are_alike(hertz[1:], hertz[:-1])) + 1
            yield from (piece for piece in np.split(points, breaks) if len(piece) > 1)

    def _hold_camera(self) -> None:
        self.viewer.scene.camera.mouse_pan = self.viewer.scene.camera.mouse_zoom = False

    def _put_tool_away(self) -> None:
        if self.boxes is not None:
            self.boxes.layer.mode = PANNING

    def _on_press(self, viewer: ViewerModel, event: Any) -> Iterator[None]:
        self.pressed.emit()
        if self.boxes is not None and self.has_tool:
            yield from self.boxes.hold(event)
        elif event.button == 1 and self._session.has_project:
            yield from self._drag(event)

    def _drag(self, event: Any) -> Iterator[None]:
        first, modifiers, frame = event.position[-1], tuple(event.modifiers), self.frame
        edge = self.edge_at(first)
        anchor = frame.sample_at(first) if edge is None else edge[1]
        yield
        while event.type == "mouse_move":
            self._draw_lines((self.frame.x_of(anchor), event.position[-1]))
            yield
        self._draw_lines()
        last = event.position[-1]
        dragged = abs(last - first) >= (CLICK_PX if edge is None else 1)
        end = self.frame.sample_at(last)
        start, stop = sorted((anchor if dragged else end, end))
        with self._session.messages.reporting():
            if not (dragged and self._commands.is_editing):
                self._select_between(start, stop, modifiers)
            elif edge is None:
                self._commands.draw(start, stop)
            else:
                self._commands.resize(edge[0], start, stop)

    def _select_between(self, start: int, stop: int, modifiers: tuple[Any, ...]) -> None:
        session, segments = self._session, self._session.project.all_segments[self.ids]
        slack = 2 * self._page.length / self.width
        touched = self.ids[(segments.stop + slack >= start) & (segments.start - slack <= stop)]
        self._commands.select(combined(session.selection, touched[:1] if start == stop else touched, modifiers))


def _keep_to_pixels(layer: Layer) -> None:
    """Each canvas tells its layers its zoom, which sizes their handles. Two canvases would take turns for ever."""
    layer.scale_factor = 1
    layer._update_draw = lambda **_: None  # noqa: SLF001
