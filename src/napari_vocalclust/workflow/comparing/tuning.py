"""Searching the UMAP and clustering settings for those that agree best with an expert."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_vocalclust.arrays import Array
from napari_vocalclust.clustering.cluster import find_clusters
from napari_vocalclust.clustering.paper import cluster_plane, paper_plane
from napari_vocalclust.clustering.settings import ClusterSettings
from napari_vocalclust.components import sample_rows
from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.evaluation.contingency import Contingency
from napari_vocalclust.files import written_whole
from napari_vocalclust.progress import Progress, silent
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.workflow.analysing.analysis import project_features
from napari_vocalclust.workflow.comparing.validation import labelled_sample

NEIGHBOURS = (8, 15, 40)
MIN_DISTS = (0.0, 0.1, 0.3)
MIN_CLUSTER_SIZES = (5, 10, 20, 40)
HELD_OUT_SHARE = 0.3
FEWEST = 20
MOST = 5000
"""Of more segments a sample is clustered, with the smallest cluster scaled to match."""


@dataclass(frozen=True, eq=False)
class Search:
    trials: pd.DataFrame
    """Best first by `search_ari`. `held_out_ari` played no part in the order; `current` marks the project's own."""
    options: dict[str, Any]
    """The best settings by name, with the features that they were found on: keywords for `run`."""
    held_out: int

    def save(self, path: Path | str, *, overwrite: bool = False) -> None:
        """Write the file that `vocalclust run --settings` reads."""
        with written_whole(Path(path), overwrite=overwrite) as partial:
            partial.write_text(json.dumps(self.options, indent=2) + "\n", "utf-8")

    def __str__(self) -> str:
        best, current = self.trials.iloc[0], self.trials[self.trials["current"]].iloc[0]
        score = f"ARI {best['held_out_ari']:.3f} on {self.held_out:,} held-out segments"
        if best["current"]:
            return f"None of {len(self.trials)} settings beat the project's own, which give {score}."
        chosen = ["method"] if best["method"] == "auto" else ["method", "neighbours", "min_dist", "min_cluster_size"]
        return (
            f"The best of {len(self.trials)} settings ({', '.join(f'{name} {best[name]}' for name in chosen)}) give "
            f"{score}; the project's own give {current['held_out_ari']:.3f}."
        )


def search_settings(expert: Labeling, progress: Progress = silent) -> Search:
    """Cluster the expert's segments in many ways. 70% of the labels choose among those, and the rest score them."""
    if expert.kind == "automated":
        raise VocalclustError(f"{expert.name!r} is the machine's own labeling. Choose one that a person made.")
    stored = expert.project.run.settings
    seed, everything = stored.clustering.seed, expert.ids()
    labelled = labelled_sample(expert, FEWEST, MOST, seed)
    ids = np.union1d(everything[sample_rows(len(everything), MOST, seed)], labelled)
    features, truth = project_features(expert.project, ids, progress)[ids], expert.names_of(ids)
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(truth != ""))
    held_out, searched = np.split(shuffled, [round(HELD_OUT_SHARE * len(shuffled))])

    rows: list[dict[str, Any]] = []
    for settings, found in _clusterings(features, stored.clustering, len(ids) / len(everything), progress):
        search, test = (Contingency.of(truth[part], found[part]) for part in (searched, held_out))
        scores = {"search_ari": search.ari(), "held_out_ari": test.ari(), "held_out_nmi": test.nmi()}
        rows.append(asdict(settings) | {"clusters": found.max() + 1, **scores, "current": not rows})
    trials = pd.DataFrame(rows).sort_values("search_ari", ascending=False, kind="stable")
    best = {option.name: rows[trials.index[0]][option.name] for option in ClusterSettings.options()}
    options = {"features": stored.features.features, "model": stored.features.model, **best}
    return Search(trials.reset_index(drop=True), options, len(held_out))


def _clusterings(
    features: Array, current: ClusterSettings, sampled: float, progress: Progress
) -> Iterator[tuple[ClusterSettings, Array]]:
    """The current settings come first, so that they win a tie. Each UMAP serves every way of cutting it."""
    grid = (
        replace(current, neighbours=neighbours, min_dist=min_dist, min_cluster_size=size, method=method)
        for neighbours, min_dist, size, method in product(
            NEIGHBOURS, MIN_DISTS, MIN_CLUSTER_SIZES, ("hdbscan", "kmeans")
        )
    )
    candidates = dict.fromkeys([current, replace(current, method="auto"), *grid])
    planes: dict[tuple[int, float], Array] = {}
    for done, settings in enumerate(candidates):
        progress("Trying settings", done, len(candidates))
        if settings.method == "auto":
            yield settings, find_clusters(features, settings.seed)[0]
            continue
        if (key := (settings.neighbours, settings.min_dist)) not in planes:
            planes[key] = paper_plane(features, settings)
        scaled = replace(settings, min_cluster_size=max(round(settings.min_cluster_size * sampled), 2))
        yield settings, cluster_plane(planes[key], scaled)[0]
