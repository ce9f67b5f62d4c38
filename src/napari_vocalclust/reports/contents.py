"""What the report on a project holds, and the page of a study: tables, figures and a paragraph of methods."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from itertools import combinations
from typing import Any

import pandas as pd

from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.common.errors import counted
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.project.dataset import Dataset
from napari_vocalclust.project.labeling import Labeling
from napari_vocalclust.project.project import Project
from napari_vocalclust.project.run import Run
from napari_vocalclust.project.state import ACCEPTED, JUDGED
from napari_vocalclust.reports.figures import (
    MOST_POINTS,
    GalleryRow,
    Panel,
    box_figure,
    embedding_figure,
    matched_panels,
)
from napari_vocalclust.reports.page import Page
from napari_vocalclust.settings import BOUT_GAP_S, ClusterSettings, CompareSettings, FeatureSettings, SegmentSettings
from napari_vocalclust.workflow.audit import audits_of
from napari_vocalclust.workflow.compare import Side, compare_pairs
from napari_vocalclust.workflow.context import context_counts, context_names
from napari_vocalclust.workflow.relink import lost_recordings
from napari_vocalclust.workflow.repertoire import MOST_MEASURED, Repertoire, repertoire, spectrograms
from napari_vocalclust.workflow.scope import recordings_of
from napari_vocalclust.workflow.study import Study

MOST_PICTURED = 100
SPAN_MARGIN = 1.15
MOST_TRANSITIONS = 500
CLUSTER_COLUMNS = {
    "label": "Cluster",
    "size": "Segments",
    "spread": "Spread",
    "duration_s": "Duration (s)",
    "loudness_dbfs": "Loudness (dBFS)",
    "peak_frequency_hz": "Peak (Hz)",
    "mean_frequency_hz": "Mean (Hz)",
    "bandwidth_hz": "Bandwidth (Hz)",
    "wiener_entropy": "Wiener entropy",
    "pitch_hz": "Pitch (Hz)",
}
PAIR_COLUMNS = {
    "a": "A",
    "b": "B",
    "ari": "ARI",
    "nmi": "NMI",
    "reassign": "Share to reassign",
    "ari_with_tags": "ARI with tags",
    "segment_f1": "Segment F1",
    "coverage_a": "Coverage A",
    "coverage_b": "Coverage B",
    "by": "By",
}
TEST_COLUMNS = {"pairs": "Pairs"} | {
    score + suffix: f"{score.upper()} {title}"
    for score in ("ari", "nmi")
    for suffix, title in (("", "mean"), ("_sd", "SD"), ("_u", "U"), ("_p", "p"))
}

FEATURES = {
    "shape": "principal components of the shape of its mel spectrogram and of that spectrogram's modulations",
    "whisper-fast": "the first layer of the Whisper encoder {model} on its resized spectrogram",
    "whisper": "the first output position of the Whisper encoder {model}",
    "raw": "its spectrogram, padded to a common length",
    "pca": "the first 50 principal components of its padded spectrogram",
}


def report(
    project: Project,
    bout_gap_s: float = BOUT_GAP_S,
    progress: Progress = silent,
    labeling: str | None = None,
    **options: Any,
) -> Page:
    """A page on every labeling of a project; its `save` writes it.

    Args:
        project: An open project.
        bout_gap_s: A longer silence ends a bout.
        progress: Called with the step's name, the amount done and the total.
        labeling: The name of the only one to report on.
        **options: `by`, `unassigned`, `bin_ms` and `tolerance_ms`, as in `vocalclust compare --help`.
    """
    settings, page = CompareSettings(**options), Page(project.path.stem)
    labelings = [project.labeling(name) for name in ([labeling] if labeling else project.labeling_names)]
    if lost := lost_recordings(project.recordings):
        page.notes.append(
            f"{len(lost):,} of {len(project.recordings):,} recordings are missing or have changed, so they give no "
            f"spectrograms or acoustic measurements. The first is {project.file_names[min(lost)]}."
        )
    page.add("heading", text="Overview")
    minutes = sum(recording.duration for recording in project.recordings) / 60
    overview = pd.DataFrame(map(_overview, labelings))
    page.add_table("labelings", overview, f"Recordings: {len(project.recordings):,}, lasting {minutes:,.1f} minutes.")
    if panels := matched_panels(labelings):
        progress("Drawing the embedding", 0, 0)
        caption = (
            "Every labeling on the same UMAP. Matched clusters share a colour, and grey is unassigned. "
            f"A panel draws at most {MOST_POINTS:,} points."
        )
        page.add_figure("embedding", partial(embedding_figure, panels), caption)
    if len(labelings) > 1:
        progress("Comparing labelings", 0, 0)
        _add_agreement(page, labelings, settings)
    for one, panel in zip(labelings, panels, strict=True):
        _add_repertoire(page, one, panel, repertoire(one, bout_gap_s, progress), progress)
    page.add("heading", text="Methods")
    bouts = f"A bout ended at a silence of more than {bout_gap_s:g} s."
    audited = " ".join(sentence for labeling in labelings for sentence in audit_methods(labeling))
    page.add("paragraph", text=f"{analysis_methods(project)} {bouts} {audited}".strip())
    if len(labelings) > 1:
        page.add("paragraph", text=agreement_methods(settings))
    return page


def study_page(study: Study) -> Page:
    """A page with the paper's Table 1 and box plots for a `study`; its `save` writes it."""
    page = Page("Agreement with manual labelings", notes=study.notes)
    tested = "U and p: two-sided Mann–Whitney test against manual versus manual."
    for by, tests in (("kind", study.by_kind()), ("group", study.by_group())):
        page.add("heading", text=f"By {by}")
        table = tests.reset_index()
        page.add_table(f"by {by}", table, tested, _titled(table, {by: by.title()} | TEST_COLUMNS))
        caption = "A dot is one pair of labelings. * p < 0.05, ** p < 0.01, *** p < 0.001; n.s. is not significant."
        page.add_figure(f"boxes by {by}", partial(box_figure, study.pairs, tests), caption)
    page.add("heading", text="Pairs")
    shown = _titled(study.pairs, {"animal": "Animal", "kind": "Kind of A"} | PAIR_COLUMNS)
    page.add_table("pairs", study.pairs, "Coverage is the share of the segments that are in a cluster.", shown)
    page.add("heading", text="Methods")
    scope = (
        f"For each animal (n = {study.pairs['animal'].nunique()}), every labeling was compared with each manual one. "
        "Pairs that share an animal or a labeling are not independent, and p is not corrected for several tests."
    )
    page.add("paragraph", text=f"{scope} {agreement_methods(study.settings)}")
    return page


