"""Finding recordings that have moved."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_vocalclust.audio.decoding import survey
from napari_vocalclust.audio.finding import find_audio, match_recordings
from napari_vocalclust.audio.fingerprint import file_fingerprint, fingerprint
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.common.errors import AudioError
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.project.project import Project
from napari_vocalclust.workflow.analysis import features_like

SAME_FEATURES, SAME_WHISPER_FEATURES = 1e-3, 0.02
"""The share of their size by which rounding can change features. Only Whisper's may be computed in half precision."""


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
    path: Path, recordings: Sequence[Recording], folder: Path, progress: Progress = silent
) -> dict[int, Recording]:
    """A project's lost recordings that are under a folder, known by their samples whatever they are called now."""
    with Project.open(path) as project:
        lost = {id: recordings[id] for id in lost_recordings(recordings)}
        files, _ = find_audio([folder])
        found = _by_fingerprint(lost, files, progress)
        old = {id: recording for id, recording in lost.items() if id not in found and recording.known_by_file}
        return {id: recording.current() for id, recording in found.items()} | _by_features(project, old, files)


def _by_features(project: Project, lost: dict[int, Recording], files: list[Path]) -> dict[int, Recording]:
    """Format version 1 hashed whole files. One with new metadata is known by its name, length and features."""
    found, named = {}, dict[str, list[Path]]()
    rounding = SAME_WHISPER_FEATURES if project.run.settings.features.features == "whisper" else SAME_FEATURES
    for file in files:
        named.setdefault(file.name, []).append(file)
    for id, recording in lost.items():
        stored = project.results.features
        ids = np.flatnonzero((project.all_segments.recording == id) & np.isfinite(stored[:, 0]))
        for file in named.get(recording.path.name, []):
            with suppress(AudioError):
                new = Recording.open(file, recording.channel, recording.expansion)
                if (new.rate, new.frames) == (recording.rate, recording.frames):
                    segments = replace(project.all_segments[ids], recordings=[new], recording=0 * ids)
                    tolerance = rounding * np.abs(stored[ids]).max(initial=0)
                    if not len(ids) or np.allclose(
                        features_like(project, segments), stored[ids], rtol=0, atol=tolerance
                    ):
                        found[id] = new
    return found


def _by_fingerprint(lost: dict[int, Recording], files: list[Path], progress: Progress) -> dict[int, Recording]:
    wanted: dict[str, dict[int, Recording]] = {}
    for recording in lost.values():
        wanted.setdefault(recording.fingerprint, {})[recording.channel] = recording
    lengths = {r.frames for r in lost.values() if not r.known_by_file}
    sizes = {r.stamp.partition(":")[0] for r in lost.values() if r.known_by_file}
    candidates: list[Recording] = []
    for done, file in enumerate(files):
        progress("Looking for recordings", done, len(files))
        with suppress(AudioError):
            sound = survey(file)
            names = [fingerprint(sound)] if sound.frames in lengths else []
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
    """Point a project at its recordings after they have moved, and return those that are still lost.

    Args:
        project: An open project.
        folder: Where to look, subfolders included.
        progress: Called with the step's name, the amount done and the total.
    """
    project.move_recordings(search_recordings(project.path, project.recordings, Path(folder), progress))
    return list(lost_recordings(project.recordings).values())
