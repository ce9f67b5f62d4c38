"""Starts and stops the review modes, one at a time.

It listens to the labeling's edits, so a label counts as an answer whichever command gave it.
"""

from collections.abc import Callable

import numpy as np
from psygnal import Signal

from napari_vocalclust.common.arrays import NO_IDS, Array
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.plugin.gallery import GalleryContents
from napari_vocalclust.plugin.messages import Notice
from napari_vocalclust.plugin.page import Page
from napari_vocalclust.plugin.review_modes import (
    Auditing,
    GuidedLabelling,
    MergeReview,
    ReviewMode,
    SortingByHand,
    SuspectReview,
)
from napari_vocalclust.plugin.session import Session
from napari_vocalclust.plugin.suspects import SuspectQueue
from napari_vocalclust.project.history import Edited
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.workflow.audit import Audit, Stretch, audits_of
from napari_vocalclust.workflow.suspects import Suspect


class ReviewModes:
    changed = Signal()

    def __init__(self, session: Session, gallery: GalleryContents, page: Page) -> None:
        self._session, self._gallery, self._page = session, gallery, page
        self.mode: ReviewMode | None = None
        self.queue = SuspectQueue(session)
        self.bound = 0.01
        """The error rate that an audit is to show the labels to be under."""
        self._audit: Audit | None = None
        self._labels, self._steps = np.empty((0, 3)), 0
        """As the last edit left them, since its event tells neither a label from a tag nor an undo from a redo."""
        session.opened.connect(self._start_afresh)
        session.edited.connect(self._follow_edit, priority=-2)  # after the views, as going on selects and may edit
        session.save_wanted.connect(self.keep_guesses)
        session.limited.connect(self._follow_limit, priority=-2)
        session.restructured.connect(self._forget_audit, priority=1)
        session.jobs.cancelled.connect(self._stop_waiting)
        self.queue.found.connect(self._take_suspects)

    @property
    def is_guiding(self) -> bool:
        return type(self.mode) is GuidedLabelling

    @property
    def is_sorting(self) -> bool:
        return type(self.mode) is SortingByHand

    @property
    def is_reviewing(self) -> bool:
        return type(self.mode) is MergeReview

    @property
    def is_suspecting(self) -> bool:
        return type(self.mode) is SuspectReview

    @property
    def is_auditing(self) -> bool:
        return type(self.mode) is Auditing

    @property
    def suspect(self) -> Suspect | None:
        return self.mode.suspect if isinstance(self.mode, SuspectReview) else None

    @property
    def stretch(self) -> Stretch | None:
        return self.mode.stretch if isinstance(self.mode, Auditing) else None

    def guide(self) -> None:
        nothing_to_do = "Every segment has an answer already. To start from nothing, make a blank labeling."
        self._mind_audit(GuidedLabelling, "The guide", lambda: self._toggle(GuidedLabelling, nothing_to_do))

    def sort(self) -> None:
        self._toggle(SortingByHand, "No segment is unassigned. To sort from nothing, make a blank labeling.")

    def review_merges(self) -> None:
        self._toggle(MergeReview, "No pair of clusters is left to review.")

    def suspects(self) -> None:
        self._mind_audit(
            SuspectReview,
            "Correcting suspects",
            lambda: self._toggle(SuspectReview, "No suspect is left.", self._page, self.queue),
        )

    def audit(self) -> None:
        self._toggle(Auditing, "Every stretch has been confirmed.", self._page, self.audit_of_limit())

    def restart_audit(self) -> None:
        self.stop()
        self.audit_of_limit().restart()
        self.audit()

    def audit_of_limit(self) -> Audit:
        if self._audit is None:
            self._audit = Audit(self._session.labeling, self._session.limited_recordings, self.bound)
        return self._audit

    def set_bound(self, bound: float) -> None:
        self.bound = self.audit_of_limit().bound = bound
        self.changed.emit()

    def confirm(self, mode: Auditing) -> None:
        """The audit ends by itself as its bound is met."""
        was_met = mode.audit.result().is_met
        mode.confirm()
        if self.mode is mode and mode.result.is_met and not was_met:
            self.stop()

    def audited_stretches(self, recordings: list[int] | None = None) -> int:
        """How many confirmed stretches edits all over `recordings` would void; None is all."""
        audits = audits_of(self._session.labeling)
        results = (one.result() for one in audits if recordings is None or np.isin(one.recordings, recordings).any())
        return sum(result.stretches for result in results if not result.is_stale)

    def next_segment(self) -> None:
        self._read_along(1)

    def previous_segment(self) -> None:
        self._read_along(-1)

    def skip(self) -> None:
        if self.mode is None:
            raise VocalclustError("There is no question to skip.")
        self.go_on(self.mode.skip())

    def follow_search(self) -> None:
        """Show the guide's new guesses once its search has ended. A window calls this from a timer."""
        if isinstance(mode := self.mode, GuidedLabelling) and mode.is_searching and not mode.guide.is_searching:
            self.go_on(mode.guess_again() or mode.advance())
            self._session.restyled.emit()

    def stop(self) -> None:
        mode, self.mode = self.mode, None
        self.changed.emit()
        if mode is not None:
            mode.finish()

    def keep_guesses(self) -> None:
        """End the guide if it runs, since its guesses are only on the screen until then."""
        if self.is_guiding:
            with self._session.messages.reporting():
                self.stop()

    def stop_unless_guiding(self) -> None:
        """The user has turned to something else. The guide goes on, since it takes any edit as an answer."""
        if not self.is_guiding:
            self.stop()

    def take_answer(self, ids: Array, clusters: frozenset[int] = frozenset()) -> None:
        """Edits come here by themselves. Giving segments the labels that they had is an answer too, but no edit."""
        if self.mode is not None and self.mode.is_answered(ids, clusters):
            self.go_on(self.mode.advance())

    def _mind_audit(self, kind: type[ReviewMode], subject: str, toggle: Callable[[], None]) -> None:
        """If starting the mode would cost an audit, the user chooses between the two."""
        recordings = self._session.limited_recordings if kind is SuspectReview else None
        if type(self.mode) is kind or not (count := self.audited_stretches(recordings)):
            toggle()
        else:
            text = f"{subject} changes labels outside the audit, which makes it stale. "
            text += f"You would have to restart it, and lose the stretches confirmed so far ({count:,})."
            self._session.messages.post("audit", Notice(text, "Go on anyway", toggle))

    def _follow_edit(self, edited: Edited) -> None:
        labeling, before = self._session.labeling, self._labels
        undone = labeling.history.done < self._steps
        self._labels, self._steps = _labels(labeling), labeling.history.done
        ids = edited.segments[labeling.has(edited.segments)]
        drawn = np.setdiff1d(ids, np.r_[np.flatnonzero(before[:, 0]), list(labeling.proposals)].astype(int))
        with self._session.messages.reporting():
            if self.mode and (any_left := self.mode.follow(NO_IDS if undone else drawn)) is not None:
                self.go_on(any_left)
            elif undone:
                self._ask_again(ids)
            elif isinstance(self.mode, GuidedLabelling) and 0 < len(drawn) <= 2:
                self.go_on(self.mode.ask_about(drawn))
            else:
                ids = ids[ids < len(before)]
                relabelled = (before[ids, 0] == 1) & (before[ids] != self._labels[ids]).any(axis=1)
                self.take_answer(ids[relabelled], edited.clusters)

    def _ask_again(self, ids: Array) -> None:
        if self.mode is not None and len(ids) == 1 and not self.is_reviewing:
            self.go_on(self.mode.visit(int(ids[0])))
        elif isinstance(self.mode, SortingByHand | MergeReview):
            self.go_on(self.mode.advance())

    def _read_along(self, by: int) -> None:
        if isinstance(self.mode, Auditing):
            self.mode.step(by)
            return
        current, on_page = self._session.current, self._page.ids()
        if type(self.mode) is not ReviewMode:
            self.stop()
        self.mode = ReviewMode(self._session, self._gallery)
        if len(on_page) and current not in on_page:
            self.mode.visit(int(on_page[0]))
        else:
            self.mode.segment = current
            self.mode.step(by)

    def _toggle(self, kind: Callable[..., ReviewMode], nothing_to_do: str, *needs: object) -> None:
        running = type(self.mode) is kind
        self.stop()
        if not running:
            mode = kind(self._session, self._gallery, *needs)
            if not mode.advance():
                self._session.guesses = None
                raise VocalclustError(nothing_to_do)
            self.mode = mode
            self.changed.emit()

    def go_on(self, any_left: bool) -> None:
        if any_left:
            self.changed.emit()
        else:
            self._session.messages.say("That was the last one.")
            self.stop()

    def _start_afresh(self) -> None:
        self.mode = self._audit = None
        if self._session.has_project:
            self._labels, self._steps = _labels(self._session.labeling), self._session.labeling.history.done
        self.changed.emit()

    def _forget_audit(self) -> None:
        self._audit = None

    def _follow_limit(self) -> None:
        self._forget_audit()
        if self.is_auditing:
            self.stop()
        self._take_suspects()
        self.changed.emit()

    def _take_suspects(self) -> None:
        if isinstance(self.mode, SuspectReview):
            self.go_on(self.mode.advance())

    def _stop_waiting(self) -> None:
        if self.is_suspecting and self.suspect is None:
            self.stop()


def _labels(labeling: Labeling) -> Array:
    """A row for each segment id: whether it is in the labeling, its class, and who decided that."""
    ids = np.arange(len(labeling.project.all_segments))
    return np.column_stack([labeling.has(ids), labeling.classes_of(ids), labeling.decided_by(ids)])
