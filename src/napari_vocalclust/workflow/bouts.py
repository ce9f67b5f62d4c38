"""The order in which a labeling's segments are sung: bouts, transitions, strings of labels, and names in song order."""

import re
import string
import uuid
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import count, islice, product

import numpy as np
import pandas as pd

from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import VocalclustError, listed
from napari_vocalclust.evaluation.agreement import Contingency, entropy_bits
from napari_vocalclust.measuring.sequence import bout_numbers, gaps_before
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.settings import BOUT_GAP_S

ANY = "?"
"""In a string of labels, it stands for any one segment."""
SONG_TYPES = 3
"""A bout with fewer types is calls or a false start, and says nothing about the song's order."""
USUAL_SHARE = 0.2
"""A type is usual if this share of songs holds it, and a transition if it takes this share of the ways on."""


@dataclass(frozen=True, eq=False)
class Bouts:
    """Segments in time order, as three arrays of one length."""

    ids: Array
    numbers: Array
    """Each segment's bout, counted from 0 through all the recordings."""
    labels: Array
    """Each segment's cluster name; "" is unassigned."""

    def find(self, labels: str | Sequence[str | None]) -> Array:
        """Segment ids, with a row for each place where these labels follow each other in a bout. Places may overlap.

        Args:
            labels: Text such as "a c" or "a ? c", where ? is any one segment; or a list of names, with None for any.
        """
        wanted = read_labels(labels, set(self.labels)) if isinstance(labels, str) else labels
        if not len(wanted):
            raise VocalclustError("Give the labels to find, such as: a c")
        first = np.arange(len(self.ids) - len(wanted) + 1)
        first = first[self.numbers[first] == self.numbers[first + len(wanted) - 1]]
        for step, name in enumerate(wanted):
            if name is not None:
                first = first[self.labels[first + step] == name]
        return self.ids[first[:, None] + np.arange(len(wanted))]

    def transitions(self) -> Contingency:
        """Counts from each label (rows) to the next in its bout (columns). None crosses an unassigned segment."""
        named = self.labels != ""
        within = (np.diff(self.numbers) == 0) & named[:-1] & named[1:]
        return Contingency.of(self.labels[:-1][within], self.labels[1:][within])

    def song_order(self) -> list[str]:
        """The labels as they are usually sung: those that open a song, then the motif, then calls and rare types."""
        codes, names = pd.factorize(self.labels)
        sung = pd.DataFrame({"bout": self.numbers, "type": codes})[self.labels != ""]
        firsts = sung.drop_duplicates()
        types = firsts.groupby("bout")["type"].transform("size")
        firsts = firsts[types >= min(SONG_TYPES, types.max())]
        places = firsts.groupby("bout").cumcount().groupby(firsts["type"]).agg(["median", "size"])
        usual = places[places["size"] >= USUAL_SHARE * firsts["bout"].nunique()].sort_values(["median", "size"])
        steps = sung.assign(next=sung.groupby("bout")["type"].shift(-1, fill_value=-1)).query(
            "next >= 0 & next != type"
        )
        ways_on: dict[int, list[int]] = {}
        for (type, next_type), share in steps.groupby("type")["next"].value_counts(normalize=True).items():
            if share >= USUAL_SHARE:
                ways_on.setdefault(type, []).append(next_type)
        order = usual.index[usual["median"] == 0].tolist()
        for group in (usual.index, sung["type"].value_counts().index):
            waiting = dict.fromkeys(group[~group.isin(order)])
            while waiting:
                following = [type for type in ways_on.get(order[-1], []) if type in waiting] if order else []
                order.append(next(iter(following or waiting)))
                del waiting[order[-1]]
        return list(names[order])


def bouts(labeling: Labeling, bout_gap_s: float = BOUT_GAP_S, recordings: Collection[int] | None = None) -> Bouts:
    """The segments that are not rejected, in time order, each with its bout. No bout spans two recordings.

    Args:
        labeling: The one to read.
        bout_gap_s: A longer silence ends a bout.
        recordings: Only these, by their places in `project.recordings`.
    """
    ids, everything = labeling.ids(), labeling.project.all_segments
    if recordings is not None:
        ids = ids[np.isin(everything.recording[ids], list(recordings))]
    ids = everything.in_time_order(ids)
    segments = everything[ids]
    numbers = bout_numbers(gaps_before(segments.recording, segments.onset_s, segments.offset_s), bout_gap_s)
    return Bouts(ids, numbers, labeling.names_of(ids))


def transition_entropy(table: Contingency) -> float:
    """The entropy of the next label given the present one, in bits: 0 for a fixed sequence, NaN with no transition."""
    if not table.counts.nnz:
        return np.nan
    return max(entropy_bits(table.counts.data) - entropy_bits(table.counts.sum(axis=1)), 0.0)


def read_labels(text: str, names: Collection[str]) -> list[str | None]:
    """The longest name that fits is taken, unless quotes say otherwise. Names of one letter need no spaces."""
    known = "|".join(re.escape(name) for name in sorted(names, key=len, reverse=True) if name) or "(?!)"
    labels: list[str | None] = []
    for quoted, name, word in re.findall(rf'(?:"({known})"|({known})|(\S+))(?!\S)', text):
        if not word:
            labels.append(quoted or name)
        elif all(letter == ANY or (letter.isalpha() and letter in names) for letter in word):
            labels += [None if letter == ANY else letter for letter in word]
        else:
            raise VocalclustError(
                f"No cluster is called {word!r}. The names are: {listed(sorted({*names} - {''}), 12)}."
            )
    return labels


def write_labels(labels: Sequence[str | None], names: Collection[str]) -> str:
    """Text for `read_labels`."""
    plain = " ".join(name or ANY for name in labels)
    return plain if read_labels(plain, names) == list(labels) else " ".join(f'"{n}"' if n else ANY for n in labels)


def name_in_song_order(labeling: Labeling, bout_gap_s: float = BOUT_GAP_S) -> dict[str, str]:
    """Call the clusters a, b, c… in song order, as one undo step, and return the new names by the old.

    After z come aa, ab and so on. Only numbers and letters are replaced: a name such as "call" stays.

    Args:
        labeling: The one to change.
        bout_gap_s: A longer silence ends a bout.
    """
    names = list(labeling.cluster_ids)
    letters = _letters(len(names))
    order = dict.fromkeys([*bouts(labeling, bout_gap_s).song_order(), *names])  # some may be all rejected
    old = [name for name in order if name.isdigit() or name in letters or (len(name) == 1 and name.isalpha())]
    new = dict(zip(old, letters, strict=False))
    changed = {name: letter for name, letter in new.items() if name != letter}
    parked = {name: uuid.uuid4().hex for name in changed.keys() & changed.values()}
    with labeling.edit("Name in song order"):
        for name, spare in parked.items():
            labeling.rename(name, spare)
        for name, letter in changed.items():
            labeling.rename(parked.get(name, name), letter)
    return new


def _letters(how_many: int) -> list[str]:
    words: Iterable[str] = ("".join(word) for n in count(1) for word in product(string.ascii_lowercase, repeat=n))
    return list(islice(words, how_many))
