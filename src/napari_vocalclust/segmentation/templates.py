"""Mean spectrograms of the types, and finding where in the audio they occur.

Times here count columns of `envelope.block_spectrogram`, and may be fractions.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from napari_vocalclust.audio.band import Scale
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments, overlapping
from napari_vocalclust.audio.spectrogram import decibels
from napari_vocalclust.common.arrays import Array, Fitted, pair_distances
from napari_vocalclust.segmentation.blocks import POOLED, Block, blocks_of
from napari_vocalclust.segmentation.envelope import BANDS, ROOT, block_spectrogram

MARGIN = 3
"""Columns of its surroundings on each side of a template. The pause is what tells a whole sound from a part."""
LONGEST = 1000
"""Columns; 4 s for birds. Longer sounds are too variable to be worth a search."""
FEWEST, PER_TEMPLATE, MOST_TEMPLATES = 4, 12, 5
"""A type gets a template for every 12 renditions, up to 5, and none is the mean of fewer than 4."""
DURATION_WEIGHT = 2
STRETCHES = 0.88, 1.13
FAINTER_DB, FAINT_PEAK_DB = 12, (10, 28)
"""A template's faint version is at least that much fainter, and peaks within that range above the background."""
SLACK, FIT_LIMITS = 2.5, (0.7, 0.85)
"""A match may differ from a template this many times as much as its type's renditions usually do, within limits."""
NOISE_SHARE, LEAST_SIGNAL_SHARE = 0.8, 0.3
"""So that a faint rendition fits as well as a loud one, most of the background's variance is not held against it."""
ABUTTING = 0.1
"""A match may fit this much worse where a good match lies in its margin."""
CLEAR = 12
"""A match stands out by this many standard deviations of what the background alone gives."""
CHANCE_FIT, MATCH_COST = 0.5, 0.3
KEPT_BYTES = 2**25, 2**29

MATCH = np.dtype(
    [("start", int), ("stop", int), ("template", int), ("length", int), ("fit", np.float32), ("strength", np.float32)]
)
"""`length` is the template's own, so that a stretched version wins only by its fit."""


class Template(NamedTuple):
    kind: int
    """Its type."""
    spectrogram: Array
    """(columns, BANDS), with the margins."""
    usual_fit: float
    """The median correlation of its type's renditions with their templates."""
    renditions: float
    strength: float = 0
    """That of its type's usual match."""
    trusted: bool = True
    """If not, it only keeps other templates from claiming its sounds."""
    joins: bool = True
    """Whether it may make one segment of several."""

    @property
    def length(self) -> int:
        return len(self.spectrogram) - 2 * MARGIN

    @property
    def least_fit(self) -> float:
        return float(np.clip(1 - SLACK * (1 - self.usual_fit), *FIT_LIMITS))


def to_arrays(templates: Sequence[Template]) -> Fitted:
    facts = [(len(t.spectrogram), t.kind, *t[2:]) for t in templates]
    columns = np.concatenate([np.empty((0, BANDS)), *(t.spectrogram for t in templates)])
    return {"templates": np.reshape(facts, (-1, len(Template._fields))), "template_columns": columns.astype(np.float32)}


def from_arrays(fitted: Fitted) -> list[Template]:
    templates, at = [], 0
    for size, kind, fit, renditions, strength, *flags in fitted.get("templates", ()):
        spectrogram, at = fitted["template_columns"][at : at + int(size)], at + int(size)
        templates.append(Template(int(kind), spectrogram, fit, renditions, strength, *map(bool, flags)))
    return templates


