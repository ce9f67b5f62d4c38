"""Projects, recordings and annotations as napari's layer tuples."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from napari.layers import Vectors
from napari.utils.triangulation_backend import TriangulationBackend, get_backend, set_backend

from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.spectrogram import display_band, picture
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import AudioError
from napari_vocalclust.plugin.coloring import cluster_colors, value_colors
from napari_vocalclust.plugin.page import USUAL
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.project import Project

LayerData = tuple[Any, dict[str, Any], str]

ROLE = "vocalclust"
"""The metadata key that says what one of our layers is."""
EMBEDDING, LASSO, SPECTROGRAM, RECORDING, ANNOTATIONS = "embedding", "lasso", "spectrogram", "recording", "annotations"
COLORMAP = "magma"
ACCENT = "#2f9bff"
RANGE_DB = 60
NOISE_SPREAD_DB = 5
ROWS = 256
COLUMNS_PER_SAMPLE = 1 / 32
"""Of a recording's layer, at its finest."""
TILE = 512
MOST_LABELS_DRAWN = 500
"""napari's time to draw text on shapes grows with the square of their number."""


@contextmanager
def shapes_without_compiling() -> Iterator[None]:
    """napari's default freezes the window for seconds at the first lasso, and is no quicker for our few shapes.

    The backend is one for the whole process, so it is put back afterwards, and one that the user chose is left alone.
    """
    default, plain = TriangulationBackend.fastest_available, TriangulationBackend.pure_python
    if replaced := get_backend() == default:
        set_backend(plain)
    yield
    if replaced and get_backend() == plain:
        set_backend(default)


def metadata(labeling: Labeling, role: str) -> dict[str, Any]:
    """Any layer that has this leads a writer to the whole project."""
    return {ROLE: role, "project": labeling.project, "labeling": labeling.name}


def project_layers(project: Project) -> list[LayerData]:
    labeling = project.labeling()
    ids = labeling.ids()
    ids = ids[np.isfinite(project.results.points[ids, 0])]
    colors = cluster_colors(labeling, labeling.clusters_of(ids))
    first = project.all_segments[ids[:1]]
    page = np.full((ROWS, 1000), -np.float32(RANGE_DB))
    with suppress(AudioError):  # the labels are still worth showing
        for index, start in zip(first.recording, np.maximum(first.start - USUAL // 20, 0), strict=True):
            page = picture(
                project.recordings[index], start, start + USUAL, page.shape[1], ROWS, project.run.scale.band
            )[::-1]
    layers: list[LayerData] = [
        (page, {"colormap": COLORMAP, "contrast_limits": contrast(page), "translate": (1040, 0)}, "image"),
        (
            project.results.points[ids],
            {"features": point_features(labeling, ids), "face_color": colors, "border_color": colors}
            | {"border_width": 0, "blending": "translucent_no_depth", **point_style(len(ids))},
            "points",
        ),
        ([], {"ndim": 2, "edge_color": ACCENT, "face_color": "transparent", "edge_width": 2, "opacity": 1}, "shapes"),
    ]
    return [
        (data, options | {"name": role, "metadata": metadata(labeling, role)}, kind)
        for role, (data, options, kind) in zip((SPECTROGRAM, EMBEDDING, LASSO), layers, strict=True)
    ]


def point_features(labeling: Labeling, ids: Array) -> pd.DataFrame:
    # The number comes first, so that Qt never takes napari's tooltip for rich text.
    return pd.DataFrame({"segment": ids, "label": pd.Series(labeling.names_of(ids), dtype=object)})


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
