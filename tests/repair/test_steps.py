"""The steps that mend a labelling."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import covey
from covey import repair

TRUTH = np.arange(5).repeat([100, 90, 80, 70, 60])


def groups(columns=2, seed=0):
    """Five unit Gaussians, each 20 from the next."""
    rows = np.random.default_rng(seed).normal(size=(len(TRUTH), columns))
    rows[:, 0] += 20 * TRUTH
    return rows


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, lambda X: X * 1e200, lambda X: X + 1e12])
@pytest.mark.parametrize("columns", [1, 2, 40])
def test_steps_compose_to_undo_three_faults(form, columns):
    X, labels = groups(columns), TRUTH.copy()
    labels[TRUTH == 1] = 2
    labels[(TRUTH == 0) & (X[:, 0] > 0)] = 7
    labels[-2:], labels[0] = 9, -1
    X, given = form(X), labels.copy()
    mended = repair.renumber(repair.merge_close(X, repair.split_loose(X, repair.dissolve_tiny(X, labels))))
    assert mended.tolist() == [-1, *TRUTH[1:]]
    assert np.array_equal(labels, given)


@pytest.mark.parametrize("step", [repair.dissolve_tiny, repair.split_loose, repair.merge_close])
def test_nothing_to_mend_changes_nothing(step):
    for labels in 3 * TRUTH, 0 * TRUTH, 0 * TRUTH - 1:
        assert np.array_equal(step(groups(200), labels), labels)
    assert np.array_equal(step(groups(), np.array(list("abcde"))[TRUTH]), TRUTH)


@pytest.mark.parametrize("count", [300, 3000])
def test_rows_of_tiny_clusters_join_their_nearest_row(count):
    X = np.random.default_rng(0).normal(size=(count, 3))
    labels, kept = np.arange(count), count // 2
    labels[:kept] %= 3
    expected = labels[cdist(X, X[:kept]).argmin(axis=1)]
    assert np.array_equal(repair.dissolve_tiny(X, labels, 2), expected)


@pytest.mark.parametrize("min_size", [70, 70 / 400])
def test_a_cluster_of_exactly_the_least_size_is_kept(min_size):
    labels = repair.dissolve_tiny(groups(), TRUTH, min_size, into="outliers")
    assert np.array_equal(labels, np.where(TRUTH == 4, -1, TRUTH))


def test_splitting_keeps_its_limits():
    X = groups()
    labels = repair.split_loose(X, 0 * TRUTH, max_radius=1)
    assert max(np.sqrt(X[labels == label].var(axis=0).sum()) for label in set(labels)) <= 1
    assert len(set(repair.split_loose(X, 0 * TRUTH, max_radius=1, max_clusters=3))) == 3
    assert covey.sse(X.round(-1) / 3, repair.split_loose(X.round(-1) / 3, 0 * TRUTH, max_radius=0)) == 0


def test_merging_keeps_its_limits():
    X, labels = [[0], [1], [3], [10], [10]], [0, 1, 2, 3, 4]
    assert repair.merge_close(X, labels, max_gap=2).tolist() == [0, 0, 2, 3, 3]
    assert repair.merge_close(X, labels, max_gap=2.5).tolist() == [0, 0, 0, 3, 3]
    assert repair.merge_close(X, labels, max_gap=100, max_radius=0.5).tolist() == [0, 0, 2, 3, 3]


def test_renumbering_is_by_size_and_then_by_first_row():
    assert repair.renumber([9, -1, -1, -1, 4, 2, 2]).tolist() == [1, -1, -1, -1, 2, 0, 0]
    assert repair.renumber(["b", "a", "c", "c"]).tolist() == [1, 2, 0, 0]
    assert repair.renumber([1.0, -1.0]).tolist() == [0, -1]


def test_matching_is_the_best_overall_rather_than_greedy():
    labels, earlier = np.repeat([[0, 0], [0, 1], [1, 0], [2, -1], [-1, 2]], [5, 4, 4, 3, 3], axis=0).T
    assert np.array_equal(repair.match(labels, earlier), np.array([1, 0, 3, -1])[labels])


def test_runs_on_other_rows_are_matched_by_their_means():
    shuffled = np.array([3, 0, 4, 1, 2])[TRUTH]
    matched = repair.match(shuffled, 10 + TRUTH[:-60], X=groups(seed=1), X_earlier=groups()[:-60])
    assert np.array_equal(matched, 10 + TRUTH)


@pytest.mark.parametrize(
    ("call", "fault"),
    [
        (lambda X: repair.dissolve_tiny(X, TRUTH, 500), "the largest has 100 rows"),
        (lambda X: repair.dissolve_tiny(X, TRUTH, into="bin"), "into must be"),
        (lambda X: repair.split_loose(X, TRUTH, -1), "max_radius"),
        (lambda X: repair.merge_close(X, TRUTH[1:]), "399 values"),
        (lambda X: repair.merge_close(X * np.nan, TRUTH), "NaN at row 0"),
        (lambda X: repair.match(TRUTH, TRUTH, X=X), "both X and X_earlier"),
        (lambda X: repair.match(TRUTH, TRUTH, X=X, X_earlier=X[1:]), "X_earlier has 399 rows"),
    ],
)
def test_bad_input_is_named(call, fault):
    with pytest.raises(ValueError, match=fault):
        call(groups())
