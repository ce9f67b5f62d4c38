"""Every setting, declared once. Forms, command options and stored records all come from here."""

import json
import reprlib
import typing
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from napari_vocalclust.audio.band import SPECIES, VOICES
from napari_vocalclust.common.errors import VocalclustError

DEVICES = ("auto", "cpu", "cuda", "mps")
_ACCEPTED: dict[type, Any] = {int: Integral, float: Real, bool: bool, str: (str, Path)}
_LARGEST = 1e30

SEGMENTERS = {
    "amplitude": "napari_vocalclust.segmentation.amplitude",
    "learned": "napari_vocalclust.segmentation.learned",
    "whisperseg": "napari_vocalclust.segmentation.whisperseg",
    "clips": "napari_vocalclust.segmentation.clips",
}
"""Each module has the two functions of `segment.Segmenter`."""

FEATURES = ("shape", "whisper-fast", "whisper", "raw", "pca")
"""Each is one of the `KINDS` in features/extract.py."""

PAPERS_MODEL = "openai/whisper-large-v3"
PRESETS: dict[str, dict[str, Any]] = {
    "paper": {"segmenter": "whisperseg", "features": "whisper", "model": PAPERS_MODEL, "method": "kmeans"}
    # Where the paper is silent, the defaults of its authors' code.
    | {"low_hz": 312, "shortest_segment_ms": 10, "neighbours": 100}
    | {"whisperseg_rate": 32_000, "whisperseg_step_ms": 2, "whisperseg_tolerance_ms": 20},
}


def setting(
    default: Any,
    help: str,
    *,
    unit: str = "",
    choices: Iterable[str] = (),
    limits: tuple[float, float] | None = None,
    advanced: bool = True,
) -> Any:
    """Declare a field of a `Settings` dataclass. A default of None means "automatic"."""
    described = {"help": help, "unit": unit, "choices": tuple(choices), "limits": limits, "advanced": advanced}
    return field(default=default, metadata=described)


@dataclass(frozen=True)
class Option:
    """One field of a `Settings` dataclass, as a front needs it."""

    name: str
    type: type
    default: Any
    help: str
    unit: str
    choices: tuple[str, ...]
    limits: tuple[float, float] | None
    advanced: bool


@dataclass(frozen=True)
class Settings:
    """Base of each step's settings. Values are checked when they are set."""

    @classmethod
    def options(cls) -> Iterator[Option]:
        hints = typing.get_type_hints(cls)
        for declared in fields(cls):
            kind, *_ = typing.get_args(hints[declared.name]) or (hints[declared.name],)
            yield Option(declared.name, kind, declared.default, **declared.metadata)

    def __post_init__(self) -> None:
        for option in self.options():
            value = getattr(self, option.name)
            if value is None and option.default is None:
                continue
            if not _is_a(option.type, value):
                wanted = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}[option.type]
                raise VocalclustError(f"{option.name} is {reprlib.repr(value)}; it must be {wanted}.")
            object.__setattr__(self, option.name, option.type(value))  # plain, so that JSON can hold it
            if option.choices and value not in option.choices:
                raise VocalclustError(f"{option.name} is {value!r}; choose one of: {', '.join(option.choices)}.")
            if option.limits and not option.limits[0] <= value <= option.limits[1]:
                low, high = option.limits
                raise VocalclustError(f"{option.name} is {value}; it must be from {low:.12g} to {high:.12g}.")


def _is_a(kind: type, value: Any) -> bool:
    """To Python, True, NaN and infinity are numbers too."""
    if not isinstance(value, _ACCEPTED[kind]):
        return False
    return kind not in (int, float) or (not isinstance(value, bool) and abs(value) < _LARGEST)


def _device_setting() -> Any:
    return setting("auto", "Where Whisper models run; auto takes a GPU if there is one", choices=DEVICES)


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
        "Sets the voice, the band and the time scale; auto finds them in the recordings",
        choices=["auto", *SPECIES],
    )
    voice: str = setting(
        "auto",
        "What to look for: syllables are sounds of any kind, whistles are thin tones amid noise, as of rodents and "
        "dolphins, and pulses are a bat's calls without their echoes",
        choices=["auto", *VOICES],
    )
    low_hz: float | None = setting(
        None, "Sound below this frequency is ignored by every step", unit="Hz", limits=(0, 500_000)
    )
    high_hz: float | None = setting(
        None, "Sound above this frequency is ignored by every step", unit="Hz", limits=(1, 500_000)
    )
    step_ms: float | None = setting(
        None,
        "The time scale: longer steps keep long calls whole, and shorter ones part quick notes",
        unit="ms",
        limits=(0.05, 1000),
    )
    threshold_offset_db: float = setting(
        0.0, "Added to the amplitude segmenter's thresholds; lower finds fainter sounds", unit="dB", limits=(-40, 40)
    )
    shortest_segment_ms: float | None = setting(None, "Shorter sounds are dropped", unit="ms", limits=(0, 5_000))
    shortest_gap_ms: float | None = setting(
        None, "Sounds with a shorter gap between them are joined", unit="ms", limits=(0, 5_000)
    )
    second_pass: bool = setting(
        True, "After amplitude, search the audio for the types that were found, and mend the segments by them"
    )
    segmenter_model: str = setting(
        "nccratliri/whisperseg-base-animal-vad", "The checkpoint of the whisperseg segmenter: a hub name or a folder"
    )
    whisperseg_rate: int | None = setting(
        None,
        "The sample rate at which whisperseg listens, unless the band reaches above half of it",
        unit="Hz",
        limits=(1_000, 1_000_000),
    )
    whisperseg_step_ms: float | None = setting(
        None, "The time between the columns of whisperseg's spectrogram", unit="ms", limits=(0.05, 100)
    )
    whisperseg_trials: int = setting(3, "How many times whisperseg reads each recording", limits=(1, 20))
    whisperseg_tolerance_ms: float | None = setting(
        None, "How far the edges of those readings may differ for one sound", unit="ms", limits=(0.01, 1_000)
    )
    whisperseg_trim_ms: float = setting(
        0.0,
        "Moves both edges of whisperseg's segments inward. Checkpoints trained with WhisperSeg's code since July 2025 "
        "need half a window (8 at 32 kHz); the published ones need none",
        unit="ms",
        limits=(0, 100),
    )
    device: str = _device_setting()


