"""The queue of jobs for the worker process, with their progress, and the jobs that only a window needs."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from psygnal import Signal

from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.common.progress import Progress
from napari_vocalclust.common.worker import Raised, Returned, Worker, Working
from napari_vocalclust.findings.describe import Findings, describe
from napari_vocalclust.plugin.messages import Messages
from napari_vocalclust.project.dataset import Dataset
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.project import Project
from napari_vocalclust.workflow.compare import Comparison, compare
from napari_vocalclust.workflow.export import Exported, export
from napari_vocalclust.workflow.study import study

SECONDS_TO_ESTIMATE = 1.0
TURN_S = 0.03


class _Job(NamedTuple):
    title: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    then: Callable[[Any], object]


class Jobs:
    changed = Signal()
    cancelled = Signal()
    held_up = Signal(object)
    """With the `Working` of work done `here`, and with None when it ends."""

    def __init__(self, messages: Messages) -> None:
        self.worker = Worker(partial(import_module, "napari_vocalclust.workflow.rerun"))
        self.progress = Working("", 0, 0)
        self._messages = messages
        self._queue: deque[_Job] = deque()
        self._step_began = 0.0
        self._is_here = self._cancelled_here = False
        self.can_cancel_here = True

    @property
    def busy(self) -> bool:
        return bool(self._queue)

    @property
    def is_held(self) -> bool:
        """Whether work is being done `here`. Timers still fire meanwhile."""
        return self._is_here

    @property
    def seconds_left(self) -> float | None:
        """For the present step, once its pace is known."""
        _, done, total = self.progress
        spent = time.monotonic() - self._step_began
        return spent * (total - done) / done if done and total and spent > SECONDS_TO_ESTIMATE else None

    def run(
        self, title: str, function: Callable[..., Any], /, *args: Any, then: Callable[[Any], object], **kwargs: Any
    ) -> None:
        """Call `function(*args, **kwargs, progress=...)` in the worker, and `then` here with what it returns."""
        self._queue.append(_Job(title, function, args, kwargs, then))
        if len(self._queue) == 1:
            self._start_next()

    @contextmanager
    def here(self, *, can_cancel: bool = True) -> Iterator[Progress]:
        """Progress and cancelling for work that needs the open project, and so cannot go to the worker."""

        def progress(step: str, done: int, total: int) -> None:
            self._advance(Working(step, done, total))
            self.held_up.emit(self.progress)
            self._stop_if_cancelled()

        self._is_here, self._cancelled_here, self.can_cancel_here = True, False, can_cancel
        try:
            yield progress
        finally:
            self._is_here = False
            self.held_up.emit(None)

    def wait_for[T](self, title: str, work: Callable[[Progress], T], *, can_cancel: bool = True) -> T:
        """Like `here`, but in a thread, so that the window lives however seldom the work reports.

        The work must send no signal. If it edits, call this in a transaction, which holds them back.
        """
        latest = Working(title, 0, 0)

        def report(step: str, done: int, total: int) -> None:
            nonlocal latest
            latest = Working(step, done, total)
            self._stop_if_cancelled()

        with self.here(can_cancel=can_cancel), ThreadPoolExecutor(1) as thread:
            future = thread.submit(work, report)
            while not wait([future], TURN_S).done:
                self._advance(latest)
                self.held_up.emit(latest)
            return future.result()

    def _stop_if_cancelled(self) -> None:
        if self._cancelled_here and self.can_cancel_here:
            raise VocalclustError("Cancelled. Nothing was changed.")

    def cancel_here(self) -> None:
        self._cancelled_here = True

    def is_queued(self, *functions: Callable[..., Any]) -> bool:
        return any(job.function in functions for job in self._queue)

    def forget(self, function: Callable[..., Any]) -> None:
        """Drop its jobs that have not begun."""
        self._queue = deque(job for place, job in enumerate(self._queue) if not place or job.function is not function)

    def poll(self, wait_s: float = 0) -> None:
        """Take in the worker's reply. A window calls this from a timer."""
        while self._queue and not self._is_here and (reply := self.worker.reply(wait_s)) is not None:
            if isinstance(reply, Working):
                self._advance(reply)
            else:
                self._finish(reply)

    def wait(self) -> None:
        while self._queue:
            self.poll(0.1)

    def cancel(self) -> None:
        if self._queue:
            self._queue.clear()
            self.worker.stop()
            self.changed.emit()
            self.cancelled.emit()

    def _start_next(self) -> None:
        if self._queue:
            job = self._queue[0]
            self._advance(Working(job.title, 0, 0))
            self.worker.submit(job.function, *job.args, **job.kwargs)
        else:
            self.changed.emit()

    def _advance(self, progress: Working) -> None:
        if progress.step != self.progress.step or progress.done < self.progress.done:
            self._step_began = time.monotonic()
        self.progress = progress
        self.changed.emit()

    def _finish(self, reply: Returned | Raised) -> None:
        job = self._queue.popleft()
        self._start_next()
        with self._messages.reporting():
            if isinstance(reply, Raised):
                raise reply.error
            job.then(reply.value)


