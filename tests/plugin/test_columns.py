"""Saying which column is which, in the window."""

import pytest
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QMainWindow

from napari_vocalclust.plugin.widgets.columns import ColumnsDialog
from napari_vocalclust.plugin.widgets.controls import Actions
from napari_vocalclust.plugin.widgets.panel import Panel

TABLE = "Datei;von;bis;Ruf\nsynthetic_01.wav;1000;2000;<b>a</b>\nsynthetic_02.wav;1200;1500;b\n"


@pytest.fixture
def panel(empty_controller, qtbot):
    qtbot.addWidget(window := QMainWindow())
    window.setCentralWidget(Panel(empty_controller, Actions(empty_controller, window)))
    yield window.centralWidget()


def choose(box, text):
    box.setCurrentIndex(box.findText(text))


@pytest.mark.parametrize("has_project", [True, False])
def test_an_unclear_table_is_shown_until_it_is_read(panel, empty_controller, project_path, write, qtbot, has_project):
    files, session = empty_controller.files, empty_controller.session
    files.open(project_path if has_project else project_path.with_name("bird"))
    files.drop(write("calls.csv", TABLE))
    dialog = panel.findChild(ColumnsDialog)
    assert not dialog.confirm.isEnabled()
    for name, role in {"Ruf": "Start", "Datei": "Recording", "von": "Start", "bis": "End"}.items():
        choose(dialog.roles[name], role)
    assert dialog.roles["Ruf"].currentData() == ""
    choose(dialog.roles["Ruf"], "Label")
    qtbot.mouseClick(dialog.confirm, Qt.MouseButton.LeftButton)
    assert dialog.isVisible()
    assert dialog.problem.text().endswith("The times look like milliseconds.")
    choose(dialog.units["time_unit"], "milliseconds")
    qtbot.mouseClick(dialog.confirm, Qt.MouseButton.LeftButton)
    assert not dialog.isVisible()
    if not has_project:
        files.run()
    assert session.labeling.labels().tolist() == ["<b>a</b>", "b"]


def test_labels_under_an_unknown_name_are_offered(panel, controller, write):
    controller.files.drop(write("calls.csv", "file,start,end,Ruf\nsynthetic_01.wav,1,2,a"))
    controller.session.messages.notices["columns"].action()
    dialog = panel.findChild(ColumnsDialog)
    assert dialog.said == {"file": "file", "start": "start", "end": "end"}
    choose(dialog.roles["Ruf"], "Label")
    dialog.confirm.click()
    assert controller.session.labeling.labels().tolist() == ["a"]
