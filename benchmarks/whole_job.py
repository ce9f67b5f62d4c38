"""From raw audio to the exported table: the share of syllables that end up missed, extra or misnamed.

python benchmarks/whole_job.py [birds] [harder] [harm]

birds     five birds and one in a simulated room, unaided and after 30 answers of a simulated expert
harder    the same birds with echo, noise, quiet syllables, a twin type, drift, or a fifth of their recordings
harm      overlap F1 with and without the second pass, on sets that are not stereotyped song
"""

import sys
import tempfile
from itertools import product
from pathlib import Path

import datasets
import harder
import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

import napari_vocalclust as vc

BIRDS = ["bf_gy6or6", "bf_bl26lb16", "bf_koumura0", "zf_G402", "canary_llb3"]
ANSWERS = 30


def read(path):
    return pd.read_csv(path, dtype={"label": str}, keep_default_na=False)


def overlaps(rows, reference):
    """Every pair of a row and a reference segment that overlap: their places, the time shared, and both lengths."""
    pairs = []
    theirs = reference.groupby("file").indices
    for file, i in rows.groupby("file").indices.items():
        j = theirs.get(file, i[:0])
        a, b = (table[["onset_s", "offset_s"]].to_numpy()[at] for table, at in ((rows, i), (reference, j)))
        shared = np.minimum(a[:, 1, None], b[:, 1]) - np.maximum(a[:, 0, None], b[:, 0])
        x, y = np.nonzero(shared > 0)
        pairs.append(
            pd.DataFrame(
                {"row": i[x], "ref": j[y], "shared": shared[x, y], "a": np.diff(a)[x, 0], "b": np.diff(b)[y, 0]}
            )
        )
    pairs = pd.concat(pairs)
    return pairs.assign(match=2 * pairs["shared"] > pairs["a"] + pairs["b"] - pairs["shared"])


def wrong_places(rows, reference):
    """The typed reference segments that are missed or misnamed, and the extra rows, each with its `kind`."""
    pairs, typed, labels = overlaps(rows, reference), reference["label"].to_numpy() != "", rows["label"].to_numpy()
    touches = pd.Series(np.isin(np.arange(len(rows)), pairs["row"][typed[pairs["ref"]]]))
    kept = (touches.groupby(labels).transform("mean") >= 0.5).to_numpy()
    matches = pairs[pairs["match"] & kept[pairs["row"]]]
    named = matches[typed[matches["ref"]]]
    ours, theirs = labels[named["row"]], reference["label"].to_numpy()[named["ref"]]
    counts = pd.crosstab(ours, theirs)
    i, j = linear_sum_assignment(counts, maximize=True)
    right = named["ref"][pd.Series(counts.columns[j], counts.index[i]).reindex(ours).to_numpy() == theirs]
    places = {
        "missed": reference.iloc[np.setdiff1d(np.flatnonzero(typed), named["ref"])],
        "extra": rows.iloc[np.setdiff1d(np.flatnonzero(kept), matches["row"])],
        "misnamed": reference.iloc[np.setdiff1d(named["ref"], right)],
    }
    return pd.concat([table.assign(kind=kind) for kind, table in places.items()], ignore_index=True)


def errors(rows, reference):
    """Of each kind, per cent of the typed reference segments."""
    counts = wrong_places(rows, reference)["kind"].value_counts().reindex(["missed", "extra", "misnamed"], fill_value=0)
    return counts * 100 / np.sum(reference["label"] != "")


def answer(guide, segment, reference):
    """What a simulated expert, who sees the reference, says about a segment."""
    pairs = overlaps(guide.labeling.project.segments().loc[[segment]], reference)
    pairs = pairs[2 * pairs["shared"] > np.minimum(pairs["a"], pairs["b"])]
    there = reference.iloc[pairs["ref"]].replace({"label": {"": "other"}})
    if there.empty:
        guide.labeling.reject([segment])
    elif len(there) == 1 and pairs["match"].all():
        guide.answer(segment, there["label"].item())
    else:
        guide.correct(segment, list(there[["onset_s", "offset_s", "label"]].itertuples(index=False)))


def guided(project, reference):
    guide = vc.Guide(project.new_labeling("simulated", copy_of="auto"))
    for _ in range(ANSWERS):
        answer(guide, guide.next_segment(), reference)
    guide.keep_guesses()
    return guide.labeling


def score(folder):
    reference, found = read(folder / "annotations.csv"), {}
    with (
        tempfile.TemporaryDirectory() as scratch,
        vc.Project.open(vc.run(folder, Path(scratch, "bird")).path) as project,
    ):
        vc.export(project.labeling("auto"), Path(scratch, "auto.csv"))
        found["unaided"] = errors(read(Path(scratch, "auto.csv")), reference)
        vc.export(guided(project, reference), Path(scratch, "guided.csv"))
        found[f"{ANSWERS} answers"] = errors(read(Path(scratch, "guided.csv")), reference)
    return pd.concat({stage: pd.concat([pd.Series({"error": part.sum()}), part]) for stage, part in found.items()})


def birds():
    table = pd.DataFrame({name: score(datasets.data_folder() / "songs" / name) for name in BIRDS}).T
    table.loc["mean"] = table.mean()
    table.loc["zf_G402_echo"] = score(datasets.data_folder() / "rooms" / "zf_G402_echo")
    return table.round(1)


def harder_birds():
    rows = {}
    for kind, name in product(harder.KINDS, BIRDS):
        with tempfile.TemporaryDirectory() as scratch:
            folder = harder.write_harder(datasets.data_folder() / "songs" / name, Path(scratch), kind)
            rows[kind, name] = score(folder)[:, "error"]
    table = pd.DataFrame(rows).T.unstack()
    for stage in table.columns.levels[0]:
        table[stage, "mean"] = table[stage].mean(axis=1)
    return table.sort_index(axis=1, level=0, ascending=False, sort_remaining=False).round(1)


def overlap_f1(folder, **options):
    reference = read(folder / "annotations.csv")
    with (
        tempfile.TemporaryDirectory() as scratch,
        vc.Project.open(vc.run(folder, Path(scratch, "p"), **options).path) as project,
    ):
        return f1_of(project.segments(), reference)


def f1_of(rows, reference):
    return 2 * overlaps(rows, reference).query("match")["ref"].nunique() / (len(rows) + len(reference))


def harm():
    folders = datasets.sets("boundaries") + datasets.sets("calls")
    rows = {f.name: {"first pass": overlap_f1(f, second_pass=False), "both": overlap_f1(f)} for f in folders}
    return pd.DataFrame(rows).T.round(3)


if __name__ == "__main__":
    parts = {"birds": birds, "harder": harder_birds, "harm": harm}
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    for name in sys.argv[1:] or parts:
        print(f"\n{name}\n{parts[name]().to_string()}", flush=True)
