"""`choose_k`: the k that it finds, the criteria that it reports, and what it refuses."""

import csv
import json

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn import cluster, metrics
from sklearn.base import clone
from sklearn.datasets import load_iris, make_blobs, make_circles

import covey
from covey.selection.elbow import elbow
from covey.selection.sweep import Sweep

BLOBS, TRUTH = make_blobs(300, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)


def test_elbow():
    assert elbow(range(1, 8), [520, 210, 95, 80, 71, 66, 62]) == 3


@pytest.mark.parametrize("sse", [[50, 40, 30, 20], [50, 48, 40, 20], [5, 5, 5], [9, 1]])
def test_no_elbow(sse):
    assert elbow(range(1, len(sse) + 1), sse) is None


def test_natural_groups_and_their_criteria():
    choice = covey.choose_k(BLOBS)
    assert (choice.k, choice.verdict, choice.elbow, choice.coarser, choice.sampled) == (3, "natural", 3, 2, False)
    assert choice.finer > 3
    assert metrics.adjusted_rand_score(TRUTH, choice.labels) == 1
    assert choice.criteria["k"] == list(range(1, 11))
    for name in "silhouette", "calinski_harabasz", "davies_bouldin":
        assert choice.criteria[name][0] is None
        assert choice.criteria[name][2] == pytest.approx(getattr(metrics, f"{name}_score")(BLOBS, TRUTH))
    assert json.loads(json.dumps(choice.to_dict(), allow_nan=False)) == choice.to_dict()


def test_the_sweep_reaches_the_optimal_sse_of_iris():
    optimal = [152.347952, 78.851441, 57.228473, 46.446182, 39.039987, 34.298230]
    assert covey.choose_k(load_iris().data, range(2, 8)).criteria["sse"] == pytest.approx(optimal, rel=1e-3)


def test_it_looks_past_ten():
    lattice = 8 * np.indices((6, 4)).reshape(2, -1).T
    assert covey.choose_k(make_blobs(1200, centers=lattice, random_state=0)[0]).k == 24


def test_unequal_groups_in_many_columns():
    X = make_blobs([400, 200, 100, 50, 40], 40, cluster_std=5, random_state=0)[0]
    assert covey.choose_k(X).k == 5


def test_noise_gives_one_cluster_and_still_a_best_cut():
    choice = covey.choose_k(np.random.default_rng(0).random((500, 2)))
    assert (choice.k, choice.verdict) == (1, "none")
    assert len(set(choice.labels)) == choice.best_k > 1


def test_a_correlated_cloud_is_cut_at_or_past_the_elbow():
    rng = np.random.default_rng(0)
    choice = covey.choose_k(rng.normal(size=(500, 4)) + 2 * rng.normal(size=(500, 1)))
    assert choice.verdict == "cut"
    assert choice.k >= choice.elbow > 2


def test_a_natural_group_does_not_hide_the_cut_of_the_rest():
    rng = np.random.default_rng(0)
    cloud = rng.normal(size=(900, 6)) + 4 * rng.normal(size=(900, 1))
    choice = covey.choose_k(np.vstack([cloud, rng.normal(size=(100, 6)) + np.array([9, -9] * 3)]))
    assert (choice.verdict, choice.separate_groups) == ("partly", 2)
    assert choice.k > 2


def test_by_elbow_overrules_finer_groups():
    X = make_blobs(600, centers=[[x, y] for x in (0, 300) for y in (0, 10, 20)], random_state=0)[0]
    assert (covey.choose_k(X).k, covey.choose_k(X, by="elbow").k) == (6, 2)


def test_a_far_row_neither_counts_as_a_group_nor_hides_them():
    choice = covey.choose_k(np.vstack([BLOBS, [[50_000, 0]]]))
    assert (choice.k, choice.verdict, choice.separate_groups) == (4, "natural", 3)


def test_the_gap_statistic_peaks_at_the_true_k():
    criteria = covey.choose_k(BLOBS, range(1, 6), gap=True).criteria
    assert np.argmax(criteria["gap"]) == 2
    assert 0 < min(criteria["gap_error"]) < max(criteria["gap_error"]) < 0.2


