"""A real window, with real mouse and key events. What needs no window is tested on a bare viewer."""

import re
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from magicgui.widgets import Container
from qtpy.QtCore import QMimeData, QPoint, QPointF, Qt, QTimer, QUrl
from qtpy.QtGui import QAction, QCloseEvent, QColor, QDropEvent, QKeySequence, QWheelEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QColorDialog, QFileDialog, QLabel, QMenu, QMessageBox, QPushButton

import napari_vocalclust as vc
from napari_vocalclust.plugin.keys import command_table
from napari_vocalclust.plugin.widgets.clusters import NAME, PROOFREAD
from napari_vocalclust.plugin.widgets.panel import STEPS
from napari_vocalclust.plugin.window import Workbench, open_window

PLUGIN = "napari-vocalclust"
LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton
NONE, SHIFT, CTRL = (getattr(Qt.KeyboardModifier, f"{name}Modifier") for name in ("No", "Shift", "Control"))
PATIENCE_MS = 240_000


def test_a_lasso_correction_is_in_the_saved_and_reopened_file(window, user, tmp_path):
    viewer, session = window.viewer, window.controller.session
    before = session.labeling.labels()
    caught = user.lasso(session.labeling.ids_in("2"))
    assert 0 < len(caught) < len(before)
    assert list(session.selection) == sorted(window.gallery.grid.ids) == list(caught)

    user.press("A")
    user.type_in("chirp 1")
    expected = before.mask(before.index.isin(caught), "chirp 1")
    pd.testing.assert_series_equal(session.labeling.labels(), expected)
    points = viewer.layers["embedding"]
    assert list(points.features["label"]) == list(expected)
    assert len(np.unique(points.face_color[np.isin(points.features["segment"], caught)], axis=0)) == 1

    [saved] = viewer.layers.save(str(tmp_path / "copy.vocalclust"), selected=True)
    user.press("Ctrl+Z")
    pd.testing.assert_series_equal(session.labeling.labels(), before)
    viewer.open(saved, plugin=PLUGIN)
    assert session.project.path == Path(saved)
    pd.testing.assert_series_equal(session.labeling.labels(), expected)
    assert list(viewer.layers["embedding"].features["label"]) == list(expected)
    window.controller.fit()
    assert list(user.lasso(caught)) == list(session.selection)
    user.press("Ctrl+Z")  # the copy has the history too
    pd.testing.assert_series_equal(session.labeling.labels(), before)


def test_the_mouse_on_the_embedding(window, user):
    session, page, camera = window.controller.session, window.controller.page, window.viewer.scene.camera
    first = user.lasso(session.labeling.ids_in("1")[:1])
    far = np.linalg.norm(session.points - session.points[first[0]], axis=1).argmax()
    second = user.lasso([far], SHIFT)
    assert set(session.selection) == {*first, *second}
    user.lasso(session.labeling.ids_in("1")[:1], CTRL)
    assert set(session.selection) == set(second)

    user.drag(window.canvas, user.on_canvas(session.points[[far]]))
    [picked] = session.selection
    assert np.linalg.norm(session.points[picked] - session.points[far]) * camera.zoom < 2
    assert not window.viewer.layers["lasso"].data
    window.spectrogram.draw()
    assert picked in page.ids()
    assert len(window.controller.spectrogram.boxes.layer.data) == len(page.ids())

    centre = np.array(camera.center)
    user.drag(window.canvas, [(100, 100), (130, 100), (160, 100)], button=RIGHT)
    assert (centre - camera.center)[2] * camera.zoom == pytest.approx(60)
    assert list(session.selection) == [picked]

    window.viewer.layers["lasso"].mode = "add_polygon_lasso"  # napari's own tool
    assert list(user.lasso(first[:1])) == list(session.selection)


