import numpy as np
import pytest
import soundfile

from napari_vocalclust.audio.recording import Recording


@pytest.fixture
def audio(tmp_path):
    """Makes a recording of faint noise below tmp_path / "audio"."""
    random = np.random.default_rng(0)

    def make(name, seconds=2.0, rate=8000, channels=1):
        path = tmp_path / "audio" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, random.normal(0, 0.01, (round(seconds * rate), channels)), rate)
        return Recording.open(path)

    return make


@pytest.fixture
def write(tmp_path):
    def write(name, text, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return write
