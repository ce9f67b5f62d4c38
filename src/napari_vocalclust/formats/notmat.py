"""evsonganaly's `.not.mat`: times in milliseconds, and one character for each label."""

import io
import json
import string
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.io import loadmat, savemat

from napari_vocalclust.common.errors import VocalclustError, listed
from napari_vocalclust.formats.annotations import Annotations, annotations_of
from napari_vocalclust.formats.text import read_bytes
from napari_vocalclust.formats.writing import Export

UNLABELLED = "-"
CHARACTERS = string.ascii_letters + string.digits + string.punctuation.replace(UNLABELLED, "")
KEY = "vocalclust_names"
"""A variable of our own, with the full name behind each character as JSON. Other programs pass over it."""
SETTINGS = {"threshold": 0.0, "min_int": 0.0, "min_dur": 0.0, "sm_win": 2.0}
"""evsonganaly needs these to open a file, although its segmenter did not make the boundaries."""


def recognises(path: Path) -> bool:
    return True


def read(path: Path, label_column: str | None = None, encoding: str | None = None) -> list[Annotations]:
    data = read_bytes(path)
    try:
        variables = loadmat(io.BytesIO(data), variable_names=["onsets", "offsets", "labels", KEY])
        onset, offset = (variables[name].astype(float).ravel() / 1000 for name in ("onsets", "offsets"))
        stored = variables.get("labels", np.array([UNLABELLED * len(onset)])).ravel()
        if stored.dtype.kind == "O":  # a cell array, with a text for each segment
            labels = ["".join(cell.ravel()) for cell in stored]
        else:
            labels = list("".join(stored) if stored.dtype.kind == "U" else map(chr, stored.astype(int)))
        names = json.loads("".join(variables.get(KEY, ["{}"]))) | {UNLABELLED: ""}
    except Exception as error:  # SciPy reports a damaged file in a dozen ways
        raise VocalclustError(
            f"{path} is damaged, or lacks evsonganaly's onsets and offsets. In MATLAB, save it again with -v7."
        ) from error
    if not len(onset) == len(offset) == len(labels):
        raise VocalclustError(
            f"{path} has {len(onset)} onsets, {len(offset)} offsets and {len(labels)} labels, so they cannot be "
            "paired. Correct it in evsonganaly."
        )
    labels = [str(names.get(label, label)) for label in labels]
    return [annotations_of(path, {"onset_s": onset, "offset_s": offset, "label": labels})]


def write(export: Export) -> Iterator[tuple[str, bytes]]:
    names = sorted(set(export.table["label"]) - {""})
    if len(names) > len(CHARACTERS):
        raise VocalclustError(
            f"A .not.mat file has characters for {len(CHARACTERS)} clusters, and these are {len(names)}. "
            "Merge some, or choose another format."
        )
    free = (character for character in CHARACTERS if character not in names)
    renamed = {name: next(free) for name in names if name not in set(CHARACTERS)}
    if renamed:
        pairs = listed((f"{name!r} is {character}" for name, character in renamed.items()), len(renamed))
        export.notes.append(f"evsonganaly allows one character for a label, so {pairs}. Importing restores the names.")
    export.note_overlaps("evsonganaly expects none")
    key = json.dumps({character: name for name, character in renamed.items()})
    for name, recording, part in export.by_recording(export.table):
        variables = {
            "Fs": float(recording.rate),
            "fname": recording.path.name,
            "onsets": part[["onset_s"]].to_numpy() * 1000,
            "offsets": part[["offset_s"]].to_numpy() * 1000,
            "labels": "".join(renamed.get(label, label or UNLABELLED) for label in part["label"]),
        }
        buffer = io.BytesIO()
        savemat(buffer, variables | SETTINGS | {KEY: key}, do_compression=True)  # its checksum reveals damage
        yield name, buffer.getvalue()
