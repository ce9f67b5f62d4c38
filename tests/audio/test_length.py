"""All the sound in a file is read, whatever its header says."""

import os
import signal
import threading

import numpy as np
import pytest
import soundfile

from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.common.errors import AudioError

RATE = 10_000
NOISE = np.random.default_rng(0).integers(-64, 64, (123_000, 2)).astype(np.float32) / 128
BURSTS = NOISE * (np.arange(len(NOISE)) // 9000 % 2)[:, None]
GUANO = b"guan\x11\0\0\0GUANO|Version:1.0\0"


def written(path, wave=NOISE, rate=RATE, **options):
    soundfile.write(path, wave, rate, **options)
    return bytearray(path.read_bytes())


def stating(data, length, name=b"data", order="little"):
    at = data.index(name) + 4
    data[at : at + 4] = length.to_bytes(4, order)
    return data


def whole(recording):
    return np.concatenate(list(recording.blocks()))


def without_xing(data):
    """At 44.1 kHz, the Xing frame has 417 bytes."""
    assert b"Xing" in data[:40]
    assert data[417] == 0xFF
    return data[417:]


@pytest.mark.parametrize("after", [b"", GUANO, GUANO + b"LIST\4\0\0\0INFO" + bytes(900), b"TAG" + bytes(125)], ids=len)
@pytest.mark.parametrize(
    ("stated", "says"),
    [(160_000, "says 4 s"), (0, "says 0 s"), (800_000, "says 20 s"), (2**32 - 1, "gives no length")],
)
def test_a_wav_is_read_to_the_end_of_its_sound(tmp_path, stated, says, after):
    path = tmp_path / "a.wav"
    path.write_bytes(stating(written(path), stated) + after)
    recording = Recording.open(path, 2)
    np.testing.assert_array_equal(whole(recording), NOISE[:, 1])
    assert recording.note.endswith(f"its header {says}, but it holds 12.3 s, which were all read")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.wav", {"subtype": "PCM_U8"}),
        ("a.wav", {"subtype": "PCM_24", "format": "WAVEX"}),
        ("a.wav", {"subtype": "FLOAT"}),
        ("a.wav", {"endian": "BIG"}),
        ("a.aiff", {"subtype": "PCM_24"}),
        ("a.aiff", {"endian": "LITTLE"}),
    ],
)
def test_a_short_header_is_passed_in_every_encoding(tmp_path, name, options):
    path = tmp_path / name
    data = written(path, **options)
    order = "little" if data.startswith(b"RIFF") else "big"
    path.write_bytes(stating(data, 24_008, b"SSND" if name == "a.aiff" else b"data", order))
    np.testing.assert_array_equal(whole(Recording.open(path)), NOISE[:, 0])


@pytest.mark.parametrize(
    "after",
    [bytes(5000), b"\xff" * 5000, b"acme\0\x10\0\0" + b"\7" * 4096, b"LIST\0\0\1\0" + b"\7" * 900, b"<note/>\n" * 99],
    ids=["zeros", "erased", "unknown chunk", "cut chunk", "text"],
)
def test_what_follows_the_sound_is_not_sound(tmp_path, after):
    path = tmp_path / "a.wav"
    path.write_bytes(written(path) + after)
    recording = Recording.open(path)
    assert (recording.frames, recording.note) == (len(NOISE), "")


@pytest.mark.skipif(os.name == "nt", reason="files are not sparse there")
def test_a_wav_over_4_gb_is_read_past_its_wrapped_length(tmp_path):
    from napari_vocalclust.audio.decoding import survey  # opening would hash all 4 GB

    path = tmp_path / "a.wav"
    data = written(path)
    with path.open("r+b") as file:
        file.seek(44 + 2**32)
        file.write(data[44:] + GUANO)
    sound = survey(path)
    assert sound.frames == 2**30 + len(NOISE)
    np.testing.assert_array_equal(sound.read(2**30, sound.frames), NOISE)
    assert "says 12.3 s, but it holds 107,386" in sound.note


