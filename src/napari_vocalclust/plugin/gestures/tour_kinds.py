"""A tour leads the user from one segment, or pair of clusters, to the next."""

import numpy as np

from napari_vocalclust.arrays import Array
from napari_vocalclust.plugin.state.session import Session
from napari_vocalclust.plugin.state.shelf import Shelf
from napari_vocalclust.wording import counted
from napari_vocalclust.workflow.curating.guide import Guide
from napari_vocalclust.workflow.curating.proofreading import similar_clusters


class Tour:
    """Asks about one segment at a time. This one reads along the recordings."""

    def __init__(self, session: Session, shelf: Shelf) -> None:
        self.session, self.shelf = session, shelf
        self.segment: int | None = None

    @property
    def status(self) -> str:
        return ""

    def advance(self) -> bool:
        """Go on after an answer, and say whether anything was left."""
        return self.step(1)

    def skip(self) -> bool:
        return self.advance()

    def finish(self) -> None:
        """The user has ended the tour."""

    def step(self, by: int) -> bool:
        ids = self.session.labeling.ids(with_rejected=True)
        ids = ids[self.session.project.all_segments[ids].time_order()]
        places = np.flatnonzero(ids == self.segment) + by
        return self.visit(int(ids[places[0]]) if len(places) and 0 <= places[0] < len(ids) else None)

    def visit(self, segment: int | None) -> bool:
        if segment is not None:
            self.segment = segment
            if segment not in self.shelf.ids:
                self.shelf.show_cluster_of(segment)
            self.session.select([segment])
        return segment is not None


class OutlierTour(Tour):
    def advance(self) -> bool:
        if self.segment is not None:
            self.shelf.settle(np.array([self.segment]))
        return self.visit(next(iter(self.shelf.suggestions), None))

    @property
    def status(self) -> str:
        if (suggested := self.shelf.suggestions.get(self.segment)) is None:  # type: ignore[arg-type]
            return ""
        labeling = self.session.labeling
        verb = "keeps it in" if labeling.clusters_of(self.segment or 0) == suggested else "moves it to"
        left = counted(len(self.shelf.suggestions), "outlier")
        return f"{left} left. Y {verb} {labeling.clusters[suggested].name}; O passes on."


class Sorting(Tour):
    """Asks about each unassigned segment, beside exemplars of every cluster."""

    def __init__(self, session: Session, shelf: Shelf) -> None:
        super().__init__(session, shelf)
        self._skipped: list[int] = []

    @property
    def status(self) -> str:
        return f"Which cluster? {counted(len(self.session.labeling.ids_in('')))} unassigned."

    def advance(self) -> bool:
        ids = np.setdiff1d(self.session.labeling.ids_in(""), self._skipped)
        return self.visit(int(ids[self.session.project.all_segments[ids].time_order()[0]]) if len(ids) else None)

    def skip(self) -> bool:
        self._skipped += [] if self.segment is None else [self.segment]
        return self.advance()

    def visit(self, segment: int | None) -> bool:
        if segment is not None:
            self.segment = segment
            self.session.select([segment])
        return segment is not None


class Guided(Sorting):
    """Asks about the segment whose answer would teach most, and colours the embedding by the guesses."""

    def __init__(self, session: Session, shelf: Shelf) -> None:
        super().__init__(session, shelf)
        self.guide = Guide(session.labeling)
        self.guess = ""

    @property
    def status(self) -> str:
        guess = f" Y agrees with the guess, {self.guess}." if self.guess else ""
        return f"Which cluster? {counted(self.guide.in_doubt())} still in doubt.{guess}"

    def advance(self) -> bool:
        return self.visit(self.guide.next_segment())

    def skip(self) -> bool:
        if self.segment is not None:
            self.guide.skip(self.segment)
        return self.advance()

    def visit(self, segment: int | None) -> bool:
        labeling, labels = self.session.labeling, self.guide.labels()
        self.guess = labels.get(segment, "")
        ids = {cluster.name: id for id, cluster in labeling.clusters.items()}
        self.session.guesses = np.full(len(labeling.project.all_segments), -1)
        self.session.guesses[labels.index] = labels.map(ids).fillna(-1)
        return super().visit(segment)

    def finish(self) -> None:
        self.session.guesses = None
        labeling = self.session.labeling
        before = len(labeling.ids())
        self.guide.keep_guesses()
        if rejected := before - len(labeling.ids()):
            self.session.messages.say(
                f"Guesses kept, and {counted(rejected)} rejected as like the sounds that you rejected."
            )
        self.session.restyled.emit()
        if len(slips := self.guide.slips()):
            self.shelf.show(slips.index.to_numpy(), "Answers that the others contradict")
            self.session.messages.say(f"Guesses kept. Please check {counted(len(slips), 'answer')} in the gallery.")


class MergeReview(Tour):
    """Shows the two most similar clusters side by side."""

    def __init__(self, session: Session, shelf: Shelf) -> None:
        super().__init__(session, shelf)
        self.pair: tuple[str, ...] = ()
        self._skipped: set[tuple[str, ...]] = set()

    @property
    def status(self) -> str:
        return "The same type? M merges these two; K keeps them apart."

    def members(self) -> list[Array]:
        return [self.session.labeling.ids_in(name) for name in self.pair]

    def advance(self) -> bool:
        pairs = (pair for pair in similar_clusters(self.session.labeling) if pair not in self._skipped)
        self.pair = next(pairs, ())
        if self.pair:
            self.session.select(np.concatenate(self.members()))
        return bool(self.pair)

    def skip(self) -> bool:
        self._skipped.add(self.pair)
        return self.advance()
