"""Naming the segments of any number of new recordings, one recording at a time."""

import hashlib
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import hash as content_hash

from napari_vocalclust.audio.band import FREQUENCIES
from napari_vocalclust.audio.clock import Clock, Start, read_clock
from napari_vocalclust.audio.decoding import stamp_of
from napari_vocalclust.audio.finding import Paths, find_audio, open_recordings, relative_names
from napari_vocalclust.audio.recording import Recording, other_channel_with_sound
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.common import tags
from napari_vocalclust.common.errors import AudioError, VocalclustError, counted
from napari_vocalclust.common.files import check_writable, written_whole
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.formats.hints import ColumnMapping
from napari_vocalclust.formats.reading import Source
from napari_vocalclust.formats.writing import csv_bytes
from napari_vocalclust.measuring.columns import COLUMNS as MEASURED
from napari_vocalclust.measuring.columns import measured_by_us
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.project import Project
from napari_vocalclust.project.state import LABELLED_BY, MACHINE
from napari_vocalclust.workflow import omissions
from napari_vocalclust.workflow.batch import Journal, Part, on_cluster, on_cores
from napari_vocalclust.workflow.extend import Classifier
from napari_vocalclust.workflow.listening import listen
from napari_vocalclust.workflow.measure import DATE_ORDER, Measurer, timing
from napari_vocalclust.workflow.run import from_annotations
from napari_vocalclust.workflow.segmenting import RECORDINGS_TO_FIT, Segmenter

COLUMNS = ["file", "onset_s", "offset_s", "label", "tags", "labelled_by", "confidence", "unfamiliar"]
SEGMENTS_AT_ONCE = 4096
WORTH_PROCESSES = 100 * 2**20
"""Bytes of audio below which starting a process per core costs more than it gains."""


@dataclass(frozen=True, eq=False)
class Pipeline:
    classifier: Classifier
    channel: int | None
    expansion: float | None
    segmenter: Segmenter | None
    """None where the segments are given."""
    measurer: Measurer | None


class Task(NamedTuple):
    key: str
    """Changes whenever the result could."""
    path: Path
    name: str
    given: pd.DataFrame | None
    """The recording's rows of an annotation file, if its segments come from one."""
    start: Start


@dataclass(frozen=True)
class LabelResult:
    """What `label` wrote."""

    path: Path
    recordings: int
    segments: int
    labeling: str
    """The one that it learned from."""
    notes: list[str]

    def __str__(self) -> str:
        counts = f"{counted(self.segments)} from {counted(self.recordings, 'recording')}"
        return f"Wrote {counts} to {self.path}, named as in the labeling {self.labeling!r}."


