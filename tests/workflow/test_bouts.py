"""Bouts, strings of labels, and names in song order."""

import numpy as np
import pytest
from scipy import stats

import napari_vocalclust as vc
from napari_vocalclust.audio.segments import Segments
from napari_vocalclust.workflow.bouts import read_labels, transition_entropy, write_labels

GAP_S = 0.01


@pytest.fixture
def sung(project):
    """A labeling with these bouts of labels, made last first so that its ids are not in time order."""

    def make(*bouts):
        labeling, step = project.new_labeling("me"), project.recordings[0].rate // 500
        places = [(20 * number + n, name) for number, bout in enumerate(bouts) for n, name in enumerate(bout)]
        start = step * (np.array([place for place, _ in places], int) + np.arange(len(places)))[::-1]
        ids = labeling.replace_segments(labeling.ids(), Segments(project.recordings, 0 * start, start, start + step))
        labeling.assign(ids, [name for _, name in places][::-1])
        return labeling

    return make


def test_transitions_stay_within_bouts(sung):
    labeling = sung("abacab", ["c", "", "c"], "b")
    found = vc.bouts(labeling, GAP_S)
    assert list(found.numbers) == [0] * 6 + [1] * 3 + [2]
    assert found.transitions().counts.toarray().tolist() == [[0, 2, 1], [1, 0, 0], [1, 0, 0]]
    assert transition_entropy(found.transitions()) == pytest.approx(3 / 5 * stats.entropy([2, 1], base=2))
    assert np.isnan(transition_entropy(vc.bouts(labeling, 0).transitions()))
    labeling.reject(found.ids[1])
    assert "".join(vc.bouts(labeling, GAP_S).labels) == "aacabccb"
    with pytest.raises(vc.VocalclustError, match="bout gap"):
        vc.bouts(labeling, -1)


def test_a_recording_ends_a_bout(project):
    found = vc.bouts(project.labeling(), 60)
    assert list(found.numbers) == list(project.all_segments.recording[found.ids])
    assert set(project.all_segments.recording[vc.bouts(project.labeling(), recordings={1, 3}).ids]) == {1, 3}
    none = vc.bouts(project.labeling(), recordings=[])
    assert (none.find([None, None]).shape, none.song_order()) == ((0, 2), [])


def test_finding_labels(sung):
    found = vc.bouts(sung("abca", "caaa", ["a", "", "c"]), GAP_S)
    assert found.find("c a").tolist() == found.ids[[[2, 3], [4, 5]]].tolist() == found.find("ca").tolist()
    assert [len(found.find(text)) for text in ("a c", "a a", "a ? c", "?", "a" * 20)] == [0, 2, 2, 11, 0]
    for text, message in (("a x", "No cluster is called 'x'"), (" ", "Give the labels")):
        with pytest.raises(vc.VocalclustError, match=message):
            found.find(text)


def test_names_may_be_any_text():
    names = ["a", "b", "a b", "long call", "(", 'it"s', "1", "2"]
    assert read_labels(' long call ( a b "a" b it"s ?', names) == ["long call", "(", "a b", "a", "b", 'it"s', None]
    for labels in (["a", "b"], ["a b", None], ["long call", 'it"s']):
        assert read_labels(write_labels(labels, names), names) == labels
    with pytest.raises(vc.VocalclustError):
        read_labels("12", names)


def test_song_order_has_openers_then_the_motif_then_calls(sung):
    labeling = sung(*["77352352"] * 4, *["8352"] * 2, *["735146"] * 3, *["99"] * 12, "73052")
    before = labeling.labels()
    assert "".join(vc.name_in_song_order(labeling, GAP_S)) == "8735214690"
    assert "".join(vc.bouts(labeling, GAP_S).labels[:8]) == "bbcdecde"
    assert labeling.undo() == "Name in song order"
    assert labeling.labels().equals(before)


def test_letters_swap_and_words_stay(sung):
    labeling = sung(["intro", "b", "a", "4"])
    labeling.tag_uncertain(first := labeling.ids_in("intro"), ["a"])
    assert vc.name_in_song_order(labeling, GAP_S) == {"b": "a", "a": "b", "4": "c"}
    assert list(vc.bouts(labeling, GAP_S).labels) == ["intro", "a", "b", "c"]
    assert labeling.tags_of(first)[0].count("b") == 1


def test_more_clusters_than_letters(sung):
    labeling = sung([str(number) for number in range(30, 0, -1)])
    vc.name_in_song_order(labeling, GAP_S)
    assert list(vc.bouts(labeling, GAP_S).labels[24:]) == ["y", "z", "aa", "ab", "ac", "ad"]
    steps = labeling.history.done
    assert all(old == new for old, new in vc.name_in_song_order(labeling, GAP_S).items())
    assert labeling.history.done == steps


def test_nothing_to_name(project):
    assert vc.name_in_song_order(project.new_labeling("blank")) == {}
