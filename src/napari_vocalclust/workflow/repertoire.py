"""A labeling's segments and clusters in numbers and examples, and the order in which they are sung."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_vocalclust.audio.band import Band
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.audio.spectrogram import picture
from napari_vocalclust.clustering.proofreading import exemplars
from napari_vocalclust.common.arrays import Array, sample_rows
from napari_vocalclust.common.errors import AudioError
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.evaluation.agreement import Contingency
from napari_vocalclust.measuring.columns import BASIC
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.settings import BOUT_GAP_S
from napari_vocalclust.workflow.analysis import project_features
from napari_vocalclust.workflow.bouts import bouts, transition_entropy
from napari_vocalclust.workflow.compare import timed
from napari_vocalclust.workflow.measure import measurements
from napari_vocalclust.workflow.proofread import rank_outliers
from napari_vocalclust.workflow.relink import lost_recordings

MOST_RANKED = 10_000
"""Ranking reads the audio, so a larger labeling's outliers are those of a sample."""
MOST_MEASURED = 100
"""A larger cluster's acoustic measurements come from a sample of this many segments."""
EXEMPLARS, OUTLIERS = 7, 3
MOST_AVERAGED = 24
TILE_ROWS, TILE_COLUMNS = 80, 72
FLOOR_DB = 55


@dataclass(frozen=True, eq=False)
class Repertoire:
    """What `repertoire` found."""

    clusters: pd.DataFrame
    """By name, largest first: size, share, spread, and the median and interquartile range of each measurement."""
    following: Contingency
    members: dict[str, Segments]
    """Each cluster's measured segments."""
    exemplars: dict[str, Array]
    outliers: dict[str, Array]
    """Segment ids, the farthest out first. Examples come only from recordings that are at hand."""

    @property
    def entropy_bits(self) -> float:
        """Of the next cluster in a bout, given the present one: 0 for a fixed sequence."""
        return transition_entropy(self.following)

    def transitions(self, most: int | None = None) -> pd.DataFrame:
        """Counts from each of the `most` largest clusters (rows) to the next in a bout (columns)."""
        cells, names = self.following.counts.tocoo(), self.clusters.index[:most]
        row = names.get_indexer(self.following.rows)[cells.row]
        column = names.get_indexer(self.following.columns)[cells.col]
        counts = np.zeros((len(names) + 1, len(names) + 1), np.int64)  # the spare edge takes the smaller clusters
        counts[row, column] = cells.data
        return pd.DataFrame(counts[:-1, :-1], names, names)

    def typical_spectrogram(self, name: str, span_s: float, band: Band) -> Array:
        """The mean picture of a sample of the cluster `name`, over `span_s` from the onset and within `band`."""
        members = self.members[name]
        return spectrograms(members[sample_rows(len(members), MOST_AVERAGED)], span_s, band).mean(axis=0)


def repertoire(labeling: Labeling, bout_gap_s: float = BOUT_GAP_S, progress: Progress = silent) -> Repertoire:
    """Each cluster in numbers and examples, and the transitions between clusters.

    Spread is the root-mean-square distance of a cluster's features from their mean, over that of all segments.

    Args:
        labeling: The one to describe.
        bout_gap_s: A longer silence ends a bout.
        progress: Called with the step's name, the amount done and the total.
    """
    following = bouts(labeling, bout_gap_s).transitions()
    project, labels = labeling.project, labeling.labels()
    segments = timed(project, labels.index.to_numpy()).assign(label=labels)
    readable = segments.index[~segments["recording"].isin(lost_recordings(project.recordings))].to_numpy()
    segments = segments[labels != ""]
    ids, (numbers, names) = segments.index.to_numpy(), pd.factorize(segments["label"])
    at_hand = np.isin(ids, readable)
    with suppress(AudioError):
        project_features(project, ids[at_hand], progress)
    features = project.results.features[ids]
    described = ~np.isnan(features[:, 0])

    sample = segments[at_hand].sample(frac=1, random_state=0).groupby("label").head(MOST_MEASURED)
    measured = measurements(project, sample.index.to_numpy(), progress, labeling)[list(BASIC)].reindex(ids)
    measured["duration_s"] = project.all_segments[ids].duration_s
    quartiles = [measured.groupby(segments["label"]).quantile(q) for q in (0.25, 0.5, 0.75)]
    sizes = segments["label"].value_counts()
    table = pd.DataFrame({"size": sizes, "share": sizes / len(labels)})
    table["spread"] = _spreads(pd.DataFrame(features[described], names[numbers[described]]))
    for name in BASIC:
        table[name], table[f"{name}_iqr"] = quartiles[1][name], (quartiles[2] - quartiles[0])[name]

    far_out = ids[:0]
    if at_hand.any():
        ranked = readable[sample_rows(len(readable), MOST_RANKED)]
        scores, flagged = rank_outliers(labeling, ranked, progress)
        far_out = ranked[flagged][np.argsort(-scores[flagged], kind="stable")]
    theirs = labeling.names_of(far_out)
    outliers = {name: far_out[theirs == name][:OUTLIERS] for name in names}
    progress("Choosing examples", 0, 0)
    shown = np.where(at_hand & described & ~np.isin(ids, far_out), numbers, -1)
    typical = {names[number]: ids[rows] for number, rows in exemplars(features, shown, EXEMPLARS).items()}
    members = {name: project.all_segments[own.index.to_numpy()] for name, own in sample.groupby("label")}
    return Repertoire(table, following, members, typical, outliers)


def spectrograms(segments: Segments, span_s: float, band: Band) -> Array:
    """(segments, rows, columns) on one time scale from each onset, from 0 at the floor to 1 at each one's peak."""
    tiles = np.zeros((len(segments), TILE_ROWS, TILE_COLUMNS), np.float32)
    for tile, number, start, stop in zip(tiles, segments.recording, segments.start, segments.stop, strict=True):
        recording = segments.recordings[number]
        span = max(span_s * recording.rate, 1)
        length = min(stop - start, span)
        columns = max(round(TILE_COLUMNS * length / span), 1)
        level = picture(recording, start, start + int(length), columns, TILE_ROWS, band)
        tile[:, :columns] = np.maximum(1 + (level - level.max()) / FLOOR_DB, 0)
    return tiles


def _spreads(features: pd.DataFrame) -> pd.Series:
    overall = features.var(ddof=0).sum()
    return np.sqrt(features.groupby(level=0).var(ddof=0).sum(axis=1) / (overall or 1))
