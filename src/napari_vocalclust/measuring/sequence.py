"""Where sounds stand in their bouts. The arrays are in time order, one recording after another."""

import numpy as np
import pandas as pd

from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import VocalclustError


def gaps_before(recording: Array, onset_s: Array, offset_s: Array) -> Array:
    """The time since all earlier sounds ended; NaN for a recording's first."""
    return onset_s - pd.Series(offset_s).groupby(recording).cummax().groupby(recording).shift().to_numpy()


def bout_numbers(gaps_s: Array, bout_gap_s: float) -> Array:
    """Counted from 0 through all the recordings. A silence of more than `bout_gap_s` ends a bout."""
    if not bout_gap_s >= 0:
        raise VocalclustError(f"The bout gap is {bout_gap_s}; it must be 0 seconds or more.")
    return np.cumsum(~(gaps_s <= bout_gap_s)) - 1


def sequence_measures(recording: Array, onset_s: Array, offset_s: Array, bout_gap_s: float) -> dict[str, Array]:
    """The columns of `SEQUENCE`. Bouts count from 1 in each recording, and places from 1 in each bout."""
    gaps_s = gaps_before(recording, onset_s, offset_s)
    numbers = bout_numbers(gaps_s, bout_gap_s)
    return {
        "bout": numbers + 1 - np.maximum.accumulate(np.isnan(gaps_s) * numbers),
        "place_in_bout": np.arange(len(numbers)) + 1 - numbers.searchsorted(numbers),
        "gap_before_s": gaps_s,
    }
