"""Changing segments' boundaries, and listening to them."""

import numpy as np
import soxr

from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.plugin.page import Page
from napari_vocalclust.plugin.session import Session
from napari_vocalclust.workflow import boundaries

ULTRASOUND_RATE = 96_000
SLOWED_RATE = 32_000
PEAK = 0.5
TAIL_S = 0.1
"""Silence at the end, since devices drop the last of a very short sound."""


class SegmentCommands:
    def __init__(self, session: Session, page: Page) -> None:
        self._session, self._page = session, page
        self.is_editing = False
        """Whether dragging on the spectrogram draws and resizes, rather than selects."""

    def toggle_editing(self) -> None:
        self.is_editing = not self.is_editing

    def split(self) -> None:
        """The segment under the mouse at the mouse, or else the selected one where it is quietest."""
        segments, at = self._session.project.all_segments, self._page.pointer
        under = [id for id in self._page.ids() if at is not None and segments.start[id] < at < segments.stop[id]]
        ids = under[:1] or self._session.needed_selection()
        if len(ids) != 1:
            raise VocalclustError("Select one segment to cut, or point at it in the spectrogram.")
        self._session.select(boundaries.split_segment(self._session.labeling, ids[0], at if under else None))

    def join(self) -> None:
        self._session.select(boundaries.join_segments(self._session.labeling, self._session.needed_selection()))

    def delete(self) -> None:
        """Only what is in sight, so that a stray key after a lasso takes nothing away."""
        if not set(self._session.needed_selection()) <= set(self._page.ids()):
            raise VocalclustError("Only segments in the visible spectrogram can be deleted. X rejects any selection.")
        boundaries.delete_segments(self._session.labeling, self._session.selection)

    @property
    def is_checked(self) -> bool:
        return self._session.has_project and self._page.index in self._session.labeling.checked_recordings()

    def toggle_checked(self) -> None:
        self._session.labeling.mark_checked(self._page.index, not self.is_checked)

    def play(self) -> None:
        if (id := self._session.current) is None:
            self.play_page()
        else:
            segments = self._session.project.all_segments
            self._play(segments.recording[id], segments.start[id], segments.stop[id])

    def play_page(self) -> None:
        self._play(self._page.index, self._page.start, min(self._page.stop, self._page.recording.frames))

    def _play(self, index: int, start: int, stop: int) -> None:
        recording = self._session.recordings[index]
        if (slowed := play(recording.read(start, stop), recording.rate)) > 1:
            self._session.messages.say(f"Playing {slowed} times slower.")


def play(wave: Array, rate: int) -> int:
    """Start playing, in place of whatever was playing, and return how many times slower it is."""
    slowed = round(rate / SLOWED_RATE) if rate > ULTRASOUND_RATE else 1
    try:
        import sounddevice
    except OSError as error:
        raise VocalclustError("Sound cannot be played without PortAudio. On Linux, install libportaudio2.") from error
    try:
        device_rate = sounddevice.query_devices(kind="output")["default_samplerate"]
        wave = soxr.resample(wave * (PEAK / (np.abs(wave).max(initial=0) or 1)), rate / slowed, device_rate)
        sounddevice.play(np.pad(wave, (0, int(TAIL_S * device_rate))), device_rate)
    except sounddevice.PortAudioError as error:
        raise VocalclustError("There is no sound device to play on. Connect one, and start napari again.") from error
    return slowed
