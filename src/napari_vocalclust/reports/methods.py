"""A methods paragraph, from the settings and versions that the project recorded when it was analysed."""

from dataclasses import asdict
from importlib.metadata import version

from napari_vocalclust.project.project import Project
from napari_vocalclust.project.run import Run
from napari_vocalclust.settings import ClusterSettings, CompareSettings, FeatureSettings, SegmentSettings

FEATURES = {
    "shape": "principal components of the shape of its mel spectrogram and of that spectrogram's modulations",
    "whisper-fast": "the first layer of the Whisper encoder {model} on its resized spectrogram",
    "whisper": "the first output position of the Whisper encoder {model}",
    "raw": "its spectrogram, padded to a common length",
    "pca": "the first 50 principal components of its padded spectrogram",
}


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
    counts = {
        _segmenting(run.settings.segmenting): run.boundaries.segmenter,
        "came from annotations": run.boundaries.annotations,
        "were drawn, corrected or checked by a person": run.boundaries.person,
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
