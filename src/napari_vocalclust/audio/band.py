"""Where an animal's calls lie, in frequency and in time. A run resolves this once, and every step reads it."""

from dataclasses import dataclass, replace

Band = tuple[float, float]
"""The lowest and the highest frequency, in Hz."""

FREQUENCIES = ["low_hz", "high_hz"]
"""A band's columns in a table."""
EVERY_FREQUENCY: Band = (0, float("inf"))
HEADROOM = 2.0
"""A band that is chosen from the sound reaches this many times its peak frequency, to hold the harmonics."""
BAND_RATIO = 32
"""And it spans at most this many times its lowest frequency."""

SYLLABLES, WHISTLES, PULSES = VOICES = ("syllables", "whistles", "pulses")
"""Sounds of any kind that rise above the background; thin tones amid noise; brief calls, each with its echoes."""


@dataclass(frozen=True)
class Scale:
    low_hz: float
    high_hz: float
    step_ms: float
    """The time between frames. The segmenters count in frames, so this sets their whole time scale."""
    shortest_segment_ms: float
    shortest_gap_ms: float
    voice: str = SYLLABLES

    @property
    def band(self) -> Band:
        return self.low_hz, self.high_hz

    def at_step(self, step_ms: float) -> Scale:
        """The same rules, that much slower or faster."""
        times = step_ms / self.step_ms
        return replace(
            self,
            step_ms=step_ms,
            shortest_segment_ms=self.shortest_segment_ms * times,
            shortest_gap_ms=self.shortest_gap_ms * times,
        )

    def __str__(self) -> str:
        unit, hertz = ("kHz", 1000) if self.high_hz >= 1000 else ("Hz", 1)
        return f"{self.low_hz / hertz:.3g}–{self.high_hz / hertz:.3g} {unit}"

    def in_words(self) -> str:
        return (
            f"{self.voice.capitalize()} at {self}, at least {self.shortest_segment_ms:.4g} ms long and "
            f"{self.shortest_gap_ms:.4g} ms apart, in steps of {self.step_ms:.4g} ms"
        )


AUDIBLE = Scale(300, 12_000, 2, 6, 4)
RODENT = Scale(18_000, 125_000, 1, 3, 15, WHISTLES)
BAT = Scale(15_000, 200_000, 0.25, 0.75, 0.5, PULSES)
SPECIES = {
    **dict.fromkeys(["zebra_finch", "bengalese_finch", "canary", "other_audible"], AUDIBLE),
    "marmoset": Scale(3_000, 20_000, 4, 20, 20),
    "meerkat": Scale(200, 4_000, 3, 20, 6),
    "mouse": replace(RODENT, low_hz=35_000),
    "bat": BAT,
}
