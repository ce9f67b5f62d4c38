"""Annotations for training DAS. The table reader reads them."""

from collections.abc import Iterator

from napari_vocalclust.formats.cells import table_bytes
from napari_vocalclust.formats.sheet import Sheet

COLUMNS = {"label": "name", "onset_s": "start_seconds", "offset_s": "stop_seconds"}


def write(sheet: Sheet) -> Iterator[tuple[str, bytes]]:
    for name, _, part in sheet.by_recording(sheet.named_table()[list(COLUMNS)].rename(columns=COLUMNS)):
        yield name, table_bytes(part)
