import numpy as np
import pandas as pd
import pytest
from scipy import signal

from napari_vocalclust.measuring.columns import PITCH
from napari_vocalclust.measuring.harmonics import candidates
from napari_vocalclust.measuring.pitch import Habit, contours, pitch_measures

RATE = 32_000
pytestmark = pytest.mark.filterwarnings("error")


def measured(waves, rate=RATE, as_type=False, band=(0, np.inf)):
    found = candidates([np.asarray(wave, np.float32) for wave in waves], rate, np.tile(band, (len(waves), 1)))
    hertz, pitch = contours(found, Habit.of(found) if as_type else Habit())
    return pd.DataFrame(pitch_measures(hertz, pitch, found["step_s"]), columns=list(PITCH))


def stack(hertz, amplitudes=(1,), rate=RATE, samples=2500, seed=0):
    random, phase = np.random.default_rng(seed), 2 * np.pi * hertz * np.arange(samples) / rate
    wave = sum(a * np.sin(k * phase + random.uniform(0, 7)) for k, a in enumerate(amplitudes, 1))
    return wave + random.normal(0, 0.01, samples)


@pytest.mark.parametrize("amplitudes", [[1], [1, 0.5, 0.3], [0.03, 1, 0.3, 0.2], [0, 0, 1, 1, 1], [1] * 30])
def test_any_pitch_at_any_rate(amplitudes):
    for hertz in np.geomspace(20, min(100_000, 200_000 / len(amplitudes)), 8):
        rate = 44_100 if hertz * len(amplitudes) < 16_000 else 500_000
        wave = stack(hertz, amplitudes, rate, round(40 / hertz * rate))
        assert measured([wave], rate)["pitch_hz"][0] == pytest.approx(hertz, rel=0.005)


@pytest.mark.parametrize("band", [(300, 12_000), (300, 1000), (2000, 4000)])
def test_noise_has_no_pitch(band):
    noise = signal.lfilter(*signal.butter(4, band, "band", fs=RATE), np.random.default_rng(0).normal(size=(40, 2500)))
    assert measured(noise, as_type=True, band=(300, 12_000)).isna().all(axis=None)


def test_silence_and_clicks_have_no_pitch():
    waves = [[], [0.1], [0] * 900, [0, 1, 0], np.random.default_rng(0).normal(size=17)]
    assert measured(waves, as_type=True).isna().all(axis=None)


def test_rumble_below_the_band_is_not_heard():
    assert measured([stack(110) + 0.1 * stack(3000)], band=(300, 12_000))["pitch_hz"][0] == pytest.approx(3000, 0.005)


def test_a_whistle():
    [row] = measured([signal.chirp(np.arange(6400) / RATE, 6000, 0.2, 3000)]).to_numpy()
    np.testing.assert_allclose(row, [4500, 6000, 3000, 3000, 6000, -15_000, 15_000], rtol=0.03)


def test_the_type_settles_an_octave_that_is_in_doubt():
    waves = [stack(2000, [1, 0.5], seed=seed) for seed in range(20)] + [stack(1000, [0.1, 1, 0.1, 0.5])]
    assert measured(waves)["pitch_hz"].iloc[-1] == pytest.approx(1000, rel=0.005)
    assert measured(waves, as_type=True)["pitch_hz"].iloc[-1] == pytest.approx(2000, rel=0.005)


@pytest.mark.parametrize("amplitudes", [[1], [1, 0.7, 0.5, 0.3]])
@pytest.mark.parametrize("ratio", [1 / 3, 0.5, 0.98, 1.4, 2])
@pytest.mark.parametrize("count", [1, 15])
def test_the_type_hides_no_real_difference(amplitudes, ratio, count):
    truth = [1500] * 20 + [1500 * ratio] * count
    found = measured([stack(hertz, amplitudes, seed=seed) for seed, hertz in enumerate(truth)], as_type=True)
    np.testing.assert_allclose(found["pitch_hz"], truth, rtol=0.005)


def test_a_sound_measures_the_same_among_others():
    waves = [stack(400 + 3 * samples, samples=samples) for samples in (0, 1, 300, 2000, 300, 512, 900)]
    np.testing.assert_allclose(measured(waves), pd.concat([measured([wave]) for wave in waves]), rtol=1e-4, atol=1)
