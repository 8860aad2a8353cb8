"""Size limits: every assignment is optimal, and Lloyd's algorithm converges on them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import covey
from covey.compute.checks import as_rows
from covey.kmeans.limits import LimitedSearch, check_limits
from tests.strategies import blobs, matrices


def least_sse(costs, smallest, largest):
    """Each cluster has `largest` seats. Stand-ins fill those left over, but never one of the first `smallest`."""
    seats = costs.repeat(largest, axis=1)
    stand_in = np.where(np.arange(seats.shape[1]) % largest < smallest, np.inf, 0)
    seats = np.vstack([seats, np.tile(stand_in, (seats.shape[1] - len(seats), 1))])
    return seats[linear_sum_assignment(seats)].sum()


def assert_optimal(rows, centres, labels, smallest, largest):
    costs, sizes = cdist(rows, centres, "sqeuclidean"), np.bincount(labels, minlength=len(centres))
    assert smallest <= sizes.min() <= sizes.max() <= largest
    assert costs[np.arange(len(rows)), labels].sum() == pytest.approx(least_sse(costs, smallest, largest), rel=1e-12)


@settings(max_examples=200)
@given(st.data())
def test_every_assignment_is_optimal_and_then_kept(data):
    columns = data.draw(st.integers(1, 10))
    rows = as_rows(data.draw(matrices(columns, 50)))
    k = data.draw(st.integers(1, min(len(rows), 12)))
    smallest = data.draw(st.integers(1, len(rows) // k))
    largest = data.draw(st.integers(-(-len(rows) // k), len(rows)))
    search = LimitedSearch(rows, k, smallest, largest)
    for _ in range(3):
        centres = np.resize(data.draw(matrices(columns, 20)), (k, columns))
        assert search.assign(centres)
        assert_optimal(rows, centres, search.labels, smallest, largest)
        labels = search.labels.copy()
        search.assign(centres)
        np.testing.assert_array_equal(search.labels, labels)


@pytest.mark.kernels
@pytest.mark.parametrize(("smallest", "largest"), [(100, 100), (90, 130), (1, 110)])
def test_a_lopsided_start_is_assigned_optimally(smallest, largest):
    rows = as_rows(blobs(500, 3, 5))
    search = LimitedSearch(rows, 5, smallest, largest)
    for centres in rows[:5] + 6, rows[:5], rows[:5] + 0.1:
        assert search.assign(centres)
        assert_optimal(rows, centres, search.labels, smallest, largest)


def test_a_remote_centre_leaves_no_rounding_behind():
    rows = as_rows(blobs(60, 2, 4))
    search = LimitedSearch(rows, 4, 15, 15)
    for remote in 1e12, 1e6, 1e40:
        search.assign(np.vstack([rows[:3], [remote, 0]]))
        search.assign(rows[4:8])
        assert_optimal(rows, rows[4:8], search.labels, 15, 15)


def test_no_limit_still_leaves_no_cluster_empty():
    assert check_limits(None, None, 10, 3) == check_limits(0, 99, 10, 3) == (1, 10)


@pytest.mark.parametrize(
    ("smallest", "largest", "message"),
    [
        (4, None, "min_size=4 needs 12 rows for 3 clusters, but there are 10"),
        (None, 3, "max_size=3 leaves room for 9 rows in 3 clusters, but there are 10"),
        (3, 2, "min_size=3 is greater than max_size=2"),
        (0.2, None, "min_size must be an integer"),
        (None, 0, "max_size must be an integer of at least 1"),
    ],
)
def test_impossible_limits_are_refused(smallest, largest, message):
    with pytest.raises(ValueError, match=message):
        check_limits(smallest, largest, 10, 3)


def test_equal_sizes_hold_against_an_outlier_and_predict_ignores_them():
    model = covey.KMeans(2, min_size=3, max_size=3, random_state=0).fit([[0], [1], [2], [3], [4], [100]])
    low, high = model.labels_[[0, -1]]
    assert model.labels_.tolist() == [low] * 3 + [high] * 3
    assert model.inertia_ == pytest.approx(6210.67, abs=0.005)
    assert model.predict([[4]]).tolist() == [low]


@settings(max_examples=40)
@given(matrices(2, 40), st.integers(1, 8))
def test_fits_converge_to_optimal_labels_despite_ties(rows, k):
    k = min(k, len(rows))
    smallest, largest = len(rows) // k, -(-len(rows) // k)
    model = covey.KMeans(k, min_size=smallest, max_size=largest, init=rows[:k], tol=0).fit(rows)
    assert model.stop_reason_ == "converged"
    assert_optimal(rows, model.cluster_centers_, model.labels_, smallest, largest)


def test_the_thread_count_changes_nothing():
    rows = blobs(20_000, 2, 12).round(1)
    one, three = (covey.KMeans(12, max_size=1700, init=rows[:12], max_iter=5, n_jobs=n).fit(rows) for n in (1, 3))
    np.testing.assert_array_equal(one.labels_, three.labels_)
    np.testing.assert_array_equal(one.cluster_centers_, three.cluster_centers_)


def test_unmeasurable_distances_are_reported():
    search = LimitedSearch(as_rows([[0.0], [1.0]]), 2, 1, 1)
    assert not search.assign(np.array([[1e200], [1e200]]))
    assert not search.assign(np.array([[0], [1e200]]))
    assert search.assign(np.array([[1.0], [0.0]]))
    assert search.labels.tolist() == [1, 0]


def test_binding_limits_get_a_better_start_than_the_fit_without_them(shared_data):
    """Without limits, remote islands hold centres that have too few rows to fill them."""
    rows = np.load(shared_data / "large" / "world_cities.npz")["X"][::50]
    limits = {"min_size": 30, "max_size": 90, "random_state": 0}
    free = covey.KMeans(50, random_state=0).fit(rows).cluster_centers_
    assert covey.KMeans(50, **limits).fit(rows).inertia_ < covey.KMeans(50, init=free, **limits).fit(rows).inertia_


def test_cosine_fits_keep_the_limits():
    rows = blobs(120, 3, 2)
    model = covey.KMeans(4, metric="cosine", min_size=30, random_state=0).fit(rows)
    assert_optimal(rows / np.linalg.norm(rows, axis=1)[:, None], model.cluster_centers_, model.labels_, 30, 30)
