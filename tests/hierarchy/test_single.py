import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist
from strategies import blobs, matrices

import covey
from covey.compute.metrics import METRICS
from covey.hierarchy import linkage as entry
from covey.hierarchy import prim, single
from covey.hierarchy.merges import rising_order
from covey.hierarchy.single import spanning_tree

RANDOM = np.random.default_rng(0)
SHAPES = {
    "blobs": blobs(2500, 5, 6),
    "wide": blobs(1600, 70, 6),
    "islands": RANDOM.normal(size=(2500, 3)) + 300 * RANDOM.normal(size=(20, 3))[RANDOM.integers(20, size=2500)],
    "far apart": RANDOM.normal(size=(2000, 8)) + 1e4 * RANDOM.integers(2, size=(2000, 1)),
    "grid": RANDOM.permutation(np.indices((50, 50)).reshape(2, -1).T),
    "growing gaps": 1.02 ** np.arange(2000)[:, None],
    "outlier": np.vstack([blobs(2000, 2, 3), [[1e15, 0]]]),
}


def kruskal(rows, name):
    """Pairs are listed by their lower row and then their higher, which is how ties rank."""
    distances = pdist(rows, "cityblock" if name == "manhattan" else name)
    pairs, groups, links = np.transpose(np.triu_indices(len(rows), 1)), np.arange(len(rows)), {}
    for pair in distances.argsort(kind="stable"):
        one, other = pairs[pair]
        if groups[one] != groups[other]:
            groups[groups == groups[one]] = groups[other]
            links[one, other] = distances[pair]
    return links


@pytest.mark.kernels
@given(
    st.integers(1, 20).flatmap(lambda columns: matrices(columns, 150)).filter(lambda rows: len(rows) > 1),
    st.sampled_from(["euclidean", "sqeuclidean", "manhattan", "chebyshev"]),
)
def test_links_are_kruskals_even_on_ties(rows, name):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(single, "_CROWD", 1)
        patch.setattr(prim, "_VALUES_BETWEEN_REPORTS", 5000)
        found, scanned = (tree(rows, METRICS[name]) for tree in (spanning_tree, prim.scanned_tree))
    links = {(min(ends), max(ends)): height for *ends, height in zip(*found, strict=True)}
    assert links == pytest.approx(kruskal(rows, name), rel=1e-12)
    np.testing.assert_allclose(np.sort(scanned.heights), np.sort(found.heights), rtol=1e-12)


@pytest.mark.parametrize("numbers", [0, 2])
def test_crowds_of_ties_are_scanned(numbers):
    """With numbers beside the categories, ties appear only between whole categories, in the last round."""
    random = np.random.default_rng(0)
    rows = np.c_[random.integers(2, size=(800, 3 if numbers else 24)), random.random((800, numbers))]
    found, scanned = (tree(rows, METRICS["chebyshev"]) for tree in (spanning_tree, prim.scanned_tree))
    np.testing.assert_array_equal(found, scanned)
    np.testing.assert_array_equal(np.sort(found.heights), hierarchy.linkage(rows, "single", "chebyshev")[:, 2])


@pytest.mark.parametrize("scan", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_tree_is_scipys(shape, scan, monkeypatch):
    monkeypatch.setattr(entry, "suits_scan", lambda rows: scan)
    ours, theirs = covey.linkage(SHAPES[shape], "single"), hierarchy.linkage(SHAPES[shape], "single")
    np.testing.assert_allclose(hierarchy.cophenet(ours), hierarchy.cophenet(theirs), rtol=1e-12)


def test_threads_change_nothing():
    rows = blobs(40_000, 3, 8).round(1)
    np.testing.assert_array_equal(covey.linkage(rows, "single", n_jobs=1), covey.linkage(rows, "single", n_jobs=5))


def test_more_pairs_than_32_bits_count():
    assert covey.linkage(np.arange(70_000)[:, None], "single")[:, 2].tolist() == [1] * 69_999


@given(matrices(3), st.sampled_from([1, 2.0**-50]))
def test_rising_order_is_a_stable_sort(rows, scale):
    heights = 1 + scale * np.abs(rows.ravel())
    np.testing.assert_array_equal(rising_order(heights), heights.argsort(kind="stable"))
