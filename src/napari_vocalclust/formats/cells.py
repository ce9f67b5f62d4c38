"""A table's text as columns: the names that other tools give them, the header, the cells, and the numbers in them."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice, product
from pathlib import Path
from typing import Literal, NamedTuple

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
from napari_vocalclust.formats.text import HEAD_BYTES, check_encoding, read_head, read_text, read_workbook

FILES = [
    "file",
    "notatedpath",
    "beginpath",
    "beginfile",
    "filepath",
    "audiopath",
    "wavpath",
    "path",
    "filename",
    "files",
    "audiofile",
    "audiofilename",
    "wavfile",
    "wavfilename",
    "soundfile",
    "soundfiles",
    "sourcefile",
    "wave",
    "wav",
    "audio",
    "recording",
    "recordingname",
    "fname",
]
LABELS = [
    "label",
    "labels",
    "annotation",
    "cluster",
    "syllable",
    "syll",
    "syllablelabel",
    "syllabletype",
    "calltype",
    "songtype",
    "name",
    "class",
    "category",
    "type",
    "commonname",
    "species",
    "speciescode",
    "manualid",
    "clustername",
    "clusterid",
    "call",
    "tag",
    "text",
]
LOWS = ["lowhz", "lowfreqhz", "lowfreq", "lowfrequency", "lowfrequencyhz", "freqlow", "minfreqhz", "fminhz"]
HIGHS = ["highhz", "highfreqhz", "highfreq", "highfrequency", "highfrequencyhz", "freqhigh", "maxfreqhz", "fmaxhz"]

SAMPLES = 0
PER_SECOND = (
    dict.fromkeys(("s", "sec", "secs", "second", "seconds", ""), 1)
    | dict.fromkeys(("ms", "msec", "milliseconds"), 1000)
    | dict.fromkeys(("sample", "samples", "ind", "inds"), SAMPLES)
)
_STARTS = ("onset", "begin", "start", "tmin", "xmin", "tstart", "timestart", "from")
_ENDS = ("offset", "end", "stop", "tmax", "xmax", "tend", "timeend", "to")
_DURATIONS = ("duration", "delta", "dur", "length")

_FORMULA = re.compile(r"(?!-[\d.]+(?:e[+-]?\d+)?\Z)'*\s*[=+\-@].", re.DOTALL)
_FILE_NAME = re.compile(r"\w\.[A-Za-z]\w{1,3}$|^[^\W\d]\S*\d\S*$")
_STRAY_QUOTE = re.compile(r'(?:^|\t)"(?!(?:[^"\t]|"")*+"(?:\t|$))', re.MULTILINE)


Wanted = Callable[[Sequence[str]], list[str]]
"""Picks the columns by which a line is known to be the header."""

BLANKS = {"", "na", "n/a", "nan", "#n/a", "none", "null", "-"}
_NUMBER = re.compile(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d{1,3})?", re.IGNORECASE)
_GROUPED = re.compile(r"\d{1,3}(?:([,. '’])\d{3})(?:\1\d{3})*(?!\1)[.,]\d+|\d{1,3}([ '’])\d{3}(?:\2\d{3})*")
_CLOCK = re.compile(r"(?:(\d{1,4}):)?(\d{1,4}):(\d\d?(?:[.,]\d+)?)")
_UNCLEAR = re.compile(r"[1-9]\d{0,2}[,.]\d{3}")


class TimeColumn(NamedTuple):
    place: int
    per_second: int
    """1, 1000 or `SAMPLES`."""
    is_duration: bool = False


def key(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def _spellings(words: Sequence[str]) -> dict[str, int]:
    """Each way to write a time column's name, best first, with its unit."""
    return {
        word + filler + unit: per_second
        for unit, per_second in PER_SECOND.items()
        for word in words
        for filler in ("", "time", "in", "timein", "s", "times")
    }


_TIMES = [_spellings(words) for words in (_STARTS, _ENDS, _DURATIONS)]


def time_columns(header: Sequence[str]) -> list[tuple[TimeColumn, TimeColumn]]:
    """The pairs of columns that could hold start and end, best first."""
    keys = [key(name) for name in header]
    starts, ends, durations = (
        [
            TimeColumn(keys.index(name), spellings[name], spellings is _TIMES[2])
            for name in sorted(spellings.keys() & set(keys), key=list(spellings).index)
        ]
        if spellings.keys() & set(keys)
        else []
        for spellings in _TIMES
    )
    ends += durations
    return [(a, b) for a in starts for b in ends if (a.per_second == SAMPLES) == (b.per_second == SAMPLES)]


