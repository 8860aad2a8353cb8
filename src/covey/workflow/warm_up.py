"""Compile ahead of need, by running every method on small tables of each kind that takes different kernels."""

import signal
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist

import covey
from covey.compute.cache import cache_folder
from covey.compute.progress import report
from covey.compute.threads import run_blocks, thread_count, using_threads
from covey.hierarchy.methods import METHODS

_DTYPES = np.float64, np.float32
_NARROW, _WIDE, _VERY_WIDE = 3, 80, 256


def warm_up() -> Path:
    """Fill the cache, and give its folder. Numba compiles on one core, so each core gets a process."""
    folder = cache_folder()
    jobs = [_linkage, _k_means, _neighbours, _medoids, _mini_batches, _top_down, _scores, _sparse_rows, _limits, _table]
    jobs.append(_helpers)
    workers, stop_at_once = min(thread_count(), len(jobs)), (signal.SIGINT, signal.SIG_DFL)
    with ProcessPoolExecutor(workers, get_context("spawn"), signal.signal, stop_at_once) as pool:
        for done, _ in enumerate(pool.map(_quietly, jobs), 1):
            report("compiling", done, len(jobs))
    return folder


def _quietly(job: Callable[[], None]) -> None:
    with warnings.catch_warnings(action="ignore"), using_threads(1):
        job()


def _rows(count: int, columns: int, dtype: type = np.float64) -> np.ndarray:
    """Whole numbers, for the sake of the ties."""
    return np.random.default_rng(0).integers(1, 20, (count, columns)).astype(dtype)


def _helpers() -> None:
    with using_threads(2):
        run_blocks(max, 2, cost=1e9)


def _k_means() -> None:
    for dtype in _DTYPES:
        for count, columns, k in (2000, _NARROW, 8), (2000, _WIDE, 8), (2000, _VERY_WIDE, 64):
            rows = _rows(count, columns, dtype)
            model = covey.KMeans(k, max_iter=5, random_state=0).fit(rows)
            model.predict(rows), model.transform(rows), model.score(rows)


def _mini_batches() -> None:
    for dtype, columns in product(_DTYPES, [_NARROW, _WIDE, _VERY_WIDE]):
        rows = _rows(4000, columns, dtype)
        covey.MiniBatchKMeans(8, random_state=0).fit(rows).partial_fit(rows)


def _sparse_rows() -> None:
    for dtype, columns in product(_DTYPES, [_WIDE, 5000]):
        rows = csr_array(np.maximum(_rows(300, columns, dtype) - 17, 0))
        for estimator in covey.KMeans, covey.MiniBatchKMeans, covey.BisectingKMeans:
            model = estimator(8, random_state=0).fit(rows)
            model.transform(rows)
            covey.silhouette_score(rows, model.predict(rows))


def _limits() -> None:
    for dtype in _DTYPES:
        covey.KMeans(4, min_size=499, random_state=0).fit(_rows(2000, _NARROW, dtype))


def _medoids() -> None:
    for dtype, columns in product(_DTYPES, [_NARROW, _WIDE]):
        rows = _rows(1200, columns, dtype)
        covey.KMedoids(4, random_state=0).fit(rows).predict(rows)
    covey.KMedoids(4, metric="canberra", random_state=0).fit(_rows(100, _NARROW))


def _linkage() -> None:
    for method in METHODS:
        covey.linkage(_rows(4000, _NARROW), method)
        covey.linkage(_rows(100, _NARROW), method)
        covey.linkage(pdist(_rows(1000, _NARROW)), method)


def _top_down() -> None:
    for dtype, columns in product(_DTYPES, [_NARROW, _WIDE]):
        rows = _rows(1000, columns, dtype)
        for model in covey.Diana(4), covey.BisectingKMeans(4, random_state=0), covey.AgglomerativeClustering(4):
            model.fit(rows).predict(rows)
        model.tree_.cophenetic_correlation(rows)


def _neighbours() -> None:
    for count in 200, 4000:
        rows = _rows(count, _NARROW)
        covey.connectivity_score(rows, covey.SplitMerge(4).fit_predict(rows))


def _table() -> None:
    rows = _rows(300, 8)
    covey.cluster(np.where(rows > 3, rows, np.nan))


def _scores() -> None:
    for dtype, columns in product(_DTYPES, [_NARROW, _WIDE]):
        rows, labels = _rows(2000, columns, dtype), np.arange(2000) % 16
        for score in covey.silhouette_score, covey.calinski_harabasz_score, covey.davies_bouldin_score, covey.sse:
            score(rows, labels)
        covey.choose_k(rows[:300])
