"""Writing the labeling for other tools, and copying the project."""

from pathlib import Path

from magicgui.widgets import ComboBox
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QMessageBox

from napari_vocalclust.formats.registry import FORMATS
from napari_vocalclust.plugin.steps.base import Step
from napari_vocalclust.project.database import SUFFIX


class ExportStep(Step):
    def build(self) -> None:
        self.summary = self.add_text()
        self.format = ComboBox(choices=[(format.description, name) for name, format in FORMATS.items()])
        self.format.native.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.format.min_width = 100
        self.add(self.format)
        self.export = self.add_button("Export…", self._export, "File > Save does the same")
        self.add_text("\nEvery edit is in the project already. A copy has all its labelings and their histories.")
        self.copy = self.add_button("Save a copy of the project…", lambda: self._to_file(None, f" copy{SUFFIX}"))

    def refresh(self) -> None:
        if self.session.has_project:
            self.summary.setText(f"Write the labeling {self.session.labeling.name!r} as:")

    def _export(self) -> None:
        format = FORMATS[self.format.value]
        if format.single and not format.ending:
            self._to_file(format.name, format.suffixes[0])
        elif folder := QFileDialog.getExistingDirectory(self.native, "The folder to write the files in"):
            self.bench.files.export(Path(folder), format.name, any(Path(folder).iterdir()) and self._may_replace())

    def _may_replace(self) -> bool:
        buttons = QMessageBox.StandardButton
        question = "This folder is not empty. May files of the same names be replaced?"
        return QMessageBox.question(self.native, "Export", question, defaultButton=buttons.No) == buttons.Yes

    def _to_file(self, format: str | None, ending: str) -> None:
        project, suffix = self.session.project.path, Path(f"a{ending}").suffix
        if path := QFileDialog.getSaveFileName(self.native, "Save", f"{project.with_suffix('')}{ending}", f"*{suffix}")[
            0
        ]:
            asked = path.lower().endswith(suffix)  # the dialog has asked about replacing this very name
            self.bench.files.export(Path(path if asked else path + suffix), format, asked)
