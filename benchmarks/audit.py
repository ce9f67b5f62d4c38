"""Does the audit's interval hold the true error rate? A simulated expert, who sees the reference, audits five birds.

python benchmarks/audit.py [coverage] [real]

coverage  many audits of each labeling, on tables of the errors in each stretch
real      one audit of each bird through real edits, beside what the tables give for the same stretches
"""

import shutil
import sys
import tempfile
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import whole_job

import napari_vocalclust as vc
from napari_vocalclust.evaluation.sampling import draw_order
from napari_vocalclust.evaluation.timeline import meetings
from napari_vocalclust.project.state import REJECTED
from napari_vocalclust.workflow.audit import MISSING, count_in, differences, make_plan

TRIALS, FIXED, BOUND, MOST_STRETCHES = 200, 15, 0.01, 60
PLANTED = [(0, 1), (0.005, 1), (0.015, 1), (0.015, 3), (0.03, 3), (0.015, 10), (0.03, 10)]
"""The share of segments that are misnamed, and how many in a row."""
COPIES = 20
"""For a project so large that an audit reads next to none of it."""


def analysed(name):
    """A project with the labelings "auto" and "guided"."""
    path, folder = datasets.CACHE / "audit" / f"{name}.vocalclust", datasets.data_folder() / "songs" / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with (
            tempfile.TemporaryDirectory() as scratch,
            vc.Project.open(vc.run(folder, Path(scratch, "p")).path) as project,
        ):
            guide = vc.Guide(project.new_labeling("guided", copy_of="auto"))
            reference = whole_job.read(folder / "annotations.csv")
            for _ in range(whole_job.ANSWERS):
                whole_job.answer(guide, guide.next_segment(), reference)
            guide.keep_guesses()
            project.save_copy(path)
    return path


def expert(labeling, name):
    """The labeling's segments followed by the reference's, their classes as labelled, and as the expert would have it.

    Each type goes by the cluster that holds most of it. A sound that the reference leaves unnamed is left as it is.
    """
    project, ids = labeling.project, labeling.ids(with_rejected=True)
    true, labels = datasets.load(datasets.data_folder() / "songs" / name)
    assert [r.path.name for r in true.recordings] == [r.path.name for r in project.recordings]
    ours, classes = project.all_segments[ids], labeling.classes_of(ids)
    i, j, _ = meetings(ours, true)
    left_alone = np.setdiff1d(i[labels[j] == ""], i[labels[j] != ""])
    clusters = {"": MISSING}
    for cluster, label in pd.DataFrame({"cluster": classes[i], "label": labels[j]}).value_counts().index:
        if cluster >= 0 and cluster not in clusters.values():
            clusters.setdefault(label, cluster)
    wanted = [clusters.setdefault(label, 10**6 + len(clusters)) for label in labels]
    before, after = np.r_[classes, np.full(len(true), MISSING)], np.r_[np.full(len(ours), MISSING), wanted]
    after[left_alone] = before[left_alone]
    return ours.followed_by(true), before, after


def tables(segments, before, after):
    plan = make_plan(segments, before, np.arange(len(segments.recordings)), 0)
    return plan, count_in(plan.stretches, segments[differences(segments, before, after)])


def planted(plan, share, run, random):
    stretch = np.repeat(np.arange(len(plan.counts)), plan.counts)
    starts = random.choice(len(stretch) // run, round(share * len(stretch) / run), replace=False) * run
    return np.bincount(stretch[(starts[:, None] + np.arange(run)).ravel()], minlength=len(plan.counts))


def trial(plan, errors, seed):
    order, times = draw_order(plan.weights, seed)
    plan, total = plan._replace(order=order, times=times), plan.counts.sum()

    def look(done):
        _, low, high = plan.estimate(errors, done, total)
        true = min(errors[order[done:]].sum() / total, 1)
        return low <= true <= high, high <= BOUND, true

    for done in range(1, min(MOST_STRETCHES, len(order)) + 1):
        if plan.counts[order[:done]].sum() < min(total / 8, 300):  # the bound cannot be met yet
            continue
        holds, met, true = look(done)
        if met:
            break
    return {
        "true %": 100 * errors.sum() / total,
        "holds, fixed": look(FIXED)[0],
        "holds, stopping": holds,
        "met": met,
        "wrongly met": met and true > BOUND,
        "stretches": done,
    }


def coverage():
    rows, random = {}, np.random.default_rng(0)
    for name in whole_job.BIRDS:
        with vc.Project.open(analysed(name)) as project:
            cases = {stage: tables(*expert(project.labeling(stage), name)) for stage in ("auto", "guided")}
        for stage, (plan, errors) in cases.items():
            rows[stage, name] = [trial(plan, errors, seed) for seed in range(TRIALS)]
        large = plan._replace(counts=np.tile(plan.counts, COPIES), weights=np.tile(plan.weights, COPIES))
        rows["guided, large", name] = [trial(large, np.tile(errors, COPIES), seed) for seed in range(TRIALS)]
        for share, run in PLANTED:
            for size, whole in (("as recorded", plan), ("large", large)):
                rows.setdefault((f"{share:.1%} in runs of {run}", size), []).extend(
                    trial(whole, planted(whole, share, run, random), random.integers(2**32)) for _ in range(TRIALS // 4)
                )
    return pd.DataFrame({case: pd.DataFrame(trials).mean() for case, trials in rows.items()}).T.sort_index().round(3)


def real():
    rows = {}
    for name in whole_job.BIRDS:
        with tempfile.TemporaryDirectory() as scratch, vc.Project.open(shutil.copy(analysed(name), scratch)) as project:
            labeling = project.labeling("guided")
            segments, before, after = expert(labeling, name)
            (plan, errors), audit, shown = tables(segments, before, after), vc.Audit(labeling), []
            names = {id: cluster.name for id, cluster in labeling.clusters.items()}
            while not audit.result().is_met and len(shown) < MOST_STRETCHES:
                recording, start, stop = audit.next_stretch()
                shown += [np.argmax((plan.stretches.recording == recording) & (plan.stretches.start == start))]
                ids = labeling.ids()
                now = project.all_segments[ids]
                right = (after > REJECTED) & _within(segments, recording, start, stop)
                new = segments[right]
                with labeling.edit("Correct"):
                    labeling.reject(ids[_within(now, recording, start, stop)])
                    drawn = labeling.replace_segments([], new)
                    labeling.assign(drawn, [names.get(id, f"type {id}" * (id >= 0)) for id in after[right].tolist()])
                audit.confirm()
            result = audit.result()
            rows[name] = {
                "stretches": len(shown),
                "errors": result.errors,
                "by the tables": errors[shown].sum(),
                "true %": round(100 * np.delete(errors, shown).sum() / len(labeling.ids()), 2),
                "result": str(result),
            }
    return pd.DataFrame(rows).T


def _within(segments, recording, start, stop):
    middle = (segments.start + segments.stop) // 2
    return (segments.recording == recording) & (start <= middle) & (middle < stop)


if __name__ == "__main__":
    parts = {"coverage": coverage, "real": real}
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    for name in sys.argv[1:] or parts:
        print(f"\n{name}\n{parts[name]().to_string()}", flush=True)
