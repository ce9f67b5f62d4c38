"""The panel's steps in the order of the work. Compare has a file of its own."""

import math
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
from magicgui.widgets import CheckBox, ComboBox, Container, Label, Slider
from qtpy.QtCore import QSignalBlocker, QTimer
from qtpy.QtWidgets import QDoubleSpinBox, QFileDialog, QLabel, QMessageBox, QSizePolicy

from napari_vocalclust.common.errors import VocalclustError, counted, listed
from napari_vocalclust.formats.registry import FORMATS, READ_SUFFIXES
from napari_vocalclust.plugin.advice import AUDIT, STAGES, next_action
from napari_vocalclust.plugin.messages import spoken_time
from napari_vocalclust.plugin.review_modes import verdict
from napari_vocalclust.plugin.widgets.controls import POLL_MS, PROMINENT, ask_output, breakable, menu_button, row
from napari_vocalclust.plugin.widgets.step import FIELD_PX, Form, Step
from napari_vocalclust.plugin.widgets.voice import VoiceLine
from napari_vocalclust.project.database import SUFFIX
from napari_vocalclust.project.dataset import MOST_SEGMENTS
from napari_vocalclust.segmentation.segment import Preview, preview
from napari_vocalclust.settings import (
    PRESETS,
    AudioSettings,
    ClusterSettings,
    FeatureSettings,
    RunSettings,
    SegmentSettings,
)
from napari_vocalclust.workflow.regroup import cluster_count_range, set_cluster_count
from napari_vocalclust.workflow.run import demo_project

WELCOME = (
    "Open a folder of recordings, then press Run: the vocalizations are found and sorted into clusters, "
    "which you then correct.\n\nYou can also drop a folder, a recording, a project or an annotation file here."
)

BOUNDS = (0.005, 0.01, 0.02, 0.05)

RADII = (1.0, 200.0)
STEPS = 200
"""Both sliders are logarithmic, with this many steps."""


class RecordingsStep(Step):
    def build(self) -> None:
        files = self.controller.files
        self.summary = self.add_text()
        self.voice = VoiceLine(self.session)
        self.add(self.voice)
        self.demo = self.add_button("Try a synthetic bird", self._open_demo, "Made on this computer; needs no network")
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
        self.session.options_changed.connect(self._follow_audio_settings)

    def refresh(self) -> None:
        session, files = self.session, self.controller.files
        seconds = sum(recording.duration for recording in session.recordings)
        lines = [f"{counted(len(session.recordings), 'recording')}, {spoken_time(seconds)} in all."]
        if session.has_project:
            lines.append(f"Every edit is saved at once, in {session.project.path}")
        else:
            if files.annotations:
                lines.append(f"Run will use the segments in {listed(path.name for path in files.annotations)}.")
            lines.append(f"The project will be {files.output}")
        self.summary.setText(breakable("\n\n".join(lines)) if session.recordings else WELCOME)
        self.demo.visible, self.save_as.visible = not session.recordings, bool(session.audio)
        self.voice.visible = bool(session.recordings) and (session.has_project or not files.annotations)
        self.more.visible = self.find.visible = session.has_project
        self.labels.visible, self.form.visible = bool(session.recordings), not session.has_project

    def _open_demo(self) -> None:
        self.session.jobs.run("Making a synthetic bird", demo_project, then=self.controller.files.open)

    def _follow_audio_settings(self) -> None:
        session = self.session
        if session.audio and self.controller.files.opened_with != self.controller.files.chosen:
            self.controller.do(self.controller.files.open_audio, session.audio, self.controller.files.annotations)

    def _choose_output(self) -> None:
        options, files = QFileDialog.Option.DontConfirmOverwrite, self.controller.files  # Run never overwrites
        if path := QFileDialog.getSaveFileName(self.native, "The new project", str(files.output), options=options)[0]:
            files.output = Path(path.removesuffix(SUFFIX) + SUFFIX)
            self.refresh()

    def _add(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self.native, "Add the new recordings in a folder"):
            self.controller.files.add_recordings([Path(folder)])

    def _import(self) -> None:
        patterns = " ".join(f"*{suffix}" for suffix in (*READ_SUFFIXES, SUFFIX))
        paths, _ = QFileDialog.getOpenFileNames(
            self.native, "Import", filter=f"Annotations ({patterns});;All files (*)"
        )
        if paths:
            self.controller.files.import_labels([Path(path) for path in paths])


