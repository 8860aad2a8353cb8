"""Silhouettes against the definition, scikit-learn and R, by every route that computes them."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import metrics
from strategies import blobs, matrices

import covey
from covey.scores.silhouette import silhouettes

NORMS = ["euclidean", "cityblock", "chebyshev"]


def by_definition(X, labels, metric="euclidean"):
    distances, names = cdist(X, X, metric), np.unique(labels)
    members = labels[:, None] == names
    sums, sizes = distances @ members, members.sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        own = (sums / (sizes - 1))[members]
        nearest = np.where(members, np.inf, sums / sizes).min(axis=1)
        return np.nan_to_num((nearest - own) / np.maximum(own, nearest))


def labelled(count, columns, clusters, seed=0):
    """Rows labelled by the nearest of a few of them, so that clusters are unequal and some are far apart."""
    X = blobs(count, columns, clusters, seed=seed)
    return X, cdist(X, X[:clusters]).argmin(axis=1)


@pytest.mark.kernels
@settings(max_examples=60)
@given(st.integers(1, 20).flatmap(matrices), st.integers(2, 30), st.sampled_from([*NORMS, "sqeuclidean"]))
def test_small_inputs_with_ties_follow_the_definition(X, clusters, metric):
    X = np.vstack([X, X[:1], X[:1] + 1])
    labels = np.random.default_rng(clusters).permutation(len(X)) % min(clusters, len(X) - 1)
    found = covey.silhouette_samples(X, labels, metric=metric)
    np.testing.assert_allclose(found, by_definition(X, labels, metric), atol=1e-12)


@pytest.mark.kernels
@pytest.mark.parametrize("metric", NORMS)
@pytest.mark.parametrize(("columns", "clusters"), [(1, 7), (2, 2), (3, 25), (150, 3)])
def test_skipping_clusters_changes_nothing(metric, columns, clusters):
    X, labels = labelled(1301, columns, clusters)
    X, labels[-1] = X.round(1), clusters
    found = covey.silhouette_samples(X, labels, metric=metric)
    np.testing.assert_allclose(found, by_definition(X, labels, metric), atol=1e-12)


@pytest.mark.kernels
@pytest.mark.parametrize("kind", ["plain", "tied", "far row", "two scales"])
def test_screening_wide_rows_changes_nothing(kind):
    X, labels = blobs(1100, 67, 9), np.arange(1100) % 9
    if kind == "tied":
        X = X[np.arange(1100) // 9] + 1e-6 * X  # the clusters are all but copies of each other
    X[0] *= 1e12 if kind == "far row" else 1
    X[::2] += 1e4 if kind == "two scales" else 0
    steps = set()
    with covey.on_progress(lambda step, done, total: steps.add(step)):
        np.testing.assert_allclose(covey.silhouette_samples(X, labels), by_definition(X, labels), atol=1e-12)
    assert "nearest clusters" in steps


def test_a_ring_is_not_taken_for_near_because_its_mean_is():
    angles, noise = np.linspace(0, 2 * np.pi, 400), np.random.default_rng(0).normal(size=(800, 2))
    X = np.vstack([100 * np.c_[np.cos(angles), np.sin(angles)], noise[:400], noise[400:] + 30])
    labels = np.arange(3).repeat(400)
    np.testing.assert_allclose(covey.silhouette_samples(X, labels), by_definition(X, labels), atol=1e-12)


@pytest.mark.parametrize(
    ("metric", "parameters"),
    [(name, {}) for name in ["l1", "l2", "cosine", "correlation", "canberra", "seuclidean", "mahalanobis"]]
    + [("minkowski", {"p": 3}), (lambda one, other, power: abs(one - other).sum() ** power, {"power": 0.5})],
)
def test_every_metric_matches_scikit_learn(metric, parameters):
    X, labels = labelled(90, 5, 4)
    names = np.array(["d", "b", "c", "a"])[labels].tolist()
    expected = metrics.silhouette_samples(X, names, metric=metric, **parameters)
    np.testing.assert_allclose(covey.silhouette_samples(X, names, metric=metric, **parameters), expected, atol=1e-9)
    assert covey.silhouette_score(X, names, metric=metric, **parameters) == pytest.approx(expected.mean())


@pytest.mark.filterwarnings("error")
def test_boolean_rows_stay_boolean():
    X, labels = labelled(90, 8, 4)
    expected = metrics.silhouette_score(X > 0, labels, metric="jaccard")
    assert covey.silhouette_score(X > 0, labels, metric="jaccard") == pytest.approx(expected)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "cityblock"])
def test_sparse_rows_and_matrices_equal_dense_rows(metric):
    X, labels = labelled(200, 30, 4)
    X[X < 0.5], X[:, 3] = 0, 0
    expected = by_definition(X, labels, metric)
    matrix = cdist(X, X, metric)
    for given_as, name in (
        (sparse.coo_matrix(X), metric),
        (matrix, "precomputed"),
        (sparse.csr_array(matrix), "precomputed"),
    ):
        np.testing.assert_allclose(covey.silhouette_samples(given_as, labels, metric=name), expected, atol=1e-12)


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_matrix_may_be_lopsided_with_rounding_on_its_diagonal(dtype):
    random = np.random.default_rng(0)
    matrix, labellings = random.integers(1, 9, (37, 37)).astype(dtype), random.integers(4, size=(2, 37))
    np.fill_diagonal(matrix, 0)
    results = silhouettes(matrix - np.finfo(dtype).eps * np.eye(37, dtype=dtype), labellings, metric="precomputed")
    for labels, result in zip(labellings, results, strict=True):
        expected = metrics.silhouette_samples(matrix.astype(float), labels, metric="precomputed")
        np.testing.assert_allclose(result.values, expected, atol=1e-12)


@pytest.mark.parametrize("name", ["agriculture", "flower", "ruspini", "usarrests_scaled", "votes_repub"])
def test_widths_are_those_of_r(shared_data, name):
    answers = json.loads((shared_data / "r-answers" / f"{name}.json").read_text())
    for metric, answer in answers["silhouette_pam3"].items():
        X, metric = (answers["gower"]["matrix"], "precomputed") if metric == "gower" else (answers["X"], metric)
        found = covey.silhouette_samples(X, answer["labels"], metric=metric)
        np.testing.assert_allclose(found, answer["widths"], atol=1e-12)


@pytest.mark.parametrize("count", [60, 1100])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "seuclidean"])
def test_weights_equal_repeated_rows(count, metric):
    X, labels = labelled(count, 3, 5)
    weights = np.random.default_rng(0).integers(3, size=count) * ((labels > 0) | (count > 100))
    repeated = covey.silhouette(X.repeat(weights, axis=0), labels.repeat(weights), metric=metric)
    weighted = covey.silhouette(X, labels, metric=metric, sample_weight=weights)
    np.testing.assert_allclose(weighted.values.repeat(weights), repeated.values, atol=1e-12)
    assert weighted.score == pytest.approx(repeated.values.mean())


@pytest.mark.parametrize("weight", [1 / 60, 1e-300])
def test_equal_small_weights_change_nothing(weight):
    X, labels = labelled(60, 3, 5)
    assert covey.silhouette_score(X, labels, sample_weight=weight) == pytest.approx(covey.silhouette_score(X, labels))


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
@pytest.mark.parametrize(("scale", "shift"), [(1e200, 0), (1e-200, 0), (1, 2.0**44)])
def test_units_and_origin_change_nothing(metric, scale, shift):
    X, labels = labelled(1100, 2, 6)
    X = (X * 16).round()
    found = covey.silhouette_samples(X * scale + shift, labels, metric=metric)
    np.testing.assert_allclose(found, by_definition(X, labels, metric), atol=1e-12)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "canberra"])
def test_many_labellings_equal_each_alone(metric):
    X = blobs(300, 4, 5)
    labellings = [cdist(X, X[k : 2 * k]).argmin(axis=1) for k in range(2, 9)]
    for labels, result in zip(labellings, silhouettes(X, labellings, metric=metric, sample_size=80), strict=True):
        np.testing.assert_allclose(result.values, by_definition(X, labels, metric)[result.rows], atol=1e-12)
        assert set(labels[result.rows]) == set(labels)


@pytest.mark.parametrize(("columns", "sample_size"), [(8, None), (8, 3000), (64, None)])
def test_threads_change_no_bit(columns, sample_size):
    X, labels = labelled(6000, columns, 10)
    runs = [covey.silhouette(X, labels, sample_size=sample_size, random_state=0, n_jobs=jobs) for jobs in (1, 2, 8)]
    assert len({run.values.tobytes() for run in runs}) == 1


def test_one_row_cluster():
    assert covey.silhouette_samples([[0], [2], [10]], [0, 0, 1]).tolist() == [0.8, 0.75, 0]


def test_sampling_loses_no_cluster():
    labels = np.repeat([0, 1], [9997, 3])
    assert covey.silhouette_score(100 * labels[:, None], labels, sample_size=50) == 1
    assert covey.silhouette(100 * labels[:, None], labels, sample_size=50)[:2] == (1, 0)


def test_the_error_of_a_sample_is_its_real_spread():
    X, labels = labelled(2000, 3, 6)
    truth = covey.silhouette_score(X, labels)
    draws = [covey.silhouette(X, labels, sample_size=200, random_state=seed) for seed in range(150)]
    misses = np.array([(draw.score - truth) / draw.error for draw in draws])
    assert abs(misses.mean()) < 0.3
    assert 0.8 < misses.std() < 1.2
    assert covey.silhouette_score(X, labels, sample_size=500, random_state=0) == pytest.approx(truth, abs=0.03)


@pytest.mark.parametrize(
    ("X", "labels", "options", "fault"),
    [
        ([[0], [1], [2]], [0, 0, 0], {}, "Number of labels is 1"),
        ([[0], [1], [2]], [0, 1, 2], {}, "Number of labels is 3"),
        ([[0], [1], [2]], [0, 1], {}, "2 values, but there are 3 rows"),
        ([[0], [1], [2]], [0, np.nan, 0], {}, "missing value at row 1"),
        ([[0], [1], [2]], ["a", None, "a"], {}, "none missing"),
        ([[0], [np.nan], [2]], [0, 1, 0], {}, "NaN at row 1"),
        ([[0], [1], [2]], [0, 1, 0], {"metric": "cosine"}, "row 0 is all zeros"),
        ([[0], [1], [2]], [0, 1, 0], {"metric": "nearby"}, "nearby"),
        ([[0], [1], [2]], [0, 1, 0], {"sample_size": 0}, "sample_size"),
        ([[0], [1], [2]], [0, 1, 0], {"metric": "precomputed"}, "square"),
        (np.ones((3, 3)), [0, 1, 0], {"metric": "precomputed"}, "diagonal"),
        (np.eye(3) - 1, [0, 1, 0], {"metric": "precomputed"}, "from row 0 to row 1 is -1"),
    ],
)
def test_bad_input_is_named(X, labels, options, fault):
    with pytest.raises(ValueError, match=fault):
        covey.silhouette_score(X, labels, **options)
