"""The HDF5 file of the paper's authors."""

import random

import h5py
import librosa
import numpy as np
import pytest

import napari_vocalclust as vc
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.formats import hdf5
from napari_vocalclust.formats.reading import is_annotation, locate, read_annotations
from napari_vocalclust.project.table import to_table

NEW = {
    "segments/segment_id": np.arange(3),
    "segments/file_id": np.int32([0, 1, 1]),
    "segments/onset_sec": np.float32([0.1, 0.5, 1.2]),
    "segments/duration_sec": np.float32([0.1, 0.25, 0.3]),
    "segments/cluster_id": np.int32([2, 0, 11]),
    "files/file_id": np.int32([0, 1]),
    "files/filename": np.array([b"a.wav", "é.wav".encode()]),
}
OLD = {
    "segments/file_id": np.int32([0, 1, 1]),
    "segments/onset_sample": [3200, 16000, 38400],
    "segments/duration_samples": [3200, 8000, 9600],
    "segments/umap_x": np.zeros(3),
    "files/path": np.array([b"D:\\birds\\audio\\a.wav", "D:\\birds\\audio\\é.wav".encode()]),
}


@pytest.fixture
def theirs(tmp_path):
    def make(datasets):
        with h5py.File(tmp_path / "bird.h5", "w") as file:
            file.update(datasets)
        return tmp_path / "bird.h5"

    return make


@pytest.mark.parametrize(("datasets", "labels"), [(NEW, ["2", "", "11"]), (OLD, ["", "", ""])])
def test_both_layouts_are_read(theirs, audio, datasets, labels):
    located = locate(theirs(datasets), [audio("é.wav"), audio("a.wav")])
    segments = located.segments
    assert np.c_[segments.recording, segments.start, segments.stop].tolist() == [
        [1, 800, 1600],
        [0, 4000, 6000],
        [0, 9600, 12000],
    ]
    assert located.table["label"].tolist() == labels


def test_files_of_one_name_go_by_length_or_else_by_order(theirs, audio):
    namesakes = NEW | {"files/filename": np.array([b"a.wav"] * 2)}
    recordings = [audio("day2/a.wav", 3), audio("day1/a.wav", 2), audio("day3/a.wav", 4)]
    assert locate(theirs(namesakes), recordings[:2]).segments.recording.tolist() == [1, 0, 0]
    with pytest.raises(VocalclustError, match="keeps no folders"):
        locate(theirs(namesakes), recordings)
    pictures = {f"spectrograms/{id}": np.zeros((123, 1 + 250 * seconds), np.int8) for id, seconds in enumerate([2, 4])}
    assert locate(theirs(namesakes | pictures), recordings).segments.recording.tolist() == [1, 2, 2]
    assert locate(theirs(namesakes | pictures), recordings[2:]).segments.recording.tolist() == [0, 0]
    assert read_annotations(theirs(namesakes)).table["file"].nunique() == 2


def test_their_embeddings_are_the_papers_features(theirs, audio, tmp_path):
    raw = np.random.default_rng(0).normal(size=(3, 1280)).astype(np.float32)
    path = theirs(NEW | {"embeddings/raw": raw[::-1], "embeddings/segment_id": [2, 1, 0]})
    folder = audio("é.wav").path.parent
    assert "--model large-v3" in " ".join(vc.run(folder, tmp_path / "shape", segments=path).notes)
    with vc.Project.open(vc.run(folder, tmp_path / "paper", segments=path, preset="paper").path) as project:
        np.testing.assert_array_equal(project.results.features, raw[1:])
        ours = vc.export(project.labeling(), tmp_path / "ours.h5").output
        np.testing.assert_array_equal(locate(ours, project.recordings).embeddings(), raw[1:])


def test_an_export_has_what_their_app_loads(project, tmp_path, monkeypatch):
    monkeypatch.setattr(hdf5, "BLOCK_SAMPLES", 1)
    labeling = project.labeling()
    labeling.assign([0, 1, 2], ["trill", "", "01"])
    table, path = to_table(labeling), vc.export(labeling, tmp_path / "out.h5").output
    with h5py.File(path) as file:
        assert {len(column) for column in file["segments"].values()} == {len(table)}
        assert file["segments/cluster_id"][()].tolist().count(0) == (table["label"] == "").sum()
        np.testing.assert_array_equal(file["segments/umap"], project.results.points[table.index])
        assert file["files/filename"][()].astype(str).tolist() == project.file_names
        ours = file["spectrograms/0"][()]
    wave, _ = librosa.load(project.recordings[0].path, sr=32_000)
    levels = librosa.amplitude_to_db(abs(librosa.stft(wave, n_fft=512, hop_length=128)), ref=np.max)
    expected = (levels / abs(levels).max() * 127).astype(np.int8)[5:128]
    assert (ours.dtype, ours.shape) == (np.int8, expected.shape)
    assert abs(ours - expected.astype(int))[:, 2:-2].max() <= 1
    vc.import_labeling(project, path)
    assert project.labeling("imported").labels().equals(labeling.labels())


def test_other_and_damaged_files_get_a_message(theirs, audio):
    assert not is_annotation(theirs({"weights": np.ones(3)}))
    for wrong in ({"segments/duration_sec": [1.0, 2.0]}, {"segments/file_id": [0, 1, 7]}, {"files/filename": [1, 2]}):
        with pytest.raises(VocalclustError, match="damaged"):
            read_annotations(theirs(NEW | wrong))
    path, chance, recordings = theirs(NEW), random.Random(0), [audio("a.wav")]
    whole = path.read_bytes()
    for _ in range(20):
        path.write_bytes(whole[: chance.randrange(len(whole))])
        with pytest.raises(VocalclustError, match="damaged"):
            locate(path, recordings)
