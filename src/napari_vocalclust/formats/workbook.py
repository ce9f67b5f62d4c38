"""An Excel workbook's sheets as CSV text."""

import csv
import io
import zipfile
from collections.abc import Callable
from contextlib import closing
from datetime import datetime, time
from pathlib import Path
from typing import Any

from napari_vocalclust.common.errors import VocalclustError, listed
from napari_vocalclust.formats.annotations import MOST_COLUMNS, TITLE_LINES, refuse_big_table
from napari_vocalclust.formats.text import read_bytes, refuse_large

LAST_ROW, LAST_COLUMN = 2**20, 2**14
SPARE_COLUMNS = 26
"""How far to the right of its first rows a sheet is read. One stray cell could make every row 16,384 cells long."""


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
