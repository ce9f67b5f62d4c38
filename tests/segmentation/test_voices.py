"""Any animal is found with no setting: its band, its time scale, and the rules that suit its voice."""

import numpy as np
import pandas as pd
import pytest
import soundfile

import napari_vocalclust as vc
from napari_vocalclust.segmentation.changes import agree
from napari_vocalclust.segmentation.scaling import choose_scale
from napari_vocalclust.segmentation.segment import find_segments
from napari_vocalclust.settings import SegmentSettings


def calls(rate, hz, spans, seconds, harmonics=1, amplitude=0.05, noise=0.002, sweep=0.1, seed=0):
    wave = np.random.default_rng(seed).normal(0, noise, round(seconds * rate))
    for onset, offset in spans:
        at = np.linspace(0, 1, round((offset - onset) * rate))
        phase = 2 * np.pi * np.cumsum(hz * (1 + sweep * (0.5 - at))) / rate
        sound = sum(np.sin(n * phase) / n for n in range(1, harmonics + 1))
        wave[round(onset * rate) :][: len(at)] += amplitude * sound * np.minimum(1, 100 * np.minimum(at, 1 - at))
    return wave


def found(recordings, **chosen):
    return find_segments(recordings, SegmentSettings(**chosen))[0]


def times(segments):
    return np.c_[segments.onset_s, segments.offset_s]


@pytest.mark.parametrize(
    ("rate", "hz", "seconds", "harmonics", "voice", "tolerance_s"),
    [
        pytest.param(1000, 20, 5, 5, "syllables", 0.8, id="elephant"),
        pytest.param(16_000, 25, 4, 5, "syllables", 0.6, id="elephant at a usual rate"),
        pytest.param(22_050, 450, 6, 3, "syllables", 0.05, id="wolf"),
        pytest.param(16_000, 3000, 20, 1, "syllables", 0.1, id="20 s"),
        pytest.param(48_000, 14_000, 0.1, 1, "syllables", 0.011, id="shrew"),
        pytest.param(48_000, 9000, 0.8, 1, "whistles", 0.03, id="dolphin"),
        pytest.param(192_000, 58_000, 0.02, 1, "pulses", 0.001, id="a bat's long call"),
        pytest.param(96_000, 22_000, 1.5, 1, "whistles", 0.005, id="rat"),
        pytest.param(384_000, 70_000, 0.04, 1, "whistles", 0.005, id="mouse at a bat's rate"),
        pytest.param(256_000, 45_000, 0.005, 1, "pulses", 0.001, id="bat at a mouse's rate"),
        pytest.param(500_000, 110_000, 0.001, 1, "pulses", 0.001, id="1 ms"),
    ],
)
def test_calls_of_any_height_and_length(record, rate, hz, seconds, harmonics, voice, tolerance_s):
    period = max(2 * seconds, 0.05)
    spans = period * np.arange(0.4, 4)[:, None] + seconds * np.c_[np.zeros(4), [1, 0.6, 0.9, 0.8]]
    recordings = [record(calls(rate, hz, spans, 4.3 * period, harmonics), rate)]
    segments = found(recordings)
    assert choose_scale(recordings, SegmentSettings()).voice == voice
    np.testing.assert_allclose(times(segments), spans, rtol=0, atol=tolerance_s)
    assert (segments.band[:, 0] < 0.97 * hz).all() and (segments.band[:, 1] > 1.03 * hz).all()


def test_brief_ultrasound_that_rises_is_a_mouse(record):
    spans = 0.1 * np.arange(1, 9)[:, None] + [0, 0.015]
    recordings = [record(calls(250_000, 70_000, spans, 1, sweep=-0.2), 250_000)]
    assert choose_scale(recordings, SegmentSettings()).voice == "whistles"


def test_an_engine_does_not_set_a_birds_time_scale(record):
    spans, seconds = 0.12 * np.arange(1, 60)[:, None] + [0, 0.1], np.arange(8 * 32_000) / 32_000
    engine = 0.05 * np.sin(2 * np.pi * 90 * seconds) * np.sin(seconds * np.pi / 4) ** 2
    np.testing.assert_allclose(
        times(found([record(calls(32_000, 3000, spans, 8) + engine)])), spans, rtol=0, atol=0.015
    )


@pytest.mark.parametrize("partials", [1, 4])
def test_ringing_metal_does_not_make_a_bird_a_bat(record, partials):
    rate, spans, random = 192_000, 0.3 * np.arange(1, 16)[:, None] + [0, 0.1], np.random.default_rng(0)
    wave, samples = calls(rate, 3000, spans, 5, harmonics=3), np.arange(6000)
    for onset in (spans[:, 0] + 0.17) * rate:
        for hz in random.uniform(19_000, 50_000, partials):
            ring = np.sin(2 * np.pi * hz * samples / rate) * np.exp(-samples / random.uniform(600, 1200))
            wave[round(onset) :][: len(ring)] += 0.03 * ring
    segments = found([record(wave, rate)])
    np.testing.assert_allclose(times(segments), spans, rtol=0, atol=0.015)


def test_a_few_mouse_calls_are_found_beside_much_audible_sound(record):
    rate, spans = 250_000, [(1.01, 1.05), (3.21, 3.24)]
    wave = calls(rate, 3000, 0.3 * np.arange(1, 16)[:, None] + [0, 0.08], 5) + calls(rate, 70_000, spans, 5, seed=1)
    np.testing.assert_allclose(times(found([record(wave, rate)])), spans, rtol=0, atol=0.005)


