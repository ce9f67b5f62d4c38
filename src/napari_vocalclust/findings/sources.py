"""An animal's measured segments and grouped recordings, from a labeling or from a table."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from napari_vocalclust.audio.band import Band
from napari_vocalclust.audio.clock import ORDERS, Clock, Start, read_clock
from napari_vocalclust.common import tags
from napari_vocalclust.common.errors import VocalclustError, counted, listed
from napari_vocalclust.common.progress import Progress
from napari_vocalclust.formats.season import read_season
from napari_vocalclust.measuring.columns import SOUND
from napari_vocalclust.measuring.sequence import bout_numbers, gaps_before
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.workflow.bouts import Bouts
from napari_vocalclust.workflow.context import NOTE, in_order, read_context
from napari_vocalclust.workflow.measure import measure_labeling, project_clock
from napari_vocalclust.workflow.relink import lost_recordings
from napari_vocalclust.workflow.scope import recordings_of, subfolder

DAY, SUBFOLDER, ANIMAL = "day", "subfolder", "animal"
BASELINE = re.compile(r"(pre|before|baseline|control|saline|sham)", re.IGNORECASE)
"""Groups that others are compared with, so they come first."""


@dataclass(frozen=True)
class Grouping:
    by: str
    date_order: str | None
    bout_gap_s: float
    context: Path | None


@dataclass(frozen=True, eq=False)
class Animal:
    name: str
    recordings: pd.DataFrame
    """Those in a group, in order: `file`, `group` (ordered categories), `duration_s`, `began` or NaT, and for a
    labeling its `audio`."""
    segments: pd.DataFrame
    """In time order, by segment id or by row of a table: `recording` (a place in `recordings`), `group`, `cluster`
    (categories in song order; NaN is unassigned), `bout`, `onset_s`, `offset_s`, `gap_before_s` and `SOUND`."""
    readings: dict[str, str] = field(default_factory=dict)
    """Of ambiguous dates, by order."""
    notes: list[str] = field(default_factory=list)
    band: Band | None = None
    """Of its pictures; None if it came from a table."""


def from_labeling(labeling: Labeling, name: str, grouping: Grouping, progress: Progress) -> Animal:
    project, ids, notes = labeling.project, labeling.ids(), list[str]()
    found = project.all_segments[ids]
    columns = {"recording": found.recording, "onset_s": found.onset_s, "offset_s": found.offset_s}
    segments = pd.DataFrame(columns | {"label": labeling.names_of(ids)}, pd.Index(ids, name="segment"))
    recordings = pd.DataFrame({"file": project.file_names, "duration_s": [r.duration for r in project.recordings]})
    facts, clock = pd.DataFrame(project.note(NOTE, {}), dtype="str"), project_clock(project, grouping.date_order)
    paths = [recording.path for recording in project.recordings]
    recordings = _grouped(recordings, facts, paths, clock, grouping, name, notes).loc[recordings_of(labeling)]
    if lost := lost_recordings(project.recordings):
        notes.append(f"Only timing and order are known of {counted(len(lost), 'recording')} whose audio is missing.")
    segments = segments.join(measure_labeling(labeling, progress).table[list(SOUND)])
    recordings["audio"] = [project.recordings[id] for id in recordings.index]
    return replace(_animal(name, recordings, segments, clock, grouping, notes), band=project.run.scale.band)


def from_table(path: Path, name: str, grouping: Grouping, progress: Progress) -> list[Animal]:
    """One for each value of its column `animal`, if it has one."""
    progress(f"Reading {path.name}", 0, 0)
    facts = list(dict.fromkeys([grouping.by, ANIMAL, "recorded_on", "clock_time"]))
    table = read_season(path, [*SOUND, "file_duration_s"], facts)
    is_noise = table["tags"].map(lambda text: tags.NOISE in tags.split_tags(text)).to_numpy(bool)
    table = table[~(is_noise & (table["label"] == ""))]
    if table.empty:
        raise VocalclustError(f"{path} has no segments.")
    if ANIMAL not in table or table[ANIMAL].nunique() < 2:
        return [_of_rows(table, name, grouping)]
    return [_of_rows(rows, str(animal) or name, grouping) for animal, rows in table.groupby(ANIMAL, observed=True)]


def _of_rows(table: pd.DataFrame, name: str, grouping: Grouping) -> Animal:
    numbers, files = pd.factorize(table["file"])
    table, notes = table.assign(recording=numbers), list[str]()
    by_file = table.groupby("recording")
    firsts = table.loc[by_file["onset_s"].idxmin()].reset_index(drop=True)
    if grouping.by in table and (by_file[grouping.by].nunique() > 1).any():
        raise VocalclustError(f"{grouping.by!r} varies within a recording of {name}. A group is made of recordings.")
    lengths = firsts.reindex(columns=["file_duration_s"]).squeeze(axis=1)
    if lengths.isna().any():
        notes.append("The table has no file_duration_s, so rates count each recording up to its last segment.")
    recordings = pd.DataFrame({"file": list(files), "duration_s": lengths.fillna(by_file["offset_s"].max()).clip(1e-6)})
    paths = [Path(file) for file in files]
    clock = read_clock(paths, grouping.date_order, "never")
    if {"recorded_on", "clock_time"} <= set(firsts):
        known = zip(clock.starts, firsts["recorded_on"], firsts["clock_time"], firsts["onset_s"], strict=True)
        starts = [_start(*facts) for facts in known]
        clock = Clock(starts, clock.readings if any(start.ambiguous for start in starts) else {})
    recordings = _grouped(recordings, firsts.filter([grouping.by]).astype("str"), paths, clock, grouping, name, notes)
    segments = table.filter(["recording", "onset_s", "offset_s", "label", *SOUND])
    return _animal(name, recordings, segments, clock, grouping, notes)


def _start(by_name: Start, day: str, time: str, onset_s: float) -> Start:
    """From the day and the time of a segment."""
    with suppress(ValueError):
        if not time:
            return Start(date.fromisoformat(day))
        began = pd.Timestamp(f"{date.fromisoformat(day)} {time}") - pd.Timedelta(seconds=onset_s - 0.001)
        return Start(began.date(), (began - began.normalize()).total_seconds())
    return by_name


def _grouped(
    recordings: pd.DataFrame,
    facts: pd.DataFrame,
    paths: Sequence[Path],
    clock: Clock,
    grouping: Grouping,
    name: str,
    notes: list[str],
) -> pd.DataFrame:
    """With `began`, and with `group`, which is NaN for none."""
    by = grouping.by
    if grouping.context is not None:
        facts, remarks = read_context(paths, grouping.context)
        notes += remarks
    days = pd.Series(np.array([start.day for start in clock.starts], "datetime64[s]"))
    began = days + pd.to_timedelta([start.seconds or 0 for start in clock.starts], unit="s")
    if by in facts:
        groups = facts[by].reindex(recordings.index).fillna("")
    elif by == DAY:
        groups = pd.Series([start.day_name for start in clock.starts])
    elif by in (SUBFOLDER, ANIMAL):
        groups = recordings["file"].map(lambda file: name if by == ANIMAL else subfolder(file) or ".")
    else:
        known = listed(dict.fromkeys([DAY, SUBFOLDER, *facts]), 20)
        raise VocalclustError(f"{name} has no column {by!r} to group by. Choose one of: {known}; or join a context.")
    order = sorted(in_order(set(groups) - {""}), key=lambda group: not BASELINE.match(group))
    if by == DAY and by not in facts:
        order.sort(key=days.groupby(groups).min().get)
        if clock.readings:
            readings = "; ".join(f"{order} ({ORDERS[order]}) gives {text}" for order, text in clock.readings.items())
            notes.append(f"Its dates can be read in several ways: {readings}. Say which with --date-order.")
    if not order:
        lack = "a date in its name or metadata" if by == DAY else f"a value of {by!r}"
        raise VocalclustError(f"No recording of {name} has {lack}. Group by subfolder, or by a column of the context.")
    groups = groups.where(groups != "").astype(pd.CategoricalDtype(order, ordered=True))
    return recordings.assign(group=groups, began=began)


def _animal(
    name: str, recordings: pd.DataFrame, segments: pd.DataFrame, clock: Clock, grouping: Grouping, notes: list[str]
) -> Animal:
    if len(outside := recordings["file"][recordings["group"].isna()]):
        notes.append(f"Left out {counted(len(outside), 'recording')} with no {grouping.by}: {listed(outside)}.")
    recordings = recordings.dropna(subset="group").sort_values(["group", "began", "file"])
    recordings["group"] = recordings["group"].cat.remove_unused_categories()
    segments = segments.assign(recording=recordings.index.get_indexer(segments["recording"]))
    segments = segments[segments["recording"] >= 0].sort_values(["recording", "onset_s", "offset_s"])
    recording, labels = segments["recording"].to_numpy(), segments.pop("label").to_numpy(object)
    if (labels == "").all():
        raise VocalclustError(f"No segment of {name} is both labelled and in a group. Label some first.")
    gaps_s = gaps_before(recording, segments["onset_s"].to_numpy(), segments["offset_s"].to_numpy())
    bout = bout_numbers(gaps_s, grouping.bout_gap_s)
    order = pd.Index(Bouts(segments.index.to_numpy(), bout, labels).song_order())
    segments = segments.assign(
        group=recordings["group"].array[recording],
        cluster=pd.Categorical.from_codes(order.get_indexer(labels), order),
        bout=bout,
        duration_s=segments["offset_s"] - segments["onset_s"],
        gap_before_s=np.where(gaps_s <= grouping.bout_gap_s, gaps_s, np.nan),
    )
    return Animal(name, recordings.reset_index(drop=True), segments, clock.readings, notes)
