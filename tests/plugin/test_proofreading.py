"""Suspects, the audit, the limit to some recordings, and the next action."""

import numpy as np
import pandas as pd
import pytest

from napari_vocalclust.audio.synthetic import write_synthetic_bird
from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.plugin.advice import next_action
from napari_vocalclust.plugin.jobs import Jobs
from napari_vocalclust.workflow.boundaries import in_recording

RUN_IN_WORKER = Jobs.run


@pytest.fixture
def review(controller):
    return controller.review


@pytest.fixture
def stray(labeling, review):
    """A 3 that is called 1, and is the suspect on show."""
    stray = labeling.ids_in("3")[5]
    labeling.guess([stray], "1", 1)
    review.suspects()
    assert list(review.suspect.old) == [stray]
    return stray


@pytest.fixture
def missed(labeling, review, session):
    """The suspect on show, where a 3 was never found."""
    gone = labeling.ids_in("3")[5]
    labeling.exchange([(np.array([gone]), np.array([], int))])
    review.suspects()
    while len(review.suspect.old):
        review.skip()
    return review.suspect


def on_stretch(controller):
    ids, segments = controller.page.ids(), controller.session.project.all_segments
    _, start, stop = controller.review.stretch
    ids = ids[(segments.start[ids] >= start) & (segments.stop[ids] <= stop)]
    return ids[~controller.session.labeling.are_rejected(ids)]


def elsewhere(controller):
    """A segment far from the first stretches."""
    segments, labeling = controller.session.project.all_segments, controller.session.labeling
    return labeling.ids()[segments.recording[labeling.ids()] != controller.review.stretch.recording][:1]


def test_y_mends_a_suspect_and_undo_asks_again(controller, labeling, review, stray):
    assert review.mode.status.startswith("Now 1: sounds more like 3.\nY: call it 3.")
    assert review.mode.types == ["3", "1"] and stray in controller.page.ids()
    labeling.tag(labeling.ids_in("2")[:1], "far away")
    assert list(review.suspect.old) == [stray]
    controller.labels.accept_suggestion()
    assert labeling.names_of([stray]) == ["3"] and stray not in review.suspect.old
    controller.labels.undo()
    assert labeling.names_of([stray]) == ["1"] and list(review.suspect.old) == [stray]


@pytest.mark.parametrize(("key", "name"), [("K", "1"), ("1", "1"), ("2", "2")])
def test_keeping_or_any_label_answers_a_suspect(controller, labeling, review, stray, key, name):
    left = len(review.queue.waiting())
    controller.clusters.keep() if key == "K" else controller.labels.assign_by_key(key)
    assert labeling.names_of([stray]) == [name] and stray not in review.suspect.old
    assert len(review.queue.waiting()) == left - 1
    review.suspects()
    review.suspects()
    assert stray not in review.suspect.old


def test_a_cut_leads_on_to_its_pieces(controller, session, review, stray):
    whole = session.project.all_segments[[stray]]
    controller.segments.split()
    assert review.suspect.start == whole.start[0] and list(session.selection) == list(review.suspect.old)
    controller.labels.assign("2")
    assert review.suspect.stop == whole.stop[0]


@pytest.mark.parametrize(("key", "expected"), [("Y", ["3"]), ("2", ["2"]), ("X", [])])
def test_a_sound_in_a_gap_takes_any_answer(controller, labeling, review, missed, key, expected):
    labels, before = controller.labels, labeling.ids()
    {"Y": labels.accept_suggestion, "2": lambda: labels.assign_by_key("2"), "X": labels.reject}[key]()
    assert list(labeling.names_of(np.setdiff1d(labeling.ids(), before))) == expected
    assert review.suspect is not missed and not missed.is_open(labeling)


def test_the_queue_follows_new_names_from_the_background(controller, session, labeling, review, stray, monkeypatch):
    monkeypatch.setattr(Jobs, "run", RUN_IN_WORKER)
    labeling.rename("3", "c")
    assert review.mode.status == "Looking for suspects…"
    with pytest.raises(VocalclustError, match="still being searched"):
        controller.labels.accept_suggestion()
    session.jobs.wait()
    assert review.suspect.suggestion == "call it c"


def test_an_audit_counts_corrections_and_ends_at_its_bound(controller, session, labeling, review):
    review.set_bound(0.05)
    review.audit()
    while not len(on_stretch(controller)):
        controller.labels.accept_suggestion()
    stretch = review.stretch
    assert controller.page.start <= stretch.start < stretch.stop <= controller.page.stop
    review.next_segment()
    session.select(on_stretch(controller)[:1])
    controller.labels.new_cluster()
    assert review.stretch == stretch
    controller.labels.accept_suggestion()
    assert review.audit_of_limit().result().errors == 1 and "5 % is not met yet" in review.mode.status
    controller.labels.undo()
    assert review.stretch == stretch
    while review.is_auditing:
        controller.labels.accept_suggestion()
    assert session.messages.last.endswith("The bound of 5 % is met.")
    assert next_action(controller).button == "Export…"


