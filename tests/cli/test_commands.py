import io
import json
import os
import subprocess
import sys
from unittest.mock import Mock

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


@pytest.mark.parametrize("arguments", [["--help"], ["run", "-h"]])
def test_help_loads_nothing_heavy(arguments):
    code = "import sys; from napari_vocalclust.cli.main import main; main(); print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True)
    assert done.stdout.startswith("Usage:")
    assert not {"numpy", "pandas", "scipy", "torch", "umap", "napari", "qtpy"} & set(done.stderr.split())


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("", "command"),
        ("rnu songs", "rnu"),
        ("run songs", "--output"),
        ("run songs -o p --sed 1", "--sed"),
        ("run songs -o p --seed one", "--seed"),
        ("run songs -o p --species dodo", "zebra_finch"),
        ("export p -o x --format doc", "textgrid"),
    ],
)
def test_a_misspelt_command_has_status_2(vocalclust, arguments, named):
    hook = sys.excepthook
    code, said, error = vocalclust(*arguments.split())
    assert (code, said, sys.excepthook) == (2, "", hook)
    assert named in error


@pytest.mark.skipif(sys.platform != "linux", reason="Latin-1 names")
def test_a_name_need_not_be_unicode(vocalclust, write):
    path = write("\udce9.csv", "onset,offset,label\n0,1,a\n2,3,b")
    assert vocalclust("compare", path, write("b.csv", path.read_text()))[0] == 0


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
        stored = project.run.settings.as_options()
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


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"clustering": {"seed": 1}}', "no setting 'clustering'"),
        ('{"seed": {"value": 1}}', "must be a whole number"),
        ('{"features": ["shape"]}', "must be text"),
        ('{"seed": true}', "seed is True"),
        ('{"min_dist": false}', "min_dist is False"),
        ('{"low_hz": NaN}', "low_hz is nan"),
        ('{"output": "elsewhere"}', "no setting 'output'"),
        ('{"cls": 1}', "no setting 'cls'"),
        ('{"preset": ["paper"]}', "no preset"),
        ('{"preset": {}}', "no preset"),
        ('[["seed", 1]]', "between braces"),
        ("[]", "between braces"),
        pytest.param('{"low_hz": 1' + "0" * 400 + "}", "low_hz is 1000", id="huge"),
        pytest.param('{"seed": ' + "[" * 100_000 + "]" * 100_000 + "}", "nested too deeply", id="deep"),
    ],
)
def test_odd_settings_get_a_message_that_names_their_file(vocalclust, tmp_path, text, message):
    (tmp_path / "s.json").write_text(text)
    code, _, error = vocalclust("run", "nowhere", "-o", "p", "--settings", "s.json")
    assert code == 1
    assert message in error
    assert "s.json" in error


def test_a_settings_file_can_name_the_preset(vocalclust, bird, tmp_path):
    (tmp_path / "s.json").write_text('{"preset": "paper", "features": "shape"}')
    code, _, error = vocalclust("run", bird, "-o", "p", "--settings", "s.json", "--model", "some/model-ct2")
    assert code == 1
    assert "some/model-ct2" in error, "the preset's WhisperSeg is the only network, so --model names it"


@pytest.mark.parametrize(
    ("encoding", "name", "shown"),
    [
        ("cp1252", "é α", r"é \u03b1"),
        pytest.param(
            "utf-8", "α \udce9", r"α \udce9", marks=pytest.mark.skipif(sys.platform != "linux", reason="Latin-1 names")
        ),
    ],
)
def test_a_character_that_the_output_lacks_is_escaped(project_path, tmp_path, monkeypatch, encoding, name, shown):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    monkeypatch.setattr(sys, "stdout", stream)
    assert main(["export", str(project_path), "-o", f"{tmp_path}/{name}.csv", "--no-measurements"]) == 0
    assert f"{shown}.csv" in stream.buffer.getvalue().decode(encoding)
    assert (sys.stdout, stream.errors) == (stream, "strict")


def test_a_closed_pipe_loses_neither_the_work_nor_the_notes(project, tmp_path):
    project.labeling().reject([0])
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "napari_vocalclust", "export", project.path, "-o", tmp_path / "out.csv"]
    with os.fdopen(writer) as pipe:
        done = subprocess.run([*command, "--no-measurements"], stdout=pipe, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (0, "Left out 1 rejected segment.")


@pytest.mark.parametrize(
    ("system", "name", "shown"),
    [("linux", "a b", "'a b.json'"), ("win32", "R&D's", '"R&D\'s.json"'), ("win32", "é", "é.json")],
)
def test_a_hint_is_quoted_for_the_users_shell(vocalclust, project_path, monkeypatch, system, name, shown):
    def search_settings(*_):
        monkeypatch.setattr(sys, "platform", system)  # only now, as libraries read it when they load
        return Mock()

    monkeypatch.setattr(vc, "search_settings", search_settings)
    assert f"--settings {shown} " in vocalclust("tune", project_path, "-o", f"{name}.json")[1]


def test_a_run_prints_its_steps_and_no_warning(bird, tmp_path):
    command = [sys.executable, "-m", "napari_vocalclust", "run", bird, "-o", tmp_path / "p"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert said.endswith("Saving...\n")
