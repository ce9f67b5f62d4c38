"""What is open, and bringing in more."""

from pathlib import Path

from qtpy.QtWidgets import QFileDialog

from napari_vocalclust.formats.registry import READ_SUFFIXES
from napari_vocalclust.plugin.state.messages import spoken_time
from napari_vocalclust.plugin.steps.base import Step
from napari_vocalclust.plugin.steps.form import Form
from napari_vocalclust.plugin.views.text import breakable
from napari_vocalclust.project.database import SUFFIX
from napari_vocalclust.project.settings import AudioSettings
from napari_vocalclust.wording import counted, listed

WELCOME = (
    "Open a folder of recordings, then press Run: the vocalizations are found and sorted into clusters, "
    "which you then correct.\n\nYou can also drop a folder, a recording, a project or an annotation file here."
)


class RecordingsStep(Step):
    def build(self) -> None:
        files = self.bench.files
        self.summary = self.add_text()
        self.demo = self.add_button("Try a synthetic bird", files.open_demo, "Made on this computer; needs no network")
        self.save_as = self.add_button("Put the project elsewhere…", self._choose_output)
        self.more = self.add_button(
            "Add recordings…", self._add, "Segment and label more; the embedding stays as it is"
        )
        self.labels = self.add_button(
            "Import annotations…", self._import, "Another tool's file, or a colleague's project"
        )
        self.find = self.add_button("Find audio…", files.folder_wanted.emit, "If the recordings have moved")
        self.form = Form(self.session, AudioSettings.options())
        self.add(self.form)
        self.session.options_changed.connect(self._follow_channel)

    def refresh(self) -> None:
        session, files = self.session, self.bench.files
        seconds = sum(recording.duration for recording in session.recordings)
        lines = [f"{counted(len(session.recordings), 'recording')}, {spoken_time(seconds)} in all."]
        if session.has_project:
            lines.append(f"Every edit is saved at once, in {session.project.path}")
        else:
            lines += (
                [f"Run will use the segments in {listed(path.name for path in files.annotations)}."]
                if files.annotations
                else []
            )
            lines.append(f"The project will be {files.output}")
        self.summary.setText(breakable("\n\n".join(lines)) if session.recordings else WELCOME)
        self.demo.visible, self.save_as.visible = not session.recordings, bool(session.audio)
        self.more.visible = self.find.visible = session.has_project
        self.labels.visible, self.form.visible = bool(session.recordings), not session.has_project

    def _follow_channel(self) -> None:
        session = self.session
        if session.audio and self.bench.files.channel != session.options["channel"]:
            self.bench.do("files.open_audio", session.audio, self.bench.files.annotations)

    def _choose_output(self) -> None:
        options, files = QFileDialog.Option.DontConfirmOverwrite, self.bench.files  # Run never overwrites
        if path := QFileDialog.getSaveFileName(self.native, "The new project", str(files.output), options=options)[0]:
            files.output = Path(path.removesuffix(SUFFIX) + SUFFIX)
            self.refresh()

    def _add(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self.native, "Add the new recordings in a folder"):
            self.bench.files.add_recordings([Path(folder)])

    def _import(self) -> None:
        patterns = " ".join(f"*{suffix}" for suffix in (*READ_SUFFIXES, SUFFIX))
        paths, _ = QFileDialog.getOpenFileNames(
            self.native, "Import", filter=f"Annotations ({patterns});;All files (*)"
        )
        if paths:
            self.bench.files.import_labels([Path(path) for path in paths])
