"""Running steps again on an open project.

Each job only reads the project, so a worker process can run it and be cancelled at any moment.
The project's writer then calls `store` on what the job returned, which takes in the edits made meanwhile.
"""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.audio.whisper import require_torch
from napari_vocalclust.clustering.optimizer import load_optimizer
from napari_vocalclust.common import tags
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import VocalclustError, counted
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.evaluation.timeline import meet, same_sounds
from napari_vocalclust.features.extract import apply_features
from napari_vocalclust.project.dataset import find_known
from napari_vocalclust.project.labeling import AUTOMATED, Labeling
from napari_vocalclust.project.project import Project
from napari_vocalclust.project.run import Boundaries, Run
from napari_vocalclust.project.state import DRAWN, FOUND, GIVEN, MACHINE, UNASSIGNED
from napari_vocalclust.segmentation.scaling import choose_scale
from napari_vocalclust.settings import RunSettings
from napari_vocalclust.workflow import omissions
from napari_vocalclust.workflow.analysis import AUTO, Analysis, NewPoints, analyse
from napari_vocalclust.workflow.regroup import name_groups
from napari_vocalclust.workflow.segmenting import segment_unchecked


@dataclass(frozen=True, eq=False)
class Rerun:
    source: int
    """The id of the labeling that it began from, which may be renamed meanwhile."""
    analysis: Analysis
    found: Segments | None
    """What the segmenter found, if it ran."""
    older: Array
    """Ids of the segments that were not analysed, but that a labeling or its history may need."""
    older_features: Array
    notes: list[str]

    def store(self, project: Project) -> Labeling:
        """Add the result as a labeling of its own; every labeling with edits in it stays as it is.

        Names, tags, rejections and a person's boundaries carry over. After segmenting again, so do the labels.
        """
        source = next(labeling for labeling in project.labelings if labeling.id == self.source)
        with_labels = self.found is not None and bool(source.are_locked(source.ids(with_rejected=True)).any())
        with project.transaction():
            analysis, theirs, ids = self.analysis, source.ids(with_rejected=True), source.ids(with_rejected=True)
            if self.found is not None:
                staying, taken = reconcile(source, replace(self.found, recordings=project.recordings))
                ids = np.union1d(staying, found := project.add_segments(taken))
                analysis = replace(analysis, run=replace(analysis.run, found=found))
            known, earlier = project.all_segments, project.run.segments
            elsewhere = earlier[~np.isin(known.recording[earlier], known.recording[ids]) & (self.found is None)]
            name = _make_room(project, source, with_labels)
            clustered = analysis.store(project, name, np.union1d(ids, elsewhere))
            if len(self.older):
                project.results.set_features(self.older, self.older_features)
                NewPoints.of(project, self.older).store(project)
            with project.building(name, AUTOMATED, ids) as labeling:
                here, there = same_sounds(
                    known[new := np.setdiff1d(ids, theirs)], known[old := np.setdiff1d(theirs, ids)]
                )
                both = np.intersect1d(ids, theirs)
                labeling.take_over(source, np.r_[both, new[here]], np.r_[both, old[there]])
                self._label(labeling, clustered, with_labels)
        if lost := _worked_on(source, np.delete(old, there)).sum():
            self.notes.append(
                f"{counted(lost)} that you had labelled or tagged are cut differently now, so their new segments have "
                "the machine's labels and no tags."
            )
        return labeling

    def _label(self, labeling: Labeling, clustered: Array, with_labels: bool) -> None:
        rows = np.isin(clustered, labeling.ids())
        ids, clustering = clustered[rows], self.analysis.clustering
        staying = (labeling.clusters_of(ids) != UNASSIGNED) & with_labels
        names = name_groups(labeling, ids, clustering.labels[rows], staying)
        if not with_labels:
            labeling.forget_labels()
        labeling.guess(ids[~staying], names[~staying], clustering.confidence[rows][~staying])


def _make_room(project: Project, source: Labeling, with_labels: bool) -> str:
    """A name for the result. It replaces the last one, if that is of the same line and nobody has edited it."""
    stem = re.sub(r" \d+$", "", source.name) if with_labels else AUTO
    stem = stem if stem in (AUTO, *project.labeling_names) else source.name
    if re.fullmatch(rf"{re.escape(stem)}( \d+)?", project.run.labeling):
        project.drop_if_untouched(project.run.labeling)
    return project.free_name(stem)


