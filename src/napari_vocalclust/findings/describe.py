"""Each cluster in numbers for each day, condition or folder, and what changed between them."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from napari_vocalclust.audio.finding import relative_names
from napari_vocalclust.common.errors import VocalclustError, counted, first_free, listed
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.evaluation.differences import FEWEST
from napari_vocalclust.findings import changes, quantities
from napari_vocalclust.findings.sources import DAY, Animal, Grouping, from_labeling, from_table
from napari_vocalclust.project.database import SUFFIX
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.project import Project
from napari_vocalclust.settings import BOUT_GAP_S
from napari_vocalclust.workflow.context import in_order

Source = Labeling | Path | str
NAMES = ["animal", "group", "cluster", "next", "measure", "a", "b"]


@dataclass(frozen=True, eq=False)
class Findings:
    """What `describe` found."""

    by: str
    bout_gap_s: float
    groups: pd.DataFrame
    """animal, group, recordings, minutes, segments, bouts, rate_per_min, entropy_bits"""
    measurements: pd.DataFrame
    """animal, group, cluster, measure, n, mean, sd, cv, q1, median, q3"""
    transitions: pd.DataFrame
    """animal, group, cluster, next, count, probability"""
    changes: pd.DataFrame
    """animal, cluster, measure, the groups a and b, the difference b − a, its interval from low to high, changed"""
    animals: list[Animal]
    renditions: dict[str, pd.DataFrame]
    """By animal, a row for each labelled segment."""
    notes: list[str]

    def __str__(self) -> str:
        tested, changed = self.changes["low"].notna().sum(), self.changes[self.changes["changed"]]
        if not tested:
            return "There is only one group." if self.changes.empty else "The groups are too small to tell."
        if changed.empty:
            return f"No change was found in {counted(tested, 'comparison')} by {self.by}."
        names = changed["cluster"] if len(self.animals) == 1 else changed["animal"] + " " + changed["cluster"]
        return f"Changed by {self.by}: {listed(names.unique(), 12)} ({len(changed):,} of {tested:,} comparisons)."

    def changed(self) -> pd.DataFrame:
        """The rows of `changes` that changed, the clearest first, with the difference as a `percent` of a's mean."""
        means = self.measurements.rename(columns={"group": "a"})[["animal", "a", "cluster", "measure", "mean"]]
        rows = self.changes[self.changes["changed"]].merge(means, how="left")
        is_size = rows["measure"].str.contains(r"(?:hz|min|(?<!per)_s)$") & (rows["mean"] > 0)
        rows["percent"] = (100 * rows["difference"] / rows.pop("mean")).where(is_size)
        return rows.loc[(-abs(rows["difference"]) / (rows["high"] - rows["low"])).sort_values(kind="stable").index]


def describe(
    labelings: Source | Iterable[Source],
    by: str = DAY,
    *,
    date_order: str | None = None,
    context: Path | str | None = None,
    bout_gap_s: float = BOUT_GAP_S,
    progress: Progress = silent,
) -> Findings:
    """Each cluster's measurements and transitions in each group of recordings, and what changed between the groups.

    Args:
        labelings: One, or a list with one for each animal. The path of a project, or of a table from `label`, does too.
        by: A column of the context, "day" or "subfolder".
        date_order: How to read a date such as 230312: "dmy", "ymd" or "mdy". By default as the project was told.
        context: A table of facts about the recordings, in place of the project's own.
        bout_gap_s: A longer silence ends a bout.
        progress: Called with the step's name, the amount done and the total.
    """
    sources = [labelings] if isinstance(labelings, Source) else list(labelings)
    if not sources:
        raise VocalclustError("There is nothing to describe. Give a labeling for each animal.")
    grouping, animals = Grouping(by, date_order, bout_gap_s, Path(context) if context else None), list[Animal]()
    for source, name in zip(sources, _names(sources), strict=True):
        with ExitStack() as stack:
            if not isinstance(source, Labeling) and Path(source).suffix.lower() == SUFFIX:
                source = stack.enter_context(Project.open(source)).labeling()
            if isinstance(source, Labeling):
                read = [from_labeling(source, name, grouping, progress)]
            else:
                read = from_table(Path(source), name, grouping, progress)
        for animal in read:
            animals.append(replace(animal, name=first_free(animal.name, [other.name for other in animals])))
    return findings_of(animals, grouping, progress)


def _names(sources: Sequence[Source]) -> list[str]:
    paths = [(source.project.path if isinstance(source, Labeling) else Path(source)).resolve() for source in sources]
    if len(set(paths)) < len(paths):
        twice = next(path for path in paths if paths.count(path) > 1)
        raise VocalclustError(f"{twice.name} is given twice, and would count as two animals. Give each animal once.")
    return [name.removesuffix(path.suffix) for name, path in zip(relative_names(paths), paths, strict=True)]


def findings_of(animals: list[Animal], grouping: Grouping, progress: Progress = silent) -> Findings:
    progress("Describing clusters", 0, 0)
    tables = {animal.name: quantities.renditions(animal) for animal in animals}
    groups = _joined({a.name: quantities.groups(a, tables[a.name]) for a in animals})
    measurements = _joined({a.name: quantities.distributions(a, tables[a.name]) for a in animals})
    transitions = _joined({name: quantities.transitions(table) for name, table in tables.items()})

    count = sum(len(changes.pairs(list(animal.recordings["group"].cat.categories))) for animal in animals)
    risk = changes.RISK / (2 if len(animals) >= FEWEST and count else 1)
    parts: list[pd.DataFrame] = []
    for animal in animals:
        for rows in changes.within_animal(animal, tables[animal.name], risk / max(count, 1)):
            progress("Comparing groups", len(parts), count)
            parts.append(rows)
    if len(animals) > 1 or not parts:
        own = [list(animal.recordings["group"].cat.categories) for animal in animals]
        order = longest if set(longest := max(own, key=len)) == set(groups["group"]) else in_order(set(groups["group"]))
        parts.append(changes.over_animals(measurements, order, risk))
    found = _plain(pd.concat(parts, ignore_index=True))
    notes = [f"{animal.name}: {note}" for animal in animals for note in animal.notes] + _too_small(found, groups)
    return Findings(grouping.by, grouping.bout_gap_s, groups, measurements, transitions, found, animals, tables, notes)


def _joined(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    joined = pd.concat({name: _plain(table) for name, table in tables.items()}, names=["animal"])
    return joined.reset_index("animal").reset_index(drop=True)


def _plain(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype(dict.fromkeys(table.columns.intersection(NAMES), "str"))


def _too_small(found: pd.DataFrame, groups: pd.DataFrame) -> list[str]:
    notes = []
    for animal, rows in found.groupby("animal", sort=False):
        unit, untested = "animals" if animal == changes.ALL else "recordings", rows["low"].isna()
        small = groups.loc[(groups["animal"] == animal) & (groups["recordings"] < FEWEST), "group"]
        if len(small):
            what = f"These groups are too small to tell: {listed(small)}"
        elif untested.any():
            what = f"For {untested.sum():,} of {len(rows):,} comparisons the groups are too small to tell"
        else:
            continue
        notes.append(f"{'Over all animals' if unit == 'animals' else animal}: {what}. Each side needs {FEWEST} {unit}.")
    return notes
