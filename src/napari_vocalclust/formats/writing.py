"""What every writer is given, and the writers of our CSV and of files to train with.

A writer yields each file's name and bytes, and leaves saving them to its caller.
"""

import io
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from napari_vocalclust.audio.finding import relative_names
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import counted, listed
from napari_vocalclust.formats.annotations import FREQUENCIES, NO_LABEL, OURS, map_distinct, one_line
from napari_vocalclust.formats.cells import table_bytes

DAS_COLUMNS = {"label": "name", "onset_s": "start_seconds", "offset_s": "stop_seconds"}


@dataclass(eq=False)
class Export:
    table: pd.DataFrame
    """Our CSV's columns by segment id, in time order."""
    segments: Segments
    """One for each row."""
    annotated: Sequence[int]
    """The recordings that get a file, even an empty one."""
    output: Path
    ending: str
    """How each recording's file is named; blank if all go into one file, which a writer calls ""."""
    arrays: Callable[[], dict[str, Array]]
    """Computes the rows' features and places in the embedding."""
    notes: list[str] = field(default_factory=list)

    def by_recording(self, table: pd.DataFrame) -> Iterator[tuple[str, Recording, pd.DataFrame]]:
        """Each file's name, its recording, and its share of a table that has a row for each of ours."""
        for id in self.annotated:
            first, last = np.searchsorted(self.segments.recording, [id, id + 1])
            folder, _, stem = self.stems[id].rpartition("/")
            recording = self.segments.recordings[id]
            name = self.ending.format(name=recording.path.name, stem=stem)
            yield str(PurePosixPath(folder, name)) if name else "", recording, table.iloc[first:last]

    @cached_property
    def stems(self) -> list[str]:
        """Each recording's relative path, without its suffix unless only that tells it from another."""
        names = relative_names([recording.path for recording in self.segments.recordings])
        paths = [
            PurePosixPath(*(part.replace(":", "") for part in name.split("/") if part not in ("", "..")))
            for name in names
        ]
        counts = Counter(str(path.with_suffix("")).casefold() for path in paths)
        return [
            str(path if counts[str(path.with_suffix("")).casefold()] > 1 else path.with_suffix("")) for path in paths
        ]

    def named_table(self) -> pd.DataFrame:
        """The table for a format in which every segment needs a label."""
        blank = self.table["label"] == ""
        if blank.any():
            self.notes.append(f"The label {NO_LABEL} stands for no cluster, in {counted(blank.sum(), 'segment')}.")
        return self.table.assign(label=self.table["label"].mask(blank, NO_LABEL))

    def on_one_line(self, column: pd.Series) -> Array:
        """Text for a format that cannot quote tabs and line breaks."""
        texts = column.astype("str").fillna("").to_numpy(object)
        flat = map_distinct(texts, one_line)
        if changed := set(texts[flat != texts]):
            self.notes.append(f"Tabs and line breaks became spaces in {listed(map(repr, sorted(changed)))}.")
        return flat

    def bounds(self) -> list[Array]:
        """Each row's low and high frequency; NaN where it has none."""
        both = self.table.reindex(columns=FREQUENCIES)
        return [pd.to_numeric(both[name], errors="coerce").to_numpy(float) for name in FREQUENCIES]

    def note_overlaps(self, consequence: str) -> None:
        segments = self.segments
        reach = pd.Series(segments.stop).groupby(segments.recording).cummax().to_numpy()
        count = ((segments.start[1:] < reach[:-1]) & (np.diff(segments.recording) == 0)).sum()
        if count:
            self.notes.append(f"An earlier segment overlaps {counted(count, 'segment')}; {consequence}.")


def csv_bytes(table: pd.DataFrame, header: bool = True) -> bytes:
    """Our CSV, for a table that has at least file, onset_s, offset_s and label. Later pieces go without `header`."""
    return table_bytes(table.reindex(columns=[*OURS, *table.columns.drop(OURS, errors="ignore")]), header=header)


def write_csv(export: Export) -> Iterator[tuple[str, bytes]]:
    yield "", csv_bytes(export.table)


def write_das(export: Export) -> Iterator[tuple[str, bytes]]:
    for name, _, part in export.by_recording(export.named_table()[list(DAS_COLUMNS)].rename(columns=DAS_COLUMNS)):
        yield name, table_bytes(part)


def write_generic_seq(export: Export) -> Iterator[tuple[str, bytes]]:
    segments = export.segments
    used, number = np.unique(segments.recording, return_inverse=True)
    if missing := len(export.annotated) - len(used):
        export.notes.append(
            f"Left out {counted(missing, 'recording')} with no segments, which generic-seq cannot list."
        )
    export.note_overlaps("vak expects none")
    table = export.named_table()[["label", "onset_s", "offset_s"]].assign(
        onset_sample=segments.start,
        offset_sample=segments.stop,
        notated_path=np.array([str(recording.path) for recording in segments.recordings], object)[segments.recording],
        annot_path=str(export.output),
        sequence=0,
        annotation=number,
    )
    yield "", table_bytes(table)


def write_npz(export: Export) -> Iterator[tuple[str, bytes]]:
    arrays: dict[str, Any] = {"segment": export.table.index.to_numpy(), **export.arrays()}
    for name in OURS:
        arrays[name] = np.array(export.table[name].tolist(), float if name.endswith("_s") else str)
    arrays["recording"] = arrays.pop("file")  # NumPy keeps the name "file" for itself
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    yield "", buffer.getvalue()
