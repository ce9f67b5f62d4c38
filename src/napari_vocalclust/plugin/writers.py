"""File > Save. Any one of a project's layers leads to the whole project."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari_vocalclust.common.errors import VocalclustError, first_free, listed
from napari_vocalclust.formats.registry import FORMATS
from napari_vocalclust.plugin import ROLE

if TYPE_CHECKING:
    from napari_vocalclust.project.labeling import Labeling

Writer = Callable[..., list[str]]


def offer_ours_first() -> None:
    """Make the project the default of File > Save whenever one of our layers is among those to be saved.

    napari orders writers by layer types alone, so a manifest would come first for everyone's layers or for nobody's.
    """
    from npe2 import PluginManager

    manager = PluginManager.instance()
    manager.iter_compatible_writers = partial(_ours_first, manager)  # type: ignore[method-assign]


def _ours_first(manager: Any, layer_types: Sequence[str]) -> Any:
    import napari

    writers, viewer = list(type(manager).iter_compatible_writers(manager, layer_types)), napari.current_viewer()
    for layers in () if viewer is None else (viewer.layers.selection, viewer.layers):
        kinds = sorted(type(layer).__name__.lower() for layer in layers)
        if kinds == sorted(layer_types) and any(ROLE in layer.metadata for layer in layers):
            writers.sort(key=lambda writer: not writer.command.startswith("napari-vocalclust."))
    return iter(writers)


def _take_edits(labeling: Labeling, described: list[dict[str, Any]]) -> list[str]:
    """Store the labels and tags that were changed in a viewer with no window. Returns notes."""
    from napari_vocalclust.plugin.layers.features import AS_READ, FIXED, WRITABLE, are_alike, store_edits

    notes = []
    for layer in described:
        facts = layer.get("metadata", {})
        if (read := facts.get(AS_READ)) is None or facts["project"] is not labeling.project:
            continue
        if not are_alike(table := layer["features"], read, FIXED):
            notes.append(f"Changes to {layer['name']} were left out: only a window can add, move or remove segments.")
        elif not are_alike(table, read, WRITABLE):
            store_edits(labeling, read, table)
            read[WRITABLE] = table[WRITABLE]
    return notes


def _write_others(layers: list[Any], output: Path) -> tuple[list[str], list[str]]:
    """The user's own layers go to a new folder beside `output`, in napari's formats. Returns paths and notes."""
    from napari_builtins import io

    folder = output.with_name(first_free(f"{output.stem} layers", {path.name for path in output.parent.iterdir()}))
    paths: list[str] = []
    left_out = []
    for data, facts, kind in layers:
        if write := getattr(io, f"napari_write_{kind}", None):
            folder.mkdir(exist_ok=True)
            name = first_free(re.sub(r"[^\w -]", "_", facts["name"]), {Path(path).stem for path in paths})
            paths.append(write(str(folder / name), data[0] if facts.get("multiscale") else data, facts))
        else:
            left_out.append(facts["name"])
    notes = [f"Your other layers are in {folder}."] * bool(paths)
    return paths, notes + [f"Not saved, since napari has no format for them: {listed(left_out)}."] * bool(left_out)


def _writer(format: str | None, ending: str) -> Writer:
    def write(path: str, layers: Any, attributes: dict[str, Any] | None = None) -> list[str]:
        from napari.utils.notifications import show_info

        from napari_vocalclust.plugin.jobs import export_patiently

        described = [attributes] if attributes is not None else [layer[1] for layer in layers]
        ours = [facts for layer in described if ROLE in (facts := layer.get("metadata", {}))]
        if not ours:
            return []
        facts = next((facts for facts in reversed(ours) if "project" in facts), None)
        if facts is None:
            raise VocalclustError("These layers are not in a project yet. Press Run in the Vocalclust panel first.")
        known = path.lower().endswith(FORMATS[format].suffixes if format else ending)
        output = Path(path if known else path + ending)
        if not known and ending:
            taken = {other.name.removesuffix(ending) for other in output.parent.glob(f"*{ending}")}
            output = output.with_name(first_free(Path(path).name, taken) + ending)
        # The dialog has asked about replacing the very file that it names, and no other.
        overwrite = known and output.is_file()
        labeling = facts["project"].labeling(facts["labeling"])
        left_out = _take_edits(labeling, described)
        # The slow measurements are left to the Export step.
        exported = export_patiently(labeling, output, format, overwrite, measure=False)
        others = [] if attributes else [layer for layer in layers if ROLE not in layer[1].get("metadata", {})]
        paths, notes = _write_others(others, exported.output)
        show_info(" ".join([str(exported), *exported.notes, *left_out, *notes]).replace("<", "‹"))
        return [*map(str, exported.paths), *paths]

    return write


write_project = _writer(None, ".vocalclust")
write_csv = _writer("csv", ".csv")
write_raven = _writer("raven", ".selections.txt")
write_audacity = _writer("audacity", ".txt")
write_textgrid = _writer("textgrid", ".TextGrid")
write_notmat = _writer("notmat", ".not.mat")
write_whisperseg = _writer("whisperseg", ".json")
write_das = _writer("das", ".csv")
write_generic_seq = _writer("generic-seq", ".csv")
write_wav = _writer("wav", "")
write_npz = _writer("npz", ".npz")
write_hdf5 = _writer("hdf5", ".h5")
