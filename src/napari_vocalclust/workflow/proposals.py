"""The guide's guesses about boundaries: what a person's corrections imply, and missed sounds worth a question."""

from concurrent import futures
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_vocalclust.audio.band import PULSES
from napari_vocalclust.audio.segments import Segments, overlapping
from napari_vocalclust.clustering.spreading import LabelSpreading
from napari_vocalclust.common.arrays import NO_IDS, Array
from napari_vocalclust.common.errors import AudioError
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.evaluation.timeline import meet, meetings
from napari_vocalclust.project.labeling import Exchange, Labeling
from napari_vocalclust.project.state import DRAWN, GIVEN, JUDGED, MACHINE, PROPOSED, UNASSIGNED
from napari_vocalclust.segmentation.blocks import lengths
from napari_vocalclust.segmentation.changes import FEWEST_COLUMNS, Change, added_by, agree
from napari_vocalclust.segmentation.examples import Example, changes_by, explained, follow
from napari_vocalclust.segmentation.second_pass import STEREOTYPED, Search
from napari_vocalclust.segmentation.templates import Spectrograms, spans
from napari_vocalclust.workflow.analysis import Described
from napari_vocalclust.workflow.corrections import allowed
from napari_vocalclust.workflow.segmenting import searches_again

REPORT_EVERY_S = 0.03
MOST_EXAMPLES = 40
FAINTER_DB, SHORTEST = -2, 2
"""A question is cheap, so the guide looks for fainter and shorter types than a run would add."""
LONG = 5
"""A missed sound of this many usual segments' length may be a whole trill."""
MOST_QUESTIONS, LEAST_SHARE, FEWEST = 3, 0.005, 4
"""Of the missed types, and of the corrections that change many others: at least this share, and this many."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    """What the search needs of a labeling, so that it can run in another thread. Arrays have a row per segment."""

    ids: Array
    segments: Segments
    fixed: Array
    """A person has drawn, judged, accepted or rejected it."""
    taught: Array
    """A person has drawn it, or has said yes to it when it was proposed."""
    removed: Segments
    recordings: list[int]
    """Those that may change: none that is checked, or whose boundaries were given."""

    @classmethod
    def of(cls, labeling: Labeling) -> Snapshot:
        project, ids = labeling.project, labeling.ids(with_rejected=True)
        segments, origins, decided = project.all_segments[ids], project.origins[ids], labeling.decided_by(ids)
        closed = np.union1d(labeling.checked_recordings(), segments.recording[origins == GIVEN])
        welcomed = (decided == JUDGED) & (origins == PROPOSED)
        return cls(
            ids,
            segments,
            (origins == DRAWN) | (decided != MACHINE) | labeling.are_locked(ids) | labeling.are_vetted(ids),
            ((origins == DRAWN) | welcomed) & ~labeling.are_rejected(ids),
            project.all_segments[labeling.removed_ids()],
            np.setdiff1d(np.arange(len(project.recordings)), closed).tolist(),
        )


class Guessed(NamedTuple):
    ids: Array
    """The labeling's segments as they would be after the `changes`."""
    spreading: LabelSpreading
    changes: list[Exchange]
    checks: dict[int, int]
    """For each example that changes many segments, a proposed one to ask about; both by id."""
    doubtful: Segments
    """One sound of each type that the labeling may lack."""


class _Found(NamedTuple):
    now: Snapshot
    changes: list[Change]
    checks: dict[int, int]
    """With the number of a change in place of a proposed segment."""
    doubtful: Segments
    staying: Array
    features: Array
    """Of the snapshot's segments, and then of the new ones."""
    spreading: LabelSpreading


