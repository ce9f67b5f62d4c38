"""A labeling as a table with one row per segment, and back."""

import json
from collections.abc import Iterable

import numpy as np
import pandas as pd

from napari_vocalclust.audio.band import FREQUENCIES
from napari_vocalclust.common import tags
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.measuring.columns import measured_by_us
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.state import ACCEPTED, JUDGED, LABELLED_BY, UNASSIGNED

PLACE = ["file", "onset_s", "offset_s"]


def to_table(labeling: Labeling) -> pd.DataFrame:
    """By segment id, in time order, without rejected segments: our CSV's columns, then any imported ones."""
    ids = labeling.ids()
    ids = labeling.project.all_segments.in_time_order(ids)
    members = labeling._state.members[ids]
    table = labeling.project.times(ids)
    table["label"] = pd.array(labeling.names_of(ids), "str")
    table["tags"] = pd.array(members["tags"], "str")
    source = np.where(members["cluster"] == UNASSIGNED, "", np.array(LABELLED_BY)[members["decided_by"]])
    table["labelled_by"] = pd.array(source, "str")
    table["confidence"] = labeling.confidence_of(ids)
    extra = pd.DataFrame([json.loads(text) if text else {} for text in members["extra"]], table.index)
    extra = extra.fillna("").astype("str")
    for name, bounds in zip(FREQUENCIES, labeling.project.all_segments.band[ids].T, strict=True):
        if name in extra:  # a table's own bounds, where it marked a stretch that the project had already
            bounds = pd.to_numeric(extra.pop(name), errors="coerce").fillna(pd.Series(bounds, table.index)).to_numpy()
        if np.isfinite(bounds).any():
            table[name] = bounds
    return table.join(extra.rename(columns={name: f"{name}_imported" for name in table}))


def fill_from_table(labeling: Labeling, ids: Array, table: pd.DataFrame, exported: Iterable[Labeling] = ()) -> None:
    """Give segments the labels, tags and other columns of a table's rows. Labels are a person's unless it says not.

    If it is an export of one of the `exported`, a label that has been changed since is a person's too.
    """
    with labeling.edit("Import"):
        state, names = labeling._state, table["label"].to_numpy(object)
        labeling.assign(ids, names)
        understood = [*PLACE, "label", "tags"]
        who = table["labelled_by"].str.strip().str.lower().to_numpy(object) if "labelled_by" in table else None
        if who is not None and set(who) <= {*LABELLED_BY, ""}:
            understood += ["labelled_by", "confidence"]
            understood += measured_by_us(table.columns)
            confidence = pd.to_numeric(table.reindex(columns=["confidence"])["confidence"], errors="coerce").to_numpy(
                float
            )
            guessed = np.isin(who, LABELLED_BY[:JUDGED]) & ~_corrected(ids, names, confidence, exported)
            state.members["locked"][ids[guessed]] = False
            labeling.guess(ids[guessed], names[guessed], confidence[guessed])
            labeling.accept(ids[guessed & (who == LABELLED_BY[ACCEPTED])])
        if "tags" in table:
            state.members["tags"][ids] = [text and tags.join_tags(tags.split_tags(text)) for text in table["tags"]]
        extra = table.drop(columns=understood, errors="ignore").astype("str").fillna("")
        rows = extra.to_dict("records") if extra.size else []
        state.members["extra"][ids] = [json.dumps(row, ensure_ascii=False) for row in rows] or ""


def _corrected(ids: Array, names: Array, confidence: Array, exported: Iterable[Labeling]) -> Array:
    """The rows whose name is not that of most of their cluster, in the labeling that gave them their confidence."""
    source = max(exported, key=lambda labeling: np.sum(labeling.confidence_of(ids) == confidence), default=None)
    if source is None or 2 * np.sum(same := source.confidence_of(ids) == confidence) <= np.isfinite(confidence).sum():
        return np.zeros(len(ids), bool)
    merged = pd.Series(source.tags_of(ids)).str.findall(rf"{tags.FORMER}[^;]*").str.join(";")
    usual = pd.Series(names).groupby([source.clusters_of(ids), merged]).transform(lambda held: held.mode()[0])
    return same & (usual.to_numpy(object) != names)
