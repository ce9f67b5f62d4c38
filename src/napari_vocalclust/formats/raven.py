"""What is particular to Raven's selection tables. The table reader does the rest."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.formats.annotations import FREQUENCIES, OURS, map_distinct
from napari_vocalclust.formats.cells import parse_numbers, table_bytes
from napari_vocalclust.formats.columns import find_columns, key
from napari_vocalclust.formats.writing import Export

FILE_OFFSET_STEP_S = 1e-4
"""Raven rounds File Offset to four decimals, and Begin Time to nine."""


def one_row_per_selection(columns: dict[str, Array], rows: Array) -> tuple[dict[str, Array], Array]:
    """Raven lists a selection once for each view. Keep the spectrogram's cells, and fill its blanks from the others."""
    for ours in ("Selection", "View", "Channel"):
        found = find_columns(list(columns), [key(ours)])
        if found and ours not in columns:
            columns = {ours if name == found[0] else name: column for name, column in columns.items()}
    views = columns.pop("View", np.empty(0))
    if len(set(views)) < 2:
        return columns, rows
    same = find_columns(list(columns), ["selection", "channel", "begintimes", "endtimes", "beginfile", "beginpath"])
    frame = pd.DataFrame(columns, dtype=object)
    keys = [frame[name] for name in same]
    selection = frame.groupby([*keys, frame.groupby([*keys, views]).cumcount()], sort=False).ngroup().to_numpy()
    order = np.argsort(map_distinct(views, lambda view: "spectrogram" not in view.lower()).astype(bool), kind="stable")
    merged = frame.mask(frame == "").iloc[order].groupby(selection[order]).first().fillna("")
    return {name: merged[name].to_numpy(object) for name in columns}, rows[np.unique(selection, return_index=True)[1]]


def times_within_files(path: Path, ours: dict[str, Array], columns: dict[str, Array], rows: Array) -> None:
    """Make times count from each recording's own start."""
    onset, offset, files = ours["onset_s"], ours["offset_s"], ours["file"]
    places = ["fileoffsets", "beginfile", "endfile", "endpath"]
    given = {key(name): columns.pop(name) for name in find_columns(list(columns), places)}
    if "fileoffsets" in given:
        within = parse_numbers(path, "File Offset (s)", given["fileoffsets"], rows)
        with np.errstate(all="ignore"):
            moved = ~(np.abs(onset - within) <= FILE_OFFSET_STEP_S)
            ours["onset_s"] = np.where(moved, within, onset)
            ours["offset_s"] = np.where(moved, within + (offset - onset), offset)
        if not (files != "").any() and (moved & ~np.isnan(onset)).any():
            raise VocalclustError(f"{path} spans several recordings but names none. Add Begin File in Raven.")
    elif len(set(files) - {""}) > 1:
        spans = pd.DataFrame({"first": onset, "last": onset}).groupby(files).agg({"first": "min", "last": "max"})
        first, last = spans.sort_values("first").to_numpy().T
        if (first[1:] > last[:-1]).all():  # had they interleaved, they could not run on from file to file
            raise VocalclustError(
                f"{path} spans several recordings, and its times may count from the first one's start or from each "
                "one's own. Add the measurement File Offset (s) in Raven; if they count from each one's own start, "
                "rename the time columns onset_s and offset_s."
            )


def write(export: Export) -> Iterator[tuple[str, bytes]]:
    table, segments = export.table, export.segments
    recordings = segments.recordings
    durations = np.array([0.0 if export.ending else recording.duration for recording in recordings])
    before = np.concatenate([[0], durations.cumsum()])[segments.recording]
    low, high = export.bounds()
    paths = np.array([(recording.path.name, str(recording.path)) for recording in recordings], object)
    standard = {
        "Selection": table.get("Selection", ""),
        "View": "Spectrogram 1",
        "Channel": np.array([recording.channel for recording in recordings])[segments.recording],
        "Begin Time (s)": before + segments.onset_s,
        "End Time (s)": before + segments.offset_s,
        "Low Freq (Hz)": np.nan_to_num(low),
        "High Freq (Hz)": np.where(np.isnan(high), segments.rate / 2, high),
        "Annotation": export.on_one_line(table["label"]),
    }
    if not export.ending:
        files, whole = (export.on_one_line(pd.Series(names)) for names in paths[segments.recording].T)
        standard |= {"Begin File": files, "Begin Path": whole, "File Offset (s)": segments.onset_s}
    for name in table.columns.drop([*OURS[:4], *FREQUENCIES, "Selection", "View", "Channel"], errors="ignore"):
        title = " ".join(name.split()) + "_imported" * (name in standard)
        standard[title] = export.on_one_line(table[name])
    selections = pd.DataFrame(standard, table.index)
    for name, _, part in export.by_recording(selections) if export.ending else [("", None, selections)]:
        numbers = part["Selection"]
        if not (numbers.is_unique and numbers.astype("str").str.fullmatch(r"[1-9]\d*").all()):
            part = part.assign(Selection=np.arange(1, len(part) + 1))
        yield name, table_bytes(part, "\t")