def _overview(labeling: Labeling) -> dict[str, Any]:
    labels = labeling.labels()
    decided_by = labeling.decided_by(labels.index)
    return {
        "Labeling": labeling.name,
        "Kind": labeling.kind,
        "Segments": len(labels),
        "Clusters": labels[labels != ""].nunique(),
        "Unassigned": int((labels == "").sum()),
        "Rejected": len(labeling.ids(with_rejected=True)) - len(labels),
        "Judged by a person": int((decided_by == JUDGED).sum()),
        "Accepted with their cluster": int((decided_by == ACCEPTED).sum()),
        "Working time (min)": round(labeling.working_seconds / 60, 1),
    }


def _add_agreement(page: Page, labelings: Sequence[Labeling], settings: CompareSettings) -> None:
    comparison = compare_pairs(combinations(map(Side.of, labelings), 2), settings)
    page.add("heading", text="Agreement")
    if comparison.pairs:
        caption = "1 is full agreement, and an ARI of 0 is chance. Coverage is the share of the segments in a cluster."
        page.add_table("agreement", comparison.table(), caption, _titled(comparison.table(), PAIR_COLUMNS))
    page.add("remarks", texts=comparison.notes)
    for pair in comparison.pairs:
        if not (counts := pair.confusion()).empty:
            caption = "Cells count segments; matched clusters lie on the diagonal."
            page.add_matrix(f"confusion {pair.a} {pair.b}", counts, pair.a, pair.b, caption)


