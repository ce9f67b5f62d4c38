"""How far two tables of labelled segments agree, whether or not their boundaries do."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_vocalclust.arrays import Array
from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.evaluation.contingency import Contingency
from napari_vocalclust.evaluation.settings import CompareSettings
from napari_vocalclust.evaluation.tagged import reconcile
from napari_vocalclust.evaluation.timeline import SILENT, overlay, pair_segments

SAME_EDGE_S = 0.0006
"""Edges this close are the same edge: other tools round to a millisecond, and we round to a sample."""


@dataclass(frozen=True)
class Scores:
    ari: float
    nmi: float
    reassign: float
    """The share of segments or bins that need another label once clusters are matched."""

    @classmethod
    def of(cls, table: Contingency, total: int) -> "Scores":
        """`total` also counts what only one side marks, which scores nothing.

        Were silence a cluster, two tables that mark entirely different sounds would agree perfectly.
        """
        overlap = int(table.counts.sum()) / total
        return cls(overlap * table.ari(), overlap * table.nmi(), 1 - table.matched() / total)

    def __str__(self) -> str:
        return f"ARI {self.ari:.3f}, NMI {self.nmi:.3f}, to reassign {self.reassign:.1%}"


@dataclass(frozen=True, eq=False)
class Agreement:
    by: str
    """Either segments or bins."""
    count: int
    """How many of those were scored."""
    scores: Scores
    with_tags: Scores
    segment_f1: float
    coverage: tuple[float, float]
    """The share of each table's segments that is in a cluster."""
    table: Contingency
    items: pd.DataFrame
    """What both sides mark: `id_a` and `id_b` from the tables' indexes, their labels and tags, and a `weight`."""

    @property
    def overlap(self) -> float:
        """The share of what was scored that both sides mark; 1 when comparing by segments."""
        return int(self.table.counts.sum()) / self.count

    def ids_in_cell(self, label_a: str, label_b: str) -> tuple[Array, Array]:
        """Each table's segments that one cell of the confusion matrix counts."""
        cell = self.items[(self.items["label_a"] == label_a) & (self.items["label_b"] == label_b)]
        return np.unique(cell["id_a"]), np.unique(cell["id_b"])


def agreement(a: pd.DataFrame, b: pd.DataFrame, settings: CompareSettings) -> Agreement:
    """Both tables have `recording` (a number), `onset_s`, `offset_s`, `label` and `tags`, and at least one row."""
    row_a, row_b = pair_segments(a, b, SAME_EDGE_S)
    by = settings.by if settings.by != "auto" else "segments" if len(a) == len(b) == len(row_a) else "bins"
    weights = np.ones(len(row_a), np.int64)
    if by == "bins":
        row_a, row_b, weights = overlay(a, b, settings.bin_ms / 1000)
    assigned_a, assigned_b = ((table["label"] != "").to_numpy() for table in (a, b))
    if settings.unassigned == "ignore":
        kept = (assigned_a[row_a] | (row_a == SILENT)) & (assigned_b[row_b] | (row_b == SILENT))
        row_a, row_b, weights = row_a[kept], row_b[kept], weights[kept]
    if not (count := int(weights.sum())):
        raise VocalclustError(_nothing_to_score(by, settings))

    both = (row_a != SILENT) & (row_b != SILENT)
    sides = [_side(a, row_a[both], "_a"), _side(b, row_b[both], "_b")]
    items = pd.concat(sides, axis=1).assign(weight=weights[both])
    table = Contingency.of(items["label_a"], items["label_b"], items["weight"])
    scores = Scores.of(table, count)
    tagged = (items[["tags_a", "tags_b"]] != "").to_numpy().any()
    with_tags = Scores.of(reconcile(items), count) if tagged else scores
    hits = len(pair_segments(a, b, settings.tolerance_ms / 1000)[0])
    coverage = float(assigned_a.mean()), float(assigned_b.mean())
    return Agreement(by, count, scores, with_tags, 2 * hits / (len(a) + len(b)), coverage, table, items)


def _side(table: pd.DataFrame, rows: Array, suffix: str) -> pd.DataFrame:
    return table[["label", "tags"]].iloc[rows].reset_index(names="id").add_suffix(suffix)


def _nothing_to_score(by: str, settings: CompareSettings) -> str:
    if settings.unassigned == "ignore":
        return "Nothing is left to compare without the unassigned segments. Count them as a cluster instead."
    if by == "segments":
        return "No segment has the same boundaries in both. Compare by bins instead."
    return f"No segment is as long as a bin of {settings.bin_ms:g} ms. Choose shorter bins."
