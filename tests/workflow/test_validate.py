"""Split validation and the search for settings."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import ShuffleSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import napari_vocalclust as vc
from napari_vocalclust.cli.main import main
from napari_vocalclust.clustering.embedding import principal_plane
from napari_vocalclust.features.extract import fit_features
from napari_vocalclust.settings import FeatureSettings
from napari_vocalclust.workflow import validate
from napari_vocalclust.workflow.validate import split_validation


def test_split_validation_matches_scikit_learn(project):
    labeling = project.labeling()
    random = np.random.default_rng(0)
    labeling.assign(random.choice(labeling.ids(), 40), "mistakes")
    result = split_validation(labeling)
    spectrograms, _ = fit_features(project.all_segments, FeatureSettings(features="raw"))
    model = make_pipeline(PCA(100, iterated_power=2, random_state=0), KNeighborsClassifier(5))
    splits = ShuffleSplit(6, test_size=0.2, random_state=0)
    expected = cross_val_score(model, spectrograms, labeling.labels().to_numpy(str), cv=splits)
    assert result.mean == pytest.approx(expected.mean(), abs=0.06)
    assert result.mean < 0.9, "a test segment must not be its own neighbour"
    assert 0 < result.sd < 0.15


def test_too_few_labels_are_refused(project, capsys):
    project.new_labeling("me").assign([1, 2], "a")
    assert main(["validate", str(project.path)]) == 1
    assert "'me' has 2 in 1" in capsys.readouterr().err
    with pytest.raises(vc.VocalclustError, match="machine's own"):
        validate.search_settings(project.labeling("auto"))


@pytest.fixture
def quick_search(monkeypatch):
    """Principal components stand in for umap-learn, which takes a minute to compile."""
    monkeypatch.setattr(
        "napari_vocalclust.workflow.validate.paper_plane", lambda features, settings: principal_plane(features)
    )
    monkeypatch.setattr("napari_vocalclust.workflow.validate.NEIGHBOURS", (15,))
    monkeypatch.setattr("napari_vocalclust.workflow.validate.MIN_DISTS", (0.1,))


def test_the_search_finds_an_experts_coarser_types(bird, tmp_path, quick_search, monkeypatch):
    """The expert tells only two kinds apart. The default cannot know that, but UMAP's stand-in shows just those two."""
    coarse = pd.factorize(pd.read_csv(bird / "truth.csv")["label"])[0] % 2
    plane = np.random.default_rng(0).uniform(size=(len(coarse), 2)) + 20 * coarse[:, None]
    for module in ("workflow.validate", "clustering.cluster"):
        monkeypatch.setattr(f"napari_vocalclust.{module}.paper_plane", lambda *_: plane)
    with vc.Project.open(vc.run(bird, tmp_path / "default", segments=bird / "truth.csv").path) as project:
        assert adjusted_rand_score(coarse, project.labeling("auto").labels()) < 0.5
        expert = project.new_labeling("expert")
        expert.assign(expert.ids(), coarse.astype(str))
    assert main(["tune", str(project.path), "-o", f"{tmp_path}/best.json"]) == 0
    best = json.loads((tmp_path / "best.json").read_text())
    with vc.Project.open(vc.run(bird, tmp_path / "tuned", segments=bird / "truth.csv", **best).path) as project:
        assert adjusted_rand_score(coarse, project.labeling("auto").labels()) == 1


def test_held_out_labels_play_no_part_in_the_choice(project, quick_search):
    expert = project.new_labeling("expert", copy_of="auto")
    expert.assign([0], expert.labels()[0])
    first = validate.search_settings(expert)
    assert first.trials.loc[0, ["current", "held_out_ari"]].tolist() == [True, 1]
    held_out = np.random.default_rng(0).permutation(expert.ids())[: first.held_out]
    expert.assign(held_out, (held_out % 2).astype(str))
    second = validate.search_settings(expert)
    assert second.trials["search_ari"].equals(first.trials["search_ari"])
    assert second.trials.loc[0, "held_out_ari"] < 0.2
