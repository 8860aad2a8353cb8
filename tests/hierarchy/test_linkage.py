"""Linkage against scipy, R, and a replay that checks every merge."""

import json
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from processes import run_python
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from strategies import blobs, matrices

import covey
from covey.hierarchy import linkage as entry
from covey.hierarchy import stages

OF_CENTRES = ["ward", "centroid", "median"]
METHODS = ["single", "complete", "average", "weighted", *OF_CENTRES]
METRICS = ["euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine", "correlation"]
PAIRS = [(method, metric) for method in METHODS for metric in (METRICS[:1] if method in OF_CENTRES else METRICS)]


@contextmanager
def route(name):
    """Send even tiny inputs to the matrix, through searches to the end, or through searches and then the matrix."""
    with pytest.MonkeyPatch.context() as patch:
        if name != "matrix":
            patch.setattr(entry, "_SMALL", 1)
            patch.setattr(entry, "suits_scan", lambda rows: False)
            patch.setattr(stages, "_FEW", 4 if name == "searches" else 16)
            patch.setattr(stages, "_FEWEST_IN_A_ROUND", 4)
            patch.setattr(stages, "matrix_cost", lambda count: np.inf)
            patch.setattr(entry, "matrix_cost", lambda count: np.inf)
        yield


def assert_legal(Z, distances, method, weights=None):
    """Replay the merges by the textbook's updates: each must be a least dissimilarity, at its height."""
    count = len(Z) + 1
    masses = np.concatenate([np.ones(count) if weights is None else weights, np.zeros(count - 1)])
    D = np.full((2 * count - 1,) * 2, np.inf)
    D[:count, :count] = squareform(distances) ** (2 if method in OF_CENTRES else 1)
    if method == "ward":
        D[:count, :count] *= 2 / np.add.outer(1 / masses[:count], 1 / masses[:count])
    np.fill_diagonal(D, np.inf)
    for new, (a, b, height, _) in enumerate(Z, count):
        a, b = int(a), int(b)
        value = height**2 if method in OF_CENTRES else height
        assert_allclose([D[a, b], D.min()], value, rtol=1e-9, atol=1e-14)
        masses[new] = masses[a] + masses[b]
        p, q = (0.5, 0.5) if method in ("weighted", "median") else masses[[a, b]] / masses[new]
        if method in ("single", "complete"):
            D[new] = (np.minimum if method == "single" else np.maximum)(D[a], D[b])
        elif method == "ward":
            D[new] = ((masses[a] + masses) * D[a] + (masses[b] + masses) * D[b] - masses * D[a, b]) / (
                masses[new] + masses
            )
        else:
            D[new] = p * D[a] + q * D[b] - (p * q * D[a, b] if method in OF_CENTRES else 0)
        D[:, new] = D[new]
        D[[a, b]] = D[:, [a, b]] = np.inf
    assert hierarchy.is_valid_linkage(Z, throw=True)


def check_legal(rows, pair, name, weighted):
    method, metric = pair
    rows = np.vstack([rows, rows[:1] * 2])
    if metric in ("cosine", "correlation"):
        rows = np.column_stack([rows, np.full((len(rows), 2), [7, -9])])
    weights = np.random.default_rng(0).integers(1, 6, len(rows)) / 2 if weighted else None
    with route(name):
        Z = covey.linkage(rows, method, metric, weights=weights)
    assert_legal(Z, np.maximum(pdist(rows, metric), 0), method, weights)


any_rows = st.sampled_from([1, 2, 3, 5, 17]).flatmap(matrices)
any_route = st.sampled_from(["matrix", "searches", "both"])


@settings(max_examples=400)
@given(any_rows, st.sampled_from(PAIRS + PAIRS[-3:] * 4), any_route, st.booleans())
def test_every_merge_is_a_legal_minimum(rows, pair, name, weighted):
    check_legal(rows, pair, name, weighted)


@pytest.mark.kernels
@settings(max_examples=25)
@given(any_rows, st.sampled_from(PAIRS), any_route)
def test_a_few_trees_on_every_build(rows, pair, name):
    check_legal(rows, pair, name, weighted=False)


@given(any_rows, st.sampled_from(METHODS), st.booleans())
def test_distances_give_legal_trees(rows, method, square):
    distances = pdist(np.vstack([rows, rows[:1] + 1]))
    Z = covey.linkage(squareform(distances), method, "precomputed") if square else covey.linkage(distances, method)
    assert_legal(Z, distances, method)


@pytest.mark.parametrize(("method", "metric"), PAIRS)
def test_equals_scipy_without_ties(method, metric):
    rows = blobs(2200, 4 if metric in ("cosine", "correlation") else 3, 5)
    assert_allclose(covey.linkage(rows, method, metric), hierarchy.linkage(rows, method, metric), 1e-9, 1e-15)


@pytest.mark.parametrize("method", ["ward", "centroid"])
def test_wide_noise_goes_to_the_matrix_after_trial_searches(method, monkeypatch):
    rows = np.random.default_rng(0).normal(size=(1600, 120))
    monkeypatch.setattr(entry, "_matrix_is_quicker", lambda *_: False)
    monkeypatch.delattr(stages._Stage, "_search")
    assert_allclose(covey.linkage(rows, method), hierarchy.linkage(rows, method), 1e-9)


def test_ties_that_no_search_prunes_go_to_the_matrix_at_once(monkeypatch):
    rows = np.unique(np.random.default_rng(0).integers(2, size=(1600, 24)), axis=0)
    monkeypatch.delattr(stages, "merge_mutual")
    assert covey.linkage(rows, "complete", "chebyshev")[:, 2].tolist() == [1] * (len(rows) - 1)


