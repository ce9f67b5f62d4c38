"""UMAP's layout optimizer, loaded so that a first run waits for seconds of compiling instead of a minute."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from inspect import isfunction
from pathlib import Path
from threading import Lock
from types import ModuleType
from typing import Any

from platformdirs import user_cache_path

_modules: dict[str, ModuleType] = {}
_lock = Lock()


@contextmanager
def umap_layouts() -> Iterator[ModuleType]:
    """`umap.layouts` without `umap/__init__.py`, whose imports are most of the compiling.

    numba looks modules up by name, so they are in `sys.modules` during the block. Afterwards `import umap` is as usual.
    A copy that is imported already is not used: compiled otherwise, it rounds otherwise, and gives other points.
    """
    with _lock:
        usual = _take_umap()
        spec: Any = find_spec("umap")
        sys.modules.update(_modules or {"umap": module_from_spec(spec), "umap.distances": _stub(euclidean=None)})
        try:
            with _compiling_little(), _without_sklearn():
                layouts = import_module("umap.layouts")
            yield layouts
        finally:
            _modules.update(_take_umap())
            sys.modules.update(usual)


def _stub(**names: None) -> ModuleType:
    """In place of a module that is slow to import, and of which the optimizer never uses those names."""
    vars(module := ModuleType("stub")).update(names)
    return module


@contextmanager
def _without_sklearn() -> Iterator[None]:
    name, stub = "sklearn.utils.validation", _stub(check_is_fitted=None)
    try:
        sys.modules.setdefault(name, stub)
        yield
    finally:
        if sys.modules[name] is stub:
            del sys.modules[name]


def _take_umap() -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.split(".")[0] == "umap"}


@contextmanager
def _compiling_little() -> Iterator[None]:
    """Compile UMAP's parallel functions only when called, and for one thread.

    That compiles in a fifth of the time, and does not stall on a busy computer. It is cached apart from UMAP's own.
    """
    numba: Any = import_module("numba")
    njit, folder = numba.njit, numba.config.CACHE_DIR

    def on_use(*given: Any, parallel: bool = False, **options: Any) -> Any:
        return njit(*(filter(isfunction, given) if parallel else given), **options)  # without any signature

    numba.njit = on_use
    numba.config.CACHE_DIR = str(Path(folder or user_cache_path(appauthor=False), "napari-vocalclust", "numba"))
    try:
        yield
    finally:
        numba.njit, numba.config.CACHE_DIR = njit, folder
