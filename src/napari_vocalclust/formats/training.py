"""Files to train or analyse with elsewhere: for DAS, for vak, and arrays for NumPy."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np

from napari_vocalclust.common.errors import counted
from napari_vocalclust.formats.annotations import OURS
from napari_vocalclust.formats.cells import table_bytes
from napari_vocalclust.formats.writing import Export

DAS_COLUMNS = {"label": "name", "onset_s": "start_seconds", "offset_s": "stop_seconds"}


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
