"""Writing many files into a folder, all of them or none."""

import shutil
import uuid
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.files import refuse_existing


def write_folder(
    folder: Path, files: Iterable[tuple[str, bytes]], overwrite: bool, outdated: Sequence[Path] = ()
) -> list[Path]:
    """Other files in the folder stay, except the `outdated`, which count as being overwritten."""
    if folder.exists() and not folder.is_dir():
        raise VocalclustError(f"{folder} is a file, and this format writes a folder. Choose another name.")
    for path in outdated:
        refuse_existing(path, overwrite)
    is_new = not folder.exists()
    stage = (folder.parent if is_new else folder) / f".partial-{uuid.uuid4().hex[:12]}"
    names = []
    try:
        (stage / "new").mkdir(parents=True)
        for name, data in files:
            refuse_existing(folder / name, overwrite)
            staged = stage / "new" / name
            staged.parent.mkdir(parents=True, exist_ok=True)
            with staged.open("xb") as file:
                file.write(data)
            names.append(name)
        if is_new:
            (stage / "new").rename(folder)
        else:
            _move_in(stage, folder, names, outdated)
    except OSError as error:
        raise VocalclustError(
            f"Could not write into {folder}: {error.strerror or error}. "
            "Check that the disk has room and that the folder is not read-only."
        ) from error
    finally:
        shutil.rmtree(stage, ignore_errors=True)
    for emptied in {path.parent for path in outdated}:
        with suppress(OSError):
            emptied.rmdir()
    return [folder / name for name in names]


def _move_in(stage: Path, folder: Path, names: Sequence[str], outdated: Sequence[Path]) -> None:
    """Each move is taken back if a later one fails."""
    with ExitStack() as undo:
        for number, old in enumerate({*outdated, *(folder / name for name in names)}):
            if old.is_file():
                undo.callback(old.rename(stage / str(number)).rename, old)
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            undo.callback((stage / "new" / name).rename(folder / name).unlink)
        undo.pop_all()
