import pandas as pd
import pytest

import napari_vocalclust as vc
from napari_vocalclust.workflow import boundaries
from napari_vocalclust.workflow.corrections import compound_clusters
from napari_vocalclust.workflow.rerun import resegment

RUN_TOGETHER = {"c": "early"}


@pytest.fixture
def start(sing, tmp_path):
    """A copy of the automatic labeling of a bird whose syllables are always as `odd` says, and the truth."""
    opened = []

    def run(odd, **options):
        folder, truth = sing(odd if callable(odd) else lambda name, number: odd.get(name))
        opened.append(vc.Project.open(vc.run(folder, tmp_path / "p", **options).path))
        return opened[-1].new_labeling("me", copy_of="auto"), truth

    yield run
    for project in opened:
        project.close()


def rows(labeling):
    return labeling.project.segments(labeling.ids()).assign(label=labeling.labels())


def touching(table, row):
    return table[
        (table["file"] == row["file"])
        & (table["onset_s"] < row["offset_s"] - 0.01)
        & (table["offset_s"] > row["onset_s"] + 0.01)
    ]


def correct_one(labeling, truth, how):
    sound = truth[truth["label"] == "c"].iloc[2]
    ids, (first, last) = (
        touching(rows(labeling), sound).index.to_numpy(),
        (sound[["onset_s", "offset_s"]] * 32_000).astype(int),
    )
    if how == "early":
        return boundaries.split_segment(labeling, ids[0], first)
    return (
        boundaries.join_segments(labeling, ids)
        if how == "broken"
        else boundaries.draw_segment(labeling, 0, first, last)
    )


def expert(guide, truth, answers):
    for _ in range(answers):
        segment = guide.next_segment()
        row = guide.labeling.project.segments().loc[segment]
        there = touching(truth, row)[["onset_s", "offset_s", "label"]]
        if len(there) == 1 and (abs(there.iloc[0, :2] - row[["onset_s", "offset_s"]]) < 0.012).all():
            guide.answer(segment, there["label"].item())
        else:
            guide.correct(segment, there.to_numpy())


@pytest.mark.parametrize(("how", "verb"), [("early", "Cut"), ("broken", "Join"), ("faint", "Add")])
def test_one_correction_mends_the_others_in_one_step(start, wrong, how, verb):
    labeling, truth = start({"c": how}, second_pass=False)
    offer = vc.offer_like(labeling, correct_one(labeling, truth, how))
    before = rows(labeling)
    assert str(offer) == f"{verb} 39 sounds like it"
    offer.accept(labeling)
    after = rows(labeling).sort_values(["file", "onset_s"])
    assert wrong(after, truth) == 0
    assert len(set(zip(after["label"], truth["label"], strict=True))) == after["label"].nunique() == 4
    labeling.undo()
    pd.testing.assert_frame_equal(rows(labeling), before)


def test_an_offer_spares_what_is_left_out_checked_or_changed_meanwhile(start):
    labeling, truth = start(RUN_TOGETHER)
    labeling.mark_checked(3)
    offer = vc.offer_like(labeling, correct_one(labeling, truth, "early"))
    labeling.tag(offer.old[2], "odd")
    boundaries.delete_segments(labeling, offer.old[0])
    new = offer.accept(labeling, leave_out=[1])
    assert (len(offer), len(new)) == (29, 2 * 27)
    assert labeling.has(offer.old[1]).all()
    assert labeling.have_tag(new, "odd").sum() == 2


def test_rejecting_one_offers_its_like_but_none_that_was_judged(start):
    labeling, _ = start({})
    first, judged, *rest = labeling.ids_in("1")
    labeling.assign([judged], "1")
    labeling.reject([first])
    offered = vc.offer_like(labeling, first).accept(labeling)
    assert len(offered) > 5
    assert set(offered) == set(labeling.rejected_ids()) - {first} <= set(rest)


def test_a_cluster_that_is_two_others_says_so(start):
    labeling, truth = start(lambda name, number: "early" * (name == "c" and number % 4 > 0))
    [both], [b], [c] = (touching(rows(labeling), truth.iloc[row])["label"] for row in (5, 1, 2))
    assert compound_clusters(labeling.project.path, "me") == {both: [b, c]}


