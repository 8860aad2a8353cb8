"""The escape from local optima: its summary of the rows, Hartigan's moves, and the fits that they give."""

import numpy as np
import oracles
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from strategies import blobs, matrices

from covey import KMeans
from covey.compute.checks import as_rows, as_weights
from covey.kmeans.relocation import _Search
from covey.kmeans.summary import Outset, summarise

IRIS_OPTIMA = {2: 152.347952, 3: 78.851441, 4: 57.228473, 5: 46.446182, 6: 39.039987, 7: 34.298230}


def summary_of(X, centres, weights=None):
    rows, weights = as_rows(X), as_weights(weights, len(X))
    return summarise(rows, weights, Outset.of(rows, weights, centres), np.random.RandomState(0))


def cells(summary):
    """The points that have weight, their weights and their labels."""
    real = summary.weights > 0
    points = summary.points[real.ravel()].astype(np.float64)
    return points, summary.weights[real].astype(np.float64), summary.labels[real].astype(int)


def sse_of(points, weights, labels):
    means = {label: np.average(points[labels == label], 0, weights[labels == label]) for label in set(labels)}
    return weights @ ((points - [means[label] for label in labels]) ** 2).sum(axis=1)


def grid(side=6, each=30):
    corners = 10.0 * np.indices((side, side)).reshape(2, -1).T
    groups = np.arange(len(corners)).repeat(each)
    return corners[groups] + np.random.default_rng(0).normal(size=(len(groups), 2)), groups


@pytest.mark.kernels
@settings(max_examples=25)
@given(st.integers(1, 20).flatmap(lambda columns: matrices(columns, 50)), st.integers(2, 5))
def test_a_sweep_keeps_true_books_and_leaves_no_move_to_the_nearest_rival(X, k):
    distinct = np.unique(X, axis=0)
    assume(len(distinct) > k)
    summary = summary_of(X, distinct[:k], np.arange(len(X)) % 3 + 1)
    search = _Search(summary, k, 1, np.inf, np.random.RandomState(0))
    before = search.sse
    search.settle(0)
    points, weights, labels = cells(summary)
    sse = sse_of(points, weights, labels)
    assert search.sse == pytest.approx(sse, abs=1e-12)
    assert search.sse <= before
    squares = oracles.squared_distances(points, search.partition.means[:k])
    squares[np.arange(len(points)), labels] = np.inf
    for point, rivals in enumerate(squares):
        tied = np.flatnonzero(rivals <= rivals.min() * (1 + 1e-4))
        moves = (np.where(np.arange(len(points)) == point, rival, labels) for rival in tied)
        assert max(sse_of(points, weights, moved) for moved in moves) >= sse * (1 - 1e-5)


@pytest.mark.kernels
@pytest.mark.parametrize("columns", [24, 97])
def test_a_sweep_of_wide_rounded_points_keeps_true_books_and_finds_each_nearest_mean(columns):
    X = np.random.default_rng(0).normal(size=(700, columns))
    summary = summary_of(X, X[:9], np.arange(len(X)) % 3 + 1)
    assert summary.points.dtype == np.int16
    search = _Search(summary, 9, 2, np.inf, np.random.RandomState(0))
    for change in lambda: None, lambda: search.split(2), search.merge_extra:
        change()
        search.settle(0)
        points, weights, labels = cells(summary)
        assert search.sse == pytest.approx(sse_of(points, weights, labels))
        squares = oracles.squared_distances(points, search.partition.means)
        assert (squares[np.arange(len(points)), labels] <= 1.001 * squares[:, np.unique(labels)].min(axis=1)).all()


@pytest.mark.parametrize("outlier", [0, 1e7])
def test_every_wide_group_gets_a_centre(outlier):
    rng, groups = np.random.default_rng(0), np.arange(12).repeat(40)
    X = 3 * rng.normal(size=(12, 51))[groups] + rng.normal(size=(len(groups), 51))
    X[groups == 11] += outlier
    labels = KMeans(12, init=X[np.arange(-1, 11)], relocate=1, random_state=0).fit(X).labels_
    assert len(set(labels)) == len(set(zip(labels, groups, strict=True))) == 12


