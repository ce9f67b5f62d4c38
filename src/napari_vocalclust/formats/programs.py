"""Other programs' tables, as rows of data: how each is known, and what its header leaves unsaid."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from types import MappingProxyType
from typing import NamedTuple

from napari_vocalclust.formats.columns import key
from napari_vocalclust.formats.hints import PLAYED, REAL, Said


class Program(NamedTuple):
    name: str
    marks: str = ""
    """The keys of the columns that its header has; a|b is either."""
    said: Said = MappingProxyType({})
    """What a user would have to say otherwise."""
    clock: str = PLAYED
    """Blank where it is not known."""
    row: str = ""
    """For a table with no header: a pattern for its rows between tabs, with a group named after each role."""
    labels: Sequence[str] = ()
    """The keys of its columns of labels. Each row takes the first that it has filled in."""
    free_labels: bool = False
    """Its users name the columns of labels as they like."""
    folders: Sequence[str] = ()
    """The keys of the columns that lead to the recording's name."""
    noise: Sequence[str] = ()
    """Labels, in lower case, by which it rejects a row."""
    guesses: bool = False
    """Its labels are a classifier's, but for those in a column of `MANUAL_LABELS`."""
    placeholder: str = ""
    """The label of a row that only says that nothing was found."""
    selections: bool = False
    """It follows Raven in listing views, and in counting time on from file to file."""
    blank_start: str = ""
    """What a blank start stands for."""
    brackets: bool = False
    """Our exports for it put some labels in brackets."""

    def with_said(self, said: Said) -> dict[str, str]:
        """The user's word comes before the program's."""
        replaced = {"end", "duration"} if said.get("end") or said.get("duration") else set()
        return {role: name for role, name in self.said.items() if role not in replaced} | dict(said)


def _elan_rows() -> Iterator[Program]:
    """Tier, participant, start, end, duration and text. Each time comes in up to three forms.

    The participant or the duration may be left out, and both where the times are in hours, minutes and seconds.
    """
    forms = r"\d\d:\d\d:\d\d\.\d{3}", r"\d+\.\d{1,3}", r"\d+(?:\.0{1,2})?"
    tier = r"(?P<tier>(?![^\t]*\.\w{3,4}\t)(?=[^\t]*[^\W\d])[^\t]*)\t(?P<participant>(?![\d.:]+\t)[^\t]*\t)?"
    ending = r"\t(?P<label>(?![^\t]*\.eaf\b)[^\t]*)(?:\t(?P<file>[^\t]*\.eaf))?(?:\t.*)?"
    clock, plain = forms[0], r"\d+(?:\.\d{1,3})?"  # a plain number alone gets its unit from all the rows
    for first, *others in (*combinations(forms, 3), *combinations(forms, 2), [clock], [plain]):
        rest = "".join(rf"\t{form}" for form in others)
        duration = rf"(?:\t{first}{rest})"
        duration = f"{duration}?" if first == clock else f"(?(participant){duration}?|{duration})"
        times = rf"(?P<start>{first}){rest}\t(?P<end>{first}){rest}{duration}"
        yield Program("ELAN", said={"time_unit": "s"} if first in forms else {}, row=tier + times + ending)


_NANOSECONDS, _VALUE, _LABEL = r"\d+\.\d{9}", r"-?\d+(?:\.\d{1,8})?(?:e[+-]\d+)?", r"(?:\t(?P<label>.*))?"
_EXTENT = {"low": "extent start", "high": "extent end", "frequency_unit": "Hz"}
_IN_SAMPLES = {"time_unit": "samples"}

