"""Prototypes stand in for any labelling."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.datasets import make_circles, make_moons
from strategies import blobs, matrices

from covey import KMeans
from covey.compute.checks import as_rows
from covey.compute.threads import using_threads
from covey.kmeans.prototypes import FEWEST_ROWS, find_prototypes


def spirals(count):
    angles, labels = np.linspace(3, 18, count), np.arange(count) % 2
    return np.c_[np.cos(angles), np.sin(angles)] * (angles * (2 * labels - 1))[:, None], labels


@pytest.mark.parametrize(
    ("shape", "most"),
    [
        (make_circles(30_000, noise=0.04, factor=0.5, random_state=0), 40),
        (make_moons(500, noise=0.05, random_state=0), 20),
        (spirals(2000), 150),
    ],
    ids=["rings", "moons", "spirals"],
)
def test_follow_any_shape(shape, most):
    rows, labels = as_rows(shape[0]), shape[1]
    found = find_prototypes(rows, labels)
    assert found.agreement > 0.995
    assert len(found.points) <= most
    assert found.agreement == pytest.approx(np.mean(found.predict(rows) == labels))
    assert_allclose(np.bincount(found.clusters, found.weights), np.bincount(labels))
    assert len(find_prototypes(rows, labels, limit=5).points) <= 5
    with using_threads(1):
        assert_array_equal(find_prototypes(rows, labels).points, found.points)


def test_of_k_means_are_its_centres():
    rows = as_rows(blobs(2000, 4, 5))
    model = KMeans(5, tol=0, relocate=0, random_state=0).fit(rows)
    found = find_prototypes(rows, model.labels_)
    assert_allclose(found.points, model.cluster_centers_)
    assert found.agreement == 1


@settings(max_examples=40)
@given(matrices(3), st.integers(0, 99))
def test_are_means_of_several_labelled_rows(rows, seed):
    rng = np.random.default_rng(seed)
    labels, weights = rng.choice([-1, 2, 7], len(rows)), rng.integers(3, size=len(rows))
    labels[0], weights[0] = 7, 1
    kept = (labels >= 0) & (weights > 0)
    found = find_prototypes(as_rows(np.where(kept[:, None], rows, 1e6)), labels, weights)
    assert_array_equal(np.unique(found.clusters), np.unique(labels[kept]))
    for cluster in set(found.clusters):
        own, members = found.clusters == cluster, kept & (labels == cluster)
        assert found.sizes[own].sum() == members.sum()
        assert found.sizes[own].min() >= min(FEWEST_ROWS, members.sum())
        assert_allclose(found.weights[own] @ found.points[own], weights[members] @ rows[members], atol=1e-12)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation", "manhattan", "chebyshev"])
@pytest.mark.parametrize("scale", [1, 1e200])
def test_predict_by_their_metric(metric, scale):
    rows = blobs(300, 4, 3)
    found = find_prototypes(as_rows(rows * scale), (rows[:, 0] * rows[:, 1] > 0) * 1, metric=metric)
    points = found.points if metric in ("cosine", "correlation") else found.points / scale
    nearest = cdist(rows, points, metric.replace("manhattan", "cityblock")).argmin(axis=1)
    assert_array_equal(found.predict(as_rows(rows * scale)), found.clusters[nearest])


def test_sparse_equals_dense():
    rows, labels = make_moons(300, noise=0.05, random_state=0)
    assert_allclose(find_prototypes(csr_array(rows), labels).points, find_prototypes(as_rows(rows), labels).points)


def test_need_a_labelled_row():
    with pytest.raises(ValueError, match="No row"):
        find_prototypes(as_rows([[0], [1]]), np.array([-1, -1]))
