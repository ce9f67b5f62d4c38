import re

import numpy as np
import pytest

import napari_vocalclust as vc
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.evaluation.sampling import draw_order, errors_left
from napari_vocalclust.workflow.boundaries import draw_segment, resize_segment


@pytest.fixture
def labelled(audio, tmp_path):
    """Makes a labeling of a, b, c, d in turn, from each recording's bounds in samples at 8 kHz."""
    opened = []

    def make(bounds, seconds=30):
        recordings = [audio(f"{number}.wav", seconds) for number in range(len(bounds))]
        with vc.Project.creating(tmp_path / "p.vocalclust") as project:
            ids = project.add_segments(Segments.from_bounds(recordings, bounds))
            with project.building("me", "automated", ids) as labeling:
                labeling.guess(ids, np.resize(list("abcd"), len(ids)), 1)
        opened.append(vc.Project.open(tmp_path / "p.vocalclust"))
        return opened[0].labeling()

    yield make
    opened[0].close()


@pytest.fixture
def song(labelled):
    return labelled([np.arange(1000, 230_000, 800)[:, None] + [0, 500]] * 30)


def inside(labeling, stretch):
    ids = labeling.ids()
    held = labeling.project.all_segments[ids]
    return ids[(held.recording == stretch.recording) & (held.stop > stretch.start) & (held.start < stretch.stop)]


def read(audit, count):
    shown = []
    for _ in range(count):
        shown.append(audit.next_stretch())
        audit.confirm()
    return shown


def elsewhere(audit, shown):
    labeling, recordings = audit.labeling, [stretch.recording for stretch in (*shown, audit.next_stretch())]
    ids = labeling.ids_in("a")
    return ids[~np.isin(labeling.project.all_segments.recording[ids], recordings)]


def test_a_clean_labeling_meets_one_per_cent_in_thirty_stretches(song):
    audit = vc.Audit(song)
    assert str(audit.result()) == "Not audited yet"
    read(audit, 15)
    assert not audit.result().is_met
    read(audit, 15)
    assert audit.result().is_met
    assert re.fullmatch(r"0.0 % errors, 95 % interval 0.0–(0.9|1.0) %, from \d+ segments", str(audit.result()))
    assert not vc.Audit(song, bound=0.005).result().is_met


@pytest.mark.parametrize("seed", range(6))
def test_stretches_cover_all_the_audio_once_and_cut_no_segment(labelled, seed):
    random = np.random.default_rng(seed)
    starts = [np.sort(random.integers(0, 60_000, count)) for count in (0, 1, 40, 150)]
    bounds = [np.c_[s, s + random.choice([0, 100, 200, 15_000], len(s), p=[0.02, 0.5, 0.47, 0.01])] for s in starts]
    labeling = labelled([*bounds, np.array([[0, 80_000]])], seconds=10)
    audit, covered = vc.Audit(labeling), np.zeros((5, 80_000), int)
    while stretch := audit.next_stretch():
        held = labeling.project.all_segments[inside(labeling, stretch)]
        assert ((held.start >= stretch.start) & (held.stop <= stretch.stop)).all()
        assert stretch.start < stretch.stop
        covered[stretch.recording, stretch.start : stretch.stop] += 1
        audit.confirm()
    assert (covered == 1).all()
    assert (audit.result().high, audit.result().segments) == (0, len(labeling.ids()))
    with pytest.raises(vc.VocalclustError, match="No stretch"):
        audit.confirm()


def test_little_time_goes_to_silence(labelled):
    labeling = labelled([np.arange(1000, 200_000, 400)[:, None] + [0, 200]] * 4, seconds=300)
    assert sum(not len(inside(labeling, stretch)) for stretch in read(vc.Audit(labeling), 30)) <= 8


