from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soundfile

import napari_vocalclust as vc
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.measuring.columns import COLUMNS
from napari_vocalclust.workflow import listening

RATE = 32_000


@pytest.fixture
def sung(tmp_path):
    """A project of one recording, with these waves a second apart as the cluster "a"."""

    def make(waves, name="song.wav", band=None):
        sound = np.random.default_rng(0).normal(0, 1e-3, (len(waves) + 1) * RATE)
        bounds = np.array([(RATE * (place + 1), RATE * (place + 1) + len(wave)) for place, wave in enumerate(waves)])
        for (start, stop), wave in zip(bounds, waves, strict=True):
            sound[start:stop] += 0.3 * wave
        soundfile.write(tmp_path / name, sound, RATE)
        segments = Segments.from_bounds([Recording.open(tmp_path / name)], [bounds])
        with vc.Project.creating(tmp_path / "p.vocalclust") as project:
            ids = project.add_segments(segments if band is None else replace(segments, band=np.array(band, float)))
            with project.building("me", "manual", ids) as labeling:
                labeling.assign(ids, "a")
        return vc.Project.open(tmp_path / "p.vocalclust")

    return make


def tone(hertz, seconds):
    return np.sin(2 * np.pi * hertz * np.arange(round(seconds * RATE)) / RATE)


def test_label_writes_the_columns_of_an_export(project, tmp_path):
    labeling = project.labeling()
    vc.set_pitch_window(labeling, labeling.labels().iloc[0], (0.01, 0.03))
    exported = vc.export(labeling, tmp_path / "a.csv").output
    labelled = vc.label(tmp_path / "bird", project.path, tmp_path / "b.csv", segments=exported).path
    ours, theirs = pd.read_csv(exported), pd.read_csv(labelled).drop(columns="unfamiliar")
    assert list(ours) == list(theirs)
    assert ours["window_pitch_hz"].notna().any()
    pd.testing.assert_frame_equal(ours[list(COLUMNS)], theirs[list(COLUMNS)], atol=1)
    assert list(
        pd.read_csv(vc.label(tmp_path / "bird", project.path, tmp_path / "d.csv").path).drop(columns="unfamiliar")
    ) == list(ours)
    plain = vc.label(tmp_path / "bird", project.path, tmp_path / "c.csv", measure=False).path
    assert set(pd.read_csv(plain)).isdisjoint(COLUMNS)


def test_bouts_and_the_clock_past_midnight(sung):
    with sung([tone(2000, seconds) for seconds in (0.6, 0.1, 0.7, 0.1)], "b_20231231_235958.wav") as project:
        table = vc.measurements(project, [3, 0, 1, 2])
    assert table[["bout", "place_in_bout"]].to_numpy().tolist() == [[2, 2], [1, 1], [1, 2], [2, 1]]
    np.testing.assert_allclose(table["gap_before_s"], [0.3, np.nan, 0.4, 0.9])
    times = (table["recorded_on"] + " " + table["clock_time"]).tolist()
    assert times[:2] == ["2024-01-01 00:00:02.000", "2023-12-31 23:59:59.000"]


def test_a_segment_is_heard_within_its_own_bounds(sung):
    with sung([tone(2000, 0.1) + 0.3 * tone(7300, 0.1)] * 2, band=[(1000, 3000), (6000, 9000)]) as project:
        table = vc.measurements(project, [0, 1])
    np.testing.assert_allclose(table[["pitch_hz", "mean_frequency_hz"]], [[2000] * 2, [7300] * 2], rtol=0.005)


def test_the_window_follows_its_note_in_each_rendition(sung):
    """The note lasts 20 ms, and starts up to 15 ms early or late."""
    random = np.random.default_rng(0)
    truth, leads = random.normal(3000, 60, 20), random.uniform(0.045, 0.075, 20)
    waves = [
        np.r_[tone(7000, lead), tone(hertz, 0.02), tone(900, 0.06)] for hertz, lead in zip(truth, leads, strict=True)
    ]
    with sung(waves) as project:
        labeling, middle = project.labeling(), np.median(leads) + 0.01
        vc.set_pitch_window(labeling, "a", (middle - 0.005, middle + 0.005))
        labeling.rename("a", "b")
        np.testing.assert_allclose(vc.measurements(project, labeling.ids())["window_pitch_hz"], truth, rtol=0.005)
        with pytest.raises(vc.VocalclustError, match="lie within the sounds"):
            vc.set_pitch_window(labeling, "b", (20, 40))
        vc.set_pitch_window(labeling, "b", None)
        assert vc.measurements(project, labeling.ids())["window_pitch_hz"].isna().all()


def test_the_cache_spares_the_audio_and_changes_nothing(project, tmp_path, monkeypatch):
    monkeypatch.setattr(listening, "user_cache_path", lambda *_, **__: tmp_path / "cache")
    monkeypatch.setattr(listening, "WORTH_KEEPING", 1)
    ids, before = project.labeling().ids(), project.path.read_bytes()
    first = vc.measurements(project, ids)
    with monkeypatch.context() as patch:
        patch.delattr(Recording, "read")
        pd.testing.assert_frame_equal(vc.measurements(project, ids), first)
    [cache] = (tmp_path / "cache").rglob("*.npz")
    data = cache.read_bytes()
    for damaged in (b"", data[:5000], data[:5000] + bytes(500) + data[5500:]):
        cache.write_bytes(damaged)
        pd.testing.assert_frame_equal(vc.measurements(project, ids), first)
    assert project.path.read_bytes() == before
    narrow = replace(project.all_segments[ids], band=np.tile([5000.0, 9000], (len(ids), 1)))
    monkeypatch.setattr(project, "all_segments", narrow)
    assert vc.measurements(project, ids)["peak_frequency_hz"].min() >= 5000


def test_the_pitch_of_a_real_bird(shared, tmp_path):
    folder = shared / "data" / "songs" / "bf_bl26lb16"
    path = vc.run(folder, tmp_path / "p", segments=folder / "annotations.csv").path
    with vc.Project.open(path) as project:
        table = pd.read_csv(vc.export(project.labeling("imported"), tmp_path / "a.csv").output)
    pitch = table.groupby("label")["pitch_hz"]
    far = (abs(table["pitch_hz"] / pitch.transform("median") - 1) > 0.3).groupby(table["label"]).sum()
    assert (far <= 0.02 * pitch.count()).all()
    assert pitch.median()["b"] == pytest.approx(4330, rel=0.03)
    assert pitch.count()["b"] > 0.95 * pitch.size()["b"]
