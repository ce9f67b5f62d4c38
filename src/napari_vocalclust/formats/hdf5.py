"""The HDF5 file of the paper's authors (github.com/hwiora/semi_automated_clustering), in its two layouts."""

import io
import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from napari_vocalclust.audio.finding import relative_names
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.common.arrays import Array, principal_axes, sample_rows
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.formats.annotations import Annotations, annotations_of, map_distinct, refuse_long
from napari_vocalclust.formats.hints import Hints
from napari_vocalclust.formats.names import path_parts
from napari_vocalclust.formats.writing import Export
from napari_vocalclust.settings import PAPERS_MODEL

RATE, FFT_LENGTH, HOP = 32_000, 512, 128
ROWS, DEPTH_DB = slice(5, 128), 80
"""Of its spectrograms: from 312 Hz to a quarter of the rate, down to this far below a file's peak."""
HIGHEST_HZ = 20_000
"""A band that reaches higher gets spectrograms at a multiple of the rate, which the app reads from the file."""
BLOCK_SAMPLES = 2**21
WIDTH, COMPONENTS, FITTED_ROWS = 1280, 100, 4096
NAMES = "vocalclust_names"
"""A parameter of our own, with the name behind each cluster's number as JSON. The app keeps it when it saves."""


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with h5py.File(path, "r") as file:
            yield file
    except VocalclustError:
        raise
    except Exception as error:  # a file that is damaged or of another kind fails in many ways
        raise VocalclustError(
            f"{path} is damaged, or is not a file of the paper's program, with onsets and durations under segments/."
        ) from error


def recognises(path: Path, hints: Hints) -> bool:
    with _opened(path) as file:
        return "segments/onset_sec" in file or "segments/onset_sample" in file


def read(path: Path, hints: Hints) -> list[Annotations]:
    with _opened(path) as file:
        facts = dict(file["parameters"].attrs) if "parameters" in file else {}
        rate = float(facts.get("sr_processing", facts.get("scanrate", RATE)))
        segments = file["segments"]

        def column(name: str) -> Array:
            refuse_long(path, segments[name].size)
            return segments[name][()].ravel()

        if "onset_sec" in segments:
            onset, duration = column("onset_sec").astype(float), column("duration_sec").astype(float)
        else:
            onset, duration = column("onset_sample") / rate, column("duration_samples") / rate
        ids, clusters = (
            column(name).astype(np.int64) if name in segments else np.zeros(len(onset), np.int64)
            for name in ("file_id", "cluster_id")
        )
        names, files = json.loads(facts.get(NAMES, "{}")), _files(file, ids)
        labels = map_distinct(clusters, lambda id: str(names.get(str(id), id)) if id > 0 else "")
        columns = {"file": map_distinct(ids, files.__getitem__), "onset_s": onset, "offset_s": onset + duration}
        annotations = annotations_of(path, columns | {"label": labels})
        annotations.silent = sorted({*files.values()} - {*columns["file"], ""})
        if all(name and "/" not in name.removeprefix(f"file {id}/") for id, name in files.items()):
            hop = float(facts.get("hop_length", facts.get("nonoverlap", HOP)))
            annotations.lengths = {name: _columns(file, id) * hop / rate for id, name in files.items()}
        is_papers = str(facts.get("emb_model", PAPERS_MODEL)).endswith("large-v3")
        if is_papers and "embeddings/raw" in file and file["embeddings/raw"].shape[1:] == (WIDTH,):
            numbers = column("segment_id") if "segment_id" in segments else np.arange(len(onset))
            annotations.embeddings = partial(_embeddings, path, numbers)
    return [annotations]


def _files(file: Any, used: Array) -> dict[int, str]:
    """By number. A name that several have is told apart by that number, as if it were a folder."""
    stored = next((file[name] for name in ("files/path", "files/filename") if name in file), None)
    if stored is None:
        ids = np.unique(used).tolist()
        return {id: f"file {id}" * (len(ids) > 1) for id in ids}
    names = ["/" * name.startswith("/") + "/".join(path_parts(name)) for name in stored.asstr("utf-8")[()]]
    ids = file["files/file_id"][()].tolist() if "files/file_id" in file else range(len(names))
    repeats = Counter(names)
    return {id: f"file {id}/" * (repeats[name] > 1) + name for id, name in zip(ids, names, strict=True)}


def _columns(file: Any, id: int) -> float:
    """The length of a file's spectrogram, or NaN."""
    names = (f"spectrograms/{id}", f"spectrograms/file_{id:04d}")
    return next((file[name].shape[1] for name in names if name in file), np.nan)


