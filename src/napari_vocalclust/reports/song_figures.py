"""An animal's song as figures for a paper: labelled bouts, syntax, and a measure by group and over time.

Clusters stand in song order, and each has its name beside it, so no figure depends on colour alone.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch
from matplotlib.ticker import MaxNLocator

from napari_vocalclust.audio.band import Band
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.reports.figures import short

COLORS = ("#56b4e9", "#e69f00", "#009e73", "#f0e442", "#0072b2", "#d55e00", "#cc79a7")
"""Okabe and Ito's, which colour-blind readers can tell apart."""
GREY = "#bbbbbb"
WIDTH_INCHES = 7.2
RANGE_DB = 55
RAREST_ARROW = 0.05
NODE = 0.13
MOST_ACROSS = 4


class Bout(NamedTuple):
    title: str
    decibels: Array
    segments: pd.DataFrame
    """`cluster`, and `from_s` and `to_s` in the picture."""


def color_of(cluster: str, order: Sequence[str]) -> str:
    return COLORS[order.index(cluster) % len(COLORS)] if cluster in order else GREY


def bout_figure(bouts: Sequence[Bout], order: Sequence[str], span_s: float, band: Band) -> Figure:
    """One below the other, on one scale of time and of loudness."""
    figure = Figure((WIDTH_INCHES, 0.3 + 1.35 * len(bouts)))
    (low, high), loudest = np.divide(band, 1000), max(bout.decibels.max() for bout in bouts)
    for axes, bout in zip(figure.subplots(len(bouts), squeeze=False)[:, 0], bouts, strict=True):
        shades = {"cmap": "gray_r", "vmin": loudest - RANGE_DB, "vmax": loudest}
        axes.imshow(bout.decibels, extent=(0, span_s, low, high), aspect="auto", origin="lower", **shades)
        above = {"transform": axes.get_xaxis_transform(), "clip_on": False}
        for cluster, first, last in bout.segments[["cluster", "from_s", "to_s"]].itertuples(index=False):
            axes.plot([first, last], [1.05] * 2, lw=4, solid_capstyle="butt", c=color_of(cluster, order), **above)
            if cluster in order:
                axes.text((first + last) / 2, 1.11, short(cluster)[:6], ha="center", size=7, **above)
        axes.set_title(short(bout.title), loc="left", pad=20, size=9)
        axes.set(xticks=[], xlim=(0, span_s), ylabel="kHz")
        axes.spines["bottom"].set_visible(False)
    bar_s = MaxNLocator(10, steps=[1, 2, 5, 10]).tick_values(0, span_s)[1]
    axes.plot([span_s - bar_s, span_s], [-0.08] * 2, "k", lw=2, solid_capstyle="butt", **above)
    text = f"{bar_s:g} s" if bar_s >= 1 else f"{bar_s * 1000:g} ms"
    axes.text(span_s - bar_s / 2, -0.13, text, ha="center", va="top", **above)
    return figure


def syntax_figure(transitions: pd.DataFrame, groups: Sequence[str], order: Sequence[str]) -> Figure:
    """A panel for each group, with the clusters clockwise from the top."""
    across = 2 if len(groups) == 4 else min(len(groups), 3)
    down, inches = math.ceil(len(groups) / across), WIDTH_INCHES / max(across, 2)
    figure, radius = Figure((across * inches, down * inches)), min(NODE, 1.7 / len(order))
    angles = np.linspace(0, 2 * np.pi, len(order), endpoint=False)
    places = dict(zip(order, np.column_stack([np.sin(angles), np.cos(angles)]), strict=True))
    for number, group in enumerate(groups, 1):
        axes = figure.add_subplot(down, across, number, aspect="equal", xlim=(-1.6, 1.6), ylim=(-1.5, 1.6))
        axes.set_axis_off()
        axes.set_title(short(group), size=9)
        nodes = {name: Circle(places[name], radius, fc=color_of(name, order), alpha=0.6, lw=0) for name in order}
        for name, node in nodes.items():
            axes.add_patch(node)
            axes.annotate(short(name)[:8], node.center, ha="center", va="center")
        rows = transitions[(transitions["group"] == group) & (transitions["probability"] >= RAREST_ARROW)]
        for first, then, chance in rows[["cluster", "next", "probability"]].itertuples(index=False):
            if first in places and then in places:
                _arrow(axes, nodes[first], nodes[then], chance)
    return figure