@pytest.mark.pyside
def test_every_command_has_its_own_key_and_menu_entry(window, user, monkeypatch):
    assert window.menu.menuAction() in window.main.menuBar().actions()
    listed = [action for menu in window.menu.findChildren(QMenu) for action in menu.actions()]
    assert set(window.actions.by_command.values()) <= set(listed)

    commands = [command for group in command_table(window.controller).values() for command in group]
    ours = set(window.actions.findChildren(QAction))
    theirs = {
        key.toString()
        for action in window.main.findChildren(QAction)
        if action not in ours
        for key in action.shortcuts()
    }
    assert theirs & {QKeySequence(command.key).toString() for command in commands} == set()

    done = []
    monkeypatch.setattr(window.controller, "do", done.append)
    for view in (window.canvas, window.spectrogram.canvas):
        view.setFocus()
        user.press(*(command.key for command in commands), "3", "Shift+B")
        assert done[:-2] == [command.run for command in commands]
        assert [call.args for call in done[-2:]] == [("3",), ("B",)]
        done.clear()
    window.viewer.add_points([[0, 0]], name="someone else's")
    user.press("N", "3")
    assert not done


@pytest.mark.pyside
def test_the_gallery_and_the_table(window, user, qtbot):
    session, grid, table = window.controller.session, window.gallery.grid, window.clusters.table

    def click_table(row, column, modifier=NONE):
        QTest.mouseClick(table.viewport(), LEFT, modifier, table.visualRect(table.model().index(row, column)).center())

    def centre(place):
        return grid.cell(place).center().x(), grid.cell(place).center().y()

    examples = window.gallery.examples
    QTest.mouseClick(examples.viewport(), LEFT, NONE, examples.cell(1).center())
    assert list(session.selection) == list(session.labeling.ids_in("2"))
    click_table(0, NAME)
    order = list(grid.ids)
    assert sorted(order) == list(session.labeling.ids_in("1"))

    user.drag(grid.viewport(), [centre(0)])
    user.drag(grid.viewport(), [centre(2)], SHIFT)
    user.drag(grid.viewport(), [centre(1)], CTRL)
    assert set(session.selection) == {order[0], order[2]}
    user.drag(grid.viewport(), [centre(0), centre(1 + grid.columns)])
    block = [order[place] for place in (0, 1, grid.columns, 1 + grid.columns)]
    assert set(session.selection) == set(block)
    user.press("2")
    assert set(session.labeling.labels()[block]) == {"2"}
    assert list(grid.ids) == order
    grid.setFocus()
    user.drag(grid.viewport(), [centre(0)])
    user.press("Right")
    assert list(session.selection) == [order[1]]

    click_table(0, PROOFREAD)
    assert session.labeling.clusters[0].proofread
    click_table(1, NAME)
    user.press("C")
    dialog = window.clusters.findChild(QColorDialog)
    dialog.setCurrentColor(QColor("#123456"))
    dialog.accept()
    assert session.labeling.clusters[1].color == "#123456"
    click_table(2, NAME, CTRL)
    count = len(session.labeling.clusters)
    window.controller.do(window.controller.clusters.merge)
    assert table.model().rowCount() == count - 1


def test_the_mouse_on_the_spectrogram(window, user):
    controller, view = window.controller, window.spectrogram
    session, segments = controller.session, controller.session.project.all_segments
    a, b = controller.page.ids()[:2]
    x, pixel = controller.spectrogram.frame.x_of, controller.page.length / view.canvas.width()

    def drag(*samples):
        user.drag(view.canvas, [(x(sample), 60) for sample in samples])
        view.draw()
        return session.project.all_segments[session.selection]

    drag((segments.start[b] + segments.stop[b]) / 2)
    assert list(session.selection) == [b]
    drag(segments.start[a] + 5 * pixel, segments.stop[a], segments.start[b] + 5 * pixel)
    user.press("E")
    assert list(session.labeling.tags_of([a, b])) == ["truncated_end"] * 2

    user.press("V")
    label, stop = session.labeling.labels()[a], segments.stop[a] + 20 * pixel
    resized = drag(segments.stop[a], stop)
    assert (resized.start[0], resized.stop[0]) == (segments.start[a], pytest.approx(stop, abs=2 * pixel))
    assert session.labeling.labels()[session.current] == label
    count = len(session.labeling.ids())
    drawn = drag(stop + 30 * pixel, stop + 60 * pixel)
    assert drawn.stop[0] - drawn.start[0] == pytest.approx(30 * pixel, abs=2 * pixel)
    assert len(window.viewer.layers["embedding"].data) == count + 1
    QTest.keyClick(view.canvas, Qt.Key.Key_Delete)
    assert len(session.labeling.ids()) == count

    start, length = controller.page.start, controller.page.length
    for modifier, turn in ((CTRL, 120), (NONE, -120)):
        at = QPointF(1, 60)
        wheel = QWheelEvent(
            at, at, QPoint(), QPoint(0, turn), Qt.MouseButton.NoButton, modifier, Qt.ScrollPhase.NoScrollPhase, False
        )
        QApplication.sendEvent(view.canvas, wheel)
    assert controller.page.length < length
    assert controller.page.start > start


