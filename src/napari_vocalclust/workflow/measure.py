"""Acoustic measurements of a project's segments."""

from functools import partial

import numpy as np
import pandas as pd

from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.evaluation.acoustics import MEASURES, measure
from napari_vocalclust.features.mel import describe_spans
from napari_vocalclust.project.dataset import Dataset

DECIMALS = {"duration_s": 6, "loudness_dbfs": 2, "wiener_entropy": 3} | {m: 1 for m in MEASURES if m.endswith("_hz")}


def measurements(project: Dataset, ids: Array, progress: Progress = silent) -> pd.DataFrame:
    """Duration, loudness, frequencies, Wiener entropy and pitch by segment id. It reads the audio.

    Args:
        project: An open project.
        ids: Segment ids.
        progress: Called with the step's name, the amount done and the total.
    """
    ids = np.asarray(ids, np.int64)
    describe, segments = partial(measure, band=project.run.scale.band), project.all_segments[ids]
    values = describe_spans(segments, describe, (len(MEASURES),), progress, "Measuring segments", np.float64)
    values[:, MEASURES.index("duration_s")] = segments.duration_s  # a very long one was read in excerpts
    return pd.DataFrame(values, pd.Index(ids, name="segment"), list(MEASURES)).round(DECIMALS)
