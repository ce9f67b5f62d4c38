"""What napari opens: projects, recordings, folders of them, annotation files and the sample."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from napari_vocalclust.plugin.layers.data import LayerData

# napari asks about every folder and table that it opens, so the heavy imports wait for the answer "yes".

Reader = Callable[[str | list[str]], "list[LayerData]"]

MOST_RECTANGLES = 10_000


def project_reader(path: str | list[str]) -> Reader:
    return lambda path: _read_each(path, _read_project)


def audio_reader(path: str | list[str]) -> Reader | None:
    from napari_vocalclust.audio.finding import files_under, is_audio

    first = _paths(path)[0]
    has_audio = any(map(is_audio, files_under(first) if first.is_dir() else [first]))
    return (lambda path: _read_each(path, _read_audio)) if has_audio else None


def annotation_reader(path: str | list[str]) -> Reader | None:
    from napari_vocalclust.formats.reading import is_annotation

    return (lambda path: _read_each(path, _read_annotations)) if all(map(is_annotation, _paths(path))) else None


def sample() -> list[LayerData]:
    from napari_vocalclust.workflow.run import demo_project

    return _read_each(str(demo_project()), _read_project)


def _paths(path: str | list[str]) -> list[Path]:
    return [Path(one).absolute() for one in (path if isinstance(path, list) else [path])]


def _read_each(path: str | list[str], read: Callable[[Path], list[LayerData]]) -> list[LayerData]:
    import napari

    layers = [layer for one in _paths(path) for layer in read(one)]
    if napari.current_viewer() is not None:
        from napari_vocalclust.plugin.window import await_layers

        await_layers()
    return layers


def _read_project(path: Path) -> list[LayerData]:
    from napari_vocalclust.plugin.layers.data import project_layers
    from napari_vocalclust.project.project import Project

    return project_layers(Project.open(path))


def _read_audio(path: Path) -> list[LayerData]:
    """A folder shows its first usable recording."""
    from napari_vocalclust.audio.finding import find_audio
    from napari_vocalclust.audio.recording import Recording
    from napari_vocalclust.common.errors import AudioError
    from napari_vocalclust.plugin.layers.data import recording_layer

    *files, last = find_audio([path])[0] or [path]
    for file in files:
        with suppress(AudioError):
            return [recording_layer(Recording.open(file), audio=path)]
    return [recording_layer(Recording.open(last), audio=path)]


def _read_annotations(path: Path) -> list[LayerData]:
    """Labelled rectangles, over the first recording if the audio is beside the file."""
    from napari.utils.notifications import show_info

    from napari_vocalclust.plugin.layers.data import annotation_layer, recording_layer
    from napari_vocalclust.workflow.importing import read_with_audio

    table, recordings, notes = read_with_audio(path)
    name = path.name + f" (first {MOST_RECTANGLES:,} rows)" * (len(table) > MOST_RECTANGLES)
    facts = {"annotations": path, "audio": [recording.path for recording in recordings]}
    if notes:
        show_info(" ".join(notes).replace("<", "‹"))
    pictures = [recording_layer(recording, **facts) for recording in recordings[:1]]
    return [
        *pictures,
        annotation_layer(table[:MOST_RECTANGLES], name, recordings[0].rate if recordings else 32_000, **facts),
    ]
