"""The cosine metric, a clusterer as the start, and what a fit says beyond its labels."""

import numpy as np
import oracles
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN, AgglomerativeClustering
from sklearn.preprocessing import normalize
from strategies import blobs

from covey import KMeans


def test_cosine_is_spherical_k_means_step_for_step():
    X = blobs(500, 5, 4)
    centres = normalize(X[:4])
    for step in KMeans(4, init=X[:4], metric="cosine", tol=0, trace=True).fit(X).trace_:
        distances = cdist(X, centres, "cosine")
        np.testing.assert_allclose(step.centres, centres, atol=1e-14)
        assert step.sse == pytest.approx(distances.min(axis=1).sum())
        centres = normalize([normalize(X)[distances.argmin(axis=1) == label].sum(axis=0) for label in range(4)])


def test_cosine_ignores_the_lengths_of_rows():
    X = blobs(500, 5, 4)
    stretched = X * 2.0 ** np.random.default_rng(0).integers(-600, 600, (500, 1))
    model, other = (KMeans(4, metric="cosine", random_state=0).fit(rows) for rows in (X, stretched))
    np.testing.assert_array_equal(model.labels_, other.labels_)
    np.testing.assert_array_equal(model.predict(stretched), model.labels_)
    np.testing.assert_allclose(model.transform(stretched), cdist(X, model.cluster_centers_, "cosine"), atol=1e-14)
    assert model.score(stretched) == pytest.approx(-model.inertia_)


@pytest.mark.parametrize("scale", [1e-200, 1e100])
def test_cosine_ignores_the_lengths_of_given_centres(scale):
    X = blobs(200, 3, 3)
    plain, scaled = (KMeans(3, init=start, metric="cosine", max_iter=1).fit(X) for start in (X[:3], X[:3] * scale))
    np.testing.assert_array_equal(plain.labels_, scaled.labels_)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_cosine_names_a_zero_row(form):
    with pytest.raises(ValueError, match="row 0 is all zeros"):
        KMeans(2, metric="cosine").fit(form([[0, 0], [3, 1], [1, 3]]))


def test_opposite_rows_still_get_a_centre_of_length_one():
    model = KMeans(1, metric="cosine").fit([[0, 1], [0, -1]])
    assert (np.linalg.norm(model.cluster_centers_), model.inertia_) == (1, 2)


def test_a_clusterer_starts_from_its_means_and_stays_unfitted():
    X, ward = blobs(300, 3, 5), AgglomerativeClustering(5)
    start = KMeans(5, init=ward, trace=True).fit(X).trace_[0].centres
    assert not hasattr(ward, "labels_")
    np.testing.assert_allclose(start, [X[ward.fit_predict(X) == label].mean(axis=0) for label in range(5)])


def test_a_clusterers_noise_and_weightless_rows_are_left_out():
    X = [[0], [1], [2], [10], [11], [12], [500]]
    model = KMeans(2, init=DBSCAN(1.5, min_samples=2), trace=True).fit(X, sample_weight=[1, 3, 0, 1, 1, 1, 1])
    assert model.trace_[0].centres.tolist() == [[0.75], [11]]


def test_one_seed_repeats_a_clusterer_that_has_none():
    X = blobs(300, 3, 9)
    first, second = (KMeans(9, init=KMeans(9, relocate=0), random_state=0).fit(X) for _ in range(2))
    np.testing.assert_array_equal(first.labels_, second.labels_)


def test_a_clusterer_must_find_as_many_clusters():
    with pytest.raises(ValueError, match="init found 2 clusters, but n_clusters=3"):
        KMeans(3, init=AgglomerativeClustering(2)).fit(blobs(30, 2, 3))


@pytest.mark.parametrize("fuzziness", [1.2, 2, 5])
def test_membership_is_fuzzy_c_means_formula(fuzziness):
    X = blobs(100, 3, 4)
    model = KMeans(4, random_state=0).fit(X)
    distances = cdist(X, model.cluster_centers_)
    expected = 1 / ((distances[:, :, None] / distances[:, None]) ** (2 / (fuzziness - 1))).sum(axis=2)
    np.testing.assert_allclose(model.membership(X, fuzziness), expected)
    np.testing.assert_array_equal(model.membership(model.cluster_centers_, fuzziness), np.eye(4))


@pytest.mark.parametrize("fuzziness", [1, 0.5, np.nan, "2"])
def test_membership_refuses_a_bad_fuzziness(fuzziness):
    with pytest.raises(ValueError, match="fuzziness"):
        KMeans(1).fit([[0]]).membership([[0]], fuzziness)


@pytest.mark.parametrize("options", [{}, {"max_iter": 2}, {"max_size": 90}, {"init": np.eye(5, 3) * 99}])
def test_the_trace_replays_the_run(options):
    X = blobs(400, 3, 5)
    model = KMeans(5, relocate=0, trace=True, random_state=0, **options).fit(X)
    labels = np.full(len(X), -1)
    for step in model.trace_:
        assert (labels[step.moved_rows] != step.moved_to).all()
        labels[step.moved_rows] = step.moved_to
        assert step.sse == pytest.approx(oracles.errors(X, step.centres, labels).sum())
    np.testing.assert_array_equal(labels, model.labels_)
    np.testing.assert_array_equal(step.centres, model.cluster_centers_)
    untraced = model.set_params(trace=False).fit(X)
    assert (untraced.trace_, untraced.inertia_) == (None, pytest.approx(step.sse))


def test_each_cluster_has_its_inertia_and_its_central_row():
    X, weights = blobs(400, 3, 5), np.random.default_rng(0).integers(0, 3, 400)
    model = KMeans(5, random_state=0).fit(X, sample_weight=weights)
    errors = oracles.errors(X, model.cluster_centers_, model.labels_)
    np.testing.assert_allclose(model.cluster_inertia_, np.bincount(model.labels_, errors * weights))
    members = (model.labels_ == np.arange(5)[:, None]) & (weights > 0)
    np.testing.assert_array_equal(model.central_rows_, np.where(members, errors, np.inf).argmin(axis=1))


@pytest.mark.filterwarnings("ignore:X has only 2 distinct rows")
def test_the_central_row_is_the_first_on_a_tie_and_absent_from_an_empty_cluster():
    assert sorted(KMeans(3, random_state=0).fit([[2], [2], [2], [9], [9]]).central_rows_) == [-1, 0, 3]
