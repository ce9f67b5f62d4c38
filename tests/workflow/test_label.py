import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import psutil
import pytest
import soundfile

import napari_vocalclust as vc
from napari_vocalclust.audio.synthetic import write_synthetic_bird
from napari_vocalclust.cli.main import main
from napari_vocalclust.features.extract import KINDS
from napari_vocalclust.workflow.boundaries import draw_segment
from napari_vocalclust.workflow.rerun import recluster


@pytest.fixture(scope="module")
def taught(bird, tmp_path_factory):
    return vc.run(bird, tmp_path_factory.mktemp("taught") / "p", segments=bird / "truth.csv").path


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    return write_synthetic_bird(tmp_path_factory.mktemp("new"), files=8, seed=1).parent


@pytest.fixture(scope="module")
def expected(taught, new, tmp_path_factory):
    return vc.label(new, taught, tmp_path_factory.mktemp("out") / "out.csv", labeling="imported").path


def read(path):
    return pd.read_csv(path, keep_default_na=False)


def test_given_segments_get_the_labelings_names(taught, new, tmp_path):
    table = read(vc.label(new, taught, tmp_path / "out.csv", labeling="imported", segments=new / "truth.csv").path)
    truth = read(new / "truth.csv")
    assert table[["file", "onset_s", "offset_s"]].equals(truth[["file", "onset_s", "offset_s"]])
    assert (table["label"] == truth["label"])[truth["label"] != ""].mean() > 0.93
    noises = table[truth["label"] == ""]
    assert (noises["label"] != "").all()
    assert noises["unfamiliar"].mean() > 0.5 > 0.1 > table["unfamiliar"].mean()
    assert [path.name for path in tmp_path.iterdir()] == ["out.csv"]


def test_new_recordings_are_segmented_and_bad_ones_listed(taught, new, expected, tmp_path):
    assert len(read(expected)) == pytest.approx(len(read(new / "truth.csv")), rel=0.05)
    (tmp_path / "empty.wav").touch()
    result = vc.label([new, tmp_path / "empty.wav"], taught, tmp_path / "out.csv", labeling="imported")
    assert (result.recordings, result.segments) == (8, len(read(expected)))
    assert "empty.wav" in result.notes[-1]


def interrupt_after(recordings):
    def progress(step, done, total):
        if step == "Labelling recordings" and done == recordings:
            raise KeyboardInterrupt

    return progress


