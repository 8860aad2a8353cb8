"""k-medoids against the `kmedoids` package's FasterPAM, which needs a matrix first."""

import time
import tracemalloc
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances

import covey
from benchmarks.harness.data import overlapping, public
from benchmarks.harness.race import Race, Result, Skipped, compete, require
from covey.compute.threads import thread_count

_CLUSTERS = 10


def races() -> Iterator[Race]:
    yield Race("Medoids, 10,000 x 16, k=10", 3, lambda: _race(overlapping(10_000, 16, _CLUSTERS)))
    yield Race("Medoids, mnist_test, k=10", 3, lambda: _race(public("mnist_test")))
    yield Race("Medoids, 100,000 x 16, k=10, time per pair", 0.5, _race_beyond_matrix)


def _ours(X: np.ndarray) -> Any:
    return covey.KMedoids(_CLUSTERS, random_state=0).fit(X)


def _peer(X: np.ndarray) -> np.ndarray:
    """With the transposed matrix, which it reads faster."""
    import kmedoids

    return kmedoids.fasterpam(pairwise_distances(X).T, _CLUSTERS, random_state=0, n_cpu=thread_count()).medoids


def _peers(X: np.ndarray) -> dict[str, Any]:
    if not find_spec("kmedoids"):
        raise Skipped("kmedoids is not installed")
    return {f"kmedoids {dtype}": partial(_peer, X.astype(dtype)) for dtype in ("float32", "float64")}


def _race(X: np.ndarray) -> Result:
    def check(model: Any, peers: dict[str, np.ndarray]) -> str:
        excess = _checked_cost(X, model) / min(cdist(X, X[each]).min(axis=1).sum() for each in peers.values()) - 1
        require(excess <= 0.005, f"The cost is {excess:.2%} above the peer's")
        return f"labels exact, cost {excess:+z.3%}, {model.n_iter_} passes"

    return compete(partial(_ours, X), _peers(X), check)


def _race_beyond_matrix() -> Result:
    """No peer has room for the matrix. The rival is our own fit of a tenth of the rows, times a hundred."""
    X = overlapping(100_000, 16, _CLUSTERS)
    small = compete(partial(_ours, X[:10_000]), {}, lambda model, _: f"{model.n_iter_} at 10,000", memory=False)
    tracemalloc.start()  # one long run gives both figures
    start = time.perf_counter()
    model = _ours(X)
    seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    require(peak < 1e9, f"The fit took {peak / 1e9:.1f} GB")
    _checked_cost(X, model)
    note = f"labels exact, {model.n_iter_} passes against {small.note}"
    return Result(seconds, {"100 fits of 10,000 rows": 100 * small.seconds}, peak, note)


def _checked_cost(X: np.ndarray, model: Any) -> float:
    distances = cdist(X, X[model.medoid_indices_])
    own = distances[np.arange(len(X)), model.labels_]
    require((own <= distances.min(axis=1) * (1 + 1e-13)).all(), "Some rows are not labelled with their nearest medoid")
    require(np.isclose(model.inertia_, own.sum(), 1e-9, 0), f"The cost is {own.sum()}, not {model.inertia_}")
    return own.sum()