class SegmentStep(Step):
    def build(self) -> None:
        self.form = Form(self.session, SegmentSettings.options(), unfolded=("segmenter", "threshold_offset_db"))
        self.add(self.form)
        self.live = CheckBox(text="Show envelope and threshold", value=not self.session.has_project)
        self.live.tooltip = (
            "White: loudness. Green: a segment lasts while above it. Cyan: it must reach this. Blue: the result"
        )
        self.live.changed.connect(self.refresh)
        self.add(self.live)
        self.run = self.add_button("Run", self.controller.files.run, "The result is a new labeling; your work is kept")
        self.advice = self.add_text()
        self.add_commands(self.controller.segments.toggle_editing, self.controller.segments.toggle_checked)
        self.learn = self.add_button(
            "Learn from the checked recordings", self.controller.files.learn, "And segment the rest"
        )
        # The first preview reads a sample of all the recordings, which must not hold up the window.
        self._thread = ThreadPoolExecutor(1)
        self._future: Future[Preview] | None = None
        self._asked: tuple | None = None
        self._timer = QTimer(self.native, interval=POLL_MS)
        self._timer.timeout.connect(self._follow_page)
        self.session.opened.connect(self._end_preview)

    def refresh(self) -> None:
        session = self.session
        self.run.text = "Segment and cluster again" if session.has_project else "Run"
        self.learn.enabled = session.has_project
        checked = session.labeling.checked_recordings() if session.has_project else []
        done = np.isin(session.project.all_segments.recording[session.labeling.ids()], checked).sum() if checked else 0
        self.advice.setText(
            "\nTo teach the segmenter, correct the rectangles in a few recordings and mark each as checked. "
            f"About 100 segments are enough; so far {done:,}, in {counted(len(checked), 'recording')}."
        )
        self.live.enabled = session.options["segmenter"] == "amplitude"
        if self.live.value and self.live.enabled and session.recordings and self.native.isVisible():
            self._timer.start()
        else:
            self.on_hidden()

    def on_hidden(self) -> None:
        self._timer.stop()
        self._asked = self._future = None
        self._show(None)

    def _end_preview(self) -> None:
        self.live.value = not self.session.has_project

    def _follow_page(self) -> None:
        page, session = self.controller.page, self.session
        try:
            if self._future is not None and self._future.done():
                future, self._future = self._future, None
                self._show(future.result() if self._asked and self._asked[1] == page.recording else None)
            wanted = (session.recordings, page.recording, page.start, page.stop, session.settings.segmenting)
            if self._future is None and wanted != self._asked:
                self._asked, self._future = wanted, self._thread.submit(preview, *wanted)
        except VocalclustError as error:
            self.on_hidden()
            session.messages.say(str(error), is_error=True)

    def _show(self, result: Preview | None) -> None:
        if result is not self.controller.spectrogram.preview:
            self.controller.spectrogram.preview = result
            self.controller.page.turned.emit()


class ClusterStep(Step):
    def build(self) -> None:
        self.advice = self.add_text()
        self.count = Slider(
            min=1, max=2, tracking=False, readout=False, tooltip="The number of clusters. Your own labels stay"
        )
        self.count.changed.connect(self._recut)
        self.slider = Container(
            widgets=[Label(value="Fewer"), self.count, Label(value="more")], layout="horizontal", labels=False
        )
        self.slider.margins = (0, 0, 0, 0)
        self.add(self.slider)
        self.form = Form(self.session, [*FeatureSettings.options(), *ClusterSettings.options()])
        self.add(self.form)
        self.add_button("Use the paper's recipe", lambda: self._load(**PRESETS["paper"]), "Slow, and needs a download")
        self.add_button("Use the defaults", self._load)
        self.run = self.add_button(
            "Run", self.controller.files.cluster, "The result is a new labeling; your work is kept"
        )

    def refresh(self) -> None:
        session = self.session
        self.run.text = "Cluster again" if session.has_project else "Run"
        limits = cluster_count_range(session.project) if session.has_project else None
        self.slider.visible = limits is not None
        self.advice.setText("")
        if limits is not None:
            count = counted(len(session.labeling.clusters), "cluster")
            self.advice.setText(f"{count}. Too many, or too few? The slider keeps your labels, merges and names.")
            with self.count.changed.blocked():
                self.count.min, self.count.max = limits
                self.count.value = min(max(session.labeling.cut, limits[0]), limits[1])

    def _recut(self, count: int) -> None:
        self.controller.do(set_cluster_count, self.session.labeling, count)

    def _load(self, **preset: str) -> None:
        options = RunSettings.from_options(**preset).as_options()
        self.session.set_options(**{name: options[name] for name in self.form.fields})


