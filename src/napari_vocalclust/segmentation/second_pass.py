"""The second pass: search the audio for the types that were found, and mend the first pass's segments by them.

A sound that matches no type stays as it was.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from napari_vocalclust.audio.band import Scale
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments, overlapping
from napari_vocalclust.common.arrays import Array, sample_rows
from napari_vocalclust.common.progress import Progress, in_threads, silent
from napari_vocalclust.segmentation.blocks import BLOCK_FRAMES, POOLED, Block, covered, gaps, lengths, runs_of
from napari_vocalclust.segmentation.envelope import ROOT
from napari_vocalclust.segmentation.templates import (
    LONGEST,
    MARGIN,
    MATCH,
    Matcher,
    Spectrograms,
    Template,
    best_sequence,
    learn,
)

SAMPLED_BLOCKS, MOST_RENDITIONS = 48, 150
STEREOTYPED = 0.75
"""A type whose renditions usually fit their templates less than this is too variable to search for."""
FOUND_SHARE, TEMPLATE_FOUND_SHARE = 0.3, 0.1
"""A type is trusted if the first pass had found this share of its matches. Otherwise it is a stray click or rustle."""
COMMON_SHARE = 1 / 3
"""A template is two types in a row if each of them, alone, has this share of its renditions."""

FAINT_DB, FAINT_COLUMNS, FAINT_REACH = 5, 5, 150
"""A sound that the first pass left out may be of a faint type if it is this loud, long and near to one it kept."""
FAINT_TEMPLATES, FAINT_RENDITIONS, FAINT_FIT = 10, 6, 0.82

WEAKEST, MISFIT_PER_COLUMN = 0.15, 0.02
"""A missed rendition has at least this share of its type's strength. The shorter it is, the better it must fit."""
COVER = 0.85
"""Matches replace segments only if they hold this share of those segments' energy."""
EDGE_SHARE, EDGE_COLUMNS = 0.25, 2
"""Edges that lie within either of these of a match's stay, since renditions do vary in length."""


class Change(NamedTuple):
    recording: int
    old: Array
    """The rows of the segments that go."""
    new: Array
    """The (n, 2) start and stop samples of those that come."""
    templates: Array
    """Each new one's template, or -1 for what is left of an old one."""


