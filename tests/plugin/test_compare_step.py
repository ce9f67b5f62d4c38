"""The Compare step, clicked as a user would."""

import numpy as np
import pytest
from napari.components import ViewerModel
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDialog, QFileDialog

import napari_vocalclust as vc
from napari_vocalclust.plugin.controller import Controller
from napari_vocalclust.plugin.widgets.compare import CompareStep
from napari_vocalclust.project.table import to_table


@pytest.fixture
def step(qtbot, project_path):
    """Two labelings that differ in segments 0 to 2. Ben's is open."""
    with vc.Project.open(project_path) as project:
        project.drop_if_untouched("auto")
        ann = project.new_labeling("Ann")
        ann.assign(ann.ids(), np.where(ann.ids() < 50, "<b>a", "b"))
        project.new_labeling("Ben", copy_of="Ann").assign([0, 1, 2], "b")
    controller = Controller(ViewerModel())
    controller.open_project(vc.Project.open(project_path))
    step = CompareStep(controller, None)
    qtbot.addWidget(step.native)
    step.native.show()
    controller.session.jobs.wait()
    yield step
    controller.close()


def press(step, text):
    step.commands[text].trigger()
    step.session.jobs.wait()
    assert not step.session.messages.is_error, step.session.messages.last


def click_cell(qtbot, step, row, column):
    counts = step.matrix.counts
    index = step.matrix.model().index(counts.index.get_loc(row), counts.columns.get_loc(column))
    step.matrix.scrollTo(index)
    qtbot.mouseClick(step.matrix.viewport(), Qt.MouseButton.LeftButton, pos=step.matrix.visualRect(index).center())


def test_from_a_cell_to_a_consensus(qtbot, step):
    session = step.session
    click_cell(qtbot, step, "<b>a", "b")
    assert session.selection.tolist() == [0, 1, 2]
    session.labeling.assign([0], "<b>a")
    session.labeling.assign([1], "<b>a")  # while the first edit is still being compared
    session.jobs.wait()
    assert step.matrix.counts.loc["<b>a", "b"] == 1

    press(step, "Disagreement")
    colors = session.colors(np.array([2, 3, 60]))
    assert [text for text, _ in colors.legend] == ["1 of 2 differ"]
    assert (colors.rgba[1] == colors.rgba[2]).all()

    press(step, "Consensus")
    assert (session.labeling.name, session.selection.tolist()) == ("consensus", [2])
    assert step.chooser.count() == 3
    for row in (0, 1):
        step.ticks.item(row).setCheckState(Qt.CheckState.Unchecked)
    session.jobs.wait()
    assert step.matrix.counts.empty
    step.commands["Consensus"].trigger()
    assert "at least two" in session.messages.last


def test_files_come_in_and_pages_go_out(qtbot, step, tmp_path, monkeypatch):
    session = step.session

    def choose(dialog, answer, filter=""):
        monkeypatch.setattr(QFileDialog, dialog, lambda *_: (answer, filter))

    to_table(session.labeling).to_csv(tmp_path / "copy.csv", index=False)
    choose("getOpenFileNames", [str(tmp_path / "copy.csv")])
    press(step, "Add files…")
    assert step.chooser.itemText(2).startswith("ARI 1.00  Ben × ")

    (tmp_path / "facts.csv").write_text("file,age\nsynthetic_01.wav,100\nsynthetic_02.wav,55\n")
    choose("getOpenFileName", str(tmp_path / "facts.csv"))
    press(step, "Context…")
    step.chooser.activated.emit(3)
    assert [text for text, _ in session.colors(session.labeling.ids()).legend] == ["55", "100"]
    click_cell(qtbot, step, "b", "100")
    assert session.selection.tolist() == [0, 1, 2]

    press(step, "Validate")
    assert session.messages.notices["compare"].text.startswith("Ben: Accuracy")
    press(step, "Side by side")
    assert step.native.findChild(QDialog).isVisible()

    choose("getSaveFileName", str(tmp_path / "report"))
    press(step, "Report…")
    assert "Repertoire: Ben" in (tmp_path / "report.html").read_text("utf-8")
    choose("getOpenFileNames", [str(session.project.path)])
    choose(
        "getSaveFileName", str(tmp_path / "study.html"), "Web page, and a folder of PDF figures and CSV tables (*.html)"
    )
    press(step, "Study…")
    assert (tmp_path / "study figures/boxes-by-kind.pdf").exists()

    (tmp_path / "copy.csv").unlink()
    step.ignoring.click()
    session.jobs.wait()
    assert "does not exist" in step.summary.text()
