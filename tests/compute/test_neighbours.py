from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from strategies import blobs, dtypes, matrices

from covey.compute import neighbours
from covey.compute.metrics import METRICS, prepare
from covey.compute.neighbours import nearest_neighbours
from covey.compute.spatial import spatial_order
from covey.compute.threads import using_threads


def assert_as_brute_force(rows, count, name="euclidean"):
    distances = cdist(rows, rows, "cityblock" if name == "manhattan" else name)
    np.fill_diagonal(distances, np.inf)
    expected = distances.argsort(axis=1, kind="stable")[:, :count]
    with patch.object(neighbours, "_SMALL", 0):
        found = nearest_neighbours(prepare(rows, name), count, METRICS[name])
    with patch.object(neighbours, "_SMALL", np.inf):
        np.testing.assert_equal(nearest_neighbours(prepare(rows, name), count, METRICS[name]), found)
    np.testing.assert_array_equal(found.rows, expected)
    np.testing.assert_allclose(found.distances, np.take_along_axis(distances, expected, 1), rtol=1e-9)


@pytest.mark.kernels
@given(st.data(), st.integers(1, 20), dtypes, st.sampled_from(["euclidean", "sqeuclidean", "manhattan", "chebyshev"]))
def test_ties_go_to_the_lowest_row(data, columns, dtype, name):
    rows = data.draw(matrices(columns, 300, dtype).filter(lambda rows: len(rows) > 1))
    assert_as_brute_force(rows, data.draw(st.integers(1, min(40, len(rows) - 1))), name)


@pytest.mark.parametrize("name", ["cosine", "correlation"])
def test_angles(name):
    assert_as_brute_force(blobs(500, 300, 3), 5, name)


@pytest.mark.parametrize("gap", [1e3, 1e7, 1e14])
def test_groups_too_far_apart_for_float32(gap):
    rows = blobs(1500, 3, 4)
    rows[::3] += gap
    rows[1] = -gap
    assert_as_brute_force(rows, 4, "manhattan" if gap == 1e7 else "euclidean")


@pytest.mark.parametrize("scale", [2.0**-700, 2.0**-60, 2.0**700])
@pytest.mark.parametrize("count", [200, 3000])
def test_units_change_nothing(count, scale):
    rows = blobs(count, 2, 3)
    plain, scaled = (nearest_neighbours(each, 3, METRICS["euclidean"]) for each in (rows, rows * scale))
    np.testing.assert_array_equal(scaled.rows, plain.rows)
    np.testing.assert_array_equal(scaled.distances, plain.distances * scale)


@pytest.mark.parametrize("threads", [1, 3])
def test_many_rows_agree_with_scipy(threads):
    rows = blobs(80_000, 2, 5)
    with using_threads(threads):
        found = nearest_neighbours(rows, 3, METRICS["euclidean"])
    np.testing.assert_array_equal(found.rows, KDTree(rows).query(rows, 4)[1][:, 1:])


def test_heavy_duplicates():
    found = nearest_neighbours(np.arange(300_000.0)[:, None] % 2, 2, METRICS["euclidean"])
    assert found.rows[[0, 1, 2, -2, -1]].tolist() == [[2, 4], [3, 5], [0, 4], [0, 2], [1, 3]]
    assert not found.distances.any()


def test_too_many_neighbours_are_refused():
    with pytest.raises(ValueError, match="3 rows cannot have 3 neighbours"):
        nearest_neighbours(np.eye(3), 3, METRICS["euclidean"])


@pytest.mark.parametrize("count", [1, 33, 1000, 150_000])
def test_cells_of_one_column_are_intervals(count):
    values = np.random.default_rng(0).permutation(count)
    order = spatial_order(values[:, None] - 500.0, 32)
    np.testing.assert_array_equal(values[order] // 32, np.arange(count) // 32)
