import numpy as np
import pandas as pd
import pytest

import napari_vocalclust as vc
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.project.table import to_table
from napari_vocalclust.workflow.export import export
from napari_vocalclust.workflow.importing import import_labeling


def test_our_csv_comes_back_whole(project, tmp_path):
    auto = project.labeling()
    auto.assign([0, 1, 2], ["01", "1", "=1+1"])
    auto.tag([1], "far; faint")
    result = import_labeling(project, export(auto, tmp_path / "out.csv").output)
    assert (result.names, result.notes) == (["imported"], [])
    pd.testing.assert_frame_equal(to_table(project.labeling("imported")), to_table(auto))
    with pytest.raises(VocalclustError, match="already"):
        import_labeling(project, tmp_path / "out.csv", "imported")


def test_the_imported_labeling_is_the_file(project, tmp_path):
    table = project.segments()
    rows = table.loc[[0, 1, 2, 2]].assign(label=["exact", "shifted", "joined", "missed"])
    times = rows[["onset_s", "offset_s"]].to_numpy(copy=True)
    times[1] += 0.004
    times[2, 1] = table["offset_s"][4]
    times[3] = 0.01, 0.03
    rows[["onset_s", "offset_s"]] = times
    rows.to_csv(tmp_path / "theirs.csv", index=False)
    before = project.labeling().labels()

    import_labeling(project, tmp_path / "theirs.csv", "theirs")
    imported, rows = to_table(project.labeling("theirs")), rows.sort_values("onset_s")
    assert imported["label"].tolist() == rows["label"].tolist()
    np.testing.assert_allclose(imported[["onset_s", "offset_s"]], rows[["onset_s", "offset_s"]], atol=1e-9)
    assert np.isfinite(project.results.points[imported.index]).all()
    pd.testing.assert_series_equal(project.labeling("auto").labels(), before)


def test_importing_needs_no_audio(project, write):
    project.recordings[0].path.unlink()
    result = import_labeling(project, write("t.csv", "file,onset_s,offset_s,label\nsynthetic_01.wav,0.01,0.03,a"))
    assert project.labeling("imported").labels().tolist() == ["a"]
    assert "missing" in result.notes[-1]


def test_a_stretch_marked_twice_keeps_both_labels(project, tmp_path):
    project.segments().loc[[5, 5]].assign(label=["male", "female"]).to_csv(tmp_path / "t.csv", index=False)
    import_labeling(project, tmp_path / "t.csv")
    assert set(project.labeling("imported").labels()) == {"male", "female"}


def test_a_colleagues_labeling_arrives_whole(project, tmp_path):
    project.save_copy(tmp_path / "ana.vocalclust")
    drawn = [Segments(project.recordings, np.array([1]), np.array([start]), np.array([900])) for start in (100, 200)]
    project.new_labeling("me").replace_segments([], drawn[0])  # so that the copies number their segments differently
    with vc.Project.open(tmp_path / "ana.vocalclust") as copy:
        hers = copy.new_labeling("me", copy_of="auto")
        hers.assign(hers.replace_segments([3], drawn[1]), "../a")
        hers.recolor("../a", "#123456")
        hers.tag([4], "far")
        hers.reject([5])
        hers.mark_checked(2)
        expected, clusters, seconds = to_table(hers), hers.clusters, hers.working_seconds

    result = import_labeling(project, tmp_path / "ana.vocalclust")
    assert (result.names, result.notes) == (["me (ana)"], ["'auto' is here already."])
    new = project.labeling("me (ana)")
    pd.testing.assert_frame_equal(to_table(new).reset_index(drop=True), expected.reset_index(drop=True))
    assert (new.clusters, new.checked_recordings(), new.working_seconds) == (clusters, [2], seconds)
    assert new.are_rejected(5)
    assert import_labeling(project, tmp_path / "ana.vocalclust").names == []
    assert import_labeling(project, tmp_path / "ana.vocalclust", "start", labeling="auto").names == ["start"]


def test_a_project_of_other_recordings_is_refused(project, audio, tmp_path):
    with vc.Project.creating(tmp_path / "other.vocalclust") as other:
        other.add_segments(Segments.from_bounds([audio("a.wav")], [np.array([[0, 9]])]))
    with pytest.raises(VocalclustError, match="shares no recording"):
        import_labeling(project, tmp_path / "other.vocalclust")
    assert project.labeling_names == ["auto"]


def test_a_table_with_no_rows_labels_nothing(project, write):
    result = import_labeling(project, write("t.csv", "onset_s,offset_s,label"))
    assert "no segments" in result.notes[0]
    assert project.labeling("imported").labels().empty


def test_a_label_corrected_in_an_export_is_a_persons(project, tmp_path):
    table = pd.read_csv(export(project.labeling(), tmp_path / "out.csv", measure=False).output, dtype=str)
    rows = table.index[table["label"] == "1"][:3]
    table.loc[rows, "label"] = "2"
    table.replace({"label": {"3": "trill"}}).to_csv(tmp_path / "edited.csv", index=False)
    table.drop(columns="confidence").to_csv(tmp_path / "plain.csv", index=False)
    for name in ("edited", "plain"):
        import_labeling(project, tmp_path / f"{name}.csv", name)
    assert to_table(project.labeling("edited")).query("labelled_by == 'person'").index.tolist() == rows.tolist()
    assert project.labeling("plain").kind == "automated"


def test_a_colleagues_names_and_tags_count_as_work(project_path, tmp_path):
    with vc.Project.open(project_path) as project:
        project.save_copy(tmp_path / "ben.vocalclust")
        with vc.Project.open(tmp_path / "ben.vocalclust") as his:
            his.labeling().rename("1", "trill")
        import_labeling(project, tmp_path / "ben.vocalclust")
    assert "before overwrite" in vc.run(tmp_path / "bird", project_path, overwrite=True).notes[0]
