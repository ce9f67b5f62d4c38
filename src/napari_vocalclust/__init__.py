"""Sort animal vocalizations into types, in napari or from Python."""

from pkgutil import resolve_name
from typing import Any

# Loaded on first use, so that `vocalclust --help` and napari's start stay quick.
_PUBLIC = {
    "Project": "project.project",
    "Labeling": "project.labeling",
    "run": "workflow.analysing.run",
    "label": "workflow.batch.label",
    "export": "workflow.exchanging.exporting",
    "import_labeling": "workflow.exchanging.importing",
    "Guide": "workflow.curating.guide",
    "find_blobs": "clustering.blobs",
    "compare": "workflow.comparing.compare",
    "consensus": "workflow.comparing.consensus",
    "study": "workflow.comparing.study",
    "split_validation": "workflow.comparing.validation",
    "search_settings": "workflow.comparing.tuning",
    "join_context": "workflow.comparing.context",
    "repertoire": "workflow.comparing.repertoire",
    "measurements": "workflow.comparing.measure",
    "report": "workflow.report.pages",
    "study_page": "workflow.report.pages",
    "extend_labels": "workflow.curating.extend",
    "relink": "workflow.exchanging.relink",
    "VocalclustError": "errors",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"{__name__}.{_PUBLIC[name]}:{name}")
