"""evsonganaly's `.not.mat`: times in milliseconds, and one character for each label."""

import io
import json
import string
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
from scipy.io import loadmat, savemat

from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import AudioError, VocalclustError
from napari_vocalclust.formats.annotations import Annotations, annotations_of
from napari_vocalclust.formats.hints import Hints
from napari_vocalclust.formats.text import read_bytes, read_text
from napari_vocalclust.formats.writing import Export

UNLABELLED = "-"
CHARACTERS = string.ascii_letters + string.digits + string.punctuation.replace(UNLABELLED, "")
KEY = "vocalclust_names"
"""A variable of our own, with the full name behind each character as JSON. Other programs pass over it."""
KEY_SUFFIX = ".names"
"""In place of .mat, for a file with the same JSON: evsonganaly drops the variable when it saves."""
SMOOTHING_MS, SHORTEST_GAP_MS, SHORTEST_MS, THRESHOLD = 2.0, 5.0, 30.0, 10_000.0
"""evsonganaly's own settings. The threshold is for the squared 16-bit samples of a .cbin."""
BAND = 500, 10_000
EDGES, MARGIN_S = 40, 0.02
"""The threshold is measured at so many of a recording's segments, with so much sound on either side of an edge."""


def recognises(path: Path, hints: Hints) -> bool:
    return True


def read(path: Path, hints: Hints) -> list[Annotations]:
    data = read_bytes(path)
    try:
        variables = loadmat(io.BytesIO(data), variable_names=["onsets", "offsets", "labels", KEY])
        onset, offset = (variables[name].astype(float).ravel() / 1000 for name in ("onsets", "offsets"))
        stored = variables.get("labels", np.array([UNLABELLED * len(onset)])).ravel()
        if stored.dtype.kind == "O":  # a cell array, with a text for each segment
            labels = ["".join(cell.ravel()) for cell in stored]
        else:
            labels = list("".join(stored) if stored.dtype.kind == "U" else map(chr, stored.astype(int)))
        names = json.loads("".join(variables[KEY]) if KEY in variables else _key_beside(path)) | {UNLABELLED: ""}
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


def _key_beside(path: Path) -> str:
    beside = path.with_suffix(KEY_SUFFIX)
    return read_text(beside) if beside.is_file() else "{}"


def earlier_files(export: Export) -> list[Path]:
    """Left there, an earlier export's names would be given to this one's characters."""
    paths = ((export.output / name).with_suffix(KEY_SUFFIX) for name, _, _ in export.by_recording(export.table))
    return [path for path in paths if path.is_file()]


def write(export: Export) -> Iterator[tuple[str, bytes]]:
    names = sorted(set(export.table["label"]) - {""})
    if len(names) > len(CHARACTERS):
        raise VocalclustError(
            f"A .not.mat file has characters for {len(CHARACTERS)} clusters, and these are {len(names)}. "
            "Merge some, or choose another format."
        )
    free = (character for character in CHARACTERS if character not in names)
    renamed = {name: next(free) for name in names if name not in set(CHARACTERS)}
    export.note_renamed("evsonganaly allows one character for a label", renamed)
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
        savemat(
            buffer, variables | _settings(recording, part) | {KEY: key}, do_compression=True
        )  # its checksum reveals damage
        yield name, buffer.getvalue()
        if name and renamed:
            yield str(PurePosixPath(name).with_suffix(KEY_SUFFIX)), key.encode()


def _settings(recording: Recording, part: pd.DataFrame) -> dict[str, float]:
    """Those with which evsonganaly would find much the same segments. It carries them on to the next file."""
    onset, offset = part["onset_s"].to_numpy() * 1000, part["offset_s"].to_numpy() * 1000
    gaps = onset[1:] - offset[:-1]
    step = len(part) // EDGES + 1
    return {
        "threshold": _threshold(recording, np.concatenate([onset[::step], offset[::step]]) / 1000),
        "min_int": (gaps[gaps > 0] / 2).min(initial=SHORTEST_GAP_MS),
        "min_dur": ((offset - onset) / 2).min(initial=SHORTEST_MS),
        "sm_win": SMOOTHING_MS,
    }


def _threshold(recording: Recording, edges: Array) -> float:
    """The usual height of evsonganaly's envelope at these times. It draws its marks there, on a log axis."""
    from scipy.signal import butter, sosfiltfilt

    rate, scale = recording.rate, 2**30 if recording.path.suffix.lower() == ".cbin" else 1
    margin, half = max(round(MARGIN_S * rate), 64), max(round(SMOOTHING_MS / 2000 * rate), 1)
    with suppress(AudioError):
        waves = [recording.read(at - margin, at + margin) for at in np.rint(edges * rate).astype(int)]
        band = np.minimum(BAND, [0.1 * rate, 0.49 * rate])
        filtered = sosfiltfilt(butter(4, band, "bandpass", fs=rate, output="sos"), np.reshape(waves, (-1, 2 * margin)))
        power = np.mean(filtered[:, margin - half : margin + half] ** 2, axis=1)
        if (power > 0).any():
            return float(np.median(power[power > 0])) * scale
    return THRESHOLD / 2**30 * scale
