"""Praat TextGrids. The long and the short form are the same run of numbers and quoted texts, with or without names."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_vocalclust.common.errors import VocalclustError, counted, listed
from napari_vocalclust.formats.annotations import Annotations, NoSuchColumnError, annotations_of
from napari_vocalclust.formats.hints import Hints
from napari_vocalclust.formats.text import read_bytes, read_text
from napari_vocalclust.formats.writing import Export

TIER = "vocalizations"
_OVERLAPS = re.compile(r" \(overlaps \d+\)$")
_TOKEN = re.compile(r'("(?:[^"]|"")*+")|![^\n]*|\[[^\]\[\n]*\]|([-+]?\.?\d[^\s"!]*)|[^\s"=!\[]+')

Interval = tuple[float, float, str]


class Tier(NamedTuple):
    name: str
    intervals: list[Interval]
    """Empty for a tier of points."""
    points: int = 0


def recognises(path: Path, hints: Hints) -> bool:
    return True


def read(path: Path, hints: Hints) -> list[Annotations]:
    """The hints' label is a tier's name or number. By default it is the first tier with a labelled interval."""
    if read_bytes(path, head=True).startswith(b"ooBinaryFile"):
        raise VocalclustError(f"{path} is a binary TextGrid. In Praat, use Save as text file.")
    try:
        tiers = list(_tiers(read_text(path, hints.encoding)))
    except ValueError as error:
        raise VocalclustError(f"{path} is not a whole TextGrid: {error}. Save it again from Praat.") from error
    names = [f"{number} {tier.name!r}" for number, tier in enumerate(tiers, 1)]
    labelled = [at for at, tier in enumerate(tiers) if any(text.strip() for *_, text in tier.intervals)]
    chosen = labelled
    if hints.label:
        chosen = [at for at, tier in enumerate(tiers) if tier.name.casefold() == hints.label.casefold()]
        chosen += [at for at in range(len(tiers)) if str(at + 1) == hints.label]
        if not chosen and labelled:
            raise NoSuchColumnError(f"{path} has no tier {hints.label!r}. Its tiers are: {listed(names, 30)}.", path)
    chosen = chosen[:1]
    chosen += [
        at
        for at, tier in enumerate(tiers)
        if chosen and at != chosen[0] and _OVERLAPS.sub("", tier.name) == tiers[chosen[0]].name != tier.name
    ]
    notes = []
    if not hints.label and (others := [names[at] for at in labelled if at not in chosen]):
        notes.append(
            f"{path.name}: read tier {names[chosen[0]]}, not {listed(others)}. --label-column chooses another."
        )
    elif not any(tiers[at].intervals for at in chosen or range(len(tiers))):
        notes.append(f"{path.name}: only tiers of intervals hold segments, and none was read.")
    if not hints.label and (points := sum(tier.points for tier in tiers)):
        notes.append(f"{path.name}: passed over {counted(points, 'point')} in time, since a segment has a length.")
    found = [(row, *item) for at in chosen for row, item in enumerate(tiers[at].intervals, 1) if item[2].strip()]
    rows, onset, offset, label = np.array(found, object).reshape(-1, 4).T
    return [annotations_of(path, {"onset_s": onset, "offset_s": offset, "label": label}, rows.astype(np.int64), notes)]


def _tiers(content: str) -> Iterator[Tier]:
    tokens = (match[0] for match in _TOKEN.finditer(content) if match.lastindex)

    def text() -> str:
        if not (token := next(tokens, "")).startswith('"'):
            raise ValueError(f"expected a quoted text and found {token[:20] or 'the end'}")
        return token[1:-1].replace('""', '"')

    def number() -> float:
        if (token := next(tokens, "")).startswith('"') or not token:
            raise ValueError(f"expected a number and found {token[:20] or 'the end'}")
        return float(token.replace(",", "."))

    def count() -> range:
        number(), number()  # the span that a grid or a tier covers
        if not ((size := number()).is_integer() and 0 <= size <= len(content)):
            raise ValueError(f"{size:g} is not a count")
        return range(int(size))

    if not text().startswith("ooTextFile") or text() != "TextGrid":
        raise ValueError("it does not begin as one")
    for _ in count() if "<absent>" not in content[:200] else ():
        kind, name = text(), text()
        if kind == "IntervalTier":
            yield Tier(name, [(number(), number(), text()) for _ in count()])
        else:
            yield Tier(name, [], len([(number(), text()) for _ in count()]))
    if next(tokens, None) is not None:
        raise ValueError("it holds more than its sizes say")


def write(export: Export) -> Iterator[tuple[str, bytes]]:
    export.note_overlaps("those are on further tiers")
    for name, recording, part in export.by_recording(export.named_table()[["onset_s", "offset_s", "label"]]):
        tiers: list[list[Interval]] = [[]]
        for interval in part.itertuples(index=False, name=None):
            free = next((tier for tier in tiers if not tier or tier[-1][1] <= interval[0]), None)
            if free is None:
                tiers.append(free := [])
            free.append(interval)
        yield name, "".join(f"{line}\n" for line in _lines(tiers, recording.duration)).encode()


def _lines(tiers: list[list[Interval]], duration: float) -> Iterator[str]:
    yield from ('File type = "ooTextFile"', 'Object class = "TextGrid"', "", *_span(0, duration, 0))
    yield from ("tiers? <exists>", f"size = {len(tiers)}", "item []:")
    for number, tier in enumerate(tiers, 1):
        filled, reached = [], 0.0
        for onset, offset, label in [*tier, (duration, duration, "")]:
            filled += [item for item in ((reached, onset, ""), (onset, offset, label)) if item[0] < item[1]]
            reached = offset
        name = TIER if number == 1 else f"{TIER} (overlaps {number - 1})"
        yield from (f"    item [{number}]:", '        class = "IntervalTier"', f'        name = "{name}"')
        yield from (*_span(0, duration, 8), f"        intervals: size = {len(filled)}")
        for place, (onset, offset, label) in enumerate(filled, 1):
            quoted = label.replace('"', '""')
            yield from (f"        intervals [{place}]:", *_span(onset, offset, 12), f'            text = "{quoted}"')


def _span(start: float, end: float, indent: int) -> list[str]:
    """Without exponents, which other readers take for whole seconds."""
    times = {"xmin": start, "xmax": end}
    return [f"{' ' * indent}{name} = {np.format_float_positional(time, trim='-')}" for name, time in times.items()]
