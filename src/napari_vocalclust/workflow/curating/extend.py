"""Carrying a labeling over to other segments: unassigned ones, and those of new recordings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from napari_vocalclust import tags
from napari_vocalclust.arrays import Array, Fitted
from napari_vocalclust.audio.finding import open_recordings
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.clustering.classify import classify, fit_classifier
from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.features.extract import apply_features, fit_features
from napari_vocalclust.features.settings import FeatureSettings
from napari_vocalclust.progress import Progress, silent
from napari_vocalclust.project.catalogue import match_recordings
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.project import Project
from napari_vocalclust.project.state import UNASSIGNED
from napari_vocalclust.segmentation.segment import find_segments, segment_recording
from napari_vocalclust.workflow.analysing.analysis import Places, features_like, project_features, stored_settings

REJECTED = ""
"""The name of the class that rejected sounds form."""
RECORDINGS_TO_FIT = 20


@dataclass(frozen=True, eq=False)
class Namer:
    """All that it takes to name segments as a labeling would, with no project at hand."""

    settings: FeatureSettings
    fitted: Fitted
    classifier: Fitted
    names: Array

    @classmethod
    def learn(cls, labeling: Labeling, method: str = "best", progress: Progress = silent) -> "Namer":
        """From every labelled or rejected segment, less the guesses that were flagged as unfamiliar."""
        project, members = labeling.project, labeling.state.members
        flagged = labeling.have_tag(np.arange(len(members)), tags.UNFAMILIAR) & ~members["by_person"]
        ids = np.flatnonzero(((members["cluster"] != UNASSIGNED) | members["rejected"]) & ~flagged)
        if members["rejected"][ids].all():
            raise VocalclustError(
                f"The labeling {labeling.name!r} has no labels to learn from. Label some segments first."
            )
        settings = stored_settings(project).features
        if method == "paper":
            settings = replace(settings, features="raw")
            features, fitted = fit_features(project.all_segments[ids], settings, progress)
        else:
            features, fitted = project_features(project, ids, progress)[ids], project.results.fitted("features")
        classes, names = pd.factorize(np.where(members["rejected"][ids], REJECTED, labeling.names_of(ids)))
        return cls(settings, fitted, fit_classifier(features, classes, method), names)

    def name(self, segments: Segments, features: Array | None = None) -> pd.DataFrame:
        """label, confidence and unfamiliar for each segment; the label is `REJECTED` for sounds like the rejected."""
        if features is None:
            features = apply_features(segments, self.settings, self.fitted)
        classes, confidence, unfamiliar = classify(self.classifier, features)
        return pd.DataFrame({"label": self.names[classes], "confidence": confidence, "unfamiliar": unfamiliar})


def extend_labels(labeling: Labeling, method: str = "best", progress: Progress = silent) -> int:
    """Give every unassigned segment the machine's label, in one undo step, and return how many there were."""
    ids = labeling.ids_in("")
    if len(ids):
        features = project_features(labeling.project, ids, progress)[ids] if method == "best" else None
        named = Namer.learn(labeling, method, progress).name(labeling.project.all_segments[ids], features)
        with labeling.edit("Extend labels"):
            _write(labeling, ids, named)
    return len(ids)


@dataclass(frozen=True, eq=False)
class Addition:
    labeling: str
    segments: Segments
    features: Array
    named: pd.DataFrame | None
    notes: list[str]

    def store(self, project: Project) -> Labeling:
        """Add the segments to the labeling, as one undo step. No point of the embedding moves."""
        labeling = project.labeling(self.labeling)
        with labeling.edit("Add recordings"):
            ids = labeling.replace_segments([], self.segments)
            project.results.set_features(ids, self.features)
            Places.of(project, ids).store(project)
            if self.named is not None:
                _write(labeling, ids, self.named)
        return labeling


def add_recordings(path: Path, labeling: str, audio: Sequence[Path | str], progress: Progress = silent) -> Addition:
    """Segment and name more recordings. Like the jobs in `rerun`, it only reads; `store` the result."""
    with Project.open(path) as project:
        settings, source = stored_settings(project), project.labeling(labeling)
        recordings, skipped = open_recordings(audio, settings.audio.channel, progress)
        used = project.all_segments.recording[source.ids(with_rejected=True)]
        known = np.isin(match_recordings(project.recordings, recordings), [*used, *source.checked_recordings()])
        recordings = [recording for recording, is_known in zip(recordings, known, strict=True) if not is_known]
        if not recordings:
            raise VocalclustError(f"These recordings are in the labeling {labeling!r} already.")
        fitted, bounds = project_segmenter(project, recordings), []
        for done, recording in enumerate(recordings):
            progress("Finding segments", done, len(recordings))
            bounds.append(segment_recording(recording, settings.segmenting, fitted))
        segments = Segments.from_bounds(recordings, bounds)
        if not len(segments):
            raise VocalclustError("No vocalizations were found in these recordings.")
        features = features_like(project, segments, progress)
        named = Namer.learn(source).name(segments, features) if (source.labels() != "").any() else None
    return Addition(labeling, segments, features, named, [f"Skipped {error}." for error in skipped])


def project_segmenter(project: Project, recordings: Sequence[Recording]) -> Fitted:
    """The project's fitted segmenter. If its segments were given it has none, so one is fitted to these recordings."""
    if fitted := project.results.fitted("segmenter"):
        return fitted
    some = recordings[:: len(recordings) // RECORDINGS_TO_FIT + 1]
    return find_segments(some, stored_settings(project).segmenting)[1]


def _write(labeling: Labeling, ids: Array, named: pd.DataFrame) -> None:
    names = named["label"].to_numpy(object)
    labeling.guess(ids, names, named["confidence"].to_numpy(), rejected=names == REJECTED)
    labeling.tag(ids[named["unfamiliar"].to_numpy()], tags.UNFAMILIAR)
