"""`Diana` against the textbook's algorithm and against R."""

import json
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import cophenet
from scipy.spatial.distance import pdist, squareform
from sklearn.exceptions import ConvergenceWarning
from strategies import blobs, matrices

from covey import Diana
from covey.hierarchy import divisive


def textbook_heights(distances):
    """For each pair, the diameter of the last cluster that holds both. On a tie, the first row moves."""
    heights, waiting = np.zeros(distances.shape), [list(range(len(distances)))]
    for rest in waiting:
        heights[np.ix_(rest, rest)] = distances[np.ix_(rest, rest)].max()
        group = []
        while len(rest) > 1:
            gains = distances[np.ix_(rest, rest)].sum(axis=1) / (len(rest) - 1)
            if group:
                gains -= distances[np.ix_(rest, group)].sum(axis=1) / len(group)
            if group and gains.max() <= 0:
                break
            group.append(rest.pop(gains.argmax()))
        waiting += [rest, sorted(group)] if group else []
    return squareform(heights)


def heights(rows, metric):
    return cophenet(Diana(1, metric=metric).fit(rows).tree_.linkage)


@pytest.mark.kernels
@pytest.mark.parametrize(
    "metric", ["euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine", "correlation", "canberra"]
)
def test_is_the_textbook_algorithm(metric):
    rows = blobs(90, 5, 3)
    assert_allclose(heights(rows, metric), textbook_heights(squareform(pdist(rows, metric))), 1e-9)


@settings(max_examples=25)
@given(st.integers(1, 4).flatmap(lambda columns: matrices(columns, 24, whole=True)).filter(lambda rows: len(rows) > 1))
def test_ties_go_as_in_exact_arithmetic(rows):
    distances = squareform(pdist(rows, "cityblock"))
    expected = textbook_heights(np.vectorize(Fraction)(distances))
    assert_array_equal(heights(rows, "manhattan"), expected)
    assert_array_equal(heights(distances, "precomputed"), expected)


@pytest.mark.parametrize(
    "rows",
    [
        np.r_[blobs(60, 2, 3), [[1e17, 0]]],
        1.3 ** np.arange(80)[:, None],
        blobs(80, 300, 1),
        blobs(60, 3, 2, np.float32) + 1e4,
    ],
    ids=["far outlier", "growing gaps", "wide", "float32 far from the origin"],
)
def test_inherited_sums_stay_exact(rows):
    assert_allclose(heights(rows, "euclidean"), textbook_heights(squareform(pdist(rows))), 1e-12)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("name", ["agriculture", "ruspini", "usarrests_scaled", "votes_repub"])
def test_equals_r(shared_data, name, metric):
    answers = json.loads((shared_data / "r-answers" / f"{name}.json").read_text())
    expected, model = answers["diana"][metric], Diana(metric=metric).fit(answers["X"])
    if expected["heights_stable"]:
        assert_allclose(model.tree_.linkage[:, 2], expected["heights_sorted"], 1e-9)
    if expected["coefficient_stable"]:
        assert model.divisive_coefficient_ == pytest.approx(expected["coefficient"], 1e-9)
    for k, labels in expected["partitions"].items():
        if int(k) not in expected["k_unstable"] + expected["k_cut_at_tied_height"]:
            assert model.tree_.cut(int(k)).tolist() == labels


def test_threads_and_pauses_change_nothing(monkeypatch):
    rows = blobs(3000, 4, 5)
    alone = Diana(n_jobs=1).fit(rows).tree_.linkage
    monkeypatch.setattr(divisive, "_LONGEST_CALL", 1e5)
    assert_array_equal(Diana(n_jobs=8).fit(rows).tree_.linkage, alone)


def test_equal_and_equidistant_rows():
    with pytest.warns(ConvergenceWarning, match="must part equal ones"):
        assert set(Diana(7).fit_predict(np.ones((1500, 2)))) == set(range(7))
    assert Diana(3).fit_predict(np.eye(40)).tolist() == [0, 1] + [2] * 38


def test_huge_values():
    assert_allclose(Diana().fit([[0], [1e200], [3e200]]).tree_.linkage[:, 2], [1e200, 3e200])
    with pytest.raises(ValueError, match="Overflow"):
        Diana(metric="sqeuclidean").fit([[0], [1e200], [3e200]])


@pytest.mark.parametrize(
    ("matrix", "fault"),
    [
        ([[0, 1]], "square"),
        ([[0, 1], [2, 0]], "symmetric"),
        ([[0, 1], [1, 1]], "row 1"),
        ([[0, -1], [-1, 0]], "Negative"),
    ],
)
def test_bad_matrices(matrix, fault):
    with pytest.raises(ValueError, match=fault):
        Diana(1, metric="precomputed").fit(matrix)
