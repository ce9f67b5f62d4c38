import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import napari_vocalclust as vc
from napari_vocalclust.cli.main import main
from napari_vocalclust.clustering.division import divide_evenly


def test_a_graded_repertoire_is_said_to_be_and_a_songbirds_is_not(graded, project_path):
    result, _ = graded
    assert "grade into each other" in " ".join(result.notes)
    with vc.Project.open(result.path) as mouse, vc.Project.open(project_path) as bird:
        assert vc.is_graded(mouse) and not vc.is_graded(bird)


def test_the_shapes_are_even_and_one_undo_takes_them_back(graded):
    result, slopes = graded
    with vc.Project.open(result.path) as project:
        labeling = project.labeling("auto")
        before = labeling.labels()
        vc.divide(labeling, 6)
        sizes = labeling.labels().value_counts()
        assert len(sizes) == len(labeling.clusters) == 6 and sizes.max() < 1.5 * sizes.min()
        assert pd.Series(slopes).groupby(labeling.labels()).std().mean() < 0.7 * slopes.std()
        assert labeling.undo() == "Divide into 6 shapes"
        pd.testing.assert_series_equal(labeling.labels(), before)


def test_a_persons_labels_stay(graded):
    with vc.Project.open(graded[0].path) as project:
        labeling = project.labeling("auto")
        vc.divide(labeling, 4)
        first, second, third, _ = labeling.labels().unique()
        labeling.rename(first, "flat")
        labeling.assign(labeling.ids_in(second)[:3], "mine")
        labeling.reject(labeling.ids_in(third)[:2])
        before = labeling.labels()
        vc.divide(labeling, 5)
        theirs = before.isin(["flat", "mine"])
        pd.testing.assert_series_equal(labeling.labels()[theirs], before[theirs])
        assert labeling.labels()[~theirs].nunique() == 5 and len(labeling.rejected_ids()) == 2
        labeling.accept(labeling.ids())
        with pytest.raises(vc.VocalclustError, match="too few"):
            vc.divide(labeling, 2)


def test_the_command_divides_and_refuses_one_shape(graded, capsys):
    path = str(graded[0].path)
    assert main(["divide", path, "--shapes", "1"]) == 1
    assert "from 2 to" in capsys.readouterr().err
    assert main(["divide", path, "--shapes", "5"]) == 0
    with vc.Project.open(path) as project:
        assert len(project.labeling("auto").clusters) == 5


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(2, 12), st.sampled_from([1, 2, 10, 50]), st.integers(1, 30), st.integers(0, 99))
def test_every_shape_gets_its_share(count, each, dimensions, seed):
    points = np.random.default_rng(seed).exponential(size=(count * each, dimensions)).astype(np.float32)
    labels, confidence = divide_evenly(points, count, seed)
    sizes = np.bincount(labels)
    assert len(sizes) == count and sizes.min() >= each / 2 and (np.diff(sizes) <= 0).all()
    assert ((confidence >= 0) & (confidence <= 1)).all()
