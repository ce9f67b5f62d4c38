"""Whenever a command is stopped, its output is wholly old and it says so, or wholly new and it succeeds."""

import io
import itertools
import os
import shutil
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import napari_vocalclust as vc
from napari_vocalclust.cli.main import main
from napari_vocalclust.reports.page import Page

SIGNALS = [signal.SIGINT, signal.SIGTERM]
CALLS = [(io, "open"), *((os, name) for name in ("mkdir", "rename", "replace", "unlink", "rmdir", "fsync"))]


@pytest.fixture(autouse=True)
def callers_handlers():
    """They must be back after every call, and a SIGTERM that gets this far fails one test instead of ending all."""

    def unhandled(number, frame):
        raise AssertionError("SIGTERM would have killed the process")

    ours = [signal.default_int_handler, unhandled]
    before = list(map(signal.signal, SIGNALS, ours, strict=True))
    yield
    assert list(map(signal.signal, SIGNALS, before, strict=True)) == ours


@pytest.fixture
def few(project, tmp_path, monkeypatch):
    """Three segments, whose earlier export to `out` has other labels."""
    monkeypatch.chdir(tmp_path)
    labeling = project.new_labeling("few")
    labeling.reject(labeling.ids()[3:])
    labeling.assign(labeling.ids(), ["a", "b", "b"])
    vc.export(labeling, "out/clips", "wav")
    vc.export(labeling, "out/table.csv", measure=False)
    Path("out/clips/mine.txt").write_text("years of work")
    labeling.assign(labeling.ids(), ["c", "c", "b"])
    return labeling


def contents(folder="out"):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


@contextmanager
def signal_at(nth, number, again):
    """Send the signal before or after a file-system call, and with `again` at every later one too."""
    moments, sent = itertools.count(), []

    def moment():
        if (now := next(moments)) == nth or (again and now > nth):
            sent.append(now)
            signal.raise_signal(number)

    def watched(function):
        def call(*arguments, **options):
            moment()
            result = function(*arguments, **options)
            moment()
            return result

        return call

    with pytest.MonkeyPatch.context() as patch:
        for module, name in CALLS:
            patch.setattr(module, name, watched(getattr(module, name)))
        yield sent


def outcomes(action, number=signal.SIGINT, again=False):
    """What `action` returns, and the state of `out`, for each moment at which the signal can come."""
    old = contents()
    shutil.copytree("out", "old")
    action()
    new = contents()
    assert new != old
    found = set()
    for nth in itertools.count():
        shutil.rmtree("out")
        shutil.copytree("old", "out")
        with signal_at(nth, number, again) as sent:
            result = action()
        if not sent:
            return found
        assert contents() in (old, new), f"at moment {nth}"
        found.add((result, "old" if contents() == old else "new"))


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize(
    ("output", "number", "again"),
    [
        ("out/clips --format wav", signal.SIGINT, False),
        ("out/clips --format wav", signal.SIGTERM, True),
        ("out/fresh --format wav", signal.SIGINT, True),
        ("out/table.csv --no-measurements", signal.SIGINT, True),
        ("out/table.csv --no-measurements", signal.SIGTERM, False),
    ],
)
def test_a_stopped_export_is_old_and_says_so_or_new_and_succeeds(few, capsys, output, number, again):
    def export():
        code = main(["export", str(few.project.path), "--overwrite", "-o", *output.split()])
        said, error = capsys.readouterr()
        return code, "Wrote 3 segments" in said, "Stopped. Nothing was lost." in error

    assert outcomes(export, number, again) == {((130, False, True), "old"), ((0, True, False), "new")}


