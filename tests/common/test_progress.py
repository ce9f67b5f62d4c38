import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from napari_vocalclust.common.progress import one_blas_thread


def test_limits_that_overlap_leave_blas_as_it_was():
    """As when the guide searches while the window describes a segment."""

    def threads():
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

    np.ones((2, 2)) @ np.ones(2)
    with threadpool_limits(2, "blas"):
        before, first, second = threads(), one_blas_thread(), one_blas_thread()
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        assert set(threads()) <= {1}
        second.__exit__(None, None, None)
        assert threads() == before
