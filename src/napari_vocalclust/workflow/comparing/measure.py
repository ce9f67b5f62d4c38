"""Acoustic measurements of a project's segments."""

from functools import partial

import numpy as np
import pandas as pd

from napari_vocalclust.arrays import Array
from napari_vocalclust.evaluation.acoustics import MEASURES, measure
from napari_vocalclust.features.mel import describe_spans
from napari_vocalclust.progress import Progress, silent
from napari_vocalclust.project.project import Project
from napari_vocalclust.segmentation.species import HIGHEST_AUDIBLE_RATE
from napari_vocalclust.workflow.analysing.analysis import stored_settings

DECIMALS = {"duration_s": 6, "loudness_dbfs": 2, "wiener_entropy": 3} | {m: 1 for m in MEASURES if m.endswith("_hz")}


def measurements(project: Project, ids: Array, progress: Progress = silent) -> pd.DataFrame:
    """Duration, loudness, frequencies, Wiener entropy and pitch by segment id. It reads the audio."""
    ids = np.asarray(ids, np.int64)
    # "auto" takes a high sampling rate for ultrasound, but birds are recorded at such rates too.
    low_hz = stored_settings(project).segmenting.scale(HIGHEST_AUDIBLE_RATE).low_hz
    describe, segments = partial(measure, low_hz=low_hz), project.all_segments[ids]
    values = describe_spans(segments, describe, (len(MEASURES),), progress, "Measuring segments", np.float64)
    return pd.DataFrame(values, pd.Index(ids, name="segment"), list(MEASURES)).round(DECIMALS)
