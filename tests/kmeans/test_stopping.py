"""Each rule stops at the iteration where the oracle's run first meets it."""

from itertools import pairwise

import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from strategies import blobs

from covey import KMeans

X = blobs(2000, 3, 10)
STEPS = oracles.lloyd(X, X[:10])

# Each tolerance's measure at iterations 1, 2, ... An iteration labels the rows, then moves the centres.
SSE = [oracles.errors(X, new.centres, old.labels).sum() for old, new in pairwise(STEPS)]
MEASURES = {
    "moved_tol": [1, *(np.mean(old.labels != new.labels) for old, new in pairwise(STEPS[:-1]))],
    "tol": [((new.centres - old.centres) ** 2).sum() / X.var(axis=0).mean() for old, new in pairwise(STEPS)],
    "sse_tol": [1 - new / old for old, new in pairwise([STEPS[0].sse, *SSE])],
}


def fit(rows=X, weights=None, **rules):
    return KMeans(10, init=X[:10], **{"tol": None} | rules).fit(rows, sample_weight=weights)


@pytest.mark.parametrize("stop_when", ["any", "all"])
@pytest.mark.parametrize(
    "tolerances",
    [
        {"moved_tol": 0.02},
        {"tol": 0.01},
        {"sse_tol": 0.002},
        {"moved_tol": 0.1, "tol": 0.002},
        {"moved_tol": 0.01, "tol": 0.02, "sse_tol": 0.02},
    ],
    ids=" ".join,
)
def test_tolerances(tolerances, stop_when):
    met = {name: np.array(MEASURES[name]) <= tolerance for name, tolerance in tolerances.items()}
    index = np.flatnonzero(getattr(np, stop_when)(list(met.values()), axis=0))[0]
    model = fit(stop_when=stop_when, **tolerances)
    assert model.n_iter_ == index + 1
    assert set(model.stop_reason_.split(" and ")) == {name for name in met if met[name][index]}
    assert_allclose(model.cluster_centers_, STEPS[index + 1].centres)
    assert_array_equal(model.labels_, STEPS[index + 1].labels)


@pytest.mark.parametrize("stop_when", ["any", "all"])
@pytest.mark.parametrize("tolerance", [None, 0, 1e-30])
def test_a_run_always_stops_when_no_row_moves(stop_when, tolerance):
    model = fit(stop_when=stop_when, **dict.fromkeys(MEASURES, tolerance))
    assert (model.n_iter_, model.stop_reason_) == (len(STEPS), "converged")


def test_a_run_always_stops_at_max_iter():
    model = fit(max_iter=3, tol=1e-9, moved_tol=1, stop_when="all")
    assert (model.n_iter_, model.stop_reason_) == (3, "max_iter")


@pytest.mark.parametrize("name", MEASURES)
def test_weights_stop_a_run_where_repeated_rows_do(name):
    weights = np.where(X[:, 0] > 0, 9, 1)
    weighted, repeated = fit(X, weights, **{name: 0.01}), fit(X.repeat(weights, axis=0), **{name: 0.01})
    assert (weighted.n_iter_, weighted.stop_reason_) == (repeated.n_iter_, name)
