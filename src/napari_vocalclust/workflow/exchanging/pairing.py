"""An annotation file together with the recordings beside it."""

from contextlib import suppress
from pathlib import Path

import pandas as pd

from napari_vocalclust.audio.finding import is_audio
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.errors import AudioError
from napari_vocalclust.formats.locating import locate
from napari_vocalclust.formats.names import recording_names
from napari_vocalclust.formats.reading import name_index, read_annotations, read_file


def read_with_audio(path: Path, encoding: str | None = None) -> tuple[pd.DataFrame, list[Recording], list[str]]:
    """The rows in seconds, those of their recordings that are in the file's folder or named from there, and notes."""
    written = list(read_file(path, encoding=encoding).table["file"].unique())
    near = {*path.parent.iterdir(), *(path.parent / name for name in written if name and not Path(name).anchor)}
    audio = sorted(file for file in near if is_audio(file) and file.is_file())
    recordings = []
    if audio:
        index = name_index(audio)
        matches = [index.find(name, path) for name in (written if any(written) else recording_names(str(path)))]
        for place in dict.fromkeys(match.place for match in matches if match):
            with suppress(AudioError):
                recordings.append(Recording.open(audio[place]))
    if recordings and len(recordings) >= len(written):
        located = locate(path, recordings, encoding=encoding)
        return located.table, recordings, located.notes
    annotations = read_annotations(path, encoding=encoding)
    return annotations.table, recordings, annotations.notes
