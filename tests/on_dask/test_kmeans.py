"""On Dask rows, KMeans gives what it gives in memory, whatever happens to the workers."""

import gc
import os
import pickle
import signal
import time
import tracemalloc

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning

import covey
from covey.kmeans.dask import sample, tasks
from covey.kmeans.dask.part import Part


def blobs(count=3000, columns=4, k=6):
    rng = np.random.default_rng(0)
    return rng.normal(size=(count, columns)) + 3 * rng.normal(size=(k, columns))[rng.integers(k, size=count)]


def assert_same(found, expected):
    np.testing.assert_allclose(found.cluster_centers_, expected.cluster_centers_, rtol=1e-13)
    np.testing.assert_allclose(found.cluster_inertia_, expected.cluster_inertia_, rtol=1e-12)
    assert isinstance(found.labels_, da.Array)
    assert np.array_equal(found.labels_.compute(), expected.labels_)
    assert np.array_equal(found.central_rows_, expected.central_rows_)
    assert (found.n_iter_, found.stop_reason_) == (expected.n_iter_, expected.stop_reason_)


def both(X, chunks, weights=None, **arguments):
    k = len(arguments["init"])
    found = covey.KMeans(k, **arguments).fit(da.from_array(X, chunks), sample_weight=weights)
    return found, covey.KMeans(k, **arguments).fit(X, sample_weight=weights)


@pytest.fixture
def in_process():
    """Dask's simplest scheduler, for what does not depend on workers."""
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.parametrize("arguments", [{}, {"metric": "cosine", "tol": 0}, {"sse_tol": 1e-3, "refill": "split"}])
def test_workers_give_the_local_answer(client, arguments):
    X, weights = blobs(), np.arange(3000) // 800  # none for the whole first block
    init = np.vstack([X[:4], X[:2]])  # two clusters start empty
    found, expected = both(X, ((700, 0, 1, 2299), (3, 1)), weights, init=init, **arguments)
    assert_same(found, expected)
    assert found.score(da.from_array(X, 700), sample_weight=weights) == pytest.approx(-expected.inertia_, rel=1e-12)


def test_frames_with_unknown_sizes_and_empty_partitions(client):
    frame = pd.DataFrame(blobs(), columns=list("abcd")).assign(d=pd.array(range(3000), "Int64"))
    lazy, kept = dd.from_pandas(frame, 5).query("d > 700"), frame.query("d > 700")
    init = kept.to_numpy(float)[::500]
    found = covey.KMeans(5, init=init).fit(lazy, sample_weight=lazy["d"])
    assert_same(found, covey.KMeans(5, init=init).fit(kept, sample_weight=kept["d"]))
    assert found.feature_names_in_.tolist() == list("abcd")
    assert np.array_equal(lazy.assign(label=found.predict(lazy)).compute()["label"], found.predict(kept))
    with pytest.raises(ValueError, match="feature names"):
        found.predict(lazy[list("dcba")])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("forgetful", [False, True])
@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(1, 6), st.integers(2, 9), st.sampled_from(["farthest", "split"]))
def test_ties_copies_and_refills_across_blocks(forgetful, seed, k, chunk, refill):
    """A forgetful part has lost its labels before every question, as after a spill or a death."""
    rng, answer = np.random.default_rng(seed), Part.answer
    X, init = rng.integers(4, size=(14, 2)) * 1.0, rng.integers(9, size=(k, 2))
    with pytest.MonkeyPatch.context() as patch, dask.config.set(scheduler="synchronous"):
        patch.setattr(tasks, "_FAN_IN", 3)
        if forgetful:
            patch.setattr(Part, "answer", lambda part, *rest: answer(pickle.loads(pickle.dumps(part)), *rest))
        assert_same(*both(X, (chunk, 2), init=init, refill=refill, tol=0))


@pytest.mark.parametrize(("scale", "shift"), [(1e-120, 0), (1e120, 0), (1, 1e9)])
def test_extreme_values(in_process, scale, shift):
    X = blobs(300) * scale + shift
    assert_same(*both(X, 100, init=X[:6]))


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_the_sample_finds_small_groups_at_very_different_distances(in_process, monkeypatch, init):
    monkeypatch.setattr(sample, "sample_size", lambda *_: 400)
    X = np.vstack([blobs(40_000, k=1), np.full((2, 4), 1e9), np.full((3, 4), 1e4)])
    one, again = (covey.KMeans(3, init=init, random_state=0).fit(da.from_array(X, 9000)) for _ in range(2))
    assert sorted(np.bincount(one.labels_.compute())) == [2, 3, 40_000]
    assert np.array_equal(one.cluster_centers_, again.cluster_centers_)


def test_too_few_distinct_rows_warn(in_process):
    with pytest.warns(ConvergenceWarning, match="2 distinct"):
        model = covey.KMeans(3).fit(da.from_array(np.array([[2.0], [2], [2], [9], [9]]), 2), None, [1, 0, 0, 0, 1])
    assert model.inertia_ == 0


