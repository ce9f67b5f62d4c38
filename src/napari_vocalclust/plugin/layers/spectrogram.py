"""One page of a recording as an Image layer, its segments as Shapes, and the mouse on them.

napari zooms both axes alike, so the page is drawn anew at the canvas's size: a unit is one pixel.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from napari.components import ViewerModel

from napari_vocalclust.audio.spectrogram import picture
from napari_vocalclust.common.arrays import NO_IDS, Array
from napari_vocalclust.common.errors import AudioError
from napari_vocalclust.measuring.pitch import are_alike
from napari_vocalclust.plugin.coloring import cluster_colors, notable_tags
from napari_vocalclust.plugin.commands.segments import SegmentCommands
from napari_vocalclust.plugin.gallery import GalleryContents
from napari_vocalclust.plugin.layers import data
from napari_vocalclust.plugin.layers.embedding import CLICK_PX, combined
from napari_vocalclust.plugin.measured import Measurements
from napari_vocalclust.plugin.page import Page
from napari_vocalclust.plugin.review import ReviewModes
from napari_vocalclust.plugin.session import Session
from napari_vocalclust.segmentation.segment import Preview

LABEL_STRIP_PX = 22
GRIP_PX = 5
DIMMED_DB = 20
"""What lies outside the audit's stretch is that much darker."""
MOST_BOXES, MOST_LABELS = 300, 90
REJECTED_COLOR = (0.5, 0.5, 0.5, 0.5)
CONTOUR_STROKES = (-1.3, "black"), (1.3, "black"), (0, "#00ffd0")
"""Edged, since pitch lies on the brightest part of the picture."""
CURVE_COLORS = ("white", "#39d353", "#39d3d3")
"""The envelope, the threshold and the peak that a segment must reach."""


