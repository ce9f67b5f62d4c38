"""Two files or sheets that annotate one recording."""

import re

import numpy as np

from napari_vocalclust.arrays import Array
from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.formats.annotations import Annotations

SAME_TIME_S = 0.001
"""Two files that differ by less are copies of one annotation."""
_NUMBERED_TABLE = re.compile(r"\.Table\.\d+\.selections\.txt$", re.IGNORECASE)


def add_up(a: Annotations, b: Annotations) -> bool:
    """Raven's numbered tables do."""
    return a.path.parent == b.path.parent and all(_NUMBERED_TABLE.search(part.path.name) for part in (a, b))


def require_copies(a: Annotations, a_rows: Array, b: Annotations, b_rows: Array, recording: str) -> None:
    """Files that disagree are for the user to choose from."""
    times = ["onset_s", "offset_s"]
    ours, theirs = (table.sort_values([*times, "label"]) for table in (a.table.iloc[a_rows], b.table.iloc[b_rows]))
    same_labels = list(ours["label"]) == list(theirs["label"])
    if not (same_labels and np.allclose(ours[times], theirs[times], rtol=0, atol=SAME_TIME_S)):
        advice = "Give one file, or a folder with one set of annotations"
        if a.path == b.path:
            advice = "Hide or delete one sheet, or name each sheet after its recording"
        raise VocalclustError(f"{a.where} and {b.where} both annotate {recording}, and they differ. {advice}.")
