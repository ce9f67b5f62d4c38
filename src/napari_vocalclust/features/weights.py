"""What counts in this set of sounds, learned with no labels from which of them are neighbours."""

import numpy as np

from napari_vocalclust.common.arrays import Array, Fitted, principal_axes, sample_rows, squared_distances

SAMPLE = 1000
NEIGHBOURS = 3
COPY = 0.15
"""Rows closer than this share of the spread of all rows are near copies."""
MOST_COPIES = 0.02
"""More near copies than this share of the rows are a stereotyped type."""

VIEW_COMPONENTS = 100
LEAST_SPREAD = 0.02
"""A view that hardly varies is not made to."""
LEAST_AGREEMENT = 0.05


def damping(scores: Array) -> Array:
    """A matrix that shrinks the directions in which near neighbours differ.

    Neighbours are nearly always of one type, so those directions are how this animal varies within its types.
    """
    scores = scores[sample_rows(len(scores), SAMPLE)]
    differences = (scores[_neighbours(scores)] - scores[:, None]).reshape(-1, scores.shape[1]).astype(float)
    differences /= np.maximum(np.linalg.norm(differences, axis=1, keepdims=True), 1e-6)  # an outlier has one vote
    variances, directions = np.linalg.eigh(differences.T @ differences)
    return (directions / np.sqrt(1 + variances / (variances.mean() or 1)) @ directions.T).astype(np.float32)


def _neighbours(scores: Array) -> Array:
    """Each row's nearest others, past its near copies, which say nothing of how renditions differ."""
    squared, spread = squared_distances(scores, scores), (scores**2).sum(axis=1).mean()
    copies = np.clip((squared < COPY**2 * spread).sum(axis=1), 1, 1 + int(MOST_COPIES * len(scores)))
    ranks = np.minimum(copies[:, None] + np.arange(NEIGHBOURS), len(scores) - 1)
    return np.take_along_axis(np.argsort(squared, axis=1), ranks, axis=1)


def fit_views(rows: Array, lengths: Array) -> Fitted:
    """For rows that join views of these lengths.

    Each view is damped and made to vary as much as the others. It then counts by how many of its neighbours are
    neighbours in all the views together: one that sees only chance differences agrees with none.
    """
    views = np.split(rows[sample_rows(len(rows), SAMPLE)], np.cumsum(lengths)[:-1], axis=1)
    axes, changes, damped, scales = [], [], [], []
    for view in views:
        axes.append(principal_axes(view, VIEW_COMPONENTS))
        scores = (view - view.mean(axis=0)) @ axes[-1]
        matrix = damping(scores)
        changes.append(axes[-1] @ (matrix - np.eye(len(matrix), dtype=np.float32)))
        scales.append(1 / max(np.sqrt((scores @ matrix).var(axis=0).sum()), LEAST_SPREAD))
        damped.append(scores @ matrix * scales[-1])
    together = _neighbours(np.hstack(damped))[:, None]
    agreement = np.array([(_neighbours(view)[:, :, None] == together).any(axis=2).mean() for view in damped])
    return {
        "views": lengths,
        "view_axes": np.vstack(axes),
        "view_changes": np.vstack(changes),
        "view_weights": (np.maximum(agreement, LEAST_AGREEMENT) * scales).astype(np.float32),
    }


def weighed(rows: Array, fitted: Fitted) -> Array:
    """The rows with their views damped and weighted, if they have views."""
    if "views" not in fitted:
        return rows
    seams = np.cumsum(fitted["views"])[:-1]
    views, axes, changes = (np.split(a, seams) for a in (rows.T, fitted["view_axes"], fitted["view_changes"]))
    parts = zip(views, axes, changes, fitted["view_weights"], strict=True)
    return np.hstack([weight * (view.T + view.T @ own @ change.T) for view, own, change, weight in parts])
