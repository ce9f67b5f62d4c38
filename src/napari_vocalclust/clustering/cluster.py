"""Clusters, their confidence and the embedding, by whichever method the settings name."""

from dataclasses import dataclass

import numpy as np

from napari_vocalclust.arrays import Array, Fitted
from napari_vocalclust.clustering.embedding import embed
from napari_vocalclust.clustering.paper import paper_clusters
from napari_vocalclust.clustering.settings import ClusterSettings
from napari_vocalclust.progress import Progress, silent


@dataclass(frozen=True, eq=False)
class Clustering:
    embedding: Array
    labels: Array
    """0 is the largest cluster; -1, which only hdbscan gives, is unassigned."""
    confidence: Array
    tree: Fitted
    """What `recut` needs; empty for the paper's methods."""


def cluster(features: Array, settings: ClusterSettings, progress: Progress = silent) -> Clustering:
    if settings.method != "auto":
        return Clustering(*paper_clusters(features, settings, progress), tree={})
    progress("Finding clusters", 0, 0)
    return Clustering(embed(features, settings, progress), *find_clusters(features, settings.seed))


def find_clusters(features: Array, seed: int) -> tuple[Array, Array, Fitted]:
    """Labels, confidence and tree by the default method."""
    from scipy.cluster.hierarchy import linkage

    merges = linkage(features, "ward") if len(features) > 1 else np.empty((0, 4))
    tree = {"merges": merges}
    count = 1 + int((merges[:, 2] > 0.2 * merges[:, 2].max(initial=0)).sum()) if len(features) > 20 else 1
    return *recut(tree, count), tree


def count_range(tree: Fitted) -> tuple[int, int]:
    """The fewest and the most clusters that `recut` can give."""
    return 1, min(len(tree["merges"]) + 1, 50)


def recut(tree: Fitted, count: int) -> tuple[Array, Array]:
    """Labels and confidence for another number of clusters."""
    from scipy.cluster.hierarchy import fcluster

    labels = fcluster(tree["merges"], count, "maxclust") - 1 if len(tree["merges"]) else np.zeros(1, int)
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels], np.ones(len(labels), np.float32)
