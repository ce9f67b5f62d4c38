"""Whatever is pressed, in whatever order: no crash, the layers match the project, and undo restores it."""

import numpy as np
import pytest

from napari_vocalclust.plugin.keys import COMMANDS
from napari_vocalclust.project.table import to_table

NAMES = ["1", "2", "a", "", "<b>x</b>", "1, 2"]


def press_at_random(controller, seed, count, after_each):
    random, session, asked = np.random.default_rng(seed), controller.session, []
    session.messages.asked.connect(lambda question: asked.append(question))
    targets = [target for target in COMMANDS if "play" not in target and target != "choose_color"]

    def some_ids():
        return random.choice(session.labeling.ids(with_rejected=True), random.choice([1, 1, 2, 40]))

    def lasso():
        centre = random.uniform(0, 1000, 2)
        controller.lasso.shapes.add_rectangles([[centre - 200, centre + 200]])

    commands = [
        lambda: session.select(some_ids()),
        lambda: controller.do("labels.assign_by_key", random.choice(list("12345AB"))),
        lambda: controller.blobs.hide() if controller.blobs.is_shown else controller.blobs.show(),
        lambda: controller.lasso.clicked.emit(session.project.results.points[some_ids()[0]], ()),
        lambda: controller.do("labels.filter", random.choice(["", "", *session.labeling.tags_in_use()])),
        lambda: session.set_coloring(str(random.choice(session.colorings))),
        lasso,
    ]
    for _ in range(count):
        if random.random() < 0.3:
            commands[random.integers(len(commands))]()
        else:
            controller.do(random.choice(targets))
        while asked:
            with session.messages.reporting():
                asked.pop().then(str(random.choice(NAMES)))
        after_each()


@pytest.mark.parametrize("seed", range(2))
def test_random_commands(controller, seed):
    labeling, points = controller.session.labeling, controller.embedding.points
    before = to_table(labeling)

    def check():
        controller.spectrogram.draw()
        assert list(points.features["label"]) == list(labeling.names_of(controller.embedding.ids))
        np.testing.assert_array_equal(points.data, controller.session.points[controller.embedding.ids])

    press_at_random(controller, seed, 150, check)
    while labeling.undo():
        pass
    assert to_table(labeling).equals(before)
