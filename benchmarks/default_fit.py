"""Default k-means fits, dense and sparse, judged by their mean SSE over a few seeds."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import sklearn.cluster
from sklearn.datasets import load_iris, make_blobs

import covey
from benchmarks.harness.data import documents, news, overlapping, public, sentences
from benchmarks.harness.race import Race, Result, compete, require

ONE_RUN = {"scikit-learn": sklearn.cluster.KMeans}

# Folder, name, k, and the target.
SETS = [
    ("labelled", "sipu_a2", 10, 2),
    ("labelled", "sipu_a2", 35, 2),
    ("large", "tsplib_pcb3038", 100, 2),
    ("large", "letter", 8, 5),
    ("large", "letter", 26, 5),
    ("large", "shuttle", 8, 5),
]


def races() -> Iterator[Race]:
    for folder, name, k, target in SETS:
        rows = partial(public, name, folder=folder)
        yield Race(f"Default fit, {name}, k={k}", target, partial(race, rows, k, seeds=10))
    yield Race("Default fit, iris, k=3", 2, partial(race, lambda: load_iris().data, 3))
    yield Race("Default fit, 1,000 x 4, k=5", 2, partial(race, partial(overlapping, 1000, 4, 5), 5))
    yield Race("Default against one run, iris, k=3", None, partial(race, lambda: load_iris().data, 3, ONE_RUN))
    for name, k in ("world_cities", 100), ("photo_china", 16):
        yield Race(f"Default against one run, {name}, k={k}", 1, partial(race, partial(public, name), k, ONE_RUN))
    for count, columns in (10_000, 10), (100_000, 50):
        name = f"Default against one run, {count:,} x {columns} separate blobs, k=10"
        yield Race(name, 1, partial(race, partial(_separate, count, columns), 10, ONE_RUN))
    for k in 8, 100:
        yield Race(f"Default against one run, sentences, k={k}", 1, partial(race, sentences, k, ONE_RUN))
    for k in 5, 20:
        yield Race(f"Sparse fit, bbc_news, k={k}", 2, partial(race, news, k, ONE_RUN, 0.005))
    large = partial(documents, 200_000, 50_000)
    yield Race("Sparse fit, 200,000 x 50,000, k=20", 2, partial(race, large, 20, ONE_RUN, 0.005, seeds=1))


def race(
    rows: Callable[[], Any], k: int, peers: dict[str, Any] | None = None, allowed: float = 0.001, seeds: int = 3
) -> Result:
    X = rows()

    def mean_sse(estimator: Any) -> float:
        return np.mean([estimator(n_clusters=k, random_state=seed).fit(X).inertia_ for seed in range(seeds)])

    def check(ours: float, theirs: dict[str, float]) -> str:
        excess = ours / min(theirs.values()) - 1
        require(excess <= allowed, f"mean SSE is {excess:.2%} above the best peer's")
        return f"mean SSE {excess:+z.3%}"

    rivals = {name: partial(mean_sse, peer) for name, peer in (peers or _thorough_peers()).items()}
    return compete(partial(mean_sse, covey.KMeans), rivals, check)


def _separate(count: int, columns: int) -> np.ndarray:
    return make_blobs(count, columns, centers=10, random_state=0)[0]


def _thorough_peers() -> dict[str, Any]:
    peers = {"scikit-learn n_init=10": partial(sklearn.cluster.KMeans, n_init=10)}
    if find_spec("bkmeans"):
        from bkmeans import BKMeans

        peers["bkmeans"] = BKMeans
    return peers
