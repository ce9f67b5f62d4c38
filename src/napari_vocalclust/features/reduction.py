"""Principal components of descriptions that are too long to hold for every segment at once."""

from collections.abc import Callable

import numpy as np

from napari_vocalclust.arrays import Array, Fitted
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.components import principal_axes, sample_rows
from napari_vocalclust.progress import Progress

COMPONENTS = 50
AT_ONCE = 4096
REMAINDER_WEIGHT = 0.8
"""Less than 1, since components fit their own sample better than they fit new segments of the same types."""

Describe = Callable[[Segments, Progress], Array]


def fit_reduced(
    segments: Segments, describe: Describe, progress: Progress, count: int = COMPONENTS, *, remainder: bool = False
) -> tuple[Array, Fitted]:
    """Components from a sample of the segments, and every segment's scores on them.

    What is new about a new kind of sound lies mostly outside the components, so its scores alone look familiar.
    With `remainder`, a last column says how much more they miss of a segment than of any in the sample.
    """
    sample = sample_rows(len(segments), AT_ONCE)
    rest = np.setdiff1d(np.arange(len(segments)), sample)
    rows = describe(segments[sample], _as_part(progress, 0, len(segments)))
    fitted = {"mean": rows.mean(axis=0), "axes": principal_axes(rows, count)}
    scores = np.zeros((len(segments), fitted["axes"].shape[1] + remainder), np.float32)
    scores[sample, : fitted["axes"].shape[1]], missed = _project(rows, fitted)
    if remainder:
        fitted["most_missed"] = np.array(missed.max())
    scores[rest] = apply_reduced(segments[rest], describe, fitted, _as_part(progress, len(sample), len(segments)))
    return scores, fitted


def apply_reduced(segments: Segments, describe: Describe, fitted: Fitted, progress: Progress) -> Array:
    count, remainder = fitted["axes"].shape[1], "most_missed" in fitted
    scores = np.empty((len(segments), count + remainder), np.float32)
    order = segments.time_order()
    for done in range(0, len(segments), AT_ONCE):
        batch = order[done : done + AT_ONCE]
        rows = describe(segments[batch], _as_part(progress, done, len(segments)))
        scores[batch, :count], missed = _project(rows, fitted)
        if remainder:
            scores[batch, count] = REMAINDER_WEIGHT * np.maximum(missed - fitted["most_missed"], 0)
    return scores


def _project(rows: Array, fitted: Fitted) -> tuple[Array, Array]:
    """Each row's scores, and the length of what they leave out."""
    centred = rows - fitted["mean"]
    scores = centred @ fitted["axes"]
    centred -= scores @ fitted["axes"].T
    return scores, np.sqrt(np.einsum("ij,ij->i", centred, centred))


def _as_part(progress: Progress, before: int, total: int) -> Progress:
    return lambda step, done, _: progress(step, before + done, total)