def _embeddings(path: Path, numbers: Array) -> Array:
    """For the segments with these numbers; NaN for those that have none."""
    with _opened(path) as file:
        raw = file["embeddings/raw"]
        refuse_long(path, len(raw))
        stored = file["embeddings/segment_id"][()] if "embeddings/segment_id" in file else np.arange(len(raw))
        _, wanted, rows = np.intersect1d(numbers, stored, return_indices=True)
        found = np.full((len(numbers), WIDTH), np.nan, np.float32)
        found[wanted] = raw[()][rows]
    return np.where(np.isfinite(found).all(axis=1, keepdims=True), found, np.nan)


def write(export: Export) -> Iterator[tuple[str, bytes]]:
    if export.table.empty:
        raise VocalclustError("This labeling has no segments, and the paper's app cannot open such a file.")
    segments, arrays = export.segments, export.arrays()
    features, points = arrays["features"].astype(np.float32), arrays["embedding"].astype(np.float32)
    numbers = _cluster_numbers(export)
    recordings = [segments.recordings[id] for id in export.annotated]
    paths = np.array(relative_names([recording.path for recording in segments.recordings]), object)[export.annotated]
    rate = RATE if export.high_hz <= HIGHEST_HZ else RATE * int(np.ceil(4 * export.high_hz / RATE))
    centred, ids = features - features.mean(axis=0), np.arange(len(recordings), dtype=np.int32)
    datasets = {
        "segments/segment_id": np.arange(len(segments)),
        "segments/file_id": np.searchsorted(export.annotated, segments.recording).astype(np.int32),
        "segments/onset_sec": segments.onset_s,
        "segments/duration_sec": segments.duration_s,
        "segments/cluster_id": map_distinct(export.table["label"], numbers.get).astype(np.int32),
        "segments/umap": points,
        "segments/pca": centred @ principal_axes(features[sample_rows(len(features), FITTED_ROWS)], COMPONENTS),
        "files/file_id": ids,
        "files/filename": _texts([recording.path.name for recording in recordings]),
        "files/path": _texts(list(paths)),
        "embeddings/segment_id": np.arange(len(segments), dtype=np.int32),
        "embeddings/raw": features,
        "spectrograms/file_id": ids,
        "umap_maprange": np.stack([points.min(axis=0), points.max(axis=0)], axis=1).ravel(),
    }
    names = {number: name for name, number in numbers.items() if name and name != str(number)}
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        for name, data in datasets.items():
            file[name] = data
        for id, recording in enumerate(recordings):
            file.create_dataset(f"spectrograms/{id}", data=_spectrogram(recording, rate), compression="gzip")
        facts = {"sr_processing": rate, "hop_length": HOP, "emb_model": export.described_by, NAMES: json.dumps(names)}
        file.create_group("parameters").attrs.update(facts)
    yield "", buffer.getvalue()


def _cluster_numbers(export: Export) -> dict[str, int]:
    """A name that is a number keeps it, and 0 is for no cluster."""
    names = sorted(set(export.table["label"]) - {""})
    kept = {n: int(n) for n in names if n.isascii() and n.isdigit() and n[0] != "0" and len(n) < 10}
    free = (number for number in count(1) if str(number) not in kept)
    given = {name: next(free) for name in names if name not in kept}
    export.note_renamed("The paper's app numbers its clusters", given)
    return {"": 0} | kept | given


def _texts(names: list[str]) -> Array:
    """The app decodes strings of a fixed length as ASCII, and would stop at any other letter."""
    encoded = [name.encode() for name in names]
    return np.array(encoded, "S" if all(map(str.isascii, names)) else h5py.string_dtype())


def _spectrogram(recording: Recording, rate: int) -> Array:
    """From 0 at the file's peak to -127 at its floor. It is made in blocks of whole seconds, so that none drifts."""
    import soxr

    from napari_vocalclust.audio.spectrogram import decibels, power_spectra

    seconds, columns = max(BLOCK_SAMPLES // rate, 1), 1 + int(np.ceil(recording.duration * rate)) // HOP
    levels, peak, floor = np.empty((ROWS.stop - ROWS.start, columns), np.float16), -np.inf, np.inf
    for first in range(0, columns, seconds * rate // HOP):
        second, frames = first * HOP // rate, min(seconds * rate // HOP, columns - first)
        start, stop = second - 1, second + frames * HOP // rate + 2
        wave = soxr.resample(recording.read(start * recording.rate, stop * recording.rate), recording.rate, rate)
        block = decibels(power_spectra(wave, rate - FFT_LENGTH // 2 + HOP * np.arange(frames), FFT_LENGTH))
        levels[:, first : first + frames] = block[:, ROWS].T
        peak, floor = max(peak, block.max()), min(floor, block.min())
    depth = np.clip(peak - floor, 1, DEPTH_DB)
    return np.array([(np.clip((row - peak) / depth, -1, 0) * 127).astype(np.int8) for row in levels])
