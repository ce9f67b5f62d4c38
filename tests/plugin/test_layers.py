"""The layers are the annotations: napari's own ways of changing them, and how the spectrogram is drawn."""

import numpy as np
import pytest
import soundfile
from napari.layers import Layer
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QFileDialog, QLabel

import napari_vocalclust as vc
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.spectrogram import fitting_window_s, picture
from napari_vocalclust.plugin.look import GREY
from napari_vocalclust.plugin.window import Workbench

PLUGIN = "napari-vocalclust"


@pytest.fixture
def boxes(controller):
    controller.spectrogram.draw()
    return controller.viewer.layers["segments"]


def selected(session):
    return session.project.all_segments[session.selection]


def test_a_drawn_rectangle_is_a_segment_with_its_band(controller, session, labeling, boxes):
    frame, count = controller.spectrogram.frame, len(labeling.ids())
    start, stop = frame.sample_at(3), frame.sample_at(20)
    boxes.add_rectangles([[[frame.y_of(5000), 3], [frame.y_of(2000), 20]]])
    assert (selected(session).start[0], selected(session).stop[0]) == (start, stop)
    assert selected(session).band[0] == pytest.approx([2000, 5000], abs=1)
    assert boxes.features["segment"][0] == session.current and boxes.features["label"][0] == ""
    boxes.add_rectangles([[[-9, 22], [frame.rows + 9, 30]]])
    assert np.isnan(selected(session).band).all()
    for stray in ([[50, 50], [51, 51]], [[-90, 10], [-50, 40]], [[10, -1e6], [50, -9e5]]):
        boxes.add_rectangles([stray])
    assert len(labeling.ids()) == count + 2 and boxes.nshapes == len(controller.page.ids())


def test_a_resize_in_frequency_alone_is_undone_and_stays_in_its_labeling(controller, session, labeling, boxes):
    project, id = session.project, controller.page.ids()[1]
    other, old = project.new_labeling("other", copy_of=labeling.name), project.all_segments[[id]]
    labeling.tag([id], "faint")
    for top in (60, 70):
        shapes = [shape.copy() for shape in boxes.data]
        shapes[1][:2, 0] = top
        boxes.data = shapes
        new = selected(session)
        assert (new.start, new.stop) == (old.start, old.stop)
        assert new.band[0, 1] == pytest.approx(controller.spectrogram.frame.hertz_at(top))
        assert list(boxes.features.loc[1, ["label", "tags"]]) == [other.names_of([id])[0], "faint"]
    assert len(labeling.ids()) == len(other.ids()) and other.has(id) and not labeling.has(id)
    with vc.Project.open(project.path) as again:
        np.testing.assert_array_equal(again.all_segments[session.selection].band, new.band)
    labeling.undo(), labeling.undo()
    assert list(labeling.ids()) == list(other.ids())
    np.testing.assert_array_equal(project.all_segments[[id]].band, old.band)


def test_selecting_deleting_and_lassoing_rectangles(controller, session, labeling, boxes):
    ids, before = controller.page.ids(), labeling.labels()
    boxes.mode, boxes.selected_data = "select", {1, 2}
    assert list(session.selection) == list(ids[1:3])
    boxes.remove_selected()
    assert not labeling.has(ids[1:3]).any() and list(boxes.features["segment"]) == list(controller.page.ids())
    labeling.undo()
    controller.spectrogram.draw()
    left, right = boxes.data[2][0, 1], boxes.data[4][2, 1]
    boxes.add_polygons([[[0, left], [0, right], [99, left]]])
    assert list(session.selection) == list(ids[2:5]) and boxes.nshapes == len(ids)
    assert labeling.labels().equals(before)


