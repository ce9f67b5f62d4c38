"""Ctrl+C and SIGTERM stop a job before its output changes or after it has changed, never halfway."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

SIGNALS = (signal.SIGINT, signal.SIGTERM)


@dataclass
class Stopper:
    """A command's handler of both signals."""

    asked: bool = False
    too_late: bool = False

    def __call__(self, number: int, frame: object) -> None:
        if not self.too_late:
            self.asked = True
            raise KeyboardInterrupt


_stopper: ContextVar[Stopper | None] = ContextVar("stopper", default=None)


@contextmanager
def stopped_by(stopper: Stopper, afterwards: Any = None) -> Iterator[None]:
    """Run a command. The signals then get the handler `afterwards`, or else those that they had."""
    with ExitStack() as stack:
        stack.callback(_stopper.reset, _stopper.set(stopper))
        stack.enter_context(_handled(dict.fromkeys(SIGNALS, stopper), afterwards))
        yield


@contextmanager
def held() -> Iterator[None]:
    """A signal that comes during the block is delivered after it."""
    waiting: list[int] = []
    try:
        with _handled(dict.fromkeys(SIGNALS, lambda number, frame: waiting.append(number))):
            yield
    finally:
        for number in dict.fromkeys(waiting):
            signal.raise_signal(number)


@contextmanager
def last_step() -> Iterator[None]:
    """The block that changes the output. It is `held`, and once it has succeeded a command runs to its end."""
    stopper = _stopper.get() or Stopper()
    if stopper.asked:  # a library swallowed the interrupt, perhaps with a part of its work
        raise KeyboardInterrupt
    with held():
        yield
        stopper.too_late = True


@contextmanager
def as_usual() -> Iterator[None]:
    """Python's own handling, for a window, which saves many times and must still be stoppable."""
    with last_step():
        pass
    with _handled({signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}):
        yield


@contextmanager
def _handled(handlers: dict[signal.Signals, Any], afterwards: Any = None) -> Iterator[None]:
    """Only the main thread gets signals. One that is ignored, or handled outside Python, is left as it is."""
    with ExitStack() as stack:
        for number, handler in handlers.items():
            before = signal.getsignal(number)
            if threading.current_thread() is threading.main_thread() and before not in (None, signal.SIG_IGN):
                stack.callback(signal.signal, number, afterwards or before)
                signal.signal(number, handler)
        yield
