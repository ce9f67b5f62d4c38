"""The dialog that shows an unclear table's first rows, for the user to say which column is which."""

import re
from collections.abc import Callable
from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QDialog, QDialogButtonBox, QLabel, QTableWidget, QTableWidgetItem, QWidget

from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.formats.hints import Said
from napari_vocalclust.formats.preview import Preview
from napari_vocalclust.plugin.widgets.controls import PlainLabel, fill, row

ROLES = {
    "": "—",
    "start": "Start",
    "end": "End",
    "duration": "Duration",
    "label": "Label",
    "file": "Recording",
    "low": "Low frequency",
    "high": "High frequency",
    "accepted": "Accepted",
    "rejected": "Rejected",
}
AUTOMATIC = {"": "automatic"}
UNITS = {
    "time_unit": ("Times", AUTOMATIC | {"s": "seconds", "ms": "milliseconds", "min": "minutes", "samples": "samples"}),
    "frequency_unit": ("Frequencies", AUTOMATIC | {"Hz": "Hz", "kHz": "kHz"}),
    "clock": ("Clock", AUTOMATIC | {"real": "real time", "file": "the file's time"}),
}
ENDS = ("end", "duration")
SIZE_PX, COLUMN_PX, MOST_LETTERS = (820, 480), 130, 60
_FOR_THE_COMMAND = re.compile(r"(?:[.:]|, or) (?:Say which|give|name a column)[^.]*--columns.*", re.DOTALL)


class ColumnsDialog(QDialog):
    """It stays open, and says why, until the table has been read or the user gives up."""

    def __init__(
        self, parent: QWidget, preview: Preview, problem: str, is_slowed: bool, read: Callable[[Said], object]
    ) -> None:
        super().__init__(parent)
        self._preview, self._read = preview, read
        self.setWindowTitle(f"The columns of {preview.path.name}")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(*SIZE_PX)
        self.problem, self.roles = PlainLabel(), dict[str, QComboBox]()
        table = QTableWidget(1 + max(map(len, preview.columns.values())), len(preview.columns))
        table.setHorizontalHeaderLabels([name[:MOST_LETTERS] for name in preview.columns])
        table.horizontalHeader().setDefaultSectionSize(COLUMN_PX)
        table.verticalHeader().hide()
        table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        table.setSelectionMode(QTableWidget.SelectionMode.NoSelection)
        role_of = {name: role for role, name in preview.said.items() if role in ROLES}
        for place, (name, cells) in enumerate(preview.columns.items()):
            self.roles[name] = _chooser(ROLES, role_of.get(name, ""))
            self.roles[name].currentIndexChanged.connect(partial(self._chosen, name))
            table.setCellWidget(0, place, self.roles[name])
            for at, cell in enumerate(cells, 1):
                table.setItem(at, place, QTableWidgetItem(cell[:MOST_LETTERS]))
        self.units = {name: _chooser(texts, preview.said.get(name, "")) for name, (_, texts) in UNITS.items()}
        kinds = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(kinds.Ok | kinds.Cancel)
        self.confirm = buttons.button(kinds.Ok)
        self.confirm.setText("Import")
        buttons.accepted.connect(self._import)
        buttons.rejected.connect(self.reject)
        self._choices = {name: row(QLabel(UNITS[name][0]), box) for name, box in self.units.items()}
        advice = PlainLabel("Say what the columns hold. A start is needed, and an end or a duration.")
        fill(
            self,
            advice,
            table,
            self.problem,
            row(*self._choices.values(), buttons, stretch=buttons),
            stretch=table,
            margin=10,
        )
        self._choices["clock"].setVisible(is_slowed)
        self._show(problem if "start" in preview.said else "")
        self._enable()

    @property
    def said(self) -> Said:
        """A guess that the user has taken back is said to be no column."""
        chosen = {box.currentData(): name for name, box in self.roles.items() if box.currentData()}
        withdrawn = {role: "" for role in self._preview.said if role in ROLES}
        return withdrawn | chosen | {name: box.currentData() for name, box in self.units.items() if box.currentData()}

    def _chosen(self, name: str, _: int) -> None:
        role = self.roles[name].currentData()
        for other, box in self.roles.items():
            if role and other != name and box.currentData() in (ENDS if role in ENDS else [role]):
                box.setCurrentIndex(0)
        self._enable()

    def _enable(self) -> None:
        said = self.said
        self.confirm.setEnabled(bool(said.get("start") and any(map(said.get, ENDS))))
        self._choices["frequency_unit"].setVisible(bool(said.get("low") or said.get("high")))

    def _import(self) -> None:
        try:
            self._read(self.said)
        except VocalclustError as error:
            self._show(str(error))
        else:
            self.accept()

    def _show(self, problem: str) -> None:
        path = self._preview.path
        self.problem.setText(_FOR_THE_COMMAND.sub(".", problem.replace(str(path), path.name)))
        self.problem.setVisible(bool(problem))


def _chooser(texts: dict[str, str], chosen: str) -> QComboBox:
    box = QComboBox()
    for value, text in texts.items():
        box.addItem(text, value)
    box.setCurrentIndex(box.findData(chosen))
    return box
