"""Some columns of a table that may have millions of rows, as `label` writes for a season."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from napari_vocalclust.formats.annotations import OURS
from napari_vocalclust.formats.cells import parse_numbers, unguarded
from napari_vocalclust.formats.columns import key
from napari_vocalclust.formats.reading import read_annotations

TIMES = OURS[1:3]


def read_season(path: Path, numbers: Sequence[str], texts: Sequence[str]) -> pd.DataFrame:
    """`OURS`, and those of the other columns that it has. Text comes as categories.

    A table that is as we wrote it is read in bulk. Any other is read as annotations, which needs more memory.
    """
    with suppress(ValueError, OSError):
        return _in_bulk(path, [*TIMES, *numbers], [name for name in (*OURS, *texts) if name not in (*TIMES, *numbers)])
    table = read_annotations(path).table
    table = table.rename(columns=_respelt(table.columns, [*numbers, *texts]))
    rows = table.index.to_numpy()
    parsed = {name: parse_numbers(path, name, table[name].to_numpy(object), rows) for name in numbers if name in table}
    table = table.filter(dict.fromkeys([*OURS, *texts]))
    return table.astype(dict.fromkeys(table.columns.drop(TIMES), "category")).assign(**parsed).reset_index(drop=True)


def _respelt(columns: pd.Index, wanted: Sequence[str]) -> dict[str, str]:
    """Wanted names by the columns that spell them another way, as "Pitch (Hz)" does."""
    spellings = {key(name): name for name in columns}
    return {spellings[key(name)]: name for name in wanted if name not in columns and key(name) in spellings}


def _in_bulk(path: Path, numbers: list[str], texts: list[str]) -> pd.DataFrame:
    if _respelt(pd.read_csv(path, nrows=0).columns, [*numbers, *texts]):
        raise ValueError("a column was renamed")
    kinds = dict.fromkeys(numbers, "float64") | dict.fromkeys(texts, "str")
    blanks = {name: [""] for name in numbers}
    table = pd.read_csv(path, usecols=kinds.__contains__, dtype=kinds, keep_default_na=False, na_values=blanks)
    if not set(OURS) <= set(table) or not isinstance(table.index, pd.RangeIndex):
        raise ValueError("not our columns")
    if not np.all(table["onset_s"] <= table["offset_s"]):
        raise ValueError("a row is no segment")
    for name in table.columns.intersection(texts):
        table[name] = table[name].astype("category").map(lambda cell: unguarded(cell).strip()).astype("category")
    return table
