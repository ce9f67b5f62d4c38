"""The second pass: search the audio for the types that were found, and mend the first pass's segments by them.

A sound that matches no type stays as it was.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments, overlapping
from napari_vocalclust.common.arrays import Array, sample_rows
from napari_vocalclust.common.progress import Progress, in_threads, one_blas_thread, silent
from napari_vocalclust.segmentation.blocks import BLOCK_FRAMES, POOLED, Block, covered, lengths, runs_of
from napari_vocalclust.segmentation.changes import (
    COVER,
    FEWEST_COLUMNS,
    Change,
    agree,
    changes,
    energy_of,
    has_seams,
    usable,
)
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
    spans,
)

SAMPLED_BLOCKS, MOST_RENDITIONS = 48, 150
STEREOTYPED = 0.75
"""A type whose renditions usually fit their templates less than this is too variable to search for."""
FOUND_SHARE, TEMPLATE_FOUND_SHARE = 0.3, 0.1
"""A type is trusted if the first pass had found this share of its matches. Otherwise it is a stray click or rustle."""
PART = 0.85
"""A part is at most this share of the whole."""
COMMON_SHARE, RARE_SHARE = 1 / 3, 0.05
"""A template that is two types in a row is cut if each, alone, has the first share of its renditions. If they have
less than the second, they are its fragments and are joined. In between nothing says which, and both stay."""

FAINT_DB, FAINT_REACH = 5, 150
"""A sound that the first pass left out may be of a faint type if it is this loud, and near one that it kept."""
FAINT_TEMPLATES, FAINT_RENDITIONS, FAINT_FIT = 10, 6, 0.82


class Search:
    """Templates of the types among some segments, and what they would change. It remembers what it has searched."""

    def __init__(self, spectrograms: Spectrograms, matcher: Matcher) -> None:
        self.spectrograms, self.templates = spectrograms, list(matcher.templates)
        self.left_out: Segments | None = None
        """Sounds near the segments that are none of them, if `learn` looked for such."""
        self._matcher = matcher
        self._found: dict[Block, Array] = {}

    @classmethod
    def learn(
        cls,
        spectrograms: Spectrograms,
        segments: Segments,
        kinds: Array,
        faint_db: float | None = None,
        progress: Progress = silent,
        shortest: int = FEWEST_COLUMNS,
    ) -> Search:
        """`kinds` numbers each segment's type; a negative one is no vocalization.

        With `faint_db`, which is added to `FAINT_DB`, it also seeks types that the segments lack, `shortest` or longer.
        """
        progress("Learning the types", 0, 0)
        templates, blocks = type_templates(spectrograms, segments, kinds)
        with one_blas_thread():
            every = Matcher(templates, window=0)
            maybe = [bool(parts_of(template, every, RARE_SHARE)) for template in templates]
            templates = [
                template._replace(joins=not compound)
                for template, compound in zip(templates, maybe, strict=True)
                if not (compound and parts_of(template, every, COMMON_SHARE))
            ]
            faint = segments[:0] if faint_db is None else _left_out(spectrograms, segments, blocks, faint_db, shortest)
            templates += _faint_types(spectrograms, faint, kinds.max(initial=0) + 1)
        search = cls(spectrograms, Matcher(templates))
        search.left_out = faint
        search._judge(blocks, segments, faint, kinds.max(initial=0), progress)
        return search

    def matches(self, recording: Recording) -> Array:
        """The best that do not overlap, in order."""
        if not self.templates:
            return np.empty(0, MATCH)
        found = [self._in_block(block) for block in self.spectrograms.blocks(recording)]
        return found[0] if len(found) == 1 else best_sequence(np.concatenate(found))

    def all_matches(self, recordings: Sequence[Recording]) -> list[Array]:
        with one_blas_thread():
            return list(in_threads(self.matches, recordings))

    def mend(self, segments: Segments, recordings: Sequence[int], progress: Progress = silent) -> Iterator[Change]:
        """What changes in those `recordings`."""
        edges, rows_of = self.spectrograms.columns_of(segments), segments.rows_by_recording()

        def in_recording(place: int) -> list[Change]:
            recording, rows = segments.recordings[place], rows_of[place]
            matches = self.matches(recording)
            matches = matches[usable(matches, self.templates, edges[rows])]
            found = changes(self.spectrograms, recording, place, rows, edges[rows], matches)
            return [c for c in found if len(c.old) <= len(c.new) or all(self.templates[t].joins for t in c.templates)]

        with one_blas_thread():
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
        kinds, matches, are_known = np.array([template.kind for template in self.templates]), list[Array](), []
        sides = [(self.spectrograms.columns_of(side), side.rows_by_recording()) for side in (segments, faint)]
        with one_blas_thread():
            for (place, _), found in zip(blocks, in_threads(lambda at: self._in_block(at[1]), blocks), strict=True):
                progress("Learning the types", len(matches), len(blocks))
                known, left_out = (agree(spans(found), edges[rows[place]]) for edges, rows in sides)
                matches.append(found)
                are_known.append(known | (left_out & (kinds[found["template"]] > last)))
        table = pd.DataFrame(np.concatenate(matches))
        table = table.assign(kind=kinds[table["template"]], known=np.concatenate(are_known))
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


def type_templates(
    spectrograms: Spectrograms, segments: Segments, kinds: Array
) -> tuple[list[Template], list[tuple[int, Block]]]:
    """Each type's templates, and the blocks that they were learned from, with their recordings' places."""
    rows, blocks = _sample(spectrograms, segments, spectrograms.columns_of(segments), kinds)
    renditions, templates = spectrograms.renditions(segments[rows]), []
    with one_blas_thread():
        for kind in np.unique(kinds[rows]).tolist():
            own = learn(kind, [renditions[at] for at in np.flatnonzero(kinds[rows] == kind)], np.sum(kinds == kind))
            fit = np.average([t.usual_fit for t in own], weights=[t.renditions for t in own]) if own else 0
            templates += [template._replace(usual_fit=float(fit)) for template in own]
    return templates, blocks


def parts_of(template: Template, matcher: Matcher, common: float) -> list[int]:
    """The types, if any, that this template is two or more of in a row. They have the `common` share of its count."""
    others, counts = matcher.templates, defaultdict[int, float](float)
    for other in others:
        counts[other.kind] += other.renditions
    among = [
        other.kind >= 0
        and other.usual_fit > STEREOTYPED
        and other.length < PART * template.length
        and (other.renditions if other.kind == template.kind else counts[other.kind]) >= common * template.renditions
        for other in others
    ]
    found = matcher.find(np.pad(template.spectrogram, ((1, 1), (0, 0)), "edge"), 1e-6, np.array(among, bool))
    energy = energy_of(template.spectrogram[MARGIN:-MARGIN])
    inside = covered((spans(found) - MARGIN - 1).clip(0, len(energy)), len(energy))
    whole = len(found) > 1 and energy[inside].sum() > COVER * energy.sum()
    whole = whole and has_seams(template.spectrogram, spans(found) - 1)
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
