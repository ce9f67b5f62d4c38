"""Which recording a name means, when it was written on another computer or taken from an annotation file's own."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_vocalclust.audio.finding import SUFFIXES, shared_tail
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import AudioError, VocalclustError, listed
from napari_vocalclust.formats.annotations import ROUNDING_S, one_line

Folders = tuple[str, ...]

NEAR = 2
"""How many folders are looked at, above those that two paths share. Higher ones belong to the computer."""
LONGEST_NAME = 255
LABEL_FOLDER = re.compile("annot|label|selection|textgrid", re.IGNORECASE)
_AUDIO_FOLDER = re.compile("(audio|wave?|flac|sound|song|recording|raw|data)s?", re.IGNORECASE)
_NUMBERED = re.compile(r"([^\W\d_]*)[ _-]?(\d{1,20}(?:[-_.]\d{1,20})*)")

_SUFFIX = re.compile(r"\.not\.mat$|\.[^./\\]*$", re.IGNORECASE)
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:")
_ADDED = re.compile(
    r"(\.Table\.\d+)?\.selections$|\.BirdNET\.(selection\.table|results(\.kaleidoscope)?)$"
    r"|[._ -](annotations?|labels?|audacity|dat)$|( \d{4}-\d\d-\d\d +\d\d?_\d\d [AP]M)(_Stats)?$|_Stats$",
    re.IGNORECASE,
)
_WORD_END = re.compile(r"(?<=.)(?=[\W_])|(?<=\d)(?=[^\W\d])|(?<=[a-z])(?=[A-Z])")


def says_nothing(folder: str) -> bool:
    """Whether a folder is named after the kind of file in it."""
    return bool(LABEL_FOLDER.search(folder) or _AUDIO_FOLDER.fullmatch(folder))


def all_folders(paths: Iterable[Folders]) -> set[Folders]:
    """Every folder that leads to one of these files."""
    return {folder[:depth] for folder in {path[:-1] for path in paths} for depth in range(1, len(folder) + 1)}


def numbered_apart(a: Sequence[str], b: Sequence[str], near: int = NEAR) -> bool:
    """Whether the last folders of two paths give one word different numbers, as day1 and day2_labels do."""
    ours, theirs = _numbers(a, b, near), _numbers(b, a, NEAR)
    return any(len(ours[word]) == len(theirs[word]) == 1 and ours[word] != theirs[word] for word in {*ours} & {*theirs})


def _numbers(folders: Sequence[str], others: Sequence[str], near: int) -> dict[str, set[tuple[int, ...]]]:
    """Numbers with no word before them, such as dates, go by their shape."""
    own = Counter(folders) - Counter(others)
    found: dict[str, set[tuple[int, ...]]] = {}
    for word, digits in _NUMBERED.findall("/".join(folder for folder in folders[-near:] if own[folder])):
        numbers = tuple(map(int, re.split(r"\D", digits)))
        shape = len(numbers) if word else [max(len(part), 3) for part in re.split(r"\D", digits)]
        found.setdefault(f"{word} {shape}", set()).add(numbers)
    return found


def _named_apart(a: str, b: str) -> bool:
    """Whether each of two folders has a telling word that the other lacks, as labels/post and pre do."""
    paths = [[_plain(part) for part in path_parts(folder)] for folder in (a, b)]
    shared = shared_tail(paths[0][::-1], paths[1][::-1])
    ours, theirs = (
        {word for word in re.findall(r"[^\W_]+", "/".join(path[shared:][-NEAR:])) if not says_nothing(word)}
        for path in paths
    )
    return bool(ours - theirs and theirs - ours) and paths[0][-1] != paths[1][-1]


def other_sound(a: Path, b: Path, by_length: bool = False) -> bool:
    """Whether both files are there, and are not copies. `by_length` takes a filtered copy for a copy."""
    with suppress(AudioError, OSError):
        if a != b and a.is_file() and b.is_file():
            first, second = Recording.open(a), Recording.open(b)
            if by_length:
                return abs(first.duration - second.duration) > ROUNDING_S
            return first.fingerprint != second.fingerprint
    return False


def recording_names(annotation: str) -> list[str]:
    """An annotation file's name without its suffix, and then also without what tools add. Other dots stay."""
    stem = _SUFFIX.sub("", annotation)
    return list(dict.fromkeys([stem, _ADDED.sub("", stem)]))


def is_audio_name(name: str) -> bool:
    return bool(_Name.of(name).suffix)


def path_parts(name: str) -> list[str]:
    """Of any system's path, with accents as one character: macOS writes them as two."""
    return [part for part in re.split(r"[/\\]", unicodedata.normalize("NFC", name)) if part not in ("", ".")]


def _plain(part: str) -> str:
    return one_line(part).strip().casefold()


class _Name(NamedTuple):
    written: tuple[str, ...]
    parts: tuple[str, ...]
    """In lower case, on one line, and without an audio suffix: recordings get converted."""
    suffix: str
    is_absolute: bool

    @classmethod
    def of(cls, name: str) -> _Name:
        written = tuple(path_parts(name)) or ("",)
        *folders, last = map(_plain, written)
        stem, dot, suffix = last.rpartition(".")
        if dot + suffix not in SUFFIXES:
            stem, suffix = last, ""
        return cls(written, (*folders, stem), suffix, bool(_ABSOLUTE.match(name)))


