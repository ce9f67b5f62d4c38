"""Where an animal's calls lie, in frequency and in time. A run resolves this once, and every step reads it."""

from dataclasses import dataclass

Band = tuple[float, float]
"""The lowest and the highest frequency, in Hz."""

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
