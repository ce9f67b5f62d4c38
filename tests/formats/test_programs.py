"""Each program's layout, with the same two calls in it, and tables that no program is known to write."""

import numpy as np
import pandas as pd
import pytest

import napari_vocalclust as vc
from napari_vocalclust.cli.main import main
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.formats.reading import find_annotations, locate, read_annotations
from napari_vocalclust.project.table import to_table

TIMES, BAND, NO_BAND = [[0.25, 0.5], [1.125, 1.5]], [[1500, 3000], [2000, 3500]], [[np.nan] * 2] * 2
WORDS, NUMBERS, NONE = ["flat", "trill"], ["7", "3"], ["", ""]
RAVEN = "Selection|View|Channel|Begin Time (s)|End Time (s)|Low Freq (Hz)|High Freq (Hz)"
SQUEAK = "File,ID,Label,Accepted,Score,Begin Time (s),End Time (s),Call Length (s),Low Freq (kHz),High Freq (kHz)"
DETECTIONS = "C:\\Detections\\m1 2024-03-05  1_14 PM.mat"

# The file's name, its lines with | for a tab, and the labels and the band that it gives.
LAYOUTS = {
    "DeepSqueak": (
        "Merged.csv",
        [SQUEAK, f"{DETECTIONS},1,flat,1,0.9,0.25,0.5,0.25,1.5,3", f"{DETECTIONS},3,trill,1,0.8,1.125,1.5,0.375,2,3.5"],
        WORDS,
        BAND,
    ),
    "USVSEG": (
        "m1_dat.csv",
        ["#,start,end,duration,maxfreq,maxamp", "1,0.2500,0.5000,250.0,72.000,-18", "2,1.1250,1.5000,375.0,72.000,-18"],
        NONE,
        NO_BAND,
    ),
    "MUPET": (
        "CSV/m1.csv",
        [
            "Syllable number,Syllable start time (sec),Syllable end time (sec),inter-syllable interval (sec),"
            "syllable duration (msec),starting frequency (kHz),minimum frequency (kHz),maximum frequency (kHz)",
            "1,0.2500,0.5000,0.625,250.00,2.00,1.50,3.00",
            "2,1.1250,1.5000,_,375.00,2.00,2.00,3.50",
        ],
        NONE,
        BAND,
    ),
    "MUPET repertoire": (
        "set_N40_syllable_sequence.csv",
        [
            "dataset,repertoire file,syllable number,syllable start time (sec),syllable end time (sec),"
            "repertoire unit (RU) number",
            "set,m1,1,0.2500,0.5000,7",
            "set,m1,2,1.1250,1.5000,3",
        ],
        NUMBERS,
        NO_BAND,
    ),
    "UltraVox": (
        "m1 calls.txt",
        [
            "Call;Call Name;Duration (ms);Start Time (s);Stop Time (s);Freq at Max Amp (Hz);Mean Amplitude",
            "1;flat;250,0;0,250;0,500;2000;80,1",
            "2;trill;375,0;1,125;1,500;2500;75,2",
        ],
        WORDS,
        NO_BAND,
    ),
    "Avisoft": (
        "m1.txt",
        [
            "#|label|duration|start time|end time|peak freq(max)|peak freq(minentire)|peak freq(maxentire)|",
            "1|flat|0.25|0.25|0.5|2000|1500|3000|",
            "2|trill|0.375|1.125|1.5|2500|2000|3500|",
        ],
        WORDS,
        BAND,
    ),
    "Kaleidoscope": (
        "cluster.csv",
        [
            "INDIR,FOLDER,IN FILE,CHANNEL,OFFSET,DURATION,Fmin,Fmean,Fmax,TIME,TOP1MATCH*,TOP1DIST,MANUAL ID",
            "D:\\x,audio,m1.wav,0,0.25,0.25,1500,2000,3000,21:00:00,flat,0.2,",
            "D:\\x,audio,m1.wav,0,1.125,0.375,2000,2500,3500,21:00:01,flat,0.3,trill",
        ],
        WORDS,
        BAND,
    ),
    "batdetect2": (
        "m1.wav.csv",
        [
            "id,det_prob,start_time,end_time,high_freq,low_freq,class,class_prob",
            "0,0.7,0.25,0.5,3000,1500,flat,0.6",
            "1,0.6,1.125,1.5,3500,2000,trill,0.5",
        ],
        WORDS,
        BAND,
    ),
    "BirdNET": (
        "m1.BirdNET.results.csv",
        [
            "Start (s),End (s),Scientific name,Common name,Confidence,File",
            "0.25,0.5,Avis una,flat,0.9,audio/m1.wav",
            "1.125,1.5,Avis altera,trill,0.8,audio/m1.wav",
        ],
        WORDS,
        NO_BAND,
    ),
    "BirdNET for Raven": (
        "BirdNET_SelectionTable.txt",
        [
            f"{RAVEN}|Common Name|Species Code|Confidence|Begin Path|File Offset (s)",
            "1|Spectrogram 1|1|0|3|0|15000|nocall|nocall|1.0|audio/m10.wav|0",
            "2|Spectrogram 1|1|2.25|2.5|1500|3000|flat|fl|0.9|audio/m1.wav|0.25",
            "3|Spectrogram 1|1|3.125|3.5|2000|3500|trill|tr|0.8|audio/m1.wav|1.125",
        ],
        WORDS,
        BAND,
    ),
    "BirdNET for Audacity": ("m1.BirdNET.results.txt", ["0.25|0.5|flat|0.91", "1.125|1.5|trill|0.8"], WORDS, NO_BAND),
    "Raven with numbers": (
        "m1.Ann.selections.txt",
        [
            f"{RAVEN}|Score|No.|Motif",
            "1|Spectrogram 1|1|0.25|0.5|1500|3000|1|1|7",
            "2|Spectrogram 1|1|1.125|1.5|2000|3500|0|2|3",
        ],
        NUMBERS,
        BAND,
    ),
    "warbleR": (
        "selections.csv",
        [
            '"","sound.files","channel","selec","start","end","bottom.freq","top.freq"',
            '"1","m1.wav",1,1,0.25,0.5,1.5,3',
            '"2","m1.wav",1,2,1.125,1.5,2,3.5',
        ],
        NONE,
        BAND,
    ),
    "warbleR by write.table": (
        "selections.txt",
        ['"sound.files" "selec" "start" "end"', '"1" "m1.wav" 1 0.25 0.5', '"2" "m1.wav" 2 1.125 1.5'],
        NONE,
        NO_BAND,
    ),
    "AVA": ("m1.txt", ["# Onsets/offsets for /data/m1.wav", "0.25000 0.50000", "1.12500 1.50000"], NONE, NO_BAND),
    "NumPy": ("m1.txt", ["# onset offset", "2.5e-01 5.0e-01", "1.125e+00 1.5e+00"], NONE, NO_BAND),
    "Koe": (
        "koe.csv",
        [
            '"id","start_time_ms","end_time_ms","duration","song","label_family","label_subfamily","label"',
            '"81","250","500","250","m1","flat","",""',
            '"82","1125","1500","375","m1","flat","","trill"',
        ],
        WORDS,
        NO_BAND,
    ),
    "Sonic Visualiser regions": (
        "m1.csv",
        ["0.250000000,0,0.250000000", "1.125000000,1,0.375000000,trill"],
        ["", "trill"],
        NO_BAND,
    ),
    "Sonic Visualiser with tabs": (
        "m1.txt",
        ["0.250000000|1|0.250000000|flat", "1.125000000|2|0.375000000|trill"],
        WORDS,
        NO_BAND,
    ),
    "Sonic Visualiser boxes": (
        "m1.csv",
        ["0.250000000,0.500000000,1500,3000,flat", "1.125000000,1.500000000,2000,3500,trill"],
        WORDS,
        BAND,
    ),
    "Sonic Visualiser with a header": (
        "m1.csv",
        ["TIME,VALUE,DURATION,LABEL", "0.250000000,0,0.250000000,flat", "1.125000000,1,0.375000000,trill"],
        WORDS,
        NO_BAND,
    ),
    "Sonic Visualiser in frames": (
        "m1.csv",
        ["STARTFRAME,ENDFRAME,EXTENT START,EXTENT END,LABEL", "2000,4000,1500,3000,flat", "9000,12000,2000,3500,trill"],
        WORDS,
        BAND,
    ),
    "ELAN": (
        "m1.txt",
        [
            '"#file:///data/m1.wav -- offset: 0, duration: 00:00:02.000 / 2.000 / 2000, ms per sample: 40.0"',
            "",
            "calls||00:00:00.250|0.25|00:00:00.500|0.5|00:00:00.250|0.25|7",
            "calls||00:00:01.125|1.125|00:00:01.500|1.5|00:00:00.375|0.375|3",
        ],
        NUMBERS,
        NO_BAND,
    ),
    "ELAN as CSV": ("m1.csv", ['"calls","",0.25,0.5,"flat"', '"calls","",1.125,1.5,"trill"'], WORDS, NO_BAND),
    "ELAN of several files": (
        "all.txt",
        ["calls||0.25|0.5|0.25|flat|m1.eaf|C:/lab/m1.eaf", "calls||1.125|1.5|0.375|trill|m1.eaf|C:/lab/m1.eaf"],
        WORDS,
        NO_BAND,
    ),
    "ELAN in milliseconds": ("m1.txt", ["calls|Ann|250|500|250|7", "calls|Ann|1125|1500|375|3"], NUMBERS, NO_BAND),
    "ELAN in milliseconds, retyped": ("m1.txt", ["calls||250.0|500.0|7", "calls||1125.0|1500.0|3"], NUMBERS, NO_BAND),
    "ELAN in both units, retyped": (
        "m1.txt",
        ["calls||0.25|250.0|0.5|500.0|7", "calls||1.125|1125.0|1.5|1500.0|3"],
        NUMBERS,
        NO_BAND,
    ),
    "ELAN with a column per tier": (
        "m1.txt",
        [
            "Begin Time - hh:mm:ss.ms|Begin Time - msec|End Time - hh:mm:ss.ms|End Time - msec|Duration - msec|pup",
            "00:00:00.250|250|00:00:00.500|500|250|flat",
            "00:00:01.125|1125|00:00:01.500|1500|375|trill",
        ],
        WORDS,
        NO_BAND,
    ),
    "running numbers": ("m1.csv", ["Call,Start,End", "1,0.25,0.5", "3,1.125,1.5"], NONE, NO_BAND),
    "numbers as labels": ("m1.csv", ["Call,Start,End", "7,0.25,0.5", "3,1.125,1.5"], NUMBERS, NO_BAND),
    "two types": ("m1.csv", ["Syllable,Start,End", "1,0.25,0.5", "2,1.125,1.5"], ["1", "2"], NO_BAND),
    "units in names": (
        "m1.csv",
        ["Call onset [ms],Duration,f_min (kHz),f_max (kHz)", "250,250,1.5,3", "1125,375,2.000,3.500"],
        NONE,
        BAND,
    ),
    "units in a row": (
        "m1.csv",
        ["start,end,low freq,high freq", "ms,ms,kHz,kHz", "250,500,1.5,3", "1125,1500,2,3.5"],
        NONE,
        BAND,
    ),
    "units in cells": (
        "m1.csv",
        ["start,end,low freq,high freq", "250 ms,0.5s,1.5 kHz,3000 Hz", "1125 ms,1.5s,2 kHz,3500 Hz"],
        NONE,
        BAND,
    ),
    "no units": ("m1.csv", ["start,end,low freq,high freq", "0.25,0.5,1.5,3", "1.125,1.5,2,3.5"], NONE, BAND),
    "a peak is no bound": ("m1.csv", ["start,end,Max Freq (Hz)", "0.25,0.5,2000", "1.125,1.5,2500"], NONE, NO_BAND),
    "recordings by their suffix": (
        "all.csv",
        ["Original recording,start,end", "m1.WAV,0.25,0.5", "m1.WAV,1.125,1.5"],
        NONE,
        NO_BAND,
    ),
}


