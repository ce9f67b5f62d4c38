"""Both passes of segmenting: for a run, which finds its own types, and for new recordings, with a labeling's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from napari_vocalclust.audio.band import SYLLABLES, Scale
from napari_vocalclust.audio.recording import Recording
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.clustering.cluster import find_clusters
from napari_vocalclust.common.arrays import Array, Fitted
from napari_vocalclust.common.errors import AudioError, VocalclustError
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.features.extract import fit_features
from napari_vocalclust.project.dataset import MOST_SEGMENTS
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.state import UNASSIGNED
from napari_vocalclust.segmentation import amplitude
from napari_vocalclust.segmentation.changes import mended
from napari_vocalclust.segmentation.second_pass import Search
from napari_vocalclust.segmentation.segment import find_segments, fit_segmenter, segment_recording
from napari_vocalclust.segmentation.templates import Matcher, Spectrograms, from_arrays, to_arrays
from napari_vocalclust.settings import RunSettings, SegmentSettings
from napari_vocalclust.workflow.analysis import Described
from napari_vocalclust.workflow.omissions import other_channels

RECORDINGS_TO_FIT = 20


class Found(NamedTuple):
    segments: Segments
    fitted: Fitted
    described: Described | None
    """The features that the second pass needed, so that they are not computed twice."""


def searches_again(settings: SegmentSettings, scale: Scale) -> bool:
    """A bat's echo matches its call, whistles seldom repeat, and the other segmenters have a style of their own."""
    return settings.second_pass and settings.segmenter == "amplitude" and scale.voice == SYLLABLES


def segment_unchecked(
    given: Segments, checked: Sequence[int], settings: RunSettings, scale: Scale, progress: Progress
) -> Found:
    """The segments of the recordings that are not `checked`. `given` are those of the others, to learn from."""
    recordings = given.recordings
    unchecked = np.setdiff1d(np.arange(len(recordings)), checked)
    marked = replace(given, recordings=_pick(recordings, checked), recording=np.searchsorted(checked, given.recording))
    todo, examples = _pick(recordings, unchecked), marked if len(checked) else None
    segmenting, spectrograms = settings.segmenting, Spectrograms(scale, keep=True)
    if searches_again(segmenting, scale):  # the first pass hands its spectrograms on to the second
        fitted = amplitude.fit(todo, segmenting, scale, examples, progress)
        blocks = [spectrograms.blocks(recording) for recording in todo]
        found = Segments.from_bounds(
            todo, amplitude.segment_blocks(blocks, segmenting, fitted, progress, spectrograms.of_block)
        )
    else:
        found, fitted = find_segments(todo, segmenting, examples, progress, scale)
    if not len(found) + len(given):
        raise VocalclustError(
            f"No vocalizations were found at {scale}. Check the channel and the band, or lower the threshold "
            f"(--threshold-offset-db -6). {other_channels(recordings)}".strip()
        )
    found = replace(found, recordings=recordings, recording=unchecked[found.recording])
    if not (searches_again(segmenting, scale) and 0 < len(found) <= MOST_SEGMENTS):
        return Found(found, fitted, None)

    both = given.followed_by(found)
    described = Described(both, *fit_features(both, settings.features, scale.band, progress))
    kinds = find_clusters(described.features, settings.clustering.seed)[0]
    search = Search.learn(spectrograms, both, kinds, segmenting.threshold_offset_db, progress)
    found = mended(found, list(search.mend(found, unchecked.tolist(), progress)))
    return Found(found, fitted | to_arrays(search.templates), described)


def _pick(recordings: Sequence[Recording], rows: Sequence[int] | Array) -> list[Recording]:
    return [recordings[row] for row in rows]


@dataclass(frozen=True, eq=False)
class Segmenter:
    """All that it takes to segment a new recording as a labeling would have it, with no project at hand."""

    settings: SegmentSettings
    scale: Scale
    fitted: Fitted
    matcher: Matcher
    notes: list[str]

    @classmethod
    def learn(
        cls, labeling: Labeling, some: Sequence[Recording], progress: Progress = silent, device: str | None = None
    ) -> Segmenter:
        """A run on given segments has fitted no segmenter, so one is fitted to `some` of the new recordings.

        The labeling's types are learned from its audio. If that is out of reach, the run's types stand in.
        """
        run, ids = labeling.project.run, labeling.ids(with_rejected=True)
        settings, templates, notes = run.settings_here(device).segmenting, [], []
        fitted = run.segmenter or fit_segmenter(some[:: len(some) // RECORDINGS_TO_FIT + 1], settings, run.scale)
        if searches_again(settings, run.scale):
            ids, templates = ids[labeling.classes_of(ids) != UNASSIGNED], from_arrays(fitted)
            if len(ids) and not (templates and labeling.is_untouched):
                try:
                    segments, kinds = labeling.project.all_segments[ids], labeling.classes_of(ids)
                    templates = Search.learn(Spectrograms(run.scale), segments, kinds, None, progress).templates
                except AudioError as error:
                    notes.append(
                        f"Boundaries follow the automatic run, not the labeling, whose audio is needed: {error}."
                    )
        return cls(settings, run.scale, fitted, Matcher(templates), notes)

    def bounds(self, recording: Recording) -> Array:
        """Its segments' rows for `Segments.from_bounds`, in time order."""
        found = Segments.from_bounds(
            [recording], [segment_recording(recording, self.settings, self.scale, self.fitted)]
        )
        found = mended(found, list(Search(Spectrograms(self.scale), self.matcher).mend(found, [0])))
        return np.c_[found.start, found.stop, found.band]
