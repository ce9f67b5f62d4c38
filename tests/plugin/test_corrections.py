"""One correction is offered for the others, many are cut or joined at once, and the guide asks about boundaries."""

import numpy as np
import pandas as pd
import pytest
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

from napari_vocalclust.common.progress import silent
from napari_vocalclust.plugin.jobs import Jobs
from napari_vocalclust.project.table import to_table


def run_together(controller, count=None):
    """Go on in a labeling that has the bird's c and d as one segment, in the cluster "cd". Returns their ids."""
    session, project = controller.session, controller.session.project
    truth = pd.read_csv(project.path.parent / "bird" / "truth.csv", keep_default_na=False)
    found = project.segments(session.labeling.ids()).reset_index().sort_values("onset_s")
    found = pd.merge_asof(found, truth.sort_values("onset_s"), on="onset_s", by="file", direction="nearest")
    found = found.sort_values("segment").query("label != ''")
    ids, names = found["segment"].to_numpy(), found["label"].to_numpy(object)
    rows = np.flatnonzero((names[:-1] == "c") & (names[1:] == "d"))[:count]
    wholes = project.all_segments[ids[rows]]
    wholes.stop[:] = project.all_segments.stop[ids[rows + 1]]
    wholes, others = project.add_segments(wholes), np.delete(np.arange(len(ids)), np.r_[rows, rows + 1])
    with project.building("me", "automated", np.r_[ids[others], wholes]) as labeling:
        labeling.guess(np.r_[ids[others], wholes], [*names[others], *["cd"] * len(wholes)], 1)
    session.use(project.labeling("me"))
    return wholes


def cut(controller, id):
    controller.session.select([id])
    controller.segments.split()


def finish_search(controller, qtbot):
    def is_done():
        controller.review.follow_search()
        return not controller.review.mode.is_searching

    qtbot.waitUntil(is_done, timeout=60_000)


def test_one_cut_is_offered_for_the_others_and_one_key_accepts(window, user):
    controller, wholes = window.controller, run_together(window.controller)
    labeling, offered = controller.session.labeling, window.gallery.offer
    controller.session.select(wholes[:1])
    user.press("/")
    after_cut, offer = to_table(labeling), controller.offers.shown
    assert offered.isVisible() and window.gallery.status.text().startswith(f"Cut {len(offer)} sounds like it")
    assert len(offer) > 0.8 * len(wholes)
    QTest.mouseClick(offered.viewport(), Qt.MouseButton.LeftButton, pos=offered.cell(1).center())
    assert "1 left out" in window.gallery.status.text()
    user.press("Y")
    assert not offered.isVisible() and labeling.has(offer.old[1]).all()
    assert len(labeling.ids()) == len(after_cut) + len(offer) - 1
    assert len(set(labeling.names_of(controller.gallery.ids)) - {""}) == 2
    user.press("Ctrl+Z")
    assert to_table(labeling).equals(after_cut)


@pytest.mark.parametrize("leaving", ["escape", "select", "label", "undo"])
def test_an_offer_goes_when_the_user_turns_away(controller, leaving):
    wholes = run_together(controller)
    cut(controller, wholes[0])
    assert controller.offers.shown is not None
    {
        "escape": controller.labels.clear,
        "select": controller.clusters.next,
        "label": controller.labels.new_cluster,
        "undo": controller.labels.undo,
    }[leaving]()
    assert controller.offers.shown is None and controller.session.labeling.has(wholes[1:]).all()
    controller.do(controller.offers.show)
    assert (controller.offers.shown is None) == (leaving == "undo")


@pytest.mark.parametrize("meanwhile", ["looks elsewhere", "undoes"])
def test_a_late_offer_does_not_take_the_gallery(controller, monkeypatch, meanwhile):
    wholes, waiting = run_together(controller), []
    monkeypatch.setattr(Jobs, "run", lambda self, title, job, /, *args, then: waiting.append((job, args, then)))
    cut(controller, wholes[0])
    results = [(then, job(*args, progress=silent)) for job, args, then in waiting]
    (controller.labels.undo if meanwhile == "undoes" else controller.clusters.next)()
    for then, result in results:
        then(result)
    assert controller.offers.shown is None
    assert ("comma key" in controller.session.messages.last) == (meanwhile == "looks elsewhere")


