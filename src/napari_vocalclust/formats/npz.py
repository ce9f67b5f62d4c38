"""Features and embedding, with each row's place and label, as arrays that load without pickle."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np

from napari_vocalclust.formats.annotations import OURS
from napari_vocalclust.formats.sheet import Sheet


def write(sheet: Sheet) -> Iterator[tuple[str, bytes]]:
    arrays: dict[str, Any] = {"segment": sheet.table.index.to_numpy(), **sheet.arrays()}
    for name in OURS:
        arrays[name] = np.array(sheet.table[name].tolist(), float if name.endswith("_s") else str)
    arrays["recording"] = arrays.pop("file")  # NumPy keeps the name "file" for itself
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    yield "", buffer.getvalue()
