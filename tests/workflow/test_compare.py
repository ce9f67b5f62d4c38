"""Comparing files and projects, consensus, studies and context."""

import datetime
import json
import shutil
import subprocess
import sys
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import napari_vocalclust as vc
from napari_vocalclust.cli.main import main
from napari_vocalclust.project.table import to_table
from napari_vocalclust.workflow.compare import compare
from napari_vocalclust.workflow.consensus import consensus, disagreement, disputed
from napari_vocalclust.workflow.context import context_columns, context_counts, in_order, join_context
from napari_vocalclust.workflow.study import study


def annotate(project, name, letters="abc", mistakes=()):
    """A labeling that deals the segments out in turn, except that `mistakes` get the next one's letter."""
    labeling = project.new_labeling(name)
    ids = labeling.ids()
    labeling.assign(ids, np.array(list(letters))[(ids + np.isin(ids, mistakes)) % len(letters)])
    return labeling


def write(path, text):
    path.write_text(text, "utf-8")
    return str(path)


def test_the_command_compares_tables_without_audio_or_slow_imports(tmp_path):
    a = write(tmp_path / "a.csv", "file,onset_s,offset_s,label\nx.wav,0,1,1\nx.wav,2,3,01\nx.wav,4,5,NA\ny.wav,0,1,1\n")
    b = write(tmp_path / "b.csv", "file,onset_s,offset_s,label\nd/x.wav,4,5,\nd/x.wav,0,1,p\nd/x.wav,2,3,p\n")
    script = "import sys; from napari_vocalclust.cli.main import main; main(); print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", script, "compare", a, b, "--json"], capture_output=True, text=True)
    [pair] = json.loads(done.stdout)["pairs"]
    assert (pair["a"], pair["b"], pair["by"], pair["count"]) == (a, b, "segments", 3)
    assert (pair["ari"], pair["coverage_b"]) == (0, pytest.approx(2 / 3))
    assert np.sum(pair["confusion"]["data"]) == 3
    assert f"Left out 1 recording that only {a} marks" in done.stderr
    assert not {"sklearn", "matplotlib", "torch", "napari"} & set(done.stderr.split())


def test_the_command_says_when_it_uses_bins(tmp_path, capsys):
    a = write(tmp_path / "a.csv", "onset_s,offset_s,label\n0,1,a\n2,3,b\n")
    b = write(tmp_path / "b.csv", "onset_s,offset_s,label\n0,0.5,x\n2,3,y\n")
    assert main(["compare", a, b, "--matrix"]) == 0
    out, err = capsys.readouterr()
    assert "ARI 0.750, NMI 0.750, to reassign 25.0% of 2,000 bins. Segment F1 0.500." in out
    assert "boundaries differ" in err


def test_what_cannot_be_compared_is_an_error(tmp_path, project_path):
    a = write(tmp_path / "a.csv", "file,onset_s,offset_s\nx.wav,0,1\n")
    empty = write(tmp_path / "empty.csv", "file,onset_s,offset_s\n")
    for sources, message in [
        ([project_path], "only one labeling"),
        ([a, project_path], "no recording in common"),
        ([a, empty], "no segments"),
        ([a, f"{project_path}:nobody"], "no labeling 'nobody'"),
    ]:
        with pytest.raises(vc.VocalclustError, match=message):
            compare(*sources)


def test_projects_files_and_single_labelings_mix(project, tmp_path):
    mine = annotate(project, "me: 1")
    mine.reject([0, 1])
    shutil.rmtree(tmp_path / "bird")
    [pair] = compare(project.path).pairs
    assert (pair.a, pair.b, pair.agreement.by, pair.notes) == (
        "auto",
        "me: 1",
        "segments",
        ["Left out 2 rejected segments."],
    )
    assert pair.scores()["ari"] == pytest.approx(
        adjusted_rand_score(project.labeling("auto").labels()[2:], mine.labels())
    )

    to_table(mine).to_csv(tmp_path / "mine.csv", index=False)
    project.save_copy(tmp_path / "copy.vocalclust")
    table = compare(f"{project.path}:me: 1", tmp_path / "mine.csv", f"{tmp_path}/copy.vocalclust:me: 1").table()
    assert table[["ari", "by", "count"]].to_numpy().tolist() == [[1, "segments", len(mine.ids())]] * 3