class BlobStep(Step):
    def build(self) -> None:
        self.add_text(
            "A blob is a region with more than θ points within the radius r of every place in it. "
            "Click inside one to see it, and accept it: its points then leave the density."
        )
        self.radius_field = self._add_field("Radius r", 1, RADII, self.controller.blobs.set_radius)
        self.radius = self._add_slider("The radius of each point's disk; the embedding is 1,000 wide")
        self.threshold_field = self._add_field("Threshold θ", 0, (0, MOST_SEGMENTS), self._type_threshold)
        self.threshold = self._add_slider("How many disks must overlap")
        self.radius.changed.connect(self._set_radius)
        self.threshold.changed.connect(self._set_threshold)
        self.add_button("Find stable settings", self.controller.blobs.tune, "Where the blobs change least with r and θ")
        self.add_commands(self.controller.blobs.accept, self.controller.blobs.grow)
        self.add_commands(self.controller.blobs.accept_all)
        self._highest = 1
        self._sliding: Slider | None = None
        self.controller.blobs.changed.connect(self._show_settings)

    def refresh(self) -> None:
        self.enabled = self.session.has_project
        if self.session.has_project and self.native.isVisible() and not self.controller.blobs.is_shown:
            self.controller.blobs.show()

    def on_hidden(self) -> None:
        self.controller.blobs.hide()

    def _add_field(
        self, name: str, decimals: int, limits: tuple[float, float], take: Callable[[float], object]
    ) -> QDoubleSpinBox:
        field = QDoubleSpinBox(decimals=decimals, minimum=limits[0], maximum=limits[1], keyboardTracking=False)
        field.setFixedWidth(FIELD_PX)
        field.valueChanged.connect(lambda value: self.controller.do(take, value))
        field.editingFinished.connect(field.clearFocus)  # the keys go back to the commands
        self.add(row(label := QLabel(name), field, stretch=label))
        return field

    def _type_threshold(self, value: float) -> None:
        self.controller.blobs.set_threshold(int(value))

    def _add_slider(self, help: str) -> Slider:
        self.add(slider := Slider(min=0, max=STEPS, readout=False, tooltip=help))
        return slider

    def _set_radius(self, step: int) -> None:
        self._sliding = self.radius
        self.controller.blobs.set_radius(RADII[0] * (RADII[1] / RADII[0]) ** (step / STEPS))

    def _set_threshold(self, step: int) -> None:
        self._sliding = self.threshold
        self.controller.blobs.set_threshold(round((self._highest + 1) ** (step / STEPS)) - 1)

    def _show_settings(self) -> None:
        blobs = self.controller.blobs
        self._highest = max(blobs.highest, blobs.threshold)
        for field, value in ((self.radius_field, blobs.radius), (self.threshold_field, blobs.threshold)):
            with QSignalBlocker(field):
                field.setValue(value)
        with self.radius.changed.blocked(), self.threshold.changed.blocked():
            if self._sliding is not self.radius:
                share = math.log(blobs.radius / RADII[0], RADII[1] / RADII[0])
                self.radius.value = round(STEPS * min(max(share, 0), 1))
            if self._sliding is not self.threshold:
                self.threshold.value = round(STEPS * math.log(blobs.threshold + 1, self._highest + 1))
        self._sliding = None


