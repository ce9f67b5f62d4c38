"""The labelled recordings that the benchmarks score on, found through VOCALCLUST_SHARED."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from napari_vocalclust.audio.finding import open_recordings
from napari_vocalclust.audio.segments import Segments

CACHE = Path(__file__).parent / ".cache"


def data_folder():
    if "VOCALCLUST_SHARED" not in os.environ:
        sys.exit("Set VOCALCLUST_SHARED to the folder that holds data/; docs/benchmarks/README.md describes it.")
    return Path(os.environ["VOCALCLUST_SHARED"]) / "data"


def sets(group):
    """The folders of one group: songs, calls, animals, rooms or boundaries."""
    return sorted(path.parent for path in (data_folder() / group).glob("*/annotations.csv"))


def load(folder):
    """A set's segments and reference labels, in the order of its annotations.csv."""
    recordings, _ = open_recordings([folder])
    table = pd.read_csv(folder / "annotations.csv", dtype={"label": str}, keep_default_na=False)
    index = table["file"].map({r.path.name: i for i, r in enumerate(recordings)}).to_numpy()
    rate, frames = np.array([(r.rate, r.frames) for r in recordings])[index].T
    start, stop = (np.round(table[edge].to_numpy() * rate).astype(np.int64) for edge in ("onset_s", "offset_s"))
    return Segments(recordings, index, start, np.minimum(stop, frames)), table["label"].to_numpy(object)
