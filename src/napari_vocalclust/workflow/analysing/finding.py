"""Where a run's segments come from: an annotation file, a segmenter, or checked recordings and a segmenter."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from napari_vocalclust.arrays import Array, Fitted
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.errors import AudioError, VocalclustError
from napari_vocalclust.progress import Progress
from napari_vocalclust.segmentation.segment import find_segments
from napari_vocalclust.segmentation.settings import SegmentSettings


@dataclass(frozen=True, eq=False)
class Found:
    segments: Segments
    segmenter: Fitted = field(default_factory=dict)
    checked: Sequence[int] = ()
    """Recordings whose boundaries a person gave: a segmenter may learn from them, and never changes them."""
    imported: pd.DataFrame | None = None
    """Labels and other columns for the first rows of `segments`."""
    notes: Sequence[str] = ()


def segment_unchecked(given: Segments, checked: Sequence[int], settings: SegmentSettings, progress: Progress) -> Found:
    """The given segments, which lie in the checked recordings, followed by those found in all the others."""
    recordings = given.recordings
    unchecked = np.setdiff1d(np.arange(len(recordings)), checked)
    examples = Segments(_pick(recordings, checked), np.searchsorted(checked, given.recording), given.start, given.stop)
    found, fitted = find_segments(_pick(recordings, unchecked), settings, examples if len(checked) else None, progress)
    columns = zip(
        (given.recording, given.start, given.stop), (unchecked[found.recording], found.start, found.stop), strict=True
    )
    segments = Segments(recordings, *map(np.concatenate, columns))
    if not len(segments):
        raise VocalclustError(
            "No vocalizations were found. Check the channel and the species, or lower the threshold "
            "(--threshold-offset-db -6)."
        )
    return Found(segments, fitted, checked)


def segment_all(recordings: Sequence[Recording], settings: SegmentSettings, progress: Progress) -> Found:
    return segment_unchecked(Segments.from_bounds(recordings, []), [], settings, progress)


def from_annotations(
    source: Path,
    recordings: Sequence[Recording],
    skipped: Sequence[AudioError],
    label_column: str | None,
    progress: Progress,
) -> Found:
    from napari_vocalclust.formats.locating import locate

    progress("Reading annotations", 0, 0)
    located = locate(source, recordings, [error.path for error in skipped], label_column)
    if not len(located.segments):
        raise VocalclustError(" ".join([f"{source} holds no segments for these recordings.", *located.notes]))
    return Found(located.segments, checked=located.covered, imported=located.table, notes=located.notes)


def _pick(recordings: Sequence[Recording], rows: Sequence[int] | Array) -> list[Recording]:
    return [recordings[row] for row in rows]
