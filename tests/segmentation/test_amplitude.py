import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from napari_vocalclust.audio.finding import open_recordings
from napari_vocalclust.common.errors import AudioError, VocalclustError
from napari_vocalclust.segmentation import blocks
from napari_vocalclust.segmentation.scaling import choose_scale
from napari_vocalclust.segmentation.segment import find_segments, preview, segment_recording
from napari_vocalclust.settings import SegmentSettings

SPANS = [(0.5, 0.6), (0.65, 0.8), (1.4, 1.45)]


def times(recordings, **chosen):
    found, _ = find_segments(recordings, SegmentSettings(**chosen))
    return np.c_[found.onset_s, found.offset_s]


def assert_near(found, spans, tolerance_s=0.0101):
    np.testing.assert_allclose(found, np.reshape(spans, (-1, 2)), rtol=0, atol=tolerance_s)


def test_finds_the_synthetic_birds_syllables(bird, marked, f1):
    truth = marked(bird / "truth.csv")
    assert f1(find_segments(truth.recordings, SegmentSettings())[0], truth) > 0.97


@pytest.mark.parametrize(
    ("name", "tolerance_s", "least"),
    [("songs/zf_G402", 0.01, 0.97), ("songs/canary_llb3", 0.01, 0.9), ("boundaries/bats", 0.002, 0.8)],
)
def test_agrees_with_people_on_real_recordings(shared, marked, f1, name, tolerance_s, least):
    truth = marked(shared / "data" / name / "annotations.csv")
    assert f1(find_segments(truth.recordings, SegmentSettings())[0], truth, tolerance_s) > least


@pytest.mark.parametrize("rate", [8_000, 22_050, 44_100, 96_000])
@pytest.mark.parametrize("noise", [0, 0.001, 0.04])
def test_finds_tones_at_any_rate_and_noise(record, tones, rate, noise):
    assert_near(times([record(tones(SPANS, 2, rate, 2500, noise=noise), rate)]), SPANS)


@pytest.mark.parametrize("noise", [0, 0.001])
@pytest.mark.parametrize(
    ("span", "seconds"), [((0.4, 0.5), 1), ((0.015, 0.285), 0.3), ((0, 0.2), 0.5), ((0.3, 0.5), 0.5), ((0.5, 2), 2.5)]
)
def test_a_single_call_is_one_segment(record, tones, span, seconds, noise):
    assert_near(times([record(tones([span], seconds, noise=noise))]), [span])


def test_silence_has_no_segments_alone_or_among_song(record, tones):
    hiss = tones([], 20)
    quiet = [record(wave) for wave in (np.zeros(32_000), np.zeros(1), hiss, hiss + 0.3, np.pad(hiss, 32_000))]
    for recording in quiet:
        assert_near(times([recording]), [])
    assert_near(times([*quiet, record(tones(SPANS, 2))]), SPANS)


def test_gain_may_differ_between_files(record, tones):
    found = times([record(tones(SPANS, 2) * gain) for gain in (1, 0.001)])
    np.testing.assert_array_equal(found[:3], found[3:])
    assert_near(found[:3], SPANS)


@pytest.mark.parametrize("hz", [50, 60, 440, 7_000])
def test_a_steady_hum_louder_than_the_song_changes_nothing(record, tones, hz):
    wave = tones(SPANS, 2, amplitude=0.03) + tones([(0, 2)], 2, hz=hz, noise=0, amplitude=0.1)
    assert_near(times([record(wave)]), SPANS)


def test_a_fan_that_starts_is_not_a_call(record, tones):
    wave = tones([(2, 2.1), (15, 15.1)], 20)
    wave[8 * 32_000 :] += np.random.default_rng(1).normal(0, 0.004, 12 * 32_000)
    assert_near(times([record(wave)]), [(2, 2.1), (15, 15.1)])


def test_faint_knocks_are_left_out(record, tones):
    wave = tones(SPANS, 2)
    wave[32_000:32_400] += np.random.default_rng(1).normal(0, 0.02, 400)
    assert_near(times([record(wave)]), SPANS)


@pytest.mark.parametrize(("species", "rate"), [("bat", 256_000), ("auto", 384_000)])
def test_a_bats_echoes_are_not_calls(record, tones, species, rate):
    calls = np.array([(0.1, 0.104), (0.2, 0.205)])
    wave = tones(calls, 0.4, rate, 45_000) + tones(calls + 0.01, 0.4, rate, 45_000, noise=0, amplitude=0.05)
    assert_near(times([record(wave, rate)], species=species), calls, 0.001)


@pytest.mark.parametrize("species", ["mouse", "auto"])
def test_ultrasound_is_heard_under_audible_noise(record, tones, species):
    wave = tones(SPANS, 2, 250_000, 70_000, amplitude=0.02) + tones([(0.9, 1.1)], 2, 250_000, 2_000, noise=0)
    assert_near(times([record(wave, 250_000)], species=species), SPANS, 0.0031)