class Proposer:
    """Searches in a thread of its own. It keeps what it has searched, so a correction costs only its own pieces."""

    def __init__(self, labeling: Labeling) -> None:
        self._labeling, self._run, self._thread = labeling, labeling.project.run, futures.ThreadPoolExecutor(1)
        self._running: futures.Future[_Found] | None = None
        self._searched_for: tuple[bytes, ...] = ()
        self._replaced = NO_IDS
        self._search: Search | None = None
        self._examples: dict[int, Example] = {}
        self._missed = labeling.project.all_segments[:0]

    @property
    def is_searching(self) -> bool:
        return self._running is not None and not self._running.done()

    def latest(self, kinds: pd.Series, wait: bool, progress: Progress) -> Guessed | None:
        """Search again if the labeling's segments have changed. `kinds` are their types, by id. None is no news."""
        project, news = self._labeling.project, None
        while True:
            if self._running is None:
                now = Snapshot.of(self._labeling)
                state = now.ids.tobytes(), now.taught.tobytes(), np.array(now.recordings).tobytes()
                if state == self._searched_for and not np.isin(now.ids[now.fixed], self._replaced).any():
                    return news
                known = Described(project.all_segments, project.results.features, project.run.features)
                own = kinds.reindex(now.ids, fill_value=UNASSIGNED).to_numpy()
                self._searched_for, self._running = state, self._thread.submit(self._look, now, known, own)
            if not wait and self.is_searching:
                return news
            while not futures.wait([self._running], REPORT_EVERY_S).done:
                progress("Searching the audio for sounds like your answers", 0, 0)
            running, self._running = self._running, None
            news = self._numbered(running.result())

    def _numbered(self, found: _Found) -> Guessed:
        """The new segments get ids in the project, but join no labeling."""
        project, ids = self._labeling.project, found.now.ids
        segments, change, _ = added_by(found.changes, project.recordings)
        new = project.add_segments(segments, PROPOSED) if len(segments) else NO_IDS
        project.results.hold_features(np.r_[ids, new], found.features)
        pieces, self._replaced = np.split(new, np.flatnonzero(np.diff(change)) + 1), ids[~found.staying]
        return Guessed(
            np.r_[ids[found.staying], new],
            found.spreading,
            [(ids[one.old], own) for one, own in zip(found.changes, pieces, strict=False)],
            {example: int(pieces[number][0]) for example, number in found.checks.items()},
            replace(found.doubtful, recordings=project.recordings),
        )

    def _look(self, now: Snapshot, known: Described, kinds: Array) -> _Found:
        """The slow part, which touches neither the labeling nor the file."""
        asks = searches_again(self._run.settings.segmenting, self._run.scale)
        changes, checks = list[Change](), dict[int, int]()
        if now.recordings and len(now.ids) and (asks or now.taught.any()):
            with suppress(AudioError):  # without the audio there are still labels to guess
                if self._search is None:
                    spectrograms, faint_db = Spectrograms(self._run.scale, keep=True), FAINTER_DB if asks else None
                    self._search = Search.learn(spectrograms, now.segments, kinds, faint_db, silent, SHORTEST)
                    self._missed = _missed(self._search, now) if asks else self._missed
                changes, checks = self._guess(self._search, now)
        both = now.segments.followed_by(added_by(changes, now.segments.recordings)[0])
        features = known.features_of(both, self._run.settings_here().features, silent)
        kept = ~np.isin(np.arange(len(both)), [row for change in changes for row in change.old])
        doubtful = self._missed[~meet(replace(self._missed, recordings=both.recordings), both.followed_by(now.removed))]
        return _Found(now, changes, checks, doubtful, kept[: len(now.ids)], features, LabelSpreading(features[kept]))

    def _guess(self, search: Search, now: Snapshot) -> tuple[list[Change], dict[int, int]]:
        """An example is not followed if it would redraw as many of the person's segments as it agrees with."""
        waiting, rows, agreeing = now.taught.copy(), list[int](), list[Array]()
        while waiting.any() and len(rows) < MOST_EXAMPLES:
            rows.append(row := int(waiting.argmax()))
            if (id := int(now.ids[row])) not in self._examples:
                self._examples[id] = follow(search, now.segments[[row]], now.recordings)
            agreeing.append(explained(search, self._examples[id], now.segments) | (now.ids == id))
            waiting &= ~agreeing[-1]
        while rows:
            examples, taught = [self._examples[id] for id in now.ids[rows]], np.any(agreeing, axis=0) & now.taught
            found = changes_by(search, examples, now.segments[taught], now.segments)
            against = _uses([change for change in found if _defies(change, now)], len(rows))
            doubt = against / (np.array(agreeing) & now.fixed).sum(axis=1)
            if doubt.max() < 1:
                found = self._without_strays(allowed(found, now.fixed, now.removed), examples, rows, now)
                return found, _checks(found, rows, now)
            del rows[worst := int(doubt.argmax())], agreeing[worst]
        return [], {}

    def _without_strays(
        self, found: list[Change], examples: list[Example], rows: list[int], now: Snapshot
    ) -> list[Change]:
        """Half a call resembles many a stray noise or echo, so a piece that matches mostly in gaps adds nothing."""
        piece, whole, _ = meetings(now.segments, now.removed)
        is_piece = np.isin(rows, piece[np.bincount(whole)[whole] > 1])
        in_gaps = _uses([change for change in found if not len(change.old)], len(rows))
        matches = np.array([sum(map(len, example.matches)) for example in examples])
        stray = is_piece & ((self._run.scale.voice == PULSES) | (2 * in_gaps > matches - in_gaps))
        return [change for change in found if len(change.old) or not stray[change.templates].all()]


