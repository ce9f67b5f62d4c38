"""A colour for each segment, and a legend for it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_vocalclust.common import tags
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.plugin.messages import significant
from napari_vocalclust.project.colors import PALETTE_SIZE, UNASSIGNED_COLOR, palette
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.state import JUDGED
from napari_vocalclust.workflow.scope import subfolder

CLUSTER = "cluster"
BUILT_IN = (CLUSTER, "tag", "duration", "recording", "subfolder", "confidence")
RAMP = ("#4763d8", "#22a7b8", "#59c64f", "#e3c322", "#f0512e")
"""From low to high, and visible on both of napari's backgrounds."""


class Colors(NamedTuple):
    rgba: Array
    legend: list[tuple[str, str]]
    """Text and colour."""


def rgba(colors: Sequence[str]) -> Array:
    return np.array([[*bytes.fromhex(color[1:]), 255] for color in colors], np.float32).reshape(-1, 4) / 255


def cluster_colors(labeling: Labeling, clusters: Array) -> Array:
    """RGBA for cluster ids."""
    table = rgba([UNASSIGNED_COLOR]).repeat(max(labeling.clusters, default=0) + 2, axis=0)
    table[list(labeling.clusters)] = rgba([cluster.color for cluster in labeling.clusters.values()])
    return table[clusters]


def built_in_values(labeling: Labeling, name: str, ids: Array) -> pd.Series:
    """What the segments are coloured by, for each of `BUILT_IN` but the cluster."""
    project = labeling.project
    if name == "duration":
        return pd.Series(project.all_segments[ids].duration_s * 1000, name="ms")
    if name == "confidence":
        return pd.Series(np.where(labeling.decided_by(ids) == JUDGED, 1, labeling.confidence_of(ids)))
    if name == "tag":
        codes, texts = pd.factorize(labeling.tags_of(ids))
        return pd.Series(np.array([_telling_tag(text) for text in texts], object)[codes])
    files = [subfolder(file) or "." if name == "subfolder" else file for file in project.file_names]
    return pd.Series(np.array(files, object)[project.all_segments.recording[ids]])


def value_colors(values: pd.Series) -> Colors:
    """Fractional numbers get a ramp, and anything else a colour for each value. Blanks are grey."""
    if values.dtype.kind != "f":
        codes, names = pd.factorize(values.mask(values == ""), sort=True)
        colors = [palette()[code % PALETTE_SIZE] for code in range(len(names))]
        return Colors(rgba([*colors, UNASSIGNED_COLOR])[codes], list(zip(map(str, names), colors, strict=True)))
    result = rgba([UNASSIGNED_COLOR]).repeat(len(values), axis=0)
    known = np.isfinite(values.to_numpy())
    if not known.any():
        return Colors(result, [])
    low, high = np.percentile(values[known], [1, 99])
    stops = np.linspace(low, high, len(RAMP))
    result[known] = np.column_stack([np.interp(values[known], stops, channel) for channel in rgba(RAMP).T])
    unit = " ms" if values.name == "ms" else ""
    labels = [significant(stop) + unit for stop in stops]
    return Colors(result, list(zip(labels, RAMP, strict=True)))


def _telling_tag(text: str) -> str:
    """The first tag that a person set, if there is one."""
    return min(tags.split_tags(text), key=lambda tag: tag.startswith(tags.FORMER), default="")


def notable_tags(text: str) -> list[str]:
    """Those that earn a mark beside a label. After a merge, every segment has the tag of its former cluster."""
    return [tag for tag in tags.split_tags(text) if not tag.startswith(tags.FORMER)]
