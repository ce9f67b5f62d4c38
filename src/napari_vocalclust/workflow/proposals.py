"""The guide's guesses about boundaries: what a person's corrections imply, and missed sounds worth a question."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_vocalclust.audio.segments import Segments, overlapping
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.progress import silent
from napari_vocalclust.evaluation.timeline import meet
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.state import DRAWN, GIVEN, JUDGED, MACHINE
from napari_vocalclust.segmentation.examples import Example, changes_by, explained, follow
from napari_vocalclust.segmentation.second_pass import STEREOTYPED, Change, Search, added_by, spans
from napari_vocalclust.segmentation.templates import Spectrograms
from napari_vocalclust.workflow.corrections import allowed
from napari_vocalclust.workflow.segmenting import searches_again

MOST_EXAMPLES = 40
FAINTER_DB, SHORTEST = -2, 2
"""A question is cheap, so the guide looks for fainter and shorter types than a run would add."""
MOST_QUESTIONS, LEAST_SHARE, FEWEST = 4, 0.005, 4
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
    def of(cls, labeling: Labeling) -> "Snapshot":
        project, ids = labeling.project, labeling.ids(with_rejected=True)
        segments, origins, decided = project.all_segments[ids], project.origins[ids], labeling.decided_by(ids)
        closed = np.union1d(labeling.checked_recordings(), segments.recording[origins == GIVEN])
        welcomed = (decided == JUDGED) & (origins != GIVEN) & ~np.isin(ids, project.run.segments)
        return cls(
            ids,
            segments,
            (origins == DRAWN) | (decided != MACHINE) | labeling.are_locked(ids) | labeling.are_vetted(ids),
            ((origins == DRAWN) | welcomed) & ~labeling.are_rejected(ids),
            project.all_segments[labeling.removed_ids()],
            np.setdiff1d(np.arange(len(project.recordings)), closed).tolist(),
        )


class Proposals(NamedTuple):
    guessed: list[Change]
    checks: dict[int, int]
    """For each example that changes many segments, by its id, the number of a change to ask about."""
    doubtful: list[Change]
    """One sound of each type that the labeling may lack."""


class Proposer:
    """It keeps what it has searched, so each correction costs only the search for its own pieces."""

    def __init__(self, labeling: Labeling) -> None:
        self._run = labeling.project.run
        self._search: Search | None = None
        self._examples: dict[int, Example] = {}
        self._missed: list[Change] = []

    def propose(self, now: Snapshot, kinds: Array) -> Proposals:
        asks = searches_again(self._run.settings.segmenting, self._run.scale)
        if not (now.recordings and len(now.ids) and (asks or now.taught.any())):
            return Proposals([], {}, [])
        if self._search is None:
            spectrograms, faint_db = Spectrograms(self._run.scale, keep=True), FAINTER_DB if asks else None
            self._search = Search.learn(spectrograms, now.segments, kinds, faint_db, silent, SHORTEST)
            self._missed = _missed(self._search, now) if asks else []
        guessed, checks = self._guess(self._search, now)
        there = now.segments.followed_by(added_by(guessed, now.segments.recordings)[0]).followed_by(now.removed)
        found = meet(added_by(self._missed, there.recordings)[0], there)
        return Proposals(
            guessed, checks, [change for change, gone in zip(self._missed, found, strict=True) if not gone]
        )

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
            against = _uses([change for change in found if now.fixed[change.old].any()], len(rows))
            doubt = against / (np.array(agreeing) & now.fixed).sum(axis=1)
            if doubt.max() < 1:
                found = allowed(found, now.fixed, now.removed)
                many = np.flatnonzero(_uses(found, len(rows)) >= max(FEWEST, LEAST_SHARE * len(now.ids)))
                using = [[n for n, change in enumerate(found) if at in change.templates] for at in many]
                return found, {
                    int(now.ids[rows[at]]): them[len(them) // 2] for at, them in zip(many, using, strict=True)
                }
            del rows[worst := int(doubt.argmax())], agreeing[worst]
        return [], {}


def _uses(found: list[Change], examples: int) -> Array:
    return np.bincount([at for change in found for at in set(change.templates) if at >= 0], minlength=examples)


def _missed(search: Search, now: Snapshot) -> list[Change]:
    """A clear match of each of the types that match most often where no segment is."""
    edges, rows_of, tables = search.spectrograms.columns_of(now.segments), now.segments.rows_by_recording(), []
    recordings = [now.segments.recordings[place] for place in now.recordings]
    for place, recording, found in zip(now.recordings, recordings, search.all_matches(recordings), strict=True):
        found = np.delete(found, overlapping(spans(found), edges[rows_of[place]])[0])
        found = found[
            (found["start"] >= 0)
            & (found["stop"] * (step := search.spectrograms.samples_per_column(recording)) <= recording.frames)
        ]
        tables.append(pd.DataFrame(found).assign(place=place, start=found["start"] * step, stop=found["stop"] * step))
    kinds = [t.kind if t.usual_fit > STEREOTYPED else -1 for t in search.templates]
    table = pd.concat(tables, ignore_index=True).assign(kind=lambda rows: np.array(kinds, int)[rows["template"]])
    groups = [group for kind, group in table.groupby("kind") if kind >= 0]
    groups = [group for group in groups if len(group) >= max(FEWEST, LEAST_SHARE * len(now.ids))]
    groups.sort(key=lambda group: -group["strength"].sum())
    best = [
        group.loc[[(group["fit"].rank() + group["strength"].rank()).sort_values().index[len(group) * 3 // 4]]]
        for group in groups[:MOST_QUESTIONS]
    ]
    return [
        Change(int(row["place"].item()), now.ids[:0], row[["start", "stop"]].to_numpy(), np.array([-1])) for row in best
    ]