def name_key(name: str) -> Folders:
    """Equal for two ways to write one name."""
    return _Name.of(name).parts


def folders_of(names: Iterable[str | Path]) -> set[Folders]:
    return all_folders(name_key(str(name)) for name in names)


class Match(NamedTuple):
    place: int
    quality: tuple[int, ...]
    fits: bool = True
    """False for a namesake in a folder that contradicts the name."""


class NameIndex:
    """Finds names among known paths by the longest matching tail, unless the folders above it contradict."""

    def __init__(self, paths: Sequence[str], relative: Sequence[str]) -> None:
        """`relative` holds each path as our CSV would write it."""
        self.shown = relative
        self._known = [_Name.of(path) for path in paths]
        self._paths = paths
        self._folders = all_folders(known.parts for known in self._known)
        self._namesakes: dict[int, str] = {}
        self._taken: set[int] = set()
        self._renamed: dict[str, str] = {}
        self._relative = [_Name.of(name).parts for name in relative]
        self._by_tail: dict[tuple[str, ...], list[int]] = {}
        for place, known in enumerate(self._known):
            for length in range(1, len(known.parts) + 1):
                self._by_tail.setdefault(known.parts[-length:], []).append(place)

    def find(
        self, name: str, source: Path, relative: str | None = None, others: Collection[Folders] = ()
    ) -> Match | None:
        """`relative` is given if the name is an annotation file's own; `others` are the folders of its fellows."""
        return self._accepted(name, self._best(name, source, relative, others), source, relative)

    def has_namesake(self, name: str) -> bool:
        return name_key(name)[-1:] in self._by_tail

    def namesakes(self, name: str) -> list[int]:
        """Every recording of that name, whatever its folder, in the order of their paths."""
        return sorted(self._by_tail.get(name_key(name)[-1:], []), key=lambda place: self._known[place].written)

    def shortened(self, name: str, source: Path) -> str:
        """A name cut back to the longest recording's that it begins with, or else as it is.

        No cut falls within a word or a number, so m1 is not the beginning of m10. Nor is a name cut that is an audio
        file's, or is the name of one that lies beside the recording or the `source`.
        """
        if self.has_namesake(name) or is_audio_name(name):
            return name
        folder = re.sub(r"[^/\\]*$", "", name)
        last = name[len(folder) :]
        beginnings = [last[: match.start()] for match in _WORD_END.finditer(last[:LONGEST_NAME])][::-1]
        for at, beginning in enumerate(beginnings):
            if places := self.namesakes(beginning):
                sounds = [Path(self._paths[place]) for place in places]
                fuller = (
                    home / (longer + sound.suffix)
                    for sound in sounds[:NEAR]
                    for home in (sound.parent, source.parent)
                    for longer in (last, *beginnings[:at])
                )
                return name if any(map(os.path.isfile, fuller)) else folder + beginning
            if is_audio_name(beginning):
                break
        return name

    def notes(self) -> list[str]:
        """What the searches so far have turned down, or taken on trust."""
        unmatched = [place for place in self._namesakes if place not in self._taken]
        notes = _told_apart([f"{self._namesakes[place]} is not {self._paths[place]}" for place in unmatched])
        if self._renamed:
            pairs = listed((f"{written} for {known}" for written, known in self._renamed.items()), 3)
            notes.append(f"Matched recordings by their names alone, taking the folder {pairs}.")
        return notes

    def _accepted(self, name: str, match: Match | None, source: Path, relative: str | None = None) -> Match | None:
        if match is None:
            return None
        if not match.fits:
            self._namesakes.setdefault(match.place, f"{name} in {source}" if relative is None else str(source))
            return None
        self._taken.add(match.place)
        written, known = (re.sub(r"[/\\]?[^/\\]*$", "", path) for path in (name, self._paths[match.place]))
        if relative is not None or name_key(name) in map(name_key, recording_names(source.name)):
            written = str(source.parent) if _named_apart(str(source.parent), known) else ""  # one recording's own file
        if match.quality[0] == 1 and path_parts(written) and path_parts(known):
            self._renamed[written] = known
        return match

    def contradicts(
        self, name: str, place: int, source: Path, others: Collection[Folders], is_own: bool = False
    ) -> bool:
        """Whether a name means another recording than its namesake at `place`."""
        wanted, known, path = _Name.of(name), self._known[place], Path(self._paths[place])
        tail = shared_tail(wanted.parts, known.parts)
        ours, theirs = wanted.parts[:-tail], known.parts[:-tail]
        if not theirs:
            return False
        if not ours:  # then only the table's own place and name can tell
            home = (*name_key(str(source))[:-1], source.stem.casefold())
            return not wanted.is_absolute and (
                (tail == 1 and theirs[-1:] in others)
                or numbered_apart(home, theirs, NEAR + 1)
                or (known.is_absolute and other_sound(_beside(name, source, path.suffix), path, by_length=True))
            )
        both_relative = not (wanted.is_absolute or known.is_absolute)
        if numbered_apart(ours, theirs) or (
            both_relative and tail == 1 and not any(map(says_nothing, (ours[-1], theirs[-1])))
        ):
            return True
        for a, b in product(range(len(ours))[-NEAR:], range(len(theirs))[-NEAR:]):
            if ours[a] == theirs[b] or (is_own and says_nothing(ours[a])):
                continue
            names_both = (*ours[:a], theirs[b]) in others and ours[a] not in theirs[b:] and theirs[b] not in ours[a:]
            if names_both or self._has_neighbour(place, b, wanted.written[a]):
                return True
        return False

    def _has_neighbour(self, place: int, depth: int, folder: str) -> bool:
        """Whether `folder`, beside or within a recording's folder at this depth, holds other recordings."""
        known, path = self._known[place], Path(self._paths[place])
        up = len(known.parts) - depth
        for within in (0, 1):
            neighbour = (*known.parts[: depth + within], _plain(folder))
            if neighbour in self._folders and neighbour != known.parts[: len(neighbour)]:
                return True
            twin = Path(*path.parts[: within - up], folder, *path.parts[1 - up :])
            if known.is_absolute and not folder.endswith((":", "..")) and other_sound(twin, path):
                return True
        return False

    def _best(self, name: str, source: Path, relative: str | None, others: Collection[Folders]) -> Match | None:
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
        fitting = [place for place in places if not self.contradicts(name, place, source, others, relative is not None)]
        if len(fitting) > 1:
            raise VocalclustError(
                f"{source}: {relative or name} is ambiguous: it could mean {listed(self.shown[p] for p in fitting)}. "
                "Give the folder and suffix with the name, or keep each annotation file beside its recording."
            )
        return Match((fitting or places)[0], best[:3], bool(fitting))

    def find_all(self, names: Sequence[str], source: Path) -> list[Match | None]:
        """One table's names. Different paths are different files, so only the best one gets a recording."""
        others = folders_of(names)
        matches = [self._best(name, source, None, others) for name in names]
        rivals: dict[int, list[int]] = {}
        for at, match in enumerate(matches):
            if match:
                rivals.setdefault(match.place, []).append(at)
        for place, claims in rivals.items():
            if len(claims) == 1 or not any(match.fits for at in claims if (match := matches[at])):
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
        return [self._accepted(name, match, source) for name, match in zip(names, matches, strict=True)]


