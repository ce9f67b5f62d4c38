import io

import numpy as np
import pytest
import soxr

from napari_vocalclust.audio.band import AUDIBLE
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.segmentation import blocks
from napari_vocalclust.segmentation.segment import find_segments, segment_recording
from napari_vocalclust.settings import SegmentSettings

LEARNED = SegmentSettings("learned")


def part(segments, first, last):
    bounds = np.c_[segments.start, segments.stop]
    return Segments.from_bounds(
        segments.recordings[first:last], [bounds[segments.recording == index] for index in range(first, last)]
    )


@pytest.fixture(scope="module")
def lesson(bird, marked):
    """An expert who leaves out calls and knocks, and ends every syllable 14 ms early."""
    truth = marked(
        bird / "truth.csv",
        lambda rows: rows[rows.label.notna() & (rows.label != "call")].eval("offset_s = offset_s - 0.014"),
    )
    rest = part(truth, 3, 6)
    return rest, *find_segments(rest.recordings, LEARNED, part(truth, 0, 3))


def test_copies_the_experts_style(lesson, f1):
    truth, found, _ = lesson
    assert f1(found, truth) > 0.93
    assert f1(find_segments(truth.recordings, SegmentSettings())[0], truth) < 0.1


def test_the_stored_arrays_give_the_same_segments(lesson):
    _, found, fitted = lesson
    stored = io.BytesIO()
    np.savez(stored, allow_pickle=False, **fitted)
    again = segment_recording(found.recordings[1], LEARNED, AUDIBLE, dict(np.load(io.BytesIO(stored.getvalue()))))
    np.testing.assert_array_equal(again, np.c_[found.start, found.stop][found.recording == 1])


@pytest.mark.parametrize(("rate", "gain", "block"), [(44_100, 1, 2**14), (32_000, 0.01, 2**14), (32_000, 1, 1000)])
def test_rate_gain_and_seams_do_not_matter(lesson, record, f1, monkeypatch, rate, gain, block):
    monkeypatch.setattr(blocks, "BLOCK_FRAMES", block)
    _, found, fitted = lesson
    original = found.recordings[0]
    copy = record(soxr.resample(original.read(0, original.frames), original.rate, rate) * gain, rate)
    bounds = segment_recording(copy, LEARNED, AUDIBLE, fitted) * original.rate // rate
    assert f1(Segments.from_bounds([original], [bounds]), part(found, 0, 1)) > 0.95


@pytest.mark.parametrize("wave", [np.zeros(1), np.zeros(8000), np.random.default_rng(0).normal(0, 0.01, 64_000)])
def test_silence_stays_empty(lesson, record, wave):
    assert segment_recording(record(wave), LEARNED, AUDIBLE, lesson[2]).shape == (0, 2)


def test_a_checked_recording_without_segments_teaches_what_to_leave_out(record, tones):
    spans = 0.2 + 0.3 * np.arange(6)[:, None] + [0, 0.1]
    loudness = np.geomspace(0.02, 0.2, 6)
    song, whistle = (
        tones([], 2) + sum(tones(s, 2, hz=hz, noise=0, amplitude=a) for s, a in zip(spans, loudness, strict=True))
        for hz in (3000, 7000)
    )
    examples = Segments.from_bounds([record(song), record(whistle)], [spans * 32_000, np.empty((0, 2))])
    found, _ = find_segments([record(np.r_[whistle, song])], LEARNED, examples)
    np.testing.assert_allclose(np.c_[found.onset_s, found.offset_s], spans + 2, atol=0.005)


def test_too_little_to_learn_from_is_explained(record, tones):
    recordings = [record(tones([(0, 0.2)], 0.2))]
    for examples in (None, Segments.from_bounds(recordings, [np.empty((0, 2))])):
        with pytest.raises(VocalclustError, match="no examples"):
            find_segments(recordings, LEARNED, examples)
    with pytest.raises(VocalclustError, match="unmarked background"):
        find_segments(recordings, LEARNED, Segments.from_bounds(recordings, [np.array([[0, 6400]])]))
