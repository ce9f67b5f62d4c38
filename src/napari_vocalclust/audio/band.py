"""Where an animal's calls lie, in frequency and in time. A run resolves this once, and every step reads it."""

from dataclasses import dataclass

Band = tuple[float, float]
"""The lowest and the highest frequency, in Hz."""

FREQUENCIES = ["low_hz", "high_hz"]
"""A band's columns in a table."""
EVERY_FREQUENCY: Band = (0, float("inf"))
HEADROOM = 2.0
"""A band that is chosen from the sound reaches this many times its peak frequency, to hold the harmonics."""
BAND_RATIO = 32
"""And it spans at most this many times its lowest frequency."""


@dataclass(frozen=True)
class Scale:
    low_hz: float
    high_hz: float
    step_ms: float
    """The time between frames. The segmenters count in frames, so this sets their whole time scale."""
    shortest_segment_ms: float
    shortest_gap_ms: float
    echolocates: bool = False
    """Its calls come from any distance, and each is followed by its echoes."""

    @property
    def band(self) -> Band:
        return self.low_hz, self.high_hz

    def __str__(self) -> str:
        return f"{self.low_hz / 1000:.3g}–{self.high_hz / 1000:.3g} kHz"


AUDIBLE = Scale(300, 12_000, 2, 6, 4)
SPECIES = {
    "zebra_finch": Scale(300, 10_000, 2, 16, 4),
    "bengalese_finch": Scale(300, 10_000, 2, 12, 4),
    "canary": Scale(500, 10_000, 2, 6, 4),
    "marmoset": Scale(3_000, 20_000, 4, 20, 20),
    "meerkat": Scale(200, 4_000, 3, 20, 6),
    "mouse": Scale(35_000, 125_000, 0.5, 5, 10),
    "bat": Scale(15_000, 200_000, 0.25, 0.75, 0.5, echolocates=True),
    "other_audible": AUDIBLE,
}
ULTRASONIC = Scale(18_000, 150_000, 0.5, 1, 3)
HIGHEST_AUDIBLE_RATE = 96_000
HIGHEST_RODENT_RATE = 300_000
