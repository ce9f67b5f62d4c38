"""A majority among labelings whose clusters have different names."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_vocalclust.arrays import Array
from napari_vocalclust.evaluation.contingency import Contingency


class Vote(NamedTuple):
    label: Array
    """Each segment's commonest label."""
    support: Array
    """The share of the labelings that gave it."""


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
