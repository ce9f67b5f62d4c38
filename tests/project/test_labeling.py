import numpy as np
import pytest

import napari_vocalclust as vc
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.project.table import to_table
from napari_vocalclust.workflow.regroup import split_cluster


def snapshot(labeling):
    ids = labeling.ids(with_rejected=True)
    return ids.tolist(), labeling._state.members[ids].tolist(), dict(labeling.clusters), set(labeling._state.marks)


def random_gesture(labeling, random):
    ids = random.choice(labeling.ids(with_rejected=True), random.integers(1, 30), replace=False)
    a, b = random.choice([cluster.name for cluster in labeling.clusters.values()] or ["none"], 2)
    new = f"n{random.integers(10**6)}"
    old = labeling.project.all_segments[ids[:1]]
    shorter = Segments(old.recordings, old.recording, old.start + 1, old.stop)
    gestures = [
        lambda: labeling.assign(ids, random.choice([a, new, ""])),
        lambda: labeling.guess(ids, [a] * len(ids), random.random(len(ids))),
        lambda: labeling.tag(ids, random.choice(["x", "y;z", 'q"'])),
        lambda: labeling.untag(ids, "x"),
        lambda: labeling.tag_uncertain(ids, [a, b]),
        lambda: labeling.reject(ids, random.random() < 0.6),
        lambda: labeling.rename(a, new),
        lambda: labeling.recolor(a, f"#{random.integers(2**24):06x}"),
        lambda: labeling.hide(a),
        lambda: labeling.mark_proofread(a),
        lambda: labeling.merge([a], b),
        lambda: labeling.split(ids, new),
        lambda: labeling.dissolve(a),
        lambda: labeling.keep_apart(a, b),
        lambda: labeling.accept_blob(ids, new, random.random(), 3),
        lambda: labeling.replace_segments(ids[:2], shorter),
        lambda: labeling.mark_checked(int(random.integers(3)), random.random() < 0.7),
    ]
    gestures[random.integers(len(gestures))]()


@pytest.mark.parametrize("seed", range(4))
def test_any_edits_are_undone_and_redone_exactly_after_reopening(project_path, seed):
    random = np.random.default_rng(seed)
    with vc.Project.open(project_path) as project:
        segments, colleague = project.segments(), snapshot(project.labeling("auto"))
        mine = project.new_labeling("me", copy_of="auto")
        states = [snapshot(mine)]
        for _ in range(60):
            random_gesture(mine, random)
            if snapshot(mine) != states[-1]:
                states.append(snapshot(mine))
    assert len(states) > 40
    with vc.Project.open(project_path) as project:
        mine = project.labeling("me")
        for state in states[:0:-1]:
            assert snapshot(mine) == state
            assert mine.undo()
        assert (snapshot(mine), mine.undo()) == (states[0], None)
        assert project.segments().equals(segments)
    with vc.Project.open(project_path) as project:
        mine = project.labeling("me")
        for state in states[1:]:
            assert mine.redo()
            assert snapshot(mine) == state
        assert mine.redo() is None
        assert snapshot(project.labeling("auto")) == colleague


def test_a_new_edit_ends_redo(project):
    mine = project.new_labeling("me")
    mine.assign([3, 4], "a")
    mine.undo()
    mine.assign([5], "b")
    assert mine.redo() is None
    assert mine.labels()[[3, 4, 5]].tolist() == ["", "", "b"]


def test_rename_then_move_makes_no_extra_cluster_and_keeps_order_and_colours(project_path):
    with vc.Project.open(project_path) as project:
        auto = project.labeling("auto")
        before = dict(auto.clusters)
        auto.rename("2", "trill")
        auto.assign(auto.ids_in("1")[:1], "trill")
    with vc.Project.open(project_path) as project:
        after = project.labeling("auto").clusters
        assert [(id, c.color) for id, c in after.items()] == [(id, c.color) for id, c in before.items()]
        assert [c.name for c in after.values()][:3] == ["1", "trill", "3"]


def test_merge_and_split_keep_the_former_cluster_as_a_tag(project):
    mine = project.new_labeling("me")
    mine.assign([0, 1, 2], ["a", "b", "b"])
    mine.tag_uncertain([3], ["a", "b"])
    mine.merge(["b"], "a")
    mine.split([2], "c")
    table = to_table(mine).loc[[0, 1, 2, 3]]
    assert table["label"].tolist() == ["a", "a", "c", ""]
    assert table["tags"].tolist() == ["former:a", "former:b", "former:b;former:a", "uncertain;candidate:a"]


def test_the_machine_never_changes_a_persons_label_or_rejection(project):
    mine = project.new_labeling("me")
    mine.assign([0], "a")
    mine.reject([1])
    mine.guess([0, 1, 2], ["z"] * 3, 0.5)
    table = to_table(mine)
    assert table.loc[[0, 2], ["label", "labelled_by"]].to_numpy().tolist() == [["a", "person"], ["z", "machine"]]
    assert table.loc[2, "confidence"] == 0.5
    assert 1 not in table.index


def test_a_restored_segment_returns_to_its_cluster(project):
    auto = project.labeling("auto")
    before = auto.labels()
    auto.reject(auto.ids_in("1"))
    assert "1" not in set(auto.labels())
    auto.reject(before.index, False)
    assert auto.labels().equals(before)


def test_fifty_clusters_have_distinct_colours(project):
    mine = project.new_labeling("me")
    mine.assign(range(50), [f"c{i}" for i in range(50)])
    rgb = np.array([list(bytes.fromhex(cluster.color[1:])) for cluster in mine.clusters.values()])
    distances = np.linalg.norm(rgb[:, None] - rgb, axis=2)[np.triu_indices(50, 1)]
    assert distances.min() > 30