def text_of(lines):
    return "\n".join(lines).replace("|", "\t") + "\n"


def times(located):
    return np.c_[located.segments.onset_s, located.segments.offset_s].tolist()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_gives_its_calls(audio, write, layout):
    name, lines, labels, band = LAYOUTS[layout]
    recordings = [audio("m10.wav"), audio("m1.wav")]
    path = write(f"audio/{name}", text_of(lines), "utf-16" if layout == "UltraVox" else "utf-8")
    located = locate(path.parent, recordings)
    assert (located.segments.recording.tolist(), times(located)) == ([1, 1], TIMES)
    assert (located.table["label"].tolist(), located.unlabelled) == (labels, [])
    np.testing.assert_array_equal(located.segments.band, band)
    assert "/" in name or find_annotations(recordings) == [path]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["calls||0|1|a", "calls||1.125|1.5|b"], [[0, 1], [1.125, 1.5]]),
        (["calls||0.000|1.000|a"], [[0, 1]]),
        (["calls||0.25|1.0|0.75|7|m1.eaf|C:/m1.eaf"], [[0.25, 1]]),
    ],
)
def test_elans_seconds_may_be_whole(audio, write, lines, expected):
    assert times(locate(write("m1.txt", text_of(lines)), [audio("m1.wav")])) == expected


