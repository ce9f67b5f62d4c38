"""What a Python user meets: names that an editor can show."""

import inspect
import re
from types import FunctionType, MethodType
from typing import get_type_hints

import napari_vocalclust as vc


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
    return {name: thing for name, thing in found.items() if not name.startswith(("Page.add", "Guide"))}


def lacking(thing):
    """An argument is listed under `Args:`, or named in backticks where one sentence says it all."""
    text = thing.__doc__ or ""
    if not text or text.startswith(f"{getattr(thing, '__name__', '')}("):  # a dataclass makes one up
        return ["a docstring"]
    called = inspect.isroutine(thing) or thing in (vc.Project, vc.Guide)  # users build no other class themselves
    arguments = inspect.signature(thing).parameters if called else ()
    return [name for name in arguments if name != "self" and not re.search(rf"`{name}`|\n +\**{name}: ", text)]


def test_the_public_names_explain_themselves(project):
    assert {"run", "Project", "Labeling"} <= set(vc.__all__) <= set(dir(vc))
    assert {name: lacks for name, thing in surface().items() if (lacks := lacking(thing))} == {}
    assert repr(project) == "<Project 'bird.vocalclust': 6 recordings, ['auto']>"
    assert re.fullmatch(r"<Labeling 'auto': \d+ segments in \d+ clusters>", repr(project.labeling()))
