"""Cluster colours that stay apart from each other, and from both of napari's backgrounds."""

from collections.abc import Collection
from functools import cache

import numpy as np

UNASSIGNED_COLOR = "#8c8c8c"
PALETTE_SIZE = 256
_TO_CONES = np.array([[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]])
_TO_OKLAB = np.array([[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]])


@cache
def palette() -> list[str]:
    """Each colour is the one that looks farthest from all before it."""
    rgb = np.mgrid[0:256:17, 0:256:17, 0:256:17].reshape(3, -1).T
    lab = np.cbrt((rgb / 255) ** 2.2 @ _TO_CONES.T) @ _TO_OKLAB.T
    visible = (lab[:, 0] > 0.5) & (lab[:, 0] < 0.88) & (np.hypot(lab[:, 1], lab[:, 2]) > 0.07)
    rgb, lab = rgb[visible], lab[visible]
    chosen, apart = [], np.linalg.norm(lab - [0.64, 0, 0], axis=1)
    for _ in range(PALETTE_SIZE):
        best = apart.argmax()
        chosen.append("#{:02x}{:02x}{:02x}".format(*rgb[best]))
        apart = np.minimum(apart, np.linalg.norm(lab - lab[best], axis=1))
    return chosen


def next_color(used: Collection[str]) -> str:
    return next((color for color in palette() if color not in used), palette()[len(used) % PALETTE_SIZE])
