"""How far two tables of labelled segments agree, whether or not their boundaries do."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from napari_vocalclust.common import tags
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.evaluation.timeline import SILENT, counterparts, overlay, pair_segments
from napari_vocalclust.settings import CompareSettings

SAME_EDGE_S = 0.0006
"""Edges this close are the same edge: other tools round to a millisecond, and we round to a sample."""

NO_SEGMENT = "(no segment)"
"""The row or column of the confusion matrix for segments that only the other side has."""

TRUNCATIONS = {tags.TRUNCATED_BEGINNING, tags.TRUNCATED_END}


@dataclass(frozen=True, eq=False)
class Contingency:
    """How often each cluster of one labeling meets each of another's.

    It is sparse, because a column of remarks taken for labels has as many clusters as rows.
    """

    rows: Array
    columns: Array
    counts: sparse.csr_array

    @classmethod
    def of(cls, a: ArrayLike, b: ArrayLike, weights: ArrayLike = 1) -> Contingency:
        """From two labels per item. An item of weight n counts as n items."""
        (row, rows), (column, columns) = pd.factorize(np.asarray(a), sort=True), pd.factorize(np.asarray(b), sort=True)
        counts = np.broadcast_to(np.asarray(weights, np.int64), row.shape)
        return cls(rows, columns, sparse.csr_array((counts, (row, column)), (len(rows), len(columns))))

    def ari(self) -> float:
        """The adjusted Rand index, in Python's integers: squared counts of time bins overflow 64 bits."""
        both, in_a, in_b, pairs = (
            sum(n * (n - 1) for n in counts.tolist()) for counts in (self.counts.data, *self._margins())
        )
        if in_a == in_b == both:
            return 1.0
        return 2 * (both * pairs - in_a * in_b) / ((in_a + in_b) * pairs - 2 * in_a * in_b)

    def nmi(self) -> float:
        """Mutual information over the arithmetic mean of the two entropies."""
        if self.counts.nnz == len(self.rows) == len(self.columns):
            return 1.0
        a, b, _ = map(entropy_bits, self._margins())
        return max(2 * (a + b - entropy_bits(self.counts.data)) / (a + b), 0.0)

    def matches(self) -> pd.DataFrame:
        """The one-to-one pairs of clusters that share most items in all: `a`, `b` and `shared`, largest first."""
        # Each row gets a spare column, so that it can stay single; adding 1 everywhere keeps the spares' edges nonzero.
        weights = sparse.hstack([self.counts + (self.counts > 0), sparse.eye_array(len(self.rows))], format="csr")
        row, column = min_weight_full_bipartite_matching(weights, maximize=True)
        row, column = row[column < len(self.columns)], column[column < len(self.columns)]
        shared = self.counts[row, column] if len(row) else row
        pairs = pd.DataFrame({"a": self.rows[row], "b": self.columns[column], "shared": shared})
        return pairs.sort_values("shared", ascending=False, kind="stable", ignore_index=True)

    def partners(self) -> dict:
        """Each matched row's column."""
        matches = self.matches()
        return dict(zip(matches["a"], matches["b"], strict=True))

    def matched(self) -> int:
        """How many items need no new label once clusters are matched."""
        return int(self.matches()["shared"].sum())

    def confusion(self, most: int) -> pd.DataFrame:
        """The counts with matched clusters on the diagonal, largest first, cut to `most` rows and columns."""
        matches, (in_rows, in_columns, _) = self.matches(), self._margins()
        row, column = (
            pd.unique(np.append(pd.Index(names).get_indexer(first), np.argsort(-sizes, kind="stable")))[:most]
            for names, first, sizes in ((self.rows, matches["a"], in_rows), (self.columns, matches["b"], in_columns))
        )
        return pd.DataFrame(self.counts[row][:, column].toarray(), self.rows[row], self.columns[column])

    def _margins(self) -> tuple[Array, Array, Array]:
        return self.counts.sum(axis=1), self.counts.sum(axis=0), np.array([self.counts.sum()])


