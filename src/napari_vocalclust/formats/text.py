"""From bytes to text, and from text to numbers."""

import re
import unicodedata
from contextlib import suppress
from pathlib import Path

import charset_normalizer
import numpy as np

from napari_vocalclust.arrays import Array
from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.formats.annotations import row_error

MOST_BYTES = 500_000_000
HEAD_BYTES = 2**16
"""Enough of a file to tell what it is."""
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "mac_roman"]
"""Best first. A table has too few words for a free guess, which turns an `ä` into another alphabet's letter."""
BLANKS = {"", "na", "n/a", "nan", "#n/a", "none", "null", "-"}
_NUMBER = re.compile(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d{1,3})?", re.IGNORECASE)
_GROUPED = re.compile(r"\d{1,3}(?:([,. '’])\d{3})(?:\1\d{3})*(?!\1)[.,]\d+|\d{1,3}([ '’])\d{3}(?:\2\d{3})*")
_CLOCK = re.compile(r"(?:(\d{1,4}):)?(\d{1,4}):(\d\d?(?:[.,]\d+)?)")
_UNCLEAR = re.compile(r"[1-9]\d{0,2},\d{3}")


def read_bytes(path: Path, head: bool = False) -> bytes:
    try:
        if not head:
            refuse_large(path, path.stat().st_size)
        with path.open("rb") as file:
            return file.read(HEAD_BYTES if head else -1)
    except OSError as error:
        raise VocalclustError(f"{path} cannot be read ({error.strerror}). Check the name.") from error


def refuse_large(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise VocalclustError(f"{path} holds more than {MOST_BYTES // 10**6} MB. Split it into smaller files.")


def read_text(path: Path, head: bool = False) -> str:
    """A file's text, or only its beginning, with every line ending in a newline alone."""
    matches = charset_normalizer.from_bytes(
        read_bytes(path, head), cp_isolation=ENCODINGS, threshold=np.inf, preemptive_behaviour=False
    )
    best = min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if best is None or "\0" in (text := str(best)):
        raise VocalclustError(f"{path} is not a text file that can be read. Save it as CSV or text, in UTF-8.")
    return text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")


def parse_number(text: str) -> float | None:
    """NaN for a blank, None for anything but a number. Takes decimal commas, 1,234.5 and h:mm:ss.sss."""
    text = " ".join(unicodedata.normalize("NFKC", text).replace("−", "-").split()).removeprefix("'")
    if text.lower() in BLANKS:
        return np.nan
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1] or grouped[2], "")
    if clock := _CLOCK.fullmatch(text):
        return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))
    return float(text.replace(",", ".")) if len(text) < 100 and _NUMBER.fullmatch(text) else None


def parse_numbers(path: Path, name: str, cells: Array, rows: Array, whole: bool = False) -> Array:
    """A column of text as floats, with NaN for blanks. `whole` says that its numbers are likely large and whole."""
    cells = np.where(cells == "", "nan", cells)
    with suppress(ValueError):
        return cells.astype(float)
    if not whole and "." not in (joined := "\0".join(cells)):
        with suppress(ValueError):
            return np.array(joined.replace(",", ".").split("\0"), object).astype(float).reshape(len(cells))
    numbers = [parse_number(cell) for cell in cells]
    if None in numbers:
        at = numbers.index(None)
        raise row_error(path, rows[at], f"{cells[at][:40]!r} under {name!r} is not a number. Correct or delete the row")
    commas = [at for at, cell in enumerate(cells) if "," in cell and "." not in cell]
    unclear = commas and all(_UNCLEAR.fullmatch(cells[at].strip()) for at in commas)
    if unclear and (whole or any("." in cell for cell in cells)):
        raise row_error(
            path,
            rows[commas[0]],
            f"the comma in {cells[commas[0]]!r} may mark decimals or thousands. Save the numbers without commas",
        )
    return np.array(numbers, float)
