"""Holding out some of an expert's labels: the paper's split validation, and the search for the best settings."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_vocalclust.audio.band import EVERY_FREQUENCY, Band
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.clustering.classify import classify, fit_classifier
from napari_vocalclust.clustering.cluster import cluster_plane, find_clusters, paper_plane
from napari_vocalclust.common.arrays import Array, sample_rows
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.common.files import written_whole
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.evaluation.agreement import Contingency
from napari_vocalclust.features.extract import fit_features
from napari_vocalclust.project.labeling import AUTOMATED, Labeling
from napari_vocalclust.settings import ClusterSettings, FeatureSettings
from napari_vocalclust.workflow.analysis import project_features

TEST_SHARE = 0.2
SPLITS = 10
FEWEST_VALIDATED, MOST_VALIDATED = 10, 10_000
"""Labelled segments: fewer say nothing, and of more a sample is taken."""

NEIGHBOURS = (8, 15, 40)
MIN_DISTS = (0.0, 0.1, 0.3)
MIN_CLUSTER_SIZES = (5, 10, 20, 40)
HELD_OUT_SHARE = 0.3
FEWEST_SEARCHED = 20
MOST_SEARCHED = 5000
"""Of more segments a sample is clustered, with the smallest cluster scaled to match."""


@dataclass(frozen=True, eq=False)
class Validation:
    """What `split_validation` found."""

    accuracies: Array
    """One for each split."""
    segments: int

    @property
    def mean(self) -> float:
        """The mean accuracy."""
        return float(self.accuracies.mean())

    @property
    def sd(self) -> float:
        """The standard deviation of the accuracy."""
        return float(self.accuracies.std(ddof=1))

    def __str__(self) -> str:
        return (
            f"Accuracy {self.mean:.1%} ± {self.sd:.1%} (mean ± SD of {len(self.accuracies)} random 80/20 splits "
            f"of {self.segments:,} labelled segments)."
        )


def split_validation(labeling: Labeling, seed: int = 0, progress: Progress = silent) -> Validation:
    """Label a fifth of the segments by their 5 nearest neighbours among the rest, on 100 principal components.

    Args:
        labeling: The one whose consistency is tested.
        seed: For the random splits.
        progress: Called with the step's name, the amount done and the total.
    """
    ids = labelled_sample(labeling, FEWEST_VALIDATED, MOST_VALIDATED, seed)
    return validate(
        labeling.project.all_segments[ids], labeling.names_of(ids), seed, progress, labeling.project.run.scale.band
    )


def validate(
    segments: Segments, labels: Array, seed: int = 0, progress: Progress = silent, band: Band = EVERY_FREQUENCY
) -> Validation:
    spectrograms, _ = fit_features(segments, FeatureSettings(features="raw"), band, progress)
    truth = np.unique(labels, return_inverse=True)[1]
    random, accuracies = np.random.default_rng(seed), np.empty(SPLITS)
    for split in range(SPLITS):
        progress("Validating", split, SPLITS)
        test, train = np.split(random.permutation(len(truth)), [round(TEST_SHARE * len(truth))])
        fitted = fit_classifier(spectrograms[train], truth[train], method="paper")
        accuracies[split] = np.mean(classify(fitted, spectrograms[test]).label == truth[test])
    return Validation(accuracies, len(truth))


def labelled_sample(labeling: Labeling, fewest: int, most: int, seed: int) -> Array:
    """Ids of the segments that are in a cluster, or of a sample of them."""
    labels = labeling.labels()
    ids = labels.index[labels != ""].to_numpy()
    if len(ids) < fewest or labels[ids].nunique() < 2:
        raise VocalclustError(
            f"This needs at least {fewest} labelled segments in two or more clusters, and {labeling.name!r} has "
            f"{len(ids)} in {labels[ids].nunique()}. Label more, or choose another labeling."
        )
    return ids[sample_rows(len(ids), most, seed)]


@dataclass(frozen=True, eq=False)
class Search:
    """What `search_settings` found."""

    trials: pd.DataFrame
    """Best first by `search_ari`. `held_out_ari` played no part in the order; `current` marks the project's own."""
    options: dict[str, Any]
    """The best settings by name, with the features that they were found on: keywords for `run`."""
    held_out: int

    def save(self, path: Path | str, *, overwrite: bool = False) -> None:
        """Write the file that `vocalclust run --settings` reads.

        Args:
            path: A JSON file.
            overwrite: Whether to replace what is there.
        """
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
    """Cluster the expert's segments in many ways. 70% of the labels choose among those, and the rest score them.

    Args:
        expert: A labeling that a person made.
        progress: Called with the step's name, the amount done and the total.
    """
    if expert.kind == AUTOMATED:
        raise VocalclustError(f"{expert.name!r} is the machine's own labeling. Choose one that a person made.")
    stored = expert.project.run.settings
    seed, everything = stored.clustering.seed, expert.ids()
    labelled = labelled_sample(expert, FEWEST_SEARCHED, MOST_SEARCHED, seed)
    ids = np.union1d(everything[sample_rows(len(everything), MOST_SEARCHED, seed)], labelled)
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
