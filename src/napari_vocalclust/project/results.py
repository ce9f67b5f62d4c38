"""What the analysis leaves in a project: fitted arrays, features and the embedding."""

import io

import numpy as np

from napari_vocalclust.arrays import Array, Fitted
from napari_vocalclust.project.database import Database


class Results:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.forget()

    def forget(self) -> None:
        """Read from the file again at the next use."""
        self._features: Array | None = None
        self._points: Array | None = None

    def fitted(self, step: str) -> Fitted:
        rows = self._database.rows("SELECT name, npy FROM fitted WHERE step = ?", step)
        with self._database.reading():
            return {name: np.lib.format.read_array(io.BytesIO(npy), allow_pickle=False) for name, npy in rows}

    def set_fitted(self, step: str, fitted: Fitted) -> None:
        with self._database.transaction():
            self._database.write("DELETE FROM fitted WHERE step = ?", [(step,)])
            self._database.write(
                "INSERT INTO fitted VALUES (?, ?, ?)", ((step, name, _npy(array)) for name, array in fitted.items())
            )

    @property
    def features(self) -> Array:
        """A row per segment id; NaN where the cache has none. The workflow's `project_features` fills those."""
        if self._features is None:
            width = (self._database.value("SELECT length(vector) FROM feature LIMIT 1") or 4) // 4
            features = self._grown(np.empty((0, width), np.float32))
            with self._database.reading():
                for id, vector in self._database.stream("SELECT segment, vector FROM feature"):
                    features[id] = np.frombuffer(vector, "<f4")
            self._features = features
        self._features = self._grown(self._features)
        return self._features

    def set_features(self, ids: Array, features: Array) -> None:
        rows = zip(ids.tolist(), map(np.ndarray.tobytes, features.astype("<f4", copy=False)), strict=True)
        self._database.write("REPLACE INTO feature VALUES (?, ?)", rows)
        if self._features is not None:
            self.hold_features(ids, features)

    def hold_features(self, ids: Array, features: Array) -> None:
        """Keep features in memory alone, which a reader may do too."""
        if self.features.shape[1] != features.shape[1]:  # the cache was empty
            self._features = self._grown(np.empty((0, features.shape[1]), np.float32))
        self.features[ids] = features

    @property
    def points(self) -> Array:
        """The embedding: (x, y) per segment id; NaN for a segment that has no place yet."""
        if self._points is None:
            points = self._grown(np.empty((0, 2), np.float32))
            with self._database.reading():
                rows = np.array(self._database.rows("SELECT segment, x, y FROM point"), float).reshape(-1, 3)
                points[rows[:, 0].astype(np.int64)] = rows[:, 1:]
            self._points = points
        self._points = self._grown(self._points)
        return self._points

    def set_points(self, ids: Array, points: Array) -> None:
        self._database.write("REPLACE INTO point VALUES (?, ?, ?)", zip(ids.tolist(), *points.T.tolist(), strict=True))
        self.points[ids] = points

    def clear_features_and_points(self) -> None:
        self._database.write("DELETE FROM feature")
        self._database.write("DELETE FROM point")
        self.forget()

    def _grown(self, rows: Array) -> Array:
        missing = self._database.value("SELECT coalesce(max(id) + 1, 0) FROM segment") - len(rows)
        return np.pad(rows, ((0, missing), (0, 0)), constant_values=np.nan) if missing > 0 else rows


def _npy(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()
