"""Which recording a name means, when it was written on another computer or taken from an annotation file's own."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_vocalclust.arrays import Array
from napari_vocalclust.audio.finding import SUFFIXES, shared_tail
from napari_vocalclust.errors import VocalclustError
from napari_vocalclust.wording import listed

_SUFFIX = re.compile(r"\.not\.mat$|\.[^./\\]*$", re.IGNORECASE)
_ADDED = re.compile(
    r"(\.Table\.\d+)?\.selections$|\.BirdNET\.(selection\.table|results)$|[._ -](annotations?|labels?|audacity)$",
    re.IGNORECASE,
)


def recording_names(annotation: str) -> list[str]:
    """An annotation file's name without its suffix, and then also without what tools add. Other dots stay."""
    stem = _SUFFIX.sub("", annotation)
    return list(dict.fromkeys([stem, _ADDED.sub("", stem)]))


def path_parts(name: str) -> list[str]:
    """Of any system's path, with accents as one character: macOS writes them as two."""
    return [part for part in re.split(r"[/\\]", unicodedata.normalize("NFC", name)) if part not in ("", ".")]


class _Name(NamedTuple):
    written: tuple[str, ...]
    parts: tuple[str, ...]
    """In lower case, and without an audio suffix: recordings get converted."""
    suffix: str

    @classmethod
    def of(cls, name: str) -> "_Name":
        written = tuple(path_parts(name)) or ("",)
        *folders, last = (part.casefold() for part in written)
        stem, dot, suffix = last.rpartition(".")
        if dot + suffix not in SUFFIXES:
            stem, suffix = last, ""
        return cls(written, (*folders, stem), suffix)


class Match(NamedTuple):
    place: int
    quality: tuple[int, ...]


class NameIndex:
    """Finds names among known paths by the longest matching tail."""

    def __init__(self, paths: Sequence[str], relative: Sequence[str]) -> None:
        """`relative` holds each path as our CSV would write it."""
        self.shown = relative
        self._known = [_Name.of(path) for path in paths]
        self._relative = [_Name.of(name).parts for name in relative]
        self._by_tail: dict[tuple[str, ...], list[int]] = {}
        for place, known in enumerate(self._known):
            for length in range(1, len(known.parts) + 1):
                self._by_tail.setdefault(known.parts[-length:], []).append(place)

    def find(self, name: str, source: Path, relative: str | None = None) -> Match | None:
        """Among equal tails, the same suffix wins, then the same relative path, then nearness to `source`."""
        wanted, home = _Name.of(name), _Name.of(str(source)).parts[:-1]
        short = wanted.parts if relative is None else _Name.of(relative).parts
        tail = 0
        while tail < len(wanted.parts) and wanted.parts[-tail - 1 :] in self._by_tail:
            tail += 1
        if not tail:
            return None
        ranks = {}
        for place in self._by_tail[wanted.parts[-tail:]]:
            known = self._known[place]
            ranks[place] = (
                tail,
                known.suffix == wanted.suffix,
                sum(b.startswith(a) for a, b in zip(wanted.written[::-1][:tail], known.written[::-1], strict=False)),
                self._relative[place] == short,
                shared_tail(home[::-1], known.parts[-2::-1]),
                shared_tail(home, known.parts[:-1]),
            )
        best = max(ranks.values())
        places = [place for place, rank in ranks.items() if rank == best]
        if len(places) > 1:
            raise VocalclustError(
                f"{source}: {relative or name} is ambiguous: it could mean {listed(self.shown[p] for p in places)}. "
                "Give the folder and suffix with the name, or keep each annotation file beside its recording."
            )
        return Match(places[0], best[:3])

    def find_all(self, names: Sequence[str], source: Path) -> list[Match | None]:
        """One table's names. Different paths are different files, so only the best one gets a recording."""
        matches = [self.find(name, source) for name in names]
        rivals: dict[int, list[int]] = {}
        for at, match in enumerate(matches):
            if match:
                rivals.setdefault(match.place, []).append(at)
        for place, claims in rivals.items():
            if len(claims) == 1:
                continue
            quality = {at: match.quality for at in claims if (match := matches[at])}
            winners = {_Name.of(names[at]).parts: names[at] for at in claims if quality[at] == max(quality.values())}
            if len(winners) > 1:
                raise VocalclustError(
                    f"{source}: {listed(winners.values())} are ambiguous: each could mean {self.shown[place]}. "
                    "Put the recordings in folders with those names."
                )
            for at in claims:
                other = _Name.of(names[at])
                rival_format = other.suffix and not quality[at][1] and max(quality.values())[1]
                if other.parts not in winners or rival_format:
                    matches[at] = None
        return matches


def match_names(a: Sequence[str], b: Sequence[str], a_source: Path | str = "", b_source: Path | str = "") -> Array:
    """For each of one table's recordings `b`, its place among another's `a`, or -1.

    A blank name means the other side's only recording, or else the one that its source file is named after.
    """
    if len(a) == len(b) == 1 and "" in (*a, *b):
        return np.zeros(1, np.int64)
    left, right = (
        [name or recording_names(str(source))[-1] for name in names] for names, source in ((a, a_source), (b, b_source))
    )
    return places_of(NameIndex(left, left).find_all(right, Path(b_source)))


def places_of(matches: Sequence[Match | None]) -> Array:
    return np.array([-1 if match is None else match.place for match in matches], np.int64)
