"""What the commands print: progress, tables and notes, on streams that may fail."""

import errno
import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Any

from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.common.progress import Progress

if TYPE_CHECKING:
    import pandas as pd

READER_LEFT = (errno.EPIPE, errno.EINVAL)
"""The second is how Windows says it."""


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """One bar with the time left; in a log, one line for each step."""
    from tqdm import tqdm

    class Bar(tqdm):
        _lock = RLock()  # tqdm's own would start a process

    bar = Bar(leave=False, disable=None, bar_format="{desc}")
    current = None

    def show(step: str, done: int, total: int) -> None:
        nonlocal current
        if step != current:
            current = step
            if bar.disable:
                print(f"{step}...", file=sys.stderr)
            bar.bar_format = "{desc} {percentage:3.0f}%|{bar}| {remaining} left" if total else "{desc}..."
            bar.desc = step
            bar.reset(total)
        bar.update(done - bar.n)

    with bar:
        yield show


def quoted(path: Path) -> str:
    """For a command that the user may paste. Double quotes suit both of Windows' shells."""
    if sys.platform == "win32":
        return str(path) if re.fullmatch(r"[\w.:\\/-]+", str(path)) else f'"{path}"'
    return shlex.quote(str(path))


def show_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(note, file=sys.stderr)


def show_table(table: pd.DataFrame) -> None:
    blank = {"": "(none)"}
    print(table.rename(index=blank, columns=blank).to_string(float_format="{:.3g}".format, na_rep="-"))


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
    """Each text goes out at once, with escapes for what a stream cannot hold. A closed pipe stops no work."""
    output, errors = (stream and _Forgiving(stream) for stream in (sys.stdout, sys.stderr))
    with redirect_stdout(output), redirect_stderr(errors):
        yield