def test_consensus_leaves_disputes_for_review(project):
    annotate(project, "A").reject([9])
    annotate(project, "B", "xyz", mistakes=[4, 5]).reject([8, 9])
    annotate(project, "C", "123").assign([5], "odd")
    truth = project.labeling("A").labels()
    assert disagreement(project, list("ABC"), np.arange(8)).tolist() == pytest.approx([0, 0, 0, 0, 1 / 3, 2 / 3, 0, 0])
    result = consensus(project, list("ABC"))
    assert result.labels().equals(truth.mask(truth.index == 5, ""))
    assert (result.kind, disputed(result).tolist()) == ("manual", [5])
    result.assign([5], "a")
    assert not len(disputed(result))
    with pytest.raises(vc.VocalclustError, match="at least two"):
        consensus(project, ["A", "A"], "again")


def test_the_consensus_and_context_commands(project_path, tmp_path, capsys):
    with vc.Project.open(project_path) as project:
        annotate(project, "A")
        annotate(project, "B", "xyz", mistakes=[4, 5])
    assert main(["consensus", str(project_path), "A", "B", "--as", "ours"]) == 0
    assert "Added 'ours'. Disputed segments: 2 of" in capsys.readouterr().out
    facts = write(tmp_path / "facts.csv", "file,mood\nsynthetic_01.wav,calm\n")
    assert main(["context", str(project_path), facts, "--count", "mood"]) == 0
    assert capsys.readouterr().out.split()[:3] == ["mood", "(none)", "calm"]
    assert main(["context", str(project_path), "--count", "age"]) == 1
    assert "The project has: mood" in capsys.readouterr().err


def test_a_moved_boundary_still_votes(project):
    annotate(project, "A")
    other = annotate(project, "B", "xyz")
    shorter = project.all_segments[[3]]
    shorter.stop[:] -= 100
    other.replace_segments([3], shorter)
    other.replace_segments([4], project.all_segments[:0])
    assert disputed(consensus(project, ["A", "B"])).tolist() == [4]


def test_a_study_groups_by_kind(project, tmp_path, capsys):
    for name, mistakes in {"A": [], "B": range(10), "C": range(20, 25)}.items():
        annotate(project, name, mistakes=mistakes)
    project.new_labeling("checked", copy_of="auto").assign([0], "new")
    project.new_labeling("blank")
    consensus(project, list("ABC"))
    paths = [project.path, tmp_path / "second.vocalclust"]
    project.save_copy(paths[1])
    result = study(paths)
    assert result.by_kind()["pairs"].to_dict() == {"manual": 6, "semi-automated": 6, "automated": 6}
    labels = {name: project.labeling(name).labels() for name in "ABC"}
    expected = np.mean([adjusted_rand_score(labels[a], labels[b]) for a, b in ("AB", "AC", "BC")])
    assert result.by_kind().loc["manual", "ari"] == pytest.approx(expected)
    assert result.by_group().loc["auto (automated)", "ari_p"] < 0.01
    assert len(result.notes) == 4
    with pytest.raises(vc.VocalclustError, match="No project has a labeling 'D'"):
        study(paths, {"D": "manual"})

    output = ["-o", f"{tmp_path}/study.html", "--assets", f"{tmp_path}/study", "--figure-format", "pdf"]
    assert main(["study", *map(str, paths), "--kind", "C=automated", "--kind", "checked=none", *output]) == 0
    assert pd.read_csv(tmp_path / "study/by-kind.csv")["pairs"].tolist() == [2, 8]
    assert (tmp_path / "study/boxes-by-group.pdf").read_bytes().startswith(b"%PDF")


def test_facts_are_in_one_order_whichever_is_blank():
    expected = ["-1", "9", "55", "100", "", "NA", "adult"]
    assert all(in_order(texts) == expected for texts in permutations(expected))


def test_context_is_joined_by_file_and_counted(project, tmp_path):
    ids = project.labeling().ids()
    assert context_columns(project, ids).shape == (len(ids), 0)
    before = project.labeling().labels()
    facts = "File;age;label\nsynthetic_01.wav;100;x\nsynthetic_02;55;y\nsynthetic_03.wav;55;\nother.wav;1;z\n"
    notes = join_context(project, write(tmp_path / "facts.csv", facts))
    assert [note.split(":")[0] for note in notes] == [
        "3 files with no row in the table",
        "1 file with no recording in the project",
    ]
    assert list(context_columns(project, ids)) == ["age", "recording_label"]
    sizes = np.bincount(project.all_segments.recording)
    counts = context_counts(project.labeling(), "age")
    assert list(counts.sum().items()) == [("55", sizes[1:3].sum()), ("100", sizes[0]), ("", sizes[3:].sum())]
    assert project.labeling().labels().equals(before)

    for text, message in [
        ("file,age\nsynthetic_01.wav,1\nsynthetic_01.wav,2\n", "different rows"),
        ("file,age\nother.wav,1\n", "names none"),
        ("bird,age\nx,1\n", "no column"),
    ]:
        with pytest.raises(vc.VocalclustError, match=message):
            join_context(project, write(tmp_path / "bad.csv", text))
    assert context_counts(project.labeling(), "age").equals(counts)