class Search:
    """Templates of the types among some segments, and what they would change. It remembers what it has searched."""

    def __init__(self, spectrograms: Spectrograms, templates: Sequence[Template]) -> None:
        self.spectrograms, self.templates = spectrograms, list(templates)
        self._matcher = Matcher(templates)
        self._found: dict[Block, Array] = {}

    @classmethod
    def learn(
        cls,
        spectrograms: Spectrograms,
        segments: Segments,
        kinds: Array,
        faint_db: float | None = None,
        progress: Progress = silent,
        shortest: int = FAINT_COLUMNS,
    ) -> "Search":
        """`kinds` numbers each segment's type; a negative one is no vocalization.

        With `faint_db`, which is added to `FAINT_DB`, it also seeks types that the segments lack, `shortest` or longer.
        """
        progress("Learning the types", 0, 0)
        templates, blocks = type_templates(spectrograms, segments, kinds)
        with threadpool_limits(1, "blas"):
            templates = [template for template in templates if not parts_of(template, templates)]
            faint = segments[:0] if faint_db is None else _left_out(spectrograms, segments, blocks, faint_db, shortest)
            templates += _faint_types(spectrograms, faint, kinds.max(initial=0) + 1)
        search = cls(spectrograms, templates)
        search._judge(blocks, segments, faint, kinds.max(initial=0), progress)
        return search

    def matches(self, recording: Recording) -> Array:
        """The best that do not overlap, in order."""
        if not self.templates:
            return np.empty(0, MATCH)
        found = [self._in_block(block) for block in self.spectrograms.blocks(recording)]
        return found[0] if len(found) == 1 else best_sequence(np.concatenate(found))

    def all_matches(self, recordings: Sequence[Recording]) -> list[Array]:
        with threadpool_limits(1, "blas"):
            return list(in_threads(self.matches, recordings))

    def mend(self, segments: Segments, recordings: Sequence[int], progress: Progress = silent) -> Iterator[Change]:
        """What changes in those `recordings`."""
        edges, rows_of = self.spectrograms.columns_of(segments), segments.rows_by_recording()

        def in_recording(place: int) -> list[Change]:
            recording, rows = segments.recordings[place], rows_of[place]
            matches = self.matches(recording)
            matches = matches[usable(matches, self.templates, edges[rows])]
            return list(changes(self.spectrograms, recording, place, rows, edges[rows], matches))

        with threadpool_limits(1, "blas"):
            for done, found in enumerate(in_threads(in_recording, recordings)):
                progress("Searching for the types", done, len(recordings))
                yield from found

    def _in_block(self, block: Block) -> Array:
        if block not in self._found:
            self._found[block] = self._matcher.in_block(self.spectrograms, block)
        return self._found[block]

    def _judge(
        self, blocks: list[tuple[int, Block]], segments: Segments, faint: Segments, last: int, progress: Progress
    ) -> None:
        """Measure each type's strength, and trust those whose matches are the sounds that it was learned from."""
        if not self.templates:
            return
        kinds, tables = np.array([template.kind for template in self.templates]), []
        sides = [(self.spectrograms.columns_of(side), side.rows_by_recording()) for side in (segments, faint)]
        with threadpool_limits(1, "blas"):
            for (place, _), found in zip(blocks, in_threads(lambda at: self._in_block(at[1]), blocks), strict=True):
                progress("Learning the types", len(tables), len(blocks))
                known, left_out = (agree(spans(found), edges[rows[place]]) for edges, rows in sides)
                kind = kinds[found["template"]]
                tables.append(pd.DataFrame(found).assign(kind=kind, known=known | (left_out & (kind > last))))
        table = pd.concat(tables)
        of_kind, of_template = (table.groupby(key)["known"].mean() for key in ("kind", "template"))
        strength = table[table["known"]].groupby("kind")["strength"].median()
        self.templates = [
            template._replace(
                strength=float(strength.get(template.kind, 0)),
                trusted=bool(
                    template.kind >= 0
                    and template.usual_fit > STEREOTYPED
                    and of_kind.get(template.kind, 0) > FOUND_SHARE
                    and of_template.get(number, 1) > TEMPLATE_FOUND_SHARE
                ),
            )
            for number, template in enumerate(self.templates)
        ]


def added_by(found: Sequence[Change], recordings: Sequence[Recording]) -> tuple[Segments, Array, Array]:
    """The new segments, and for each its change's number and its template."""
    rows = [
        (c.recording, *edges, n, t) for n, c in enumerate(found) for edges, t in zip(c.new, c.templates, strict=True)
    ]
    recording, start, stop, number, template = np.array(rows, np.int64).reshape(-1, 5).T
    return Segments(recordings, recording, start, stop), number, template


def mended(segments: Segments, found: Sequence[Change]) -> Segments:
    """The segments after those changes, in time order."""
    staying = np.setdiff1d(np.arange(len(segments)), [row for change in found for row in change.old])
    segments = segments[staying].followed_by(added_by(found, segments.recordings)[0])
    return segments[segments.time_order()]


def spans(matches: Array) -> Array:
    return np.c_[matches["start"], matches["stop"]]


def agree(a: Array, b: Array, share: float = 0.5) -> Array:
    """Whether each of the (n, 2) edges `a` overlaps one of `b` by over that share of their union."""
    i, j, common = overlapping(a, b)
    return np.isin(np.arange(len(a)), i[common > share * (lengths(a)[i] + lengths(b)[j] - common)])


def usable(matches: Array, templates: Sequence[Template], edges: Array) -> Array:
    """Whether each match may change anything. One that lies where no segment does must be more convincing."""
    trusted, strength = np.array([(t.trusted, t.strength) for t in templates]).reshape(-1, 2)[matches["template"]].T
    i, _, common = overlapping(spans(matches), edges)
    length = matches["stop"] - matches["start"]
    known = 2 * np.bincount(i, common, len(matches)) > length
    convincing = (matches["strength"] > WEAKEST * strength) & (1 - matches["fit"] < MISFIT_PER_COLUMN * length)
    return (trusted > 0) & (known | convincing)


