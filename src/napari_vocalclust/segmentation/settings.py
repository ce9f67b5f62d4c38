"""The segmenters, and their settings."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from statistics import median_low

from napari_vocalclust.audio.scale import BAND_RATIO, HEADROOM, Scale
from napari_vocalclust.models import device_setting
from napari_vocalclust.segmentation.species import (
    AUDIBLE,
    HIGHEST_AUDIBLE_RATE,
    HIGHEST_RODENT_RATE,
    SPECIES,
    ULTRASONIC,
)
from napari_vocalclust.settings import Settings, setting

SEGMENTERS = {
    "amplitude": "napari_vocalclust.segmentation.amplitude",
    "learned": "napari_vocalclust.segmentation.learned",
    "whisperseg": "napari_vocalclust.segmentation.whisperseg",
    "clips": "napari_vocalclust.segmentation.clips",
}
"""Each module has the two functions of `segment.Segmenter`."""


@dataclass(frozen=True)
class SegmentSettings(Settings):
    segmenter: str = setting(
        "amplitude",
        "What finds the vocalizations: amplitude needs no training, learned copies the checked recordings, "
        "whisperseg is the paper's network and needs a download, clips takes each file as one segment",
        choices=SEGMENTERS,
    )
    species: str = setting(
        "auto",
        "Sets the frequency band and the time scale; auto suits songbirds, and ultrasound where the recordings hold it",
        choices=["auto", *SPECIES],
        advanced=False,
    )
    low_hz: float | None = setting(
        None, "Sound below this frequency is ignored by every step", unit="Hz", limits=(0, 500_000)
    )
    high_hz: float | None = setting(
        None, "Sound above this frequency is ignored by every step", unit="Hz", limits=(1, 500_000)
    )
    threshold_offset_db: float = setting(
        0.0, "Added to the amplitude segmenter's thresholds; lower finds fainter sounds", unit="dB", limits=(-40, 40)
    )
    shortest_segment_ms: float | None = setting(None, "Shorter sounds are dropped", unit="ms", limits=(0, 5_000))
    shortest_gap_ms: float | None = setting(
        None, "Sounds with a shorter gap between them are joined", unit="ms", limits=(0, 5_000)
    )
    segmenter_model: str = setting(
        "nccratliri/whisperseg-base-animal-vad", "The checkpoint of the whisperseg segmenter: a hub name or a folder"
    )
    whisperseg_trim_ms: float = setting(
        0.0,
        "Moves both edges of whisperseg's segments inward. Checkpoints trained with WhisperSeg's code since July 2025 "
        "need half a window (8 at 32 kHz); the published ones need none",
        unit="ms",
        limits=(0, 100),
    )
    device: str = device_setting()

    def scale(self, rates: Sequence[int], ultrasound: bool = True, peak_hz: float | None = None) -> Scale:
        """The species' preset for recordings at these rates, with the values chosen here in place of its own.

        For "auto" it follows from the usual rate and whether any `ultrasound` was heard. The audible band widens to
        take in the `peak_hz` of segments that a person marked.
        """
        scale, rate = SPECIES.get(self.species, AUDIBLE), median_low(rates)
        if self.species == "auto" and ultrasound and rate > HIGHEST_AUDIBLE_RATE:
            scale = ULTRASONIC if rate <= HIGHEST_RODENT_RATE else SPECIES["bat"]
        elif self.species == "auto" and peak_hz is not None:
            low_hz = HEADROOM * peak_hz / BAND_RATIO if peak_hz < HEADROOM * scale.low_hz else scale.low_hz
            scale = replace(scale, low_hz=low_hz, high_hz=max(scale.high_hz, HEADROOM * peak_hz))
        chosen = {field.name: getattr(self, field.name, None) for field in fields(Scale)}
        scale = replace(scale, **{name: value for name, value in chosen.items() if value is not None})
        return replace(scale, high_hz=min(scale.high_hz, max(rates) / 2))
