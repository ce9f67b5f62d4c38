"""Turning any change to a labeling into one saved step that can be undone."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from napari_vocalclust.arrays import Array
from napari_vocalclust.project.state import NO_ROWS, Rows, State

if TYPE_CHECKING:
    from napari_vocalclust.project.project import Project

LONGEST_THOUGHT_S = 60
"""A longer pause between two actions is a break, and is not counted as working time."""


@dataclass(frozen=True)
class Edited:
    """Sent by `Project.edited` after an edit, an undo or a redo has been saved."""

    labeling: "History"
    description: str
    segments: Array
    """Ids of the segments whose rows changed."""


class History:
    """A labeling's state, kept in step with the project file."""

    def __init__(self, project: "Project", id: int) -> None:
        self.project, self.id = project, id
        self._database = project.database
        self._state: State | None = None
        self._editing = False
        self._last_action: float | None = None
        self._unsaved_seconds = 0.0

    @property
    def state(self) -> State:
        """Read it freely; change it only inside `edit`."""
        if self._state is None:
            state = State()
            state.grow(len(self.project.all_segments))
            select = "SELECT * FROM {} WHERE labeling = ?"
            rows = {table: [row[1:] for row in self._database.rows(select.format(table), self.id)] for table in NO_ROWS}
            with self._database.reading():
                state.replace_rows(NO_ROWS, rows)
            self._state = state
        self._state.grow(len(self.project.all_segments))
        return self._state

    def forget(self) -> None:
        """Read the state from the file again at its next use."""
        self._state = None

    @contextmanager
    def edit(self, description: str, *, undoable: bool = True) -> Iterator[State]:
        """Save what the block changes as one step. Inner edits join the outermost; an error changes nothing."""
        if self._editing:
            yield self.state
            return
        before = self.state.copy()
        self._editing = True
        try:
            with self.project.transaction():
                yield self.state
                self._tidy()
                old, new = before.rows_not_in(self.state), self.state.rows_not_in(before)
                if any(old.values()) or any(new.values()):
                    self._save(description, old, new)
                    if undoable:
                        self._remember(description, old, new)
        finally:
            self._editing = False

    def _tidy(self) -> None:
        """Restore a subclass's invariants at the end of an edit."""

    def undo(self) -> str | None:
        """Take back the last step and return its description, or None if there is none."""
        return self._step(undoing=True)

    def redo(self) -> str | None:
        return self._step(undoing=False)

    @property
    def can_undo(self) -> bool:
        return self._next_step(undoing=True) is not None

    @property
    def can_redo(self) -> bool:
        return self._next_step(undoing=False) is not None

    @property
    def working_seconds(self) -> float:
        return (
            self._database.value("SELECT working_seconds FROM labeling WHERE id = ?", self.id) + self._unsaved_seconds
        )

    def add_working_time(self, seconds: float) -> None:
        """Count work done elsewhere. It is saved with the next edit."""
        self._unsaved_seconds += seconds

    def note_activity(self) -> None:
        """Count the time since the last action as work. Edits do this; a window also calls it for browsing."""
        now = time.monotonic()
        if self._last_action is not None and now - self._last_action <= LONGEST_THOUGHT_S:
            self._unsaved_seconds += now - self._last_action
        self._last_action = now

    def _next_step(self, undoing: bool) -> int | None:
        order = "DESC" if undoing else "ASC"
        select = f"SELECT number FROM edit WHERE labeling = ? AND undone = ? ORDER BY number {order} LIMIT 1"
        return self._database.value(select, self.id, not undoing)

    def _step(self, undoing: bool) -> str | None:
        if (number := self._next_step(undoing)) is None:
            return None
        where = "WHERE labeling = ? AND number = ?"
        [(description, before, after)] = self._database.rows(
            f"SELECT description, before, after FROM edit {where}", self.id, number
        )
        with self.project.transaction():
            with self._database.reading():
                old, new = map(json.loads, (after, before) if undoing else (before, after))
                self.state.replace_rows(old, new)
            self._save(description, old, new)
            self._database.write(f"UPDATE edit SET undone = ? {where}", [(undoing, self.id, number)])
        return description

    def _remember(self, description: str, old: Rows, new: Rows) -> None:
        number = (self._next_step(undoing=True) or 0) + 1
        self._database.write("DELETE FROM edit WHERE labeling = ? AND number >= ?", [(self.id, number)])
        row = (self.id, number, description, json.dumps(old), json.dumps(new))
        self._database.write("INSERT INTO edit VALUES (?, ?, 0, ?, ?, ?)", [row])

    def _save(self, description: str, old: Rows, new: Rows) -> None:
        for table, rows in new.items():
            gone = {row[0] for row in old[table]} - {row[0] for row in rows}
            self._database.write(f"DELETE FROM {table} WHERE labeling = {self.id} AND id = ?", zip(gone))
            if rows:
                self._database.write(f"REPLACE INTO {table} VALUES ({self.id}{', ?' * len(rows[0])})", rows)
        self.note_activity()
        self._database.write(
            "UPDATE labeling SET working_seconds = working_seconds + ?, "
            "recency = (SELECT max(recency) + 1 FROM labeling) WHERE id = ?",
            [(self._unsaved_seconds, self.id)],
        )
        self._unsaved_seconds = 0.0
        ids = np.unique(np.array([row[0] for row in (*old["member"], *new["member"])], np.int64))
        self.project.announce(Edited(self, description, ids))
