"""k-means on two Dask workers, against dask-ml and against covey in memory."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

import covey
from benchmarks.harness.data import overlapping
from benchmarks.harness.race import Race, Result, Skipped, compete, require

ROWS, COLUMNS, K, ITERATIONS, WORKERS = 2_000_000, 16, 32, 20, 2


def races() -> Iterator[Race]:
    shape = f"{ROWS:,} x {COLUMNS} float64, k={K}"
    yield Race(f"Dask, {shape}", 10, partial(on_workers, against_dask_ml))
    yield Race(f"Dask against memory, {shape}", 0.333, partial(on_workers, against_memory))


def on_workers(race: Callable[[np.ndarray, Any], Result]) -> Result:
    if not find_spec("distributed"):
        raise Skipped("the dask extra is not installed")
    import dask.array as da
    from distributed import Client, wait

    from covey.workflow.distributed.scheduler import local_cluster

    X = overlapping(ROWS, COLUMNS, K)
    with local_cluster(WORKERS) as cluster, Client(cluster) as client:
        blocks = [
            da.from_delayed(client.scatter(block, workers=[worker]), block.shape, block.dtype)
            for block, worker in zip(np.array_split(X, WORKERS), client.nthreads(), strict=True)
        ]
        wait(rows := da.concatenate(blocks).persist())
        return race(X, rows)


def against_dask_ml(X: np.ndarray, rows: Any) -> Result:
    if not find_spec("dask_ml"):
        raise Skipped("dask-ml is not installed")
    from dask_ml.cluster import KMeans

    KMeans(K, init=X[:K].copy(), max_iter=1).fit(rows)  # Its workers import and compile on first use.
    return _compete(X, rows, "dask-ml", partial(_fit, KMeans, X, rows))


def against_memory(X: np.ndarray, rows: Any) -> Result:
    return _compete(X, rows, "covey in memory", partial(_fit, partial(covey.KMeans, n_jobs=WORKERS), X, X))


def _fit(estimator: Any, X: np.ndarray, rows: Any) -> Any:
    return estimator(K, init=X[:K].copy(), max_iter=ITERATIONS, tol=0).fit(rows)


def _compete(X: np.ndarray, rows: Any, name: str, peer: Callable[[], Any]) -> Result:
    def check(model: Any, peers: dict[str, Any]) -> str:
        require(model.n_iter_ == peers[name].n_iter_ == ITERATIONS, "a run stopped early")
        gap = np.abs(model.cluster_centers_ - peers[name].cluster_centers_).max()
        require(gap <= 1e-9, f"centres differ by {gap:.1e}")
        return f"centres within {gap:.0e}"

    return compete(partial(_fit, covey.KMeans, X, rows), {name: peer}, check)