@pytest.mark.parametrize("how", ["early", "broken"])
@pytest.mark.parametrize("background", [False, True])
def test_the_guide_takes_a_correction_and_guesses_the_boundaries(start, wrong, how, background):
    labeling, truth = start({"c": how})
    guide = vc.Guide(labeling, background=background)
    expert(guide, truth, 8)
    before = rows(labeling)
    assert wrong(before, truth) > 80
    kept = guide.keep_guesses()
    assert wrong(rows(labeling), truth, named=True) == 0
    assert str(kept).startswith("From 8 answers the guide renamed")
    assert kept.redrawn > 30
    labeling.undo()
    pd.testing.assert_frame_equal(rows(labeling), before)


def test_a_proposed_sound_joins_the_labeling_only_with_its_answer(start):
    labeling, truth = start(RUN_TOGETHER)
    guide = vc.Guide(labeling)
    while labeling.has(proposed := guide.next_segment()):
        expert(guide, truth, 1)
    before = rows(labeling)
    assert guide.guess(proposed) == touching(truth, labeling.project.segments().loc[proposed])["label"].item()
    guide.answer(proposed, "b")
    assert len(rows(labeling)) == len(before) + 1
    labeling.undo()
    pd.testing.assert_frame_equal(rows(labeling), before)


def test_the_guide_asks_about_a_type_that_the_run_missed(start, wrong):
    labeling, truth = start({"c": "faint"}, threshold_offset_db=12)
    guide = vc.Guide(labeling)
    assert wrong(rows(labeling), truth) == 40
    expert(guide, truth, 10)
    assert guide.keep_guesses().added > 30
    assert wrong(rows(labeling), truth, named=True) == 0


def test_guessed_boundaries_survive_segmenting_again(start, wrong):
    labeling, truth = start(RUN_TOGETHER)
    guide, project = vc.Guide(labeling), labeling.project
    expert(guide, truth, 8)
    guide.keep_guesses()
    again = resegment(project.path, "me", project.run.settings).store(project)
    assert wrong(rows(again), truth, named=True) == 0


def test_a_cut_call_does_not_make_calls_of_a_bats_echoes(shared, tmp_path):
    with vc.Project.open(vc.run(shared / "data" / "boundaries" / "bats", tmp_path / "p").path) as project:
        guide = vc.Guide(project.labeling())
        _, onset, offset = project.segments().loc[segment := guide.next_segment()]
        guide.correct(segment, [(onset, (onset + offset) / 2, "x"), ((onset + offset) / 2, offset, "y")])
        assert guide.keep_guesses().added == 0


def test_looking_at_the_guesses_writes_nothing(start):
    labeling, _ = start({"c": "faint"}, threshold_offset_db=12)
    before = labeling.project.path.read_bytes()
    assert vc.Guide(labeling).in_doubt() == 120
    assert labeling.project.path.read_bytes() == before


def test_an_odd_correction_does_not_overrule_other_answers(start):
    labeling, truth = start({})
    guide = vc.Guide(labeling)
    expert(guide, truth, 8)
    id, (_, onset, offset, _) = next(rows(labeling).query("label not in ['a', 'b', 'c', 'd']").iterrows())
    guide.correct(id, [(onset, onset + 0.03, "x"), (onset + 0.03, offset, "y")])
    expert(guide, truth, 4)
    assert guide.keep_guesses().redrawn == 0


@pytest.mark.parametrize(
    "sounds",
    [[(1, 2)], [(2, 1, "a")], [(1, 2, " ")], [(99, 100, "a")], [(-1, 2, "a")], "abc", [(1, float("nan"), "a")]],
)
def test_a_bad_correction_is_explained_and_changes_nothing(project, sounds):
    labeling = project.labeling()
    with pytest.raises(vc.VocalclustError):
        vc.Guide(labeling, background=True).correct(0, sounds)
    assert not labeling.can_undo
