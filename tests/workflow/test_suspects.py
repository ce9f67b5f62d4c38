import numpy as np
import pandas as pd
import pytest

import napari_vocalclust as vc
from napari_vocalclust.workflow.extend import add_recordings
from napari_vocalclust.workflow.suspects import find_suspects


@pytest.fixture(params=range(2))
def spoilt(request, sing, tmp_path):
    """Given labels with a wrong name, a join, a deletion and a split, and the truth."""
    folder, truth = sing(seed=request.param)
    table = truth.copy()
    name, join, deletion, split = 40 * np.arange(4) + np.random.default_rng(request.param).integers(4, 36, 4)
    table.loc[name, "label"] = truth["label"][name + 1]
    table.loc[join, "offset_s"] = truth["offset_s"][join + 1]
    middle = truth.loc[split, ["onset_s", "offset_s"]].mean()
    table.loc[len(table)] = truth.loc[split].to_dict() | {"onset_s": middle}
    table.loc[split, "offset_s"] = middle
    table.drop(index=[join + 1, deletion]).to_csv(tmp_path / "spoilt.csv", index=False)
    with vc.Project.open(vc.run(folder, tmp_path / "p", segments=tmp_path / "spoilt.csv").path) as project:
        yield project.labeling("imported"), truth


def rows(labeling):
    return labeling.project.segments(labeling.ids()).assign(label=labeling.labels())


def test_the_errors_come_first_and_their_fixes_are_right(spoilt, wrong):
    labeling, truth = spoilt
    table, before = vc.suspects(labeling), rows(labeling)
    assert list(table) == ["file", "onset_s", "offset_s", "reason", "suggestion"]
    assert sorted(text.split()[0] for text in table["suggestion"][:4]) == ["add", "call", "cut", "join"]
    for suspect in find_suspects(labeling)[:4]:
        assert suspect.is_open(labeling)
        suspect.accept(labeling)
        assert not suspect.is_open(labeling)
    assert wrong(rows(labeling), truth, named=True) == 0
    for _ in range(4):
        labeling.undo()
    pd.testing.assert_frame_equal(rows(labeling), before)


def test_what_a_person_keeps_is_not_suspected_again(spoilt):
    labeling, _ = spoilt
    before, first = rows(labeling), vc.suspects(labeling)[:4]
    for suspect in find_suspects(labeling)[:4]:
        suspect.dismiss(labeling)
    pd.testing.assert_frame_equal(rows(labeling), before)
    assert vc.suspects(labeling).merge(first, on=["file", "onset_s"]).empty


def test_the_queue_can_be_limited_and_needs_no_audio(spoilt, tmp_path):
    labeling, _ = spoilt
    assert set(vc.suspects(labeling, [1])["file"]) == {"1.wav"}
    assert vc.suspects(labeling.project.new_labeling("blank")).empty
    (tmp_path / "songs").rename(tmp_path / "elsewhere")
    assert "0.wav" in set(vc.suspects(labeling)["file"][:4])


def test_new_sounds_that_fit_no_type_come_first(spoilt, sing):
    labeling, _ = spoilt
    later, truth = sing(lambda name, number: "new" * (name == "a" and number == 5), "later", 1, seed=9)
    add_recordings(labeling.project.path, labeling.name, [later]).store(labeling.project)
    first = vc.suspects(labeling).iloc[0]
    assert first["reason"] == "new, and like no known type"
    assert first["onset_s"] == pytest.approx(truth.query("label == 'new'")["onset_s"].item(), abs=0.01)
