import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

import napari_vocalclust as vc
from napari_vocalclust.evaluation.timeline import same_sounds
from napari_vocalclust.project.table import to_table
from napari_vocalclust.settings import RunSettings
from napari_vocalclust.workflow.analysis import project_points
from napari_vocalclust.workflow.extend import add_recordings, extend_labels
from napari_vocalclust.workflow.regroup import set_cluster_count, split_cluster
from napari_vocalclust.workflow.rerun import recluster, resegment


def truth(bird):
    return pd.read_csv(bird / "truth.csv", keep_default_na=False)


def test_given_segments_are_clustered_and_their_labels_imported(bird, tmp_path):
    result = vc.run(bird, tmp_path / "p", segments=bird / "truth.csv")
    with vc.Project.open(tmp_path / "p.vocalclust") as project:
        assert project.labeling().name == "auto"
        imported = to_table(project.labeling("imported"))
        assert (
            imported[["file", "label", "tags"]].to_numpy().tolist()
            == truth(bird)[["file", "label", "tags"]].to_numpy().tolist()
        )
        np.testing.assert_allclose(imported["onset_s"], truth(bird)["onset_s"], atol=1e-9)
        assert adjusted_rand_score(imported["label"], project.labeling("auto").labels()) > 0.86  # 0.87: a and b join
    assert result.segments == len(truth(bird))


def test_the_same_input_and_seed_give_the_same_result(project, tmp_path):
    pytest.importorskip("umap")  # as a user's script may have
    with threadpool_limits(1):  # and a computer with fewer cores
        path = vc.run(tmp_path / "bird", tmp_path / "again").path
    with vc.Project.open(path) as again:
        assert to_table(again.labeling()).equals(to_table(project.labeling()))
        np.testing.assert_array_equal(again.results.points, project.results.points)


@pytest.mark.parametrize("count", [1, 2, 5])
@pytest.mark.parametrize("options", [{}, {"features": "pca", "method": "kmeans"}])
def test_a_handful_of_segments_gives_a_result(bird, tmp_path, count, options):
    truth(bird)[:count].to_csv(tmp_path / "few.csv", index=False)
    with vc.Project.open(vc.run(bird, tmp_path / "p", segments=tmp_path / "few.csv", **options).path) as project:
        assert len(project.segments()) == count
        assert (project.labeling("auto").labels() != "").all()
        assert np.isfinite(project.results.points).all()


def test_silence_gives_a_plain_message_and_no_file(tmp_path):
    soundfile.write(tmp_path / "quiet.wav", np.random.default_rng(0).normal(0, 0.001, 64_000), 32_000)
    with pytest.raises(vc.VocalclustError, match="No vocalizations"):
        vc.run(tmp_path, tmp_path / "p")
    assert [path.name for path in tmp_path.iterdir()] == ["quiet.wav"]


def test_a_file_damaged_in_the_middle_is_skipped(bird, tmp_path):
    for number in (1, 2):
        soundfile.write(tmp_path / f"{number}.flac", *soundfile.read(bird / f"synthetic_0{number}.wav"))
    data = bytearray((tmp_path / "2.flac").read_bytes())
    data[20_000:30_000] = bytes(10_000)
    (tmp_path / "2.flac").write_bytes(data)
    steps = []
    result = vc.run(tmp_path, tmp_path / "p", progress=lambda *step: steps.append(step))
    assert result.recordings == 1
    assert "2.flac" in result.notes[-1]
    assert [total for step, done, total in steps if step == "Measuring loudness" and not done] == [1]


def test_clips_take_labels_from_their_folders(bird, tmp_path):
    wave, rate = soundfile.read(bird / "synthetic_01.wav")
    rows = truth(bird).query("file == 'synthetic_01.wav' and label != ''")
    for row in rows.itertuples():
        (tmp_path / row.label).mkdir(exist_ok=True)
        soundfile.write(
            tmp_path / row.label / f"{row.Index}.wav", wave[int(row.onset_s * rate) : int(row.offset_s * rate)], rate
        )
    with vc.Project.open(vc.run(tmp_path, tmp_path / "p", segmenter="clips", folder_labels=True).path) as project:
        assert sorted(project.labeling("imported").labels()) == sorted(rows["label"])
        assert (project.segments()["onset_s"] == 0).all()


