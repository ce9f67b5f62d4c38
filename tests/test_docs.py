"""The manual's commands and Python examples run as written, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
import typer

import napari_vocalclust as vc
from napari_vocalclust.cli.commands import app
from napari_vocalclust.cli.main import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
NEEDS_MORE = re.compile(r"vocalclust (open|demo)|--scheduler|--preset|whisper")
"""A window, a cluster or a download: those commands are only parsed here, and run by other tests."""


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def commands(code):
    lines = code.replace("python start.py", "vocalclust").splitlines()
    return [line for line in lines if re.match(r"vocalclust (?!test|check)", line)]


EXAMPLES = [
    pytest.param(language, code, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, (language, code) in enumerate(blocks(page))
    if language == "python" or commands(code)
]


@pytest.fixture(scope="module")
def lab(bird, tmp_path_factory):
    """Every file that the manual speaks of."""
    folder = tmp_path_factory.mktemp("lab")
    for name in ("songs", "season", "bird2"):
        shutil.copytree(bird, folder / name, ignore=shutil.ignore_patterns("*.csv", "*0[456].wav"))
    with vc.Project.open(vc.run(folder / "songs", folder / "bird", segments=bird / "truth.csv").path) as project:
        truth = project.labeling("imported")
        vc.export(truth, folder / "labels", "audacity")
        for name in ("ann.csv", "ben.csv", "ben.txt", "ann.vocalclust", "ben.vocalclust"):
            vc.export(truth, folder / name)
        table = pd.read_csv(folder / "ben.txt", sep="\t").rename(columns={"Annotation": "Species"})
        table.to_csv(folder / "ana.Table.1.selections.txt", sep="\t", index=False)
        for name in ("me", "Ann", "Ben"):
            project.new_labeling(name, copy_of="imported")
        for number in (1, 2, 3):
            project.save_copy(folder / f"bird{number}.vocalclust")
    (folder / "facts.csv").write_text("file,condition\nsynthetic_01.wav,alone\n")
    return folder


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_example(lab, tmp_path, monkeypatch, language, code):
    monkeypatch.chdir(shutil.copytree(lab, tmp_path / "lab"))
    monkeypatch.setattr("napari_vocalclust.workflow.validate.NEIGHBOURS", ())  # one trial is enough
    with vc.Project.open("bird.vocalclust") as project:
        for name in re.findall(r'(?:--as |new_labeling\(")(me|Ann|Ben)\b', code):
            project.rename_labeling(name, f"earlier {name}")
    if language == "python":
        exec(code, {})
    for line in commands(code):
        arguments = shlex.split(line, comments=True)[1:]
        name, *options = arguments
        parsed = typer.main.get_command(app).commands[name].make_context(name, options).params
        if not NEEDS_MORE.search(line):
            if name == "run":
                parsed["output"].unlink(missing_ok=True)
            assert main(arguments) == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_every_setting_of_a_run_is_in_the_reference():
    from napari_vocalclust.settings import RunSettings

    reference = (ROOT / "docs" / "commands.md").read_text("utf-8")
    assert [o.name for o in RunSettings.options() if f"`--{o.name.replace('_', '-')}" not in reference] == []
