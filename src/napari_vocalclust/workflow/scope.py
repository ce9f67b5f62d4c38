"""Groups of recordings that proofreading can be limited to."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
import soundfile

from napari_vocalclust.common.arrays import Array
from napari_vocalclust.formats.cells import parse_number
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.workflow.context import NOTE

DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_.:]?)(\d\d)\2(\d\d)(?:\d{4}|\d{6})?(?!\d)")
SERIAL_DATE = re.compile(r"_([34]\d{4})\.\d+_(\d\d?)_(\d\d?)_")
"""Sound Analysis Pro writes the days since 1899, the milliseconds since midnight, then the month and the day."""
SIX_DIGITS = re.compile(r"(?<![\d.])\d{6}(?!\d)")
"""230312 may be in 2012 or in 2023, so it only tells days apart."""


def scopes(labeling: Labeling) -> dict[str, Array]:
    """Recording ids by the name of a group: "new", "day 2023-03-12", "folder pre" or "treatment: saline".

    "new" holds the recordings that were last added to `labeling`. A grouping is left out if it makes one group of all
    the recordings, or a group of each.
    """
    project, ids = labeling.project, recordings_of(labeling)
    files = project.file_names
    groupings: dict[str, Sequence[str]] = {
        "day ": [_day(project.recordings[id].path) for id in ids],
        "folder ": ["/".join(PurePosixPath(files[id]).parts[:-1]) for id in ids],
    }
    for fact, values in project.note(NOTE, {}).items():
        groupings[f"{fact}: "] = [values[id] if id < len(values) else "" for id in ids]
    found = {"new": np.array(new)} if (new := labeling.new_recordings()) else {}
    for prefix, keys in groupings.items():
        groups = pd.Series(ids).groupby(np.array(keys, object)).indices
        if len(groups) > 1 and any(key and len(rows) > 1 for key, rows in groups.items()):
            found |= {prefix + key: ids[groups[key]] for key in _in_order(map(str, groups)) if key}
    return found


def recordings_of(labeling: Labeling) -> Array:
    """Ids of the recordings that it speaks for, with those in which nobody has found a segment."""
    project, recording = labeling.project, labeling.project.all_segments.recording
    held = recording[np.r_[labeling.ids(with_rejected=True), labeling.removed_ids()]]
    empty = np.setdiff1d(np.arange(len(project.recordings)), recording)
    return np.unique(np.r_[held, empty, labeling.checked_recordings(), labeling.new_recordings()]).astype(np.int64)


def _in_order(keys: Iterable[str]) -> list[str]:
    return sorted(keys, key=lambda key: ((number := parse_number(key)) is None, number or 0, key))


@lru_cache(maxsize=2**17)
def _day(path: Path) -> str:
    if day := _date_in(path.stem):
        return day
    if serial := SERIAL_DATE.search(path.stem):
        dated = date.fromordinal(date(1899, 12, 30).toordinal() + int(serial[1]))
        if (dated.month, dated.day) == (int(serial[2]), int(serial[3])):
            return dated.isoformat()
    if token := SIX_DIGITS.search(path.stem):
        return token[0]
    with suppress(soundfile.SoundFileError, OSError), soundfile.SoundFile(path) as file:
        return _date_in(file.date)
    return ""


def _date_in(text: str) -> str:
    for year, _, month, day in DATE.findall(text):
        with suppress(ValueError):
            return date(int(year), int(month), int(day)).isoformat()
    return ""
