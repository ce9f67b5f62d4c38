"""Where a run's segments come from, and what it has to say of the recordings that gave none."""

from collections.abc import Sequence

import numpy as np

from napari_vocalclust.arrays import Array, Fitted
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.scale import Scale
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.errors import AudioError, VocalclustError
from napari_vocalclust.formats.locating import Located, locate
from napari_vocalclust.formats.reading import Source
from napari_vocalclust.progress import Progress
from napari_vocalclust.segmentation.segment import find_segments
from napari_vocalclust.segmentation.settings import SegmentSettings
from napari_vocalclust.workflow.analysing.omissions import other_channels


def segment_unchecked(
    given: Segments, checked: Sequence[int], settings: SegmentSettings, scale: Scale, progress: Progress
) -> tuple[Segments, Fitted]:
    """The segments of the recordings that are not `checked`. `given` are those of the others, to learn from."""
    recordings = given.recordings
    unchecked = np.setdiff1d(np.arange(len(recordings)), checked)
    examples = Segments(_pick(recordings, checked), np.searchsorted(checked, given.recording), given.start, given.stop)
    found, fitted = find_segments(
        _pick(recordings, unchecked), settings, examples if len(checked) else None, progress, scale
    )
    if not len(found) + len(given):
        raise VocalclustError(
            f"No vocalizations were found at {scale}. Check the channel and the species, or lower the threshold "
            f"(--threshold-offset-db -6). {other_channels(recordings)}".strip()
        )
    return Segments(recordings, unchecked[found.recording], found.start, found.stop), fitted


def from_annotations(
    source: Source,
    recordings: Sequence[Recording],
    skipped: Sequence[AudioError],
    label_column: str | None,
    encoding: str | None,
    progress: Progress,
) -> Located:
    progress("Reading annotations", 0, 0)
    located = locate(source, recordings, [error.path for error in skipped], label_column, encoding)
    if not len(located.segments):
        raise VocalclustError(" ".join(["The annotations hold no segments for these recordings.", *located.notes]))
    return located


def _pick(recordings: Sequence[Recording], rows: Sequence[int] | Array) -> list[Recording]:
    return [recordings[row] for row in rows]
