"""Making clusters of the blobs in the embedding."""

import numpy as np
from numpy.typing import ArrayLike

from napari_vocalclust.common.arrays import NO_IDS, Array
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.project.labeling import Labeling


def accept_blob(labeling: Labeling, ids: ArrayLike, radius: float, threshold: float, embedding: str = "") -> str:
    """Make a blob a cluster, as one undo step, and return the cluster's name.

    A blob that holds most of a machine's cluster takes over its name and colour, and the rest of that cluster is left
    unassigned. Any other blob starts a new cluster.

    Args:
        labeling: The labeling to change.
        ids: The segments in the blob.
        radius: The radius with which `find_blobs` found it. The cluster keeps it as a record.
        threshold: Likewise, the threshold.
        embedding: A name for the plane that the blob lies in, if that is not the project's embedding.
    """
    names, counts = np.unique(labeling.names_of(ids), return_counts=True)
    if not len(names):
        raise VocalclustError("This blob has no segments. Lower the threshold, or widen the radius.")
    name = names[counts.argmax()]
    old = labeling.ids_in(name)
    if not name or counts.max() * 2 <= len(old) or labeling.are_locked(old).any():
        [name], old = labeling.fresh_names(), NO_IDS
    with labeling.edit(f"Accept blob as {name}"):
        labeling.assign(np.setdiff1d(old, ids), "")
        labeling.accept_blob(ids, name, radius, threshold, embedding)
    return name


def outside_blobs(labeling: Labeling, ids: Array) -> Array:
    """Those of `ids` that are in no accepted blob. Only they count towards the density."""
    accepted = [id for id, cluster in labeling.clusters.items() if cluster.blob_radius is not None]
    return ids[~np.isin(labeling.clusters_of(ids), accepted)]
