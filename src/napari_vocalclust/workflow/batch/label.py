"""Naming the segments of any number of new recordings, one recording at a time."""

import hashlib
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import hash as content_hash

from napari_vocalclust.arrays import Fitted
from napari_vocalclust.audio.finding import Paths, find_audio, open_recordings, relative_names
from napari_vocalclust.audio.recording import Recording, stamp_of
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.errors import AudioError, VocalclustError
from napari_vocalclust.files import check_writable, written_whole
from napari_vocalclust.formats.table import csv_bytes
from napari_vocalclust.progress import Progress, silent
from napari_vocalclust.project.project import Project
from napari_vocalclust.segmentation.segment import segment_recording
from napari_vocalclust.segmentation.settings import SegmentSettings
from napari_vocalclust.wording import counted
from napari_vocalclust.workflow.analysing.analysis import stored_settings
from napari_vocalclust.workflow.analysing.finding import from_annotations
from napari_vocalclust.workflow.batch.journal import Journal, Part
from napari_vocalclust.workflow.batch.parallel import on_cluster, on_cores
from napari_vocalclust.workflow.curating.extend import RECORDINGS_TO_FIT, REJECTED, Namer, project_segmenter

COLUMNS = ["file", "onset_s", "offset_s", "label", "tags", "labelled_by", "confidence", "unfamiliar"]
SEGMENTS_AT_ONCE = 4096
WORTH_PROCESSES = 100 * 2**20
"""Bytes of audio below which starting a process per core costs more than it gains."""


@dataclass(frozen=True, eq=False)
class Labeller:
    namer: Namer
    channel: int
    segmenting: SegmentSettings
    segmenter: Fitted


class Task(NamedTuple):
    key: str
    """Changes whenever the result could."""
    path: Path
    name: str
    given: pd.DataFrame | None
    """The recording's rows of an annotation file, if its segments come from one."""


@dataclass(frozen=True)
class Labelled:
    path: Path
    recordings: int
    segments: int
    notes: list[str]

    def __str__(self) -> str:
        return f"Wrote {counted(self.segments, 'segment')} from {counted(self.recordings, 'recording')} to {self.path}."


