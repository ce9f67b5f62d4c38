"""A table's first rows and the reader's guesses about them, for the user to say which column is which."""

from pathlib import Path
from typing import NamedTuple

from napari_vocalclust.formats.cells import guess_header, read_cells, table_texts
from napari_vocalclust.formats.columns import (
    FILES,
    LABELS,
    VERDICTS,
    find_columns,
    frequency_columns,
    named,
    time_columns,
)
from napari_vocalclust.formats.hints import CHOICES, Hints, Said
from napari_vocalclust.formats.programs import ANY, Program
from napari_vocalclust.formats.registry import is_table
from napari_vocalclust.formats.table import find_layout, holds_audio

ROWS = 10


class Preview(NamedTuple):
    path: Path
    columns: dict[str, list[str]]
    said: Said


def preview(path: Path, hints: Hints) -> Preview | None:
    """Of the first table in a file; None if no row has two numbers."""
    if not is_table(path):
        return None
    sheets, _ = table_texts(path, lambda top: guess_header(top) is not None, hints.encoding)
    for sheet, text in sheets.items():
        layout = find_layout(text, hints.said) or find_layout(text, {})
        if header := layout.header if layout else guess_header(text):
            cells, _ = read_cells(path, text, header, bool(sheet))
            columns = {name: list(column[:ROWS]) for name, column in cells.items() if header.is_written or any(column)}
            program, said = (layout.program, layout.said) if layout else (ANY, hints.said)
            return Preview(path, columns, _guesses(columns, program, said))
    return None


def _guesses(columns: dict[str, list[str]], program: Program, said: Said) -> Said:
    """A program's own columns of labels are left to the reader, which takes the first that a row has filled."""
    names = list(columns)
    guesses = dict(zip(("low", "high"), frequency_columns(names, said), strict=True))
    for start, end in time_columns(names, said)[:1]:
        guesses |= {"start": start.name, "duration" if end.is_duration else "end": end.name}
    for role, aliases in {"file": FILES, "label": () if program.labels else LABELS, **VERDICTS}.items():
        found = find_columns(names, aliases) + [name for name in names if role == "file" and holds_audio(columns[name])]
        guesses[role] = "".join((named(names, said[role]) if role in said else found)[:1])
    return {role: said[role] for role in CHOICES if role in said} | {
        role: name for role, name in guesses.items() if name
    }
