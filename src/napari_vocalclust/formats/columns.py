"""What a table's columns mean, by their names and by what they hold."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from napari_vocalclust.formats.hints import Said

FILES = (
    *("file", "notatedpath", "beginpath", "beginfile", "filepath", "audiopath", "wavpath", "path", "filename", "files"),
    *("audiofile", "audiofilename", "wavfile", "wavfilename", "soundfile", "soundfiles", "sourcefile", "infile"),
    *("wave", "wav", "audio", "recording", "recordingname", "fname", "fileid"),
)
LABELS = (
    *("label", "labels", "annotation", "cluster", "syllable", "syll", "syllablelabel", "syllabletype", "calltype"),
    *("callname", "songtype", "name", "class", "category", "type", "commonname", "species", "speciescode"),
    *("scientificname", "manualid", "clustername", "clusterid", "patternlabel", "classification"),
    *("call", "tag", "text"),
)
COUNTED = ("syllable", "syll", "name", "call", "tag", "text")
"""Names of labels that a column of running numbers goes by too."""
VERDICTS = {
    "accepted": ("accepted", "accept", "keep", "valid", "include", "included"),
    "rejected": ("rejected", "reject", "exclude", "excluded", "discard", "falsepositive", "isnoise"),
}
YES = {"1", "1.0", "true", "t", "yes", "y", "x", "wahr", "vrai", "verdadero", "vero", "waar"}
NO = {"0", "0.0", "false", "f", "no", "n", "falsch", "faux", "falso", "onwaar"}
"""With the words that Excel saves in other languages."""

SAMPLES = 0
PER_SECOND: dict[str, float] = (
    dict.fromkeys(("s", "sec", "secs", "second", "seconds", "", "ssmsec", "hhmmssms", "hhmmss", "mmss"), 1)
    | dict.fromkeys(("ms", "msec", "milliseconds"), 1000)
    | dict.fromkeys(("us", "μs", "microseconds"), 1e6)
    | dict.fromkeys(("min", "minutes"), 1 / 60)
    | dict.fromkeys(("sample", "samples", "ind", "inds"), SAMPLES)
)
HERTZ = {"hz": 1, "khz": 1000}

_STARTS = ("onset", "begin", "start", "tmin", "xmin", "tstart", "timestart", "startoffset", "from")
_ENDS = ("offset", "end", "stop", "tmax", "xmax", "tend", "timeend", "to")
_DURATIONS = ("duration", "delta", "dur", "length")
_SOUNDS = ("", "syllable", "call", "segment", "event", "note", "usv")
_FILLERS = ("", "time", "in", "timein", "s", "times")
_BOUNDS = (("low", "high"), ("bottom", "top"), ("lower", "upper"), ("lowest", "highest"))
_EXTREMES = (("min", "max"), ("minimum", "maximum"))
_FREQUENCY = ("{}freq", "{}frequency", "freq{}", "frequency{}", "f{}", "{}f")


class TimeColumn(NamedTuple):
    name: str
    per_second: float
    """One of the values of `PER_SECOND`."""
    is_duration: bool = False


def key(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def find_columns(header: Sequence[str], aliases: Sequence[str]) -> list[str]:
    """The columns that go by one of these names, best first."""
    return sorted((name for name in header if key(name) in aliases), key=lambda name: aliases.index(key(name)))


def named(header: Sequence[str], name: str) -> list[str]:
    """The column that is called so, if there is one."""
    return [name] if name and name in header else find_columns(header, [key(name)] if key(name) else [])[:1]


@lru_cache(maxsize=4096)
def _spelling(name: str, words: Sequence[str]) -> tuple[tuple[int, ...], str] | None:
    """If a name is a sound, one of the `words`, a filler and a unit: the rank of that spelling, and the unit."""
    written = key(name)
    parts = (
        [(at, part) for at, part in enumerate(kind) if part in written]
        for kind in (_SOUNDS, PER_SECOND, words, _FILLERS)
    )
    for way in product(*parts):
        rank, (sound, unit, word, filler) = zip(*way, strict=True)
        if sound + word + filler + unit == written:
            return rank, unit
    return None


def _last_word(name: str, units: Mapping[str, float]) -> str:
    """The unit with which a name of any kind ends, or ""."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold())
    return words[-1] if len(words) > 1 and words[-1] in units else ""


def time_columns(header: Sequence[str], said: Said, units: Said | None = None) -> list[tuple[TimeColumn, TimeColumn]]:
    """The pairs of columns that could hold start and end, best first. `units` are those in a row below the header."""

    def candidates(role: str, words: Sequence[str], is_said: bool) -> list[tuple[str, str]]:
        known = {name: spelling for name in header if (spelling := _spelling(name, words))}
        return [
            (name, said.get("time_unit") or (units or {}).get(name) or unit)
            for name in (named(header, said.get(role, "")) if is_said else sorted(known, key=known.__getitem__))
            for unit in [known[name][1] if name in known else _last_word(name, PER_SECOND)]
        ]

    end_is_said = bool(said.get("end") or said.get("duration"))
    pairs = [
        (TimeColumn(start, PER_SECOND[unit]), TimeColumn(end, PER_SECOND[end_unit or unit], role == "duration"))
        for start, unit in candidates("start", _STARTS, "start" in said)
        for role, words in (("end", _ENDS), ("duration", _DURATIONS))
        for end, end_unit in candidates(role, words, end_is_said)
    ]
    return [(a, b) for a, b in pairs if a.name != b.name and (a.per_second == SAMPLES) == (b.per_second == SAMPLES)]


def frequency_columns(header: Sequence[str], said: Said) -> list[str]:
    """The columns of the low and the high bound, or "". A maximum with no minimum is the frequency of the peak."""
    places = {key(name): name for name in reversed(header)}

    def find(word: str) -> str:
        spellings = [form.format(word) + unit for form in _FREQUENCY for unit in (*HERTZ, "")]
        return next(filter(None, map(places.get, [word + unit for unit in HERTZ] + spellings)), "")

    pairs = [list(map(find, words)) for words in (*_BOUNDS, *_EXTREMES)]
    found = next(filter(all, pairs), pairs[0])
    return [
        "".join(named(header, said[role])) if role in said else name
        for role, name in zip(("low", "high"), found, strict=True)
    ]


def frequency_unit(name: str) -> str:
    """One of `HERTZ`, or ""."""
    return next((unit for unit in ("khz", "hz") if key(name).endswith(unit)), "")


def is_known(name: str) -> bool:
    """Whether a column's name says that it holds times or recordings."""
    return key(name) in FILES or any(_spelling(name, words) for words in (_STARTS, _ENDS, _DURATIONS))
