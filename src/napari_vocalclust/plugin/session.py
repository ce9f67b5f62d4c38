"""What one window has open and selected. Views listen to it; commands change it, or the project through it."""

import re
import string
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from psygnal import Signal

from napari_vocalclust.audio.band import Band, Scale
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.spectrogram import display_band
from napari_vocalclust.common.arrays import NO_IDS, Array
from napari_vocalclust.common.errors import ReadOnlyError, VocalclustError, counted
from napari_vocalclust.plugin import coloring
from napari_vocalclust.plugin.jobs import JOBS_OF, Jobs
from napari_vocalclust.plugin.messages import Messages, Notice
from napari_vocalclust.project.history import Edited
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.project import Project
from napari_vocalclust.project.state import Cluster
from napari_vocalclust.settings import RunSettings
from napari_vocalclust.workflow.analysis import NewPoints
from napari_vocalclust.workflow.boundaries import place_segments
from napari_vocalclust.workflow.scope import scopes

KEYS = "1234567890" + string.ascii_uppercase


class Session:
    opened = Signal()
    """Other recordings, another project, another labeling or a new embedding: start afresh."""
    save_wanted = Signal()
    """The labeling is about to be saved elsewhere, left or closed."""
    edited = Signal(Edited)
    """An edit, an undo or a redo in the open labeling has been saved."""
    restructured = Signal()
    """The project's recordings, run, context or list of labelings changed."""
    selected = Signal()
    restyled = Signal()
    """The colouring, the filter or the points' places changed."""
    limited = Signal()
    """Proofreading was limited to other recordings."""
    options_changed = Signal()
    band_changed = Signal()

    def __init__(self) -> None:
        self.messages = Messages()
        self.jobs = Jobs(self.messages)
        self.searches = Jobs(Messages())
        """Jobs that nobody asked for. They have a worker of their own, so they delay no other, and show no errors."""
        self.options: dict[str, Any] = RunSettings().as_options()
        """The settings of the next run, by name."""
        self.audio: list[Path] = []
        """The files and folders that were opened, until they have a project."""
        self.read_only = False
        self._recordings: Sequence[Recording] = []
        self._labeling: Labeling | None = None
        self.jobs.cancelled.connect(self._place_again)
        self.restructured.connect(self._find_scopes_again, priority=1)
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.heard: Scale | None = None
        """What a run with the present settings would choose, once that is known."""
        self.selection = NO_IDS
        """What commands act on."""
        self.current: int | None = None
        """The one segment that the spectrogram shows and Play plays."""
        self.keys: dict[int, str] = {}
        self.color_by = coloring.CLUSTER
        self.guesses: Array | None = None
        """Cluster ids by segment id, to show in place of the labeling's."""
        self.only_tag = ""
        self.only_range, self._in_range = "", NO_IDS
        """The name of the range of a measurement that is shown alone, and its segments."""
        self.limit = ""
        """The one of `scopes` that proofreading is limited to; "" is all recordings."""
        self._scopes: dict[str, Array] | None = None
        self.inner_points: Array | None = None
        """By segment id, the embedding of a selection that is being looked into."""
        self._values: dict[str, pd.Series] = {}
        self._sent_to_place = NO_IDS

    # What is open

    @property
    def has_project(self) -> bool:
        return self._labeling is not None

    @property
    def labeling(self) -> Labeling:
        if self._labeling is None:
            raise VocalclustError("There are no clusters yet. Open a folder and press Run, or open a project.")
        return self._labeling

    @property
    def project(self) -> Project:
        return cast(Project, self.labeling.project)

    @property
    def recordings(self) -> Sequence[Recording]:
        return self.project.recordings if self.has_project else self._recordings

    @property
    def listed_clusters(self) -> dict[int, Cluster]:
        """Oldest first, but those named with letters come last and in the alphabet's order, as in the song.

        One whose segments are all rejected is left out.
        """
        held = set(pd.unique(self.labeling.clusters_of(self.labeling.ids())).tolist())
        clusters = {id: cluster for id, cluster in self.labeling.clusters.items() if id in held}
        letters = {id: c.name for id, c in clusters.items() if re.fullmatch("[a-z]{1,2}", c.name)}
        order = sorted(clusters, key=lambda id: (len(letters.get(id, "")), letters.get(id, "")))
        return {id: clusters[id] for id in order}

    def band(self, recording: Recording) -> Band:
        """The frequencies that pictures show."""
        scale = self.project.run.scale if self.has_project else self.heard
        return scale.band if scale else display_band(recording.rate)

    def hear(self, scale: Scale) -> None:
        self.heard = scale
        self.band_changed.emit()

    @property
    def settings(self) -> RunSettings:
        return RunSettings.from_options(**self.options)

    def set_options(self, **options: Any) -> None:
        self.options = self.options | options
        self.options_changed.emit()

    def open_recordings(self, audio: list[Path], recordings: Sequence[Recording]) -> None:
        """Recordings that have no project yet."""
        self._let_go()
        self.audio, self._recordings = audio, recordings
        self.opened.emit()

    def open_project(self, project: Project) -> None:
        """Take over a project, and close it when done."""
        labeling = project.labeling()
        self._let_go()
        try:
            project.database.claim()
        except ReadOnlyError as error:
            self.read_only = True
            self.messages.post("read-only", Notice(str(error)))
        JOBS_OF[project] = self.jobs
        project.edited.connect(self._on_edited)
        project.restructured.connect(self.restructured)
        project.save_wanted.connect(self.save_wanted)
        self.use(labeling)
        with self.messages.reporting():
            self.set_options(**project.run.settings_here().as_options())

    def use(self, labeling: Labeling) -> None:
        """Work in another of the project's labelings."""
        self.save_wanted.emit()
        self._labeling = labeling
        self._start_afresh()
        self.keys = assign_keys(self.listed_clusters, {})
        self.opened.emit()
        self._place_new_segments()

    def store(self, result: Any) -> None:
        """Store a job's result, and work in the labeling that it made."""
        self.save_wanted.emit()
        with self.project.edited.blocked(), self.project.restructured.blocked():
            labeling = result.store(self.project)
        self.use(labeling)

    def close(self) -> None:
        self._let_go()
        self.opened.emit()

    def _let_go(self) -> None:
        self.save_wanted.emit()
        if self.has_project:
            self.project.save_wanted.disconnect(self.save_wanted)
            self.project.edited.disconnect(self._on_edited)
            self.project.restructured.disconnect(self.restructured)
            JOBS_OF.pop(self.project, None)
            self.project.close()
        self._labeling, self._recordings, self.audio, self.read_only = None, [], [], False
        self.jobs.cancel()
        self.searches.cancel()
        self._start_afresh()
        self.messages.dismiss(*self.messages.notices)
        self.messages.say("")

    def _on_edited(self, edited: Edited) -> None:
        labeling, count = self.labeling, len(edited.segments)
        if edited.labeling != labeling.name:
            return
        self.messages.say(f"Saved: {edited.description}{f' ({counted(count)})' * bool(count)}.")
        self.selection = self.selection[labeling.has(self.selection)]
        if self.current is not None and not labeling.has(self.current):
            self.current = None
        self.keys = assign_keys(self.listed_clusters, self.keys)
        self.edited.emit(edited)
        self._place_new_segments()

    # The selection

    def select(self, ids: ArrayLike, current: int | None = None) -> None:
        """Select segments. A single one also becomes the current one."""
        self.selection = np.flatnonzero(np.bincount(np.asarray(ids, np.int64)))
        self.current = int(self.selection[0]) if len(self.selection) == 1 else current
        if self.has_project:
            self.labeling.note_activity()
        self.selected.emit()

    def needed_selection(self) -> Array:
        if not len(self.labeling.has(self.selection)):
            raise VocalclustError("Select some segments first: draw a lasso, or click a point, a picture or a cluster.")
        return self.selection

    # The embedding

    @property
    def points(self) -> Array:
        """(x, y) by segment id in the embedding on show; NaN for a segment that is not in it."""
        points = self.project.results.points
        if self.inner_points is None:
            return points
        return np.pad(self.inner_points, ((0, len(points) - len(self.inner_points)), (0, 0)), constant_values=np.nan)

    def look_inside(self, inner_points: Array | None) -> None:
        self.inner_points = inner_points
        self.restyled.emit()

    def _place_new_segments(self) -> None:
        ids = self.labeling.ids(with_rejected=True)
        ids = np.setdiff1d(ids[np.isnan(self.project.results.points[ids, 0])], self._sent_to_place)
        if len(ids) and not self.read_only:
            self._sent_to_place = np.union1d(self._sent_to_place, ids)
            self.jobs.run("Placing new segments", place_segments, self.project.path, ids, then=self._store_places)

    def _place_again(self) -> None:
        """Cancel stops all jobs, and a segment without a point could not be lassoed."""
        self._sent_to_place = NO_IDS
        if self.has_project:
            self._place_new_segments()

    def _store_places(self, places: NewPoints) -> None:
        places.store(self.project)
        self.restyled.emit()

    # Colouring and filtering

    @property
    def colorings(self) -> list[str]:
        return list(dict.fromkeys([*coloring.BUILT_IN, *self._values]))

    def set_coloring(self, name: str, values: pd.Series | None = None) -> None:
        """Colour by one of `colorings`, or by new `values`: a Series by segment id, of floats or of categories."""
        if values is not None:
            self._values[name] = values
        self.color_by = name
        self.restyled.emit()

    def colors(self, ids: Array) -> coloring.Colors:
        if self.color_by in self._values:
            return coloring.value_colors(self._values[self.color_by].reindex(ids))
        if self.color_by != coloring.CLUSTER:
            return coloring.value_colors(coloring.built_in_values(self.labeling, self.color_by, ids))
        return coloring.Colors(coloring.cluster_colors(self.labeling, self.shown_clusters(ids)), [])

    def shown_clusters(self, ids: Array) -> Array:
        """Cluster ids, with the guide's guesses while it runs."""
        labeling = self.labeling
        if self.guesses is None or len(self.guesses) != len(self.project.all_segments):
            return labeling.clusters_of(ids)
        guessed = np.isin(self.guesses[ids], list(labeling.clusters)) & ~labeling.are_locked(ids)
        return np.where(guessed, self.guesses[ids], labeling.clusters_of(ids))

    def filter_by_tag(self, tag: str) -> None:
        """Show only segments with this tag; "" shows all."""
        self.only_tag, self.only_range = tag, ""
        self.restyled.emit()

    def filter_by_range(self, name: str, ids: ArrayLike) -> None:
        """Show only these segments, until the next `filter_by_tag`."""
        self.only_tag, self.only_range, self._in_range = "", name, np.asarray(ids)
        self.restyled.emit()

    @property
    def scopes(self) -> dict[str, Array]:
        if self._scopes is None:
            self._scopes = scopes(self.labeling) if self.has_project else {}
        return self._scopes

    @property
    def limited_recordings(self) -> list[int] | None:
        return self.scopes[self.limit].tolist() if self.limit else None

    def limit_to(self, scope: str) -> None:
        if scope and scope not in self.scopes:
            raise VocalclustError(f"No group of recordings is called {scope!r}.")
        self.limit = scope
        self.limited.emit()
        self.restyled.emit()

    def within_limit(self, ids: Array) -> Array:
        return ids[np.isin(self.project.all_segments.recording[ids], self.scopes[self.limit])] if self.limit else ids

    def _find_scopes_again(self) -> None:
        self._scopes = None
        if self.limit:
            self.limit_to(self.limit if self.limit in self.scopes else "")

    def filtered(self, ids: Array) -> Array:
        ids = self.within_limit(ids[np.isin(ids, self._in_range)] if self.only_range else ids)
        return ids[self.labeling.have_tag(ids, self.only_tag)] if self.only_tag else ids

    def shown_ids(self) -> Array:
        """The segments that the embedding shows and a lasso can catch."""
        ids = self.filtered(self.labeling.ids())
        hidden = [id for id, cluster in self.labeling.clusters.items() if cluster.hidden]
        return ids[np.isfinite(self.points[ids, 0]) & ~np.isin(self.labeling.clusters_of(ids), hidden)]


def shortcut(key: str) -> str:
    """Letters take Shift, which leaves the plain ones to the commands."""
    return key if key.isdigit() else f"Shift+{key}"


def key_label(key: str) -> str:
    return key if key.isdigit() or not key else f"⇧{key}"


def assign_keys(clusters: Mapping[int, Cluster], held: Mapping[int, str]) -> dict[int, str]:
    """A key by cluster id: its name if that is one character, else the key it `held`, else the first free one."""
    named = [(id, cluster.name.upper()) for id, cluster in clusters.items()]
    free = ((id, key) for id in list(clusters)[: len(KEYS)] for key in KEYS)
    keys: dict[int, str] = {}
    left = set(KEYS)
    for id, key in (*named, *held.items(), *free):
        if id in clusters and id not in keys and key in left:
            keys[id] = key
            left.remove(key)
    return keys