def test_a_faint_whistle_is_followed_through_knocks_and_past_a_steady_line(record):
    rate, spans, random = 250_000, [(0.3, 0.4), (1.0, 1.08), (1.5, 1.56)], np.random.default_rng(1)
    wave = calls(rate, 70_000, spans, 2, amplitude=0.006, noise=0.003)
    wave += 0.05 * np.sin(2 * np.pi * 40_000 * np.arange(len(wave)) / rate)
    for onset in (0.1, 0.34, 0.7, 1.3, 1.8):
        wave[round(onset * rate) :][:2000] += random.normal(0, 0.1, 2000)
    segments = found([record(wave, rate)])
    np.testing.assert_allclose(times(segments), spans, rtol=0, atol=0.006)
    assert ((segments.band > 60_000) & (segments.band < 80_000)).all()


def test_a_line_that_is_switched_on_hides_no_whistle(record):
    rate, spans = 192_000, [(1, 1.1), (4, 4.1), (7, 7.1)]
    wave = calls(rate, 50_000, spans, 9, amplitude=0.02)
    wave[round(2.5 * rate) :] += 0.03 * np.sin(2 * np.pi * 30_000 * np.arange(round(6.5 * rate)) / rate)
    np.testing.assert_allclose(times(found([record(wave, rate)])), spans, rtol=0, atol=0.005)


@pytest.mark.parametrize("rate", [44_100, 250_000])
def test_a_dead_channel_and_plain_hiss_hold_nothing(record, rate):
    random = np.random.default_rng(0)
    bursts = np.repeat(random.random(300) < 0.3, rate // 100)
    flicker = random.integers(-1, 2, len(bursts)) * bursts / 2**15
    for wave in (flicker, random.normal(0, 0.01, len(bursts))):
        assert not len(found([record(wave, rate, subtype="PCM_16")]))


def test_clips_of_one_call_each_give_one_segment_each(record):
    pieces = [(0.2, 0.6), (0.63, 0.75), (1.2, 1.23)]  # a call with a quiet part, and a click
    clips = [record(calls(16_000, 3000, pieces, 1.5, seed=seed), 16_000) for seed in range(12)]
    np.testing.assert_allclose(times(found(clips)), [(0.2, 0.75)] * 12, rtol=0, atol=0.015)
    assert len(found(clips, shortest_segment_ms=6, shortest_gap_ms=4)) == 36


def test_a_chosen_band_is_where_it_listens(record):
    wave = calls(250_000, 60_000, [(0.1, 0.15)], 1) + calls(250_000, 4000, [(0.5, 0.6)], 1, seed=1)
    recordings = [record(wave, 250_000)]
    np.testing.assert_allclose(times(found(recordings)), [(0.1, 0.15)], rtol=0, atol=0.005)
    np.testing.assert_allclose(times(found(recordings, high_hz=12_000)), [(0.5, 0.6)], rtol=0, atol=0.011)


def with_guano(path, text):
    chunk = text.encode().ljust(len(text) + len(text) % 2)
    body = path.read_bytes()[8:] + b"guan" + len(chunk).to_bytes(4, "little") + chunk
    path.write_bytes(b"RIFF" + len(body).to_bytes(4, "little") + body)


@pytest.mark.parametrize(
    ("rate", "guano", "options"),
    [
        (384_000, "", {}),
        (38_400, "", {"time_expansion": 10}),
        (38_400, "GUANO|Version: 1.0\nTE: 10\nSamplerate: 384000", {}),
        (384_000, "GUANO|Version: 1.0\nTE: 10\nSamplerate: 384000", {}),
    ],
)
def test_time_expanded_bats_are_in_real_time(tmp_path, rate, guano, options):
    spans = 0.1 * np.arange(1, 9)[:, None] + [0, 0.005]
    wave = calls(384_000, 45_000, spans, 1, amplitude=0.3, sweep=0.6)
    soundfile.write(tmp_path / "bat.wav", wave + np.roll(wave, 3456) / 4, rate)
    if guano:
        with_guano(tmp_path / "bat.wav", guano)
    path = vc.run(tmp_path / "bat.wav", tmp_path / "p", **options).path
    with vc.Project.open(path) as project:
        exported = vc.export(project.labeling("auto"), tmp_path / "out.csv").output
    for table in map(pd.read_csv, (exported, vc.label(tmp_path / "bat.wav", path, tmp_path / "all.csv").path)):
        np.testing.assert_allclose(table[["onset_s", "offset_s"]], spans, rtol=0, atol=0.001)
        assert table["low_hz"].between(15_000, 33_000).all() and table["high_hz"].between(57_000, 80_000).all()


@pytest.mark.parametrize(("name", "least"), [("mice", 0.9), ("bat_social", 0.9), ("bats", 0.87)])
def test_agrees_with_people_on_real_ultrasound(shared, marked, name, least):
    truth = marked(shared / "data" / "boundaries" / name / "annotations.csv")
    ours, theirs = (np.c_[s.start, s.stop] + 10**9 * s.recording[:, None] for s in (found(truth.recordings), truth))
    assert 2 * agree(theirs, ours).sum() / (len(ours) + len(theirs)) > least
