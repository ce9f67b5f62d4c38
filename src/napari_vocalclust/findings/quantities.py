"""What is known of each rendition, and the tables of that by group and cluster."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from napari_vocalclust.findings.sources import Animal
from napari_vocalclust.measuring.columns import SOUND

RATE, ENTROPY, TRANSITION = "rate_per_min", "entropy_bits", "to "
CONTINUOUS = SOUND | {"gap_before_s": "Gap before, in a bout (s)"}
VARIABILITY = {"pitch_variability": "pitch_hz", "duration_variability": "duration_s"}
"""A rendition's distance from the median of its cluster and group, in per cent."""
TITLES = CONTINUOUS | {
    "pitch_variability": "Pitch variability (%)",
    "duration_variability": "Duration variability (%)",
    "repeats": "Repeats in a row",
    ENTROPY: "Entropy of the next (bits)",
    RATE: "Rate (per minute)",
}
KEYS = ["group", "cluster"]


def title(measure: str) -> str:
    return TITLES.get(measure, f"Chance of going {measure}")


def renditions(animal: Animal) -> pd.DataFrame:
    """The labelled segments, with the `next` cluster in the bout, and a column for each of `TITLES` but the rate.

    Each column's mean is the figure for a cluster: `repeats` is known at the last of a run, and `entropy_bits` is the
    surprise of the transition that follows.
    """
    segments = animal.segments
    bout, cluster = segments["bout"], segments["cluster"]
    following = cluster.shift(-1).where(bout.shift(-1) == bout)
    is_last = following.cat.codes != cluster.cat.codes
    run = is_last.shift(fill_value=True).cumsum()
    table = segments.assign(next=following, repeats=(run.groupby(run).cumcount() + 1).where(is_last))[cluster.notna()]
    cells = table.groupby(KEYS, observed=True)
    taken = table.groupby([*KEYS, "next"], observed=True)["bout"].transform("size")
    table[ENTROPY] = np.log2(cells["next"].transform("count") / taken)
    for name, measure in VARIABILITY.items():
        if measure in table:
            table[name] = 100 * abs(table[measure] / cells[measure].transform("median") - 1)
    return table.drop(columns=[name for name in TITLES if name in table and table[name].isna().all()])


def values(table: pd.DataFrame, measure: str) -> pd.Series:
    """For some `renditions`: one of `TITLES` but the rate, or for a transition whether it is taken. NaN is unknown."""
    if measure.startswith(TRANSITION):
        return (table["next"] == measure.removeprefix(TRANSITION)).astype(float).where(table["next"].notna())
    return table[measure] if measure in table else pd.Series(np.nan, table.index)


def recording_means(animal: Animal, table: pd.DataFrame, cluster: str, measure: str) -> pd.DataFrame:
    """A cluster's `mean` in each recording that has one, and its `weight`: renditions, or for a rate minutes."""
    own, recordings = table[table["cluster"] == cluster], animal.recordings
    if measure == RATE:
        minutes = recordings["duration_s"] / 60
        found = pd.DataFrame(
            {"mean": np.bincount(own["recording"], minlength=len(minutes)) / minutes, "weight": minutes}
        )
    else:
        found = values(own, measure).groupby(own["recording"]).agg(mean="mean", weight="count").dropna()
    found = (
        recordings[["file", "began", "group"]].astype({"group": "str"}).assign(cluster=cluster).join(found, how="inner")
    )
    return found.rename_axis("recording").reset_index()


def distributions(animal: Animal, table: pd.DataFrame) -> pd.DataFrame:
    """A row for each group, cluster and measure, from the table of `renditions`."""
    found = pd.concat(dict(_distributions(animal, table)), names=["measure"]).reset_index()
    found["cv"] = (found["sd"] / found["mean"]).where(found["q1"] > 0)
    columns = [*KEYS, "measure", "n", "mean", "sd", "cv", "q1", "median", "q3"]
    return found.loc[(found["n"] > 0) | (found["measure"] == RATE), columns].sort_values(KEYS, kind="stable")


def _distributions(animal: Animal, table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    cells = table.groupby(KEYS, observed=False)
    minutes = animal.recordings.groupby("group")["duration_s"].sum() / 60
    yield RATE, pd.DataFrame({"n": cells.size(), "mean": cells.size().div(minutes, level="group")})
    for measure in table.columns.intersection(list(TITLES)):
        found = cells[measure].agg(n="count", mean="mean", sd="std")
        quartiles = cells[measure].quantile([0.25, 0.5, 0.75]).unstack().set_axis(["q1", "median", "q3"], axis=1)
        yield measure, found[["n", "mean"]] if measure == ENTROPY else found.join(quartiles)


def transitions(table: pd.DataFrame) -> pd.DataFrame:
    counts = table.groupby([*KEYS, "next"], observed=True).size()
    totals = counts.groupby(KEYS, observed=True).transform("sum")
    return pd.DataFrame({"count": counts, "probability": counts / totals}).reset_index()


def groups(animal: Animal, table: pd.DataFrame) -> pd.DataFrame:
    """A row for each group's whole song."""
    found = animal.recordings.groupby("group")["duration_s"].agg(recordings="size", minutes="sum")
    found["minutes"] /= 60
    sung = table.groupby("group", observed=False)
    found = found.join(sung.agg(segments=("bout", "size"), bouts=("bout", "nunique")))
    found[RATE] = found["segments"] / found["minutes"]
    found[ENTROPY] = sung[ENTROPY].mean() if ENTROPY in table else np.nan
    return found.reset_index()
