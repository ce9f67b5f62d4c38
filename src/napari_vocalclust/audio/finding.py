"""Finding the recordings among files and folders, and which of them are the same one."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import soundfile

from napari_vocalclust.audio.decoding import check_intact, stamp_of, survey
from napari_vocalclust.audio.fingerprint import file_fingerprint
from napari_vocalclust.audio.recording import Recording, check_name, printable
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import AudioError, VocalclustError
from napari_vocalclust.common.progress import Progress, in_threads, silent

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
        except FileNotFoundError, NotADirectoryError:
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
    paths: Paths, channel: int | None = None, progress: Progress = silent, expansion: float | None = None
) -> tuple[list[Recording], list[AudioError]]:
    """The usable recordings, and why each other file or folder was skipped."""
    files, skipped = find_audio(paths)

    def attempt(file: Path) -> Recording | AudioError:
        try:
            check_intact(survey(file))
            return Recording.open(file, channel, expansion)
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


def match_recordings(known: Sequence[Recording], recordings: Sequence[Recording]) -> Array:
    """Each recording's place among the known ones, or -1.

    Sound and channel decide. Identical copies are told apart by the longest matching tail of their paths.
    """
    keys = _keys([*known, *recordings])
    twins: dict[tuple[str, int], list[int]] = {}
    for id, key in enumerate(keys[: len(known)]):
        twins.setdefault(key, []).append(id)
    pairs = [
        (-shared_tail(recording.path.parts, known[id].path.parts), row, id)
        for row, recording in enumerate(recordings)
        for id in twins.get(keys[len(known) + row], [])
    ]
    ids, taken = np.full(len(recordings), -1), set()
    for _, row, id in sorted(pairs):
        if ids[row] < 0 and id not in taken:
            ids[row] = id
            taken.add(id)
    return ids


def copies(recordings: Sequence[Recording]) -> dict[int, int]:
    """For the row of each later copy, the row of the first recording with the same samples and channel."""
    firsts: dict[tuple[str, int], list[int]] = {}
    found = {}
    for row, key in enumerate(_keys(recordings)):
        rivals = firsts.setdefault(key, [])
        first = next((first for first in rivals if _confirmed(recordings[first], recordings[row])), None)
        if first is None:
            rivals.append(row)
        else:
            found[row] = first
    return found


def _confirmed(a: Recording, b: Recording) -> bool:
    """A damaged FLAC keeps its original's fingerprint, and must not stand in for it."""
    return all(x.known_by_file or not y.path.is_file() or x.is_in(y.path) for x, y in ((a, b), (b, a)))


def _keys(recordings: Sequence[Recording]) -> list[tuple[str, int]]:
    """Fingerprint and channel. Where fingerprints of files meet those of sounds, the file at hand translates."""
    by_size: dict[str, list[Recording]] = {}
    for recording in recordings:
        if not recording.known_by_file:
            by_size.setdefault(recording.stamp.partition(":")[0], []).append(recording)
    today = {}
    if by_size:
        old = [recording for recording in recordings if recording.known_by_file]
        today = {r.fingerprint: new.fingerprint for r in old if not (new := r.current()).known_by_file}
        for size in {r.stamp.partition(":")[0] for r in old if r.fingerprint not in today}:
            today |= {name: new.fingerprint for new in by_size.get(size, []) if (name := _file_fingerprint(new))}
    return [(today.get(r.fingerprint, r.fingerprint), r.channel) for r in recordings]


def _file_fingerprint(recording: Recording) -> str | None:
    try:
        recording.verify()
        return file_fingerprint(recording.path, stamp_of(recording.path))
    except AudioError:
        return None