@pytest.mark.parametrize("method", METHODS)
def test_threads_change_no_bit(method):
    rows = np.round(blobs(12_000, 5, 8) * 2)
    assert_array_equal(covey.linkage(rows, method, n_jobs=1), covey.linkage(rows, method, n_jobs=5))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ["matrix", "both"])
def test_tight_groups_far_apart_keep_their_heights(method, name):
    rows = blobs(300, 2, 3) + np.arange(300)[:, None] % 3 * 1e11
    with route(name):
        assert_allclose(covey.linkage(rows, method), hierarchy.linkage(rows, method), 1e-9)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scale", [2.0**-700, 2.0**700])
def test_units_only_scale_the_heights(method, scale):
    rows = blobs(50, 3, 3)
    expected = covey.linkage(rows, method) * [1, 1, scale, 1]
    assert_allclose(covey.linkage(rows * scale, method), expected, 1e-12)
    assert_allclose(covey.linkage(pdist(rows) * scale, method), expected, 1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_weights_equal_repeated_rows(method):
    rows, counts = blobs(40, 3, 3), np.arange(40) % 3 + 1
    expected = hierarchy.linkage(rows.repeat(counts, axis=0), method)[-39:, 2]
    assert_allclose(covey.linkage(rows, method, weights=counts)[:, 2], expected, 1e-9)
    assert_allclose(covey.linkage(pdist(rows), method, weights=counts)[:, 2], expected, 1e-9)


@pytest.mark.parametrize("name", ["agriculture", "ruspini", "usarrests_scaled", "votes_repub"])
def test_equals_agnes(name, shared_data):
    answers = json.loads((shared_data / "r-answers" / f"{name}.json").read_text())
    rows = np.array(answers["X"], float)
    for metric, methods in answers["agnes"].items():
        for method, answer in methods.items():
            if answer["heights_stable"]:
                Z = (
                    covey.linkage(pdist(rows, "cityblock"), method)
                    if metric == "manhattan"
                    else covey.linkage(rows, method)
                )
                assert_allclose(Z[:, 2], answer["heights_sorted"], 1e-9)


def test_memory_grows_with_the_rows_and_not_the_pairs():
    rows = blobs(20_000, 2, 4)
    covey.linkage(rows[:2000], "average")
    tracemalloc.start()
    covey.linkage(rows, "average")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6  # the condensed matrix is 1,600 MB


def column(*values):
    return np.array(values, float)[:, None]


def test_known_answers():
    assert covey.linkage(column(0, 2, 3, 10))[:, 2].tolist() == [1, 2, 7]
    assert covey.linkage([(0, 0), (4, 0), (2, 3.5)], "centroid").tolist() == [[0, 1, 4, 2], [2, 3, 3.5, 3]]
    assert covey.linkage(squareform([2, 7, 5]), metric="precomputed")[:, 2].tolist() == [2, 5]
    assert covey.linkage(np.ones((2, 3)), metric="cosine")[0, 2] == 0
    assert_allclose(covey.linkage(column(0, 1e200, 3e200))[:, 2], [1e200, 2e200])
    assert covey.linkage(np.arange(70_000)[:, None])[:, 2].tolist() == [1] * 69_999


@pytest.mark.parametrize("method", METHODS)
def test_equal_rows_merge_at_zero(method):
    Z = covey.linkage(np.ones((2000, 3)), method)
    assert hierarchy.is_valid_linkage(Z)
    assert not Z[:, 2].any()


def test_other_metrics_and_leaf_ordering_go_to_scipy():
    rows = np.abs(blobs(30, 4, 3))
    for metric in "canberra", lambda a, b: abs(a - b).sum() ** 0.5:
        assert_allclose(covey.linkage(rows, "average", metric), hierarchy.linkage(rows, "average", metric))
    assert_allclose(covey.linkage(rows, "ward", "euclidean", True), hierarchy.linkage(rows, "ward", "euclidean", True))


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (squareform([2, 7, 5]), {}, "looks like a matrix of distances"),
        ([(0, 0), (3, 1), (1, 3)], {"metric": "cosine"}, "row 0 is all zeros"),
        ([(0, 1), (np.nan, 1)], {}, "NaN at row 1, column 0"),
        ([1, 2, -3], {}, "rows 1 and 2 is -3"),
        ([1, np.nan, 3], {}, "rows 0 and 2 is nan"),
        ([1, 2, 3, 4], {}, "4 values are no condensed matrix"),
        ([(1, 2)], {}, "at least 2 rows"),
        ([(0, 1), (2, 0)], {"metric": "precomputed"}, "not symmetric"),
        (column(-1e308, 1e308), {}, "Overflow"),
        (column(1, 2), {"method": "ward", "metric": "cosine"}, "needs Euclidean"),
        (column(1, 2), {"method": "wards"}, "method must be one of"),
        (column(1, 2), {"metric": "euclidian"}, "euclidian"),
        (column(1, 2), {"weights": [1, 0]}, "0.0 at row 1"),
        (np.zeros((10**6, 1)), {"metric": "canberra"}, "GB of memory"),
    ],
)
def test_refusals_name_the_cause(y, options, message):
    with pytest.raises(ValueError, match=message):
        covey.linkage(y, **options)


def test_linkage_loads_no_scikit_learn():
    assert run_python("-c", "import sys, covey; covey.linkage([[0], [1]]); print('sklearn' in sys.modules)") == "False"
