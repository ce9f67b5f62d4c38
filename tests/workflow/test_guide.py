import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import napari_vocalclust as vc


@pytest.fixture(scope="module")
def known_bird(bird, tmp_path_factory):
    return vc.run(bird, tmp_path_factory.mktemp("guide") / "known.vocalclust", segments=bird / "truth.csv").path


@pytest.fixture
def project(known_bird, tmp_path):
    with vc.Project.open(known_bird) as original:
        original.save_copy(tmp_path / "copy.vocalclust")
    with vc.Project.open(tmp_path / "copy.vocalclust") as project:
        yield project


@pytest.fixture
def truth(project):
    return project.labeling("imported").labels().replace("", "other")


@pytest.fixture
def guide(project):
    return vc.Guide(project.new_labeling("me"))


def ask(guide, truth, count):
    for _ in range(count):
        segment = guide.next_segment()
        guide.answer(segment, truth[segment])


def test_a_few_answers_label_the_bird_and_the_doubt_falls(guide, truth):
    assert adjusted_rand_score(guide.labeling.project.labeling("auto").labels(), guide.labels()) == 1
    assert guide.in_doubt() == len(truth)
    ask(guide, truth, 25)
    assert (guide.labels() == truth).mean() > 0.97
    assert guide.in_doubt() < 0.1 * len(truth)
    assert (guide.labeling.labels() != "").sum() == 25
    assert guide.confidence().between(0, 1).all()


def test_undo_and_reopening_just_count(project, guide, truth):
    ask(guide, truth, 6)
    labels, question = guide.labels(), guide.next_segment()
    ask(guide, truth, 1)
    guide.labeling.undo()
    assert guide.next_segment() == question
    project.close()
    with vc.Project.open(project.path) as again:
        pd.testing.assert_series_equal(vc.Guide(again.labeling("me")).labels(), labels)


def test_kept_guesses_are_one_step_by_the_machine_and_spare_a_persons_labels(guide, truth):
    ask(guide, truth, 15)
    odd = guide.next_segment()
    guide.labeling.assign([odd], "mine")
    before, guessed = guide.labeling.labels(), guide.labels()
    guide.keep_guesses()
    pd.testing.assert_series_equal(guide.labeling.labels(), guessed)
    assert guessed[odd] == "mine"
    assert guide.labeling._state.members["locked"].sum() == 16
    guide.labeling.undo()
    pd.testing.assert_series_equal(guide.labeling.labels(), before)


def test_the_machines_clusters_stand_until_an_answer_reaches_them(project, truth):
    guide = vc.Guide(project.new_labeling("me", copy_of="auto"))
    auto = guide.labeling.labels()
    pd.testing.assert_series_equal(guide.labels(), auto)
    asked = guide.next_segment()
    guide.answer(asked, "first")
    changed = guide.labels() != auto
    assert changed[auto == auto[asked]].all()
    assert changed.mean() < 0.5


def test_sounds_like_a_rejected_one_are_rejected_with_the_guesses(guide, truth):
    ask(guide, truth, 15)
    unwanted, given = truth.mode()[0], guide.labeling.labels()
    guide.labeling.reject(given.index[given == unwanted])
    guide.keep_guesses()
    left = truth[guide.labeling.ids()]
    assert (left == unwanted).sum() < 0.05 * (truth == unwanted).sum()
    assert len(left) > 0.95 * (truth != unwanted).sum()


def test_a_slip_is_flagged_until_it_is_repeated(guide, truth):
    common, other = truth.value_counts().index[:2]
    slip, *rest = truth.index[truth == common]
    guide.labeling.assign(rest[:10], common)
    guide.labeling.assign(truth.index[truth == other], other)
    guide.answer(slip, other)
    assert next(guide.slips().items()) == (slip, common)
    assert guide.labels()[slip] == other
    assert (guide.labels()[rest] == common).all()
    guide.answer(slip, other)
    assert slip not in guide.slips()


def test_skipped_segments_come_last_and_none_means_all_are_answered(guide, truth):
    guide.labeling.assign(truth.index[2:], truth.to_numpy()[2:])
    first = guide.next_segment()
    guide.skip(first)
    second = guide.next_segment()
    guide.skip(second)
    assert second != first == guide.next_segment()
    ask(guide, truth, 2)
    assert guide.next_segment() is None
    assert guide.in_doubt() == 0


def test_changed_boundaries_are_followed(project, guide, truth):
    ask(guide, truth, 15)
    old = guide.labeling.ids_in("")[:1]
    shorter = project.all_segments[old]
    shorter.stop[:] -= 10
    (new,) = guide.labeling.replace_segments(old, shorter)
    assert guide.labels()[new] == truth[old[0]]
    guide.labeling.replace_segments(guide.labeling.ids(), shorter[:0])
    assert (guide.next_segment(), len(guide.labels())) == (None, 0)


@pytest.mark.parametrize(("segment", "name"), [(0, " "), (10**6, "a"), (None, "a")])
def test_a_bad_answer_is_explained(guide, segment, name):
    with pytest.raises(vc.VocalclustError):
        guide.answer(segment, name)


def test_agreeing_with_a_few_questions_loses_no_cluster_of_a_real_bird(shared, tmp_path):
    folder = shared / "data" / "songs" / "zf_G402"
    with vc.Project.open(vc.run(folder, tmp_path / "p", segments=folder / "annotations.csv").path) as project:
        guide, before = vc.Guide(project.labeling("auto")), project.labeling("auto").labels()
        for _ in range(3):
            segment = guide.next_segment()
            guide.answer(segment, before[segment])
        guide.keep_guesses()
        assert set(guide.labeling.labels()) == set(before)
