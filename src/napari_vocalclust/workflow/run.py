"""The main job: from recordings to a new project."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_data_path

from napari_vocalclust.audio.band import Scale
from napari_vocalclust.audio.finding import Paths, copies, open_recordings
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.audio.synthetic import write_synthetic_bird
from napari_vocalclust.audio.whisper import require_torch
from napari_vocalclust.clustering.optimizer import load_optimizer
from napari_vocalclust.common.errors import AudioError, VocalclustError, counted
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.formats.hints import ColumnMapping
from napari_vocalclust.formats.reading import Located, Source, locate
from napari_vocalclust.project.database import SUFFIX
from napari_vocalclust.project.labeling import AUTOMATED, MANUAL
from napari_vocalclust.project.project import Project, check_new_project
from napari_vocalclust.project.run import Boundaries, Run
from napari_vocalclust.project.state import GIVEN
from napari_vocalclust.segmentation.scaling import choose_scale
from napari_vocalclust.settings import PAPERS_MODEL, RunSettings
from napari_vocalclust.workflow import omissions
from napari_vocalclust.workflow.analysis import AUTO, Analysis, Described, analyse
from napari_vocalclust.workflow.division import GRADED_NOTE, is_graded
from napari_vocalclust.workflow.importing import IMPORTED, add_annotations
from napari_vocalclust.workflow.regroup import name_groups
from napari_vocalclust.workflow.scope import subfolder
from napari_vocalclust.workflow.segmenting import Found, segment_unchecked


@dataclass(frozen=True)
class RunResult:
    """What `run` made."""

    path: Path
    recordings: int
    segments: int
    clusters: int
    scale: Scale
    """The voice, band and time scale that it listened for."""
    notes: list[str]
    """What was left out, repaired or set aside, and why."""

    def __str__(self) -> str:
        recordings, clusters = counted(self.recordings, "recording"), counted(self.clusters, "cluster")
        return f"{counted(self.segments)} from {recordings} in {clusters}."


def run(
    audio: Paths,
    output: Path | str,
    *,
    segments: Source | None = None,
    learn_from: Source | None = None,
    label_column: str | None = None,
    encoding: str | None = None,
    columns: ColumnMapping | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> RunResult:
    """Segment, embed and cluster recordings into a new project.

    Args:
        audio: A recording or a folder of them, or a list of those.
        output: The `.vocalclust` file to write.
        segments: Annotations whose boundaries are used instead of a segmenter's.
        learn_from: Annotations of some of the recordings, from which a segmenter is learned.
        label_column: The column or tier that holds the labels in an annotation file.
        encoding: Of text files that are not Unicode, such as "cp1252".
        columns: What a table's columns hold, where their names do not say, as in {"start": "t0", "end": "t1"}.
        overwrite: Whether to replace what is there.
        progress: Called with the step's name, the amount done and the total.
        **options: `preset`, and the settings that `vocalclust run --help` lists, with `_` for `-`.
    """
    if segments is not None and learn_from is not None:
        raise VocalclustError("Give the segments or annotations to learn from, not both.")
    settings = RunSettings.from_options(**options | ({"segmenter": "learned"} if learn_from is not None else {}))
    source = segments or learn_from
    if source and settings.audio.folder_labels:
        raise VocalclustError("Labels can come from annotations or from folder names, not both.")
    output = Path(output)
    output = output if output.suffix.lower() == SUFFIX else output.with_name(output.name + SUFFIX)
    check_new_project(output, overwrite)
    require_torch(settings.features.features)
    load_optimizer()

    recordings, skipped = open_recordings(audio, settings.audio.channel, progress, settings.audio.time_expansion)
    hints = label_column, encoding, columns
    while True:
        located = from_annotations(source, recordings, skipped, *hints, progress) if source else None
        if not (unusable := _needless_copies(recordings, located)):
            try:
                analysis = _analyse(recordings, located, settings, not segments, progress)
                break
            except AudioError as error:  # such as a file that was changed or removed meanwhile
                if len(recordings) == 1 or error.path not in (recording.path for recording in recordings):
                    raise
                unusable = [error]
        gone = {error.path for error in unusable}
        recordings, skipped = [r for r in recordings if r.path not in gone], [*skipped, *unusable]

    progress("Saving", 0, 0)
    with Project.creating(output, overwrite=overwrite) as project:
        clusters, stored_notes = _store(project, analysis, located, progress)
        graded = is_graded(project)
    covered = located.covered if located else []
    empty = np.setdiff1d(np.arange(len(recordings)), [*np.unique(analysis.segments.recording), *covered])
    notes = [
        *omissions.set_aside(project.set_aside),
        *(located.notes if located else []),
        *stored_notes,
        *(_embedding_notes(settings) if segments and located and located.embeddings else []),
        *(
            omissions.not_annotated(recordings, covered)
            if segments
            else omissions.nothing_found([recordings[row] for row in empty], analysis.run.scale)
        ),
        *(
            f"{recordings[a].path} is a copy of {recordings[b].path}; both are used, as their annotations differ."
            for a, b in copies(recordings).items()
        ),
        *omissions.reading_notes(recordings, skipped),
        *[GRADED_NOTE] * graded,
    ]
    return RunResult(output, len(recordings), len(analysis.segments), clusters, analysis.run.scale, notes)


def _needless_copies(recordings: Sequence[Recording], located: Located | None) -> list[AudioError]:
    """Of two recordings with the same sound one is left out, but never with annotations that the other lacks."""

    def rows(place: int) -> list[Any]:
        if located is None:
            return []
        return sorted(
            located.table[located.segments.recording == place][["onset_s", "offset_s", "label"]].values.tolist()
        )

    pairs = []
    for copy, first in copies(recordings).items():
        if rows(copy) in ([], rows(first)):
            pairs.append((copy, first))
        elif not rows(first):
            pairs.append((first, copy))
    return [omissions.as_copy(recordings[gone].path, recordings[kept].path) for gone, kept in dict(pairs).items()]


def _analyse(
    recordings: Sequence[Recording],
    located: Located | None,
    settings: RunSettings,
    segmenting: bool,
    progress: Progress,
) -> Analysis:
    """The annotations' segments come first. In a new project, a segment's id is its row."""
    given = located.segments if located else Segments.from_bounds(recordings, [])
    scale = choose_scale(recordings, settings.segmenting, given)
    found, fitted, described = Found(given[:0], {}, None)
    if segmenting:
        found, fitted, described = segment_unchecked(
            given, located.covered if located else [], settings, scale, progress
        )
    elif located and located.embeddings and settings.features.described_by == PAPERS_MODEL:
        described = Described(given, located.embeddings(), {})
    run = Run(
        settings=settings,
        scale=scale,
        boundaries=Boundaries(len(found), len(given)),
        segmenter=fitted,
        found=len(given) + np.arange(len(found)),
    )
    return analyse(given.followed_by(found), run, progress, described)


def _embedding_notes(settings: RunSettings) -> list[str]:
    if settings.features.described_by == PAPERS_MODEL:
        return ["The features are the Whisper embeddings that came with the segments."]
    return ["The segments came with Whisper embeddings. --features whisper --model large-v3 takes those as features."]


def _store(project: Project, analysis: Analysis, located: Located | None, progress: Progress) -> tuple[int, list[str]]:
    """Returns the number of clusters, and notes."""
    if located:
        project.add_segments(located.segments, GIVEN)
    ids, checked, notes = analysis.store(project, AUTO), located.covered if located else [], []
    if located:
        notes = add_annotations(project, located, IMPORTED, progress, checked)
    elif analysis.run.settings.audio.folder_labels:
        folders = list(map(subfolder, project.file_names))
        with project.building(IMPORTED, MANUAL, ids) as imported:
            imported.assign(ids, np.array(folders, object)[analysis.segments.recording])
    with project.building(AUTO, AUTOMATED, ids) as auto:
        auto.guess(ids, name_groups(auto, ids, analysis.clustering.labels), analysis.clustering.confidence)
        auto.mark_checked(checked)
    return len(auto.clusters), notes


def from_annotations(
    source: Source,
    recordings: Sequence[Recording],
    skipped: Sequence[AudioError],
    label_column: str | None,
    encoding: str | None,
    columns: ColumnMapping | None,
    progress: Progress,
) -> Located:
    progress("Reading annotations", 0, 0)
    located = locate(source, recordings, [error.path for error in skipped], label_column, encoding, columns)
    if not len(located.segments):
        raise VocalclustError(" ".join(["The annotations hold no segments for these recordings.", *located.notes]))
    return located


def demo_project(progress: Progress = silent) -> Path:
    """The demo's project. It is made once, in the user's data folder, so edits to it are kept."""
    folder = user_data_path("napari-vocalclust", appauthor=False) / "demo"
    path = folder / "synthetic-bird.vocalclust"
    if not path.exists():
        progress("Making a synthetic bird", 0, 0)
        write_synthetic_bird(folder / "recordings")
        run(folder / "recordings", path, progress=progress)
    return path
