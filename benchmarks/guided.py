"""Guided labelling with a simulated expert, and extending labels to other recordings.

python benchmarks/guided.py [guide] [extend]

`guide` also redraws docs/benchmarks/guided.svg.
"""

import sys
import tempfile
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier

import napari_vocalclust as vc
from napari_vocalclust.clustering.classify import classify, fit_classifier
from napari_vocalclust.features.extract import apply_features, fit_features
from napari_vocalclust.settings import FeatureSettings

ANSWERS, SLIP_RATE, SEEDS, FOLDS = 30, 0.1, 5, 5
SEVERAL_BIRDS = {"hermit_songtypes"}
PLOT = Path(__file__).parents[1] / "docs" / "benchmarks" / "guided.svg"


def analysed(folder, scratch):
    """A project of a set's boundaries, and the reference label of each of its segments."""
    project = vc.Project.open(
        vc.run(folder, Path(scratch, f"{folder.name}.vocalclust"), segments=folder / "annotations.csv").path
    )
    return project, project.labeling("imported").labels()


def unasked_score(reference, labels, asked):
    """The answers themselves are not scored."""
    rest = reference[reference != ""].drop(asked, errors="ignore")
    return adjusted_rand_score(rest, labels[rest.index])


def simple_baseline(project, reference):
    """Ask about the segment nearest each of 30 k-means centres, and give every other its nearest answer."""
    features, truth, scores = project.results.features[reference.index], reference.replace("", "other"), []
    for seed in range(SEEDS):
        asked = KMeans(ANSWERS, random_state=seed).fit(features).transform(features).argmin(axis=0)
        labels = KNeighborsClassifier(1).fit(features[asked], truth.iloc[asked]).predict(features)
        scores.append(unasked_score(reference, pd.Series(labels, reference.index), reference.index[asked]))
    return np.mean(scores)


def simulate(project, reference, slip_rate=0.0, seed=0, review=False):
    """The ARI after each answer, and how things stand after the last.

    A slip is any other of the set's labels. With `review`, a flagged answer is asked again, which costs an answer.
    """
    random, truth = np.random.default_rng(seed), reference.replace("", "other")
    guide = vc.Guide(project.new_labeling(project.free_name("simulated")))
    scored, asked, curve = reference != "", [], []
    for _ in range(ANSWERS):
        flagged = guide.slips().index
        segment = flagged[0] if review and len(flagged) else guide.next_segment()
        wrong = random.random() < slip_rate
        guide.answer(segment, random.choice(sorted(set(truth) - {truth[segment]})) if wrong else truth[segment])
        asked.append(segment)
        curve.append(unasked_score(reference, guide.labels(), asked))
    given = guide.labeling.labels()[lambda labels: labels != ""]
    slips, flagged = given.index[given != truth[given.index]], guide.slips().index
    return np.array(curve), {
        "types found": reference[scored].drop_duplicates().isin(given).mean(),
        "in doubt": guide.in_doubt() / len(truth),
        "slips": len(slips),
        "flags": len(flagged),
        "slips flagged": len(slips.intersection(flagged)),
    }


def guide_table():
    rows, curves, slips = {}, {}, []
    for folder in datasets.sets("songs") + datasets.sets("calls"):
        group = folder.parent.name
        with tempfile.TemporaryDirectory() as scratch:
            project, reference = analysed(folder, scratch)
            with project:
                (right, end), simple = simulate(project, reference), simple_baseline(project, reference)
                seeds = [[seed, len(reference)] for seed in range(SEEDS)]
                careless = [simulate(project, reference, SLIP_RATE, seed) for seed in seeds]
                reviewed = [simulate(project, reference, SLIP_RATE, seed, review=True)[0] for seed in seeds]
        slips += [counts for _, counts in careless]
        wrong = np.mean([curve for curve, _ in careless], axis=0)
        curves.setdefault(group, []).append([right, wrong])
        rows[group, folder.name] = {
            **{f"{answers} answers": right[answers - 1] for answers in (10, 20, ANSWERS)},
            "simple baseline, 30": simple,
            "types found": end["types found"],
            "in doubt": end["in doubt"],
            "30, some wrong": wrong[-1],
            "30, flagged ones asked again": np.mean(reviewed, axis=0)[-1],
        }
    show(rows)
    print(pd.DataFrame(slips)[["slips", "flags", "slips flagged"]].sum().to_dict(), end="\n\n")
    plot({group: np.mean(sets, axis=0) for group, sets in curves.items()})


def plot(curves):
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.4), layout="constrained")
    axes = figure.subplots()
    for color, (group, (right, wrong)) in zip(("#0072b2", "#d55e00"), curves.items(), strict=True):
        axes.plot(np.arange(ANSWERS) + 1, right, color=color, label=group)
        axes.plot(np.arange(ANSWERS) + 1, wrong, "--", color=color, label=f"{group}, one answer in ten wrong")
    axes.set(xlabel="Answers by a simulated expert", ylabel="Mean ARI", xlim=(0, ANSWERS), ylim=(0, 1.02))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "guided"}):
        figure.savefig(PLOT, metadata={"Date": None})


def extend(segments, labels, learn_from, name, method="best"):
    """As `vocalclust label` does: the features too are fitted on the labelled recordings alone."""
    settings = FeatureSettings(features="raw") if method == "paper" else FeatureSettings()
    features, fitted = fit_features(segments[learn_from], settings)
    classes, names = pd.factorize(labels[learn_from])
    guesses = classify(fit_classifier(features, classes, method), apply_features(segments[name], settings, fitted))
    return names[guesses.label] == labels[name], guesses


def extend_table():
    rows = {}
    for folder in (folder for folder in datasets.sets("songs") if folder.name not in SEVERAL_BIRDS):
        segments, labels = datasets.load(folder)
        segments, labels = segments[labels != ""], labels[labels != ""]
        recordings = np.unique(segments.recording)
        folds = [np.isin(segments.recording, part) for part in np.array_split(recordings, min(FOLDS, len(recordings)))]
        scores = []
        for labelled in folds:
            right, guesses = extend(segments, labels, labelled, ~labelled)
            known = np.isin(labels[~labelled], labels[labelled])
            scores.append(
                {
                    "paper's": extend(segments, labels, labelled, ~labelled, "paper")[0].mean(),
                    "ours": right.mean(),
                    "type was labelled": known.mean(),
                    "ours, where it was": right[known].mean() if known.any() else np.nan,
                    "flagged, where it was": guesses.unfamiliar[known].mean() if known.any() else np.nan,
                    "right or flagged": (right | guesses.unfamiliar).mean(),
                }
            )
        richest = max(folds, key=lambda labelled: len(set(labels[labelled])))
        withheld = [
            extend(segments, labels, richest & (labels != label), labels == label)[1].unfamiliar.mean()
            for label in np.unique(labels[richest])
        ]
        rows["songs", folder.name] = {**pd.DataFrame(scores).mean(), "withheld type flagged": np.mean(withheld)}
    show(rows)


def show(rows):
    table = pd.DataFrame(rows).T
    print("| Set |", " | ".join(table.columns), "|\n|---" + "|---:" * len(table.columns) + "|")
    for group, part in table.groupby(level=0, sort=False):
        for name, values in [*part.droplevel(0).iterrows(), (f"**{group}, mean**", part.mean())]:
            print(f"| {name} |", " | ".join(f"{value:.3f}" for value in values), "|")
    print()


if __name__ == "__main__":
    tables = {"guide": guide_table, "extend": extend_table}
    for name in sys.argv[1:] or tables:
        tables[name]()
