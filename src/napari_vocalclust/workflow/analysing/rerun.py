"""Running steps again on an open project.

Each job only reads the project, so a worker process can run it and be cancelled at any moment.
The project's writer then calls `store` on what the job returned.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from napari_vocalclust.arrays import Array, Fitted
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.features.extract import apply_features
from napari_vocalclust.progress import Progress, silent
from napari_vocalclust.project.catalogue import find_known
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.project import Project
from napari_vocalclust.workflow.analysing.analysis import Analysis, Places, analyse, stored_settings
from napari_vocalclust.workflow.analysing.finding import segment_unchecked
from napari_vocalclust.workflow.settings import RunSettings


@dataclass(frozen=True, eq=False)
class Rerun:
    analysis: Analysis
    checked: Sequence[int]
    rejected: Array
    segmenter: Fitted | None
    older: Array
    """Ids of the segments that were not analysed, but that a labeling or its history may need."""
    older_features: Array

    def store(self, project: Project) -> Labeling:
        """Add the result as a labeling of its own; every labeling with edits in it stays as it is."""
        with project.transaction():
            labeling = self.analysis.store(project, self.checked, self.rejected)
            if self.segmenter is not None:
                project.results.set_fitted("segmenter", self.segmenter)
                project.set_note("segments_given", False)
            if len(self.older):
                project.results.set_features(self.older, self.older_features)
                Places.of(project, self.older).store(project)
        return labeling


def recluster(path: Path, labeling: str, settings: RunSettings, progress: Progress = silent) -> Rerun:
    """New features, embedding and clusters for a labeling's segments, less the rejected ones."""
    with Project.open(path) as project:
        source, stored = project.labeling(labeling), stored_settings(project)
        settings = replace(settings, audio=stored.audio, segmenting=stored.segmenting)
        return _rerun(source, project.all_segments[source.ids()], None, settings, progress)


def resegment(path: Path, labeling: str, settings: RunSettings, progress: Progress = silent) -> Rerun:
    """Segment the recordings that a labeling has not marked as checked, then cluster. `learned` fits on the checked."""
    with Project.open(path) as project:
        source = project.labeling(labeling)
        if settings.audio.channel != stored_settings(project).audio.channel:
            raise VocalclustError("A project keeps its channel. Open the folder again to start one on another channel.")
        checked, segments = source.checked_recordings(), project.all_segments[source.ids()]
        found = segment_unchecked(
            segments[np.isin(segments.recording, checked)], checked, settings.segmenting, progress
        )
        return _rerun(source, found.segments, found.segmenter, settings, progress)


def _rerun(
    source: Labeling, segments: Segments, segmenter: Fitted | None, settings: RunSettings, progress: Progress
) -> Rerun:
    analysis = analyse(segments, settings, progress)
    known = source.project.all_segments
    older = np.setdiff1d(np.arange(len(known)), find_known(known, segments.recording, segments))
    features = apply_features(known[older], settings.features, analysis.fitted, progress) if len(older) else np.empty(0)
    checked, rejected = source.checked_recordings(), np.flatnonzero(source.state.members["rejected"])
    if segmenter is not None:  # the other recordings have new segments
        rejected = rejected[np.isin(known.recording[rejected], checked)]
    return Rerun(analysis, checked, rejected, segmenter, older, features)
