"""From the tokens that WhisperSeg writes to segments. A row is (onset, offset, cluster), with times in columns."""

import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from napari_vocalclust.arrays import Array

TRIPLE = re.compile(r"<\|([0-9]+)\|>([0-9]+)<\|([0-9]+)\|>")
COLUMNS_PER_TIME_TOKEN = 2

Row = tuple[int, int, int]


def parse(text: str, clusters: Collection[int]) -> list[Row]:
    """The well-formed segments among one window's joined tokens."""
    triples = ([int(number) for number in triple] for triple in TRIPLE.findall(text))
    return [
        (onset * COLUMNS_PER_TIME_TOKEN, offset * COLUMNS_PER_TIME_TOKEN, cluster)
        for onset, cluster, offset in triples
        if cluster in clusters and offset > onset
    ]


def stitch(windows: Iterable[tuple[int, list[Row]]]) -> Array:
    """One trial's (n, 2) bounds, from each window's first column and rows. A sound that a seam cut is made whole."""
    rows: list[list[int]] = []
    for first, found in windows:
        for index, (onset, offset, cluster) in enumerate(found):
            if index == 0 and rows and rows[-1][1:] == [first + onset, cluster]:
                rows[-1][1] = first + offset
            else:
                rows.append([first + onset, first + offset, cluster])
    return np.array(rows, float).reshape(-1, 3)[:, :2]


def consolidate(trials: Sequence[Array], radius: float) -> Array:
    """The mean bounds of each group on which at least half the trials, and two, agree; in time order."""
    from sklearn.cluster import DBSCAN

    pooled = np.concatenate(trials)
    if len(trials) > 1 and len(pooled):
        # The distance is the mean of the two edges' differences.
        groups = DBSCAN(2 * radius, min_samples=max(2, -(-len(trials) // 2)), metric="manhattan").fit_predict(pooled)
        sums = np.zeros((groups.max() + 1, 2))
        np.add.at(sums, groups[groups >= 0], pooled[groups >= 0])
        pooled = sums / np.bincount(groups[groups >= 0])[:, None]
    return np.unique(pooled, axis=0)
