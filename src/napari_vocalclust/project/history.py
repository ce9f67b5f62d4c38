"""A labeling's rows in the project file, and the steps that led to them."""

import json
from dataclasses import dataclass, replace

from napari_vocalclust.common.arrays import Array
from napari_vocalclust.project.database import Database
from napari_vocalclust.project.state import NO_ROWS, Rows, State


@dataclass(frozen=True)
class Edited:
    """Sent by `Project.edited` after an edit, an undo or a redo has been saved."""

    labeling: str
    description: str
    segments: Array
    """Ids of the segments whose rows changed."""
    clusters: frozenset[int]
    """Ids of the clusters that were made, removed, renamed or restyled."""


@dataclass(frozen=True)
class History:
    """Each step is the rows before and after it, whatever the gesture. Methods return the history that follows."""

    database: Database
    labeling: int
    done: int = 0
    """How many steps can be undone."""
    length: int = 0

    def read_state(self, segments: int, next_cluster: int) -> State:
        state, rows = State(next_cluster=next_cluster), {}
        state.resize(segments)
        for table in NO_ROWS:
            rows[table] = [
                row[1:] for row in self.database.rows(f"SELECT * FROM {table} WHERE labeling = ?", self.labeling)
            ]
        state.replace_rows(NO_ROWS, rows)
        return state

    def write_rows(self, old: Rows, new: Rows) -> None:
        for table, rows in new.items():
            gone = {row[0] for row in old[table]} - {row[0] for row in rows}
            self.database.write(f"DELETE FROM {table} WHERE labeling = {self.labeling} AND id = ?", zip(gone))
            if rows:
                self.database.write(f"REPLACE INTO {table} VALUES ({self.labeling}{', ?' * len(rows[0])})", rows)

    def with_step(self, description: str, old: Rows, new: Rows) -> History:
        """In place of any steps that were undone."""
        number = self.done + 1
        self.database.write("DELETE FROM edit WHERE labeling = ? AND number >= ?", [(self.labeling, number)])
        row = (self.labeling, number, description, json.dumps(old), json.dumps(new))
        self.database.write("INSERT INTO edit VALUES (?, ?, 0, ?, ?, ?)", [row])
        return replace(self, done=number, length=number)

    def travel(self, undoing: bool) -> tuple[History, str, Rows, Rows]:
        """One step back or on; with its description, the rows to take away and those to put in their place."""
        where, key = "WHERE labeling = ? AND number = ?", (self.labeling, self.done + (not undoing))
        self.database.write(f"UPDATE edit SET undone = ? {where}", [(undoing, *key)])
        with self.database.parsing():
            [(description, before, after)] = self.database.rows(
                f"SELECT description, before, after FROM edit {where}", *key
            )
            old, new = map(json.loads, (after, before) if undoing else (before, after))
        return replace(self, done=self.done + (-1 if undoing else 1)), description, old, new

    def steps(self) -> list[str]:
        """What each step left, as it is stored."""
        return [after for (after,) in self.database.rows("SELECT after FROM edit WHERE labeling = ?", self.labeling)]