def changes(
    spectrograms: Spectrograms,
    recording: Recording,
    place: int,
    rows: Array,
    edges: Array,
    matches: Array,
    keep_rest: bool = False,
) -> Iterator[Change]:
    """Each run of overlapping segments and matches in which they disagree. `rows` and `edges` are the segments'.

    With `keep_rest`, sound that the matches do not cover becomes a segment of its own, and so forbids no change.
    """
    both = np.r_[edges, spans(matches)]
    cores = both + np.minimum(0.15 * lengths(both), EDGE_COLUMNS)[:, None] * [1, -1]
    order = np.argsort(cores[:, 0], kind="stable")
    apart = cores[order[1:], 0] >= np.maximum.accumulate(cores[order[:-1], 1])
    groups = [np.sort(group) for group in np.split(order, np.flatnonzero(apart) + 1)] if len(matches) else []
    step, limit = spectrograms.samples_per_column(recording), 0.0
    for number, group in enumerate(groups):
        here, there = group[group < len(edges)], group[group >= len(edges)]
        old, new, templates = both[here], both[there], matches["template"][there - len(edges)]
        slack = np.maximum(EDGE_SHARE * (new[:, 1:] - new[:, :1]), EDGE_COLUMNS)
        if len(new) and not (len(old) == len(new) and (abs(old - new) <= slack).all()):
            rest, share = _uncovered(spectrograms, recording, old, new)
            if share < 1 - COVER or keep_rest:
                rest = rest[: len(rest) * (share >= 1 - COVER)]
                new, templates = np.r_[new, rest], np.r_[templates, np.full(len(rest), -1)]
                new, templates = new[at := np.argsort(new[:, 0])], templates[at]
                following = both[groups[number + 1], 0].min() if number + 1 < len(groups) else np.inf
                new[:, 1] = np.minimum(new[:, 1], np.r_[new[1:, 0], following])
                samples = np.round(new.clip(limit) * step).clip(0, recording.frames).astype(np.int64)
                if _within_limits(spectrograms.scale, samples * 1000 / recording.rate):
                    yield Change(place, rows[here], samples, templates)
                    old = new
        limit = max(limit, old.max(initial=0))


def _within_limits(scale: Scale, edges_ms: Array) -> bool:
    """Of the shortest segment and gap. A match's edges are only as exact as its columns."""
    inexact_ms = POOLED * scale.step_ms
    return bool(
        (lengths(edges_ms) >= max(scale.shortest_segment_ms, scale.step_ms)).all()
        and (gaps(edges_ms) >= scale.shortest_gap_ms - inexact_ms).all()
    )


def _uncovered(spectrograms: Spectrograms, recording: Recording, old: Array, new: Array) -> tuple[Array, float]:
    """The stretches of `old` outside `new` that hold sound, and the share of the energy outside `new`."""
    if not len(old):
        return old, 0
    first, last = int(min(old.min(), new.min())), int(max(old.max(), new.max())) + 1
    inside_old, inside_new = (covered(np.round(side).astype(int) - first, last - first) for side in (old, new))
    energy = _energy(spectrograms.read(recording, first, last)) * inside_old
    rest = runs_of(inside_old & ~inside_new)
    loud = np.array([energy[start:stop].sum() for start, stop in rest]) > (1 - COVER) / 2 * energy.sum()
    return rest[loud & (lengths(rest) >= FAINT_COLUMNS)] + first, energy[~inside_new].sum() / max(energy.sum(), 1e-9)


def _energy(columns: Array) -> Array:
    return np.maximum(columns - 1, 0).sum(axis=1) ** 2


def type_templates(
    spectrograms: Spectrograms, segments: Segments, kinds: Array
) -> tuple[list[Template], list[tuple[int, Block]]]:
    """Each type's templates, and the blocks that they were learned from, with their recordings' places."""
    rows, blocks = _sample(spectrograms, segments, spectrograms.columns_of(segments), kinds)
    renditions, templates = spectrograms.renditions(segments[rows]), []
    with threadpool_limits(1, "blas"):
        for kind in np.unique(kinds[rows]).tolist():
            own = learn(kind, [renditions[at] for at in np.flatnonzero(kinds[rows] == kind)], np.sum(kinds == kind))
            fit = np.average([t.usual_fit for t in own], weights=[t.renditions for t in own]) if own else 0
            templates += [template._replace(usual_fit=float(fit)) for template in own]
    return templates, blocks


