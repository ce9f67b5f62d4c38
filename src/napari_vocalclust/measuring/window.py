"""A type's mean picture, and the stretch of each rendition that matches a window on it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter1d

from napari_vocalclust.audio.band import Band
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.audio.spectrogram import picture
from napari_vocalclust.common.arrays import Array

ROWS, COLUMNS = 96, 96
REACH = 24
"""The columns by which a rendition may be shifted, and those around a window that are matched with it."""
SPAN = 1.15
"""A picture's length, in the type's median durations."""
FLOOR_DB = 50
BLUR_ROWS = 4
"""Pictures are matched without their fine structure, so that a shift in pitch does not move the window."""


@dataclass(frozen=True, eq=False)
class MeanPicture:
    image: Array
    """(rows, columns) from 0 to 1, with the lowest frequency in row 0 and the usual onset at column 0."""
    span_s: float
    band: Band

    @classmethod
    def of(cls, renditions: Segments, band: Band) -> MeanPicture:
        """They are aligned at their onsets, and then each with that first mean."""
        span_s = SPAN * max(float(np.median(renditions.duration_s)), 1e-4)
        pictures = np.array([_surroundings(renditions, row, span_s, band) for row in range(len(renditions))])
        rough = cls(pictures[..., REACH:-REACH].mean(axis=0), span_s, band)
        shifts = np.array([rough._shift(image, 0, COLUMNS) for image in pictures])
        firsts = np.clip(REACH + shifts - round(np.median(shifts)), 0, 2 * REACH)
        aligned = [image[:, first : first + COLUMNS] for image, first in zip(pictures, firsts, strict=True)]
        return replace(rough, image=np.mean(aligned, axis=0))

    def windows(self, renditions: Segments, first_s: float, last_s: float) -> Segments:
        """What lies between these times of the picture, in each rendition."""
        column_s = self.span_s / COLUMNS
        first = int(np.clip(first_s / column_s - REACH, 0, COLUMNS - REACH))
        last = min(int(last_s / column_s) + REACH, COLUMNS)
        pictures = (_surroundings(renditions, row, self.span_s, self.band) for row in range(len(renditions)))
        shifts_s = column_s * np.array([self._shift(image, first, last) for image in pictures])
        start, stop = (
            renditions.start + np.rint((shifts_s + edge_s) * renditions.rate).astype(np.int64)
            for edge_s in (first_s, last_s)
        )
        return replace(renditions, start=start, stop=stop)

    def _shift(self, surroundings: Array, first: int, last: int) -> int:
        """In columns: where these columns of the picture correlate best."""
        ours, theirs = (
            gaussian_filter1d(image, BLUR_ROWS, axis=0)[::BLUR_ROWS] for image in (self.image, surroundings)
        )
        ours = ours[:, first:last] - ours[:, first:last].mean()
        tried = sliding_window_view(theirs[:, first : last + 2 * REACH], last - first, axis=1)
        return int(np.argmax(np.einsum("rsc,rc->s", tried, ours) / (tried.std(axis=(0, 2)) + 1e-6))) - REACH


def _surroundings(segments: Segments, row: int, span_s: float, band: Band) -> Array:
    """A picture with `REACH` more columns on each side."""
    recording = segments.recordings[segments.recording[row]]
    column = span_s * recording.rate / COLUMNS
    start, stop = (segments.start[row] + round(columns * column) for columns in (-REACH, COLUMNS + REACH))
    level = picture(recording, start, stop, COLUMNS + 2 * REACH, ROWS, band)
    return np.clip(1 + (level - level[:, REACH:-REACH].max()) / FLOOR_DB, 0, 1)
