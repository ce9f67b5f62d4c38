import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

import napari_vocalclust as vc
from napari_vocalclust.clustering.cluster import cluster, count_range, find_clusters, recut
from napari_vocalclust.clustering.neighbours import nearest
from napari_vocalclust.settings import ClusterSettings


def types(sizes, dimensions=20, noise=0.2, seed=0):
    """Shuffled points around one axis per type."""
    random = np.random.default_rng(seed)
    truth = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    points = np.eye(len(sizes), dimensions)[truth] + random.normal(0, noise / dimensions**0.5, (len(truth), dimensions))
    return points.astype(np.float32), truth


@pytest.mark.parametrize("dimensions", [5, 100, 3000])
def test_types_are_found_and_numbered_by_size(dimensions):
    points, truth = types([120, 60, 30, 10, 4], dimensions)
    labels, confidence, _ = find_clusters(points, 0)
    np.testing.assert_array_equal(labels, truth)
    assert confidence.min() > 0.9


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e6, 0), (1, 1000)])
def test_the_unit_and_origin_of_the_features_do_not_matter(scale, shift):
    points, truth = types([50, 30, 20])
    np.testing.assert_array_equal(find_clusters(points * scale + shift, 0)[0], truth)


@pytest.mark.parametrize("count", [30, 300, 4000])
def test_one_cloud_is_one_cluster(count):
    labels, _, tree = find_clusters(np.random.default_rng(0).normal(size=(count, 30)), 0)
    assert labels.max() == 0
    assert recut(tree, 2)[0].max() == 1


def test_a_type_that_varies_widely_without_a_gap_stays_whole():
    points, truth = types([400, 100, 50])
    points[truth == 0, -1] += np.random.default_rng(1).uniform(-0.7, 0.7, 400)
    np.testing.assert_array_equal(find_clusters(points, 0)[0], truth)


def test_a_small_clean_shift_within_a_type_is_left_to_the_slider():
    points, truth = types([100, 80, 60], noise=0.05)
    shifted = (truth == 0) & (np.arange(len(truth)) % 2 == 0)
    points[shifted, -1] += 0.25
    labels, _, tree = find_clusters(points, 0)
    np.testing.assert_array_equal(labels, truth)
    assert adjusted_rand_score(np.where(shifted, 3, truth), recut(tree, 4)[0]) == 1


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_type_survives_sampling(seed):
    points, truth = types([15_000, 10_000, 5000, 6])
    np.testing.assert_array_equal(find_clusters(points, seed)[0], truth)


def test_a_stray_between_two_types_gets_a_cluster_and_low_confidence():
    points, _ = types([50, 40])
    labels, confidence, _ = find_clusters(np.vstack([points, np.eye(2, 20).mean(axis=0)]), 0)
    assert labels.max() == 1 and labels[-1] >= 0
    assert confidence[-1] < 0.5 < confidence[:-1].min()


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(1, 80), st.integers(1, 6), st.sampled_from([1, 2, 5, 1000]), st.integers(0, 99))
def test_every_count_is_reachable_and_each_splits_the_one_before(count, dimensions, levels, seed):
    points = np.random.default_rng(seed).integers(levels, size=(count, dimensions)).astype(np.float32)
    labels, confidence, tree = find_clusters(points, seed)
    np.testing.assert_array_equal(recut(tree, labels.max() + 1), (labels, confidence))
    fewest, most = count_range(tree)
    before = np.zeros(count, int)
    for clusters in range(fewest, most + 1):
        labels, confidence = recut(tree, clusters)
        sizes = np.bincount(labels)
        assert len(sizes) == clusters and sizes.min() > 0 and (np.diff(sizes) <= 0).all()
        assert len(set(zip(before, labels, strict=True))) == clusters
        assert ((confidence >= 0) & (confidence <= 1)).all()
        before = labels
    assert len(set(zip(map(tuple, points), before, strict=True))) == len(np.unique(points, axis=0))


def test_clusters_are_coherent_in_the_embedding():
    points, truth = types([80, 60, 40])
    result = cluster(points, ClusterSettings())
    np.testing.assert_array_equal(result.labels, truth)
    assert (result.labels[nearest(result.embedding, result.embedding, 5)[0]] == result.labels[:, None]).all()


def test_the_papers_methods_leave_no_tree():
    result = cluster(types([60, 40])[0], ClusterSettings("kmeans"))
    assert result.tree == {} and len(result.labels) == 100


@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("songs/zf_G402", 0.95),
        ("songs/canary_llb3", 0.95),
        ("songs/hermit_songtypes", 0.9),
        ("calls/zf_GreOra1817", 0.8),
    ],
)
def test_the_defaults_agree_with_people(shared, tmp_path, name, least):
    folder = shared / "data" / name
    path = vc.run(folder, tmp_path / "bird.vocalclust", segments=folder / "annotations.csv").path
    with vc.Project.open(path) as project:
        table = pd.DataFrame({labeling: project.labeling(labeling).labels() for labeling in ("imported", "auto")})
    assert adjusted_rand_score(table["imported"], table["auto"]) > least
