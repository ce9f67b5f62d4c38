"""The record of an analysis, and what it gave each segment."""

import io
import json
from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple

import numpy as np

from napari_vocalclust.audio.band import AUDIBLE, Scale
from napari_vocalclust.audio.whisper import pick_device, require_torch
from napari_vocalclust.common.arrays import NO_IDS, Array, Fitted
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.project.database import Database
from napari_vocalclust.settings import RunSettings

FITTED = ("segmenter", "features", "tree")


class Boundaries(NamedTuple):
    """How many of the clustered segments had their boundaries from each source."""

    segmenter: int = 0
    annotations: int = 0
    person: int = 0
    """Drawn, corrected or checked in the project."""
    earlier: int = 0
    """From the segmenter of an earlier run."""


@dataclass(frozen=True, eq=False)
class Run:
    id: str = ""
    """It names the features and the embedding. It is blank in a project that has not been analysed."""
    settings: RunSettings = field(default_factory=RunSettings)
    scale: Scale = AUDIBLE
    boundaries: Boundaries = field(default_factory=Boundaries)
    versions: dict[str, str] = field(default_factory=dict)
    """Of the libraries that it used."""
    labeling: str = ""
    """The name that it gave its result."""
    segmenter: Fitted = field(default_factory=dict)
    features: Fitted = field(default_factory=dict)
    tree: Fitted = field(default_factory=dict)
    """What each step fitted."""
    clustered: Array = field(default_factory=NO_IDS.copy)
    """The ids of the segments that were embedded, in the order of the tree's rows."""
    others: Array = field(default_factory=NO_IDS.copy)
    """Those that were left out as rejected, and those of recordings that were added since."""
    found: Array = field(default_factory=NO_IDS.copy)
    """Those that this segmenter found."""

    @property
    def segments(self) -> Array:
        return np.union1d(self.clustered, self.others)

    def settings_here(self, device: str | None = None) -> RunSettings:
        """The settings, on `device` or else on their own, unless this computer lacks that."""
        stored = self.settings.features.device
        if device is None and stored not in ("auto", "cpu"):
            try:
                require_torch("whisper")
                pick_device(stored)
            except VocalclustError:
                stored = "auto"
        return RunSettings.from_options(**self.settings.as_options() | {"device": device or stored})

    def with_added(self, ids: Array) -> Run:
        """With the segments that its segmenter has found in more recordings."""
        others = np.setdiff1d(np.union1d(self.others, ids), self.clustered)
        return replace(self, others=others, found=np.union1d(self.found, ids))


def read_run(database: Database) -> Run:
    rows = database.rows("SELECT id, labeling, settings, scale, boundaries, versions FROM run")
    if not rows:
        return Run()
    [(id, labeling, *texts)] = rows
    settings, scale, boundaries, versions = map(json.loads, texts)
    arrays: dict[str, Fitted] = {step: {} for step in (*FITTED, "run")}
    for step, name, npy in database.rows("SELECT step, name, npy FROM fitted"):
        arrays[step][name] = np.lib.format.read_array(io.BytesIO(npy), allow_pickle=False)
    return Run(
        id,
        RunSettings.from_options(**settings),
        Scale(**scale),
        Boundaries(**boundaries),
        versions,
        labeling,
        arrays["segmenter"],
        arrays["features"],
        arrays["tree"],
        arrays["run"]["clustered"],
        arrays["run"]["others"],
        arrays["run"]["found"],
    )


def write_run(database: Database, run: Run) -> None:
    facts = run.settings.as_options(), asdict(run.scale), run.boundaries._asdict(), run.versions
    arrays = {step: getattr(run, step) for step in FITTED} | {
        "run": {name: getattr(run, name) for name in ("clustered", "others", "found")}
    }
    database.write("DELETE FROM run")
    database.write("INSERT INTO run VALUES (?, ?, ?, ?, ?, ?)", [(run.id, run.labeling, *map(json.dumps, facts))])
    database.write("DELETE FROM fitted")
    rows = ((step, name, _npy(array)) for step, fitted in arrays.items() for name, array in fitted.items())
    database.write("INSERT INTO fitted VALUES (?, ?, ?)", rows)


def _npy(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


class Results:
    def __init__(self, database: Database, run: str, segments: int) -> None:
        self._database, self._run = database, run
        self._features: Array | None = None
        self.points: Array = np.full((segments, 2), np.nan, np.float32)
        """The embedding: (x, y) per segment id; NaN for a segment that has no place yet."""
        rows = np.array(database.rows("SELECT segment, x, y FROM point"), float).reshape(-1, 3)
        self.points[rows[:, 0].astype(np.int64)] = rows[:, 1:]

    def resize(self, segments: int) -> None:
        self.points = _padded(self.points, segments)

    @property
    def features(self) -> Array:
        """A row per segment id; NaN where the cache has none. The workflow's `project_features` fills those.

        They are large, so they are read at their first use. If another program has run the analysis again by then,
        the file's are no longer this run's, and count as missing.
        """
        if self._features is None:
            database, ours = self._database, "FROM feature WHERE segment < ? AND (SELECT id FROM run) = ?"
            with database.snapshot(), database.parsing():
                width = database.value(f"SELECT length(vector) / 4 {ours} LIMIT 1", len(self.points), self._run)
                features = np.full((len(self.points), width or 1), np.nan, np.float32)
                for id, vector in database.stream(f"SELECT segment, vector {ours}", len(self.points), self._run):
                    features[id] = np.frombuffer(vector, "<f4")
            self._features = features
        self._features = _padded(self._features, len(self.points))
        return self._features

    def set_features(self, ids: Array, features: Array) -> None:
        rows = zip(ids.tolist(), map(np.ndarray.tobytes, features.astype("<f4", copy=False)), strict=True)
        self._database.write("REPLACE INTO feature VALUES (?, ?)", rows)
        if self._features is not None:
            self.hold_features(ids, features)

    def hold_features(self, ids: Array, features: Array) -> None:
        """Keep features in memory alone, which a reader may do too."""
        if self.features.shape[1] != features.shape[1]:  # the cache was empty
            self._features = np.full((len(self.points), features.shape[1]), np.nan, np.float32)
        self.features[ids] = features

    def set_points(self, ids: Array, points: Array) -> None:
        self._database.write("REPLACE INTO point VALUES (?, ?, ?)", zip(ids.tolist(), *points.T.tolist(), strict=True))
        self.points[ids] = points


def _padded(rows: Array, count: int) -> Array:
    return np.pad(rows, ((0, count - len(rows)), (0, 0)), constant_values=np.nan) if count > len(rows) else rows
