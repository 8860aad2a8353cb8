"""`BisectingKMeans`: its splits, its tree and its predictions."""

import numpy as np
import pytest
import sklearn.cluster
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import errors, lloyd, nearest
from scipy.cluster.hierarchy import to_tree
from scipy.sparse import csr_array
from strategies import blobs, matrices

from covey import BisectingKMeans
from covey.hierarchy.halves import Halves


def extremes(X, count, random_state):
    """A start that does not depend on the order or the copies of the rows."""
    X = X.toarray() if hasattr(X, "toarray") else X
    return X[[X[:, 0].argmin(), X[:, 0].argmax()]]


def sse(rows, weights):
    return (weights * ((rows - np.average(rows, axis=0, weights=weights)) ** 2).sum(axis=1)).sum()


@pytest.mark.parametrize("strategy", ["biggest_inertia", "largest_cluster"])
@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_equals_scikit_learn_from_the_same_starts(strategy, form):
    rows, arguments = blobs(1500, 3, 6), {"init": extremes, "tol": 0, "bisecting_strategy": strategy}
    ours = BisectingKMeans(7, **arguments).fit(form(rows))
    theirs = sklearn.cluster.BisectingKMeans(7, **arguments).fit(rows)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_)
    assert_array_equal(ours.predict(form(rows * 1.1)), theirs.predict(rows * 1.1))


@pytest.mark.kernels
def test_rough_passes_are_lloyds_steps():
    rows = blobs(5000, 5, 2) * 1e9 + 1e12
    centres, passes = Halves(rows, np.ones(5000), rows.mean(axis=0), 1e18).settle(rows[:2], 0, 3)
    assert passes == 3
    assert_allclose(centres, lloyd(rows, rows[:2], 3)[-1].centres, atol=1e6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@settings(max_examples=40)
@given(matrices(2), st.integers(1, 12), st.integers(2, 5), st.sampled_from([1, 300]))
def test_heights_are_each_nodes_sse(rows, k, branching, max_iter):
    k, weights = min(k, len(rows)), np.arange(1, len(rows) + 1) % 3
    model = BisectingKMeans(k, branching=branching, max_iter=max_iter, random_state=0).fit(rows, sample_weight=weights)
    labels, tree = model.labels_, model.tree_
    assert len(set(labels[weights > 0])) == min(k, len(np.unique(rows[weights > 0], axis=0)))
    assert tree.n_leaves == len(model.cluster_centers_) == k
    assert_array_equal(model.predict(rows), labels)
    assert_array_equal(tree.sizes[:k], np.bincount(labels, weights, k))
    assert model.inertia_ == pytest.approx(weights @ errors(rows, model.cluster_centers_, labels))
    for node in to_tree(tree.linkage, rd=True)[1][-1 if branching > 2 else k :] if k > 1 else []:
        if weights[under := np.isin(labels, node.pre_order())].any():
            assert node.dist == pytest.approx(sse(rows[under], weights[under]))


def test_a_split_has_as_many_children_as_branches():
    model = BisectingKMeans(6, branching=3, random_state=0).fit(blobs(300, 2, 6))
    assert sorted(np.unique(model.tree_.linkage[:, 2], return_counts=True)[1]) == [1, 2, 2]


def test_refining_keeps_the_tree_and_lowers_sse():
    rows = blobs(2000, 4, 12)
    plain, refined = (BisectingKMeans(12, refine=refine, random_state=0).fit(rows) for refine in (False, True))
    assert refined.inertia_ < plain.inertia_
    assert_array_equal(refined.tree_.linkage, plain.tree_.linkage)
    assert_array_equal(refined.labels_, nearest(rows, refined.cluster_centers_))
    assert_array_equal(refined.predict(rows), refined.labels_)


def test_descent_settles_ties_and_names_bad_values():
    model = BisectingKMeans(2, random_state=0).fit([[0], [2], [10], [12]])
    assert model.predict([[1], [6], [11]]).tolist() == [model.labels_[0], 0, model.labels_[3]]
    with pytest.raises(ValueError, match="NaN at row 1"):
        model.predict([[1], [np.nan]])


def test_unvisited_branch():
    model = BisectingKMeans(3, random_state=0).fit([[0], [1], [10], [11], [50], [51]])
    assert model.predict([[900]]) == model.labels_[4] == model.labels_[5]


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_units_change_nothing(scale):
    rows = np.r_[blobs(1000, 2, 4), [[1e9, 0]]]
    plain, scaled = (BisectingKMeans(5, random_state=0).fit(rows * factor) for factor in (1, scale))
    assert_array_equal(scaled.predict(rows * scale), plain.labels_)
    assert_allclose(scaled.tree_.linkage[:, 2], plain.tree_.linkage[:, 2] * scale**2)
