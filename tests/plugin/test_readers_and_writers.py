"""Readers, writers and the manifest, on a viewer with no window and no workbench."""

import subprocess
import sys
from pathlib import Path

import npe2
import numpy as np
import pandas as pd
import pytest
import soundfile
from napari.components import ViewerModel
from napari.layers import Image, Points, Shapes

import napari_vocalclust as vc
from napari_vocalclust.audio.finding import SUFFIXES
from napari_vocalclust.formats.reading import read_annotations
from napari_vocalclust.formats.registry import FORMATS, READ_SUFFIXES
from napari_vocalclust.plugin import readers, writers
from napari_vocalclust.plugin.keys import command_table

PLUGIN = "napari-vocalclust"
ROOT = Path(__file__).parents[2]


def opened(path):
    viewer = ViewerModel()
    viewer.open(path, plugin=PLUGIN)
    return viewer


def test_a_project_opens_as_spectrogram_segments_embedding_and_lasso(project):
    image, boxes, points, _ = layers = opened(project.path).layers
    assert [type(layer) for layer in layers if layer.visible] == [Image, Shapes, Points, Shapes]
    assert min(image.extent.world[0, 0], boxes.extent.world[0, 0]) > points.extent.world[1, 0]
    table = project.segments().assign(label=project.labeling().labels(), tags="")
    for layer in (boxes, points):
        features = layer.features.set_index("segment")
        assert len(features) == len(layer.data) > 5
        assert features.to_dict() == table.loc[features.index].to_dict()
    assert np.ptp(image.data) > 40
    assert list(points.features["label"]) == list(project.labeling().labels())
    assert len(np.unique(points.face_color, axis=0)) == len(project.labeling().clusters)


def test_any_layer_saves_the_whole_project_or_the_table(project, tmp_path):
    project.labeling().assign([0], "=1+1")
    viewer = opened(project.path)
    viewer.add_labels(np.zeros((2, 2), int))
    for layer in viewer.layers[:4]:
        viewer.layers.selection.active = layer
        [saved] = viewer.layers.save(str(tmp_path / f"{layer.name}.vocalclust"), selected=True)
        with vc.Project.open(saved) as copy:
            pd.testing.assert_series_equal(copy.labeling().labels(), project.labeling().labels())
        [table] = viewer.layers.save(str(tmp_path / "bird" / f"{layer.name}.csv"), selected=True, plugin=PLUGIN)
        assert list(read_annotations(table).table["label"]) == list(project.labeling().labels())
    table, _ = viewer.layers.save(str(tmp_path / "bird" / "all.csv"))
    image, rectangles = opened(table).layers
    assert isinstance(image, Image)
    assert list(rectangles.features["label"]) == list(project.labeling().labels())


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_has_a_writer(project, tmp_path, format):
    layers = [layer.as_layer_data_tuple() for layer in opened(project.path).layers]
    paths = getattr(writers, f"write_{format.replace('-', '_')}")(str(tmp_path / "out"), layers)
    assert paths and all(Path(path).is_file() for path in paths)


def test_a_writer_replaces_only_the_file_that_the_dialog_named(project, tmp_path):
    layers = [layer.as_layer_data_tuple() for layer in opened(project.path).layers]
    (tmp_path / "old.csv").write_text("precious")
    assert writers.write_csv(str(tmp_path / "old"), layers) == [str(tmp_path / "old 2.csv")]
    assert (tmp_path / "old.csv").read_text() == "precious"
    assert writers.write_csv(str(tmp_path / "old.csv"), layers)
    assert writers.write_csv(str(tmp_path / "other.csv"), [Points([[0, 0]]).as_layer_data_tuple()]) == []


def test_the_users_own_layers_are_saved_beside_or_named(project, tmp_path, monkeypatch):
    said = []
    monkeypatch.setattr("napari.utils.notifications.show_info", said.append)
    viewer = opened(project.path)
    picture = viewer.add_image(np.eye(9, dtype=np.uint8), name="../cells.1")
    viewer.add_vectors(np.ones((1, 2, 2)), name="flow")
    for folder in ("all layers", "all layers 2"):
        _, saved = viewer.layers.save(str(tmp_path / "all.vocalclust"))
        assert Path(saved).parent == tmp_path / folder
    np.testing.assert_array_equal(ViewerModel().open(saved)[0].data, picture.data)
    assert "all layers 2" in said[-1] and "flow" in said[-1]


