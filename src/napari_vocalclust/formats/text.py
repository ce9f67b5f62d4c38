"""A file as text: decoded from its bytes, or a workbook's sheets as CSV."""

import codecs
import csv
import io
import zipfile
from collections.abc import Callable
from contextlib import closing
from datetime import datetime, time
from pathlib import Path
from typing import Any

from napari_vocalclust.common.errors import EncodingError, VocalclustError, listed
from napari_vocalclust.formats.annotations import MOST_COLUMNS, TITLE_LINES, refuse_big_table

MOST_BYTES = 500_000_000
HEAD_BYTES = 2**20
"""Enough of a file to tell what it is."""
_MARKS = {
    codecs.BOM_UTF32_LE: "UTF-32",
    codecs.BOM_UTF32_BE: "UTF-32",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
    codecs.BOM_UTF8: "UTF-8",
}
_EXAMPLES = "cp1252 (Western Windows), mac_roman, cp1250, cp1251, shift_jis or gbk"

LAST_ROW, LAST_COLUMN = 2**20, 2**14
SPARE_COLUMNS = 26
"""How far to the right of its first rows a sheet is read. One stray cell could make every row 16,384 cells long."""


def read_bytes(path: Path, head: bool = False) -> bytes:
    try:
        if not head:
            refuse_large(path, path.stat().st_size)
        with path.open("rb") as file:
            return file.read(HEAD_BYTES if head else -1)
    except OSError as error:
        raise VocalclustError(f"{path} cannot be read ({error.strerror}). Check the name.") from error


def refuse_large(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise VocalclustError(f"{path} holds more than {MOST_BYTES // 10**6} MB. Split it into smaller files.")


def check_encoding(encoding: str | None) -> None:
    try:
        "".encode("utf-8" if encoding is None else encoding)
    except (LookupError, ValueError) as error:
        raise VocalclustError(f"There is no encoding {encoding!r}. Try {_EXAMPLES}.") from error


def read_text(path: Path, encoding: str | None = None) -> str:
    """A file's text, with every line ending in a newline alone. `encoding` is for a file that is not Unicode."""
    data = read_bytes(path)
    marked = _marked_encoding(data)
    try:
        return _decoded(path, data, marked or "UTF-8")
    except EncodingError:
        if marked or encoding is None:
            raise
        return _decoded(path, data, encoding)


def read_head(path: Path) -> str:
    """A file's beginning, only to tell what it is: column names and numbers look the same in any encoding."""
    data = read_bytes(path, head=True)
    return _plain(data.decode(_marked_encoding(data) or "UTF-8", "replace").replace("\0", ""))


def _marked_encoding(data: bytes) -> str | None:
    return next((name for mark, name in _MARKS.items() if data.startswith(mark)), None)


def _decoded(path: Path, data: bytes, encoding: str) -> str:
    try:
        text = _plain(data.decode(encoding))
    except UnicodeError as error:
        before = _plain(data[: getattr(error, "start", 0)].decode(encoding, "replace"))
        cause, examples = f"the text is not in the encoding {encoding}", _EXAMPLES
    else:
        before, zero, _ = text.partition("\0")
        if not zero:
            return text
        cause, examples = "it has zero bytes, so it is not a text file, or is UTF-16 with no mark", "utf-16-le"
    line = before.count("\n") + 1
    raise EncodingError(
        f"{path}, line {line}: {cause}. Save it as UTF-8, or name its encoding with --encoding, such as {examples}."
    )


def _plain(text: str) -> str:
    return text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")


def read_workbook(path: Path, is_table: Callable[[str], bool], head: bool) -> tuple[dict[str, str], list[str]]:
    """By name, the sheets whose first rows pass the test, and notes on the others."""
    import openpyxl

    data, notes = read_bytes(path), []
    try:
        refuse_large(path, sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist()))
        with (
            closing(openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)) as computed,
            closing(openpyxl.load_workbook(io.BytesIO(data), read_only=True)) as typed,
        ):
            tables: dict[str, str] = {}
            unread: dict[str, list[str]] = {}
            pairs = zip(computed.worksheets, typed.worksheets, strict=True)
            any_visible = False
            for sheet, formulas in sorted(pairs, key=lambda pair: pair[0].sheet_state != "visible"):
                top, visible = _rows(sheet, formulas, TITLE_LINES, LAST_COLUMN)[0], sheet.sheet_state == "visible"
                if not is_table(_text(path, [(number, row[: MOST_COLUMNS + 1]) for number, row in top])):
                    if top:
                        unread.setdefault("without the columns that are needed", []).append(repr(sheet.title))
                elif any_visible and not visible:
                    unread.setdefault("that are hidden", []).append(repr(sheet.title))
                else:
                    any_visible |= visible
                    width = max(len(row) for _, row in top)
                    refuse_big_table(path, 0, width)
                    rows, cut = (top, []) if head else _rows(sheet, formulas, LAST_ROW, width + SPARE_COLUMNS)
                    tables[sheet.title] = _text(path, rows)
                    if cut:
                        last = openpyxl.utils.get_column_letter(width + SPARE_COLUMNS)
                        notes.append(
                            f"passed over cells to the right of column {last} in sheet {sheet.title!r}, "
                            f"row {listed(cut)}. Give their columns a name in the header."
                        )
    except VocalclustError:
        raise
    except Exception as error:  # a damaged workbook fails in zip, XML or openpyxl, each in its own way
        raise VocalclustError(f"{path} is not an Excel workbook, or is damaged. Save it again, or as CSV.") from error
    notes += [f"passed over sheets {why}: {listed(names, 30)}." for why, names in unread.items()]
    return tables, [f"{path.name}: {note}" for note in notes]


def _rows(computed: Any, typed: Any, height: int, width: int) -> tuple[list[tuple[int, list[str]]], list[int]]:
    """The rows that hold something, up to their last such cell, and the numbers of those that were cut at `width`.

    A formula that was never computed gives its text.
    """
    computed.reset_dimensions()
    typed.reset_dimensions()
    rows, cut = [], []
    for number, values, formulas in zip(range(height), computed.values, typed.values, strict=False):
        row = [_cell(b if a is None else a) for a, b in zip(values[:width], formulas, strict=False)]
        while row and not row[-1].strip():
            row.pop()
        if row:
            rows.append((number, row))
        if any(_cell(value).strip() for value in set(formulas[width:])):
            cut.append(number + 1)
    return rows, cut


def _cell(value: Any) -> str:
    """Excel keeps a date as that day's midnight."""
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return "" if value is None else str(value)


def _text(path: Path, rows: list[tuple[int, list[str]]]) -> str:
    """Every row keeps its number, and has as many cells as the longest."""
    width = max((len(row) for _, row in rows), default=0)
    refuse_big_table(path, rows[-1][0] if rows else 0, min(width, MOST_COLUMNS))
    buffer, reached = io.StringIO(), 0
    writer = csv.writer(buffer, lineterminator="\n")
    for number, row in rows:
        buffer.write("\n" * (number - reached))
        writer.writerow(row + [""] * (width - len(row)))
        reached = number + 1
    return buffer.getvalue()
