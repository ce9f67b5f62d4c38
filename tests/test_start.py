"""Installing: start.py in a scratch folder, and the dependencies on each kind of computer."""

import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture
def start(tmp_path):
    """start.py with real environments. What it would ask of pip is only listed, and apt does nothing."""
    for name in ("start.py", "pyproject.toml", "napari.yaml", ".python-version"):
        shutil.copy(ROOT / name, tmp_path)
    spec = importlib.util.spec_from_file_location("start", tmp_path / "start.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.calls = []
    module.call = lambda *command: module.calls.append(command)
    module.install_system_packages = lambda packages: None
    return module


@pytest.fixture
def ensurepip(tmp_path, monkeypatch):
    """A quick stand-in, which is missing as on Debian until a test calls this fixture."""
    folder = tmp_path / "modules"
    folder.mkdir()
    monkeypatch.setenv("PYTHONPATH", str(folder))
    (folder / "ensurepip.py").write_text("raise ImportError")
    source = "import sysconfig\nif __name__ == '__main__': open(sysconfig.get_path('purelib') + '/pip.py', 'w').close()"
    return lambda *_: (folder / "ensurepip.py").write_text(source)


def has_pip(start):
    return subprocess.run([start.PYTHON, "-m", "pip", "--version"]).returncode == 0


def test_without_ensurepip_the_package_is_named_and_the_next_start_works(start, ensurepip):
    with pytest.raises(SystemExit, match=r"python3\.\d+-venv"):
        start.install("qt")
    assert not start.calls
    ensurepip()
    start.install("qt")
    assert has_pip(start)


def test_debians_package_is_installed_for_a_half_made_environment(start, ensurepip):
    venv.create(start.VENV)
    (start.VENV / "mine.txt").touch()
    start.install_system_packages = ensurepip
    start.install("qt")
    assert has_pip(start)
    assert (start.VENV / "mine.txt").exists()


def test_an_environment_whose_python_has_gone_is_made_again(start, ensurepip):
    ensurepip()
    start.install("qt")
    start.install("qt")
    assert len(start.calls) == 1
    start.PYTHON.unlink()
    start.install("qt")
    assert has_pip(start)
    assert len(start.calls) == 2


@pytest.mark.skipif(os.name != "posix", reason="Windows finds versions with its launcher")
def test_another_python_finds_the_right_one_or_names_it(start, ensurepip, tmp_path, monkeypatch):
    ensurepip()
    right = Path(sys.executable).resolve()
    monkeypatch.setattr(sys, "executable", shutil.which("false"))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SystemExit, match=f"needs Python {start.VERSION}"):
        start.install("qt")
    (tmp_path / f"python{start.VERSION}").symlink_to(right)
    start.install("qt")
    assert has_pip(start)


@pytest.mark.skipif(os.name != "posix", reason="Windows has no such signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_program_decides_how_a_signal_ends_it(start, ensurepip, tmp_path, number):
    ensurepip()
    start.install("qt")
    (tmp_path / "modules" / "napari_vocalclust.py").write_text(
        f"import os, signal, time; signal.signal({int(number)}, signal.SIG_IGN); os.killpg(0, {int(number)})\n"
        "time.sleep(0.5); print('saved')"
    )
    done = subprocess.run([sys.executable, start.__file__, "run"], capture_output=True, text=True, process_group=0)
    assert (done.returncode, done.stdout) == (0, "saved\n")


@pytest.mark.parametrize("library", ["packaging", "pip._vendor.packaging"])
@pytest.mark.parametrize(
    ("system", "machine", "release", "torch"),
    [
        ("linux", "x86_64", "6.1.0-22-amd64", True),
        ("linux", "aarch64", "5.15.153.1-microsoft-standard-WSL2", True),
        ("win32", "AMD64", "2022Server", True),
        ("win32", "ARM64", "11", False),
        ("darwin", "x86_64", "24.6.0", False),
        ("darwin", "arm64", "20.6.0", False),
        ("darwin", "arm64", "21.6.0", False),
        ("darwin", "arm64", "22.6.0", False),
        ("darwin", "arm64", "23.0.0", True),
        ("darwin", "arm64", "25.1.0", True),
    ],
)
def test_only_what_has_a_wheel_is_required(library, system, machine, release, torch):
    parse = pytest.importorskip(f"{library}.requirements").Requirement
    version = {"darwin": f"Darwin Kernel Version {release}: Mon", "linux": "#22~22.04.1-Ubuntu SMP"}.get(system, "10.0")
    computer = {"sys_platform": system, "platform_machine": machine, "platform_release": release}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = map(parse, project["dependencies"] + project["optional-dependencies"]["qt"])
    needed = {r.name for r in declared if not r.marker or r.marker.evaluate(computer | {"platform_version": version})}
    assert ("torch" in needed) == torch
    assert ("pyqt6" in needed) == (system == "darwin" and release < "23")
