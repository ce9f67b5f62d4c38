"""How often each cluster of one labeling meets each of another's, and the scores that follow from it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from napari_vocalclust.common.arrays import Array


@dataclass(frozen=True, eq=False)
class Contingency:
    """Sparse, because a column of remarks taken for labels has as many clusters as rows."""

    rows: Array
    columns: Array
    counts: sparse.csr_array

    @classmethod
    def of(cls, a: ArrayLike, b: ArrayLike, weights: ArrayLike = 1) -> "Contingency":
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