def test_guided_labelling_from_the_keyboard(window, user, project_path):
    session = window.controller.session
    truth = pd.read_csv(project_path.parent / "bird" / "truth.csv", keep_default_na=False)
    found = session.project.segments().reset_index().sort_values("onset_s")
    truth = pd.merge_asof(found, truth.sort_values("onset_s"), on="onset_s", by="file", direction="nearest")
    truth = truth.set_index("segment")["label"].replace("call", "z").sort_index()
    window.controller.do(window.controller.labels.blank_labeling)
    user.type_in("me")
    user.press("G")
    assert window.gallery.overview.isVisible()
    for _ in range(16):
        user.press(f"Shift+{truth[session.current].upper()}" if truth[session.current] else "X")
    assert re.search(r"16 answers, \d % in doubt", window.gallery.status.text())
    assert (session.labeling._state.members["locked"] | session.labeling._state.members["vetted"]).sum() == 16
    user.press("G")
    assert window.toast.text().startswith("From 16 answers the guide renamed")
    assert (session.labeling.labels().reindex(truth.index, fill_value="") == truth).mean() > 0.85


@pytest.mark.pyside
def test_the_steps(window, user, tmp_path, monkeypatch, qtbot):
    controller, session, panel = window.controller, window.controller.session, window.panel
    slider = panel.unfold("Cluster").count
    slider.value = 3
    assert len(session.labeling.clusters) == 3

    blobs = panel.unfold("Blobs")
    density = window.viewer.layers["density"].data.copy()
    blobs.radius.value += 10
    assert (window.viewer.layers["density"].data != density).any()
    user.drag(window.canvas, user.on_canvas(session.points[session.labeling.ids_in("1")[:1]]))
    blob = session.selection
    user.press("P")
    [name] = set(session.labeling.labels()[blob])
    assert session.labeling.clusters[session.labeling.cluster_id(name)].blob_radius == controller.blobs.radius
    for field, text in ((blobs.radius_field, "31"), (blobs.threshold_field, "4")):
        field.setFocus()
        field.selectAll()
        QTest.keyClicks(field, text)
        QTest.keyClick(field, Qt.Key.Key_Return)
    assert (controller.blobs.radius, controller.blobs.threshold) == (31, 4)
    blobs.threshold.value = blobs.threshold.max
    assert not len(window.viewer.layers["blob outlines"].data)

    segment = panel.unfold("Segment")
    assert not window.viewer.layers["density"].visible
    segment.live.value = True
    qtbot.waitUntil(lambda: controller.spectrogram.preview is not None, timeout=PATIENCE_MS)
    threshold = controller.spectrogram.preview.threshold_db.mean()
    segment.form.fields["threshold_offset_db"][1].value = 6
    qtbot.waitUntil(lambda: controller.spectrogram.preview.threshold_db.mean() > threshold + 3, timeout=PATIENCE_MS)
    window.spectrogram.draw()
    assert len(controller.spectrogram.lines.data) > 100
    low = segment.form.fields["low_hz"][1]
    low.value = 800
    assert session.settings.segmenting.low_hz == 800
    segment.form._more.value = True
    low.native.setFocus()
    user.press("Return")  # ends the typing, and proofreads nothing
    assert controller.gallery.title.startswith("Blob")
    low.value = low.min
    assert session.settings.segmenting.low_hz is None

    export = panel.unfold("Export")
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "labels"), ""))
    export.export.native.click()
    assert len(pd.read_csv(tmp_path / "labels.csv")) == len(session.labeling.ids())
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path))
    monkeypatch.setattr(QMessageBox, "question", lambda *_, **__: QMessageBox.StandardButton.No)
    export.format.value = "textgrid"
    export.export.native.click()
    assert len(list(tmp_path.glob("*.TextGrid"))) == len(session.recordings)
    export.export.native.click()
    assert session.messages.is_error


