"""Stretches of recordings, held as columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from napari_vocalclust.audio.band import Band
from napari_vocalclust.audio.recording import BLOCK, Recording
from napari_vocalclust.common.arrays import NO_IDS, Array

LONGEST_GAP = 2**16
"""Samples of silence that are cheaper to decode than to seek across."""
LONGEST_READ, EXCERPTS = 2**23, 4
"""A segment of more samples is described by evenly spaced excerpts of that many in all, so memory has a bound."""


@dataclass(frozen=True, eq=False)
class Segments:
    recordings: Sequence[Recording]
    recording: Array
    """For each segment, an index into `recordings`."""
    start: Array
    stop: Array
    """One past the last sample."""
    band: Array = field(default_factory=NO_IDS.copy)
    """(n, 2): the lowest and highest frequency of each, in Hz; NaN where it is not known, as it is if left out."""

    def __post_init__(self) -> None:
        if self.band.ndim == 1:
            object.__setattr__(self, "band", np.full((len(self.start), 2), np.nan))

    @classmethod
    def from_bounds(cls, recordings: Sequence[Recording], bounds: Sequence[Array]) -> Segments:
        """From an array for each recording, whose columns are start and stop samples, and perhaps a band."""
        rows = np.concatenate(bounds or [np.empty((0, 2))])
        recording = np.repeat(np.arange(len(bounds)), np.array([len(b) for b in bounds], np.int64))
        band = rows[:, 2:].astype(float) if rows.shape[1] > 2 else NO_IDS
        return cls(recordings, recording, rows[:, 0].astype(np.int64), rows[:, 1].astype(np.int64), band)

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: Array | slice | list[int]) -> Segments:
        return Segments(self.recordings, self.recording[rows], self.start[rows], self.stop[rows], self.band[rows])

    @property
    def rate(self) -> Array:
        return np.array([r.rate for r in self.recordings], np.int64)[self.recording]

    @property
    def onset_s(self) -> Array:
        return self.start / self.rate

    @property
    def offset_s(self) -> Array:
        return self.stop / self.rate

    @property
    def length(self) -> Array:
        return self.stop - self.start

    @property
    def duration_s(self) -> Array:
        return self.length / self.rate

    def band_or(self, band: Band) -> Array:
        """Each segment's own frequency bounds, or `band` where they are not known."""
        return np.where(np.isnan(self.band), band, self.band)

    def time_order(self) -> Array:
        return np.lexsort((self.stop, self.start, self.recording))

    def in_time_order(self, rows: Array) -> Array:
        return rows[self[rows].time_order()]

    def rows_by_recording(self) -> list[Array]:
        """For each recording, its segments' rows in time order."""
        order = self.time_order()
        return np.split(order, np.searchsorted(self.recording[order], np.arange(1, len(self.recordings))))

    def spans(self) -> Iterator[Array]:
        """Groups of rows that lie close together in one recording, so that one read serves a group."""
        order = self.time_order()
        recording, start, stop = self.recording[order], self.start[order], self.stop[order]
        apart = (np.diff(recording) != 0) | (np.diff(start // BLOCK) != 0) | (start[1:] - stop[:-1] > LONGEST_GAP)
        long = stop - start > LONGEST_READ
        apart |= long[1:] | long[:-1]
        if len(order):
            yield from np.split(order, np.flatnonzero(apart) + 1)

    def read_span(self, rows: Array, whole: bool = False) -> list[Array]:
        """The samples of one group from `spans`; of a very long segment only excerpts, unless `whole`."""
        recording, first, last = self.recordings[self.recording[rows[0]]], self.start[rows].min(), self.stop[rows].max()
        if len(rows) == 1 and last - first > LONGEST_READ and not whole:
            length = LONGEST_READ // EXCERPTS
            starts = np.linspace(first, last - length, EXCERPTS).astype(np.int64)
            return [np.concatenate([recording.read(start, start + length) for start in starts])]
        wave = recording.read(first, last)
        return [wave[self.start[row] - first : self.stop[row] - first] for row in rows]

    def waves(self, whole: bool = False) -> Iterator[tuple[int, Array, int]]:
        """Each segment's row, samples and rate, in time order."""
        for rows in self.spans():
            rate = self.recordings[self.recording[rows[0]]].rate
            for row, wave in zip(rows.tolist(), self.read_span(rows, whole), strict=True):
                yield row, wave, rate

    def with_bands_of(self, others: Segments) -> Segments:
        """Each takes the band that spans those of the `others` that it overlaps, as a piece or a whole of them."""
        span = max(self.stop.max(initial=0), others.stop.max(initial=0)) + 1
        here, there, _ = overlapping(*(np.c_[s.start, s.stop] + span * s.recording[:, None] for s in (self, others)))
        band = self.band.copy()
        np.fmin.at(band[:, 0], here, others.band[there, 0])
        np.fmax.at(band[:, 1], here, others.band[there, 1])
        return replace(self, band=band)

    def followed_by(self, other: Segments) -> Segments:
        """Both have the same recordings."""
        pairs = (self.recording, other.recording), (self.start, other.start), (self.stop, other.stop)
        return Segments(self.recordings, *map(np.concatenate, (*pairs, (self.band, other.band))))


def overlapping(a: Array, b: Array) -> tuple[Array, Array, Array]:
    """For two (n, 2) arrays of edges on one axis: each overlapping pair's rows, and the length that they share."""
    order = np.argsort(b[:, 0], kind="stable")
    first = np.searchsorted(np.maximum.accumulate(b[order, 1]), a[:, 0], "right")
    counts = np.maximum(np.searchsorted(b[order, 0], a[:, 1]) - first, 0)
    i = np.repeat(np.arange(len(a)), counts)
    j = order[first[i] + np.arange(len(i)) - (counts.cumsum() - counts)[i]]
    common = np.minimum(a[i, 1], b[j, 1]) - np.maximum(a[i, 0], b[j, 0])
    return i[common > 0], j[common > 0], common[common > 0]