def test_a_few_whole_units_may_be_seconds_or_milliseconds(audio, write):
    path, recordings = write("m1.txt", text_of(["calls||0|1|a", "calls||1|2|b"])), [audio("m1.wav")]
    with pytest.raises(VocalclustError, match="may be seconds or milliseconds"):
        locate(path, recordings)
    assert times(locate(path, recordings, columns="time_unit=s")) == [[0, 1], [1, 2]]


def test_a_classifiers_labels_are_not_a_persons(bird, project, tmp_path):
    name = project.file_names[0]
    (tmp_path / "id.csv").write_text(f"IN FILE,OFFSET,DURATION,AUTO ID*,MANUAL ID\n{name},0,1,A,\n{name},1,1,A,B\n")
    table = to_table(project.labeling(*vc.import_labeling(project, tmp_path / "id.csv").names))
    assert table[["label", "labelled_by"]].to_numpy().tolist() == [["A", "machine"], ["B", "person"]]


def test_what_programs_leave_unsaid(audio, write):
    recordings = [audio("mon/a.wav"), audio("tue/a.wav")]
    table = "FOLDER,IN FILE,OFFSET,DURATION,AUTO ID*,MANUAL ID\ntue,a.wav,0,1,Noise,PIPPIP\nmon,a.wav,1,1,PIPPIP,Noise"
    located = locate(write("id.csv", table), recordings)
    assert (located.segments.recording.tolist(), located.rejected.recording.tolist()) == ([1], [0])
    assert times(locate(write("koe.csv", "start_time_ms,end_time_ms,song\n,500,a"), recordings[:1])) == [[0, 0.5]]
    tiers = write("a.txt", "calls\t\t0.25\t0.5\tx\nbouts\t\t0.25\t1.5\ty\n")
    assert "'calls', 'bouts'" in read_annotations(tiers).notes[1]
    assert read_annotations(tiers, "bouts").table[["offset_s", "label"]].to_numpy().tolist() == [[1.5, "y"]]


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("Accepted", "TRUE FALSE"),
        ("Accepted", "1 0"),
        ("keep", "WAHR FALSCH"),
        ("Rejected", " x"),
        ("exclude", "no yes"),
    ],
)
def test_rows_that_were_turned_down_are_rejected(audio, write, column, cells):
    kept, gone = cells.split(" ")
    located = locate(write("a.csv", f"start,end,{column}\n0,1,{gone}\n1,2,{kept}"), [audio("a.wav")])
    assert (times(located), located.rejected.start.tolist()) == ([[1, 2]], [0])
    assert "1 row" in located.notes[0]


