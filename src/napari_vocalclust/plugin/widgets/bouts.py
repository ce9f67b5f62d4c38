"""The bouts view: rows of coloured segments on a time axis, or the table of transitions. It covers the embedding."""

from typing import Any

import numpy as np
from qtpy.QtCore import QAbstractTableModel, QEvent, QModelIndex, QObject, QPoint, QRect, Qt, QTimer
from qtpy.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from qtpy.QtWidgets import QAbstractScrollArea, QFrame, QLineEdit, QTableView, QTabWidget, QToolTip, QWidget

from napari_vocalclust.common.arrays import NO_IDS, Array
from napari_vocalclust.common.errors import counted
from napari_vocalclust.plugin.bouts import Song
from napari_vocalclust.plugin.controller import Controller
from napari_vocalclust.plugin.layers.data import ACCENT
from napari_vocalclust.plugin.widgets.controls import Actions, Chooser, PlainLabel, fill, row, tooltip
from napari_vocalclust.plugin.widgets.grid import describe, square_pen
from napari_vocalclust.plugin.widgets.pictures import ink_on
from napari_vocalclust.plugin.widgets.spectrogram import BOTTOM_PX, NOTCH, notches_of, ticks

ROW_PX, BAR_PX = 19, 15
TYPICAL_PX = 16
"""The width of a segment of median length, before any zooming."""
MOST_ZOOM = 16
DIMMED = 0.3
RARE_SHARE = 0.05
"""Of the transitions from a cluster."""
MOST_IN_TABLE = 200


class BoutsView(QFrame):
    def __init__(self, controller: Controller, actions: Actions, over: QWidget, canvas: QWidget) -> None:
        super().__init__(over)
        self._controller, self._bouts, self._canvas = controller, controller.bouts, canvas
        self.field, self.summary = QLineEdit(), PlainLabel(wrap=False)
        self.field.setPlaceholderText("Find labels: a c")
        self.field.setToolTip("Labels that follow each other in a bout; ? is any one. Enter selects the instances")
        self.field.setClearButtonEnabled(True)
        self.field.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.field.returnPressed.connect(lambda: controller.do(self._bouts.search, self.field.text()))
        self.field.textEdited.connect(self._end_search_if_blank)
        self.field.installEventFilter(self)
        self.alignment = Chooser("What the rows are aligned on", 11)
        self.alignment.activated.connect(lambda index: self._bouts.align_on(self._choices[index]))
        self._choices: list[int | None] = []
        self._query = ""
        self.rows, self.table, self.tabs = Rows(controller), TransitionTable(), QTabWidget()
        self.table.clicked.connect(self._find_transition)
        self.tabs.addTab(self.rows, "Bouts")
        self.tabs.addTab(self.table, "Transitions")
        self.tabs.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.tabs.currentChanged.connect(self.refresh)
        top = row(self.field, self.alignment, stretch=self.field)
        foot = row(self.summary, actions.button(controller.clusters.name_in_song_order), stretch=self.summary)
        fill(self, top, self.tabs, foot, stretch=self.tabs, margin=3)
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(self.refresh)
        self._bouts.changed.connect(self._refresh_soon)
        self._bouts.realigned.connect(self._show_rows)
        self._bouts.toggled.connect(self._follow_switch)
        for tool in (controller.use_lasso, controller.use_pan, controller.clusters.look_inside):
            actions.by_command[tool].triggered.connect(self._bouts.close)
        over.installEventFilter(self)
        self.hide()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self.setGeometry(self.parentWidget().rect())
        elif watched is self.field and event.type() == QEvent.Type.KeyPress and event.key() == Qt.Key.Key_Escape:
            self.field.clear()
            self._end_search_if_blank()
            self._canvas.setFocus()
        return False

    def refresh(self) -> None:
        session, bouts = self._controller.session, self._bouts
        if not session.has_project:
            bouts.close()
        if not bouts.is_open:
            return
        if bouts.query != self._query:
            self._query = bouts.query
            self.field.setText(self._query)
        clusters = session.listed_clusters
        self._choices = [None, *clusters]
        texts = ["Whole bouts", *(f"Align on {cluster.name}" for cluster in clusters.values())]
        self.alignment.offer(texts, -1 if bouts.sought else self._choices.index(bouts.aligned_on))
        self.alignment.setPlaceholderText("Align on…")
        if self.tabs.currentWidget() is self.table:
            self.table.counts.count(bouts.song)
            self.table.resizeColumnsToContents()
            self.summary.setText("From row to column. Click a count.")
        else:
            self.summary.setText(self._count())
        self.rows.lay_out()

    def _count(self) -> str:
        bouts = self._bouts
        text = counted(len(np.unique(bouts.song.bouts.numbers[bouts.anchors])), "bout")
        if bouts.sought or bouts.aligned_on is not None:
            text = f"{counted(len(bouts.anchors), 'instance' if bouts.sought else 'row')} in {text}"
        recordings = self._controller.session.limited_recordings
        return text if recordings is None else f"{text} of {counted(len(recordings), 'recording')}"

    def _refresh_soon(self) -> None:
        self._soon.start()

    def _show_rows(self) -> None:
        self.tabs.setCurrentWidget(self.rows)
        self._query = ""
        self.field.clear()
        self.refresh()
        self.rows.rewind()

    def _follow_switch(self) -> None:
        self.setVisible(self._bouts.is_open)
        self.raise_()
        self.refresh()
        self.rows.follow_selection()
        self._canvas.setFocus()

    def _end_search_if_blank(self) -> None:
        if not self.field.text() and self._bouts.sought:
            self._bouts.search([])

    def _find_transition(self, index: QModelIndex) -> None:
        if index.data():
            names = self.table.counts.names
            self._controller.do(self._bouts.search, [names[index.row()], names[index.column()]])


