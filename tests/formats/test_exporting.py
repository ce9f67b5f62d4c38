import csv
import sys
from pathlib import Path

import crowsetta
import numpy as np
import pandas as pd
import pytest
import soundfile
from praatio import textgrid
from scipy.io import loadmat, savemat

import napari_vocalclust as vc
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.formats.reading import locate, read_annotations
from napari_vocalclust.formats.writing import csv_bytes
from napari_vocalclust.project.table import fill_from_table, to_table
from napari_vocalclust.workflow.export import export
from napari_vocalclust.workflow.importing import import_labeling

AWKWARD = ["01", "1", "21", "NA", "Zwitscher-ä", "=1+1", "'=1+1", "<b>x</b>", "../a", "@", "-", "-1", '"q', "a,b;c", ""]
AWKWARD += ['"q"']
OUTPUTS = [
    ("csv", "out.csv"),
    ("raven", "out.txt"),
    ("generic-seq", "out.csv"),
    *((name, "out") for name in ("raven", "audacity", "textgrid", "notmat", "whisperseg", "das")),
]


@pytest.fixture
def labelled(audio, tmp_path):
    """Makes a labeling with these labels in each of two namesakes, one of them ultrasonic."""
    projects = []

    def make(labels, longest=1500, **columns):
        recordings = [audio("day1/é [1].wav", 0.1, 500_000), audio("day2/é [1].wav", 1.2, 44_100)]
        start = 7 + 3001 * np.arange(len(labels))
        lengths = np.random.default_rng(0).integers(1, longest, len(labels))
        segments = Segments.from_bounds(recordings, [np.stack([start, start + lengths], axis=1)] * 2)
        with vc.Project.creating(tmp_path / "p.vocalclust") as project:
            ids = project.add_segments(segments)
            with project.building("me", "manual", ids) as labeling:
                table = pd.DataFrame({"label": labels} | columns)
                fill_from_table(labeling, ids, pd.concat([table, table]))
        projects.append(vc.Project.open(tmp_path / "p.vocalclust"))
        return projects[-1].labeling()

    yield make
    projects.pop().close()


def listing(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("format", "name"), OUTPUTS)
def test_labels_and_samples_come_back_exactly(labelled, tmp_path, format, name):
    labeling = labelled(AWKWARD, longest=5000)
    located = locate(export(labeling, tmp_path / name, format).output, labeling.project.recordings)
    order, original = located.segments.time_order(), labeling.project.all_segments
    assert located.table["label"][order].tolist() == AWKWARD * 2
    for column in ("recording", "start", "stop"):
        np.testing.assert_array_equal(getattr(located.segments, column)[order], getattr(original, column))


@pytest.mark.parametrize(("format", "name"), OUTPUTS[:3])
@pytest.mark.parametrize("files", [[" a.wav", "b.wav"], [" a.wav", "a.wav"], ["a\tb.wav", "c.wav"]])
@pytest.mark.skipif(sys.platform == "win32", reason="Windows allows no tab in a name")
def test_blanks_in_a_file_name_and_a_long_tag_come_back(audio, tmp_path, format, name, files):
    recordings, tag = list(map(audio, files)), "x" * 200_000
    with vc.Project.creating(tmp_path / "p.vocalclust") as project:
        ids = project.add_segments(Segments.from_bounds(recordings, [np.array([[80, 160]])] * 2))
        with project.building("me", "manual", ids) as labeling:
            fill_from_table(labeling, ids, pd.DataFrame({"label": ["p", "q"], "tags": [tag, ""]}))
    with vc.Project.open(tmp_path / "p.vocalclust") as project:
        located = locate(export(project.labeling(), tmp_path / name, format).output, recordings)
    assert (located.segments.recording.tolist(), located.table["label"].tolist()) == ([0, 1], ["p", "q"])
    assert located.table["tags"][0] == ("" if format == "generic-seq" else tag)


def test_a_formula_stays_text_in_a_spreadsheet(labelled, tmp_path):
    labeling = labelled(["=1+1", "@", "-", "-1", "+a", "a\nb"], **{"=x": "@SUM(A1)"})
    with export(labeling, tmp_path / "out.csv").output.open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    assert header[:8] == ["file", "onset_s", "offset_s", "label", "tags", "labelled_by", "confidence", "'=x"]
    assert [row[3] for row in rows[:6]] == ["'=1+1", "@", "-", "-1", "'+a", "a\nb"]
    assert rows[0][7] == "'@SUM(A1)"
    assert set(read_annotations(tmp_path / "out.csv").table["=x"]) == {"@SUM(A1)"}


@pytest.mark.parametrize(("format", "name"), OUTPUTS)
def test_what_a_format_cannot_hold_is_named(labelled, tmp_path, format, name):
    columns = {"tags": "uncertain;far", "low_hz": "1500.5", "high_hz": "4000.0", "Bird": "007"}
    labeling = labelled(["a", "b"], **columns)
    labeling.reject([1])
    result = export(labeling, tmp_path / name, format)
    table, notes = read_annotations(result.output).table, " ".join(result.notes)
    assert len(table) == 3
    assert "1 rejected segment" in notes
    for column, mention in {"tags": "tags", "high_hz": "frequency bounds", "Bird": "Bird"}.items():
        survived = column in table and set(table[column].astype(str)) == {columns[column]}
        assert survived != (mention in notes)


