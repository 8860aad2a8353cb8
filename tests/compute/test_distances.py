import numpy as np
import oracles
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from strategies import blobs, rows_and_targets

from covey.compute.checks import as_rows
from covey.compute.distances import nearest, pairwise, squared_errors
from covey.compute.metrics import METRICS, Metric
from covey.compute.threads import using_threads
from covey.compute.tile import TEXTBOOK_SQUARE

SCIPY_NAMES = {
    "euclidean": "euclidean",
    "sqeuclidean": "sqeuclidean",
    "manhattan": "cityblock",
    "chebyshev": "chebyshev",
}
names = st.sampled_from(list(SCIPY_NAMES))


@pytest.mark.kernels
@settings(max_examples=50)
@given(rows_and_targets(dtypes=st.just(np.float64)), names)
def test_pairwise_matches_scipy(case, name):
    rows, targets = case
    assert_allclose(pairwise(as_rows(rows), targets, METRICS[name]), cdist(rows, targets, SCIPY_NAMES[name]), 1e-13)


def test_float32_rows_are_measured_in_float64():
    rows = blobs(50, 20, 3, np.float32) + 1000
    targets = rows[:9] + np.float64(1e-6)
    assert_allclose(pairwise(as_rows(rows), targets, METRICS["euclidean"]), cdist(rows, targets), 1e-13)


@pytest.mark.kernels
@settings(max_examples=50)
@given(rows_and_targets(whole=True, dtypes=st.just(np.float32)), names)
def test_nearest_takes_the_lowest_numbered_of_tied_targets(case, name):
    rows, targets = case
    distances = cdist(rows, targets, SCIPY_NAMES[name])
    ranked = np.sort(np.column_stack([distances, np.full(len(rows), np.inf)]))
    found = nearest(as_rows(rows), targets, METRICS[name])
    assert_array_equal(found, [distances.argmin(axis=1), ranked[:, 0], ranked[:, 1]])


@given(rows_and_targets(), st.data())
def test_textbook_squares_of_picked_rows_match_the_oracle_to_the_bit(case, data):
    rows, targets = case
    picks = np.array(data.draw(st.lists(st.integers(0, len(rows) - 1), max_size=40)), np.int64)
    squares = oracles.squared_distances(rows[picks], targets)
    found = nearest(as_rows(rows), targets, Metric(TEXTBOOK_SQUARE), picks)
    assert_array_equal(found.target, squares.argmin(axis=1))
    assert_array_equal(found.distance, squares.min(axis=1))


@given(rows_and_targets())
def test_squared_errors_match_the_oracle_whatever_the_type(case):
    rows, centres = case
    labels = np.arange(len(rows), dtype=np.int32) % len(centres)
    errors = squared_errors(as_rows(rows), centres, labels)
    assert_allclose(errors, oracles.errors(rows, centres, labels), 1e-13)
    assert_array_equal(errors, squared_errors(as_rows(rows.astype(np.float64)), centres, labels))


@pytest.mark.parametrize("n_jobs", [1, 3, 8])
def test_blocks_join_without_seams(n_jobs):
    rows, metric = as_rows(blobs(30_011, 7, 5)), METRICS["euclidean"]
    expected = cdist(rows, rows[:37])
    with using_threads(n_jobs):
        assert np.allclose(pairwise(rows, rows[:37], metric), expected, 1e-13, 0)
        assert_array_equal(nearest(rows, rows[:37], metric).target, expected.argmin(axis=1))


def test_a_matrix_too_large_is_refused_before_it_is_allocated():
    rows = np.broadcast_to(0.0, (10**8, 1))
    with pytest.raises(ValueError, match=r"100,000,000 x 100,000,000 matrix needs .* GB"):
        pairwise(rows, rows, METRICS["euclidean"])
