"""What each segment's audio says by itself, whatever its label, and a cache of that.

The cache is in the user's cache folder, so that a job which only reads a project, or cannot write to it, has one too.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from platformdirs import user_cache_path

from napari_vocalclust.audio.band import Band
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.common.files import written_whole
from napari_vocalclust.common.progress import Progress, in_threads, silent
from napari_vocalclust.measuring.acoustics import spectrum_measures
from napari_vocalclust.measuring.columns import SPECTRUM
from napari_vocalclust.measuring.harmonics import CANDIDATES, candidates
from napari_vocalclust.project.dataset import Dataset

HEARD = np.dtype([("key", np.uint64), ("spectrum", float, len(SPECTRUM)), ("candidates", CANDIDATES)])
METHOD = 1
"""Raise it when `listen` would give other numbers, so that no cache of the old ones is used."""
SAMPLES_AT_ONCE = 2**21
WORTH_KEEPING = 1000
"""Fewer segments are measured in a moment."""
MOST_BYTES = 2**30
"""Of all projects' caches together. Those used longest ago go first."""


def listen(segments: Segments, band: Band, progress: Progress = silent) -> Array:
    """`HEARD` for each segment, within its own frequency bounds or else within `band`."""
    heard, bands, rates = np.zeros(len(segments), HEARD), _bands(segments, band), segments.rate

    def fill(spans: list[Array]) -> int:
        rows, waves = np.concatenate(spans), [wave for span in spans for wave in segments.read_span(span)]
        rate = int(rates[rows[0]])
        found = candidates(waves, rate, bands[rows])
        # A very long segment was read in excerpts.
        found["step_s"] *= (segments.stop[rows] - segments.start[rows] + 1) / [len(wave) + 1 for wave in waves]
        heard["spectrum"][rows], heard["candidates"][rows] = spectrum_measures(waves, rate, bands[rows], band), found
        return len(rows)

    done = 0
    for count in in_threads(fill, list(_batches(segments))):
        progress("Measuring segments", done := done + count, len(segments))
    return heard


def _bands(segments: Segments, band: Band) -> Array:
    own = segments.band_or(band)
    return np.where(own[:, :1] < own[:, 1:], own, band)


def _batches(segments: Segments) -> Iterator[list[Array]]:
    """Spans of one rate."""
    rates, lengths, batch, samples = segments.rate, segments.length, list[Array](), 0
    for rows in segments.spans():
        if batch and (samples > SAMPLES_AT_ONCE or rates[rows[0]] != rates[batch[0][0]]):
            yield batch
            batch, samples = [], 0
        batch.append(rows)
        samples += lengths[rows].sum()
    if batch:
        yield batch


def listen_cached(project: Dataset, ids: Array, progress: Progress = silent) -> Array:
    """As `listen`, by the run's band. The recordings must be at hand, so that a result never depends on the cache."""
    segments, band = project.all_segments[ids], project.run.scale.band
    for id in np.unique(segments.recording):
        project.recordings[id].verify()
    path, keys = _cache_path(project), _keys(segments, band)
    kept = _read(path)
    places = pd.Index(kept["key"]).get_indexer(keys)
    heard, new = np.empty(len(ids), HEARD), places < 0
    heard[~new], heard[new] = kept[places[~new]], listen(segments[new], band, progress)
    heard["key"] = keys
    if new.sum() >= WORTH_KEEPING:
        current = np.isin(kept["key"], _keys(project.all_segments, band))
        _write(path, np.concatenate([kept[current], heard[new][~pd.Index(keys[new]).duplicated()]]))
    return heard


def _keys(segments: Segments, band: Band) -> Array:
    """A hash of all that a result depends on."""
    method = f"{METHOD} {version('napari-vocalclust')} {band[0]:g} {band[1]:g}"
    sounds = np.array([f"{method} {r.fingerprint} {r.channel} {r.rate}" for r in segments.recordings], object)
    low, high = _bands(segments, band).T
    parts = pd.util.hash_array(sounds)[segments.recording], segments.start, segments.stop, low, high
    return pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(parts))), index=False).to_numpy()


def _cache_path(project: Dataset) -> Path:
    name = hashlib.sha256(os.fsencode(project.path.resolve())).hexdigest()[:32]
    return user_cache_path("napari-vocalclust", appauthor=False) / "measurements" / f"{name}.npz"


def _read(path: Path) -> Array:
    """An archive has a checksum, so a damaged one counts as none."""
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), path.open("rb") as file:
        if (kept := np.load(file, allow_pickle=False)["heard"]).dtype == HEARD:
            with suppress(OSError):
                path.touch()
            return kept
    return np.empty(0, HEARD)


def _write(path: Path, heard: Array) -> None:
    with suppress(OSError, VocalclustError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with written_whole(path, overwrite=True) as partial:
            np.savez(partial, heard=heard)
        total = 0
        for other in sorted(path.parent.glob("*.npz"), key=lambda other: -other.stat().st_mtime):
            if (total := total + other.stat().st_size) > MOST_BYTES and other != path:
                other.unlink()
