"""WhisperSeg's JSON: parallel lists of onsets, offsets and clusters."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.formats.annotations import Annotations, NoSuchColumnError, annotations_of
from napari_vocalclust.formats.cells import parse_numbers
from napari_vocalclust.formats.columns import key
from napari_vocalclust.formats.hints import Hints
from napari_vocalclust.formats.text import read_head, read_text
from napari_vocalclust.formats.writing import Export


def recognises(path: Path, hints: Hints) -> bool:
    return bool(re.search(r'"o(?:n|ff)set"\s*:\s*\[', read_head(path), re.IGNORECASE))


def read(path: Path, hints: Hints) -> list[Annotations]:
    try:
        content = json.loads(read_text(path, hints.encoding), parse_float=str, parse_int=str, parse_constant=str)
    except (ValueError, RecursionError) as error:
        raise VocalclustError(f"{path} is not valid JSON ({error}). Correct it, or save it again.") from error
    lists = {key(name): value for name, value in content.items()} if isinstance(content, dict) else {}
    if not all(isinstance(lists.get(name), list) for name in ("onset", "offset")):
        raise VocalclustError(f'{path} is not a WhisperSeg file, which has the lists "onset" and "offset".')
    count, chosen = len(lists["onset"]), key(hints.label or "cluster")
    if count and hints.label and chosen not in lists:
        raise NoSuchColumnError(f'{path} has no list {hints.label!r}. WhisperSeg\'s labels are in "cluster".', path)

    def cells(name: str) -> Array:
        values = [None] * count if lists.get(name) is None else lists[name]
        if not isinstance(values, list) or len(values) != count or any(isinstance(v, list | dict) for v in values):
            raise VocalclustError(f'{path}: "{name}" must list one value for each of the {count:,} onsets.')
        return np.array(["" if v is None else str(v).encode(errors="replace").decode() for v in values], object)

    rows = np.arange(1, count + 1)
    times = {f"{name}_s": parse_numbers(path, name, cells(name), rows) for name in ("onset", "offset")}
    annotations = annotations_of(path, times | {"label": cells(chosen)})
    if hints.label is None and not (annotations.table["label"] != "").any():
        others = [name for name in lists if name not in ("onset", "offset", chosen)]
        annotations.offer_labels(
            [name for name in others if isinstance(lists[name], list) and len(lists[name]) == count]
        )
    return [annotations]


def write(export: Export) -> Iterator[tuple[str, bytes]]:
    for name, _, part in export.by_recording(export.named_table()):
        lists = {"onset": part["onset_s"], "offset": part["offset_s"], "cluster": part["label"]}
        yield name, json.dumps({name: column.tolist() for name, column in lists.items()}).encode()