def test_what_counts_as_an_error(song):
    audit, segments = vc.Audit(song), song.project.all_segments
    while len(ids := inside(song, stretch := audit.next_stretch())) < 15:
        audit.confirm()
    song.rename("a", "intro")
    song.tag(song.ids(), "checked")
    resize_segment(song, ids[0], segments.start[ids[0]] + 50, segments.stop[ids[0]])
    audit.confirm()
    assert audit.result().errors == 0
    song.undo()
    assert audit.next_stretch() == stretch
    song.assign([ids[1]], "other")
    song.reject([ids[2]])
    song.replace_segments([ids[3]], segments[:0])
    draw_segment(song, stretch.recording, segments.stop[ids[4]] + 50, segments.stop[ids[4]] + 250)
    audit.confirm()
    result = audit.result()
    assert (result.errors, result.is_stale) == (4, False)
    assert result.low < result.rate < result.high
    song.assign([ids[5]], "other")  # noticed afterwards
    assert (audit.result().errors, audit.result().is_stale) == (5, False)
    song.guess([ids[6]], "other", 1)
    assert audit.result().changed == 1


def test_mending_everywhere_makes_it_stale_until_undone_or_restarted(song):
    audit = vc.Audit(song, bound=0.1)
    shown = read(audit, 8)
    fresh = audit.result()
    assert fresh.is_met
    song.assign(elsewhere(audit, shown)[:7], "b")
    assert str(audit.result()) == "Stale: 7 segments changed outside the audit"
    assert not audit.result().is_met
    with pytest.raises(vc.VocalclustError, match="7 segments changed"):
        audit.confirm()
    song.undo()
    assert audit.result() == fresh
    song.merge(["a"], "b")
    assert audit.result().is_stale
    audit.restart()
    assert (audit.result().stretches, audit.result().is_stale) == (0, False)
    assert read(audit, 8) != shown


def test_progress_survives_closing_and_copying(song, tmp_path):
    audit = vc.Audit(song)
    shown = read(audit, 3)
    copy = song.project.new_labeling("copy", copy_of="me")
    assert vc.Audit(copy).result() == audit.result()
    copy.reject(elsewhere(audit, shown))
    assert vc.Audit(copy).result().is_stale
    with vc.Project.open(song.project.path) as again:
        resumed = vc.Audit(again.labeling("me"))
        assert (resumed.result(), resumed.next_stretch()) == (audit.result(), audit.next_stretch())
    with vc.Project.creating(tmp_path / "other.vocalclust") as other:
        other.add_segments(song.project.all_segments[::-1])
        brought, _ = other.bring(song, np.arange(30), "theirs", unless_here=False)
        assert vc.Audit(brought).result().stretches == 0


def test_a_scope_has_its_own_audit(song):
    audit = vc.Audit(song, [2, 3, 7])
    assert {stretch.recording for stretch in read(audit, 12)} <= {2, 3, 7}
    song.reject([0])
    assert not audit.result().is_stale
    assert vc.Audit(song).result().stretches == 0
    for arguments in ({"recordings": []}, {"recordings": [30]}, {"recordings": ["new"]}, {"bound": 1}):
        with pytest.raises(vc.VocalclustError):
            vc.Audit(song, **arguments)


def test_the_report_cites_only_a_fresh_result(project, tmp_path):
    def methods():
        vc.report(project).save(tmp_path / "report.html", overwrite=True)
        return (tmp_path / "report.html").read_text("utf-8").partition("Methods")[2]

    audit = vc.Audit(labeling := project.labeling(), [0, 1, 2, 4])
    read(audit, 2)
    assert str(audit.result()) in (text := methods())
    assert "in 4 of its 6 recordings" in text
    labeling.dissolve(labeling.labels().iloc[0])
    assert "is stale" in (text := methods())
    assert "% errors" not in text


@pytest.mark.parametrize(("rate", "burst"), [(0.002, 1), (0.012, 1), (0.015, 2), (0.05, 4)])
def test_the_interval_holds_at_every_look_at_once(rate, burst):
    random, held = np.random.default_rng(0), []
    sizes = random.choice([2, 10, 22], 500, p=[0.2, 0.2, 0.6])
    weights = np.clip(sizes / 22, 0.25, 1)
    for seed in range(60):
        errors, (order, times) = burst * random.poisson(rate * sizes / burst), draw_order(weights, seed)
        looks = []
        for done in range(20, 100, 8):
            seen = order[:done]
            _, low, high = errors_left(errors[seen], sizes[seen], weights[seen] * times[done - 1], sizes.sum())
            looks.append(low <= errors[order[done:]].sum() <= high)
        held.append(all(looks))
    assert np.mean(held) >= 0.9
