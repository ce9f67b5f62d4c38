import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import chirp

from napari_vocalclust.audio.band import EVERY_FREQUENCY
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.features.extract import apply_features, fit_features
from napari_vocalclust.features.mel import choose_band
from napari_vocalclust.features.whisper import patches
from napari_vocalclust.settings import FeatureSettings

SHAPE = FeatureSettings()


def sweep(rate, seconds, first_hz, last_hz):
    time = np.arange(max(round(seconds * rate), 1)) / rate
    return 0.3 * chirp(time, first_hz, seconds, last_hz) * np.sin(np.pi * (time + 0.5 / rate) / seconds) ** 0.5


def clips(folder, sounds):
    """One segment for each (wave, rate)."""
    recordings = []
    for wave, rate in sounds:
        path = folder / f"{len(list(folder.iterdir()))}.wav"
        soundfile.write(path, wave, rate, "FLOAT")
        recordings.append(Recording.open(path))
    return Segments.from_bounds(recordings, [np.array([[0, r.frames]]) for r in recordings])


def repertoire(rate, scale=1):
    """A rise, a fall, and a low and a high whistle; `scale` makes them higher and shorter."""
    contours = [(2000, 5000), (5000, 2000), (2500, 2500), (4500, 4500)]
    return [(sweep(rate, 0.08 / scale, first * scale, last * scale), rate) for first, last in contours]


def distances(a, b):
    return np.linalg.norm(a[:, None] - b, axis=2)


def assert_match(rows, others, tolerance):
    """Each row is far nearer to its counterpart than any two rows are to each other."""
    assert np.linalg.norm(rows - others, axis=1).max() < tolerance * np.sort(distances(rows, rows))[:, 1].min()


def test_apply_repeats_fit_whatever_the_company_and_order(tmp_path):
    segments = clips(tmp_path, repertoire(32_000))
    rows, fitted = fit_features(segments, SHAPE)
    assert rows.dtype == np.float32
    np.testing.assert_array_equal(fit_features(segments, SHAPE)[0], rows)
    np.testing.assert_allclose(apply_features(segments[[3, 0]], SHAPE, fitted), rows[[3, 0]], atol=1e-5)
    assert apply_features(segments[:0], SHAPE, fitted).shape == (0, rows.shape[1])


def test_a_segment_is_described_alike_alone_and_beside_others_in_its_recording(tmp_path):
    waves = [wave for wave, _ in repertoire(32_000)]
    rows, fitted = fit_features(clips(tmp_path, [(wave, 32_000) for wave in waves]), SHAPE)
    edges = np.cumsum([0, *map(len, waves)])
    recordings = clips(tmp_path, [(np.concatenate(waves), 32_000)]).recordings
    together = Segments.from_bounds(recordings, [np.column_stack([edges[:-1], edges[1:]])])
    assert_match(rows, apply_features(together, SHAPE, fitted), 0.01)


def test_gain_and_offset_change_nothing(tmp_path):
    rows, fitted = fit_features(clips(tmp_path, repertoire(32_000)), SHAPE)
    quiet = clips(tmp_path, [(wave / 100 + 0.01, rate) for wave, rate in repertoire(32_000)])
    assert_match(rows, apply_features(quiet, SHAPE, fitted), 0.02)


@pytest.mark.parametrize("rate", [22_050, 48_000, 250_000])
def test_another_sample_rate_gives_like_features(tmp_path, rate):
    rows, fitted = fit_features(clips(tmp_path, repertoire(32_000)), SHAPE)
    assert_match(rows, apply_features(clips(tmp_path, repertoire(rate)), SHAPE, fitted), 0.15)


def test_mixed_rates_share_the_band_that_both_hold(tmp_path):
    segments = clips(tmp_path, repertoire(16_000) + repertoire(96_000))
    rows, fitted = fit_features(segments, SHAPE)
    assert fitted["band"][1] <= 8000
    assert_match(rows[:4], rows[4:], 0.15)


@pytest.mark.parametrize(("rate", "scale"), [(8000, 0.2), (192_000, 1), (250_000, 15), (500_000, 40)])
def test_the_band_follows_the_animal_through_hiss_and_rumble(tmp_path, rate, scale):
    random = np.random.default_rng(0)
    sounds = [wave + random.normal(0, 0.02, len(wave)) for wave, _ in repertoire(rate, scale) * 2]
    sounds = [(wave + 0.3 * np.sin(np.arange(len(wave)) * 2 * np.pi * 50 * scale / rate), rate) for wave in sounds]
    rows, fitted = fit_features(clips(tmp_path, sounds), SHAPE)
    low, high = fitted["band"] / scale
    assert low < 1000 and 5000 < high < (24_000 if scale < 1 else 12_000)  # long calls get twice the band
    assert distances(rows[:4], rows[4:]).argmin(axis=1).tolist() == [0, 1, 2, 3]


def test_a_trill_is_known_by_its_notes_not_by_their_number(tmp_path):
    def trill(first_hz, last_hz, notes):
        return np.tile(np.r_[sweep(32_000, 0.04, first_hz, last_hz), np.zeros(800)], notes), 32_000

    sounds = [trill(*contour, notes) for notes in (8, 20) for contour in ((3000, 5000), (5000, 3000))]
    rows, _ = fit_features(clips(tmp_path, sounds), SHAPE)
    assert np.argsort(distances(rows, rows))[:, 1].tolist() == [2, 3, 0, 1]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([8000, 44_100, 250_000, 500_000]),
            st.sampled_from([1, 2, 50, 500, 20_000]),
            st.sampled_from([0, 1e-20, 1e-4, 1, 1e6]),
        ),
        min_size=1,
        max_size=5,
    )
)
def test_any_few_segments_give_finite_rows(tmp_path_factory, sounds):
    random = np.random.default_rng(0)
    folder = tmp_path_factory.mktemp("odd")
    segments = clips(folder, [(gain * random.normal(size=samples), rate) for rate, samples, gain in sounds])
    rows, fitted = fit_features(segments, SHAPE)
    assert len(rows) == len(sounds) and np.isfinite(rows).all()
    np.testing.assert_allclose(apply_features(segments, SHAPE, fitted), rows, atol=1e-4)
    pictures = patches(segments, fitted["band"], 80, 32)
    assert pictures.shape == (len(sounds), 80, 32) and pictures.min() >= 0 and pictures.max() <= 1


def test_a_very_long_segment_beside_short_ones(tmp_path):
    sounds = [*repertoire(32_000), (sweep(32_000, 30, 4500, 4500), 32_000)]
    rows, _ = fit_features(clips(tmp_path, sounds), SHAPE)
    assert distances(rows[4:], rows[:4]).argmin() == 3


def test_a_patch_shows_the_contour(tmp_path):
    segments = clips(tmp_path, repertoire(32_000))
    rise, fall, low, high = patches(segments, choose_band(segments, EVERY_FREQUENCY), 80, 16).argmax(axis=1)
    assert (np.diff(rise) >= 0).all() and rise[-1] > rise[0] + 15
    assert (np.diff(fall) <= 0).all()
    assert low.max() < high.min()


def test_progress_can_cancel(tmp_path):
    def cancel(step, done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit_features(clips(tmp_path, repertoire(32_000)), SHAPE, progress=cancel)