def test_names_stay_text_and_the_window_fits_a_laptop(window, user):
    name, session = "<b>x</b>" * 12, window.controller.session
    user.press("Down", "F2")
    user.type_in(name)
    user.press("T")
    user.type_in(name)
    session.set_coloring("tag")
    user.press("F2")
    showing = [label for label in window.main.findChildren(QLabel) if "<b>x" in label.text().replace("\u200b", "")]
    assert showing
    assert {label.textFormat() for label in showing} == {Qt.TextFormat.PlainText}
    assert "&lt;b&gt;" in window.toolbar.legend.text()
    model = window.clusters.model
    assert model.index(0, NAME).data() == name
    assert "<b>" not in model.index(0, NAME).data(Qt.ItemDataRole.ToolTipRole)
    for title in STEPS:
        step = window.panel.unfold(title)
        assert step.native.minimumSizeHint().width() <= 310, title
    least = window.main.minimumSizeHint()
    assert least.width() <= 1280 and least.height() <= 650


@pytest.mark.pyside
def test_a_long_export_shows_a_dialog_whose_cancel_ends_it(window, tmp_path, monkeypatch):
    def endless(*arguments):
        while True:
            arguments[-1]("Exporting", 1, 9)
            time.sleep(0.01)

    def cancel():
        if (dialog := QApplication.activeModalWidget()) is not None:
            dialog.findChild(QPushButton).click()

    monkeypatch.setattr("napari_vocalclust.plugin.jobs.export", endless)
    timer = QTimer(window, interval=10)
    timer.timeout.connect(cancel)
    timer.start()
    window.controller.do(window.controller.files.export, tmp_path / "labels.csv", "csv", False)
    assert window.toast.text().startswith("Cancelled") and QApplication.activeModalWidget() is None


def test_a_second_window_is_read_only(window, make_napari_viewer, project_path):
    other = make_napari_viewer()
    window.main.activateWindow()
    other.open(project_path, plugin=PLUGIN)
    second = Workbench.of(other).controller
    assert "read-only" in other.title
    assert "read-only" not in window.viewer.title
    second.do(second.clusters.next)
    second.do(second.labels.reject)
    assert "read-only" in second.session.messages.last
    with vc.Project.open(project_path) as project:
        assert not project.labeling().can_undo


def test_open_folder_cancel_and_run_in_the_worker(viewer, project_path, monkeypatch, qtbot):
    folder = project_path.parent / "bird"
    _, widget = viewer.window.add_plugin_dock_widget(PLUGIN, "Workbench")
    panel, session = widget.workbench.panel, widget.workbench.controller.session
    assert not panel.run.isEnabled()
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(folder))
    panel.open_folder.click()
    qtbot.waitUntil(panel.run.isEnabled, timeout=PATIENCE_MS)

    panel.run.click()
    assert panel.status.bar.isVisible()
    panel.status.cancel.click()
    assert not session.jobs.busy and not list(folder.glob("*.vocalclust"))

    panel.run.click()
    qtbot.waitUntil(lambda: session.has_project, timeout=PATIENCE_MS)
    assert session.project.path == folder / "bird.vocalclust"
    assert len(viewer.layers["embedding"].data) > 150
    qtbot.wait(10)
    [offer] = [button for button in panel.findChildren(QPushButton) if button.text() == "Import" and button.isVisible()]
    offer.click()
    assert session.labeling.name == "truth"

    for name in ("Segmentation", "Clustering", "Blob thresholding"):
        _, step = viewer.window.add_plugin_dock_widget(PLUGIN, name)
        assert isinstance(step, Container) and step.session is session