def _arrow(axes: Axes, first: Circle, then: Circle, chance: float) -> None:
    start, end, bend = np.array(first.center), np.array(then.center), -0.2
    if first is then:
        aside, bend = np.array([-start[1], start[0]]) * 0.6 * first.radius, -1.9
        start, end = start * (1 + 0.8 * first.radius) + aside, start * (1 + 0.8 * first.radius) - aside
    look: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 8, "lw": 0.3 + 1.7 * chance, "color": "#333333"}
    look |= {"shrinkA": 1, "shrinkB": 1} | ({} if first is then else {"patchA": first, "patchB": then})
    axes.add_patch(FancyArrowPatch(tuple(start), tuple(end), connectionstyle=f"arc3,rad={bend}", **look))
    if chance < 1 - RAREST_ARROW:
        outward = np.array([end[1] - start[1], start[0] - end[0]]) * bend / 2
        place = (start + end) / 2 + outward * (1 + 0.13 / np.linalg.norm(outward))
        axes.annotate(f"{chance:.2f}", tuple(place), ha="center", va="center", size=7)


def distribution_figure(boxes: pd.DataFrame, means: pd.DataFrame, order: Sequence[str], label: str) -> Figure:
    """`boxes` are rows of the measurements, and `means` have a `mean` for each cluster and recording."""
    groups = list(means["group"].unique())
    figure, panels = _panels(means, order, label)
    for cluster, axes in panels.items():
        for row in boxes[boxes["cluster"] == cluster].itertuples():
            place, color = groups.index(row.group), color_of(cluster, order)
            is_spread = np.isfinite(row.median)
            if is_spread:
                axes.bar(place, row.q3 - row.q1, 0.7, row.q1, color=color, alpha=0.6).patches[0].sticky_edges.y.clear()
            axes.hlines(row.median if is_spread else row.mean, place - 0.35, place + 0.35, "black", lw=1.2)
        own = means[means["cluster"] == cluster]
        within = own.groupby("group")["mean"]
        x = pd.Index(groups).get_indexer(own["group"]) + 0.5 * (
            (within.cumcount() + 0.5) / within.transform("size") - 0.5
        )
        axes.plot(x, own["mean"], ".", c="#333333", ms=2.5, rasterized=len(own) > 500)
        axes.set_xticks(range(len(groups)), map(short, groups), rotation=45, ha="right", rotation_mode="anchor")
    return figure


def time_figure(means: pd.DataFrame, order: Sequence[str], label: str, is_dated: bool) -> Figure:
    """Each recording's mean, and a line through each group's. Without dates, the recordings are counted."""
    figure, panels = _panels(means, order, label)
    for cluster, axes in panels.items():
        own = means[means["cluster"] == cluster]
        own = own.assign(x=own["began" if is_dated else "recording"], total=own["mean"] * own["weight"])
        axes.plot(
            own["x"],
            own["mean"],
            "o",
            c=color_of(cluster, order),
            ms=2.6,
            mec="#555555",
            mew=0.3,
            rasterized=len(own) > 500,
        )
        line = own.groupby("group").agg(x=("x", "mean"), total=("total", "sum"), weight=("weight", "sum"))
        line = line.sort_values("x")
        axes.plot(line["x"], line["total"] / line["weight"], "k_-", lw=1, ms=6 * (len(line) < 20))
        if is_dated:
            axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=5))
            axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, show_offset=False))
    dates = (
        " to ".join(dict.fromkeys(f"{day:%d %B %Y}" for day in means["began"].agg(["min", "max"]))) if is_dated else ""
    )
    figure.supxlabel(dates or "Recording", size=9)
    return figure


def _panels(means: pd.DataFrame, order: Sequence[str], label: str) -> tuple[Figure, dict[str, Axes]]:
    clusters = [name for name in order if name in set(means["cluster"])]
    across = min(len(clusters), MOST_ACROSS)
    down = math.ceil(len(clusters) / across)
    figure, panels = Figure((0.4 + (WIDTH_INCHES - 0.4) * across / MOST_ACROSS, 0.7 + 1.5 * down)), dict[str, Axes]()
    figure.supylabel(short(label), size=9)
    for place, cluster in enumerate(clusters):
        panels[cluster] = axes = figure.add_subplot(down, across, place + 1, sharex=panels.get(clusters[0]))
        axes.set_title(short(cluster), size=9, weight="bold")
        axes.tick_params(labelsize=7, labelbottom=place >= len(clusters) - across)
    return figure, panels
