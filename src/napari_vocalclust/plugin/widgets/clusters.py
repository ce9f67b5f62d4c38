"""The labeling that is worked in, and its table of clusters."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from qtpy.QtCore import (
    QAbstractTableModel,
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    QPoint,
    QRect,
    QSize,
    Qt,
    QTimer,
)
from qtpy.QtGui import QColor, QMouseEvent, QPainter, QPixmap
from qtpy.QtWidgets import QColorDialog, QHeaderView, QMenu, QTableView, QWidget

from napari_vocalclust.plugin.controller import Controller
from napari_vocalclust.plugin.messages import spoken_time
from napari_vocalclust.plugin.session import key_label
from napari_vocalclust.plugin.widgets.controls import (
    Actions,
    Chooser,
    PlainLabel,
    fill,
    menu_button,
    on_right_click,
    row,
    tooltip,
)
from napari_vocalclust.plugin.widgets.pictures import paint_label
from napari_vocalclust.project.colors import UNASSIGNED_COLOR
from napari_vocalclust.project.state import REJECTED, UNASSIGNED, Cluster
from napari_vocalclust.workflow.division import is_graded

KEY, NAME, SIZE, PROOFREAD = range(4)
SWATCH_PX = QSize(28, 17)
PAUSE_MS = 2000
"""After this long with no edit, the clusters are compared."""
_TITLES = ("Key", "Name", "Size", "✓")
_HELP = (
    "Its key puts the selection in it; double-click for a colour",
    "Double-click to rename; right-click to merge, split and more",
    "Segments",
    "Proofread",
)


class Row(NamedTuple):
    id: int
    cluster: Cluster
    key: str
    size: int
    parts: str
    new: int
    """Segments that the machine has added since it was proofread."""


class _Model(QAbstractTableModel):
    rows: list[Row]

    def __init__(self) -> None:
        super().__init__()
        self.rows = []

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(_TITLES)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        texts = {Qt.ItemDataRole.DisplayRole: _TITLES, Qt.ItemDataRole.ToolTipRole: _HELP}
        return texts[role][section] if role in texts and orientation == Qt.Orientation.Horizontal else None

    def data(self, index: QModelIndex, role: int = 0) -> Any:
        id, cluster, key, size, parts, new = self.rows[index.row()]
        column, roles = index.column(), Qt.ItemDataRole
        name = f"{cluster.name} = {parts}" if parts else cluster.name
        if role == roles.DisplayRole:
            proofread = "" if id < 0 else "✓" if cluster.proofread else f"✓ {new:,} new" if new else "○"
            return ("", name + " (hidden)" * cluster.hidden, f"{size:,}", proofread)[column]
        if role == roles.DecorationRole and column == KEY:
            return _swatch(key_label(key), cluster.color)
        if role == roles.TextAlignmentRole and column == SIZE:
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        if role == roles.ToolTipRole:
            return tooltip(name if column == NAME else _HELP[column])
        return None

    def replace(self, rows: list[Row]) -> None:
        if len(rows) == len(self.rows) > 0:
            self.rows = rows
            self.dataChanged.emit(self.index(0, 0), self.index(len(rows) - 1, PROOFREAD))
        else:
            self.beginResetModel()
            self.rows = rows
            self.endResetModel()


def _swatch(key: str, color: str) -> QPixmap:
    swatch = QPixmap(2 * SWATCH_PX)  # sharp on dense screens too
    swatch.setDevicePixelRatio(2)
    with QPainter(swatch) as painter:
        paint_label(painter, QRect(QPoint(), SWATCH_PX), key, color)
    return swatch


class _Table(QTableView):
    def __init__(self, owner: ClusterTable) -> None:
        super().__init__(owner)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(16)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.horizontalHeader().setMinimumSectionSize(16)
        self.horizontalHeader().setHighlightSections(False)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        if event.button() == Qt.MouseButton.LeftButton:
            self.parent().take_click(self.indexAt(event.position().toPoint()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """A right click chooses the cluster before its menu opens."""
        super().mousePressEvent(event)
        if event.button() == Qt.MouseButton.RightButton:
            self.parent().take_click(QModelIndex())


class ClusterTable(QWidget):
    def __init__(self, controller: Controller, actions: Actions) -> None:
        super().__init__()
        self._controller, self._session = controller, controller.session
        labels, clusters = controller.labels, controller.clusters
        self.labelings = Chooser("The labeling: each person or method has one, with its own undo history", 6)
        self.labelings.textActivated.connect(lambda name: controller.do(labels.use_labeling, name))
        menu = QMenu(self)
        menu.addAction("Blank labeling…", partial(controller.do, labels.blank_labeling))
        menu.addAction("Copy of this one…", partial(controller.do, labels.copy_labeling))
        menu.addAction("Rename this one…", partial(controller.do, labels.rename_labeling))
        new = menu_button("New", menu, "Another labeling")
        self.model, self.table, self.summary = _Model(), _Table(self), PlainLabel(wrap=False)
        self.table.setModel(self.model)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.horizontalHeader().setSectionResizeMode(NAME, QHeaderView.ResizeMode.Stretch)
        self.table.doubleClicked.connect(self._edit)
        self.menu = actions.menu(self, actions.group_of(clusters.merge))
        on_right_click(self.table, self.menu)
        self.graded = fill(QWidget(), PlainLabel("The sounds are graded."), actions.grid(1, clusters.divide))
        fill(self, row(self.labelings, new, stretch=self.labelings), self.table, self.summary, self.graded, margin=2)
        for signal in (self._session.opened, self._session.edited, self._session.restructured):
            signal.connect(self._refresh)
        self._pause = QTimer(self, singleShot=True, interval=PAUSE_MS)
        self._pause.timeout.connect(controller.compounds.search)
        controller.compounds.found.connect(self._refresh)
        controller.session.selected.connect(self._highlight)
        clusters.color_wanted.connect(self._choose_color)
        self._refresh()

    def take_click(self, index: QModelIndex) -> None:
        rows = [self.model.rows[selected.row()] for selected in self.table.selectionModel().selectedRows()]
        if index.isValid() and index.column() == PROOFREAD and (clicked := self.model.rows[index.row()]).id >= 0:
            self._controller.do(
                self._session.labeling.mark_proofread, clicked.cluster.name, not clicked.cluster.proofread
            )
        elif rows:
            names = ["" if row.id == UNASSIGNED else row.cluster.name for row in rows if row.id != REJECTED]
            self._controller.do(self._controller.clusters.show, names, len(names) < len(rows))

    def _edit(self, index: QModelIndex) -> None:
        if self.model.rows[index.row()].id >= 0 and index.column() in (KEY, NAME):
            clusters = self._controller.clusters
            self._controller.do(clusters.choose_color if index.column() == KEY else clusters.rename)

    def _choose_color(self, name: str) -> None:
        labeling = self._session.labeling
        dialog = QColorDialog(QColor(labeling.clusters[labeling.cluster_id(name)].color), self)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.colorSelected.connect(lambda color: self._controller.do(labeling.recolor, name, color.name()))
        dialog.open()

    def _refresh(self) -> None:
        self.setEnabled(self._session.has_project)
        self.graded.setVisible(self._session.has_project and is_graded(self._session.project))
        if not self._session.has_project:
            self.model.replace([])
            self.labelings.offer([], -1)
            self.summary.setText("")
            return
        labeling, names = self._session.labeling, self._session.project.labeling_names
        self.labelings.offer(names, names.index(labeling.name))
        ids, sizes = np.unique(labeling.classes_of(labeling.ids(with_rejected=True)), return_counts=True)
        size = dict(zip(ids.tolist(), sizes.tolist(), strict=True))
        others = {UNASSIGNED: Cluster("unassigned", UNASSIGNED_COLOR), REJECTED: Cluster("rejected", "#444444")}
        clusters = self._session.listed_clusters | {id: cluster for id, cluster in others.items() if id in size}
        keys = self._session.keys | {UNASSIGNED: "", REJECTED: ""}
        parts, new = self._controller.compounds.parts_of, labeling.proofread_except()
        self.model.replace(
            [
                Row(
                    id,
                    cluster,
                    keys.get(id, ""),
                    size.get(id, 0),
                    "+".join(parts(id)),
                    len(new.get(cluster.name, ())) * (id >= 0),
                )
                for id, cluster in clusters.items()
            ]
        )
        self._pause.start()
        listed, seconds = [cluster for id, cluster in clusters.items() if id >= 0], labeling.working_seconds
        done = sum(cluster.proofread or cluster.name in new for cluster in listed)
        self.summary.setText(
            f"{done} of {len(listed)} proofread"
            + (f", {sum(map(len, new.values())):,} new" if new else f" in {spoken_time(seconds)}" * (seconds >= 1))
        )
        self._highlight()

    def _highlight(self) -> None:
        """The clusters that the selection touches: those that the commands act on."""
        session = self._session
        touched = set(session.labeling.classes_of(session.selection).tolist()) if session.has_project else set()
        selection = QItemSelection()
        for place, row_ in enumerate(self.model.rows):
            if row_.id in touched:
                selection.select(self.model.index(place, 0), self.model.index(place, PROOFREAD))
        self.table.selectionModel().select(selection, QItemSelectionModel.SelectionFlag.ClearAndSelect)
        if len(touched) == 1 and selection.indexes():
            self.table.scrollTo(selection.indexes()[0])
