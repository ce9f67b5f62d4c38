"""Nothing in a folder of recordings is left out with no word."""

import errno
import os
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from napari_vocalclust.audio.finding import open_recordings
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.common.errors import AudioError, VocalclustError


@pytest.fixture
def folder(tmp_path):
    soundfile.write(tmp_path / "good.wav", np.zeros(100), 8000)
    (tmp_path / "notes.txt").touch()
    return tmp_path


def reasons(paths):
    recordings, skipped = open_recordings(paths)
    assert [recording.path.name for recording in recordings] == ["good.wav"]
    return {error.path.name: error.reason for error in skipped}


def test_sound_that_cannot_be_decoded_is_listed_with_what_to_do(folder):
    advice = {"a.M4A": "convert", "a.wma": "convert", "a.w4v": "Kaleidoscope", "a.wac": "WAV", "a.zc": "full-spectrum"}
    for name in advice:
        (folder / name).write_bytes(bytes(100))
    found = reasons(folder)
    assert found.keys() == advice.keys()
    assert all(word in found[name] for name, word in advice.items())


def test_an_unreadable_subfolder_is_listed(folder, monkeypatch):
    def scandir(path, scandir=os.scandir):
        if Path(path).name == "day2":
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return scandir(path)

    (folder / "day2").mkdir()
    monkeypatch.setattr(os, "scandir", scandir)
    assert reasons(folder) == {"day2": "it cannot be read (Permission denied); check its permissions"}


@pytest.mark.skipif(os.name == "nt", reason="links need special rights there")
def test_dangling_links_are_listed_whether_found_or_named(folder):
    for name in ("a.wav", "day2"):
        (folder / name).symlink_to(folder / "unplugged" / name)
    found = reasons(folder)
    assert found.keys() == {"a.wav", "day2"}
    assert all("unplugged" in reason for reason in found.values())
    assert reasons(sorted(folder.glob("*.wav"))).keys() == {"a.wav"}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such names")
def test_names_that_are_not_utf8_are_skipped_with_a_printable_message(folder):
    latin = folder / os.fsdecode(b"m\xe9sange")
    latin.mkdir()
    for path in (latin / "a.wav", latin.with_suffix(".wav")):
        path.write_bytes((folder / "good.wav").read_bytes())
    assert reasons(folder) == {
        "a.wav": r"the name m\xe9sange is not valid Unicode (UTF-8); rename it",
        r"m\xe9sange.wav": r"the name m\xe9sange.wav is not valid Unicode (UTF-8); rename it",
    }
    (folder / "link").symlink_to(latin)
    with pytest.raises(AudioError, match="rename it"):
        Recording.open(folder / "link" / "a.wav")
    for path in (latin, latin / "typo"):
        with pytest.raises(VocalclustError) as caught:
            open_recordings(path)
        assert rb"m\xe9sange" in str(caught.value).encode()
