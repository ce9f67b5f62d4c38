import shutil
import unicodedata
from pathlib import Path

import pytest

from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.formats.reading import find_annotations, locate

RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\n"


def table(*names):
    return "file,onset_s,offset_s\n" + "".join(f"{name},0.5,1\n" for name in names)


def bounds(located):
    segments = located.segments
    return list(zip(segments.recording.tolist(), segments.start.tolist(), segments.stop.tolist(), strict=True))


def test_paths_from_another_computer_match_by_their_longest_tail(audio, write):
    names = ["a.wav", "day1/a.wav", "day2/a.wav", "day2/Mésange [1].WAV", "day2/c.1.flac", "day2/c.1.wav"]
    recordings = [audio(name) for name in names]
    written = [
        "F:\\Birds\\Day2\\a.wav",
        "/Volumes/lab/day1/a.flac",
        "a.wav",
        unicodedata.normalize("NFD", "mésange [1]"),
        "c.1.wav",
        "./c.1.flac",
    ]
    located = locate(write("t.csv", table(*written)), recordings)
    assert located.segments.recording.tolist() == [2, 1, 0, 3, 5, 4]
    assert located.segments.recordings is recordings


def test_a_name_in_two_day_folders_is_ambiguous(audio, write):
    recordings = [audio("day1/a.wav"), audio("day2/a.wav")]
    with pytest.raises(VocalclustError, match=r"ambiguous.*day1/a\.wav, day2/a\.wav"):
        locate(write("t.csv", table("a.wav")), recordings)
    assert locate(write("audio/day2/t.csv", table("a.wav")), recordings).covered == [1]


def test_another_days_rows_do_not_land_in_a_namesake(audio, write):
    path = write("t.csv", table("day1/a.wav", "day2/a.wav", "day2/a.wav"))
    located = locate(path, [audio("day1/a.wav")])
    assert len(located.segments) == 1
    assert located.notes == ["Passed over 2 rows for recordings that were not given: day2/a.wav."]
    with pytest.raises(VocalclustError, match="ambiguous"):
        locate(path, [audio("copy/a.wav")])


def test_rows_for_unreadable_audio_are_passed_over(audio, write, tmp_path):
    recordings, skipped = [audio("a.wav")], [tmp_path / "audio" / "b.wav"]
    located = locate(write("t.csv", table("b.wav", "a.wav")), recordings, skipped)
    assert bounds(located) == [(0, 4000, 8000)]
    assert located.notes == ["Passed over 1 row for recordings that could not be read: b.wav."]
    for path in (write("t.csv", table("z.wav")), write("b.txt", "0\t1\tx")):
        with pytest.raises(VocalclustError, match="does not match the recordings"):
            locate(path, recordings, skipped)


def test_a_row_without_a_recording_is_refused(audio, write):
    with pytest.raises(VocalclustError, match="row 3: it names no recording"):
        locate(write("t.csv", table("a.wav", "")), [audio("a.wav")])


def test_one_file_and_one_recording_pair_whatever_their_names(audio, write):
    path = write("Label Track.txt", "0.5\t1\tx")
    assert bounds(locate(path, [audio("a.wav")])) == [(0, 4000, 8000)]
    with pytest.raises(VocalclustError, match="does not match"):
        locate(path, [audio("a.wav"), audio("b.wav")])


def test_a_folder_pairs_by_name_and_knows_silence_from_absence(audio, write, tmp_path):
    recordings = [audio(name) for name in ("a.wav", "b.wav", "c.wav", "sub/a.wav", "d_label.wav")]
    write("labels/a.txt", "0\t1\tx")
    write("labels/b.wav.csv", "onset_s,offset_s,label")
    write("labels/c.txt", "Windy.")
    write("labels/sub/a_annotations.csv", "name,start_seconds,stop_seconds,who\ny,1,2,me")
    write("labels/d_label.txt", "0\t2\tz")
    located = locate(tmp_path / "labels", recordings)
    assert bounds(located) == [(0, 0, 8000), (4, 0, 16000), (3, 8000, 16000)]
    assert located.table[["label", "who"]].to_numpy().tolist() == [["x", ""], ["z", ""], ["y", "me"]]
    assert located.covered == [0, 1, 3, 4]
    assert "c.txt" in located.notes[0]


def test_two_files_for_one_recording(audio, write, tmp_path):
    recordings = [audio("a.wav")]
    write("raven/a.Table.1.selections.txt", RAVEN + "1\tSpectrogram 1\t1\t0\t1")
    write("raven/a.Table.2.selections.txt", RAVEN + "1\tSpectrogram 1\t1\t1\t2")
    assert len(locate(tmp_path / "raven", recordings).segments) == 2
    write("copies/a.txt", "0.5\t1\t")
    write("copies/all.csv", table("a.wav"))
    assert len(locate(tmp_path / "copies", recordings).segments) == 1
    write("copies/a.txt", "0.5\t1\tcorrected")
    with pytest.raises(VocalclustError, match=r"both annotate a\.wav, and they differ"):
        locate(tmp_path / "copies", recordings)


