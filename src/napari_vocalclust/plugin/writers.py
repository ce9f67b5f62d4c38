"""File > Save. Any one of a project's layers leads to the whole project, so the layers' own data is not used."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.formats.registry import FORMATS

Writer = Callable[..., list[str]]


def _writer(format: str | None, ending: str) -> Writer:
    def write(path: str, layers: Any, attributes: dict[str, Any] | None = None) -> list[str]:
        from napari.utils.notifications import show_info

        from napari_vocalclust.workflow.export import export

        described = [attributes] if attributes is not None else [layer[1] for layer in layers]
        ours = [facts for layer in described if "vocalclust" in (facts := layer.get("metadata", {}))]
        if not ours:
            return []
        facts = next((facts for facts in reversed(ours) if "project" in facts), None)
        if facts is None:
            raise VocalclustError("These layers are not in a project yet. Press Run in the Vocalclust panel first.")
        known = path.lower().endswith(FORMATS[format].suffixes if format else ending)
        output = Path(path if known else path + ending)
        # The dialog has asked about replacing the very file that it names, and no other.
        overwrite = known and output.is_file()
        # napari shows no progress here, so the slow measurements are left to the Export step.
        exported = export(facts["project"].labeling(facts["labeling"]), output, format, overwrite, measure=False)
        if exported.notes:
            show_info(" ".join(exported.notes).replace("<", "‹"))
        return [str(path) for path in exported.paths]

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
