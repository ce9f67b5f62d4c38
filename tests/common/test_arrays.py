import numpy as np
import pytest
from sklearn.utils.extmath import randomized_svd

from napari_vocalclust.common.arrays import principal_axes


@pytest.mark.parametrize("shape", [(300, 60), (60, 300), (5, 40), (40, 3)])
def test_the_principal_axes_are_scikit_learns(shape):
    rows = (np.random.default_rng(0).normal(size=shape) / np.arange(1, shape[1] + 1)).astype(np.float32)
    theirs = randomized_svd(rows - rows.mean(axis=0), 4, n_oversamples=20, n_iter=4, random_state=0)[2].T
    np.testing.assert_allclose(principal_axes(rows, 4), theirs, atol=1e-4)
