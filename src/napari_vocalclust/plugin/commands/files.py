"""Opening recordings and projects, running the analysis, and taking labels in and out."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from platformdirs import user_documents_path
from psygnal import Signal

from napari_vocalclust.audio.finding import is_audio, open_recordings
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.common.errors import AudioError, VocalclustError, counted, first_free, listed
from napari_vocalclust.formats.annotations import UnclearError
from napari_vocalclust.formats.hints import Hints, Said
from napari_vocalclust.formats.preview import Preview, preview
from napari_vocalclust.formats.reading import Source, find_annotations, locate
from napari_vocalclust.formats.registry import is_table
from napari_vocalclust.plugin.jobs import export_patiently
from napari_vocalclust.plugin.messages import Notice
from napari_vocalclust.plugin.page import Page
from napari_vocalclust.plugin.session import Session
from napari_vocalclust.project.database import SUFFIX
from napari_vocalclust.project.project import Project
from napari_vocalclust.workflow.analysis import AUTO
from napari_vocalclust.workflow.division import GRADED_NOTE
from napari_vocalclust.workflow.extend import add_recordings
from napari_vocalclust.workflow.importing import IMPORTED, import_labeling
from napari_vocalclust.workflow.omissions import reading_notes
from napari_vocalclust.workflow.relink import search_recordings
from napari_vocalclust.workflow.rerun import recluster, resegment
from napari_vocalclust.workflow.run import RunResult, run


class FileCommands:
    folder_wanted = Signal()
    """The user has taken up the offer to find moved audio."""
    export_wanted = Signal()
    columns_wanted = Signal(Preview, str, bool, object)
    """A table's first rows, what is unclear, whether any recording is slowed, and what reads it by the answer."""

    def __init__(self, session: Session, page: Page, show_project: Callable[[Project], None]) -> None:
        self._session, self._messages, self._show_project = session, session.messages, show_project
        self._page = page
        self.output = Path()
        """Where Run will put the new project."""
        self.opened_with: tuple[int | None, float | None] = None, None
        """The channel and the time expansion that the open recordings were asked for."""
        self.hints = Hints()
        """What the user has said about the annotations."""
        self.annotations: list[Path] = []
        """Segments for Run to use, in place of a segmenter's."""

    # Opening

    @property
    def chosen(self) -> tuple[int | None, float | None]:
        """The channel and the time expansion in the form."""
        return self._session.options["channel"], self._session.options["time_expansion"]

    def open(self, path: Path) -> None:
        """A project, a folder, a recording or an annotation file."""
        if path.suffix.lower() == SUFFIX:
            self._show_project(Project.open(path))
        elif path.is_dir() or is_audio(path):
            self.open_audio([path])
        else:
            self.import_labels([path])

    def drop(self, path: Path) -> None:
        """Like `open`, but audio joins what is open."""
        (self.dropped_audio if path.is_dir() or is_audio(path) else self.open)(path)

    def open_audio(self, audio: list[Path], annotations: Sequence[Path] = ()) -> None:
        self.opened_with = channel, expansion = self.chosen
        then = partial(self._take_audio, audio, annotations)
        if len(audio) == 1 and audio[0].is_file():
            then(open_recordings(audio, channel, expansion=expansion))
        else:
            self._session.jobs.cancel()
            self._session.jobs.run(
                "Checking recordings", open_recordings, audio, channel, expansion=expansion, then=then
            )

    def dropped_audio(self, path: Path) -> None:
        session = self._session
        known = [recording.path.resolve() for recording in session.recordings]
        if path.resolve() in known:
            self._page.open(known.index(path.resolve()))
        elif session.has_project:
            action = partial(self.add_recordings, [path])
            self._messages.post("dropped", Notice(f"Add {path.name} to the open project?", "Add it", action))
        elif path.is_file():
            self.opened_with = self.chosen
            recordings = list(dict.fromkeys([*session.recordings, Recording.open(path, *self.chosen)]))
            self._take_audio(list(dict.fromkeys([*session.audio, path])), (), (recordings, []))
        else:
            self.open_audio([path])

    def dropped_annotations(self, path: Path, audio: list[Path]) -> None:
        if self._session.has_project or (self._session.audio and not audio):
            self.import_labels([path])
        elif audio:
            self.open_audio(audio, [path])

    def look_around(self) -> None:
        """Tell the user where a project's edits go, and whether its audio has moved."""
        project = self._session.project
        if not self._session.read_only:
            self._messages.say(f"Every edit is saved at once, in {project.path}")
        if missing := [recording.path.name for recording in project.recordings if not recording.path.is_file()]:
            self.offer_search(f"{counted(len(missing), 'recording')} not found: {listed(missing, 2)}.")

    def offer_search(self, problem: str) -> None:
        notice = Notice(f"{problem} The labels are intact.", "Find audio…", self.folder_wanted.emit)
        self._messages.post("audio", notice)

    def find_audio(self, folder: Path) -> None:
        project = self._session.project
        self._session.jobs.run(
            "Looking for recordings", search_recordings, project.path, project.recordings, folder, then=self._relink
        )

    def _relink(self, found: dict[int, Recording]) -> None:
        if not found:
            raise VocalclustError("None of the lost recordings is in that folder. They are known by their contents.")
        self._session.project.move_recordings(found)
        self._messages.dismiss("audio")
        self.look_around()
        self._messages.say(f"Found {counted(len(found), 'recording')}.")

    def _take_audio(
        self, audio: list[Path], annotations: Sequence[Path], opened: tuple[list[Recording], list[AudioError]]
    ) -> None:
        recordings, skipped = opened
        folder = Path(
            os.path.commonpath([path if path.is_dir() else path.parent for path in map(Path.absolute, audio)])
        )
        name = audio[0].stem if len(audio) == 1 and audio[0].is_file() else folder.name or "recordings"
        home = folder if os.access(folder, os.W_OK) else user_documents_path()
        self.output = home / (first_free(name, {path.stem for path in home.glob(f"*{SUFFIX}")}) + SUFFIX)
        self.annotations = list(annotations)
        self.hints = self.hints if annotations else Hints()
        self._session.open_recordings(audio, recordings)
        self._messages.say(f"{counted(len(recordings), 'recording')}. Press Run.")
        self._report(reading_notes(recordings, skipped))
        if earlier := sorted(
            {*folder.glob(f"[!.]*{SUFFIX}"), *filter(Path.exists, [home / f"{name}{SUFFIX}"])}, key=os.path.getmtime
        ):
            text = f"There is a project already: {earlier[-1].name}."
            self._messages.post("project", Notice(text, "Open it", partial(self.open, earlier[-1])))
        if not annotations:
            self._offer_annotations("Use their segments and labels")

    def _offer_annotations(self, button: str) -> None:
        if found := find_annotations(self._session.recordings):
            text = f"Annotations found: {listed((path.name for path in found), 2)}."
            self._messages.post("annotations", Notice(text, button, partial(self.import_labels, found)))

    # Running

    def run(self) -> None:
        """Segment and cluster: into a new project, or into a new labeling of the open one."""
        session = self._session
        if session.has_project:
            self._rerun("Finding segments", resegment, session.settings)
            return
        if not session.audio:
            raise VocalclustError("There are no recordings yet. Open a folder first.")
        self._refuse_if_busy()
        options = session.settings.as_options() | {
            "segments": _source(self.annotations),
            "encoding": self.hints.encoding,
            "columns": self.hints.said,
        }
        session.jobs.run("Starting", run, session.audio, self.output, then=self._ran, **options)

    def cluster(self) -> None:
        if self._session.has_project:
            self._rerun("Describing segments", recluster, self._session.settings)
        else:
            self.run()

    def learn(self) -> None:
        if not self._session.labeling.checked_recordings():
            raise VocalclustError("Correct the rectangles in a few recordings first, and mark each as Checked (F).")
        self._session.set_options(segmenter="learned")
        self.run()

    def add_recordings(self, audio: list[Path]) -> None:
        self._rerun("Checking recordings", add_recordings, audio)

    def _ran(self, result: RunResult) -> None:
        given = bool(self.annotations)
        self.open(result.path)
        summary = str(result)
        if given and (imported := self._session.project.labeling(IMPORTED)).clusters:
            self._session.use(imported)
            summary = f"These are your labels; the machine's are the labeling {AUTO!r}."
        self._messages.say(f"{summary} Every edit is saved at once, in {result.path}")
        self._report([note for note in result.notes if note != GRADED_NOTE])  # the Proofread step says that
        if not given:
            self._offer_annotations("Import")

    def _rerun(self, title: str, job: Callable[..., Any], what: object) -> None:
        session = self._session
        session.project.database.claim()  # fails now, and not after the work, in a read-only window
        self._refuse_if_busy()
        session.save_wanted.emit()
        then = self._added if job is add_recordings else self._stored
        session.jobs.run(title, job, session.project.path, session.labeling.name, what, then=then)

    def _stored(self, result: Any) -> None:
        session, before = self._session, self._session.labeling.name
        session.store(result)
        labeling = session.labeling
        kept = f" Your work is kept in {before!r}." * (
            labeling.name != before and before in session.project.labeling_names
        )
        counts = f"{counted(len(labeling.ids()))} in {counted(len(labeling.clusters), 'cluster')}"
        self._messages.say(f"{labeling.name!r} has {counts}.{kept}")
        self._report(getattr(result, "notes", []))

    def _added(self, result: Any) -> None:
        self._stored(result)
        if (new := self._session.scopes.get("new")) is not None:
            text = f"{counted(len(new), 'recording')} added. Your earlier work stands."
            self._messages.post("new", Notice(text, "Limit to the new ones", partial(self._session.limit_to, "new")))

    def _refuse_if_busy(self) -> None:
        if self._session.jobs.is_queued(run, resegment, recluster, add_recordings):
            raise VocalclustError("A run is under way. Wait for it, or cancel it.")

    # Labels in and out

    def import_labels(self, files: list[Path]) -> None:
        self._messages.with_encoding(partial(self._import_or_ask, files))

    def _import_or_ask(self, files: list[Path], encoding: str | None) -> None:
        try:
            self._import(files, encoding, {})
        except UnclearError as error:
            if not self._ask_columns(files, error.path, Hints(encoding=encoding), str(error)):
                raise

    def _ask_columns(self, files: list[Path], table: Path, hints: Hints, problem: str = "") -> bool:
        is_slowed = any(recording.expansion != 1 for recording in self._session.recordings)
        if shown := preview(table, hints):
            self.columns_wanted.emit(shown, problem, is_slowed, partial(self._import, files, hints.encoding))
        return shown is not None

    def _import(self, files: list[Path], encoding: str | None, said: Said) -> None:
        session, names, source = self._session, listed(path.name for path in files), _source(files) or files
        if session.has_project:
            project, name = session.project, None
            if len(files) == 1 and files[0].suffix.lower() != SUFFIX:
                name = project.free_name(files[0].stem.strip() or IMPORTED)
            read = partial(import_labeling, project, source, name, encoding=encoding, columns=said)
            session.save_wanted.emit()
            with project.transaction():
                imported = session.jobs.wait_for("Importing", lambda progress: read(progress=progress))
            if imported.names:
                session.use(session.project.labeling(imported.names[-1]))
            self._messages.say(str(imported))
            self._report(imported.notes)
            unlabelled = imported.unlabelled
        elif session.audio:  # read now, so that a problem does not wait for Run
            find = partial(locate, source, session.recordings, encoding=encoding, columns=said)
            unlabelled = session.jobs.wait_for("Reading annotations", lambda _: find(), can_cancel=False).unlabelled
            self.annotations, self.hints = files, Hints(said, encoding)
            session.options_changed.emit()
            self._messages.say(f"Run will use the segments in {names}.")
        else:
            raise VocalclustError(f"Open the recordings that belong to {names} first.")
        self._messages.dismiss("columns")
        for table in filter(is_table, unlabelled[:1]):
            ask = partial(self._ask_columns, files, table, Hints(said, encoding))
            self._messages.post("columns", Notice(f"No labels were read from {table.name}.", "Choose columns…", ask))

    def export(self, output: Path, format: str | None, overwrite: bool) -> None:
        exported = export_patiently(self._session.labeling, output, format, overwrite)
        self._messages.say(" ".join([str(exported), *exported.notes]))

    def _report(self, notes: list[str]) -> None:
        if notes:
            self._messages.post("notes", Notice("\n".join(notes)))
        else:
            self._messages.dismiss("notes")


def _source(files: list[Path]) -> Source | None:
    """One path may be a folder or a project; several are annotation files."""
    return files if len(files) > 1 else next(iter(files), None)
