import numpy as np
import pytest
from scipy import signal, stats

from napari_vocalclust.measuring.acoustics import spectrum_measures
from napari_vocalclust.measuring.columns import SPECTRUM


def measure(waves, rate, band=(0, np.inf)):
    waves = [np.asarray(wave, np.float32) for wave in waves]
    return spectrum_measures(waves, rate, np.tile(band, (len(waves), 1)), band)


def measured(wave, rate, band=(0, np.inf)):
    return dict(zip(SPECTRUM, measure([wave], rate, band)[0], strict=True))


@pytest.mark.parametrize(("hertz", "rate"), [(250, 16_000), (3000, 44_100), (7300, 32_000), (45_000, 384_000)])
def test_a_tone(hertz, rate):
    result = measured(0.5 * np.sin(2 * np.pi * hertz * np.arange(4000) / rate), rate)
    assert result["loudness_dbfs"] == pytest.approx(20 * np.log10(0.5 / np.sqrt(2)), abs=0.05)
    assert result["peak_frequency_hz"] == pytest.approx(hertz, abs=rate / 1024)
    assert result["mean_frequency_hz"] == pytest.approx(hertz, rel=0.005)


def test_a_deep_voice_at_a_high_rate():
    result = measured(np.sin(2 * np.pi * 25 * np.arange(88_200) / 44_100), 44_100, (5, 100))
    assert result["mean_frequency_hz"] == pytest.approx(25, rel=0.01)


def test_rumble_is_not_the_peak():
    phase = 2 * np.pi * np.arange(4000) / 44_100
    result = measured(np.sin(120 * phase) + 0.1 * np.sin(3000 * phase), 44_100, (300, np.inf))
    assert result["peak_frequency_hz"] == pytest.approx(3000, rel=0.02)


def test_noise_against_scipy():
    wave = signal.lfilter([1, 0.8], 1, np.random.default_rng(0).normal(0, 0.1, 8000))
    hertz, _, spectra = signal.spectrogram(
        wave - wave.mean(), 32_000, "hann", 512, 256, detrend=False, mode="magnitude"
    )
    hertz, power = hertz[2:], spectra[2:] ** 2
    mean = np.average(hertz, weights=power.sum(axis=1))
    result = measured(wave, 32_000)
    assert result["mean_frequency_hz"] == pytest.approx(mean, rel=1e-4)
    assert result["bandwidth_hz"] ** 2 == pytest.approx(
        np.average((hertz - mean) ** 2, weights=power.sum(axis=1)), rel=1e-4
    )
    assert result["wiener_entropy"] == pytest.approx(np.log(stats.gmean(power) / power.mean(axis=0)).mean(), rel=1e-3)


@pytest.mark.parametrize("wave", [[], [0.1], [0] * 900])
def test_silence_has_no_spectrum(wave):
    assert np.isnan(measure([wave], 1000)).all()


@pytest.mark.parametrize("samples", [2, 3, 5, 40])
def test_very_short_sounds_are_measured(samples):
    assert 0 < measured(np.random.default_rng(0).normal(size=samples), 1000)["mean_frequency_hz"] <= 500


def test_a_sound_measures_the_same_among_others():
    random = np.random.default_rng(0)
    waves = [np.sin(np.arange(n) * random.uniform(0.2, 1)).astype(np.float32) for n in (0, 1, 300, 5000, 300, 512, 900)]
    alone = np.concatenate([measure([wave], 32_000) for wave in waves])
    np.testing.assert_allclose(measure(waves, 32_000), alone, rtol=1e-4)


def test_a_segments_own_bounds_do_not_change_its_entropy():
    wave = np.sin(np.arange(4000) * 2 * np.pi / 8) + np.random.default_rng(0).normal(0, 0.01, 4000)
    bands = np.array([(3800, 4200), (300, 12_000)])
    entropy = spectrum_measures([wave.astype(np.float32)] * 2, 32_000, bands, (300, 12_000))[:, -1]
    assert entropy[0] == entropy[1] < -5