def _checks(found: list[Change], rows: list[int], now: Snapshot) -> dict[int, int]:
    """For each of the examples `rows` that changes many segments, by its id, the number of a change to ask about."""
    many = np.flatnonzero(_uses(found, len(rows)) >= max(FEWEST, LEAST_SHARE * len(now.ids)))
    using = [[number for number, change in enumerate(found) if at in change.templates] for at in many]
    return {int(now.ids[rows[at]]): them[len(them) // 2] for at, them in zip(many, using, strict=True)}


def _defies(change: Change, now: Snapshot) -> bool:
    """Whether it would do more to one of the person's segments than move its edges a little."""
    theirs = change.old[now.fixed[change.old]]
    edges = np.c_[now.segments.start[theirs], now.segments.stop[theirs]]
    _, piece, common = overlapping(edges, change.new)
    return bool(np.sum(2 * common > lengths(change.new)[piece]) > len(theirs) or not agree(edges, change.new).all())


def _uses(found: list[Change], examples: int) -> Array:
    return np.bincount([at for change in found for at in set(change.templates) if at >= 0], minlength=examples)


def _missed(search: Search, now: Snapshot) -> Segments:
    """A long sound that no segment holds, and a clear match of each type that often matches where no segment is."""
    edges, rows_of, tables = search.spectrograms.columns_of(now.segments), now.segments.rows_by_recording(), []
    recordings = [now.segments.recordings[place] for place in now.recordings]
    for place, recording, found in zip(now.recordings, recordings, search.all_matches(recordings), strict=True):
        found = np.delete(found, overlapping(spans(found), edges[rows_of[place]])[0])
        start, stop = (spans(found).T * search.spectrograms.samples_per_column(recording)).clip(0, recording.frames)
        tables.append(pd.DataFrame(found).assign(place=place, start=start, stop=stop))
    table = pd.concat(tables)
    kinds = np.array([t.kind if t.usual_fit > STEREOTYPED else -1 for t in search.templates], int)[table["template"]]
    least = max(FEWEST, LEAST_SHARE * len(now.ids))
    groups = [group for kind, group in table.groupby(kinds) if kind >= 0 and len(group) >= least]
    groups.sort(key=lambda group: -group["strength"].sum())
    ticks = [search.templates[group["template"].iloc[0]].length <= FEWEST_COLUMNS + 1 for group in groups]
    groups = [group for at, group in enumerate(groups) if not ticks[at] or at == ticks.index(True)]  # all much alike
    clear = [g.iloc[np.argsort((g["fit"].rank() + g["strength"].rank()).to_numpy())[len(g) * 3 // 4]] for g in groups]
    sounds = [row[["place", "start", "stop"]].to_numpy(int) for row in clear]
    if (left := search.left_out) and left.length.max() > LONG * np.median(now.segments.length):
        sounds.insert(0, np.c_[left.recording, left.start, left.stop][left.length.argmax()])
    sounds = [sound for sound in sounds if sound[0] in now.recordings][:MOST_QUESTIONS]
    return Segments(now.segments.recordings, *np.array(sounds, np.int64).reshape(-1, 3).T)
