"""One `.vocalclust` file: the single source of truth for every view."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from psygnal import Signal

from napari_vocalclust.arrays import Array
from napari_vocalclust.audio.finding import relative_names
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.files import written_whole
from napari_vocalclust.project import catalogue
from napari_vocalclust.project.database import Database
from napari_vocalclust.project.history import Edited
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.lock import WriterLock
from napari_vocalclust.project.results import Results
from napari_vocalclust.project.state import BLANK


class Project:
    edited = Signal(Edited)
    """A labeling's segments, clusters or tags changed."""
    restructured = Signal()
    """The recordings, the embedding, the notes or the list of labelings changed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.database = Database(path)
        self.results = Results(self.database)
        self._labelings: dict[int, Labeling] = {}
        self._news: list[Edited | None] = []
        try:
            self.all_segments = catalogue.read_catalogue(self.database)
            """Indexed by segment id. It includes segments that only a history still needs."""
        except BaseException:
            self.close()
            raise

    @classmethod
    def open(cls, path: Path | str) -> Self:
        return cls(Path(path).absolute())

    @classmethod
    @contextmanager
    def creating(cls, path: Path | str, *, overwrite: bool = False) -> Iterator[Self]:
        """An empty project to fill. It appears at `path`, whole, when the block ends."""
        with cls._replacing(Path(path).absolute(), overwrite) as partial:
            Database.create(partial)
            with cls(partial) as project, project.transaction():
                yield project

    def save_copy(self, path: Path | str, *, overwrite: bool = False) -> None:
        """Write the whole project to another file. Edits keep going to this one."""
        path = Path(path).absolute()
        with suppress(OSError):
            if path.samefile(self.path):
                return  # every edit is there already
        with self._replacing(path, overwrite) as partial:
            self.database.backup(partial)
            with Project(partial) as copy:
                copy.move_recordings(dict(enumerate(self.recordings)))

    @staticmethod
    @contextmanager
    def _replacing(path: Path, overwrite: bool) -> Iterator[Path]:
        with ExitStack() as stack:
            if overwrite and path.exists():
                stack.callback(WriterLock(path).release)
                if path.with_name(f"{path.name}-journal").exists():
                    Database(path).close()  # a crash's journal must not be replayed into the new file
            yield stack.enter_context(written_whole(path, overwrite=overwrite))

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __deepcopy__(self, memo: object) -> Self:
        """napari copies layers' metadata; a copied layer still shows the same project."""
        return self

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Save all of the block's changes or none, and only then tell the views."""
        outermost = not self.database.in_transaction
        segments = self.all_segments
        try:
            with self.database.transaction():
                yield
        except BaseException:
            if outermost:
                self.all_segments, self._news = segments, []
                self.results.forget()
                for labeling in self._labelings.values():
                    labeling.forget()
            raise
        if outermost:
            news, self._news = self._news, []
            if None in news:
                self.restructured.emit()
            for edited in filter(None, news):
                self.edited.emit(edited)

    def announce(self, edited: Edited | None = None) -> None:
        """Queue `edited`, or else `restructured`, for the end of the transaction."""
        self._news.append(edited)

    # Notes: settings, versions and other small facts, as JSON

    def note(self, key: str, default: Any = None) -> Any:
        text = self.database.value("SELECT value FROM note WHERE key = ?", key)
        with self.database.reading():
            return default if text is None else json.loads(text)

    def set_note(self, key: str, value: Any) -> None:
        with self.transaction():
            self.database.write("REPLACE INTO note VALUES (?, ?)", [(key, json.dumps(value))])
            self.announce()

    # Recordings and segments

    @property
    def recordings(self) -> Sequence[Recording]:
        return self.all_segments.recordings

    @property
    def file_names(self) -> list[str]:
        """Each recording's path below the deepest folder that holds them all."""
        return relative_names([recording.path for recording in self.recordings])

    def segments(self, ids: Array | None = None) -> pd.DataFrame:
        """file, onset_s and offset_s by segment id, for these ids or else for every labeling's segments."""
        if ids is None:
            ids = np.array(self.database.rows("SELECT DISTINCT id FROM member ORDER BY id"), np.int64).ravel()
        segments = self.all_segments[ids]
        files = pd.array(self.file_names, "str")[segments.recording]
        columns = {"file": files, "onset_s": segments.onset_s, "offset_s": segments.offset_s}
        return pd.DataFrame(columns, pd.Index(ids, name="segment"))

    def add_segments(self, segments: Segments) -> Array:
        """The ids of these segments. New ones, and all of their new recordings, are stored."""
        with self.transaction():
            recordings = len(self.recordings)
            self.all_segments, ids = catalogue.add_segments(self.database, self.all_segments, segments)
            if len(self.recordings) > recordings:
                self.announce()
        return ids

    def move_recordings(self, moved: Mapping[int, Recording]) -> None:
        """Say where recordings, by id, are now."""
        with self.transaction():
            catalogue.write_recordings(self.database, moved)
            self.all_segments = catalogue.read_catalogue(self.database)
            self.announce()

    # Labelings

    @property
    def labeling_names(self) -> list[str]:
        return [name for (name,) in self.database.rows("SELECT name FROM labeling ORDER BY id")]

    def labeling(self, name: str | None = None) -> Labeling:
        """The labeling of that name, or else the one edited last."""
        id = self.database.value("SELECT id FROM labeling WHERE ?1 IS NULL OR name = ?1 ORDER BY recency DESC", name)
        if id is None:
            names = ", ".join(map(repr, self.labeling_names)) or "none"
            raise VocalclustError(f"{self.path.name} has no labeling{f' {name!r}' if name else ''}. It has: {names}.")
        return self._labelings.setdefault(id, Labeling(self, id))

    def free_name(self, name: str) -> str:
        """`name`, or else the first of "name 2", "name 3" and so on that no labeling has."""
        taken = self.labeling_names
        return next(n for n in (name, *(f"{name} {i}" for i in range(2, len(taken) + 2))) if n not in taken)

    def new_labeling(self, name: str, copy_of: str | None = None) -> Labeling:
        """A copy of another labeling, or a blank one with the segments of the latest run."""
        if copy_of is None:
            run = self.results.fitted("run")
            with self.building(name, "manual", np.concatenate([*run.values()] or [self.segments().index])) as blank:
                return blank
        source = self.labeling(copy_of)
        with self.building(name, source.kind, source.ids(with_rejected=True)) as copy:
            copy.state.members[:] = source.state.members
            copy.state.clusters, copy.state.marks = dict(source.clusters), set(source.state.marks)
        return copy

    @contextmanager
    def building(self, name: str, kind: str, ids: Array) -> Iterator[Labeling]:
        """A new labeling of these segments. What the block does to it is its start, which undo cannot pass."""
        with self.transaction():
            name = self._usable_name(name)
            insert = (
                "INSERT INTO labeling (name, kind, recency) SELECT ?, ?, coalesce(max(recency), 0) + 1 FROM labeling"
            )
            self.database.write(insert, [(name, kind)])
            self.announce()
            labeling = self.labeling(name)
            with labeling.edit("Start", undoable=False) as state:
                state.members[ids] = BLANK
                for id, extra in self.database.rows("SELECT id, extra FROM member WHERE extra != '' ORDER BY labeling"):
                    if state.members["present"][id]:  # imported columns describe the segment, whoever labels it
                        state.members["extra"][id] = extra
                yield labeling

    def rename_labeling(self, name: str, new_name: str) -> None:
        with self.transaction():
            row = (self._usable_name(new_name), self.labeling(name).id)
            self.database.write("UPDATE labeling SET name = ? WHERE id = ?", [row])
            self.announce()

    def drop_if_untouched(self, name: str) -> None:
        """Make room for a new result of the machine's, unless that would cost anyone's work."""
        if name in self.labeling_names:
            old = self.labeling(name)
            if old.kind == "automated" and not (old.can_undo or old.can_redo):
                with self.transaction():
                    self.database.write("DELETE FROM labeling WHERE id = ?", [(old.id,)])
                    self.announce()

    def _usable_name(self, name: str) -> str:
        if not (name := name.strip()):
            raise VocalclustError("A labeling needs a name.")
        if name in self.labeling_names:
            raise VocalclustError(f"{self.path.name} has a labeling {name!r} already. Choose another name.")
        return name
