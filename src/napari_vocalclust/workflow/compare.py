"""Agreement between labelings, from projects and from annotation files. No audio is read."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_vocalclust.audio.finding import match_recordings
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import VocalclustError, counted, listed
from napari_vocalclust.evaluation.agreement import SAME_EDGE_S, Agreement, Scores, agreement
from napari_vocalclust.evaluation.timeline import pair_segments
from napari_vocalclust.formats.annotations import OURS, REJECTED, Annotations, NoSuchColumnError
from napari_vocalclust.formats.hints import ColumnMapping, Hints
from napari_vocalclust.formats.names import match_names
from napari_vocalclust.formats.placing import slowing
from napari_vocalclust.formats.reading import read_annotations
from napari_vocalclust.project.database import SUFFIX
from napari_vocalclust.project.dataset import Dataset
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.project import Project
from napari_vocalclust.settings import CompareSettings

MOST_IN_MATRIX = 200
UNRELATED_F1 = 0.2
"""Two annotations of the same sound share more of their segments than this."""

Source = Path | str | Project | Labeling


@dataclass(frozen=True, eq=False)
class Side:
    """One side of a comparison."""

    name: str
    table: pd.DataFrame
    """`recording` (an index into `files`), `onset_s`, `offset_s`, `label`, `tags` and `rejected`."""
    files: Sequence[str]
    covered: Array
    """The recordings that it speaks of, be it only to say that they are silent."""
    path: Path
    recordings: Sequence[Recording] = ()
    """A project's, which are known by their sound whatever they are called."""
    remarks: Sequence[str] = ()
    """What the reader of its file passed over or guessed."""
    annotations: Annotations | None = None

    @classmethod
    def of(cls, labeling: Labeling, prefix: str = "") -> Side:
        project, ids = labeling.project, labeling.ids(with_rejected=True)
        table = timed(project, ids).assign(
            label=labeling.names_of(ids), tags=labeling.tags_of(ids), rejected=labeling.are_rejected(ids)
        )
        covered = np.union1d(table["recording"], np.array(labeling.checked_recordings(), np.int64))
        return cls(prefix + labeling.name, table, project.file_names, covered, project.path, project.recordings)

    @classmethod
    def read(cls, path: Path, hints: Hints) -> Side:
        read = read_annotations(path, None, hints.encoding, hints.said)
        if read.table.empty:
            raise VocalclustError(" ".join([f"{path} holds no segments.", *read.notes]))
        if read.label_choices and not (read.table["label"] != "").any():
            raise VocalclustError(
                f"No labels were read from {path}. Name their column with --label-column: "
                f'{listed(read.label_choices, 30)}. To compare boundaries alone, give --label-column "".'
            )
        files = pd.Index([*read.table["file"].unique(), *read.silent]).unique()
        table = read.table[OURS[1:]].assign(
            recording=files.get_indexer(read.table["file"]), rejected=read.table.get(REJECTED, False)
        )
        return cls(str(path), table, list(files), np.arange(len(files)), read.path, (), read.notes, read)

    def in_real_time(self, other: Side) -> Side:
        """A file's side, by the clock of a project whose recordings are slowed."""
        if self.annotations is None or all(recording.expansion == 1 for recording in other.recordings):
            return self
        facts = np.array([*((r.expansion, r.duration) for r in other.recordings), (1, np.inf)])
        expansion, duration = facts[_files_in(other, self)[0][self.table["recording"]]].T
        read = replace(self.annotations, notes=[])
        slowed = slowing(read, expansion, self.table["onset_s"].to_numpy() >= duration)
        table = self.table.assign(onset_s=self.table["onset_s"] / slowed, offset_s=self.table["offset_s"] / slowed)
        return replace(
            self, table=table, remarks=[*self.remarks, *(f"{self.path.name}: {note}" for note in read.notes)]
        )