def label(
    audio: Paths,
    project: Path | str,
    output: Path | str,
    *,
    labeling: str | None = None,
    segments: Path | str | None = None,
    label_column: str | None = None,
    classifier: str = "best",
    channel: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Labelled:
    """Write our CSV for new recordings. If interrupted, the same call goes on where it stopped."""
    output = Path(output)
    if output.suffix.lower() != ".csv":
        raise VocalclustError(f"The labels are written as a CSV, so {output.name} must end in .csv.")
    check_writable(output, overwrite)
    files, _ = find_audio(audio)
    with Project.open(project) as source:
        settings = stored_settings(source)
        channel = settings.audio.channel if channel is None else channel
        namer = Namer.learn(source.labeling(labeling), classifier, progress)
        given, notes = _given_rows(audio, channel, Path(segments), label_column, progress) if segments else (None, [])
        segmenter = {} if segments else project_segmenter(source, _some_recordings(audio, files, channel))
    labeller = Labeller(namer, channel, settings.segmenting, segmenter)
    tasks = list(_tasks(labeller, files, given))
    with Journal(output) as journal:
        waiting = [task for task in tasks if task.key not in journal]
        if len(waiting) < len(tasks):
            notes.append(f"Kept {counted(len(tasks) - len(waiting), 'recording')} from an interrupted run.")
        skipped = []
        with closing(_work(labeller, waiting, scheduler, uses_segmenter=not segments)) as results:
            progress("Labelling recordings", len(tasks) - len(waiting), len(tasks))
            for done, result in enumerate(results, len(tasks) - len(waiting) + 1):
                if isinstance(result, AudioError):
                    skipped.append(f"Skipped {result}.")
                else:
                    journal.add(result)
                progress("Labelling recordings", done, len(tasks))
        if len(skipped) == len(tasks):
            raise VocalclustError("\n".join(["No recording could be labelled.", *sorted(skipped), *notes]))
        header = _table(pd.DataFrame() if given is None else next(iter(given.values()))[:0])
        written, rejected = _write(output, overwrite, header, journal.parts(task.key for task in tasks))
        journal.discard()
    if rejected:
        notes.append(f"Left out {counted(rejected, 'sound')} like those that the labeling rejects.")
    return Labelled(output, len(tasks) - len(skipped), written, notes + sorted(skipped))


def label_recording(labeller: Labeller, task: Task) -> Part | AudioError:
    """One recording's rows. This is what runs on each core, or on each worker of a cluster."""
    try:
        recording = Recording.open(task.path, labeller.channel)
        if task.given is None:
            bounds = segment_recording(recording, labeller.segmenting, labeller.segmenter)
        else:
            bounds = task.given[["start", "stop"]].to_numpy()
        if not len(bounds):
            return Part(task.key, b"", 0, 0)
        segments = Segments.from_bounds([recording], [bounds])
        batches = range(0, len(segments), SEGMENTS_AT_ONCE)
        named = pd.concat([labeller.namer.name(segments[at : at + SEGMENTS_AT_ONCE]) for at in batches])
    except AudioError as error:
        return error
    table = (pd.DataFrame() if task.given is None else task.given).assign(
        onset_s=segments.onset_s,
        offset_s=segments.offset_s,
        file=task.name,
        label=named["label"].to_numpy(),
        labelled_by="machine",
        confidence=named["confidence"].to_numpy(float).round(3),
        unfamiliar=named["unfamiliar"].to_numpy(),
    )
    kept = table[table["label"] != REJECTED]
    return Part(task.key, csv_bytes(_table(kept), header=False), len(kept), len(table) - len(kept))


def _table(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.reindex(columns=[*COLUMNS, *rows.columns.drop([*COLUMNS, "start", "stop"], errors="ignore")])


def _given_rows(
    audio: Paths, channel: int, source: Path, label_column: str | None, progress: Progress
) -> tuple[dict[Path, pd.DataFrame], list[str]]:
    recordings, skipped = open_recordings(audio, channel, progress)
    found = from_annotations(source, recordings, skipped, label_column, progress)
    table = pd.DataFrame(found.imported).assign(start=found.segments.start, stop=found.segments.stop)
    rows = {recordings[id].path: rows for id, rows in table.groupby(found.segments.recording)}
    return rows, [*found.notes, *(f"Skipped {error}." for error in skipped)]


def _some_recordings(audio: Paths, files: list[Path], channel: int) -> list[Recording]:
    try:
        return open_recordings(files[:: len(files) // RECORDINGS_TO_FIT + 1], channel)[0]
    except VocalclustError:
        return open_recordings(audio, channel)[0]


def _tasks(labeller: Labeller, files: list[Path], given: dict[Path, pd.DataFrame] | None) -> Iterator[Task]:
    model = content_hash(labeller)
    for path, name in zip(files, relative_names(files), strict=True):
        if given is None or path in given:
            rows = None if given is None else given[path]
            contents = "" if rows is None else [list(rows), int(np.sum(pd.util.hash_pandas_object(rows)))]
            key = hashlib.sha256(ascii([model, path, name, stamp_of(path), contents]).encode()).hexdigest()
            yield Task(key, path, name, rows)


def _work(
    labeller: Labeller, tasks: list[Task], scheduler: str | None, uses_segmenter: bool
) -> Generator[Part | AudioError, None, None]:
    if scheduler is not None:
        return on_cluster(label_recording, labeller, tasks, scheduler)
    # A network already uses every core, or the one GPU.
    network = "whisper" in labeller.namer.settings.features + labeller.segmenting.segmenter * uses_segmenter
    large = len(tasks) > 1 and sum(task.path.stat().st_size for task in tasks) > WORTH_PROCESSES
    return on_cores(label_recording, labeller, tasks, parallel=large and not network)


def _write(output: Path, overwrite: bool, header: pd.DataFrame, parts: Iterator[Part]) -> tuple[int, int]:
    written = rejected = 0
    with written_whole(output, overwrite=overwrite) as partial, partial.open("wb") as file:
        file.write(csv_bytes(header))
        for part in parts:
            file.write(part.rows)
            written, rejected = written + part.segments, rejected + part.rejected
    return written, rejected
