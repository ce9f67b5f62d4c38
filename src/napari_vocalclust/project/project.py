"""One `.vocalclust` file: the single source of truth for every view."""

import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.common.arrays import NO_IDS, Array
from napari_vocalclust.common.errors import VocalclustError, counted, first_free
from napari_vocalclust.common.files import check_writable, written_whole
from napari_vocalclust.project.database import Database, WriterLock
from napari_vocalclust.project.dataset import Dataset
from napari_vocalclust.project.history import History
from napari_vocalclust.project.labeling import MANUAL, Labeling
from napari_vocalclust.project.state import BLANK, State

VIEW_NOTE = "spectrogram"
"""The note that keeps how the window draws spectrograms. It is nobody's work."""


class Project(Dataset):
    """Recordings, their segments and embedding, and any number of labelings, as the file held them when it was opened.

    Changes are written through at once. Another program's changes show when the project is opened again.

    Args:
        path: The file. `Project.open` also takes it as text.
    """

    def __init__(self, path: Path) -> None:
        database = Database(path)
        try:
            with database.opening():
                super().__init__(database)
                self._labelings = list(self._read_labelings())
        except BaseException:
            database.close()
            raise

    def _read_labelings(self) -> Iterator[Labeling]:
        steps = "SELECT count(*) - total(undone), count(*) FROM edit WHERE labeling = ?"
        for id, name, began, seconds, recency, next_cluster in self.database.rows("SELECT * FROM labeling ORDER BY id"):
            [(done, length)] = self.database.rows(steps, id)
            history = History(self.database, id, int(done), length)
            state = history.read_state(len(self.all_segments), next_cluster)
            yield Labeling(self, history, state, name, began, seconds, recency)

    def __repr__(self) -> str:
        return f"<Project {self.path.name!r}: {counted(len(self.recordings), 'recording')}, {self.labeling_names}>"

    @classmethod
    def open(cls, path: Path | str) -> Self:
        """Open the project at `path`. Use it in `with`, or call `close`."""
        return cls(Path(path).absolute())

    @classmethod
    @contextmanager
    def creating(cls, path: Path | str, *, overwrite: bool = False) -> Iterator[Self]:
        """An empty project to fill. It appears, whole, when the block ends; then see its `set_aside`.

        Args:
            path: Where it appears.
            overwrite: Whether to replace what is there.
        """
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

        Args:
            path: The new `.vocalclust` file.
            overwrite: Whether to replace what is there.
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
        work: set[object] = {json.dumps(note) for note in self._notes.items() if note[0] != VIEW_NOTE}
        for labeling in self._labelings:
            work.update(labeling.history.steps())
            if not (labeling.history.length or labeling.is_untouched):
                ids = labeling.ids(with_rejected=True)
                table = self.segments(ids).assign(
                    label=labeling.names_of(ids), rest=labeling._state.members[ids].tolist()
                )
                work.add(table.to_csv())
        return work

    def close(self) -> None:
        """Let go of the file, so that another program may write to it."""
        self.save_wanted.emit()
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _owners(self) -> list[object]:
        return [*super()._owners(), *self._labelings]

    def segments(self, ids: Array | None = None) -> pd.DataFrame:
        """A table of `file`, `onset_s` and `offset_s` by segment id.

        Args:
            ids: Which segments; by default those of all the labelings.
        """
        held = (np.r_[one.ids(with_rejected=True), np.fromiter(one.proposals, int)] for one in self._labelings)
        return self.times(np.unique(np.concatenate([NO_IDS, *held])) if ids is None else ids)

    # Labelings

    @property
    def labelings(self) -> list[Labeling]:
        """The one edited last comes first."""
        return sorted(self._labelings, key=lambda labeling: (-labeling.recency, -labeling.id))

    @property
    def labeling_names(self) -> list[str]:
        """Oldest first."""
        return [labeling.name for labeling in self._labelings]

    def labeling(self, name: str | None = None) -> Labeling:
        """The labeling called `name`, or else the one edited last."""
        for labeling in self.labelings:
            if name in (None, labeling.name):
                return labeling
        names = ", ".join(map(repr, self.labeling_names)) or "none"
        raise VocalclustError(f"{self.path.name} has no labeling{f' {name!r}' if name else ''}. It has: {names}.")

    def free_name(self, name: str) -> str:
        """`name`, with a number after it if a labeling is called that."""
        return first_free(name, self.labeling_names)

    def new_labeling(self, name: str, copy_of: str | None = None) -> Labeling:
        """A copy of another labeling, or a blank one with the segments of the latest run and of added recordings.

        Args:
            name: What to call it.
            copy_of: The name of the labeling to copy.
        """
        if copy_of is None:
            with self.building(name, MANUAL, self.run.segments if self.run.id else self.segments().index) as blank:
                return blank
        self.save_wanted.emit()
        source = self.labeling(copy_of)
        with self.building(name, source.kind_of_copy, ids := source.ids(with_rejected=True)) as copy:
            copy.take_over(source, ids, ids)
        return copy

    @contextmanager
    def building(self, name: str, kind: str, ids: Array) -> Iterator[Labeling]:
        """A new labeling. What the block does to it is its start, which undo cannot pass.

        Args:
            name: What to call it.
            kind: How it begins: one of `KINDS`, or `EDITED`.
            ids: Its segments.
        """
        with self.transaction():
            name = self._usable_name(name)
            insert = (
                "INSERT INTO labeling (name, kind, recency) SELECT ?, ?, coalesce(max(recency), 0) + 1 FROM labeling"
            )
            self.database.write(insert, [(name, kind)])
            history = History(self.database, self.database.value("SELECT last_insert_rowid()"))
            others, labeling = self._labelings, Labeling(self, history, State(), name, kind)
            labeling.recency = self.database.value("SELECT max(recency) FROM labeling")
            self._labelings = [*others, labeling]
            self.announce()
            with labeling.edit("Start", undoable=False):
                state = labeling._state
                state.members[ids] = BLANK
                for other in others:  # imported columns describe the segment, whoever labels it
                    extra = other._state.members["extra"]
                    np.copyto(state.members["extra"], extra, where=state.members["present"] & (extra != ""))
                yield labeling

    def bring(self, source: Labeling, places: Array, name: str, unless_here: bool) -> tuple[Labeling, bool]:
        """Add another project's labeling, and say whether it is new here.

        Args:
            source: That labeling.
            places: The id here of each of that project's recordings, or -1.
            name: What to call it.
            unless_here: Return its twin instead, if this project has one.
        """
        other = source.project

        def translated(ids: Array) -> tuple[Array, Array]:
            ids = ids[places[other.all_segments.recording[ids]] >= 0]
            segments = other.all_segments[ids]
            here = replace(segments, recordings=self.recordings, recording=places[segments.recording])
            return ids, self.add_segments(here, other.origins[ids])

        (theirs, ids), (_, removed) = translated(source.ids(with_rejected=True)), translated(source.removed_ids())
        state = replace(source._state.copy(), members=State().members)
        state.resize(len(self.all_segments))
        state.members[ids] = source._state.members[theirs]
        state.set_marked("removed", removed)
        state.set_marked("checked", (places[id] for id in source.checked_recordings() if places[id] >= 0))
        state.set_marked("new", (places[id] for id in source.new_recordings() if places[id] >= 0))
        if not _same_ids(self.all_segments, other.all_segments, places):  # an audit names segments that are gone, too
            state.set_marked("audit", [])
        for twin in self._labelings if unless_here else ():
            held = twin._state
            if (held.clusters, held.marks) == (state.clusters, state.marks) and not len(
                held.members.unlike(state.members)
            ):
                return twin, False
        with self.building(name, source.kind_of_copy, ids) as new:
            new._current, new.working_seconds = state, source.working_seconds
        return new, True

    def rename_labeling(self, name: str, new_name: str) -> None:
        """Call the labeling `name` by `new_name`."""
        with self.transaction():
            labeling = self.labeling(name)
            labeling.name = self._usable_name(new_name)
            self.database.write("UPDATE labeling SET name = ? WHERE id = ?", [(labeling.name, labeling.id)])
            self.announce()

    def drop_if_untouched(self, name: str) -> None:
        """Free `name` for a new result of the machine's, unless that would cost anyone's work."""
        if name in self.labeling_names and (old := self.labeling(name)).is_untouched:
            with self.transaction():
                self.database.write("DELETE FROM labeling WHERE id = ?", [(old.id,)])
                self._labelings = [labeling for labeling in self._labelings if labeling is not old]
                self.announce()

    def _usable_name(self, name: str) -> str:
        if not (name := name.strip()):
            raise VocalclustError("A labeling needs a name.")
        if name in self.labeling_names:
            raise VocalclustError(f"{self.path.name} has a labeling {name!r} already. Choose another name.")
        return name


def _same_ids(ours: Segments, theirs: Segments, places: Array) -> bool:
    """Whether each of their recordings and segments has the same id here."""
    columns = zip(*((side.recording, side.start, side.stop) for side in (ours, theirs)), strict=True)
    same = (np.array_equal(here[: len(there)], there) for here, there in columns)
    return np.array_equal(places, np.arange(len(places))) and all(same)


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
