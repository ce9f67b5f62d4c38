"""Automatic clusters against people's labels, for the default and for the baselines.

python benchmarks/clustering.py                 ARI and NMI per set
python benchmarks/clustering.py --robustness    other seeds, more segments, gain, noise, loose edges, subsets
python benchmarks/clustering.py --constants     the two thresholds, chosen with each bird left out
"""

import argparse
import itertools
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from baselines import das, paper
from datasets import CACHE, load, sets
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score, roc_auc_score
from varied import write_varied

from napari_vocalclust.clustering import hierarchy
from napari_vocalclust.clustering.cluster import count_range, find_clusters, recut
from napari_vocalclust.features.extract import fit_features
from napari_vocalclust.settings import FeatureSettings

GROUPS = ("songs", "calls")
SEEDS = range(5)
SMALLEST = 5, 10, 20
COUNTS = ("types", "clusters")
WIDEST_GAPS, GAPS = (5, 7, 9, 12), (4, 4.5, 5, 5.5, 6)


def score(truth, labels, metric=adjusted_rand_score):
    return metric(truth[truth != ""], labels[truth != ""])


def describe(segments, kind="shape"):
    return fit_features(segments, FeatureSettings(kind))[0]


def default_score(segments, truth):
    return score(truth, find_clusters(describe(segments), 0, loosely=True)[0])


def kept(path, compute):
    """An array that is slow to compute and never changes."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, compute())
    return np.load(path)


def baseline_labels(folder, truth):
    """Each baseline gets, for each set, whichever of its clusterings the labels favour. Ours gets no such help."""
    features = kept(CACHE / "paper" / f"{folder.name}.npy", lambda: paper.whisper_features(folder))
    tried = {
        "paper": paper.cluster(features, smallest=SMALLEST),
        "DAS": das.cluster(das.spectrogram_features(folder), smallest=SMALLEST),
    }
    return {name: max(found.values(), key=lambda labels: score(truth, labels)) for name, found in tried.items()}


def agreement(folder):
    segments, truth = load(folder)
    found = baseline_labels(folder, truth)
    found["whisper-fast"] = find_clusters(describe(segments, "whisper-fast"), 0, loosely=True)[0]
    found["default"] = find_clusters(describe(segments), 0, loosely=True)[0]
    metrics = {"ARI": adjusted_rand_score, "NMI": normalized_mutual_info_score}
    row = {f"{name} {method}": score(truth, found[method], metrics[name]) for name in metrics for method in found}
    purity = pd.crosstab(found["default"][truth != ""], truth[truth != ""]).max(axis=1).sum() / np.sum(truth != "")
    return row | {"purity": purity, "types": len(set(truth) - {""}), "clusters": found["default"].max() + 1}


def robustness(folder):
    segments, truth = load(folder)
    features = describe(segments)
    random = np.random.default_rng(0)
    seeded = [score(truth, find_clusters(features, seed, loosely=True)[0]) for seed in SEEDS]
    row = {"as recorded, worst seed": min(seeded), "as recorded, best seed": max(seeded)}

    with tempfile.TemporaryDirectory() as scratch:
        many, many_truth = load(write_varied(folder, Path(scratch, "many"), 10))
        many_features = describe(many)
        seeded = [score(many_truth, find_clusters(many_features, seed, loosely=True)[0]) for seed in SEEDS]
        row |= {"ten copies, worst seed": min(seeded), "ten copies, best seed": max(seeded)}
        for name, gain_db, noise_db in (
            ("gain -24 to 0 dB", (-24, 0), (-200, -200)),
            ("noise -30 to -20 dB", (0, 0), (-30, -20)),
            ("noise -20 to -10 dB", (0, 0), (-20, -10)),
        ):
            varied = write_varied(folder, Path(scratch, name), 1, gain_db=gain_db, pitch=0, noise_db=noise_db)
            row[name] = default_score(*load(varied))

    shifts = (random.uniform(-0.1, 0.1, (2, len(segments))) * (segments.stop - segments.start)).astype(int)
    loose = replace(segments, start=segments.start + shifts[0], stop=segments.stop + shifts[1])
    row["edges moved by up to 10 %"] = default_score(loose, truth)
    halves = [segments.recording % 2 == half for half in (0, 1)]
    row["half the files"] = np.mean([default_score(segments[rows], truth[rows]) for rows in halves])
    others = truth != pd.Series(truth).mode()[0]
    row["without the commonest type"] = default_score(segments[others], truth[others])
    return row | qualities(features, truth)


def qualities(features, truth):
    labels, confidence, tree = find_clusters(features, 0, loosely=True)
    counts = range(1, count_range(tree)[1] + 1)
    table = pd.DataFrame({"type": truth, "cluster": labels, "confidence": confidence})[truth != ""]
    right = table["type"] == table.groupby("cluster")["type"].transform(lambda types: types.mode()[0])
    return {
        "at the slider's best count": max(score(truth, recut(tree, count)[0]) for count in counts),
        "AUC of confidence for errors": np.nan if right.all() else roc_auc_score(right, table["confidence"]),
    }


def thresholds(folder):
    segments, truth = load(folder)
    features, row = describe(segments), {}
    for widest, gap in itertools.product(WIDEST_GAPS, GAPS):
        with patch.multiple(hierarchy, WIDEST_GAP=max(widest, gap), GAP=gap):
            row[widest, gap] = score(truth, find_clusters(features, 0, loosely=True)[0])
    return row


def per_set(measure):
    return pd.DataFrame({(group, folder.name): measure(folder) for group in GROUPS for folder in sets(group)}).T


def show(title, table):
    """Print a Markdown table."""
    print(f"\n| {title} |", " | ".join(map(str, table.columns)), "|\n|---" + "|---:" * len(table.columns) + "|")
    for name, row in table.iterrows():
        cells = (f"{value:.1f}" if column in COUNTS else f"{value:.3f}" for column, value in row.items())
        print(f"| {name} |", " | ".join(cell.removesuffix(".0").replace("nan", "–") for cell in cells), "|")


def with_means(table):
    """Each group's sets, then their plain mean."""
    groups = ((group, table.loc[group]) for group in GROUPS)
    return pd.concat(rows.T.assign(**{f"**{group}, mean**": rows.mean(skipna=False)}).T for group, rows in groups)


def show_robustness():
    table = per_set(robustness)
    summary = {}
    for group in GROUPS:
        summary |= {f"{group}, mean": table.loc[group].mean(), f"{group}, worst set": table.loc[group].min()}
    show("ARI, unless named otherwise", pd.DataFrame(summary))


def show_constants():
    table = per_set(thresholds)
    for group in GROUPS:
        show(f"Mean ARI on {group}: WIDEST_GAP by GAP", table.loc[group].mean().unstack())
    left_out = pd.Series({bird: table.loc[bird, table.drop(index=[bird]).mean().idxmax()] for bird in table.index})
    show("Thresholds chosen on the other birds", left_out.groupby(level=0, sort=False).mean().to_frame("mean ARI"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    choice = parser.add_mutually_exclusive_group()
    for flag in ("--robustness", "--constants"):
        choice.add_argument(flag, action="store_true")
    arguments = parser.parse_args()
    if arguments.robustness:
        show_robustness()
    elif arguments.constants:
        show_constants()
    else:
        show("Set", with_means(per_set(agreement)))