def test_a_pickled_model_holds_no_rows(in_process):
    X = blobs()
    model = covey.KMeans(3, random_state=0).fit(da.from_array(X, 1000))
    assert len(saved := pickle.dumps(model)) < 2000
    assert np.array_equal(pickle.loads(saved).predict(X), model.labels_.compute())


def test_refusals(in_process):
    X = da.from_array(blobs(20), 10)
    model, gap = covey.KMeans(2).fit(X), da.where(da.arange(20, chunks=10)[:, None] == 13, np.nan, X)
    for message, call in {
        "partition 1: X contains NaN at row 3": lambda: covey.KMeans(2).fit(gap),
        "partition 1: X contains NaN": lambda: model.predict(gap).compute(),
        "min_size cannot be used with Dask": lambda: covey.KMeans(2, min_size=3).fit(X),
        "trace cannot be used with Dask": lambda: covey.KMeans(2, trace=True).fit(X),
        "n_samples=20": lambda: covey.KMeans(21).fit(X),
        "no rows": lambda: covey.KMeans(2).fit(X[X[:, 0] > 99]),
        "zero for every row": lambda: covey.KMeans(2).fit(X, sample_weight=0),
        "not negative": lambda: covey.KMeans(2).fit(X, sample_weight=-np.ones(20)),
        "length of X": lambda: covey.KMeans(2).fit(X, sample_weight=np.ones(7)),
        "must be 2D": lambda: covey.KMeans(2).fit(X[:, 0]),
        "dense": lambda: covey.KMeans(2).fit(X.map_blocks(csr_array)),
        "column 'name'": lambda: covey.KMeans(1).fit(dd.from_pandas(pd.DataFrame({"name": ["a"]}), 1)),
        "3 features": lambda: model.score(X[:, :3]),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()
    for gatherer in (model.transform, covey.KMedoids(2).fit, covey.MiniBatchKMeans(2).fit, covey.linkage):
        with pytest.raises(ValueError, match="take Dask rows"):
            gatherer(X)


def test_everything_listens_on_loopback(client):
    processes = [os.getpid(), *client.run(os.getpid).values()]
    sockets = [found for process in processes for found in psutil.Process(process).net_connections()]
    assert {found.laddr.ip for found in sockets if found.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_a_worker_with_another_version_is_refused(client):
    worker = [min(client.nthreads())]
    client.run(lambda: setattr(covey, "__version__", "0.0.1"), workers=worker)
    try:
        with pytest.raises(ValueError, match=f"worker at {worker[0]} has covey 0.0.1"):
            covey.KMeans(2).fit(da.ones((4, 2)))
    finally:
        client.run(lambda version=covey.__version__: setattr(covey, "__version__", version), workers=worker)


def test_a_killed_worker_costs_only_time(client):
    X, killed = blobs(), []

    def kill_a_holder(step, done, total):
        if (step, done) == ("k-means", 3):
            holder = max(held := client.has_what(), key=lambda worker: len(held[worker]))
            killed.append(client.run(os.getpid, workers=[holder])[holder])
            os.kill(killed[0], signal.SIGTERM if os.name == "nt" else signal.SIGKILL)

    with covey.on_progress(kill_a_holder):
        found = covey.KMeans(6, init=X[:6], moved_tol=1e-3).fit(da.from_array(X, 500))
    assert len(killed) == 1
    assert_same(found, covey.KMeans(6, init=X[:6], moved_tol=1e-3).fit(X))


def test_rows_several_times_the_workers_memory(client, cluster):
    """2 GB of rows, all on one worker of 0.7 GB. Each block is one row again and again, so the answer is known."""
    blocks, height, columns = 128, 31_250, 64
    X = da.arange(blocks, chunks=1, dtype=float).map_blocks(
        lambda number: np.full((height, columns), number[0]), new_axis=1, chunks=(height, columns), dtype=float
    )
    assert X.nbytes > 2.9 * max(worker.memory_limit for worker in cluster.scheduler.workers.values())
    workers = client.run(os.getpid)
    with dask.annotate(workers=[min(workers)]):
        model = covey.KMeans(2, init=np.repeat([[0], [blocks - 1]], columns, axis=1), max_iter=1, tol=0).fit(X)
    assert model.cluster_centers_[:, 0].tolist() == [31.5, 95.5]
    assert model.inertia_ == X.size * (64**2 - 1) / 12
    assert client.run(os.getpid) == workers


def test_the_driver_holds_no_rows_and_the_workers_let_go(client):
    def peak(height):
        X = da.random.default_rng(0).normal(size=(4 * height, 4), chunks=(height, 4))
        tracemalloc.start()
        covey.KMeans(3, init=np.eye(3, 4), max_iter=2).fit(X)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(500_000) < peak(500) + 1_000_000  # Even a byte for each row would be 2 MB.
    gc.collect()
    deadline = time.monotonic() + 30
    while any(client.has_what().values()):  # Keys are released in the background.
        assert time.monotonic() < deadline