def entropy_bits(counts: Array) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(shares @ np.log2(1 / shares))


@dataclass(frozen=True)
class Scores:
    ari: float
    nmi: float
    reassign: float
    """The share of segments or bins that need another label once clusters are matched."""

    @classmethod
    def of(cls, table: Contingency, total: int) -> Scores:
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
    pairs: pd.DataFrame
    """Each segment with its counterpart: `id_a`, `id_b`, `label_a` and `label_b`, or -1 and `NO_SEGMENT`."""

    @property
    def overlap(self) -> float:
        """The share of what was scored that both sides mark; 1 when comparing by segments."""
        return int(self.table.counts.sum()) / self.count

    def confusion(self, most: int) -> pd.DataFrame:
        """Counts of `pairs` for `most` clusters a side, matched ones on the diagonal, and then `NO_SEGMENT`."""
        a, b = self.pairs["label_a"], self.pairs["label_b"]
        both = (a != NO_SEGMENT) & (b != NO_SEGMENT)
        counts = Contingency.of(a[both], b[both]).confusion(most) if both.any() else pd.DataFrame()
        only_a, only_b = a[b == NO_SEGMENT].value_counts(), b[a == NO_SEGMENT].value_counts()
        rows, columns = (
            [*list(dict.fromkeys([*met, *alone.index]))[:most], *[NO_SEGMENT] * bool(len(other))]
            for met, alone, other in ((counts.index, only_a, only_b), (counts.columns, only_b, only_a))
        )
        counts = counts.reindex(index=rows, columns=columns, fill_value=0)
        if len(only_a):
            counts[NO_SEGMENT] = only_a.reindex(rows, fill_value=0)
        if len(only_b):
            counts.loc[NO_SEGMENT] = only_b.reindex(columns, fill_value=0)
        return counts.astype(np.int64)

    def ids_in_cell(self, label_a: str, label_b: str) -> tuple[Array, Array]:
        """Each table's segments that one cell of the confusion matrix counts."""
        cell = self.pairs[(self.pairs["label_a"] == label_a) & (self.pairs["label_b"] == label_b)]
        return np.setdiff1d(cell["id_a"], SILENT), np.setdiff1d(cell["id_b"], SILENT)


def agreement(a: pd.DataFrame, b: pd.DataFrame, settings: CompareSettings) -> Agreement:
    """Both tables have `recording` (a number), `onset_s`, `offset_s`, `label` and `tags`, and at least one row."""
    row_a, row_b = pair_segments(a, b, SAME_EDGE_S)
    pairs = _pairs(a, b, row_a, row_b)
    by = settings.by if settings.by != "auto" else "segments" if len(a) == len(b) == len(row_a) else "bins"
    weights = np.ones(len(row_a), np.int64)
    if by == "bins":
        row_a, row_b, weights = overlay(a, b, settings.bin_ms / 1000)
    assigned_a, assigned_b = ((table["label"] != "").to_numpy() for table in (a, b))
    if settings.unassigned == "ignore":
        kept = (assigned_a[row_a] | (row_a == SILENT)) & (assigned_b[row_b] | (row_b == SILENT))
        row_a, row_b, weights = row_a[kept], row_b[kept], weights[kept]
        pairs = pairs[(pairs["label_a"] != "") & (pairs["label_b"] != "")]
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
    return Agreement(by, count, scores, with_tags, 2 * hits / (len(a) + len(b)), coverage, table, items, pairs)


