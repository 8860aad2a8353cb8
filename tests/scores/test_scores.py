"""The scores that stand on centres, on neighbours and on labels alone."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import metrics
from sklearn.datasets import make_circles
from strategies import blobs

import covey
from covey.scores.connectivity import connectivity, neighbour_rows

SCORES = [covey.sse, covey.calinski_harabasz_score, covey.davies_bouldin_score, covey.connectivity_score]
X = blobs(200, 4, 5)
LABELS = cdist(X, X[:5]).argmin(axis=1)


@pytest.mark.parametrize("name", ["calinski_harabasz_score", "davies_bouldin_score"])
@pytest.mark.parametrize("rows", [X, np.zeros_like(X), LABELS[:, None] * 1.0])
def test_centre_scores_match_scikit_learn(name, rows):
    assert getattr(covey, name)(rows, LABELS) == pytest.approx(getattr(metrics, name)(rows, LABELS))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("weight", [0, 1])
@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_values_that_are_not_finite_are_named(value, name, weight):
    with pytest.raises(ValueError, match=f"{name} at row 2, column 1"):
        covey.sse([[0, 1], [1, 2], [5, value], [6, 3]], [0, 0, 1, 1], sample_weight=[1, 1, weight, 1])


def test_textbook_sse():
    rows = [(1, 1), (2, 5), (4, 2), (7, 6)]
    assert (covey.sse(rows, [0] * 4), covey.sse(rows, range(4))) == (38, 0)
    assert covey.sse(np.float32([[100000], [100001], [100010], [100011]]), [0, 0, 1, 1]) == 1
    with pytest.raises(ValueError, match="Overflow"):
        covey.sse([[0], [1e200]], [0, 0])


@pytest.mark.parametrize("scale", [1, 1e-9, 1e-250, 1e250])
def test_scale_does_not_fool_davies_bouldin(scale):
    assert covey.davies_bouldin_score(np.c_[[0, 2, 10, 12]] * scale, [0, 0, 1, 1]) == pytest.approx(0.2)


@pytest.mark.parametrize("score", SCORES)
def test_weights_equal_repeated_rows(score):
    weights = np.random.default_rng(0).integers(4, size=len(X)) * (LABELS != 2)
    repeated = score(X.repeat(weights, axis=0), LABELS.repeat(weights))
    assert score(X, LABELS, sample_weight=weights) == pytest.approx(repeated, rel=1e-12)


@pytest.mark.parametrize("score", SCORES)
def test_storage_origin_and_names_change_nothing(score):
    rows = (X * 4).round()
    expected = pytest.approx(score(rows, LABELS), rel=1e-12)
    assert score(sparse.csc_array(rows), LABELS) == expected
    assert score(rows + 2.0**45, LABELS) == expected
    assert score(rows.tolist(), [f"group {-label}" for label in LABELS]) == expected
    assert score(rows, (LABELS * 50 - 100).astype(np.int8)) == expected


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "canberra"])
def test_connectivity_follows_its_definition_on_ties(metric):
    rows = X.round()
    distances = cdist(rows, rows, metric)
    near = np.argsort(distances + np.diag(np.full(len(X), np.inf)), axis=1, kind="stable")[:, :10]
    sizes = np.bincount(LABELS)
    chance = (sizes * (sizes - 1)).sum() / (len(X) * (len(X) - 1))
    expected = pytest.approx(((LABELS[near] == LABELS[:, None]).mean() - chance) / (1 - chance))
    assert covey.connectivity_score(rows, LABELS, metric=metric) == expected
    assert covey.connectivity_score(distances, LABELS, metric="precomputed") == expected
    assert connectivity(neighbour_rows(rows, metric=metric), LABELS) == expected
    with pytest.raises(ValueError, match="dense precomputed"):
        covey.connectivity_score(sparse.csr_array(distances), LABELS, metric="precomputed")


def test_connectivity_prefers_rings_where_the_silhouette_does_not():
    rows, rings = make_circles(1000, noise=0.02, factor=0.4, random_state=0)
    halves = rows[:, 0] > 0
    assert covey.connectivity_score(rows, rings) == 1 > covey.connectivity_score(rows, halves)
    assert covey.silhouette_score(rows, rings) < covey.silhouette_score(rows, halves)
    assert abs(covey.connectivity_score(rows, np.random.default_rng(0).permutation(rings))) < 0.06


def test_compare_gives_scikit_learn_scores_with_the_reference_as_truth():
    truth = np.where(X[:, 0] > 0, "up", "down")
    result = covey.compare(LABELS, truth)
    for name in result._fields[:9]:
        assert getattr(result, name) == pytest.approx(getattr(metrics, f"{name}_score")(truth, LABELS))
    assert result.classes.tolist() == ["down", "up"]
    assert result.contingency[1].tolist() == np.bincount(LABELS[truth == "up"], minlength=5).tolist()
    with pytest.raises(ValueError, match="reference has 3 values"):
        covey.compare(LABELS, truth[:3])
