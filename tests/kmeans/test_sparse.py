"""Sparse rows give what the same rows give dense."""

import numpy as np
import pytest
from hypothesis import given, settings
from oracles import errors, nearest, squared_distances
from scipy import sparse
from strategies import rows_and_targets

from covey import KMeans
from covey.compute import distances
from covey.compute.metrics import METRICS
from covey.compute.rows import as_sparse_rows


def documents(count=600, columns=90, seed=0):
    return sparse.random_array((count, columns), density=0.15, format="csr", rng=seed)


@pytest.mark.kernels
@settings(max_examples=60)
@given(rows_and_targets())
def test_distances_are_the_oracles(case):
    rows, targets = case
    rows = np.where(np.abs(rows) > 0.7, rows, 0)
    csr, squares = as_sparse_rows(sparse.csr_array(rows)), squared_distances(rows, targets)
    np.testing.assert_allclose(distances.pairwise(csr, targets, METRICS["sqeuclidean"]), squares, rtol=1e-11)
    labels = distances.nearest(csr, targets, METRICS["sqeuclidean"]).target
    np.testing.assert_allclose(errors(rows, targets, labels), squares.min(axis=1), rtol=1e-14)
    np.testing.assert_allclose(distances.squared_errors(csr, targets, labels), squares.min(axis=1), rtol=1e-13)


@settings(max_examples=40)
@given(rows_and_targets(whole=True))
def test_a_tie_goes_to_the_lowest_numbered_centre(case):
    rows, targets = case
    found = distances.nearest(as_sparse_rows(sparse.csr_array(rows)), targets, METRICS["sqeuclidean"])
    np.testing.assert_array_equal(found.target, nearest(rows, targets))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("k", [1, 5, 40])
def test_dense_equals_sparse(metric, k):
    X, weights = documents(), np.random.default_rng(0).integers(0, 4, 600)
    start = X[:k].toarray() + documents(k, seed=1).toarray() / 10
    thin, dense = (KMeans(k, init=start, metric=metric).fit(rows, sample_weight=weights) for rows in (X, X.toarray()))
    np.testing.assert_array_equal(thin.labels_, dense.labels_)
    np.testing.assert_array_equal(thin.predict(X), thin.labels_)
    np.testing.assert_allclose(thin.cluster_centers_, dense.cluster_centers_, atol=1e-14)
    np.testing.assert_allclose(thin.transform(X), dense.transform(X.toarray()), atol=1e-12)
    assert (thin.n_iter_, thin.inertia_) == (dense.n_iter_, pytest.approx(dense.inertia_))


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.lil_matrix])
def test_any_format_gives_the_same_fit(form):
    X = documents()
    expected = KMeans(4, random_state=0).fit(X).cluster_centers_
    np.testing.assert_array_equal(KMeans(4, random_state=0).fit(form(X)).cluster_centers_, expected)


def test_repeated_entries_add_up_and_stay_as_given():
    X = sparse.csr_array(([1.0, 2.0, 5.0], [1, 1, 0], [0, 2, 3, 3]), (3, 2))
    assert sorted(KMeans(3, random_state=0).fit(X).cluster_centers_.tolist()) == [[0, 0], [0, 3], [5, 0]]
    assert X.data.tolist() == [1, 2, 5]


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_columns_out_of_order_are_labelled_alike_and_stay_as_given(metric, dtype):
    X = documents().astype(dtype)
    model = KMeans(4, metric=metric, random_state=0).fit(X)
    order = np.lexsort((np.random.default_rng(0).random(X.nnz), X.tocoo().row))
    jumbled = sparse.csr_array((X.data[order], X.indices[order], X.indptr), X.shape)
    np.testing.assert_array_equal(model.predict(jumbled), model.labels_)
    np.testing.assert_allclose(model.transform(jumbled), model.transform(X), 1e-6)
    assert model.score(jumbled) == model.score(X)
    assert (jumbled.indices == X.indices[order]).all() and (jumbled.data == X.data[order]).all()


@pytest.mark.kernels
def test_predict_adds_up_repeated_entries_and_refuses_a_column_out_of_range():
    model = KMeans(3, init=[[0, 2], [0, 3], [5, 0]]).fit([[0, 2], [0, 3], [5, 0]])
    X = sparse.csr_array(([1.0, 0.0, 2.0, 5.0], [1, 0, 1, 0], [0, 3, 4]), (2, 2))
    assert (model.predict(X).tolist(), model.score(X)) == ([1, 2], 0)
    for column in -1, 2:
        X.indices[1] = column
        with pytest.raises(ValueError, match="indices must be"):
            model.predict(X)


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 2.0**-400), (0, 2.0**400)])
def test_far_tiny_and_huge_rows_are_exact(offset, scale):
    X = sparse.csr_array((np.array([[0.0], [1], [10], [11]]) + offset) * [scale, 0])
    model = KMeans(2, random_state=0).fit(X)
    assert model.inertia_ == scale**2
    np.testing.assert_array_equal(model.predict(X), model.labels_)


def test_threads_change_no_bit():
    X = sparse.random_array((20_000, 3000), density=0.004, format="csr", rng=0)
    one, many = (KMeans(20, max_iter=8, random_state=0, n_jobs=n_jobs).fit(X) for n_jobs in (1, 5))
    assert one.cluster_centers_.tobytes() == many.cluster_centers_.tobytes()
    assert one.inertia_ == many.inertia_


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_value_is_named(value):
    X = sparse.csr_array([[0, 1.0], [0, 0], [0, value]])
    for call in KMeans(2).fit, KMeans(2).fit(X[:2]).predict:
        with pytest.raises(ValueError, match="row 2, column 1"):
            call(X)


def test_relocation_is_refused_by_name():
    with pytest.raises(ValueError, match="relocate needs dense rows"):
        KMeans(2, relocate=1).fit(documents())