def test_one_rejection_is_offered_for_its_like(controller):
    run_together(controller)
    labeling = controller.session.labeling
    notes = labeling.ids_in("i")
    controller.session.select(notes[:1])
    controller.labels.reject()
    controller.labels.accept_suggestion()
    assert len(notes) / 2 < len(labeling.rejected_ids()) and set(labeling.rejected_ids()) <= set(notes)


def test_the_pieces_of_a_cut_stay_in_the_gallery_with_a_gap_between_them(controller):
    run_together(controller)
    controller.clusters.show(["cd"])
    before = controller.gallery.ids
    cut(controller, before[2])
    pieces = controller.session.project.segments(controller.session.selection)
    assert list(controller.gallery.ids) == [*before[:2], *pieces.index, *before[3:]]
    assert 0.01 < pieces["onset_s"].iloc[1] - pieces["offset_s"].iloc[0] < 0.06
    assert list(controller.session.labeling.names_of(pieces.index)) == ["", ""]


def test_a_whole_cluster_is_cut_and_joined_in_one_step_each(controller):
    wholes = run_together(controller)
    labeling, project = controller.session.labeling, controller.session.project
    controller.clusters.show(["cd"])
    controller.segments.split()
    pieces = project.segments(controller.gallery.ids).assign(label=labeling.names_of(controller.gallery.ids))
    assert pieces["label"].tolist() == ["cd", "1"] * len(wholes) and labeling.history.done == 1
    lengths = (pieces["offset_s"] - pieces["onset_s"]).groupby(pieces["label"]).median()
    assert lengths[["cd", "1"]].tolist() == pytest.approx([0.085, 0.06], abs=0.015)
    for selected in (["cd"], ["cd", "1"]):
        controller.clusters.show(selected)
        controller.segments.join()
        assert list(labeling.ids_in("cd")) == list(wholes) and labeling.history.done == 2
        labeling.undo()


def test_a_cluster_that_is_two_others_says_so_and_its_pieces_join_them(window, user, qtbot):
    controller, wholes = window.controller, run_together(window.controller, 12)
    labeling = controller.session.labeling
    before = len(labeling.ids_in("d"))
    controller.clusters.show(["cd"])
    qtbot.waitUntil(lambda: "c then d" in window.gallery.status.text(), timeout=30_000)
    model = window.clusters.model
    assert "cd = c+d" in [model.index(row, 1).data() for row in range(model.rowCount())]
    user.press("/")
    assert len(labeling.ids_in("d")) == before + len(wholes)


def test_the_guide_takes_a_cut_as_an_answer_and_guesses_the_others(controller, qtbot):
    wholes, session = run_together(controller), controller.session
    controller.review.guide()
    mode, labeling = controller.review.mode, session.labeling
    cut(controller, wholes[0])
    for name in "cd":
        assert "this piece" in mode.status and mode.guess and controller.offers.shown is None
        finish_search(controller, qtbot)
        controller.labels.assign(name)
    proposed = session.current
    assert "3 answers" in mode.status and "its edges" in mode.status
    assert not labeling.has(proposed) and proposed in controller.page.ids()
    controller.spectrogram.draw()
    controller.labels.accept_suggestion()
    assert labeling.has(proposed) and session.current != proposed
    controller.review.guide()
    assert "From 4 answers the guide" in session.messages.last
    assert labeling.has(wholes).mean() < 0.2


def test_the_guide_can_guess_that_a_sound_is_no_vocalization(controller):
    run_together(controller)
    session, labeling = controller.session, controller.session.labeling
    notes = labeling.ids_in("i")
    labeling.reject(notes[:5])
    controller.review.guide()
    controller.review.mode.visit(int(notes[6]))
    assert "not a vocalization" in controller.review.mode.status
    controller.labels.accept_suggestion()
    assert labeling.are_rejected(notes[6]) and session.current != notes[6]


def test_the_guide_asks_about_a_sound_that_has_no_segment(controller, qtbot):
    run_together(controller)
    session, project = controller.session, controller.session.project
    kept = np.setdiff1d(session.labeling.ids(), session.labeling.ids_in("e")[8:])
    with project.building("fewer", "automated", kept) as labeling:
        labeling.guess(kept, session.labeling.names_of(kept), 1)
    session.use(labeling := project.labeling("fewer"))
    controller.review.guide()
    finish_search(controller, qtbot)
    for _ in range(20):
        if labeling.has(proposed := session.current):
            controller.labels.accept_suggestion()
    assert "Is this one?" in controller.review.mode.status and proposed in controller.page.ids()
    controller.labels.assign("e")
    assert proposed in labeling.ids_in("e") and session.current != proposed
