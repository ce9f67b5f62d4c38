"""A computer for which torch has no wheel."""

import subprocess
import sys

import pytest

COMMAND = """
import sys
from importlib.machinery import PathFinder
from napari_vocalclust.cli.main import main

class NoTorch(PathFinder):
    def find_spec(name, *arguments):
        return None if name == "torch" else PathFinder.find_spec(name, *arguments)

    def find_distributions(*arguments):
        return (found for found in PathFinder.find_distributions(*arguments) if found.name != "torch")

sys.meta_path[sys.meta_path.index(PathFinder)] = NoTorch
sys.exit(main())
"""


@pytest.fixture
def run(bird, tmp_path):
    command = [sys.executable, "-c", COMMAND, "run", bird, "-o", tmp_path / "p"]
    return lambda options="": subprocess.run([*command, *options.split()], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("options", "instead"),
    [
        ("--features whisper", "--features shape"),
        ("--features whisper-fast", "--features shape"),
        ("--segmenter whisperseg", "--segmenter amplitude"),
    ],
)
def test_whisper_says_what_is_lacking_and_what_to_choose(run, options, instead):
    done = run(options)
    assert done.returncode == 1
    assert "needs the library torch" in done.stderr
    assert instead in done.stderr
    assert "Traceback" not in done.stderr
    assert "Finding segments" not in done.stderr


def test_the_default_runs(run):
    done = run()
    assert done.returncode == 0, done.stderr
    assert "from 6 recordings" in done.stdout
