"""One line that says what the recordings hold, and the settings that change it."""

from concurrent.futures import Future, ThreadPoolExecutor

from magicgui.widgets import Container, PushButton
from qtpy.QtCore import Qt, QTimer

from napari_vocalclust.audio.band import Scale
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.plugin.session import Session
from napari_vocalclust.plugin.widgets.controls import POLL_MS, PlainLabel
from napari_vocalclust.plugin.widgets.step import Form
from napari_vocalclust.segmentation.scaling import choose_scale
from napari_vocalclust.settings import SegmentSettings

SETTINGS = ("voice", "low_hz", "high_hz", "shortest_segment_ms", "shortest_gap_ms", "step_ms")


class VoiceLine(Container):
    """Before a run it listens in a thread, and the pictures follow. After one it shows that run's."""

    def __init__(self, session: Session) -> None:
        super().__init__(labels=False)
        self._session, self.text, self.change = session, PlainLabel(""), PushButton(text="Change…")
        options = {option.name: option for option in SegmentSettings.options()}
        self.form = Form(session, map(options.__getitem__, SETTINGS), unfolded=SETTINGS)
        self.extend([self.change, self.form])
        self.native.layout().insertWidget(0, self.text)
        self.margins, self.form.visible = (0, 0, 0, 0), False
        self.change.native.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.change.clicked.connect(self._unfold)
        self._thread = ThreadPoolExecutor(1)
        self._future: Future[Scale] | None = None
        self._timer = QTimer(self.native, interval=POLL_MS)
        self._timer.timeout.connect(self._poll)
        self._asked: tuple | None = None
        session.opened.connect(self._listen)
        session.options_changed.connect(self._listen)
        self._listen()

    def _unfold(self) -> None:
        self.form.visible, self.change.visible = True, False

    def _listen(self) -> None:
        session = self._session
        wanted = session.recordings, session.settings.segmenting
        if session.has_project and wanted[1] == session.project.run.settings.segmenting:
            self._asked = self._future = None
            self.text.setText(f"{session.project.run.scale.in_words()}.")
        elif session.recordings and (wanted != self._asked or session.heard is None):
            if self._future is not None:
                self._future.cancel()
            self._asked, self._future = wanted, self._thread.submit(choose_scale, *wanted)
            self.text.setText("Listening to the recordings…")
            self._timer.start()

    def _poll(self) -> None:
        if self._future is not None and not self._future.done():
            return
        future, self._future = self._future, None
        self._timer.stop()
        try:
            if future is not None:
                self.text.setText(f"{future.result().in_words()}.")
                self._session.hear(future.result())
        except VocalclustError as error:
            self.text.setText(str(error))
