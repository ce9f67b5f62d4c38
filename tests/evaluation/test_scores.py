"""Each statistic against scikit-learn, SciPy or brute force."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from napari_vocalclust.evaluation.agreement import Contingency
from napari_vocalclust.workflow.consensus import vote
from napari_vocalclust.workflow.study import stars, summarise


@pytest.mark.parametrize("seed", range(40))
def test_weighted_scores_match_scikit_learn_and_scipy(seed):
    random = np.random.default_rng(seed)
    size = random.integers(1, 30)
    a, b = (random.integers(0, random.integers(1, 9), size) for _ in range(2))
    weights = random.integers(1, 1 + seed % 4 + 1, size)
    table = Contingency.of(a, b, weights)
    a, b = a.repeat(weights), b.repeat(weights)
    assert table.ari() == pytest.approx(adjusted_rand_score(a, b))
    assert table.nmi() == pytest.approx(normalized_mutual_info_score(a, b))
    counts = contingency_matrix(a, b)
    assert table.matched() == counts[linear_sum_assignment(counts, maximize=True)].sum()
    confusion = table.confusion(100)
    assert np.trace(confusion) == table.matched()
    assert (confusion.sort_index().sort_index(axis=1).to_numpy() == counts).all()


def test_counts_of_many_hours_do_not_overflow():
    table = Contingency.of([0, 0, 1, 1], [0, 1, 0, 1], np.array([3, 1, 1, 3]) * 10**12)
    assert table.ari() == pytest.approx(0.25)


def test_a_label_for_every_row_needs_no_square_matrix():
    table = Contingency.of(np.arange(30_000), np.arange(30_000)[::-1])
    assert (table.ari(), table.nmi(), table.matched()) == (1, 1, 30_000)
    assert table.confusion(5).shape == (5, 5)


def votes(*labelings):
    return vote([np.array([label.strip() for label in text], object) for text in labelings])


@pytest.mark.parametrize("order", list(permutations(["aaabbbcc", "xxxyyyyz", "11222233"])))
def test_the_majority_does_not_depend_on_names_or_order(order):
    result = votes(*order)
    assert adjusted_rand_score(result.label, list("aaabbbcc")) == 1
    assert set(result.label) == set(order[0])
    assert result.support * 3 == pytest.approx([3, 3, 2, 3, 3, 3, 2, 3])


def test_a_split_that_most_make_gets_a_name_of_its_own():
    assert list(votes("aaaaabb", "xxxbbzz", "1112233").label) == ["a", "a", "a", "b′", "b′", "b", "b"]


def test_unassigned_is_never_matched_to_a_cluster():
    assert list(votes("aabb", "xx  ").support) == [1, 1, 0.5, 0.5]


def test_groups_are_tested_against_the_experts():
    scores = [0.9, 0.8, 0.85, 0.7, 0.75, 0.6, 0.5]
    pairs = pd.DataFrame({"kind": ["manual"] * 4 + ["automated"] * 3, "ari": scores, "nmi": scores[::-1]})
    table = summarise(pairs, "kind")
    assert table.loc["automated", "ari_u"] == sum(x > y for x in scores[4:] for y in scores[:4])
    assert table.loc["automated", "ari_p"] == pytest.approx(4 / 35)  # of 35 rankings, 2 are as extreme each way
    assert table.loc["automated", "nmi_p"] == stats.mannwhitneyu(pairs["nmi"][4:], pairs["nmi"][:4]).pvalue
    assert table.loc["manual", ["pairs", "ari", "ari_sd"]].tolist() == pytest.approx(
        [4, np.mean(scores[:4]), stats.tstd(scores[:4])]
    )
    assert [stars(p) for p in (table.loc["manual", "ari_p"], 0.05, 0.04, 0.009, 1e-4)] == ["", "n.s.", "*", "**", "***"]