def test_labels_and_tags_that_were_written_in_the_features_are_saved(project, tmp_path):
    layers = opened(project.path).layers
    layers["embedding"].features.loc[0, "label"], layers["segments"].features.loc[1, "tags"] = "chirp", "far"
    with vc.Project.open(layers.save(str(tmp_path / "copy.vocalclust"))[0]) as copy:
        assert (copy.labeling().names_of([0])[0], copy.labeling().tags_of([1])[0]) == ("chirp", "far")


def test_a_long_recording_is_computed_where_it_is_looked_at(tmp_path):
    wave = np.zeros(8000 * 300, np.float32)
    wave[8000 * 200 : 8000 * 200 + 80] = np.sin(np.arange(80) * np.pi / 2)
    soundfile.write(tmp_path / "long [1].WAV", wave, 8000)
    [layer] = opened(tmp_path / "long [1].WAV").layers
    assert layer.multiscale
    coarse, fine = np.asarray(layer.data[-1]), layer.data[0]
    column = int(coarse.max(axis=0).argmax() * fine.shape[1] / coarse.shape[1])
    assert column * 32 / 8000 == pytest.approx(200, abs=0.3)
    assert fine[:, column - 99 : column + 99].max(axis=1).argmax() == pytest.approx(128, abs=3)


def test_readers_decline_what_is_not_theirs(tmp_path, bird):
    (tmp_path / "table.csv").write_text("index,axis-0,axis-1\n0,1,2\n")
    assert readers.audio_reader(str(tmp_path)) is None
    assert readers.annotation_reader(str(tmp_path / "table.csv")) is None
    assert [type(layer) for layer in opened(bird).layers] == [Image]


def test_every_annotation_sample_gives_rectangles_or_our_message(shared):
    read = 0
    for path in sorted((shared / "formats").rglob("*")):
        if path.is_file() and (reader := readers.annotation_reader(str(path))):
            try:
                rectangles, options, kind = reader(str(path))[-1]
            except vc.VocalclustError as error:
                assert path.name in str(error)
            else:
                read += 1
                assert kind == "shapes" and len(rectangles) == len(options.get("features", []))
    assert read > 10


def test_the_sample_is_the_demo(project_path, monkeypatch):
    monkeypatch.setattr("napari_vocalclust.workflow.run.demo_project", lambda: project_path)
    assert len(ViewerModel().open_sample(PLUGIN, "synthetic-bird")) == 4


def test_the_manifest_is_installed_and_lists_every_suffix():
    manifest = npe2.PluginManifest.from_distribution(PLUGIN)
    assert manifest.contributions == npe2.PluginManifest.from_file(ROOT / "napari.yaml").contributions, "reinstall"
    manifest.validate_imports()
    patterns = {pattern for reader in manifest.contributions.readers for pattern in reader.filename_patterns}
    assert patterns >= {f"*{suffix}" for suffix in (*SUFFIXES, *READ_SUFFIXES)}


def test_asking_a_reader_or_writer_loads_nothing_heavy():
    code = "import sys, napari_vocalclust.plugin.readers, napari_vocalclust.plugin.writers; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "umap", "qtpy", "pandas"} & set(loaded)


def test_the_key_table_is_documented_and_no_key_is_used_twice(empty_controller):
    table = command_table(empty_controller)
    markdown = "\n".join(
        f"## {title}\n\n| Key | Button | What it does |\n|---|---|---|\n"
        + "".join(f"| `{command.key}` | {command.text} | {command.help} |\n" for command in commands)
        for title, commands in table.items()
    )
    assert markdown in (ROOT / "docs" / "keys.md").read_text("utf-8"), f"Paste this into docs/keys.md:\n{markdown}"
    keys = [command.key for commands in table.values() for command in commands]
    assert len(set(keys)) == len(keys)
