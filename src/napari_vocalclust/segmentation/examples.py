"""Learning from one segment whose edges a person set: find the sounds like it, and what they would change."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_vocalclust.audio.segments import Segments, overlapping
from napari_vocalclust.common.arrays import Array, sample_rows
from napari_vocalclust.segmentation.blocks import lengths
from napari_vocalclust.segmentation.changes import Change, agree, alike_pairs, changes, usable
from napari_vocalclust.segmentation.second_pass import Search
from napari_vocalclust.segmentation.templates import (
    LONGEST,
    MATCH,
    Matcher,
    Rendition,
    Spectrograms,
    Template,
    best_sequence,
    learn,
    spans,
    stretched,
)

RECORDINGS_FOR_MEAN, MOST_ALIKE, ALIKE_WITHIN = 48, 48, 0.08
"""One rendition is a noisy template, so it is averaged with those that fit it within 0.08 of the third best."""
LONE_FIT = 0.92
SAME = 0.6
"""Segments that share over this much of their union are cut alike."""
HEAD_START = 0.04
"""Added to the fit of an example's matches, where they compete with the types'."""


class Example(NamedTuple):
    templates: list[Template]
    matches: list[Array]
    """For each recording."""


def follow(search: Search, example: Segments, recordings: Sequence[int]) -> Example:
    """Search those `recordings` for the one segment of `example`."""
    spectrograms = search.spectrograms
    too_long = lengths(spectrograms.columns_of(example))[0] > LONGEST
    templates = [] if too_long else _templates(spectrograms, example, recordings)
    found = _everywhere(Search(spectrograms, Matcher(templates)), example, recordings)
    strength = np.median(np.concatenate([[0.0], *(matches["strength"] for matches in found)]))
    return Example([template._replace(strength=float(strength)) for template in templates], found)


def explained(search: Search, example: Example, segments: Segments) -> Array:
    """Whether each segment is cut like one of the example's matches."""
    edges = search.spectrograms.columns_of(segments)
    apart = 2**32  # lays the recordings on one axis
    theirs = np.concatenate([spans(found) + place * apart for place, found in enumerate(example.matches)])
    return agree(edges + segments.recording[:, None] * apart, theirs, SAME)


def _overruled(search: Search, taught: Segments) -> set[int]:
    """The types whose templates cut these very sounds otherwise."""
    kinds, edges = set(), search.spectrograms.columns_of(taught)
    for place in np.unique(taught.recording):
        rivals, own = search.matches(taught.recordings[place]), edges[taught.recording == place]
        i, j, common = overlapping(spans(rivals), own)
        rivals = rivals[i[2 * common > np.minimum(lengths(spans(rivals))[i], lengths(own)[j])]]
        kinds |= {search.templates[number].kind for number in rivals["template"][~agree(spans(rivals), own, SAME)]}
    return kinds


def _everywhere(search: Search, segments: Segments, recordings: Sequence[int]) -> list[Array]:
    found = dict(zip(recordings, search.all_matches([segments.recordings[at] for at in recordings]), strict=True))
    return [found.get(place, np.empty(0, MATCH)) for place in range(len(segments.recordings))]


def _templates(spectrograms: Spectrograms, example: Segments, recordings: Sequence[int]) -> list[Template]:
    [own] = spectrograms.renditions(example)
    lone = Template(0, stretched([own], max(round(own.stop - own.start), 1))[0], LONE_FIT, 1)
    some = [recordings[row] for row in sample_rows(len(recordings), RECORDINGS_FOR_MEAN)]
    found = _everywhere(Search(spectrograms, Matcher([lone._replace(usual_fit=0)])), example, some)
    recording, matches = np.repeat(np.arange(len(found)), list(map(len, found))), np.concatenate(found)
    best = np.argsort(-matches["fit"])[:MOST_ALIKE]
    best = best[matches["fit"][best] > matches["fit"][best[:3]].min(initial=1) - ALIKE_WITHIN]
    steps = np.array([spectrograms.samples_per_column(r) for r in example.recordings])[recording[best]]
    alike = Segments(example.recordings, recording[best], *(spans(matches[best]).T * steps))
    means = learn(0, spectrograms.renditions(alike), len(alike), most=3)
    return means if _explain(means, own) else [lone]


def _explain(templates: list[Template], rendition: Rendition) -> bool:
    """Otherwise they are the mean of something else."""
    found = Matcher(templates, window=0).find(np.pad(rendition.columns, ((4, 4), (0, 0)), "edge"), 1e-3)
    return bool(agree(spans(found) - 4, np.array([[rendition.start, rendition.stop]]), SAME).any())


def changes_by(search: Search, examples: Sequence[Example], corrected: Segments, segments: Segments) -> list[Change]:
    """Where the examples' matches fit better than the types' and disagree with the segments.

    `corrected` are the segments that the examples stand for. A change's `templates` number the examples, and are
    -1 for its other pieces.
    """
    templates = [*search.templates, *(template for example in examples for template in example.templates)]
    sizes = [len(search.templates), *(len(example.templates) for example in examples)]
    owner, firsts = np.append(np.repeat(np.arange(-1, len(examples)), sizes), -1), np.cumsum(sizes)
    overruled = _overruled(search, corrected)
    standing = np.array([template.kind not in overruled for template in search.templates], bool)
    edges, found = search.spectrograms.columns_of(segments), []
    for place, (recording, rows) in enumerate(zip(segments.recordings, segments.rows_by_recording(), strict=True)):
        taught = np.concatenate([np.empty(0, MATCH), *(example.matches[place] for example in examples)])
        if not len(taught):
            continue
        taught["template"] += np.repeat(firsts[:-1], [len(example.matches[place]) for example in examples])
        taught["fit"] += HEAD_START
        rivals = search.matches(recording)
        i, j = alike_pairs(spans(rivals), spans(taught), SAME)
        beaten = np.r_[i[taught["fit"][j] > rivals["fit"][i]], np.flatnonzero(~standing[rivals["template"]])]
        matches = best_sequence(np.concatenate([np.delete(rivals, beaten), taught]))
        matches = matches[usable(matches, templates, edges[rows])]
        for change in changes(search.spectrograms, recording, place, rows, edges[rows], matches, keep_rest=True):
            if owner[change.templates].max() >= 0:
                found.append(change._replace(templates=owner[change.templates]))
    return found
