"""The paper's automatic clustering: standard scaling, cosine UMAP, then HDBSCAN or K-Means on the plane."""

import numpy as np

from napari_vocalclust.arrays import Array
from napari_vocalclust.clustering.embedding import fit_to_extent, principal_plane, too_few_for_umap
from napari_vocalclust.clustering.layout import LOADING
from napari_vocalclust.clustering.neighbours import nearest
from napari_vocalclust.clustering.settings import ClusterSettings
from napari_vocalclust.progress import Progress, silent


def paper_clusters(
    features: Array, settings: ClusterSettings, progress: Progress = silent
) -> tuple[Array, Array, Array]:
    """The embedding, a label per row (-1 where HDBSCAN finds no cluster) and a confidence from 0 to 1."""
    plane = paper_plane(features, settings, progress)
    progress("Clustering", 0, 0)
    return fit_to_extent(plane), *cluster_plane(plane, settings)


def cluster_plane(plane: Array, settings: ClusterSettings) -> tuple[Array, Array]:
    """Labels and confidence by HDBSCAN, or by K-Means with HDBSCAN's number of clusters."""
    labels, confidence = _hdbscan(plane, settings.min_cluster_size)
    if settings.method == "kmeans":
        labels, confidence = _kmeans(plane, max(labels.max() + 1, 1), settings.seed)
    return labels.astype(np.int64), confidence.astype(np.float32)


def paper_plane(features: Array, settings: ClusterSettings, progress: Progress = silent) -> Array:
    """The cosine UMAP of the standardised features, in UMAP's own units."""
    from sklearn.preprocessing import StandardScaler

    scaled = StandardScaler().fit_transform(features)
    if too_few_for_umap(scaled):
        return principal_plane(scaled)
    progress(LOADING, 0, 0)
    from umap import UMAP

    progress("Embedding", 0, 0)
    return UMAP(
        n_neighbors=min(settings.neighbours, len(scaled) - 1),
        min_dist=settings.min_dist,
        metric="cosine",
        random_state=settings.seed,
        n_jobs=1,
        compatibility_layout=True,
    ).fit_transform(scaled)


def _hdbscan(plane: Array, min_cluster_size: int) -> tuple[Array, Array]:
    if len(plane) <= min_cluster_size:
        return np.full(len(plane), -1), np.zeros(len(plane))
    from hdbscan import HDBSCAN

    # One job: more would start worker processes, for the same result.
    found = HDBSCAN(min_cluster_size=min_cluster_size, core_dist_n_jobs=1).fit(plane)
    return found.labels_, found.probabilities_


def _kmeans(plane: Array, count: int, seed: int) -> tuple[Array, Array]:
    """The confidence is 1 at a centre and 0 halfway to the next."""
    if count == 1:
        return np.zeros(len(plane)), np.ones(len(plane))
    from sklearn.cluster import KMeans

    found = KMeans(count, n_init=10, random_state=seed).fit(plane)
    own, next_best = nearest(found.cluster_centers_, plane, 2)[1].T
    return found.labels_, 1 - own / next_best