def test_learning_keeps_the_annotated_recordings_and_segments_the_rest(bird, tmp_path):
    known = truth(bird).query("file <= 'synthetic_03.wav' and label != ''")
    known.to_csv(tmp_path / "known.csv", index=False)
    with vc.Project.open(vc.run(bird, tmp_path / "p", learn_from=tmp_path / "known.csv").path) as project:
        found = to_table(project.labeling("auto"))
        assert project.labeling("auto").checked_recordings() == [0, 1, 2]
    np.testing.assert_allclose(found["onset_s"][: len(known)], known["onset_s"], atol=1e-9)
    assert len(found) == pytest.approx((truth(bird)["label"] != "").sum(), rel=0.03)


def test_running_again_replaces_only_an_untouched_result(project):
    recluster(project.path, "auto", RunSettings.from_options(seed=1)).store(project)
    assert project.labeling_names == ["auto"]
    edited = project.labeling("auto")
    edited.assign([0, 1], "mine")
    edited.reject([2])
    before = to_table(edited)
    again = recluster(project.path, "auto", RunSettings.from_options(features="pca")).store(project)
    assert project.labeling_names == ["auto", "auto 2"]
    assert to_table(edited).equals(before)
    assert np.setdiff1d(again.ids(with_rejected=True), again.ids()).tolist() == [2]
    assert 2 in project.new_labeling("colleague").ids()
    with vc.Project.open(project.path) as reopened:
        assert np.isfinite(reopened.results.points).all()
        assert reopened.run.settings.features.features == "pca"


def test_segmenting_again_never_touches_checked_recordings_or_other_labelings(project):
    mine = project.new_labeling("me", copy_of="auto")
    mine.replace_segments([0], project.all_segments[:0])
    mine.mark_checked(0)
    before = to_table(mine)
    new = resegment(project.path, "me", RunSettings.from_options(shortest_segment_ms=100)).store(project)
    table = to_table(new)
    first = "file == 'synthetic_01.wav'"
    assert table.query(first).index.equals(before.query(first).index)
    assert len(table) < 0.7 * len(before)
    assert to_table(mine).equals(before)


def test_fewer_or_more_clusters_keep_names_and_a_persons_labels(project):
    auto = project.labeling("auto")
    auto.rename("1", "biggest")
    auto.assign([0], "mine")
    count = len(auto.clusters) - 1
    set_cluster_count(auto, count + 3)
    assert len(auto.clusters) == count + 4
    set_cluster_count(auto, count)
    biggest = auto.ids_in("biggest")
    set_cluster_count(auto, 1)
    assert len(auto.clusters) == 3
    set_cluster_count(auto, count)
    assert auto.ids_in("biggest").tolist() == biggest.tolist()
    assert auto.labels()[0] == "mine"


def test_clustering_a_cluster_again_separates_two_types(project):
    auto = project.labeling("auto")
    one, two = auto.ids_in("2"), auto.ids_in("3")
    auto.merge(["3"], "2")
    split_cluster(auto, "2")
    assert not set(auto.labels()[one]) & set(auto.labels()[two])


