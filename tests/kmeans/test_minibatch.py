"""MiniBatchKMeans: its steps, its streams and its memory."""

import tracemalloc

import numpy as np
import oracles
import pytest
import sklearn.cluster
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array, hstack

from covey import MiniBatchKMeans
from covey.kmeans import pieces, slabs
from covey.kmeans.problem import pose
from covey.kmeans.sums import SparseSums


def groups(count, size, columns=2, gap=20):
    """The means of separated groups, and their rows in order."""
    means = np.zeros((count, columns))
    means[:, 0] = gap * np.arange(count)
    return means, means.repeat(size, axis=0) + np.random.default_rng(0).normal(size=(count * size, columns))


def streamed(model, X, size):
    for start in range(0, X.shape[0], size):
        model.partial_fit(X[start : start + size])
    return model


@pytest.mark.kernels
def test_without_reassignment_steps_are_scikit_learns():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(600, 19)), rng.random(600)
    ours, peer = (
        kind(5, init=X[:5], reassignment_ratio=0) for kind in (MiniBatchKMeans, sklearn.cluster.MiniBatchKMeans)
    )
    for part in np.split(np.arange(600), 6):
        for model in ours, peer:
            model.partial_fit(X[part], sample_weight=weights[part])
        assert_allclose(ours.cluster_centers_, peer.cluster_centers_, atol=1e-12)
        assert_array_equal(ours.labels_, peer.labels_)
        assert (ours.inertia_, ours.n_steps_) == (pytest.approx(peer.inertia_), peer.n_steps_)


@given(arrays(float, st.tuples(st.integers(1, 30), st.just(3)), elements=st.integers(-3, 3)), st.integers(1, 4))
def test_pieces_keep_the_mean_and_sse_through_splits_and_mergers(X, count):
    X.flags.writeable = False
    clusters, labels = pieces.new_clusters(np.zeros((count, 3))), np.arange(len(X), dtype=np.int32) % count
    pieces.absorb(clusters, X, np.ones(len(X)), labels, (X**2).sum(axis=1))
    sse, gain = clusters.books[:, [pieces.ERROR, pieces.GAIN]].sum(axis=0)
    assert sse == pytest.approx(oracles.errors(X, clusters.centres, labels).sum(), abs=1e-9)
    clusters = pieces.split(clusters, np.flatnonzero(clusters.books[:, pieces.GAIN]))
    assert clusters.books[:, pieces.ERROR].sum() == pytest.approx(sse - gain, abs=1e-9)
    whole, _ = pieces.merge_down(clusters, 1)
    assert_allclose(whole.centres[0], X.mean(axis=0), atol=1e-12)
    assert whole.books[0, pieces.ERROR] == pytest.approx(X.var(axis=0).sum() * len(X), abs=1e-9)


@pytest.mark.parametrize("columns", [1, 2, 20])
@pytest.mark.parametrize(("count", "size", "batch"), [(5, 100, 100), (5, 2000, 20), (5, 300, 5), (20, 50, 230)])
def test_a_sorted_stream_ends_with_one_centre_in_each_group(count, size, batch, columns):
    means, X = groups(count, size, columns)
    model = streamed(MiniBatchKMeans(count, random_state=0), X, batch)
    assert_allclose(model.cluster_centers_[model.predict(means)], means, atol=0.7)


def test_sparse_rows_take_the_same_steps_and_may_be_sorted():
    means, X = groups(5, 400, 6)
    dense, sparse = (
        MiniBatchKMeans(5, init=X[::400], reassignment_ratio=0, random_state=0).fit(rows) for rows in (X, csr_array(X))
    )
    assert_allclose(sparse.cluster_centers_, dense.cluster_centers_, atol=1e-10)
    model = streamed(MiniBatchKMeans(5, random_state=0), csr_array(X), 40)
    assert_allclose(model.cluster_centers_[model.predict(means)], means, atol=0.7)


def test_fit_labels_every_row_and_can_be_continued():
    means, X = groups(6, 500)
    model = MiniBatchKMeans(5, batch_size=100, random_state=0).fit(X[:2500])
    assert_array_equal(model.labels_, oracles.nearest(X[:2500], model.cluster_centers_))
    assert model.inertia_ == pytest.approx(oracles.errors(X[:2500], model.cluster_centers_, model.labels_).sum())
    assert_allclose(model.cluster_centers_[model.predict(means[:5])], means[:5], atol=0.3)
    model.partial_fit(X[2500:] + 1000)
    assert_allclose(model.cluster_centers_[model.labels_[0]], means[5] + 1000, atol=0.3)


def test_stopping_rules_and_the_estimate_without_labels():
    X = groups(3, 400)[1]
    model = MiniBatchKMeans(3, batch_size=100, max_iter=4, max_no_improvement=None, random_state=0).fit(X)
    assert (model.n_steps_, model.n_iter_) == (48, 4)
    assert model.set_params(tol=1e-3, compute_labels=False).fit(X).n_steps_ < 48
    assert not hasattr(model, "labels_")
    assert model.inertia_ == pytest.approx(-model.score(X), rel=0.3)


