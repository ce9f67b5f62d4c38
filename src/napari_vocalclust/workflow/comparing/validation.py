"""The paper's split validation (section 2.4): how well a labeling's clusters carry over to unseen segments."""

from dataclasses import dataclass

import numpy as np

from napari_vocalclust.arrays import Array
from napari_vocalclust.audio.scale import EVERY_FREQUENCY, Band
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.clustering.classify import classify, fit_classifier
from napari_vocalclust.components import sample_rows
from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.features.extract import fit_features
from napari_vocalclust.features.settings import FeatureSettings
from napari_vocalclust.progress import Progress, silent
from napari_vocalclust.project.labeling import Labeling

TEST_SHARE = 0.2
SPLITS = 10
FEWEST, MOST = 10, 10_000
"""Labelled segments: fewer say nothing, and of more a sample is taken."""


@dataclass(frozen=True, eq=False)
class Validation:
    accuracies: Array
    """One for each split."""
    segments: int

    @property
    def mean(self) -> float:
        return float(self.accuracies.mean())

    @property
    def sd(self) -> float:
        return float(self.accuracies.std(ddof=1))

    def __str__(self) -> str:
        return (
            f"Accuracy {self.mean:.1%} ± {self.sd:.1%} (mean ± SD of {len(self.accuracies)} random 80/20 splits "
            f"of {self.segments:,} labelled segments)."
        )


def split_validation(labeling: Labeling, seed: int = 0, progress: Progress = silent) -> Validation:
    """Label a fifth of the segments by their 5 nearest neighbours among the rest, on 100 principal components."""
    ids = labelled_sample(labeling, FEWEST, MOST, seed)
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
