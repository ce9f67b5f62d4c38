import json
import subprocess
import sys

import pandas as pd
import pytest

import napari_vocalclust as vc
from napari_vocalclust.cli.main import main


@pytest.fixture
def vocalclust(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        code = main([str(argument) for argument in arguments])
        return code, *capsys.readouterr()

    return call


def test_help_loads_nothing_heavy():
    code = "import sys; from napari_vocalclust.cli.main import parser; parser().format_help(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "argparse" in loaded
    assert not {"numpy", "pandas", "scipy", "torch", "umap", "napari", "qtpy"} & set(loaded)


def test_the_default_run_loads_no_model_and_no_window(bird, tmp_path):
    code = "import sys, napari_vocalclust as vc; vc.run(*sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", code, bird, tmp_path / "p"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert (tmp_path / "p.vocalclust").exists()
    assert not {"torch", "transformers", "napari", "qtpy"} & set(loaded)


def test_run_export_import_compare(vocalclust, bird):
    truth = pd.read_csv(bird / "truth.csv", keep_default_na=False)
    code, said, _ = vocalclust("run", bird, "-o", "p.vocalclust", "--segments", bird / "truth.csv", "--seed", 3)
    assert (code, said.split(" in ")[0]) == (0, f"{len(truth)} segments from 6 recordings")
    assert vocalclust("export", "p.vocalclust", "-o", "auto.csv")[0] == 0
    assert set(pd.read_csv("auto.csv")["labelled_by"]) == {"machine"}
    assert vocalclust("import", "p.vocalclust", bird / "truth.csv", "--as", "truth")[0] == 0
    assert vocalclust("export", "p.vocalclust", "-o", "last.csv")[0] == 0
    assert pd.read_csv("last.csv", keep_default_na=False)[list(truth)].equals(truth)
    [pair] = json.loads(vocalclust("compare", "last.csv", bird / "truth.csv", "--json")[1])["pairs"]
    assert (pair["ari"], pair["nmi"]) == pytest.approx((1, 1))


def test_options_override_a_settings_file_which_overrides_the_preset(vocalclust, bird, tmp_path):
    (tmp_path / "s.json").write_text('{"features": "shape", "method": "auto", "seed": 1}', "utf-8-sig")
    options = ["--preset", "paper", "--settings", "s.json", "--seed", 2, "--species", "Zebra finch"]
    assert vocalclust("run", bird, "-o", "p", "--segmenter", "amplitude", *options)[0] == 0
    with vc.Project.open("p.vocalclust") as project:
        stored = project.note("settings")
    assert [stored[name] for name in ("features", "seed", "species")] == ["shape", 2, "zebra_finch"]
    assert stored["model"].endswith("large-v3")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run nowhere -o new", "does not exist"),
        ("run bird -o bird.vocalclust", "--overwrite"),
        ("run bird -o new --seed -1", "seed is -1"),
        ("run bird -o new --channel 2", "no channel 2"),
        ("run bird -o new --segments nothing.csv", "nothing.csv"),
        ("run bird -o new --settings bird/truth.csv", "not a settings file"),
        ("run bird -o new --settings typed.json", "seed is 'one'"),
        ("run bird -o new --segmenter whisperseg --model some/model-ct2", "some/model"),
        ("export bird.vocalclust -o bird/truth.csv", "--overwrite"),
        ("export bird.vocalclust -o x.csv --labeling nobody", "'auto'"),
        ("export bird/truth.csv -o x.csv", "not a vocalclust project"),
        ("import bird.vocalclust bird/truth.csv --as auto", "already"),
        ("label bird --from none.vocalclust -o x.csv", "no project"),
        ("label bird --from bird.vocalclust -o bird/truth.csv", "--overwrite"),
        ("open nowhere", "does not exist"),
    ],
)
def test_a_mistake_gets_a_message_and_changes_nothing(vocalclust, project_path, tmp_path, arguments, message):
    (tmp_path / "typed.json").write_text('{"seed": "one"}')
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    code, _, error = vocalclust(*arguments.split())
    assert code == 1
    assert message in error
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a screen")
def test_without_a_screen_the_demo_is_analysed_and_open_says_why_not(vocalclust, tmp_path, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    code, said, _ = vocalclust("demo")
    assert code == 0
    assert "synthetic" in said
    with vc.Project.open(said.partition("kept in ")[2].strip()) as project:
        assert len(project.labeling().clusters) > 5
    code, _, error = vocalclust("open", project.path)
    assert code == 1
    assert "no screen" in error
