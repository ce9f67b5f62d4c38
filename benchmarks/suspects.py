"""How soon the queue of suspects reaches the errors: those planted in people's labels, and those that the guide leaves.

python benchmarks/suspects.py
"""

import tempfile
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import whole_job

import napari_vocalclust as vc

PLANTED, PER_ERROR, SEEDS = 0.01, 2.5, 3
KINDS = ("name", "join", "deletion")


def plant(reference, random):
    """The table with a hundredth of its rows spoilt in each way, none beside another, and where the errors lie."""
    table, typed = reference.copy(), reference["label"] != ""
    close = (reference["onset_s"].shift(-1) - reference["offset_s"] < 0.1) & (
        reference["file"].shift(-1) == reference["file"]
    )
    free, errors, gone = typed.to_numpy(copy=True), [], []
    for kind in KINDS * round(PLANTED * typed.sum()):
        row = random.choice(
            np.flatnonzero(free & (close & typed.shift(-1, fill_value=False) if kind == "join" else True))
        )
        free[max(row - 2, 0) : row + 3] = False
        if kind == "name":
            table.loc[row, "label"] = random.choice(sorted(set(reference["label"]) - {"", reference["label"][row]}))
        elif kind == "join":
            table.loc[row, "offset_s"] = reference["offset_s"][row + 1]
        gone += {"name": [], "join": [row + 1], "deletion": [row]}[kind]
        errors.append(table.loc[row].to_dict() | {"kind": kind})
    return table.drop(index=gone), pd.DataFrame(errors)


def reached(labeling, errors):
    """Whether each error overlaps one of the first 2.5 suspects per error."""
    first = vc.suspects(labeling).head(int(PER_ERROR * len(errors)))
    pairs = whole_job.overlaps(first, errors)
    return np.isin(np.arange(len(errors)), pairs["ref"][2 * pairs["shared"] > np.minimum(pairs["a"], pairs["b"])])


def planted(folder, scratch):
    reference, tables = whole_job.read(folder / "annotations.csv"), []
    for seed in range(SEEDS):
        table, errors = plant(
            reference.sort_values(["file", "onset_s"], ignore_index=True), np.random.default_rng(seed)
        )
        table.to_csv(scratch / "spoilt.csv", index=False)
        with vc.Project.open(vc.run(folder, scratch / str(seed), segments=scratch / "spoilt.csv").path) as project:
            tables.append(errors.assign(found=reached(project.labeling("imported"), errors)))
    table = pd.concat(tables)
    return table.groupby("kind")["found"].mean().to_dict() | {"planted": table["found"].mean()}


def real(folder, scratch):
    reference = whole_job.read(folder / "annotations.csv")
    with vc.Project.open(vc.run(folder, scratch / "raw").path) as project:
        labeling = whole_job.guided(project, reference)
        rows = project.segments(labeling.ids()).assign(label=labeling.labels()).reset_index(drop=True)
        errors = whole_job.wrong_places(rows, reference)
        return {"real errors": len(errors), "real": reached(labeling, errors).mean()}


if __name__ == "__main__":
    rows = {}
    for name in whole_job.BIRDS:
        with tempfile.TemporaryDirectory() as scratch:
            folder = datasets.data_folder() / "songs" / name
            rows[name] = planted(folder, Path(scratch)) | real(folder, Path(scratch))
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    print(table.round(2).to_string())
