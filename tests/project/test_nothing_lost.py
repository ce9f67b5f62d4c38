import io
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest
import soundfile

import napari_vocalclust as vc
from napari_vocalclust.settings import RunSettings
from napari_vocalclust.workflow.analysis import project_features
from napari_vocalclust.workflow.boundaries import draw_segment
from napari_vocalclust.workflow.relink import lost_recordings, relink
from napari_vocalclust.workflow.rerun import recluster

EDIT_FOREVER = """
import itertools, sys
import napari_vocalclust as vc
auto = vc.Project.open(sys.argv[1]).labeling("auto")
for step in itertools.count(int(sys.argv[2])):
    auto.assign(auto.ids(), str(step))
    print(step, flush=True)
"""


def sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(statement, values)


def test_a_kill_at_any_moment_keeps_every_acknowledged_edit_and_leaves_no_lock(project_path):
    for round, delay in enumerate(np.random.default_rng(0).uniform(0, 0.1, 4), 1):
        command = [sys.executable, "-c", EDIT_FOREVER, project_path, str(round * 10**6)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
            first = child.stdout.readline()
            time.sleep(delay)
            child.kill()
            acknowledged = int((first + child.stdout.read()).rpartition("\n")[0].split()[-1])
        with vc.Project.open(project_path) as project:
            auto = project.labeling("auto")
            (label,) = set(auto.labels())
            assert int(label) in (acknowledged, acknowledged + 1)
            auto.tag([0], f"round {round}")


def test_a_second_writer_is_refused_and_loses_nothing(project_path):
    first, second = vc.Project.open(project_path), vc.Project.open(project_path)
    first.labeling("auto").assign([0], "first")
    with pytest.raises(vc.VocalclustError, match="read-only"):
        second.labeling("auto").assign([0], "second")
    with pytest.raises(vc.VocalclustError, match="read-only"):
        vc.run(project_path.parent / "bird", project_path, overwrite=True)
    first.close()
    with pytest.raises(vc.VocalclustError, match="Open it again"):
        second.labeling("auto").assign([0], "second")
    second.close()
    with vc.Project.open(project_path) as project:
        assert project.labeling("auto").labels()[0] == "first"
    assert {path.name for path in project_path.parent.iterdir()} == {"bird", project_path.name}


def test_an_interrupted_run_leaves_the_old_project_whole(project_path):
    before = project_path.read_bytes()

    def interrupt(step, done, total):
        if step == "Saving":
            raise KeyboardInterrupt

    with pytest.raises(vc.VocalclustError, match="--overwrite"):
        vc.run(project_path.parent / "bird", project_path)
    with pytest.raises(KeyboardInterrupt):
        vc.run(project_path.parent / "bird", project_path, overwrite=True, progress=interrupt)
    with pytest.raises(KeyboardInterrupt), vc.Project.creating(project_path, overwrite=True):
        raise KeyboardInterrupt
    assert project_path.read_bytes() == before
    assert {path.name for path in project_path.parent.iterdir()} == {"bird", project_path.name}


def test_a_full_disk_gives_a_message_and_no_half_written_file(project, tmp_path):
    resource = pytest.importorskip("resource")
    auto = project.labeling("auto")
    before = auto.labels()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(vc.VocalclustError, match="disk has room"):
            auto.assign(auto.ids(), "lost?")
        with pytest.raises(vc.VocalclustError, match="disk has room"):
            project.save_copy(tmp_path / "full" / "copy.vocalclust")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list((tmp_path / "full").iterdir())
    assert auto.labels().equals(before)
    auto.assign([0], "room again")
    assert auto.labels()[0] == "room again"


@pytest.mark.skipif(os.name != "posix", reason="folder permissions are POSIX's")
def test_a_read_only_folder_can_be_read_and_gives_a_message_on_writing(project, tmp_path):
    auto = project.labeling("auto")
    assert len(auto.labels())
    tmp_path.chmod(0o555)
    user = os.geteuid()
    os.seteuid(user or 65534)  # root may write anywhere
    try:
        with pytest.raises(vc.VocalclustError, match="read-only"):
            auto.assign([0], "a")
        with pytest.raises(vc.VocalclustError, match="read-only"):
            project.save_copy(tmp_path / "copy.vocalclust")
    finally:
        os.seteuid(user)
        tmp_path.chmod(0o755)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(b""), "not a vocalclust project"),
        (lambda path: path.write_bytes(b"file,onset_s\n" * 99), "not a vocalclust project"),
        (lambda path: path.write_bytes(path.read_bytes()[:50_000]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-9000] + bytes(9000)), "damaged"),
        (lambda path: sql(path, "DROP TABLE recording"), "damaged"),
        (lambda path: sql(path, "PRAGMA user_version = 99"), "newer"),
    ],
)
def test_a_damaged_or_newer_project_is_refused_untouched(project_path, spoil, message):
    spoil(project_path)
    before = project_path.read_bytes()
    with pytest.raises(vc.VocalclustError, match=message):
        vc.Project.open(project_path)
    assert project_path.read_bytes() == before


