"""The Compare step's own widgets: a list to tick, a matrix to click, and a window for a figure."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QColor, QPixmap
from qtpy.QtWidgets import (
    QDialog,
    QLabel,
    QListWidget,
    QListWidgetItem,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
    QWidget,
)

from napari_vocalclust.plugin.views.text import tooltip

MOST_TICK_ROWS = 4
CELL_PX, WIDEST_HEADER_PX, MATRIX_PX = 19, 70, 165
SHADE = 66, 146, 198
NO_CLUSTER = "–"


class Ticks(QListWidget):
    """New entries arrive ticked."""

    toggled = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setStyleSheet("QListWidget::item { padding: 0; margin: 0 }")
        self._names: list[str] = []
        self.itemChanged.connect(lambda _: self.toggled.emit())

    @property
    def ticked(self) -> list[str]:
        return [name for row, name in enumerate(self._names) if self.item(row).checkState() == Qt.CheckState.Checked]

    def offer(self, names: Sequence[str]) -> None:
        if names == self._names:
            return
        unticked = set(self._names) - set(self.ticked)
        self.clear()
        self._names = list(names)
        for name in names:
            item = QListWidgetItem(name)
            item.setCheckState(Qt.CheckState.Unchecked if name in unticked else Qt.CheckState.Checked)
            item.setToolTip(tooltip(name))
            self.addItem(item)
        self.setFixedHeight(min(len(names), MOST_TICK_ROWS) * self.sizeHintForRow(0) + 2 * self.frameWidth() + 4)


class Matrix(QTableWidget):
    picked = Signal(str, str)
    """The row's and the column's name."""

    def __init__(self) -> None:
        super().__init__()
        self.counts = pd.DataFrame()
        self.setFixedHeight(MATRIX_PX)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        self.setStyleSheet("QHeaderView::section { padding: 0 2px } QTableView { font-size: 9pt }")
        self.verticalHeader().setMaximumWidth(WIDEST_HEADER_PX)
        for header in (self.horizontalHeader(), self.verticalHeader()):
            header.setMinimumSectionSize(CELL_PX)
            header.setMaximumSectionSize(WIDEST_HEADER_PX)
            header.setDefaultSectionSize(CELL_PX)
        self.cellClicked.connect(
            lambda row, column: self.picked.emit(self.counts.index[row], self.counts.columns[column])
        )

    def show_counts(self, counts: pd.DataFrame) -> None:
        """Each cell is shaded by its share of the row."""
        self.counts, values = counts, counts.to_numpy()
        self.clear()
        self.setRowCount(len(counts.index))
        self.setColumnCount(len(counts.columns))
        for names, set_header in (
            (counts.index, self.setVerticalHeaderItem),
            (counts.columns, self.setHorizontalHeaderItem),
        ):
            for place, name in enumerate(names):
                set_header(place, _item(name or NO_CLUSTER, name or "none"))
        for row, column in np.argwhere(values).tolist():
            item = _item(str(values[row, column]), "Click to select these segments")
            item.setBackground(QColor(*SHADE, round(50 + 170 * values[row, column] / values[row].sum())))
            self.setItem(row, column, item)
        self.resizeColumnsToContents()


def show_figure(png: bytes, title: str, parent: QWidget) -> None:
    """Whole, in a window that does not block."""
    picture, room = QPixmap(), parent.screen().availableSize() * 0.85
    picture.loadFromData(png)
    picture.setDevicePixelRatio(max(picture.width() / room.width(), picture.height() / room.height(), 1))
    dialog = QDialog(parent.window())
    QVBoxLayout(dialog).addWidget(QLabel(pixmap=picture))
    dialog.setWindowTitle(title)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.show()


def _item(text: str, help: str) -> QTableWidgetItem:
    item = QTableWidgetItem(text)
    item.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
    item.setToolTip(tooltip(help))
    return item
