import gc
import itertools
from types import SimpleNamespace

import npe2
import numpy as np
import pytest
from napari.components import ViewerModel
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest

from napari_vocalclust.common.progress import silent
from napari_vocalclust.plugin.controller import Controller
from napari_vocalclust.plugin.jobs import Jobs
from napari_vocalclust.plugin.window import Workbench

PLUGIN = "napari-vocalclust"


@pytest.fixture(autouse=True, scope="session")
def plugins():
    """Only a real window looks for plugins by itself."""
    npe2.PluginManager.instance().discover()


@pytest.fixture(autouse=True, scope="module")
def quick_collections():
    """napari collects garbage after each window. What is there already need not be searched each time."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture
def inline_jobs(monkeypatch):
    """Jobs run at once in this process, which spares most tests the seconds that a worker takes to start."""

    def run(self, title, function, /, *args, then, **kwargs):
        then(function(*args, **kwargs, progress=silent))

    monkeypatch.setattr(Jobs, "run", run)


@pytest.fixture
def empty_controller(inline_jobs):
    controller = Controller(ViewerModel())
    yield controller
    controller.close()


@pytest.fixture
def controller(empty_controller, project_path):
    """The synthetic bird's project, on a viewer with no window."""
    empty_controller.viewer.open(project_path, plugin=PLUGIN)
    return empty_controller


@pytest.fixture
def answer(controller):
    """Answers the question that a gesture has just asked."""
    asked = []
    controller.session.messages.asked.connect(lambda question: asked.append(question))
    return lambda text: asked.pop().then(text)


@pytest.fixture
def viewer(make_napari_viewer, qtbot):
    viewer = make_napari_viewer(show=True)
    viewer.window.resize(1440, 900)
    return viewer


@pytest.fixture
def window(viewer, project_path, inline_jobs, qtbot):
    """The same project in a real window, opened as napari opens any file."""
    viewer.open(project_path, plugin=PLUGIN)
    window = Workbench.of(viewer)
    qtbot.wait(50)
    window.controller.fit()
    window.spectrogram.draw()
    return window


@pytest.fixture
def user(window, qtbot):
    """Real mouse and key events."""

    def drag(widget, points, modifier=Qt.KeyboardModifier.NoModifier, button=Qt.MouseButton.LeftButton):
        first, *others = (QPoint(round(x), round(y)) for x, y in points)
        QTest.mousePress(widget, button, modifier, first)
        for point in others:
            QTest.qWait(20)  # napari drops moves that come quicker
            QTest.mouseMove(widget, point)
        QTest.qWait(20)
        QTest.mouseRelease(widget, button, modifier, (others or [first])[-1])
        QTest.qWait(1)

    def on_canvas(places):
        camera, canvas = window.viewer.scene.camera, window.canvas
        places = np.asarray(places) + window.viewer.layers["embedding"].affine.translate
        return (places - camera.center[1:])[:, ::-1] * camera.zoom + (
            canvas.width() / 2,
            canvas.height() / 2,
        )

    def lasso(ids, modifier=Qt.KeyboardModifier.NoModifier):
        """Draw around these segments' points, and return all the segments inside."""
        session, pixel = window.controller.session, 1 / window.viewer.scene.camera.zoom
        shown = session.shown_ids()
        low, high = session.points[ids].min(axis=0), session.points[ids].max(axis=0)
        outside = np.maximum(low - session.points[shown], session.points[shown] - high).max(axis=1) / pixel
        # The mouse moves in whole pixels, so the line must not pass within rounding of a point.
        margin = next(margin for margin in itertools.count(14) if np.abs(outside - margin).min() > 2)
        (top, left), (bottom, right) = low - margin * pixel, high + margin * pixel
        corners = [(top, left), (top, right), (bottom, right), (bottom, left), (top, left)]
        drag(window.canvas, on_canvas(corners), modifier)
        return shown[outside < margin]

    def activate():
        """A test in another process may have taken the screen's focus."""
        if not window.main.isActiveWindow():
            window.main.activateWindow()
        return window.main.isActiveWindow()

    def press(*keys):
        for key in keys:
            qtbot.waitUntil(activate, timeout=60_000)
            QTest.keySequence(window.main.focusWidget() or window.canvas, key)
            QTest.qWait(1)

    def type_in(text):
        QTest.keyClicks(window.prompt.field, text)
        QTest.keyClick(window.prompt.field, Qt.Key.Key_Return)

    return SimpleNamespace(drag=drag, on_canvas=on_canvas, lasso=lasso, press=press, type_in=type_in)


@pytest.fixture
def session(controller):
    return controller.session


@pytest.fixture
def labeling(session):
    return session.labeling