@dataclass(frozen=True)
class FeatureSettings(Settings):
    features: str = setting(
        "shape",
        "What describes a segment; whisper, raw and pca are the paper's, and only the whisper kinds need a download",
        choices=FEATURES,
    )
    model: str = setting(
        "openai/whisper-base", "The Whisper model of the whisper features: a size such as tiny, a hub name or a folder"
    )
    device: str = _device_setting()
    whisper_rate: int = setting(
        32_000, "The whisper features hear up to half this sample rate", unit="Hz", limits=(1_000, 1_000_000)
    )
    whisper_step_ms: float = setting(
        2.5, "The whisper features see 1,000 such steps of a segment", unit="ms", limits=(0.05, 100)
    )
    whisper_low_hz: float = setting(0.0, "The lowest frequency in the whisper features", unit="Hz", limits=(0, 500_000))

    @property
    def described_by(self) -> str:
        """`PAPERS_MODEL` for the very features that the paper's authors store, and otherwise the kind."""
        theirs = FeatureSettings(features="whisper", model=self.model, device=self.device)
        return PAPERS_MODEL if self == theirs and self.model in (PAPERS_MODEL, "large-v3") else self.features


@dataclass(frozen=True)
class ClusterSettings(Settings):
    method: str = setting(
        "auto",
        "How clusters are found; hdbscan and kmeans are the paper's, on the embedding",
        choices=["auto", "hdbscan", "kmeans"],
    )
    min_cluster_size: int = setting(
        20, "The smallest cluster that hdbscan and kmeans look for", unit="segments", limits=(2, 100_000)
    )
    neighbours: int = setting(
        15, "How many similar segments place each one in the embedding", unit="segments", limits=(2, 200)
    )
    min_dist: float = setting(
        0.1, "How tightly similar segments may pack in the embedding", unit="UMAP units", limits=(0, 1)
    )
    seed: int = setting(0, "The same input and seed give the same result", limits=(0, 2**31 - 1))


@dataclass(frozen=True)
class AudioSettings(Settings):
    channel: int | None = setting(
        None,
        "Which channel of each file to use, counted from 1; automatic is the first that is not dead",
        limits=(1, 1024),
    )
    time_expansion: float | None = setting(
        None,
        "How many times slower than life the files play, as from a time-expansion bat detector; automatic is what "
        "their GUANO metadata says, or else 1",
        limits=(0.001, 1000),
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
    def from_options(cls, /, preset: str | None = None, **options: Any) -> RunSettings:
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

    @classmethod
    def from_command(cls, given: dict[str, Any], file: Path | None, preset: str | None) -> RunSettings:
        """The `given` options override the file's, which override the preset's. The file may name the preset.

        Where WhisperSeg is the only network in use, a given `model` is its checkpoint.
        """
        options = (_read_settings(file) if file else {}) | given | ({"preset": preset} if preset else {})
        settings = cls.from_options(**options)
        only_whisperseg = settings.segmenting.segmenter == "whisperseg" and "whisper" not in settings.features.features
        if "model" in given and only_whisperseg:
            options.setdefault("segmenter_model", options.pop("model"))
        return cls.from_options(**options)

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


def _read_settings(path: Path) -> dict[str, Any]:
    refusal = f'{path} is not a settings file like {{"seed": 1}}'
    try:
        settings = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise VocalclustError(f"{refusal}: {error}") from error
    except RecursionError as error:
        raise VocalclustError(f"{refusal}: it is nested too deeply.") from error
    if not isinstance(settings, dict):
        raise VocalclustError(f"{refusal}: it must hold names and values between braces.")
    try:
        RunSettings.from_options(**settings)
    except VocalclustError as error:
        raise VocalclustError(f"In {path}: {error}") from error
    return settings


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
