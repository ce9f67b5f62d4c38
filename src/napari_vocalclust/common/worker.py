"""A long-lived process for heavy jobs, because a thread inside a library call cannot be stopped.

It is a fresh interpreter that runs this module, so a user's script needs no `__main__` guard. Jobs and results
cross two pipes that only the two processes hold; when the parent ends, its pipe closes and the worker ends too.
"""

import os
import pickle
import queue
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import IO, Any, NamedTuple

from napari_vocalclust.common.errors import VocalclustError

REPORT_EVERY_S = 0.2
"""Each report repaints the window, which without a graphics card takes a core from the job."""
QUIET_END = "ignore:resource_tracker"
"""A worker ends abruptly. Python then frees its libraries' semaphores, and would warn of that."""


class Working(NamedTuple):
    step: str
    done: int
    total: int


class Returned(NamedTuple):
    value: Any


class Raised(NamedTuple):
    error: Exception


Reply = Working | Returned | Raised
_DIED = Raised(VocalclustError("The background process ended, perhaps for lack of memory. Free some, and try again."))


class Worker:
    """Runs one job at a time. A job is an importable function that takes `progress=`."""

    def __init__(self, prepare: Callable[[], object]) -> None:
        """Each new process first calls `prepare`, to load what its jobs will need."""
        self._prepare = prepare
        self._process: subprocess.Popen[bytes] | None = None
        self._reply: queue.SimpleQueue[Reply] = queue.SimpleQueue()

    def start(self) -> subprocess.Popen[bytes]:
        """Start the process if there is none. Calling this early hides the seconds that its imports take."""
        if self._process is None or self._process.poll() is not None:
            self.stop()
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-W", QUIET_END, "-c", f"from {__name__} import serve; serve()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                start_new_session=True,  # Ctrl+C is for the parent
            )
            self._request(self._process, self._prepare)
            threading.Thread(target=_listen, args=(self._process.stdout, self._reply), daemon=True).start()
        return self._process

    def submit(self, job: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
        self._request(self.start(), partial(job, *args, **kwargs))

    def call[T](self, job: Callable[..., T], *args: Any, waiting: Callable[[], object]) -> T:
        """Submit a job and wait for its result. `waiting` is called meanwhile, and may raise to end the job."""
        try:
            self.submit(job, *args)
            reply = None
            while not isinstance(reply, Returned | Raised):
                waiting()
                reply = self.reply(REPORT_EVERY_S)
        except BaseException:
            self.stop()
            raise
        if isinstance(reply, Raised):
            raise reply.error
        return reply.value

    def _request(self, process: subprocess.Popen[bytes], job: Callable[..., object]) -> None:
        """As bytes, since unpickling imports, and only one thread there may do that."""
        with suppress(OSError):  # the listener reports a process that has died
            _send(process.stdin, pickle.dumps(job))

    def reply(self, wait_s: float = 0) -> Reply | None:
        try:
            reply = self._reply.get(timeout=wait_s)
        except queue.Empty:
            return None
        if reply is _DIED:
            self.stop()
        return reply

    def stop(self) -> None:
        """End the process at once, and with it the job. The next job starts another."""
        process, self._process, self._reply = self._process, None, queue.SimpleQueue()
        if process is not None:
            process.kill()
            process.wait()
            if process.stdin is not None:
                with suppress(OSError):
                    process.stdin.close()


def _send(pipe: IO[bytes] | None, message: object) -> None:
    assert pipe is not None
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _listen(pipe: IO[bytes], reply: queue.SimpleQueue[Reply]) -> None:
    with pipe, suppress(EOFError, pickle.UnpicklingError):
        while True:
            reply.put(pickle.load(pipe))
    reply.put(_DIED)


def serve() -> None:
    """The worker's side."""
    # The pipes move to private descriptors, so that a library that prints or reads cannot disturb them.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_take_jobs, args=(requests, jobs), daemon=True).start()
    with suppress(Exception):  # a job will meet the same fault, and report it
        pickle.loads(jobs.get())()
    while True:
        try:
            _send(replies, Returned(pickle.loads(jobs.get())(progress=_Reporter(replies))))
        except VocalclustError as error:
            _send(replies, Raised(error))
        except Exception:  # noqa: BLE001  # raised again in the parent, with this process's traceback
            _send(replies, Raised(RuntimeError(traceback.format_exc())))


def _take_jobs(requests: IO[bytes], jobs: queue.SimpleQueue[bytes]) -> None:
    try:
        while True:
            jobs.put(pickle.load(requests))
    finally:
        os._exit(0)


class _Reporter:
    def __init__(self, replies: IO[bytes]) -> None:
        self._replies, self._step, self._sent = replies, "", 0.0

    def __call__(self, step: str, done: int, total: int) -> None:
        if step != self._step or time.monotonic() - self._sent > REPORT_EVERY_S:
            self._step, self._sent = step, time.monotonic()
            _send(self._replies, Working(step, int(done), int(total)))
