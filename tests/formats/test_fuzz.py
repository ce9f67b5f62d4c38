"""Any input gives a result or our own error. VOCALCLUST_FUZZ_ROUNDS makes the run longer."""

import os
import random
import re
from contextlib import suppress

import pytest

from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.formats.hints import NO_HINTS
from napari_vocalclust.formats.preview import preview
from napari_vocalclust.formats.reading import is_annotation, locate

ROUNDS = int(os.environ.get("VOCALCLUST_FUZZ_ROUNDS", 150))
SEEDS = {
    "a.csv": 'file,onset_s,offset_s,label,tags,low_hz\na.wav,0.1,0.2,"x,y",far,100\nd/b.wav,1,1.5,\'=1,,\n',
    "a_annotations.csv": ";name;start_seconds;stop_seconds\n0;x;0,1;0,2\n1;y;;\n",
    "seq.csv": "label,onset_sample,offset_sample,notated_path,annot_path\nx,1,99,None,a.csv\ny,5,50,None,b.csv\n",
    "a.Table.1.selections.txt": (
        "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tBegin File\tFile Offset (s)\tWho\n"
        "1\tWaveform 1\t1\t0.1\t0.2\ta.wav\t0.1\tx\n1\tSpectrogram 1\t1\t0.1\t0.2\ta.wav\t0.1\tx\n"
        "2\tSpectrogram 1\t2\t2.1\t2.2\tb.wav\t0.1\ty\n"
    ),
    "a.txt": "0.1\t0.2\tx\n\\\t100\t200\n1\t1.5\t\n",
    "id.csv": "FOLDER,IN FILE,OFFSET,DURATION,Fmin,Fmax,MANUAL ID\nd,b.wav,1,0.5,1,2,Noise\n,a.wav,0,3,,,y\n",
    "a_Stats.csv": "File,Label,Accepted,Begin Time (s),End Time (s),Low Freq (kHz)\na 1.mat,x,1,0.1,0.2,1\n",
    "a_elan.txt": "calls\t\t00:00:00.100\t0.1\t00:00:00.200\t0.2\tx\nbouts\tAnn\t0:00.1\t0.1\t0:01\t1.0\t\n",
    "a_boxes.csv": "0.100000000,0.200000000,100,2000,x\n1.000000000,1.500000000,0,300\n",
    "a.json": '{"onset": [0.1, 1], "offset": [0.2, 1.5], "cluster": ["x", "y"]}',
    "a.TextGrid": (
        'File type = "ooTextFile"\n"TextGrid"\n0 2 <exists> 2\n"IntervalTier" "t" 0 2 2\n'
        'intervals [1]:\nxmin = 0 1 "x"\n1 2 ""\n"TextTier" "p" 0 2 1\n0.5 "y"\n'
    ),
}
MAPPINGS = ["start=1,end=2,label=3", "start=2,duration=3,file=1,low=4", "time_unit=samples", "label=file,accepted=ID"]
PIECES = [
    *"\"'\\\t\n\r,;|[]{}:-.#/ \0\ufeff²",
    *("", "nan", "inf", "1e308", "-1e308", "9" * 400, "1,234", "1:2:3", "null", '"\\ud800"', "ms", "Total", ".."),
    *("onset", "duration", "label", "file", "Channel", "End File", "labelled_by", "confidence", "high_hz"),
]


def mutated(text, chance):
    tokens = re.findall(r"[\w.]+|.", text, re.DOTALL)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(tokens) + 1)
        tokens[at : at + chance.choice([0, 1, 1, 1, 4, 999])] = [chance.choice(chance.choice([PIECES, tokens or [""]]))]
    data = bytearray("".join(tokens).encode(chance.choice(["utf-8", "utf-8", "utf-16"])))
    if data and chance.random() < 0.15:
        data[chance.randrange(len(data))] = chance.randrange(256)
    return data


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SEEDS)
def test_any_input_gives_segments_or_our_error(audio, write, name):
    recordings, chance, path = [audio("a.wav"), audio("d/b.wav")], random.Random(name), write(name, SEEDS[name])
    assert len(locate(path, recordings).segments)
    for _ in range(ROUNDS):
        path.write_bytes(mutated(SEEDS[name], chance))
        is_annotation(path)
        with suppress(VocalclustError):
            preview(path, NO_HINTS)
            locate(path, recordings, columns=chance.choice(MAPPINGS))
        with suppress(VocalclustError):
            located = locate(path, recordings)
            segments = located.segments
            assert ((segments.start >= 0) & (segments.start < segments.stop) & (segments.stop <= 16_000)).all()
            assert len(located.table) == len(segments)
            assert all(isinstance(label, str) for label in located.table["label"])
