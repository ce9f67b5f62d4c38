"""crowsetta's generic-seq, which vak trains on. The table reader reads it."""

from collections.abc import Iterator

import numpy as np

from napari_vocalclust.formats.cells import table_bytes
from napari_vocalclust.formats.sheet import Sheet
from napari_vocalclust.wording import counted


def write(sheet: Sheet) -> Iterator[tuple[str, bytes]]:
    segments = sheet.segments
    used, number = np.unique(segments.recording, return_inverse=True)
    if missing := len(sheet.annotated) - len(used):
        sheet.notes.append(f"Left out {counted(missing, 'recording')} with no segments, which generic-seq cannot list.")
    sheet.note_overlaps("vak expects none")
    table = sheet.named_table()[["label", "onset_s", "offset_s"]].assign(
        onset_sample=segments.start,
        offset_sample=segments.stop,
        notated_path=np.array([str(recording.path) for recording in segments.recordings], object)[segments.recording],
        annot_path=str(sheet.output),
        sequence=0,
        annotation=number,
    )
    yield "", table_bytes(table)
