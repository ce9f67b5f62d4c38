import json
import runpy
from pathlib import Path

import numpy as np
import pytest

from napari_vocalclust.audio.band import AUDIBLE
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.audio.whisper import require_torch
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.segmentation import whisperseg
from napari_vocalclust.segmentation.blocks import runs_of
from napari_vocalclust.segmentation.segment import find_segments
from napari_vocalclust.segmentation.whisperseg import consolidate, parse, stitch
from napari_vocalclust.settings import RunSettings, SegmentSettings

COLUMNS = 40


@pytest.fixture(scope="module")
def finetune():
    require_torch("whisperseg")
    return runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "whisperseg_finetune.py"))


def small_whisper():
    import torch
    from transformers import WhisperConfig, WhisperForConditionalGeneration

    torch.manual_seed(0)
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 64}
    config = {f"{half}_{name}": size for half in ("encoder", "decoder") for name, size in sizes.items()}
    return WhisperForConditionalGeneration(WhisperConfig(d_model=32, max_target_positions=16, init_std=0.1, **config))


def save(finetune, model, folder):
    stock = dict(zip([whisperseg.END, *whisperseg.PROMPT], [finetune["END"], *finetune["PROMPT"]], strict=True))
    finetune["save"](model, folder, {str(digit): finetune["ZERO"] + digit for digit in range(10)}, stock)
    return str(folder)


def times(recording, model, **chosen):
    found, _ = find_segments([recording], SegmentSettings("whisperseg", segmenter_model=model, **chosen))
    return np.c_[found.onset_s, found.offset_s]


def test_a_freshly_trained_checkpoint_finds_unseen_sounds(finetune, record, tones, tmp_path):
    random = np.random.default_rng(0)
    spans = 0.1 + 0.2 * np.arange(40)[:, None] + random.uniform([0, 0.06], [0.02, 0.1], (40, 2))
    model = finetune["shortened"](small_whisper(), COLUMNS)
    finetune["train"](model, Segments.from_bounds([record(tones(spans, 8.1))], [spans * 32_000]), 600, rate=5e-3)
    unseen = [(0.11, 0.17), (0.33, 0.41), (0.57, 0.64)]
    found = times(record(tones(unseen, 0.75, 44_100), 44_100), save(finetune, model, tmp_path / "model"))
    np.testing.assert_allclose(found, unseen, atol=0.02)


@pytest.fixture
def perfect(finetune, tmp_path, monkeypatch):
    """A checkpoint whose network is replaced by one that reports exactly the loud columns."""

    def transcribe(self, features):
        loud = features.max(axis=1) > 0.8
        return ["".join(f"<|{round(a / 2)}|>0<|{round(b / 2)}|>" for a, b in runs_of(window)) for window in loud]

    monkeypatch.setattr(whisperseg.Checkpoint, "transcribe", transcribe)
    return save(finetune, finetune["shortened"](small_whisper(), COLUMNS), tmp_path / "model")


@pytest.mark.parametrize(("species", "rate"), [("auto", 44_100), ("canary", 32_000), ("meerkat", 22_050)])
def test_windows_and_trials_give_each_sound_once_without_drift(perfect, record, tones, species, rate):
    spans = [(0.05, 0.38), (0.5, 0.56), (5.8, 6.0)]
    found = times(record(tones(spans, 6, rate), rate), perfect, species=species)
    np.testing.assert_allclose(found, spans, atol=0.013)


def test_trimming_and_the_shortest_segment(perfect, record, tones):
    recording = record(tones([(0.1, 0.3), (0.5, 0.53)], 1))
    plain = times(recording, perfect)
    np.testing.assert_allclose(times(recording, perfect, whisperseg_trim_ms=30), plain[:1] + np.array([0.03, -0.03]))
    np.testing.assert_allclose(times(recording, perfect, shortest_segment_ms=100), plain[:1])
    np.testing.assert_allclose(times(recording, perfect, whisperseg_trials=1), plain, atol=0.005)
    assert times(record(np.zeros(10)), perfect).shape == (0, 2)


@pytest.mark.parametrize("chosen", [{}, {"whisperseg_rate": 32_000, "whisperseg_step_ms": 2, "low_hz": 312}])
def test_ultrasound_is_not_lost_to_a_lower_rate(perfect, record, chosen):
    config = Path(perfect, "config.json")
    stored = {"default_segmentation_config": {"sr": 32_000, "spec_time_step": 0.0025}}
    config.write_text(json.dumps(json.loads(config.read_text()) | stored))
    at = np.arange(250_000) / 250_000
    wave = 0.3 * np.sin(2 * np.pi * 70_000 * at) * (abs(at - 0.5) < 0.05) + np.random.default_rng(0).normal(
        0, 1e-4, len(at)
    )
    np.testing.assert_allclose(times(record(wave, 250_000), perfect, **chosen), [(0.45, 0.55)], atol=0.013)


def test_the_papers_preset_has_its_authors_values_and_each_can_be_set(perfect):
    def preset(**options):
        settings = RunSettings.from_options("paper", **options).segmenting
        return whisperseg.Checkpoint(perfect, "cpu").preset(settings, AUDIBLE, 44_100)

    assert preset() == whisperseg.Preset(32_000, 312, 0.002, 0.01, 0.02)
    ours = {"whisperseg_rate": 48_000, "whisperseg_step_ms": 1, "whisperseg_tolerance_ms": 8}
    assert preset(low_hz=500, shortest_segment_ms=5, **ours) == whisperseg.Preset(48_000, 500, 0.001, 0.005, 0.008)
    assert RunSettings.from_options("paper").clustering.neighbours == 100


def test_only_well_formed_triples_count():
    text = "<|unknown|><|1|>0<|5|><|6|><|7|>12<|9|><|10|>3<|20|><|30|>0<|30|>?<|40|>0<|endoftext|>"
    assert parse(text, {0, 12}) == [(2, 10, 0), (14, 18, 12)]


def test_only_sounds_of_one_kind_that_touch_at_a_seam_are_joined():
    windows = [(0, [(2, 6, 0), (6, 10, 0)]), (10, [(0, 10, 0)]), (20, [(0, 4, 1)])]
    assert stitch(windows).tolist() == [[2, 6], [6, 20], [20, 24]]


def test_trials_must_agree():
    trials = [np.array([[10.0, 50], [100, 120]]), np.array([[14.0, 60], [200, 230]]), np.array([[100.0, 140]])]
    assert consolidate(trials, radius=8).tolist() == [[12, 55]]
    assert consolidate(trials[1:], radius=8).shape == (0, 2)


def test_unusable_models_are_explained(record, tmp_path):
    recording = record(np.zeros(100))
    with pytest.raises(VocalclustError, match=r"its twin, lab/whisperseg-canary\.$"):
        times(recording, "lab/whisperseg-canary-ct2")
    with pytest.raises(VocalclustError, match=r"its twin, model/final_checkpoint\.$"):
        times(recording, "model/final_checkpoint_ct2/")
    with pytest.raises(VocalclustError, match="amplitude segmenter"):
        times(recording, str(tmp_path))
    small_whisper().save_pretrained(tmp_path / "plain")
    with pytest.raises(VocalclustError, match="not a WhisperSeg checkpoint"):
        times(recording, str(tmp_path / "plain"))
