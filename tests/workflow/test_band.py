"""Every step of a run listens where the animal is."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy.signal import butter, sosfilt
from sklearn.metrics import adjusted_rand_score

import napari_vocalclust as vc


def write_calls(folder, rate, pitch_hz, seconds, cage=0.0):
    """Flat, rising and falling whistles, under audible noise that swells and fades. Returns their table."""
    random, length = np.random.default_rng(0), int(seconds * rate)
    wave, rows = random.normal(0, 0.0005, 4 * length * 61), []
    for number in range(60):
        sweep = 1 + 0.15 * (number % 3 - 1) * np.linspace(-1, 1, length)
        start = (4 * number + 2) * length
        phase = 2 * np.pi * np.cumsum(pitch_hz * random.normal(1, 0.005) * sweep) / rate
        wave[start : start + length] += 0.02 * np.hanning(length) ** 0.2 * np.sin(phase)
        rows.append(("a.wav", start / rate, (start + length) / rate, f"type {number % 3}"))
    if cage:
        noise = sosfilt(butter(8, [2000, 7000], "bandpass", fs=rate, output="sos"), random.normal(size=len(wave)))
        wave += cage * noise * np.interp(np.arange(len(wave)), np.linspace(0, len(wave), 200), random.random(200) ** 4)
    soundfile.write(folder / "a.wav", wave, rate, "FLOAT")
    table = pd.DataFrame(rows, columns=["file", "onset_s", "offset_s", "label"])
    table.to_csv(folder / "truth.csv", index=False)
    return table


def exported(folder, **options):
    with vc.Project.open(vc.run(folder, folder / "p", overwrite=True, **options).path) as project:
        return pd.read_csv(vc.export(project.labeling("auto"), folder / "out.csv", overwrite=True).output)


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize("species", ["mouse", "auto"])
def test_mice_are_described_and_measured_above_the_cage_noise(tmp_path, species, given):
    truth = write_calls(tmp_path, 250_000, 70_000, 0.04, cage=1.0)
    table = exported(tmp_path, species=species, segments=tmp_path / "truth.csv" if given else None)
    assert adjusted_rand_score(truth["label"], table["label"]) == 1
    assert table["peak_frequency_hz"].between(59_000, 81_000).all()


@pytest.mark.parametrize(
    ("rate", "pitch_hz", "seconds"), [(1000, 40, 2), (96_000, 25_000, 0.05), (192_000, 4000, 0.05)]
)
def test_the_band_takes_in_what_a_person_marked(tmp_path, rate, pitch_hz, seconds):
    truth = write_calls(tmp_path, rate, pitch_hz, seconds)
    table = exported(tmp_path, segments=tmp_path / "truth.csv")
    assert adjusted_rand_score(truth["label"], table["label"]) == 1
    assert table["peak_frequency_hz"].between(0.8 * pitch_hz, 1.2 * pitch_hz).all()


@pytest.mark.parametrize("features", ["shape", "pca"])
def test_an_offset_under_quiet_song_changes_nothing(bird, tmp_path, features):
    tables = []
    for offset in (0, 0.05):
        for path in bird.glob("*0[123].wav"):
            wave, rate = soundfile.read(path)
            soundfile.write(tmp_path / path.name, wave / 100 + offset, rate, "FLOAT")
        tables.append(exported(tmp_path, features=features))
    pd.testing.assert_frame_equal(*(table.drop(columns="confidence") for table in tables), rtol=0.01)


def test_a_very_long_segment_takes_bounded_memory(tmp_path):
    with soundfile.SoundFile(tmp_path / "a.wav", "w", 32_000, 1) as file:
        for _ in range(20):
            file.write(0.1 * np.sin(np.arange(60 * 32_000) * (2 * np.pi / 16)))
    tracemalloc.start()
    try:
        [row] = exported(tmp_path, segmenter="clips").itertuples()
        assert tracemalloc.get_traced_memory()[1] < 300e6
    finally:
        tracemalloc.stop()
    assert (row.duration_s, row.peak_frequency_hz) == (1200, 2000)
