"""From bytes to text, and from text to numbers."""

import codecs
import re
import unicodedata
from contextlib import suppress
from pathlib import Path

import numpy as np

from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import EncodingError, VocalclustError
from napari_vocalclust.formats.annotations import row_error

MOST_BYTES = 500_000_000
HEAD_BYTES = 2**20
"""Enough of a file to tell what it is."""
_MARKS = {
    codecs.BOM_UTF32_LE: "UTF-32",
    codecs.BOM_UTF32_BE: "UTF-32",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
    codecs.BOM_UTF8: "UTF-8",
}
_EXAMPLES = "cp1252 (Western Windows), mac_roman, cp1250, cp1251, shift_jis or gbk"
BLANKS = {"", "na", "n/a", "nan", "#n/a", "none", "null", "-"}
_NUMBER = re.compile(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d{1,3})?", re.IGNORECASE)
_GROUPED = re.compile(r"\d{1,3}(?:([,. '’])\d{3})(?:\1\d{3})*(?!\1)[.,]\d+|\d{1,3}([ '’])\d{3}(?:\2\d{3})*")
_CLOCK = re.compile(r"(?:(\d{1,4}):)?(\d{1,4}):(\d\d?(?:[.,]\d+)?)")
_UNCLEAR = re.compile(r"[1-9]\d{0,2}[,.]\d{3}")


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


def check_encoding(encoding: str | None) -> None:
    try:
        "".encode("utf-8" if encoding is None else encoding)
    except (LookupError, ValueError) as error:
        raise VocalclustError(f"There is no encoding {encoding!r}. Try {_EXAMPLES}.") from error


def read_text(path: Path, encoding: str | None = None) -> str:
    """A file's text, with every line ending in a newline alone. `encoding` is for a file that is not Unicode."""
    data = read_bytes(path)
    marked = _marked_encoding(data)
    try:
        return _decoded(path, data, marked or "UTF-8")
    except EncodingError:
        if marked or encoding is None:
            raise
        return _decoded(path, data, encoding)


def read_head(path: Path) -> str:
    """A file's beginning, only to tell what it is: column names and numbers look the same in any encoding."""
    data = read_bytes(path, head=True)
    return _plain(data.decode(_marked_encoding(data) or "UTF-8", "replace").replace("\0", ""))


def _marked_encoding(data: bytes) -> str | None:
    return next((name for mark, name in _MARKS.items() if data.startswith(mark)), None)


def _decoded(path: Path, data: bytes, encoding: str) -> str:
    try:
        text = _plain(data.decode(encoding))
    except UnicodeError as error:
        before = _plain(data[: getattr(error, "start", 0)].decode(encoding, "replace"))
        cause, examples = f"the text is not in the encoding {encoding}", _EXAMPLES
    else:
        before, zero, _ = text.partition("\0")
        if not zero:
            return text
        cause, examples = "it has zero bytes, so it is not a text file, or is UTF-16 with no mark", "utf-16-le"
    line = before.count("\n") + 1
    raise EncodingError(
        f"{path}, line {line}: {cause}. Save it as UTF-8, or name its encoding with --encoding, such as {examples}."
    )


def _plain(text: str) -> str:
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
    for mark, other, word in ((",", ".", "comma"), (".", ",", "point")):
        marked = [at for at, cell in enumerate(cells) if mark in cell and other not in cell]
        unclear = marked and all(_UNCLEAR.fullmatch(cells[at].strip()) for at in marked)
        if unclear and ((whole and mark == ",") or any(cell.rfind(other) > cell.rfind(mark) for cell in cells)):
            problem = f"the {word} in {cells[marked[0]]!r} may mark decimals or thousands"
            raise row_error(path, rows[marked[0]], f"{problem}. Save the numbers without marks for thousands")
    return np.array(numbers, float)


def parse_hertz(path: Path, name: str, cells: Array, rows: Array, times: Array) -> Array:
    """Frequencies. The `times` beside them show which mark is for decimals, so that the other is for thousands."""
    written = "".join(times)
    if ("." in written) != ("," in written):
        mark = "," if "." in written else "."
        marked = np.array([mark in cell and not {".", ","} <= {*cell} for cell in cells], bool)
        if all(_UNCLEAR.fullmatch(cell.strip()) for cell in cells[marked]):
            cells = cells.copy()
            cells[marked] = [cell.replace(mark, "") for cell in cells[marked]]
    return parse_numbers(path, name, cells, rows, whole=True)
