"""Writing a labeling for other tools."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import AudioError, VocalclustError, counted, listed
from napari_vocalclust.common.files import check_writable, write_folder, written_whole
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.formats import registry
from napari_vocalclust.formats.annotations import FREQUENCIES, OURS
from napari_vocalclust.formats.writing import Export
from napari_vocalclust.project.database import SUFFIX
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.project import Project
from napari_vocalclust.project.table import to_table
from napari_vocalclust.workflow import omissions
from napari_vocalclust.workflow.analysis import project_features, project_points
from napari_vocalclust.workflow.context import context_columns
from napari_vocalclust.workflow.measure import measurements


@dataclass(frozen=True)
class Exported:
    """What `export` wrote."""

    output: Path
    """The file or the folder."""
    paths: list[Path]
    segments: int
    notes: list[str]
    """What the format could not hold."""

    def __str__(self) -> str:
        files = "" if self.paths == [self.output] else f"{counted(len(self.paths), 'file')} in "
        return f"Wrote {counted(self.segments, 'segment')} to {files}{self.output}."


def export(
    labeling: Labeling,
    output: Path | str,
    format: str | None = None,
    overwrite: bool = False,
    measure: bool = True,
    progress: Progress = silent,
) -> Exported:
    """Write a labeling for other tools: all of it, or nothing.

    Args:
        labeling: The one to write.
        output: A file, or a folder for formats that have a file for each recording.
        format: One that `vocalclust export --help` lists; by default the ending of `output` decides.
        overwrite: Whether to replace what is there.
        measure: Whether our CSV gets acoustic measurements, which read the audio.
        progress: Called with the step's name, the amount done and the total.
    """
    project, output = labeling.project, Path(os.path.abspath(output))
    if format is None and output.suffix.lower() == SUFFIX:
        kept = cast(Project, project).save_copy(output, overwrite=overwrite)
        return Exported(output, [output], len(labeling.ids()), omissions.set_aside(kept))
    project.save_wanted.emit()
    chosen = registry.format_for(output, format)
    if output.resolve() in {path.resolve() for path in (project.path, *(r.path for r in project.recordings))}:
        raise VocalclustError(f"{output} is the project or one of its recordings. Choose another name.")
    table = to_table(labeling)
    ids, annotated, notes = table.index.to_numpy(), _annotated(labeling), _left_out(labeling, table, chosen)
    if registry.COLUMNS in chosen.holds:
        table = _with_columns(table, context_columns(project, ids))
    if measure and chosen.name == "csv":
        check_writable(output, overwrite)
        try:
            table = _with_columns(table, measurements(project, ids, progress, labeling))
        except AudioError as error:
            notes.append(f"Left out the acoustic measurements. {error}.")

    names_a_file = not output.is_dir() and output.suffix.lower() in {Path(f"a{s}").suffix for s in chosen.suffixes}
    one_file = names_a_file and (chosen.single or len(annotated) == 1) if chosen.ending else chosen.single
    if names_a_file and not one_file:
        output = output.with_name(output.stem.removesuffix(".not"))

    def arrays() -> dict[str, Array]:
        embedding = project_points(project, ids, progress)
        return {"features": project_features(project, ids, progress)[ids], "embedding": embedding}

    ending = "" if one_file else chosen.ending
    analysed = project.run.settings.features.described_by, project.run.scale.high_hz
    content = Export(table, project.all_segments[ids], annotated, output, ending, arrays, notes, *analysed)
    content = content if chosen.real_time else content.as_played()
    if ending and (unseen := len(project.recordings) - len(annotated)):
        content.notes.append(
            f"No file was written for {counted(unseen, 'recording')} that this labeling does not cover."
        )
    writer = chosen.load()

    def files() -> Iterator[tuple[str, bytes]]:
        total = 1 if one_file else len(annotated if ending else ids)
        for done, file in enumerate(getattr(writer, chosen.writer)(content)):
            progress("Exporting", done, total)
            yield file

    if not one_file:
        outdated = writer.earlier_files(content) if hasattr(writer, "earlier_files") else ()
        return Exported(output, write_folder(output, files(), overwrite, outdated), len(ids), content.notes)
    with written_whole(output, overwrite=overwrite) as partial:
        [(_, data)] = files()
        partial.write_bytes(data)
    return Exported(output, [output], len(ids), content.notes)


def _with_columns(table: pd.DataFrame, columns: pd.DataFrame) -> pd.DataFrame:
    """An imported column of the same name stays too, unless it only repeats an earlier export of ours."""
    for name in table.columns.intersection(columns.columns):
        if table[name].equals(columns[name].astype("str").fillna("")):
            table = table.drop(columns=name)
        else:
            table = table.rename(columns={name: f"{name}_imported"})
    return table.join(columns)


def _annotated(labeling: Labeling) -> list[int]:
    """An empty file says "nothing here", which must not be said of a recording that nobody looked at."""
    project = labeling.project
    known = np.zeros(len(project.recordings), bool)
    if project.run.boundaries.segmenter:
        known[:] = True
        known[project.all_segments.recording] = False  # leaves those in which the segmenter found nothing
    known[project.all_segments.recording[labeling.ids(with_rejected=True)]] = True
    known[labeling.checked_recordings()] = True
    return np.flatnonzero(known).tolist()


def _left_out(labeling: Labeling, table: pd.DataFrame, format: registry.Format) -> list[str]:
    filled = [name for name in table if (table[name].notna() & (table[name] != "")).any()]
    others = [name for name in filled if name not in (*OURS, *FREQUENCIES, "labelled_by", "confidence")]
    present = {
        registry.TAGS: "tags" * ("tags" in filled),
        registry.BOUNDS: "frequency bounds" * any(name in filled for name in FREQUENCIES),
        registry.COLUMNS: f"the columns {listed(others)}" * bool(others),
    }
    lost = [text for kind, text in present.items() if text and kind not in format.holds]
    notes = [f"Left out, as this format cannot hold them: {'; '.join(lost)}. Our CSV keeps them."] if lost else []
    if unassigned := int((table["label"] == "").sum()):
        notes.append(f"Included {counted(unassigned, 'unassigned segment')}, with no cluster's name.")
    if rejected := len(labeling.ids(with_rejected=True)) - len(table):
        notes.append(f"Left out {counted(rejected, 'rejected segment')}.")
    return notes
