"""Findings from tables of simulated song, whose truth is known, and from a project."""

import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import napari_vocalclust as vc
from napari_vocalclust.cli.main import main
from napari_vocalclust.evaluation.differences import Sums, differences

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def song(groups, recordings=6, seed=0, shift=1.0, repeat=0.5, pitch=2000):
    """Motifs of a, some b and c. After the first group, a's pitch is shifted and b repeats with another chance."""
    random, parts = np.random.default_rng(seed), []
    for place, group in enumerate(groups):
        for number in range(recordings):
            runs = random.geometric(1 - (repeat if place else 0.5), 12)
            labels = np.array(list("".join(f"a{'b' * run}c" for run in runs)))
            onsets = np.arange(len(labels)) / 8
            hertz = pitch * random.normal(1, 0.003) * random.normal(1, 0.015, len(labels))
            columns = {"onset_s": onsets, "offset_s": onsets + random.normal(0.07, 0.003, len(labels)), "label": labels}
            hertz *= np.where(labels == "a", shift if place else 1, 1)
            parts.append(pd.DataFrame({"file": f"{group}/{number}.wav", **columns, "tags": "", "pitch_hz": hertz}))
    return pd.concat(parts).assign(file_duration_s=30)


@pytest.fixture
def saved(tmp_path):
    def save(table, name="bird.csv", **options):
        table.to_csv(tmp_path / name, index=False, **options)
        return tmp_path / name

    return save


def changed(found):
    return set(found.changes.query("changed")[["animal", "cluster", "measure"]].itertuples(index=False, name=None))


def test_a_planted_shift_is_found_and_nothing_else(saved):
    found = vc.describe(saved(song(["pre", "post"], 5, shift=1.02)), by="subfolder")
    assert list(found.changes) == ["animal", "cluster", "measure", "a", "b", "difference", "low", "high", "changed"]
    assert changed(found) == {("bird", "a", "pitch_hz")}
    [row] = found.changed().itertuples()
    assert (row.a, row.b) == ("pre", "post")
    assert row.low < 40 < row.high
    assert row.percent == pytest.approx(2, abs=1)


def test_a_change_of_syntax_is_found(saved):
    found = changed(vc.describe(saved(song(["pre", "post"], 8, repeat=0)), by="subfolder"))
    assert {("bird", "b", measure) for measure in ("repeats", "to b", "to c", "entropy_bits", "rate_per_min")} == found


def test_the_tables_against_pandas(saved):
    table = song(["pre", "post"], repeat=0.7)
    found = vc.describe(saved(table), by="subfolder")
    table = table.assign(group=table["file"].str.partition("/")[0], next=table.groupby("file")["label"].shift(-1))
    cells, ours = table.groupby(["group", "label"]), found.measurements.set_index(["measure", "group", "cluster"])
    ours, expected = ours.sort_index(), cells["pitch_hz"].describe()[["count", "mean", "std", "25%", "50%", "75%"]]
    np.testing.assert_allclose(ours.loc["pitch_hz", ["n", "mean", "sd", "q1", "median", "q3"]], expected)
    np.testing.assert_allclose(ours.loc["rate_per_min", "mean"], cells.size() / 3)
    np.testing.assert_allclose(ours.loc["repeats", "mean"], cells.size() / (6 * 12))
    chances = cells["next"].value_counts(normalize=True).sort_index()
    np.testing.assert_allclose(found.transitions.sort_values(["group", "cluster", "next"])["probability"], chances)
    np.testing.assert_allclose(
        ours.loc["entropy_bits", "mean"], (-chances * np.log2(chances)).groupby(level=[0, 1]).sum()
    )


@pytest.mark.parametrize("sizes", [(3, 3), (5, 5), (4, 20)])
def test_recordings_that_differ_are_no_change(sizes):
    """Renditions of one recording are alike and skewed, and a test that took them as independent would always err."""
    random, false = np.random.default_rng(0), 0
    for _ in range(100):
        counts = random.integers(5, 60, (sum(sizes), 10)).astype(float)
        means = random.lognormal(0, 0.5, counts.shape)
        sums = Sums(counts, counts * means, counts * (means**2 + 0.1))
        found = differences(sums, np.repeat([False, True], sizes), np.arange(10) % 2, 0.04)
        false += (abs(found.difference) > found.margin).any()
    assert false <= 8


