"""A person corrects random stretches of audio, which tells how many errors the rest of a labeling holds."""

import base64
import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.common.arrays import NO_IDS, Array
from napari_vocalclust.common.errors import VocalclustError, counted
from napari_vocalclust.evaluation.sampling import draw_order, errors_left
from napari_vocalclust.evaluation.timeline import meetings
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.state import DRAWN, JUDGED, REJECTED
from napari_vocalclust.workflow.scope import recordings_of

FEWEST, MOST = 21, 25
"""Segments in a full stretch. It ends in the widest gap between those two."""
LONGEST = 80
"""A stretch lasts at most this many median segments, so that each is readable on one page."""
LEAST_WEIGHT, SILENT_WEIGHT, SILENT_SHARE = 0.5, 0.25, 0.1
"""A full stretch weighs 1 and a sparse one little less, as noise lies there. The silent together weigh a share."""
MARGIN = 0.1
"""A correction within this share of a stretch's length of it was seen on its page, and makes nothing stale."""
MISSING = -3
"""The class of a segment that is not in the labeling."""


class Stretch(NamedTuple):
    """A recording's id, the first sample, and one past the last."""

    recording: int
    start: int
    stop: int


@dataclass(frozen=True)
class AuditResult:
    """Errors per segment in the labels as they are now, after the audit's own corrections."""

    rate: float
    low: float
    high: float
    """The ends of the 95 % interval."""
    segments: int
    stretches: int
    errors: int
    """How many the person has gone through, and corrected there."""
    changed: int
    """Segments that were changed outside the audit since it began."""
    is_stale: bool
    is_met: bool
    """Whether the whole interval is within the bound, and it is not stale."""

    def __str__(self) -> str:
        if self.is_stale:
            return f"Stale: {counted(self.changed)} changed outside the audit"
        if not self.stretches:
            return "Not audited yet"
        low, high = np.floor(round(self.low * 1000, 6)) / 10, np.ceil(round(self.high * 1000, 6)) / 10
        return f"{self.rate * 100:.1f} % errors, 95 % interval {low:.1f}–{high:.1f} %, from {counted(self.segments)}"


class Plan(NamedTuple):
    """Stretches that cover the recordings, in time order, and the order that they are shown in."""

    stretches: Segments
    counts: Array
    weights: Array
    order: Array
    times: Array

    def estimate(self, errors: Array, done: int, segments: int) -> Array:
        """The rate and its interval, from the errors in each stretch, of which the first `done` drawn are read."""
        if not done:
            return np.array([np.nan, 0, 1])
        seen, sizes = self.order[:done], self.counts + self.weights
        left = errors_left(errors[seen], sizes[seen], self.weights[seen] * self.times[done - 1], sizes.sum())
        return np.minimum(np.array(left) / max(segments, 1), 1)


