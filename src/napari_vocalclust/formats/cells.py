"""A table's text as columns: the header, the cells, and the numbers in them."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import VocalclustError, first_free
from napari_vocalclust.common.tags import split_quoted
from napari_vocalclust.formats.annotations import (
    MOST_COLUMNS,
    TITLE_LINES,
    map_distinct,
    refuse_big_table,
    row_error,
    sheet_path,
)
from napari_vocalclust.formats.columns import FILES, find_columns
from napari_vocalclust.formats.text import HEAD_BYTES, check_encoding, read_head, read_text, read_workbook

SPARE_CELLS = 3
"""Some programs end rows with spare delimiters, and some leave off a blank last cell."""

_FORMULA = re.compile(r"(?!-[\d.]+(?:e[+-]?\d+)?\Z)'*\s*[=+\-@].", re.DOTALL)
_FILE_NAME = re.compile(r"\w\.[A-Za-z]\w{1,3}$|^[^\W\d]\S*\d\S*$")
_STRAY_QUOTE = re.compile(r'(?:^|\t)"(?!(?:[^"\t]|"")*+"(?:\t|$))', re.MULTILINE)
_BARE_QUOTE = re.compile(_STRAY_QUOTE.pattern + r'|\t"[^",;\t\n]*"(?:\t|$)', re.MULTILINE)
"""Also quotes that no spreadsheet would have added."""


Columns = dict[str, Array]
Wanted = Callable[[Sequence[str]], list[str]]
"""Picks the columns by which a line is known to be the header."""

BLANKS = {"", "na", "n/a", "nan", "#n/a", "none", "null", "-"}
_NUMBER = re.compile(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d{1,3})?", re.IGNORECASE)
_GROUPED = re.compile(r"\d{1,3}(?:([,. '’])\d{3})(?:\1\d{3})*(?!\1)[.,]\d+|\d{1,3}([ '’])\d{3}(?:\2\d{3})*")
_CLOCK = re.compile(r"(?:(\d{1,4}):)?(\d{1,4}):(\d\d?(?:[.,]\d+)?)")
_UNCLEAR = re.compile(r"[1-9]\d{0,2}[,.]\d{3}")


class Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]
    key_columns: list[str]
    is_written: bool = True
    """If not, the names are made up and the rows begin after `line`."""


def read_text_table(path: Path, encoding: str | None = None) -> tuple[pd.DataFrame, list[str]]:
    """A table about recordings, with no times needed, and notes.

    Every cell is text, the recordings' names are `file`, and a column that one sheet lacks is NaN in its rows.
    """
    check_encoding(encoding)
    sheets, notes = table_texts(path, lambda top: find_header(top, _file_columns) is not None, encoding)
    tables = []
    for sheet, text in sheets.items():
        if header := find_header(text, _file_columns):
            columns, rows = read_cells(sheet_path(path, sheet), text, header, bool(sheet))
            files = map_distinct(columns.pop(header.key_columns[0]), file_name)
            facts = {name: map_distinct(column, str.strip) for name, column in columns.items()}
            tables.append(pd.DataFrame({"file": files} | facts, rows, dtype="str"))
    if not tables:
        raise VocalclustError(f"{path} has no column that names the recordings. Add one called 'file'.")
    return pd.concat(tables), notes


def file_name(cell: str) -> str:
    """A space at the start has come through quotes, so it is part of the name."""
    return cell.rstrip() if cell.startswith(" ") else cell.strip()


def _file_columns(names: Sequence[str]) -> list[str]:
    return find_columns(names, FILES)[:1]


def table_texts(
    path: Path, is_table: Callable[[str], bool], encoding: str | None = None, head: bool = False
) -> tuple[dict[str, str], list[str]]:
    """A text file under the name "", or a workbook's sheets whose first rows pass the test; and notes."""
    if path.suffix.lower() == ".xlsx":
        return read_workbook(path, is_table, head)
    return {"": read_head(path) if head else read_text(path, encoding)}, []


def top_lines(text: str) -> list[str]:
    return text[:HEAD_BYTES].split("\n", TITLE_LINES)[:TITLE_LINES]


def find_header(text: str, wanted: Wanted) -> Header | None:
    """The first line with the wanted columns, whatever separates its cells."""
    lines = top_lines(text)
    for delimiters in ("\t,;|", " "):
        for (number, line), delimiter in product(enumerate(lines), delimiters):
            if delimiter in line and (found := wanted(_names(line, delimiter, ""))):
                row = "".join(lines[number + 1 : number + 2])
                names = _names(line, delimiter, row)
                below = _split(row, delimiter)[names.index(found[0]) :] if found[0] in names else []
                if delimiter != " " or (any(below) and parse_number(below[0]) is not None):  # or it is a sentence
                    return Header(number, delimiter, names, found)
    return None


