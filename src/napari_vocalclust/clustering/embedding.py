"""The 2-D UMAP of the features, and a place in it for new segments."""

import warnings
from typing import Any

import numpy as np

from napari_vocalclust.arrays import Array
from napari_vocalclust.clustering.neighbours import nearest
from napari_vocalclust.clustering.settings import ClusterSettings
from napari_vocalclust.progress import Progress, silent

EXTENT = 1000.0
FEWEST_FOR_UMAP = 10
PLACING_NEIGHBOURS = 5


def embed(features: Array, settings: ClusterSettings, progress: Progress = silent) -> Array:
    """A float32 point per row, from 0 to `EXTENT`. The same features and seed give the same points."""
    return fit_to_extent(umap_plane(features, settings, progress))


def umap_plane(features: Array, settings: ClusterSettings, progress: Progress, **options: Any) -> Array:
    if len(np.unique(features, axis=0)) < FEWEST_FOR_UMAP:
        return _principal_plane(features)
    progress("Embedding", 0, 0)
    from umap import UMAP

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return UMAP(
            n_neighbors=min(settings.neighbours, len(features) - 1),
            min_dist=settings.min_dist,
            random_state=settings.seed,
            **options,
        ).fit_transform(features)


def place(known_features: Array, known_embedding: Array, features: Array) -> Array:
    """Points for new rows, each among its nearest known rows, which do not move.

    An average would put a row whose neighbours lie in two clusters into the void between them, so a row goes
    beside its most central neighbour instead: part of the way to the neighbour that is closest to that one.
    """
    found, distances = nearest(known_features, features, PLACING_NEIGHBOURS)
    return known_embedding[found[:, 0]]


def fit_to_extent(plane: Array) -> Array:
    """Shift and scale a plane, both axes alike, so that its longer side is `EXTENT`."""
    if len(plane) == 0:
        return plane.astype(np.float32)
    shifted = plane - plane.min(axis=0)
    return (shifted / (shifted.max() or 1) * EXTENT).astype(np.float32)


def _principal_plane(features: Array) -> Array:
    plane = np.zeros((len(features), 2))
    if len(features):
        left, spread, _ = np.linalg.svd(features - features.mean(axis=0, dtype=float), full_matrices=False)
        plane[:, : len(spread)] = (left * spread)[:, :2]
    return plane
