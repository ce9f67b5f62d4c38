"""A WAV file for each segment, in a folder for each cluster."""

import io
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from scipy.io import wavfile

from napari_vocalclust.common.errors import first_free, listed
from napari_vocalclust.formats.annotations import NO_LABEL
from napari_vocalclust.formats.writing import Export

LONGEST_NAME = 50
"""Characters, so that a folder's name fits every file system's 255 bytes."""
_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^[. ]|[. ]$')
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def write(export: Export) -> Iterator[tuple[str, bytes]]:
    labels, ids = export.table["label"].to_numpy(), export.table.index
    folders = _folder_names(sorted(set(labels)))
    if changed := [f"{label!r} is in {folder}" for label, folder in folders.items() if label and label != folder]:
        export.notes.append(f"Not every name can be a folder's, so {listed(changed, len(changed))}.")
    stems = _flat_stems(export)
    for row, wave, rate in export.segments.waves(whole=True):
        whole = wave * 2**15
        fits = np.array_equal(whole, np.clip(np.rint(whole), -(2**15), 2**15 - 1))
        buffer = io.BytesIO()
        # soundfile would write to memory through C callbacks, which swallow an interrupt and lose samples.
        wavfile.write(buffer, rate, whole.astype(np.int16) if fits else wave.astype(np.float32))
        yield (
            f"{folders[labels[row]]}/{stems[export.segments.recording[row]]}_segment{ids[row]:06}.wav",
            buffer.getvalue(),
        )


def earlier_files(export: Export) -> list[Path]:
    """An earlier export's clips of these recordings. Left there, they would stay in clusters that they have left."""
    stems = set(_flat_stems(export))
    matches = ((path, re.fullmatch(r"(.*)_segment\d{6,}", path.stem)) for path in export.output.glob("*/*.wav"))
    return [path for path, match in matches if match and match[1] in stems]


def _flat_stems(export: Export) -> list[str]:
    return [stem.replace("/", "_") for stem in export.stems]


def _folder_names(labels: Iterable[str]) -> dict[str, str]:
    """Never a path, and distinct even where `a` and `A` are one folder."""
    folders: dict[str, str] = {}
    taken: set[str] = set()
    for label in labels:
        safe = unicodedata.normalize("NFC", _UNSAFE.sub("_", label[:LONGEST_NAME])) or NO_LABEL
        safe = "_" + safe if _DEVICE.fullmatch(safe) else safe
        taken.add(free := first_free(safe.casefold(), taken))
        folders[label] = safe + free.removeprefix(safe.casefold())
    return folders
