"""Figures for papers. They use no pyplot, so they need no display and leave no state behind."""

import io
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import style
from matplotlib.figure import Figure

from napari_vocalclust.common.arrays import Array, sample_rows
from napari_vocalclust.evaluation.agreement import Contingency
from napari_vocalclust.project.colors import UNASSIGNED_COLOR, next_color
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.workflow.consensus import labels_on
from napari_vocalclust.workflow.study import SCORES, stars

STYLE = {
    "text.parse_math": False,  # a cluster may be called $a$
    "svg.fonttype": "none",  # text stays text, so the viewer's fonts supply any script
    "svg.hashsalt": "vocalclust",
    "pdf.fonttype": 42,
    "font.size": 9,
    "figure.constrained_layout.use": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
DPI = 170
SPECTROGRAM: dict[str, Any] = {"vmin": 0, "vmax": 1, "cmap": "magma", "origin": "lower"}
GALLERY_COLUMNS = ("Typical", "Exemplars", "Outliers")
GAP_PX = 3
LONGEST_TEXT = 36
KIND_COLORS = {"manual": "#f2d06b", "semi-automated": "#bdbdbd", "automated": "#8fbfe0"}

PANEL_INCHES = 3.7
MOST_COLUMNS = 3
MOST_POINTS = 20_000
MOST_NAMED = 40


def render(draw: Callable[[], Figure], format: str) -> bytes:
    buffer = io.BytesIO()
    with style.context(STYLE, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        draw().savefig(buffer, format=format, dpi=DPI)
    return buffer.getvalue()


class GalleryRow(NamedTuple):
    name: str
    color: str
    scale: str
    strips: Sequence[Array]
    """For each of `GALLERY_COLUMNS`, any number of spectrograms from 0 to 1."""
    places: Sequence[str]
    """Where each strip's sounds come from."""


def strip_image(tiles: Array) -> Array:
    """Spectrograms side by side, with blank gaps."""
    return np.hstack(list(np.pad(tiles, ((0, 0), (0, 0), (0, GAP_PX)), constant_values=np.nan)))


def gallery_figure(rows: Sequence[GalleryRow]) -> Figure:
    figure = Figure((10, 0.5 + 0.8 * len(rows)))
    axes = figure.add_subplot(frame_on=False)
    lefts = np.cumsum([0, *(np.max([[len(tiles) for tiles in row.strips] for row in rows], axis=0) + 0.2)])
    for number, row in enumerate(rows):
        for left, tiles in zip(lefts, row.strips, strict=False):
            if len(tiles):
                extent = left, left + len(tiles), 0.05 - number, 0.95 - number
                axes.imshow(strip_image(tiles), extent=extent, aspect="auto", interpolation="none", **SPECTROGRAM)
    axes.set_xticks(lefts[:-1], GALLERY_COLUMNS, ha="left")
    axes.set_yticks(0.5 - np.arange(len(rows)), [f"{short(row.name)}\n{row.scale}" for row in rows])
    axes.set(xlim=(0, lefts[-1]), ylim=(1 - len(rows), 1))
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    return figure


def matrix_figure(counts: pd.DataFrame, rows: str, columns: str) -> Figure:
    """Counts, shaded by their share of the row."""
    values = counts.to_numpy()
    cell_inches = 0.2 + 0.06 * len(str(values.max()))
    figure = Figure((2.5 + cell_inches * values.shape[1], 2.5 + cell_inches * values.shape[0]))
    axes = figure.add_subplot(xlabel=short(columns), ylabel=short(rows))
    axes.imshow(values / np.maximum(values.sum(axis=1, keepdims=True), 1), cmap="Blues", vmin=0, vmax=1.6)
    axes.set_xticks(range(values.shape[1]), map(short, counts.columns), rotation=90)
    axes.set_yticks(range(values.shape[0]), map(short, counts.index))
    for row, column in np.argwhere(values):
        axes.text(column, row, str(values[row, column]), ha="center", va="center", in_layout=False)
    return figure


def box_figure(pairs: pd.DataFrame, tests: pd.DataFrame) -> Figure:
    """ARI and NMI for each row of `tests`, which `summarise` made from `pairs`."""
    groups = [pairs[pairs[tests.index.name] == name] for name in tests.index]
    figure = Figure((max(3 + 1.1 * len(groups), 7), 4.6))
    for axes, score in zip(figure.subplots(1, len(SCORES), sharey=True), SCORES, strict=True):
        drawn = axes.boxplot(
            [group[score] for group in groups], widths=0.5, patch_artist=True, medianprops={"color": "black"}
        )
        for place, (box, group, p) in enumerate(zip(drawn["boxes"], groups, tests[f"{score}_p"], strict=True), 1):
            box.set_facecolor(KIND_COLORS[group["kind"].iloc[0]])
            axes.plot(np.full(len(group), place), group[score], "k.", markersize=3, zorder=3)
            axes.text(place, 1.03, stars(p), ha="center")
        axes.set_xticks(range(1, len(groups) + 1), map(short, tests.index), rotation=35, ha="right")
        axes.set(ylabel=score.upper(), ylim=(min(pairs[list(SCORES)].min().min(), 0) - 0.02, 1.1))
    return figure


def short(text: str) -> str:
    """One line that fits, without the control characters that SVG cannot hold."""
    text = "".join(letter if letter.isprintable() else " " for letter in text) or "(none)"
    return text if len(text) <= LONGEST_TEXT else text[: LONGEST_TEXT - 1] + "…"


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
