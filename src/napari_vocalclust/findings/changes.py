"""What changed between groups: within each animal by its recordings, and over several animals by the animals."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from napari_vocalclust.common.arrays import Array
from napari_vocalclust.evaluation.differences import Sums, between_animals, differences
from napari_vocalclust.findings.quantities import CONTINUOUS, KEYS, RATE, TITLES, TRANSITION, values
from napari_vocalclust.findings.sources import Animal
from napari_vocalclust.measuring.columns import WINDOW_PITCH

COLUMNS = ["animal", "cluster", "measure", "a", "b", "difference", "low", "high", "changed"]
ALL = "(all)"
RISK = 0.03
"""The chance of any false change in a whole table that is aimed at. It leaves room below the 5 % that is promised."""
FIRST_FAMILY = ("pitch_hz", WINDOW_PITCH)
"""These get half of the risk, since most experiments are about them."""
MOST_GROUPS = 6
"""Of more groups, each is compared with the first only."""
FENCE = 1.5
RAREST = 0.02
"""A transition is compared if it takes this share of a cluster's ways on."""


def pairs(groups: Sequence[str]) -> list[tuple[str, str]]:
    return list(combinations(groups, 2)) if len(groups) <= MOST_GROUPS else [(groups[0], b) for b in groups[1:]]


def within_animal(animal: Animal, table: pd.DataFrame, risk: float) -> Iterator[pd.DataFrame]:
    """Rows for each pair of groups, from the table of `renditions`. Each pair may take this `risk`."""
    group = animal.recordings["group"]
    names, columns = zip(*_sums(animal, table), strict=True)
    tests, sums = pd.DataFrame(names, columns=["cluster", "measure"]), np.array(columns).transpose(1, 2, 0)
    for a, b in pairs(list(group.cat.categories)):
        rows = group.isin([a, b]).to_numpy()
        families = tests["measure"].isin(FIRST_FAMILY).to_numpy()
        found = differences(Sums(*sums[:, rows]), (group == b).to_numpy()[rows], families, risk / 2)
        yield _rows(tests.assign(animal=animal.name, a=a, b=b), *found)


def _sums(animal: Animal, table: pd.DataFrame) -> Iterator[tuple[tuple[str, str], Sums]]:
    """By cluster and measure, each recording's sums."""
    seconds = animal.recordings["duration_s"].to_numpy()
    for cluster, own in table.groupby("cluster", observed=True):
        recording = own["recording"].to_numpy()
        counts = np.bincount(recording, minlength=len(seconds))
        yield (cluster, RATE), Sums(seconds, 60 * counts, 60**2 * (counts + counts**2 / seconds))  # as if Poisson
        columns = {name: own[name] for name in TITLES if name in own and own[name].notna().any()}
        columns |= {name: _fenced(columns[name], own["group"]) for name in CONTINUOUS if name in columns}
        shares = own["next"].value_counts(normalize=True)
        for following in shares.index[shares >= RAREST]:
            columns[TRANSITION + following] = values(own, TRANSITION + following)
        for measure, column in columns.items():
            known, numbers = column.notna().to_numpy(), column.fillna(0).to_numpy(float)
            sums = (np.bincount(recording, weights, len(seconds)) for weights in (known, numbers, numbers**2))
            yield (cluster, measure), Sums(*sums)


def _fenced(column: pd.Series, groups: pd.Series) -> pd.Series:
    """A value beyond Tukey's fences of every group is moved to the nearest, so that one stray sound decides nothing."""
    low, high = column.groupby(groups, observed=True).quantile([0.25, 0.75]).to_numpy().reshape(-1, 2).T
    return column.clip(np.nanmin(low - FENCE * (high - low)), np.nanmax(high + FENCE * (high - low)))


def over_animals(measurements: pd.DataFrame, groups: Sequence[str], risk: float) -> pd.DataFrame:
    """Each animal gives one figure, its mean over its clusters, since a name means another sound in each animal."""
    means = measurements.pivot(index=["measure", "animal", "cluster"], columns=KEYS[0], values="mean")
    tests = [(measure, a, b) for a, b in pairs(groups) for measure in TITLES if measure in means.index]
    found = np.full((len(tests), 2), np.nan)
    for row, (measure, a, b) in enumerate(tests):
        own = means.loc[measure]
        change, first, second = (side.groupby("animal").mean().dropna() for side in (own[b] - own[a], own[a], own[b]))
        first, second = first.drop(second.index, errors="ignore"), second.drop(first.index, errors="ignore")
        if len(change) > min(len(first), len(second)):
            found[row] = between_animals(change.to_numpy(), None, risk / len(tests))
        elif len(first) and len(second):
            found[row] = between_animals(first.to_numpy(), second.to_numpy(), risk / len(tests))
    return _rows(pd.DataFrame(tests, columns=["measure", "a", "b"]).assign(animal=ALL, cluster=ALL), *found.T)


def _rows(tests: pd.DataFrame, difference: Array, margin: Array) -> pd.DataFrame:
    low, high = difference - margin, difference + margin
    return tests.assign(difference=difference, low=low, high=high, changed=(low > 0) | (high < 0))[COLUMNS].dropna(
        subset="difference"
    )
