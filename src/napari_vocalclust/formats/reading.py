"""Reading annotation files of any format, with no audio at hand."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from napari_vocalclust.audio.finding import files_under, relative_names
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.formats.annotations import FREQUENCIES, OURS, Annotations, annotations_of
from napari_vocalclust.formats.names import NameIndex, recording_names
from napari_vocalclust.formats.registry import READ_SUFFIXES, reader_for
from napari_vocalclust.wording import listed

_LABEL_FOLDER = re.compile("annot|label|selection|textgrid", re.IGNORECASE)

Source = Path | str | Sequence[Path]
"""An annotation file, a folder of them, or a list such as `find_annotations` gives."""


def is_annotation(path: Path | str) -> bool:
    """Judged by the suffix and the file's beginning; never an error."""
    path = Path(path)
    with suppress(VocalclustError):
        return _may_be_annotation(path) and path.is_file() and reader_for(path).recognises(path)
    return False


def _may_be_annotation(path: Path) -> bool:
    return path.name.lower().endswith(READ_SUFFIXES) and not path.name.startswith(("._", ".partial-", "~$"))


def read_file(path: Path, label_column: str | None = None) -> Annotations:
    return reader_for(path).read(path, label_column)


def annotation_files(source: Source) -> tuple[list[Path], list[Path]]:
    """The files to read, and those in a folder that have an annotation's suffix but not its contents."""
    if not isinstance(source, Path | str):
        return [Path(os.path.abspath(path)) for path in source], []
    source = Path(os.path.abspath(source))
    if not source.exists():
        raise VocalclustError(f"{source} does not exist. Check the spelling.")
    if not source.is_dir():
        return [source], []
    recognised = {path: is_annotation(path) for path in files_under(source) if _may_be_annotation(path)}
    # WhisperSeg writes both, and trains on the JSON.
    files = [
        p
        for p, yes in recognised.items()
        if yes and not (p.suffix == ".csv" and recognised.get(p.with_suffix(".json")))
    ]
    if not files:
        raise VocalclustError(f"{source} holds no annotation files. These are read: {', '.join(READ_SUFFIXES)}.")
    return files, [path for path, yes in recognised.items() if not yes]


def read_annotations(path: Path | str, label_column: str | None = None) -> Annotations:
    """A file's rows, or those of all the files in a folder. `label_column` also picks a TextGrid's tier."""
    parts = [read_file(file, label_column) for file in annotation_files(path)[0]]
    if counted_in_samples := [part.path for part in parts if part.in_samples]:
        raise VocalclustError(
            f"{counted_in_samples[0]} gives times as sample numbers, which mean nothing without the recordings. "
            "Import it into a project first."
        )
    folder = Path(os.path.abspath(path))
    if not folder.is_dir():
        return parts[0]
    tables = []
    for part in parts:
        relative = part.path.relative_to(folder)
        own = recording_names(relative.as_posix())[-1]
        tables.append(part.table.replace({"file": {"": own}}))
    return Annotations(join_tables(tables), merged_notes(parts), folder)


def join_tables(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One table with every file's columns, numbered afresh."""
    table = pd.concat(tables or [annotations_of(Path(), {"onset_s": [], "offset_s": []}).table], ignore_index=True)
    first = OURS + [name for name in FREQUENCIES if name in table]
    others = list(table.columns.drop(first))
    return table[first + others].fillna(dict.fromkeys(others, "")) if len(tables) > 1 else table[first + others]


def merged_notes(parts: Sequence[Annotations]) -> list[str]:
    """A note that many files share is given once."""
    files: dict[str, list[str]] = {}
    for part in parts:
        for note in part.notes:
            files.setdefault(note.removeprefix(f"{part.path.name}: "), []).append(part.path.name)
    return [f"{listed(names, 3)}: {note}" for note, names in files.items()]


def name_index(paths: Sequence[Path]) -> NameIndex:
    return NameIndex([str(path) for path in paths], relative_names(paths))


def find_annotations(recordings: Sequence[Recording]) -> list[Path]:
    """The files that annotate these recordings: beside them, in their common folder, or in its "labels" folder."""
    paths = [recording.path for recording in recordings]
    index, folders = name_index(paths), {path.parent for path in paths}
    for root in [paths[0].parents[min(index.shown[0].count("/"), len(paths[0].parents) - 1)]] if paths else []:
        folders |= {root, *(path for path in root.glob("*") if _LABEL_FOLDER.search(path.name))}
    found = []
    for path in sorted(path for folder in folders for path in folder.glob("*") if is_annotation(path)):
        with suppress(VocalclustError):
            named_after_one = any(index.find(name, path) for name in recording_names(str(path)))
            if named_after_one or any(index.find(name, path) for name in set(read_file(path).table["file"])):
                found.append(path)
    return found