class Spectrograms:
    """Any stretch of any recording. The first blocks stay in memory; with `keep`, nine hours of birdsong do."""

    def __init__(self, scale: Scale, keep: bool = False) -> None:
        self.scale, self._room = scale, KEPT_BYTES[keep]
        self._blocks: dict[Recording, list[Block]] = {}
        self._kept: dict[Block, tuple[Array, float]] = {}

    def blocks(self, recording: Recording) -> list[Block]:
        if recording not in self._blocks:
            self._blocks[recording] = blocks_of(recording, self.scale)
        return self._blocks[recording]

    def samples_per_column(self, recording: Recording) -> int:
        return POOLED * Block(recording, self.scale).hop

    def columns_of(self, segments: Segments) -> Array:
        steps = np.array([self.samples_per_column(recording) for recording in segments.recordings])
        return np.c_[segments.start, segments.stop] / steps[segments.recording, None]

    def of_block(self, block: Block) -> tuple[Array, float]:
        if (found := self._kept.get(block)) is None:
            found = block_spectrogram(block)
            if self._room > 0:
                self._kept[block], self._room = found, self._room - found[0].nbytes
        return found

    def read(self, recording: Recording, first: int, last: int) -> Array:
        """Beyond the recording's ends there is only background."""
        columns = np.ones((last - first, BANDS), np.float32)
        for block in self.blocks(recording):
            origin = block.first // POOLED
            if (start := max(first, origin)) < (stop := min(last, block.last // POOLED)):
                columns[start - first : stop - first] = self.of_block(block)[0][start - origin : stop - origin]
        return columns

    def renditions(self, segments: Segments) -> list[Rendition]:
        found = {}
        edges = self.columns_of(segments)
        for row in segments.time_order().tolist():
            first, last = int(edges[row, 0]) - MARGIN - 1, int(edges[row, 1]) + MARGIN + 2
            found[row] = Rendition(
                self.read(segments.recordings[segments.recording[row]], first, last), *(edges[row] - first)
            )
        return [found[row] for row in range(len(segments))]


class Rendition(NamedTuple):
    columns: Array
    start: float
    stop: float


def stretched(renditions: Sequence[Rendition], length: int) -> Array:
    """Each to that many columns, with margins that are not stretched."""
    start, stop, size = np.transpose([(start, stop, len(columns)) for columns, start, stop in renditions])[:, :, None]
    inner = start + (np.arange(length) + 0.5) * (stop - start) / length - 0.5
    places = np.hstack([start - MARGIN + np.arange(MARGIN), inner, stop + np.arange(MARGIN)])
    before = np.minimum(places.clip(0), size - 2).astype(int)
    share = (places - before)[:, :, None].astype(np.float32)
    before += (size.cumsum(axis=0) - size).astype(int)
    columns = np.concatenate([rendition.columns for rendition in renditions])
    return columns[before] * (1 - share) + columns[before + 1] * share


def learn(kind: int, renditions: Sequence[Rendition], count: int, most: int = MOST_TEMPLATES) -> list[Template]:
    """Templates of one type's variants, from some of its `count` renditions. Each has its own `usual_fit`."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(renditions) < FEWEST:
        return []

    def alike(rows: Array) -> Array:
        return stretched([renditions[row] for row in rows], max(round(np.median(lengths[rows])), 1))

    lengths = np.array([max(stop - start, 0.5) for _, start, stop in renditions])
    points = np.c_[_unit(alike(np.arange(len(lengths)))), DURATION_WEIGHT * np.log(lengths)]
    count_of_groups = np.clip(len(points) // PER_TEMPLATE, 1, most)
    groups = fcluster(linkage(pair_distances(points), "ward"), count_of_groups, "maxclust")
    templates = []
    for rows in (np.flatnonzero(groups == group) for group in np.unique(groups)):
        if len(rows) >= FEWEST:
            members = alike(rows)
            fits = np.sum(_unit(members) * _unit(members.sum(axis=0) - members), axis=1)
            share = len(rows) / len(renditions)
            templates.append(Template(kind, members.mean(axis=0), float(np.median(fits)), count * share))
    return templates


def _unit(spectrograms: Array) -> Array:
    rows = spectrograms.reshape(len(spectrograms), -1)
    rows = rows - rows.mean(axis=1, keepdims=True)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)


class Matcher:
    """Correlates spectrograms with some templates, and with fainter, shorter and longer versions of them."""

    def __init__(self, templates: Sequence[Template], window: int = 256) -> None:
        self.templates, kinds = templates, [template.kind for template in templates]
        versions = []
        for number, template in enumerate(templates):
            loud = template.spectrogram
            versions.append((number, loud))
            power = np.maximum(loud.clip(0) ** (1 / ROOT) - 1, 0)
            peak_db = min(float(decibels(power.max())) - FAINTER_DB, FAINT_PEAK_DB[1])
            if peak_db > FAINT_PEAK_DB[0]:
                versions.append((number, (power / power.max() * 10 ** (peak_db / 10) + 1) ** ROOT))
            if kinds.count(template.kind) < 3:  # with more, the type's own templates span its durations
                whole = Rendition(loud, MARGIN, MARGIN + template.length)
                lengths = {round(template.length * stretch) for stretch in STRETCHES} - {template.length}
                versions += [(number, stretched([whole], length)[0]) for length in sorted(lengths)]
        self._owner = np.array([number for number, _ in versions], int)
        self._versions = [version for _, version in versions]
        self._sizes = np.array([len(version) for version in self._versions], int)
        self._least = np.array([template.least_fit for template in templates], np.float32)
        self._lengths = np.array([template.length for template in templates], int)[self._owner]
        self.reach = int(self._sizes.max(initial=0))
        self._window = fft.next_fast_len(max(2 * self.reach + 1, window), real=True)

    @cached_property
    def _spectra(self) -> Array:
        padded = np.zeros((self._window, BANDS, len(self._versions)), np.float32)
        for number, version in enumerate(self._versions):
            padded[: len(version), :, number] = _unit(version[None]).reshape(-1, BANDS)
        return fft.rfft(padded, axis=0).conj()

    def in_block(self, spectrograms: Spectrograms, block: Block) -> Array:
        """The best matches that begin in the block and do not overlap, in order."""
        first, last = block.first // POOLED, block.last // POOLED
        around = spectrograms.read(block.recording, first - self.reach, last + 2 * self.reach)
        found = self.find(around, spectrograms.of_block(block)[1])
        found["start"] += first - self.reach
        found["stop"] += first - self.reach
        return found[(found["start"] >= max(first - 1, 0)) & (found["start"] <= last)]

    def find(self, columns: Array, noise: float, among: Array | None = None) -> Array:
        """The best matches that do not overlap, in order. `noise` is the variance of the background.

        `among` says for each template whether it takes part.
        """
        found = self._candidates(columns, noise)
        found = found if among is None else found[among[found["template"]]]
        good = found["fit"] > self._least[found["template"]]
        best, gaps = best_sequence(found[good]), np.arange(-2, MARGIN - 1)[:, None]
        abutting = np.isin(found["start"], best["stop"] + gaps) | np.isin(found["stop"], best["start"] - gaps)
        abutting[overlapping(spans(found) + np.array([2, -2]), spans(best))[0]] = False
        return best_sequence(np.concatenate([best, found[abutting & ~good]]))

    def _candidates(self, columns: Array, noise: float) -> Array:
        if not self._versions:
            return np.empty(0, MATCH)
        step = self._window - self.reach + 1
        padded = np.pad(columns - 1, ((0, self._window), (0, 0)))
        windows = padded[np.arange(self._window)[:, None] + np.arange(0, len(columns), step)]
        products = (fft.rfft(windows, axis=0) @ self._spectra).T
        strength = fft.irfft(products, self._window)[:, :, :step].reshape(len(self._sizes), -1)[:, : len(columns)]

        sums, squares = (
            np.r_[0, np.cumsum(x, dtype=float)] for x in (padded.sum(1), np.einsum("ij,ij->i", padded, padded))
        )
        sizes, size_of = np.unique(self._sizes, return_inverse=True)
        total, square = (sliding_window_view(x, len(columns))[sizes] - x[: len(columns)] for x in (sums, squares))
        cells = (sizes * BANDS).astype(np.float32)[:, None]
        variance = square.astype(np.float32) - total.astype(np.float32) ** 2 / cells
        signal = np.maximum(variance - NOISE_SHARE * noise * cells, LEAST_SIGNAL_SHARE * variance)
        fit = strength / np.sqrt(signal.clip(1e-6))[size_of]
        row, at = np.divmod(np.flatnonzero(fit > self._least[self._owner, None] - ABUTTING), len(columns))
        peak, before, after = (fit[row, (at + step).clip(0, len(columns) - 1)] for step in (0, -1, 1))
        good = (peak > before) & (peak >= after) & (strength[row, at] > CLEAR * noise**0.5)
        row, at, peak = row[good], at[good], peak[good].clip(max=1.05)
        fields = (
            at + MARGIN,
            at + self._sizes[row] - MARGIN,
            self._owner[row],
            self._lengths[row],
            peak,
            strength[row, at],
        )
        return np.rec.fromarrays(fields, dtype=MATCH).view(MATCH, np.ndarray)


def spans(matches: Array) -> Array:
    return np.c_[matches["start"], matches["stop"]]


def best_sequence(matches: Array) -> Array:
    """Those that hardly overlap and together fit best, weighted by their length, in order."""
    length = matches["stop"] - matches["start"]
    slack = np.minimum(length / 8, 1)
    order = np.argsort(matches["stop"] - slack, kind="stable")
    before = np.searchsorted((matches["stop"] - slack)[order], (matches["start"] + slack)[order], "right").tolist()
    best = [0.0]
    for earlier, worth in zip(
        before, ((matches["fit"] - CHANCE_FIT) * matches["length"] - MATCH_COST)[order].tolist(), strict=True
    ):
        best.append(max(best[-1], best[earlier] + worth))
    chosen, count = [], len(order)
    while count:
        if taken := best[count] > best[count - 1]:
            chosen.append(count - 1)
        count = before[count - 1] if taken else count - 1
    return matches[order[chosen[::-1]]]
