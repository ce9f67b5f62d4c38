"""From segments to features, embedding and clusters, and how those are kept in a project."""

import uuid
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import NamedTuple

import numpy as np

from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.clustering.cluster import Clustering, cluster
from napari_vocalclust.clustering.embedding import place
from napari_vocalclust.common.arrays import NO_IDS, Array, Fitted
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.features.extract import apply_features, fit_features
from napari_vocalclust.project.dataset import MOST_SEGMENTS, Dataset, find_known
from napari_vocalclust.project.run import Run
from napari_vocalclust.settings import FeatureSettings

AUTO = "auto"
REFIT_SHARE = 0.05
"""Features are fitted again if the second pass has changed the number of segments by more than this."""


@dataclass(frozen=True, eq=False)
class Analysis:
    """Computed with no project at hand, so that a worker process can do it."""

    run: Run
    segments: Segments
    features: Array
    clustering: Clustering

    def store(self, project: Dataset, labeling: str, others: Array = NO_IDS) -> Array:
        """Make this the project's run, and return the segments' ids. The caller adds the `labeling`."""
        with project.transaction():
            ids = project.add_segments(self.segments)
            project.set_run(replace(self.run, labeling=labeling, clustered=ids, others=np.setdiff1d(others, ids)))
            project.results.set_features(ids, self.features)
            project.results.set_points(ids, self.clustering.embedding)
        return ids


class Described(NamedTuple):
    segments: Segments
    features: Array
    fitted: Fitted

    def features_of(self, segments: Segments, settings: FeatureSettings, progress: Progress) -> Array:
        """Only those that are new are computed."""
        rows = find_known(self.segments, segments.recording, segments)
        features = self.features[rows]
        if (new := (rows < 0) | np.isnan(features[:, 0])).any():
            features[new] = apply_features(segments[new], settings, self.fitted, progress)
        return features


def analyse(segments: Segments, run: Run, progress: Progress = silent, earlier: Described | None = None) -> Analysis:
    """`run` has the settings, the scale and what the segmenter did; the result's has the rest too."""
    if not len(segments):
        raise VocalclustError("There are no segments to cluster. Segment the recordings first.")
    if len(segments) > MOST_SEGMENTS:
        raise VocalclustError(
            f"These are {len(segments):,} segments, and a project holds at most {MOST_SEGMENTS:,}. "
            "Run on some of the recordings, and use `vocalclust label` for the rest."
        )
    if earlier is None or abs(len(segments) / len(earlier.segments) - 1) > REFIT_SHARE:
        features, fitted = fit_features(segments, run.settings.features, run.scale.band, progress)
    else:
        features, fitted = earlier.features_of(segments, run.settings.features, progress), earlier.fitted
    clustering = cluster(features, run.settings.clustering, progress)
    used = run.settings.libraries(segmented=run.boundaries.segmenter > 0)
    versions = {name: version(name) for name in used}
    run = replace(run, id=uuid.uuid4().hex, versions=versions, features=fitted, tree=clustering.tree)
    return Analysis(run, segments, features, clustering)


def features_like(project: Dataset, segments: Segments, progress: Progress = silent) -> Array:
    """Features of any segments, comparable with the project's."""
    return apply_features(segments, project.run.settings_here().features, project.run.features, progress)


def project_features(project: Dataset, ids: Array | None = None, progress: Progress = silent) -> Array:
    """A row per segment id. Those of `ids` (by default all) that the cache lacks are computed; nothing is written."""
    features = project.results.features
    missing = np.flatnonzero(np.isnan(features[:, 0]))
    missing = missing if ids is None else np.intersect1d(missing, ids)
    if len(missing):
        project.results.hold_features(missing, features_like(project, project.all_segments[missing], progress))
    return project.results.features


def project_points(project: Dataset, ids: Array, progress: Progress = silent) -> Array:
    """Where these segments lie in the embedding. New ones are placed by their neighbours, and no other moves."""
    points, embedded = project.results.points, project.run.clustered
    found = points[ids]
    if (missing := np.isnan(found[:, 0])).any():
        features = project_features(project, np.concatenate([embedded, ids[missing]]), progress)
        found[missing] = place(features[embedded], points[embedded], features[ids[missing]])
    return found


@dataclass(frozen=True, eq=False)
class NewPoints:
    """The features and points of new segments. Once stored, they show even when the audio is away."""

    ids: Array
    features: Array
    points: Array
    run: str

    @classmethod
    def of(cls, project: Dataset, ids: Array, progress: Progress = silent) -> NewPoints:
        points = project_points(project, ids, progress)
        return cls(ids, project_features(project, ids)[ids], points, project.run.id)

    def store(self, project: Dataset) -> None:
        """Unless another run has replaced the embedding meanwhile."""
        if self.run == project.run.id:
            with project.transaction():
                project.results.set_features(self.ids, self.features)
                project.results.set_points(self.ids, self.points)