def label(
    audio: Paths,
    project: Path | str,
    output: Path | str,
    *,
    labeling: str | None = None,
    segments: Source | None = None,
    label_column: str | None = None,
    encoding: str | None = None,
    columns: ColumnMapping | None = None,
    classifier: str = "best",
    channel: int | None = None,
    device: str | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    measure: bool = True,
    progress: Progress = silent,
) -> LabelResult:
    """Name the segments of new recordings as a project does. If interrupted, the same call goes on where it stopped.

    Args:
        audio: A recording or a folder of them, or a list of those.
        project: The `.vocalclust` file to learn from.
        output: The CSV to write.
        labeling: The name of the one to learn from.
        segments: Annotations whose boundaries are used instead of the project's segmenter.
        label_column: The column or tier that holds the labels in an annotation file.
        encoding: Of text files that are not Unicode, such as "cp1252".
        columns: What a table's columns hold, where their names do not say, as in {"start": "t0", "end": "t1"}.
        classifier: "best", or the "paper"'s.
        channel: Counted from 1; by default as in the project.
        device: "auto", "cpu", "cuda" or "mps"; by default as in the project.
        scheduler: The address of a Dask scheduler, to share the work among computers.
        overwrite: Whether to replace what is there.
        measure: Whether the table gets the measurements that an export has.
        progress: Called with the step's name, the amount done and the total.
    """
    output = Path(output)
    if output.suffix.lower() != ".csv":
        raise VocalclustError(f"The labels are written as a CSV, so {output.name} must end in .csv.")
    check_writable(output, overwrite)
    check_writable(_noise_table(output), overwrite)
    files, skipped = find_audio(audio)
    with Project.open(project) as source:
        run, teacher = source.run, _teacher(source) if labeling is None else source.labeling(labeling)
        channel = run.settings.audio.channel if channel is None else channel
        expansion = run.settings.audio.time_expansion
        learned = Classifier.learn(teacher, classifier, progress, device)
        some = [] if segments or run.segmenter else _some_recordings(audio, files, channel, expansion)
        segmenter = None if segments else Segmenter.learn(teacher, some, progress, device)
        measurer, order = Measurer.learn(teacher, progress) if measure else None, source.note(DATE_ORDER)
    given, notes = None, [*segmenter.notes] if segmenter else []
    if segments:
        recordings, skipped = open_recordings(audio, channel, progress, expansion)
        located = from_annotations(segments, recordings, skipped, label_column, encoding, columns, progress)
        table = located.table.assign(start=located.segments.start, stop=located.segments.stop)
        if measure:
            table = table.drop(columns=measured_by_us(table.columns))
            table = table.rename(columns={name: f"{name}_imported" for name in MEASURED})
        given = {recordings[row].path: rows for row, rows in table.groupby(located.segments.recording)}
        notes = located.notes + omissions.not_annotated(recordings, located.covered)
    pipeline = Pipeline(learned, channel, expansion, segmenter, measurer)
    tasks = list(_tasks(pipeline, files, given, read_clock(files, order, "best" if measure else "never")))

    with Journal(output) as journal:
        waiting = [task for task in tasks if task.key not in journal]
        if len(waiting) < len(tasks):
            notes.append(f"Kept {counted(len(tasks) - len(waiting), 'recording')} from an interrupted run.")
        with closing(_work(pipeline, waiting, scheduler)) as results:
            progress("Labelling recordings", len(tasks) - len(waiting), len(tasks))
            for done, result in enumerate(results, len(tasks) - len(waiting) + 1):
                if isinstance(result, AudioError):
                    skipped.append(result)
                else:
                    journal.add(result)
                progress("Labelling recordings", done, len(tasks))
        parts = _finished(journal, tasks, skipped)
        if not parts:
            raise VocalclustError(
                "\n".join(["No recording could be labelled.", *omissions.reading_notes([], skipped), *notes])
            )
        header = csv_bytes(
            _table(pd.DataFrame(columns=FREQUENCIES) if given is None else next(iter(given.values()))[:0], measure)
        )
        _write(output, overwrite, header, journal, list(parts.values()))
        journal.discard()

    if noises := sum(part.noises for part in parts.values()):
        fate = f"they have no label, and the tag {tags.NOISE}" if segments else f"they are in {_noise_table(output)}"
        notes.append(f"{counted(noises, 'sound')} resembled those that the labeling rejects; {fate}.")
    notes += omissions.grouped((path, part.note) for path, part in parts.items())
    notes += omissions.reading_notes([], sorted(skipped, key=str))
    return LabelResult(output, len(parts), sum(part.segments for part in parts.values()), teacher.name, notes)


def label_recording(pipeline: Pipeline, task: Task) -> Part | AudioError:
    """One recording's rows. This is what runs on each core, or on each worker of a cluster."""
    try:
        recording = Recording.open(task.path, pipeline.channel, pipeline.expansion)
        part = Part(task.key, f"{recording.fingerprint} {recording.channel}", note=recording.note)
        if pipeline.segmenter is None:
            bounds = pd.DataFrame(task.given)[["start", "stop"]].to_numpy()
        elif not len(bounds := pipeline.segmenter.bounds(recording)):
            other = other_channel_with_sound(recording)
            nothing = (
                f"no vocalization was found at {pipeline.segmenter.scale}",
                f"there is sound on channel {other}" * bool(other),
            )
            return part._replace(note="; ".join(filter(None, [part.note, *nothing])))
        segments = Segments.from_bounds([recording], [bounds])
        if task.given is not None:
            segments = replace(segments, band=task.given.reindex(columns=list(FREQUENCIES)).to_numpy(float))
        batches = range(0, len(segments), SEGMENTS_AT_ONCE)
        named = pd.concat([pipeline.classifier.name(segments[at : at + SEGMENTS_AT_ONCE]) for at in batches])
        measured = pipeline.measurer and _measured(pipeline.measurer, segments, named, task.start)
    except AudioError as error:
        return error
    noise = named["rejected"].to_numpy()
    found = pd.DataFrame(segments.band, columns=FREQUENCIES).assign(tags="")
    table = (found if task.given is None else task.given).assign(
        onset_s=segments.onset_s,
        offset_s=segments.offset_s,
        file=task.name,
        label=named["label"].to_numpy(),
        labelled_by=np.where(noise, "", LABELLED_BY[MACHINE]),
        confidence=named["confidence"].to_numpy(float).round(3),
        unfamiliar=named["unfamiliar"].to_numpy(),
    )
    table.loc[noise, "tags"] = [tags.join_tags([*tags.split_tags(text), tags.NOISE]) for text in table["tags"][noise]]
    apart = noise & (task.given is None)
    if measured is not None:
        table = table.reset_index(drop=True).join(measured)
    rows, noise_rows = (csv_bytes(_table(table[which], measured is not None), False) for which in (~apart, apart))
    return part._replace(rows=rows, segments=int(np.sum(~apart)), noise_rows=noise_rows, noises=int(noise.sum()))


