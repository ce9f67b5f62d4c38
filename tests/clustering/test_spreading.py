"""Proofreading aids, the classifiers and the spreading, on groups whose labels are known."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from napari_vocalclust import VocalclustError
from napari_vocalclust.clustering import proofreading
from napari_vocalclust.clustering.classify import METHODS, classify, fit_classifier
from napari_vocalclust.clustering.spreading import LabelSpreading

CENTRES = np.random.default_rng(0).normal(0, 3, (6, 20))


def groups(sizes, seed=0):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    return (CENTRES[labels] + np.random.default_rng(seed).normal(size=(len(labels), 20))).astype("f4"), labels


def test_a_misplaced_segment_is_an_outlier_and_its_own_cluster_is_suggested():
    vectors, labels = groups([40, 40, 1, 5])
    labels[45], labels[81:] = 0, -1
    scores = proofreading.outlier_scores(vectors, labels)
    assert scores[45] == pytest.approx(np.sort(cdist(vectors[45:46], vectors[:40])[0])[:5].mean(), rel=1e-4)
    assert np.flatnonzero(proofreading.find_outliers(scores, labels)).tolist() == [45]


def test_the_halves_of_a_split_type_are_the_most_similar_pair():
    vectors, labels = groups([60, 40, 1, 1])
    labels[:60][vectors[:60, 0] > CENTRES[0, 0]] = 7
    pairs, apart = proofreading.similar_pairs(vectors, labels)
    assert (pairs[0].tolist(), len(pairs)) == ([0, 7], 10)
    assert (np.diff(apart) >= 0).all()
    assert len(proofreading.similar_pairs(vectors, np.full(len(labels), -1))[0]) == 0


def test_exemplars_are_distinct_typical_members():
    vectors, labels = groups([40, 2, 1])
    labels[42] = 0
    chosen = proofreading.exemplars(vectors, labels, 4)
    assert {label: len(set(rows)) for label, rows in chosen.items()} == {0: 4, 1: 2}
    assert chosen[0].max() < 40


@pytest.mark.parametrize("method", METHODS)
def test_a_classifier_names_known_types_and_flags_a_withheld_one(method, tmp_path):
    features, labels = groups([50, 50, 8])
    np.savez(tmp_path / "fitted", allow_pickle=False, **fit_classifier(features, labels * 10 - 1, method))
    fitted = dict(np.load(tmp_path / "fitted.npz"))
    features, labels = groups([50, 50, 50, 50], seed=1)
    guesses, known = classify(fitted, features), labels < 3
    assert np.array_equal(guesses.label[known], labels[known] * 10 - 1)
    assert guesses.unfamiliar[known].mean() < 0.05
    assert guesses.unfamiliar[~known].all()
    assert np.median(guesses.confidence[known]) > 0.9
    assert len(classify(fitted, features[:0]).label) == 0


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("sizes", [[1], [1, 1], [3, 1]])
def test_a_classifier_learns_from_very_few(sizes, method):
    features, labels = groups(sizes)
    guesses = classify(fit_classifier(features, labels, method), features)
    assert guesses.label[0] == 0
    assert np.isfinite(guesses.confidence).all()
    assert not guesses.unfamiliar.any()
    with pytest.raises(VocalclustError, match="no labelled"):
        fit_classifier(features[:0], labels[:0], method)


def test_a_rare_type_beside_common_ones_is_asked_about_early():
    features, labels = groups([3000, 2000, 500, 100, 6])
    spreading, answers = LabelSpreading(features), np.full(len(labels), -1)
    for _ in range(8):
        asked = np.where(answers < 0, spreading.spread(answers).worth, -np.inf).argmax()
        answers[asked] = labels[asked]
    assert np.array_equal(spreading.spread(answers).guess[answers < 0], labels[answers < 0])


def test_a_slip_on_a_clusters_only_answer_is_checked_and_flagged():
    features, labels = groups([200] * 4)
    spreading, answers, slip = LabelSpreading(features), np.full(len(labels), -1), None
    for _ in range(10):
        asked = np.where(answers < 0, spreading.spread(answers).worth, -np.inf).argmax()
        if slip is None and answers.max() >= 0:
            slip, answers[asked] = asked, answers.max()
        else:
            answers[asked] = labels[asked]
    guesses = spreading.spread(answers)
    assert guesses.slips.tolist() == [slip]
    assert guesses.guess[slip] == labels[slip]
    assert np.array_equal(guesses.guess[answers < 0], labels[answers < 0])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("distinct", "copies"), [(1, 1), (2, 1), (5, 1), (1, 50), (3, 40), (2, 500)])
def test_the_spreading_copes_with_few_or_identical_segments(distinct, copies):
    features = CENTRES[:distinct].astype("f4").repeat(copies, axis=0)
    answers = np.append(4, np.full(len(features) - 1, -1))
    guesses = LabelSpreading(features).spread(answers)
    assert (guesses.guess[1:] == 4).all()
    assert np.isfinite(guesses.worth).all()
    assert ((guesses.confidence >= 0) & (guesses.confidence <= 1)).all()


@pytest.mark.parametrize("sorted_by", [0, 1])
def test_the_answers_teach_whether_the_type_or_the_caller_matters(sorted_by):
    """Each of four callers makes each of four types. Three of every class's four islands get an answer."""
    random = np.random.default_rng(0)
    factors = np.repeat(np.indices((4, 4)).reshape(2, -1), 20, axis=1)
    points = np.hstack([np.eye(4)[factors[0]], np.eye(4)[factors[1]]]) + random.normal(0, 0.05, (320, 8))
    unasked, truth = factors[0] == factors[1], factors[sorted_by]
    answers = np.where(~unasked & (np.arange(320) % 20 == 0), truth, -1)
    assert np.mean(LabelSpreading(points).spread(answers).guess[unasked] == truth[unasked]) > 0.9