class Audit:
    """Measures the share of a labeling's segments that are missed, extra or misnamed.

    Show `next_stretch`, let the person correct it with any edits, then `confirm`. All progress is in the labeling, so
    another `Audit` of the same recordings goes on from there.

    Args:
        labeling: The labels to audit.
        recordings: Ids, such as a value of `scopes`; by default all of the labeling's.
        bound: The error rate that is good enough, from 0 to 1.
    """

    def __init__(self, labeling: Labeling, recordings: ArrayLike | None = None, bound: float = 0.01) -> None:
        if not 0 < bound < 1:
            raise VocalclustError(f"The bound is a share between 0 and 1, such as 0.01 for 1 %, not {bound}.")
        ids = recordings_of(labeling) if recordings is None else np.unique(recordings)
        if not len(ids) or ids.dtype.kind not in "iu" or ids[0] < 0 or ids[-1] >= len(labeling.project.recordings):
            raise VocalclustError("An audit needs the ids of some of the project's recordings, as `scopes` gives them.")
        self.labeling, self.recordings, self.bound = labeling, ids.astype(np.int64), bound
        runs = np.split(self.recordings, np.flatnonzero(np.diff(self.recordings) > 1) + 1)
        self._key = ",".join(f"{run[0]}-{run[-1]}" for run in runs)
        self._plans: dict[str, Plan] = {}

    @property
    def is_started(self) -> bool:
        """Whether `next_stretch` would only read."""
        return bool(self._steps())

    def next_stretch(self) -> Stretch | None:
        """The stretch to correct, until it is confirmed; None when all have been. The first call starts the audit."""
        if not self._steps():
            self.restart()
        plan, done = self._plan(), len(self._steps()) - 1
        if done == len(plan.order):
            return None
        shown = plan.stretches[plan.order[done : done + 1]]
        return Stretch(int(shown.recording[0]), int(shown.start[0]), int(shown.stop[0]))

    def confirm(self) -> None:
        """Say that the stretch is right now. It is one undo step, and is refused if the audit is stale."""
        if not (steps := self._steps()) or self.next_stretch() is None:
            raise VocalclustError("No stretch is waiting to be confirmed.")
        if (result := self.result()).is_stale:
            raise VocalclustError(
                f"The audit is stale: {counted(result.changed)} changed outside it. Undo that, or restart the audit."
            )
        now = self._now()
        ids = np.flatnonzero(now != self._replay(steps))
        with self.labeling.edit("Confirm stretch"):
            self.labeling.set_audit(self._key, [*steps, _packed(np.r_[np.diff(ids, prepend=0), now[ids]])])

    def restart(self) -> None:
        """Begin again from the labels as they are now, with other stretches. The corrections stay."""
        now = self._now()
        if not (now > REJECTED).any():
            raise VocalclustError("These recordings have no segments to audit.")
        ids = np.flatnonzero(now != MISSING)
        with self.labeling.edit("Start audit"):
            self.labeling.set_audit(self._key, [_packed(np.r_[np.diff(ids, prepend=0), now[ids]])])

    def result(self) -> AuditResult:
        """The estimate from the confirmed stretches. Its `str` can be cited."""
        if not (steps := self._steps()):
            return AuditResult(np.nan, 0, 1, 0, 0, 0, 0, is_stale=False, is_met=False)
        plan, now, segments = self._plan(), self._now(), self.labeling.project.all_segments
        seen, held = plan.order[: len(steps) - 1], np.flatnonzero(now > REJECTED)
        errors = count_in(plan.stretches, segments[differences(segments, self._replay(steps[:1]), now)])
        rate, low, high = plan.estimate(errors, len(seen), len(held)).tolist()
        read, changed = int(count_in(plan.stretches, segments[held])[seen].sum()), self._changed(plan, steps, now)
        is_met = high <= self.bound and not changed
        return AuditResult(rate, low, high, read, len(seen), int(errors[seen].sum()), changed, changed > 0, is_met)

    def _changed(self, plan: Plan, steps: list[str], now: Array) -> int:
        """Since the last confirmation, less those on the open page and a person's own in confirmed stretches."""
        labeling, done, known = self.labeling, len(steps) - 1, self._replay(steps)
        ids = differences(labeling.project.all_segments, known, now)
        changed, page = labeling.project.all_segments[ids], plan.stretches[plan.order[done : done + 1]]
        by_person = (labeling.decided_by(ids) == JUDGED) | labeling.are_vetted(ids)
        by_person |= np.isin(ids, labeling.removed_ids())
        by_person |= (labeling.project.origins[ids] == DRAWN) & (known[ids] == MISSING)
        excused = by_person & np.isin(_holding(plan.stretches, changed), plan.order[:done])
        for recording, start, stop, margin in zip(
            page.recording, page.start, page.stop, MARGIN * page.length, strict=True
        ):
            near = (changed.stop > start - margin) & (changed.start < stop + margin)
            excused |= near & (changed.recording == recording)
        return int(np.sum(~excused))

    def _steps(self) -> list[str]:
        """The classes at the start, then those that had changed by each confirmation."""
        return self.labeling.audits().get(self._key, [])

    def _now(self) -> Array:
        """By segment id."""
        recording = self.labeling.project.all_segments.recording
        ids = np.arange(len(recording))
        held = self.labeling.has(ids) & np.isin(recording, self.recordings)
        return np.where(held, self.labeling.classes_of(ids), MISSING)

    def _replay(self, steps: list[str]) -> Array:
        classes = np.full(len(self.labeling.project.all_segments), MISSING)
        for step in steps:
            strides, values = _unpacked(step).reshape(2, -1)
            classes[strides.cumsum()] = values
        return classes

    def _plan(self) -> Plan:
        """The labels seed it, so a restart after corrections does not show the corrected stretches again."""
        if (start := self._steps()[0]) not in self._plans:
            segments, seed = self.labeling.project.all_segments, zlib.crc32(start.encode())
            self._plans = {start: make_plan(segments, self._replay([start]), self.recordings, seed)}
        return self._plans[start]