def stopped(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except KeyboardInterrupt:
        return True
    return False


def test_a_python_caller_always_gets_its_interrupt_and_a_whole_folder(few):
    found = outcomes(lambda: stopped(vc.export, few, "out/clips", "wav", overwrite=True))
    assert found == {(True, "old"), (True, "new")}


def test_a_page_and_its_assets_change_together(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old, new = Page("old"), Page("new")
    for page, name in itertools.product((old, new), "ab"):
        page.add_table(name, pd.DataFrame({page.title: [1]}), "")
    old.save("out/page.html", "out/assets")
    found = outcomes(lambda: stopped(new.save, "out/page.html", "out/assets", overwrite=True))
    assert found == {(True, "old"), (True, "new")}


def test_writing_a_clip_cannot_swallow_an_interrupt(few, monkeypatch):
    class Interrupted(io.BytesIO):
        def write(self, data):
            raise KeyboardInterrupt

    before = contents()
    monkeypatch.setattr(io, "BytesIO", Interrupted)
    assert stopped(vc.export, few, "out/clips", "wav", overwrite=True)
    assert contents() == before


def test_an_interrupt_that_a_library_swallows_still_stops_the_command(few, monkeypatch):
    def swallowing(values, rint=np.rint):
        with suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        return rint(values)

    before = contents()
    monkeypatch.setattr(np, "rint", swallowing)
    assert main(["export", str(few.project.path), "--overwrite", "-o", "out/clips", "--format", "wav"]) == 130
    assert contents() == before


def test_a_signal_while_the_process_ends_does_not_undo_its_success(few):
    code = """
import atexit, signal, sys
from napari_vocalclust.cli.main import process
atexit.register(signal.raise_signal, signal.SIGTERM)
sys.exit(process())
"""
    command = [sys.executable, "-c", code, "export", few.project.path, "-o", "new.csv", "--no-measurements"]
    assert subprocess.run(command).returncode == 0


def test_a_command_runs_in_any_thread(few):
    with ThreadPoolExecutor() as pool:
        command = ["export", str(few.project.path), "--overwrite", "-o", "out/clips", "--format", "wav"]
        assert pool.submit(main, command).result() == 0
    assert sorted(path.name for path in Path("out/clips").iterdir()) == ["b", "c", "mine.txt"]


def test_old_files_that_cannot_be_put_back_are_kept_and_named(few, monkeypatch):
    old, rename = set(contents().values()), Path.rename

    def only_out_of_the_folder(source, target):
        if ".partial" not in str(target):
            raise OSError(5, "Input/output error")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", only_out_of_the_folder)
    with pytest.raises(vc.VocalclustError, match=r"earlier files are in .*partial"):
        vc.export(few, "out/clips", "wav", overwrite=True)
    assert old <= set(contents().values())


@pytest.mark.skipif(sys.platform != "linux", reason="other systems sync a folder in another way, or not at all")
@pytest.mark.parametrize(("name", "format"), [("table.csv", "csv"), ("clips", "wav"), ("deep/er/clips", "wav")])
def test_files_are_synced_before_they_are_renamed_and_folders_after(few, monkeypatch, name, format):
    before, synced = contents(), {}

    def fsync(descriptor):
        status = os.fstat(descriptor)
        visible = {path.stat().st_ino for path in contents() if ".partial" not in str(path)}
        synced[status.st_ino] = (
            {entry.name for entry in os.scandir(descriptor)}
            if stat.S_ISDIR(status.st_mode)
            else status.st_ino in visible
        )

    monkeypatch.setattr(os, "fsync", fsync)
    for path in vc.export(few, f"out/{name}", format, overwrite=True, measure=False).paths:
        assert synced[path.stat().st_ino] is False
        for entry in (path, *(p for p in path.parents if p.is_relative_to(Path("out").absolute()))):
            if entry == path or entry.relative_to(Path.cwd()) not in {Path("out"), *before}:
                assert entry.name in synced[entry.parent.stat().st_ino]


@pytest.fixture
def hold_open(monkeypatch):
    """As on Windows, where a file that another program has open can be neither renamed nor replaced."""
    held = set()

    def refusing(function):
        def call(source, target):
            if held & {Path(source).absolute(), Path(target).absolute()}:
                raise PermissionError(13, "Access is denied", str(source), 5, str(target))
            return function(source, target)

        return call

    for name in ("rename", "replace"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
    return lambda path: held.add(Path(path).absolute())


def test_an_output_that_is_open_elsewhere_is_refused_before_the_work(few, hold_open):
    before, steps = contents(), []
    options = {"overwrite": True, "progress": lambda *step: steps.append(step)}
    hold_open("out/table.csv")
    hold_open(next(Path("out/clips/b").iterdir()))
    with pytest.raises(vc.VocalclustError, match=r"table\.csv.*another program has it open"):
        vc.label("bird", few.project.path, "out/table.csv", **options)
    with pytest.raises(vc.VocalclustError, match=r"\.wav.*another program has it open"):
        vc.export(few, "out/clips", "wav", **options)
    assert (steps, contents()) == ([], before)


def test_an_output_that_is_opened_during_the_work_is_named(few, hold_open):
    with pytest.raises(vc.VocalclustError, match=r"table\.csv.*another program has it open"):
        vc.export(few, "out/table.csv", overwrite=True, progress=lambda *step: hold_open("out/table.csv"))
