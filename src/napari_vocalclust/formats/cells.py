"""A table's cells as text, from CSV, TSV or a workbook, and back again without becoming formulas."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import islice, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from napari_vocalclust.arrays import Array
from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.formats import text as texts
from napari_vocalclust.formats.annotations import MOST_ROWS, map_distinct, row_error
from napari_vocalclust.formats.columns import FILES, find_columns, time_columns

TITLE_LINES = 100
"""How far down the header is looked for."""
MOST_COLUMNS = 2_000
MOST_CELLS = 100_000_000
_FORMULA = re.compile(r"(?!-[\d.]+(?:e[+-]?\d+)?\Z)'*\s*[=+\-@].", re.DOTALL)
_STRAY_QUOTE = re.compile(r'(?:^|\t)"(?!(?:[^"\t]|"")*+"(?:\t|$))', re.MULTILINE)


Wanted = Callable[[Sequence[str]], list[str]]
"""Picks the columns by which a line is known to be the header."""


class Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]
    key_columns: list[str]


def read_text_table(path: Path) -> pd.DataFrame:
    """A table about recordings, with no times needed: every cell as text, and the column of their names as `file`."""
    text = table_text(path, wanted=_file_columns)
    if (header := find_header(text, _file_columns)) is None:
        raise VocalclustError(f"{path} has no column that names the recordings. Add one called 'file'.")
    columns, rows = read_cells(path, text, header)
    files = columns.pop(header.key_columns[0])
    return pd.DataFrame({"file": files} | columns, rows, dtype="str").map(str.strip)


def _file_columns(names: Sequence[str]) -> list[str]:
    return find_columns(names, FILES)[:1]


def _time_columns(names: Sequence[str]) -> list[str]:
    return [names[column.place] for pair in time_columns(names)[:1] for column in pair]


def table_text(path: Path, head: bool = False, wanted: Wanted = _time_columns) -> str:
    return _workbook_text(path, head, wanted) if path.suffix.lower() == ".xlsx" else texts.read_text(path, head)


def find_header(text: str, wanted: Wanted = _time_columns) -> Header | None:
    """The first line with the wanted columns, whatever separates its cells."""
    lines = text[: texts.HEAD_BYTES].split("\n")[:TITLE_LINES]
    for delimiters in ("\t,;|", " "):
        for (number, line), delimiter in product(enumerate(lines), delimiters):
            names = [_unguarded(name.strip()) for name in _split(line, delimiter)]
            if len(names) > 1 and (found := wanted(names)):
                below = _split("".join(lines[number + 1 : number + 2]), delimiter)[names.index(found[0]) :]
                if delimiter != " " or (below and texts.parse_number(below[0]) is not None):  # or it is a sentence
                    return Header(number, delimiter, names, found)
    return None


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True), [])


def read_cells(path: Path, text: str, header: Header) -> tuple[dict[str, Array], Array]:
    """The columns by unique name, and each row's number. Blank rows and repeats of the header are left out."""
    body, width = text.split("\n", header.line)[-1], len(header.names)
    lines = body.count("\n")
    if lines > MOST_ROWS + 1 or width > MOST_COLUMNS or lines * width > MOST_CELLS:
        raise VocalclustError(
            f"{path} has more than {MOST_ROWS:,} rows, {MOST_COLUMNS:,} columns or {MOST_CELLS:,} cells. Split it."
        )
    literal = header.delimiter == "\t" and '"' in body and _STRAY_QUOTE.search(body)  # Raven quotes nothing
    try:
        frame = pd.read_csv(
            io.BytesIO(body.encode()),
            sep=header.delimiter,
            names=range(width + 3),  # some programs end rows with spare delimiters
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            quoting=csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL,
        )
    except pd.errors.ParserError as error:
        said = re.search(r"(line|row) (\d+)", str(error))
        row = header.line + (int(said[2]) + (said[1] == "row") if said else 1)
        raise row_error(path, row, "it has more cells than the header, or a quote that is never closed") from error
    cells = frame.to_numpy()
    filled = cells != ""
    keep = filled.any(axis=1) & (cells != cells[0]).any(axis=1)
    cells, filled, rows = cells[keep], filled[keep], np.flatnonzero(keep) + header.line + 1
    if (spare := filled[:, width:].any(axis=1)).any():
        problem = f"it has more cells than the header. Put quotes around cells that hold {header.delimiter!r}"
        raise row_error(path, rows[spare.argmax()], problem)
    columns: dict[str, Array] = {}
    for place, name in enumerate(header.names):
        if name or (place and filled[:, place].any()):  # a first column with no name is pandas' or R's index
            name = name or f"column {place + 1}"
            if name in columns and name in header.key_columns:
                raise VocalclustError(f"{path} has two columns called {name!r}. Rename or delete one.")
            while name in columns:
                name += " (again)"
            columns[name] = cells[:, place]
    if "'" in body:
        columns = {name: map_distinct(column, _unguarded) for name, column in columns.items()}
    return columns, rows


def table_bytes(table: pd.DataFrame, delimiter: str = ",", header: bool = True) -> bytes:
    """UTF-8 rows. Floats keep every digit, and text that a spreadsheet would run gets a leading apostrophe."""
    guarded = {
        _guarded(str(name)): column.to_numpy()
        if pd.api.types.is_numeric_dtype(column)
        else map_distinct(column, lambda cell: "" if pd.isna(cell) else _guarded(str(cell)))
        for name, column in table.items()
    }
    return pd.DataFrame(guarded).to_csv(sep=delimiter, header=header, index=False, lineterminator="\n").encode()


def _guarded(cell: str) -> str:
    cell = cell.replace("\r\n", "\n").replace("\r", "\n")
    return "'" + cell if _FORMULA.match(cell) else cell


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def _workbook_text(path: Path, head: bool, wanted: Wanted) -> str:
    """The first sheet that has the wanted columns, as CSV."""
    import openpyxl

    data = texts.read_bytes(path)
    try:
        texts.refuse_large(path, sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist()))
        with (
            closing(openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)) as computed,
            closing(openpyxl.load_workbook(io.BytesIO(data), read_only=True)) as typed,
        ):
            for sheets in zip(computed.worksheets, typed.worksheets, strict=True):
                if find_header(top := _sheet_text(*sheets, TITLE_LINES), wanted):
                    return top if head else _sheet_text(*sheets, MOST_ROWS + TITLE_LINES + 2)
    except VocalclustError:
        raise
    except Exception as error:  # a damaged workbook fails in zip, XML or openpyxl, each in its own way
        raise VocalclustError(f"{path} is not an Excel workbook, or is damaged. Save it again, or as CSV.") from error
    return "\n,"


def _sheet_text(computed: Any, typed: Any, most_rows: int) -> str:
    """A formula gives its result, or its own text if it was never computed."""
    computed.reset_dimensions()
    typed.reset_dimensions()
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(
        [formula if value is None else value for value, formula in zip(*pair, strict=True)]
        for pair in islice(zip(computed.values, typed.values, strict=True), most_rows)
    )
    return buffer.getvalue()
