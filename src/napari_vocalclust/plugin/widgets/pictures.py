"""Painting one segment's spectrogram and its caption."""

from functools import lru_cache

import numpy as np
from napari.utils.colormaps import ensure_colormap
from qtpy.QtCore import QRect, Qt
from qtpy.QtGui import QColor, QImage, QPainter

from napari_vocalclust.audio.band import Band
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.audio.spectrogram import picture
from napari_vocalclust.common import tags
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import AudioError
from napari_vocalclust.plugin.coloring import notable_tags
from napari_vocalclust.plugin.controller import Controller
from napari_vocalclust.plugin.layers.data import contrast
from napari_vocalclust.plugin.messages import spoken_time
from napari_vocalclust.project.colors import UNASSIGNED_COLOR
from napari_vocalclust.project.state import REJECTED

MARGIN_PX = 5
"""Of context on each side, in which a truncation shows."""
LEAST_RANGE = 0.4
"""A faint segment is brightened until it spans this share of the range of levels."""
ROWS_POOLED = 2
"""So that a thin whistle does not fall between two rows."""
CHIP_PX = 14
_MARKS = {tags.TRUNCATED_BEGINNING: "◂", tags.TRUNCATED_END: "▸", tags.UNCERTAIN: "?", tags.UNFAMILIAR: "!"}


def paint_picture(painter: QPainter, controller: Controller, id: int, area: QRect, scale: float) -> None:
    paint_stretch(painter, controller, controller.session.project.all_segments[[id]], area, scale)


def paint_stretch(
    painter: QPainter, controller: Controller, stretch: Segments, area: QRect, scale: float
) -> tuple[int, float]:
    """The whole of one `stretch`, with what lies outside it dimmed. Returns the x at which it starts, and the scale.

    `scale` is in seconds per pixel. A stretch that is too long for it is squeezed, and bears its duration.
    """
    recording, start, stop = controller.session.recordings[stretch.recording[0]], stretch.start[0], stretch.stop[0]
    seconds, room = float(stretch.duration_s[0]), max(area.width() - 2 * MARGIN_PX, 1)
    if is_squeezed := round(seconds / scale) > room:
        scale = seconds / room
    per_pixel = scale * recording.rate
    length = max(round((stop - start) / per_pixel), 1)
    before = (area.width() - length) // 2
    first = int(start - before * per_pixel)
    try:
        recording.verify()  # so that a changed file is never shown from the cache
        image = _image(
            recording,
            controller.session.band(recording),
            (first, int(first + area.width() * per_pixel)),
            (area.width(), area.height()),
            (before, before + length),
            controller.page.window_s,
            controller.page.range_db,
            controller.page.colormap,
        )
    except AudioError:
        painter.fillRect(area, QColor("#333333"))
    else:
        painter.drawImage(area, image)
    if is_squeezed:
        painter.setPen(QColor("white"))
        corner = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignTop
        painter.drawText(area.adjusted(0, 0, -2, 0), corner, spoken_time(round(seconds, 3)))
    return int(area.left() + before), scale


def paint_caption(painter: QPainter, controller: Controller, id: int, area: QRect) -> None:
    labeling = controller.session.labeling
    held = int(labeling.classes_of(id))
    cluster = labeling.clusters.get(held)
    marks = "".join(dict.fromkeys(_MARKS.get(tag, "*") for tag in notable_tags(labeling.tags_of([id])[0])))
    text = "rejected" if held == REJECTED else cluster.name if cluster else "–"
    paint_chip(painter, area, f"{text} {marks}", cluster.color if cluster else UNASSIGNED_COLOR)


def paint_chip(painter: QPainter, area: QRect, text: str, color: str) -> None:
    """A label no wider than its text, since a bar of colour under every picture would outshine them."""
    painter.fillRect(area, QColor(128, 138, 155, 60))
    width = painter.fontMetrics().horizontalAdvance(text.strip()) + 8
    paint_label(painter, QRect(area.x(), area.y(), min(max(width, CHIP_PX), area.width()), area.height()), text, color)


def paint_label(painter: QPainter, area: QRect, text: str, color: str) -> None:
    painter.fillRect(area, QColor(color))
    painter.setPen(ink_on(QColor(color)))
    text = painter.fontMetrics().elidedText(text.strip(), Qt.TextElideMode.ElideRight, area.width() - 4)
    painter.drawText(area.adjusted(3, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, text)


def ink_on(fill: QColor) -> QColor:
    return QColor("black" if 0.3 * fill.red() + 0.59 * fill.green() + 0.11 * fill.blue() > 125 else "white")


@lru_cache(maxsize=600)
def _image(
    recording: Recording,
    band: Band,
    samples: tuple[int, int],
    size: tuple[int, int],
    own_columns: tuple[int, int],
    window_s: float,
    range_db: int,
    colormap: str,
) -> QImage:
    (width, height), (first, last) = size, own_columns
    decibels = picture(recording, *samples, width, ROWS_POOLED * height, band, window_s)
    decibels = decibels.reshape(height, ROWS_POOLED, width).max(axis=1)[::-1]
    times = np.linspace(*samples, width)
    recorded = (times >= 0) & (times <= recording.frames)  # the silence beyond is no measure of the noise
    recorded[first:last] = True
    low, high = contrast(decibels[:, recorded], range_db)
    high = min(high, max(np.percentile(decibels[:, first:last], 99.9), low + LEAST_RANGE * range_db))
    pixels = _colors(colormap)[np.clip((decibels - low) / (high - low) * 255, 0, 255).astype(np.uint8)]
    for outside in (pixels[:, :first], pixels[:, last:]):
        outside[..., :3] = outside[..., :3] // 3 + 32
    return QImage(pixels.tobytes(), width, height, QImage.Format.Format_RGBA8888).copy()


@lru_cache(maxsize=1)
def _colors(colormap: str) -> Array:
    return (ensure_colormap(colormap).map(np.linspace(0, 1, 256)) * 255).astype(np.uint8)
