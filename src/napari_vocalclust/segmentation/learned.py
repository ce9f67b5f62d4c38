"""A segmenter that learns, frame by frame, what an expert marked in the checked recordings."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, minimum_filter1d, uniform_filter1d

from napari_vocalclust.audio.band import SYLLABLES, Scale
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.audio.spectrogram import decibels
from napari_vocalclust.common.arrays import Array, Fitted
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.common.progress import Progress
from napari_vocalclust.segmentation.blocks import (
    Block,
    blocks_of,
    covered,
    lengths,
    measured,
    runs_of,
    stream_bounds,
    tidied,
)
from napari_vocalclust.segmentation.envelope import envelopes, noise_spectrum
from napari_vocalclust.settings import SegmentSettings

BANDS = 16
LAGS = (1, 2, 3, 5, 8)
SPANS = (7, 21, 61, 181)
"""Lengths of the stretches before and after a frame that describe its surroundings."""
SPECTRUM_SPAN = 9
MOST_FRAMES = 20_000
"""To fit on. Frames near an edge are the likeliest to be among them, and plain silence the least likely."""
EDGE_FRAMES = 15
AUDIBLE_DB = 5
BLUR_FRAMES = 2
LEAST_CONFIDENCE = 0.75
LONGEST_BRIDGE_FRAMES = 10

TREES = 100
DEPTH = 5
LEARNING_RATE = 0.1


def fit(
    recordings: Sequence[Recording],
    settings: SegmentSettings,
    scale: Scale,
    examples: Segments | None,
    progress: Progress,
) -> Fitted:
    if examples is None or not len(examples):
        raise VocalclustError(
            "The learned segmenter has no examples. Correct the segments of a few recordings and mark those as "
            "checked, or give annotations with --learn-from."
        )
    lowest_rate = min(recording.rate for recording in examples.recordings)
    scale = _in_the_style_of(examples, settings, scale)
    scale = replace(scale, high_hz=min(scale.high_hz, lowest_rate / 2), voice=SYLLABLES)
    rows, answers = _lessons(examples, scale, progress)
    if min(answers.sum(), (~answers).sum()) < 2:
        raise VocalclustError(
            "The checked recordings must hold both marked sound and unmarked background. Check more of them; "
            "for files that are each one vocalization, choose the clips segmenter."
        )
    progress("Learning from the checked recordings", 0, 0)
    return fit_trees(rows, answers) | {"species": np.array(astuple(scale)[:5], float)}


def segment(
    recordings: Sequence[Recording], settings: SegmentSettings, scale: Scale, fitted: Fitted, progress: Progress
) -> list[Array]:
    scale = Scale(*fitted["species"][:5].tolist())  # the run's, in the style of the examples
    return stream_bounds(
        [blocks_of(recording, scale) for recording in recordings],
        lambda block: probability(fitted, _describe(block)),
        _find,
        progress,
    )


def _in_the_style_of(examples: Segments, settings: SegmentSettings, scale: Scale) -> Scale:
    """Unless they are chosen, the shortest segment and gap lie well below the shortest that the expert marked."""
    ordered = examples[examples.time_order()]
    gaps_s = (ordered.onset_s[1:] - ordered.offset_s[:-1])[np.diff(ordered.recording) == 0]
    if settings.shortest_segment_ms is None:
        scale = replace(scale, shortest_segment_ms=1000 * float(np.quantile(examples.duration_s, 0.02)) / 2)
    if settings.shortest_gap_ms is None and len(gaps_s):
        gap_ms = 1000 * float(np.quantile(gaps_s, 0.02)) / 2
        scale = replace(scale, shortest_gap_ms=min(gap_ms, LONGEST_BRIDGE_FRAMES * scale.step_ms))
    return scale


def _lessons(examples: Segments, scale: Scale, progress: Progress) -> tuple[Array, Array]:
    """A weighted sample of the checked recordings' frames, and whether each lies in a segment."""
    owned = [(i, block) for i, r in enumerate(examples.recordings) for block in blocks_of(r, scale)]
    described = measured(_describe, [block for _, block in owned], "Reading the checked recordings", progress)
    random = np.random.default_rng(0)
    kept: list[Array] = []
    for (index, block), rows in zip(owned, described, strict=True):
        marked = examples[examples.recording == index]
        runs = np.round(np.c_[marked.start, marked.stop] / block.hop).astype(int) - block.first
        inside = covered(runs.clip(0, len(rows)), len(rows))
        near_edge = maximum_filter1d(inside, EDGE_FRAMES) != minimum_filter1d(inside, EDGE_FRAMES)
        weight = np.where(near_edge, 50, np.where(inside | (rows[:, 0] > AUDIBLE_DB), 20, 1))
        new = [rows, inside, random.exponential(size=len(rows)) / weight]
        kept = [np.concatenate(pair) for pair in zip(kept, new, strict=True)] if kept else new
        first = np.argsort(kept[2])[:MOST_FRAMES]
        kept = [column[first] for column in kept]
    return kept[0], kept[1]


