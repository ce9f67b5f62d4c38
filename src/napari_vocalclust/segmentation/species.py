"""Where each species' calls lie, in frequency and in time."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Species:
    low_hz: float
    high_hz: float
    step_ms: float
    """The time between frames. The segmenters count in frames, so this sets their whole time scale."""
    shortest_segment_ms: float
    shortest_gap_ms: float


SPECIES = {
    "zebra_finch": Species(450, 10_000, 2, 15, 4),
    "bengalese_finch": Species(450, 10_000, 2, 10, 4),
    "canary": Species(1_000, 10_000, 2, 6, 4),
    "marmoset": Species(3_000, 20_000, 4, 20, 20),
    "meerkat": Species(200, 4_000, 4, 20, 16),
    "mouse": Species(35_000, 125_000, 0.5, 5, 10),
    "bat": Species(15_000, 150_000, 0.25, 0.5, 1),
}
AUDIBLE = Species(300, 16_000, 2, 6, 4)
ULTRASONIC = Species(18_000, 150_000, 0.25, 0.75, 1)
HIGHEST_AUDIBLE_RATE = 96_000


def species_for(name: str, rate: int) -> Species:
    """A preset; for "auto", a wide one that follows from the sample rate."""
    return SPECIES.get(name, ULTRASONIC if rate > HIGHEST_AUDIBLE_RATE else AUDIBLE)
