"""The repertoire, and the report that shows it."""

import base64
import html
import re
import shutil
from dataclasses import replace
from importlib.metadata import version
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from napari_vocalclust.cli.main import main
from napari_vocalclust.reports.contents import analysis_methods, report
from napari_vocalclust.reports.figures import matched_panels
from napari_vocalclust.settings import FEATURES, RunSettings
from napari_vocalclust.workflow.context import join_context
from napari_vocalclust.workflow.measure import measurements
from napari_vocalclust.workflow.proofread import find_outliers
from napari_vocalclust.workflow.repertoire import repertoire

ODD_NAMES = ["<script>alert(1)</script>", r"$\nonsense{$", "=1+1", "鳥\x01{{ 7 * 7 }}"]


def test_the_repertoire_describes_each_cluster(project):
    labeling = project.labeling()
    found, labels = repertoire(labeling, bout_gap_s=60), labeling.labels()
    assert found.clusters["size"].to_dict() == labels.value_counts().to_dict()
    name = found.clusters.index[0]
    ids = labeling.ids_in(name)
    expected = measurements(project, ids).loc[:, :"pitch_hz"].median()
    assert found.clusters.loc[name, expected.index].tolist() == pytest.approx(expected.tolist(), rel=1e-3, nan_ok=True)
    features = project.results.features
    assert found.clusters.loc[name, "spread"] ** 2 == pytest.approx(
        features[ids].var(axis=0).sum() / features.var(axis=0).sum(), rel=1e-3
    )
    assert {*found.exemplars[name], *found.outliers[name]} <= set(ids)
    assert found.transitions().to_numpy().sum() == len(labels) - len(project.recordings)
    assert found.transitions(2).equals(found.transitions().iloc[:2, :2])


def test_a_misplaced_segment_is_the_first_outlier_as_in_the_window(project):
    labeling = project.labeling()
    durations = project.all_segments.duration_s
    name = labeling.labels()[durations.argmax()]
    labeling.assign([durations.argmin()], name)
    outliers, marked = repertoire(labeling).outliers, find_outliers(project.path, labeling.name)
    assert outliers[name][0] == durations.argmin()
    for name, shown in outliers.items():
        own = np.intersect1d(marked.ids[marked.flagged], labeling.ids_in(name))
        assert shown.tolist() == own[np.argsort(-marked.scores_of(own))][:3].tolist()


def test_matched_clusters_share_a_colour(project):
    auto = project.labeling()
    other = project.new_labeling("other")
    other.assign(auto.ids(), [f"x{999 - int(name)}" for name in auto.labels()])
    other.assign([0], "single")
    first, second = matched_panels([auto, other])
    assert [first.colors[name] for name in first.labels[1:]] == [second.colors[name] for name in second.labels[1:]]
    assert second.colors["single"] not in first.colors.values()


def test_the_report_is_whole_and_keeps_names_as_text(project, tmp_path):
    mine = project.new_labeling("../<s>$me$")
    mine.assign(np.arange(40), ODD_NAMES * 10)
    project.new_labeling("blank")
    (tmp_path / "facts.csv").write_text("file,<i>age\nsynthetic_01.wav,<u>old\n")
    join_context(project, tmp_path / "facts.csv")
    command = ["report", str(project.path), "-o", f"{tmp_path}/report.html"]
    assert main([*command, "--assets", f"{tmp_path}/assets"]) == 0
    text = (tmp_path / "report.html").read_text("utf-8")
    assert not re.search(r"<script|<[siu]>", text)
    assert all(name in html.unescape(text) for name in [*ODD_NAMES, mine.name, f"numpy {version('numpy')}"])
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)', text))
    figure = ElementTree.fromstring(base64.b64decode(re.search(r'svg\+xml;base64,([^"]*)', text)[1]))
    assert {*ODD_NAMES[:3], mine.name} <= set(figure.itertext())
    assert "'=1+1" in pd.read_csv(tmp_path / "assets/clusters-s-me.csv")["label"].tolist()
    assert ElementTree.parse(tmp_path / "assets/confusion-auto-s-me.svg").getroot().tag.endswith("svg")
    assert main(command) == 1, "an existing report is kept"


@pytest.mark.parametrize("lost", ["bird", "bird/synthetic_02.wav"])
def test_the_report_does_without_missing_audio(project, tmp_path, lost):
    shutil.move(tmp_path / lost, tmp_path / "elsewhere")
    page = report(project)
    page.save(tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text("utf-8")
    assert "recordings are missing" in text
    assert ("image/jpeg" in text) == (lost != "bird")
    assert page.tables["clusters-auto"]["duration_s"].notna().all()


@pytest.mark.parametrize("features", FEATURES)
def test_the_methods_give_the_settings_that_were_used(project, features):
    chosen = {"features": features, "model": "some/model", "method": "kmeans", "min_cluster_size": 7, "low_hz": 750.0}
    project.set_run(replace(project.run, settings=RunSettings.from_options(**chosen)))
    text = analysis_methods(project)
    assert all(part in text for part in ("K-Means", "minimum cluster size 7", "low_hz 750", "32 kHz", features))
    assert ("some/model" in text) == features.startswith("whisper")


def test_a_report_on_one_labeling(project):
    project.new_labeling("me", copy_of="auto")
    assert report(project, labeling="me").tables["labelings"]["Labeling"].tolist() == ["me"]