JOBS_OF: WeakKeyDictionary[Dataset, Jobs] = WeakKeyDictionary()
"""For each project that a window has open. napari tells a writer nothing of the window."""


def export_patiently(
    labeling: Labeling, output: Path, format: str | None, overwrite: bool, measure: bool = True
) -> Exported:
    """With progress and Cancel in the project's window, if it has one."""
    project = labeling.project
    write = partial(export, labeling, output, format, overwrite, measure)
    if project not in JOBS_OF:
        return write()
    project.save_wanted.emit()
    with project.save_wanted.blocked():
        return JOBS_OF[project].wait_for("Exporting", write)


# The worker imports these, so they cannot stand beside the widgets that start them.


def compare_ticked(
    path: Path, names: Sequence[str], files: Sequence[Path], progress: Progress, **options: Any
) -> Comparison:
    """A failure is a comparison without pairs, so that it replaces the last result on show."""
    try:
        with Project.open(path) as project:
            return compare(*map(project.labeling, names), *files, **options)
    except VocalclustError as error:
        return Comparison([], str(error).splitlines())


def on_labeling(job: Callable[..., Any], path: Path, name: str, progress: Progress) -> Any:
    with Project.open(path) as project:
        return job(project.labeling(name), progress=progress)


def side_by_side_png(path: Path, names: Sequence[str], progress: Progress) -> bytes:
    from napari_vocalclust.reports.figures import embedding_figure, matched_panels, render

    with Project.open(path) as project:
        return render(partial(embedding_figure, matched_panels([project.labeling(name) for name in names])), "png")


def save_report(path: Path, saving: dict[str, Any], progress: Progress, **options: Any) -> list[str]:
    """`saving` holds the arguments of `Page.save`. Returns notes."""
    from napari_vocalclust.reports.contents import report

    with Project.open(path) as project:
        page = report(project, progress=progress, **options)
    page.save(**saving, progress=progress)
    return page.notes


def describe_open(path: Path, name: str, by: str, progress: Progress) -> Findings | str:
    """A failure is its message, so that it replaces the last result on show."""
    try:
        return on_labeling(partial(describe, by=by), path, name, progress)
    except VocalclustError as error:
        return str(error)


def save_findings(path: Path, name: str, by: str, saving: dict[str, Any], progress: Progress) -> None:
    from napari_vocalclust.reports.findings import findings_page

    findings_page(on_labeling(partial(describe, by=by), path, name, progress), progress).save(
        **saving, progress=progress
    )


def save_study(paths: Sequence[Path], saving: dict[str, Any], progress: Progress, **options: Any) -> list[str]:
    from napari_vocalclust.reports.contents import study_page

    page = study_page(study(paths, progress=progress, **options))
    page.save(**saving, progress=progress)
    return page.notes