class Rows(QAbstractScrollArea):
    """Paints only what is in sight. The horizontal scroll bar's value is in pixels from time zero."""

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller, self._bouts, self._session = controller, controller.bouts, controller.session
        self._zoom, self._pixels_per_s = 1.0, 1.0
        self._pressed: tuple[QPoint, Array] | None = None
        self.setFrameShape(QAbstractScrollArea.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.horizontalScrollBar().setSingleStep(20)
        self._session.selected.connect(self.follow_selection)

    @property
    def _is_shown(self) -> bool:
        return self._bouts.is_open and self._session.has_project

    @property
    def _rows_in_sight(self) -> int:
        return max((self.viewport().height() - BOTTOM_PX) // ROW_PX, 1)

    @property
    def _zero_px(self) -> int:
        """Aligned rows show some of what comes before."""
        aligned = self._bouts.sought or self._bouts.aligned_on is not None
        return (self.viewport().width() // 3 if aligned else 4) - self.horizontalScrollBar().value()

    def lay_out(self) -> None:
        if not self._is_shown:
            return
        song, anchors, width = self._bouts.song, self._bouts.anchors, self.viewport().width()
        typical_s = np.median(song.offset_s - song.onset_s) if len(song.onset_s) else 1
        self._pixels_per_s = self._zoom * TYPICAL_PX / typical_s
        numbers = song.bouts.numbers[anchors]
        before = (song.onset_s[anchors] - song.onset_s[song.starts[numbers]]).max(initial=0)
        after = (song.offset_s[song.starts[numbers + 1] - 1] - song.onset_s[anchors]).max(initial=0)
        before, after = (int(min(seconds * self._pixels_per_s, 2**30)) for seconds in (before, after))
        self.horizontalScrollBar().setRange(-before, max(after - width // 2, 0))
        self.horizontalScrollBar().setPageStep(width)
        self.verticalScrollBar().setRange(0, max(len(anchors) - self._rows_in_sight, 0))
        self.verticalScrollBar().setPageStep(self._rows_in_sight)
        self.viewport().update()

    def rewind(self) -> None:
        self.horizontalScrollBar().setValue(0)
        self.verticalScrollBar().setValue(0)

    def bars(self, row: int) -> list[tuple[int, QRect]]:
        """The places of a row that are in sight, with their rectangles."""
        song, anchor, width = self._bouts.song, self._bouts.anchors[row], self.viewport().width()
        bout, top = song.bout_at(anchor), (row - self.verticalScrollBar().value()) * ROW_PX + 3
        left, right = (
            (edges[bout] - song.onset_s[anchor]) * self._pixels_per_s + self._zero_px
            for edges in (song.onset_s, song.offset_s)
        )
        seen = np.flatnonzero((right > 0) & (left < width))
        edges = np.c_[left[seen], right[seen]].clip(-4, width + 4).round().astype(int).tolist()
        return [
            (bout.start + n, QRect(x, top, max(end - x, 2), BAR_PX))
            for n, (x, end) in zip(seen.tolist(), edges, strict=True)
        ]

    def bars_in(self, area: QRect) -> list[tuple[int, QRect]]:
        first, last = (y // ROW_PX for y in (max(area.top(), 0), area.bottom()))
        scrolled, count = self.verticalScrollBar().value(), len(self._bouts.anchors)
        rows = range(scrolled + first, min(scrolled + min(last + 1, self._rows_in_sight), count))
        return [bar for row in rows for bar in self.bars(row) if bar[1].adjusted(-1, -2, 1, 2).intersects(area)]

    def follow_selection(self) -> None:
        """Scroll to the current segment, unless it is in sight or in no row."""
        self.viewport().update()
        if not self._is_shown or self._pressed is not None or self._session.current is None:
            return
        self.lay_out()
        song, anchors = self._bouts.song, self._bouts.anchors
        [place] = song.places_of([self._session.current])
        if place < 0 or place in dict(self.bars_in(self.viewport().rect())):
            return
        rows = np.flatnonzero(song.bouts.numbers[anchors] == song.bouts.numbers[place])
        if len(rows):
            row = rows[np.abs(song.onset_s[anchors[rows]] - song.onset_s[place]).argmin()]
            self.verticalScrollBar().setValue(int(row) - self._rows_in_sight // 2)
            self.horizontalScrollBar().setValue(0)
            if place not in dict(self.bars(row)):
                x = (song.onset_s[place] - song.onset_s[anchors[row]]) * self._pixels_per_s + self._zero_px
                self.horizontalScrollBar().setValue(int(x) - self.viewport().width() // 2)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.lay_out()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self._is_shown:
            return
        bouts, bars = self._bouts, self.bars_in(self.viewport().rect())
        places = np.array([place for place, _ in bars], np.int64)
        ids, searching = bouts.song.bouts.ids[places], bool(bouts.sought)
        colors, selected = (
            self._session.colors(bouts.song.bouts.ids).rgba[places],
            np.isin(ids, self._session.selection),
        )
        with QPainter(self.viewport()) as painter:
            self._paint_ruler(painter)
            text_color = self.palette().windowText().color()
            for (place, bar), rgba, is_selected in zip(bars, colors.tolist(), selected, strict=True):
                color, name = QColor.fromRgbF(*rgba), bouts.song.bouts.labels[place]
                ink = ink_on(color)
                if searching and not bouts.is_found[place]:
                    color.setAlphaF(DIMMED)
                    ink = text_color
                painter.fillRect(bar, color)
                if painter.fontMetrics().horizontalAdvance(name) <= bar.width() + 1:
                    painter.setPen(ink)
                    painter.drawText(bar, Qt.AlignmentFlag.AlignCenter, name)
                if is_selected:
                    painter.setPen(self.palette().window().color())
                    painter.drawRect(bar.adjusted(0, 0, -1, -1))
                    painter.setPen(square_pen(text_color, 2))
                    painter.drawRect(bar.adjusted(-1, -1, 1, 1))

    def _paint_ruler(self, painter: QPainter) -> None:
        width, y, zero = self.viewport().width(), self.viewport().height() - BOTTOM_PX, self._zero_px
        painter.setPen(QColor(ACCENT))
        painter.drawLine(zero - 1, 0, zero - 1, y)
        painter.setPen(self.palette().windowText().color())
        for second in ticks(-zero / self._pixels_per_s, (width - zero) / self._pixels_per_s, width // 55):
            x = zero - 1 + round(second * self._pixels_per_s)
            painter.drawLine(x, y, x, y + 8)
            painter.drawText(QRect(x + 3, y + 1, 80, BOTTOM_PX), Qt.AlignmentFlag.AlignLeft, f"{second + 0:.9g} s")

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """A click beside the segments goes there too, as a sound may have been missed."""
        at, song, page = event.position().toPoint(), self._bouts.song, self._controller.page
        kept = self._session.selection if event.modifiers() & Qt.KeyboardModifier.ControlModifier else NO_IDS
        self._pressed = at, kept
        row = at.y() // ROW_PX + self.verticalScrollBar().value()
        if bars := self.bars_in(QRect(at, at)):
            id = int(song.bouts.ids[bars[-1][0]])
            self._controller.do(self._bouts.pick, np.setxor1d(kept, [id]), id)
        elif row < len(self._bouts.anchors) and at.y() // ROW_PX < self._rows_in_sight:
            anchor = song.segments[self._bouts.anchors[[row]]]
            sample = anchor.start[0] + (at.x() - self._zero_px) / self._pixels_per_s * anchor.rate[0]
            self._controller.do(page.go, sample - page.length / 2, index=int(anchor.recording[0]))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed is not None:
            (origin, kept), at = self._pressed, event.position().toPoint()
            places = [place for place, _ in self.bars_in(QRect(origin, at).normalized())]
            ids = np.union1d(kept, self._bouts.song.bouts.ids[places])
            if (at - origin).manhattanLength() > 8 and len(ids) and not np.array_equal(ids, self._session.selection):
                self._controller.do(self._bouts.pick, ids, self._session.current)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._pressed = None

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._controller.do(self._controller.segments.play)

    def wheelEvent(self, event: QWheelEvent) -> None:
        notches, bar = notches_of(event), self.horizontalScrollBar()
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            x = event.position().x()
            second = (x - self._zero_px) / self._pixels_per_s
            self._zoom = float(np.clip(self._zoom * NOTCH**notches, 2 / TYPICAL_PX, MOST_ZOOM))
            self.lay_out()
            bar.setValue(bar.value() + round(self._zero_px + second * self._pixels_per_s - x))
        elif event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            bar.setValue(bar.value() - round(60 * notches))
        else:
            super().wheelEvent(event)

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ToolTip:
            ids = [self._bouts.song.bouts.ids[place] for place, _ in self.bars_in(QRect(event.pos(), event.pos()))]
            QToolTip.showText(event.globalPos(), tooltip(describe(self._controller, ids[-1]) if ids else ""), self)
            return True
        return super().viewportEvent(event)


class _Counts(QAbstractTableModel):
    """In song order, so that the motif runs along the diagonal."""

    def __init__(self) -> None:
        super().__init__()
        self.names: list[str] = []
        self._counts: dict[tuple[str, str], int] = {}
        self._totals: dict[str, int] = {}

    def count(self, song: Song) -> None:
        self.beginResetModel()
        table = song.bouts.transitions()
        cells = table.counts.tocoo()
        pairs = zip(table.rows[cells.row], table.columns[cells.col], strict=True)
        self.names = song.bouts.song_order()[:MOST_IN_TABLE]
        self._counts = dict(zip(pairs, cells.data.tolist(), strict=True))
        self._totals = dict(zip(table.rows, table.counts.sum(axis=1).tolist(), strict=True))
        self.endResetModel()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.names)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.names)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        return self.names[section] if role == Qt.ItemDataRole.DisplayRole else None

    def data(self, index: QModelIndex, role: int = 0) -> Any:
        first, second, roles = self.names[index.row()], self.names[index.column()], Qt.ItemDataRole
        if not (count := self._counts.get((first, second))):
            return None
        share = count / self._totals[first]
        if role == roles.BackgroundRole:
            return QColor(240, 120, 30, 150) if share < RARE_SHARE else QColor(47, 155, 255, int(40 + 120 * share))
        if role == roles.ToolTipRole:
            return tooltip(f"{first} then {second}: {share:.1%} of the transitions from {first}")
        return {roles.DisplayRole: f"{count:,}", roles.TextAlignmentRole: Qt.AlignmentFlag.AlignCenter}.get(role)


class TransitionTable(QTableView):
    def __init__(self) -> None:
        super().__init__()
        self.counts = _Counts()
        self.setModel(self.counts)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSelectionMode(QTableView.SelectionMode.NoSelection)
        self.horizontalHeader().setMinimumSectionSize(22)
        self.verticalHeader().setMinimumSectionSize(16)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
