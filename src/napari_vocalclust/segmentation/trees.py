"""Gradient-boosted trees that are fitted by scikit-learn, and stored and run as plain arrays."""

import numpy as np

from napari_vocalclust.arrays import Array, Fitted

TREES = 100
DEPTH = 5
LEARNING_RATE = 0.1


def fit_trees(rows: Array, answers: Array) -> Fitted:
    """Each array is indexed by tree and node. A leaf is its own two children."""
    from sklearn.ensemble import GradientBoostingClassifier

    model = GradientBoostingClassifier(
        n_estimators=TREES,
        learning_rate=LEARNING_RATE,
        max_depth=DEPTH,
        max_features=0.15,
        subsample=0.5,
        min_samples_leaf=min(20, len(rows) // 20 + 1),
        init="zero",
        random_state=0,
    ).fit(rows, answers)
    shape = (TREES, 2 ** (DEPTH + 1))
    column, children = np.zeros(shape, np.int16), np.zeros((*shape, 2), np.int16)
    split, value = np.zeros(shape), np.zeros(shape)
    for index, tree in enumerate(estimator.tree_ for estimator in model.estimators_[:, 0]):
        nodes = np.arange(tree.node_count)
        both = np.c_[tree.children_left, tree.children_right]
        children[index, nodes] = np.where(both < 0, nodes[:, None], both)
        column[index, nodes], split[index, nodes] = tree.feature.clip(min=0), tree.threshold
        value[index, nodes] = LEARNING_RATE * tree.value.ravel()
    return {"column": column, "split": split, "children": children, "value": value}


def probability(trees: Fitted, rows: Array) -> Array:
    cells, firsts = rows.ravel(), np.arange(len(rows)) * rows.shape[1]
    log_odds = np.zeros(len(rows))
    for column, split, children, value in zip(
        *(trees[k] for k in ("column", "split", "children", "value")), strict=True
    ):
        column, children, node = column.astype(np.intp), children.ravel().astype(np.intp), np.zeros(len(rows), np.intp)
        for _ in range(DEPTH):
            node = children[2 * node + (cells[firsts + column[node]] > split[node])]
        log_odds += value[node]
    return (1 + np.tanh(log_odds / 2)) / 2
