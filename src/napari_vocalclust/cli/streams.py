"""Printing that cannot fail a command: not on a character that the stream lacks, nor when `| head` stops reading."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

from napari_vocalclust.errors import VocalclustError

READER_LEFT = (errno.EPIPE, errno.EINVAL)
"""The second is how Windows says it."""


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