def test_different_days_are_not_compared(tmp_path):
    def day(name, *files, times="0,1"):
        return write(tmp_path / name, "file,onset_s,offset_s,label\n" + "".join(f"{f},{times},x\n" for f in files))

    for a, b in [
        (day("a.csv", "day1/2.wav"), day("b.csv", "day2/2.wav")),
        (day("c.csv", "pre/2.wav"), day("d.csv", "post/2.wav")),
        (day("day1.csv", "2.wav"), day("all.csv", "day1/1.wav", "day2/2.wav")),
    ]:
        for pair in ((a, b), (b, a)):
            with pytest.raises(vc.VocalclustError, match=r"no recording in common.*tell these apart"):
                compare(*pair)
    [pair] = compare(day("day1.csv", "2.wav"), day("day2.csv", "2.wav", times="0.5,3")).pairs
    assert "known only by name (2.wav)" in pair.notes[0]


def test_a_project_takes_only_its_own_days_rows(project, tmp_path):
    table = to_table(project.labeling()).query("file <= 'synthetic_02.wav'")
    folders = np.where(table["file"] == "synthetic_01.wav", "bird/", "other/")
    table.assign(file=folders + table["file"]).to_csv(tmp_path / "all.csv", index=False)
    for sources in ([project, tmp_path / "all.csv"], [tmp_path / "all.csv", project]):
        assert compare(*sources).pairs[0].agreement.count == (folders == "bird/").sum()
    facts = "file,age\nbird/synthetic_01.wav,50\nother/synthetic_02.wav,60\n"
    assert "other/synthetic_02.wav in " in join_context(project, write(tmp_path / "facts.csv", facts))[-1]
    assert list(context_counts(project.labeling(), "age")) == ["50", ""]


def test_no_labels_give_no_score(tmp_path, capsys):
    a = write(tmp_path / "a.csv", "onset,offset,grp\n0,1,1\n2,3,1\n4,5,2\n6,7,2\n")
    b = write(tmp_path / "b.csv", "onset,offset,grp\n0,1,1\n2,3,2\n4,5,1\n6,7,2\n")
    usual = write(tmp_path / "usual.csv", "onset,offset,label\n0,1,x\n2,3,x\n4,5,y\n6,7,y\n")
    with pytest.raises(vc.VocalclustError, match=r"a\.csv.*--label-column: grp"):
        compare(a, b)
    assert compare(a, b, usual, label_column="grp").table()["ari"].tolist() == pytest.approx([-0.5, 1, -0.5])
    with pytest.raises(vc.VocalclustError, match="no column 'group'"):
        compare(a, usual, label_column="group")
    assert str(compare(a, b, label_column="").pairs[0]) == "Only boundaries can be compared. Segment F1 1.000."
    bare = write(tmp_path / "bare.csv", "onset,offset\n0,1\n2,3\n")
    assert main(["compare", bare, bare, "--json"]) == 0
    [pair] = json.loads(capsys.readouterr().out)["pairs"]
    assert (pair["ari"], pair["segment_f1"]) == (None, 1)


def test_context_comes_from_every_sheet_with_dates_as_dates(project, tmp_path):
    with pd.ExcelWriter(tmp_path / "facts.xlsx") as book:
        for sheet, (number, fact, value) in enumerate(
            [(1, "day", datetime.date(2021, 3, 1)), (2, "day", datetime.datetime(2021, 3, 2, 6, 30)), (1, "age", 55)]
        ):
            facts = pd.DataFrame({"file": [f"synthetic_0{number}.wav"], fact: [value]})
            facts.to_excel(book, sheet_name=str(sheet), index=False)
    join_context(project, tmp_path / "facts.xlsx")
    facts = context_columns(project, project.labeling().ids()).drop_duplicates()
    assert facts.to_numpy().tolist() == [["2021-03-01", "55"], ["2021-03-02 06:30:00", ""], ["", ""]]


def test_context_and_compare_take_an_encoding(project, tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("file,onset,offset,label\nsynthetic_01.wav,0,1,песня\n", "cp1251")
    for read in (lambda: compare(path, path), lambda: join_context(project, path)):
        with pytest.raises(vc.VocalclustError, match=r"line 2: .*--encoding"):
            read()
    assert list(compare(path, path, encoding="cp1251").pairs[0].confusion()) == ["песня"]
    join_context(project, path, encoding="cp1251")
    assert "песня" in context_counts(project.labeling(), "recording_label")
