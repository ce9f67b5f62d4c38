"""Whistles and long calls, in recordings with noise and with other sounds."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile
from sklearn.metrics import adjusted_rand_score

from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.clustering.cluster import find_clusters
from napari_vocalclust.features.extract import apply_features, fit_features
from napari_vocalclust.settings import FeatureSettings

SHAPE = FeatureSettings()
ALONG = np.linspace(0, 1, 50)
CONTOURS = [0 * ALONG, (ALONG - 0.5) / 3, (0.5 - ALONG) / 3, 0.1 * np.sin(8 * np.pi * ALONG)]
ANIMALS = {
    "bat": (500_000, 80_000, 0.002),
    "mouse": (250_000, 60_000, 0.05),
    "finch": (32_000, 4000, 0.08),
    "wolf": (4000, 500, 2),
    "elephant": (1000, 60, 12),
}
"""The rate, the pitch in Hz and the seconds that a call lasts."""


def call(animal, contour, random):
    rate, hz, seconds = animal
    along = np.linspace(0, 1, int(rate * seconds))
    pitch = hz * (random.normal(1, 0.015) + np.interp(along, ALONG, contour))
    return 0.1 * np.sin(2 * np.pi * np.cumsum(pitch) / rate) * np.minimum(20 * np.minimum(along, 1 - along), 1)


def record(folder, animal, backgrounds, calls=12):
    """A recording of each contour in turn over each background, a function of the phase at the animal's pitch."""
    random, (rate, hz, seconds) = np.random.default_rng(0), animal
    recordings, length = [], int(rate * seconds)
    starts = length * (1 + 2 * np.arange(calls))
    for background in backgrounds:
        wave = random.normal(0, 0.001, starts[-1] + 2 * length)
        wave += background(2 * np.pi * hz * np.arange(len(wave)) / rate)
        for number, start in enumerate(starts):
            wave[start : start + length] += call(animal, CONTOURS[number % len(CONTOURS)], random)
        soundfile.write(path := folder / f"{len(list(folder.iterdir()))}.wav", wave, rate, "FLOAT")
        recordings.append(Recording.open(path))
    segments = Segments.from_bounds(recordings, [np.c_[starts, starts + length]] * len(recordings))
    return segments, np.arange(len(segments)) % len(CONTOURS)


def quiet(phase):
    return 0


def line(phase):
    return 0.1 * np.sin(1.3 * phase)


def hiss(phase):
    return np.random.default_rng(1).normal(0, 0.01, len(phase))


def nearest(rows, known):
    return np.linalg.norm(rows[:, None] - known, axis=2).argmin(axis=1)


@pytest.mark.parametrize("animal", ANIMALS)
def test_a_recordings_noise_makes_no_cluster(tmp_path, animal):
    segments, truth = record(tmp_path, ANIMALS[animal], [quiet, line, hiss])
    labels = find_clusters(fit_features(segments, SHAPE)[0], 0)[0]
    assert adjusted_rand_score(truth, labels) > 0.8
    assert all(len(set(segments.recording[labels == label])) > 1 for label in set(labels))


@pytest.mark.parametrize("animal", ["mouse", "wolf"])
def test_apply_repeats_fit_for_a_segment_alone(tmp_path, animal):
    segments, _ = record(tmp_path, ANIMALS[animal], [quiet, line], calls=8)
    rows, fitted = fit_features(segments, SHAPE)
    np.testing.assert_allclose(apply_features(segments[[13, 2]], SHAPE, fitted), rows[[13, 2]], atol=1e-3)


@pytest.mark.parametrize("animal", ["mouse", "finch", "wolf"])
def test_a_loud_sound_beyond_the_bounds_is_not_heard(tmp_path, animal):
    def beeps(phase):
        """Three times as loud as the calls, and in time with them."""
        return 0.3 * np.sin(0.35 * phase) * np.sin(np.pi * phase / phase[-1] * 25).clip(max=0) ** 2

    alone, disturbed = (record(tmp_path, ANIMALS[animal], [background])[0] for background in (quiet, beeps))
    rows, fitted = fit_features(alone, SHAPE)
    box = np.tile(np.array([0.7, 1.3]) * ANIMALS[animal][1], (len(rows), 1))
    np.testing.assert_allclose(apply_features(replace(alone, band=box), SHAPE, fitted), rows, atol=1e-3)
    boxed, unbounded = (apply_features(some, SHAPE, fitted) for some in (replace(disturbed, band=box), disturbed))
    assert np.linalg.norm(boxed - rows) < np.linalg.norm(unbounded - rows) / 4


def test_a_long_call_is_known_with_wide_margins(tmp_path):
    segments, truth = record(tmp_path, ANIMALS["wolf"], [quiet])
    rows, fitted = fit_features(segments, SHAPE)
    loose = replace(segments, start=segments.start - segments.length // 2, stop=segments.stop + segments.length // 4)
    np.testing.assert_array_equal(truth[nearest(apply_features(loose, SHAPE, fitted), rows)], truth)


def test_ultrasound_of_one_contour_is_still_sorted_by_pitch(tmp_path):
    low, high = (record(tmp_path, (250_000, hz, 0.05), [quiet])[0] for hz in (45_000, 75_000))
    both = Segments.from_bounds([*low.recordings, *high.recordings], [np.c_[low.start, low.stop]] * 2)
    labels = find_clusters(fit_features(both, SHAPE)[0], 0)[0]
    assert not set(labels[:12]) & set(labels[12:])
