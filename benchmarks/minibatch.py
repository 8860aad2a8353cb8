"""Mini-batch k-means against scikit-learn's."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import sklearn.cluster
from sklearn.utils import shuffle

import covey
from benchmarks.harness.data import documents, news, overlapping, public
from benchmarks.harness.race import Race, Result, compete, require

SHAPES = [
    (200_000, 3, 16, "float32"),
    (200_000, 32, 64, "float32"),
    (100_000, 128, 256, "float32"),
    (5000, 1536, 4, "float32"),
    (50_000, 8, 2048, "float32"),
]
PUBLIC = [("world_cities", 100, "float64"), ("mnist_test", 50, "float32")]


def races() -> Iterator[Race]:
    sets = [(f"{n:,} x {d} {dtype}", partial(overlapping, n, d, k, dtype), k) for n, d, k, dtype in SHAPES]
    sets += [(f"{name} {dtype}", partial(public, name, dtype), k) for name, k, dtype in PUBLIC]
    sets += [("bbc_news sparse", news, 20), ("50,000 x 50,000 sparse", partial(documents, 50_000, 50_000), 20)]
    for name, rows, k in sets:
        yield Race(f"Mini-batch fit, {name}, k={k}", 3, partial(race, rows, k, lambda model, X: model.fit(X)))
        yield Race(f"Mini-batch stream, {name}, k={k}", 3, partial(race, rows, k, _stream))
    yield Race("Mini-batch stream, 200,000 x 10 frame, k=8", 3, partial(race, _frame, 8, _stream))


def _frame() -> Any:
    import pandas as pd

    return pd.DataFrame(overlapping(200_000, 10, 8)).add_prefix("x")


def race(rows: Callable[[], np.ndarray], k: int, learn: Callable[[Any, np.ndarray], Any]) -> Result:
    X = rows()
    X = shuffle(X, random_state=0)

    def check(ours: Any, peers: dict[str, Any]) -> str:
        excess = ours.score(X) / peers["scikit-learn"].score(X) - 1
        require(excess <= 0.01, f"SSE is {excess:.2%} above scikit-learn's")  # one seed each
        return f"SSE {excess:+z.3%}, {ours.n_steps_} batches"

    return compete(
        lambda: learn(covey.MiniBatchKMeans(k, random_state=0), X),
        {"scikit-learn": lambda: learn(sklearn.cluster.MiniBatchKMeans(k, random_state=0), X)},
        check,
    )


def _stream(model: Any, X: np.ndarray) -> Any:
    size = max(1024, 2 * model.n_clusters)
    for start in range(0, X.shape[0], size):
        model.partial_fit(X[start : start + size])
    return model