@pytest.mark.parametrize("ids", [[10**6], [-1], [0.5], ["3"], [True]])
def test_a_failed_edit_changes_nothing(project, ids):
    auto = project.labeling("auto")
    before = snapshot(auto)
    with pytest.raises(vc.VocalclustError), auto.edit("Two things"):
        auto.assign([0], "a")
        auto.assign(ids, "b")
    assert snapshot(auto) == before
    assert not auto.can_undo


def test_views_hear_once_after_the_edit_is_on_disk(project):
    heard = []

    def listen(edited):
        with vc.Project.open(project.path) as other:
            heard.append((edited.segments.tolist(), other.labeling("auto").labels()[4]))

    project.edited.connect(listen)
    project.labeling("auto").split([4, 7], "new")
    assert heard == [([4, 7], "new")]


def test_working_time_leaves_out_breaks(project, monkeypatch):
    mine = project.new_labeling("me")
    for segment, now in enumerate([1e9, 1e9 + 20, 1e9 + 5000, 1e9 + 5005]):
        monkeypatch.setattr("time.monotonic", lambda now=now: now)
        mine.assign([segment], "a")
    monkeypatch.undo()
    with vc.Project.open(project.path) as again:
        assert again.labeling("me").working_seconds == 25


def who(labeling, ids):
    return set(to_table(labeling)["labelled_by"][ids])


def test_proofreading_accepts_and_does_not_claim_to_have_judged(project, tmp_path):
    auto = project.labeling("auto")
    first, *others = ids = auto.ids_in("1")
    confidence = to_table(auto)["confidence"][others]
    auto.assign([first], "1")
    auto.mark_proofread("1")
    assert (who(auto, [first]), who(auto, others)) == ({"person"}, {"accepted"})
    assert to_table(auto)["confidence"][others].equals(confidence)
    auto.guess(ids, ["2"] * len(ids), 0.5)
    assert auto.ids_in("1").tolist() == ids.tolist()
    vc.import_labeling(project, vc.export(auto, tmp_path / "out.csv", measure=False).output)
    assert to_table(project.labeling("imported")).equals(to_table(auto))


def test_merging_splitting_by_machine_and_restoring_judge_no_segment(project):
    auto = project.labeling("auto")
    before = to_table(auto)
    auto.reject(auto.ids_in("4"))
    auto.reject(before.index, False)
    assert to_table(auto).equals(before)
    auto.merge(["3"], "2")
    assert who(auto, auto.ids()) == {"machine"}
    split_cluster(auto, "2")
    assert who(auto, auto.ids()) == {"machine"}
    assert auto.kind == "semi-automated"


def test_the_guide_still_asks_about_accepted_clusters_and_changes_none(project):
    auto = project.labeling("auto")
    for cluster in list(auto.clusters.values()):
        auto.mark_proofread(cluster.name)
    guide, before = vc.Guide(auto), auto.labels()
    guide.answer(asked := guide.next_segment(), "odd")
    guide.keep_guesses()
    assert auto.labels().drop(asked).equals(before.drop(asked))


def test_the_kind_follows_how_the_labels_were_made(project):
    by_hand, by_blobs, extended = map(project.new_labeling, ["hand", "blobs", "extended"])
    for labeling in (by_hand, extended):
        labeling.assign([0, 1, 2], "a")
    by_hand.mark_proofread("a")
    by_blobs.accept_blob([0, 1, 2], "a", 20, 1)
    vc.extend_labels(extended)
    assert [labeling.kind for labeling in (by_hand, by_blobs, extended)] == ["manual", *["semi-automated"] * 2]
    assert vc.study([project.path]).pairs.set_index("a")["kind"]["blobs"] == "semi-automated"


def test_a_cluster_id_is_never_used_again(project_path):
    seen = []
    for remove in ("dissolve", "undo", "dissolve"):
        with vc.Project.open(project_path) as project:
            auto = project.labeling("auto")
            auto.assign([0], "new")
            seen.append(auto.cluster_id("new"))
            auto.undo() if remove == "undo" else auto.dissolve("new")
    assert len(set(seen)) == 3


def test_names_must_fit_the_segments_and_a_missing_one_unassigns(project):
    auto = project.labeling("auto")
    for names in (["a", "b"], ["a"], ["a"] * 4):
        with pytest.raises(vc.VocalclustError, match="3 segments and"):
            auto.assign([0, 1, 2], names)
    auto.assign([0, 1, 2], ["a", np.nan, None])
    assert auto.labels()[:3].tolist() == ["a", "", ""]


def test_a_consensus_credits_whom_most_voters_do(project):
    for name in ("Ann", "Ben"):
        voter = project.new_labeling(name, copy_of="auto")
        voter.assign(voter.ids_in("1"), "1")
        voter.mark_proofread("2")
    agreed = vc.consensus(project, ["Ann", "Ben", "auto"])
    assert [who(agreed, agreed.ids_in(name)) for name in "123"] == [{"person"}, {"accepted"}, {"machine"}]


def test_a_name_has_one_colour_in_all_labelings(project_path):
    with vc.Project.open(project_path) as project:
        ann, ben = project.new_labeling("Ann"), project.new_labeling("Ben", copy_of="auto")
        ann.assign([0, 1, 2], ["a", "b", "c"])
        ben.assign([0], "z")
        ben.assign([1], "c")
        ben.rename("3", "a")
        hers, his = ({cluster.name: cluster.color for cluster in one.clusters.values()} for one in (ann, ben))
    assert (his["a"], his["c"]) == (hers["a"], hers["c"])
    assert len(set(his.values())) == len(his)
