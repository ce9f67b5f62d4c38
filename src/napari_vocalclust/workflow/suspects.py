"""One queue of likely errors, each with its reason and a fix. Sequence says where to look; sound says what it is.

Every kind of evidence is turned into rough log odds, so that all can be ranked together.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from napari_vocalclust.audio.segments import Segments, overlapping
from napari_vocalclust.clustering.classify import distances_to_classes
from napari_vocalclust.common import tags
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import AudioError
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.project import Project
from napari_vocalclust.project.state import DRAWN, JUDGED, REJECTED, UNASSIGNED
from napari_vocalclust.segmentation.changes import agree, changes
from napari_vocalclust.segmentation.second_pass import STEREOTYPED, Search
from napari_vocalclust.segmentation.templates import Matcher, Spectrograms, spans
from napari_vocalclust.settings import BOUT_GAP_S
from napari_vocalclust.workflow.analysis import NewPoints, project_features

SILENCE = -3
LEAST_ODDS, EXPLAINS = -4.5, -1
NEARER, SEQUENCE, MOST_SEQUENCE = 12, 0.5, 3
"""Log odds per log of how much nearer another type is, and per log of how much likelier the sequence would be."""
OUTLIER, DURATION, RARE = 10, 0.5, 0.5
MISFIT, WEAKER, UNTRUSTED = 15, 1.5, 3
MIXED = 2
"""The rejected sounds are of all kinds, so being near them says less."""
SECOND_LOOK = 3
"""A label that a person judged among many that nobody did is that much less likely to be wrong."""
FIRST = 100


@dataclass(frozen=True, eq=False)
class Suspect:
    recording: int
    start: int
    stop: int
    old: Array
    """The ids of the segments in question; none for a sound in a gap."""
    new: Array
    """The (n, 2) start and stop samples that the fix puts in their place; none if their edges stay."""
    names: tuple[str, ...]
    """For each new segment, or else for the old one; "" is not a vocalization."""
    reason: str
    suggestion: str
    odds: float
    rival: str = ""
    """The other type that it is nearest to, if that was measured."""

    def is_open(self, labeling: Labeling) -> bool:
        """Whether nothing has been done about it in `labeling` since it was found."""
        if len(self.old):
            return bool(labeling.has(self.old).all()) and not np.isin(self.old, labeling.cleared_ids()).all()
        segments = labeling.project.all_segments
        near = np.flatnonzero(
            (segments.recording == self.recording) & (segments.start < self.stop) & (segments.stop > self.start)
        )
        shared = np.minimum(segments.stop[near], self.stop) - np.maximum(segments.start[near], self.start)
        return not labeling.has(near[2 * shared > self.stop - self.start]).any()

    def accept(self, labeling: Labeling) -> Array:
        """Make the suggested fix in `labeling`, as one undo step. Returns the ids of the segments that result."""
        with labeling.edit(self.suggestion[0].upper() + self.suggestion[1:]):
            ids = labeling.replace_segments(self.old, self.segments(labeling)) if len(self.new) else self.old
            if any(self.names):
                labeling.assign(ids, self.names)
            else:
                labeling.reject(ids)
            self._settle(labeling, ids)
        return ids

    def dismiss(self, labeling: Labeling) -> None:
        """Say that `labeling` is right here, as one undo step. A sound in a gap is kept as a rejected segment."""
        with labeling.edit("Keep as it is"):
            if not len(ids := self.old):
                labeling.reject(ids := labeling.replace_segments(ids, self.segments(labeling)))
            self._settle(labeling, ids)

    def segments(self, labeling: Labeling) -> Segments:
        """`new`, in the recordings of `labeling`."""
        return Segments(labeling.project.recordings, np.full(len(self.new), self.recording), *self.new.T)

    def _settle(self, labeling: Labeling, ids: Array) -> None:
        labeling.clear(ids)
        if np.isnan(labeling.project.results.points[ids]).any():
            NewPoints.of(labeling.project, ids).store(labeling.project)


def suspects(labeling: Labeling, recordings: Sequence[int] | None = None, progress: Progress = silent) -> pd.DataFrame:
    """Likely errors, the likeliest first: `file`, `onset_s`, `offset_s`, `reason` and `suggestion`.

    Args:
        labeling: It is only read. Without its audio, no boundaries are suggested.
        recordings: The ids of those to look in, such as one of `scopes`; by default all.
        progress: Called with the step's name, the amount done and the total.
    """
    found, files = find_suspects(labeling, recordings, progress), labeling.project.file_names
    rates = [recording.rate for recording in labeling.project.recordings]
    rows = [
        (files[s.recording], s.start / rates[s.recording], s.stop / rates[s.recording], s.reason, s.suggestion)
        for s in found
    ]
    return pd.DataFrame(rows, columns=["file", "onset_s", "offset_s", "reason", "suggestion"])


def suspects_in(
    path: Path, labeling: str, recordings: Sequence[int] | None, progress: Progress = silent
) -> list[Suspect]:
    """`find_suspects` as a job that only reads, for the worker process."""
    with Project.open(path) as project:
        return find_suspects(project.labeling(labeling), recordings, progress)


def find_suspects(
    labeling: Labeling, recordings: Sequence[int] | None = None, progress: Progress = silent
) -> list[Suspect]:
    """The likeliest first, and one for each place. Unassigned segments are not errors, but work still to do."""
    ids = labeling.ids(with_rejected=True)
    if len(np.setdiff1d(labeling.ids(), labeling.ids_in(""))) < 2:
        return []
    ids = labeling.project.all_segments.in_time_order(ids)
    places = list(range(len(labeling.project.recordings)) if recordings is None else map(int, recordings))
    song = _Song(labeling, ids)
    found = list(_by_features(song, project_features(labeling.project, ids, progress)[ids]))
    with suppress(AudioError):
        found += _by_templates(song, places, progress)
    wanted, queue, seen = set(places), [], set(labeling.cleared_ids().tolist())
    odds = dict[int, float]()
    for suspect in found:
        odds |= {id: max(odds.get(id, -np.inf), suspect.odds) for id in suspect.old.tolist()}
    found = [one for one in found if one.odds > LEAST_ODDS and one.recording in wanted]
    # Where the features only wonder at a segment and the templates can explain it, the explanation stands for both.
    for suspect in sorted(found, key=lambda one: (not (len(one.new) and one.odds > EXPLAINS), -one.odds)):
        if not seen.intersection(old := suspect.old.tolist()):
            queue.append(replace(suspect, odds=max([suspect.odds, *(odds[id] for id in old)])))
            seen.update(old)
    return sorted(queue, key=lambda one: -one.odds)


class _Song:
    """A labeling's segments in time order, and how often each cluster follows each other."""

    def __init__(self, labeling: Labeling, ids: Array) -> None:
        self.labeling, self.ids = labeling, ids
        self.segments, self.classes = labeling.project.all_segments[ids], labeling.classes_of(ids)
        self.names = labeling.names | {
            REJECTED: "",
            UNASSIGNED: "?",
            SILENCE: "silence",
        }
        by_person = (
            (labeling.decided_by(ids) == JUDGED) | labeling.are_vetted(ids) | (labeling.project.origins[ids] == DRAWN)
        )
        self.prior = -SECOND_LOOK * (by_person - by_person.mean()).clip(0)
        sung = self.segments[self.classes != REJECTED]
        self._rates = [recording.rate for recording in sung.recordings]
        self._origin = np.cumsum([0, *(r.duration + 2 * BOUT_GAP_S for r in sung.recordings)])
        self._onsets = np.r_[-np.inf, sung.onset_s + self._origin[sung.recording], np.inf]
        self._offsets = np.r_[-np.inf, sung.offset_s + self._origin[sung.recording], np.inf]
        self._middles = (self._onsets + self._offsets) / 2
        self._sung = np.r_[SILENCE, self.classes[self.classes != REJECTED], SILENCE]
        pauses = np.flatnonzero(self._onsets[2:-1] - self._offsets[1:-2] > BOUT_GAP_S) + 2
        sequence = np.insert(self._sung, pauses, SILENCE).tolist()
        self._pairs, self._counts = Counter(pairwise(sequence)), Counter(sequence)

    def around(self, recording: int, start: float, stop: float) -> tuple[int, int]:
        """The classes before and after a stretch of samples."""
        onset, offset = (self._origin[recording] + edge / self._rates[recording] for edge in (start, stop))
        before, after = np.searchsorted(self._middles, [onset, offset]) - [1, 0]
        return (
            self._sung[before] if onset - self._offsets[before] <= BOUT_GAP_S else SILENCE,
            self._sung[after] if self._onsets[after] - offset <= BOUT_GAP_S else SILENCE,
        )

    def surprise(self, sequence: Sequence[int], counted: bool) -> float:
        """Minus the log of its chance. If it is among those `counted`, it is left out of them."""
        pairs = [pair for pair in pairwise(c for c in sequence if c != REJECTED) if pair != (SILENCE, SILENCE)]
        chances = [(max(self._pairs[pair] - counted, 0) + 0.1) / (self._counts[pair[0]] + 1) for pair in pairs]
        return -float(np.log(chances).sum())

    def gain(self, around: tuple[int, int], old: Sequence[int], new: Sequence[int]) -> float:
        """The log odds that the sequence gives for a fix."""
        gain = self.surprise([around[0], *old, around[1]], True) - self.surprise([around[0], *new, around[1]], False)
        return float(np.clip(SEQUENCE * gain, -MOST_SEQUENCE, MOST_SEQUENCE))


