"""Finding the recordings among files and folders."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import soundfile

from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.errors import AudioError, VocalclustError
from napari_vocalclust.progress import Progress, silent

_NOT_SUFFIXES = {"RAW", "MAT4", "MAT5", "HTK"}  # headerless, or rarely sound
SUFFIXES = {f".{name.lower()}" for name in soundfile.available_formats().keys() - _NOT_SUFFIXES}
SUFFIXES |= {".aif", ".aifc", ".bwf", ".cbin", ".oga", ".opus", ".sph", ".wave"}

Paths = Path | str | Sequence[Path | str]
"""One file or folder, or several."""


def is_audio(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith("._")


def files_under(folder: Path) -> Iterator[Path]:
    """Every file below a folder, in name order, without hidden ones such as macOS `._` sidecars."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        folders[:] = [] if real in seen else sorted(name for name in folders if not name.startswith("."))
        if real not in seen:
            yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        seen.add(real)


def find_audio(paths: Paths) -> list[Path]:
    """The files named, and the audio files in the folders named, each once and in name order."""
    found: set[Path] = set()
    for path in (Path(os.path.abspath(path)) for path in _listed(paths)):
        if path.is_dir():
            found.update(filter(is_audio, files_under(path)))
        elif not path.exists():
            raise VocalclustError(f"{path} does not exist. Check the spelling.")
        elif not path.name.startswith("._"):
            found.add(path)
    return sorted(found)


def open_recordings(
    paths: Paths, channel: int = 1, progress: Progress = silent
) -> tuple[list[Recording], list[AudioError]]:
    """The usable recordings, and why each other file was skipped."""
    files = find_audio(paths)
    recordings, skipped = [], []
    for done, file in enumerate(files):
        progress("Checking recordings", done, len(files))
        try:
            recordings.append(Recording.open(file, channel))
        except AudioError as error:
            skipped.append(error)
    if not recordings:
        reasons = "".join(f"\n{error}" for error in skipped) or " WAV, FLAC, AIFF, MP3, Ogg and .cbin files are read."
        raise VocalclustError(f"No usable recording in {', '.join(map(str, _listed(paths)))}.{reasons}")
    return recordings, skipped


def _listed(paths: Paths) -> Sequence[Path | str]:
    return [paths] if isinstance(paths, Path | str) else paths


def shared_tail(a: Sequence[str], b: Sequence[str]) -> int:
    """How many last parts two paths have in common."""
    pairs = zip(reversed(a), reversed(b), strict=False)
    return next((count for count, (x, y) in enumerate(pairs) if x != y), min(len(a), len(b)))


def relative_names(paths: Sequence[Path]) -> list[str]:
    """Each path below the deepest folder that holds them all, with forward slashes."""
    if len({path.anchor for path in paths}) != 1:
        return [path.as_posix() for path in paths]
    depth = len(Path(os.path.commonpath([path.parent for path in paths])).parts)
    return ["/".join(path.parts[depth:]) for path in paths]