@pytest.mark.parametrize("name", ["segments", "embedding"])
def test_labels_and_tags_can_be_written_in_the_features(controller, session, labeling, boxes, name):
    layer = controller.viewer.layers[name]
    ids, controller.viewer.layers.selection.active = layer.features["segment"].to_numpy()[:2], layer
    table = layer.features.copy()
    table.loc[0, "label"], table.loc[:1, "tags"] = "chirp", "far;faint"
    layer.features = table
    assert labeling.names_of(ids)[0] == "chirp" and list(labeling.tags_of(ids)) == ["far;faint"] * 2
    layer.features.loc[1, "tags"] = "faint"  # as napari's table does
    controller.take_feature_edits()
    assert list(labeling.tags_of(ids)) == ["far;faint", "faint"]
    labeling.undo(), labeling.undo()
    controller.spectrogram.draw()
    controller.take_feature_edits()
    assert not labeling.can_undo and set(layer.features["tags"]) == {""}
    layer.features = layer.features[::-1]
    assert not labeling.can_undo and list(layer.features["segment"][:2]) == list(ids)


def test_a_duplicated_layer_is_the_users_own(controller, labeling, boxes):
    copy = controller.viewer.add_layer(Layer.create(*boxes.as_layer_data_tuple()))
    copy.data = []
    assert not copy.metadata and boxes.metadata and not labeling.can_undo


def test_no_hint_on_our_layers_names_a_key_of_napari_s(controller):
    viewer = controller.viewer
    for layer in list(viewer.layers):
        viewer.layers.selection.active = layer
        for mode in ("transform", "pan_zoom"):
            layer.mode = mode
            assert viewer.help and "<" not in viewer.help
    viewer.add_points([[0, 0]])
    controller.embedding.lasso.mode = "select"
    assert "<3>" in viewer.help


def test_the_look_is_kept_with_the_project(controller, session, project_path):
    page, image = controller.page, controller.viewer.layers["spectrogram"]
    assert page.band == session.project.run.scale.band
    page.zoom_band(2, around=4000)
    page.lengthen_window()
    image.colormap, image.contrast_limits = GREY, (-70, -20)
    look = page.look
    controller.files.open(project_path)
    controller.spectrogram.draw()
    assert page.look == look and page.band[0] < 4000 < page.band[1] and not session.labeling.can_undo
    image = controller.viewer.layers["spectrogram"]
    assert (image.colormap.name, image.contrast_limits) == (GREY, [-70, -20])


def test_the_reading_at_the_cursor(empty_controller, tmp_path):
    soundfile.write(tmp_path / "a.wav", 0.1 * np.sin(2 * np.pi * 3000 * np.arange(32_000) / 32_000), 32_000)
    empty_controller.files.open(tmp_path / "a.wav")
    spectrogram = empty_controller.spectrogram
    spectrogram.draw()
    seconds, hertz, level = spectrogram.reading(500, round(spectrogram.frame.y_of(3000)))
    assert (seconds, hertz / 1000, level / 20) == pytest.approx((0.5, 3, -1), abs=0.05)
    assert (spectrogram.wave.min(), spectrogram.wave.max()) == pytest.approx((-0.1, 0.1), abs=0.001)


@pytest.mark.parametrize(
    ("rate", "band", "seconds", "pitch"), [(8000, (8, 250), 4, 15), (48_000, (300, 12_000), 1, 200)]
)
def test_the_default_window_parts_the_harmonics_of_long_calls(tmp_path, rate, band, seconds, pitch):
    times = np.arange(seconds * rate) / rate
    soundfile.write(tmp_path / "a.wav", sum(np.sin(2 * np.pi * pitch * n * times) for n in range(1, 9)) / 9, rate)
    rows = (np.array([4, 4.5]) * pitch - band[0]) / np.ptp(band) * 400
    image = picture(Recording.open(tmp_path / "a.wav"), 0, len(times), 9, 400, band, fitting_window_s(seconds, band))
    assert -np.diff(image[rows.astype(int), 4]) > 15


