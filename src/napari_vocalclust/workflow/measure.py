"""Every measurement of a labeling's segments, or of new segments that were named as in a labeling."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from napari_vocalclust.audio.band import Band
from napari_vocalclust.audio.clock import Clock, Start, read_clock
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.common.arrays import Array, sample_rows
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.measuring.columns import DECIMALS, PITCH, SOUND
from napari_vocalclust.measuring.harmonics import FRAMES
from napari_vocalclust.measuring.pitch import Habit, contours, pitch_measures
from napari_vocalclust.measuring.sequence import sequence_measures
from napari_vocalclust.measuring.window import MeanPicture
from napari_vocalclust.project.dataset import Dataset
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.project import Project
from napari_vocalclust.project.state import UNASSIGNED
from napari_vocalclust.settings import BOUT_GAP_S
from napari_vocalclust.workflow.listening import listen, listen_cached
from napari_vocalclust.workflow.relink import lost_recordings

WINDOWS, DATE_ORDER = "pitch windows", "date order"
"""The project's notes."""
MOST_LEARNED, MOST_PICTURED = 200, 40
"""The renditions that stand for a type's pitch, and for its picture."""
ROWS_AT_ONCE = 2048
DAY_MS = 86_400_000


class Window(NamedTuple):
    picture: MeanPicture
    first_s: float
    last_s: float
    habit: Habit = Habit()

    def candidates(self, renditions: Segments) -> Array:
        return listen(self.picture.windows(renditions, self.first_s, self.last_s), self.picture.band)["candidates"]


@dataclass(frozen=True, eq=False)
class Measurer:
    """All that it takes to measure segments as a labeling's are, with no project at hand."""

    band: Band
    habits: dict[str, Habit]
    windows: dict[str, Window]
    """Both by cluster name."""

    @classmethod
    def learn(cls, labeling: Labeling, progress: Progress = silent) -> Measurer:
        """From a sample of each cluster, in the recordings that are at hand."""
        project, samples = labeling.project, _samples(labeling)
        ids = np.concatenate([labeling.ids()[:0], *samples.values()])
        heard = listen_cached(project, ids, progress)["candidates"]
        habits, windows = {name: Habit.of(heard[rows]) for name, rows in _by_name(labeling.names_of(ids))}, {}
        for name, edges in pitch_windows(labeling).items():
            if name in samples:
                window = Window(_picture(project, samples[name]), *edges)
                windows[name] = window._replace(habit=Habit.of(window.candidates(project.all_segments[samples[name]])))
        return cls(project.run.scale.band, habits, windows)

    def sounds(self, segments: Segments, names: Array, heard: Array, progress: Progress = silent) -> Measured:
        """The columns of `SOUND`, for segments of these cluster names, from what was `heard` in them."""
        found, pitch = heard["candidates"], np.empty((len(segments), len(PITCH)))
        hertz, in_window = np.empty(found["level"].shape, np.float32), np.full(len(segments), np.nan)
        for name, rows in _by_name(names):
            hertz[rows], main = contours(found[rows], self.habits.get(name, Habit()))
            pitch[rows] = pitch_measures(hertz[rows].astype(float), main, found["step_s"][rows])
            if window := self.windows.get(name):
                progress("Measuring pitch in its window", 0, 0)
                _, in_window[rows] = contours(window.candidates(segments[rows]), window.habit)
        values = np.column_stack([segments.duration_s, heard["spectrum"], pitch, in_window])
        times_s = (segments.onset_s + found["first_s"])[:, None] + found["step_s"][:, None] * np.arange(FRAMES)
        return Measured(pd.DataFrame(values, columns=list(SOUND)).round(DECIMALS), times_s, hertz)


class Measured(NamedTuple):
    table: pd.DataFrame
    """By segment id."""
    times_s: Array
    hertz: Array
    """A pitch contour for each row of the table: (rows, frames) of seconds in the recording, and of Hz or NaN."""


def measurements(
    project: Dataset,
    ids: Array,
    progress: Progress = silent,
    labeling: Labeling | None = None,
    bout_gap_s: float = BOUT_GAP_S,
) -> pd.DataFrame:
    """By segment id, the measurements that an export has: of the sound, of its place in a bout, and its time.

    Args:
        project: An open project.
        ids: Segment ids.
        progress: Called with the step's name, the amount done and the total.
        labeling: Its clusters settle the pitch, and its segments make the bouts. By default the one edited last.
        bout_gap_s: A longer silence ends a bout.
    """
    return _measure(
        labeling or cast(Project, project).labeling(), np.asarray(ids, np.int64), bout_gap_s, progress
    ).table


def measure_labeling(labeling: Labeling, progress: Progress = silent) -> Measured:
    """All its segments in the recordings that are at hand."""
    return _measure(labeling, _at_hand(labeling), BOUT_GAP_S, progress)


