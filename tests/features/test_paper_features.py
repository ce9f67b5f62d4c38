import numpy as np
import pytest
import soundfile
import soxr

from napari_vocalclust import VocalclustError
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.audio.whisper import pick_device, whisper_log_mel
from napari_vocalclust.clustering.neighbours import other_neighbours
from napari_vocalclust.features import extract
from napari_vocalclust.features.extract import apply_features, fit_features
from napari_vocalclust.features.views import unit
from napari_vocalclust.settings import FeatureSettings

RATE = 32000
PITCHES = np.tile([1500, 3000, 6000], 4)


@pytest.fixture(scope="module")
def tones(tmp_path_factory):
    path = tmp_path_factory.mktemp("tones") / "tones.wav"
    wave = 0.3 * np.sin(2 * np.pi * np.cumsum(np.repeat(PITCHES, 8000)) / RATE)
    soundfile.write(path, wave + np.random.default_rng(0).normal(0, 0.001, len(wave)), RATE)
    starts = np.arange(len(PITCHES)) * 8000 + 500
    return Segments.from_bounds([Recording.open(path)], [np.column_stack([starts, starts + 3000 + starts // 500])])


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    """A small untrained Whisper with large-v3's 128 bands, and its folder."""
    import torch
    from transformers import WhisperConfig, WhisperModel

    torch.manual_seed(0)
    sizes = {"encoder_layers": 2, "decoder_layers": 1, "encoder_attention_heads": 2, "decoder_attention_heads": 2}
    config = WhisperConfig(num_mel_bins=128, d_model=16, max_source_positions=500, init_std=0.2, **sizes)
    model, folder = WhisperModel(config).eval(), tmp_path_factory.mktemp("whisper")
    model.save_pretrained(folder)
    return model, str(folder)


@pytest.mark.parametrize("kind", ["raw", "pca", "whisper", "whisper-fast"])
def test_each_kind_tells_tones_apart_and_applies_as_it_fitted(kind, tones, whisper):
    settings = FeatureSettings(kind, whisper[1], "cpu")
    features, fitted = fit_features(tones, settings)
    assert features.dtype == np.float32
    assert np.array_equal(PITCHES[other_neighbours(features, 1)[0][:, 0]], PITCHES)
    np.testing.assert_allclose(apply_features(tones[[7, 2]], settings, fitted), features[[7, 2]], atol=1e-3)
    assert apply_features(tones[:0], settings, fitted).shape == (0, features.shape[1])
    one_sample = Segments.from_bounds(tones.recordings, [np.array([[5, 6]])])
    assert np.isfinite(fit_features(one_sample, settings)[0]).all()


@pytest.fixture
def full_precision(monkeypatch):
    monkeypatch.setattr("torch.cpu.get_capabilities", dict)


def test_bfloat16_gives_the_same_features(tones, whisper, monkeypatch):
    segments, rows = Segments.from_bounds(tones.recordings, [np.array([[0, 3000]])]), []
    for able in (False, True):
        monkeypatch.setattr("torch.cpu.get_capabilities", lambda able=able: {"avx512_bf16": able})
        rows.append(fit_features(segments, FeatureSettings("whisper", whisper[1], "cpu"))[0][0])
    assert rows[0] @ rows[1] / np.prod(np.linalg.norm(rows, axis=1)) > 0.999 and (rows[0] != rows[1]).any()


@pytest.mark.parametrize("kind", ["whisper", "whisper-fast"])
def test_a_gpu_gives_the_same_features(kind, tones, whisper):
    if pick_device("auto") == "cpu":
        pytest.skip("needs a GPU")
    expected, fitted = fit_features(tones, FeatureSettings(kind, whisper[1], "cpu"))
    found = apply_features(tones, FeatureSettings(kind, whisper[1]), fitted)
    assert (unit(found) * unit(expected)).sum(axis=1).min() > 0.999


@pytest.mark.usefixtures("full_precision")
@pytest.mark.parametrize("samples", [1, 3001, 79_500, 90_000])
def test_the_shortcuts_give_the_whole_encoders_first_position(samples, tones, whisper):
    import torch

    model, folder = whisper
    mel = whisper_log_mel(tones.recordings[0].read(0, samples), RATE, 0.0025, 0, bands=128)
    expected = model.encoder(torch.from_numpy(mel)[None]).last_hidden_state[:, 0].detach()
    segment = Segments.from_bounds(tones.recordings, [np.array([[0, samples]])])
    np.testing.assert_allclose(fit_features(segment, FeatureSettings("whisper", folder, "cpu"))[0], expected, atol=1e-4)


@pytest.mark.usefixtures("full_precision")
def test_the_whisper_front_end_can_be_set(tones, whisper):
    import torch

    model, folder = whisper
    wave = soxr.resample(tones.recordings[0].read(0, 3000), RATE, 48_000)
    expected = model.encoder(torch.from_numpy(whisper_log_mel(wave, 48_000, 0.001, 300, bands=128))[None])
    settings = FeatureSettings("whisper", folder, "cpu", whisper_rate=48_000, whisper_step_ms=1, whisper_low_hz=300)
    features, _ = fit_features(Segments.from_bounds(tones.recordings, [np.array([[0, 3000]])]), settings)
    np.testing.assert_allclose(features, expected.last_hidden_state[:, 0].detach(), atol=1e-4)


@pytest.mark.parametrize("kind", ["whisper", "whisper-fast"])
def test_a_missing_model_names_the_features_that_need_none(kind, tones, tmp_path):
    with pytest.raises(VocalclustError, match="--features shape"):
        fit_features(tones, FeatureSettings(kind, str(tmp_path)))


def test_a_checkpoint_without_an_encoder_is_refused(tones, whisper, tmp_path):
    weights = {name: value for name, value in whisper[0].state_dict().items() if "conv1" not in name}
    whisper[0].save_pretrained(tmp_path, state_dict=weights)
    with pytest.raises(VocalclustError, match="not a Whisper model"):
        fit_features(tones, FeatureSettings("whisper", str(tmp_path)))


def test_components_from_a_sample_serve_all_and_say_what_they_miss(tones, monkeypatch):
    monkeypatch.setattr(extract, "AT_ONCE", 5)
    rows = np.random.default_rng(0).normal(size=(12, 2)) @ np.eye(2, 6)

    kind = extract.Kind(lambda *_: {}, lambda segments, *_: rows[segments.start // 8000], 2, remainder=True)
    monkeypatch.setitem(extract.KINDS, "shape", kind)
    scores, fitted = fit_features(tones, FeatureSettings())
    np.testing.assert_allclose(np.linalg.norm(scores - scores[0], axis=1), np.linalg.norm(rows - rows[0], axis=1), 1e-4)
    rows[3, 5] = 7
    remainder = apply_features(tones, FeatureSettings(), fitted)[:, -1]
    np.testing.assert_allclose(remainder, extract.REMAINDER_WEIGHT * rows[:, 5], atol=1e-4)
