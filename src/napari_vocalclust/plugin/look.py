"""How spectrograms are drawn: the settings that a project keeps, and where time and frequency fall in a picture."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from napari_vocalclust.audio.band import Band
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.spectrogram import picture
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.project.dataset import Dataset
from napari_vocalclust.project.project import VIEW_NOTE

COLORMAP, GREY = "magma", "gray_r"
RANGE_DB = 60


@dataclass(frozen=True)
class Look:
    band: Band | None = None
    """None is the animal's."""
    window_s: float | None = None
    """None suits the animal's band and the length of its sounds."""
    colormap: str = COLORMAP
    range_db: int = RANGE_DB
    """How far below the loudest sound the pictures fade out."""
    limits_db: tuple[float, float] | None = None
    """Contrast limits from napari's layer controls. None follows each page."""
    waveform: bool = True

    @classmethod
    def of(cls, project: Dataset) -> Look:
        kept = project.note(VIEW_NOTE, {})
        return cls(**kept | {name: tuple(value) for name, value in kept.items() if isinstance(value, list)})


class Frame(NamedTuple):
    """A stretch of a recording as a picture, in pixels from its top left."""

    start: int
    length: int
    band: Band
    columns: int
    rows: int

    def x_of(self, samples: Array | float) -> Any:
        return (samples - self.start) * self.columns / self.length - 0.5

    def sample_at(self, x: float) -> int:
        return round(self.start + (float(x) + 0.5) * self.length / self.columns)

    def y_of(self, hertz: Array | float) -> Any:
        return (self.band[1] - hertz) / np.ptp(self.band) * self.rows - 0.5

    def hertz_at(self, y: float) -> float:
        return float(np.interp(y, (-0.5, self.rows - 0.5), self.band[::-1]))

    def decibels(self, recording: Recording, window_s: float) -> Array:
        return picture(recording, self.start, self.start + self.length, self.columns, self.rows, self.band, window_s)[
            ::-1
        ]

    def silence(self) -> Array:
        return np.full((self.rows, self.columns), -np.float32(RANGE_DB))
