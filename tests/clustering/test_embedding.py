import multiprocessing
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from napari_vocalclust.clustering import embedding
from napari_vocalclust.clustering.cluster import paper_clusters
from napari_vocalclust.clustering.embedding import embed, fuzzy_graph, place
from napari_vocalclust.clustering.neighbours import nearest, other_neighbours
from napari_vocalclust.settings import ClusterSettings

SETTINGS = ClusterSettings()


def groups(size, count=4):
    random = np.random.default_rng(0)
    labels = np.repeat(np.arange(count), size)
    return (random.normal(0, 4, (count, 12))[labels] + random.normal(size=(len(labels), 12))).astype("f4"), labels


@pytest.mark.parametrize(("known", "k"), [(1, 3), (7, 7), (203, 1), (3001, 5), (3001, 40)])
def test_nearest_is_exact_even_far_from_the_origin(known, k):
    points = np.random.default_rng(known).normal(1000, 1, (known + 50, 6)).astype("f4")
    found, distances = nearest(points[50:], points[:50], k)
    expected = cdist(points[:50], points[50:])
    np.testing.assert_allclose(distances, np.sort(expected, axis=1)[:, :k], rtol=1e-4)
    np.testing.assert_allclose(np.take_along_axis(expected, found, axis=1), distances, rtol=1e-4)


def test_a_point_among_its_copies_is_not_its_own_neighbour():
    found, _ = other_neighbours(np.ones((9, 2)), 3)
    assert found.shape == (9, 3)
    assert not (found == np.arange(9)[:, None]).any()


@pytest.mark.parametrize("most_for_umap", [10_000, 200])
def test_groups_stay_together_and_the_seed_decides(most_for_umap, monkeypatch):
    monkeypatch.setattr(embedding, "MOST_FOR_UMAP", most_for_umap)
    features, labels = groups(300)
    points = embed(features, SETTINGS)
    assert (points.dtype, points.min(), points.max()) == (np.float32, 0, 1000)
    assert (labels[nearest(points, points, 10)[0]] == labels[:, None]).all()
    assert np.array_equal(points, embed(features, SETTINGS))
    assert not np.array_equal(points, embed(features, ClusterSettings(seed=1)))


@pytest.mark.parametrize("width", [1, 8])
@pytest.mark.parametrize(("distinct", "copies"), [(0, 1), (1, 1), (2, 1), (5, 1), (10, 1), (1, 40), (12, 30)])
def test_few_or_identical_rows_get_finite_points(distinct, copies, width):
    features = np.random.default_rng(0).normal(size=(distinct, width)).astype("f4").repeat(copies, axis=0)
    points = embed(features, SETTINGS)
    assert points.shape == (len(features), 2)
    assert ((points >= 0) & (points <= 1000)).all()


def test_a_row_between_two_clusters_is_placed_in_one():
    known = np.array([[0.0], [0.1], [0.2], [1.0], [1.1], [1.2]])
    points = np.array([[0, 0], [5, 0], [0, 5], [1000, 0], [995, 0], [1000, 5]], "f4")
    placed = place(known, points, np.linspace(0, 1.2, 25)[:, None])
    assert cdist(placed, points).min(axis=1).max() < 5
    assert np.array_equal(place(known, points, known), points)


def test_the_graph_is_umaps():
    from umap.umap_ import fuzzy_simplicial_set

    features, _ = groups(30)
    found, distances = nearest(features, features, 15)
    theirs = fuzzy_simplicial_set(features, 15, np.random.RandomState(0), "euclidean", {}, found, distances)[0]
    np.testing.assert_allclose(fuzzy_graph(features, 15).toarray(), theirs.toarray(), atol=0.01)


@pytest.mark.filterwarnings("ignore")
def test_the_papers_clusters_equal_the_plain_scripts():
    features, _ = groups(30)
    plain = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/baselines/paper.py"))["cluster"](features)
    for method, expected in plain.items():
        _, labels, confidence = paper_clusters(features, ClusterSettings(method=method.split()[0]))
        assert labels.tolist() == expected.tolist()
        assert labels.max() == 3
        assert ((confidence >= 0) & (confidence <= 1)).all()


@pytest.mark.parametrize("count", [1, 2, 5])
def test_too_few_for_hdbscan_are_unassigned_and_one_cluster_for_kmeans(count):
    features, _ = groups(count, 1)
    assert paper_clusters(features, ClusterSettings(method="hdbscan"))[1].tolist() == [-1] * count
    assert paper_clusters(features, ClusterSettings(method="kmeans"))[1].tolist() == [0] * count


def test_a_stopped_embedding_and_a_forked_program_get_an_optimizer_of_their_own():
    features = np.random.default_rng(0).normal(size=(200, 5))

    def stop(step, done, total):
        if step == "Embedding":
            raise KeyboardInterrupt

    expected = embed(features, ClusterSettings())
    with pytest.raises(KeyboardInterrupt):
        embed(features[::-1], ClusterSettings(), stop)
    np.testing.assert_array_equal(embed(features, ClusterSettings()), expected)
    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(1) as pool:
            np.testing.assert_array_equal(pool.apply_async(embed, (features, ClusterSettings())).get(60), expected)
        np.testing.assert_array_equal(embed(features, ClusterSettings()), expected)
