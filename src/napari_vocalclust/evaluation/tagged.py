"""Reading two labelings as generously as their tags allow (the paper's section 2.2.2)."""

from collections import defaultdict
from itertools import product

import numpy as np
import pandas as pd

from napari_vocalclust import tags
from napari_vocalclust.arrays import Array
from napari_vocalclust.evaluation.contingency import Contingency

TRUNCATIONS = {tags.TRUNCATED_BEGINNING, tags.TRUNCATED_END}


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
