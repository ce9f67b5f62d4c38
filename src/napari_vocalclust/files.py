"""Writing a file so that it is either whole or absent."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from napari_vocalclust.errors import VocalclustError


def refuse_existing(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise VocalclustError(f"{path} already exists. Choose another name, or pass --overwrite to replace it.")


def check_writable(path: Path, overwrite: bool) -> None:
    """Fail now, not after long work, if `path` could not be written."""
    with _beside(path, overwrite) as partial:
        partial.touch()


@contextmanager
def written_whole(path: Path, *, overwrite: bool) -> Iterator[Path]:
    """Yield a temporary path with the same suffix; it replaces `path` only if the block succeeds."""
    with _beside(path, overwrite) as partial:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        refuse_existing(path, overwrite)
        partial.replace(path)


@contextmanager
def _beside(path: Path, overwrite: bool) -> Iterator[Path]:
    partial = path.parent / f".partial-{uuid.uuid4().hex[:12]}{path.suffix}"
    try:
        refuse_existing(path, overwrite)
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
    except OSError as error:
        raise VocalclustError(
            f"Could not write {path}: {error.strerror or error}. "
            "Check that the disk has room and that the folder is not read-only."
        ) from error
    finally:
        with suppress(OSError):
            partial.unlink()
