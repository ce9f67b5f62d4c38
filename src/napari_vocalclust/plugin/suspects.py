"""The queue of suspects as the window holds it: found in the background, and searched for again after big changes."""

from functools import partial

import numpy as np
from psygnal import Signal

from napari_vocalclust.common.arrays import Array
from napari_vocalclust.plugin.session import Session
from napari_vocalclust.project.history import Edited
from napari_vocalclust.workflow.suspects import Suspect, suspects_in

MOST_CHANGED = 60
"""With more segments changed than this since the search, the types are no longer those that it saw."""


class SuspectQueue:
    found = Signal()

    def __init__(self, session: Session) -> None:
        self._session = session
        self._start_afresh()
        session.opened.connect(self._start_afresh)
        session.limited.connect(self._start_afresh)
        session.edited.connect(self._follow_edit)

    def _start_afresh(self) -> None:
        self._suspects: list[Suspect] | None = None
        self._search: object = None
        """Stands for the search whose result is still wanted."""
        self._names: dict[int, str] = {}
        self._changed: set[int] = set()
        self._step = self._session.labeling.history.done if self._session.has_project else 0
        self._answered: dict[Suspect, int] = {}
        """With the undo step that answered each."""

    @property
    def is_ready(self) -> bool:
        if self._suspects is None or len(self._changed) > MOST_CHANGED:
            return False
        return self._names.items() <= self._session.labeling.names.items()

    def search(self) -> None:
        """Unless a search that is still good is under way."""
        session = self._session
        if self._search is None or not session.jobs.is_queued(suspects_in):
            self._start_afresh()
            self._search, self._names = object(), self._session.labeling.names
            where = session.project.path, session.labeling.name, session.limited_recordings
            session.jobs.run("Looking for suspects", suspects_in, *where, then=partial(self._take, self._search))

    def waiting(self) -> list[Suspect]:
        """The likeliest first. Some may have been mended from nearby, which `Suspect.is_open` tells."""
        cleared = set(self._session.labeling.cleared_ids().tolist())
        unanswered = (one for one in self._suspects or () if one not in self._answered)
        return [one for one in unanswered if not (len(one.old) and cleared.issuperset(one.old.tolist()))]

    def ask_about(self, ids: Array) -> None:
        """Put segments that a person has just drawn first, since they may want other names."""
        labeling, asked = self._session.labeling, []
        pieces = labeling.project.all_segments[ids]
        for row in pieces.time_order():
            [name], edges = labeling.names_of(ids[[row]]), np.empty((0, 2), int)
            place = int(pieces.recording[row]), int(pieces.start[row]), int(pieces.stop[row])
            fix = f"keep it as {name}" if name else "reject it"
            asked.append(Suspect(*place, ids[[row]], edges, (name,), "you have just made this segment", fix, np.inf))
        self._suspects = asked + (self._suspects or [])

    def _take(self, search: object, suspects: list[Suspect]) -> None:
        if search is self._search:
            self._suspects, self._search = suspects, None
            self.found.emit()

    def _follow_edit(self, edited: Edited) -> None:
        """An edit at a suspect's place answers it, and undoing that edit asks again."""
        step = self._session.labeling.history.done
        undone, self._step = step < self._step, step
        self._answered = {suspect: at for suspect, at in self._answered.items() if at <= step}
        self._changed.update(edited.segments[: MOST_CHANGED + 1].tolist())
        if not undone and self.is_ready:
            changed = self._session.project.all_segments[edited.segments]
            middles = (changed.start + changed.stop) // 2
            for one in self.waiting():
                if ((changed.recording == one.recording) & (one.start <= middles) & (middles < one.stop)).any():
                    self._answered[one] = step
