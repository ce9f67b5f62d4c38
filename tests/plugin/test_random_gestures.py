"""Whatever is pressed, in whatever order: no crash, the layers match the project, and undo restores it."""

import numpy as np
import pytest

from napari_vocalclust.plugin.keys import COMMANDS
from napari_vocalclust.project.table import to_table

NAMES = ["1", "2", "a", "", "<b>x</b>", "1, 2"]


def press_at_random(bench, seed, count, after_each):
    random, session, asked = np.random.default_rng(seed), bench.session, []
    session.messages.asked.connect(lambda question: asked.append(question))
    targets = [target for target in COMMANDS if "play" not in target and target != "choose_color"]

    def some_ids():
        return random.choice(session.labeling.ids(with_rejected=True), random.choice([1, 1, 2, 40]))

    def lasso():
        centre = random.uniform(0, 1000, 2)
        bench.lasso.shapes.add_rectangles([[centre - 200, centre + 200]])

    gestures = [
        lambda: session.select(some_ids()),
        lambda: bench.do("labels.assign_by_key", random.choice(list("12345AB"))),
        lambda: bench.blobs.hide() if bench.blobs.is_shown else bench.blobs.show(),
        lambda: bench.lasso.clicked.emit(session.project.results.points[some_ids()[0]], ()),
        lambda: bench.do("labels.filter", random.choice(["", "", *session.tags_in_use()])),
        lambda: session.set_coloring(str(random.choice(session.colorings))),
        lasso,
    ]
    for _ in range(count):
        if random.random() < 0.3:
            gestures[random.integers(len(gestures))]()
        else:
            bench.do(random.choice(targets))
        while asked:
            with session.messages.reporting():
                asked.pop().then(str(random.choice(NAMES)))
        after_each()


@pytest.mark.parametrize("seed", range(2))
def test_random_gestures(bench, seed):
    labeling, points = bench.session.labeling, bench.embedding.points
    before = to_table(labeling)

    def check():
        bench.spectrogram.draw()
        assert list(points.features["label"]) == list(labeling.names_of(bench.embedding.ids))
        np.testing.assert_array_equal(points.data, bench.session.points[bench.embedding.ids])

    press_at_random(bench, seed, 150, check)
    while labeling.undo():
        pass
    assert to_table(labeling).equals(before)
