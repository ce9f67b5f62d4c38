"""The Findings step, and measurements in the rest of the window."""

import numpy as np
import pytest
from qtpy.QtCore import QPoint, Qt

import napari_vocalclust as vc
from napari_vocalclust.findings.quantities import title
from napari_vocalclust.plugin.widgets.findings import FindingsStep
from napari_vocalclust.workflow.measure import pitch_windows

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def step(qtbot, controller, write):
    rows = "".join(f"synthetic_0{number}.wav,{'pre' if number < 4 else 'post'}\n" for number in range(1, 7))
    vc.join_context(controller.session.project, write("facts.csv", f"file,when\n{rows}"))
    step = FindingsStep(controller, None)
    qtbot.addWidget(step.native)
    step.native.resize(300, 400)
    step.native.show()
    assert "has a date" in step.summary.text() and not step.plot.isVisible()
    step.by.textActivated.emit("when")
    qtbot.wait(1)
    return step


@pytest.mark.pyside
def test_a_dot_and_a_bar_select_their_segments(qtbot, step, session):
    ids = session.labeling.ids_in(step.cluster.currentText())
    recording = session.project.all_segments.recording[ids]
    step.measure.activated.emit(step.measure.findText(title("duration_s")))
    qtbot.mouseClick(step.plot, LEFT, pos=QPoint(*step.plot.dots()[1].round().astype(int).tolist()))
    assert session.selection.tolist() == ids[recording == 1].tolist()
    qtbot.mouseClick(step.plot, LEFT, pos=QPoint(step.plot.width() - 5, step.plot.height() - 5))
    assert session.selection.tolist() == ids[recording >= 3].tolist()
    session.labeling.reject(ids[recording == 1])
    assert len(step.plot.dots()) == 5
    for index in range(step.measure.count()):
        step.measure.activated.emit(index)
        step.native.grab()
    assert not session.messages.is_error


def test_a_drag_chooses_the_pitch_window(qtbot, step, session):
    step.measure.activated.emit(step.measure.findText(title("window_pitch_hz")))
    qtbot.wait(1)
    qtbot.mousePress(step.picker, LEFT, pos=QPoint(150, 20))
    qtbot.mouseRelease(step.picker, LEFT, pos=QPoint(80, 20))
    assert list(pitch_windows(session.labeling)) == [step.cluster.currentText()]
    qtbot.mouseClick(step.picker, LEFT)
    assert not pitch_windows(session.labeling)


def test_colour_sort_filter_and_contours(controller, session, answer):
    measurements, spectrogram, ids = controller.measurements, controller.spectrogram, session.labeling.ids()
    pitch = vc.measurements(session.project, ids)["pitch_hz"]
    measurements.color_by("pitch (Hz)")
    assert float(session.colors(ids).legend[-1][0]) == pytest.approx(pitch.quantile(0.99), rel=0.01)
    spectrogram.draw()
    assert len(spectrogram.lines.data)
    measurements.sort_by("pitch (Hz)")
    measurements.ask_range("pitch (Hz)")
    answer("1000 to 3,000.5")
    assert set(session.shown_ids()) == set(pitch.index[pitch.between(1000, 3000.5)]) != set()
    assert np.all(np.diff(pitch[controller.gallery.ids]) >= 0)
    controller.labels.filter("")
    measurements.sort_by("time")
    measurements.color_by("cluster")
    spectrogram.draw()
    assert len(session.shown_ids()) == len(ids) and not len(spectrogram.lines.data)
