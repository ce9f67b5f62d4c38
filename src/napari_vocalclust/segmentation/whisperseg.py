"""WhisperSeg (Gu et al. 2024), the paper's segmenter: a Whisper that writes out the times of what it hears."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import soxr

from napari_vocalclust.audio.band import AUDIBLE, Scale
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.audio.whisper import load_pretrained, pick_device, require_torch, whisper_log_mel
from napari_vocalclust.common.arrays import Array, Fitted
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.common.progress import Progress
from napari_vocalclust.settings import SegmentSettings

PROMPT = ("<|startoftranscript|>", "<|en|>", "<|notimestamps|>")
END = "<|endoftext|>"
BEAMS = 4
BATCH = 4
INSTEAD = "choose the amplitude segmenter, which needs no download"

TRIPLE = re.compile(r"<\|([0-9]+)\|>([0-9]+)<\|([0-9]+)\|>")
COLUMNS_PER_TIME_TOKEN = 2

Row = tuple[int, int, int]


@dataclass(frozen=True)
class Preset:
    rate: int = 32_000
    low_hz: float = 0
    step_s: float = 0.0025
    shortest_s: float = 0.01
    radius_s: float = 0.02
    """How far the trials' edges may differ for one sound."""


PRESETS = {
    "zebra_finch": Preset(),
    "bengalese_finch": Preset(),
    "canary": Preset(step_s=0.001, shortest_s=0.005, radius_s=0.01),
    "marmoset": Preset(rate=48_000),
    "meerkat": Preset(rate=16_000, step_s=0.001),
    "mouse": Preset(rate=300_000, low_hz=35_000, step_s=0.0005),
    "bat": Preset(rate=300_000, low_hz=15_000, step_s=0.0005, shortest_s=0.001, radius_s=0.004),
}
"""WhisperSeg's own, but for the bat's, which is the mouse's with a wider band and shorter calls."""


@dataclass(frozen=True)
class Vocabulary:
    ids: dict[str, int]

    @classmethod
    def from_pretrained(cls, name: str) -> Vocabulary:
        """Read from the files: a tokenizer class would renumber the time tokens or drop them."""
        from transformers.utils import cached_file

        stock, added = (Path(str(cached_file(name, file))).read_bytes() for file in ("vocab.json", "added_tokens.json"))
        return cls(json.loads(stock) | json.loads(added))


class Checkpoint:
    def __init__(self, name: str, device: str) -> None:
        if (twin := re.sub(r"[-_]ct2[/\\]*$", "", name)) != name:
            raise VocalclustError(f"{name} is in CTranslate2's format, which is not read. Use its twin, {twin}.")
        require_torch("whisperseg")
        from transformers import WhisperForConditionalGeneration

        model = load_pretrained(WhisperForConditionalGeneration, name, INSTEAD, dtype="float32")
        if not hasattr(model.config, "cluster_codebook"):
            raise VocalclustError(
                f"{name} is not a WhisperSeg checkpoint: its config.json has no cluster_codebook. "
                f"Name one, such as {SegmentSettings.segmenter_model}."
            )
        self.model = model.to(pick_device(device))
        self.columns: int = 2 * model.config.max_source_positions
        self.clusters = set(model.config.cluster_codebook.values())
        self.ids = load_pretrained(Vocabulary, name, INSTEAD).ids
        self.tokens = {number: token for token, number in self.ids.items()}

    def preset(self, settings: SegmentSettings, scale: Scale, rate: int) -> Preset:
        """The species' preset; for "auto", the checkpoint's own where it has one. No part of the band is lost."""
        own: dict[str, Any] = getattr(self.model.config, "default_segmentation_config", None) or {}
        if settings.species in PRESETS:
            preset = PRESETS[settings.species]
        elif step_s := own.get("spec_time_step"):
            preset = Preset(own.get("sr", rate), own.get("min_frequency", 0), step_s, 2 * step_s, 8 * step_s)
        else:
            preset = PRESETS["mouse"] if scale.low_hz > AUDIBLE.high_hz else Preset()
        chosen: dict[str, Any] = {"rate": settings.whisperseg_rate, "low_hz": settings.low_hz}
        for name, ms in (
            ("step_s", settings.whisperseg_step_ms),
            ("shortest_s", settings.shortest_segment_ms),
            ("radius_s", settings.whisperseg_tolerance_ms),
        ):
            chosen[name] = None if ms is None else ms / 1000
        preset = replace(preset, **{name: value for name, value in chosen.items() if value is not None})
        if scale.high_hz > preset.rate / 2:
            preset = replace(preset, rate=max(preset.rate, rate))
        if preset.low_hz >= preset.rate / 2:
            raise VocalclustError(f"WhisperSeg hears up to {preset.rate // 2} Hz here. Choose a lower low_hz.")
        return preset

    def transcribe(self, features: Array) -> list[str]:
        """Each window's tokens, joined."""
        import torch
        from transformers import GenerationConfig, GenerationMixin

        prompt = [self.ids[token] for token in PROMPT]
        search = GenerationConfig(
            num_beams=BEAMS,
            max_length=self.model.config.max_target_positions,
            decoder_start_token_id=prompt[0],
            eos_token_id=self.ids[END],
            pad_token_id=self.ids[END],
            begin_suppress_tokens=[self.ids[END]],
        )
        # Whisper's own generate takes the time tokens for timestamps, and decodes parts of a window twice.
        sequences = GenerationMixin.generate(
            self.model,
            input_features=torch.from_numpy(features).to(self.model.device),
            attention_mask=torch.ones(len(features), self.columns, dtype=torch.long, device=self.model.device),
            decoder_input_ids=torch.tensor([prompt] * len(features), device=self.model.device),
            generation_config=search,
        )
        return ["".join(self.tokens.get(number, "?") for number in sequence) for sequence in sequences.tolist()]


