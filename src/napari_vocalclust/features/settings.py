"""The kinds of features, and their settings."""

from dataclasses import dataclass

from napari_vocalclust.models import device_setting
from napari_vocalclust.settings import Settings, setting

KINDS = {
    "shape": "napari_vocalclust.features.shape",
    "whisper-fast": "napari_vocalclust.features.whisper_fast",
    "whisper": "napari_vocalclust.features.whisper",
    "raw": "napari_vocalclust.features.raw",
    "pca": "napari_vocalclust.features.pca",
}
"""Each module has the two functions of `extract.Kind`."""


@dataclass(frozen=True)
class FeatureSettings(Settings):
    features: str = setting(
        "shape",
        "What describes a segment; whisper, raw and pca are the paper's, and only the whisper kinds need a download",
        choices=KINDS,
    )
    model: str = setting(
        "openai/whisper-base", "The Whisper model of the whisper features: a size such as tiny, a hub name or a folder"
    )
    device: str = device_setting()