def test_rejected_rows_and_bounds_reach_the_project(audio, tmp_path):
    folder, book = audio("m1.wav").path.parent, tmp_path / "m1 2024-03-05  1_14 PM_Stats.xlsx"
    rows = [[DETECTIONS, at, name, at != 1, 0.9, at / 2, at / 2 + 0.25, 0.25, 1.5, 3] for at, name in enumerate("abc")]
    pd.DataFrame(rows, columns=SQUEAK.split(",")).to_excel(book, index=False)
    result = vc.run(folder, tmp_path / "p", segments=book)
    with vc.Project.open(result.path) as project:
        vc.import_labeling(project, book, "again")
        assert len(project.labeling("auto").ids(with_rejected=True)) == result.segments == 2
        assert project.all_segments.band.tolist() == [[1500, 3000]] * 3
        for labeling in map(project.labeling, ("imported", "again")):
            assert to_table(labeling)["label"].tolist() == ["a", "c"]
            assert "Left out 1 rejected segment." in vc.compare(labeling, book).notes[-1]
            labeling.reject(labeling.ids(with_rejected=True), False)
            assert to_table(labeling)["label"].tolist() == ["a", "b", "c"]
        assert np.isfinite(project.results.points).all()


UNCLEAR = [
    ("Anfang;Ende;Ruf\n0,25;0,5;flat\n1,125;1,5;trill", "start=Anfang,end=Ende,label=Ruf"),
    ("Season 2\n\nt0,t1,what\n0.25,0.5,flat\n1.125,1.5,trill", {"start": 1, "end": 2, "label": 3}),
    ('"t0, ms",len (s),what\n250,0.25,flat\n1125,0.375,trill', "start=t0, ms,duration=len (s),label=what"),
    ("m1.wav,flat,2000,4000\nm1.wav,trill,9000,12000", "file=1,label=2,start=3,end=4,time_unit=samples"),
    ("1\t0.25\t0.5\tflat\n2\t1.125\t1.5\ttrill", "start=2,end=3,label=4"),
    ("0.25  0.25  flat\n1.125  0.375  trill", "start=1,duration=2,label=3"),
    ("250\t500\tflat\n1125\t1500\ttrill", "time_unit=ms"),
    ("name,start_seconds,stop_seconds\nflat,250,500\ntrill,1125,1500", "time_unit=ms"),
    ("start,end,label\n0.25,0.25,flat\n1.125,0.375,trill", "duration=end"),
    ("flat\t0.25\t0.5\t0.9\n# checked\ntrill\t1.125\t1.5\t0.8", "start=2,end=3,label=1"),
    ("t,t,t\n0.25,0.5,flat\n1.125,1.5,trill", "start=1,end=2,label=3"),
]


