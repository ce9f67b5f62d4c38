import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist

from napari_vocalclust import VocalclustError, find_blobs
from napari_vocalclust.clustering.blobs import Density, grow_blob, stable_settings


def clouds(centres, size=300):
    return np.repeat(centres, size, axis=0) + np.random.default_rng(0).normal(size=(size * len(centres), 2))


@pytest.mark.parametrize("seed", range(3))
def test_blobs_are_those_of_the_definition(seed):
    random = np.random.default_rng(seed)
    points, radius, threshold = random.uniform(0, 10, (60, 2)), random.uniform(0.5, 1.2), seed % 3
    places = np.stack(np.meshgrid(*[np.arange(-100, 600) / 50] * 2, indexing="ij"), axis=-1)
    heights = sum(np.linalg.norm(places - point, axis=-1) <= radius for point in points)
    regions = ndimage.label(heights > threshold, np.ones((3, 3)))[0][*np.rint(points.T * 50 + 100).astype(int)]
    blobs, distances = find_blobs(points, radius, threshold), cdist(points, points)
    clear = (abs(distances - radius) > 0.02).all(axis=1)
    assert np.array_equal((blobs >= 0)[clear], ((distances <= radius).sum(axis=1) > threshold)[clear])
    assert np.array_equal(*(labels[clear, None] == labels[clear] for labels in (blobs, regions)))


def test_disks_are_round_and_the_threshold_is_strict():
    assert find_blobs([[0, 0], [0.7, 0.7]], 1, 1).tolist() == [0, 0]
    assert find_blobs([[0, 0], [0.72, 0.72]], 1, 1).tolist() == [-1, -1]
    assert find_blobs([[0, 0]] * 3, 1, 3).tolist() == [-1] * 3
    assert find_blobs([[0, 0]] * 3, 1, 2.9).tolist() == [0] * 3
    assert find_blobs([[0, 0], [1.9, 0], [4, 0]], 1, 0).tolist() == [0, 0, 1]


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_scale_and_far_outliers_do_not_matter(scale):
    points = np.vstack([clouds([[0, 0], [20, 0]]), [[1e13, -1e13]]])
    blobs = find_blobs(points * scale, 2 * scale, 1)
    assert (len(set(blobs[:300])), len(set(blobs[300:600])), blobs[-1], blobs.max()) == (1, 1, -1, 1)


def test_a_tiny_radius_leaves_every_point_alone():
    points = np.random.default_rng(0).uniform(0, 1000, (5000, 2))
    assert len(set(find_blobs(points, 1e-6, 0))) == 5000


def test_no_points_give_no_blobs():
    density = Density([], 1)
    assert find_blobs(np.empty((0, 2)), 1, 0).shape == (0,)
    assert density.image().outlines(0) == []
    assert len(density.members_at([0, 0], 0)) == 0
    assert stable_settings(np.empty((0, 2)))[0] > 0


@pytest.mark.parametrize(
    "arguments",
    [([[0, 0]], 0, 1), ([[0, 0]], 1, -1), ([[0, np.nan]], 1, 1), ([[0, 0, 0]], 1, 1), ([[0, 0]], np.nan, 1)],
)
def test_bad_input_is_explained(arguments):
    with pytest.raises(VocalclustError):
        find_blobs(*arguments)


def test_the_image_the_outlines_and_a_click_agree_with_the_blobs():
    points = clouds([[0, 0], [30, 8]])
    density = Density(points, 1.5)
    image, blobs = density.image(), find_blobs(points, 1.5, 30)
    pixels = np.rint((points - image.origin) / image.pixel).astype(int)
    assert np.corrcoef(image.heights[*pixels.T], density.heights())[0, 1] > 0.99
    assert np.array_equal(density.members_at([30, 8], 30), np.flatnonzero(blobs == blobs[300:].max()))
    assert len(density.members_at([15, 4], 30)) == len(density.members_at([-1e9, 1e9], 0)) == 0
    outlines = sorted(image.outlines(30), key=len)[-2:]
    assert all(np.array_equal(path[0], path[-1]) for path in outlines)
    np.testing.assert_allclose(sorted(path.mean(axis=0).tolist() for path in outlines), [[0, 0], [30, 8]], atol=0.6)


@pytest.mark.parametrize("gap", [6, 20])
def test_the_stable_start_separates_clouds_even_if_they_touch(gap):
    points = clouds([[0, 0], [gap, 0], [0, gap]], 2000)
    blobs = find_blobs(points, *stable_settings(points)).reshape(3, -1)
    commonest = np.median(blobs, axis=1)
    assert sorted(commonest) == [0, 1, 2]
    assert (blobs == commonest[:, None]).mean() > 0.8


def test_a_blob_grows_until_just_before_it_touches_another():
    density = Density(clouds([[0, 0], [5, 0]]), 1)
    threshold = grow_blob(density, density.members_at([0, 0], 80), 80)
    other = density.members_at([5, 0], 80)
    assert not np.isin(other, density.members_at([0, 0], threshold)).any()
    assert np.isin(other, density.members_at([0, 0], threshold - 1)).all()
