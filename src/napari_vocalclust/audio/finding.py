"""Finding the recordings among files and folders."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import soundfile

from napari_vocalclust.audio.recording import Recording, check_name, printable
from napari_vocalclust.errors import AudioError, VocalclustError
from napari_vocalclust.progress import Progress, silent
from napari_vocalclust.threads import in_threads

_NOT_SUFFIXES = {"RAW", "MAT4", "MAT5", "HTK"}  # headerless, or rarely sound
SUFFIXES = {f".{name.lower()}" for name in soundfile.available_formats().keys() - _NOT_SUFFIXES}
SUFFIXES |= {".aif", ".aifc", ".bwf", ".cbin", ".oga", ".opus", ".sph", ".wave"}
_OTHER_SOUND = ".3gp .aac .ac3 .amr .ape .dsf .m4a .m4b .mka .mov .mp4 .pcm .shn .sud .tta .webm .wma .wv .x3a"
UNDECODABLE = {
    **dict.fromkeys(_OTHER_SOUND.split(), "convert it to WAV or FLAC"),
    **dict.fromkeys([".w4v", ".wac"], "convert it to WAV with Kaleidoscope"),
    ".zc": "they hold zero crossings and no sound, so use the full-spectrum recording",
}
"""What to do about each kind of recording that libsndfile does not decode."""

Paths = Path | str | Sequence[Path | str]
"""One file or folder, or several."""


def is_audio(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith("._")


def files_under(folder: Path, unreadable: list[OSError] | None = None) -> Iterator[Path]:
    """Every file below a folder, in name order, without hidden ones such as macOS `._` sidecars.

    The errors of folders that cannot be listed are added to `unreadable`.
    """
    seen = set()
    onerror = None if unreadable is None else unreadable.append
    for parent, folders, names in os.walk(folder, onerror=onerror, followlinks=True):
        real = os.path.realpath(parent)
        folders[:] = [] if real in seen else sorted(name for name in folders if not name.startswith("."))
        if real not in seen:
            yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        seen.add(real)


def find_audio(paths: Paths) -> tuple[list[Path], list[AudioError]]:
    """The files named and the audio files in the folders named, each once and in name order; and what is left out."""
    named: set[Path] = set()
    within: set[Path] = set()
    unreadable: list[OSError] = []
    for path in (Path(os.path.abspath(path)) for path in _listed(paths)):
        try:
            path.lstat()
        except (FileNotFoundError, NotADirectoryError):
            raise VocalclustError(f"{printable(path)} does not exist. Check the spelling.") from None
        except OSError as error:
            unreadable.append(error)
            continue
        if os.path.isdir(path):  # noqa: PTH112, as Path.is_dir raises for a link into a closed folder
            within.update(files_under(path, unreadable))
        elif not path.name.startswith("._"):
            named.add(path)
    reasons = {Path(e.filename): f"it cannot be read ({e.strerror}); check its permissions" for e in unreadable}
    files = []
    for path in sorted(named | within):
        if reason := _obstacle(path):
            reasons[path] = reason
        elif path in named or is_audio(path):
            try:
                check_name(path)
                files.append(path)
            except AudioError as error:
                reasons[path] = error.reason
    return files, [AudioError(printable(path), reason) for path, reason in sorted(reasons.items())]


def open_recordings(
    paths: Paths, channel: int | None = None, progress: Progress = silent
) -> tuple[list[Recording], list[AudioError]]:
    """The usable recordings, and why each other file or folder was skipped."""
    files, skipped = find_audio(paths)

    def attempt(file: Path) -> Recording | AudioError:
        try:
            return Recording.open(file, channel)
        except AudioError as error:
            return error

    recordings = []
    for done, opened in enumerate(in_threads(attempt, files)):
        progress("Checking recordings", done, len(files))
        if isinstance(opened, AudioError):
            skipped.append(opened)
        else:
            recordings.append(opened)
    if not recordings:
        reasons = "".join(f"\n{error}" for error in skipped) or " WAV, FLAC, AIFF, MP3, Ogg and .cbin files are read."
        places = ", ".join(str(printable(path)) for path in _listed(paths))
        raise VocalclustError(f"No usable recording in {places}.{reasons}")
    return recordings, skipped


def _obstacle(path: Path) -> str | None:
    # Any broken link counts, since it may stand for a folder of recordings.
    if os.path.islink(path) and not os.path.exists(path):  # noqa: PTH110, PTH114
        return f"it is a link to {printable(path.readlink())}, which is not there; connect that disk, or mend the link"
    suffix = path.suffix.lower()
    return f"{suffix} files cannot be read; {UNDECODABLE[suffix]}" if suffix in UNDECODABLE else None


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
