"""Names for the machine's groups that go on from those that the segments have."""

import numpy as np
import pandas as pd

from napari_vocalclust.arrays import Array
from napari_vocalclust.project.labeling import Labeling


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
