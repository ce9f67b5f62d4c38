"""Audacity label tracks: start, end and text between tabs, with no header and no quoting.

AVA writes the same with spaces, below a comment.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from napari_vocalclust.formats.annotations import Annotations, annotations_of, refuse_long, row_error
from napari_vocalclust.formats.cells import parse_hertz, parse_number, parse_numbers, top_lines
from napari_vocalclust.formats.writing import Export

UNDEFINED = -1.0
_TIME = r"-?\d+(?:[.,]\d*)?(?:[eE][+-]?\d+)?"
_COMMENTS = re.compile(r"(?:\s*+# [^\n]*+)*+")
_FIRST_LINE = re.compile(rf"{_COMMENTS.pattern}\s*+{_TIME}(?: *\t| +{_TIME}(?:\s|$))")
_NUMBERED_ROW = re.compile(r"\d+\s+\d+[.,]\d+\s+\d+[.,]\d+(?:\s|$)")


def is_track(path: Path, text: str) -> bool:
    """A track with no labels is an empty file. Rows that begin with a number and two times are no track."""
    if _FIRST_LINE.match(text):
        return not all(map(_NUMBERED_ROW.match, filter(None, top_lines(text))))
    return path.suffix.lower() == ".txt" and (
        not text.strip() or bool("onsets/offsets" in text.lower() and _COMMENTS.fullmatch(text.strip()))
    )


def parse(path: Path, text: str) -> Annotations:
    refuse_long(path, text.count("\n") - text.count("\n\\"))
    labels: list[list[str]] = []
    rows: list[int] = []
    for row, line in enumerate(text.split("\n"), 1):
        fields = line.split("\t", 3) if "\t" in line.strip() else line.split(None, 2)
        start, end, label, more = [*fields, "", "", "", ""][:4]
        if start.strip() == "\\":
            if not labels:
                raise row_error(path, row, "a line of frequencies has no label above it. Delete it")
            if not labels[-1][3]:
                labels[-1][3:5] = end, label
        elif line.strip() and not line.lstrip().startswith("# "):
            is_point = not label.strip() and (not end.strip() or parse_number(end) is None)
            labels.append([start, start if is_point else end, label, "", "", more.strip()])
            rows.append(row)
    cells, numbers = np.array(labels, object).reshape(-1, 6).T, np.array(rows, np.int64)
    columns = {name: parse_numbers(path, name, cells[at], numbers) for at, name in enumerate(("onset_s", "offset_s"))}
    for at, name in enumerate(("low_hz", "high_hz") if (cells[3:5] != "").any() else (), 3):
        hertz = parse_hertz(path, name, cells[at], numbers, cells[0])
        columns[name] = np.where(hertz < 0, np.nan, hertz)
    further = {"column 4": cells[5]} if (cells[5] != "").any() else {}  # BirdNET's score
    return annotations_of(path, columns | {"label": cells[2]} | further, numbers)


def write(export: Export) -> Iterator[tuple[str, bytes]]:
    low, high = (np.nan_to_num(bound, nan=UNDEFINED) for bound in export.bounds())
    table = export.table[["onset_s", "offset_s"]].assign(
        label=export.on_one_line(export.table["label"]), low=low, high=high
    )
    for name, _, part in export.by_recording(table):
        lines = (
            f"{onset:.9f}\t{offset:.9f}\t{label}\n" + (f"\\\t{low}\t{high}\n" if max(low, high) > UNDEFINED else "")
            for onset, offset, label, low, high in part.itertuples(index=False)
        )
        yield name, "".join(lines).encode()
