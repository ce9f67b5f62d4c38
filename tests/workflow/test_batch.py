"""`label` when the processes that work for it are killed."""

import os
import subprocess
import sys

import pytest

import napari_vocalclust as vc

LABEL = "napari_vocalclust.workflow.label"
CLUSTER = """
import sys
from distributed import LocalCluster
options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
    print(cluster.scheduler_address, flush=True)
    sys.stdin.read()
"""


def test_a_killed_local_worker_gives_a_message(bird, analysed_bird, tmp_path, monkeypatch):
    tests = os.getpid()
    monkeypatch.setattr(f"{LABEL}.WORTH_PROCESSES", 0)
    monkeypatch.setattr(f"{LABEL}.label_recording", lambda *_: os.getpid() == tests or os._exit(9))
    with pytest.raises(vc.VocalclustError, match=r"worker process was killed.*same command then goes on"):
        vc.label(bird, analysed_bird, tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("handed_over", [2, 2000])
def test_a_killed_scheduler_gives_a_message_and_the_job_goes_on(
    bird, analysed_bird, tmp_path, monkeypatch, handed_over
):
    monkeypatch.setattr("napari_vocalclust.workflow.batch.WAITING_ON_CLUSTER", handed_over)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", CLUSTER], text=True, **pipes) as cluster:

        def kill(step, done, total):
            if step == "Labelling recordings" and done == 1:
                cluster.kill()
                cluster.wait()

        address = cluster.stdout.readline().strip()
        with pytest.raises(vc.VocalclustError, match=r"scheduler .* was lost.*same command then goes on"):
            vc.label(bird, analysed_bird, tmp_path / "out.csv", scheduler=address, progress=kill)
    result = vc.label(bird, analysed_bird, tmp_path / "out.csv")
    assert (result.recordings, result.notes[0]) == (6, "Kept 1 recording from an interrupted run.")