@pytest.mark.parametrize("format", ["raven", "audacity", "textgrid", "notmat", "das", "generic-seq"])
def test_crowsetta_reads_the_same(labelled, tmp_path, format):
    labeling = labelled(["a", "b", "a"])
    path = export(labeling, tmp_path / ("out.csv" if format == "generic-seq" else "out"), format).paths[0]
    seq, exact = crowsetta.formats.seq, {"round_times": False}
    if format == "raven":
        boxes = crowsetta.formats.bbox.Raven.from_file(path).to_bbox()
        onsets, offsets, labels = zip(*((box.onset, box.offset, box.label) for box in boxes), strict=True)
        assert (boxes[0].low_freq, boxes[0].high_freq) == (0, 250_000)
    else:
        das = {"name": "label", "start_seconds": "onset_s", "stop_seconds": "offset_s"}
        sequence = {
            "audacity": lambda: seq.AudSeq.from_file(path).to_seq(**exact),
            "textgrid": lambda: seq.TextGrid.from_file(path).to_seq(tier=0, **exact),
            "notmat": lambda: seq.NotMat.from_file(path).to_seq(**exact),
            "das": lambda: seq.SimpleSeq.from_file(path, columns_map=das).to_seq(**exact),
            "generic-seq": lambda: seq.GenericSeq.from_file(path).to_seq()[0],
        }[format]()
        onsets, offsets, labels = sequence.onsets_s, sequence.offsets_s, sequence.labels
    expected = to_table(labeling)[:3]
    assert list(labels) == ["a", "b", "a"]
    np.testing.assert_allclose([onsets, offsets], [expected["onset_s"], expected["offset_s"]], rtol=0, atol=1e-9)


def test_praatio_reads_overlaps_from_further_tiers(labelled, tmp_path):
    result = export(labelled(AWKWARD[:10], longest=9000), tmp_path / "out", "textgrid")
    tiers = textgrid.openTextgrid(str(result.paths[0]), includeEmptyIntervals=False).tiers
    assert len(tiers) > 1
    assert [entry.label for entry in sorted(entry for tier in tiers for entry in tier.entries)] == AWKWARD[:10]
    assert "further tiers" in result.notes[0]


def test_our_csv_can_be_written_in_pieces(labelled):
    table = to_table(labelled(AWKWARD))
    assert csv_bytes(table[:0]) + csv_bytes(table[:4], False) + csv_bytes(table[4:], False) == csv_bytes(table)


def test_clips_go_into_a_safe_folder_for_each_cluster(labelled, tmp_path):
    labeling = labelled(["../a", "a", "A", "..", "NUL", "", "x" * 300])
    result = export(labeling, tmp_path / "out", "wav")
    assert {path.resolve().parent.parent for path in result.paths} == {(tmp_path / "out").resolve()}
    assert len({path.parent.name.lower() for path in result.paths}) == 7
    for path, (_, wave, rate) in zip(result.paths, labeling.project.all_segments.waves(), strict=True):
        np.testing.assert_array_equal(soundfile.read(path, dtype="float32")[0], wave)
        assert soundfile.info(path).samplerate == rate

    (tmp_path / "out" / "A" / "mine.wav").touch()
    labeling.assign(labeling.ids(), "b")
    with pytest.raises(VocalclustError, match="already exists"):
        export(labeling, tmp_path / "out", "wav")
    again = export(labeling, tmp_path / "out", "wav", overwrite=True)
    assert set(listing(tmp_path / "out")) == {*again.paths, tmp_path / "out" / "A" / "mine.wav"}


def test_arrays_have_a_row_for_each_segment(project, tmp_path):
    labeling = project.labeling()
    labeling.reject([0])
    with np.load(export(labeling, tmp_path / "out.npz").output) as arrays:
        ids = arrays["segment"]
        assert arrays["label"].tolist() == labeling.labels()[ids].tolist()
        np.testing.assert_array_equal(arrays["features"], project.results.features[ids])
        np.testing.assert_array_equal(arrays["embedding"], project.results.points[ids])
    assert sorted(ids) == labeling.ids().tolist()


def test_measurements_are_written_once_and_need_the_audio(project, tmp_path):
    first = pd.read_csv(export(project.labeling(), tmp_path / "first.csv").output)
    np.testing.assert_allclose(first["duration_s"], first["offset_s"] - first["onset_s"], atol=1e-6)
    import_labeling(project, tmp_path / "first.csv", "again")
    assert (
        export(project.labeling("again"), tmp_path / "second.csv").output.read_bytes()
        == (tmp_path / "first.csv").read_bytes()
    )
    project.recordings[0].path.unlink()
    exported = export(project.labeling("auto"), tmp_path / "third.csv")
    assert pd.read_csv(exported.output).equals(first.loc[:, :"high_hz"])
    assert "measurements" in exported.notes[0]


