"""Where each species' calls lie, in frequency and in time."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Species:
    low_hz: float
    high_hz: float
    step_ms: float
    """The time between frames; windows and context are multiples of it."""
    shortest_segment_ms: float
    shortest_gap_ms: float


SPECIES = {
    "zebra_finch": Species(500, 10_000, 1, 15, 5),
    "bengalese_finch": Species(500, 10_000, 1, 10, 4),
    "canary": Species(1_000, 10_000, 1, 6, 3),
    "marmoset": Species(3_000, 20_000, 2, 20, 20),
    "meerkat": Species(200, 4_000, 2, 20, 30),
    "mouse": Species(35_000, 125_000, 0.5, 5, 10),
    "bat": Species(15_000, 150_000, 0.25, 1, 2),
}
