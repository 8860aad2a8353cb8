"""Small inputs with known answers: from textbooks, and from bugs in other libraries."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from covey import KMeans


def column(*values, dtype=np.float64):
    return np.array(values, dtype)[:, None]


def test_two_groups_of_three():
    X = [(1, 1), (1, 2), (2, 2), (7, 7), (8, 7), (8, 8)]
    model = KMeans(2, init=[X[0], X[-1]]).fit(X)
    assert_allclose(model.cluster_centers_, [(4 / 3, 5 / 3), (23 / 3, 22 / 3)])
    assert_allclose(model.inertia_, 8 / 3)


def test_one_iteration():
    X = [(1, 1), (1, 2), (4, 4), (5, 4)]
    model = KMeans(2, init=[X[0], X[-1]], max_iter=1).fit(X)
    assert model.cluster_centers_.tolist() == [[1, 1.5], [4.5, 4]]
    assert model.inertia_ == 1


def test_one_cluster_is_the_centroid():
    assert KMeans(1).fit([(1, 2), (2, 4), (3, 1), (4, 3), (5, 5)]).cluster_centers_.tolist() == [[3, 3]]


@pytest.mark.parametrize(("k", "sse"), [(1, 38), (4, 0)])
def test_sse_at_the_extremes_of_k(k, sse):
    assert KMeans(k, random_state=0).fit([(1, 1), (2, 5), (4, 2), (7, 6)]).inertia_ == sse


def test_the_worst_row_refills_an_empty_cluster():
    model = KMeans(2, init=[(3.8, 2.8), (100, 100)]).fit([(1, 1), (2, 2), (3, 3), (4, 4), (9, 4)])
    assert model.labels_.tolist() == [0, 0, 0, 0, 1]


@pytest.mark.parametrize("refill", ["farthest", "split"])
def test_a_centre_far_from_every_row(refill):
    model = KMeans(3, init=column(0, 10, 500), refill=refill).fit(column(0, 1, 10, 11))
    assert set(model.labels_) == {0, 1, 2}
    assert model.inertia_ == 0.5


def test_float32_does_not_cancel():
    X = column(100000, 100001, 100010, 100011, dtype=np.float32)
    model = KMeans(2, random_state=0).fit(X)
    assert model.inertia_ == 1
    assert_array_equal(model.predict(X), model.labels_)


def test_threads_do_not_break_the_tie_between_a_squares_sides():
    X = np.repeat([(0, 0), (0, 0.1), (0.1, 0), (0.1, 0.1)], 500, axis=0)
    models = [KMeans(2, n_init=10, random_state=0, n_jobs=n_jobs).fit(X) for n_jobs in (1, 2, 8)]
    assert len({(model.cluster_centers_.tobytes(), model.labels_.tobytes(), model.inertia_) for model in models}) == 1
    assert_allclose(models[0].inertia_, 5)


@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize("refill", ["farthest", "split"])
@pytest.mark.parametrize("unit", [1, 0.1])
def test_too_few_distinct_rows(init, refill, unit):
    X = column(2, 2, 2, 9, 9) * unit
    with pytest.warns(ConvergenceWarning, match="2 distinct"):
        model = KMeans(3, init=init, refill=refill, random_state=0).fit(X)
    assert model.inertia_ == pytest.approx(0, abs=1e-30)
    assert model.n_iter_ <= 2
    assert model.cluster_centers_.shape == (3, 1)
    assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("seed", range(5))
def test_a_row_without_weight_counts_for_nothing(seed):
    model = KMeans(2, random_state=seed).fit(column(0, 2, 10, 12, 900), sample_weight=[1, 3, 1, 1, 0])
    assert sorted(model.cluster_centers_[:, 0]) == [1.5, 11]
    assert model.inertia_ == 5


def test_mixed_precision():
    X = np.random.default_rng(0).random((500, 3), np.float32)
    model = KMeans(9, random_state=0).fit(X)
    assert_array_equal(model.predict(X.astype(np.float64)), model.labels_)


def test_units_do_not_change_the_stopping_point():
    X = column(*range(200)) ** 2 / 40000
    small, large = (KMeans(5, init=rows[:5]).fit(rows) for rows in (X, X * 1024))
    assert_array_equal(small.labels_, large.labels_)
    assert small.n_iter_ == large.n_iter_


def test_transform_is_not_squared():
    assert KMeans(1).fit([(0, 0)]).transform([(5, 12)]).tolist() == [[13]]