def parts_of(template: Template, templates: Sequence[Template], common: float = COMMON_SHARE) -> list[int]:
    """The types, if any, that this template is two or more of in a row. They have the `common` share of its count."""
    counts = pd.Series([t.renditions for t in templates]).groupby([t.kind for t in templates]).sum()
    others = [
        other
        for other in templates
        if other.kind >= 0
        and other.usual_fit > STEREOTYPED
        and other.length < template.length * (0.6 if other.kind == template.kind else 0.85)
        and (other.renditions if other.kind == template.kind else counts[other.kind]) >= common * template.renditions
    ]
    found = best_sequence(
        Matcher(others, window=0).candidates(np.pad(template.spectrogram, ((1, 1), (0, 0)), "edge"), 1e-6)
    )
    energy = _energy(template.spectrogram[MARGIN:-MARGIN])
    inside = covered((spans(found) - MARGIN - 1).clip(0, len(energy)), len(energy))
    whole = len(found) > 1 and energy[inside].sum() > COVER * energy.sum()
    return [others[number].kind for number in found["template"]] if whole else []


def _sample(
    spectrograms: Spectrograms, segments: Segments, edges: Array, kinds: Array
) -> tuple[Array, list[tuple[int, Block]]]:
    """Rows to learn each type from, which lie in few blocks from all over the set, and those blocks."""
    random = np.random.default_rng(0)
    stretch, stretches = pd.factorize(segments.recording * 2**32 + edges[:, 0].astype(int) * POOLED // BLOCK_FRAMES)
    rank = np.maximum(random.permutation(len(stretches)), SAMPLED_BLOCKS)[stretch] + random.random(len(segments))
    order = np.argsort(rank)
    order = order[lengths(edges)[order] <= LONGEST]
    rows = np.sort(pd.Series(order).groupby(kinds[order]).head(MOST_RENDITIONS).to_numpy(np.int64))
    blocks = []
    for place, starts in pd.Series(edges[rows, 0] * POOLED).groupby(segments.recording[rows]):
        own = spectrograms.blocks(segments.recordings[place])
        blocks += [(place, own[at]) for at in np.unique(np.searchsorted([b.last for b in own[:-1]], starts, "right"))]
    return rows, blocks


def _left_out(
    spectrograms: Spectrograms, segments: Segments, blocks: list[tuple[int, Block]], faint_db: float, shortest: int
) -> Segments:
    """Sounds in these blocks that lie near the segments, but are none of them."""
    found, rows_of, edges = (
        [np.empty((0, 3), np.int64)],
        segments.rows_by_recording(),
        spectrograms.columns_of(segments),
    )
    for place, block in blocks:
        power = (spectrograms.of_block(block)[0].astype(np.float32) ** (1 / ROOT)).mean(axis=1)
        runs, known = runs_of(power > 10 ** ((FAINT_DB + faint_db) / 10)) + block.first // POOLED, edges[rows_of[place]]
        runs = runs[(lengths(runs) >= shortest) & (lengths(runs) <= LONGEST)]
        near, touching = (overlapping(runs, known + np.array([-reach, reach]))[0] for reach in (FAINT_REACH, 1))
        samples = runs[np.setdiff1d(near, touching)] * spectrograms.samples_per_column(block.recording)
        found.append(np.c_[np.full(len(samples), place), samples])
    return Segments(segments.recordings, *np.concatenate(found).T)


def _faint_types(spectrograms: Spectrograms, faint: Segments, first_kind: int) -> list[Template]:
    renditions = spectrograms.renditions(faint[sample_rows(len(faint), MOST_RENDITIONS)])
    templates = learn(0, renditions, len(faint), FAINT_TEMPLATES)
    good = [t for t in templates if t.renditions >= FAINT_RENDITIONS and t.usual_fit > FAINT_FIT]
    return [template._replace(kind=kind) for kind, template in enumerate(good, first_kind)]