@pytest.mark.parametrize(
    ("chosen", "expected"),
    [
        ({"shortest_gap_ms": 80}, [(0.5, 0.8), (1.4, 1.45)]),
        ({"shortest_segment_ms": 70}, SPANS[:2]),
        ({"threshold_offset_db": 40}, []),
        ({"low_hz": 6_000, "shortest_segment_ms": 20}, []),
    ],
)
def test_overrides(record, tones, chosen, expected):
    assert_near(times([record(tones(SPANS, 2))], **chosen), expected)


@pytest.mark.parametrize("chosen", [{"species": "mouse"}, {"low_hz": 5_000, "high_hz": 4_990}])
def test_an_empty_band_is_explained(record, tones, chosen):
    with pytest.raises(VocalclustError, match="Choose another species or band"):
        times([record(tones(SPANS, 2))], **chosen)


def test_a_missing_file_is_reported_even_if_it_was_read_before(record, tones):
    recording = record(tones(SPANS, 2))
    times([recording])
    recording.path.unlink()
    with pytest.raises(AudioError, match="missing"):
        times([recording])


def test_clips_are_taken_whole(record):
    assert times([record(np.zeros(3200)), record(np.ones(16))], segmenter="clips").tolist() == [[0, 0.1], [0, 0.0005]]


@settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 2**32 - 1), st.integers(1, 40_000), st.sampled_from([4_000, 44_100, 250_000, 500_000]))
def test_any_sound_gives_ordered_segments_inside_the_file(record, seed, samples, rate):
    random = np.random.default_rng(seed)
    loudness = np.repeat(random.choice([0, 1e-3, 1e-2, 0.3], samples), random.integers(1, 2000))[:samples]
    found, _ = find_segments([record(random.normal(size=samples) * loudness, rate)], SegmentSettings())
    assert (found.stop > found.start).all()
    assert (np.diff(np.r_[0, np.c_[found.start, found.stop].ravel(), samples]) >= 0).all()


def test_seams_cut_nothing_and_previews_agree_with_the_run(record, tones, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_FRAMES", 1000)
    spans = 0.1 + 0.23 * np.arange(80)[:, None] + [0, 0.18]
    recordings = [record(tones(spans, 18.6, 44_100), 44_100), record(tones(SPANS, 2))]
    found, fitted = find_segments(recordings, SegmentSettings())
    assert_near(np.c_[found.onset_s, found.offset_s], [*spans, *SPANS])
    bounds = np.c_[found.start, found.stop][:80]
    np.testing.assert_array_equal(
        segment_recording(recordings[0], SegmentSettings(), choose_scale([recordings[0]], SegmentSettings()), fitted)[
            :, :2
        ],
        bounds,
    )
    for start, stop in [(-500, 30_000), (80_000, 90_000), (200_000, 600_000), (800_000, 900_000)]:
        shown = preview(recordings, recordings[0], start, stop, SegmentSettings())
        np.testing.assert_array_equal(shown.bounds, bounds[(bounds[:, 1] > start) & (bounds[:, 0] < stop)])
        inside = ((bounds[:, :1] <= shown.samples) & (shown.samples < bounds[:, 1:])).any(axis=0)
        assert np.mean(inside == (shown.envelope_db > shown.threshold_db)) > 0.95


def test_memory_is_a_fraction_of_a_long_recording(record, tones, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_FRAMES", 1000)
    recording = record(np.tile(tones(SPANS, 2), 150), subtype="PCM_16")
    tracemalloc.start()
    found = times([recording], species="other_audible")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(found) == 450
    assert peak < recording.frames * 4 / 3


def test_progress_can_cancel(bird):
    def cancel(step, done, total):
        if step == "Finding segments" and done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        find_segments(open_recordings([bird])[0], SegmentSettings(), progress=cancel)


@pytest.mark.parametrize("rate", [192_000, 500_000])
def test_a_bird_at_an_ultrasonic_sample_rate_is_still_a_bird(bird, tmp_path, rate):
    wave, own_rate = soundfile.read(bird / "synthetic_01.wav")
    wave = soxr.resample(wave, own_rate, rate)
    soundfile.write(tmp_path / "fast.wav", wave + np.random.default_rng(0).normal(0, 0.001, len(wave)), rate)
    [recording], _ = open_recordings(tmp_path)
    found, fitted = find_segments([recording], SegmentSettings())
    assert_near(np.c_[found.onset_s, found.offset_s], times(open_recordings(bird / "synthetic_01.wav")[0]))
    assert (
        segment_recording(recording, SegmentSettings(), choose_scale([recording], SegmentSettings()), fitted)[
            :, 0
        ].tolist()
        == found.start.tolist()
    )


def test_a_mouse_in_a_noisy_cage_is_still_heard(tmp_path):
    seconds = np.arange(3 * 250_000) / 250_000
    wave = np.random.default_rng(0).normal(0, 0.001, len(seconds))
    wave += 0.3 * np.sin(2 * np.pi * 2000 * seconds) * np.maximum(np.sin(2 * np.pi * seconds * 3) - 0.5, 0)
    wave += 0.02 * np.sin(2 * np.pi * 70_000 * seconds) * ((seconds > 1) & (seconds < 1.05))
    soundfile.write(tmp_path / "mouse.wav", wave, 250_000)
    assert_near(times(open_recordings(tmp_path)[0]), [(1, 1.05)])