@pytest.mark.parametrize("suffix", ["wav", "aiff", "rf64", "w64", "au", "flac", "mp3", "ogg"])
def test_a_cut_file_gives_what_is_there(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    data = written(path, rate=16_000)
    assert Recording.open(path).note == ""
    expected = soundfile.read(path, dtype="float32")[0][:, 0]
    path.write_bytes(data[: len(data) * 2 // 3])
    recording = Recording.open(path)
    assert 0.55 < recording.frames / len(NOISE) < 0.67
    np.testing.assert_allclose(whole(recording), expected[: recording.frames], atol=1e-6)
    end = slice(recording.frames - 100, recording.frames)
    np.testing.assert_allclose(recording.read(end.start, end.stop), expected[end], atol=1e-6)
    assert recording.note.startswith("it is cut short")


def test_a_streamed_flac_has_neither_length_nor_md5(tmp_path):
    data = written(tmp_path / "a.flac")
    (tmp_path / "b.flac").write_bytes(data[:22] + bytes(20) + data[42:])
    recording = Recording.open(tmp_path / "b.flac")
    np.testing.assert_array_equal(whole(recording), NOISE[:, 0])
    assert recording.fingerprint == Recording.open(tmp_path / "a.flac").fingerprint


@pytest.mark.parametrize("stated", [1, 4096, 50_000, len(NOISE) - 1])
def test_a_flac_whose_header_says_too_little_is_read_whole(tmp_path, stated):
    data = written(tmp_path / "a.flac")
    (tmp_path / "b.flac").write_bytes(data[:22] + stated.to_bytes(4) + data[26:])
    recording = Recording.open(tmp_path / "b.flac")
    np.testing.assert_array_equal(whole(recording), NOISE[:, 0])
    np.testing.assert_array_equal(recording.read(100_000, 100_100), NOISE[100_000:100_100, 0])
    assert "it holds 12.3 s, which were all read" in recording.note
    assert recording.fingerprint == Recording.open(tmp_path / "a.flac").fingerprint


def test_a_variable_rate_mp3_needs_no_xing_frame(tmp_path):
    path = tmp_path / "a.mp3"
    data = written(path, BURSTS[9000:], 44_100, bitrate_mode="VARIABLE", compression_level=0.2)
    expected = soundfile.read(path, dtype="float32")[0][:, 0]
    path.write_bytes(without_xing(data))
    assert soundfile.info(path).frames < len(expected)
    recording = Recording.open(path)
    delay = 1105  # of the encoder and decoder, which only the Xing frame tells
    np.testing.assert_allclose(whole(recording)[delay:][: len(expected)], expected, atol=1e-6)
    np.testing.assert_allclose(recording.read(delay + 99_000, delay + 99_500), expected[99_000:99_500], atol=1e-6)
    assert "all read" in recording.note


def test_mp3_files_joined_end_to_end_are_read_whole(tmp_path):
    path = tmp_path / "a.mp3"
    path.write_bytes(written(path, rate=44_100) * 2)
    assert len(whole(Recording.open(path))) == pytest.approx(2 * len(NOISE), abs=4000)


def test_ogg_files_joined_end_to_end_say_what_is_left(tmp_path):
    path = tmp_path / "a.ogg"
    path.write_bytes(written(path) + written(path))
    assert Recording.open(path).note.startswith("only its first 12.3 s could be read")


@pytest.mark.parametrize(("suffix", "subtype"), [("mp3", None), ("ogg", "VORBIS"), ("ogg", "OPUS")])
def test_slices_of_lossy_sound_equal_the_whole(tmp_path, suffix, subtype):
    path = tmp_path / f"a.{suffix}"
    written(path, BURSTS, 48_000, subtype=subtype)
    expected, recording = soundfile.read(path, dtype="float32")[0][:, 0], Recording.open(path)
    for start in range(0, len(expected) - 900, 3700):
        np.testing.assert_allclose(recording.read(start, start + 900), expected[start : start + 900], atol=1e-5)


def test_damage_in_the_middle_is_an_error_and_not_silence(tmp_path):
    path = tmp_path / "a.flac"
    data = written(path)
    data[len(data) // 2 : len(data) // 2 + 50] = bytes(50)
    path.write_bytes(data)
    with pytest.raises(AudioError, match="damaged"):
        whole(Recording.open(path))


@pytest.mark.skipif(os.name == "nt", reason="a process cannot send itself Ctrl+C there")
def test_an_interrupt_is_not_swallowed_while_the_decoder_reads(tmp_path, monkeypatch):
    from napari_vocalclust.audio.decoding import _MendedFile

    path = tmp_path / "a.wav"
    path.write_bytes(stating(written(path), 0))
    recording, readinto, interrupts = Recording.open(path), _MendedFile.readinto, [signal.SIGINT]

    def interrupted(file, buffer):
        while interrupts:
            signal.pthread_kill(threading.main_thread().ident, interrupts.pop())
        return readinto(file, buffer)

    monkeypatch.setattr(_MendedFile, "readinto", interrupted)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            recording.read(0, len(NOISE))
    finally:
        signal.signal(signal.SIGINT, previous)
