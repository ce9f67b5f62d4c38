"""Facts about recordings, such as animal, age or condition: for colouring, counting and export, never clustering."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import VocalclustError, counted, listed
from napari_vocalclust.formats.annotations import OURS
from napari_vocalclust.formats.cells import parse_number, read_text_table
from napari_vocalclust.formats.names import places_of
from napari_vocalclust.formats.reading import name_index
from napari_vocalclust.project.dataset import Dataset
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.project import Project

NOTE = "context"


def join_context(project: Project, path: Path | str, encoding: str | None = None) -> list[str]:
    """Keep a table of facts about the recordings in the project, in place of any earlier one. Returns notes.

    Args:
        project: An open project.
        path: A table with a row for each recording: its file name, and facts such as age or condition.
        encoding: Of text files that are not Unicode, such as "cp1252".
    """
    facts, notes = read_context([recording.path for recording in project.recordings], Path(path), encoding)
    project.set_note(NOTE, facts.to_dict("list"))
    return notes


def read_context(recordings: Sequence[Path], path: Path, encoding: str | None = None) -> tuple[pd.DataFrame, list[str]]:
    """The facts as text, with a row for each of the recordings, and notes."""
    path = path.absolute()
    table, notes = read_text_table(path, encoding)
    if len(table.columns) < 2:
        raise VocalclustError(f"{path} only names files. Add a column for each fact, such as age or condition.")
    index = name_index(recordings)
    places = places_of(index.find_all(list(table["file"]), path))
    strangers = table["file"][places < 0]
    rows = table.assign(file=places)[places >= 0].groupby("file")
    if not rows.ngroups:
        problem = (
            f"{path} names none of the project's recordings: it has {listed(strangers, 3) or 'no rows'}, "
            f"and the project has {listed(index.shown, 3)}."
        )
        raise VocalclustError(" ".join([problem, *index.notes()]))
    if (differ := (rows.nunique() > 1).any(axis=1)).any():
        name = index.shown[int(differ.idxmax())]
        raise VocalclustError(f"{path} has different rows for {name}. Keep one row for each recording.")
    facts = rows.first().fillna("")
    unlisted = [name for place, name in enumerate(index.shown) if place not in facts.index]
    facts = facts.rename(columns=lambda name: f"recording_{name}" if name in OURS else name)
    problems = {"no row in the table": unlisted, "no recording in the project": list(strangers)}
    notes += [
        f"{counted(len(names), 'file')} with {lack}: {listed(names)}." for lack, names in problems.items() if names
    ]
    return facts.reindex(range(len(recordings)), fill_value=""), notes + index.notes()


def context_names(project: Dataset) -> list[str]:
    return list(project.note(NOTE, {}))


def context_columns(project: Dataset, ids: Array) -> pd.DataFrame:
    """The facts as text by segment id; "" where the table had no row for the recording."""
    facts = pd.DataFrame(project.note(NOTE, {}), dtype="str").reindex(project.all_segments.recording[ids])
    return facts.fillna("").set_axis(pd.Index(ids, name="segment"))


def context_values(project: Dataset, ids: Array, fact: str) -> pd.Series:
    """One fact by segment id, as categories `in_order`."""
    if fact not in context_names(project):
        known = listed(context_names(project), 20) or "none; join a table first"
        raise VocalclustError(f"There is no fact {fact!r}. The project has: {known}.")
    values = context_columns(project, ids)[fact]
    return values.astype(pd.CategoricalDtype(in_order(values.unique()), ordered=True))


def in_order(texts: Iterable[str]) -> list[str]:
    """Numbers by size, then other text."""
    return sorted(texts, key=lambda text: (math.inf if pd.isna(number := parse_number(text)) else number, text))


def context_counts(labeling: Labeling, fact: str) -> pd.DataFrame:
    """Segments by cluster (rows, largest first) and by the value of one fact (columns)."""
    labels = labeling.labels()
    values = context_values(labeling.project, labels.index.to_numpy(), fact)
    counts = pd.crosstab(labels.to_numpy(object), values.to_numpy(object), rownames=["label"], colnames=[fact])
    return counts.loc[labels.value_counts().index, values.cat.categories]
