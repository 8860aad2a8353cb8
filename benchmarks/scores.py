"""Scores against scikit-learn's."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist
from sklearn import metrics

import covey
from benchmarks.harness.data import overlapping
from benchmarks.harness.race import Race, Result, compete, require, run_once

_CLUSTERS = 10


def races() -> Iterator[Race]:
    yield Race("Silhouette, 20,000 x 16, k=10", 30, partial(_race, "silhouette_samples", 20_000, 16))
    yield Race("Silhouette, 10,000 x 256, k=10", 10, partial(_race, "silhouette_samples", 10_000, 256))
    yield Race("Silhouette, 200,000 x 16, k=10", None, _race_beyond_peer)
    yield Race("Davies-Bouldin, 1,000,000 x 16, k=10", None, partial(_race, "davies_bouldin_score", 1_000_000, 16))
    for count, columns in (50_000, 256), (1_000_000, 1):
        name = f"Calinski-Harabasz, {count:,} x {columns}, k=10"
        yield Race(name, 2, partial(_race, "calinski_harabasz_score", count, columns))
    for columns, clusters in (1536, 3), (384, 100):
        name = f"Silhouette, 3,000 x {columns:,}, k={clusters}"
        yield Race(name, 2, partial(_race, "silhouette_samples", 3000, columns, clusters))
    yield Race("Silhouette against GEMM, 3,000 x 1,536, k=3", 0.7, _race_gemm)
    run = partial(_race, "silhouette_samples", 5000, 8, metric="precomputed")
    yield Race("Silhouette, matrix of 5,000 rows, k=10", 2, run)


def _labelled(count: int, columns: int, clusters: int = _CLUSTERS) -> tuple[np.ndarray, np.ndarray]:
    X = overlapping(count, columns, clusters)
    return X, covey.KMeans(clusters, relocate=0, random_state=0).fit_predict(X)


def _race(score: str, count: int, columns: int, clusters: int = _CLUSTERS, **options: str) -> Result:
    def check(ours: np.ndarray, peers: dict[str, np.ndarray]) -> str:
        require(np.allclose(ours, peers["scikit-learn"], 1e-9, 1e-9), "The scores differ from scikit-learn's")
        return "equal to 1e-9"

    X, labels = _labelled(count, columns, clusters)
    X = cdist(X, X) if options.get("metric") == "precomputed" else X
    peers = {"scikit-learn": partial(getattr(metrics, score), X, labels, **options)}
    return compete(partial(getattr(covey, score), X, labels, **options), peers, check)


def _race_gemm() -> Result:
    """Each pair once, at two operations a term, is as much work as the whole product of two such matrices."""
    X, labels = _labelled(3000, 1536, 3)

    def check(ours: np.ndarray, _: object) -> str:
        require(np.allclose(ours, metrics.silhouette_samples(X, labels), 1e-9, 1e-9), "The scores are wrong")
        return "equal to 1e-9"

    gemm = partial(np.matmul, X, X.T.copy(), out=np.empty((len(X), len(X))))
    return compete(partial(covey.silhouette_samples, X, labels), {"GEMM": gemm}, check)


def _race_beyond_peer() -> Result:
    """scikit-learn would take minutes, so the rival is its time for a tenth of the rows, times a hundred."""
    small, (X, labels) = _race("silhouette_samples", 20_000, 16), _labelled(200_000, 16)
    seconds, peak, values = run_once(partial(covey.silhouette_samples, X, labels))
    for row in range(0, len(X), 2000):
        means = np.bincount(labels, cdist(X[[row]], X)[0]) / np.bincount(np.delete(labels, row))
        own, nearest = means[labels[row]], np.delete(means, labels[row]).min()
        require(abs(values[row] - (nearest - own) / max(own, nearest)) < 1e-9, f"Row {row} is wrong")
    peers = {"100 x scikit-learn on 20,000 rows": 100 * small.peer_seconds["scikit-learn"]}
    return Result(seconds, peers, peak, "100 rows equal to 1e-9")
