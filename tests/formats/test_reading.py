import io
import json
import pickle
import subprocess
import sys

import numpy as np
import openpyxl
import pytest
from scipy.io import savemat

from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.formats import cells, text
from napari_vocalclust.formats.names import match_names
from napari_vocalclust.formats.reading import find_annotations, is_annotation, read_annotations

CLEAN = "file,onset_s,offset_s,label\na.wav,0.25,0.5,01\na.wav,1.125,1.5,Zwitscher-ä\nb.wav,0,1,NA\n"
ROWS = [["a.wav", 0.25, 0.5, "01"], ["a.wav", 1.125, 1.5, "Zwitscher-ä"], ["b.wav", 0, 1, "NA"]]
RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)"


def rows(path, **options):
    return read_annotations(path, **options).table[["file", "onset_s", "offset_s", "label"]].to_numpy().tolist()


def grid(*tiers):
    """A TextGrid's short form, from each tier's name and intervals."""
    items = ['"ooTextFile"', '"TextGrid"', 0, 9, "<exists>", len(tiers)]
    for name, intervals in tiers:
        items += ['"IntervalTier"', f'"{name}"', 0, 9, len(intervals)]
        items += [item for start, end, label in intervals for item in (start, end, f'"{label}"')]
    return "\n".join(map(str, items))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "messy",
    [
        CLEAN.replace(",", ";").replace("0.", "0,").replace("1.", "1,"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n"),
        CLEAN.replace(",", " ").replace("\n", "\r"),
        CLEAN.replace(",", " , "),
        'Bird 12: start, middle and end of the "season\n\nsep=,\n' + CLEAN,
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("file,onset_s,offset_s,label", "File Name,ONSET (s),Offset [s],Label"),
        CLEAN.replace("onset_s,offset_s,label", "onset,offset,label\n,s,s,"),
        CLEAN + "Total,1.375,3,\n# checked twice\n",
        CLEAN.replace("b.wav", "file,onset_s,offset_s,label\nb.wav"),
        CLEAN.replace("1.125", "0:01.125").replace("0.25", "2.5e-1"),
    ],
)
def test_a_messy_table_reads_like_the_clean_one(write, messy, encoding):
    assert rows(write("t.CSV", messy, encoding), encoding="cp1252") == ROWS


@pytest.mark.parametrize(
    "table",
    [
        "start,duration,syll\n0.25,0.25,a",
        "onset_ms,offset_ms,Call type\n250,500,a",
        "onset,offset,cluster\nms,ms,\n250,500,a",
        ",name,start_seconds,stop_seconds\n0,b,,0\n1,a,0.25,0.5\n2,pulse,1,1\n3,c,nan,nan",
    ],
)
def test_other_column_names_and_units(write, table):
    assert rows(write("t.csv", table)) == [["", 0.25, 0.5, "a"]]


def test_no_rows_and_no_labels(write):
    assert rows(write("t.csv", "onset_s,offset_s,label\n")) == rows(write("t.txt", "")) == []
    annotations = read_annotations(write("t.csv", "onset_s,offset_s,remark\n1,2,windy"))
    assert annotations.table[["label", "remark"]].to_numpy().tolist() == [["", "windy"]]
    assert "remark" in annotations.notes[0]
    assert rows(annotations.path, label_column="Remark") == [["", 1, 2, "windy"]]
    with pytest.raises(VocalclustError, match=r"no column 'kind'.*remark"):
        read_annotations(annotations.path, "kind")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("Title\nonset,offset\n1,2\n\n3,0.5", r"t\.csv, row 5: .*ends before it starts.*duration"),
        ("onset,offset\n-3,2", "row 2: .*starts before"),
        ("onset,offset\n1,", "row 2: .*blank"),
        ("onset,offset\n1,inf", "row 2: .*not a number"),
        ("onset,offset\n1,2\nsoon,3", "row 3: 'soon' under 'onset'"),
        ("onset,offset,label\n1,2,a\n0,5,1,5,a", "row 3: .*more cells"),
        ("onset,offset,label\n1,2,a\n" + "1," * 20, "row 3: .*more cells"),
        ('onset,offset,label\n1,2,"a\n3,4,b', "row 2: .*quote"),
        ('onset,offset\n999.5,"1,234"\n1.5,2.5', "decimals or thousands"),
        ("onset;offset\n0,5;1,5\n1.234;1.235", "row 3: the point in '1.234' may mark decimals or thousands"),
        ("onset,offset,onset\n1,2,3", "two columns"),
        ("onset_sample,offset_sample\n1,2", "sample numbers"),
        ("a,b\n1,2", "no columns of start and end times"),
        (",,", "no header"),
        ("onset,offset\n1,2\0", "not a text file"),
    ],
)
def test_a_wrong_table_is_refused_with_its_row(write, table, message):
    with pytest.raises(VocalclustError, match=message):
        read_annotations(write("t.csv", table))


