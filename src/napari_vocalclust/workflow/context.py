"""Facts about recordings, such as animal, age or condition: for colouring, counting and export, never clustering."""

import pandas as pd

from napari_vocalclust.arrays import Array
from napari_vocalclust.project.project import Project

NOTE = "context"


def context_columns(project: Project, ids: Array) -> pd.DataFrame:
    """The facts as text by segment id; "" where the table had no row for the recording."""
    facts = pd.DataFrame(project.note(NOTE, {}), dtype="str").reindex(project.all_segments.recording[ids])
    return facts.fillna("").set_axis(pd.Index(ids, name="segment"))