_checkpoint = lru_cache(maxsize=1)(Checkpoint)


def fit(
    recordings: Sequence[Recording],
    settings: SegmentSettings,
    scale: Scale,
    examples: Segments | None,
    progress: Progress,
) -> Fitted:
    return {}


def segment(
    recordings: Sequence[Recording], settings: SegmentSettings, scale: Scale, fitted: Fitted, progress: Progress
) -> list[Array]:
    progress("Loading WhisperSeg", 0, 0)
    checkpoint = _checkpoint(settings.segmenter_model, settings.device)
    presets = [checkpoint.preset(settings, scale, recording.rate) for recording in recordings]
    lengths = [recording.duration / preset.step_s for recording, preset in zip(recordings, presets, strict=True)]
    trials = [_trials(length, checkpoint.columns, settings.whisperseg_trials) for length in lengths]
    done, total, found = 0, sum(len(firsts) for each in trials for firsts in each), []
    for recording, preset, each in zip(recordings, presets, trials, strict=True):
        heard = []
        for firsts in each:
            windows = []
            for first, text in zip(firsts, _texts(checkpoint, recording, preset, firsts), strict=True):
                progress("Finding segments", done := done + 1, total)
                windows.append((first, parse(text, checkpoint.clusters)))
            columns = stitch(windows).clip(0, recording.duration / preset.step_s)
            heard.append(columns[columns[:, 1] - columns[:, 0] >= round(preset.shortest_s / preset.step_s, 6)])
        seconds = consolidate(heard, preset.radius_s / preset.step_s) * preset.step_s
        seconds += np.array([1, -1]) * settings.whisperseg_trim_ms / 1000
        bounds = np.round(seconds * recording.rate).astype(np.int64)
        found.append(bounds[bounds[:, 1] > bounds[:, 0]])
    return found


def _trials(length: float, columns: int, count: int) -> list[range]:
    """The first column of each window. Each trial has its seams elsewhere."""
    return [range(-round(columns * trial / count), int(np.ceil(length)), columns) for trial in range(count)]


def _texts(checkpoint: Checkpoint, recording: Recording, preset: Preset, firsts: range) -> Iterator[str]:
    # With a whole number of samples to a column, times do not drift across a window.
    rate = max(round(preset.rate * preset.step_s), 1) / preset.step_s
    bands, columns = checkpoint.model.config.num_mel_bins, checkpoint.columns
    for batch in range(0, len(firsts), BATCH):
        features = []
        for first in firsts[batch : batch + BATCH]:
            start, stop = (round(column * preset.step_s * recording.rate) for column in (first, first + columns))
            wave = soxr.resample(recording.read(start, stop), recording.rate, rate)
            features.append(whisper_log_mel(wave, round(rate), preset.step_s, preset.low_hz, bands, columns))
        yield from checkpoint.transcribe(np.stack(features))


def parse(text: str, clusters: Collection[int]) -> list[Row]:
    """The well-formed segments among one window's joined tokens."""
    triples = ([int(number) for number in triple] for triple in TRIPLE.findall(text))
    return [
        (onset * COLUMNS_PER_TIME_TOKEN, offset * COLUMNS_PER_TIME_TOKEN, cluster)
        for onset, cluster, offset in triples
        if cluster in clusters and offset > onset
    ]


def stitch(windows: Iterable[tuple[int, list[Row]]]) -> Array:
    """One trial's (n, 2) bounds, from each window's first column and rows. A sound that a seam cut is made whole."""
    rows: list[list[int]] = []
    for first, found in windows:
        for index, (onset, offset, cluster) in enumerate(found):
            if index == 0 and rows and rows[-1][1:] == [first + onset, cluster]:
                rows[-1][1] = first + offset
            else:
                rows.append([first + onset, first + offset, cluster])
    return np.array(rows, float).reshape(-1, 3)[:, :2]


def consolidate(trials: Sequence[Array], radius: float) -> Array:
    """The mean bounds of each group on which at least half the trials, and two, agree; in time order."""
    from sklearn.cluster import DBSCAN

    pooled = np.concatenate(trials)
    if len(trials) > 1 and len(pooled):
        # The distance is the mean of the two edges' differences.
        groups = DBSCAN(2 * radius, min_samples=max(2, -(-len(trials) // 2)), metric="manhattan").fit_predict(pooled)
        sums = np.zeros((groups.max() + 1, 2))
        np.add.at(sums, groups[groups >= 0], pooled[groups >= 0])
        pooled = sums / np.bincount(groups[groups >= 0])[:, None]
    return np.unique(pooled, axis=0)
