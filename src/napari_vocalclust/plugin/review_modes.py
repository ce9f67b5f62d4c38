"""Review modes lead the user from one segment, or pair of clusters, to the next. One runs at a time.

They listen to the labeling's edits, so a label counts as an answer whichever command gave it.
"""

import numpy as np
from psygnal import Signal

from napari_vocalclust.common.arrays import NO_IDS, Array
from napari_vocalclust.common.errors import VocalclustError, counted
from napari_vocalclust.plugin.gallery import GalleryContents
from napari_vocalclust.plugin.page import Page
from napari_vocalclust.plugin.session import Session
from napari_vocalclust.project.history import Edited
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.state import JUDGED
from napari_vocalclust.workflow.boundaries import open_proposal
from napari_vocalclust.workflow.guide import Guide
from napari_vocalclust.workflow.proofread import similar_clusters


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

    def finish(self) -> None:
        """The user has ended the mode."""

    def step(self, by: int) -> bool:
        ids = self.session.labeling.ids(with_rejected=True)
        ids = ids[self.session.project.all_segments[ids].time_order()]
        places = np.flatnonzero(ids == self.segment) + by
        return self.visit(int(ids[places[0]]) if len(places) and 0 <= places[0] < len(ids) else None)

    def visit(self, segment: int | None) -> bool:
        if segment is not None:
            self.segment = segment
            if self.shows_cluster and segment not in self.gallery.ids:
                self.gallery.show_cluster_of(segment)
            self.session.select([segment])
        return segment is not None


class OutlierReview(ReviewMode):
    def advance(self) -> bool:
        if self.segment is not None:
            self.gallery.settle(np.array([self.segment]))
        return self.visit(next(iter(self.gallery.suggestions), None))

    @property
    def status(self) -> str:
        if (suggested := self.gallery.suggestions.get(self.segment)) is None:  # type: ignore[arg-type]
            return ""
        labeling = self.session.labeling
        verb = "keeps it in" if labeling.clusters_of(self.segment or 0) == suggested else "moves it to"
        left = counted(len(self.gallery.suggestions), "outlier")
        return f"{left} left. Y {verb} {labeling.clusters[suggested].name}; O passes on."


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
        self.guide = Guide(session.labeling, background=True)
        self.guess = ""
        """What Y answers; "" is "not a vocalization"."""
        self.is_searching = False
        """As it was when the guesses on show were made."""
        self._pieces = NO_IDS
        """Those of the last correction that still want a name."""
        self._is_proposed, self._in_doubt = False, 0

    @property
    def status(self) -> str:
        labeling, question = self.session.labeling, "Which cluster?"
        if self.segment in self._pieces:
            question = "Which cluster is this piece?"
        elif (proposal := open_proposal(labeling, self.segment)) is not None:
            question = (
                "Are these its edges? If so, which cluster?" if len(proposal[0]) else "Is this one? If so, which?"
            )
        known = any(cluster.name == self.guess for cluster in labeling.clusters.values())
        guess = self.guess if known else "a new cluster" if self.guess else "not a vocalization"
        counts = f"{counted(self.guide.answers, 'answer')}, {self._in_doubt:,} in doubt."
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
        self._in_doubt, was_searching, labels = self.guide.in_doubt(), self.guide.is_searching, self.guide.labels()
        self.is_searching = was_searching or self.guide.is_searching
        self.guess = labels[segment] if segment in labels.index else self.guide.guess(segment)
        if segment in self._pieces and not self.guess:
            [self.guess] = labeling.fresh_names()
        ids = {cluster.name: id for id, cluster in labeling.clusters.items()}
        self.session.guesses = np.full(len(labeling.project.all_segments), -1)
        self.session.guesses[labels.index] = labels.map(ids).fillna(-1)
        self._is_proposed = not labeling.has(segment)
        return self._can_ask(segment)

    def finish(self) -> None:
        self.session.guesses = None
        said = str(self.guide.keep_guesses())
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


class ReviewModes:
    changed = Signal()

    def __init__(self, session: Session, gallery: GalleryContents, page: Page) -> None:
        self._session, self._gallery, self._page = session, gallery, page
        self.mode: ReviewMode | None = None
        self._awaiting_outliers = False
        self._labels, self._steps = np.empty((0, 3)), 0
        """As the last edit left them, since its event tells neither a label from a tag nor an undo from a redo."""
        session.opened.connect(self._start_afresh)
        session.edited.connect(self._follow_edit, priority=-2)  # after the views, as going on selects and may edit
        session.save_wanted.connect(self.keep_guesses)
        gallery.marked.connect(self._on_outliers)

    @property
    def is_guiding(self) -> bool:
        return type(self.mode) is GuidedLabelling

    @property
    def is_sorting(self) -> bool:
        return type(self.mode) is SortingByHand

    @property
    def is_reviewing(self) -> bool:
        return type(self.mode) is MergeReview

    def guide(self) -> None:
        self._toggle(
            GuidedLabelling, "Every segment has an answer already. To start from nothing, make a blank labeling."
        )

    def sort(self) -> None:
        self._toggle(SortingByHand, "No segment is unassigned. To sort from nothing, make a blank labeling.")

    def review_merges(self) -> None:
        self._toggle(MergeReview, "No pair of clusters is left to review.")

    def next_outlier(self) -> None:
        if self._gallery.outliers is None:
            self._awaiting_outliers = True
            self._gallery.sort("outlier rank")
        elif type(self.mode) is OutlierReview:
            self.skip()
        else:
            self._toggle(OutlierReview, "No outlier is left.")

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
        self._gallery.settle(ids[self._session.labeling.decided_by(ids) == JUDGED])
        if self.mode is not None and self.mode.is_answered(ids, clusters):
            self.go_on(self.mode.advance())

    def _follow_edit(self, edited: Edited) -> None:
        labeling, before = self._session.labeling, self._labels
        undone = labeling.history.done < self._steps
        self._labels, self._steps = _labels(labeling), labeling.history.done
        ids = edited.segments[labeling.has(edited.segments)]
        drawn = np.setdiff1d(ids, np.r_[np.flatnonzero(before[:, 0]), list(labeling.proposals)].astype(int))
        with self._session.messages.reporting():
            if undone:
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
        current, on_page = self._session.current, self._page.ids()
        if type(self.mode) is not ReviewMode:
            self.stop()
        self.mode = ReviewMode(self._session, self._gallery)
        if len(on_page) and current not in on_page:
            self.mode.visit(int(on_page[0]))
        else:
            self.mode.segment = current
            self.mode.step(by)

    def _toggle(self, kind: type[ReviewMode], nothing_to_do: str) -> None:
        running = type(self.mode) is kind
        self.stop()
        if not running:
            mode = kind(self._session, self._gallery)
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
        self.mode, self._awaiting_outliers = None, False
        if self._session.has_project:
            self._labels, self._steps = _labels(self._session.labeling), self._session.labeling.history.done
        self.changed.emit()

    def _on_outliers(self) -> None:
        if self._awaiting_outliers:
            self._awaiting_outliers = False
            with self._session.messages.reporting():
                self.next_outlier()


def _labels(labeling: Labeling) -> Array:
    """A row for each segment id: whether it is in the labeling, its class, and who decided that."""
    ids = np.arange(len(labeling.project.all_segments))
    return np.column_stack([labeling.has(ids), labeling.classes_of(ids), labeling.decided_by(ids)])
