"""A vector per segment, of whichever kind the settings name."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from napari_vocalclust.audio.band import EVERY_FREQUENCY, Band
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.common.arrays import Array, Fitted, principal_axes, sample_rows
from napari_vocalclust.common.progress import Progress, in_threads, one_blas_thread, silent
from napari_vocalclust.features import raw, shape
from napari_vocalclust.features.mel import choose_band
from napari_vocalclust.features.views import unit
from napari_vocalclust.features.weights import damping, fit_views, weighed
from napari_vocalclust.features.whisper import first_layer, first_position
from napari_vocalclust.settings import FeatureSettings

AT_ONCE, PROJECTED_AT_ONCE = 4096, 512
IN_A_ROW = 8
"""The sample takes segments in runs of this many. Single ones would have nearly all the audio decoded twice."""
REMAINDER_WEIGHT = 0.8
"""Less than 1, since components fit their own sample better than they fit new segments of the same types."""

Describe = Callable[[Segments, Progress], Array]


class Kind(NamedTuple):
    choose: Callable[[Segments, Band], Fitted]
    """What it needs to know of the whole set of segments, within the run's band."""
    describe: Callable[[Segments, FeatureSettings, Fitted, Progress], Array]
    """A float32 row for each of any segments."""
    components: int = 0
    """How many principal components of those rows to keep; 0 keeps the rows."""
    remainder: bool = False
    damped: bool = False


KINDS = {
    "shape": Kind(shape.choose, shape.describe, 100, remainder=True, damped=True),
    "whisper-fast": Kind(
        lambda segments, within: {"band": choose_band(segments, within)}, first_layer, 50, remainder=True
    ),
    "whisper": Kind(lambda segments, within: {}, first_position),
    "raw": Kind(raw.choose, raw.describe),
    "pca": Kind(raw.choose, raw.describe, 50),
}


@one_blas_thread()
def fit_features(
    segments: Segments, settings: FeatureSettings, within: Band = EVERY_FREQUENCY, progress: Progress = silent
) -> tuple[Array, Fitted]:
    """A float32 row per segment, and what was learned from the segments."""
    kind = KINDS[settings.features]
    fitted = kind.choose(segments, within)
    if not kind.components:
        return kind.describe(segments, settings, fitted, progress), fitted
    scores, components = _fit_reduced(segments, _describer(settings, fitted), progress, kind, fitted.get("views"))
    if kind.damped:
        matrix = np.eye(scores.shape[1], dtype=np.float32)  # the last column, the remainder, stays as it is
        matrix[:-1, :-1] = damping(scores[:, :-1])
        scores, components["damping"] = scores @ matrix, matrix
    return _directions(scores, fitted), fitted | components


@one_blas_thread()
def apply_features(segments: Segments, settings: FeatureSettings, fitted: Fitted, progress: Progress = silent) -> Array:
    """Rows for any segments, comparable with those that `fit_features` gave."""
    kind, describe = KINDS[settings.features], _describer(settings, fitted)
    rows = _apply_reduced(segments, describe, fitted, progress) if kind.components else describe(segments, progress)
    return _directions(rows @ fitted["damping"] if kind.damped else rows, fitted)


def _directions(rows: Array, fitted: Fitted) -> Array:
    """With many views, how a call differs from the mean counts, not how far: or a faint call is near every other."""
    return unit(rows) if "views" in fitted else rows


def _describer(settings: FeatureSettings, fitted: Fitted) -> Describe:
    return lambda segments, progress: KINDS[settings.features].describe(segments, settings, fitted, progress)


def _fit_reduced(
    segments: Segments, describe: Describe, progress: Progress, kind: Kind, views: Array | None
) -> tuple[Array, Fitted]:
    """Components from a sample of the segments, and every segment's scores on them.

    What is new about a new kind of sound lies mostly outside the components, so its scores alone look familiar.
    With `remainder`, a last column says how much more they miss of a segment than of any in the sample.
    """
    runs = np.arange(len(segments)) // IN_A_ROW
    sample = np.sort(segments.time_order()[np.isin(runs, sample_rows(runs[-1] + 1, -(-AT_ONCE // IN_A_ROW)))])
    rest = np.setdiff1d(np.arange(len(segments)), sample)
    rows = describe(segments[sample], _as_part(progress, 0, len(segments)))
    fitted, remainder = {} if views is None else fit_views(rows, views), kind.remainder
    rows = weighed(rows, fitted)
    fitted |= {"mean": rows.mean(axis=0), "axes": principal_axes(rows, kind.components)}
    scores = np.zeros((len(segments), fitted["axes"].shape[1] + remainder), np.float32)
    scores[sample, : fitted["axes"].shape[1]], missed = _project(rows, fitted)
    if remainder:
        fitted["most_missed"] = np.array(missed.max())
    scores[rest] = _apply_reduced(segments[rest], describe, fitted, _as_part(progress, len(sample), len(segments)))
    return scores, fitted


def _apply_reduced(segments: Segments, describe: Describe, fitted: Fitted, progress: Progress) -> Array:
    count, remainder = fitted["axes"].shape[1], "most_missed" in fitted
    scores = np.empty((len(segments), count + remainder), np.float32)
    order = segments.time_order()
    for done in range(0, len(segments), AT_ONCE):
        batch = order[done : done + AT_ONCE]
        rows = weighed(describe(segments[batch], _as_part(progress, done, len(segments))), fitted)
        scores[batch, :count], missed = _project(rows, fitted)
        if remainder:
            scores[batch, count] = REMAINDER_WEIGHT * np.maximum(missed - fitted["most_missed"], 0)
    return scores


def _project(rows: Array, fitted: Fitted) -> tuple[Array, Array]:
    """Each row's scores, and the length of what they leave out."""

    def project(part: Array) -> Array:
        centred = part - fitted["mean"]
        scores = centred @ fitted["axes"]
        centred -= scores @ fitted["axes"].T
        return np.c_[scores, np.sqrt(np.einsum("ij,ij->i", centred, centred))]

    both = np.vstack(list(in_threads(project, np.split(rows, range(PROJECTED_AT_ONCE, len(rows), PROJECTED_AT_ONCE)))))
    return both[:, :-1], both[:, -1]


def _as_part(progress: Progress, before: int, total: int) -> Progress:
    return lambda step, done, _: progress(step, before + done, total)