@pytest.mark.parametrize("estimator", [covey.AgglomerativeClustering(linkage="single"), covey.SplitMerge()], ids=repr)
def test_connectivity_judges_methods_for_any_shape(estimator):
    choice = covey.choose_k(make_circles(600, noise=0.03, factor=0.4, random_state=0)[0], estimator=estimator)
    assert (choice.k, choice.verdict, choice.by) == (2, "natural", "connectivity")
    assert choice.criteria["connectivity"][1] == 1


@pytest.mark.parametrize(
    "estimator",
    [
        covey.AgglomerativeClustering(),
        covey.BisectingKMeans(random_state=0),
        covey.BisectingKMeans(random_state=0, refine=True),
        cluster.AgglomerativeClustering(linkage="average"),
    ],
    ids=repr,
)
def test_a_sweep_gives_what_the_estimator_would(estimator):
    for k, labels in Sweep(BLOBS, estimator, 0).labellings([2, 3, 6]).items():
        assert metrics.adjusted_rand_score(labels, clone(estimator).set_params(n_clusters=k).fit_predict(BLOBS)) == 1


def test_a_tree_is_built_once(monkeypatch):
    fits, fit = [], covey.AgglomerativeClustering.fit
    monkeypatch.setattr(covey.AgglomerativeClustering, "fit", lambda self, X: fits.append(1) or fit(self, X))
    assert covey.choose_k(BLOBS, estimator=covey.AgglomerativeClustering()).k == 3
    assert len(fits) == 1


def test_a_sample_says_so():
    choice = covey.choose_k(BLOBS, sample_size=150)
    assert (choice.k, choice.sampled, len(choice.rows)) == (3, True, 150)
    assert metrics.adjusted_rand_score(TRUTH[choice.rows], choice.labels) == 1


def test_threads_change_nothing():
    X = np.random.default_rng(0).lognormal(size=(3000, 5))
    assert covey.choose_k(X, [2, 3, 4], n_jobs=1).to_dict() == covey.choose_k(X, [2, 3, 4], n_jobs=3).to_dict()


@pytest.mark.parametrize("X", [BLOBS * 1e-250, BLOBS * 1e120, BLOBS + 1e12, BLOBS.round().astype(int)])
def test_units_change_nothing(X):
    choice = covey.choose_k(X, range(1, 6))
    assert (choice.k, choice.verdict, choice.elbow) == (3, "natural", 3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("X", "ks"), [([[1]], [1]), (np.ones((50, 3)), [1]), ([[2], [2], [2], [9], [9]], [1, 2])])
def test_few_distinct_rows(X, ks):
    choice = covey.choose_k(X, gap=True)
    assert (choice.k, choice.best_k, choice.criteria["k"]) == (1, ks[-1], ks)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": [[0], [np.nan]]}, "NaN at row 1"),
        ({"X": csr_array(BLOBS)}, "dense"),
        ({"ks": 5}, "ks must list"),
        ({"ks": [0, 1]}, "at least 1"),
        ({"ks": [300]}, "above 299"),
        ({"groups": ["a"]}, "each of 2 features"),
        ({"groups": "ab", "categorical": ["c"]}, "'c' is not one"),
        ({"categorical": [True, False]}, "feature numbers"),
        ({"by": "gap"}, "by must be"),
        ({"estimator": cluster.DBSCAN()}, "n_clusters"),
        ({"estimator": covey.KMedoids(metric="precomputed")}, "precomputed"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        covey.choose_k(**{"X": BLOBS} | arguments)


def test_true_k_of_the_compact_sets(shared_data):
    with (shared_data / "labelled" / "index.csv").open() as index:
        truths = {entry["name"]: int(entry["k"]) for entry in csv.DictReader(index) if entry["compact"] == "1"}
    found = {name: covey.choose_k(np.load(shared_data / "labelled" / f"{name}.npz")["X"]).k for name in truths}
    assert len(found.items() & truths.items()) >= 10