def test_a_workbook_is_read_from_the_sheet_with_times(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the season"])
    sheet = book.create_sheet()
    for row in [
        ["Bird 12"],
        [],
        ["File", "Start", "End", "Label"],
        *ROWS,
        ["b.wav", 2, 3, 21],
        ["b.wav", 3, 4, "=1+1"],
    ]:
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    assert rows(tmp_path / "t.xlsx") == [*ROWS, ["b.wav", 2, 3, "21"], ["b.wav", 3, 4, "=1+1"]]


def test_raven_lists_a_selection_once_for_each_view(write):
    lines = [
        f"{RAVEN}\tPeak Amp (U)\tWho sang",
        '1\tWaveform 1\t1\t1\t2\t812\t"tick',
        '1\tSpectrogram 1\t1\t1\t2\t\t"tick',
        '2\tWaveform 1\t1\t3\t4\t90\t5" tock',
    ]
    table = read_annotations(write("t.txt", "\n".join(lines))).table
    assert table[["onset_s", "label", "Peak Amp (U)"]].to_numpy().tolist() == [
        [1, '"tick', "812"],
        [3, '5" tock', "90"],
    ]


def test_raven_times_count_on_across_files(write):
    lines = [
        f"{RAVEN}\tBegin File\tEnd File\tFile Offset (s)",
        "1\tSpectrogram 1\t1\t0.123456789\t1\ta.wav\ta.wav\t0.1235",
        "2\tSpectrogram 1\t1\t9.5\t10.25\ta.wav\tb.wav\t9.5",
        "3\tSpectrogram 1\t1\t10.5\t10.75\tb.wav\tb.wav\t0.5",
    ]
    path = write("t.txt", "\n".join(lines))
    assert rows(path) == [["a.wav", 0.123456789, 1, ""], ["a.wav", 9.5, 10.25, ""], ["b.wav", 0.5, 0.75, ""]]
    assert rows(write("units.txt", "\n".join([lines[0], "\t\t\ts\ts\t\t\ts", *lines[1:]]))) == rows(path)
    with pytest.raises(VocalclustError, match="File Offset"):
        read_annotations(write("t.txt", "\n".join(line.rpartition("\t")[0] for line in lines)))


def test_audacity_mixes_points_frequencies_and_decimal_commas(write):
    track = '0,5\t1,0\t"a b\n\\\t100,5\t-1\n\\\tmore\n2\t2\tpoint\n3\tpoint\n4\t5\t\n6\t7\t01\n'
    annotations = read_annotations(write("t.txt", track))
    assert rows(annotations.path) == [["", 0.5, 1, '"a b'], ["", 4, 5, ""], ["", 6, 7, "01"]]
    np.testing.assert_array_equal(annotations.table[["low_hz", "high_hz"]].iloc[0], [100.5, np.nan])
    assert "2 points" in annotations.notes[0]


def test_textgrid_tiers_and_background(write):
    words = [("5e-05", 1, 'say ""hi""\nitem [2]: 3'), (1, 2, ""), (2, 3, "  ")]
    path = write("t.TextGrid", grid(("blank", [(0, 9, "")]), ("words", words), ("words", [(0, 4, "ä")])), "utf-16")
    assert rows(path) == rows(path, label_column="Words") == [["", 5e-05, 1, 'say "hi"\nitem [2]: 3']]
    assert rows(path, label_column="3") == [["", 0, 4, "ä"]]
    assert "not 3 'words'" in read_annotations(path).notes[0]
    with pytest.raises(VocalclustError, match=r"no tier 'notes'.*blank"):
        read_annotations(path, "notes")
    with pytest.raises(VocalclustError, match="not a whole TextGrid"):
        read_annotations(write("t.TextGrid", grid(("words", words))[:-8]))


def test_notmat_needs_a_label_for_each_segment(tmp_path):
    path = tmp_path / "a.wav.not.mat"
    savemat(path, {"onsets": np.uint8([100, 200]), "offsets": np.uint8([150, 250]), "labels": "a-"})
    assert rows(path) == [["", 0.1, 0.15, "a"], ["", 0.2, 0.25, ""]]
    savemat(path, {"onsets": [100, 200], "offsets": [150, 250], "labels": "a"})
    with pytest.raises(VocalclustError, match="2 offsets and 1 labels"):
        read_annotations(path)
    savemat(buffer := io.BytesIO(), {"onsets": np.arange(50.0), "offsets": np.arange(50.0) + 1})
    path.write_bytes(buffer.getvalue()[:-100])
    with pytest.raises(VocalclustError, match="damaged"):
        read_annotations(path)


def test_whisperseg_json(write):
    assert rows(write("t.json", '{"onset": [1], "offset": [2], "cluster": [7]}')) == [["", 1, 2, "7"]]
    assert rows(write("t.json", '{"onset": [1], "offset": [2]}')) == [["", 1, 2, ""]]
    assert rows(write("t.json", '{"onset": [], "offset": [], "cluster": []}')) == []
    for wrong in ('{"onset": [1], "offset": []}', "[1]", "[" * 100_000, '{"onset": [[1]], "offset": [2]}'):
        with pytest.raises(VocalclustError, match=r"t\.json"):
            read_annotations(write("t.json", wrong))


def test_a_folder_names_each_file_after_its_recording(write, tmp_path):
    write("day1/a.1.Table.2.selections.txt", f"{RAVEN}\tAnnotation\n1\tSpectrogram 1\t1\t1\t2\tx")
    write("day2/a.1.json", json.dumps({"onset": [3], "offset": [4], "cluster": ["y"]}))
    write("day2/a.1.csv", "onset,offset,cluster\n3,4,y")
    write("day2/._a.1.json", "\0\5")
    write("README.txt", "Recorded from start to end\nof 2021.")
    assert rows(tmp_path) == [["day1/a.1", 1, 2, "x"], ["day2/a.1", 3, 4, "y"]]


def test_only_annotations_of_these_recordings_are_found(audio, write):
    recordings = [audio("day1/a.wav"), audio("day2/b.wav")]
    wanted = [write("audio/all.csv", CLEAN), write("audio/day1/a_labels.txt", "0\t1\tx")]
    wanted.append(write("audio/labels/b.txt", ""))
    others = {
        "README.txt": "2021 season\nonset and offset were marked by hand",
        "day1/a.json": '{"gain": 3}',
        "day1/a_definitions.csv": "a,segment",
        "day2/._b.txt": "0\t1\tx",
        "day2/b.xlsx": "not a workbook",
    }
    assert not any(is_annotation(write(f"audio/{name}", content)) for name, content in others.items())
    write("audio/elsewhere.csv", "file,onset,offset\nz.wav,1,2")
    assert find_annotations(recordings) == wanted


def test_two_tables_names_are_lined_up():
    ours = ["day1/a.wav", "day2/a.wav"]
    assert match_names(ours, ["C:\\birds\\day2\\a.flac", "day3/b.wav"])[0].tolist() == [1, -1]
    assert match_names(ours, [""], b_source="labels/day2/a.TextGrid")[0].tolist() == [1]
    assert match_names([""], [""], "alice.txt", "bob.txt")[0].tolist() == [0]
    with pytest.raises(VocalclustError, match="ambiguous"):
        match_names(ours, ["a.wav"])


def test_a_table_of_facts_needs_no_times(write):
    table, _ = cells.read_text_table(write("t.csv", "Season 2\nRecording;Bird\na.wav; 007\n"))
    assert table.to_dict("list") == {"file": ["a.wav"], "Bird": ["007"]}


def test_files_past_the_limits_are_refused(write):
    path = write("t.csv", "onset,offset\n" + "1,2\n" * 2_000_002)
    with pytest.raises(VocalclustError, match="2,000,000 rows"):
        read_annotations(path)
    with path.open("r+b") as file:
        file.truncate(text.MOST_BYTES + 1)
    with pytest.raises(VocalclustError, match="500 MB"):
        read_annotations(path)


def test_reading_a_csv_loads_nothing_heavy(write):
    script = (
        "import sys, napari_vocalclust.formats.registry; assert 'pandas' not in sys.modules;"
        "from napari_vocalclust.formats.reading import read_annotations; read_annotations(sys.argv[1]);"
        "assert not {'scipy', 'openpyxl'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, write("t.csv", CLEAN)]).returncode == 0


@pytest.mark.parametrize(
    ("label", "encoding"), [("песня", "cp1251"), ("žluťák", "cp1250"), ("さえずり", "shift_jis"), ("鸣唱", "gbk")]
)
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "onset,offset,label\r\n1,2,LABEL"),
        ("a.txt", "\n1\t2\tLABEL"),
        ("a.json", '{"onset": [1], "offset": [2],\n"cluster": ["LABEL"]}'),
        ("a.TextGrid", '"ooTextFile" "TextGrid" 0 9 <exists> 1\n"IntervalTier" "t" 0 9 1 1 2 "LABEL"'),
    ],
    ids=["table", "audacity", "json", "textgrid"],
)
def test_text_that_is_not_unicode_needs_its_encoding_named(write, tmp_path, name, content, label, encoding):
    write(name, content.replace("LABEL", label), encoding)
    write("b.txt", "3\t4\tä", "utf-32")
    write("c.txt", "5\t6\tä")
    with pytest.raises(VocalclustError, match=rf"{name}, line 2: .*UTF-8.*--encoding.*cp1252") as raised:
        read_annotations(tmp_path)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)
    assert rows(tmp_path, encoding=encoding) == [["a", 1, 2, label], ["b", 3, 4, "ä"], ["c", 5, 6, "ä"]]


