"""`SplitMerge` finds what k-means cannot."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import is_monotonic, is_valid_linkage
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

from covey import SplitMerge, Tree
from covey.hierarchy.merges import Merges, linkage_matrix
from covey.repair import pieces, prominence

MOONS, HALVES = make_moons(600, noise=0.07, random_state=0)
SHAPES = {
    "rings": make_circles(1000, noise=0.05, factor=0.5, random_state=0),
    "crescents": (MOONS, HALVES),
    "sizes": make_blobs([2000, 100, 60], centers=[[0, 0], [7, 0], [0, 7]], cluster_std=[1.3, 0.4, 0.4], random_state=0),
    "densities": make_blobs(900, centers=[[0, 0], [1, 0], [12, 0]], cluster_std=[0.1, 0.1, 2], random_state=0),
    "many": make_blobs(1000, centers=8 * np.indices((5, 5)).reshape(2, -1).T, random_state=0),
    "wide": make_blobs(400, 50, centers=4, cluster_std=5, random_state=0),
}


def fit(rows, k=2, weights=None, **arguments):
    return SplitMerge(k, random_state=0, **arguments).fit(rows, sample_weight=weights)


@pytest.mark.parametrize("shape", SHAPES)
def test_shapes(shape):
    rows, truth = SHAPES[shape]
    model = fit(rows, truth.max() + 1)
    assert adjusted_rand_score(truth, model.labels_) > 0.98
    assert (model.predict(rows) == model.labels_).mean() > 0.98


def test_valleys_in_many_dimensions():
    rows, truth = make_blobs(1200, 64, centers=8, cluster_std=8, random_state=0)
    assert adjusted_rand_score(truth, fit(rows, 8).labels_) > 0.9


def test_sparse_spirals():
    turns, arms = np.tile(np.linspace(1.3, 3.2, 100) ** 2, 3), np.arange(300) // 100
    angles = turns + arms * 2 * np.pi / 3
    assert adjusted_rand_score(arms, fit(np.c_[turns * np.cos(angles), turns * np.sin(angles)], 3).labels_) > 0.98


def test_outliers_take_no_cluster():
    labels = fit(np.vstack([MOONS, [[50, 50], [50, 50.1], [-300, 0], [1e9, 1e9]]])).labels_
    assert adjusted_rand_score(HALVES, labels[: len(MOONS)]) > 0.98


def test_one_fit_gives_every_k():
    rows, _ = SHAPES["densities"]
    model = fit(rows, 3)
    assert is_valid_linkage(model.tree_.linkage)
    assert is_monotonic(model.tree_.linkage)
    assert_array_equal(model.tree_.sizes[: model.tree_.n_leaves], np.bincount(model.pieces_))
    for k in 1, 3, 8:
        labels = fit(rows, k).labels_
        assert_array_equal(model.tree_.cut(k)[model.pieces_], labels)
        assert list(dict.fromkeys(labels)) == list(range(k))


def test_weights_equal_repeated_rows():
    weights = np.random.default_rng(0).integers(4, size=len(MOONS))
    weighted, repeated = fit(MOONS[weights > 0], 4, weights[weights > 0]), fit(MOONS.repeat(weights, axis=0), 4)
    assert_array_equal(weighted.labels_.repeat(weights[weights > 0]), repeated.labels_)
    assert_array_equal(weighted.tree_.linkage, repeated.tree_.linkage)
    assert adjusted_rand_score(fit(MOONS, 4, weights).labels_[weights > 0], weighted.labels_) == 1


def test_density_that_is_all_in_the_weights():
    grid = np.indices((40, 12)).reshape(2, -1).T
    counts = sum(np.exp(-np.square(grid - [peak, 6]).sum(axis=1) / 20) for peak in (5, 19))
    labels = fit(grid, 2, counts).labels_
    assert set(labels[grid[:, 0] < 10]) == {0}
    assert set(labels[grid[:, 0] > 14]) == {1}


@pytest.mark.parametrize("scale", [2.0**-900, 2.0**900])
def test_units_do_not_matter(scale):
    assert_array_equal(fit(MOONS * scale, 2, np.full(len(MOONS), scale)).labels_, fit(MOONS).labels_)


def test_rows_beyond_the_sample(monkeypatch):
    monkeypatch.setattr(pieces, "_SAMPLE", 3000)
    rows, truth = make_moons(20_000, noise=0.07, random_state=0)
    assert adjusted_rand_score(truth, fit(rows).labels_) > 0.99


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([5], [0]),
        ([0, 1, 10, 11], [0, 0, 1, 1]),
        ([100000, 100001, 100010, 100011], [0, 0, 1, 1]),
        ([0, 1, 10, 11, 50, 51], [0, 0, 1, 1, 2, 2]),
        ([9, 2, 2, 2, 9], [0, 1, 1, 1, 0]),
    ],
)
def test_tiny_inputs(values, labels):
    assert fit(np.float32(values)[:, None], max(labels) + 1).labels_.tolist() == labels


@given(st.integers(0, 999), st.integers(1, 60), st.integers(1, 3), st.integers(1, 12))
def test_k_clusters_among_ties_and_copies(seed, count, columns, k):
    rows = np.random.default_rng(seed).integers(5, size=(count, columns))
    distinct, copies = np.unique(rows, axis=0, return_inverse=True)
    labels = fit(rows, k := min(k, len(distinct))).labels_
    assert len(set(labels)) == k
    assert len(set(zip(copies, labels, strict=True))) == len(distinct)


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        ({"k": 5, "n_pieces": 4}, "n_pieces must be an integer of at least 5"),
        ({"n_neighbors": 0}, "n_neighbors"),
        ({"weights": -np.ones(600)}, "sample_weight"),
        ({"weights": np.full(600, 1e308)}, "Overflow"),
    ],
)
def test_refusals(arguments, fault):
    with pytest.raises(ValueError, match=fault):
        fit(MOONS, **arguments)


def merged_slowly(links, owners, levels, weights):
    """Every cluster's saddle and prominence, from all the links and rows, before each merge."""
    clusters = np.arange(owners.max() + 1)

    def weakness(cluster):
        leaving = (clusters[links.left] == cluster) != (clusters[links.right] == cluster)
        link = np.flatnonzero(leaving)[links.heights[leaving].argmin()]
        rises = np.maximum(links.heights[link] + prominence._HEADROOM - levels, 0)
        return np.sqrt(np.average(rises**2 * (clusters[owners] == cluster), weights=weights)), link

    while len(set(clusters)) > 1:
        height, link = min(map(weakness, set(clusters)))
        clusters[clusters == clusters[links.left[link]]] = clusters[links.right[link]]
        yield height, clusters.copy()


@given(st.integers(0, 999), st.integers(2, 12))
def test_merges_equal_the_slow_rule(seed, count):
    rng = np.random.default_rng(seed)
    left, right = np.repeat(np.triu_indices(count, 1), 2, axis=1)
    links, owners = Merges(left, right, rng.random(len(left))), np.arange(3 * count) % count
    levels, weights = rng.uniform(-1, 1, len(owners)) * (np.arange(len(owners)) >= count), rng.random(len(owners))
    tree = Tree(linkage_matrix(*prominence.merge_pieces(links, owners, levels, weights)))
    for step, (height, clusters) in enumerate(merged_slowly(links, owners, levels, weights)):
        assert_allclose(tree.linkage[step, 2], height)
        cut = tree.cut(count - 1 - step)
        assert_array_equal(cut == cut[:, None], clusters == clusters[:, None])