def test_a_rerun_in_the_worker_can_be_cancelled_midway_and_keeps_edits_made_meanwhile(viewer, project_path, qtbot):
    viewer.open(project_path, plugin=PLUGIN)
    window = Workbench.of(viewer)
    controller, session, jobs = window.controller, window.controller.session, window.controller.session.jobs
    run, first, points = window.panel.unfold("Cluster").run.native, session.labeling, session.points.copy()

    @jobs.changed.connect
    def cancel_at_first_progress():
        if jobs.busy and jobs.progress.total:
            window.panel.status.cancel.click()

    process = jobs.worker.start()
    run.click()
    qtbot.waitUntil(lambda: not jobs.busy, timeout=PATIENCE_MS)
    assert process.poll() is not None and session.messages.last.startswith("Cancelled")
    assert session.labeling is first and session.project.labeling_names == ["auto"]
    np.testing.assert_array_equal(session.points, points)

    jobs.changed.disconnect(cancel_at_first_progress)
    run.click()
    run.click()
    assert "under way" in session.messages.last
    session.select([0, 1])
    controller.labels.assign("mine")
    assert jobs.busy
    qtbot.waitUntil(lambda: not jobs.busy, timeout=PATIENCE_MS)
    assert session.labeling.name == "auto 2"
    np.testing.assert_array_equal(viewer.layers["embedding"].data, session.points[session.labeling.ids()])
    with vc.Project.open(project_path) as project:
        assert list(project.labeling("auto").ids_in("mine")) == [0, 1]


def test_dropping_files_and_closing_docks(window, project_path, qtbot):
    viewer, session, truth = window.viewer, window.controller.session, project_path.parent / "bird" / "truth.csv"
    viewer.open(truth, plugin=PLUGIN)
    assert session.labeling.name == "truth"
    qtbot.waitUntil(lambda: window.controller.is_lassoing)
    assert not viewer.layers[truth.name].visible

    urls = QMimeData()
    urls.setUrls([QUrl.fromLocalFile(str(truth))])
    window.panel.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, urls, LEFT, NONE))
    assert session.labeling.name == "truth 2"

    dock = window.spectrogram.parent()
    dock.setFloating(True)
    qtbot.waitUntil(lambda: not dock.isFloating())

    viewer.window.remove_dock_widget(window.gallery)
    window.controller.do(window.controller.clusters.next)
    viewer.window.add_plugin_dock_widget(PLUGIN, "Workbench")
    qtbot.waitUntil(lambda: window.gallery.isVisible() and window.panel.isVisible())
    assert len(window.main.tabifiedDockWidgets(window.panel.parent().parent())) == 2


def test_the_command_opens_a_window_and_reports_a_bad_path(qapp, make_napari_viewer, monkeypatch, tmp_path):
    monkeypatch.setattr("napari.Viewer", lambda **_: make_napari_viewer())
    window = open_window(tmp_path / "absent.vocalclust")
    assert "There is no project" in window.toast.text()


def test_closing_the_window_keeps_the_guides_guesses(window, user, project_path, monkeypatch):
    window.controller.do(window.controller.labels.blank_labeling)
    user.type_in("me")
    user.press("G", "Shift+A", "Shift+B")
    with monkeypatch.context() as patch:  # closing for good is left to the fixture
        patch.setattr(type(window.main), "closeEvent", lambda self, event: event.ignore())
        QApplication.sendEvent(window.main, QCloseEvent())
    with vc.Project.open(project_path) as project:
        names = set(project.labeling("me").labels())
    assert names >= {"a", "b"} and "" not in names


def test_the_voice_is_named_before_a_run_and_can_be_changed(viewer, inline_jobs, tmp_path, qtbot):
    seconds = np.arange(250_000) / 250_000
    wave = np.random.default_rng(0).normal(0, 0.001, len(seconds))
    wave += 0.02 * np.sin(2 * np.pi * 70_000 * seconds) * (seconds % 0.25 > 0.2)
    soundfile.write(tmp_path / "mouse.wav", wave, 250_000)
    viewer.open(tmp_path / "mouse.wav", plugin="napari-vocalclust")
    window = Workbench.of(viewer)
    session, line = window.controller.session, window.panel.steps["Recordings"].voice
    qtbot.waitUntil(lambda: line.text.text().startswith("Whistles at 18–125 kHz"))
    line.change.native.click()
    line.form.fields["low_hz"][1].value = 40_000
    qtbot.waitUntil(lambda: session.band(session.recordings[0]) == (40_000, 125_000))
    window.controller.files.run()
    assert line.text.text().startswith("Whistles at 40–125 kHz")
    window.spectrogram.draw()
    heights = np.ptp(np.array(window.controller.spectrogram.boxes.layer.data)[:, :, 0], axis=1)
    assert len(heights) and (heights < window.controller.spectrogram.height / 4).all()
