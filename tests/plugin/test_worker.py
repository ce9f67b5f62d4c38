import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest
from napari.components import ViewerModel

import napari_vocalclust as vc
from napari_vocalclust.audio.finding import open_recordings
from napari_vocalclust.plugin.controller import Controller
from napari_vocalclust.plugin.jobs import Jobs
from napari_vocalclust.plugin.messages import Messages
from napari_vocalclust.workflow.boundaries import draw_segment


def test_one_worker_serves_jobs_reports_errors_and_is_replaced_when_it_dies(bird, tmp_path):
    messages, results, steps = Messages(), [], []
    jobs = Jobs(messages)
    jobs.changed.connect(lambda: steps.append(jobs.progress.step))
    jobs.run("Opening", open_recordings, [tmp_path / "absent"], then=results.append)
    jobs.run("Opening", open_recordings, [bird], then=results.append)
    process = jobs.worker.start()
    jobs.wait()
    assert "does not exist" in messages.last
    assert len(results[0][0]) == 6 and "Checking recordings" in steps
    jobs.run("A bug", open_recordings, None, then=results.append)
    with pytest.raises(RuntimeError, match="TypeError"):
        jobs.wait()
    assert jobs.worker.start() is process

    jobs.run("Running", vc.run, bird, tmp_path / "a.vocalclust", then=results.append)
    process.kill()
    jobs.wait()
    assert "background process ended" in messages.last
    jobs.run("Running", vc.run, bird, tmp_path / "a.vocalclust", then=results.append)
    second = jobs.worker.start()
    jobs.cancel()
    assert second is not process and second.poll() is not None
    assert len(results) == 1 and not list(tmp_path.glob("*.vocalclust"))


def test_work_in_this_process_can_be_cancelled():
    jobs = Jobs(Messages())
    jobs.held_up.connect(jobs.cancel_here)
    with pytest.raises(vc.VocalclustError, match="Cancelled"), jobs.here() as progress:
        progress("Exporting", 0, 9)


def test_silent_work_in_a_thread_still_gives_the_window_its_turns_and_can_be_cancelled():
    jobs, had_turn = Jobs(Messages()), threading.Event()
    jobs.held_up.connect(lambda progress: had_turn.set())
    assert jobs.wait_for("Importing", lambda progress: had_turn.wait(60))

    def endless(progress):
        while True:
            progress("Exporting", 0, 9)

    jobs.held_up.connect(jobs.cancel_here)
    with pytest.raises(vc.VocalclustError, match="Cancelled"):
        jobs.wait_for("Exporting", endless)


def test_the_worker_needs_no_main_guard_and_ends_with_a_parent_that_crashes(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import os\nfrom napari_vocalclust.common.worker import Worker\n"
        "print(Worker(int).start().pid, flush=True)\nos._exit(0)\n"
    )
    [pid] = subprocess.run([sys.executable, script], stdout=subprocess.PIPE, check=True).stdout.split()
    deadline = time.monotonic() + 120
    with pytest.raises(psutil.NoSuchProcess):
        while time.monotonic() < deadline:
            if psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE:
                raise psutil.NoSuchProcess(int(pid))
            time.sleep(0.1)


def test_cancel_leaves_no_drawn_segment_without_a_point(project_path):
    controller = Controller(ViewerModel())
    controller.do(controller.files.open, project_path)
    controller.do(controller.files.cluster)
    draw_segment(controller.session.labeling, 0, 100, 2000)
    controller.session.jobs.cancel()
    controller.session.jobs.wait()
    assert np.isfinite(controller.session.points[controller.session.labeling.ids()]).all()
    controller.close()