@pytest.mark.parametrize(("table", "columns"), UNCLEAR)
def test_an_unclear_table_is_read_by_what_the_user_says(audio, write, table, columns):
    recordings, path = [audio("m1.wav"), audio("m2.wav")], write("tables/m1.txt", table)
    with pytest.raises(VocalclustError, match=r"--columns|duration"):
        locate(path, recordings)
    located = locate(path.parent, recordings, columns=columns)
    assert (times(located), located.table["label"].tolist()) == (TIMES, WORDS)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("begin=start", "'begin' is not one of: start"),
        ("time_unit=years", "choose one of: s, ms"),
        ("start=t0", "no column 't0'. Choose from: start, end, note"),
        ("accepted=note", "row 2: 'windy' under 'note' is neither yes nor no"),
        ("end=end,duration=end", "not both"),
    ],
)
def test_a_wrong_mapping_is_refused(write, columns, message):
    with pytest.raises(VocalclustError, match=message):
        read_annotations(write("t.csv", "start,end,note\n1,2,windy"), columns=columns)


@pytest.mark.parametrize(
    ("table", "columns", "message"),
    [
        ("a,soon,0.5\nb,1,2\nc,3,4", "start=2,end=3", "row 1: 'soon'"),
        ("#REF!\t1\ta\n1\t2\tb", None, "no columns of start"),
        ("start_ms;end_ms\n250;500\n1.125;1.500", None, "decimals or thousands"),
    ],
)
def test_a_fault_is_not_taken_for_a_header_a_comment_or_a_decimal(write, table, columns, message):
    with pytest.raises(VocalclustError, match=message):
        read_annotations(write("t.txt", table), columns=columns)


def test_every_command_takes_the_mapping(bird, project_path, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    truth = pd.read_csv(bird / "truth.csv")[["file", "onset_s", "offset_s", "label"]][:30]
    truth.to_excel("odd.xlsx", header=False, index=False)
    for command in (
        "run bird -o new.vocalclust --segments odd.xlsx",
        f"label bird --from {project_path.name} -o out.csv --segments odd.xlsx",
        f"import {project_path.name} odd.xlsx",
        "compare odd.xlsx out.csv new.vocalclust:imported",
    ):
        assert main([*command.split(), "--columns", "file=1,start=2,end=3,label=4"]) == 0, capsys.readouterr()
    with vc.Project.open(project_path) as project:
        assert project.labeling("imported").labels().tolist() == truth["label"].astype(str).tolist()
