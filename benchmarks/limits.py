"""k-means with size limits against k-means-constrained."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

import covey
from benchmarks.harness.data import overlapping
from benchmarks.harness.race import Race, Result, Skipped, compete, require

ROWS = 20_000
# Columns, k, min_size, max_size, and the peer's starts: 10 is its default, and takes minutes on the larger shapes.
SHAPES = [(2, 10, 2000, 2000, 10), (16, 20, 900, 1100, 1), (8, 25, 800, 800, 1)]


def races() -> Iterator[Race]:
    for columns, k, smallest, largest, starts in SHAPES:
        name = f"Size limits, {ROWS:,} x {columns} float64, k={k}, {smallest:,} to {largest:,} rows"
        yield Race(name, 10, partial(limited, columns, k, smallest, largest, starts))


def limited(columns: int, k: int, smallest: int, largest: int, starts: int) -> Result:
    if not find_spec("k_means_constrained"):
        raise Skipped("k-means-constrained is not installed")
    from k_means_constrained import KMeansConstrained

    X = overlapping(ROWS, columns, k)
    ours = covey.KMeans(k, min_size=smallest, max_size=largest, random_state=0)
    peer = KMeansConstrained(k, size_min=smallest, size_max=largest, n_init=starts, random_state=0)

    def sse(model: Any) -> float:
        return np.square(X - model.cluster_centers_[model.labels_]).sum()

    def check(model: Any, peers: dict[str, Any]) -> str:
        sizes = np.bincount(model.labels_, minlength=k)
        require(smallest <= sizes.min() and sizes.max() <= largest, f"sizes run from {sizes.min()} to {sizes.max()}")
        excess = sse(model) / min(map(sse, peers.values())) - 1
        require(excess <= 0.001, f"SSE is {excess:.2%} above the peer's")
        return f"sizes within limits, SSE {excess:+z.3%}"

    return compete(partial(ours.fit, X), {f"k-means-constrained (n_init={starts})": partial(peer.fit, X)}, check)
