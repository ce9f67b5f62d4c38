"""One correction mends all that are like it: what a person's boundaries say about the other segments."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.clustering.classify import classify, fit_classifier
from napari_vocalclust.clustering.cluster import find_clusters
from napari_vocalclust.clustering.neighbours import nearest, other_neighbours
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import VocalclustError, counted
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.evaluation.timeline import meet
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.project import Project
from napari_vocalclust.project.state import DRAWN, JUDGED, UNASSIGNED
from napari_vocalclust.segmentation.changes import Change, added_by
from napari_vocalclust.segmentation.examples import changes_by, follow
from napari_vocalclust.segmentation.second_pass import Search, parts_of, type_templates
from napari_vocalclust.segmentation.templates import Matcher, Spectrograms
from napari_vocalclust.workflow.analysis import NewPoints, features_like, project_features

MOST_EXAMPLES = 8
UNNAMED = 2**40
NEAR = 1.5
"""A sound is like a group if it is within this many times the group's usual distance between neighbours."""


@dataclass(frozen=True, eq=False)
class Offer:
    """Corrections like one that a person made. Nothing has changed until `accept`."""

    places: Segments
    """The stretch of audio that each correction concerns."""
    old: list[Array]
    """For each, the ids of the segments that it replaces or rejects."""
    new: Segments
    place: Array
    """For each new segment, its row of `places`."""
    names: Array
    features: Array
    examples: dict[int, str]
    """The names that the person's own pieces get, by id, where they have not been given one."""
    run: str

    def __len__(self) -> int:
        return len(self.places)

    def __str__(self) -> str:
        if not len(self):
            return "No other sound is like it"
        if not len(self.new):
            return f"Reject {counted(len(self), 'sound')} like it"
        verbs = np.sign(np.bincount(self.place) - list(map(len, self.old))) + 1
        verb = "Add" if not any(map(len, self.old)) else ("Join", "Resize", "Cut")[np.bincount(verbs).argmax()]
        return f"{verb} {counted(len(self), 'sound')} like it"

    def accept(self, labeling: Labeling, leave_out: Iterable[int] = ()) -> Array:
        """Make the corrections in `labeling`, as one undo step, and return the ids of the segments that result.

        `leave_out` are rows of `places`. So are, in effect, those whose segments have changed meanwhile.
        """
        project = labeling.project
        if self.run != project.run.id:
            raise VocalclustError("The project has been analysed again since this was offered. Correct another one.")
        new = replace(self.new, recordings=project.recordings)
        others = project.all_segments[
            np.setdiff1d(labeling.ids(with_rejected=True), np.concatenate([[], *self.old])).astype(int)
        ]
        taken = np.array([labeling.has(old).all() for old in self.old], bool)
        taken[[*leave_out, *self.place[meet(new, others)]]] = False
        rows, places = taken[self.place], np.flatnonzero(taken)
        gone = np.concatenate([self.place[:0], *(self.old[place] for place in places)])
        with labeling.edit(str(self).replace(f"{len(self):,}", f"{len(places):,}")):
            if not len(self.new):
                labeling.reject(gone)
                return gone
            ids = project.add_segments(new[rows], DRAWN)
            labeling.exchange([(self.old[place], ids[self.place[rows] == place]) for place in places])
            named = {
                id: name for id, name in self.examples.items() if labeling.has(id) and labeling.decided_by(id) != JUDGED
            }
            labeling.guess(np.array([*named, *ids], int), [*named.values(), *self.names[rows]], np.nan)
            project.results.set_features(ids, self.features[rows])
            NewPoints.of(project, ids).store(project)
        return ids


def offer_like(labeling: Labeling, ids: ArrayLike, progress: Progress = silent) -> Offer:
    """Find the places that need the same correction as one that a person has just made.

    Args:
        labeling: Where it was made. Checked recordings, and segments that a person drew, are left alone.
        ids: The segments that were cut, joined, resized or drawn; or one that was rejected.
        progress: Called with the step's name, the amount done and the total.
    """
    ids, project = np.atleast_1d(ids)[:MOST_EXAMPLES], labeling.project
    if not len(ids) or not labeling.has(ids).all():
        raise VocalclustError(f"The labeling {labeling.name!r} does not have the corrected segments.")
    own = labeling.ids(with_rejected=True)
    features, segments = project_features(project, own, progress), project.all_segments[own]
    if labeling.are_rejected(ids).all():
        alike = _like_rejected(labeling, ids[0], features)
        nothing = project.all_segments[:0], ids[:0], ids[:0], features[:0]
        return Offer(project.all_segments[alike], list(alike[:, None]), *nothing, {}, project.run.id)

    search = Search.learn(Spectrograms(project.run.scale, keep=True), segments, kinds_of(labeling, own), None, progress)
    recordings = np.setdiff1d(np.arange(len(project.recordings)), labeling.checked_recordings()).tolist()
    examples = []
    for done, id in enumerate(ids):
        progress("Searching for sounds like it", done, len(ids))
        examples.append(follow(search, project.all_segments[[id]], recordings))
    fixed = (project.origins[own] == DRAWN) | labeling.are_rejected(own) | np.isin(own, ids)
    found = allowed(
        changes_by(search, examples, project.all_segments[ids], segments),
        fixed,
        project.all_segments[labeling.removed_ids()],
    )
    found = [change for change in found if len(ids) == 1 or len(change.new) > len(change.old)]  # a cut offers cuts
    new, place, example = added_by(found, project.recordings)
    old, new_features = (
        [own[change.old] for change in found],
        features_like(project, new, progress) if found else features[:0],
    )
    names = _names(labeling, ids, old, np.r_[features[ids], new_features], np.r_[np.arange(len(ids)), example])
    edges = [np.r_[change.new.ravel(), segments.start[change.old], segments.stop[change.old]] for change in found]
    places = np.array([(c.recording, e.min(), e.max()) for c, e in zip(found, edges, strict=True)], int).reshape(-1, 3)
    own_names = dict(zip(ids.tolist(), names[: len(ids)], strict=True))
    return Offer(
        Segments(project.recordings, *places.T),
        old,
        new,
        place,
        names[len(ids) :],
        new_features,
        own_names,
        project.run.id,
    )