@pytest.mark.parametrize(("count", "columns", "error"), [(5000, 2, 1e-6), (60_000, 60, 0.02)], ids=["all", "sample"])
def test_the_summary_keeps_each_clusters_weight_and_mean(count, columns, error):
    X, weights = blobs(count, columns, 3), np.random.default_rng(0).integers(0, 4, count)
    centres = KMeans(3, relocate=0, random_state=0).fit(X).cluster_centers_
    summary, nearest = summary_of(X, centres, weights), oracles.nearest(X, centres)
    points, masses, labels = cells(summary)
    assert len(points) < np.count_nonzero(weights) / 2
    np.testing.assert_allclose(np.bincount(labels, masses), np.bincount(nearest, weights), rtol=2 * error)
    for label in range(3):
        mean = np.average(points, 0, masses * (labels == label)) / summary.lens.scale + summary.lens.origin
        np.testing.assert_allclose(mean, np.average(X, 0, weights * (nearest == label)), atol=4 * error)


@pytest.mark.parametrize(("k", "optimum"), IRIS_OPTIMA.items())
def test_iris_reaches_its_optimum_from_nearly_every_seed(k, optimum):
    X = load_iris().data
    found = [KMeans(k, random_state=seed).fit(X).inertia_ for seed in range(20)]
    assert np.isclose(found, optimum, rtol=1e-7).sum() >= 19


@pytest.mark.parametrize("seed", range(8))
def test_relocation_is_no_worse_than_plain_lloyd_from_the_same_seeds(seed):
    X = blobs(1500, 2 + seed, 12, seed=seed)
    plain, relocated = (KMeans(12, relocate=effort, random_state=seed).fit(X) for effort in (0, 1))
    assert relocated.inertia_ <= plain.inertia_


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e9, 1), (0, 1e-120), (0, 1e120)])
def test_every_group_gets_a_centre_from_a_start_in_one_corner(offset, scale):
    X, groups = grid()
    X = (X + offset) * scale
    labels = KMeans(36, init=X[:36], relocate=1, random_state=0).fit(X).labels_
    assert len(set(labels)) == len(set(zip(labels, groups, strict=True))) == 36


@pytest.mark.parametrize("unit", [1, 1e-45, 1e45])
def test_weights_reach_the_optimum_of_repeated_rows(unit):
    X, weights = load_iris().data, np.random.default_rng(0).integers(0, 5, 150)
    weighted = KMeans(6, random_state=0).fit(X, sample_weight=weights * unit)
    assert weighted.inertia_ / unit == pytest.approx(KMeans(6, random_state=0).fit(X.repeat(weights, 0)).inertia_)


@pytest.mark.filterwarnings("ignore:X has only")
@settings(max_examples=60)
@given(st.integers(1, 3).flatmap(lambda columns: matrices(columns, whole=True)), st.integers(1, 12))
def test_duplicates_fill_as_many_clusters_as_they_can(X, k):
    model = KMeans(k := min(k, len(X)), random_state=0).fit(X)
    assert len(set(model.labels_)) == min(k, len(np.unique(X, axis=0)))
    np.testing.assert_array_equal(model.labels_, oracles.nearest(X, model.cluster_centers_))


def test_threads_change_no_bit():
    X = blobs(60_000, 20, 12)
    one, many = (KMeans(12, random_state=0, n_jobs=n_jobs).fit(X) for n_jobs in (1, 5))
    assert one.cluster_centers_.tobytes() == many.cluster_centers_.tobytes()


@pytest.mark.parametrize("effort", [-1, np.inf, "yes", None])
def test_a_bad_effort_is_refused(effort):
    with pytest.raises(ValueError, match="relocate"):
        KMeans(2, relocate=effort).fit([[0], [1], [2]])


@pytest.mark.parametrize("start", [[0, 1, 2, 3], [0, 4, 1, 2]], ids=["right", "two in one group"])
def test_the_search_ends_once_groups_stand_apart(monkeypatch, start):
    groups, breaths, split = np.arange(2000) % 4, [], _Search.split
    X = np.random.default_rng(0).normal(size=(2000, 4)) + 30 * np.eye(4)[groups]
    monkeypatch.setattr(_Search, "split", lambda search, count: breaths.append(count) or split(search, count))
    model = KMeans(4, init=X[start], relocate=5, random_state=0).fit(X)
    assert len(set(zip(model.labels_, groups, strict=True))) == 4
    assert len(breaths) < 5


def test_evenly_spread_rows_never_count_as_standing_apart():
    line = np.arange(1200.0)[:, None]
    start = np.array([[100.0], [340], [590], [850], [1090]])
    assert (
        KMeans(5, init=start, relocate=1, max_iter=1, random_state=0).fit(line).inertia_ < 1.0005 * 1200 * 240**2 / 12
    )
