"""Groups of agreement scores, each tested against the agreement between experts."""

import numpy as np
import pandas as pd

MANUAL = "manual"
SCORES = ("ari", "nmi")
STARS = {0.001: "***", 0.01: "**", 0.05: "*"}


def summarise(pairs: pd.DataFrame, by: str) -> pd.DataFrame:
    """For each value of the column `by`: the pairs, each score's mean and SD, and a two-sided Mann–Whitney U test.

    The test is against the pairs whose `kind` is manual, and is NaN for those and without them.
    """
    from scipy.stats import mannwhitneyu

    experts = pairs[pairs["kind"] == MANUAL]
    rows = {}
    for name, group in pairs.groupby(by, sort=False):
        tested = len(experts) and (group["kind"] != MANUAL).all()
        row: dict[str, float] = {"pairs": len(group)}
        for score in SCORES:
            u, p = mannwhitneyu(group[score], experts[score]) if tested else (np.nan, np.nan)
            row |= {score: group[score].mean(), f"{score}_sd": group[score].std(), f"{score}_u": u, f"{score}_p": p}
        rows[name] = row
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(by)


def stars(p: float) -> str:
    return next((mark for level, mark in STARS.items() if p < level), "" if np.isnan(p) else "n.s.")
