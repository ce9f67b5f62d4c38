"""What changed between groups: within each animal by its recordings, and over several animals by the animals."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from napari_vocalclust.common.arrays import Array
from napari_vocalclust.evaluation.differences import Sums, between_animals, differences
from napari_vocalclust.findings.quantities import CONTINUOUS, ENTROPY, KEYS, RATE, TITLES, TRANSITION, values
from napari_vocalclust.findings.sources import Animal
from napari_vocalclust.measuring.columns import WINDOW_PITCH

COLUMNS = ["animal", "cluster", "measure", "a", "b", "difference", "low", "high", "changed"]
ALL = "(all)"
RISK = 0.03
"""The chance of any false change in a whole table that is aimed at. It leaves room below the 5 % that is promised."""
PITCHES, STEADY, PITCH_SHARE = ("pitch_hz", WINDOW_PITCH), 0.04, 0.8
"""Most experiments look for a small shift in a steady pitch, so those that vary less than that get most of the risk."""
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
    kinds = pd.factorize(tests["measure"].where(tests["measure"].isin(TITLES), TRANSITION))[0]
    count, total, square = sums.sum(axis=1)
    is_first = tests["measure"].isin(PITCHES).to_numpy() & (count * square < (1 + STEADY**2) * total**2)
    families = [(is_first, PITCH_SHARE), (~is_first, 1 - PITCH_SHARE)] if is_first.any() else [(~is_first, 1)]
    for a, b in pairs(list(group.cat.categories)):
        rows, found = group.isin([a, b]).to_numpy(), np.empty((2, len(tests)))
        for family, share in families:
            part = Sums(*sums[:, rows][..., family])
            found[:, family] = differences(part, (group == b).to_numpy()[rows], kinds[family], risk * share)
        yield _rows(tests.assign(animal=animal.name, a=a, b=b), *found)


def _sums(animal: Animal, table: pd.DataFrame) -> Iterator[tuple[tuple[str, str], Sums]]:
    """By cluster and measure, each recording's sums."""
    seconds = animal.recordings["duration_s"].to_numpy()
    for cluster, own in table.groupby("cluster", observed=True):
        recording = own["recording"].to_numpy()
        counts = np.bincount(recording, minlength=len(seconds))
        yield (cluster, RATE), Sums(seconds, 60 * counts, 60**2 * (counts + counts**2 / seconds))  # as if Poisson
        known = own.columns[own.notna().any()].intersection(list(TITLES))
        shares = own["next"].value_counts(normalize=True)
        ways = [TRANSITION + following for following in shares.index[shares >= RAREST]]
        low, high = _fences(own[known.intersection(list(CONTINUOUS))], own["group"])
        for measure in [*known, *ways]:
            column = np.clip(values(own, measure).to_numpy(float), low.get(measure, -np.inf), high.get(measure, np.inf))
            # Every surprise is the same where the ways on are even or fixed, but the entropy is no surer for that.
            squares = np.nan_to_num(column**2 + (measure == ENTROPY))
            weights = np.isfinite(column), np.nan_to_num(column), squares
            yield (cluster, measure), Sums(*(np.bincount(recording, each, len(seconds)) for each in weights))


def _fences(table: pd.DataFrame, groups: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The outermost of the groups' Tukey fences. A value beyond is moved there, so that one stray decides nothing."""
    low, high = (table.groupby(groups, observed=True).quantile(share) for share in (0.25, 0.75))
    return (low - FENCE * (high - low)).min(), (high + FENCE * (high - low)).max()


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
