"""The main job: from recordings to a new project."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from napari_vocalclust.audio.finding import Paths, open_recordings, relative_names
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.errors import AudioError, VocalclustError
from napari_vocalclust.files import check_writable
from napari_vocalclust.progress import Progress, silent
from napari_vocalclust.project.database import SUFFIX
from napari_vocalclust.project.project import Project
from napari_vocalclust.project.table import fill_from_table
from napari_vocalclust.wording import counted
from napari_vocalclust.workflow.analysing.analysis import Analysis, analyse
from napari_vocalclust.workflow.analysing.finding import Found, from_annotations, segment_all, segment_unchecked
from napari_vocalclust.workflow.settings import RunSettings

IMPORTED = "imported"


@dataclass(frozen=True)
class RunResult:
    path: Path
    recordings: int
    segments: int
    clusters: int
    notes: list[str]
    """What the user should know: skipped files, and rows that were passed over."""

    def __str__(self) -> str:
        recordings, clusters = counted(self.recordings, "recording"), counted(self.clusters, "cluster")
        return f"{counted(self.segments)} from {recordings} in {clusters}."


def run(
    audio: Paths,
    output: Path | str,
    *,
    segments: Path | str | None = None,
    learn_from: Path | str | None = None,
    label_column: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> RunResult:
    """Segment, embed and cluster. `options` are `preset` and the settings that `vocalclust run --help` lists."""
    if segments is not None and learn_from is not None:
        raise VocalclustError("Give the segments or annotations to learn from, not both.")
    settings = RunSettings.from_options(**options | ({"segmenter": "learned"} if learn_from is not None else {}))
    output = Path(output)
    output = output if output.suffix.lower() == SUFFIX else output.with_name(output.name + SUFFIX)
    check_writable(output, overwrite)
    recordings, skipped = open_recordings(audio, settings.audio.channel, progress)
    while True:
        try:
            if (source := segments or learn_from) is not None:
                found = from_annotations(Path(source), recordings, skipped, label_column, progress)
                if learn_from is not None:
                    learned = segment_unchecked(found.segments, found.checked, settings.segmenting, progress)
                    found = replace(found, segments=learned.segments, segmenter=learned.segmenter)
            else:
                found = segment_all(recordings, settings.segmenting, progress)
            analysis = analyse(found.segments, settings, progress)
            break
        except AudioError as error:  # damage in the middle of a file shows only on decoding
            usable = [recording for recording in recordings if recording.path != error.path]
            if not 0 < len(usable) < len(recordings):
                raise
            recordings, skipped = usable, [*skipped, error]

    if settings.audio.folder_labels:
        found = replace(found, imported=_folder_labels(recordings, found))
    progress("Saving", 0, 0)
    with Project.creating(output, overwrite=overwrite) as project:
        project.set_note("segments_given", segments is not None)
        clusters = _store(project, found, analysis)
    notes = [*found.notes, *(f"Skipped {error}." for error in skipped)]
    return RunResult(output, len(recordings), len(found.segments), clusters, notes)


def _store(project: Project, found: Found, analysis: Analysis) -> int:
    ids = project.add_segments(found.segments)
    project.results.set_fitted("segmenter", found.segmenter)
    if found.imported is not None:
        given = ids[: len(found.imported)]
        with project.building(IMPORTED, "manual", given) as imported:
            fill_from_table(imported, given, found.imported)
            for recording in found.checked:
                imported.mark_checked(recording)
    return len(analysis.store(project, found.checked).clusters)


def _folder_labels(recordings: Sequence[Recording], found: Found) -> pd.DataFrame:
    if found.imported is not None:
        raise VocalclustError("Labels can come from annotations or from folder names, not both.")
    folders = [name.rpartition("/")[0] for name in relative_names([recording.path for recording in recordings])]
    return pd.DataFrame({"label": pd.array(folders, "str")[found.segments.recording]})