def _by_features(song: _Song, features: Array) -> Iterator[Suspect]:
    """Segments that are nearer to another type or far from their own, that are too long or short, or out of order."""
    rows = np.flatnonzero(song.classes != UNASSIGNED)
    classes, segments = song.classes[rows], song.segments[rows]
    kinds, distances = distances_to_classes(features[rows], classes)
    is_own = kinds[:, None] == classes
    own, others = distances.T[is_own.T], np.where(is_own, np.inf, distances)
    rival, nearer = kinds[others.argmin(axis=0)], (np.log(own + 1e-9) - np.log(others.min(axis=0) + 1e-9)).clip(-1, 1)

    def deviation(values: Array) -> Array:
        return values - pd.Series(values).groupby(classes).transform("median").to_numpy()

    remote, longer = deviation(np.log(own + 1e-9)), deviation(np.log(segments.duration_s + 1e-6))
    spread = np.hypot(1.5 * pd.Series(abs(longer)).groupby(classes).transform("median").to_numpy(), 0.03)
    strange = song.labeling.have_tag(song.ids[rows], tags.UNFAMILIAR)
    for at, row in enumerate(rows.tolist()):
        place = int(segments.recording[at]), int(segments.start[at]), int(segments.stop[at])
        around, name, other = song.around(*place), song.names[classes[at]], song.names[rival[at]]
        moved = NEARER * nearer[at] + song.gain(around, [classes[at]], [rival[at]])
        moved -= MIXED * (REJECTED in (classes[at], rival[at]))
        evidence = {f"sounds {'more' if nearer[at] > 0 else 'much'} like {other or 'the rejected'}": moved}
        if classes[at] != REJECTED:
            length = f"{'long' if longer[at] > 0 else 'short'} for {name}"
            order = " ".join(song.names[c] for c in (around[0], classes[at], around[1]))
            rare = min(song.surprise(pair, True) for pair in ([around[0], classes[at]], [classes[at], around[1]]))
            evidence |= {
                f"sounds unlike other {name}": np.tanh(odd) if (odd := OUTLIER * (remote[at] - 0.85)) > 0 else odd,
                f"too {length}": min(DURATION * abs(longer[at]) / spread[at] - 6, 0),
                f"rare transition: {order}": RARE * rare - 6.5,
                "new, and like no known type": FIRST + remote[at] if strange[at] else -np.inf,
            }
        reason = max(evidence, key=evidence.__getitem__)
        if (odds := evidence[reason] + song.prior[row]) > LEAST_ODDS:
            to = other if nearer[at] > 0 else name
            fix = (
                "reject it"
                if not to and name
                else f"call it {to}"
                if to != name
                else f"keep it as {name or 'rejected'}"
            )
            yield Suspect(*place, song.ids[[row]], np.empty((0, 2), int), (to,), reason, fix, odds, other)