def test_names_and_rings_keep_apart(controller, session, labeling):
    crowd = labeling.ids_in("1")[:30]
    labeling.assign(crowd, [f"n{number}" for number in range(len(crowd))])
    session.select(crowd)
    counts, camera = [], controller.viewer.scene.camera
    for camera.zoom in (0.5, 64):
        names, rings = (layer.data * camera.zoom for layer in (controller.embedding.names, controller.embedding.marks))
        for places in (names, rings):
            assert np.sort(np.linalg.norm(places[:, None] - places, axis=2))[:, 1:].min(initial=99) >= 12
        counts.append((len(names), len(rings)))
    assert np.all(np.diff(counts, axis=0) > 0)


def test_napari_s_tools_and_save_beside_another_image(window, user, tmp_path, monkeypatch, qtbot):
    viewer, view, session = window.viewer, window.spectrogram, window.controller.session
    image, boxes, labeling = viewer.add_image(np.eye(900)), viewer.layers["segments"], session.labeling
    assert viewer.layers["embedding"].extent.world[1, 1] < image.extent.world[0, 1]
    id, (_, left), (_, right) = window.controller.page.ids()[1], *boxes.data[1][[0, 2]]
    middle, bottom = (left + right) / 2, view.canvas.height() - 4
    user.drag(view.canvas, [(middle, bottom - 30)])
    assert viewer.layers.selection.active is boxes
    boxes.mode = "select"
    qtbot.waitUntil(lambda: boxes.selected_data == {1})
    user.drag(view.canvas, [(right, boxes.data[1][:, 0].mean() + 22 + step) for step in (0, 1)] + [(right + 9, 90)])
    assert selected(session).length[0] > session.project.all_segments[[id]].length[0]
    user.press("3", "E")
    assert list(boxes.features.loc[1, ["label", "tags"]]) == ["3", "truncated_end"]
    count = len(labeling.ids())
    QTest.keyClick(window.canvas, Qt.Key.Key_Delete)
    assert len(labeling.ids()) == count - 1
    user.press("Ctrl+Z")
    assert list(user.lasso(labeling.ids_in("2"))) == list(session.selection)

    filters = []

    def take_the_default(_, parent, title, name, filter, options):
        filters.append(filter.split(";;")[0])
        return str(tmp_path / "saved"), filters[-1]

    monkeypatch.setattr(QFileDialog, "getSaveFileName", take_the_default)
    for layer in viewer.layers:
        viewer.layers.selection.active = layer
        user.press("Ctrl+S")
    assert [".vocalclust" in one for one in filters] == [layer is not image for layer in viewer.layers]
    saved = list(tmp_path.glob("saved*.vocalclust"))
    assert len(saved) == len(viewer.layers) - 1
    with vc.Project.open(saved[0]) as copy:
        assert copy.labeling().labels().equals(labeling.labels())


def test_widgets_open_alone_and_in_front_and_views_come_back(viewer, project_path, inline_jobs, qtbot):
    theirs, size = viewer.window.add_dock_widget(QLabel("theirs"), area="left"), viewer.window.geometry()[2:]
    _, step = viewer.window.add_plugin_dock_widget(PLUGIN, "Segmentation")
    window = Workbench.of(viewer)
    qtbot.wait(50)
    assert not step.native.visibleRegion().isEmpty() and not window.gallery.isVisible()
    viewer.open(project_path.parent / "bird" / "synthetic_01.wav", plugin=PLUGIN)
    qtbot.waitUntil(lambda: [layer.name for layer in viewer.layers] == ["spectrogram"])
    viewer.open(project_path, plugin=PLUGIN)
    qtbot.wait(50)
    assert not step.native.visibleRegion().isEmpty() and viewer.window.geometry()[2:] == size
    assert window.panel.parent() not in window.main.tabifiedDockWidgets(theirs)
    for action, view in zip(window.views_menu.actions(), window.views.values(), strict=False):
        viewer.window.remove_dock_widget(view)
        action.trigger()
        qtbot.waitUntil(lambda view=view: not view.visibleRegion().isEmpty())
