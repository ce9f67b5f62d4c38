"""The paper's Figure 6 and its split validation, on the labelled song and call sets.

    python benchmarks/paper_figures.py [--figure FIGURE.svg] [--sets NAME...]

Whisper features are slow on a CPU, so they are kept in benchmarks/.cache/paper, as clustering.py does.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

import datasets
import numpy as np
import pandas as pd

from napari_vocalclust.clustering.cluster import cluster_plane, paper_plane
from napari_vocalclust.evaluation.agreement import Contingency
from napari_vocalclust.features.extract import fit_features
from napari_vocalclust.reports.figures import box_figure, render
from napari_vocalclust.settings import ClusterSettings, FeatureSettings
from napari_vocalclust.workflow.study import summarise
from napari_vocalclust.workflow.validate import validate

FEATURES = ("whisper", "raw", "pca")
METHODS = ("hdbscan", "kmeans")


def describe(name, segments, kind):
    kept = datasets.CACHE / "paper" / f"{name}.npy"
    if kind == "whisper" and kept.exists():
        return np.load(kept)
    features, _ = fit_features(segments, FeatureSettings(features=kind, model="openai/whisper-base"))
    if kind == "whisper":
        kept.parent.mkdir(parents=True, exist_ok=True)
        np.save(kept, features)
    return features


def score_clusters(name, segments, labels):
    for kind in FEATURES:
        plane = paper_plane(describe(name, segments, kind), ClusterSettings())
        for method in METHODS:
            found, _ = cluster_plane(plane, ClusterSettings(method=method))
            table = Contingency.of(labels[labels != ""], found[labels != ""])
            yield {"recipe": f"{kind} {method}", "ari": table.ari(), "nmi": table.nmi()}


def with_means(table):
    """One row per set, then the plain mean of each group and of all sets."""
    means = table.groupby(level="group", sort=False).mean().rename(lambda group: f"mean of {group}")
    return pd.concat([table.droplevel("group"), means, table.mean().to_frame("mean of all").T])


def main(names, figure):
    scores, validations = [], []
    for folder in datasets.sets("songs") + datasets.sets("calls"):
        if names and folder.name not in names:
            continue
        print(folder.name, file=sys.stderr)
        segments, labels = datasets.load(folder)
        where = {"group": folder.parent.name, "set": folder.name}
        scores += [where | row for row in score_clusters(folder.name, segments, labels)]
        result = validate(segments[labels != ""], labels[labels != ""])
        validations.append(where | {"accuracy": result.mean, "sd": result.sd})

    pairs = pd.DataFrame(scores).assign(kind="automated")
    ari, nmi = (with_means(pairs.pivot_table(s, ["group", "set"], "recipe", sort=False)) for s in ("ari", "nmi"))
    table = ari.map("{:.2f}".format) + nmi.map(" / {:.2f}".format)
    accuracy = pd.DataFrame(validations).set_index(["group", "set"])
    means = with_means(accuracy[["accuracy"]])["accuracy"]
    spread = accuracy["sd"].droplevel("group").to_dict() | {"mean of all": accuracy["accuracy"].std()}
    table["split validation, %"] = [
        f"{100 * mean:.1f}" + (f" ± {100 * spread[name]:.1f}" if name in spread else "") for name, mean in means.items()
    ]
    for row in (["set", *table.columns], ["---"] * (table.shape[1] + 1), *table.itertuples()):
        print(f"| {' | '.join(row)} |")
    if figure:
        figure.write_bytes(render(partial(box_figure, pairs, summarise(pairs, "recipe")), figure.suffix[1:]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sets", nargs="+", metavar="NAME", help="Only these sets")
    parser.add_argument("--figure", type=Path, help="Also draw the box plots")
    arguments = parser.parse_args()
    main(arguments.sets, arguments.figure)