def test_a_wrong_encoding_is_refused(write, audio):
    for name in ("klingon", "hex", ""):
        with pytest.raises(VocalclustError, match="There is no encoding"):
            read_annotations(write("t.csv", CLEAN), encoding=name)
    with pytest.raises(VocalclustError, match=r"line 3: .*ascii"):
        read_annotations(write("t.csv", CLEAN, "cp1252"), encoding="ascii")
    path = write("audio/all.csv", CLEAN.replace("ä", "a"), "utf-16-le")
    assert find_annotations([audio("a.wav")]) == [path]
    assert len(rows(path, encoding="utf-16-le")) == 3


@pytest.mark.parametrize(
    "table",
    [
        'onset,offset,low_hz,high_hz\n0.5,1,500,"8,000"',
        "onset;offset;low_hz;high_hz\n0,5;1;500;8.000",
        "onset;offset;low_hz;high_hz\n0,5;1;500,0;8000,000",
        "0.5\t1\tx\n\\\t500\t8,000",
    ],
)
def test_thousands_of_hertz_are_told_from_decimals(write, table):
    assert read_annotations(write("t.txt", table)).table[["low_hz", "high_hz"]].to_numpy().tolist() == [[500, 8000]]
    with pytest.raises(VocalclustError, match="decimals or thousands"):
        read_annotations(write("t.csv", 'onset,offset,high_hz\n1,2,"8,000"'))


