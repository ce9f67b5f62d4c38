import shutil

import numpy as np
import pytest
import soundfile

import napari_vocalclust as vc
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.project.state import ACCEPTED
from napari_vocalclust.workflow.extend import add_recordings


@pytest.fixture
def groups(tmp_path):
    def make(recordings, context=None):
        with vc.Project.creating(tmp_path / "p.vocalclust") as project:
            project.add_segments(Segments.from_bounds(recordings, [np.array([[0, 100]])] * len(recordings)))
            with project.building("me", "manual", np.arange(len(recordings))) as labeling:
                pass
            if context:
                vc.join_context(project, context)
            return {name: ids.tolist() for name, ids in vc.scopes(labeling).items()}

    return make


@pytest.mark.parametrize(
    ("names", "days"),
    [
        (["b_2023-03-12_a", "b_2023-03-12_b", "b_2023-03-13"], ["2023-03-12", "2023-03-13"]),
        (["20230312_101500", "20230312111500", "20230401_101500"], ["2023-03-12", "2023-04-01"]),
        (
            ["l_0310_2018_04_24_12_45", "l_0349_2018_04_24_17_07", "l_0400_2018_04_25_07_00"],
            ["2018-04-24", "2018-04-25"],
        ),
        (["g_230312_0808.138", "g_230312_0809.141", "g_240312_0700.2"], ["230312", "240312"]),
        (["G_43362.2334_9_19_6", "G_43362.2335_9_19_7", "G_43363.11_9_20_6"], ["2018-09-19", "2018-09-20"]),
        (["b_000001", "b_000002", "b_000003"], []),
        (["a_2023-03-12", "b_2023-03-12", "c_2023-03-12"], []),
        (["a_2023-13-45", "b_2023-13-45", "c"], []),
    ],
)
def test_days_from_names(audio, groups, names, days):
    found = groups([audio(f"{name}.wav") for name in names])
    assert found == {f"day {day}": ids for day, ids in zip(days, [[0, 1], [2]], strict=False)}


def test_days_from_metadata(tmp_path, groups):
    for number, day in enumerate([12, 12, 13]):
        with soundfile.SoundFile(tmp_path / f"{number}.wav", "w", 8000, 1) as file:
            file.date = f"2023-03-{day}T08:00:00"
            file.write(np.random.default_rng(number).normal(0, 0.01, 8000))
    found = groups([Recording.open(tmp_path / f"{number}.wav") for number in range(3)])
    assert found == {"day 2023-03-12": [0, 1], "day 2023-03-13": [2]}


def test_folders_and_context(audio, groups, write):
    recordings = [audio(name) for name in ("pre/a.wav", "pre/b.wav", "post/c.wav", "post/d.wav")]
    table = write("facts.csv", "file,age,bird,take\na.wav,100,x,1\nb.wav,90,x,2\nc.wav,90,x,3\nd.wav,,x,4\n")
    expected = {"folder post": [2, 3], "folder pre": [0, 1], "age: 90": [1, 2], "age: 100": [0]}
    assert list(groups(recordings, table).items()) == list(expected.items())


def test_a_new_day_leaves_earlier_work_proofread(bird, tmp_path):
    files = sorted(shutil.copytree(bird, tmp_path / "bird").glob("*.wav"))
    path = vc.run(files[:4], tmp_path / "p").path
    with vc.Project.open(path) as project:
        auto = project.labeling()
        earlier, (first, second, *rest) = auto.ids(), (cluster.name for cluster in auto.clusters.values())
        for name in (first, second, *rest):
            auto.mark_proofread(name)
        audit = vc.Audit(auto)
        audit.next_stretch(), audit.confirm()
        assert vc.scopes(auto) == auto.proofread_except() == {}
        add_recordings(path, "auto", files[4:5]).store(project)
        assert vc.scopes(auto)["new"].tolist() == [4]
        add_recordings(path, "auto", files).store(project)
        assert vc.scopes(auto)["new"].tolist() == [5]
        auto.undo()
    with vc.Project.open(path) as project:
        auto = project.labeling()
        assert vc.scopes(auto)["new"].tolist() == [4]
        assert (auto.decided_by(earlier) == ACCEPTED).all()
        left = auto.proofread_except()
        assert sorted(np.concatenate(list(left.values()))) == np.setdiff1d(auto.ids(), earlier).tolist()
        assert not auto.clusters[auto.cluster_id(first)].proofread
        auto.accept(left[first])
        auto.mark_proofread(second, False)
        assert auto.clusters[auto.cluster_id(first)].proofread
        assert set(auto.proofread_except()) == set(left) - {first, second}
        old = vc.Audit(auto, range(4)).result()
        assert (old.stretches, old.is_stale, vc.Audit(auto).result().stretches) == (1, False, 0)
