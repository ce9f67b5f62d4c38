"""Principal components of descriptions that are too long to hold for every segment at once."""

from collections.abc import Callable

import numpy as np

from napari_vocalclust.arrays import Array, Fitted
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.components import principal_axes, sample_rows
from napari_vocalclust.progress import Progress

COMPONENTS = 50
AT_ONCE = 4096

Describe = Callable[[Segments, Progress], Array]


def fit_reduced(
    segments: Segments, describe: Describe, progress: Progress, count: int = COMPONENTS
) -> tuple[Array, Fitted]:
    """Components from a sample of the segments, and every segment's scores on them."""
    sample = sample_rows(len(segments), AT_ONCE)
    rest = np.setdiff1d(np.arange(len(segments)), sample)
    rows = describe(segments[sample], _as_part(progress, 0, len(segments)))
    fitted = {"mean": rows.mean(axis=0), "axes": principal_axes(rows, count)}
    scores = np.empty((len(segments), fitted["axes"].shape[1]), np.float32)
    scores[sample] = (rows - fitted["mean"]) @ fitted["axes"]
    scores[rest] = apply_reduced(segments[rest], describe, fitted, _as_part(progress, len(sample), len(segments)))
    return scores, fitted


def apply_reduced(segments: Segments, describe: Describe, fitted: Fitted, progress: Progress) -> Array:
    scores = np.empty((len(segments), fitted["axes"].shape[1]), np.float32)
    order = segments.time_order()
    for done in range(0, len(segments), AT_ONCE):
        batch = order[done : done + AT_ONCE]
        rows = describe(segments[batch], _as_part(progress, done, len(segments)))
        scores[batch] = (rows - fitted["mean"]) @ fitted["axes"]
    return scores


def _as_part(progress: Progress, before: int, total: int) -> Progress:
    return lambda step, done, _: progress(step, before + done, total)
