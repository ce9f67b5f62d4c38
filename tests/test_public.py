"""What a Python user meets: names that an editor can show, and a process that is left as it was."""

import inspect
import re
import subprocess
import sys
from types import FunctionType, MethodType
from typing import get_type_hints

import napari_vocalclust as vc

USING_IT = """
import logging, os, random, signal, sys, warnings
import huggingface_hub, librosa.filters, matplotlib.figure, numpy, pandas, sklearn, threadpoolctl, torch, transformers
import napari_vocalclust as vc

def state():
    return {
        "environment": dict(os.environ),
        "folder": os.getcwd(),
        "warnings": list(warnings.filters),
        "logging": [(log.level, list(log.handlers)) for log in map(logging.getLogger, ["", "transformers"])],
        "bars": (transformers.logging.is_progress_bar_enabled(), huggingface_hub.utils.are_progress_bars_disabled()),
        "matplotlib": repr(matplotlib.rcParams),
        "numpy": (numpy.geterr(), numpy.random.get_state()[1].tolist()),
        "random": (random.getstate(), torch.get_rng_state().tolist()),
        "torch": (torch.is_grad_enabled(), torch.get_default_dtype(), torch.get_num_threads()),
        "threads": {pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"},
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "modules": [name for name in sys.modules if name.startswith(("umap", "pynndescent", "matplotlib.pyplot"))],
    }

sizes = {"encoder_layers": 1, "decoder_layers": 1, "encoder_attention_heads": 1, "decoder_attention_heads": 1}
transformers.WhisperModel(transformers.WhisperConfig(d_model=8, **sizes)).save_pretrained("model")
before = state()
vc.run(sys.argv[1], "whisper", features="whisper-fast", model="model", device="cpu")
with vc.Project.open(vc.run(sys.argv[1], "shape").path) as project:
    vc.export(project.labeling(), "labels.csv")
    vc.report(project).save("report.html")
changed = {name: (before[name], now) for name, now in state().items() if now != before[name]}
assert not changed, changed

from umap import *
import umap
assert UMAP and AlignedUMAP and umap.layouts
vc.run(sys.argv[1], "again")
assert sys.modules["umap"] is umap
"""


def surface():
    """By name: each public function and class, the classes that the functions return, and their methods."""
    found = {name: getattr(vc, name) for name in vc.__all__}
    returned = [get_type_hints(thing)["return"] for thing in found.values() if inspect.isfunction(thing)]
    for kind in filter(inspect.isclass, [*found.values(), *returned]):
        if kind.__module__.startswith(vc.__name__):
            found[kind.__name__] = kind
            for name, member in inspect.getmembers(kind, lambda m: isinstance(m, FunctionType | MethodType | property)):
                if not name.startswith("_"):
                    found[f"{kind.__name__}.{name}"] = member
    return {name: thing for name, thing in found.items() if not name.startswith("Page.add")}


def lacking(thing):
    """An argument is listed under `Args:`, or named in backticks where one sentence says it all."""
    text = thing.__doc__ or ""
    if not text or text.startswith(f"{getattr(thing, '__name__', '')}("):  # a dataclass makes one up
        return ["a docstring"]
    called = inspect.isroutine(thing) or thing in (
        vc.Project,
        vc.Guide,
        vc.Audit,
    )  # users build no other class themselves
    arguments = inspect.signature(thing).parameters if called else ()
    return [name for name in arguments if name != "self" and not re.search(rf"`{name}`|\n +\**{name}: ", text)]


def test_the_public_names_explain_themselves(project):
    assert {"run", "Project", "Labeling"} <= set(vc.__all__) <= set(dir(vc))
    assert {name: lacks for name, thing in surface().items() if (lacks := lacking(thing))} == {}
    assert repr(project) == "<Project 'bird.vocalclust': 6 recordings, ['auto']>"
    assert re.fullmatch(r"<Labeling 'auto': \d+ segments in \d+ clusters>", repr(project.labeling()))


def test_nothing_global_is_left_changed(bird, tmp_path):
    """Libraries that change something on import, whoever imports them, are loaded first."""
    done = subprocess.run([sys.executable, "-c", USING_IT, bird], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
