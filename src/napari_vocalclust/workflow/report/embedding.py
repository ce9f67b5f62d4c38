"""Labelings side by side on one embedding, as in the paper's Figures 2, 3 and 5."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from napari_vocalclust.arrays import Array
from napari_vocalclust.components import sample_rows
from napari_vocalclust.evaluation.contingency import Contingency
from napari_vocalclust.project.colors import UNASSIGNED_COLOR, next_color
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.workflow.comparing.consensus import labels_on
from napari_vocalclust.workflow.report.figures import short

PANEL_INCHES = 3.7
MOST_COLUMNS = 3
MOST_POINTS = 20_000
MOST_NAMED = 40


class Panel(NamedTuple):
    title: str
    points: Array
    labels: Array
    colors: Mapping[str, str]


def matched_panels(labelings: Sequence[Labeling]) -> list[Panel]:
    """The first labeling keeps its colours and lends them to its clusters' matches, so that differences stand out."""
    panels: list[Panel] = []
    for labeling in labelings:
        ids, points = labeling.ids(), labeling.project.results.points
        ids = ids[~np.isnan(points[ids, 0])]
        labels = labeling.names_of(ids)
        colors = {cluster.name: cluster.color for cluster in labeling.clusters.values()}
        if panels and panels[0].colors:
            colors = _borrowed(list(colors), labels, labels_on(labelings[0], ids), panels[0].colors)
        panels.append(Panel(labeling.name, points[ids, ::-1] * [1, -1], labels, colors))  # upright as in napari
    return panels


def _borrowed(names: Sequence[str], ours: Array, theirs: Array, their_colors: Mapping[str, str]) -> dict[str, str]:
    both = (ours != "") & (theirs != "")
    colors = {name: their_colors[match] for name, match in Contingency.of(ours[both], theirs[both]).partners().items()}
    used = set(their_colors.values())
    for name in names:
        used.add(colors.setdefault(name, next_color(used)))
    return colors


def embedding_figure(panels: Sequence[Panel]) -> Figure:
    """Several labelings side by side on one embedding, each cluster named where most of it lies."""
    columns = 2 if len(panels) == 4 else min(len(panels), MOST_COLUMNS)
    rows, inches = math.ceil(len(panels) / columns), PANEL_INCHES * (MOST_COLUMNS / columns) ** 0.5
    figure = Figure((columns * inches, rows * inches))
    everything = np.concatenate([panel.points for panel in panels])
    for number, (title, points, labels, colors) in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, number, aspect="equal", title=short(title), xticks=[], yticks=[])
        axes.spines[:].set(visible=True, color="#d5dae0")
        axes.update_datalim(everything)
        shown = sample_rows(len(points), MOST_POINTS)
        color = [colors.get(label, UNASSIGNED_COLOR) for label in labels[shown]]
        size = np.clip(8000 / max(len(shown), 1), 1, 12)
        axes.scatter(points[shown, 0], points[shown, 1], s=size, c=color, linewidths=0, rasterized=True)
        for name in pd.Series(labels[labels != ""]).value_counts().index[:MOST_NAMED]:
            own = points[labels == name]
            centre = own[np.linalg.norm(own - np.median(own, axis=0), axis=1).argmin()]
            axes.annotate(short(name), centre, (5, 5), textcoords="offset points", in_layout=False)
    return figure
