"""Quick changes to clusters that need the features: fewer or more of them, and splitting one."""

import numpy as np
import pandas as pd

from napari_vocalclust.clustering.cluster import count_range, find_clusters, recut
from napari_vocalclust.clustering.neighbours import nearest
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.project.dataset import Dataset
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.workflow.analysis import project_features


def cluster_count_range(project: Dataset) -> tuple[int, int] | None:
    """The ends of the fewer-more slider; None after the paper's methods, which have no such choice."""
    return count_range(project.run.tree) if project.run.tree else None


def set_cluster_count(labeling: Labeling, count: int) -> None:
    """Cut the last run's clusters at another count.

    Locked labels stay, and so does every cluster that a person has named or kept apart from another.
    """
    run = labeling.project.run
    if not run.tree:
        raise VocalclustError("Only the method auto can give fewer or more clusters. Cluster again with it.")
    ids, rows = _rows_in_tree(labeling)
    groups, confidence = (column[rows] for column in recut(run.tree, count))
    wanted, names = labeling.chosen_clusters(), labeling.names_of(ids)
    shares = pd.Series(names).groupby(groups).value_counts(normalize=True)
    moving = ~pd.Series(names).isin(wanted - set(shares[shares > 0.5].index.get_level_values(1))).to_numpy()
    ids, groups, confidence = ids[moving], np.unique(groups[moving], return_inverse=True)[1], confidence[moving]
    with labeling.edit(f"Cut into {count} clusters"):
        labeling.guess(ids, name_groups(labeling, ids, groups), confidence)
        labeling.set_cut(count)


def split_cluster(labeling: Labeling, name: str) -> None:
    """Cluster one cluster again, into at least two parts. The largest keeps the name."""
    ids = labeling.ids_in(name)
    features = project_features(labeling.project, ids)[ids]
    groups, confidence, tree = find_clusters(features, labeling.project.run.settings.clustering.seed)
    if groups.max() == 0:
        if count_range(tree)[1] < 2:
            raise VocalclustError(
                f"Cluster {name} is too small or too uniform to split by itself. Lasso a part instead."
            )
        groups, confidence = recut(tree, 2)
    labeling.split_by_machine(ids, np.array([name, *labeling.fresh_names(groups.max())], object)[groups], confidence)


def _rows_in_tree(labeling: Labeling) -> tuple[Array, Array]:
    """The labeling's segments, and the row of the tree that each follows: its own, or for a later one its nearest's."""
    ids, clustered = labeling.ids(), labeling.project.run.clustered
    rows = pd.Index(clustered).get_indexer(ids)
    if (later := rows < 0).any():
        features = project_features(labeling.project, np.union1d(ids[later], clustered))
        rows[later] = nearest(features[clustered], features[ids[later]], 1)[0][:, 0]
    return ids, rows


def name_groups(labeling: Labeling, ids: Array, groups: Array, staying: Array | None = None) -> Array:
    """A name for each of `ids`, by its group; "" for the group -1.

    A group takes the name that most of its segments have, unless another group has more of that name. Where most of
    a group keep their label, because it is locked or they are `staying`, the rest join them: so a merge holds.
    """
    names = labeling.names_of(ids)
    staying = labeling.are_locked(ids) if staying is None else staying
    table = pd.DataFrame({"group": groups, "name": names})
    table, staying = table[named := (names != "") & (groups >= 0)], staying[named]
    best = table.value_counts().reset_index().drop_duplicates("group").drop_duplicates("name")
    chosen = dict(zip(best["group"], best["name"], strict=True))
    sizes = np.bincount(groups[groups >= 0])
    chosen |= {
        group: name for (group, name), count in table[staying].value_counts().items() if 2 * count > sizes[group]
    }
    fresh = iter(labeling.fresh_names(len(sizes)))
    return np.array([*(chosen.get(group) or next(fresh) for group in range(len(sizes))), ""], object)[groups]
