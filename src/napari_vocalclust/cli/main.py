"""`vocalclust`: parse the arguments, run one command, and turn errors into messages."""

import argparse
import errno
import gc
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

from napari_vocalclust.cli import evaluating, exchanging, running, viewing
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.common.interrupts import Stopper, stopped_by

INTERRUPTED = 130
OBJECTS_BETWEEN_COLLECTIONS = 200_000

READER_LEFT = (errno.EPIPE, errno.EINVAL)
"""The second is how Windows says it."""


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="vocalclust", description="Sort animal vocalizations into types. New here? Try: vocalclust demo"
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (viewing, running, exchanging, evaluating):
        module.add_commands(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    return _command(arguments)


def process() -> int:
    """`main` as a whole process. Searching the libraries' objects for garbage would be a fifth of a short run."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        return _command(None, signal.SIG_IGN)  # a signal while Python shuts down must not change the exit status
    finally:
        gc.freeze()


def _command(arguments: Sequence[str] | None, afterwards: signal.Handlers | None = None) -> int:
    stopper, saved = Stopper(), False
    with forgiving_streams(), stopped_by(stopper, afterwards):
        try:
            try:
                parsed = parser().parse_args(arguments)
                parsed.handler(parsed)
            finally:
                saved, stopper.too_late = stopper.too_late, True
        except VocalclustError as error:
            print(f"Error: {error}", file=sys.stderr)
            return 1
        except BaseException as error:
            if not (stopper.asked or isinstance(error, KeyboardInterrupt)):  # libraries may turn it into another error
                raise
            print("Stopped." if saved else "Stopped. Nothing was lost.", file=sys.stderr)
            return INTERRUPTED
    return 0


class _Forgiving:
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        encoding = getattr(self._stream, "encoding", None) or "utf-8"
        try:
            self._stream.write(str.encode(text, encoding, "backslashreplace").decode(encoding))
            self._stream.flush()
        except OSError as error:
            nowhere = os.open(os.devnull, os.O_WRONLY)
            os.dup2(nowhere, self._stream.fileno())  # or Python's own flush at exit would fail too
            os.close(nowhere)
            if error.errno not in READER_LEFT:
                raise VocalclustError(f"Could not print the results: {error.strerror}.") from error
        return len(text)


@contextmanager
def forgiving_streams() -> Iterator[None]:
    output, errors = (stream and _Forgiving(stream) for stream in (sys.stdout, sys.stderr))
    with redirect_stdout(output), redirect_stderr(errors):
        yield
