"""Sort animal vocalizations into types, in napari or from Python. `run` makes a `Project`, which holds `Labeling`s."""

import lazy_loader

# The names are in __init__.pyi. Each is loaded on first use, so that `vocalclust --help` and napari's start stay quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