@pytest.mark.parametrize(
    "table",
    [
        'onset,offset,label\n0,1,a\n1,2,"b\n3,4,c\n5,6,d"\n7,8,e',
        'onset;offset;label;note\n0;1;a;\n1;2;";\n3;4;";\n',
        'label,onset,offset\na,0,1\n"b,1,2\nc",3,4',
    ],
)
def test_stray_quotes_swallow_no_rows(write, table):
    with pytest.raises(VocalclustError, match="row 3: a quote opens here and closes in row"):
        read_annotations(write("t.csv", table))
    assert rows(write("t.csv", 'onset,offset,label\n1,2,"a, b\nc, 3, d"')) == [["", 1, 2, "a, b\nc, 3, d"]]


def test_what_is_passed_over_is_named(write, tmp_path):
    write("a.csv", "0,1,early\nonset,offset,label\n1,2,x\nsecond bout\n3,4,y")
    write("a2_annotations.csv", "name,start_seconds,stop_seconds\nunused,,\nx,,2")
    tiers = '"IntervalTier" "t" 0 9 1 1 2 "x" "TextTier" "p" 0 9 1 5 "y"'
    write("a3.TextGrid", '"ooTextFile" "TextGrid" 0 9 <exists> 2 ' + tiers)
    write("b.xls", "old")
    write("c.txt", "Windy.")
    assert read_annotations(tmp_path).notes == [
        "a.csv: passed over 1 row above the header: 1.",
        "a.csv: passed over 1 row of words alone: 4.",
        "a2_annotations.csv: passed over 1 row with no start: 3.",
        "a3.TextGrid: passed over 1 point in time, since a segment has a length.",
        "Passed over b.xls, c.txt: unreadable, or not in a known format.",
    ]