def is_known(name: str) -> bool:
    """Whether a column's name says that it holds times or recordings."""
    return any(key(name) in names for names in (*_TIMES, FILES))


def find_columns(header: Sequence[str], aliases: Sequence[str]) -> list[str]:
    """The columns that go by one of these names, best first."""
    return sorted((name for name in header if key(name) in aliases), key=lambda name: aliases.index(key(name)))


class Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]
    key_columns: list[str]


def read_text_table(path: Path, encoding: str | None = None) -> tuple[pd.DataFrame, list[str]]:
    """A table about recordings, with no times needed, and notes.

    Every cell is text, the recordings' names are `file`, and a column that one sheet lacks is NaN in its rows.
    """
    check_encoding(encoding)
    sheets, notes = table_texts(path, encoding, wanted=_file_columns)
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


def _time_columns(names: Sequence[str]) -> list[str]:
    return [names[column.place] for pair in time_columns(names)[:1] for column in pair]


def table_texts(
    path: Path, encoding: str | None = None, head: bool = False, wanted: Wanted = _time_columns
) -> tuple[dict[str, str], list[str]]:
    """A text file under the name "", or a workbook's sheets that have the wanted columns; and notes."""
    if path.suffix.lower() == ".xlsx":
        return read_workbook(path, lambda top: find_header(top, wanted) is not None, head)
    return {"": read_head(path) if head else read_text(path, encoding)}, []


def find_header(text: str, wanted: Wanted = _time_columns) -> Header | None:
    """The first line with the wanted columns, whatever separates its cells."""
    lines = text[:HEAD_BYTES].split("\n", TITLE_LINES)[:TITLE_LINES]
    for delimiters in ("\t,;|", " "):
        for (number, line), delimiter in product(enumerate(lines), delimiters):
            names = [unguarded(name.strip()) for name in _split(line, delimiter)]
            if len(names) > 1 and (found := wanted(names)):
                below = _split("".join(lines[number + 1 : number + 2]), delimiter)[names.index(found[0]) :]
                if delimiter != " " or (any(below) and parse_number(below[0]) is not None):  # or it is a sentence
                    return Header(number, delimiter, names, found)
    return None


def _split(line: str, delimiter: str) -> list[str]:
    return list(islice(split_quoted(line.strip(" "), delimiter), MOST_COLUMNS + 1))


def is_row(line: str, header: Header) -> bool:
    """Whether a line has numbers where the header has its times, or a recording's name where it has those."""
    cells = dict(zip(header.names, line.split(header.delimiter), strict=False))
    keys = [cells.get(name, "").strip() for name in header.key_columns]
    if len(keys) == 1:
        return len(cells) > 1 and bool(_FILE_NAME.search(keys[0]))
    return all((number := parse_number(cell)) is not None and not np.isnan(number) for cell in keys)


def read_cells(path: Path, text: str, header: Header, is_sheet: bool) -> tuple[dict[str, Array], Array]:
    """The columns by unique name, and each row's number. Blank rows and repeats of the header are left out."""
    body, width = text.split("\n", header.line)[-1], len(header.names)
    refuse_big_table(path, body.count("\n") - 1, width)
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
    if not is_sheet and '"' in body and len(cells) <= body.count("\n") - body.endswith("\n"):
        _refuse_swallowed_rows(path, cells, header)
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
    """UTF-8 rows. Floats keep every digit, and text that a spreadsheet would run gets a leading apostrophe."""
    guarded = {
        _guarded(str(name)): column.to_numpy()
        if pd.api.types.is_numeric_dtype(column)
        else map_distinct(column, lambda cell: "" if pd.isna(cell) else _guarded(str(cell)))
        for name, column in table.items()
    }
    spaced = delimiter == "," and any(str(name).startswith(" ") for name in set(guarded.get("file", ())))
    quoting: Literal[0, 2] = csv.QUOTE_NONNUMERIC if spaced else csv.QUOTE_MINIMAL  # a bare space is padding
    frame = pd.DataFrame(guarded)
    return frame.to_csv(sep=delimiter, header=header, index=False, lineterminator="\n", quoting=quoting).encode()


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
        return cells.astype(float)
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
        if unclear and ((whole and mark == ",") or any(cell.rfind(other) > cell.rfind(mark) for cell in cells)):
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
    return parse_numbers(path, name, cells, rows, whole=True)