def test_only_the_analysed_channel_of_a_raven_table_is_used(audio, write):
    lines = "1\tSpectrogram 1\t1\t0\t1\n1\tSpectrogram 1\t2\t0\t1\n2\tSpectrogram 1\t2\t1\t2"
    located = locate(write("t.txt", RAVEN + lines), [audio("a.wav", channels=2)])
    assert bounds(located) == [(0, 0, 8000)]
    assert "passed over 2 selections marked on channel 2" in located.notes[0]


def test_an_overshoot_of_10_ms_is_clipped(audio, write):
    located = locate(write("t.csv", "onset,offset\n-0.004,0.00001\n1,2.01"), [audio("a.wav")])
    assert bounds(located) == [(0, 0, 1), (0, 8000, 16000)]


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        ("2,2.011", "another"),
        ("0,1500", "milliseconds"),
        ("500,1500", "milliseconds"),
        ("4000,12000", "sample numbers"),
    ],
)
def test_times_past_the_end_are_refused_with_their_cause(audio, write, times, cause):
    with pytest.raises(VocalclustError, match=rf"t\.csv, row 2: .*past the end of a\.wav.*{cause}"):
        locate(write("t.csv", f"onset,offset\n{times}"), [audio("a.wav")])


def test_sample_numbers_use_each_recordings_own_rate(audio, write):
    path = write("t.csv", "label,onset_sample,offset_sample,notated_path\nx,100,4000,a.wav\nx,100,4000,b.wav")
    located = locate(path, [audio("a.wav"), audio("b.wav", rate=16000)])
    assert bounds(located) == [(0, 100, 4000), (1, 100, 4000)]
    assert located.table["offset_s"].tolist() == [0.5, 0.25]


@pytest.mark.parametrize(
    ("ours", "names"),
    [
        ("day1", ["day1/1.wav", "day2/2.wav"]),
        ("monday", ["F:\\birds\\monday\\1.wav", "F:\\birds\\tuesday\\2.wav"]),
        ("monday/wav", ["monday/wav/1.wav", "tuesday/wav/2.wav"]),
        ("monday", ["monday/1.wav", "2.wav"]),
        ("2021-03-01", ["1.wav", "2021-03-02/2.wav"]),
        ("bird1/day1", ["1.wav", "bird2/day1/2.wav"]),
    ],
)
def test_a_folder_that_contradicts_is_no_match(audio, write, ours, names):
    located = locate(write("all.csv", table(*names)), [audio(f"{ours}/1.wav"), audio(f"{ours}/2.wav")])
    assert (bounds(located), located.covered) == ([(0, 4000, 8000)], [0])
    assert f"{names[1]} in " in located.notes[1]
    assert str(located.segments.recordings[1].path) in located.notes[1]


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("2.csv", table("day2/2.wav")),
        ("day2.csv", table("2.wav")),
        ("results/day2/out.csv", table("2.wav")),
        ("results/day2_labels/2.txt", "0\t1\tx"),
        ("results/day2/labels/2.txt", "0\t1\tx"),
    ],
)
def test_another_days_file_is_refused(audio, write, tmp_path, path, content):
    file = write(path, content)
    with pytest.raises(VocalclustError, match=r"does not match.*day2.* is not .*day1.2\.wav"):
        locate(file.parent if "/" in path else file, [audio("day1/2.wav")])


def test_recordings_and_label_folders_tell_days_apart(audio, write, tmp_path):
    recordings = [audio("monday/1.wav"), audio("monday/2.wav")]
    write("labels/monday/1.txt", "0\t1\tx")
    write("labels/tuesday/2.txt", "0\t1\tx")
    assert locate(tmp_path / "labels", recordings).covered == [0]
    audio("friday/2.wav", seconds=3)
    for path in (write("t.csv", table("friday/2.wav")), write("audio/friday/t.csv", table("2.wav"))):
        with pytest.raises(VocalclustError, match="does not match"):
            locate(path, recordings)


def test_moved_renamed_and_flat_copies_still_match(audio, write, tmp_path):
    originals = [audio("day1/a.wav"), audio("day2/b.wav")]
    path = write("t.csv", table("F:\\birds\\day1\\a.wav", "F:\\birds\\day2\\b.wav"))
    assert (locate(path, originals).covered, locate(path, originals).notes) == ([0, 1], [])
    (flat := tmp_path / "audio" / "flat").mkdir()
    copies = [Recording.open(Path(shutil.copy(recording.path, flat))) for recording in originals]
    located = locate(path, copies)
    assert located.covered == [0, 1]
    assert "F:\\birds\\day1 for " in located.notes[0]
    write("day3/marks/c.txt", "0\t1\tx")
    assert locate(tmp_path / "day3", [audio("day3/wav/c.wav"), *originals]).covered == [0]