def _describe(block: Block) -> Array:
    """A row for each frame. All of it is relative to the background, so a recording's gain does not matter."""
    wide = block.widened(max(SPANS))
    power = wide.power()
    noise = noise_spectrum(power)
    level, voice = envelopes(power, noise).T
    edges = np.geomspace(1, BANDS, BANDS + 1)[1:-1]
    position = 1 + (BANDS - 1) * (wide.frequencies - block.scale.low_hz) / (block.scale.high_hz - block.scale.low_hz)
    member = np.eye(BANDS, dtype=np.float32)[np.searchsorted(edges, position)]
    bands = decibels(0.5 + power @ member / np.maximum(noise @ member, noise.min()))
    shape = bands - bands.mean(axis=1, keepdims=True)

    columns = [level, voice - level, uniform_filter1d(shape, 3, axis=0)]
    columns += _either_side(uniform_filter1d(shape, SPECTRUM_SPAN, axis=0), SPECTRUM_SPAN // 2 + 1)
    for lag in LAGS:
        columns += _either_side(level, lag)
    for span in SPANS:
        for summary in (maximum_filter1d(voice, span), uniform_filter1d(level, span), minimum_filter1d(level, span)):
            columns += _either_side(summary, span // 2 + 1)
    return np.column_stack(columns).astype(np.float32)[block.first - wide.first : block.last - wide.first]


def _either_side(curve: Array, lag: int) -> Iterator[Array]:
    for shift in (-lag, lag):
        yield curve.take(np.arange(len(curve)) + shift, axis=0, mode="clip")


def _find(chance: Array, block: Block) -> Array:
    chance = gaussian_filter1d(chance, BLUR_FRAMES)
    runs = tidied(runs_of(chance > 0.5), block.shortest_gap, block.shortest_segment)
    sums = np.r_[0, np.cumsum(chance)][runs]
    return runs[lengths(sums) / lengths(runs) > LEAST_CONFIDENCE]


def fit_trees(rows: Array, answers: Array) -> Fitted:
    """Each array is indexed by tree and node. A leaf is its own two children."""
    from sklearn.ensemble import GradientBoostingClassifier

    model = GradientBoostingClassifier(
        n_estimators=TREES,
        learning_rate=LEARNING_RATE,
        max_depth=DEPTH,
        max_features=0.15,
        subsample=0.5,
        min_samples_leaf=min(20, len(rows) // 20 + 1),
        init="zero",
        random_state=0,
    ).fit(rows, answers)
    shape = (TREES, 2 ** (DEPTH + 1))
    column, children = np.zeros(shape, np.int16), np.zeros((*shape, 2), np.int16)
    split, value = np.zeros(shape), np.zeros(shape)
    for index, tree in enumerate(estimator.tree_ for estimator in model.estimators_[:, 0]):
        nodes = np.arange(tree.node_count)
        both = np.c_[tree.children_left, tree.children_right]
        children[index, nodes] = np.where(both < 0, nodes[:, None], both)
        column[index, nodes], split[index, nodes] = tree.feature.clip(min=0), tree.threshold
        value[index, nodes] = LEARNING_RATE * tree.value.ravel()
    return {"column": column, "split": split, "children": children, "value": value}


def probability(trees: Fitted, rows: Array) -> Array:
    cells, firsts = rows.ravel(), np.arange(len(rows)) * rows.shape[1]
    log_odds = np.zeros(len(rows))
    for column, split, children, value in zip(
        *(trees[k] for k in ("column", "split", "children", "value")), strict=True
    ):
        column, children, node = column.astype(np.intp), children.ravel().astype(np.intp), np.zeros(len(rows), np.intp)
        for _ in range(DEPTH):
            node = children[2 * node + (cells[firsts + column[node]] > split[node])]
        log_odds += value[node]
    return (1 + np.tanh(log_odds / 2)) / 2
