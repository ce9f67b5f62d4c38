"""Finding the vocalizations: the segmenter's settings, its live threshold, and learning from corrections."""

from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
from magicgui.widgets import CheckBox
from qtpy.QtCore import Qt, QTimer

from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.plugin.steps.base import Step
from napari_vocalclust.plugin.steps.form import Form
from napari_vocalclust.segmentation.segment import Preview, preview
from napari_vocalclust.segmentation.settings import SegmentSettings
from napari_vocalclust.wording import counted

POLL_MS = 40


class SegmentStep(Step):
    def build(self) -> None:
        self.form = Form(self.session, SegmentSettings.options(), unfolded=("segmenter", "threshold_offset_db"))
        self.add(self.form)
        self.live = CheckBox(text="Show envelope and threshold", value=not self.session.has_project)
        self.live.tooltip = (
            "White: loudness. Green: a segment lasts while above it. Cyan: it must reach this. Blue: the result"
        )
        self.live.native.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.live.changed.connect(self.refresh)
        self.add(self.live)
        self.run = self.add_button("Run", self.bench.files.run, "The result is a new labeling; your work is kept")
        self.advice = self.add_text()
        self.add(self.actions.grid(2, "segments.toggle_editing", "segments.toggle_checked"))
        self.learn = self.add_button(
            "Learn from the checked recordings", self.bench.files.learn, "And segment the rest"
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
        page, session = self.bench.page, self.session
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
        if result is not self.bench.spectrogram.preview:
            self.bench.spectrogram.preview = result
            self.bench.page.turned.emit()
