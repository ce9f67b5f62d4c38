"""UMAP's layout optimizer, in a process of its own.

There it loads, and on a first run compiles, while the run is still busy with the audio. It is also loaded in a way
that takes seconds instead of a minute, and that would spoil `import umap` for a user's script.
"""

import sys
from functools import cache
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from inspect import isfunction
from pathlib import Path
from threading import Lock
from types import ModuleType
from typing import TYPE_CHECKING, Any

from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.common.worker import Worker

if TYPE_CHECKING:  # the command starts the process before it imports these
    from scipy.sparse import csr_array

    from napari_vocalclust.common.arrays import Array

EPOCHS = 100
"""From a smoothed start, more draw the clusters a little tighter, but give no point better neighbours."""
START_SPREAD = 4.0
"""The standard deviation of the starting points, in UMAP's units."""


def _rehearse() -> None:
    """numba loads each function when it is first called."""
    import numpy as np
    from scipy.sparse import csr_array

    _optimized(csr_array(1 - np.eye(16)), np.eye(16, 2), 0.1, 0, silent)


_worker, _lock = Worker(_rehearse), Lock()


def load_optimizer() -> None:
    """Begin loading, and return at once."""
    with _lock:
        _worker.start()


def lay_out(graph: csr_array, start: Array, min_dist: float, seed: int, progress: Progress) -> Array:
    """Move the points of `start` until their distances fit the symmetric neighbour `graph`."""
    with _lock:
        return _worker.call(_optimized, graph, start, min_dist, seed, waiting=lambda: progress("Embedding", 0, 0))


def _optimized(graph: csr_array, start: Array, min_dist: float, seed: int, progress: Progress) -> Array:
    import numpy as np

    random = np.random.RandomState(seed)
    plane = (start - start.mean(axis=0)) * (START_SPREAD / start.std(axis=0).max())
    plane = np.ascontiguousarray(plane + random.normal(0, 0.01, plane.shape), np.float32)
    a, b = _curve(min_dist)
    return _layouts().optimize_layout_euclidean(
        head_embedding=plane,
        tail_embedding=plane,
        head=None,
        tail=None,
        n_epochs=EPOCHS,
        n_vertices=len(plane),
        epochs_per_sample=graph.data.max() / graph.data.astype(np.float64),
        a=a,
        b=b,
        rng_state=None,
        csr_indptr=graph.indptr.astype(np.int32),
        csr_indices=graph.indices.astype(np.int32),
        csr_data=graph.data.astype(np.float32),
        optimizer="adam",
        random_state=random,
        negative_selection_range=len(plane),
    )


def _curve(min_dist: float) -> tuple[float, float]:
    """UMAP's a and b: the smooth similarity that is closest to 1 up to `min_dist` and decays beyond."""
    import numpy as np
    from scipy.optimize import curve_fit

    distance = np.linspace(0, 3, 300)
    wanted = np.exp(-np.maximum(distance - min_dist, 0))
    (a, b), _ = curve_fit(lambda x, a, b: 1 / (1 + a * x ** (2 * b)), distance, wanted)
    return float(a), float(b)


@cache
def _layouts() -> ModuleType:
    """`umap.layouts` without `umap/__init__.py`, whose imports are most of the compiling.

    Its parallel functions are compiled only when called, and for one thread. That takes a fifth of the time, and does
    not stall on a busy computer. They are cached apart from UMAP's own.
    """
    from platformdirs import user_cache_path

    numba: Any = import_module("numba")
    njit, folder = numba.njit, numba.config.CACHE_DIR or user_cache_path(appauthor=False)

    def on_use(*given: Any, parallel: bool = False, **options: Any) -> Any:
        return njit(*(filter(isfunction, given) if parallel else given), **options)  # without any signature

    numba.njit, numba.config.CACHE_DIR = on_use, str(Path(folder, "napari-vocalclust", "numba"))
    spec: Any = find_spec("umap")
    sys.modules["umap"] = module_from_spec(spec)
    for slow_module, unused_name in ("umap.distances", "euclidean"), ("sklearn.utils.validation", "check_is_fitted"):
        setattr(sys.modules.setdefault(slow_module, ModuleType(slow_module)), unused_name, None)
    return import_module("umap.layouts")