def test_a_corrected_table_is_not_hidden_by_a_stale_copy(write, tmp_path):
    write("a.json", '{"onset": [1], "offset": [2], "cluster": ["stale"]}')
    write("a.csv", "onset,offset,cluster\n1,2,corrected")
    with pytest.raises(VocalclustError, match=r"a\.csv and .*a\.json both annotate a, and they differ"):
        read_annotations(tmp_path)


def test_numbers_under_an_unknown_name_may_be_labels(write):
    annotations = read_annotations(write("t.csv", "onset,offset,duration,grp,snr\n1,2,1,7,3.5\n3,4,1,8,2.5"))
    assert annotations.notes == ["t.csv: no column of labels was recognised. --label-column chooses from grp."]
    assert rows(write("t.csv", "onset,offset\n"), label_column="grp") == []


def test_columns_that_share_a_name_are_all_kept(write):
    path = write("t.csv", "start,end,label,note,note,file,file,file_imported\n1,2,a,b,c,d.wav,e,f")
    table = read_annotations(path).table.iloc[0, 5:]
    assert table.to_dict() == {"note": "b", "note 2": "c", "file 2": "e", "file_imported": "f"}


def test_a_cell_may_be_very_long(write):
    long = "x" * 200_000
    table = read_annotations(write("t.csv", f"{long}\nonset,offset,{long},label\n1,2,a,{long}")).table
    assert table[["label", long]].to_numpy().tolist() == [[long, "a"]]


def test_a_grouped_number_shows_which_mark_is_for_decimals(write):
    table = 'onset,offset\n1.125,1.250\n"1,234.500","1,235.000"'
    assert rows(write("t.csv", table)) == [["", 1.125, 1.25, ""], ["", 1234.5, 1235, ""]]