def test_small_groups_are_said_to_be_too_small(saved):
    found = vc.describe(saved(song(["pre", "post"], 2, shift=1.2)), by="subfolder")
    assert not found.changes["changed"].any() and found.changes["low"].isna().all()
    assert "too small to tell" in str(found) and "too small to tell: pre, post" in found.notes[0]


def test_animals_are_the_units_across_animals(saved):
    def describe(groups, pitches, **options):
        songs = (
            song(group, seed=seed, pitch=pitch, **options)
            for seed, (group, pitch) in enumerate(zip(groups, pitches, strict=True))
        )
        return vc.describe([saved(table, f"bird{number}.csv") for number, table in enumerate(songs)], by="subfolder")

    own_voices = [1500, 2500, 2000, 1700, 2600, 2300]
    apart = describe([["deaf"]] * 3 + [["hearing"]] * 3, own_voices)
    assert set(apart.changes["animal"]) == {"(all)"} and apart.changes["low"].notna().any() and not changed(apart)
    each = describe([["pre", "post"]] * 6, own_voices, shift=1.2)
    assert changed(each) == {("(all)", "(all)", "pitch_hz"), *((f"bird{n}", "a", "pitch_hz") for n in range(6))}
    assert "3 animals" in describe([["deaf"], ["hearing"]], [1500, 2500]).notes[0]


RENAMED = {"header": ["file", "onset_s", "offset_s", "label", "tags", "Pitch (Hz)", "File duration s"]}


@pytest.mark.parametrize(
    "options", [RENAMED, {"sep": ";", "decimal": ","}, {"encoding": "utf-8-sig"}, {"encoding": "utf-16"}]
)
def test_a_table_that_a_spreadsheet_saved(saved, options):
    table = song(["pre", "post"]).replace({"label": {"a": "NA", "b": "01"}})
    clean, other = (vc.describe(saved(table, **given), by="subfolder") for given in ({}, options))
    assert set(clean.measurements["cluster"]) == {"NA", "01", "c"}
    pd.testing.assert_frame_equal(clean.changes, other.changes)


def test_what_cannot_be_grouped_says_why(saved):
    path = saved(song(["pre"]))
    assert str(vc.describe(path, by="subfolder")) == "There is only one group."
    for sources, by, message in [
        (path, "day", "has a date"),
        (path, "age", "no column 'age'"),
        ([path] * 2, "day", "twice"),
    ]:
        with pytest.raises(vc.VocalclustError, match=message):
            vc.describe(sources, by=by)


def test_a_project_and_its_export_give_the_same(project, tmp_path, write):
    rows = "".join(f"synthetic_0{number}.wav,{90 if number < 4 else 100}\n" for number in range(1, 7))
    vc.join_context(project, write("facts.csv", f"file,age\n{rows}"))
    found = vc.describe(project.labeling(), by="age")
    assert found.groups["group"].tolist() == ["90", "100"]
    again = vc.describe(vc.export(project.labeling(), tmp_path / "bird.csv").output, by="age")
    pd.testing.assert_frame_equal(found.measurements, again.measurements, atol=1e-4)
    project.recordings[0].path.unlink()
    assert "audio is missing" in vc.describe([project.labeling()], by="age").notes[0]


def test_the_command_asks_for_the_order_of_dates_once(bird, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("napari_vocalclust.reports.findings.MOST_MEASURES", 1)
    for number, path in enumerate(sorted(bird.glob("*.wav"))):
        shutil.copy(path, tmp_path / f"b_{23 + number // 3}0312_080{number}.wav")
    path = vc.run(tmp_path, tmp_path / "p").path
    with vc.Project.open(path) as project:
        project.labeling().rename(project.labeling().labels().iloc[0], "<b>$x$")
        assert "23 March 2012 to 24 March 2012" in vc.describe(project.labeling()).notes[0]
    command = ["describe", str(path), "--by", "day", "-o", str(tmp_path / "f.html"), "--assets", str(tmp_path / "f")]
    assert main([*command, "--date-order", "dmy"]) == 0
    assert vc.describe(path).groups["group"].tolist() == ["2012-03-23", "2012-03-24"]
    assert "<b>$x$" not in (tmp_path / "f.html").read_text("utf-8")
    for name in ("bout-p", "syntax-p", "pitch_hz-by-group-p", "pitch_hz-over-time-p"):
        assert "<b>$x$" in ElementTree.parse(tmp_path / "f" / f"{name}.svg").getroot().itertext()
        assert (tmp_path / "f" / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert "<b>$x$" in set(pd.read_csv(tmp_path / "f" / f"{name}.csv")["cluster"])
