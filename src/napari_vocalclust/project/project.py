"""One `.vocalclust` file: the single source of truth for every view."""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from psygnal import Signal

from napari_vocalclust.arrays import Array
from napari_vocalclust.audio.finding import relative_names
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.files import check_writable, written_whole
from napari_vocalclust.project import catalogue
from napari_vocalclust.project.database import Database
from napari_vocalclust.project.history import History
from napari_vocalclust.project.labeling import MANUAL, Edited, Labeling
from napari_vocalclust.project.lock import WriterLock
from napari_vocalclust.project.results import Results
from napari_vocalclust.project.run import Run, read_run, write_run
from napari_vocalclust.project.state import BLANK, FOUND, State
from napari_vocalclust.wording import counted, first_free


class Project:
    """Recordings, their segments and embedding, and any number of labelings, as the file held them when it was opened.

    Changes are written through at once. Another program's changes show when the project is opened again.
    """

    edited = Signal(Edited)
    """A labeling's segments, clusters or tags changed."""
    restructured = Signal()
    """The recordings, the run, the context or the list of labelings changed."""
    save_wanted = Signal()
    """The labels are about to be copied, exported or closed: a view that shows unsaved guesses saves them now."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.database = database = Database(path)
        self._events: list[Edited | None] = []
        try:
            with database.opening():
                self.all_segments, self.origins = catalogue.read_catalogue(database)
                """Both by segment id. They include segments that only a history still needs."""
                self.run = read_run(database)
                self.results = Results(database, self.run.id, len(self.all_segments))
                self._notes = {key: json.loads(value) for key, value in database.rows("SELECT * FROM note")}
                self._labelings = list(self._read_labelings())
                """The one edited last comes last."""
        except BaseException:
            database.close()
            raise

    def _read_labelings(self) -> Iterator[Labeling]:
        steps = "SELECT count(*) - total(undone), count(*) FROM edit WHERE labeling = ?"
        for id, name, began, seconds, _, next_cluster in self.database.rows("SELECT * FROM labeling ORDER BY recency"):
            [(done, length)] = self.database.rows(steps, id)
            history = History(self.database, id, int(done), length)
            yield Labeling(
                self, history, history.read_state(len(self.all_segments), next_cluster), name, began, seconds
            )

    def __repr__(self) -> str:
        return f"<Project {self.path.name!r}: {counted(len(self.recordings), 'recording')}, {self.labeling_names}>"

    @classmethod
    def open(cls, path: Path | str) -> Self:
        return cls(Path(path).absolute())

    @classmethod
    @contextmanager
    def creating(cls, path: Path | str, *, overwrite: bool = False) -> Iterator[Self]:
        """An empty project to fill. It appears at `path`, whole, when the block ends; then see its `set_aside`."""
        path = Path(path).absolute()
        with _replacing(path, overwrite) as partial:
            Database.create(partial)
            with cls(partial) as project:
                with project.transaction():
                    yield project
                project.set_aside = project._set_aside(path)

    set_aside: Path | None = None
    """Where the project that this one replaced is kept, if people had worked in it."""

    def save_copy(self, path: Path | str, *, overwrite: bool = False) -> Path | None:
        """Write the whole project to another file. Edits keep going to this one.

        If that replaces a project with people's work that this one lacks, it is kept, and its new path is returned.
        """
        path = Path(path).absolute()
        self.save_wanted.emit()
        with suppress(OSError):
            if path.samefile(self.path):
                return None  # every edit is there already
        with _replacing(path, overwrite) as partial:
            self.database.backup(partial)
            with Project(partial) as copy:
                copy.move_recordings({id: recording.current() for id, recording in enumerate(self.recordings)})
                return copy._set_aside(path)

    def _set_aside(self, path: Path) -> Path | None:
        """Keep a copy of the project at `path`, unless this one holds all the work that people did in it."""
        if not path.exists():
            return None
        # Opening it also plays back a crash's journal, which must not reach the new file.
        with suppress(VocalclustError), Project(path) as old:  # what cannot be read may hold work too
            if old._work() <= self._work():
                return None
        taken = {other.stem for other in path.parent.glob(f"*{path.suffix}")}
        kept = path.with_name(first_free(f"{path.stem} before overwrite", taken) + path.suffix)
        with written_whole(kept, overwrite=False) as partial:
            shutil.copyfile(path, partial)
        with suppress(OSError):
            shutil.copystat(path, kept)
        return kept

    def _work(self) -> set[object]:
        """What people have put in: the context, each step of each history, and labelings that they imported."""
        work: set[object] = {json.dumps(note) for note in self._notes.items()}
        for labeling in self._labelings:
            work.update(labeling.history.steps())
            if not (labeling.history.length or labeling.is_untouched):
                ids = labeling.ids(with_rejected=True)
                table = self.segments(ids).assign(
                    label=labeling.names_of(ids), rest=labeling.state.members[ids].tolist()
                )
                work.add(table.to_csv())
        return work

    def close(self) -> None:
        self.save_wanted.emit()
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
        """Save all of the block's changes or none, and only then tell the views.

        A change replaces attributes and does not alter them in place, so putting the old ones back takes it back.
        """
        if self.database.in_transaction:
            yield
            return
        saved = [(owner, vars(owner).copy()) for owner in (self, self.results, *self._labelings)]
        outdated, self._events = self.database.is_outdated, []
        try:
            with self.database.transaction():
                if outdated:
                    self.move_recordings({id: recording.current() for id, recording in enumerate(self.recordings)})
                yield
        except BaseException:
            for owner, attributes in saved:
                vars(owner).update(attributes)
            raise
        events = self._events
        if None in events:
            self.restructured.emit()
        for edited in filter(None, events):
            self.edited.emit(edited)

    def record(self, edited: Edited) -> None:
        """Make its labeling the one edited last, and queue the event for the end of the transaction."""
        labeling = edited.labeling
        self._labelings = sorted(self._labelings, key=lambda other: other is labeling)
        self.database.write(
            "UPDATE labeling SET working_seconds = ?, next_cluster = ?, "
            "recency = (SELECT max(recency) + 1 FROM labeling) WHERE id = ?",
            [(labeling.working_seconds, labeling.state.next_cluster, labeling.history.labeling)],
        )
        self._events.append(edited)

    def set_run(self, run: Run) -> None:
        """A run with a new id starts with no features and no embedding."""
        with self.transaction():
            write_run(self.database, run)
            if run.id != self.run.id:
                self.database.write("DELETE FROM feature")
                self.database.write("DELETE FROM point")
                self.results = Results(self.database, run.id, len(self.all_segments))
            self.run = run
            self._events.append(None)

    def note(self, key: str, default: Any = None) -> Any:
        return self._notes.get(key, default)

    def set_note(self, key: str, value: Any) -> None:
        """Keep a small fact that JSON can hold."""
        with self.transaction():
            self.database.write("REPLACE INTO note VALUES (?, ?)", [(key, json.dumps(value))])
            self._notes = self._notes | {key: value}
            self._events.append(None)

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
            ids = np.flatnonzero(np.any([labeling.state.members["present"] for labeling in self._labelings], axis=0))
        segments = self.all_segments[ids]
        files = pd.array(self.file_names, "str")[segments.recording]
        columns = {"file": files, "onset_s": segments.onset_s, "offset_s": segments.offset_s}
        return pd.DataFrame(columns, pd.Index(ids, name="segment"))

    def add_segments(self, segments: Segments, origin: ArrayLike = FOUND) -> Array:
        """The ids of these segments. New ones are stored with their `origin`, and so are all their new recordings."""
        with self.transaction():
            known, origins = self.all_segments, np.broadcast_to(origin, len(segments))
            self.all_segments, ids = catalogue.add_segments(self.database, known, segments, origins)
            self.origins = np.append(self.origins, origins[ids >= len(known)])
            self.results.resize(len(self.all_segments))
            if len(self.recordings) > len(known.recordings):
                self._events.append(None)
        return ids

    def move_recordings(self, moved: Mapping[int, Recording]) -> None:
        """Say where recordings, by id, are now."""
        with self.transaction():
            catalogue.write_recordings(self.database, moved)
            self.all_segments, _ = catalogue.read_catalogue(self.database)
            self._events.append(None)

    # Labelings

    @property
    def labelings(self) -> list[Labeling]:
        """The one edited last comes first."""
        return self._labelings[::-1]

    @property
    def labeling_names(self) -> list[str]:
        """Oldest first."""
        return [labeling.name for labeling in sorted(self._labelings, key=lambda labeling: labeling.history.labeling)]

    def labeling(self, name: str | None = None) -> Labeling:
        """The labeling of that name, or else the one edited last."""
        for labeling in self.labelings:
            if name in (None, labeling.name):
                return labeling
        names = ", ".join(map(repr, self.labeling_names)) or "none"
        raise VocalclustError(f"{self.path.name} has no labeling{f' {name!r}' if name else ''}. It has: {names}.")

    def free_name(self, name: str) -> str:
        return first_free(name, self.labeling_names)

    def new_labeling(self, name: str, copy_of: str | None = None) -> Labeling:
        """A copy of another labeling, or a blank one with the segments of the latest run and of added recordings."""
        if copy_of is None:
            with self.building(name, MANUAL, self.run.segments if self.run.id else self.segments().index) as blank:
                return blank
        self.save_wanted.emit()
        source = self.labeling(copy_of)
        with self.building(name, source.kind, ids := source.ids(with_rejected=True)) as copy:
            copy.take_over(source, ids, ids)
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
            history = History(self.database, self.database.value("SELECT last_insert_rowid()"))
            others, labeling = self._labelings, Labeling(self, history, State(), name, kind)
            self._labelings = [*others, labeling]
            self._events.append(None)
            with labeling.edit("Start", undoable=False) as state:
                state.members[ids] = BLANK
                for other in others:  # imported columns describe the segment, whoever labels it
                    extra = other.state.members["extra"]
                    np.copyto(state.members["extra"], extra, where=state.members["present"] & (extra != ""))
                yield labeling

    def rename_labeling(self, name: str, new_name: str) -> None:
        with self.transaction():
            labeling = self.labeling(name)
            labeling.name = self._usable_name(new_name)
            self.database.write(
                "UPDATE labeling SET name = ? WHERE id = ?", [(labeling.name, labeling.history.labeling)]
            )
            self._events.append(None)

    def drop_if_untouched(self, name: str) -> None:
        """Make room for a new result of the machine's, unless that would cost anyone's work."""
        if name in self.labeling_names and (old := self.labeling(name)).is_untouched:
            with self.transaction():
                self.database.write("DELETE FROM labeling WHERE id = ?", [(old.history.labeling,)])
                self._labelings = [labeling for labeling in self._labelings if labeling is not old]
                self._events.append(None)

    def _usable_name(self, name: str) -> str:
        if not (name := name.strip()):
            raise VocalclustError("A labeling needs a name.")
        if name in self.labeling_names:
            raise VocalclustError(f"{self.path.name} has a labeling {name!r} already. Choose another name.")
        return name


def check_new_project(path: Path, overwrite: bool) -> None:
    """Fail now, not after long work, if a new project could not be put at `path`."""
    if path.exists() and not overwrite:
        raise VocalclustError(
            f"{path} already exists. Open it to go on working in it, or choose another name. "
            "--overwrite replaces it, and keeps it under another name if anyone has worked in it."
        )
    if path.exists():
        WriterLock(path).release()
    check_writable(path, overwrite)


@contextmanager
def _replacing(path: Path, overwrite: bool) -> Iterator[Path]:
    with ExitStack() as stack:
        if overwrite and path.exists():
            stack.callback(WriterLock(path).release)
        yield stack.enter_context(written_whole(path, overwrite=overwrite))
