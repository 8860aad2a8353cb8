"""The promises on the paths that only `KMeans` has. Exactness is in test_lloyd, and the rest in test_laws."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from processes import run_python
from strategies import blobs

from covey import KMeans

both_searches = pytest.mark.parametrize("columns", [3, 97])


def bits(model):
    return model.labels_.tobytes(), model.cluster_centers_.tobytes(), model.inertia_, model.n_iter_


@pytest.mark.parametrize(("count", "columns"), [(200_003, 3), (20_003, 97)])
@pytest.mark.parametrize("weighted", [False, True])
def test_one_seed_gives_the_same_bits_at_any_thread_count(count, columns, weighted):
    X, weights = blobs(count, columns, 40), np.random.default_rng(0).random(count) if weighted else None
    models = [KMeans(40, max_iter=15, random_state=0, n_jobs=n).fit(X, sample_weight=weights) for n in (1, 2, 8)]
    assert len({(bits(model), model.score(X, sample_weight=weights)) for model in models}) == 1


@both_searches
@pytest.mark.parametrize("rule", [{"max_iter": 1}, {"tol": 0.1}, {"moved_tol": 0.05}, {"sse_tol": 0.05}], ids=str)
def test_predict_equals_labels_however_the_run_stopped(columns, rule):
    X = blobs(1000, columns, 12)
    model = KMeans(12, random_state=0, **rule).fit(X)
    assert_array_equal(model.predict(X), model.labels_)
    assert model.score(X) == pytest.approx(-model.inertia_, 1e-12)


WHOLE = np.random.default_rng(0).integers(0, 100, (200, 3))


@both_searches
def test_inputs_are_never_modified(columns):
    inputs = X, weights, start = blobs(300, columns, 4) + 10, np.arange(300.0), blobs(4, columns, 4)
    before = [array.tobytes() for array in inputs]
    KMeans(4, init=start, copy_x=False).fit(X, sample_weight=weights).transform(X)
    assert [array.tobytes() for array in inputs] == before
    assert all(array.flags.writeable for array in inputs)


def test_an_sse_that_overflows_is_refused():
    with pytest.raises(ValueError, match="Overflow"):
        KMeans(2).fit([[0], [1e200], [3e200]])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_distance_that_overflows_is_refused(dtype):
    X = np.array([[np.finfo(dtype).max]])
    with pytest.raises(ValueError, match="Overflow"):
        KMeans(1).fit(X).transform(-X)


@pytest.mark.parametrize("exponent", [-1070, -500, 500, 1020])
def test_the_unit_of_the_weights_changes_no_centre(exponent):
    X = blobs(300, 3, 4) * 1e-3
    plain, scaled = (KMeans(4, random_state=0).fit(X, sample_weight=2.0**power) for power in (0, exponent))
    assert_array_equal(scaled.cluster_centers_, plain.cluster_centers_)


@both_searches
def test_rows_whose_squares_overflow_are_predicted(columns):
    centres = np.repeat([[-1e200], [1e200]], columns, axis=1)
    assert KMeans(2, init=centres).fit(centres).predict(centres[::-1] * 3).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("init", "best"),
        ("n_init", 0),
        ("max_iter", 0),
        ("tol", -1),
        ("moved_tol", -1),
        ("sse_tol", np.nan),
        ("stop_when", "some"),
        ("refill", "never"),
        ("algorithm", "fast"),
        ("n_local_trials", 0),
    ],
)
def test_a_bad_argument_is_named_and_quoted(name, value):
    with pytest.raises(ValueError, match=f"{name}.*{value}"):
        KMeans(**{name: value}).fit(WHOLE)


@pytest.mark.parametrize(
    ("start", "message"),
    [(np.eye(3), r"\(3, 3\)"), (np.eye(2), r"\(2, 2\)"), ([[0, 0, 0], [0, 0, np.nan]], "NaN at row 1, column 2")],
)
def test_bad_starting_centres_are_refused(start, message):
    for init in start, lambda X, n_clusters, random_state: start:
        with pytest.raises(ValueError, match=message):
            KMeans(2, init=init).fit(WHOLE)


GUEST = """
import os, sys, threading, warnings
import numba, numpy as np, sklearn.cluster, threadpoolctl

def settings():
    threads = [library["num_threads"] for library in threadpoolctl.threadpool_info()]
    return dict(os.environ), np.geterr(), list(warnings.filters), sklearn.get_config(), threads, sys.getswitchinterval()

before, draws = settings(), np.random.get_state()[1].copy()
import covey
from numba.core.event import install_recorder

with install_recorder("numba:compile") as compiles:
    covey.KMeans(20, max_iter=5, random_state=0).fit(np.random.default_rng(0).random((100_000, 3)))
print(settings() == before, (np.random.get_state()[1] == draws).all(), threading.active_count(), len(compiles.buffer))
"""


def test_a_new_process_changes_no_setting_honours_omp_num_threads_and_compiles_nothing():
    KMeans(20, max_iter=5, random_state=0).fit(np.random.default_rng(0).random((100_000, 3)))
    assert run_python("-c", GUEST, OMP_NUM_THREADS=1) == "True True 1 0"


@pytest.mark.parametrize(
    ("count", "columns", "k", "dtype"),
    [(300_000, 2, 256, np.float32), (100_000, 16, 8, np.float64), (40_000, 128, 256, np.float32)],
)
def test_memory_is_at_most_one_copy_and_64_bytes_a_row(count, columns, k, dtype):
    X = blobs(count, columns, k, dtype)
    model = KMeans(k, max_iter=3, random_state=0, n_jobs=2)
    model.fit(X[:2000])  # compiling takes memory too
    tracemalloc.start()
    try:
        model.fit(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    group_bounds = X.nbytes / 4 if columns >= 128 else 0
    assert peak <= X.nbytes + 64 * count + group_bounds


@pytest.mark.parametrize("form", [np.asfortranarray, pd.DataFrame, lambda X: X.astype(np.int16), lambda X: X[::-1]])
def test_predict_converts_other_layouts_a_slab_at_a_time(monkeypatch, form):
    monkeypatch.setattr("covey.kmeans.search._CONVERTED_VALUES", 2**14)
    X = form(np.random.default_rng(0).integers(0, 9, (60_000, 30)).astype(np.float64))
    model = KMeans(5, relocate=0, max_iter=2, random_state=0).fit(X)
    model.predict(X)  # compiles
    tracemalloc.start()
    labels = model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(labels, model.labels_)
    assert peak < X.size
    (X := np.array(X, np.float64, order="F"))[54_321, 7] = np.nan
    with pytest.raises(ValueError, match="NaN at row 54321, column 7"):
        model.predict(X)