def guess_header(text: str) -> Header | None:
    """For columns of unknown names, or of none: the line above the first rows with numbers, of which one has two."""
    lines = [(number, line) for number, line in enumerate(top_lines(text)) if line.strip(" \t,;|")]
    rows = [at for at, (_, line) in enumerate(lines) if not line.startswith("# ")]

    def numbers(row: int, delimiter: str) -> int:
        values = map(parse_number, _split(lines[rows[row]][1], delimiter))
        return sum(value is not None and not np.isnan(value) for value in values)

    def fits(row: int, other: int, delimiter: str) -> bool:
        return lines[rows[row]][1].count(delimiter) >= min(lines[rows[other]][1].count(delimiter), 2)

    for delimiters in ("\t;|,", " "):
        for row, delimiter in product(range(len(rows)), delimiters):
            if numbers(row, delimiter) > 1 and fits(min(row + 1, len(rows) - 1), row, delimiter):
                while row and delimiter != " " and numbers(row - 1, delimiter) and fits(row - 1, row, delimiter):
                    row -= 1  # a row with a fault in it is no header
                return _header_above(lines, rows[row], delimiter)
    return None


def _header_above(lines: list[tuple[int, str]], at: int, delimiter: str) -> Header:
    (number, row), (above, title) = lines[at], lines[at - 1] if at else (0, "")
    names, width = _names(title, delimiter, row), len(_split(row.rstrip(delimiter), delimiter))
    is_written = len(names) == width if delimiter == " " or title[:2] in ('"#', "# ") else len(names) >= width
    if not is_written:
        above, names = number - 1, [""] * (max(len(_split(line, delimiter)) for _, line in lines[at:]) + SPARE_CELLS)
    unique: dict[str, None] = {}
    for place, name in enumerate(names, 1):
        unique[first_free(name or f"column {place}", unique)] = None
    return Header(above, delimiter, list(unique), [], is_written)


def first_row(text: str, header: Header) -> list[str]:
    return [cell.strip() for cell in _split(top_lines(text)[header.line + 1], header.delimiter)]


def _names(line: str, delimiter: str, row: str) -> list[str]:
    """NumPy puts a # before its header, and R gives the names of its rows no place in it."""
    names = [unguarded(name.strip()) for name in _split(line, delimiter)]
    cells = _split(row, delimiter)
    if names[0] == "#" and delimiter == " " and len(cells) == len(names) - 1:
        return names[1:]
    has_row_names = len(cells) == len(names) + 1 and cells[-1] and re.match(r'"\d+"', row)
    return ["", *names] if has_row_names else names


def _split(line: str, delimiter: str) -> list[str]:
    return list(islice(split_quoted(line.strip(" "), delimiter), MOST_COLUMNS + 1))


def is_row(line: str, header: Header) -> bool:
    """Whether a line has numbers where the header has its times, or a recording's name where it has those."""
    cells = dict(zip(header.names, line.split(header.delimiter), strict=False))
    keys = [cells.get(name, "").strip() for name in header.key_columns]
    if len(keys) == 1:
        return len(cells) > 1 and bool(_FILE_NAME.search(keys[0]))
    return bool(keys) and all((number := parse_number(cell)) is not None and not np.isnan(number) for cell in keys)


