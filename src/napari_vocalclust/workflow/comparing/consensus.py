"""Several of a project's labelings on the same segments: where they differ, and what most of them say."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from napari_vocalclust import tags
from napari_vocalclust.arrays import Array
from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.evaluation.timeline import SILENT, counterparts
from napari_vocalclust.evaluation.voting import Vote, vote
from napari_vocalclust.project.labeling import MANUAL, SEMI_AUTOMATED, Labeling
from napari_vocalclust.project.project import Project
from napari_vocalclust.workflow.comparing.compare import timed

MAJORITY = 0.5


def disagreement(project: Project, names: Sequence[str], ids: Array) -> pd.Series:
    """By segment id, the share of these labelings that do not give the commonest label: 0 where all agree."""
    return pd.Series(1 - _poll(_voters(project, names), ids)[0].support, pd.Index(ids, name="segment"))


def consensus(project: Project, names: Sequence[str], name: str = "consensus") -> Labeling:
    """A new labeling of the first one's segments, each with the label that more than half of the labelings give.

    The others are left unassigned and tagged as disputed. A segment that more than half reject is rejected.
    """
    voters = _voters(project, names)
    ids = voters[0].ids(with_rejected=True)
    result, rejected = _poll(voters, ids)
    settled = result.support > MAJORITY
    kinds = {voter.kind for voter in voters}
    with project.building(name, kinds.pop() if len(kinds) == 1 else SEMI_AUTOMATED, ids) as labeling:
        labeling.mark_consensus()
        if labeling.began == MANUAL:
            labeling.assign(ids[settled], result.label[settled])
        else:
            labeling.guess(ids[settled], result.label[settled], result.support[settled])
        if labeling.began == SEMI_AUTOMATED:
            labeling.lock(ids[settled])
        labeling.tag(ids[~settled], tags.DISPUTED)
        labeling.reject(ids[rejected > MAJORITY])
    return labeling


def disputed(labeling: Labeling) -> Array:
    """Ids of the segments that still await review; assigning one clears its tag."""
    ids = labeling.ids()
    return ids[labeling.have_tag(ids, tags.DISPUTED)]


def labels_on(labeling: Labeling, ids: Array) -> Array:
    """What a labeling calls any of the project's segments, even those whose boundaries it does not share."""
    return _opinion(labeling, ids)[0]


def _voters(project: Project, names: Sequence[str]) -> list[Labeling]:
    if len(set(names)) < 2:
        raise VocalclustError("Choose at least two labelings.")
    return [project.labeling(name) for name in dict.fromkeys(names)]


def _poll(voters: Sequence[Labeling], ids: Array) -> tuple[Vote, Array]:
    """The vote on each segment, and the share of the voters that reject it."""
    labels, rejections = zip(*(_opinion(voter, ids) for voter in voters), strict=True)
    return vote(labels), np.mean(rejections, axis=0)


def _opinion(labeling: Labeling, ids: Array) -> tuple[Array, Array]:
    """The label and the rejection of each segment itself, or else of the labeling's segment that covers most of it."""
    own, found = labeling.ids(with_rejected=True), np.array(ids, np.int64)
    if (foreign := ~np.isin(found, own)).any():
        rows = counterparts(timed(labeling.project, found[foreign]), timed(labeling.project, own))
        found[foreign] = np.append(own, SILENT)[rows]
    rejected = (found != SILENT) & labeling.are_rejected(found)
    return np.where((found == SILENT) | rejected, "", labeling.names_of(found)), rejected
