import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy.signal import fftconvolve

import napari_vocalclust as vc


def segments(folder, **options):
    with vc.Project.open(vc.run(folder, folder.parent / "p", overwrite=True, **options).path) as project:
        return project.segments(project.labeling("auto").ids())


def sometimes(how, type="c", every=7):
    return lambda name, number: how if name == type and number % every == 3 else None


@pytest.mark.parametrize(("how", "every"), [("faint", 7), ("early", 7), ("early", 4), ("broken", 20)])
def test_the_types_mend_what_the_first_pass_got_wrong(sing, wrong, how, every):
    folder, truth = sing(sometimes(how, every=every))
    assert wrong(segments(folder, second_pass=False), truth) >= 4
    assert wrong(segments(folder), truth) == 0


def test_a_type_that_is_always_faint_is_found(sing, wrong):
    folder, truth = sing(lambda name, number: "faint" * (name == "c"))
    assert wrong(segments(folder, second_pass=False), truth) == 40
    assert wrong(segments(folder), truth) == 0
    assert len(segments(folder, threshold_offset_db=15)) == 120


@pytest.mark.parametrize("seed", range(3))
def test_right_segments_and_sounds_of_no_type_stay_as_they_are(sing, seed):
    folder, _ = sing(sometimes("new", "abc"[seed], 20), seed=seed)
    pd.testing.assert_frame_equal(segments(folder), segments(folder, second_pass=False))


def test_a_long_call_is_not_cut_into_short_ones(shared, tmp_path):
    folder = shared / "data" / "calls" / "zf_GreOra1817"
    first, both = (vc.run(folder, tmp_path / str(again), second_pass=again).segments for again in (False, True))
    assert first == both


def test_given_boundaries_and_the_shortest_gap_hold(sing, tmp_path):
    folder, truth = sing(sometimes("early"))
    truth[truth["label"] != "c"].to_csv(tmp_path / "given.csv", index=False)
    assert len(segments(folder, segments=tmp_path / "given.csv")) == 120
    assert len(segments(folder, shortest_gap_ms=20)) == 160 - 6


def test_an_echo_does_not_run_syllables_together(sing):
    folder, truth = sing()
    room = np.random.default_rng(0).normal(size=6400) * np.exp(-np.arange(6400) / 800)
    for path in folder.iterdir():
        wave, rate = soundfile.read(path)
        soundfile.write(path, wave + 0.7 * fftconvolve(wave, room / np.linalg.norm(room))[: len(wave)], rate)
    found = segments(folder)
    assert len(found) == len(truth)
    assert np.mean(abs(found["onset_s"].to_numpy() - truth["onset_s"]) < 0.01) > 0.97


@pytest.mark.parametrize("audio_away", [False, True])
def test_label_mends_new_recordings_by_the_projects_types(sing, wrong, tmp_path, audio_away):
    folder, _ = sing()
    with vc.Project.open(vc.run(folder, tmp_path / "p").path) as project:
        project.labeling("auto").rename("1", "first")
    if audio_away:
        folder.rename(tmp_path / "elsewhere")
    later, truth = sing(lambda name, number: {"b": "faint", "d": "early"}.get(name), "later", 1, seed=1)
    result = vc.label(later, project.path, tmp_path / "later.csv")
    assert wrong(pd.read_csv(result.path), truth) == 0
    assert any("follow the automatic run" in note for note in result.notes) == audio_away


@pytest.mark.parametrize("name", ["songs/bf_gy6or6", "rooms/zf_G402_echo"])
def test_a_real_bird_has_nearly_all_its_syllables(shared, tmp_path, name):
    folder = shared / "data" / name
    with vc.Project.open(vc.run(folder, tmp_path / "p").path) as project:
        rows = project.segments().merge(pd.read_csv(folder / "annotations.csv").dropna().reset_index(), on="file")
    starts, stops = rows[["onset_s_x", "onset_s_y"]], rows[["offset_s_x", "offset_s_y"]]
    hits = 2 * (stops.min(axis=1) - starts.max(axis=1)) > stops.max(axis=1) - starts.min(axis=1)
    assert rows["index"][hits].nunique() > 0.995 * rows["index"].nunique()
