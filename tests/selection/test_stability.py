"""Stability under each kind of disturbance, for covey's clusterers and others'."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import covey

CORNERS = np.repeat([(0, 0), (0, 12), (12, 0), (12, 12)], 60, axis=0) + np.random.default_rng(0).normal(size=(240, 2))


class Threshold(ClusterMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.labels_ = np.digitize(np.ravel(X), [0, 4]) - 1
        return self


@pytest.mark.parametrize("method", ["resample", "noise"])
def test_only_the_true_number_of_corners_is_stable(method):
    results = {k: covey.stability(covey.KMeans(k), CORNERS, method=method, random_state=0) for k in (3, 4, 6)}
    assert results[4].adjusted_rand == results[4].jaccard.min() == results[4].consistency.min() == 1
    assert results[4].readings == ["highly stable"] * 4
    for k in 3, 6:
        assert results[k].adjusted_rand < 0.9
        assert results[k].jaccard.min() < 0.9


def test_figures_follow_their_definitions():
    X, labels = np.c_[[-3, -2, -1, 0, 1, 2, 3, 4, 5]], [-1, 7, 2, 2, 2, 2, 5, 5, 5]
    result = covey.stability(Threshold(), X, labels=labels, method="noise", noise=0, n_repeats=2)
    assert result.clusters.tolist() == [2, 5, 7]
    assert result.jaccard.tolist() == pytest.approx([3 / 5, 2 / 3, 0])
    assert result.readings[1:] == ["doubtful", "dissolved"]
    assert result.consistency.tolist() == [1, 0, 0, 1, 1, 1, 0, 1, 1]
    assert result.adjusted_rand == pytest.approx(covey.compare(Threshold().fit_predict(X), labels).adjusted_rand)


@pytest.mark.parametrize(
    ("estimator", "X"),
    [
        (cluster.DBSCAN(2.5), CORNERS.tolist()),
        (cluster.HDBSCAN(copy=True), CORNERS),
        (covey.KMeans(4, min_size=50, max_size=70), CORNERS),
        (GaussianMixture(4, n_init=2), pl.DataFrame(CORNERS)),
        (make_pipeline(StandardScaler(), cluster.KMeans(4, n_init=3)), pd.DataFrame(CORNERS, columns=["x", "y"])),
        (cluster.KMeans(4, n_init=3), sparse.coo_matrix(CORNERS)),
        (cluster.AgglomerativeClustering(4, metric="precomputed", linkage="average"), cdist(CORNERS, CORNERS)),
    ],
)
def test_any_clusterer_and_input(estimator, X):
    assert covey.stability(estimator, X, n_repeats=3, random_state=0).readings == ["highly stable"] * 4
    assert not hasattr(estimator, "labels_")


def test_a_fixed_seed_does_not_fake_stability():
    model = covey.KMeans(6, relocate=0, random_state=0).fit(CORNERS)
    first, second = (covey.stability(model, CORNERS, method="seeds", random_state=1) for _ in range(2))
    assert first.adjusted_rand == second.adjusted_rand < 0.9
    assert np.array_equal(first.labels, model.labels_)


def test_samples_leave_rows_that_were_never_drawn_unjudged():
    result = covey.stability(covey.KMeans(4), CORNERS, sample_size=60, n_repeats=2, random_state=0)
    assert result.jaccard.tolist() == [1] * 4
    assert 60 < np.isfinite(result.consistency).sum() <= 120


@pytest.mark.parametrize(
    ("estimator", "options", "fault"),
    [
        (covey.KMeans, {}, "must be a scikit-learn clusterer"),
        (covey.KMeans(2), {"method": "shake"}, "method must be"),
        (covey.KMeans(2), {"n_repeats": 0}, "n_repeats"),
        (covey.KMeans(2), {"labels": [0, 1]}, "2 values"),
        (cluster.DBSCAN(), {"method": "seeds"}, "needs a random_state"),
        (cluster.DBSCAN(metric="precomputed"), {"method": "noise"}, "needs dense rows"),
        (cluster.AgglomerativeClustering(connectivity=np.eye(240)), {}, "connectivity matrix"),
    ],
)
def test_bad_input_is_named(estimator, options, fault):
    with pytest.raises(ValueError, match=fault):
        covey.stability(estimator, CORNERS, **options)