def test_a_recording_that_the_labeling_does_not_cover_gets_no_file(labelled, tmp_path):
    labeling = labelled(["a"])
    labeling.reject([0])
    assert [path.read_text() == "" for path in export(labeling, tmp_path / "both", "audacity").paths] == [True, False]
    with labeling.project.building("one", "manual", np.array([1])) as one:
        pass
    unassigned, uncovered = export(one, tmp_path / "one", "audacity").notes
    assert "1 unassigned segment" in unassigned and "1 recording" in uncovered
    assert export(one, tmp_path / "one.TextGrid").paths == [tmp_path / "one.TextGrid"]
    assert export(labeling, tmp_path / "two.not.mat").output == tmp_path / "two"


def test_nothing_is_overwritten_unless_told(labelled, write, tmp_path):
    labeling = labelled(["a"])
    theirs = [write("audio/day2/é [1].txt", "years of work"), write("theirs.csv", "more")]
    before = listing(tmp_path)
    for output, format in ((tmp_path / "audio", "audacity"), (theirs[1], None)):
        with pytest.raises(VocalclustError, match="already exists"):
            export(labeling, output, format)
    with pytest.raises(VocalclustError, match="is the project"):
        export(labeling, labeling.project.path, "csv", overwrite=True)
    with pytest.raises(VocalclustError, match="--format"):
        export(labeling, tmp_path / "out")
    assert listing(tmp_path) == before
    assert theirs[0] in export(labeling, tmp_path / "audio", "audacity", overwrite=True).paths
    assert read_annotations(theirs[0]).table["label"].tolist() == ["a"]


def test_a_failed_or_cancelled_export_changes_nothing(labelled, write, tmp_path, monkeypatch):
    labeling = labelled(["a"])
    write("out/day1/é [1].txt", "years of work")
    before, rename = listing(tmp_path), Path.rename

    def cancel(step, done, total):
        if done:
            raise KeyboardInterrupt

    def fail_late(source, target):
        if target.parent.name == "day2":
            raise OSError(28, "No space left on device")
        return rename(source, target)

    with pytest.raises(KeyboardInterrupt):
        export(labeling, tmp_path / "new", "audacity", progress=cancel)
    monkeypatch.setattr(Path, "rename", fail_late)
    with pytest.raises(VocalclustError, match="No space left"):
        export(labeling, tmp_path / "out", "audacity", overwrite=True)
    assert listing(tmp_path) == before
    assert not (tmp_path / "new").exists()


FRAGILE = ["1", "01", "2.5", "NA", "None", "True", "noise", "annotation_end", "x_proposals", "(1)", "(a)", ""]


@pytest.mark.parametrize("labels", [FRAGILE[:3], FRAGILE])
def test_das_and_crowsetta_keep_every_label_apart(labelled, tmp_path, labels):
    labeling = labelled(labels)
    das, generic = export(labeling, tmp_path / "out", "das"), export(labeling, tmp_path / "out.csv", "generic-seq")
    names = pd.read_csv(das.paths[0])["name"].tolist()  # as DAS reads them
    assert all(isinstance(name, str) for name in names)
    assert len(set(names) - {"noise", "annotation_end"}) == len(labels)
    assert len(set(crowsetta.formats.seq.GenericSeq.from_file(generic.output).to_seq()[0].labels)) == len(labels)
    for result in (das, generic):
        assert read_annotations(result.output).table["label"].tolist() == labels * 2
        assert "'01' is (01)" in " ".join(result.notes)


def test_raven_gets_no_quotes_that_a_label_lacks(labelled, tmp_path):
    lines = export(labelled(['5" call']), tmp_path / "out.txt").output.read_text("utf-8").splitlines()
    assert lines[1].split("\t")[7] == '5" call'


def test_evsonganaly_gets_a_threshold_on_its_axis_and_may_drop_our_names(project, tmp_path):
    labeling = project.labeling()
    labeling.rename("1", "trill")
    path = export(labeling, tmp_path / "out", "notmat").paths[0]
    variables, wave = loadmat(path), soundfile.read(project.recordings[0].path)[0]
    envelope = np.convolve(wave**2, np.ones(64) / 64, "valid")
    assert envelope.min() < variables["threshold"].item() < envelope.max() / 10
    assert 0 < variables["min_dur"].item() < (variables["offsets"] - variables["onsets"]).min()
    assert variables["min_int"].item() > 0
    before = read_annotations(path).table
    savemat(path, {name: variables[name] for name in ("onsets", "offsets", "labels")})
    assert "trill" in set(before["label"])
    pd.testing.assert_frame_equal(read_annotations(path).table, before)
    labeling.rename("trill", "a")
    export(labeling, tmp_path / "out", "notmat", overwrite=True)
    assert not list((tmp_path / "out").glob("*.names"))
