"""All the settings of a run, and the presets."""

import reprlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from napari_vocalclust.clustering.settings import ClusterSettings
from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.features.settings import FeatureSettings
from napari_vocalclust.segmentation.settings import SegmentSettings
from napari_vocalclust.settings import Option, Settings, setting

PRESETS: dict[str, dict[str, Any]] = {
    "paper": {"segmenter": "whisperseg", "features": "whisper", "model": "openai/whisper-large-v3", "method": "kmeans"},
}


@dataclass(frozen=True)
class AudioSettings(Settings):
    channel: int | None = setting(
        None,
        "Which channel of each file to use, counted from 1; automatic is the first that is not dead",
        limits=(1, 1024),
    )
    folder_labels: bool = setting(False, 'Label each segment with its file\'s subfolder, as the labeling "imported"')


STEPS: dict[str, type[Settings]] = {
    "audio": AudioSettings,
    "segmenting": SegmentSettings,
    "features": FeatureSettings,
    "clustering": ClusterSettings,
}


@dataclass(frozen=True)
class RunSettings:
    audio: AudioSettings = field(default_factory=AudioSettings)
    segmenting: SegmentSettings = field(default_factory=SegmentSettings)
    features: FeatureSettings = field(default_factory=FeatureSettings)
    clustering: ClusterSettings = field(default_factory=ClusterSettings)

    @staticmethod
    def options() -> Iterator[Option]:
        """Every setting once; steps that share a name share its value."""
        return iter({option.name: option for step in STEPS.values() for option in step.options()}.values())

    @classmethod
    def from_options(cls, /, preset: str | None = None, **options: Any) -> "RunSettings":
        """From settings by their bare names. They override the preset's, which override the defaults."""
        if preset not in (None, *PRESETS):
            raise VocalclustError(f"There is no preset {reprlib.repr(preset)}; choose one of: {', '.join(PRESETS)}.")
        if unknown := options.keys() - {option.name for option in cls.options()}:
            raise VocalclustError(f"There is no setting {min(unknown)!r}. `vocalclust run --help` lists them.")
        options = PRESETS.get(preset or "", {}) | options
        steps: dict[str, Any] = {
            name: step(**{f.name: options[f.name] for f in fields(step) if f.name in options})
            for name, step in STEPS.items()
        }
        return cls(**steps)

    def libraries(self, segmented: bool) -> list[str]:
        """Those that a run uses, for its methods paragraph. `segmented` says whether the segmenter had a part."""
        segmenter, paper = self.segmenting.segmenter * segmented, self.clustering.method != "auto"
        network = segmenter == "whisperseg" or "whisper" in self.features.features
        used = {
            "scikit-learn": paper or segmenter in ("learned", "whisperseg"),
            "hdbscan": paper,
            "torch": network,
            "transformers": network,
        }
        return ["napari-vocalclust", "numpy", "scipy", "umap-learn", *(name for name in used if used[name])]

    def as_options(self) -> dict[str, Any]:
        """The inverse of `from_options`."""
        return {name: value for step in asdict(self).values() for name, value in step.items()}
