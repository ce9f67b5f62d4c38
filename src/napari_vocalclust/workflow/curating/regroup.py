"""Quick changes to clusters that need the features: fewer or more of them, and splitting one."""

import numpy as np
import pandas as pd

from napari_vocalclust.arrays import Array
from napari_vocalclust.clustering.cluster import count_range, find_clusters, recut
from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.project import Project
from napari_vocalclust.workflow.analysing.analysis import project_features, stored_settings


def cluster_count_range(project: Project) -> tuple[int, int] | None:
    """The ends of the fewer-more slider; None after the paper's methods, which have no such choice."""
    tree = project.results.fitted("tree")
    return count_range(tree) if tree else None


def set_cluster_count(labeling: Labeling, count: int) -> None:
    """Cut the last run's clusters at another count. A person's labels stay, and clusters keep their names."""
    results = labeling.project.results
    if not (tree := results.fitted("tree")):
        raise VocalclustError("Only the method auto can give fewer or more clusters. Cluster again with it.")
    groups, confidence = recut(tree, count)
    ids = results.fitted("run")["segments"]
    here = np.isin(ids, labeling.ids())
    with labeling.edit(f"Cut into {count} clusters"):
        labeling.guess(ids[here], _inherited_names(labeling, ids[here], groups[here]), confidence[here])


def split_cluster(labeling: Labeling, name: str) -> None:
    """Cluster one cluster again, into at least two parts. The largest keeps the name."""
    ids = labeling.ids_in(name)
    features = project_features(labeling.project, ids)[ids]
    groups, _, tree = find_clusters(features, stored_settings(labeling.project).clustering.seed)
    if groups.max() == 0:
        if count_range(tree)[1] < 2:
            raise VocalclustError(
                f"Cluster {name} is too small or too uniform to split by itself. Lasso a part instead."
            )
        groups, _ = recut(tree, 2)
    labeling.split(ids, np.array([name, *labeling.fresh_names(groups.max())], object)[groups])


def _inherited_names(labeling: Labeling, ids: Array, groups: Array) -> Array:
    """A group takes the name that most of its segments have now, unless another group has more of that name."""
    overlap = pd.DataFrame({"group": groups, "name": labeling.names_of(ids)}).value_counts().reset_index()
    names = dict(overlap.drop_duplicates("group").drop_duplicates("name")[["group", "name"]].to_numpy())
    fresh = iter(labeling.fresh_names(groups.max(initial=0) + 1))
    return np.array([names.get(group) or next(fresh) for group in range(groups.max(initial=0) + 1)], object)[groups]
