"""Finding recordings that have moved."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from napari_vocalclust.audio.finding import find_audio
from napari_vocalclust.audio.fingerprint import file_fingerprint, fingerprint
from napari_vocalclust.audio.identity import match_recordings
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.survey import survey
from napari_vocalclust.errors import AudioError
from napari_vocalclust.progress import Progress, silent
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
    """The lost recordings that are under a folder, known by their samples whatever they are called now."""
    lost = {id: recordings[id] for id in lost_recordings(recordings)}
    wanted: dict[str, dict[int, Recording]] = {}
    for recording in lost.values():
        wanted.setdefault(recording.fingerprint, {})[recording.channel] = recording
    shapes = {(r.rate, r.frames) for r in lost.values() if not r.known_by_file}
    sizes = {r.stamp.partition(":")[0] for r in lost.values() if r.known_by_file}
    files, _ = find_audio([folder])
    candidates: list[Recording] = []
    for done, file in enumerate(files):
        progress("Looking for recordings", done, len(files))
        with suppress(AudioError):
            sound = survey(file)
            names = [fingerprint(sound)] if (sound.rate, sound.frames) in shapes else []
            names += [file_fingerprint(file, sound.stamp)] if sound.stamp.partition(":")[0] in sizes else []
            candidates += [
                replace(recording, path=file, stamp=Recording.open(file, recording.channel).stamp)
                for name in names
                for recording in wanted.get(name, {}).values()
                if recording.is_in(file)
            ]
    rows = match_recordings(candidates, list(lost.values()))
    return {
        id: replace(recording, path=candidates[row].path, stamp=candidates[row].stamp)
        for (id, recording), row in zip(lost.items(), rows, strict=True)
        if row >= 0
    }


def relink(project: Project, folder: Path | str, progress: Progress = silent) -> list[AudioError]:
    """Point the project at its recordings under a folder, and return those that are still lost."""
    project.move_recordings(search_recordings(project.recordings, Path(folder), progress))
    return list(lost_recordings(project.recordings).values())
