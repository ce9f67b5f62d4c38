"""The paper's evaluation over several animals: every labeling against the manual ones of the same animal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_vocalclust.audio.finding import relative_names
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.project.labeling import KINDS, MANUAL
from napari_vocalclust.project.project import Project
from napari_vocalclust.settings import CompareSettings
from napari_vocalclust.workflow.compare import Side, compare_pairs

LEFT_OUT = "none"
EXPERTS = "manual vs manual"

SCORES = ("ari", "nmi")
STARS = {0.001: "***", 0.01: "**", 0.05: "*"}


@dataclass(frozen=True, eq=False)
class Study:
    """What `study` found."""

    pairs: pd.DataFrame
    """`animal`, then the `kind` and `group` of `a`, then its scores against the manual labeling `b`."""
    settings: CompareSettings
    notes: list[str]

    def by_kind(self) -> pd.DataFrame:
        """The paper's Table 1."""
        return summarise(self.pairs, "kind")

    def by_group(self) -> pd.DataFrame:
        """The boxes of the paper's Figures 6 and 7: the experts together, and each other labeling by its name."""
        return summarise(self.pairs, "group")


def study(
    projects: Sequence[Path | str], kinds: Mapping[str, str] | None = None, progress: Progress = silent, **options: Any
) -> Study:
    """Compare every labeling with the manual ones of the same animal, over several animals.

    Args:
        projects: One `.vocalclust` file for each animal.
        kinds: By a labeling's name, "manual", "semi-automated" or "automated" in place of its own; or "none".
        progress: Called with the step's name, the amount done and the total.
        **options: `by`, `unassigned`, `bin_ms` and `tolerance_ms`, as in `vocalclust compare --help`.
    """
    settings, kinds = CompareSettings(**options), kinds or {}
    if wrong := set(kinds.values()) - {*KINDS, LEFT_OUT}:
        raise VocalclustError(f"There is no kind {min(wrong)!r}; choose one of: {', '.join(KINDS)}, {LEFT_OUT}.")
    paths = list(dict.fromkeys(Path(path).resolve() for path in projects))
    rows, notes, seen = [], [], set()
    for done, (path, animal) in enumerate(zip(paths, relative_names(paths), strict=True)):
        progress("Comparing labelings", done, len(paths))
        with Project.open(path) as project:
            seen.update(project.labeling_names)
            found, remarks = _one_animal(project, kinds, settings)
        rows += [{"animal": animal.removesuffix(path.suffix), **row} for row in found]
        notes += [f"{animal}: {remark}" for remark in remarks]
    if unknown := kinds.keys() - seen:
        raise VocalclustError(f"No project has a labeling {min(unknown)!r}. They have: {', '.join(sorted(seen))}.")
    if not rows:
        advice = "Each project needs a manual labeling and one other; --kind NAME=manual says that one is manual."
        raise VocalclustError("\n".join([f"There is nothing to compare. {advice}", *notes]))
    if not any(row["kind"] == MANUAL for row in rows):
        notes.append("No animal has two manual labelings, so there is no agreement between experts to test against.")
    rows.sort(key=lambda row: KINDS.index(row["kind"]))
    return Study(pd.DataFrame(rows), settings, notes)


def _one_animal(
    project: Project, kinds: Mapping[str, str], settings: CompareSettings
) -> tuple[list[dict[str, Any]], list[str]]:
    kind, sides, notes = {}, [], []
    for labeling in map(project.labeling, project.labeling_names):
        kind[labeling.name] = kinds.get(labeling.name, labeling.kind)
        if not labeling.clusters:
            notes.append(f"Left out {labeling.name}, which has no labels.")
        elif labeling.name not in kinds and labeling.is_consensus:
            notes.append(f"Left out {labeling.name}: a consensus is not independent of its voters.")
        elif kind[labeling.name] != LEFT_OUT:
            sides.append(Side.of(labeling))
    experts_last = sorted(sides, key=lambda side: kind[side.name] == MANUAL)
    comparison = compare_pairs(((a, b) for a, b in combinations(experts_last, 2) if kind[b.name] == MANUAL), settings)
    rows = [
        {"kind": kind[pair.a], "group": EXPERTS if kind[pair.a] == MANUAL else f"{pair.a} ({kind[pair.a]})"}
        | pair.scores()
        for pair in comparison.pairs
    ]
    return rows, [*notes, *comparison.notes] + ["No pair with a manual labeling."] * (not rows)


def summarise(pairs: pd.DataFrame, by: str) -> pd.DataFrame:
    """For each value of the column `by`: the pairs, each score's mean and SD, and a two-sided Mann–Whitney U test.

    The test is against the pairs whose `kind` is manual, and is NaN for those and without them.
    """
    from scipy.stats import mannwhitneyu

    experts = pairs[pairs["kind"] == MANUAL]
    rows = {}
    for name, group in pairs.groupby(by, sort=False):
        tested = len(experts) and (group["kind"] != MANUAL).all()
        row: dict[str, float] = {"pairs": len(group)}
        for score in SCORES:
            u, p = mannwhitneyu(group[score], experts[score]) if tested else (np.nan, np.nan)
            row |= {score: group[score].mean(), f"{score}_sd": group[score].std(), f"{score}_u": u, f"{score}_p": p}
        rows[name] = row
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(by)


def stars(p: float) -> str:
    return next((mark for level, mark in STARS.items() if p < level), "" if np.isnan(p) else "n.s.")
