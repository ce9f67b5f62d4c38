"""Where to look when proofreading: outliers, look-alike clusters and typical members.

`labels` holds a cluster number per row of `vectors`, negative for a segment that is in none.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from napari_vocalclust.clustering.neighbours import nearest, neighbours_among
from napari_vocalclust.common.arrays import Array, sample_rows, squared_distances

NEIGHBOURS = 5
MOST_COMPARED = 4000
"""A larger cluster is stood in for by a sample of this many members."""
FENCE = 3.0
"""Tukey's fence for "far out", in interquartile ranges above the upper quartile."""
MOST_PER_PAIR = 300
MOST_CHAINED = 1000


def outlier_scores(vectors: Array, labels: Array) -> Array:
    """The paper's rank: the mean Euclidean distance to the 5 nearest in the same cluster; 0 for a lone segment."""
    scores = np.zeros(len(labels), np.float32)
    for _, rows in _clusters(labels):
        if len(rows) > 1:
            compared = rows[sample_rows(len(rows), MOST_COMPARED)]
            scores[rows] = neighbours_among(vectors, compared, NEIGHBOURS, rows)[1].mean(axis=1)
    return scores


def find_outliers(scores: Array, labels: Array) -> Array:
    """Whether each score is far out for its own cluster."""
    outliers = np.zeros(len(labels), bool)
    for _, rows in _clusters(labels):
        lower, upper = np.percentile(scores[rows], [25, 75])
        outliers[rows] = scores[rows] > upper + FENCE * (upper - lower)
    return outliers


def majority(votes: Array) -> tuple[Array, Array]:
    """Each row's commonest value, the earliest in a tie, and its share of the row."""
    support = (votes[:, :, None] == votes[:, None]).mean(axis=2)
    return votes[np.arange(len(votes)), support.argmax(axis=1)], support.max(axis=1)


def similar_pairs(vectors: Array, labels: Array) -> tuple[Array, Array]:
    """Every (first, second) pair of clusters, the most alike first, and how far apart each pair is.

    The distance is between the two means, in standard deviations along the line that joins them.
    """
    samples = {label: vectors[rows[sample_rows(len(rows), MOST_PER_PAIR)]] for label, rows in _clusters(labels)}
    means = np.array([sample.mean(axis=0, dtype=float) for sample in samples.values()])
    pairs = np.array(list(combinations(range(len(samples)), 2)), np.int64).reshape(-1, 2)
    if len(pairs) == 0:
        return pairs, np.empty(0)
    gaps, variances = np.empty((2, len(means), len(means)))
    for index, sample in enumerate(samples.values()):
        lines = means - means[index]
        gaps[index] = np.linalg.norm(lines, axis=1)
        variances[index] = (sample @ lines.T).var(axis=0) / np.maximum(gaps[index] ** 2, np.finfo(float).tiny)
    # The typical variance is added so that clusters of one segment are not infinitely far from each other.
    pooled = (variances + variances.T + variances.mean()) / 3
    apart = (gaps / np.sqrt(pooled if pooled.any() else 1))[*pairs.T]
    order = np.argsort(apart, kind="stable")
    return np.array(list(samples))[pairs[order]], apart[order]


def exemplars(vectors: Array, labels: Array, count: int) -> dict[int, Array]:
    """Up to `count` rows of each cluster: its most central member, then others that span its typical half."""
    chosen = {}
    for label, rows in _clusters(labels):
        sample = rows[sample_rows(len(rows), MOST_COMPARED)]
        centre = np.median(vectors[sample], axis=0, keepdims=True)
        typical = sample[nearest(vectors[sample], centre, max(len(sample) // 2, count))[0][0]]
        picks, remoteness = [0], np.full(len(typical), np.inf)
        while len(picks) < min(count, len(typical)):
            remoteness = np.minimum(remoteness, np.linalg.norm(vectors[typical] - vectors[typical[picks[-1]]], axis=1))
            remoteness[picks[-1]] = -1
            picks.append(int(remoteness.argmax()))
        chosen[label] = typical[picks]
    return chosen


def chain(vectors: Array) -> Array:
    """The rows in an order that starts at the most remote, and always goes on to the nearest that is left.

    Of very many, a sample is chained, and each of the others follows its nearest in the sample.
    """
    if not len(vectors):
        return np.empty(0, np.int64)
    links = vectors[sample_rows(len(vectors), MOST_CHAINED)].astype(np.float32)
    centred = links - links.mean(axis=0)
    remoteness, ranks = squared_distances(centred, centred), np.empty(len(links))
    link = np.linalg.norm(centred, axis=1).argmax()
    for rank in range(len(links)):
        ranks[link], remoteness[:, link] = rank, np.inf
        link = remoteness[link].argmin()
    followed, distances = nearest(links, vectors, 1)
    return np.lexsort((distances[:, 0], ranks[followed[:, 0]]))


def _clusters(labels: Array) -> Iterator[tuple[int, Array]]:
    for label in np.unique(labels[labels >= 0]).tolist():
        yield label, np.flatnonzero(labels == label)
