"""`Tree` against scipy's functions and against cuts made by hand."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from strategies import blobs, matrices

from covey import Tree

METHODS = ["single", "complete", "average", "weighted", "ward", "centroid", "median"]
linkages = st.builds(hierarchy.linkage, matrices(3, 30).filter(lambda rows: len(rows) > 3), st.sampled_from(METHODS))


def tree_of(values, method="single", weights=None):
    return Tree(hierarchy.linkage(np.reshape(values, (len(values), -1)).astype(float), method), weights)


def renumbered(labels):
    numbers = {-1: -1}
    return [numbers.setdefault(label, len(numbers) - 1) for label in labels]


def after_merges(Z, count):
    labels = np.arange(len(Z) + 1)
    for merge, (left, right) in enumerate(Z[:count, :2]):
        labels[(labels == left) | (labels == right)] = len(Z) + 1 + merge
    return labels


@settings(max_examples=40)
@given(linkages)
def test_cuts_and_order(Z):
    tree, counts = Tree(Z), range(1, len(Z) + 2)
    assert_array_equal(tree.leaf_order, hierarchy.leaves_list(Z))
    assert tree.cut(counts).T.tolist() == [renumbered(after_merges(Z, len(Z) + 1 - k)) for k in counts]
    heights = [0, *Z[:, 2], np.inf]
    assert tree.cut(height=heights).T.tolist() == [renumbered(hierarchy.fcluster(Z, at, "distance")) for at in heights]
    for cut in tree.suggest_cuts():
        assert cut.gap < 1e-12 or tree.cut(height=cut.height).max() + 1 == cut.k


@settings(max_examples=40)
@given(linkages, st.integers(1, 4), st.integers(1, 9))
def test_min_size_beside_k_gives_the_highest_such_cut(Z, k, least):
    weights = np.arange(len(Z) + 1) % 3 + 1
    for count in range(len(Z), -1, -1):
        labels = after_merges(Z, count)
        large = np.bincount(labels, weights) >= least
        if large.sum() == k:
            assert Tree(Z, weights).cut(k, min_size=least).tolist() == renumbered(np.where(large[labels], labels, -1))
            return
    with pytest.raises(ValueError, match="No cut has"):
        Tree(Z, weights).cut(k, min_size=least)


@settings(max_examples=40)
@given(linkages, st.integers(1, 6))
def test_min_size_alone_splits_while_both_sides_are_large(Z, least):
    labels, waiting = np.empty(len(Z) + 1, int), [hierarchy.to_tree(Z)]
    for node in waiting:
        labels[node.pre_order()] = node.id
        if not node.is_leaf() and min(node.left.count, node.right.count) >= least:
            waiting += node.left, node.right
    assert Tree(Z).cut(min_size=least).tolist() == renumbered(labels)


def test_known_cuts():
    assert tree_of([0, 2, 3, 10]).cut(height=[4, 1.5]).T.tolist() == [[0, 0, 0, 1], [0, 1, 1, 2]]
    assert tree_of([0, 2, 3, 10]).cut(height=4, min_size=2).tolist() == [0, 0, 0, -1]
    assert tree_of([[0, 0], [4, 0], [2, 3.5]], "centroid").cut(2).tolist() == [0, 0, 1]
    assert set(tree_of([0, 2, 4, 6]).cut(2)) == {0, 1}
    assert Tree([[0, 1, 5, 2], [2, 3, 1, 2], [4, 5, 9, 4]]).cut(3).tolist() == [0, 1, 2, 2]  # rows out of order


def test_suggestions():
    assert tree_of([0, 1, 10, 11, 21, 22]).suggest_cuts() == [(3, 5, 8), (2, 9.5, 1)]
    assert tree_of([0, 1, 10, 11, 21, 22]).suggest_cuts(max_k=2) == [(2, 9.5, 1)]
    assert tree_of([0, 2, 4, 6]).suggest_cuts() == []


def test_coefficient():
    assert tree_of([0, 2, 3, 10]).agglomerative_coefficient == pytest.approx(1 - (2 + 1 + 1 + 7) / 7 / 4)


@pytest.mark.parametrize(
    ("method", "metric"), [("centroid", "euclidean"), ("average", "cosine"), ("single", "cityblock")]
)
def test_cophenetic_correlation(method, metric):
    rows = blobs(400, 5, 3)
    distances = pdist(rows, metric)
    Z = hierarchy.linkage(distances, method)
    for y, name in (rows, metric), (rows * 1e200, metric), (distances, None), (squareform(distances), "precomputed"):
        assert Tree(Z).cophenetic_correlation(y, name) == pytest.approx(hierarchy.cophenet(Z, distances)[0], 1e-11)
    with pytest.raises(ValueError, match="400 leaves"):
        Tree(Z).cophenetic_correlation(rows[1:])
    with pytest.raises(ValueError, match="precomputed"):
        Tree(Z).cophenetic_correlation(squareform(distances))


def test_newick():
    tree = Tree([[0, 1, 1, 2], [2, 3, 3, 3]])
    assert tree.to_newick() == "(2:3.0,(0:1.0,1:1.0):2.0);"
    assert tree.to_newick(["it's", "a_b", "x:1);\n"]) == "('x:1); ':3.0,('it''s':1.0,'a_b':1.0):2.0);"
    with pytest.raises(ValueError, match="2 names for 3 leaves"):
        tree.to_newick(["a", "b"])


def test_deep_tree():
    tree = tree_of([1] * 1500)
    assert len(set(tree.cut(1500))) == len(set(tree.leaf_order)) == tree.to_newick().count(",") + 1 == 1500
    assert tree.agglomerative_coefficient == 0
    assert np.isnan(tree.cophenetic_correlation(np.ones((1500, 1))))


def test_one_leaf():
    tree = Tree(np.empty((0, 4)))
    assert [*tree.cut(1), *tree.cut(height=0), *tree.cut(min_size=1)] == [0, 0, 0]
    assert (tree.to_newick(), tree.suggest_cuts()) == ("0;", [])


@pytest.mark.parametrize(
    "arguments", [{"k": 0}, {"k": 5}, {"k": 2.0}, {"k": [2, 9]}, {"height": np.nan}, {"k": 2, "height": 1}, {}]
)
def test_bad_cuts(arguments):
    with pytest.raises(ValueError, match=r"\bk\b|height"):
        tree_of([0, 2, 3, 10]).cut(**arguments)


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        ([2, 3, np.nan, 3], "NaN"),
        ([2, 3, -1, 3], "negative"),
        ([2.5, 3, 2, 3], "fraction"),
        ([2, 4, 2, 3], "before it is formed"),
        ([3, 3, 2, 4], "twice"),
        ([2, 3, 2, 7], "number of leaves"),
    ],
)
def test_bad_matrices(row, fault):
    with pytest.raises(ValueError, match=f"Row 1 .*{fault}"):
        Tree([[0, 1, 1, 2], row])


def test_needs_no_scikit_learn():
    subprocess.run(
        [sys.executable, "-c", "import sys, covey; covey.Tree; assert 'sklearn' not in sys.modules"], check=True
    )
