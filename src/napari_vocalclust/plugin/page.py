"""The stretch of one recording that the spectrogram shows, and how it is drawn."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
from napari.utils.colormaps import AVAILABLE_COLORMAPS
from psygnal import Signal

from napari_vocalclust.audio.band import AUDIBLE, Band
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.spectrogram import LONGEST_WINDOW, SHORTEST_WINDOW, fitting_window_s
from napari_vocalclust.common.arrays import NO_IDS, Array
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.plugin.look import COLORMAP, Look
from napari_vocalclust.plugin.session import Session
from napari_vocalclust.project.project import VIEW_NOTE
from napari_vocalclust.workflow.boundaries import in_recording, open_proposal

SHORTEST, USUAL, LONGEST = 2**9, 100_000, 2**22
"""A page's length in samples."""
SEGMENTS_ACROSS = 32
"""A project's first page is as long as this many typical segments."""
ZOOM_STEP = 1.5
TYPICAL_STEPS = 40
"""Until there are segments, a sound is taken to last this many of the segmenter's steps."""
NARROWEST_BAND = 1 / 2000
"""Of a recording's rate."""


class Page:
    turned = Signal()

    def __init__(self, session: Session) -> None:
        self._session = session
        self.index, self.start, self.length = 0, 0, USUAL
        self.usual_length = USUAL
        self.look = self._saved_look = Look()
        self._typical_s: float | None = None
        self.pointer: int | None = None
        """The sample under the mouse."""
        self._recordings: object = None
        session.opened.connect(self._begin)
        session.save_wanted.connect(self.save_look)
        session.band_changed.connect(self.turned)
        session.selected.connect(self.reveal_current)

    @property
    def recording(self) -> Recording:
        if not self._session.recordings:
            raise VocalclustError("There is no recording yet. Open a folder first.")
        return self._session.recordings[self.index]

    @property
    def stop(self) -> int:
        return self.start + self.length

    def ids(self) -> Array:
        """The segments that touch the page, in time order. A proposed one shows while it is the current one."""
        if not self._session.has_project:
            return NO_IDS
        ids, segments = in_recording(self._session.labeling, self.index), self._session.project.all_segments
        proposal = open_proposal(self._session.labeling, self._session.current)
        if proposal is not None and segments.recording[self._session.current] == self.index:
            ids = np.union1d(np.setdiff1d(ids, proposal[0]), proposal[1])
            ids = segments.in_time_order(ids)
        return ids[(segments.stop[ids] > self.start) & (segments.start[ids] < self.stop)]

    def go(self, start: float, length: float | None = None, index: int | None = None) -> None:
        self.index = self.index if index is None else index
        self.length = int(np.clip(length or self.length, SHORTEST, LONGEST))
        self.start = int(np.clip(start, 0, max(self.recording.frames - self.length, 0)))
        self.turned.emit()

    def zoom(self, factor: float) -> None:
        """About the mouse, or else the middle."""
        around = self.start + self.length / 2 if self.pointer is None else self.pointer
        length = np.clip(self.length / factor, SHORTEST, min(LONGEST, max(self.recording.frames, self.length)))
        self.go(around - (around - self.start) * length / self.length, length)

    def zoom_in(self) -> None:
        self.zoom(ZOOM_STEP)

    def zoom_out(self) -> None:
        self.zoom(1 / ZOOM_STEP)

    def forward(self) -> None:
        if self.stop < self.recording.frames:
            self.go(self.start + 0.9 * self.length)
        else:
            self.next_recording()

    def back(self) -> None:
        if self.start > 0 or self.index == 0:
            self.go(self.start - 0.9 * self.length)
        else:
            self.go(np.inf, index=self.index - 1)

    def next_recording(self) -> None:
        if self.index + 1 < len(self._session.recordings):
            self.open(self.index + 1)

    def previous_recording(self) -> None:
        self.open(max(self.index - 1, 0))

    def open(self, index: int) -> None:
        """Go to a recording's first segment, or its start."""
        session = self._session
        first = in_recording(session.labeling, index)[:1] if session.has_project else NO_IDS
        self.go(session.project.all_segments.start[first[0]] - self.length / 20 if len(first) else 0, index=index)

    def reveal_current(self) -> None:
        """Turn the page only if the current segment is not well inside it."""
        if (id := self._session.current) is not None:
            segments = self._session.project.all_segments
            index, start, stop = int(segments.recording[id]), segments.start[id], segments.stop[id]
            margin = 0 if self.pointer is not None else self.length / 20
            seen = start < self.stop and stop > self.start if self.pointer is not None else False
            if index != self.index or not (seen or self.start + margin <= start <= stop <= self.stop - margin):
                length = max(self.length, 1.5 * (stop - start))
                self.go((start + stop) / 2 - length * (0.5 if stop - start > length / 3 else 0.35), length, index)

    # The look

    @property
    def range_db(self) -> int:
        return self.look.range_db

    @property
    def colormap(self) -> str:
        """One that was made in another session is gone."""
        return self.look.colormap if self.look.colormap in AVAILABLE_COLORMAPS else COLORMAP

    @property
    def band(self) -> Band:
        return self.look.band or self._session.band(self.recording)

    @property
    def window_s(self) -> float:
        typical_s = self._typical_s or TYPICAL_STEPS * (self._session.heard or AUDIBLE).step_ms / 1000
        return self.look.window_s or fitting_window_s(typical_s, self._session.band(self.recording))

    def set_look(self, **settings: Any) -> None:
        self.look = replace(self.look, **settings)
        self.turned.emit()

    @property
    def is_look_unsaved(self) -> bool:
        return self.look != self._saved_look and self._session.has_project and not self._session.read_only

    def save_look(self) -> None:
        session = self._session
        if self.is_look_unsaved:
            self._saved_look = self.look
            with session.messages.reporting(), session.project.restructured.blocked():
                session.project.set_note(VIEW_NOTE, asdict(self.look))

    def reset_look(self) -> None:
        self.set_look(**asdict(Look()))

    def set_range(self, range_db: int) -> None:
        self.set_look(range_db=range_db, limits_db=None)

    def set_band(self, low: float, high: float) -> None:
        """Moved, if need be, to frequencies that the recording has."""
        rate = self.recording.rate
        span = float(np.clip(high - low, NARROWEST_BAND * rate, rate / 2))
        low = float(np.clip(low, 0, rate / 2 - span))
        self.set_look(band=(low, low + span))

    def zoom_band(self, factor: float, around: float | None = None) -> None:
        """About a frequency, or else the lowest one."""
        low, high = self.band
        around = low if around is None else around
        self.set_band(around + (low - around) / factor, around + (high - around) / factor)

    def narrow_band(self) -> None:
        self.zoom_band(ZOOM_STEP)

    def widen_band(self) -> None:
        self.zoom_band(1 / ZOOM_STEP)

    def set_window(self, seconds: float) -> None:
        rate = self.recording.rate
        self.set_look(window_s=float(f"{np.clip(seconds, SHORTEST_WINDOW / rate, LONGEST_WINDOW / rate):.3g}"))

    def lengthen_window(self) -> None:
        self.set_window(self.window_s * ZOOM_STEP)

    def shorten_window(self) -> None:
        self.set_window(self.window_s / ZOOM_STEP)

    def _begin(self) -> None:
        session = self._session
        source = session.project if session.has_project else session.recordings
        if source is not self._recordings:
            is_first_run = self._recordings == list(session.recordings)  # then the look stays
            self._recordings, self.index, self.length = source, 0, USUAL
            self._typical_s, self._saved_look = None, Look.of(session.project) if session.has_project else Look()
            if not (is_first_run and self._saved_look == Look()):
                self.look = self._saved_look
            if session.has_project and len(segments := session.project.all_segments):
                self.length = SEGMENTS_ACROSS * np.median(segments.length)
                self._typical_s = float(np.median(segments.duration_s))
            if session.recordings:
                self.length = min(self.length, max(recording.frames for recording in session.recordings))
                self.usual_length = int(self.length)
                self.open(0)
        self.turned.emit()
