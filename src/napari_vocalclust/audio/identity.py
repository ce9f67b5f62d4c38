"""Which recordings are the same one."""

from collections.abc import Sequence

import numpy as np

from napari_vocalclust.arrays import Array
from napari_vocalclust.audio.finding import shared_tail
from napari_vocalclust.audio.fingerprint import file_fingerprint
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.survey import stamp_of
from napari_vocalclust.errors import AudioError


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