def _by_templates(song: _Song, places: list[int], progress: Progress) -> Iterator[Suspect]:
    """Where the types' templates would add, cut, join or resize."""
    segments, typed, run = song.segments, song.classes != UNASSIGNED, song.labeling.project.run
    spectrograms = Spectrograms(run.scale, keep=True)
    search = Search.learn(spectrograms, segments[typed], song.classes[typed], None, progress)
    lenient = Search(spectrograms, Matcher([template._replace(usual_fit=0) for template in search.templates]))
    removed = song.labeling.project.all_segments[song.labeling.removed_ids()]
    edges, rows_of = spectrograms.columns_of(segments), segments.rows_by_recording()
    gone, gone_of = spectrograms.columns_of(removed), removed.rows_by_recording()
    useful = np.array([t.kind >= 0 and t.usual_fit > STEREOTYPED for t in search.templates], bool)
    for done, place in enumerate(places):
        progress("Searching for the types", done, len(places))
        recording, rows = segments.recordings[place], rows_of[place]
        matches = lenient.matches(recording)
        unwanted = np.setdiff1d(
            overlapping(spans(matches), gone[gone_of[place]])[0], overlapping(spans(matches), edges[rows])[0]
        )
        matches = np.delete(matches, np.r_[unwanted, np.flatnonzero(~useful[matches["template"]])])
        numbered = matches.copy()
        numbered["template"] = np.arange(len(matches))
        for change in changes(spectrograms, recording, place, rows, edges[rows], numbered):
            if (song.classes[change.old] < 0).any():
                continue
            templates = [search.templates[number] for number in matches["template"][change.templates]]
            evidence = [
                MISFIT * min(match["fit"] - template.usual_fit, 0)
                + WEAKER * min(np.log(match["strength"] / (template.strength or match["strength"])), 0)
                - UNTRUSTED * (not template.trusted)
                for match, template in zip(matches[change.templates], templates, strict=True)
            ]
            both = np.r_[change.new.ravel(), segments.start[change.old], segments.stop[change.old]]
            where, kinds = (place, int(both.min()), int(both.max())), [template.kind for template in templates]
            odds = 2 + np.mean(evidence) + song.gain(song.around(*where), song.classes[change.old].tolist(), kinds)
            names, was = (
                tuple(song.names[kind] for kind in kinds),
                " ".join(song.names[c] for c in song.classes[change.old]),
            )
            if not len(change.old):
                reason, fix = f"a sound in a gap resembles {names[0]}", f"add it as {names[0]}"
            elif len(names) == len(change.old):
                reason, fix = (
                    f"too {'long' if np.ptp(change.new) < np.ptp(both) else 'short'} for {was}",
                    f"resize it as {' '.join(names)}",
                )
                odds -= 3 * agree(change.new, np.c_[segments.start[change.old], segments.stop[change.old]]).all()
            else:
                verb = "cut it" if len(names) > len(change.old) else "join them"
                reason, fix = f"{was} looks like {' '.join(names)}", f"{verb} into {' '.join(names)}"
            prior = song.prior[change.old].min(initial=0)
            yield Suspect(*where, song.ids[change.old], change.new, names, reason, fix, float(odds + prior))
