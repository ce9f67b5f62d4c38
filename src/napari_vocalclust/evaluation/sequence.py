"""Which cluster follows which, within bouts."""

import numpy as np
import pandas as pd

from napari_vocalclust.evaluation.contingency import Contingency, entropy_bits


def transitions(segments: pd.DataFrame, bout_gap_s: float) -> Contingency:
    """Counts from each `label` (rows) to the next (columns).

    None crosses from one `recording` to another, a silence longer than the gap, or an unassigned segment.
    """
    ordered = segments.sort_values(["recording", "onset_s", "offset_s"])
    labels = ordered["label"].to_numpy(object)
    sounding_until = ordered.groupby("recording")["offset_s"].cummax().to_numpy()
    pause = ordered["onset_s"].to_numpy()[1:] - sounding_until[:-1]
    within = (np.diff(ordered["recording"]) == 0) & (pause <= bout_gap_s) & (labels[:-1] != "") & (labels[1:] != "")
    return Contingency.of(labels[:-1][within], labels[1:][within])


def transition_entropy(table: Contingency) -> float:
    """The entropy of the next label given the present one, in bits: 0 for a fixed sequence, NaN with no transition."""
    if not table.counts.nnz:
        return np.nan
    return max(entropy_bits(table.counts.data) - entropy_bits(table.counts.sum(axis=1)), 0.0)
