"""Agreement between tables of segments: by segments, by bins, and with tags."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.evaluation.agreement import NO_SEGMENT, agreement
from napari_vocalclust.evaluation.timeline import counterparts, pair_segments
from napari_vocalclust.settings import CompareSettings


def table(rows, tags=""):
    return pd.DataFrame(rows, columns=["recording", "onset_s", "offset_s", "label"]).assign(tags=tags)


def sung(labels, tags=None):
    """One segment a second; a space is unassigned, and `tags` are by place."""
    rows = [(0, second, second + 0.1, label.strip()) for second, label in enumerate(labels)]
    return table(rows, [(tags or {}).get(place, "") for place in range(len(rows))])


def compare(a, b, **options):
    return agreement(a, b, CompareSettings(**options))


def test_unassigned_segments_are_one_cluster_or_are_left_out():
    a, b = "aaabb  c", "xxyyyzz "
    result = compare(sung(a), sung(b).iloc[::-1])
    assert (result.by, result.count, result.coverage) == ("segments", 8, (6 / 8, 7 / 8))
    assert result.scores.ari == pytest.approx(adjusted_rand_score(list(a), list(b)))
    assert [ids.tolist() for ids in result.ids_in_cell("", "z")] == [[5, 6], [5, 6]]
    ignoring = compare(sung(a), sung(b), unassigned="ignore")
    assert ignoring.scores.nmi == pytest.approx(normalized_mutual_info_score(list(a[:5]), list(b[:5])))
    with pytest.raises(VocalclustError, match="Nothing is left"):
        compare(sung("a "), sung(" a"), unassigned="ignore")


def test_rounding_to_a_millisecond_is_not_another_boundary():
    a = sung("abab")
    assert compare(a, a.assign(onset_s=a["onset_s"] + 0.0005)).by == "segments"
    assert compare(a, a.assign(onset_s=a["onset_s"] + 0.002)).by == "bins"
    assert compare(a, a[:3]).by == "bins"
    assert compare(a, a[:3], by="segments").scores.ari == 1


def test_the_confusion_matrix_counts_segments_and_those_that_one_side_lacks():
    a = table([(0, 0, 1, "ab"), (0, 2, 3, "a"), (0, 4, 5, "a"), (0, 6, 7, "noise")])
    b = table([(0, 0, 0.3, "x"), (0, 0.7, 1, "y"), (0, 2.1, 3, "x"), (0, 4, 5, "x"), (0, 8, 9, "z")])
    result = compare(a, b)
    counts = result.confusion(9)
    assert counts.index[-1] == counts.columns[-1] == NO_SEGMENT
    cells = {("a", "x"): 2, ("ab", "x"): 1, ("ab", "y"): 1, ("noise", NO_SEGMENT): 1, (NO_SEGMENT, "z"): 1}
    assert counts.stack().loc[lambda count: count > 0].to_dict() == cells
    assert [ids.tolist() for ids in result.ids_in_cell(NO_SEGMENT, "z")] == [[], [4]]
    assert compare(a[3:], b[4:]).confusion(9).to_numpy().tolist() == [[0, 1], [1, 0]]
    assert NO_SEGMENT not in compare(a, a).confusion(9)


def test_motifs_against_syllables():
    motifs = table([(0, 0, 1, "M"), (0, 2, 3, "M"), (0, 5, 5.2, "call")])
    syllables = [(0, at + on, at + off, name) for at in (0, 2) for on, off, name in ((0, 0.5, "a"), (0.7, 1, "b"))]
    result = compare(motifs, table([*syllables, (0, 5, 5.2, "c")]), bin_ms=100)
    # Of 22 marked bins, M and a share 10, and call and c share 2. Six are b, and four lie between syllables.
    assert (result.by, result.count) == ("bins", 22)
    assert result.scores.reassign == pytest.approx(10 / 22)
    assert result.scores.ari == pytest.approx(
        18 / 22 * adjusted_rand_score([0] * 16 + [1] * 2, [0] * 10 + [1] * 6 + [2] * 2)
    )
    assert result.segment_f1 == pytest.approx(2 * 1 / (3 + 5))


def random_table(random):
    onsets = random.uniform(0, 1, 12)
    columns = random.integers(0, 2, 12), onsets, onsets + random.uniform(0, 0.3, 12), random.choice(list("abc"), 12)
    return table(zip(*columns, strict=True))


def painted(segments):
    bins, centres = np.full((2, 140), "-"), (np.arange(140) + 0.5) / 100
    for row in segments.sort_values("onset_s").itertuples():
        bins[row.recording, (centres >= row.onset_s) & (centres < row.offset_s)] = row.label
    return bins.ravel()


@pytest.mark.parametrize("seed", range(15))
def test_bins_and_hits_match_brute_force(seed):
    random = np.random.default_rng(seed)
    a, b = random_table(random), random_table(random)
    result = compare(a, b, bin_ms=10, tolerance_ms=150)
    ours, theirs = painted(a), painted(b)
    both, marked = (ours != "-") & (theirs != "-"), ((ours != "-") | (theirs != "-")).sum()
    kept = max(
        sum(((ours == x) & (theirs == y)).sum() for x, y in zip("abc", order, strict=True))
        for order in permutations("abc")
    )
    assert result.scores.reassign == pytest.approx(1 - kept / marked)
    assert result.scores.ari == pytest.approx(adjusted_rand_score(ours[both], theirs[both]) * both.sum() / marked)
    assert result.scores.nmi == pytest.approx(
        normalized_mutual_info_score(ours[both], theirs[both]) * both.sum() / marked
    )
    edges = ["recording", "onset_s", "offset_s"]
    near = (abs(a[edges].to_numpy()[:, None] - b[edges].to_numpy()) <= 0.15).all(axis=2)
    assert result.segment_f1 == pytest.approx(near[linear_sum_assignment(near, maximize=True)].sum() / 12)


def test_silence_earns_nothing_and_costs_nothing():
    a, b = sung("aabb"), sung("xyxy").eval("offset_s = offset_s + 0.05")
    year = 365 * 86_400
    spread_out = [
        side.assign(onset_s=side["onset_s"] * (year + 1), offset_s=side["offset_s"] + side["onset_s"] * year)
        for side in (a, b)
    ]
    assert compare(*spread_out).scores == compare(a, b).scores
    apart = compare(table([(0, 0, 1, "a")]), table([(0, 2, 3, "a")], "truncated_end")).scores
    assert (apart.ari, apart.nmi, apart.reassign) == (0, 0, 1)


def test_a_stretch_marked_twice_pairs_in_order():
    twice = table([(0, 0, 1, "a"), (0, 0, 1, "b"), (1, 0, 1, "a")])
    assert [rows.tolist() for rows in pair_segments(twice, twice, 0.001)] == [[0, 1, 2], [0, 1, 2]]


def test_a_counterpart_covers_most_of_a_segment():
    ours = table([(0, 0, 1, ""), (0, 2, 3, ""), (1, 0, 1, "")])
    assert counterparts(ours, table([(0, 0, 0.3, ""), (0, 0.3, 1.1, ""), (0, 2.9, 4, "")])).tolist() == [1, -1, -1]


def each(places, tag):
    return dict.fromkeys(places, tag)


@pytest.mark.parametrize(
    ("a", "tags", "b", "reassign"),
    [
        ("aaaabbb", {3: "uncertain;candidate:b"}, "xxxyyyy", 0),
        ("aaa bbb", {3: "uncertain;candidate:a;candidate:b"}, "xxxyyyy", 0),
        ("aaaabbc", {3: "uncertain;candidate:c"}, "xxxyyyz", 1),
        ("aaaabbb", {3: "uncertain"}, "xxxyyyy", 1),
        ("aaaaabb", each([3, 4], "truncated_end"), "xxxttyy", 0),
        ("aaaaabb", each([2, 3, 4], "truncated_end"), "xxtttyy", 0),
        ("aaabbb", {2: "truncated_end", 5: "truncated_beginning"}, "xxtyyt", 0),
        ("aaabbb", each([2, 5], "truncated_end"), "xxsyyt", 0),
        ("aaabbb", each([2, 5], "truncated_end"), "xxxyyy", 0),
        ("aaaaabb", each([0, 1, 2], "former:p") | each([3, 4], "former:q"), "xxxzzyy", 0),
        ("aaaccbb", each(range(5), "former:a"), "xxxxxyy", 0),
        ("aaaabbb", {3: "truncated_end"}, "xxxyyyy", 1),
        ("aaaaabb", each([3, 4], "loud"), "xxxttyy", 2),
    ],
)
def test_tags_explain_some_disagreements(a, tags, b, reassign):
    for result in (compare(sung(a, tags), sung(b)), compare(sung(b), sung(a, tags))):
        assert result.with_tags.reassign == pytest.approx(reassign / len(a))
        assert result.with_tags.ari == (result.scores.ari if reassign else 1)
        assert result.scores.ari == pytest.approx(adjusted_rand_score(list(a), list(b)))
