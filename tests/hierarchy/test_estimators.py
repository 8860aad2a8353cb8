"""`AgglomerativeClustering` stands in for scikit-learn's, and predicts as `Diana` does."""

import numpy as np
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist
from sklearn.datasets import make_circles
from sklearn.neighbors import kneighbors_graph
from strategies import blobs

from covey import AgglomerativeClustering, Diana

ROWS = blobs(120, 3, 4)


@pytest.mark.parametrize(
    "arguments",
    [
        {"n_clusters": 5},
        {"n_clusters": None, "distance_threshold": 6},
        {"n_clusters": None, "distance_threshold": 0},
        {"n_clusters": 4, "linkage": "average", "metric": "l1"},
        {"n_clusters": 4, "linkage": "complete", "metric": "seuclidean"},
        {"n_clusters": 4, "linkage": "average", "metric": lambda X: cdist(X, X, "chebyshev")},
        {"n_clusters": 9, "connectivity": kneighbors_graph(ROWS, 6)},
        {
            "n_clusters": None,
            "distance_threshold": 3,
            "linkage": "average",
            "connectivity": lambda X: kneighbors_graph(X, 6),
        },
    ],
)
def test_equals_scikit_learn(arguments):
    ours = AgglomerativeClustering(**arguments).fit(ROWS)
    theirs = sklearn.cluster.AgglomerativeClustering(**arguments, compute_distances=True).fit(ROWS)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_array_equal(np.sort(ours.children_), np.sort(theirs.children_))
    assert_allclose(ours.distances_, theirs.distances_)
    for name in "n_clusters_", "n_leaves_", "n_connected_components_":
        assert getattr(ours, name) == getattr(theirs, name)


@pytest.mark.parametrize("method", ["weighted", "centroid", "median"])
def test_further_linkages(method):
    assert_allclose(AgglomerativeClustering(linkage=method).fit(ROWS).tree_.linkage, linkage(ROWS, method))


def test_a_function_of_two_rows():
    model = AgglomerativeClustering(linkage="average", metric=lambda one, other: abs(one - other).max()).fit(ROWS[:30])
    assert_allclose(model.tree_.linkage, linkage(ROWS[:30], "average", "chebyshev"))


def test_a_metric_of_truth_values():
    model = AgglomerativeClustering(linkage="single", metric="dice").fit([[3, 0, 1], [-1, 0, 2], [0, 5, 1]])
    assert model.distances_.tolist() == [0, 0.5]


def test_a_merge_at_the_threshold_is_not_made():
    model = AgglomerativeClustering(None, linkage="single", distance_threshold=2)
    assert model.fit_predict([[0], [2], [3], [10]]).tolist() == [2, 0, 0, 1]


def test_predicts_rings():
    (rows, _), (new, rings) = (
        make_circles(600, shuffle=False, noise=0.02, factor=0.5, random_state=seed) for seed in (0, 1)
    )
    model = AgglomerativeClustering(linkage="single").fit(rows)
    rows[:] = 0  # the caller's to reuse
    assert_array_equal(model.predict(new), rings)
    assert model.prototypes_.agreement == 1


@pytest.mark.parametrize("model", [AgglomerativeClustering(linkage="single"), Diana()])
def test_square_distances(model):
    distances = cdist([[0], [2], [7]], [[0], [2], [7]])
    with pytest.raises(ValueError, match="looks like a matrix of distances"):
        model.fit(distances)
    assert model.set_params(metric="precomputed").fit_predict(distances).tolist() == [0, 0, 1]
    with pytest.raises(ValueError, match="precomputed"):
        model.predict(distances)


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        ({"distance_threshold": 1}, "Exactly one"),
        ({"metric": "cosine"}, "needs Euclidean"),
        ({"linkage": "average", "metric": "nearness"}, "nearness"),
        ({"linkage": "median", "connectivity": np.ones((120, 120))}, "With connectivity"),
    ],
)
def test_refusals(arguments, fault):
    with pytest.raises(ValueError, match=fault):
        AgglomerativeClustering(**arguments).fit(ROWS)
