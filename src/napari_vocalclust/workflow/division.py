"""Graded repertoires: telling that a project has one, and dividing it evenly."""

from numbers import Integral

import numpy as np

from napari_vocalclust.clustering.division import divide_evenly
from napari_vocalclust.common.errors import VocalclustError, counted
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.project.dataset import Dataset
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.workflow.analysis import project_features
from napari_vocalclust.workflow.regroup import name_groups

GRADED = "These sounds grade into each other with few clear gaps, so the clusters may not be distinct types."
GRADED_NOTE = f"{GRADED} `vocalclust divide` sorts them evenly into shapes."
USUAL_SHAPES, MOST_SHAPES = 8, 100


def is_graded(project: Dataset) -> bool:
    """Whether the last run found too few gaps to sort the sounds. The paper's methods do not look for any.

    Args:
        project: An open project.
    """
    return bool(project.run.tree.get("graded"))


def divide(labeling: Labeling, shapes: int = USUAL_SHAPES, progress: Progress = silent) -> None:
    """Sort the segments into clusters of like shape and of about one size, as one undo step.

    Locked labels stay, and so does every cluster that a person has named or kept apart from another.

    Args:
        labeling: Takes the clusters, as the machine's.
        shapes: How many.
        progress: Called with the step's name, the amount done and the total.
    """
    if not isinstance(shapes, Integral) or not 2 <= shapes <= MOST_SHAPES:
        raise VocalclustError(f"The number of shapes is {shapes!r}; it must be a whole number from 2 to {MOST_SHAPES}.")
    project, ids = labeling.project, labeling.ids()
    ids = ids[~labeling.are_locked(ids) & ~np.isin(labeling.names_of(ids), list(labeling.chosen_clusters()))]
    features = project_features(project, ids, progress)[ids]
    if (different := len(np.unique(features[:, :2], axis=0))) < shapes:
        raise VocalclustError(
            f"Outside the clusters that a person has labelled or named, there are too few sounds for {shapes} shapes: "
            f"{counted(different, 'different one')}."
        )
    groups, confidence = divide_evenly(features, shapes, project.run.settings.clustering.seed)
    with labeling.edit(f"Divide into {shapes} shapes"):
        labeling.guess(ids, name_groups(labeling, ids, groups), confidence)
