"""The table of formats. It loads nothing heavy, so menus and `--help` can list it."""

from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from napari_vocalclust.common.errors import VocalclustError

TAGS, BOUNDS, COLUMNS = "tags", "frequency bounds", "other columns"


class Format(NamedTuple):
    name: str
    description: str
    suffixes: tuple[str, ...]
    """In lower case. A format that only writes folders has none."""
    module: str
    """It has `write(export)`. With `reads`, also `read(path, hints)` and `recognises(path, hints)`."""
    reads: bool = False
    """Whether files with these suffixes go to this module. The other formats' tables go to the one table reader."""
    ending: str = ""
    """For a file per recording: its name, from the recording's {name} or {stem}."""
    single: bool = False
    """Whether one file can hold several recordings."""
    holds: tuple[str, ...] = ()
    writer: str = "write"
    """The function's name, where a module writes several formats."""
    real_time: bool = False
    """For slowed recordings. The others are for programs that open the file itself, and go by its clock."""

    def load(self) -> ModuleType:
        return import_module(f"{__package__}.{self.module}")


_ALL = (TAGS, BOUNDS, COLUMNS)
_RAVEN = "{stem}.Table.1.selections.txt"
FORMATS = {
    format.name: format
    for format in (
        Format(
            "csv",
            "Table of segments",
            (".csv",),
            "writing",
            single=True,
            holds=_ALL,
            writer="write_csv",
            real_time=True,
        ),
        Format("raven", "Raven selection table", (".selections.txt", ".txt"), "raven", False, _RAVEN, True, _ALL),
        Format("audacity", "Audacity label track", (".txt",), "audacity", ending="{stem}.txt", holds=(BOUNDS,)),
        Format("textgrid", "Praat TextGrid", (".textgrid",), "textgrid", reads=True, ending="{stem}.TextGrid"),
        Format("notmat", "evsonganaly .not.mat", (".not.mat",), "notmat", reads=True, ending="{name}.not.mat"),
        Format("whisperseg", "WhisperSeg JSON", (".json",), "whisperseg", reads=True, ending="{stem}.json"),
        Format("das", "DAS annotations", (".csv",), "writing", ending="{stem}_annotations.csv", writer="write_das"),
        Format(
            "generic-seq",
            "crowsetta and vak generic-seq",
            (".csv",),
            "writing",
            single=True,
            writer="write_generic_seq",
        ),
        Format("wav", "A WAV per segment, in a folder per cluster", (), "clips", real_time=True),
        Format(
            "npz",
            "Features and embedding as NumPy arrays",
            (".npz",),
            "writing",
            single=True,
            holds=(TAGS,),
            writer="write_npz",
            real_time=True,
        ),
        Format("hdf5", "HDF5 for the paper's app", (".h5", ".hdf5"), "hdf5", reads=True, single=True),
    )
}
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx")
READ_SUFFIXES = (*TABLE_SUFFIXES, *(suffix for f in FORMATS.values() if f.reads for suffix in f.suffixes))


def _reader_name(path: Path) -> str:
    return next((f.module for f in FORMATS.values() if f.reads and path.name.lower().endswith(f.suffixes)), "table")


def is_table(path: Path) -> bool:
    """Whether it goes to the table reader, as a file of any unknown suffix does."""
    return _reader_name(path) == "table"


def reader_for(path: Path) -> ModuleType:
    return import_module(f"{__package__}.{_reader_name(path)}")


def format_for(output: Path, name: str | None = None) -> Format:
    """The format of that name, or else the one that the output's suffix stands for."""
    if name is not None:
        if name.lower() not in FORMATS:
            raise VocalclustError(f"There is no format {name!r}. Choose from {', '.join(FORMATS)}.")
        return FORMATS[name.lower()]
    fitting = [f for f in FORMATS.values() if output.name.lower().endswith(f.suffixes)]
    if not fitting:
        raise VocalclustError(
            f"The name {output.name} does not tell the format. End it in .csv, or pass --format: {', '.join(FORMATS)}."
        )
    return fitting[0]
