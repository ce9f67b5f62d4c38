"""Projects that version 0.1.0 saved, of the synthetic bird, with its own tables. Never regenerate them."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

import napari_vocalclust as vc
from napari_vocalclust.project.table import to_table
from napari_vocalclust.workflow.analysis import features_like, project_features
from napari_vocalclust.workflow.rerun import resegment


@pytest.fixture
def old(tmp_path):
    return Path(shutil.copytree(Path(__file__).parents[1] / "data" / "version1", tmp_path / "old"))


def read(path, **options):
    return pd.read_csv(path, dtype={"label": "str"}, keep_default_na=False, **options)


def layout(path):
    with closing(sqlite3.connect(path)) as connection:
        columns = "SELECT t.name, c.* FROM sqlite_schema t, pragma_table_info(t.name) c ORDER BY 1, 2"
        return connection.execute("PRAGMA user_version").fetchone(), connection.execute(columns).fetchall()


def retag(path):
    wave, rate = soundfile.read(path, dtype="int16")
    with soundfile.SoundFile(path, "w", rate, 1) as file:
        file.comment = "identified again"
        file.write(wave)


def test_it_opens_whole(old):
    with vc.Project.open(old / "without_audio.vocalclust") as project:
        assert project.labeling_names == ["imported", "auto", "me"]
        assert project.segments().loc[0].tolist() == ["synthetic_01.wav", 0.3, 17006 / 32000]
        assert project_features(project).shape == (6, 7)
        assert np.isfinite(project.results.points).all()
        assert project.run.settings.features.features == "shape"
        assert to_table(project.labeling("imported")).loc[0, ["label", "note"]].tolist() == ["call", "x"]

        mine = project.labeling()
        assert mine.labels().tolist() == ["01", "Zwitscher-ä", "Zwitscher-ä", "01", "blob"]
        assert to_table(mine)["tags"].tolist() == ["former:01", "truncated_end", "", "former:=1+1", ""]
        assert mine.ids(with_rejected=True).tolist() == [0, 1, 2, 3, 4, 5]
        assert mine.clusters[mine.cluster_id("01")].color == "#123456"
        assert mine.clusters[mine.cluster_id("blob")].blob_radius == 20
        assert mine.are_kept_apart("01", "blob")
        assert mine.redo() == "Hide blob"
        assert sum(1 for _ in iter(mine.undo, None)) == 8
        assert mine.labels().tolist() == [""] * 6


def test_reading_leaves_it_untouched_and_the_first_edit_upgrades_it(old, project_path, tmp_path):
    path, before = old / "bird.vocalclust", (old / "bird.vocalclust").read_bytes()
    with vc.Project.open(path) as project:
        vc.export(project.labeling(), tmp_path / "out.csv")
        project.save_copy(tmp_path / "copy.vocalclust")
        with pytest.raises(vc.VocalclustError, match="no segment"):
            project.labeling().assign([10**6], "a")
        assert path.read_bytes() == before
        project.labeling().tag([0], "new")
    assert layout(path) == layout(project_path) == layout(tmp_path / "copy.vocalclust")
    columns = ["file", "onset_s", "offset_s", "label", "tags"]
    assert read(tmp_path / "out.csv")[columns].equals(read(old / "me.csv")[columns])


def test_its_history_tells_who_decided_and_can_be_walked(old):
    with vc.Project.open(old / "bird.vocalclust") as project:
        me, start = project.labeling("me"), to_table(project.labeling("auto"))
        table = to_table(me)
        assert table["labelled_by"][[0, 4, 5, 12, 40]].tolist() == [
            "person",
            "accepted",
            "machine",
            "machine",
            "accepted",
        ]
        assert me.redo() == "Assign to undone"
        assert to_table(me)["labelled_by"][4] == "person"
    with vc.Project.open(old / "bird.vocalclust") as project:
        me = project.labeling("me")
        assert sum(1 for _ in iter(me.undo, None)) == 12
        assert to_table(me).equals(start)
        assert sum(1 for _ in range(11) if me.redo()) == 11
        assert to_table(me).equals(table)
        assert set(project.segments(project.new_labeling("blank").ids())["file"]) == {"1.flac", "2.flac", "3.flac"}


def test_its_cuts_and_deletions_survive_segmenting_again(old):
    with vc.Project.open(old / "bird.vocalclust") as project:
        before = to_table(project.labeling("me")).query("file < '3'")
        after = to_table(resegment(project.path, "me", project.run.settings).store(project)).query("file < '3'")
    assert after["label"].tolist() == before["label"].tolist()
    assert {40, 41} <= set(after.index)


@pytest.mark.parametrize("name", ["bird", "pca"])
def test_its_stored_features_recompute_the_same(old, name):
    with vc.Project.open(old / f"{name}.vocalclust") as project:
        stored = project.results.features[:40]
        np.testing.assert_allclose(
            features_like(project, project.all_segments[:40]), stored, atol=1e-4 * abs(stored).max()
        )


def test_it_labels_new_recordings_as_it_did(old):
    before = (old / "bird.vocalclust").read_bytes()
    vc.label(sorted(old.glob("*.flac")), old / "bird.vocalclust", old / "again.csv", labeling="me")
    then = read(old / "labelled.csv")
    pd.testing.assert_frame_equal(read(old / "again.csv").iloc[:, : then.shape[1]], then, atol=0.002)
    assert (old / "bird.vocalclust").read_bytes() == before


def test_its_recordings_survive_new_metadata_before_and_after_the_upgrade(old):
    retag(old / "1.flac")
    wave, rate = soundfile.read(old / "2.flac")
    soundfile.write(old / "2.flac", wave[::-1], rate)
    with vc.Project.open(old / "bird.vocalclust") as project:
        assert [error.path.name for error in vc.relink(project, old)] == ["2.flac"]
        retag(old / "3.flac")
        assert all(project.recordings[id].read(0, 100).any() for id in (0, 2))


@pytest.mark.parametrize("share", [0.01, 0.03])
def test_a_faintly_filtered_copy_is_not_taken_for_its_recording(old, share):
    wave, rate = soundfile.read(old / "2.flac")
    soundfile.write(old / "2.flac", wave - share * np.roll(wave, 3), rate)
    with vc.Project.open(old / "bird.vocalclust") as project:
        assert [error.path.name for error in vc.relink(project, old)] == ["2.flac"]


def test_its_imported_boundaries_and_machine_splits_are_known_for_what_they_are(old):
    with vc.Project.open(old / "imported.vocalclust") as project:
        theirs = project.labeling("theirs").ids_in("drawn elsewhere")
        assert set(theirs) <= set(resegment(project.path, "theirs", project.run.settings).store(project).ids())
        assert set(to_table(project.labeling("auto"))["labelled_by"]) == {"machine"}
