"""Several of a project's labelings on the same segments: where they differ, and what most of them say."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_vocalclust.common import tags
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.evaluation.agreement import Contingency
from napari_vocalclust.evaluation.timeline import SILENT, counterparts
from napari_vocalclust.project.labeling import SEMI_AUTOMATED, Labeling
from napari_vocalclust.project.project import Project
from napari_vocalclust.project.state import ACCEPTED, JUDGED, MACHINE
from napari_vocalclust.workflow.compare import timed

MAJORITY = 0.5


class Vote(NamedTuple):
    label: Array
    """Each segment's commonest label."""
    support: Array
    """The share of the labelings that gave it."""


def disagreement(project: Project, names: Sequence[str], ids: Array) -> pd.Series:
    """By segment id, the share of these labelings that do not give the commonest label: 0 where all agree."""
    return pd.Series(1 - _poll(_voters(project, names), ids)[0].support, pd.Index(ids, name="segment"))


def consensus(project: Project, names: Sequence[str], name: str = "consensus") -> Labeling:
    """A new labeling of the first one's segments, each with the label that more than half of the labelings give.

    The others are left unassigned and tagged as disputed. A segment that more than half reject is rejected.

    Args:
        project: An open project.
        names: Two or more of its labelings.
        name: What to call the new one.
    """
    voters = _voters(project, names)
    ids = voters[0].ids(with_rejected=True)
    result, rejected = _poll(voters, ids)
    settled = result.support > MAJORITY
    kinds = {voter.kind for voter in voters}
    with project.building(name, kinds.pop() if len(kinds) == 1 else SEMI_AUTOMATED, ids) as labeling:
        labeling.mark_consensus()
        theirs = [(voter, _counterparts(voter, ids)) for voter in voters]
        deciders = np.array([np.where(found == SILENT, MACHINE, voter.decided_by(found)) for voter, found in theirs])
        locks = np.mean([voter.are_locked(found) & (found != SILENT) for voter, found in theirs], axis=0)
        judged, accepted = (settled & (np.mean(deciders >= who, axis=0) > MAJORITY) for who in (JUDGED, ACCEPTED))
        labeling.guess(ids[settled], result.label[settled], result.support[settled])
        labeling.lock(ids[settled & (locks > MAJORITY)])
        labeling.accept(ids[accepted])
        labeling.assign(ids[judged], result.label[judged])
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
    """Its label and its rejection of each segment."""
    found = _counterparts(labeling, ids)
    rejected = (found != SILENT) & labeling.are_rejected(found)
    return np.where((found == SILENT) | rejected, "", labeling.names_of(found)), rejected


def _counterparts(labeling: Labeling, ids: Array) -> Array:
    """Each segment itself, or else the labeling's segment that covers most of it, or `SILENT`."""
    own, found = labeling.ids(with_rejected=True), np.array(ids, np.int64)
    if (foreign := ~labeling.has(found)).any():
        rows = counterparts(timed(labeling.project, found[foreign]), timed(labeling.project, own))
        found[foreign] = np.append(own, SILENT)[rows]
    return found


def vote(labelings: Sequence[Array]) -> Vote:
    """From each labeling's text labels for the same segments; "" is a vote for leaving the segment unassigned.

    Matching three or more labelings at once has no quick exact method, so each is matched in turn to all before it,
    starting from the one most like the others. A cluster takes its name from the earliest labeling that has it.
    """
    codes, names = zip(*(_numbered(labels) for labels in labelings), strict=True)
    centrality = [sum(Contingency.of(mine, theirs).ari() for theirs in codes) for mine in codes]
    ballots = np.empty((0, len(codes[0])), np.int64)
    common = {}
    for index in np.argsort(-np.array(centrality), kind="stable").tolist():
        common[index] = _common_numbers(codes[index], len(names[index]), ballots)
        ballots = np.vstack([ballots, common[index][codes[index]]])

    called = {0: ""}
    for index in range(len(labelings)):
        for number, name in zip(common[index].tolist(), names[index], strict=True):
            if number not in called:
                while name in called.values():
                    name += "′"
                called[number] = name
    support = np.array([(ballots == ballot).mean(axis=0) for ballot in ballots])
    winner = np.take_along_axis(ballots, support.argmax(axis=0)[None], axis=0)[0]
    return Vote(pd.Series(winner).map(called).to_numpy(object), support.max(axis=0))


def _numbered(labels: Array) -> tuple[Array, Array]:
    """Codes and names, with 0 for unassigned."""
    codes, names = pd.factorize(np.concatenate([np.array([""], object), labels]))
    return codes[1:], names


def _common_numbers(codes: Array, count: int, ballots: Array) -> Array:
    """For each of a labeling's clusters, the number of its match among the ballots so far, or else a new number."""
    mine, theirs = np.tile(codes, len(ballots)), ballots.ravel()
    both = (mine > 0) & (theirs > 0)
    partner = Contingency.of(mine[both], theirs[both]).partners() | {0: 0}
    return np.array([partner.get(code, ballots.max(initial=0) + code) for code in range(count)])
