"""The table that our Points and Shapes carry, and taking up what is written in its `label` and `tags`."""

import numpy as np
import pandas as pd
from napari.layers import Layer

from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.common.tags import split_tags
from napari_vocalclust.plugin.session import Session
from napari_vocalclust.project.labeling import Labeling

FIXED, WRITABLE = ["segment", "file", "onset_s", "offset_s"], ["label", "tags"]
AS_READ = "features as read"
"""The metadata key that lets a writer see what was changed where no window followed the layer."""


def segment_features(labeling: Labeling, ids: Array) -> pd.DataFrame:
    # The number comes first, so that Qt never takes napari's tooltip for rich text.
    project, segments = labeling.project, labeling.project.all_segments[ids]
    files = pd.Series(np.array(project.file_names, object)[segments.recording], dtype=object)
    places = {"segment": ids, "file": files, "onset_s": segments.onset_s, "offset_s": segments.offset_s}
    return pd.DataFrame(places | _texts(labeling, ids))


def _texts(labeling: Labeling, ids: Array) -> dict[str, pd.Series]:
    return {
        "label": pd.Series(labeling.names_of(ids), dtype=object),
        "tags": pd.Series(labeling.tags_of(ids), dtype=object),
    }


def are_alike(table: pd.DataFrame, other: pd.DataFrame, columns: list[str]) -> bool:
    return all(name in table and np.array_equal(table[name], other[name]) for name in columns)


def store_edits(labeling: Labeling, shown: pd.DataFrame, table: pd.DataFrame) -> None:
    """As one undo step, the labels and tags in which `table` differs from what was `shown`."""
    if not (are_alike(table, shown, FIXED) and set(WRITABLE) <= set(table)):
        raise VocalclustError("Of a segment's features, only label and tags can be edited.")
    ids, old, new = shown["segment"].to_numpy(), shown[WRITABLE].to_numpy(object), table[WRITABLE].to_numpy(object)
    new = np.where(pd.isna(new), "", new)
    renamed, retagged = (old != new).T
    with labeling.edit("Edit features"):
        if renamed.any():
            labeling.assign(ids[renamed], new[renamed, 0])
        for (before, after), rows in pd.Series(ids[retagged]).groupby([old[retagged, 1], new[retagged, 1].astype(str)]):
            had, has = split_tags(before), split_tags(after)
            for tag in dict.fromkeys(had + has):
                if (tag in had) != (tag in has):
                    (labeling.tag if tag in has else labeling.untag)(rows.to_numpy(), tag)


class Features:
    """Keeps a layer's features and the labeling alike, whichever of them changes."""

    def __init__(self, session: Session, layer: Layer) -> None:
        self._session, self.layer = session, layer
        self._shown: pd.DataFrame | None = None
        layer.metadata.pop(AS_READ, None)

    def show(self, ids: Array, anew: bool = False) -> None:
        """`anew` is for a layer whose rows have changed. Otherwise, columns that others have added stay."""
        labeling, shown = self._session.labeling, self._shown
        if anew or shown is None or not np.array_equal(ids, shown["segment"]):
            self._shown = segment_features(labeling, ids)
            self.layer.features = self._shown.copy()
        elif not are_alike(pd.DataFrame(texts := _texts(labeling, ids)), shown, WRITABLE):
            self._shown = shown.assign(**texts)
            self.layer.features = self.layer.features.assign(**{name: text.copy() for name, text in texts.items()})

    def take_edits(self) -> None:
        """napari's features table writes its cells without an event, so a window also calls this now and then."""
        table, shown = self.layer.features, self._shown
        if shown is not None and len(table) == len(shown) and not are_alike(table, shown, FIXED + WRITABLE):
            with self._session.messages.reporting():
                try:
                    store_edits(self._session.labeling, shown, table)
                finally:
                    if not are_alike(self.layer.features, self._shown, FIXED + WRITABLE):
                        self.show(shown["segment"].to_numpy(), anew=True)
