"""Where to look when proofreading a labeling, by segment id and cluster name."""

from dataclasses import dataclass
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from napari_vocalclust.clustering import proofreading
from napari_vocalclust.clustering.embedding import embed
from napari_vocalclust.common.arrays import Array, sample_rows
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.features.extract import fit_features
from napari_vocalclust.project.dataset import Dataset
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.project import Project
from napari_vocalclust.project.state import JUDGED, UNASSIGNED
from napari_vocalclust.settings import FeatureSettings
from napari_vocalclust.workflow.analysis import project_features

ORDERS = ("time", "outlier rank", "neighbours", "duration", "similarity", "confidence", "random")
MOST_PER_CLUSTER = 300
"""Members that stand for a cluster when it is shown or compared."""
MOST_FEATURES_READ = 25_000
"""In a larger project exemplars come from the embedding, as reading the features would slow its opening."""

_spectrograms: WeakKeyDictionary[Dataset, tuple[object, Array]] = WeakKeyDictionary()
"""The last that each open project was ranked by, since the labelings in a report mostly share their segments."""


@dataclass(frozen=True, eq=False)
class Outliers:
    """A labeling's outliers at one moment. The arrays have a row for each of `ids`."""

    ids: Array
    scores: Array
    flagged: Array

    def scores_of(self, ids: Array) -> Array:
        """Segments that came later have not been looked at, and rank first."""
        scores = np.full(max(ids.max(initial=0), self.ids.max(initial=0)) + 1, np.inf)
        scores[self.ids] = self.scores
        return scores[ids]


def rank_outliers(labeling: Labeling, ids: Array, progress: Progress = silent) -> tuple[Array, Array]:
    """For each of `ids`, the paper's distance between spectrograms, and whether that is far out for its cluster."""
    project, clusters = labeling.project, labeling.clusters_of(ids)
    band = project.run.scale.band
    key = band, ids.tobytes()
    if project not in _spectrograms or _spectrograms[project][0] != key:
        rows, _ = fit_features(project.all_segments[ids], FeatureSettings(features="pca"), band, progress)
        _spectrograms[project] = key, rows
    progress("Ranking outliers", 0, 0)
    scores = proofreading.outlier_scores(_spectrograms[project][1], clusters)
    return scores, proofreading.find_outliers(scores, clusters)


def find_outliers(path: Path, labeling: str, progress: Progress = silent) -> Outliers:
    """Rank all of a labeling's segments. A job that only reads."""
    with Project.open(path) as project:
        source = project.labeling(labeling)
        ids = source.ids()
        return Outliers(ids, *rank_outliers(source, ids, progress))


def embed_alone(path: Path, ids: Array, progress: Progress = silent) -> Array:
    """An embedding of these segments and no others. A job that only reads."""
    with Project.open(path) as project:
        return embed(project_features(project, ids, progress)[ids], project.run.settings.clustering, progress)


def sort_segments(labeling: Labeling, ids: Array, order: str, like: int | None, outliers: Outliers | None) -> Array:
    """`ids` in one of `ORDERS`; in time order while there is no segment to be `like`, or no `outliers`."""
    segments = labeling.project.all_segments[ids]
    if order == "outlier rank" and outliers is not None:
        keys = -outliers.scores_of(ids)
    elif order == "similarity" and like is not None:
        features = project_features(labeling.project, np.append(ids, like))
        keys = np.linalg.norm(features[ids] - features[like], axis=1)
    elif order == "neighbours":
        return ids[proofreading.chain(project_features(labeling.project, ids)[ids])]
    elif order == "confidence":
        keys = np.where(labeling.decided_by(ids) == JUDGED, np.inf, np.nan_to_num(labeling.confidence_of(ids), nan=-1))
    elif order == "duration":
        keys = segments.duration_s
    elif order == "random":
        keys = np.random.default_rng().random(len(ids))
    else:
        return ids[segments.time_order()]
    return ids[np.argsort(keys, kind="stable")]


def similar_clusters(labeling: Labeling) -> list[tuple[str, str]]:
    """Pairs of cluster names, the most alike first, less those that were kept apart."""
    _, features, clusters = _representatives(labeling, labeling.project.results.features)
    pairs = proofreading.similar_pairs(features, clusters)[0].tolist()
    names = [(labeling.clusters[a].name, labeling.clusters[b].name) for a, b in pairs[:MOST_PER_CLUSTER]]
    return [pair for pair in names if not labeling.are_kept_apart(*pair)]


def cluster_exemplars(labeling: Labeling, count: int) -> dict[int, Array]:
    """The ids of a few typical segments, by cluster id."""
    results = labeling.project.results
    vectors = results.points if len(results.points) > MOST_FEATURES_READ else results.features
    ids, vectors, clusters = _representatives(labeling, vectors)
    return {cluster: ids[rows] for cluster, rows in proofreading.exemplars(vectors, clusters, count).items()}


def _representatives(labeling: Labeling, vectors: Array) -> tuple[Array, Array, Array]:
    """Ids, vectors and clusters of a sample of each cluster. Segments that have no vector yet are left out."""
    ids = labeling.ids()
    ids = ids[np.isfinite(vectors[ids, 0])]
    clusters = labeling.clusters_of(ids)
    groups = (ids[clusters == cluster] for cluster in np.setdiff1d(clusters, UNASSIGNED))
    ids = np.concatenate([ids[:0], *(group[sample_rows(len(group), MOST_PER_CLUSTER)] for group in groups)])
    return ids, vectors[ids], labeling.clusters_of(ids)
