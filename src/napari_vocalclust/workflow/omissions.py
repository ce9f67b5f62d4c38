"""What a job says at its end of the recordings that it left out, repaired or found nothing in."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from napari_vocalclust.audio.band import Scale
from napari_vocalclust.audio.recording import Recording, other_channel_with_sound
from napari_vocalclust.common.errors import AudioError, counted, listed

MOST_LISTENED_TO = 20


def reading_notes(recordings: Iterable[Recording], skipped: Iterable[AudioError]) -> list[str]:
    return grouped((r.path, r.note) for r in recordings) + [f"Skipped {error}." for error in skipped]


def grouped(notes: Iterable[tuple[Path, str]]) -> list[str]:
    """A note that many files share is given once."""
    names: dict[str, list[str]] = {}
    for path, note in notes:
        names.setdefault(note, []).append(path.name)
    return [f"{listed(files)}: {note}." for note, files in names.items() if note]


def as_copy(path: Path, original: Path) -> AudioError:
    return AudioError(path, f"it is a copy of {original}, and its sounds would count twice")


def nothing_found(recordings: Sequence[Recording], scale: Scale) -> list[str]:
    """For those in which the segmenter found no segment."""
    names = listed(recording.path.name for recording in recordings)
    note = f"Found no vocalization at {scale} in {counted(len(recordings), 'recording')}: {names}."
    return [f"{note} {other_channels(recordings)}".strip()] if recordings else []


def other_channels(recordings: Sequence[Recording]) -> str:
    some = recordings[:: len(recordings) // MOST_LISTENED_TO + 1]
    heard = [f"channel {channel} of {r.path.name}" for r in some if (channel := other_channel_with_sound(r))]
    return f"There is sound on {listed(heard, 3)}; --channel chooses it." if heard else ""


def not_annotated(recordings: Sequence[Recording], covered: Iterable[int]) -> list[str]:
    mentioned = set(covered)
    names = [recording.path.name for row, recording in enumerate(recordings) if row not in mentioned]
    note = f"The annotations do not mention {counted(len(names), 'recording')}, which got no segments: {listed(names)}."
    return [note] if names else []


def set_aside(path: Path | None) -> list[str]:
    return [f"People had worked in the project that this replaces, so it is kept as {path}."] if path else []
