import numpy as np
import pytest
import soundfile

from napari_vocalclust.audio.finding import open_recordings, relative_names
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.audio.spectrogram import display_band, picture
from napari_vocalclust.common.errors import VocalclustError

NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, (20_000, 3)).astype(np.float32)


@pytest.mark.parametrize(
    ("name", "rate", "options"),
    [
        ("a.WAV", 8_000, {"subtype": "PCM_24"}),
        ("é [1] (x).wav", 500_000, {"subtype": "FLOAT"}),
        ("extensible.wav", 44_100, {"format": "WAVEX"}),
        ("a.b.flac", 250_000, {}),
        ("a.aif", 48_000, {"format": "AIFF"}),
    ],
)
def test_slices_of_any_channel_are_the_files_samples(tmp_path, name, rate, options):
    soundfile.write(tmp_path / name, NOISE, rate, **options)
    (tmp_path / f"._{name}").write_bytes(b"sidecar")
    [recording], skipped = open_recordings([tmp_path], channel=2)
    assert (recording.rate, recording.frames, skipped) == (rate, len(NOISE), [])
    padded = np.pad(NOISE[:, 1], 5000)
    for start, stop in np.sort(np.random.default_rng(1).integers(-5000, 25_000, (20, 2))):
        np.testing.assert_allclose(recording.read(start, stop), padded[start + 5000 : stop + 5000], atol=1e-4)


def test_cbin_is_big_endian_and_described_by_its_rec(tmp_path):
    (tmp_path / "a.1.cbin").write_bytes((NOISE[:, :2] * 32768).astype(">i2").tobytes())
    (tmp_path / "a.1.rec").write_text("File created: today\n ADFREQ =  3.2000000e+04\nchans=2\n")
    recording = Recording.open(tmp_path / "a.1.cbin")
    assert recording.rate == 32_000
    np.testing.assert_allclose(recording.read(100, 900), NOISE[100:900, 0], atol=1e-4)


def test_bad_files_are_named_and_skipped(tmp_path):
    soundfile.write(tmp_path / "good.wav", NOISE, 32_000)
    (tmp_path / "cut.wav").write_bytes((tmp_path / "good.wav").read_bytes()[:30])
    soundfile.write(tmp_path / "nan.wav", np.r_[NOISE[:, 0], np.nan], 32_000, "FLOAT")
    soundfile.write(tmp_path / "header.wav", np.empty(0), 32_000)
    (tmp_path / "empty.wav").touch()
    (tmp_path / "text.wav").write_text("not sound")
    (tmp_path / "lone.cbin").write_bytes(bytes(400))
    recordings, skipped = open_recordings([tmp_path])
    assert [recording.path.name for recording in recordings] == ["good.wav"]
    reasons = {error.path.name: error.reason for error in skipped}
    expected = {
        "cut.wav": "truncated",
        "nan.wav": "NaN",
        "header.wav": "no samples",
        "empty.wav": "empty",
        "text.wav": "not audio",
        "lone.cbin": "lone.rec",
    }
    assert reasons.keys() == expected.keys()
    assert all(word in reasons[name] for name, word in expected.items())


def test_nothing_usable_gives_the_reason(tmp_path):
    with pytest.raises(VocalclustError, match="does not exist"):
        open_recordings([tmp_path / "typo"])
    with pytest.raises(VocalclustError, match="No usable recording"):
        open_recordings([tmp_path])
    soundfile.write(tmp_path / "a.wav", NOISE, 32_000)
    with pytest.raises(VocalclustError, match="no channel 4"):
        open_recordings([tmp_path], channel=4)


def test_names_start_below_the_deepest_common_folder(tmp_path):
    assert relative_names([tmp_path / "b/1/a.wav", tmp_path / "b/2/a.wav"]) == ["1/a.wav", "2/a.wav"]
    assert relative_names([tmp_path / "b/1/a.wav"]) == ["a.wav"]


def test_segments_in_any_order_read_their_own_samples(bird):
    recordings, _ = open_recordings([bird])
    random = np.random.default_rng(2)
    start = random.integers(0, 100_000, 60)
    segments = Segments(recordings, random.integers(0, 6, 60), start, start + random.integers(0, 9000, 60))
    waves = {row: wave for row, wave, _ in segments.waves()}
    for row in range(60):
        expected = recordings[segments.recording[row]].read(segments.start[row], segments.stop[row])
        np.testing.assert_array_equal(waves[row], expected)


@pytest.mark.parametrize(("rate", "hertz"), [(8_000, 2_000), (44_100, 6_000), (500_000, 125_000)])
def test_a_short_call_shows_at_its_time_and_pitch_when_zoomed_out(tmp_path, rate, hertz):
    wave = np.zeros(2_000_000)
    wave[1_505_000:1_506_000] = 0.5 * np.sin(2 * np.pi * hertz / rate * np.arange(1000))
    soundfile.write(tmp_path / "a.wav", wave, rate)
    image = picture(Recording.open(tmp_path / "a.wav"), 0, len(wave), columns=100, rows=65, band=display_band(rate))
    assert np.unravel_index(image.argmax(), image.shape) == (32, 75)
    assert image.max() == pytest.approx(-6, abs=1)
