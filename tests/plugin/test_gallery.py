"""The gallery's pictures and commands, and the window's messages."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from qtpy.QtCore import QPoint, QRect, Qt
from qtpy.QtGui import QImage, QPainter
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QAbstractButton

from napari_vocalclust.plugin.coloring import notable_tags
from napari_vocalclust.plugin.jobs import Jobs
from napari_vocalclust.plugin.widgets.grid import Grid
from napari_vocalclust.plugin.widgets.pictures import paint_stretch

pytestmark = pytest.mark.pyside


def painted(controller, stretch, scale):
    """The brightness of a picture 100 wide, where the stretch starts in it, and its scale."""
    image = QImage(100, 60, QImage.Format.Format_RGB32)
    with QPainter(image) as painter:
        left, scale = paint_stretch(painter, controller, stretch, QRect(0, 0, 100, 60), scale)
    return np.array([[image.pixelColor(x, y).value() for x in range(100)] for y in range(60)]), left, scale


@pytest.fixture
def chirps(qapp, empty_controller, tmp_path):
    """Five of the same at 16 kHz, in noise. The first is at the very start."""
    seconds = np.arange(48_000 * 2) / 48_000
    wave = np.random.default_rng(0).normal(0, 0.003, len(seconds))
    wave += 0.1 * np.sin(2 * np.pi * 16_000 * seconds) * ((seconds - 0.005) % 0.4 < 0.05)
    soundfile.write(tmp_path / "a.wav", wave[:-1000], 48_000)
    empty_controller.files.open(tmp_path / "a.wav")
    empty_controller.files.run()
    return empty_controller


def test_a_high_voice_shows_and_the_first_sound_looks_like_the_others(chirps):
    first, third = (painted(chirps, chirps.session.project.all_segments[[id]], 0.002)[0][:, 42:58] for id in (0, 2))
    assert third.mean(axis=1).max() > 200
    assert np.median(first) < 40 and np.median(third) < 40


def test_a_picture_that_cannot_widen_squeezes_the_whole_segment_in(chirps):
    segment = chirps.session.project.all_segments[[2]]
    _, left, scale = painted(chirps, segment, 1e-5)
    assert 0 < left < left + segment.duration_s[0] / scale < 100


def test_a_long_segment_gets_a_wider_cell_at_the_same_scale(qtbot, controller, session, labeling):
    session.select(controller.page.ids()[:3])
    controller.segments.join()
    [long], grid = session.selection, Grid(controller)
    qtbot.addWidget(grid)
    grid.resize(700, 400)
    grid.show()
    for place in range(12):
        grid.fill(ids := np.insert(np.setdiff1d(labeling.ids_in("1"), long), place, long))
        cells = [grid.cell(at) for at in range(len(ids))]
        needed = session.project.all_segments[ids].duration_s / grid.scale
        assert all(length < cell.width() <= 700 - cell.left() for cell, length in zip(cells, needed, strict=True))
        assert cells[place].width() > cells[place + 1].width()
        assert [grid.places_in(cell) for cell in cells] == [[at] for at in range(len(ids))]


def test_a_chain_of_neighbours_keeps_each_type_together(controller, labeling):
    controller.gallery.pick(labeling.ids(), "All")
    controller.gallery.sort("neighbours")
    assert np.count_nonzero(np.diff(labeling.clusters_of(controller.gallery.ids))) <= len(labeling.clusters) + 1


def test_the_order_is_named_only_while_it_holds(controller, session, project_path, monkeypatch):
    gallery = controller.gallery
    controller.clusters.show(["1"])
    gallery.sort("outlier rank")
    assert not gallery.is_ranking
    session.use(session.project.new_labeling("me"))
    assert gallery.order == "time"
    monkeypatch.setattr(Jobs, "run", lambda *_, **__: None)
    gallery.sort("outlier rank")
    assert gallery.is_ranking
    session.jobs.cancelled.emit()
    assert gallery.order == "time"


def test_a_merge_marks_no_picture_and_a_rejected_cluster_frees_its_key(controller, session, labeling):
    labeling.merge(["1"], "2")
    ids = labeling.ids_in("2")
    assert all(labeling.tags_of(ids)) and not any(map(notable_tags, labeling.tags_of(ids)))
    labeling.reject(labeling.ids_in("3"))
    assert not {"1", "3"} & set(session.keys.values())


def test_few_buttons_show_and_messages_follow_the_user(window, user, qtbot):
    gallery, grid, toast, session = window.gallery, window.gallery.grid, window.toast, window.controller.session

    def shown(*views):
        return {b.text(): b for view in views for b in view.findChildren(QAbstractButton) if b.isVisible()}

    def is_over(view):
        return view.rect().adjusted(0, -40, 0, 0).contains(view.mapFromGlobal(toast.mapToGlobal(toast.rect().center())))

    assert len(shown(window.toolbar, window.panel, gallery, window.clusters)) <= 18
    user.press("Down")
    assert "Merge (M)" in shown(gallery) and "Reject (X)" not in shown(gallery)
    height = grid.cell(0).height()
    user.press("]", "]")
    assert grid.cell(0).height() > 1.4 * height and gallery.sizes.value() == 2

    user.drag(grid.viewport(), [(20, 20)])
    grid.grab()  # paints the frame
    shown(gallery)["Reject (X)"].click()
    assert list(session.labeling.rejected_ids()) == [grid.ids[0]]
    assert toast.isVisible() and toast.text().startswith("Saved: Reject")

    QTest.keyClick(window.main.windowHandle(), Qt.Key.Key_F9)
    assert not toast.isVisible()
    for view in (window.canvas, gallery):
        with pytest.MonkeyPatch.context() as patch:  # tests in other processes share the real mouse
            patch.setattr(
                "napari_vocalclust.plugin.widgets.toast.QCursor",
                SimpleNamespace(pos=partial(view.mapToGlobal, QPoint(9, 9))),
            )
            window.controller.do(window.controller.review.skip)
        assert toast.isVisible() and is_over(view)
