"""Projects, recordings and annotations as napari's layer tuples."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from napari.layers import Vectors

from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.audio.spectrogram import display_band, fitting_window_s, picture
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import AudioError
from napari_vocalclust.plugin import ROLE
from napari_vocalclust.plugin.coloring import cluster_colors, value_colors
from napari_vocalclust.plugin.layers.features import AS_READ, segment_features
from napari_vocalclust.plugin.look import COLORMAP, RANGE_DB, Frame, Look
from napari_vocalclust.plugin.page import LONGEST, SEGMENTS_ACROSS, SHORTEST
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.project import Project

LayerData = tuple[Any, dict[str, Any], str]

SPECTROGRAM, SEGMENTS, EMBEDDING, LASSO = PROJECT_ROLES = "spectrogram", "segments", "embedding", "lasso"
RECORDING, ANNOTATIONS = "recording", "annotations"
ACCENT = "#2f9bff"
PAGE_TOP = 1100
"""In napari's world, the spectrogram lies below the embedding."""
EDGE_PX = 1.5
MOST_BOXES = 300
NOISE_SPREAD_DB = 5
ROWS = 256
COLUMNS_PER_SAMPLE = 1 / 32
"""Of a recording's layer, at its finest."""
TILE = 512
MOST_LABELS_DRAWN = 500
"""napari's time to draw text on shapes grows with the square of their number."""


def metadata(labeling: Labeling, role: str) -> dict[str, Any]:
    """Any layer that has this leads a writer to the whole project."""
    return {ROLE: role, "project": labeling.project, "labeling": labeling.name}


def project_layers(project: Project) -> list[LayerData]:
    labeling = project.labeling()
    ids = labeling.ids()
    ids = ids[np.isfinite(project.results.points[ids, 0])]
    colors = cluster_colors(labeling, labeling.clusters_of(ids))
    layers: list[LayerData] = [
        *_first_page(labeling),
        (
            project.results.points[ids],
            {"features": segment_features(labeling, ids), "face_color": colors, "border_color": colors}
            | {"border_width": 0, "blending": "translucent_no_depth", **point_style(len(ids))},
            "points",
        ),
        ([], {"ndim": 2, "edge_color": ACCENT, "face_color": "transparent", "edge_width": 2, "opacity": 1}, "shapes"),
    ]
    for role, (_, options, _) in zip(PROJECT_ROLES, layers, strict=True):
        options |= {"name": role, "metadata": metadata(labeling, role)}
        if "features" in options:
            options["metadata"][AS_READ] = options["features"].copy()
    return layers