def _pairs(a: pd.DataFrame, b: pd.DataFrame, same_a: Array, same_b: Array) -> pd.DataFrame:
    """Rows with the same edges pair up. Each other one goes with the row that covers most of it, or with none."""
    rest_a, rest_b = np.setdiff1d(np.arange(len(a)), same_a), np.setdiff1d(np.arange(len(b)), same_b)
    row_a = np.r_[same_a, rest_a, counterparts(b.iloc[rest_b], a)]
    row_b = np.r_[same_b, counterparts(a.iloc[rest_a], b), rest_b]
    row_a, row_b = np.unique([row_a, row_b], axis=1)
    met = (row_a != SILENT) & (row_b != SILENT)
    kept = met | ~(np.isin(row_a, row_a[met]) | np.isin(row_b, row_b[met]))
    columns = {}
    for side, table, rows in (("a", a, row_a[kept]), ("b", b, row_b[kept])):
        columns[f"id_{side}"] = np.append(table.index, SILENT)[rows]
        columns[f"label_{side}"] = np.append(table["label"].to_numpy(object), NO_SEGMENT)[rows]
    return pd.DataFrame(columns)


def _side(table: pd.DataFrame, rows: Array, suffix: str) -> pd.DataFrame:
    return table[["label", "tags"]].iloc[rows].reset_index(names="id").add_suffix(suffix)


def _nothing_to_score(by: str, settings: CompareSettings) -> str:
    if settings.unassigned == "ignore":
        return "Nothing is left to compare without the unassigned segments. Count them as a cluster instead."
    if by == "segments":
        return "No segment has the same boundaries in both. Compare by bins instead."
    return f"No segment is as long as a bin of {settings.bin_ms:g} ms. Choose shorter bins."


def reconcile(items: pd.DataFrame) -> Contingency:
    """The contingency of `label_a` and `label_b`, by `weight`, once `tags_a` and `tags_b` have had their say.

    First, segments that share a truncation or a former cluster become a cluster of their own wherever that matches
    more items. They move all together or not at all, so a tag cannot excuse single mistakes.
    Then an uncertain segment takes whichever of its candidates agrees.
    """
    cases = items.groupby(["label_a", "label_b", "tags_a", "tags_b"])["weight"].sum().reset_index()
    weights = cases["weight"].to_numpy()
    sides = [_Side(cases[f"label_{side}"], cases[f"tags_{side}"]) for side in "ab"]
    a, b = sides
    trials = [(side, rows) for side in sides for rows in side.groups]
    best, improved = Contingency.of(a.clusters, b.clusters, weights).matched(), True
    while improved:
        improved = False
        for side, rows in trials:
            kept = side.clusters.copy()
            side.clusters[rows] = max(kept.max(), len(side.numbers)) + 1
            if (matched := Contingency.of(a.clusters, b.clusters, weights).matched()) > best:
                best, improved = matched, True
            else:
                side.clusters = kept

    partner = Contingency.of(a.clusters, b.clusters, weights).partners()
    for row in range(len(cases)):
        agreeing = (pair for pair in product(a.choices(row), b.choices(row)) if partner.get(pair[0]) == pair[1])
        a.clusters[row], b.clusters[row] = next(agreeing, (a.clusters[row], b.clusters[row]))
    return Contingency.of(a.clusters, b.clusters, weights)


class _Side:
    def __init__(self, labels: pd.Series, texts: pd.Series) -> None:
        self.clusters, names = pd.factorize(labels)
        self.numbers = {name: number for number, name in enumerate(names)}
        self._tags = [tags.split_tags(text) for text in texts]
        self.groups = self._tag_groups()

    def choices(self, row: int) -> list[int]:
        named = (tag.removeprefix(tags.CANDIDATE) for tag in self._tags[row] if tag.startswith(tags.CANDIDATE))
        return [self.clusters[row], *(self.numbers[name] for name in named if name in self.numbers)]

    def _tag_groups(self) -> list[Array]:
        """Rows that another expert might keep apart, largest first: by tag, within one cluster or across all."""
        groups = defaultdict(list)
        for row, held in enumerate(self._tags):
            marks = [tag for tag in held if tag in TRUNCATIONS or tag.startswith(tags.FORMER)]
            marks += ["truncated"] * bool(TRUNCATIONS.intersection(held))
            for key in product(marks, (None, self.clusters[row])):
                groups[key].append(row)
        return [np.array(rows) for rows in sorted(dict.fromkeys(map(tuple, groups.values())), key=len, reverse=True)]
