"""A labeling as a table with one row per segment, and back."""

import json

import numpy as np
import pandas as pd

from napari_vocalclust.common import tags
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.evaluation.acoustics import MEASURES
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.state import ACCEPTED, LABELLED_BY, MACHINE, UNASSIGNED

PLACE = ["file", "onset_s", "offset_s"]


def to_table(labeling: Labeling) -> pd.DataFrame:
    """By segment id, in time order, without rejected segments: our CSV's columns, then any imported ones."""
    ids = labeling.ids()
    ids = ids[labeling.project.all_segments[ids].time_order()]
    members = labeling._state.members[ids]
    table = labeling.project.times(ids)
    table["label"] = pd.array(labeling.names_of(ids), "str")
    table["tags"] = pd.array(members["tags"], "str")
    source = np.where(members["cluster"] == UNASSIGNED, "", np.array(LABELLED_BY)[members["decided_by"]])
    table["labelled_by"] = pd.array(source, "str")
    table["confidence"] = labeling.confidence_of(ids)
    extra = pd.DataFrame([json.loads(text) if text else {} for text in members["extra"]], table.index)
    return table.join(extra.fillna("").astype("str").rename(columns={name: f"{name}_imported" for name in table}))


def fill_from_table(labeling: Labeling, ids: Array, table: pd.DataFrame) -> None:
    """Give segments the labels, tags and other columns of a table's rows. Labels are a person's unless it says not."""
    with labeling.edit("Import"):
        state = labeling._state
        names = table["label"].to_numpy(object)
        labeling.assign(ids, names)
        understood = [*PLACE, "label", "tags"]
        if {"labelled_by", "confidence"} <= set(table):
            understood += ["labelled_by", "confidence"]
            if set(MEASURES) <= set(table):  # our own, which an export measures anew
                understood += MEASURES
            accepted = (table["labelled_by"] == LABELLED_BY[ACCEPTED]).to_numpy()
            guessed = (table["labelled_by"] == LABELLED_BY[MACHINE]).to_numpy() | accepted
            state.members["locked"][ids[guessed]] = False
            labeling.guess(ids[guessed], names[guessed], pd.to_numeric(table["confidence"], errors="coerce")[guessed])
            labeling.accept(ids[accepted])
        if "tags" in table:
            state.members["tags"][ids] = [text and tags.join_tags(tags.split_tags(text)) for text in table["tags"]]
        extra = table.drop(columns=understood, errors="ignore").astype("str").fillna("")
        state.members["extra"][ids] = [json.dumps(row, ensure_ascii=False) for row in extra.to_dict("records")] or ""
