"""A person's work survives the slider, added recordings, and segmenting or clustering again."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import napari_vocalclust as vc
from napari_vocalclust.project.table import to_table
from napari_vocalclust.reports.contents import analysis_methods
from napari_vocalclust.settings import RunSettings
from napari_vocalclust.workflow import boundaries
from napari_vocalclust.workflow.extend import add_recordings
from napari_vocalclust.workflow.regroup import set_cluster_count
from napari_vocalclust.workflow.rerun import recluster, resegment

OTHER_EDGES = RunSettings.from_options(threshold_offset_db=-2)


def at(labeling, segments):
    """The rows that hold the middles of these segments; blank where there is none."""
    middles = segments[["file"]].assign(
        onset_s=(segments["onset_s"] + segments["offset_s"]) / 2, middle=lambda t: t["onset_s"]
    )
    table = to_table(labeling).sort_values("onset_s")
    rows = pd.merge_asof(middles.reset_index().sort_values("onset_s"), table, on="onset_s", by="file")
    return rows.set_index("segment").query("middle < offset_s").reindex(segments.index)


@pytest.mark.parametrize("steps", [[1], [-1], [3, -2, 0]])
def test_the_slider_keeps_a_merge(project, steps):
    auto = project.labeling("auto")
    count = len(auto.clusters)
    auto.merge(["2"], "1")
    merged = auto.ids_in("1")
    for step in steps:
        set_cluster_count(auto, count + step)
        assert set(auto.labels()[merged]) == {"1"}


def test_the_slider_keeps_apart_what_a_person_kept_apart(project):
    auto = project.labeling("auto")
    one, other = auto.ids_in("2"), auto.ids_in("3")
    auto.keep_apart("2", "3")
    set_cluster_count(auto, 1)
    assert not set(auto.labels()[one]) & set(auto.labels()[other])


def test_segmenting_again_carries_names_labels_rejections_and_boundaries_over(project):
    mine = project.new_labeling("me", copy_of="auto")
    mine.rename("2", "trill")
    mine.merge(["4"], "3")
    mine.assign([10], "odd")
    mine.tag([11], "far")
    mine.reject([12])
    boundaries.delete_segments(mine, np.array([13]))
    redrawn = [*boundaries.split_segment(mine, 14), *boundaries.join_segments(mine, np.array([16]))]
    redrawn += [*boundaries.draw_segment(mine, 0, 100, 2000)]
    mine.assign(redrawn[:2], ["first", "second"])
    before = to_table(mine)

    job = resegment(project.path, "me", OTHER_EDGES)
    mine.assign([20], "meanwhile")
    new = job.store(project)
    assert len(set(new.ids()) - set(mine.ids())) > 20
    assert set(redrawn) <= set(new.ids())
    after = at(new, before)
    assert after["label"].drop(20).drop(redrawn[-1]).tolist() == before["label"].drop(20).drop(redrawn[-1]).tolist()
    assert after.loc[[10, 20], ["label", "labelled_by"]].to_numpy().tolist() == [
        ["odd", "person"],
        ["meanwhile", "person"],
    ]
    assert "far" in after["tags"][11]
    assert at(new, project.segments(np.array([12, 13])))["label"].isna().all()
    assert len(new.ids()) == len(before)
    assert project.labeling_names == ["auto", "me", "me 2"]

    again = resegment(project.path, "me 2", RunSettings()).store(project)
    assert project.labeling_names == ["auto", "me", "me 2"]
    assert to_table(again)["label"].tolist() == to_table(new)["label"].tolist()


def test_a_label_is_kept_where_the_segmenter_now_finds_nothing(project):
    auto = project.labeling("auto")
    shortest = project.all_segments.duration_s.argmin()
    auto.assign([shortest], "short")
    new = resegment(project.path, "auto", RunSettings.from_options(shortest_segment_ms=100)).store(project)
    assert new.ids_in("short").tolist() == [shortest]


@pytest.mark.parametrize("job", [recluster, resegment])
def test_a_clusters_name_follows_it_into_new_clusters(project, job):
    auto = project.labeling("auto")
    auto.rename("2", "trill")
    new = job(project.path, "auto", OTHER_EDGES).store(project)
    assert set(at(new, project.segments(auto.ids_in("trill")))["label"]) == {"trill"}
    assert new.kind == "automated"


def test_added_recordings_belong_to_blank_labelings_imports_and_the_slider(bird, tmp_path):
    shutil.copytree(bird, tmp_path / "bird")
    path = vc.run(sorted((tmp_path / "bird").glob("*.wav"))[:4], tmp_path / "p").path
    with vc.Project.open(path) as project:
        project.new_labeling("earlier")
        auto = add_recordings(path, "auto", [tmp_path / "bird"]).store(project)
        assert project.new_labeling("blank").ids().tolist() == auto.ids().tolist()
        vc.import_labeling(project, vc.export(auto, tmp_path / "out.csv", measure=False).output)
        assert len(project.segments()) == len(auto.ids())
        set_cluster_count(auto, 2)
        assert len(auto.clusters) == 2
        recluster(path, "earlier", RunSettings()).store(project)
        assert project.new_labeling("later").ids().tolist() == auto.ids().tolist()


def test_the_methods_credit_only_what_was_used(bird, tmp_path):
    with vc.Project.open(vc.run(bird, tmp_path / "p", segments=bird / "truth.csv").path) as project:
        resegment(project.path, "imported", RunSettings()).store(project)
        text = analysis_methods(project)
    assert "came from annotations" in text
    assert "was given those clusters" in text
    assert not [word for word in ("amplitude", "torch", "transformers", "hdbscan", "scikit-learn") if word in text]


def test_the_methods_count_a_persons_boundaries(project):
    boundaries.split_segment(project.labeling(), 0)
    recluster(project.path, "auto", RunSettings()).store(project)
    assert "templates of the clusters; 2 were drawn, corrected" in analysis_methods(project)


def test_rejected_and_deleted_sounds_stay_away_when_found_much_longer(project):
    auto, segments = project.labeling("auto"), project.all_segments
    cores = replace(segments[:2], stop=segments.start[:2] + 200)
    with project.building("old", "automated", np.r_[ids := project.add_segments(cores), auto.ids()[2:]]) as old:
        old.reject(ids[:1])
        boundaries.delete_segments(old, ids[1:])
    assert resegment(project.path, "old", RunSettings()).store(project).ids().tolist() == auto.ids()[2:].tolist()


def test_accepted_and_tagged_segments_stay_or_are_counted(project):
    auto = project.labeling("auto")
    auto.mark_proofread("1")
    auto.tag(auto.ids_in("2"), "far")
    new = resegment(project.path, "auto", RunSettings.from_options(shortest_segment_ms=200)).store(project)
    assert {*auto.ids_in("1"), *auto.ids_in("2")} <= set(new.ids())
    job = resegment(project.path, "auto", RunSettings.from_options(shortest_gap_ms=200))
    job.store(project)
    assert "cut differently" in job.notes[-1]


def test_the_slider_keeps_a_number_that_a_person_gave_as_a_name(project):
    auto = project.labeling("auto")
    auto.rename("5", "108")
    before = auto.ids_in("108")
    set_cluster_count(auto, 1)
    assert auto.ids_in("108").tolist() == before.tolist()


def test_the_methods_never_credit_a_later_segmenter(project):
    project.new_labeling("old", copy_of="auto")
    resegment(project.path, "auto", OTHER_EDGES).store(project)
    for _ in range(2):
        recluster(project.path, "old", RunSettings()).store(project)
        assert "an earlier automatic segmentation" in analysis_methods(project)
