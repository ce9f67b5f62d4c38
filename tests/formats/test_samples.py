"""Real files from other labs and tools."""

import numpy as np
import pytest
from praatio import textgrid

from napari_vocalclust.audio.finding import open_recordings
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.formats.reading import find_annotations, is_annotation, locate, read_annotations

# For each file: the number of segments, and the first one's onset and label.
SAMPLES = {
    "audacity/405_*.txt": (61, 0, "SIL"),
    "audacity/Label Track3.txt": (2, 44.166246, "1"),
    "audacity/cold_*.txt": (160, 0.594519, "1"),
    "audacity/spinetail.txt": (18, 0.101385, "SP"),
    "avn_csv/*.csv": (594, 0.166009, "i"),
    "canapy/000-*.csv": (12, 3.557, "Z"),
    "canapy/005-*.csv": (6, 1.058, "Z"),
    "das/*20144_annotations.csv": (79, 23331.875, "e"),
    "das/*20147_annotations.csv": (89, 20269.46875, "e"),
    "evsonganaly/G402*.mat": (10, 0.166009, "i"),
    "evsonganaly/bl26*.mat": (10, 6.868906, "i"),
    "evsonganaly/bout_1*.mat": (55, 1.579093, "k"),
    "evsonganaly/gy6*.mat": (27, 1.494031, "i"),
    "evsonganaly/or60*.mat": (1, 0.344174, ""),
    "generic_seq/bird1.csv": (151, 0.002976, "1"),
    "raven/Empty*.txt": (0, None, None),
    "raven/LBH*.txt": (3, 1.169355, ""),
    "raven/MSD*.txt": (10, 1.897648, "WOTH"),
    "raven/Phae.long1.wav.txt": (3, 1.169355, ""),
    "raven/Phae.long2.wav.txt": (2, 0.159598, ""),
    "raven/Phaethornis multiple*.txt": (11, 1.169355, ""),
    "raven/Phaethornis-guy*.txt": (25, 0.773732, ""),
    "raven/Phaethornis-squalidus*.txt": (3, 1.380718, ""),
    "raven/Recording_1*.txt": (6, 154.387793, "EATO"),
    "simple_seq/BBY15*.csv": (1, 156.910343, "Unknown fm, 7ms"),
    "simple_seq/BBY16*.csv": (3, 0.028366, "P50"),
    "simple_seq/GO_*.csv": (1562, 0.526336, ""),
    "textgrid/1179.TextGrid": (70, 2.074443, "ca"),
    "textgrid/1215.TextGrid": (54, 9.540888, "ic"),
    "textgrid/AVO*.TextGrid": (7, 0, "'o"),
    "textgrid/bobby*.TextGrid": (13, 0.064691, "B"),
    "textgrid/mary.TextGrid": (14, 0.315420, "m"),
    "textgrid/the_north*.TextGrid": (15, 0.068350, "ð"),
    "whisperseg/VALP*.json": (21, 0, "vocal"),
    "whisperseg/birdname*.csv": (6, 2.433010, "syll_1"),
    "whisperseg/llb3*.json": (32, 0, "13"),
    "whisperseg/marmoset*.json": (191, 5.987766, "marmoset_tr"),
    "whisperseg/zebra*.json": (9, 0.46, "zebra_finch_0"),
}


def test_every_sample_is_read(shared):
    folder = shared / "formats"
    expected = {path: facts for pattern, facts in SAMPLES.items() for path in folder.glob(pattern)}
    assert set(expected) == {path for path in folder.glob("*/*") if path.suffix not in (".wav", ".cbin", ".rec")}
    assert set(expected) == set(filter(is_annotation, folder.rglob("*")))
    for path, (count, onset, label) in expected.items():
        table = read_annotations(path).table
        assert len(table) == count, path
        if count:
            assert (table["onset_s"].iloc[0], table["label"].iloc[0][:15]) == (pytest.approx(onset, abs=1e-6), label)


def test_textgrids_agree_with_praatio(shared):
    for path in (shared / "formats" / "textgrid").glob("*.TextGrid"):
        for number, tier in enumerate(textgrid.openTextgrid(str(path), False).tiers, 1):
            theirs = [list(entry) for entry in tier.entries if len(entry) == 3]
            assert read_annotations(path, str(number)).table.iloc[:, 1:4].to_numpy().tolist() == theirs


@pytest.mark.parametrize(
    ("folder", "counts"),
    [("audacity", [18]), ("evsonganaly", [10, 10, 27, 1]), ("raven", [3, 2, 3, 3]), ("whisperseg", [21, 6, 32, 9])],
)
def test_a_folder_pairs_with_its_audio(shared, folder, counts):
    recordings, _ = open_recordings([shared / "formats" / folder])
    for source in (shared / "formats" / folder, find_annotations(recordings)):
        assert np.bincount(locate(source, recordings).segments.recording).tolist() == counts


def test_a_raven_table_spans_four_recordings(shared):
    recordings, _ = open_recordings([shared / "formats" / "raven"])
    segments = locate(shared / "formats" / "raven" / "Phaethornis multiple sound files.txt", recordings).segments
    assert (segments.recording[8], segments.onset_s[8], segments.offset_s[8]) == pytest.approx(
        (3, 1.5168, 1.6622), abs=1e-4
    )


def test_tables_find_recordings_that_were_converted_to_flac(shared):
    for table, bird in (("avn_csv", "zf_G402"), ("canapy", "canary_rouge6_phrases")):
        folder = shared / "data" / "songs" / bird
        recordings, _ = open_recordings([folder])
        theirs, ours = (
            locate(source, recordings) for source in (shared / "formats" / table, folder / "annotations.csv")
        )
        assert len(theirs.segments) == np.isin(ours.segments.recording, theirs.covered).sum() > 0


def test_das_files_in_milliseconds_are_refused(shared):
    recordings, _ = open_recordings([shared / "data" / "songs" / "bf_bl26lb16"])
    for path in (shared / "formats" / "das").iterdir():
        with pytest.raises(VocalclustError, match=r"annotations\.csv, row 2: .*past the end.*milliseconds"):
            locate(path, recordings)
