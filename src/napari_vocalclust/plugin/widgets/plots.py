"""Two small pictures that take the mouse: a measure by group, and a cluster's mean spectrogram with its window."""

import re

import numpy as np
import pandas as pd
from napari.utils.colormaps import ensure_colormap
from qtpy.QtCore import QPointF, QRectF, Qt, Signal
from qtpy.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

from napari_vocalclust.common.arrays import Array
from napari_vocalclust.measuring.window import MeanPicture
from napari_vocalclust.plugin.layers.data import ACCENT
from napari_vocalclust.plugin.look import COLORMAP
from napari_vocalclust.plugin.widgets.controls import tooltip
from napari_vocalclust.plugin.widgets.spectrogram import ticks

LEFT_PX, BOTTOM_PX, TOP_PX = 46, 18, 7
NAME_PX = 44
"""The least room for a group's name."""
DOT_PX, REACH_PX = 5, 5
BAR = 0.8
"""Of a group's width."""


class GroupPlot(QWidget):
    """A bar over each group's middle half, a line at its mean, and a dot for each recording's mean."""

    picked = Signal(object, str)
    """Places of recordings, and their name."""

    def __init__(self) -> None:
        super().__init__()
        self.setMinimumHeight(105)
        self.setMouseTracking(True)
        self.show_means(pd.DataFrame(), pd.DataFrame(), ACCENT)

    def show_means(self, bars: pd.DataFrame, means: pd.DataFrame, color: str) -> None:
        """`bars` has `q1`, `mean` and `q3` by group, and `means` is from `recording_means`."""
        self._bars, self._means, self._color = bars, means, QColor(color)
        if len(means):
            values = np.r_[bars.to_numpy(float).ravel(), means["mean"]]
            low, high = np.nanmin(values), np.nanmax(values)
            margin = 0.05 * (high - low) or 0.05 * abs(high) or 1
            self._low, self._high = low - margin, high + margin
        self.update()

    def dots(self) -> Array:
        """(x, y) of each recording."""
        within = self._means.groupby("group")["mean"]
        across = BAR * 0.9 * ((within.cumcount() + 0.5) / within.transform("size") - 0.5)
        places = self._bars.index.get_indexer(self._means["group"]) + 0.5 + across
        return np.column_stack([LEFT_PX + places * self._group_px, self._y(self._means["mean"])])

    @property
    def _group_px(self) -> float:
        return (self.width() - LEFT_PX) / len(self._bars)

    def _y(self, values: Array) -> Array:
        return TOP_PX + (self._high - values) / (self._high - self._low) * (self.height() - TOP_PX - BOTTOM_PX)

    def paintEvent(self, event: QPaintEvent) -> None:
        ink, flags, bottom = self.palette().windowText().color(), Qt.AlignmentFlag, self.height() - BOTTOM_PX
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(ink)
            if self._means.empty:
                painter.drawText(self.rect(), flags.AlignCenter, "No values" * bool(len(self._bars)))
                return
            values = ticks(self._low, self._high, self.height() // 26)
            for value, y in zip(values, self._y(values), strict=True):
                painter.drawText(QRectF(0, y - 8, LEFT_PX - 4, 16), flags.AlignRight | flags.AlignVCenter, f"{value:g}")
            width, every = self._group_px, int(np.ceil(NAME_PX / self._group_px))
            for place, (low, mean, high) in enumerate(self._y(self._bars.to_numpy(float))):
                left = LEFT_PX + (place + 0.5 - BAR / 2) * width
                if np.isfinite(low):
                    painter.fillRect(QRectF(left, high, BAR * width, low - high), self._color.darker(130))
                if np.isfinite(mean):
                    painter.fillRect(QRectF(left, mean - 1, BAR * width, 2), ink)
                if not place % every:
                    name = re.sub(r"^\d{4}-(?=\d\d-\d\d$)", "", self._bars.index[place])  # a day without its year
                    name = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideLeft, int(every * width) - 2)
                    painter.drawText(
                        QRectF(LEFT_PX + place * width, bottom, every * width, BOTTOM_PX), flags.AlignCenter, name
                    )
            painter.setPen(QPen(ink, DOT_PX, Qt.PenStyle.SolidLine, Qt.PenCapStyle.RoundCap))
            painter.drawPoints(QPolygonF([QPointF(x, y) for x, y in self.dots().tolist()]))

    def _under(self, at: QPointF) -> tuple[Array, str] | None:
        if self._means.empty or not LEFT_PX <= at.x() < self.width():
            return None
        distances = np.linalg.norm(self.dots() - (at.x(), at.y()), axis=1)
        if distances.min() <= REACH_PX:
            row = self._means.iloc[distances.argmin()]
            return np.array([row["recording"]]), row["file"]
        group = self._bars.index[int((at.x() - LEFT_PX) / self._group_px)]
        return self._means.loc[self._means["group"] == group, "recording"].to_numpy(), group

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        under = self._under(event.position())
        self.setToolTip(tooltip(f"{under[1]}: click to select its segments") if under else "")

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if under := self._under(event.position()):
            self.picked.emit(*under)


class WindowPicker(QWidget):
    """A drag across the picture chooses the window, and a click removes it."""

    chosen = Signal(object)
    """The first and the last second, or None."""

    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(72)
        self.setCursor(Qt.CursorShape.IBeamCursor)
        self.setToolTip("The cluster's mean picture. Drag across a steady part; a click removes the window")
        self.show_picture(None, None)

    def show_picture(self, picture: MeanPicture | None, window_s: tuple[float, float] | None) -> None:
        self._picture, self._window_s = picture, window_s
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if (picture := self._picture) is None:
            return
        levels = picture.image[::-1] / (picture.image.max() or 1)
        pixels = (255 * ensure_colormap(COLORMAP).map(levels.ravel())).astype(np.uint8).reshape(*levels.shape, 4)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(self.rect(), QImage(pixels.data, *pixels.shape[1::-1], QImage.Format.Format_RGBA8888))
            painter.setPen(QColor("white"))
            text = "Drag across a steady part"
            if self._window_s:
                first, last = sorted(self._window_s)
                left, right = (second / picture.span_s * self.width() for second in (first, last))
                painter.setBrush(QColor(255, 255, 255, 50))
                painter.drawRect(QRectF(left, -1, right - left, self.height() + 2))
                text = f"{first * 1000:.4g} to {last * 1000:.4g} ms"
            painter.drawText(self.rect().adjusted(4, 2, 0, 0), Qt.AlignmentFlag.AlignLeft, text)

    def _second(self, event: QMouseEvent) -> float:
        span_s = self._picture.span_s if self._picture else 0
        return float(f"{np.clip(event.position().x() / self.width(), 0, 1) * span_s:.3g}")

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed, self._anchor_s = event.position().x(), self._second(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.show_picture(self._picture, (self._anchor_s, self._second(event)))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._picture is not None:
            dragged = abs(event.position().x() - self._pressed) > REACH_PX
            self.chosen.emit(tuple(sorted((self._anchor_s, self._second(event)))) if dragged else None)
