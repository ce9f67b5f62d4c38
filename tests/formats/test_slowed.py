"""Recordings with time expansion have two clocks, and each format goes by one."""

import numpy as np
import pytest

import napari_vocalclust as vc
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.formats.reading import locate, read_annotations
from napari_vocalclust.formats.registry import BOUNDS, FORMATS

BATDETECT = "id,det_prob,start_time,end_time,high_freq,low_freq,class\n0,0.7,0.05,0.075,30000,15000,Pip\n"


@pytest.fixture
def slowed(audio):
    """Two seconds of file, and 0.2 s of the bat's."""
    return [Recording.open(audio("a.wav").path, expansion=10)]


@pytest.mark.parametrize("format", [name for name in FORMATS if name not in ("wav", "npz")])
def test_each_export_is_on_its_programs_clock_and_comes_back(slowed, write, tmp_path, format):
    made = vc.run(slowed[0].path, tmp_path / "p", segments=write("a.wav.csv", BATDETECT), time_expansion=10)
    with vc.Project.open(made.path) as project:
        labeling = project.labeling("imported")
        [path] = vc.export(labeling, tmp_path / f"out/a{FORMATS[format].suffixes[0]}", format, measure=False).paths
        assert vc.compare(labeling, path).pairs[0].agreement.segment_f1 == 1
    table, located, factor = read_annotations(path).table, locate(path, slowed), 1 if format == "csv" else 10
    np.testing.assert_allclose(table[["onset_s", "offset_s"]], [[0.05 * factor, 0.075 * factor]])
    assert (located.segments.start.tolist(), located.segments.stop.tolist()) == ([4000], [6000])
    np.testing.assert_allclose(located.table[["onset_s", "offset_s"]], [[0.05, 0.075]])
    if BOUNDS in FORMATS[format].holds:
        assert table["high_hz"].tolist() == [30_000 / factor]
        assert located.segments.band.tolist() == [[15_000, 30_000]]


def test_an_unknown_tables_clock_is_guessed_with_a_note_or_given(slowed, write):
    early, late = write("early.csv", "start,end\n0.05,0.1"), write("late.csv", "start,end\n0.5,1")
    for path, word in ((early, "real"), (late, "slowed")):
        located = locate(path, slowed)
        assert (located.segments.start.tolist(), word in located.notes[0]) == ([4000], True)
    assert locate(early, slowed, columns="clock=file").segments.start.tolist() == [400]
    with pytest.raises(VocalclustError, match="clock=file"):
        locate(write("a.csv", "onset_s,offset_s\n0.5,1"), slowed)