def _measured(measurer: Measurer, segments: Segments, named: pd.DataFrame, start: Start) -> pd.DataFrame:
    """A sound like the rejected is in no bout."""
    sung = np.flatnonzero(~named["rejected"])
    sounds = measurer.sounds(segments, named["label"].to_numpy(object), listen(segments, measurer.band)).table
    return sounds.join(timing(segments[sung], [start]).set_axis(sung).astype({"bout": "str", "place_in_bout": "str"}))


def _teacher(project: Project) -> Labeling:
    """The labeling edited last; but a person's labels come before a result of the machine's that nobody has touched."""
    last = project.labeling()
    theirs = (other for other in project.labelings if other.clusters and not other.is_untouched)
    return next(theirs, last) if last.is_untouched and not last.are_locked(last.ids()).any() else last


def _noise_table(output: Path) -> Path:
    return output.with_suffix(f".{tags.NOISE}.csv")


def _finished(journal: Journal, tasks: list[Task], skipped: list[AudioError]) -> dict[Path, Part]:
    """Each recording's part, without its rows. A copy of an earlier one joins `skipped`, unless it was annotated."""
    parts, firsts = {}, dict[str, Path]()
    for task in tasks:
        for part in journal.parts([task.key]):
            if (first := firsts.setdefault(part.sound, task.path)) == task.path:
                parts[task.path] = part._replace(rows=b"", noise_rows=part.noise_rows[:1])
            elif task.given is not None:
                parts[task.path] = part._replace(rows=b"", note=f"it is a copy of {first}, so its sounds count twice")
            else:
                skipped.append(omissions.as_copy(task.path, first))
    return parts


def _table(rows: pd.DataFrame, measured: bool) -> pd.DataFrame:
    ours = [*COLUMNS, *rows.columns.intersection(FREQUENCIES), *MEASURED * measured]
    return rows.reindex(columns=[*ours, *rows.columns.drop([*ours, "start", "stop"], errors="ignore")])


def _some_recordings(audio: Paths, files: list[Path], channel: int | None, expansion: float | None) -> list[Recording]:
    try:
        return open_recordings(files[:: len(files) // RECORDINGS_TO_FIT + 1], channel, expansion=expansion)[0]
    except VocalclustError:
        return open_recordings(audio, channel, expansion=expansion)[0]


def _tasks(
    pipeline: Pipeline, files: list[Path], given: dict[Path, pd.DataFrame] | None, clock: Clock
) -> Iterator[Task]:
    model = content_hash(pipeline)
    for path, name, start in zip(files, relative_names(files), clock.starts, strict=True):
        if given is None or path in given:
            rows = None if given is None else given[path]
            contents = "" if rows is None else [list(rows), int(np.sum(pd.util.hash_pandas_object(rows)))]
            key = hashlib.sha256(ascii([model, path, name, stamp_of(path), contents, start]).encode()).hexdigest()
            yield Task(key, path, name, rows, start)


def _work(pipeline: Pipeline, tasks: list[Task], scheduler: str | None) -> Generator[Part | AudioError]:
    if scheduler is not None:
        return on_cluster(label_recording, pipeline, tasks, scheduler)
    # A network already uses every core, or the one GPU.
    network = "whisper" in pipeline.classifier.settings.features + (
        pipeline.segmenter.settings.segmenter if pipeline.segmenter else ""
    )
    large = len(tasks) > 1 and sum(task.path.stat().st_size for task in tasks) > WORTH_PROCESSES
    return on_cores(label_recording, pipeline, tasks, parallel=large and not network)


def _write(output: Path, overwrite: bool, header: bytes, journal: Journal, parts: list[Part]) -> None:
    """The table, and beside it the sounds that were left out as noise."""
    with written_whole(output, overwrite=overwrite) as partial:
        with partial.open("wb") as file:
            file.writelines(chain([header], (part.rows for part in journal.parts(part.key for part in parts))))
        if noisy := [part.key for part in parts if part.noise_rows]:
            with written_whole(_noise_table(output), overwrite=overwrite) as other, other.open("wb") as file:
                file.writelines(chain([header], (part.noise_rows for part in journal.parts(noisy))))
    if not noisy:
        _noise_table(output).unlink(missing_ok=True)  # an earlier run's