@pytest.mark.parametrize("method", ["best", "paper"])
def test_labels_and_rejections_extend_to_unassigned_segments(project, method):
    reference = project.labeling("auto").labels()
    known = reference[: len(reference) // 2]
    mine = project.new_labeling("me")
    mine.assign(known.index, known.to_numpy())
    mine.reject(known.index[known == "2"])
    assert extend_labels(mine, method) == len(reference) - len(known)
    assert (mine.labels().reindex(reference.index, fill_value="2") == reference).mean() > 0.93
    assert "2" not in set(mine.labels())
    assert (to_table(mine)["labelled_by"] == "person").sum() == (known != "2").sum()
    mine.undo()
    assert len(mine.ids_in("")) == len(reference) - len(known)


def test_only_the_very_tag_unfamiliar_keeps_a_guess_from_being_learned(project):
    auto = project.labeling("auto")
    auto.assign([0], "")
    auto.tag(auto.ids(), "not unfamiliar")
    assert extend_labels(auto) == 1
    auto.undo()
    auto.tag(auto.ids(), "unfamiliar")
    with pytest.raises(vc.VocalclustError, match="no labels to learn from"):
        extend_labels(auto)


def test_added_recordings_are_named_and_move_no_point(bird, tmp_path):
    shutil.copytree(bird, tmp_path / "bird")
    path = vc.run(sorted((tmp_path / "bird").glob("*.wav"))[:4], tmp_path / "p").path
    with vc.Project.open(path) as project:
        before = project.results.points.copy()
        auto = add_recordings(path, "auto", [tmp_path / "bird"]).store(project)
        points = project_points(project, auto.ids())
        np.testing.assert_array_equal(points[: len(before)], before)
        assert np.isfinite(points).all()
        assert len(points) == pytest.approx(len(truth(bird)), rel=0.05)
        assert (auto.labels() != "").all()
        with pytest.raises(vc.VocalclustError, match="already"):
            add_recordings(path, "auto", [tmp_path / "bird"])


def test_a_real_zebra_finch_from_raw_audio(shared, tmp_path):
    folder = shared / "data" / "songs" / "zf_G402"
    with vc.Project.open(vc.run(folder, tmp_path / "p").path) as project:
        vc.import_labeling(project, folder / "annotations.csv", "people")
        auto, people = project.labeling("auto"), project.labeling("people")
        ours, theirs = same_sounds(project.all_segments[auto.ids()], project.all_segments[people.ids()])
    assert len(ours) > 580
    assert adjusted_rand_score(auto.labels().iloc[ours], people.labels().iloc[theirs]) > 0.975  # docs: 0.983


def test_a_run_says_which_recordings_gave_nothing_and_counts_a_copy_once(bird, tmp_path):
    wave, rate = soundfile.read(bird / "synthetic_02.wav")
    hiss = np.random.default_rng(0).normal(0, 0.0015, len(wave))
    soundfile.write(tmp_path / "dead.wav", np.c_[0 * wave, wave], rate)
    soundfile.write(tmp_path / "hiss.wav", np.c_[hiss, wave], rate)
    for name in ("a.wav", "b.wav"):
        shutil.copy(bird / "synthetic_01.wav", tmp_path / name)
    result = vc.run(tmp_path, tmp_path / "p")
    with vc.Project.open(result.path) as project:
        assert set(project.segments()["file"]) == {"a.wav", "dead.wav"}
    expected = ["sound on channel 2 of hiss.wav", "dead.wav: its channel 1 is silent", "b.wav: it is a copy"]
    assert [text in note for text, note in zip(expected, result.notes, strict=True)] == [True] * 3


@pytest.mark.parametrize(("rows", "used"), [("a,x b,x", "a"), ("b,x", "b"), ("a,x b,y", "ab")])
def test_no_annotation_is_lost_with_a_copy(bird, tmp_path, rows, used):
    for name in "ab":
        shutil.copy(bird / "synthetic_01.wav", tmp_path / f"{name}.wav")
    (tmp_path / "t.csv").write_text("file,label,onset,offset\n" + "".join(f"{row},0.3,0.5\n" for row in rows.split()))
    result = vc.run(tmp_path, tmp_path / "p", segments=tmp_path / "t.csv")
    with vc.Project.open(result.path) as project:
        assert project.segments()["file"].tolist() == [f"{name}.wav" for name in used]
    assert any("is a copy" in note for note in result.notes)
