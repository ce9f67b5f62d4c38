"""The clustering methods, and their settings."""

from dataclasses import dataclass

from napari_vocalclust.settings import Settings, setting


@dataclass(frozen=True)
class ClusterSettings(Settings):
    method: str = setting(
        "auto",
        "How clusters are found; hdbscan and kmeans are the paper's, on the embedding",
        choices=["auto", "hdbscan", "kmeans"],
    )
    min_cluster_size: int = setting(
        20, "The smallest cluster that hdbscan and kmeans look for", unit="segments", limits=(2, 100_000)
    )
    neighbours: int = setting(
        15, "How many similar segments place each one in the embedding", unit="segments", limits=(2, 200)
    )
    min_dist: float = setting(
        0.1, "How tightly similar segments may pack in the embedding", unit="UMAP units", limits=(0, 1)
    )
    seed: int = setting(0, "The same input and seed give the same result", limits=(0, 2**31 - 1))
