"""Writing a file, or a folder of files, so that it is either whole or absent, even after a power cut."""

import errno
import os
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.common.interrupts import held, last_step

SYNCED_AT_ONCE = 32
"""A disk serves many waiting files with one flush."""


def refuse_existing(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise VocalclustError(f"{path} already exists. Choose another name, or pass --overwrite to replace it.")


def check_replaceable(path: Path, overwrite: bool) -> None:
    """Renaming a file to its own name changes nothing, but Windows refuses it while a program has the file open."""
    if path.is_dir():
        raise VocalclustError(f"{path} already exists, and is a folder. Choose another name.")
    refuse_existing(path, overwrite)
    if path.exists():
        with replacing(path):
            path.replace(path)


def check_writable(path: Path, overwrite: bool) -> None:
    """Fail now, not after long work, if `path` could not be written."""
    with held(), _beside(path, overwrite) as partial:
        partial.touch()


@contextmanager
def written_whole(path: Path, *, overwrite: bool) -> Iterator[Path]:
    """Yield a temporary path with the same suffix; it replaces `path` only if the block succeeds."""
    with _beside(path, overwrite) as partial:
        yield partial
        sync_file(partial)
        sync_folder(path.parent)
        refuse_existing(path, overwrite)
        with last_step(), replacing(path):
            partial.replace(path)
            sync_folder(path.parent)


@contextmanager
def replacing(path: Path) -> Iterator[None]:
    """Around a rename that takes `path` away."""
    try:
        yield
    except PermissionError as error:
        raise VocalclustError(
            f"{path} cannot be replaced: another program has it open, or it is read-only. "
            "Close it there, or choose another name."
        ) from error


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Around all the work on a file or a folder."""
    try:
        yield
    except OSError as error:
        raise VocalclustError(
            f"Could not write {path}: {error.strerror or error}. "
            "Check that the disk has room and that the folder is not read-only."
        ) from error


def partial_in(folder: Path, suffix: str = "") -> Path:
    return folder / f".partial-{uuid.uuid4().hex[:12]}{suffix}"


def make_folder(folder: Path) -> None:
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    for path in missing:
        sync_folder(path.parent)


def sync_file(path: Path) -> None:
    """On macOS the data may stay in the drive's own cache until the next `sync_folder`."""
    with path.open("r+b") as file:
        try:
            os.fsync(file.fileno())
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):
                raise


def sync_folder(folder: Path) -> None:
    """Put the names in a folder on the disk. Windows and some network drives have no way to."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
            if sys.platform == "darwin":
                import fcntl

                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        finally:
            os.close(descriptor)


@contextmanager
def _beside(path: Path, overwrite: bool) -> Iterator[Path]:
    partial = partial_in(path.parent, path.suffix)
    try:
        with writing(path):
            check_replaceable(path, overwrite)
            make_folder(path.parent)
            yield partial
    finally:
        with held(), suppress(OSError):
            partial.unlink()


def write_folder(
    folder: Path, files: Iterable[tuple[str, bytes]], overwrite: bool, outdated: Sequence[Path] = ()
) -> list[Path]:
    """Other files in the folder stay, except the `outdated`, which count as being overwritten."""
    with writing(folder):
        is_new = not folder.exists()
        if not is_new and not folder.is_dir():
            raise VocalclustError(f"{folder} is a file, and a folder is to be written there. Choose another name.")
        for path in outdated:
            check_replaceable(path, overwrite)
        stage = partial_in(folder.parent if is_new else folder)
        names = []
        try:
            make_folder(stage)
            for name, data in files:
                check_replaceable(folder / name, overwrite)
                (stage / name).parent.mkdir(parents=True, exist_ok=True)
                with (stage / name).open("xb") as file:
                    file.write(data)
                names.append(name)
            with held(), ThreadPoolExecutor(SYNCED_AT_ONCE) as pool:
                list(pool.map(sync_file, (stage / name for name in names)))
            _sync_folders(stage, names)
            with last_step():
                if is_new:
                    stage.rename(folder)
                    sync_folder(folder.parent)
                else:
                    _move_in(stage, folder, names, [path.relative_to(folder).as_posix() for path in outdated])
        finally:
            with held():
                shutil.rmtree(stage, ignore_errors=True)
    return [folder / name for name in names]


def _move_in(stage: Path, folder: Path, names: Sequence[str], outdated: Sequence[str]) -> None:
    """Each move is taken back if a later one fails. Until the last, the earlier files wait in a folder of their own."""
    aside = partial_in(folder)
    try:
        with ExitStack() as undo:
            for name in {*outdated, *names}:
                if (folder / name).is_file():
                    with replacing(folder / name):
                        _move(folder / name, aside / name, undo)
            for name in names:
                _move(stage / name, folder / name, undo)
            undo.pop_all()
    except (OSError, VocalclustError) as error:
        if aside.exists():
            raise VocalclustError(
                f"Could not write {folder}, nor undo the attempt ({error}). Some of its earlier files are in {aside}."
            ) from error
        raise
    for emptied in {(folder / name).parent for name in outdated}:
        with suppress(OSError):
            emptied.rmdir()
    _sync_folders(folder, [*outdated, *names])
    shutil.rmtree(aside, ignore_errors=True)


def _move(source: Path, target: Path, undo: ExitStack) -> None:
    if not target.parent.exists():
        for parent in reversed(target.parents):
            if not parent.exists():
                parent.mkdir()
                undo.callback(parent.rmdir)
    undo.callback(source.rename(target).rename, source)


def _sync_folders(folder: Path, names: Iterable[str]) -> None:
    for parent in {parent for name in names for parent in Path(name).parents}:
        sync_folder(folder / parent)