def _told_apart(pairs: Sequence[str]) -> list[str]:
    advice = "If they are the same, write the recording's own folder in the table, or keep the file beside it"
    return [f"Their folders tell these apart: {listed(pairs, 3)}. {advice}."] if pairs else []


def _beside(name: str, source: Path, suffix: str = "") -> Path:
    """Where a table's own place puts a recording: in the folder that it is named after, or else in its own."""
    wanted = _Name.of(name)
    if wanted.is_absolute:
        return source
    folder = source if source.is_dir() else source.with_suffix("") if source.with_suffix("").is_dir() else source.parent
    return folder / ("/".join(wanted.written) + ("" if wanted.suffix else suffix or ".wav"))


def match_names(
    a: Sequence[str],
    b: Sequence[str],
    a_source: Path | str = "",
    b_source: Path | str = "",
    a_paths: Sequence[Path] = (),
) -> tuple[Array, list[str]]:
    """For each of one table's recordings `b`, its place among another's `a`, or -1; and notes.

    A blank name means the other side's only recording, or else the one that its source file is named after.
    `a_paths` says where the recordings `a` are, if that is known.
    """
    if len(a) == len(b) == 1 and "" in (*a, *b):
        return np.zeros(1, np.int64), []
    left, right = (
        [name or recording_names(str(source))[-1] for name in names] for names, source in ((a, a_source), (b, b_source))
    )
    a_source, b_source = Path(a_source).absolute(), Path(b_source).absolute()
    left, right = _cut_back(left, right, a_source), _cut_back(right, left, b_source)
    index, back, folders = NameIndex(list(map(str, a_paths)) or left, left), NameIndex(right, right), folders_of(left)
    places, apart = places_of(index.find_all(right, b_source)), []
    for at, place in enumerate([] if a_paths else places):
        if place >= 0 and (
            back.contradicts(left[place], at, a_source, folders)
            or other_sound(_beside(left[place], a_source), _beside(right[at], b_source), by_length=True)
        ):
            places[at] = -1
            apart.append(f"{right[at]} in {b_source} is not {left[place]} in {a_source}")
    return places, _told_apart(apart) or index.notes()


def _cut_back(names: Sequence[str], others: Sequence[str], source: Path) -> list[str]:
    """Each name as the other side has it, if it begins with one of theirs and no fellow of its own does too."""
    index = NameIndex(others, others)
    cut = [index.shortened(name, source) for name in names]
    claims = Counter(map(name_key, cut))
    return [short if claims[name_key(short)] == 1 else name for name, short in zip(names, cut, strict=True)]


def places_of(matches: Sequence[Match | None]) -> Array:
    return np.array([-1 if match is None else match.place for match in matches], np.int64)