@dataclass(frozen=True, eq=False)
class Pair:
    """How well the labelings called `a` and `b` agree."""

    a: str
    b: str
    agreement: Agreement
    notes: list[str]
    """How the two were compared, and what was left out."""

    def scores(self) -> dict[str, Any]:
        """The pair's row of `Comparison.table`."""
        result = self.agreement
        return {
            "a": self.a,
            "b": self.b,
            **asdict(result.scores),
            **{f"{name}_with_tags": value for name, value in asdict(result.with_tags).items()},
            "segment_f1": result.segment_f1,
            "coverage_a": result.coverage[0],
            "coverage_b": result.coverage[1],
            "by": result.by,
            "count": result.count,
            "overlap": result.overlap,
        }

    def __str__(self) -> str:
        result = self.agreement
        if np.isnan(result.scores.ari):
            return f"Only boundaries can be compared. Segment F1 {result.segment_f1:.3f}."
        boundaries = f" Segment F1 {result.segment_f1:.3f}." if result.by == "bins" else ""
        tagged = f" With tags: {result.with_tags}." if result.with_tags != result.scores else ""
        coverage = "In a cluster: {:.1%} and {:.1%}.".format(*result.coverage)
        return f"{result.scores} of {result.count:,} {result.by}.{tagged}{boundaries} {coverage}"

    def confusion(self, most: int = MOST_IN_MATRIX) -> pd.DataFrame:
        """Counts of segments, for at `most` so many of `a`'s clusters in rows and of `b`'s in columns.

        Matched clusters lie on the diagonal. A last row and column, "(no segment)", count what only one side has.
        """
        return self.agreement.confusion(most)


@dataclass(frozen=True, eq=False)
class Comparison:
    """What `compare` found."""

    pairs: list[Pair]
    skipped: list[str]
    """Why other pairs could not be compared."""

    def table(self) -> pd.DataFrame:
        """A row of scores for each pair."""
        return pd.DataFrame([pair.scores() for pair in self.pairs])

    @property
    def notes(self) -> list[str]:
        """How each pair was compared, and what was left out."""
        return [*(f"{pair.a} and {pair.b}: {note}" for pair in self.pairs for note in pair.notes), *self.skipped]

    def as_json(self) -> dict[str, Any]:
        """The scores, confusion matrices and notes as plain values, with None for NaN."""
        pairs = [
            {name: None if pd.isna(value) else value for name, value in pair.scores().items()}
            | {"confusion": pair.confusion().to_dict("split"), "notes": pair.notes}
            for pair in self.pairs
        ]
        return {"pairs": pairs, "skipped": self.skipped}


def compare(
    *sources: Source,
    label_column: str | None = None,
    encoding: str | None = None,
    columns: ColumnMapping | None = None,
    **options: Any,
) -> Comparison:
    """The agreement of every pair among annotation files, labelings and projects.

    Args:
        *sources: Paths, open projects or labelings. "P.vocalclust:NAME" is one labeling of a project.
        label_column: The column or tier that holds the labels, in the files that have it.
        encoding: Of text files that are not Unicode, such as "cp1252".
        columns: What a table's columns hold, where their names do not say, as in {"start": "t0", "end": "t1"}.
        **options: `by`, `unassigned`, `bin_ms` and `tolerance_ms`, as in `vocalclust compare --help`.
    """
    settings = CompareSettings(**options)
    sides, lacking, hints = [], [], Hints.of(label_column, encoding, columns)
    for source in sources:
        try:
            sides += _sides(source, hints, alone=len(sources) == 1)
        except NoSuchColumnError as error:
            lacking.append(error)
            try:
                [side] = _sides(source, Hints(encoding=encoding), alone=False)
            except VocalclustError:
                raise error from None
            remark = f"{side.path.name} has no {label_column!r}, so its usual labels were read."
            remark = (
                f"{side.path.name} lacks the columns that were named, and was read as usual." if columns else remark
            )
            sides.append(replace(side, remarks=[*side.remarks, remark]))
    if lacking and len(lacking) == sum(not side.recordings for side in sides):
        raise lacking[0]
    if len(sides) < 2:
        raise VocalclustError("There is only one labeling here. Add another annotation file or project to compare.")
    comparison = compare_pairs(combinations(sides, 2), settings)
    if not comparison.pairs:
        raise VocalclustError("\n".join(comparison.skipped))
    return comparison


def compare_pairs(pairs: Iterable[tuple[Side, Side]], settings: CompareSettings) -> Comparison:
    comparison = Comparison([], [])
    for a, b in pairs:
        try:
            comparison.pairs.append(_compare(a, b, settings))
        except VocalclustError as error:
            comparison.skipped.append(f"{a.name} and {b.name} cannot be compared. {error}")
    return comparison