def audits_of(labeling: Labeling) -> list[Audit]:
    """Those that have been started, the widest first."""
    scoped = ([map(int, run.split("-")) for run in key.split(",")] for key in labeling.audits())
    audits = [Audit(labeling, [id for first, last in runs for id in range(first, last + 1)]) for runs in scoped]
    return sorted(audits, key=lambda audit: -len(audit.recordings))


def make_plan(segments: Segments, classes: Array, recordings: Array, seed: int) -> Plan:
    held = segments[classes > REJECTED]
    longest_s, rows = LONGEST * np.median(held.duration_s), held.rows_by_recording()
    bounds = [NO_IDS.reshape(0, 2)] * len(segments.recordings)
    for id in recordings:
        recording = segments.recordings[id]
        cuts = _cuts(held[rows[id]], recording.frames, max(round(longest_s * recording.rate), LONGEST))
        bounds[id] = np.c_[cuts[:-1], cuts[1:]]
    stretches = Segments.from_bounds(segments.recordings, bounds)
    sounds = count_in(stretches, segments[classes != MISSING])  # a rejected one may be a missed syllable
    weights = np.clip(sounds / FEWEST, LEAST_WEIGHT, 1)
    if (silent := sounds == 0).any():
        weights[silent] = min(SILENT_WEIGHT, SILENT_SHARE * weights[~silent].sum() / silent.sum())
    return Plan(stretches, count_in(stretches, held), weights, *draw_order(weights, seed))


def _cuts(held: Segments, frames: int, longest: int) -> list[int]:
    """Where one recording's stretches meet. Gap n is the one before segment n; overlapping segments leave none."""
    opens, closes = np.r_[0, np.maximum.accumulate(held.stop)], np.r_[held.start, frames]
    gaps = np.flatnonzero(opens <= closes)
    opens, closes, cuts, at = opens[gaps], closes[gaps], [0], 0
    while cuts[-1] < frames:
        limit = cuts[-1] + longest
        last = min(np.searchsorted(opens, limit, "right"), np.searchsorted(gaps, gaps[at] + MOST, "right")) - 1
        if last == at and closes[at] - cuts[-1] < longest // 4:
            last = min(at + 1, len(gaps) - 1)  # too little silence for a page of its own, then a very long segment
        first = min(np.searchsorted(gaps, gaps[at] + FEWEST), last)
        at = int(
            last if last == len(gaps) - 1 else first + np.argmax(closes[first : last + 1] - opens[first : last + 1])
        )
        lead = min((closes[at] - opens[at]) // 2, longest // 16)
        end = frames if at == len(gaps) - 1 else closes[at] - lead
        cuts.append(int(max(min(end, limit), opens[at])))
    return cuts


def differences(segments: Segments, before: Array, after: Array) -> Array:
    """The ids of the missed, extra and misnamed segments, by two lists of classes. Each error is listed once."""
    old, new = (np.flatnonzero((before != after) & (classes > REJECTED)) for classes in (before, after))
    i, j, common = meetings(segments[old], segments[new])
    share = common / (segments.length[old[i]] + segments.length[new[j]] - common)
    pairs = np.argsort(-share, kind="stable")[: np.sum(share > 0.5)]
    for side in (i, j):
        pairs = pairs[np.sort(np.unique(side[pairs], return_index=True)[1])]
    i, j = i[pairs], j[pairs]
    return np.r_[np.delete(old, i), np.delete(new, j[before[old[i]] == after[new[j]]])]


def count_in(stretches: Segments, segments: Segments) -> Array:
    return np.bincount(_holding(stretches, segments), minlength=len(stretches))


def _holding(stretches: Segments, segments: Segments) -> Array:
    """The row of the stretch that holds each segment's middle."""
    frames = np.array([recording.frames for recording in stretches.recordings])
    origin = np.r_[0, np.cumsum(frames + 1)]
    middles = origin[segments.recording] + (segments.start + segments.stop) // 2
    return np.searchsorted(origin[stretches.recording] + stretches.start, middles, "right") - 1


def _packed(numbers: Array) -> str:
    return base64.b64encode(zlib.compress(numbers.astype("<i4").tobytes())).decode()


def _unpacked(text: str) -> Array:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), "<i4")
