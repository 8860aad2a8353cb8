"""The top-down trees: DIANA against R's `cluster`, and bisecting k-means against scikit-learn."""

import shutil
import subprocess
import time
import tracemalloc
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import sklearn.cluster

import covey
from benchmarks.harness.data import overlapping
from benchmarks.harness.race import Race, Result, Skipped, compete, require

# Reads rows, and prints the seconds of `diana` alone and then its heights.
_R_DIANA = """
x <- as.matrix(read.table(file("stdin")))
seconds <- system.time(fit <- cluster::diana(x))[["elapsed"]]
cat(sprintf("%.17g", c(seconds, sort(fit$height))))
"""


def races() -> Iterator[Race]:
    yield Race("DIANA, 2,000 x 8", 100, _race_r)
    yield Race("DIANA, 50,000 x 8, time per pair", 0.5, _race_beyond_matrix)
    yield Race("Bisecting, 500,000 x 16, k=64", 4, partial(_race_bisecting, refine=False))
    yield Race("Bisecting and refining, 500,000 x 16, k=64", None, partial(_race_bisecting, refine=True))
    for count, columns in (2000, 8), (2000, 768):
        yield Race(f"Bisecting, {count:,} x {columns}, k=16", 2, partial(_race_small_bisecting, count, columns))


def _diana(X: np.ndarray) -> np.ndarray:
    return covey.Diana().fit(X).tree_.linkage[:, 2]


def _race_r() -> Result:
    if not shutil.which("Rscript"):
        raise Skipped("R is not installed")
    X = overlapping(2000, 8, 10)
    text = "".join(" ".join(map(repr, row)) + "\n" for row in X.tolist())
    answer = subprocess.run(["Rscript", "-e", _R_DIANA], input=text, text=True, capture_output=True, check=True)
    seconds, *theirs = map(float, answer.stdout.split())

    def check(heights: np.ndarray, _: Any) -> str:
        require(np.allclose(heights, theirs, 1e-9, 0), "The heights are not R's")
        return "heights equal R's"

    return compete(partial(_diana, X), {}, check)._replace(peer_seconds={"R": seconds})


def _race_beyond_matrix() -> Result:
    """R has neither the room nor the time. The rival is our own fit of a fifth of the rows, times 25."""
    X = overlapping(50_000, 8, 10)
    small = compete(partial(_diana, X[:10_000]), {}, lambda *_: "", memory=False)
    tracemalloc.start()  # one long run gives both figures
    start = time.perf_counter()
    _diana(X)
    seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    require(peak < 1e9, f"The fit took {peak / 1e9:.1f} GB")
    return Result(seconds, {"25 fits of 10,000 rows": 25 * small.seconds}, peak, "under 1 GB")


def _race_bisecting(refine: bool) -> Result:
    X = overlapping(500_000, 16, 64)

    def sse(model: Any) -> float:
        return np.square(X - model.cluster_centers_[model.labels_]).sum()

    def check(model: Any, peers: dict[str, Any]) -> str:
        require(np.array_equal(model.predict(X), model.labels_), "predict does not give the fitted labels")
        excess = sse(model) / sse(peers["scikit-learn"]) - 1
        require(excess <= (0 if refine else 0.002), f"SSE is {excess:.2%} above the peer's")
        return f"SSE {excess:+z.3%}"

    ours, theirs = (
        covey.BisectingKMeans(64, refine=refine, random_state=0),
        sklearn.cluster.BisectingKMeans(64, random_state=0),
    )
    return compete(partial(ours.fit, X), {"scikit-learn": partial(theirs.fit, X)}, check)


def _race_small_bisecting(count: int, columns: int) -> Result:
    """One seed decides little on so few rows, so each side fits ten."""
    X = overlapping(count, columns, 16)

    def mean_sse(module: Any) -> float:
        return np.mean([module.BisectingKMeans(16, random_state=seed).fit(X).inertia_ for seed in range(10)])

    def check(sse: float, peers: dict[str, float]) -> str:
        require((excess := sse / peers["scikit-learn"] - 1) <= 0.02, f"SSE is {excess:.2%} above the peer's")
        return f"ten fits, mean SSE {excess:+z.2%}"

    return compete(partial(mean_sse, covey), {"scikit-learn": partial(mean_sse, sklearn.cluster)}, check)