MANUAL_LABELS = ("manualid",)
ANY = Program("", clock="")
DAS = Program("DAS", "name startseconds", brackets=True)
RAVEN = Program("Raven", "begintimes|begintime", free_labels=True, selections=True)
PROGRAMS = (
    Program(
        "BirdNET", "begintimes commonname|speciescode confidence", guesses=True, placeholder="nocall", selections=True
    ),
    RAVEN._replace(marks=f"selection {RAVEN.marks}"),
    Program("DeepSqueak", "begintimes accepted|calllengths|tonality"),
    RAVEN,
    DAS,
    Program("generic-seq", "notatedpath", brackets=True),
    Program("napari-vocalclust", "onsets offsets", clock=REAL),
    Program("batdetect2", "detprob starttime endtime", {"frequency_unit": "Hz"}, REAL, guesses=True),
    Program("BirdNET", "starts ends scientificname commonname", labels=["commonname"], guesses=True),
    Program(
        "Kaleidoscope",
        "infile offset duration",
        {"start": "offset", "duration": "duration"},
        clock="",
        labels=["manualid", "autoid", "top1match", "commonname"],
        folders=["indir", "folder"],
        noise=["noise"],
        guesses=True,
    ),
    Program("USVSEG", "start end maxfreq maxamp|duration"),
    Program(
        "MUPET",
        "syllablestarttimesec repertoirefile",
        {"file": "repertoire file"},
        labels=["repertoireunitrunumber"],
        guesses=True,
    ),
    Program("MUPET", "syllablestarttimesec"),
    Program("UltraVox", "call callname starttimes"),
    Program(
        "Avisoft",
        "starttime minfreqminentire maxfreqmaxentire",
        {"low": "min freq(minentire)", "high": "max freq(maxentire)"},
    ),
    Program(
        "Avisoft",
        "starttime peakfreqmax|peakfreqminentire",
        {"low": "peak freq(minentire)", "high": "peak freq(maxentire)"},
    ),
    Program("warbleR", "soundfiles selec", {"frequency_unit": "kHz"}),
    Program(
        "Koe",
        "starttimems endtimems song",
        {"file": "song"},
        labels=["label", "labelsubfamily", "labelfamily"],
        blank_start="0",
    ),
    Program("ELAN", "begintimehhmmssms|begintimessmsec|begintimemsec", free_labels=True),
    Program("Sonic Visualiser", "start end extentstart", _EXTENT),
    Program(
        "Sonic Visualiser", "startframe endframe", _EXTENT | _IN_SAMPLES | {"start": "startframe", "end": "endframe"}
    ),
    Program("Sonic Visualiser", "time value duration", {"start": "time"}),
    Program("Sonic Visualiser", "frame value duration", _IN_SAMPLES | {"start": "frame"}),
    Program("WhisperSeg", "onset offset cluster"),
    Program(
        "Sonic Visualiser",
        said={"frequency_unit": "Hz"},
        row=rf"(?P<start>{_NANOSECONDS})\t(?P<end>{_NANOSECONDS})\t(?P<low>{_VALUE})\t(?P<high>{_VALUE}){_LABEL}",
    ),
    Program("Sonic Visualiser", row=rf"(?P<start>{_NANOSECONDS})\t{_VALUE}\t(?P<duration>{_NANOSECONDS}){_LABEL}"),
    *_elan_rows(),
)
"""The first that fits is taken."""


def program_of(header: Sequence[str]) -> Program:
    keys = set(map(key, header))
    fitting = (p for p in PROGRAMS if p.marks and all(keys & set(mark.split("|")) for mark in p.marks.split()))
    return next(fitting, ANY)


def program_of_row(cells: Sequence[str], names: Sequence[str]) -> Program:
    """For a table with no header, whose columns have been given these `names`."""
    line = "\t".join(cell.replace("\t", " ").replace(",", ".") for cell in cells)
    for program in PROGRAMS:
        if program.row and (match := re.fullmatch(program.row, line)):
            starts = {role: match.start(role) for role in match.groupdict()}  # -1 for a last cell that is left off
            places = {role: line.count("\t", 0, at) if at >= 0 else len(cells) for role, at in starts.items()}
            return program._replace(said={**program.said, **{role: names[at] for role, at in places.items()}})
    return ANY
