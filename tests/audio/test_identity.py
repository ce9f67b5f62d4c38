"""A recording is known by its samples."""

import hashlib
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile

import napari_vocalclust as vc
from napari_vocalclust.audio.finding import copies, match_recordings
from napari_vocalclust.audio.recording import Recording, stamp_of
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.common.errors import AudioError
from napari_vocalclust.workflow.relink import search_recordings

NOISE = np.random.default_rng(0).integers(-(2**30), 2**30, (30_000, 2), np.int32)


def write(path, wave=NOISE, rate=32_000, title=None, **options):
    path.parent.mkdir(exist_ok=True)
    with soundfile.SoundFile(path, "w", rate, wave.shape[1], **options) as file:
        if title:
            file.title = title
        file.write(wave)
    return path


def add_guano(path):
    data = path.read_bytes() + b"guan\x12\0\0\0GUANO|Version: 1.0"
    path.write_bytes(b"RIFF" + (len(data) - 8).to_bytes(4, "little") + data[8:])


def damage(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 3] ^= 1
    path.write_bytes(data)
    os.utime(path, (1, 1))
    return path


def as_released(path, **changes):
    """As a project of version 0.1 holds it."""
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    return replace(Recording.open(path), fingerprint=f"file:{digest}", stamp=stamp_of(path), **changes)


@pytest.mark.parametrize("suffix", ["wav", "aiff", "flac", "mp3", "ogg"])
def test_tags_change_nothing_and_samples_do(tmp_path, suffix):
    path = write(tmp_path / f"a.{suffix}")
    recording = Recording.open(path)
    before = recording.read(0, 9000)
    write(path, title="Myotis daubentonii, by the old mill pond at dusk")
    np.testing.assert_array_equal(recording.read(0, 9000), before)
    assert Recording.open(path).fingerprint == recording.fingerprint
    write(path, NOISE[::-1])
    with pytest.raises(AudioError, match="has changed"):
        recording.verify()


@pytest.mark.parametrize(("wav", "flac"), [("PCM_U8", "PCM_S8"), ("PCM_16", "PCM_16"), ("PCM_24", "PCM_24")])
def test_wav_and_flac_of_the_same_samples_are_one_recording(tmp_path, wav, flac):
    a = Recording.open(write(tmp_path / "a.wav", subtype=wav))
    b = Recording.open(write(tmp_path / "b.flac", subtype=flac))
    assert a.fingerprint == b.fingerprint
    assert a.fingerprint == Recording.open(write(tmp_path / "a.aiff", subtype=flac)).fingerprint
    assert a.fingerprint != Recording.open(write(tmp_path / "c.wav", rate=8000, subtype=wav)).fingerprint


def search(recordings, folder):
    with vc.Project.creating(folder / "p.vocalclust") as project:
        project.add_segments(Segments.from_bounds(recordings, []))
    return search_recordings(folder / "p.vocalclust", recordings, folder)


def test_a_damaged_flac_does_not_pass_for_its_original(tmp_path):
    good = Recording.open(write(tmp_path / "good.flac"))
    bad = Recording.open(damage(write(tmp_path / "bad.flac")), 1)
    assert copies([bad, good]) == {}
    damage(good.path)
    with pytest.raises(AudioError, match="has changed"):
        good.verify()
    assert search([good], tmp_path) == {}


def test_a_flac_with_a_wrong_md5_survives_being_copied(tmp_path):
    path = write(tmp_path / "a.flac")
    data = path.read_bytes()
    path.write_bytes(data[:26] + b"\1" * 16 + data[42:])
    recording = Recording.open(path)
    os.utime(path, (1, 1))
    assert recording.read(0, 100).any()


def test_a_project_keeps_and_finds_recordings_whose_metadata_was_rewritten(project, tmp_path):
    before = [recording.read(0, 5000) for recording in project.recordings]
    for recording in project.recordings:
        add_guano(recording.path)
        recording.verify()
    first, *_ = sorted((tmp_path / "bird").rename(tmp_path / "moved").glob("*.wav"))
    soundfile.write(first.with_name("renamed.flac"), *soundfile.read(first, dtype="int16"))
    first.unlink()
    assert vc.relink(project, tmp_path / "moved") == []
    assert project.recordings[0].path.name == "renamed.flac"
    np.testing.assert_array_equal([recording.read(0, 5000) for recording in project.recordings], before)


@pytest.mark.parametrize("suffix", ["wav", "flac"])
def test_a_recording_known_by_its_file_is_still_read_and_found(tmp_path, suffix):
    path = write(tmp_path / f"a.{suffix}")
    today, old = Recording.open(path, 2), as_released(path, frames=10_000, channel=2)
    os.utime(path, (1, 1))
    np.testing.assert_array_equal(old.read(0, 10_000), today.read(0, 10_000))
    assert old.current() == Recording.open(path, 2)
    assert today.current() is today

    moved = path.rename(tmp_path / f"b.{suffix}")
    assert old.current() is old
    [found] = search([old], tmp_path).values()
    assert (found.path, found.channel, found.current().frames) == (moved, 2, len(NOISE))
    write(path, NOISE[::-1])
    assert old.current() is old


def test_old_and_new_fingerprints_match_when_either_file_is_at_hand(tmp_path):
    here, there = write(tmp_path / "here/a.wav"), write(tmp_path / "there/a.wav")
    other = Recording.open(write(tmp_path / "other.wav", NOISE[::-1]))
    old, new = as_released(here), Recording.open(there)
    for absent in (here, there):
        absent.rename(tmp_path / "away")
        assert match_recordings([other, old], [new]).tolist() == [1]
        assert match_recordings([other, new], [old, replace(old, channel=2)]).tolist() == [1, -1]
        (tmp_path / "away").rename(absent)


def test_copies_point_at_the_first_with_the_same_samples_and_channel(tmp_path):
    a, other = write(tmp_path / "a.wav"), write(tmp_path / "other.wav", NOISE[::-1])
    tagged = shutil.copy(a, tmp_path / "tagged.wav")
    add_guano(tagged)
    recordings = [Recording.open(path) for path in (other, a, tagged, write(tmp_path / "a.flac"))]
    assert copies([*recordings, Recording.open(a, 2)]) == {2: 1, 3: 1}