def test_rows_that_no_batch_drew_still_fill_the_clusters():
    X = np.append(np.zeros(20_000), [1, 2])[:, None]
    assert MiniBatchKMeans(3, batch_size=8, random_state=0).fit(X).inertia_ == 0


def test_rows_without_weight_are_never_drawn():
    model = MiniBatchKMeans(2, random_state=0).fit([[0], [2], [10], [12], [900]], sample_weight=[1, 3, 1, 1, 0])
    assert_allclose(np.sort(model.cluster_centers_[:, 0]), [1.5, 11], atol=0.7)


@pytest.mark.parametrize("exponent", [-400, 400])
def test_units_do_not_matter(exponent):
    X = groups(4, 200)[1]
    plain, scaled = (streamed(MiniBatchKMeans(4, random_state=0), rows, 50) for rows in (X, np.ldexp(X, exponent)))
    assert_allclose(np.sort(np.ldexp(scaled.cluster_centers_, -exponent), 0), np.sort(plain.cluster_centers_, 0))


def test_threads_do_not_change_a_bit():
    X = groups(40, 500, 64, gap=2)[1]
    one, many = (MiniBatchKMeans(40, batch_size=8192, max_iter=2, random_state=0, n_jobs=n).fit(X) for n in (1, 8))
    assert_array_equal(one.cluster_centers_, many.cluster_centers_)
    assert one.inertia_ == many.inertia_


@pytest.mark.parametrize(("dtype", "order"), [("u1", "C"), ("f4", "F"), (">i2", "C"), ("f4", "C")])
def test_a_memory_map_is_never_copied_whole(tmp_path, monkeypatch, dtype, order):
    monkeypatch.setattr(slabs, "_SLAB_VALUES", 2**16)
    X = np.memmap(tmp_path / "rows", dtype, "w+", shape=(100_000, 64), order=order)
    X[50_000:] = 9
    model = MiniBatchKMeans(2, batch_size=128, tol=1e-9, random_state=0).fit(X[::100])  # compiles
    tracemalloc.start()
    score = model.fit(X).score(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.size / 4
    assert score == model.inertia_ == 0
    assert_array_equal(model.predict(X), model.labels_)


def test_bad_values_are_named_and_leave_the_model_as_it_was(monkeypatch):
    monkeypatch.setattr(slabs, "_SLAB_VALUES", 600)
    X = groups(2, 200)[1]
    model = MiniBatchKMeans(2, random_state=0).partial_fit(X)
    before, X[345, 1] = model.cluster_centers_.copy(), np.nan
    for learn in model.partial_fit, model.fit:
        with pytest.raises(ValueError, match="NaN at row 345, column 1"):
            learn(X)
    assert_array_equal(model.cluster_centers_, before)
    with pytest.raises(ValueError, match="batch_size"):
        MiniBatchKMeans(2, batch_size=0).fit(X[:9])


def topics(count=3000, columns=6000, k=5):
    """Wide sparse rows, each of 30 words from one topic's own 100."""
    rng = np.random.default_rng(0)
    names = rng.integers(k, size=count)
    words = rng.integers(100, size=(count, 30)) + 1000 * names[:, None]
    return names, csr_array((np.ones(words.size), words.ravel(), 30 * np.arange(count + 1)), (count, columns))


@pytest.mark.kernels
def test_sparse_sums_take_sculleys_steps():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 30)) * (rng.random((600, 30)) < 0.3)
    centres, labels, weights = X[:19].copy(), np.empty(0, int), rng.integers(1, 4, 600) * 1.0
    sums = SparseSums(centres, 0, np.random.RandomState(0))
    for stop in range(100, 601, 100):
        part = slice(stop - 100, stop)
        squares = oracles.squared_distances(X[part], centres)
        assert sums.learn(pose(csr_array(X[part]), weights[part])) == pytest.approx(weights[part] @ squares.min(axis=1))
        labels = np.append(labels, squares.argmin(axis=1))
        centres = np.array([np.average(X[:stop], 0, weights[:stop] * (labels == label)) for label in range(19)])
        assert_allclose(sums.centres, centres, atol=1e-12)


def test_wide_sparse_rows_revive_idle_centres_and_can_be_continued():
    names, X = topics(k=2)
    start = np.vstack([X[names == 0].mean(axis=0), X[names == 1].mean(axis=0), 50 * np.eye(2, 6000)])
    one, many = (MiniBatchKMeans(4, init=start, random_state=0, n_jobs=n_jobs).fit(X) for n_jobs in (1, 5))
    assert one.cluster_centers_.tobytes() == many.cluster_centers_.tobytes()
    assert len(set(zip(one.labels_, names, strict=True))) == 4
    assert np.bincount(one.labels_).min() > 100
    assert one.partial_fit(X[:200]).score(X) == pytest.approx(-many.inertia_, rel=0.01)


def test_wide_sparse_rows_far_from_the_origin_are_still_told_apart():
    names, X = topics(400, 12_000, 2)
    X = hstack([X, csr_array(np.full((400, 1), 1e12))], format="csr")
    start = np.array([X[names == name].mean(axis=0) for name in range(2)])
    assert_array_equal(MiniBatchKMeans(2, init=start, random_state=0).fit(X).labels_, names)