def test_an_interrupted_run_goes_on_without_redoing_recordings(taught, new, expected, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        vc.label(new, taught, tmp_path / "out.csv", labeling="imported", progress=interrupt_after(3))
    assert not (tmp_path / "out.csv").exists()
    result = vc.label(new, taught, tmp_path / "out.csv", labeling="imported")
    assert result.notes == ["Kept 3 recordings from an interrupted run."]
    assert result.path.read_bytes() == expected.read_bytes()


def test_an_interrupted_run_of_other_labels_is_not_mixed_in(taught, new, expected, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        vc.label(new, taught, tmp_path / "out.csv", labeling="auto", progress=interrupt_after(3))
    assert vc.label(new, taught, tmp_path / "out.csv", labeling="imported").path.read_bytes() == expected.read_bytes()


def test_a_process_per_core_gives_the_same_table(taught, new, expected, tmp_path, monkeypatch):
    monkeypatch.setattr("napari_vocalclust.workflow.label.WORTH_PROCESSES", 0)
    assert vc.label(new, taught, tmp_path / "out.csv", labeling="imported").path.read_bytes() == expected.read_bytes()


def test_a_killed_job_leaves_no_process_behind():
    code = """
import time
from napari_vocalclust.workflow.batch import on_cores
for _ in on_cores(lambda shared, task: time.sleep(task), None, [0, 60, 60], parallel=True):
    print(flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as job:
        job.stdout.readline()
        job.kill()
        assert job.communicate(timeout=30)[0] == b""  # the pipe closes only when every process has let go of it


def test_a_cluster_that_loses_a_worker_gives_the_same_table(taught, new, expected, tmp_path):
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        killed = []

        def kill_a_worker(step, done, total):
            if step == "Labelling recordings" and done == 1:
                killed.append(psutil.Process(cluster.workers[0].pid))
                killed[0].kill()

        options = {"labeling": "imported", "scheduler": cluster.scheduler_address, "progress": kill_a_worker}
        result = vc.label(new, taught, tmp_path / "out.csv", **options)
    assert killed
    assert result.path.read_bytes() == expected.read_bytes()


def test_a_job_that_finishes_nothing_leaves_nothing(taught, new, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        vc.label(new, taught, tmp_path / "out.csv", progress=interrupt_after(0))
    assert not list(tmp_path.iterdir())


def test_a_labeling_without_labels_is_refused(project, new, tmp_path):
    project.new_labeling("blank")
    with pytest.raises(vc.VocalclustError, match="no labels to learn from"):
        vc.label(new, project.path, tmp_path / "out.csv")


@pytest.fixture
def partly_taught(taught, tmp_path):
    """The labeling "me" has never seen the type e, and rejects the type d."""
    with vc.Project.open(taught) as project:
        project.save_copy(tmp_path / "p.vocalclust")
    with vc.Project.open(tmp_path / "p.vocalclust") as project:
        me = project.new_labeling("me", copy_of="imported")
        me.reject(me.ids_in("d"))
        me.dissolve("e")
    return project.path


def test_a_new_type_is_written_and_noise_can_be_looked_at(partly_taught, new, expected, tmp_path):
    result = vc.label(new, partly_taught, tmp_path / "out.csv")
    table, everything = read(result.path), read(expected)
    novel = everything.query("label == 'e' and not unfamiliar").merge(table, "left", ["file", "onset_s"])
    assert novel["unfamiliar_y"].tolist() == [True] * len(novel)
    assert (table["label"] != "").all()
    noise = read(tmp_path / "out.noise.csv")
    assert len(table) + len(noise) == len(everything)
    assert not noise["unfamiliar"].any()
    assert "out.noise.csv" in result.notes[0]
    vc.label(new, partly_taught, tmp_path / "out.csv", labeling="imported", overwrite=True)
    assert not (tmp_path / "out.noise.csv").exists()


def test_every_given_boundary_gets_a_row(partly_taught, new, tmp_path):
    table = read(vc.label(new, partly_taught, tmp_path / "out.csv", segments=new / "truth.csv").path)
    truth = read(new / "truth.csv")
    assert table[["file", "onset_s"]].equals(truth[["file", "onset_s"]])
    assert set(table["tags"][table["label"] == ""]) == {"noise"}
    assert (table["label"] != "")[truth["label"] != "d"].all()


def test_a_withheld_type_of_a_real_finch_is_not_taken_for_noise(shared, tmp_path):
    folder = shared / "data" / "songs" / "zf_G402"
    files = sorted(folder.glob("*.flac"))
    with vc.Project.open(vc.run(files[::2], tmp_path / "p", segments=folder / "annotations.csv").path) as project:
        me = project.labeling("imported")
        me.dissolve("i")
        me.reject(draw_segment(me, 0, 0, 3000))
    result = vc.label(files[1::2], project.path, tmp_path / "out.csv", segments=folder / "annotations.csv")
    truth = read(folder / "annotations.csv").query(
        "file in @names", local_dict={"names": [f.name for f in files[1::2]]}
    )
    assert (read(result.path)["label"] != "").sum() >= len(truth) - 3


def test_it_learns_from_a_persons_labels_and_says_whose(taught, new, expected, tmp_path):
    result = vc.label(new, taught, tmp_path / "out.csv")
    assert result.path.read_bytes() == expected.read_bytes()
    assert "'imported'" in str(result)


def test_copies_dangling_links_and_empty_recordings_are_named(taught, new, tmp_path):
    for name in ("a.wav", "b.wav"):
        shutil.copy(new / "synthetic_01.wav", tmp_path / name)
    (tmp_path / "gone.wav").symlink_to(tmp_path / "nowhere.wav")
    soundfile.write(tmp_path / "quiet.wav", np.random.default_rng(0).normal(0, 0.001, 64_000), 32_000)
    result = vc.label(tmp_path, taught, tmp_path / "out.csv")
    assert set(read(result.path)["file"]) == {"a.wav"}
    assert all(name in " ".join(result.notes) for name in ("b.wav: it is a copy", "gone.wav", "quiet.wav: no vocal"))


@pytest.mark.parametrize(
    ("stored", "asked", "used"), [("cpu", [], "cpu"), ("auto", ["--device", "cpu"], "cpu"), ("mps", [], "auto")]
)
def test_the_device_is_the_one_asked_for_or_the_projects_if_there_is_one(
    new, tmp_path, monkeypatch, stored, asked, used
):
    path = vc.run(new / "synthetic_01.wav", tmp_path / "p", device=stored).path
    devices, kind = set(), KINDS["shape"]
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: False)
    spy = kind._replace(describe=lambda *given: devices.add(given[1].device) or kind.describe(*given))
    monkeypatch.setitem(KINDS, "shape", spy)
    assert (
        main(["label", str(new / "synthetic_02.wav"), "--from", str(path), "-o", str(tmp_path / "o.csv"), *asked]) == 0
    )
    assert devices == {used}


def test_clustering_again_does_not_displace_a_persons_labels(partly_taught, new, tmp_path):
    with vc.Project.open(partly_taught) as project:
        recluster(project.path, "me", project.run.settings).store(project)
    assert vc.label(new / "synthetic_01.wav", partly_taught, tmp_path / "out.csv").labeling == "me"
