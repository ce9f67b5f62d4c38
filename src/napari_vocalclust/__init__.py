"""Sort animal vocalizations into types, in napari or from Python."""

from pkgutil import resolve_name
from typing import Any

# Loaded on first use, so that `vocalclust --help` and napari's start stay quick.
_PUBLIC = {
    "Project": "project.project",
    "Labeling": "project.labeling",
    "run": "workflow.run",
    "label": "workflow.label",
    "export": "workflow.exporting",
    "import_labeling": "workflow.importing",
    "Guide": "workflow.guide",
    "find_blobs": "clustering.blobs",
    "compare": "workflow.compare",
    "consensus": "workflow.consensus",
    "study": "workflow.study",
    "split_validation": "workflow.validation",
    "search_settings": "workflow.tuning",
    "join_context": "workflow.context",
    "repertoire": "workflow.repertoire",
    "measurements": "workflow.measure",
    "report": "workflow.report.pages",
    "study_page": "workflow.report.pages",
    "extend_labels": "workflow.extend",
    "relink": "workflow.relink",
    "VocalclustError": "errors",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"{__name__}.{_PUBLIC[name]}:{name}")