@pytest.mark.parametrize("content", ["0.5\t1\tx", table("a.wav")], ids=["no name", "bare name"])
@pytest.mark.parametrize(
    ("folder", "noted"),
    [
        ("labels/post", True),
        ("post/labels", True),
        ("post_labels", True),
        ("labels", False),
        ("labels/pre", False),
        ("ann/pre_labels", False),
        ("audio/pre", False),
        ("audio/pre/checked", False),
    ],
)
def test_files_from_a_folder_of_another_name_get_the_note_that_a_table_gets(audio, write, folder, noted, content):
    recordings, path = [audio("pre/a.wav"), audio("pre/b.wav")], write(f"{folder}/a.txt", content)
    [note] = locate(write("all.csv", table("post/a.wav")), recordings).notes
    located = locate(path.parent, recordings)
    assert bounds(located) == [(0, 4000, 8000)]
    assert located.notes == [note.replace("folder post for", f"folder {path.parent} for")] * noted


def test_a_detection_that_overhangs_the_end_is_clipped_with_a_note(audio, write):
    lines = ["\tBegin File\tEnd File\tFile Offset (s)", "1\tS\t1\t1.5\t2.25\ta.wav\tb.wav\t1.5"]
    seam = write("all.txt", RAVEN.strip() + "\n".join([*lines, "2\tS\t1\t2\t5\tb.wav\tb.wav\t0"]))
    located = locate(seam, [audio("a.wav"), audio("b.wav", 0.5)])
    assert bounds(located) == [(0, 12000, 16000), (1, 0, 4000)]
    assert located.table["offset_s"].tolist() == [2, 0.5]
    assert located.notes == ["all.txt: clipped 2 rows at the end of the recording: 2, 3."]


@pytest.mark.parametrize(
    "name",
    [
        "m1_dat.csv",
        "m1.Ann.selections.txt",
        "m1.calls.Table.1.selections.txt",
        "m1 2024-03-05  1_14 PM_Stats.csv",
        "m1 Mar-05-2024 01_14 PM.csv",
        "M1-checked (2).csv",
        "m1.wav_detections.csv",
        "m1Final.csv",
    ],
)
def test_a_file_pairs_with_the_recording_whose_name_it_begins_with(audio, write, name):
    recordings = [audio(name) for name in ("m.wav", "m1.wav", "m10.wav", "m1_b.wav")]
    path = write(f"audio/{name}", "start,end\n0.5,1")
    longer = write("audio/m1_b_by Ann.csv", "start,end\n1,2")
    assert sorted(bounds(locate(path.parent, recordings))) == [(1, 4000, 8000), (3, 8000, 16000)]
    assert set(find_annotations(recordings)) == {path, longer}


@pytest.mark.parametrize("name", ["m12_dat.csv", "m1_2.csv", "m1_2_dat.csv", "m1_3.wav.csv", "songs.csv", "song2.csv"])
def test_another_recordings_file_does_not_pair_by_its_beginning(audio, write, name):
    recordings = [audio("m1.wav"), audio("song.wav")]
    audio("m1_2.wav")
    with pytest.raises(VocalclustError, match="does not match"):
        locate(write(f"labels/{name}", "start,end\n0.5,1"), recordings)


def test_the_whole_name_comes_before_its_beginning(audio, write):
    write("labels/a_old.csv", "start,end\n0,1")
    located = locate(write("labels/a.csv", "start,end\n1,2").parent, [audio("a.wav")])
    assert bounds(located) == [(0, 8000, 16000)]
    assert "a_old.csv: passed over" in located.notes[0]


@pytest.mark.parametrize("hints", [{"label_column": "Species"}, {"columns": "start=t0,end=t1,label=Species"}])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("b.Table.1.selections.txt", RAVEN),
        ("a.Table.2.selections.txt", RAVEN),
        ("a_dat.csv", "#,start,end\n"),
        ("a.txt", ""),
        ("b.csv", ""),
        ("b.csv", "onset_sample,offset_sample\n"),
        ("b.txt", "# Onsets/offsets for b.wav\n"),
        ("b.json", '{"onset": [], "offset": []}'),
        ("b.TextGrid", '"ooTextFile" "TextGrid" 0 2 <exists> 1 "IntervalTier" "t" 0 2 1 0 2 ""'),
        ("c.csv", "start,end\n"),
    ],
)
def test_a_table_with_no_rows_never_stops_a_folder(audio, write, hints, name, content):
    recordings = [audio(name) for name in ("a.wav", "b.wav", "x/c.wav", "y/c.wav")]
    full, empty = write("t/a.csv", "t0,t1,start,end,Species\n0.5,1,0.5,1,wren"), write(f"t/{name}", content)
    for source in (full.parent, [empty, full]):
        located = locate(source, recordings, **hints)
        assert (bounds(located), located.table["label"].tolist()) == ([(0, 4000, 8000)], ["wren"])
