"""Every search gives the same labels, and the right ones, where low precision cannot tell the centres apart."""

import numpy as np
import oracles
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.metrics import pairwise_distances_argmin
from strategies import matrices

from covey.compute.checks import as_rows
from covey.kmeans.close_calls import settle
from covey.kmeans.direct import DirectSearch
from covey.kmeans.hamerly import HamerlySearch
from covey.kmeans.yinyang import YinyangSearch

pytestmark = pytest.mark.kernels


def searches(rows):
    return [HamerlySearch(rows, False), HamerlySearch(rows, True), YinyangSearch(rows), DirectSearch(rows)]


@settings(max_examples=40)
@given(st.data(), st.sampled_from([1, 3, 17, 40]))
def test_the_first_of_the_nearest_centres_wins(data, columns):
    rows, centres = (np.rint(data.draw(matrices(columns, 30))) for _ in range(2))
    found = settle(as_rows(rows), centres, np.arange(len(rows)))
    assert_array_equal(found.target, oracles.nearest(rows, centres))


@pytest.mark.parametrize("count", [2, 150])
def test_ties_that_only_rounding_breaks_fall_alike_in_every_search(count):
    rng = np.random.default_rng(0)
    half, centres = rng.normal(size=(300, 20)), rng.normal(size=(count // 2, 40))
    rows, centres = as_rows(np.hstack([half, half[:, ::-1]])), np.vstack([centres, centres[:, ::-1]])
    first, *others = found = searches(rows)
    assert all(search.assign(centres) for search in found)
    assert 0 < (first.labels < count // 2).mean() < 1
    for search in others:
        assert_array_equal(search.labels, first.labels)


@pytest.mark.parametrize("spread", [1, 0.1, 1e-4])
def test_many_centres_in_each_tight_group_are_told_apart_as_they_move(spread):
    rng = np.random.default_rng(0)
    rows = as_rows(rng.uniform(-10, 10, (3, 50))[rng.integers(3, size=900)] + rng.normal(0, spread, (900, 50)))
    centres, found = rows[:120].copy(), searches(rows)
    for _ in range(3):
        centres = centres + rng.normal(0, spread / 10, centres.shape)
        expected = oracles.nearest(rows, centres)
        assert (expected == pairwise_distances_argmin(rows, centres)).mean() > 0.99
        for search in found:
            assert search.assign(centres)
            assert_array_equal(search.labels, expected)
