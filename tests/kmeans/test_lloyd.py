"""From given centres, covey is the textbook's Lloyd in float64."""

import numpy as np
import oracles
import pytest
import sklearn.cluster
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from strategies import blobs, dtypes, matrices

from covey import KMeans
from covey.compute.checks import as_rows
from covey.kmeans.search import nearest_centres, search_for

NARROW, WIDE = 3, 97  # columns, one count for each way of searching
both_searches = pytest.mark.parametrize("columns", [NARROW, WIDE])
both_types = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def fit(X, start, max_iter=300):
    return KMeans(len(start), init=start, tol=0, max_iter=max_iter).fit(X)


def assert_follows_the_oracle(X, start, max_iter=30):
    steps = oracles.lloyd(X, start, max_iter)
    last = len(steps) - 1
    for count in {1, min(3, last), last}:
        model, expected = fit(X, start, count), steps[count]
        assert_array_equal(model.labels_, expected.labels)
        assert_array_equal(model.predict(X), expected.labels)
        assert_allclose(model.cluster_centers_, expected.centres, 1e-12, 1e-12 * float(np.median(np.abs(X))))
        assert_allclose(model.inertia_, expected.sse, 1e-9)


@pytest.mark.parametrize("dtype", [pytest.param(np.float32, marks=pytest.mark.kernels), np.float64])
@pytest.mark.parametrize(
    ("columns", "k"),
    [(1, 3), (2, 70), (3, 1), (5, 33), (16, 8), (33, 9), (48, 65), (64, 2), (97, 33), (130, 130), (201, 5)],
)
def test_step_for_step(columns, k, dtype):
    X = blobs(1003, columns, k, dtype)
    assert_follows_the_oracle(X, X[:k])


@pytest.mark.parametrize(("k", "n_jobs"), [(1, 1), (5, 3), (32, 1), (33, 3)])
def test_wide_rows_with_ties_or_bad_values(k, n_jobs):
    X = np.random.default_rng(0).integers(0, 2, (6001, 201)).astype(np.float32)
    model = KMeans(k, init=X[:k], max_iter=1, n_jobs=n_jobs).fit(X[:k])
    assert_array_equal(model.predict(X), oracles.nearest(X, X[:k]))
    for value, name in (np.nan, "NaN"), (np.inf, "infinity"):
        X[5000, 7] = value
        for method in model.predict, model.transform, model.score:
            with pytest.raises(ValueError, match=f"{name} at row 5000, column 7"):
                method(X)


@both_types
@pytest.mark.parametrize(("columns", "offset"), [(WIDE, 0), (WIDE, 1e4), (201, 0), (201, 1e4)])
def test_rows_all_but_midway_are_predicted_as_a_fit_labels_them(columns, offset, dtype):
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(2, columns)) + offset
    nudges = rng.normal(size=(600, columns)) * np.logspace(-17, -2, 600)[:, None]
    X = as_rows((centres.mean(axis=0) + nudges).astype(dtype))
    search = search_for(X, 2)
    search.assign(centres)
    assert_array_equal(nearest_centres(X, centres), search.labels)


@both_searches
def test_bounds_hold_over_a_long_run_on_many_blocks(columns):
    rng = np.random.default_rng(0)
    X = rng.random((20_000, 2)) @ rng.normal(size=(2, columns))
    ours = fit(X, X[:70], 60)
    theirs = sklearn.cluster.KMeans(70, init=X[:70], tol=0, max_iter=60).fit(X)
    assert_array_equal(ours.labels_, theirs.labels_)


@both_searches
@pytest.mark.parametrize("options", [{}, {"tol": 0}, {"tol": 0.01}, {"max_iter": 1}, {"max_iter": 4}], ids=str)
def test_matches_scikit_learn(columns, options):
    X, weights = blobs(2000, columns, 7), np.random.default_rng(0).random(2000)
    ours, theirs = (
        estimator(7, init=X[:7], **options).fit(X, sample_weight=weights)
        for estimator in (KMeans, sklearn.cluster.KMeans)
    )
    assert_array_equal(ours.labels_, theirs.labels_)
    assert ours.n_iter_ == theirs.n_iter_
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-12)
    assert_allclose(ours.inertia_, theirs.inertia_)
    assert_allclose(ours.transform(X), theirs.transform(X))
    assert_allclose(ours.score(X[:99], sample_weight=weights[:99]), theirs.score(X[:99], sample_weight=weights[:99]))


def with_outliers(X, size):
    X[[5, 300, 599]] *= size
    return X


def in_two_far_groups(X, gap):
    X[::2] += gap
    return X


