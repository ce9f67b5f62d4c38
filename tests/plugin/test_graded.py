import pytest

from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.plugin.advice import next_action


def test_graded_sounds_are_offered_a_division_once(empty_controller, graded):
    controller, asked = empty_controller, []
    controller.viewer.open(graded[0].path, plugin="napari-vocalclust")
    controller.session.messages.asked.connect(lambda question: asked.append(question))
    assert "grade into each other" in next_action(controller).text
    next_action(controller).command()
    with pytest.raises(VocalclustError, match="number of shapes"):
        asked[0].then("six")
    asked[0].then("6")
    assert len(controller.session.labeling.clusters) == 6
    assert next_action(controller).command == controller.review.guide
