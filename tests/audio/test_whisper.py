import librosa
import numpy as np
import pytest

from napari_vocalclust.audio.whisper import whisper_log_mel


@pytest.mark.parametrize(
    ("step_s", "min_frequency", "band", "expected"),
    [(0.0025, 0, 50, (1.3113, -0.6887, -0.6763)), (0.002, 312, 48, (1.3500, -0.6500, -0.6340))],
)
def test_a_tone_gives_the_values_of_whispersegs_front_end(step_s, min_frequency, band, expected):
    time = np.arange(6400) / 32000
    mel = whisper_log_mel(0.5 * np.sin(2 * np.pi * 4000 * time) * (time >= 0.1), 32000, step_s, min_frequency)
    assert mel.shape == (80, 1000)
    assert mel.dtype == np.float32
    assert mel.max(axis=1).argmax() == band
    assert (mel.max(), mel.min(), mel.mean()) == pytest.approx(expected, abs=1e-4)


@pytest.mark.filterwarnings("ignore:Empty filters")
@pytest.mark.parametrize("bands", [80, 128])
@pytest.mark.parametrize("samples", [0, 100, 3000, 7900, 9000])
def test_skipping_the_silence_changes_nothing(samples, bands):
    wave = np.random.default_rng(0).normal(0, 0.1, samples).astype(np.float32)
    padded = np.pad(wave, (0, 8000))[:8000]
    filters = librosa.filters.mel(sr=32000, n_fft=512, n_mels=bands)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(padded, 256, "reflect"), 512)[::80][:-1]
    log = np.log10(np.maximum(filters @ abs(np.fft.rfft(frames * np.hanning(513)[:-1]).T) ** 2, 1e-10))
    expected = (np.maximum(log, log.max() - 8) + 4) / 4
    np.testing.assert_allclose(whisper_log_mel(wave, 32000, 0.0025, 0, bands, 100), expected, atol=1e-4)
