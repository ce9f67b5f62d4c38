"""The table that our Points and Shapes carry, and taking up what is written in its `label` and `tags`."""

import numpy as np
import pandas as pd
from napari.layers import Layer

from napari_vocalclust.common.arrays import NO_IDS, Array
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.common.tags import split_tags
from napari_vocalclust.plugin.session import Session
from napari_vocalclust.project.labeling import Labeling

WRITABLE = ["label", "tags"]


def segment_features(labeling: Labeling, ids: Array) -> pd.DataFrame:
    # The number comes first, so that Qt never takes napari's tooltip for rich text.
    project, segments = labeling.project, labeling.project.all_segments[ids]
    files = pd.Series(np.array(project.file_names, object)[segments.recording], dtype=object)
    places = {"segment": ids, "file": files, "onset_s": segments.onset_s, "offset_s": segments.offset_s}
    texts = zip(WRITABLE, _texts(labeling, ids), strict=True)
    return pd.DataFrame(places | {name: pd.Series(column, dtype=object) for name, column in texts})


def _texts(labeling: Labeling, ids: Array) -> Array:
    return np.array([labeling.names_of(ids), labeling.tags_of(ids)], object)


class Features:
    """Keeps a layer's features and the labeling alike, whichever of them changes."""

    def __init__(self, session: Session, layer: Layer) -> None:
        self._session, self._layer = session, layer
        self._ids, self._shown = NO_IDS, np.empty((2, 0), object)

    def show(self, ids: Array, anew: bool = False) -> None:
        """`anew` is for a layer whose rows have changed."""
        texts = _texts(self._session.labeling, ids)
        if anew or not (np.array_equal(ids, self._ids) and np.array_equal(texts, self._shown)):
            self._ids, self._shown = ids, texts
            self._layer.features = segment_features(self._session.labeling, ids)

    def take_edits(self) -> None:
        """napari's features table writes its cells without an event, so a window also calls this now and then."""
        table, ids, shown = self._layer.features, self._ids, self._shown
        if not (len(ids) and len(table) == len(ids) and self._session.has_project):
            return
        with self._session.messages.reporting():
            if not (set(WRITABLE) <= set(table) and np.array_equal(table.get("segment", ids), ids)):
                self.show(ids, anew=True)
                raise VocalclustError("Of a segment's features, only label and tags can be edited.")
            written = np.array([table[name].to_numpy(object) for name in WRITABLE])
            if not len(rows := np.flatnonzero((written != shown).any(axis=0))):
                return
            self._shown = written
            try:
                self._store(ids[rows], shown[:, rows], np.where(pd.isna(written[:, rows]), "", written[:, rows]))
            finally:
                self.show(self._ids)

    def _store(self, ids: Array, old: Array, new: Array) -> None:
        labeling, renamed = self._session.labeling, old[0] != new[0]
        with labeling.edit("Edit features"):
            if renamed.any():
                labeling.assign(ids[renamed], new[0][renamed])
            for (before, after), rows in pd.Series(ids).groupby([old[1], new[1].astype(str)]):
                had, has = split_tags(before), split_tags(after)
                for tag in had:
                    if tag not in has:
                        labeling.untag(rows.to_numpy(), tag)
                for tag in has:
                    if tag not in had:
                        labeling.tag(rows.to_numpy(), tag)