def recluster(path: Path, labeling: str, settings: RunSettings, progress: Progress = silent) -> Rerun:
    """New features, embedding and clusters for a labeling's segments, less the rejected ones."""
    load_optimizer()
    with Project.open(path) as project:
        source, last = project.labeling(labeling), project.run
        settings = replace(settings, audio=last.settings.audio, segmenting=last.settings.segmenting)
        boundaries = _boundaries(source, source.ids(), last.found)
        run = Run(
            settings=settings, scale=last.scale, boundaries=boundaries, segmenter=last.segmenter, found=last.found
        )
        return _rerun(source, analyse(project.all_segments[source.ids()], run, progress), None, [], progress)


def resegment(path: Path, labeling: str, settings: RunSettings, progress: Progress = silent) -> Rerun:
    """Segment the recordings that a labeling has not marked as checked, then cluster. `learned` fits on the checked."""
    require_torch(settings.features.features)
    load_optimizer()
    with Project.open(path) as project:
        source, recordings = project.labeling(labeling), project.recordings
        if settings.audio.channel != project.run.settings.audio.channel:
            raise VocalclustError("A project keeps its channel. Open the folder again to start one on another channel.")
        if settings.audio.time_expansion != project.run.settings.audio.time_expansion:
            raise VocalclustError("A project keeps its time expansion. Open the folder again to change it.")
        checked, own = source.checked_recordings(), project.all_segments[source.ids()]
        scale = choose_scale(recordings, settings.segmenting, own[project.origins[source.ids()] == GIVEN])
        examples = own[np.isin(own.recording, checked)]
        found, fitted, described = segment_unchecked(examples, checked, settings, scale, progress)
        staying, taken = reconcile(source, found)
        staying = np.intersect1d(staying, source.ids())
        segments = project.all_segments[staying].followed_by(taken)
        boundaries = _boundaries(source, staying, staying[:0])._replace(segmenter=len(taken))
        empty = np.setdiff1d(np.arange(len(recordings)), [*np.unique(found.recording), *checked])
        notes = omissions.nothing_found([recordings[row] for row in empty], scale)
        if len(checked) == len(recordings):
            notes.append("Every recording is marked as checked, so no boundary has changed.")
        run = Run(settings=settings, scale=scale, boundaries=boundaries, segmenter=fitted)
        return _rerun(source, analyse(segments, run, progress, described), found, notes, progress)


def _boundaries(source: Labeling, ids: Array, from_this_segmenter: Array) -> Boundaries:
    origins, recording = source.project.origins[ids], source.project.all_segments.recording[ids]
    origins = np.where((origins == FOUND) & np.isin(recording, source.checked_recordings()), DRAWN, origins)
    found = np.isin(ids[origins == FOUND], from_this_segmenter)
    return Boundaries(*(int(np.sum(kind)) for kind in (found, origins == GIVEN, origins >= DRAWN, ~found)))


def _rerun(source: Labeling, analysis: Analysis, found: Segments | None, notes: list[str], progress: Progress) -> Rerun:
    segments, run, known = analysis.segments, analysis.run, source.project.all_segments
    older = np.setdiff1d(np.arange(len(known)), find_known(known, segments.recording, segments))
    settings, fitted = run.settings.features, run.features
    features = apply_features(known[older], settings, fitted, progress) if len(older) else np.empty(0)
    return Rerun(source.id, analysis, found, older, features, notes)


def reconcile(source: Labeling, found: Segments) -> tuple[Array, Segments]:
    """The ids of the labeling's segments that stay, and the segmenter's that are taken beside them.

    What a person drew, imported or checked stays, and displaces what was found there. Nothing comes back that was
    deleted or rejected. A segment that a person labelled or tagged stays if nothing was found in its place.
    """
    project, ids, checked = source.project, source.ids(with_rejected=True), source.checked_recordings()
    own, rejected = project.all_segments[ids], source.are_rejected(ids)
    fixed = np.isin(own.recording, checked) | (project.origins[ids] != FOUND)
    unwanted = own[rejected].followed_by(project.all_segments[source.removed_ids()])
    dropped = meet(found, unwanted) & ~meet(found, own[~rejected])
    dropped |= meet(found, own[fixed & ~rejected]) | np.isin(found.recording, checked)
    wanted = rejected | source.are_vetted(ids) | _worked_on(source, ids) | meet(own, found[dropped])
    return ids[fixed | (wanted & ~meet(own, found[~dropped]))], found[~dropped]


def _worked_on(labeling: Labeling, ids: Array) -> Array:
    """Whether a person has judged, accepted or tagged each segment."""
    theirs = [tag for tag in labeling.tags_in_use() if not tag.startswith(tags.FORMER) and tag != tags.UNFAMILIAR]
    return np.any([labeling.decided_by(ids) != MACHINE, *(labeling.have_tag(ids, tag) for tag in theirs)], axis=0)
