import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import napari_vocalclust as vc
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.synthetic import write_synthetic_bird


@pytest.fixture(scope="session")
def shared():
    """The folder of real recordings and annotation samples, which the repository does not hold."""
    folder = os.environ.get("VOCALCLUST_SHARED", "")
    if not folder or not Path(folder, "data").is_dir():
        pytest.skip("VOCALCLUST_SHARED does not name a folder of real recordings")
    return Path(folder)


@pytest.fixture(scope="session")
def bird(tmp_path_factory):
    """A folder with six synthetic recordings and their truth.csv. Leave it unchanged."""
    return write_synthetic_bird(tmp_path_factory.mktemp("synthetic") / "bird", files=6).parent


@pytest.fixture(scope="session")
def analysed_bird(bird):
    return vc.run(bird, bird.parent / "bird.vocalclust").path


@pytest.fixture
def project_path(analysed_bird, tmp_path):
    """A test's own copy of the analysed synthetic bird, with the audio in `bird` beside it."""
    shutil.copytree(analysed_bird.parent / "bird", tmp_path / "bird")
    return Path(shutil.copy(analysed_bird, tmp_path))


@pytest.fixture
def project(project_path):
    with vc.Project.open(project_path) as project:
        yield project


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


@pytest.fixture
def graded(tmp_path):
    """A run on whistles whose slope, bend and length vary without a gap, and their slopes."""
    random, rate = np.random.default_rng(0), 250_000
    slopes, wave, rows = random.normal(0, 1, 120), random.normal(0, 0.002, 12 * rate), ["file,onset_s,offset_s"]
    for number, slope in enumerate(slopes):
        along, start = np.linspace(-1, 1, int(random.uniform(0.03, 0.06) * rate)), (number * rate + 9000) // 10
        pitch = random.normal(65_000, 3000) + 5000 * slope * along + random.normal(0, 4000) * along**2
        wave[start : start + len(along)] += 0.1 * np.sin(2 * np.pi * np.cumsum(pitch) / rate) * (1 - along**8)
        rows.append(f"mouse.wav,{start / rate},{(start + len(along)) / rate}")
    soundfile.write(tmp_path / "mouse.wav", wave, rate)
    (tmp_path / "calls.csv").write_text("\n".join(rows))
    return vc.run(tmp_path / "mouse.wav", tmp_path / "mouse.vocalclust", segments=tmp_path / "calls.csv"), slopes