AWKWARD = {
    "far float32": lambda X: (X + 1e5).astype(np.float32),
    "tiny float32": lambda X: (X * 1e-36).astype(np.float32),
    "huge float32": lambda X: (X * 1e37).astype(np.float32),
    "outliers float32": lambda X: with_outliers(X, 1e20).astype(np.float32),
    "far groups float32": lambda X: in_two_far_groups(X, 1e4).astype(np.float32),
    "far": lambda X: X + 1e8,
    "tiny": lambda X: X * 1e-140,
    "huge": lambda X: X * 1e140,
    "outliers": lambda X: with_outliers(X, 1e100),
    "far groups": lambda X: in_two_far_groups(X, 1e8),
    "unequal columns": lambda X: X * np.logspace(-8, 8, X.shape[1]),
    "a huge constant column": lambda X: np.column_stack([X, np.full(len(X), 2.0**80)]),
    "mostly zero rows": lambda X: np.vstack([X, np.zeros((1000, X.shape[1]))]) * 1e-30,
}


@both_searches
@pytest.mark.parametrize(
    "kind", [pytest.param(kind, marks=[pytest.mark.kernels] if "float32" in kind else []) for kind in AWKWARD]
)
def test_awkward_data_is_no_exception(kind, columns):
    X = AWKWARD[kind](blobs(600, columns, 10))
    assert_follows_the_oracle(X, X[:35] if "outliers" not in kind else X[np.r_[:33, 300, 599]])


@both_searches
@pytest.mark.parametrize("exponent", [-900, -300, 300, 500])
def test_units_that_are_powers_of_two_change_no_bit(columns, exponent):
    X = blobs(300, columns, 5)
    plain, scaled = (KMeans(5, random_state=0).fit(rows) for rows in (X, np.ldexp(X, exponent)))
    assert_array_equal(scaled.labels_, plain.labels_)
    assert_array_equal(scaled.predict(np.ldexp(X, exponent)), plain.labels_)
    assert_array_equal(scaled.cluster_centers_, np.ldexp(plain.cluster_centers_, exponent))
    assert_array_equal(scaled.transform(np.ldexp(X, exponent)), np.ldexp(plain.transform(X), exponent))


@both_searches
def test_a_huge_row_passing_through_a_cluster_leaves_no_trace(columns):
    X = np.repeat([[0.1], [0.2], [0.4], [1e17], [1.5e17]], columns, axis=1)
    model = fit(X, np.repeat([[0], [2.5e17]], columns, axis=1))
    assert model.labels_.tolist() == [0, 0, 0, 1, 1]
    assert_allclose(model.cluster_centers_[0], 0.7 / 3, 1e-14)


@pytest.mark.kernels
@both_searches
@settings(max_examples=40)
@given(data=st.data())
def test_ties_go_to_the_lowest_numbered_centre(columns, data):
    X, centres = (data.draw(matrices(columns, 150, np.float32, whole=True)) for _ in range(2))
    centres = np.random.default_rng(0).permutation(np.unique(centres, axis=0))
    assert_array_equal(fit(centres, centres).predict(X), oracles.nearest(X, centres))


@both_searches
def test_rows_a_hair_from_a_boundary_fall_on_the_right_side(columns):
    rng = np.random.default_rng(0)
    centres = blobs(70, columns, 70)
    neighbours = oracles.squared_distances(centres, centres).argsort(axis=1)[:, 1]
    shares = 0.5 + rng.choice([-1, 1], (20, 70, 1)) * np.logspace(-12, -2, 20)[:, None, None]
    X = (centres + shares * (centres[neighbours] - centres)).reshape(-1, columns)
    assert_array_equal(fit(centres, centres).predict(X), oracles.nearest(X, centres))


@both_searches
@both_types
def test_integer_grids_step_for_step(columns, dtype):
    X = np.zeros((1000, columns), dtype)
    X[:, [0, columns // 2, -1]] = np.random.default_rng(0).permutation(np.indices((10, 10, 10)).reshape(3, -1).T)
    assert_follows_the_oracle(X, X[:40])


@given(st.data(), st.sampled_from([1, 2, 9, WIDE]), dtypes, st.integers(1, 40))
def test_any_small_fit_ends_at_a_fixed_point(data, columns, dtype, k):
    X = data.draw(matrices(columns, dtype=dtype))
    assume(len(X) > 1)
    k = min(k, len(np.unique(X, axis=0)))
    model = KMeans(k, tol=0, init=data.draw(st.sampled_from(["k-means++", "random"])), n_init=1, random_state=0).fit(X)
    squares = oracles.squared_distances(X, model.cluster_centers_)
    assert_allclose(squares[np.arange(len(X)), model.labels_], squares.min(axis=1), 1e-13)
    means = [X[model.labels_ == cluster].mean(axis=0, dtype=np.float64) for cluster in range(k)]
    assert_allclose(model.cluster_centers_, means, atol=1e-13, equal_nan=False)


@both_searches
def test_weights_equal_repeated_rows(columns):
    X, weights = blobs(500, columns, 6), np.random.default_rng(0).integers(0, 4, 500)
    weighted = KMeans(6, init=X[weights > 0][:6]).fit(X, sample_weight=weights)
    repeated = KMeans(6, init=X[weights > 0][:6]).fit(X.repeat(weights, axis=0))
    assert_array_equal(weighted.labels_.repeat(weights), repeated.labels_)
    assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_, atol=1e-13)
    assert_allclose(weighted.inertia_, repeated.inertia_)
    assert weighted.n_iter_ == repeated.n_iter_
