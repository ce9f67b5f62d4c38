"""Writing many files into a folder, all of them or none."""

import shutil
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.files import (
    check_replaceable,
    make_folder,
    partial_in,
    replacing,
    sync_file,
    sync_folder,
    writing,
)
from napari_vocalclust.interrupts import held, last_step

SYNCED_AT_ONCE = 32
"""A disk serves many waiting files with one flush."""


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