def _add_repertoire(page: Page, labeling: Labeling, panel: Panel, found: Repertoire, progress: Progress) -> None:
    page.add("heading", text=f"Repertoire: {labeling.name}")
    if found.clusters.empty:
        page.add("paragraph", text="No segment is in a cluster yet.")
        return
    table = found.clusters.reset_index()
    caption = (
        f"Medians; all but duration are of at most {MOST_MEASURED} segments a cluster. Spread is 0 for identical "
        "segments and 1 for a cluster as varied as the whole repertoire."
    )
    page.add_table(f"clusters {labeling.name}", table, caption, _titled(table, CLUSTER_COLUMNS))
    pictured, rows = [name for name in found.clusters.index if name in found.exemplars], []
    for done, name in enumerate(pictured[:MOST_PICTURED]):
        progress("Drawing clusters", done, len(pictured[:MOST_PICTURED]))
        rows.append(_gallery_row(labeling.project, found, name, panel.colors[name]))
    if rows:
        caption = (
            "Typical is the mean of a sample, aligned at the onset. Outliers are unusually far from their 5 nearest "
            "neighbours in the cluster, by spectrogram. Point at a strip to see where its sounds come from."
        )
        cut = f" Only the {MOST_PICTURED} largest clusters are shown." * (len(pictured) > len(rows))
        page.add_gallery(f"examples {labeling.name}", rows, caption + cut)
    if found.following.counts.nnz:
        page.add("subheading", text="Transitions")
        caption = (
            f"Counts within bouts. The entropy of the next cluster, given this one, is {found.entropy_bits:.2f} bits."
        )
        page.add_matrix(f"transitions {labeling.name}", found.transitions(MOST_TRANSITIONS), "from", "to", caption)
    for fact in context_names(labeling.project):
        page.add("subheading", text=f"By {fact}")
        page.add_matrix(
            f"{fact} {labeling.name}", context_counts(labeling, fact), "cluster", fact, "Cells count segments."
        )


def _gallery_row(project: Dataset, found: Repertoire, name: str, color: str) -> GalleryRow:
    exemplars, outliers = (project.all_segments[ids[name]] for ids in (found.exemplars, found.outliers))
    span_s, band = SPAN_MARGIN * exemplars.duration_s.max(), project.run.scale.band
    strips = (
        found.typical_spectrogram(name, span_s, band)[None],
        *(spectrograms(s, span_s, band) for s in (exemplars, outliers)),
    )
    scale = f"{span_s * 1000:,.0f} ms × {project.run.scale}"
    return GalleryRow(name, color, scale, strips, ["", _places(exemplars), _places(outliers)])


def _places(segments: Segments) -> str:
    files = (segments.recordings[number].path.name for number in segments.recording)
    return "\n".join(f"{file} at {onset:.3f} s" for file, onset in zip(files, segments.onset_s, strict=True))


def _titled(table: pd.DataFrame, titles: dict[str, str]) -> pd.DataFrame:
    return table[list(titles)].rename(columns=titles)


def analysis_methods(project: Project) -> str:
    if not (run := project.run).id:
        return "This project records no automatic analysis."
    channels = ", ".join(map(str, sorted({recording.channel for recording in project.recordings})))
    rates = ", ".join(f"{rate / 1000:g}" for rate in sorted({recording.rate for recording in project.recordings}))
    sentences = [
        f"Channel {channels} of the recordings (sampled at {rates} kHz) was analysed in the band {run.scale}.",
        _boundaries(run),
        _describing(run.settings.features),
        _clustering(run.settings.clustering),
        f"The result was stored as the labeling “{run.labeling}”.",
        f"That analysis used {', '.join(f'{name} {number}' for name, number in run.versions.items())}.",
    ]
    return " ".join(sentences)


