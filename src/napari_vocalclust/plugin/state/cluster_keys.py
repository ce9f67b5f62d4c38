"""The key that puts segments into each cluster."""

import string
from collections.abc import Mapping

from napari_vocalclust.project.state import Cluster

KEYS = "1234567890" + string.ascii_uppercase


def shortcut(key: str) -> str:
    """Letters take Shift, which leaves the plain ones to the commands."""
    return key if key.isdigit() else f"Shift+{key}"


def key_label(key: str) -> str:
    return key if key.isdigit() or not key else f"⇧{key}"


def assign_keys(clusters: Mapping[int, Cluster], held: Mapping[int, str]) -> dict[int, str]:
    """A key by cluster id: its name if that is one character, else the key it `held`, else the first free one."""
    named = [(id, cluster.name.upper()) for id, cluster in clusters.items()]
    free = ((id, key) for id in list(clusters)[: len(KEYS)] for key in KEYS)
    keys: dict[int, str] = {}
    left = set(KEYS)
    for id, key in (*named, *held.items(), *free):
        if id in clusters and id not in keys and key in left:
            keys[id] = key
            left.remove(key)
    return keys
