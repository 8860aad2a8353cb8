"""`KMedoids` under its metrics, weights and methods."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from strategies import blobs

from covey import KMedoids, on_progress


def column(*values):
    return np.array(values, float)[:, None]


def test_textbook_medoid():
    assert KMedoids(1).fit([[1, 2], [2, 4], [3, 1], [4, 3], [5, 5]]).cluster_centers_.tolist() == [[4, 3]]


@pytest.mark.parametrize("options", [{}, {"init": [0, 1, 2]}, {"method": "clara", "sample_size": 3}])
def test_medoids_are_not_repeated(options):
    for seed in range(5):
        model = KMedoids(3, random_state=seed, **options).fit(column(1, 1, 1, 1, 5, 9))
        assert (model.cluster_centers_.ravel().tolist(), model.inertia_) == ([1, 5, 9], 0)


def test_a_row_without_weight_is_no_medoid():
    model = KMedoids(1).fit([[0, 2], [2, -1], [-2, -1], [0, 0]], sample_weight=[1, 1, 1, 0])
    assert model.medoid_indices_ != 3


@pytest.mark.parametrize("scale", [1e-300, 1e200])
def test_tiny_and_huge_values(scale):
    X = column(0, 1, 2, 10, 11, 15)
    for metric, given in ("euclidean", X * scale), ("precomputed", cdist(X, X) * scale):
        model = KMedoids(2, metric=metric).fit(given)
        assert_array_equal(model.predict(given), [0, 0, 0, 1, 1, 1])
        assert_allclose([model.inertia_, model.transform(given)[0, 1]], [7 * scale, 11 * scale])


def test_functions_and_parameters():
    X = blobs(40, 3, 3)
    expected = KMedoids(3, metric="precomputed", n_init=1).fit(cdist(X, X, "minkowski", p=3))
    for metric in "minkowski", lambda left, right, p: np.linalg.norm(left - right, p):
        model = KMedoids(3, metric=metric, metric_params={"p": 3}, n_init=1).fit(X)
        assert_array_equal(model.medoid_indices_, expected.medoid_indices_)
        assert_array_equal(model.predict(X), expected.labels_)


def test_mahalanobis_keeps_the_fitted_covariance():
    X = blobs(50, 3, 3)
    model = KMedoids(3, metric="mahalanobis", n_init=1).fit(X)
    expected = cdist(X[:1], model.cluster_centers_, "mahalanobis", VI=np.linalg.inv(np.cov(X.T)))
    assert_allclose(model.transform(X[:1]), expected)


@pytest.mark.parametrize("metric", ["euclidean", "canberra", "precomputed"])
def test_clara_is_close_and_scored_on_all_rows(metric):
    X = blobs(1100, 2, 4) + 20
    X = cdist(X, X) if metric == "precomputed" else X
    model = KMedoids(4, metric=metric, method="clara", sample_size=300, random_state=0).fit(X)
    assert model.inertia_ == pytest.approx(model.transform(X).min(axis=1).sum())
    assert model.inertia_ < 1.05 * KMedoids(4, metric=metric, random_state=0).fit(X).inertia_


def test_threads_change_nothing_on_wide_rows():
    X = blobs(4000, 64, 9)
    fits = [KMedoids(9, random_state=1, n_jobs=threads).fit(X) for threads in (1, 2, 8)]
    assert len({(fit.inertia_, fit.medoid_indices_.tobytes(), fit.n_iter_) for fit in fits}) == 1


def test_narrow_rows_need_no_matrix():
    X = blobs(5000, 16, 5)
    KMedoids(5).fit(X[:10])  # compiling takes memory too
    tracemalloc.start()
    KMedoids(5, random_state=0).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) ** 2 / 10


def test_a_stopped_run_warns_and_is_consistent():
    X, steps = blobs(1200, 3, 8), set()
    with pytest.warns(ConvergenceWarning, match="max_iter=1"), on_progress(lambda step, *_: steps.add(step)):
        model = KMedoids(8, max_iter=1, random_state=0).fit(X)
    assert_array_equal(model.predict(X), model.labels_)
    assert model.n_iter_ == 1
    assert "k-medoids" in steps


def test_distances_are_not_mistaken_for_rows():
    matrix = cdist(column(0, 2, 7), column(0, 2, 7))
    with pytest.raises(ValueError, match="precomputed"):
        KMedoids(2).fit(matrix)
    assert KMedoids(2, metric="precomputed").fit(matrix).inertia_ == 2
    assert KMedoids(2, metric="manhattan").fit(matrix).inertia_ == 6


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({"metric": "cosine"}, [[0, 0], [3, 1], [1, 3]], "row 0"),
        ({"metric": "sqeuclidean"}, column(0, 1e200), "Overflow"),
        ({"metric": "precomputed"}, [[0, -1], [1, 0]], "row 0, column 1"),
        ({"metric": "precomputed"}, column(0, 1), "square"),
        ({"metric": "braycurtis"}, column(1, 0), "row 1 to row 1 is nan"),
        ({"metric": "mahalanobis"}, [[0, 0], [1, 1], [2, 2]], "singular"),
        ({"metric": "nearness"}, column(0, 1), "nearness"),
        ({"metric": 3}, column(0, 1), "metric must"),
        ({"init": [2]}, column(0, 1), "row numbers below 2"),
        ({"sample_size": 5}, column(0, 1), "clara"),
        ({"n_init": 0}, column(0, 1), "n_init"),
    ],
)
def test_refusals(options, X, message):
    with pytest.raises(ValueError, match=message):
        KMedoids(1, **options).fit(X)
