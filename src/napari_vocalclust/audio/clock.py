"""When a recording began, from its name or its metadata. Times stay as the recorder's clock showed them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import soundfile

from napari_vocalclust.audio.metadata import chunk, guano
from napari_vocalclust.common.errors import AudioError, VocalclustError

ORDERS = {"dmy": "day, month, year", "ymd": "year, month, day", "mdy": "month, day, year"}
TIME = r"(?:[-_ T$]{0,2}(?P<h>[01]\d|2[0-3])(?P<t>[-_.:h]?)(?P<m>[0-5]\d)(?:(?:(?P=t)|m)(?P<s>[0-5]\d))?)?(?!\d)"
YEAR_FIRST = re.compile(rf"(?<!\d)(?P<date>(?P<a>(?:19|20)\d\d)(?P<d>[-_.:/]?)(?P<b>\d\d)(?P=d)(?P<c>\d\d)){TIME}")
YEAR_LAST = re.compile(rf"(?<![\d.])(?P<date>(?P<a>\d\d)(?P<d>[-_.]?)(?P<b>\d\d)(?P=d)(?P<c>(?:19|20)\d\d)){TIME}")
SHORT = re.compile(rf"(?<![\d.])(?P<date>(?P<a>\d\d)(?P<d>-?)(?P<b>\d\d)(?P=d)(?P<c>\d\d))(?!\d){TIME}")
SERIAL = re.compile(r"_([34]\d{4})\.\d+_(\d\d?)_(\d\d?)_(?:(\d\d?)_(\d\d?)_(\d\d?)(?!\d))?")
"""Sound Analysis Pro writes the days since 1899, a count, then month, day, hour, minute and second."""
AUDIOMOTH = re.compile(r"Recorded at (\d\d:\d\d:\d\d) (\d\d)/(\d\d)/(\d{4})")
BEXT_DATE, BEXT_TIME = slice(320, 330), slice(330, 338)
CENTURY_TURNS = 70


class Written(NamedTuple):
    text: str
    days: dict[str, date]
    """By each of the `ORDERS` in which it is a date."""
    seconds: float | None
    """Since midnight."""


class Start(NamedTuple):
    day: date | None = None
    """The likeliest, if the date is ambiguous."""
    seconds: float | None = None
    ambiguous: str = ""
    """The date as it is written, if it can be read in several ways."""

    @property
    def day_name(self) -> str:
        return self.ambiguous or (self.day.isoformat() if self.day else "")


@dataclass(frozen=True)
class Clock:
    starts: list[Start]
    readings: dict[str, str]
    """If dates are ambiguous: what they would be in each order, the likeliest first."""


def read_clock(paths: Sequence[Path], order: str | None = None, metadata: str = "best") -> Clock:
    """The starts of recordings whose names are written alike: an order must make a date of them all.

    `metadata` is read where it may be "best", only where a name has no date ("lacking"), or "never".
    """
    if order not in (None, *ORDERS):
        raise VocalclustError(f"Dates cannot be in the order {order!r}; choose one of: {', '.join(ORDERS)}.")
    written = [_written(path, metadata) for path in paths]
    unsure = list({w.text: w for w in written if w and not _is_sure(w)}.values())
    days = {o: tuple(w.days[o] for w in unsure) for o in ORDERS if unsure and all(o in w.days for w in unsure)}
    # The likeliest reading keeps the days closest together.
    orders = [order] if order in days else sorted(days, key=lambda o: max(days[o]) - min(days[o]))
    readings = {
        o: f"{min(days[o]):%d %B %Y}" + f" to {max(days[o]):%d %B %Y}" * (len(unsure) > 1)
        for place, o in enumerate(orders)
        if o and days[o] not in [days[earlier] for earlier in orders[:place] if earlier]
    }

    def start(w: Written) -> Start:
        day = w.days.get(next(iter(readings), order or "")) or next(iter(w.days.values()))
        is_settled = _is_sure(w) or len(readings) == 1 or order in w.days or len(set(w.days.values())) == 1
        return Start(day, w.seconds, "" if is_settled else w.text)

    return Clock([start(w) if w else Start() for w in written], readings if len(readings) > 1 else {})


def _is_sure(written: Written) -> bool:
    return "" in written.days


@lru_cache(maxsize=2**17)
def _written(path: Path, metadata: str) -> Written | None:
    """Metadata may date from an edit, so it only stands in for a name's date, or completes it."""
    named = _in_name(path.stem)
    if metadata == "never" or (named and (metadata == "lacking" or (_is_sure(named) and named.seconds is not None))):
        return named
    for found in filter(None, map(_year_first, _metadata(path))):
        if named is None or found.days[""] in named.days.values():
            return found if named is None or found.seconds is not None else found._replace(seconds=named.seconds)
    return named


def _metadata(path: Path) -> Iterator[str]:
    with suppress(AudioError, soundfile.SoundFileError, OSError):
        yield guano(path).get("Timestamp", "")
        bext = chunk(path, b"bext").decode("latin-1")
        yield f"{bext[BEXT_DATE]} {bext[BEXT_TIME]}"
        with soundfile.SoundFile(path) as file:
            comment, dated = AUDIOMOTH.search(file.comment), file.date
        yield comment.expand(r"\4-\3-\2 \1") if comment else dated


def _in_name(name: str) -> Written | None:
    if serial := SERIAL.search(name):
        day = date(1899, 12, 30) + timedelta(int(serial[1]))
        if (day.month, day.day) == (int(serial[2]), int(serial[3])):
            return Written(serial[1], {"": day}, _seconds(*serial.groups()[3:]))
    return _year_first(name) or _find(YEAR_LAST, name, ("dmy", "mdy")) or _find(SHORT, name, tuple(ORDERS))


def _year_first(text: str) -> Written | None:
    found = _find(YEAR_FIRST, text, ("ymd",))
    return found and found._replace(days={"": found.days["ymd"]})


def _find(pattern: re.Pattern[str], text: str, orders: tuple[str, ...]) -> Written | None:
    for match in pattern.finditer(text):
        days = {}
        for order in orders:
            year, month, day = (int(match["abc"[order.index(part)]]) for part in "ymd")
            with suppress(ValueError):
                days[order] = date(year + (year < 100) * (2000 if year < CENTURY_TURNS else 1900), month, day)
        if days:
            return Written(match["date"], days, _seconds(*match.group("h", "m", "s")))
    return None


def _seconds(hours: str | None, minutes: str | None, seconds: str | None) -> float | None:
    return None if hours is None else 3600 * int(hours) + 60 * int(minutes or 0) + int(seconds or 0)
