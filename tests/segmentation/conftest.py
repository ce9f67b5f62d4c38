import itertools

import numpy as np
import pandas as pd
import pytest
import soundfile

from napari_vocalclust.audio.finding import open_recordings
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.evaluation.timeline import pair_segments


@pytest.fixture
def record(tmp_path):
    """Write a wave to a file, and open it."""
    numbers = itertools.count()

    def write(wave, rate=32_000, subtype="FLOAT"):
        path = tmp_path / f"{next(numbers)}.wav"
        soundfile.write(path, wave, rate, subtype)
        return Recording.open(path)

    return write


@pytest.fixture(scope="session")
def tones():
    """A wave with a tone in each (onset, offset) span of seconds, over white noise."""

    def make(spans, seconds, rate=32_000, hz=3000, noise=0.001, amplitude=0.2):
        wave = np.random.default_rng(0).normal(0, noise, round(seconds * rate))
        for first, last in np.round(np.reshape(spans, (-1, 2)) * rate).astype(int):
            wave[first:last] += amplitude * np.sin(2 * np.pi * hz / rate * np.arange(last - first))
        return wave

    return make


@pytest.fixture(scope="session")
def marked():
    """A folder's recordings with the segments of its table."""

    def read(path, keep=lambda rows: rows):
        recordings, _ = open_recordings([path.parent])
        rows = keep(pd.read_csv(path))
        times = [rows.loc[rows.file == r.path.name, ["onset_s", "offset_s"]].to_numpy() * r.rate for r in recordings]
        return Segments.from_bounds(recordings, [np.round(each) for each in times])

    return read


@pytest.fixture(scope="session")
def f1():
    def table(segments):
        return pd.DataFrame({name: getattr(segments, name) for name in ("recording", "onset_s", "offset_s")})

    def score(found, truth, tolerance_s=0.01):
        assert list(found.recordings) == list(truth.recordings)
        return 2 * len(pair_segments(table(found), table(truth), tolerance_s)[0]) / (len(found) + len(truth))

    return score