def read_cells(path: Path, text: str, header: Header, is_sheet: bool) -> tuple[Columns, Array]:
    """The columns by unique name, and each row's number. Blank rows and repeats of the header are left out."""
    body, width = text.split("\n", header.line + (not header.is_written))[-1], len(header.names)
    if not header.is_written:
        body = "#\n" + body
    refuse_big_table(path, body.count("\n") - 1, width)
    quotes = _BARE_QUOTE if body.startswith("Selection\t") else _STRAY_QUOTE  # Raven quotes nothing
    literal = header.delimiter == "\t" and '"' in body and quotes.search(body)
    try:
        frame = pd.read_csv(
            io.BytesIO(body.encode()),
            sep=header.delimiter,
            names=range(width + SPARE_CELLS),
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
    if not is_sheet and '"' in body and len(cells) <= body.count("\n") - body.endswith("\n"):
        _refuse_swallowed_rows(path, cells, header)
    filled = cells != ""
    keep = filled.any(axis=1) & (cells != cells[0]).any(axis=1)
    cells, filled, rows = cells[keep], filled[keep], np.flatnonzero(keep) + header.line + 1
    if (spare := filled[:, width:].any(axis=1)).any():
        problem = f"it has more cells than the header. Put quotes around cells that hold {header.delimiter!r}"
        raise row_error(path, rows[spare.argmax()], problem)
    columns: Columns = {}
    for place, name in enumerate(header.names):
        if name or (place and filled[:, place].any()):  # a first column with no name is pandas' or R's index
            name = name or f"column {place + 1}"
            if name in columns and name in header.key_columns:
                raise VocalclustError(f"{path} has two columns called {name!r}. Rename or delete one.")
            columns[first_free(name, columns)] = cells[:, place]
    if "'" in body:
        columns = {name: map_distinct(column, unguarded) for name, column in columns.items()}
    return columns, rows


def _refuse_swallowed_rows(path: Path, cells: Array, header: Header) -> None:
    """A quoted cell may have several lines, but not lines that are rows of the table."""
    for at, place in np.argwhere(np.frompyfunc(lambda cell: "\n" in cell, 1, 1)(cells).astype(bool)):
        if any(is_row(line, header) for line in (header.delimiter * place + cells[at, place]).split("\n")):
            row = header.line + at + 1
            last = row + cells[at, place].count("\n")
            problem = f"a quote opens here and closes in row {last}, making the rows between them one cell"
            raise row_error(path, row, f'{problem}. Delete both quotes, or write a cell "a as """a"')


def table_bytes(table: pd.DataFrame, delimiter: str = ",", header: bool = True) -> bytes:
    """UTF-8 rows. Floats keep every digit, and text that a spreadsheet would run gets a leading apostrophe.

    Between tabs nothing is quoted, so no cell may hold a tab or a line break.
    """
    guarded = {
        _guarded(str(name)): column.to_numpy()
        if pd.api.types.is_numeric_dtype(column)
        else map_distinct(column, lambda cell: "" if pd.isna(cell) else _guarded(str(cell)))
        for name, column in table.items()
    }
    spaced = any(str(name).startswith(" ") for name in set(guarded.get("file", ())))  # a bare space is padding
    quoting: Any = {"quoting": csv.QUOTE_NONNUMERIC if spaced else csv.QUOTE_MINIMAL}
    if delimiter == "\t":
        quoting = {"quoting": csv.QUOTE_NONE, "quotechar": None}
    return (
        pd.DataFrame(guarded).to_csv(sep=delimiter, header=header, index=False, lineterminator="\n", **quoting).encode()
    )


def _guarded(cell: str) -> str:
    cell = cell.replace("\r\n", "\n").replace("\r", "\n")
    return "'" + cell if _FORMULA.match(cell) else cell


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def parse_number(text: str) -> float | None:
    """NaN for a blank, None for anything but a number. Takes decimal commas, 1,234.5 and h:mm:ss.sss."""
    text = " ".join(unicodedata.normalize("NFKC", text).replace("−", "-").split()).removeprefix("'")
    if text.lower() in BLANKS:
        return np.nan
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1] or grouped[2], "")
    if clock := _CLOCK.fullmatch(text):
        return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))
    return float(text.replace(",", ".")) if len(text) < 100 and _NUMBER.fullmatch(text) else None


def parse_numbers(path: Path, name: str, cells: Array, rows: Array, whole: bool = False) -> Array:
    """A column of text as floats, with NaN for blanks. `whole` says that its numbers are likely large and whole."""
    cells = np.where(cells == "", "nan", cells)
    with suppress(ValueError):
        plain = cells.astype(float)
        if not whole or (plain >= 1000).any() or (plain % 1 == 0).all():  # or a point may mark thousands
            return plain
    if not whole and "." not in (joined := "\0".join(cells)):
        with suppress(ValueError):
            return np.array(joined.replace(",", ".").split("\0"), object).astype(float).reshape(len(cells))
    numbers = [parse_number(cell) for cell in cells]
    if None in numbers:
        at = numbers.index(None)
        raise row_error(path, rows[at], f"{cells[at][:40]!r} under {name!r} is not a number. Correct or delete the row")
    for mark, other, word in ((",", ".", "comma"), (".", ",", "point")):
        marked = [at for at, cell in enumerate(cells) if mark in cell and other not in cell]
        unclear = marked and all(_UNCLEAR.fullmatch(cells[at].strip()) for at in marked)
        grouped = whole and (mark == "," or any(cell.strip().isdigit() for cell in cells))
        if unclear and (grouped or any(cell.rfind(other) > cell.rfind(mark) for cell in cells)):
            problem = f"the {word} in {cells[marked[0]]!r} may mark decimals or thousands"
            raise row_error(path, rows[marked[0]], f"{problem}. Save the numbers without marks for thousands")
    return np.array(numbers, float)


def parse_hertz(path: Path, name: str, cells: Array, rows: Array, times: Array) -> Array:
    """Frequencies. The `times` beside them show which mark is for decimals, so that the other is for thousands."""
    written = "".join(times)
    if ("." in written) != ("," in written):
        mark = "," if "." in written else "."
        marked = np.array([mark in cell and not {".", ","} <= {*cell} for cell in cells], bool)
        if all(_UNCLEAR.fullmatch(cell.strip()) for cell in cells[marked]):
            cells = cells.copy()
            cells[marked] = [cell.replace(mark, "") for cell in cells[marked]]
    return parse_numbers(path, name, cells, rows, whole=any("," in cell for cell in cells))
