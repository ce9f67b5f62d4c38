"""What every writer is given, and the writers of our CSV and of files to train with.

A writer yields each file's name and bytes, and leaves saving them to its caller.
"""

import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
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
from napari_vocalclust.formats.annotations import FREQUENCIES, NO_LABEL, OURS, bracketed, map_distinct, one_line
from napari_vocalclust.formats.cells import table_bytes

MOST_LISTED = 100
_SAFE_FOR_CROWSETTA = re.compile(r"0|[1-9][0-9]{0,14}|noise|annotation_\w+|\w+_proposals")
"""It turns whole numbers back into the same text, and reserves no names."""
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
    notes: list[str]
    described_by: str
    """The kind of those features, or their model."""
    high_hz: float
    """The top of the band that was analysed."""

    def as_played(self) -> Export:
        """By the clock and in the frequencies of the files themselves, where those are slowed."""
        recordings = self.segments.recordings
        expansion = np.array([recording.expansion for recording in recordings])
        if (expansion == 1).all():
            return self
        played = [replace(r, rate=round(r.rate / r.expansion), expansion=1.0) for r in recordings]
        slowed = expansion[self.segments.recording]
        segments = replace(self.segments, recordings=played, band=self.segments.band / slowed[:, None])
        bounds = {name: bound / slowed for name, bound in zip(FREQUENCIES, self.bounds(), strict=True)}
        table = self.table.assign(onset_s=segments.onset_s, offset_s=segments.offset_s, **bounds)
        return replace(self, table=table, segments=segments, high_hz=self.high_hz / expansion.max())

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

    def note_renamed(self, reason: str, renamed: Mapping[str, object]) -> None:
        if renamed:
            pairs = listed((f"{name!r} is {new}" for name, new in renamed.items()), MOST_LISTED)
            self.notes.append(f"{reason}, so {pairs}. Importing restores the names.")

    def bracketed_table(self, program: str, wanted: Callable[[str], bool] = lambda label: True) -> pd.DataFrame:
        """The named table for a program that would take some labels for numbers, blanks or words of its own."""
        table = self.named_table()
        labels = bracketed(table["label"], wanted)
        changed = {old: new for old, new in sorted(set(zip(table["label"], labels, strict=True))) if old != new}
        self.note_renamed(f"{program} would not keep some labels as they are", changed)
        return table.assign(label=labels)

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
    table = export.bracketed_table("DAS")[list(DAS_COLUMNS)].rename(columns=DAS_COLUMNS)
    for name, _, part in export.by_recording(table):
        yield name, table_bytes(part)


def write_generic_seq(export: Export) -> Iterator[tuple[str, bytes]]:
    segments = export.segments
    used, number = np.unique(segments.recording, return_inverse=True)
    if missing := len(export.annotated) - len(used):
        export.notes.append(
            f"Left out {counted(missing, 'recording')} with no segments, which generic-seq cannot list."
        )
    export.note_overlaps("vak expects none")
    table = export.bracketed_table("crowsetta", lambda label: not _SAFE_FOR_CROWSETTA.fullmatch(label))
    table = table[["label", "onset_s", "offset_s"]].assign(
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
