"""The bouts view in a real window."""

import numpy as np
import pytest
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest

import napari_vocalclust as vc

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def view(window, user):
    user.press("Ctrl+B")
    return window.bouts


@pytest.fixture
def session(window):
    return window.controller.session


@pytest.fixture
def in_sight(window, view):
    """Each painted segment's id and rectangle."""

    def look():
        QTest.qWait(20)
        ids = window.controller.bouts.song.bouts.ids
        return [(int(ids[place]), bar) for place, bar in view.rows.bars_in(view.rows.viewport().rect())]

    return look


def search(view, text):
    view.field.setFocus()
    view.field.selectAll()
    QTest.keyClicks(view.field, text)
    QTest.keyClick(view.field, Qt.Key.Key_Return)


def painted_color(view, bar):
    return view.rows.viewport().grab().toImage().pixelColor(bar.center().x(), bar.top() + 1).name()


@pytest.mark.pyside
def test_a_click_selects_and_goes_there_and_edits_show(window, view, session, user, in_sight):
    labeling = session.labeling
    id, bar = next((id, bar) for id, bar in in_sight()[::-1] if 0 < bar.left() < 200)
    QTest.mouseClick(view.rows.viewport(), LEFT, pos=bar.center())
    assert list(session.selection) == [id]
    assert id in window.controller.page.ids()
    assert id in window.gallery.grid.ids

    window.controller.bouts.align_on(None)
    user.press("N")
    session.select([id])
    bar = dict(in_sight())[id]
    session.select([])
    assert painted_color(view, bar) == labeling.clusters[int(labeling.clusters_of(id))].color
    labeling.reject([id])
    assert id not in dict(in_sight())


def test_rows_are_aligned_and_follow_the_selection(window, view, session, user, in_sight):
    labeling = session.labeling
    view.alignment.activated.emit(view.alignment.findText("Align on 3"))
    threes = labeling.ids_in("3")
    assert view.summary.text().startswith(f"{len(threes)} rows")
    first = next(bar for id, bar in in_sight() if id == threes[0])
    column = [id for id, bar in in_sight() if bar.left() == first.left() and id in threes]
    assert column == list(threes[: len(column)])

    user.drag(view.rows.viewport(), [(first.center().x(), first.top()), (first.center().x() + 1, first.top() + 45)])
    assert list(session.selection) == column[:3]
    assert threes[-1] not in dict(in_sight())
    session.select(threes[-1:])
    assert threes[-1] in dict(in_sight())


def test_a_click_in_a_gap_turns_the_page(window, view, session, in_sight):
    window.controller.bouts.align_on(None)
    id, bar = next((id, bar) for id, bar in in_sight() if session.project.all_segments.recording[id] == 2)
    QTest.mouseClick(view.rows.viewport(), LEFT, pos=QPoint(0, bar.center().y()))
    assert (len(session.selection), id in window.controller.page.ids()) == (0, True)


def test_a_search_counts_selects_and_outlasts_new_names(window, view, session, user, qtbot):
    labeling = session.labeling
    found = vc.bouts(labeling)
    pair = list(found.labels[10:12])
    instances = found.find(pair)
    search(view, " ".join(pair))
    assert list(session.selection) == sorted(window.gallery.grid.ids) == list(np.unique(instances))
    assert view.summary.text().startswith(f"{len(instances)} instances")

    user.press("Shift+F2")
    qtbot.waitUntil(lambda: view.field.text() == " ".join(labeling.names_of(instances[0])) != " ".join(pair))
    assert [row.cluster.name for row in window.clusters.model.rows][:3] == ["a", "b", "c"]
    user.press("Ctrl+Z")
    assert list(vc.bouts(labeling).labels) == list(found.labels)

    search(view, "nobody")
    assert session.messages.last.startswith("No cluster is called 'nobody'")
    QTest.keyClick(view.field, Qt.Key.Key_Escape)
    assert "instance" not in view.summary.text()


def test_a_count_leads_to_its_instances(view, session):
    counts = vc.repertoire(session.labeling).transitions()
    first, second = counts.stack().idxmax()
    view.tabs.setCurrentWidget(view.table)
    index = view.table.counts.index(*map(view.table.counts.names.index, (first, second)))
    assert index.data() == str(counts.loc[first, second])
    QTest.mouseClick(view.table.viewport(), LEFT, pos=view.table.visualRect(index).center())
    assert view.rows.isVisible()
    assert view.summary.text().startswith(f"{counts.loc[first, second]} instances")
    assert set(session.labeling.names_of(session.selection)) == {first, second}


def test_it_shows_the_guides_guesses(window, view, session, user, in_sight):
    truth = session.labeling.labels()
    session.use(session.project.new_labeling("me"))
    user.press("G")
    for _ in range(7):
        user.press(f"Shift+{'ABCDEFGH'[int(truth[session.current]) - 1]}")
    labeling, bars = session.labeling, {id: bar for id, bar in in_sight() if 0 < bar.left() < 200}
    ids = np.setdiff1d(list(bars), session.selection)
    id = ids[(session.shown_clusters(ids) != labeling.clusters_of(ids)).argmax()]
    assert list(labeling.names_of([id])) == [""]
    assert painted_color(view, bars[id]) == labeling.clusters[session.guesses[id]].color


def test_it_closes_and_reopens_and_fits_a_small_screen(window, view, session, user):
    assert window.main.minimumSizeHint().width() <= 1280
    user.press("L")
    assert not view.isVisible()
    user.press("Ctrl+B")
    assert view.geometry() == window.main.centralWidget().rect()
    assert view.isVisible()
    session.close()
    assert not view.isVisible()
