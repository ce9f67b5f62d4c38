"""Groups of recordings that proofreading can be limited to."""

from collections.abc import Sequence
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from napari_vocalclust.common.arrays import Array
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.workflow.context import NOTE, in_order
from napari_vocalclust.workflow.measure import project_clock


def scopes(labeling: Labeling) -> dict[str, Array]:
    """Recording ids by the name of a group: "new", "day 2023-03-12", "folder pre" or "treatment: saline".

    "new" holds the recordings that were last added to `labeling`. A grouping is left out if it makes one group of all
    the recordings, or a group of each.
    """
    project, ids = labeling.project, recordings_of(labeling)
    files, starts = project.file_names, project_clock(project, metadata="lacking").starts
    groupings: dict[str, Sequence[str]] = {
        "day ": [starts[id].day_name for id in ids],
        "folder ": [subfolder(files[id]) for id in ids],
    }
    for fact, values in project.note(NOTE, {}).items():
        groupings[f"{fact}: "] = [values[id] if id < len(values) else "" for id in ids]
    found = {"new": np.array(new)} if (new := labeling.new_recordings()) else {}
    for prefix, keys in groupings.items():
        groups = pd.Series(ids).groupby(np.array(keys, object)).indices
        if len(groups) > 1 and any(key and len(rows) > 1 for key, rows in groups.items()):
            found |= {prefix + key: ids[groups[key]] for key in in_order(map(str, groups)) if key}
    return found


def recordings_of(labeling: Labeling) -> Array:
    """Ids of the recordings that it speaks for, with those in which nobody has found a segment."""
    project, recording = labeling.project, labeling.project.all_segments.recording
    held = recording[np.r_[labeling.ids(with_rejected=True), labeling.removed_ids()]]
    empty = np.setdiff1d(np.arange(len(project.recordings)), recording)
    return np.unique(np.r_[held, empty, labeling.checked_recordings(), labeling.new_recordings()]).astype(np.int64)


def subfolder(file: str) -> str:
    return "/".join(PurePosixPath(file).parts[:-1])