def audit_methods(labeling: Labeling) -> list[str]:
    """A stale audit gives no figure."""
    sentences, total = [], len(recordings_of(labeling))
    for audit in audits_of(labeling):
        result, count = audit.result(), len(audit.recordings)
        what = f"the labeling “{labeling.name}”" + f" in {count:,} of its {total:,} recordings" * (count < total)
        if result.stretches and result.is_stale:
            sentences.append(f"An audit of {what} is stale, as {counted(result.changed)} changed since.")
        elif result.stretches:
            sentences.append(
                f"To audit {what}, a person went through random stretches of audio (n = {result.stretches:,}) and "
                f"corrected {counted(result.errors, 'error')} (missed, extra or misnamed segments). The estimate for "
                f"the labels after those corrections is {result}. The interval allows for stopping early, and "
                "assumes that errors come a few at a time."
            )
    return sentences


def agreement_methods(settings: CompareSettings) -> str:
    unassigned = "counted as one cluster" if settings.unassigned == "cluster" else "were left out"
    when = {"auto": "Where boundaries differed, time", "bins": "Time"}.get(settings.by)
    bins = (
        f"{when} was cut into bins of {settings.bin_ms:g} ms; ARI and NMI of the bins that both labelings mark "
        "were multiplied by those bins' share of all marked bins."
        if when
        else "Only segments with the same boundaries in both labelings were scored."
    )
    return (
        "Agreement is the adjusted Rand index (ARI) and the mutual information normalised by the arithmetic mean of "
        f"the entropies (NMI). Unassigned segments {unassigned}, and rejected ones were left out. Clusters were "
        f"matched one to one for the largest total overlap. {bins} Segment F1 counts a hit when both edges lie within "
        f"{settings.tolerance_ms:g} ms. Computed with napari-vocalclust {version('napari-vocalclust')}."
    )


def _boundaries(run: Run) -> str:
    searched = ", then mended by searching the audio for templates of the clusters" * ("templates" in run.segmenter)
    counts = {
        _segmenting(run.settings.segmenting) + searched: run.boundaries.segmenter,
        "came from annotations": run.boundaries.annotations,
        "were drawn, corrected or checked by a person, or follow such corrections": run.boundaries.person,
        "were kept from an earlier automatic segmentation": run.boundaries.earlier,
    }
    parts = [f"{count:,} {text}" for text, count in counts.items() if count]
    if len(parts) == 1:
        return f"Segment boundaries {next(text for text in counts if counts[text])}."
    return f"Of the segments' boundaries, {'; '.join(parts)}."


def _segmenting(settings: SegmentSettings) -> str:
    defaults = asdict(SegmentSettings(segmenter=settings.segmenter))
    chosen = [f"{name} {value}" for name, value in asdict(settings).items() if value != defaults[name]]
    model = f" {settings.segmenter_model}" * (settings.segmenter == "whisperseg")
    if settings.segmenter == "clips":
        return "were the ends of their files"
    return f"were found by the {settings.segmenter} segmenter{model} ({', '.join(chosen) or 'default settings'})"


def _describing(settings: FeatureSettings) -> str:
    description = FEATURES.get(settings.features, "a vector").format(model=settings.model)
    return f"Each segment was described by {description} (features “{settings.features}”)."


def _clustering(settings: ClusterSettings) -> str:
    umap = f"{settings.neighbours} neighbours, minimum distance {settings.min_dist:g}, seed {settings.seed}"
    if settings.method == "auto":
        return (
            f"These features were clustered hierarchically by the method “auto”. The embedding is a UMAP ({umap}) that "
            "was given those clusters, as weak ties between their members, so it is no independent evidence for them."
        )
    hdbscan = f"HDBSCAN (minimum cluster size {settings.min_cluster_size})"
    method = hdbscan if settings.method == "hdbscan" else f"K-Means, with as many clusters as {hdbscan} found"
    plane = f"embedded in two dimensions by UMAP (cosine metric, {umap})"
    return f"The features were standardised, {plane} and clustered there by {method}."
