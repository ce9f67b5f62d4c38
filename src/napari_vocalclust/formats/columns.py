"""The names that other tools give to a table's columns."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

FILES = [
    "file",
    "notatedpath",
    "beginpath",
    "beginfile",
    "filepath",
    "audiopath",
    "wavpath",
    "path",
    "filename",
    "files",
    "audiofile",
    "audiofilename",
    "wavfile",
    "wavfilename",
    "soundfile",
    "soundfiles",
    "sourcefile",
    "wave",
    "wav",
    "audio",
    "recording",
    "recordingname",
    "fname",
]
LABELS = [
    "label",
    "labels",
    "annotation",
    "cluster",
    "syllable",
    "syll",
    "syllablelabel",
    "syllabletype",
    "calltype",
    "songtype",
    "name",
    "class",
    "category",
    "type",
    "commonname",
    "species",
    "speciescode",
    "manualid",
    "clustername",
    "clusterid",
    "call",
    "tag",
    "text",
]
LOWS = ["lowhz", "lowfreqhz", "lowfreq", "lowfrequency", "lowfrequencyhz", "freqlow", "minfreqhz", "fminhz"]
HIGHS = ["highhz", "highfreqhz", "highfreq", "highfrequency", "highfrequencyhz", "freqhigh", "maxfreqhz", "fmaxhz"]

SAMPLES = 0
PER_SECOND = (
    dict.fromkeys(("s", "sec", "secs", "second", "seconds", ""), 1)
    | dict.fromkeys(("ms", "msec", "milliseconds"), 1000)
    | dict.fromkeys(("sample", "samples", "ind", "inds"), SAMPLES)
)
_STARTS = ("onset", "begin", "start", "tmin", "xmin", "tstart", "timestart", "from")
_ENDS = ("offset", "end", "stop", "tmax", "xmax", "tend", "timeend", "to")
_DURATIONS = ("duration", "delta", "dur", "length")


class TimeColumn(NamedTuple):
    place: int
    per_second: int
    """1, 1000 or `SAMPLES`."""
    is_duration: bool = False


def key(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def _spellings(words: Sequence[str]) -> dict[str, int]:
    """Each way to write a time column's name, best first, with its unit."""
    return {
        word + filler + unit: per_second
        for unit, per_second in PER_SECOND.items()
        for word in words
        for filler in ("", "time", "in", "timein", "s", "times")
    }


_TIMES = [_spellings(words) for words in (_STARTS, _ENDS, _DURATIONS)]


def time_columns(header: Sequence[str]) -> list[tuple[TimeColumn, TimeColumn]]:
    """The pairs of columns that could hold start and end, best first."""
    keys = [key(name) for name in header]
    starts, ends, durations = (
        [
            TimeColumn(keys.index(name), spellings[name], spellings is _TIMES[2])
            for name in sorted(spellings.keys() & set(keys), key=list(spellings).index)
        ]
        if spellings.keys() & set(keys)
        else []
        for spellings in _TIMES
    )
    ends += durations
    return [(a, b) for a in starts for b in ends if (a.per_second == SAMPLES) == (b.per_second == SAMPLES)]


def is_known(name: str) -> bool:
    """Whether a column's name says that it holds times or recordings."""
    return any(key(name) in names for names in (*_TIMES, FILES))


def find_columns(header: Sequence[str], aliases: Sequence[str]) -> list[str]:
    """The columns that go by one of these names, best first."""
    return sorted((name for name in header if key(name) in aliases), key=lambda name: aliases.index(key(name)))