def find_offer(path: Path, labeling: str, ids: Array, progress: Progress = silent) -> Offer:
    """`offer_like` as a job that only reads, for the worker process."""
    with Project.open(path) as project:
        return offer_like(project.labeling(labeling), ids, progress)


def kinds_of(labeling: Labeling, ids: Array) -> Array:
    """Each segment's cluster. Those that have none are clustered, and numbered after `UNNAMED`."""
    kinds = labeling.classes_of(ids)
    if (loose := kinds == UNASSIGNED).any():
        features = project_features(labeling.project, ids)[ids[loose]]
        groups = find_clusters(features, labeling.project.run.settings.clustering.seed)[0]
        kinds[loose] = UNNAMED + 1 + groups
    return kinds


def allowed(found: Sequence[Change], fixed: Array, removed: Segments) -> list[Change]:
    """The changes that replace no `fixed` row, and bring back nothing that a person deleted."""
    new, place, _ = added_by(found, removed.recordings)
    deleted = np.isin(np.arange(len(found)), place[meet(new, removed)])
    return [c for c, back in zip(found, deleted, strict=True) if not (fixed[c.old].any() if len(c.old) else back)]


def _names(labeling: Labeling, ids: Array, old: list[Array], features: Array, example: Array) -> Array:
    """A name for each row of `features`: the pieces `ids`, then the new ones, each like its `example` or none (-1).

    Those like one example share a name: the person's for it, or that of the cluster that they resemble, or a new one.
    """
    gone = np.concatenate([ids, *old])
    staying, held = np.setdiff1d(labeling.ids(), gone), labeling.names_of(gone)
    sizes = pd.Series(labeling.names_of(staying)).value_counts()
    emptied = [name for name, count in pd.Series(held).value_counts().items() if count > 2 * sizes.get(name, 0)]
    staying = staying[~np.isin(labeling.names_of(staying), ["", *emptied])]
    names, familiar = np.full(len(features), "", object), np.zeros(len(features), bool)
    if len(staying):
        guess = classify(
            fit_classifier(labeling.project.results.features[staying], labeling.clusters_of(staying)), features
        )
        names, familiar = np.array([labeling.clusters[id].name for id in guess.label], object), ~guess.unfamiliar
    fresh = iter(labeling.fresh_names(len(ids)))
    for number, id in enumerate(ids):
        rows, own = example == number, labeling.names_of([id])[0]
        if labeling.decided_by(id) == JUDGED or (len(ids) == 1 and own in emptied):
            names[rows] = own
        else:
            names[rows] = pd.Series(names[rows]).mode()[0] if familiar[rows].mean() >= 0.5 else next(fresh)
    strange = ~familiar & (example < 0)
    names[strange] = names[~strange][nearest(features[~strange], features[strange], 1)[0][:, 0]]
    return names


def _like_rejected(labeling: Labeling, id: int, features: Array) -> Array:
    """The variant of its cluster that it belongs to, if it is no stranger there. Nothing that a person judged."""
    ids = labeling.ids()
    ids = ids[(labeling.clusters_of(ids) == labeling.clusters_of(id)) & (labeling.decided_by(ids) != JUDGED)]
    ids = ids[~labeling.are_vetted(ids)]
    if len(ids) < 2:
        return ids[:0]
    groups = find_clusters(features[np.r_[id, ids]], 0)[0]
    usual = np.median(other_neighbours(features[ids], 1)[1])
    distances = nearest(features[[id]], features[ids], 1)[1][:, 0]
    alike = (groups[1:] == groups[0]) & (distances.min() <= NEAR * usual)
    return ids[alike][np.argsort(distances[alike])]


def compound_clusters(path: Path, labeling: str, progress: Progress = silent) -> dict[str, list[str]]:
    """The clusters that are two or more others in a row, each with those others' names. It only reads."""
    with Project.open(path) as project:
        source = project.labeling(labeling)
        ids = np.setdiff1d(source.ids(), source.ids_in(""))
        progress("Comparing the clusters", 0, 0)
        templates, _ = type_templates(
            Spectrograms(project.run.scale), project.all_segments[ids], source.clusters_of(ids)
        )
        found = {}
        for kind, cluster in source.clusters.items():
            if own := [template for template in templates if template.kind == kind]:
                others = Matcher([template for template in templates if template.kind != kind], window=0)
                if parts := parts_of(max(own, key=lambda template: template.renditions), others, common=0):
                    found[cluster.name] = [source.clusters[part].name for part in parts]
        return found
