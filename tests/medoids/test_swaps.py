"""Swaps, bounds and whole searches, against trying every swap on scipy's matrix."""

import itertools
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from strategies import blobs, matrices

from covey import KMedoids
from covey.compute.checks import as_rows, read_only
from covey.compute.metrics import METRICS
from covey.medoids.bounds import lower_bounds
from covey.medoids.changes import State
from covey.medoids.spaces import Rows, whole_matrix

pytestmark = pytest.mark.filterwarnings("ignore:X has only")


def matrix_of(X, metric):
    return cdist(X, X, "cityblock" if metric == "manhattan" else metric)


def costs_after_swaps(matrix, medoids, weights):
    """[leaving, candidate]"""
    rest = (matrix[:, np.delete(medoids, place)].min(axis=1, initial=np.inf) for place in range(len(medoids)))
    return np.array([weights @ np.minimum(matrix, others[:, None]) for others in rest])


def assert_no_better_swap(model, matrix, weights=None):
    weights = np.ones(len(matrix)) if weights is None else weights
    distances = matrix[:, model.medoid_indices_]
    assert len(set(model.medoid_indices_)) == model.n_clusters
    assert_allclose(distances[np.arange(len(matrix)), model.labels_], distances.min(axis=1), atol=1e-12)
    assert model.inertia_ == pytest.approx(weights @ distances.min(axis=1), rel=1e-10)
    assert costs_after_swaps(matrix, model.medoid_indices_, weights)[:, weights > 0].min() >= model.inertia_ * (
        1 - 1e-10
    )


@pytest.mark.kernels
@settings(max_examples=30)
@given(matrices(5), st.sampled_from(["euclidean", "sqeuclidean", "manhattan", "chebyshev"]), st.integers(1, 9))
def test_changes_are_those_of_making_each_swap(X, metric, count):
    rng, matrix = np.random.default_rng(count), matrix_of(X, metric)
    medoids, weights = rng.permutation(len(X))[:count], read_only(rng.integers(4, size=len(X)) / 2)
    changes = costs_after_swaps(matrix, medoids, weights) - weights @ matrix[:, medoids].min(axis=1)
    candidates = range(len(X) // 3, len(X))
    for space in Rows(as_rows(X), METRICS[metric]), whole_matrix(matrix):
        swaps = space.swaps(candidates, State(space.nearest(medoids), weights, len(medoids)))
        assert_allclose(swaps.change, changes.min(axis=0)[candidates], atol=1e-9)
        assert_allclose(swaps.change, changes[swaps.leaving, candidates], atol=1e-9)


@pytest.mark.kernels
@settings(max_examples=30)
@given(matrices(51), st.sampled_from(["euclidean", "sqeuclidean"]), st.sampled_from([1, 1e-40, 1e6, 1e40]))
def test_bounds_lie_just_below_the_distances(X, metric, stretch):
    X[::5] *= stretch
    slabs, unit = lower_bounds(as_rows(X), METRICS[metric])
    bounds, matrix = np.hstack(slabs)[:, : len(X)].astype(float) * unit, matrix_of(X, metric)
    assert (bounds <= matrix).all()
    assert stretch != 1 or (bounds >= 0.99 * matrix).all()


@settings(max_examples=40)
@given(matrices(3), st.integers(1, 8), st.sampled_from(["auto", "k-medoids++"]))
def test_small_fits_leave_no_better_swap(X, count, init):
    weights = np.r_[1, np.random.default_rng(count).integers(3, size=len(X) - 1)]
    model = KMedoids(min(count, len(X)), metric="euclidean", init=init, n_init=1, random_state=0)
    assert_no_better_swap(model.fit(X, sample_weight=weights), cdist(X, X), weights)
    assert len(set(model.labels_[weights > 0])) == min(count, len(np.unique(X[weights > 0], axis=0)))


@pytest.mark.parametrize(
    ("metric", "columns"), [*itertools.product(METRICS, [4, 50]), ("canberra", 4), ("seuclidean", 4)]
)
def test_every_metric(metric, columns):
    X = blobs(1030, columns, 6)
    model = KMedoids(7, metric=metric, init="k-medoids++", n_init=1, random_state=0).fit(X)
    matrix = matrix_of(X, metric) if metric != "seuclidean" else cdist(X, X, metric, V=X.var(axis=0, ddof=1))
    assert_no_better_swap(model, matrix)
    assert_array_equal(model.predict(X), model.labels_)
    assert_allclose(model.transform(X[:3]), matrix[:3, model.medoid_indices_], atol=1e-12)
    assert model.score(X) == pytest.approx(-model.inertia_)


def test_clusters_too_tight_for_the_bounds():
    X = blobs(1030, 50, 3) + 1e7 * np.eye(50)[np.arange(1030) % 3]
    assert_no_better_swap(KMedoids(6, init="build", n_init=2, random_state=0).fit(X), cdist(X, X))


def test_a_matrix_need_not_be_symmetric():
    matrix = np.random.default_rng(0).random((300, 300))
    model = KMedoids(4, metric="precomputed", n_init=1).fit(matrix)
    assert_no_better_swap(model, matrix)
    assert_array_equal(model.predict(matrix[:9]), model.labels_[:9])
    assert model.cluster_centers_ is None


@pytest.mark.parametrize("name", ["agriculture", "flower", "ruspini", "usarrests_scaled", "votes_repub"])
def test_cost_is_at_most_that_of_r(shared_data, name):
    answers = json.loads((shared_data / "r-answers" / f"{name}.json").read_text())
    for metric, fits in answers["pam"].items():
        X, metric = (answers["gower"]["matrix"], "precomputed") if metric == "gower" else (answers["X"], metric)
        for count, fit in fits.items():
            assert KMedoids(int(count), metric=metric, random_state=0).fit(X).inertia_ <= fit["total_cost"] * (
                1 + 1e-12
            )