def test_undoing_the_start_of_an_audit_ends_it(controller, labeling, review):
    review.audit()
    controller.labels.undo()
    assert review.mode is None and not labeling.audits() and labeling.can_redo


def test_a_stretch_that_is_out_of_sight_is_not_confirmed(controller, review):
    review.audit()
    stretch = review.stretch
    controller.page.open((stretch.recording + 1) % 6)
    controller.labels.accept_suggestion()
    assert review.stretch == stretch and controller.page.index == stretch.recording


def test_a_stale_audit_offers_undo_or_restart(controller, labeling, review):
    review.audit()
    labeling.reject(elsewhere(controller))
    assert review.mode.status.startswith("Stale: 1 segment")
    with pytest.raises(VocalclustError, match="stale"):
        controller.labels.accept_suggestion()
    controller.labels.undo()
    assert review.mode.status.startswith("Stretch 1")
    controller.labels.redo()
    next_action(controller).command()
    assert review.mode.status.startswith("Stretch 1") and len(labeling.rejected_ids())


def test_the_guide_asks_before_it_costs_an_audit(controller, session, review):
    review.audit()
    controller.labels.accept_suggestion()
    review.guide()
    assert review.is_auditing and "stale" in session.messages.notices["audit"].text
    session.messages.notices["audit"].action()
    assert review.is_guiding


def test_the_next_action_leads_from_the_guide_to_the_audit(controller, labeling, review):
    assert next_action(controller).stage == "Guide"
    ids = labeling.ids()[:10]
    labeling.assign(ids, labeling.names_of(ids))
    while (advice := next_action(controller)).stage == "Clusters":
        advice.command()
    assert advice.stage == "Suspects" and all(cluster.proofread for cluster in labeling.clusters.values())
    advice.command()
    next_action(controller).command()
    assert review.is_auditing


def test_a_cluster_that_was_rejected_whole_is_not_proofread(controller, session, labeling):
    controller.clusters.proofread()
    controller.labels.reject()
    controller.clusters.proofread()
    assert controller.gallery.title == "Cluster 2"
    assert "1" not in controller.clusters.waiting() | {cluster.name for cluster in session.listed_clusters.values()}


def test_a_new_day_is_proofread_on_its_own(window, user, tmp_path):
    controller, session = window.controller, window.controller.session
    assert not window.toolbar.limit.isVisible()
    while controller.clusters.waiting():
        user.press("Return")
    before = session.labeling.labels()
    write_synthetic_bird(tmp_path / "later", files=2, seed=5).unlink()
    controller.files.add_recordings([tmp_path / "later"])
    labeling = session.labeling
    added = labeling.new_recordings()
    new = np.concatenate([in_recording(labeling, id) for id in added])
    assert window.clusters.summary.text().startswith(f"{len(set(before))} of")
    assert window.clusters.model.index(0, 3).data() == f"✓ {np.isin(labeling.ids_in('1'), new).sum()} new"
    session.messages.notices["new"].action()
    assert window.toolbar.limit.isVisible() and window.toolbar.limit.currentText() == "new"
    assert set(controller.bouts.song.bouts.ids) == set(session.shown_ids()) == set(new) & set(labeling.ids())
    user.press("Ctrl+B")
    assert window.bouts.summary.text().endswith("of 2 recordings")
    while controller.clusters.waiting():
        user.press("Return")
        assert set(controller.gallery.ids) <= set(new)
    assert not labeling.proofread_except()
    pd.testing.assert_series_equal(labeling.labels()[before.index], before)
    strays = labeling.ids_in("3")[[0, -1]]
    labeling.assign(strays, "1")
    user.press("O")
    assert {suspect.recording for suspect in controller.review.queue.waiting()} <= set(added)
    user.press("F3")
    assert controller.review.stretch.recording in added


def test_suspects_and_the_audit_fit_a_small_screen(window, user, qtbot):
    labeling = window.controller.session.labeling
    labeling.guess(labeling.ids_in("3")[:1], "1", 1)
    window.main.resize(1280, 720)
    for key in ("O", "F3", "Y"):
        user.press(key)
        qtbot.wait(50)
        assert (window.main.width(), window.main.height()) == (1280, 720)
        assert window.gallery.examples.isVisible() and window.gallery.status.isVisible()
    assert window.gallery.status.text().startswith("Stretch 2")
