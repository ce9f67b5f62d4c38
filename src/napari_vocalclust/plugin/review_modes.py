"""Review modes lead the user from one segment, suspect, stretch or pair of clusters to the next."""

from dataclasses import replace
from functools import partial

import numpy as np

from napari_vocalclust.common.arrays import NO_IDS, Array
from napari_vocalclust.common.errors import VocalclustError, counted
from napari_vocalclust.plugin.gallery import GalleryContents
from napari_vocalclust.plugin.page import Page
from napari_vocalclust.plugin.session import Session
from napari_vocalclust.plugin.suspects import SuspectQueue
from napari_vocalclust.project.state import JUDGED
from napari_vocalclust.workflow.audit import MARGIN, Audit, Stretch
from napari_vocalclust.workflow.boundaries import open_proposal
from napari_vocalclust.workflow.guide import Guide
from napari_vocalclust.workflow.proofread import similar_clusters
from napari_vocalclust.workflow.suspects import Suspect


class ReviewMode:
    """Asks about one segment at a time. This one reads along the recordings."""

    shows_cluster = True

    def __init__(self, session: Session, gallery: GalleryContents) -> None:
        self.session, self.gallery = session, gallery
        self.segment: int | None = None

    @property
    def status(self) -> str:
        return ""

    def is_answered(self, relabelled: Array, clusters: frozenset[int]) -> bool:
        """By an edit that labelled these segments and changed these clusters."""
        return [self.segment] == list(relabelled)

    def advance(self) -> bool:
        """Go on after an answer, and say whether anything was left."""
        return self.step(1)

    def skip(self) -> bool:
        return self.advance()

    def follow(self, drawn: Array) -> bool | None:
        """A mode that reads every edit and undo itself says whether anything is left. `drawn` are new segments."""
        return None

    def finish(self) -> None:
        """The user has ended the mode."""

    def step(self, by: int) -> bool:
        ids = self.session.labeling.ids(with_rejected=True)
        ids = self.session.project.all_segments.in_time_order(ids)
        places = np.flatnonzero(ids == self.segment) + by
        return self.visit(int(ids[places[0]]) if len(places) and 0 <= places[0] < len(ids) else None)

    def visit(self, segment: int | None) -> bool:
        if segment is not None:
            self.segment = segment
            if self.shows_cluster and segment not in self.gallery.ids:
                self.gallery.show_cluster_of(segment)
            self.session.select([segment])
        return segment is not None


class SuspectReview(ReviewMode):
    """Goes through the queue of suspects. There is no `suspect` while the queue is being searched for."""

    def __init__(self, session: Session, gallery: GalleryContents, page: Page, queue: SuspectQueue) -> None:
        super().__init__(session, gallery)
        self._page, self._queue = page, queue
        self.suspect: Suspect | None = None
        self._skipped: set[Suspect] = set()

    @property
    def status(self) -> str:
        if (suspect := self.suspect) is None:
            return "Looking for suspects…"
        names = np.where(
            self.session.labeling.are_rejected(suspect.old), "rejected", self.session.labeling.names_of(suspect.old)
        )
        is_fix = not suspect.suggestion.startswith("keep")
        keys = f"Y: {suspect.suggestion}. K: keep it as it is." if is_fix else f"Y or K: {suspect.suggestion}."
        left = len([one for one in self._queue.waiting() if one not in self._skipped])
        now = f"Now {' '.join(names)}" if len(names) else "Not labelled"
        return f"{now}: {suspect.reason}.\n{keys}\n{counted(left, 'suspect')} left, likeliest first."

    @property
    def types(self) -> list[str]:
        """The names of the clusters concerned."""
        if (suspect := self.suspect) is None:
            return []
        names = *suspect.names, *self.session.labeling.names_of(suspect.old), suspect.rival
        return [name for name in dict.fromkeys(names) if name]

    def accept(self, name: str | None = None) -> None:
        """The suggested fix, or its edges with another `name`."""
        suspect = self._needed()
        if name is not None:
            suspect = replace(suspect, names=(name,) * len(suspect.names), suggestion=f"add it as {name}")
        suspect.accept(self.session.labeling)

    def keep(self) -> None:
        self._needed().dismiss(self.session.labeling)

    def is_answered(self, relabelled: Array, clusters: frozenset[int]) -> bool:
        """Only a label that changed nothing comes here, and that keeps the suspect as it is."""
        if self.suspect is not None and np.isin(relabelled, self.suspect.old).any():
            self.keep()
        return False

    def follow(self, drawn: Array) -> bool:
        labeling = self.session.labeling
        drawn = np.setdiff1d(drawn, labeling.cleared_ids())
        if self._queue.is_ready and (len(drawn) == 2 or (len(drawn) == 1 and not labeling.names_of(drawn)[0])):
            self._queue.ask_about(drawn)
        return self.advance()

    def skip(self) -> bool:
        self._skipped.add(self._needed())
        return self.advance()

    def advance(self) -> bool:
        if not self._queue.is_ready:
            self.suspect = None
            self.session.select(NO_IDS)
            self._queue.search()
            if not self._queue.is_ready:
                return True
        waiting = (one for one in self._queue.waiting() if one not in self._skipped)
        before, self.suspect = self.suspect, next((one for one in waiting if one.is_open(self.session.labeling)), None)
        if (suspect := self.suspect) is not None and suspect is not before:
            self.session.select(suspect.old)
            length = max(min(self._page.length, self._page.usual_length), 3 * (suspect.stop - suspect.start))
            self._page.go((suspect.start + suspect.stop - length) / 2, length, suspect.recording)
        return suspect is not None

    def _needed(self) -> Suspect:
        if self.suspect is None:
            raise VocalclustError("The suspects are still being searched for.")
        return self.suspect


