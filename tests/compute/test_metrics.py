import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from strategies import blobs, rows_and_targets

from covey.compute.checks import as_rows
from covey.compute.distances import pairwise
from covey.compute.metrics import METRICS, metric_name, prepare

ANGULAR = ["cosine", "correlation"]


def distances(rows, targets, name):
    return pairwise(prepare(as_rows(rows), name), prepare(as_rows(targets), name), METRICS[name])


@given(rows_and_targets(), st.sampled_from(ANGULAR))
def test_angular_metrics_match_scipy_and_are_never_negative(case, name):
    rows, targets = (matrix[np.ptp(matrix, axis=1) > 0] for matrix in case)
    assume(len(rows) and len(targets))
    found = distances(rows, targets, name)
    assert_allclose(found, cdist(rows, targets, name), atol=1e-12)
    assert found.min() >= 0


@pytest.mark.parametrize("name", ANGULAR)
def test_angular_metrics_ignore_each_rows_scale(name):
    rows = blobs(4, 5, 2)
    scaled = rows * 2.0 ** np.array([[-1000], [0], [600], [1020]])
    assert_array_equal(distances(scaled, scaled, name), distances(rows, rows, name))


def test_copies_are_at_cosine_distance_zero():
    assert distances([[1, 1, 1]], [[1, 1, 1]], "cosine") == 0


@pytest.mark.parametrize(
    ("name", "rows", "message"),
    [
        ("cosine", [[0, 0], [3, 1], [1, 3]], "row 0 is all zeros"),
        ("correlation", [[1, 2, 3], [0.1, 0.1, 0.1]], "row 1 is constant"),
        ("precomputed", [[0, 1], [-2, 0]], "row 1, column 0 is -2"),
        ("precomputed", [[0, np.nan], [1, 0]], "NaN at row 0, column 1"),
    ],
)
def test_undefined_distances_are_refused_by_row(name, rows, message):
    with pytest.raises(ValueError, match=message):
        prepare(as_rows(rows), name)


def test_metrics_go_by_their_usual_names():
    names = ["l1", "cityblock", "l2", "precomputed"]
    assert [metric_name(name) for name in names] == ["manhattan", "manhattan", "euclidean", "precomputed"]
    with pytest.raises(ValueError, match=r"'chebyshev'.* not 'taxicab'"):
        metric_name("taxicab")