def _measure(labeling: Labeling, ids: Array, bout_gap_s: float, progress: Progress) -> Measured:
    project, sung = labeling.project, labeling.ids()
    heard, measurer = listen_cached(project, ids, progress), Measurer.learn(labeling, progress)
    found = measurer.sounds(project.all_segments[ids], labeling.names_of(ids), heard, progress)
    places = timing(project.all_segments[sung], project_clock(project).starts, bout_gap_s).set_axis(sung)
    return found._replace(table=found.table.set_axis(pd.Index(ids, name="segment")).assign(**places.reindex(ids)))


def timing(segments: Segments, starts: Sequence[Start], bout_gap_s: float = BOUT_GAP_S) -> pd.DataFrame:
    """The columns that need no audio, given when each of the recordings began."""
    order, recording = segments.time_order(), segments.recording
    columns = sequence_measures(recording[order], segments.onset_s[order], segments.offset_s[order], bout_gap_s)
    days = np.array([None if start.ambiguous else start.day for start in starts], "datetime64[D]")[recording]
    since_midnight = 1000 * (np.array([start.seconds for start in starts], float)[recording] + segments.onset_s)
    later, milliseconds = np.divmod(np.nan_to_num(since_midnight).round().astype(np.int64), DAY_MS)
    times = pd.Series(milliseconds.astype("datetime64[ms]").astype(str), dtype="str").str[11:]
    table = pd.DataFrame(columns, order).sort_index().reset_index(drop=True)
    return table.assign(
        recorded_on=pd.Series((days + later).astype(str), dtype="str").where(~np.isnat(days), ""),
        clock_time=times.where(np.isfinite(since_midnight), ""),
        file_duration_s=np.array([r.duration for r in segments.recordings])[recording],
    ).round(DECIMALS)


def project_clock(project: Dataset, order: str | None = None, metadata: str = "best") -> Clock:
    """By recording id. Ambiguous dates are read in `order`, or else in the one that the project was told."""
    return read_clock([recording.path for recording in project.recordings], order or project.note(DATE_ORDER), metadata)


def set_pitch_window(labeling: Labeling, name: str, window_s: tuple[float, float] | None) -> None:
    """Choose the stretch of a cluster's sounds in which `window_pitch_hz` is measured. The project keeps it.

    Args:
        labeling: The one that has the cluster.
        name: The cluster's.
        window_s: The first and the last second on its mean picture, from the onset; None removes the window.
    """
    if (id := labeling.cluster_id(name)) == UNASSIGNED:
        raise VocalclustError("Unassigned segments have no window. Name a cluster.")
    windows = labeling.project.note(WINDOWS, {}) | {f"{labeling.id} {id}": window_s and [*map(float, window_s)]}
    longest = labeling.project.all_segments[labeling.ids_in(name)].duration_s.max(initial=0)
    if window_s and not (0 <= window_s[0] < min(window_s[1], longest) and window_s[1] <= 2 * longest):
        raise VocalclustError(f"A window must end after it starts, and lie within the sounds: 0 to {longest:.3g} s.")
    labeling.project.set_note(WINDOWS, {key: edges for key, edges in windows.items() if edges})


def pitch_windows(labeling: Labeling) -> dict[str, tuple[float, float]]:
    """By cluster name."""
    windows = labeling.project.note(WINDOWS, {})
    keys = {cluster.name: f"{labeling.id} {id}" for id, cluster in labeling.clusters.items()}
    return {name: tuple(windows[key]) for name, key in keys.items() if key in windows}


def mean_picture(labeling: Labeling, name: str, progress: Progress = silent) -> MeanPicture:
    """The one that a cluster's window lies on."""
    if (sample := _samples(labeling).get(name)) is None:
        raise VocalclustError(f"The cluster {name!r} has no segment in a recording that is at hand.")
    return _picture(labeling.project, sample)


def _picture(project: Dataset, sample: Array) -> MeanPicture:
    return MeanPicture.of(project.all_segments[sample[sample_rows(len(sample), MOST_PICTURED)]], project.run.scale.band)


def _at_hand(labeling: Labeling) -> Array:
    project, ids = labeling.project, labeling.ids()
    return ids[~np.isin(project.all_segments.recording[ids], list(lost_recordings(project.recordings)))]


def _samples(labeling: Labeling) -> dict[str, Array]:
    ids = _at_hand(labeling)
    members = pd.Series(ids).groupby(labeling.names_of(ids)).indices
    return {str(name): ids[rows[sample_rows(len(rows), MOST_LEARNED)]] for name, rows in members.items() if name}


def _by_name(names: Array) -> Iterator[tuple[str, Array]]:
    for name, rows in pd.Series(names).groupby(names).indices.items():
        for first in range(0, len(rows), ROWS_AT_ONCE):
            yield str(name), rows[first : first + ROWS_AT_ONCE]
