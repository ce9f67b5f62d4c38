"""Carrying a labeling over to other segments: unassigned ones, and those of new recordings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from napari_vocalclust.audio.finding import copies, match_recordings, open_recordings
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.clustering.classify import classify, fit_classifier, without_class
from napari_vocalclust.common import tags
from napari_vocalclust.common.arrays import Array, Fitted
from napari_vocalclust.common.errors import VocalclustError, counted
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.features.extract import apply_features, fit_features
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.project import Project
from napari_vocalclust.project.state import REJECTED, UNASSIGNED
from napari_vocalclust.settings import FeatureSettings
from napari_vocalclust.workflow import omissions
from napari_vocalclust.workflow.analysis import NewPoints, features_like, project_features
from napari_vocalclust.workflow.segmenting import Segmenter


@dataclass(frozen=True, eq=False)
class Classifier:
    """All that it takes to name segments as a labeling would, with no project at hand."""

    settings: FeatureSettings
    fitted: Fitted
    model: Fitted
    names: dict[int, str]

    @classmethod
    def learn(
        cls, labeling: Labeling, method: str = "best", progress: Progress = silent, device: str | None = None
    ) -> Classifier:
        """From every labelled or rejected segment, less the guesses that were flagged as unfamiliar."""
        project, run, ids = labeling.project, labeling.project.run, labeling.ids(with_rejected=True)
        flagged = labeling.have_tag(ids, tags.UNFAMILIAR) & ~labeling.are_locked(ids) & ~labeling.are_vetted(ids)
        ids = ids[(labeling.classes_of(ids) != UNASSIGNED) & ~flagged]
        if labeling.are_rejected(ids).all():
            raise VocalclustError(
                f"The labeling {labeling.name!r} has no labels to learn from. Label some segments first."
            )
        settings = run.settings_here(device).features
        if method == "paper":
            settings = replace(settings, features="raw")
            features, fitted = fit_features(project.all_segments[ids], settings, run.scale.band, progress)
        else:
            features, fitted = project_features(project, ids, progress)[ids], run.features
        names = labeling.names | {REJECTED: ""}
        return cls(settings, fitted, fit_classifier(features, labeling.classes_of(ids), method), names)

    def name(self, segments: Segments, features: Array | None = None) -> pd.DataFrame:
        """label, confidence, unfamiliar and rejected for each segment. A sound like the rejected has no label.

        A sound that is unlike everything is unlike the rejected too, so it gets the nearest type's name.
        """
        if features is None:
            features = apply_features(segments, self.settings, self.fitted)
        classes, confidence, unfamiliar = classify(self.model, features)
        if (again := unfamiliar & (classes == REJECTED)).any():
            types = without_class(self.model, REJECTED)
            classes[again], confidence[again], _ = classify(types, features[again])
        return pd.DataFrame(
            {
                "label": pd.Series(classes).map(self.names),
                "confidence": confidence,
                "unfamiliar": unfamiliar,
                "rejected": classes == REJECTED,
            }
        )


def extend_labels(labeling: Labeling, method: str = "best", progress: Progress = silent) -> int:
    """Give every unassigned segment the machine's label, in one undo step, and return how many there were.

    Args:
        labeling: It is learned from, and changed.
        method: The classifier: "best", or the "paper"'s.
        progress: Called with the step's name, the amount done and the total.
    """
    ids = labeling.ids_in("")
    if len(ids):
        features = project_features(labeling.project, ids, progress)[ids] if method == "best" else None
        named = Classifier.learn(labeling, method, progress).name(labeling.project.all_segments[ids], features)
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
        """Add the segments to the run, and to the labeling as one undo step. No point of the embedding moves."""
        labeling = project.labeling(self.labeling)
        with labeling.edit("Add recordings"):
            ids = project.add_segments(self.segments)
            labeling.include(ids)
            labeling.mark_new(match_recordings(project.recordings, self.segments.recordings))
            project.set_run(project.run.with_added(ids))
            project.results.set_features(ids, self.features)
            NewPoints.of(project, ids).store(project)
            if self.named is not None:
                _write(labeling, ids, self.named)
        return labeling


def add_recordings(path: Path, labeling: str, audio: Sequence[Path | str], progress: Progress = silent) -> Addition:
    """Segment and name more recordings. Like the jobs in `rerun`, it only reads; `store` the result."""
    with Project.open(path) as project:
        settings, scale, source = project.run.settings_here(), project.run.scale, project.labeling(labeling)
        opened, skipped = open_recordings(audio, settings.audio.channel, progress, settings.audio.time_expansion)
        used = np.union1d(project.all_segments.recording[source.ids(with_rejected=True)], source.checked_recordings())
        held = [project.recordings[int(id)].current() for id in used]
        twins = {row - len(held): [*held, *opened][first] for row, first in copies([*held, *opened]).items()}
        skipped += [
            omissions.as_copy(r.path, twins[row].path)
            for row, r in enumerate(opened)
            if row in twins and r.path.resolve() != twins[row].path.resolve()
        ]
        if not (recordings := [recording for row, recording in enumerate(opened) if row not in twins]):
            raise VocalclustError(f"These recordings are in the labeling {labeling!r} already.")
        segmenter, bounds = Segmenter.learn(source, recordings, progress), []
        for done, recording in enumerate(recordings):
            progress("Finding segments", done, len(recordings))
            bounds.append(segmenter.bounds(recording))
        segments = Segments.from_bounds(recordings, bounds)
        notes = segmenter.notes + omissions.nothing_found(
            [r for r, found in zip(recordings, bounds, strict=True) if not len(found)], scale
        )
        if not len(segments):
            raise VocalclustError(" ".join(notes))
        features = features_like(project, segments, progress)
        named = Classifier.learn(source).name(segments, features) if (source.labels() != "").any() else None
    if named is not None and (rejected := named["rejected"].sum()):
        notes.append(f"Rejected {counted(rejected, 'sound')} like those that the labeling rejects.")
    return Addition(labeling, segments, features, named, notes + omissions.reading_notes(recordings, skipped))


def _write(labeling: Labeling, ids: Array, named: pd.DataFrame) -> None:
    names = named["label"].to_numpy(object)
    labeling.guess(ids, names, named["confidence"].to_numpy(), named["rejected"].to_numpy())
    labeling.tag(ids[named["unfamiliar"].to_numpy()], tags.UNFAMILIAR)
