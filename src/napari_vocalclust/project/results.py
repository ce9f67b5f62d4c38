"""What a run gave each segment: its features, and its place in the embedding."""

import numpy as np

from napari_vocalclust.arrays import Array
from napari_vocalclust.project.database import Database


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
