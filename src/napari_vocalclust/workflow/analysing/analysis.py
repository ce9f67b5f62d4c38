"""From segments to features, embedding and clusters, and how those are kept in a project."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np

from napari_vocalclust.arrays import NO_IDS, Array, Fitted
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.clustering.cluster import Clustering, cluster
from napari_vocalclust.clustering.embedding import place
from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.features.extract import apply_features, fit_features
from napari_vocalclust.progress import Progress, silent
from napari_vocalclust.project.catalogue import MOST_SEGMENTS
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.project import Project
from napari_vocalclust.workflow.settings import RunSettings

AUTO = "auto"
CITED = ("napari-vocalclust", "numpy", "scipy", "scikit-learn", "umap-learn", "hdbscan", "torch", "transformers")


@dataclass(frozen=True, eq=False)
class Analysis:
    """Computed with no project at hand, so that a worker process can do it."""

    settings: RunSettings
    segments: Segments
    features: Array
    fitted: Fitted
    clustering: Clustering

    def store(self, project: Project, checked: Sequence[int] = (), rejected: Array = NO_IDS) -> Labeling:
        """Replace the embedding, and add the clusters as "auto", or as "auto 2" and so on if someone edited that."""
        with project.transaction():
            ids = project.add_segments(self.segments)
            results = project.results
            results.clear_features_and_points()
            results.set_features(ids, self.features)
            results.set_points(ids, self.clustering.embedding)
            results.set_fitted("features", self.fitted)
            results.set_fitted("tree", self.clustering.tree)
            results.set_fitted("run", {"segments": ids, "rejected": rejected})
            project.set_note("settings", self.settings.as_options())
            project.set_note("versions", {name: version(name) for name in CITED})
            project.set_note("embedding", uuid.uuid4().hex)
            project.drop_if_untouched(project.note("result", AUTO))
            with project.building(project.free_name(AUTO), "automated", np.union1d(ids, rejected)) as labeling:
                names = np.array([*labeling.fresh_names(self.clustering.labels.max() + 1), ""], object)
                labeling.guess(ids, names[self.clustering.labels], self.clustering.confidence)
                labeling.guess(rejected, [""] * len(rejected), np.nan, rejected=True)
                for recording in checked:
                    labeling.mark_checked(recording)
            project.set_note("result", labeling.name)
        return labeling


def analyse(segments: Segments, settings: RunSettings, progress: Progress = silent) -> Analysis:
    if not len(segments):
        raise VocalclustError("There are no segments to cluster. Segment the recordings first.")
    if len(segments) > MOST_SEGMENTS:
        raise VocalclustError(
            f"These are {len(segments):,} segments, and a project holds at most {MOST_SEGMENTS:,}. "
            "Run on some of the recordings, and use `vocalclust label` for the rest."
        )
    features, fitted = fit_features(segments, settings.features, progress)
    return Analysis(settings, segments, features, fitted, cluster(features, settings.clustering, progress))


def stored_settings(project: Project) -> RunSettings:
    """The settings of the project's last run, on whichever device this computer has."""
    return RunSettings.from_options(**project.note("settings", {}) | {"device": "auto"})


def features_like(project: Project, segments: Segments, progress: Progress = silent) -> Array:
    """Features of any segments, comparable with the project's."""
    return apply_features(segments, stored_settings(project).features, project.results.fitted("features"), progress)


def project_features(project: Project, ids: Array | None = None, progress: Progress = silent) -> Array:
    """A row per segment id. Those of `ids` (by default all) that the cache lacks are computed; nothing is written."""
    features = project.results.features
    missing = np.flatnonzero(np.isnan(features[:, 0]))
    missing = missing if ids is None else np.intersect1d(missing, ids)
    if len(missing):
        project.results.hold_features(missing, features_like(project, project.all_segments[missing], progress))
    return project.results.features


def project_points(project: Project, ids: Array, progress: Progress = silent) -> Array:
    """Where these segments lie in the embedding. New ones are placed by their neighbours, and no other moves."""
    points = project.results.points
    missing = ids[np.isnan(points[ids, 0])]
    if len(missing):
        embedded = project.results.fitted("run")["segments"]
        features = project_features(project, np.concatenate([embedded, missing]), progress)
        points[missing] = place(features[embedded], points[embedded], features[missing])
    return points[ids]


@dataclass(frozen=True, eq=False)
class Places:
    """The features and points of new segments. Once stored, they show even when the audio is away."""

    ids: Array
    features: Array
    points: Array
    embedding: str

    @classmethod
    def of(cls, project: Project, ids: Array, progress: Progress = silent) -> "Places":
        points = project_points(project, ids, progress)
        return cls(ids, project_features(project, ids)[ids], points, project.note("embedding"))

    def store(self, project: Project) -> None:
        """Unless another run has replaced the embedding meanwhile."""
        if self.embedding == project.note("embedding"):
            with project.transaction():
                project.results.set_features(self.ids, self.features)
                project.results.set_points(self.ids, self.points)
