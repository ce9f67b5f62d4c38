"""A small picture of a segment, with its cluster and its marks."""

from functools import lru_cache

import numpy as np
from napari.utils.colormaps import ensure_colormap
from qtpy.QtCore import QRect, Qt
from qtpy.QtGui import QColor, QImage, QPainter

from napari_vocalclust import tags
from napari_vocalclust.arrays import Array
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.scale import Band
from napari_vocalclust.audio.spectrogram import picture
from napari_vocalclust.errors import AudioError
from napari_vocalclust.plugin.bench import Bench
from napari_vocalclust.plugin.layers.data import COLORMAP, contrast
from napari_vocalclust.plugin.state.messages import spoken_time
from napari_vocalclust.project.colors import UNASSIGNED_COLOR
from napari_vocalclust.project.state import ACCEPTED, JUDGED, MACHINE, REJECTED

CAPTION_PX = 15
MARGIN_PX = 5
"""Of context on each side, in which a truncation shows."""
_MARKS = {tags.TRUNCATED_BEGINNING: "◂", tags.TRUNCATED_END: "▸", tags.UNCERTAIN: "?", tags.UNFAMILIAR: "!"}


def seconds_per_pixel(bench: Bench, ids: Array, width: int) -> float:
    """The scale at which nearly all of these segments fit a picture of that width."""
    durations = bench.session.project.all_segments[ids].duration_s
    return max(float(np.percentile(durations, 95)) if len(ids) else 0, 1e-5) / (width - 2 * MARGIN_PX)


def paint_picture(painter: QPainter, bench: Bench, id: int, area: QRect, scale: float) -> None:
    """`scale` is in seconds per pixel. What lies outside the segment is dimmed, and one that is too long is cut off."""
    segments = bench.session.project.all_segments
    recording, start, stop = segments.recordings[segments.recording[id]], segments.start[id], segments.stop[id]
    per_pixel = scale * recording.rate
    length = round((stop - start) / per_pixel)
    before = max((area.width() - length) // 2, MARGIN_PX)
    first = int(start - before * per_pixel)
    try:
        recording.verify()  # so that a changed file is never shown from the cache
        image = _image(
            recording,
            bench.session.band(recording),
            first,
            int(first + area.width() * per_pixel),
            area.width(),
            area.height(),
            before,
            length,
            bench.page.range_db,
        )
    except AudioError:
        painter.fillRect(area, QColor("#333333"))
        return
    painter.drawImage(area, image)
    if before + length > area.width():
        painter.setPen(QColor("white"))
        painter.drawText(area, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignTop, "» ")


def paint_caption(painter: QPainter, bench: Bench, id: int, area: QRect) -> None:
    labeling = bench.session.labeling
    held = int(labeling.classes_of(id))
    cluster = labeling.clusters.get(held)
    marks = "".join(dict.fromkeys(_MARKS.get(tag, "*") for tag in tags.split_tags(labeling.tags_of([id])[0])))
    text = "rejected" if held == REJECTED else cluster.name if cluster else "–"
    if (suggested := bench.shelf.suggestions.get(id)) is not None:
        marks += "◆" if suggested == held else f"→{labeling.clusters[suggested].name}"
    paint_label(painter, area, f"{text} {marks}", cluster.color if cluster else UNASSIGNED_COLOR)


def paint_label(painter: QPainter, area: QRect, text: str, color: str) -> None:
    fill = QColor(color)
    painter.fillRect(area, fill)
    painter.setPen(QColor("black" if 0.3 * fill.red() + 0.59 * fill.green() + 0.11 * fill.blue() > 125 else "white"))
    text = painter.fontMetrics().elidedText(text.strip(), Qt.TextElideMode.ElideRight, area.width() - 4)
    painter.drawText(area.adjusted(3, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, text)


def describe(bench: Bench, id: int) -> str:
    labeling = bench.session.labeling
    file, onset, offset = labeling.project.times(np.array([id])).iloc[0]
    [name] = labeling.names_of([id])
    guessed = f"by the machine, confidence {np.nan_to_num(labeling.confidence_of(id)):.2f}"
    source = {MACHINE: guessed, ACCEPTED: "accepted with its cluster", JUDGED: "by a person"}[
        int(labeling.decided_by(id))
    ]
    lines = [
        f"{file} at {onset:.3f} s, {spoken_time(offset - onset)}",
        name and f"In {name}, {source}",
        labeling.tags_of([id])[0],
    ]
    return "\n".join(filter(None, lines))


@lru_cache(maxsize=2000)
def _image(
    recording: Recording,
    band: Band,
    start: int,
    stop: int,
    width: int,
    height: int,
    before: int,
    length: int,
    range_db: int,
) -> QImage:
    decibels = picture(recording, start, stop, width, height, band)[::-1]
    low, high = contrast(decibels, range_db)
    levels = np.clip((decibels - low) / (high - low) * 255, 0, 255).astype(np.uint8)
    pixels = _colors()[levels]
    for outside in (pixels[:, :before], pixels[:, before + max(length, 1) :]):
        outside[..., :3] = outside[..., :3] // 3 + 32
    return QImage(pixels.tobytes(), width, height, QImage.Format.Format_RGBA8888).copy()


@lru_cache(maxsize=1)
def _colors() -> Array:
    return (ensure_colormap(COLORMAP).map(np.linspace(0, 1, 256)) * 255).astype(np.uint8)
