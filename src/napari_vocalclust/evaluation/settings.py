"""How two labelings are compared."""

from dataclasses import dataclass

from napari_vocalclust.settings import Settings, setting


@dataclass(frozen=True)
class CompareSettings(Settings):
    by: str = setting(
        "auto",
        "What is counted: the segments that both have, or time bins; auto takes bins when the boundaries differ",
        choices=["auto", "segments", "bins"],
    )
    unassigned: str = setting(
        "cluster", "Whether unassigned segments count as one cluster or are left out", choices=["cluster", "ignore"]
    )
    bin_ms: float = setting(1.0, "The length of a time bin", unit="ms", limits=(0.01, 10_000))
    tolerance_ms: float = setting(
        10.0, "How near both edges must be for a hit in the segment F1", unit="ms", limits=(0, 10_000)
    )


BOUT_GAP_S = 0.5
"""A longer silence ends a bout."""
FIGURE_FORMATS = ("svg", "pdf", "png")