class Auditing(ReviewMode):
    """Shows the audit's open stretch as one page, until it is confirmed."""

    def __init__(self, session: Session, gallery: GalleryContents, page: Page, audit: Audit) -> None:
        super().__init__(session, gallery)
        self._page, self.audit = page, audit
        self.stretch: Stretch | None = None
        self.result = audit.result()

    @property
    def status(self) -> str:
        if self.result.is_stale:
            return f"{self.result}.\nCtrl+Z undoes that; Shift+F3 restarts the audit."
        return f"Stretch {self.result.stretches + 1:,}: correct it, then Y confirms.\n{verdict(self.audit)}"

    def is_answered(self, relabelled: Array, clusters: frozenset[int]) -> bool:
        return False

    def follow(self, drawn: Array) -> bool:
        return self.audit.is_started and self.advance()

    def skip(self) -> bool:
        raise VocalclustError("An audit skips no stretch, as that would flatter it. Esc leaves it for later.")

    def advance(self) -> bool:
        before, self.stretch = self.stretch, self.audit.next_stretch()
        self.result = self.audit.result()
        if self.stretch != before:
            self.session.select(NO_IDS)
            self._show()
        return self.stretch is not None

    def confirm(self) -> None:
        page, stretch = self._page, self.stretch
        if stretch and not (
            page.index == stretch.recording and page.start < stretch.stop and page.stop > stretch.start
        ):
            self._show()
            self.session.messages.say("This is the open stretch. Y confirms it.")
        else:
            self.audit.confirm()

    def step(self, by: int) -> bool:
        ids = self._page.ids()
        if len(ids):
            places = np.flatnonzero(ids == self.session.current) + by
            self.session.select(ids[[np.clip(places[0], 0, len(ids) - 1) if len(places) else min(by, 0)]])
        return True

    def finish(self) -> None:
        self._page.go(self._page.start, self._page.usual_length)
        self.gallery.show(NO_IDS, "")
        if self.audit.is_started:
            self.session.messages.say(verdict(self.audit))

    def _show(self) -> None:
        if self.stretch is not None:
            recording, start, stop = self.stretch
            margin = MARGIN / 3 * (stop - start)
            self._page.go(start - margin, max(stop - start + 2 * margin, self._page.usual_length), recording)


def verdict(audit: Audit) -> str:
    result, bound = audit.result(), f"{audit.bound * 100:g} %"
    if result.is_stale or not result.stretches:
        return f"{result}."
    return f"{result}. The bound of {bound} is {'met' if result.is_met else 'not met yet'}."


class SortingByHand(ReviewMode):
    """Asks about each unassigned segment, beside exemplars of every cluster."""

    shows_cluster = False
    _skipped: tuple[int, ...] = ()

    @property
    def status(self) -> str:
        return f"Which cluster? {counted(len(self.session.labeling.ids_in('')))} unassigned."

    def is_answered(self, relabelled: Array, clusters: frozenset[int]) -> bool:
        return bool(len(relabelled) or clusters)

    def advance(self) -> bool:
        ids = np.setdiff1d(self.session.labeling.ids_in(""), self._skipped)
        return self.visit(int(ids[self.session.project.all_segments[ids].time_order()[0]]) if len(ids) else None)

    def skip(self) -> bool:
        self._skipped += () if self.segment is None else (self.segment,)
        return self.advance()


