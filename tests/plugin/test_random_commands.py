"""Whatever is pressed, in whatever order: no crash, the layers match the project, and undo restores it."""

import re

import numpy as np
import pytest

from napari_vocalclust.plugin.keys import command_table
from napari_vocalclust.project.table import to_table

NAMES = ["1", "2", "a", "", "<b>x</b>", "1, 2"]
REFUSALS = """
Select some segments first
Select (two clusters to keep apart|at least \\d+ segments to look inside)
The selected segments are in no cluster
No cluster has the key
Press M to merge the two clusters
Nothing is suggested for the selection
There is (nothing to (undo|redo)|no question to skip|no blob|a cluster '.*' already)
No (segment is unassigned|pair of clusters is left|suspect is left)
An audit skips no stretch
The audit is stale
First cut, join, resize, draw or reject one segment
A segment is too short to cut
Open the Blobs step first
Click inside a blob first
Only segments (in the visible spectrogram|that follow each other)
A (cluster needs a name|tag needs some text)
Name the cluster to merge into
(Type t|T)he number of shapes
No cluster is named with a number or a letter
Cluster .* is too small or too uniform to split
""".strip().splitlines()
"""How the messages begin with which a command may decline. Any other error is a fault."""


def press_at_random(controller, seed, count, after_each):
    random, session, asked = np.random.default_rng(seed), controller.session, []
    session.messages.asked.connect(lambda question: asked.append(question))
    keys = [
        command.run for group in command_table(controller).values() for command in group if "Play" not in command.text
    ]
    errors = []
    session.messages.said.connect(lambda: session.messages.is_error and errors.append(session.messages.last))

    def some_ids():
        return random.choice(session.labeling.ids(with_rejected=True), random.choice([1, 1, 2, 40]))

    def lasso():
        centre = random.uniform(0, 1000, 2)
        controller.embedding.lasso.add_rectangles([[centre - 200, centre + 200]])

    commands = [
        lambda: session.select(some_ids()),
        lambda: controller.do(controller.labels.assign_by_key, random.choice(list("12345AB"))),
        lambda: controller.blobs.hide() if controller.blobs.is_shown else controller.blobs.show(),
        lambda: controller.do(controller.embedding.click, session.project.results.points[some_ids()[0]]),
        lambda: controller.do(controller.labels.filter, random.choice(["", "", *session.labeling.tags_in_use()])),
        lambda: session.set_coloring(str(random.choice(session.colorings))),
        lasso,
    ]
    for _ in range(count):
        if random.random() < 0.3:
            commands[random.integers(len(commands))]()
        else:
            controller.do(keys[random.integers(len(keys))])
        while asked:
            question, name = asked.pop(), str(random.choice(NAMES))
            if question.prompt.startswith("Uncertain"):  # it declines a cluster that does not exist
                name = ", ".join(choice for choice in question.choices[:2] if "," not in choice)
            controller.do(question.then, name)
        assert [error for error in errors if not re.match("|".join(REFUSALS), error)] == []
        after_each()


@pytest.mark.parametrize("seed", range(2))
def test_random_commands(controller, seed):
    labeling, points = controller.session.labeling, controller.embedding.points
    before = to_table(labeling)

    def check():
        controller.spectrogram.draw()
        rows = controller.bouts
        assert sorted(rows.song.bouts.ids) == list(labeling.ids())
        assert list(rows.song.clusters) == list(controller.session.shown_clusters(rows.song.bouts.ids))
        assert rows.aligned_on is None or set(rows.song.clusters[rows.anchors]) <= {rows.aligned_on}
        assert list(points.features["label"]) == list(labeling.names_of(controller.embedding.ids))
        np.testing.assert_array_equal(points.data, controller.session.points[controller.embedding.ids])
        drawn = controller.embedding.ids, points.face_color.copy(), points.shown.copy(), controller.embedding.names.data
        controller.embedding.draw()  # following each edit must come to the same as drawing everything
        np.testing.assert_equal(
            drawn, (controller.embedding.ids, points.face_color, points.shown, controller.embedding.names.data)
        )

    press_at_random(controller, seed, 150, check)
    while labeling.undo():
        pass
    assert to_table(labeling).equals(before)
