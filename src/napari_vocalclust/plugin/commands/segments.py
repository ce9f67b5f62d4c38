"""Changing segments' boundaries, and listening to them."""

import numpy as np
import soxr
from psygnal import Signal

from napari_vocalclust.common.arrays import NO_IDS, Array
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.plugin.gallery import GalleryContents
from napari_vocalclust.plugin.offers import Compounds, Offers
from napari_vocalclust.plugin.page import Page
from napari_vocalclust.plugin.session import Session
from napari_vocalclust.workflow import boundaries

ULTRASOUND_RATE = 96_000
SLOWED_RATE = 32_000
PEAK = 0.5
TAIL_S = 0.1
"""Silence at the end, since devices drop the last of a very short sound."""


class SegmentCommands:
    toggled = Signal()
    """`is_editing` changed."""

    def __init__(
        self, session: Session, gallery: GalleryContents, page: Page, offers: Offers, compounds: Compounds
    ) -> None:
        self._session, self._gallery, self._page = session, gallery, page
        self._offers, self._compounds = offers, compounds
        self.is_editing = False
        """Whether dragging on the spectrogram draws and resizes, rather than selects."""

    def toggle_editing(self) -> None:
        self.is_editing = not self.is_editing
        self.toggled.emit()

    def select(self, ids: Array) -> None:
        """Segments that were picked on the spectrogram. The gallery follows."""
        if len(ids) and not len(ids := ids[self._session.labeling.has(ids)]):
            return  # a click on the guide's proposal leaves the question as it is
        if len(ids) == 1 and ids[0] not in self._gallery.ids:
            self._gallery.show_cluster_of(ids[0])
        elif len(ids) > 1:
            self._gallery.show(ids, "Selection")
        self._session.select(ids)

    def reshape(self, boxes: list[boundaries.Box]) -> None:
        """Rectangles that were drawn, moved or resized with napari's tools."""
        if boxes:
            ids, (id, _, *edges) = boundaries.draw_boxes(self._session.labeling, boxes), boxes[0][:4]
            segments = self._session.project.all_segments
            if len(ids) > 1 or (id is not None and edges == [segments.start[id], segments.stop[id]]):
                self.select(ids)
            else:
                self._offers.take_correction(ids)

    def draw(self, start: int, stop: int) -> None:
        self._offers.take_correction(boundaries.draw_segment(self._session.labeling, self._page.index, start, stop))

    def resize(self, id: int, start: int, stop: int) -> None:
        self._offers.take_correction(boundaries.resize_segment(self._session.labeling, id, start, stop))

    def split(self) -> None:
        """The segment under the mouse at the mouse, or else the selected ones at their dip."""
        session, segments, at = self._session, self._session.project.all_segments, self._page.pointer
        under = [id for id in self._page.ids() if at is not None and segments.start[id] < at < segments.stop[id]]
        ids = np.array(under[:1]) if under else session.needed_selection()
        if len(ids) == 1:
            self._offers.take_correction(boundaries.split_segment(session.labeling, ids[0], at if under else None))
            return
        if not len(ids := ids[~session.labeling.are_rejected(ids)]):
            raise VocalclustError("Select some segments first that are not rejected.")
        with session.jobs.here() as progress:
            pieces = boundaries.split_each(session.labeling, ids, self._compounds.parts_of, progress)
        self._show_many(pieces, "Pieces")

    def join(self) -> None:
        wholes = boundaries.join_segments(self._session.labeling, self._session.needed_selection())
        if len(wholes) == 1:
            self._offers.take_correction(wholes)
        else:
            self._show_many(wholes, "Joined")

    def _show_many(self, ids: Array, title: str) -> None:
        """Unselected, so that a second press of the key does not cut or join them all again."""
        if self._session.guesses is None:
            self._gallery.show(ids, title)
            self._session.select(NO_IDS)

    def delete(self) -> None:
        """Only what is in sight, so that a stray key after a lasso takes nothing away."""
        if not set(self._session.needed_selection()) <= set(self._page.ids()):
            raise VocalclustError("Only segments in the visible spectrogram can be deleted. X rejects any selection.")
        self.delete_these(self._session.selection)

    def delete_these(self, ids: Array) -> None:
        if len(ids):
            boundaries.delete_segments(self._session.labeling, ids)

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
