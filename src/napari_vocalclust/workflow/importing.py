"""Bringing labels into a project, from annotation files or from a colleague's copy of the project."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from napari_vocalclust.audio.band import FREQUENCIES
from napari_vocalclust.audio.finding import is_audio, match_recordings
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import AudioError, VocalclustError, counted, listed
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.formats.annotations import REJECTED
from napari_vocalclust.formats.hints import ColumnMapping
from napari_vocalclust.formats.pairing import own_names, written_name
from napari_vocalclust.formats.reading import Located, Source, locate, name_index, read_annotations, read_file
from napari_vocalclust.project.database import SUFFIX
from napari_vocalclust.project.labeling import MANUAL
from napari_vocalclust.project.project import Project
from napari_vocalclust.project.state import GIVEN
from napari_vocalclust.project.table import fill_from_table
from napari_vocalclust.workflow.analysis import NewPoints

IMPORTED = "imported"


@dataclass(frozen=True)
class Imported:
    """What `import_labeling` added."""

    names: list[str]
    """The new labelings."""
    notes: list[str]
    unlabelled: Sequence[Path] = ()
    """Tables in which no column was taken for labels, although one could be."""

    def __str__(self) -> str:
        return f"Imported {', '.join(map(repr, self.names))}." if self.names else "There was nothing new to import."


def import_labeling(
    project: Project,
    source: Source,
    name: str | None = None,
    label_column: str | None = None,
    labeling: str | None = None,
    progress: Progress = silent,
    encoding: str | None = None,
    columns: ColumnMapping | None = None,
) -> Imported:
    """Add annotations to a project as a new labeling with its own boundaries, and change no other.

    Args:
        project: An open project.
        source: An annotation file, a folder or list of them, or another project.
        name: What to call the labeling.
        label_column: The column or tier that holds the labels in an annotation file.
        labeling: Which one to take from another project.
        progress: Called with the step's name, the amount done and the total.
        encoding: Of text files that are not Unicode, such as "cp1252".
        columns: What a table's columns hold, where their names do not say, as in {"start": "t0", "end": "t1"}.
    """
    if isinstance(source, Path | str) and Path(source).suffix.lower() == SUFFIX:
        with Project.open(source) as other, project.transaction():
            return _import_project(project, other, name, labeling, progress)
    if labeling is not None:
        raise VocalclustError("Only a project has labelings to choose from. --label-column picks a column or a tier.")
    progress("Reading annotations", 0, 0)
    located = locate(source, project.recordings, (), label_column, encoding, columns)
    if not len(located.segments):
        located.notes.append("The annotations hold no segments for these recordings.")
    name = project.free_name(IMPORTED) if name is None else name
    notes = add_annotations(project, located, name, progress)
    return Imported([project.labeling(name.strip()).name], located.notes + notes, located.unlabelled)


def add_annotations(
    project: Project, located: Located, name: str, progress: Progress, checked: Sequence[int] = ()
) -> list[str]:
    """As a new labeling, with the rows that they turn down as rejected. Returns notes."""
    with project.transaction():
        ids = project.add_segments(located.segments.followed_by(located.rejected), GIVEN)
        table = pd.concat([located.table, located.rejected_table], ignore_index=True)
        given = table.reindex(columns=FREQUENCIES).to_numpy(float)
        if np.array_equal(project.all_segments.band[ids], given, equal_nan=True):  # or the rows keep their own
            table = table.drop(columns=FREQUENCIES, errors="ignore")
        with project.building(name, MANUAL, ids) as new:
            fill_from_table(new, ids, table, project.labelings[1:])
            if len(located.rejected):
                new.reject(ids[len(located.segments) :])
            if checked:
                new.mark_checked(checked)
        return _place_new(project, ids, progress)


def _place_new(project: Project, ids: Array, progress: Progress) -> list[str]:
    new = ids[np.isnan(project.results.points[ids, 0])]
    try:
        if len(new) and project.run.id:
            NewPoints.of(project, new, progress).store(project)
    except AudioError as error:
        return [f"New segments get their points in the embedding when their recordings can be read. {error}."]
    return []


def _import_project(
    project: Project, other: Project, name: str | None, only: str | None, progress: Progress
) -> Imported:
    """Without `only`, every labeling that the project lacks; with just a `name`, the one edited last."""
    places = match_recordings(project.recordings, other.recordings)
    if (places < 0).all():
        raise VocalclustError(
            f"{other.path.name} shares no recording with {project.path.name}: the sound or the channel differs. "
            "Export its labels as CSV and import that, to match the recordings by name."
        )
    chosen = other.labeling_names if name is None and only is None else [other.labeling(only).name]
    names, notes = [], []
    for source in map(other.labeling, chosen):
        free = source.name if source.name not in project.labeling_names else f"{source.name} ({other.path.stem})"
        here, is_new = project.bring(source, places, project.free_name(free) if name is None else name, name is None)
        if not is_new:
            notes.append(f"{source.name!r} is here already" + f", as {here.name!r}" * (here.name != source.name) + ".")
            continue
        notes += _place_new(project, ids := here.ids(with_rejected=True), progress)
        names.append(here.name)
        if foreign := len(source.ids(with_rejected=True)) - len(ids):
            absent = listed(file for file, place in zip(other.file_names, places, strict=True) if place < 0)
            notes.append(f"Left out {counted(foreign, 'segment')} of {source.name!r}, in other recordings: {absent}.")
    if only is None and (others := [repr(n) for n in other.labeling_names if n not in chosen]):
        notes.append(f"Took {chosen[0]!r}, which was edited last. --labeling chooses from {listed(others, 20)}.")
    return Imported(names, notes)


def read_with_audio(path: Path) -> tuple[pd.DataFrame, list[Recording], list[str]]:
    """The rows in seconds, those of their recordings that are in the file's folder or named from there, and notes."""
    written = list(read_file(path).table["file"].unique())
    near = {*path.parent.iterdir(), *(path.parent / name for name in written if name and not Path(name).anchor)}
    audio = sorted(file for file in near if is_audio(file) and file.is_file())
    recordings = []
    if audio:
        index = name_index(audio)
        names = [written_name(name, path, index) for name in written] if any(written) else own_names(path, index)
        matches = [index.find(name, path) for name in names]
        for place in dict.fromkeys(match.place for match in matches if match):
            with suppress(AudioError):
                recordings.append(Recording.open(audio[place]))
    if recordings and len(recordings) >= len(written):
        located = locate(path, recordings)
        return located.table, recordings, located.notes
    annotations = read_annotations(path)
    table = annotations.table
    return table[~table.pop(REJECTED)] if REJECTED in table else table, recordings, annotations.notes