def timed(project: Dataset, ids: Array) -> pd.DataFrame:
    """`recording`, `onset_s` and `offset_s` by segment id."""
    segments = project.all_segments[ids]
    return pd.DataFrame({name: getattr(segments, name) for name in ("recording", "onset_s", "offset_s")}, ids)


def _sides(source: Source, hints: Hints, alone: bool) -> list[Side]:
    if isinstance(source, Labeling):
        return [Side.of(source)]
    if isinstance(source, Project):
        prefix = "" if alone else f"{source.path.name}:"
        return [Side.of(source.labeling(name), prefix) for name in source.labeling_names]
    stem, named, name = str(source).partition(f"{SUFFIX}:")
    path = Path(stem + SUFFIX if named else source)
    if path.suffix.lower() != SUFFIX:
        return [Side.read(path, hints)]
    with Project.open(path) as project:
        names = [name] if named else project.labeling_names
        return [Side.of(project.labeling(name), "" if alone else f"{path}:") for name in names]


def _compare(a: Side, b: Side, settings: CompareSettings) -> Pair:
    a, b = a.in_real_time(b), b.in_real_time(a)
    places, matching = _files_in(a, b)
    ours, theirs = a.table, b.table.assign(recording=places[b.table["recording"]])
    shared = np.intersect1d(a.covered, places[b.covered])
    if not len(shared):
        marked = (listed((side.files[place] for place in side.covered), 2) or "nothing" for side in (a, b))
        how = " Projects know a recording by its contents and channel." * bool(a.recordings and b.recordings)
        problem = "They have no recording in common: one marks {}; the other {}.".format(*marked) + how
        raise VocalclustError(" ".join([problem, *matching]))
    notes = [*a.remarks, *b.remarks, *matching]
    for side in (a, b):
        if count := len(side.covered) - len(shared):
            notes.append(f"Left out {counted(count, 'recording')} that only {side.name} marks.")
    ours, theirs, rejected = _without_rejected(*(table[table["recording"].isin(shared)] for table in (ours, theirs)))
    if rejected:
        notes.append(f"Left out {counted(rejected, 'rejected segment')}.")
    if ours.empty or theirs.empty:
        raise VocalclustError("One of them has no segment left in the recordings that both cover.")
    result = agreement(ours, theirs, settings)
    if result.segment_f1 < UNRELATED_F1 and result.by == "bins" and not (a.recordings and b.recordings):
        names = listed((a.files[place] or b.path.name for place in shared), 2)
        notes.append(
            f"Few boundaries agree, and the recordings are known only by name ({names}). "
            f"Check that {a.name} and {b.name} are about the same sound, and not about different days."
        )
    if blank := [side.name for side, table in ((a, ours), (b, theirs)) if not (table["label"] != "").any()]:
        notes.append(f"There are no labels in {' or '.join(blank)}, so only boundaries can be compared.")
        unknown = Scores(np.nan, np.nan, np.nan)
        result = replace(result, scores=unknown, with_tags=unknown)
    elif result.by == "bins":
        why = "The boundaries differ, so they were compared" if settings.by == "auto" else "Compared"
        notes.append(f"{why} in time bins of {settings.bin_ms:g} ms. Both mark {result.overlap:.1%} of the sound.")
    return Pair(a.name, b.name, result, notes)


def _files_in(a: Side, b: Side) -> tuple[Array, list[str]]:
    """For each of b's recordings, its number in a, or -1; and notes."""
    if a.recordings and b.recordings:
        return match_recordings(a.recordings, b.recordings), []
    if b.recordings:
        back, notes = _files_in(b, a)
        places = np.full(len(b.files), -1)
        places[back[back >= 0]] = np.flatnonzero(back >= 0)
        return places, notes
    return match_names(a.files, b.files, a.path, b.path, [recording.path for recording in a.recordings])


def _without_rejected(a: pd.DataFrame, b: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame, int]:
    """A segment that one side rejects goes from both, so that rejecting is not taken for a change of boundaries."""
    gone_a, gone_b = a["rejected"].to_numpy(copy=True), b["rejected"].to_numpy(copy=True)
    row_a, row_b = pair_segments(a, b, SAME_EDGE_S)
    gone_a[row_a] = gone_b[row_b] = gone_a[row_a] | gone_b[row_b]
    return a[~gone_a], b[~gone_b], int(gone_a.sum() + gone_b.sum() - gone_a[row_a].sum())
