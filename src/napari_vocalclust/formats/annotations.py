"""What every reader returns, and the checks that need no audio."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_vocalclust.audio.band import FREQUENCIES
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import VocalclustError, counted, listed
from napari_vocalclust.formats.hints import PLAYED

OURS = ["file", "onset_s", "offset_s", "label", "tags"]
REJECTED = "rejected"
"""A column of booleans, in tables whose program or user has turned some rows down."""
NO_LABEL = "(unassigned)"
"""Stands for a blank label in formats where a blank means background or is not allowed."""
ROUNDING_S = 0.010
"""How far a time may lie outside its recording and still be clipped without a word."""
MOST_ROWS = 2_000_000
MOST_COLUMNS = 2_000
MOST_CELLS = 100_000_000
TITLE_LINES = 100
"""How far down a table's header is looked for."""
_FRAGILE = re.compile(
    r"\(*(?:[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity|nan|1\.#IND|1\.#QNAN)"
    r"|true|false|#?n/?a|#N/A N/A|<NA>|null|none|noise|annotation_start|annotation_end|.*_proposals)\)*",
    re.IGNORECASE,
)
"""Numbers, truth values and blanks to pandas; the names that DAS reserves; and those with brackets already."""


class UnclearError(VocalclustError):
    """A file might be read if the user said what its columns hold."""

    def __init__(self, message: str, where: Path) -> None:
        super().__init__(message, where)
        self.path = where.with_name(re.sub(r"(?i)(?<=\.xlsx) \[.*\]$", "", where.name))

    def __str__(self) -> str:
        return str(self.args[0])


class NoSuchColumnError(UnclearError):
    """A file lacks the column, tier or list that was asked for."""


@dataclass(eq=False)
class Annotations:
    table: pd.DataFrame
    """`OURS`, any `FREQUENCIES` and `REJECTED`, then other columns as text. The index is the row's number."""
    notes: list[str] = field(default_factory=list)
    path: Path = field(default_factory=Path)
    silent: Sequence[str] = ()
    """Recordings that rows name without giving a time."""
    in_samples: bool = False
    """The file gave only sample numbers, which onset_s and offset_s then hold."""
    label_choices: Sequence[str] = ()
    """If no labels were read, the columns that could hold them."""
    sheet: str = ""
    """Its name in a workbook."""
    clock: str = PLAYED
    """By which its times and frequencies go in a slowed recording; blank if that is not known."""
    bare_frequencies: bool = False
    """Nothing says whether they are in Hz or kHz."""
    lengths: Mapping[str, float] | None = None
    """From a file that drops its recordings' folders: their seconds or NaN, in the order of their paths."""
    embeddings: Callable[[], Array] | None = None
    """Loads the paper's features, with a row for each of the file's."""

    @property
    def where(self) -> Path:
        return sheet_path(self.path, self.sheet)

    def offer_labels(self, choices: Sequence[str]) -> None:
        if choices and len(self.table):
            self.label_choices = choices
            advice = f"--label-column chooses from {listed(choices, 30)}"
            self.notes.append(f"{self.where.name}: no column of labels was recognised. {advice}.")


def sheet_path(path: Path, sheet: str) -> Path:
    """What messages call a workbook's sheet."""
    return path.with_name(f"{path.name} [{re.sub(r'[/:]', ' ', sheet)}]") if sheet else path


def annotations_of(
    path: Path, columns: Mapping[str, Any], rows: Array | None = None, notes: Iterable[str] = ()
) -> Annotations:
    """Check a reader's columns, of which only the times are required, and drop rows that have no length."""
    onset, offset = (np.asarray(columns[name], float) for name in OURS[1:3])
    refuse_long(path, len(onset))
    rows = np.arange(1, len(onset) + 1) if rows is None else rows
    for wrong, problem in (
        (~np.isfinite(onset) | ~np.isfinite(offset), "a time is blank or not a number. Fill it in, or delete the row"),
        (offset < onset, "it ends before it starts. Are the columns swapped, or is the second a duration?"),
        (onset < -ROUNDING_S, "it starts before the recording does. Do the times count from another event?"),
    ):
        if wrong.any():
            at = wrong.argmax()
            raise UnclearError(
                str(row_error(path, rows[at], f"from {onset[at]:.10g} to {offset[at]:.10g}, {problem}")), path
            )
    texts = dict.fromkeys(OURS, np.full(len(onset), "", object)) | dict(columns)
    texts["label"] = map_distinct(texts["label"], lambda text: "" if text.strip() == NO_LABEL else text.strip())
    numbers = {"onset_s": onset, "offset_s": offset} | {
        n: np.asarray(texts[n], bool if n == REJECTED else float) for n in (*FREQUENCIES, REJECTED) if n in texts
    }
    table = pd.DataFrame(
        {name: numbers[name] if name in numbers else pd.array(values, "str") for name, values in texts.items()},
        pd.Index(rows, name="row"),
    )
    notes = list(notes)
    if (points := onset == offset).any():
        notes.append(
            f"{path.name}: passed over {counted(points.sum(), 'point')} in time, since a segment has a length."
        )
        table = table[~points]
    return Annotations(table, notes, path)


def refuse_long(path: Path, rows: int) -> None:
    if rows > MOST_ROWS:
        raise VocalclustError(f"{path} has more than {MOST_ROWS:,} rows. Split it into smaller files.")


def refuse_big_table(path: Path, rows: int, columns: int) -> None:
    if rows > MOST_ROWS or columns > MOST_COLUMNS or rows * columns > MOST_CELLS:
        raise VocalclustError(
            f"{path} has more than {MOST_ROWS:,} rows, {MOST_COLUMNS:,} columns or {MOST_CELLS:,} cells. Split it."
        )


def row_error(path: Path, row: int, problem: str) -> VocalclustError:
    return VocalclustError(f"{path}, row {row}: {problem}{'' if problem.endswith('?') else '.'}")


def map_distinct(values: Any, change: Callable[[Any], Any]) -> Array:
    """Apply a function once per distinct value: columns of names are long but repetitive."""
    codes, distinct = pd.factorize(np.asarray(values, object), use_na_sentinel=False)
    return np.array([change(value) for value in distinct], object)[codes]


def bracketed(labels: Any, wanted: Callable[[str], bool] = lambda label: True) -> Array:
    """For programs that read labels with pandas: brackets round those that would not stay the text that they are."""
    return map_distinct(labels, lambda label: f"({label})" if _is_fragile(label) and wanted(label) else label)


def unbracketed(labels: Any) -> Array:
    return map_distinct(
        labels, lambda label: label[1:-1] if label[:1] + label[-1:] == "()" and _is_fragile(label) else label
    )


def _is_fragile(label: str) -> bool:
    return bool(_FRAGILE.fullmatch(label))


def one_line(text: str) -> str:
    return re.sub(r"[\t\r\n]+", " ", text)