def test_a_pickle_in_a_project_is_never_loaded(project_path):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{"not": "numbers"}], object))
    sql(project_path, "UPDATE fitted SET npy = ?", pickled.getvalue())
    with pytest.raises(vc.VocalclustError, match="damaged"):
        vc.Project.open(project_path)


def test_project_and_audio_move_together_or_the_project_alone(project, tmp_path):
    project.save_copy(tmp_path / "deep" / "er" / "copy.vocalclust")
    alone = shutil.copy(tmp_path / "deep" / "er" / "copy.vocalclust", tmp_path / "alone.vocalclust")
    with vc.Project.open(alone) as moved:
        assert moved.recordings[0].path == tmp_path / "bird" / "synthetic_01.wav"
    for folder in ("deep", "bird"):
        shutil.move(tmp_path / folder, tmp_path / "elsewhere" / folder)
    with vc.Project.open(tmp_path / "elsewhere" / "deep" / "er" / "copy.vocalclust") as moved:
        assert not lost_recordings(moved.recordings)
        assert moved.labeling().labels().equals(project.labeling().labels())


def test_audio_moved_alone_is_found_by_its_contents(analysed_bird, tmp_path):
    shutil.copytree(analysed_bird.parent / "bird", tmp_path / "bird")
    path = vc.run(tmp_path / "bird", tmp_path / "p.vocalclust").path
    (tmp_path / "bird" / "synthetic_02.wav").rename(tmp_path / "bird" / "renamed.wav")
    (tmp_path / "bird").rename(tmp_path / "archive")
    with vc.Project.open(path) as project:
        assert len(lost_recordings(project.recordings)) == 6
        assert (project.labeling().labels() != "").all()
        assert relink(project, tmp_path) == []
    with vc.Project.open(path) as project:
        assert project.file_names[1] == "renamed.wav"


def test_changed_audio_is_noticed_and_never_read(project):
    recording = project.recordings[0]
    wave = recording.read(0, recording.frames)
    wave[len(wave) // 3] += 0.5
    soundfile.write(recording.path, wave, recording.rate)
    os.utime(project.recordings[1].path, (1, 1))
    assert list(lost_recordings(project.recordings)) == [0]
    with pytest.raises(vc.VocalclustError, match="changed"):
        recording.read(0, 100)


def test_features_are_a_cache_that_can_be_deleted(project):
    before = project_features(project).copy()
    sql(project.path, "DELETE FROM feature")
    with vc.Project.open(project.path) as again:
        np.testing.assert_allclose(project_features(again), before, atol=1e-3 * np.abs(before).max())


def test_overwriting_keeps_a_project_that_people_worked_in(project_path):
    folder = project_path.parent
    for _ in range(2):
        assert vc.run(folder / "bird", project_path, overwrite=True, segments=folder / "bird" / "truth.csv").notes == []
    with vc.Project.open(project_path) as project:
        project.new_labeling("me").assign([0], "mine")
    result = vc.run(folder / "bird", project_path, overwrite=True)
    [kept] = set(folder.glob("*.vocalclust")) - {project_path}
    assert kept.name in result.notes[0]
    with vc.Project.open(kept) as project:
        assert (project.labeling("me").labels()[0], project.labeling("me").undo()) == ("mine", "Assign to mine")
        assert not lost_recordings(project.recordings)


def test_a_copy_replaces_its_own_earlier_copy_but_not_a_colleagues_work(project, tmp_path):
    copy = tmp_path / "copies" / "copy.vocalclust"
    for name in "ab":
        project.labeling().assign([0], name)
        project.save_copy(copy, overwrite=True)
    assert len(list(copy.parent.iterdir())) == 1
    with vc.Project.open(copy) as hers:
        hers.labeling().assign([1], "hers")
    vc.export(project.labeling(), copy, overwrite=True)
    [kept] = set(copy.parent.iterdir()) - {copy}
    with vc.Project.open(kept) as hers:
        assert hers.labeling().labels()[1] == "hers"


def test_a_commit_is_synced_with_its_folder(project):
    project.labeling().assign([0], "a")
    assert [project.database.value(f"PRAGMA {name}") for name in ("synchronous", "fullfsync")] == [3, 1]


def test_a_reader_sees_the_moment_at_which_it_opened(project):
    before, features = project.labeling().labels(), project_features(project).copy()
    with vc.Project.open(project.path) as reader:
        project.labeling().assign(draw_segment(project.labeling(), 0, 100, 900), "drawn")
        project.rename_labeling("auto", "mine")
        recluster(project.path, "mine", RunSettings.from_options(features="pca")).store(project)
        assert reader.labeling_names == ["auto"]
        assert reader.labeling("auto").labels().equals(before)
        assert reader.segments().index.equals(before.index)
        np.testing.assert_allclose(project_features(reader), features, atol=1e-3 * np.abs(features).max())


def test_a_busy_project_is_not_called_damaged(project_path, monkeypatch):
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda path, **options: connect(path, **options | {"timeout": 0.01}))
    with closing(connect(project_path)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        with pytest.raises(vc.VocalclustError, match="is busy"):
            vc.Project.open(project_path)
