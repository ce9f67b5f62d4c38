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
    echolocates: bool = False
    """Its calls come from any distance, and each is followed by its echoes."""


AUDIBLE = Species(300, 12_000, 2, 6, 4)
SPECIES = {
    "zebra_finch": Species(300, 10_000, 2, 16, 4),
    "bengalese_finch": Species(300, 10_000, 2, 12, 4),
    "canary": Species(500, 10_000, 2, 6, 4),
    "marmoset": Species(3_000, 20_000, 4, 20, 20),
    "meerkat": Species(200, 4_000, 3, 20, 6),
    "mouse": Species(35_000, 125_000, 0.5, 5, 10),
    "bat": Species(15_000, 200_000, 0.25, 0.75, 0.5, echolocates=True),
    "other_audible": AUDIBLE,
}
ULTRASONIC = Species(18_000, 150_000, 0.5, 1, 3)
HIGHEST_AUDIBLE_RATE = 96_000
HIGHEST_RODENT_RATE = 300_000


def species_for(name: str, rate: int) -> Species:
    """A preset; for "auto", one that follows from the sample rate."""
    if name in SPECIES:
        return SPECIES[name]
    return AUDIBLE if rate <= HIGHEST_AUDIBLE_RATE else ULTRASONIC if rate <= HIGHEST_RODENT_RATE else SPECIES["bat"]