def _first_page(labeling: Labeling) -> list[LayerData]:
    ids, look, band = labeling.ids(), Look.of(labeling.project), labeling.project.run.scale.band
    segments, frame = labeling.project.all_segments[ids], Frame(0, SHORTEST, look.band or band, 1000, ROWS)
    decibels, rows = frame.silence(), segments.time_order()
    if len(ids):
        recording = segments.recordings[index := segments.recording[rows[0]]]
        length = int(np.clip(SEGMENTS_ACROSS * np.median(segments.length), SHORTEST, LONGEST))
        length = min(length, recording.frames)
        frame = frame._replace(start=np.clip(segments.start[rows[0]] - length // 20, 0, recording.frames - length))
        frame = frame._replace(length=length)
        rows = rows[(segments.recording[rows] == index) & (segments.start[rows] < frame.start + length)][:MOST_BOXES]
        window_s = look.window_s or fitting_window_s(np.median(segments.duration_s), band)
        with suppress(AudioError):  # the labels are still worth showing
            decibels = frame.decibels(recording, window_s)
    _, options, kind = boxes_layer()
    options["features"] = segment_features(labeling, ids[rows])
    if len(rows):
        options["edge_color"] = cluster_colors(labeling, labeling.clusters_of(ids[rows]))
        options["text"] |= {"string": "label", "color": ACCENT}
    return [page_layer(decibels), (list(segment_rectangles(segments[rows], frame)), options, kind)]


def page_layer(decibels: Array) -> LayerData:
    options = {"colormap": COLORMAP, "contrast_limits": contrast(decibels), "translate": (PAGE_TOP, 0)}
    return decibels, options | {"name": SPECTROGRAM, "metadata": {ROLE: SPECTROGRAM}}, "image"


def boxes_layer() -> LayerData:
    options = {
        "ndim": 2,
        "shape_type": "rectangle",
        "translate": (PAGE_TOP, 0),
        "face_color": "transparent",
        "edge_width": EDGE_PX,
        "opacity": 1,
        "blending": "translucent_no_depth",
        "text": {"string": {"constant": ""}, "anchor": "upper_left", "size": 10, "translation": (-2, 1)},
    }
    return [], options, "shapes"


def segment_rectangles(segments: Segments, frame: Frame) -> Array:
    """One without frequency bounds is as tall as the picture."""
    left, right = frame.x_of(segments.start), frame.x_of(segments.stop)
    bottom, top = frame.y_of(segments.band_or(frame.band)).T
    top, bottom = top.clip(0.5, frame.rows - 2.5), bottom.clip(0.5, frame.rows - 1.5)
    return rectangles(top, left, np.maximum(bottom, top + 1), np.maximum(right, left + 1))


def point_style(count: int) -> dict[str, Any]:
    """Smaller points when there are many, and no smoothing where it would slow a computer with no graphics card."""
    size = float(np.clip(600 / np.sqrt(count + 1), 3, 14))
    return {"size": size, "canvas_size_limits": (2, 7), "antialiasing": float(count < 10_000)}


def contrast(decibels: Array, range_db: float = RANGE_DB) -> tuple[float, float]:
    """Black is no lower than the noise, and a page of nothing but noise stays dark."""
    noise = float(np.percentile(decibels[::4, ::4], 20)) + NOISE_SPREAD_DB
    top = max(float(np.percentile(decibels[::2, ::2], 99.95)), noise + range_db * 0.6)
    return max(top - range_db, noise + (RANGE_DB - range_db) / 2), top


def recording_layer(recording: Recording, **more_metadata: Any) -> LayerData:
    """The whole spectrogram, computed where and when it is looked at. A unit of x is one finest column."""
    columns = max(int(recording.frames * COLUMNS_PER_SAMPLE), 2)
    halvings = max(int(np.ceil(np.log2(columns / (4 * TILE)))), 0)
    levels = [
        LazySpectrogram(recording, level, -(-columns // 2**halvings) * 2**halvings) for level in range(halvings + 1)
    ]
    options = {
        "name": recording.path.name,
        "colormap": COLORMAP,
        "contrast_limits": contrast(np.asarray(levels[-1])),
        "multiscale": halvings > 0,
        "metadata": {ROLE: RECORDING, "recording": recording, **more_metadata},
    }
    return (levels if halvings else np.asarray(levels[0])), options, "image"


class LazySpectrogram:
    """As much of an array as napari needs of one level of a multiscale image."""

    dtype, ndim = np.dtype(np.float32), 2

    def __init__(self, recording: Recording, level: int, finest_columns: int) -> None:
        self._recording, self._level = recording, level
        self.shape = ROWS, finest_columns >> level
        self.size = ROWS * self.shape[1]

    def __getitem__(self, index: Any) -> Array:
        rows, columns = (*np.index_exp[index], slice(None), slice(None))[:2]
        wanted = np.asarray(range(self.shape[1])[columns])
        if not wanted.size:
            return np.empty((ROWS, 0), self.dtype)[rows]
        first, last = wanted.min() // TILE, wanted.max() // TILE
        tiles = [_tile(self._recording, self._level, number) for number in range(first, last + 1)]
        return np.hstack(tiles)[rows][..., wanted - first * TILE]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self[:, :].astype(dtype or self.dtype, copy=False)


@lru_cache(maxsize=64)
def _tile(recording: Recording, level: int, number: int) -> Array:
    samples = round(TILE / COLUMNS_PER_SAMPLE) << level
    return picture(recording, number * samples, (number + 1) * samples, TILE, ROWS, display_band(recording.rate))[::-1]


def annotation_layer(table: pd.DataFrame, name: str, rate: int, **more_metadata: Any) -> LayerData:
    """A rectangle for each row, on `recording_layer`'s scale, with a lane for each file."""
    top = pd.factorize(table["file"])[0] * ROWS * 1.25
    left, right = (table[column].to_numpy(float) * rate * COLUMNS_PER_SAMPLE for column in ("onset_s", "offset_s"))
    options = {
        "name": name,
        "ndim": 2,
        "shape_type": "rectangle",
        "face_color": "transparent",
        "edge_width": 2,
        "metadata": {ROLE: ANNOTATIONS, **more_metadata},
    }
    if len(table):
        options |= {"features": table.reset_index(drop=True), "edge_color": value_colors(table["label"]).rgba}
    if 0 < len(table) <= MOST_LABELS_DRAWN:
        options["text"] = {"string": "label", "anchor": "upper_left", "color": ACCENT, "size": 9}
    return list(rectangles(top, left, top + ROWS, right)), options, "shapes"


def rectangles(top: Array | float, left: Array, bottom: Array | float, right: Array) -> Array:
    """(n, 4, 2) corners."""
    corners = np.broadcast_arrays(top, left, top, right, bottom, right, bottom, left)
    return np.stack(corners, axis=-1).reshape(-1, 4, 2).astype(float)


def line_layer(name: str) -> Vectors:
    """For `strokes`."""
    layer = Vectors(ndim=2, name=name, vector_style="line", edge_color=ACCENT, edge_width=1.3, opacity=1)
    layer.blending = "translucent_no_depth"
    layer._max_vectors_thumbnail = 16  # noqa: SLF001  # else its icon takes longer to draw than all the rest
    return layer


def strokes(paths: list[Array]) -> Array:
    """Paths as the data of a Vectors layer, which draws thousands of lines far quicker than Shapes does."""
    pieces = [np.stack([path[:-1], np.diff(path, axis=0)], axis=1) for path in paths]
    return np.concatenate([np.empty((0, 2, 2)), *pieces])