class LabelStep(Step):
    def build(self) -> None:
        self.add_text(
            "The guide shows the segment whose answer teaches most, and guesses all the others. Answer with Y for "
            "its guess, a cluster's key, N for a new cluster or X for noise; or cut, join or resize the segment. "
            "Stop when few are in doubt; the guesses are kept."
        )
        self.add_commands(self.controller.review.guide, self.controller.review.sort)
        self.add_button("Start from no labels…", self.controller.labels.blank_labeling, "In a new, blank labeling")
        self.unassigned = self.add_text()
        self.method = ComboBox(choices=[("Best classifier", "best"), ("The paper's: 5 nearest neighbours", "paper")])
        self.add(self.method)
        self.extend_labels = self.add_button("Extend labels", lambda: self.controller.labels.extend(self.method.value))

    def refresh(self) -> None:
        count = len(self.session.labeling.ids_in("")) if self.session.has_project else 0
        self.unassigned.setText(
            f"\nExtending gives the unassigned segments ({count:,} now) the label of those they resemble, "
            "and tags sounds that resemble none as unfamiliar."
        )


class ProofreadStep(Step):
    """One next action. The other routes are in a menu."""

    def build(self) -> None:
        controller, review = self.controller, self.controller.review
        self.stages, self.advice = self.add_text(), self.add_text()
        self.stages.setStyleSheet("font-weight: bold")
        self.next = self.add_button("", lambda: next_action(controller).command())
        self.next.native.setStyleSheet(PROMINENT)
        self.figure = self.add_text()
        self.bound = ComboBox(choices=[(f"Audit until errors are under {b * 100:g} %", b) for b in BOUNDS])
        self.bound.value, self.bound.min_width = review.bound, FIELD_PX
        self.bound.changed.connect(review.set_bound)
        self.add(self.bound)
        clusters = controller.clusters
        menu = self.actions.menu(
            self.native,
            (review.guide, clusters.proofread, review.suspects, review.audit, review.restart_audit),
            (review.review_merges, review.sort, controller.bouts.toggle, review.next_segment),
            (clusters.previous, clusters.next),
        )
        self.others = menu_button("Other ways", menu)
        self.others.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.add(self.others)
        review.changed.connect(self._refresh_if_shown)

    def refresh(self) -> None:
        if not self.session.has_project:
            return
        advice, audit = next_action(self.controller), self.controller.review.audit_of_limit()
        place = STAGES.index(advice.stage) if advice.stage else len(STAGES)
        self.stages.setText(f"{place + 1} of {len(STAGES)}: {advice.stage}" if advice.stage else "Audited")
        self.advice.setText(advice.text)
        self.next.text = advice.button
        self.figure.setText(verdict(audit) if audit.is_started else "")
        self.figure.parentWidget().setVisible(audit.is_started)
        self.bound.visible = advice.stage in (AUDIT, "")


class ExportStep(Step):
    def build(self) -> None:
        self.summary = self.add_text()
        self.format = ComboBox(choices=[(format.description, name) for name, format in FORMATS.items()])
        self.format.min_width = 100
        self.add(self.format)
        self.export = self.add_button("Export…", self._export, "File > Save does this too, without the measurements")
        self.add_text("\nEvery edit is in the project already. A copy has all its labelings and their histories.")
        self.copy = self.add_button("Save a copy of the project…", lambda: self._to_file(None, f" copy{SUFFIX}"))

    def refresh(self) -> None:
        if self.session.has_project:
            labeling = self.session.labeling
            count = len(labeling.ids_in(""))
            unassigned = f"{counted(count)} of {len(labeling.ids()):,} still unassigned. " * bool(count)
            self.summary.setText(f"{unassigned}Write the labeling {labeling.name!r} as:")

    def _export(self) -> None:
        format = FORMATS[self.format.value]
        if format.single and not format.ending:
            self._to_file(format.name, format.suffixes[0])
        elif folder := QFileDialog.getExistingDirectory(self.native, "The folder to write the files in"):
            self.controller.files.export(Path(folder), format.name, any(Path(folder).iterdir()) and self._may_replace())

    def _may_replace(self) -> bool:
        buttons = QMessageBox.StandardButton
        question = "This folder is not empty. May files of the same names be replaced?"
        return QMessageBox.question(self.native, "Export", question, defaultButton=buttons.No) == buttons.Yes

    def _to_file(self, format: str | None, ending: str) -> None:
        suggested = Path(f"{self.session.project.path.with_suffix('')}{ending}")
        output, overwrite, _ = ask_output(self.native, suggested, f"*{suggested.suffix}")
        if output is not None:
            self.controller.files.export(output, format, overwrite)
