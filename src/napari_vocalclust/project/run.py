"""The record of an analysis. Whatever needs to know how a project was made reads it here."""

import io
import json
from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple

import numpy as np

from napari_vocalclust.arrays import NO_IDS, Array, Fitted
from napari_vocalclust.audio.scale import Scale
from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.models import pick_device, require_torch
from napari_vocalclust.project.database import Database
from napari_vocalclust.project.settings import RunSettings
from napari_vocalclust.segmentation.species import AUDIBLE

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

    def with_others(self, ids: Array) -> "Run":
        return replace(self, others=np.setdiff1d(np.union1d(self.others, ids), self.clustered))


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
    )


def write_run(database: Database, run: Run) -> None:
    facts = run.settings.as_options(), asdict(run.scale), run.boundaries._asdict(), run.versions
    arrays = {step: getattr(run, step) for step in FITTED} | {"run": {"clustered": run.clustered, "others": run.others}}
    database.write("DELETE FROM run")
    database.write("INSERT INTO run VALUES (?, ?, ?, ?, ?, ?)", [(run.id, run.labeling, *map(json.dumps, facts))])
    database.write("DELETE FROM fitted")
    rows = ((step, name, _npy(array)) for step, fitted in arrays.items() for name, array in fitted.items())
    database.write("INSERT INTO fitted VALUES (?, ?, ?)", rows)


def _npy(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()