class GuidedLabelling(SortingByHand):
    """Asks about the segment whose answer would teach most, and colours the embedding by the guesses."""

    def __init__(self, session: Session, gallery: GalleryContents) -> None:
        super().__init__(session, gallery)
        self.guide = session.jobs.wait_for("Starting the guide", partial(Guide, session.labeling, background=True))
        self.guess = ""
        """What Y answers; "" is "not a vocalization"."""
        self.is_searching = False
        """As it was when the guesses on show were made."""
        self._pieces = NO_IDS
        """Those of the last correction that still want a name."""
        self._is_proposed, self._doubt = False, 1.0

    @property
    def status(self) -> str:
        labeling, question = self.session.labeling, "Which cluster?"
        if self.segment in self._pieces:
            question = "Which cluster is this piece?"
        elif (proposal := open_proposal(labeling, self.segment)) is not None:
            question = (
                "Are these its edges? If so, which cluster?" if len(proposal[0]) else "Is this one? If so, which?"
            )
        known = self.guess in labeling.cluster_ids
        guess = self.guess if known else "a new cluster" if self.guess else "not a vocalization"
        counts = f"{counted(self.guide.answers, 'answer')}, {self._doubt * 100:.0f} % in doubt."
        return f"{question}\nY agrees with the guess: {guess}.\n{counts}{' Searching the audio…' * self.is_searching}"

    def is_answered(self, relabelled: Array, clusters: frozenset[int]) -> bool:
        labeling, segment = self.session.labeling, self.segment or 0
        self._pieces = np.setdiff1d(self._pieces, relabelled)
        decided = labeling.decided_by(segment) == JUDGED or labeling.are_rejected(segment)
        taken_in = self._is_proposed and labeling.has(segment) and decided
        return bool(taken_in) or not self._can_ask(segment) or super().is_answered(relabelled, clusters)

    def ask_about(self, pieces: Array) -> bool:
        self._pieces = pieces
        return self.advance()

    def advance(self) -> bool:
        self._pieces = self._pieces[self.session.labeling.has(self._pieces)]
        return self.visit(int(self._pieces[0]) if len(self._pieces) else self.guide.next_segment())

    def skip(self) -> bool:
        if self.segment is not None:
            self.guide.skip(self.segment)
            self._pieces = self._pieces[self._pieces != self.segment]
        return self.advance()

    def visit(self, segment: int | None) -> bool:
        if segment is None:
            return False
        self.segment = segment
        return super().visit(segment) if self.guess_again() else self.advance()

    def guess_again(self) -> bool:
        """Say whether the question still stands, since a search that has ended may withdraw a proposal."""
        labeling, segment = self.session.labeling, self.segment or 0
        self._doubt, was_searching, labels = self.guide.doubt(), self.guide.is_searching, self.guide.labels()
        self.is_searching = was_searching or self.guide.is_searching
        self.guess = labels[segment] if segment in labels.index else self.guide.guess(segment)
        if segment in self._pieces and not self.guess:
            [self.guess] = labeling.fresh_names()
        ids = labeling.cluster_ids
        self.session.guesses = np.full(len(labeling.project.all_segments), -1)
        self.session.guesses[labels.index] = labels.map(ids).fillna(-1)
        self._is_proposed = not labeling.has(segment)
        return self._can_ask(segment)

    def finish(self) -> None:
        self.session.guesses = None
        with self.session.project.transaction():
            said = str(self.session.jobs.wait_for("Keeping the guesses", self.guide.keep_guesses, can_cancel=False))
        self.session.restyled.emit()
        if not self.session.labeling.has(self.session.selection).all():
            self.session.select(NO_IDS)
        if len(slips := self.guide.slips()):
            self.gallery.show(slips.index.to_numpy(), "Answers that the others contradict")
            said += f" Please check {counted(len(slips), 'answer')} in the gallery."
        self.session.messages.say(said)

    def _can_ask(self, segment: int) -> bool:
        return bool(self.session.labeling.has(segment)) or open_proposal(self.session.labeling, segment) is not None


class MergeReview(ReviewMode):
    """Shows the two most similar clusters side by side."""

    pair: tuple[str, ...] = ()
    _skipped: frozenset[tuple[str, ...]] = frozenset()

    @property
    def status(self) -> str:
        return "The same type? M merges these two; K keeps them apart."

    def members(self) -> list[Array]:
        return [self.session.labeling.ids_in(name) for name in self.pair]

    def is_answered(self, relabelled: Array, clusters: frozenset[int]) -> bool:
        return bool(len(relabelled) or clusters) or self.session.labeling.are_kept_apart(*self.pair)

    def advance(self) -> bool:
        pairs = (pair for pair in similar_clusters(self.session.labeling) if pair not in self._skipped)
        self.pair = next(pairs, ())
        if self.pair:
            self.session.select(np.concatenate(self.members()))
        return bool(self.pair)

    def skip(self) -> bool:
        self._skipped |= {self.pair}
        return self.advance()
