import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from strategies import blobs, matrices

from covey import KMeans

both_refills = pytest.mark.parametrize("refill", ["farthest", "split"])


@pytest.mark.parametrize(("refill", "sizes"), [("farthest", [1, 20, 20]), ("split", [10, 10, 21])])
def test_farthest_takes_the_worst_row_and_split_halves_the_worst_cluster(refill, sizes):
    X = np.repeat([0, 10, 100, 115], [10, 10, 20, 1])[:, None]
    model = KMeans(3, init=[[5], [100], [-1000]], refill=refill).fit(X)
    assert sorted(np.bincount(model.labels_)) == sizes


@both_refills
@pytest.mark.parametrize("columns", [3, 97])
@pytest.mark.parametrize("max_iter", [1, 2, 300])
@pytest.mark.parametrize("start", ["equal", "far"])
def test_no_cluster_ends_empty(refill, columns, max_iter, start):
    X = blobs(100, columns, 5).repeat(3, axis=0)
    centres = np.zeros((40, columns)) if start == "equal" else X[:120:3] + 1000
    model = KMeans(40, init=centres, refill=refill, max_iter=max_iter).fit(X)
    assert len(set(model.labels_)) == 40
    assert_array_equal(model.predict(X), model.labels_)


@both_refills
def test_a_cluster_of_weightless_rows_is_empty(refill):
    X = [[0], [1], [10], [11], [500]]
    model = KMeans(3, init=[[0], [10], [500]], refill=refill).fit(X, sample_weight=[1, 1, 1, 1, 0])
    assert set(model.labels_[:4]) == {0, 1, 2}
    assert model.inertia_ == 0.5


@both_refills
def test_weights_equal_repeated_rows_through_a_refill(refill):
    X, weights = blobs(60, 2, 3), np.random.default_rng(0).integers(0, 6, 60)
    start = np.vstack([X[:3], X[:3] + 1000])
    weighted = KMeans(6, init=start, refill=refill).fit(X, sample_weight=weights)
    repeated = KMeans(6, init=start, refill=refill).fit(X.repeat(weights, axis=0))
    assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_)


@both_refills
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@given(st.data(), st.sampled_from([1, 2, 97]), st.sampled_from([1, 300]))
def test_any_start_fills_as_many_clusters_as_there_are_distinct_rows(refill, data, columns, max_iter):
    X = data.draw(matrices(columns, 40)) / 10
    weights = np.array([1, *data.draw(st.lists(st.integers(0, 3), min_size=len(X) - 1, max_size=len(X) - 1))])
    start = data.draw(matrices(columns, len(X)))
    model = KMeans(len(start), init=start, refill=refill, max_iter=max_iter).fit(X, sample_weight=weights)
    assert len(set(model.labels_[weights > 0])) == min(len(start), len(np.unique(X[weights > 0], axis=0)))
    assert model.n_iter_ < 300
    assert_array_equal(model.predict(X), model.labels_)