class Spectrogram:
    def __init__(
        self,
        session: Session,
        gallery: GalleryContents,
        page: Page,
        commands: SegmentCommands,
        review: ReviewModes,
        measurements: Measurements,
    ) -> None:
        self._review, self._measurements = review, measurements
        self._session, self._gallery, self._page, self._commands = session, gallery, page, commands
        self.viewer = viewer = ViewerModel(title="Spectrogram")
        self.width, self.height = 1000, 200
        self.problem = ""
        """Why there is no picture."""
        self.preview: Preview | None = None
        self.ids = NO_IDS
        """The segment of each rectangle."""
        self.image = viewer.add_image(np.zeros((2, 2), np.float32), name="spectrogram", colormap=data.COLORMAP)
        self.image.translate = LABEL_STRIP_PX, 0
        text = {"string": {"constant": ""}, "anchor": "upper_left", "size": 11, "translation": (-2, 1)}
        self.boxes = viewer.add_shapes(ndim=2, name="segments", opacity=1, text=text, blending="translucent_no_depth")
        self.lines = viewer.add_layer(data.line_layer("threshold"))
        viewer.canvas.background_color_override = "black"  # in both themes, like the picture
        viewer.layers.selection.clear()  # so that napari's own tools and keys leave these layers alone
        viewer.scene.camera.mouse_pan = viewer.scene.camera.mouse_zoom = False
        viewer.mouse_double_click_callbacks.clear()
        viewer.mouse_wheel_callbacks.clear()
        viewer.mouse_drag_callbacks[:] = [self._on_press]
        self._pictured: object = None
        self._boxed: object = None

    def x_of(self, samples: Array | float) -> Any:
        return (samples - self._page.start) * self.width / self._page.length - 0.5

    def sample_at(self, x: float) -> int:
        return round(self._page.start + (x + 0.5) * self._page.length / self.width)

    def draw(self) -> None:
        self._draw_picture()
        self._draw_boxes()
        self._draw_lines()
        camera = self.viewer.scene.camera
        camera.center, camera.zoom = (0, (self.height - 1) / 2, (self.width - 1) / 2), 1

    def edge_at(self, x: float) -> tuple[int, int] | None:
        """The segment with an edge under the mouse, and the sample of its other edge."""
        if not (self._commands.is_editing and len(self.ids)):
            return None
        segments = self._session.project.all_segments[self.ids]
        edges = np.stack([segments.start, segments.stop])
        outside = (x < self.x_of(segments.start)) | (x > self.x_of(segments.stop))
        distances = np.abs(self.x_of(edges) - x)
        side, row = np.unravel_index((distances + outside * 0.01).argmin(), edges.shape)
        return (int(self.ids[row]), int(edges[1 - side, row])) if distances[side, row] <= GRIP_PX else None

    def _draw_picture(self) -> None:
        page, shape = self._page, (max(self.height - LABEL_STRIP_PX, 2), max(self.width, 2))
        recording = page.recording if self._session.recordings else None
        band, stretch = self._session.band(recording) if recording else None, self._review.stretch
        if (wanted := (recording, band, page.start, page.length, shape, stretch)) != self._pictured or self.problem:
            self._pictured, self.problem = wanted, ""
            decibels = np.full(shape, -np.float32(data.RANGE_DB))
            try:
                if recording and band:
                    decibels = picture(recording, page.start, page.stop, shape[1], shape[0], band)[::-1]
            except AudioError as error:
                self.problem = str(error)
            if stretch is not None and stretch.recording == page.index:
                x = np.arange(shape[1])
                decibels = decibels - np.float32(DIMMED_DB) * (
                    (x < self.x_of(stretch.start)) | (x > self.x_of(stretch.stop))
                )
            self.image.data = decibels
        recorded = self.width if recording is None else int(self.x_of(recording.frames)) + 1
        limits = data.contrast(self.image.data[:, : max(recorded, 1)], page.range_db)
        if list(limits) != list(self.image.contrast_limits):
            self.image.contrast_limits = limits

    def _draw_boxes(self) -> None:
        self.ids = ids = self._page.ids()
        if not 0 < len(ids) <= MOST_BOXES or self.preview is not None:
            self._set_boxes(np.empty((0, 4, 2)), np.empty((0, 4)), np.empty((0, 4)), [])
            return
        session, labeling = self._session, self._session.labeling
        rejected, segments = labeling.are_rejected(ids), session.project.all_segments[ids]
        edges = cluster_colors(labeling, session.shown_clusters(ids))
        edges[rejected] = REJECTED_COLOR
        faces, selected = edges.copy(), np.isin(ids, session.selection)
        faces[selected, :3], faces[:, 3] = 1, selected * 0.22
        names = np.where(rejected, "×", np.where(labeling.has(ids), labeling.names_of(ids), "?"))
        labels = [
            name + "*" * bool(notable_tags(text)) for name, text in zip(names, labeling.tags_of(ids), strict=True)
        ]
        left, right = self.x_of(segments.start), self.x_of(segments.stop)
        room = np.maximum(np.diff(left, append=np.inf).clip(max=999) // 9, 1).astype(int)
        labels = [
            label[:letters] if len(ids) <= MOST_LABELS else "" for label, letters in zip(labels, room, strict=True)
        ]
        low, high = session.band(self._page.recording)
        heights = np.where(np.isnan(segments.band), [0, 1], (segments.band - low) / (high - low)).clip(0, 1)
        bottom, top = (self.height - 2 - heights * (self.height - 2 - LABEL_STRIP_PX)).T
        corners = data.rectangles(top, left, np.maximum(bottom, top + 1), np.maximum(right, left + 1))
        self._set_boxes(corners, edges, faces, labels)

    def _set_boxes(self, corners: Array, edges: Array, faces: Array, labels: list[str]) -> None:
        """Each change to a Shapes layer is slow, so only what differs is set."""
        boxes, wanted = self.boxes, (corners.tolist(), edges.tolist(), labels)
        if wanted != self._boxed:
            with boxes.events.set_data.blocker(), boxes.block_thumbnail_update():
                boxes.text.visible = False
                if self._boxed is None or wanted[0] != self._boxed[0]:  # type: ignore[index]
                    boxes.data = []
                    if len(corners):
                        boxes.add_rectangles(corners, edge_width=1.5, edge_color=edges, face_color=faces)
                elif len(corners):
                    boxes.edge_color = edges
                if any(labels):
                    boxes.text.update(
                        {"string": labels, "color": 1 - 0.65 * (1 - edges), "visible": True}, recurse=False
                    )
            self._boxed = wanted
            boxes.refresh(thumbnail=False)
        if len(corners) and not np.allclose(boxes.face_color, faces):
            with boxes.block_thumbnail_update():
                boxes.face_color = faces

    def _draw_lines(self, draft: tuple[float, float] | None = None) -> None:
        """The segmenter's preview, a suspect's edges, the audit's stretch, pitch, and a rectangle being dragged."""
        paths: list[tuple[Array, str]] = []
        spans = [] if draft is None else [draft]
        if (preview := self.preview) is not None and len(preview.samples):
            curves = np.stack([preview.envelope_db, preview.threshold_db, preview.peak_db])
            low, high = curves.min(), curves.max() + 3
            starts = np.arange(0, len(preview.samples), len(preview.samples) // self.width + 1)
            heights = (np.maximum.reduceat(curves, starts, axis=1) - low) / (high - low)
            rows = self.height - 4 - heights * (self.height - LABEL_STRIP_PX - 4)
            x = self.x_of(preview.samples[starts])
            paths = [(np.column_stack([y, x]), color) for y, color in zip(rows, CURVE_COLORS, strict=True)]
            spans += self.x_of(preview.bounds).tolist()
        if (suspect := self._review.suspect) is not None and suspect.recording == self._page.index:
            spans += self.x_of(suspect.new).tolist()
        if (stretch := self._review.stretch) is not None and stretch.recording == self._page.index:
            paths += [(np.array([[0, x], [self.height, x]]), "white") for x in self.x_of(np.array(stretch[1:]))]
        paths += [(np.add(line, (dy, 0)), color) for line in self._contours() for dy, color in CONTOUR_STROKES]
        left, right = np.reshape(spans, (-1, 2)).T
        outlines = data.rectangles(LABEL_STRIP_PX - 8, left, self.height - 2, right)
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
        low, high = self._session.band(recording)
        for row in rows[rows >= 0]:
            hertz = found.hertz[row]
            y = self.height - 0.5 - (hertz - low) / (high - low) * (self.height - LABEL_STRIP_PX)
            points = np.column_stack([np.minimum(y, self.height - 2), self.x_of(found.times_s[row] * recording.rate)])
            breaks = np.flatnonzero(~are_alike(hertz[1:], hertz[:-1])) + 1
            yield from (piece for piece in np.split(points, breaks) if len(piece) > 1)

    def _on_press(self, viewer: ViewerModel, event: Any) -> Iterator[None]:
        if event.button != 1 or not self._session.has_project:
            return
        first, modifiers = event.position[-1], tuple(event.modifiers)
        edge = self.edge_at(first)
        anchor = self.sample_at(first) if edge is None else edge[1]
        yield
        while event.type == "mouse_move":
            self._draw_lines((self.x_of(anchor), event.position[-1]))
            yield
        self._draw_lines()
        last = event.position[-1]
        dragged = abs(last - first) >= (CLICK_PX if edge is None else 1)
        start, stop = sorted((anchor if dragged else self.sample_at(last), self.sample_at(last)))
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
        ids = combined(session.selection, touched[:1] if start == stop else touched, modifiers)
        if len(ids) and not len(ids := ids[session.labeling.has(ids)]):
            return  # a click on the guide's proposal leaves the question as it is
        if len(ids) == 1 and ids[0] not in self._gallery.ids:
            self._gallery.show_cluster_of(ids[0])
        elif len(ids) > 1:
            self._gallery.show(ids, "Selection")
        session.select(ids)
