"""umap-learn's layout stage alone. The rest of the package takes longer to load than this takes to run."""

import importlib
import importlib.util
import sys
from types import ModuleType
from typing import Any

import numpy as np
from scipy import sparse

from napari_vocalclust.arrays import Array
from napari_vocalclust.progress import Progress

LOADING = "Loading UMAP (the first time on a computer, it compiles for about a minute)"
EPOCHS = 200
START_SPREAD = 4.0
"""The standard deviation of the starting points, in UMAP's units."""


def lay_out(graph: sparse.csr_array, start: Array, min_dist: float, seed: int, progress: Progress) -> Array:
    """Move the points of `start` until their distances fit the symmetric neighbour `graph`."""
    progress(LOADING, 0, 0)
    layouts = _import_layouts()
    progress("Embedding", 0, 0)
    random = np.random.RandomState(seed)
    plane = (start - start.mean(axis=0)) * (START_SPREAD / start.std(axis=0).max())
    plane = np.ascontiguousarray(plane + random.normal(0, 0.01, plane.shape), np.float32)
    a, b = _curve(min_dist)
    return layouts.optimize_layout_euclidean(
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
    from scipy.optimize import curve_fit

    distance = np.linspace(0, 3, 300)
    wanted = np.exp(-np.maximum(distance - min_dist, 0))
    (a, b), _ = curve_fit(lambda x, a, b: 1 / (1 + a * x ** (2 * b)), distance, wanted)
    return float(a), float(b)


def _import_layouts() -> ModuleType:
    """Import `umap.layouts`, and put off `umap/__init__.py` until someone asks the package for a name.

    That file loads pynndescent and the initialisers, which are most of the first run's compiling.
    """
    spec: Any = None if "umap" in sys.modules else importlib.util.find_spec("umap")
    if spec is not None:
        package = sys.modules["umap"] = importlib.util.module_from_spec(spec)

        def finish_importing(name: str) -> Any:
            if name.startswith("__") and name != "__version__":
                raise AttributeError(name)
            del package.__getattr__
            spec.loader.exec_module(package)
            return getattr(package, name)

        vars(package)["__getattr__"] = finish_importing
    return importlib.import_module("umap.layouts")
