"""Finding recordings that have moved."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from napari_vocalclust.audio.finding import find_audio
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.errors import AudioError
from napari_vocalclust.progress import Progress, silent
from napari_vocalclust.project.catalogue import match_recordings
from napari_vocalclust.project.project import Project


def lost_recordings(recordings: Sequence[Recording]) -> dict[int, AudioError]:
    """Those that are missing or have changed, by id."""
    lost = {}
    for id, recording in enumerate(recordings):
        try:
            recording.verify()
        except AudioError as error:
            lost[id] = error
    return lost


def search_recordings(
    recordings: Sequence[Recording], folder: Path, progress: Progress = silent
) -> dict[int, Recording]:
    """The lost recordings that are under a folder, known by their contents whatever they are called now."""
    lost = list(lost_recordings(recordings))
    sizes = {recordings[id].stamp.partition(":")[0] for id in lost}
    files = [file for file in find_audio([folder]) if str(file.stat().st_size) in sizes]
    candidates: list[Recording] = []
    for done, file in enumerate(files):
        progress("Looking for recordings", done, len(files))
        with suppress(AudioError):
            opened = Recording.open(file)
            candidates += [replace(opened, channel=channel) for channel in {recordings[id].channel for id in lost}]
    rows = match_recordings(candidates, [recordings[id] for id in lost])
    return {id: candidates[row] for id, row in zip(lost, rows, strict=True) if row >= 0}


def relink(project: Project, folder: Path | str, progress: Progress = silent) -> list[AudioError]:
    """Point the project at its recordings under a folder, and return those that are still lost."""
    project.move_recordings(search_recordings(project.recordings, Path(folder), progress))
    return list(lost_recordings(project.recordings).values())
