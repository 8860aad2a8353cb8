"""Linkage against fastcluster, scipy and quitefastmst."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

import covey
from benchmarks.harness.data import overlapping, public
from benchmarks.harness.race import Contestant, Race, Result, Skipped, compete, require, run_once

PAIRWISE = ["complete", "average", "weighted"]
METHODS = ["single", *PAIRWISE, "ward", "centroid", "median"]
AWKWARD: dict[str, Callable[[], np.ndarray]] = {
    "a grid": lambda: np.indices((100, 100), float).reshape(2, -1).T.copy(),
    "equal rows": lambda: np.ones((10_000, 2)),
    "growing gaps": lambda: 1.002 ** np.arange(10_000.0)[:, None],
    "one far outlier": lambda: np.vstack([overlapping(9999, 2, 20), [1e12, 1e12]]),
}


def races() -> Iterator[Race]:
    def race(method: str, count: int, columns: int, target: float, metric: str = "euclidean") -> Race:
        name = f"Linkage, {method}, {count:,} x {columns}" + (f", {metric}" if metric != "euclidean" else "")
        return Race(name, target, lambda: from_rows(overlapping(count, columns, 20), method, metric))

    yield from (race(method, 20_000, 16, 5 if method == "single" else 10) for method in METHODS)
    yield from (race(method, 10_000, 256, 2) for method in METHODS)
    yield race("average", 10_000, 256, 2, "cosine")
    yield from (race(method, 20_000, 2, 20) for method in PAIRWISE)
    yield from (race("ward", 100_000, 2, 50), race("single", 1_000_000, 2, 1.5), race("single", 250_000, 5, 1.5))
    for method in "single", "average", "centroid":
        yield Race(f"Linkage, {method}, condensed matrix of 10,000 rows", 2, partial(from_distances, method))
    yield race("average", 2000, 768, 2)
    for method in "single", "average":
        yield Race(f"Linkage, {method}, 5,000 x 24 binary, chebyshev", 2, partial(all_tied, method))
    for count in 100, 1000:
        yield Race(f"Linkage, all seven, {count:,} x 8", 1, partial(small, count))
    for name, make in AWKWARD.items():
        yield Race(f"Linkage, all seven, 10,000 rows: {name}", 1, partial(awkward, make))
    yield Race("Linkage without a matrix, ward, 1,000,000 x 2, against 100,000 rows", 1 / 15, growth)
    for method, metric in (
        ("ward", "euclidean"),
        ("median", "euclidean"),
        ("average", "euclidean"),
        ("complete", "cityblock"),
    ):
        run = partial(large, partial(overlapping, 200_000, 8, 20), method, metric)
        yield Race(f"Linkage without a matrix, {method}, 200,000 x 8, {metric}", 1 / 15, run)
    run = partial(large, partial(public, "world_cities"), "average", "euclidean")
    yield Race("Linkage without a matrix, average, world_cities", 1 / 15, run)


def _fastcluster() -> Any:
    if not find_spec("fastcluster"):
        raise Skipped("fastcluster is not installed")
    import fastcluster

    np.ones(250_000_000)  # a virtual machine backs memory on first touch, which is no fault of the peer's
    return fastcluster


def _gemm_distances(X: np.ndarray, metric: str) -> np.ndarray:
    """Condensed, from one product for each strip of the upper half."""
    X = X / np.linalg.norm(X, axis=1, keepdims=True) if metric == "cosine" else X
    halves, distances, start = np.einsum("ij,ij->i", X, X) / 2, np.empty(len(X) * (len(X) - 1) // 2), 0
    for first in range(0, len(X), 256):
        strip = X[first : first + 256] @ X[first:].T
        for row, products in enumerate(strip, first):
            target = distances[start : (start := start + len(X) - 1 - row)]
            np.subtract(halves[row + 1 :] + halves[row], products[row + 1 - first :], out=target)
            if metric != "cosine":
                np.sqrt(2 * np.abs(target), out=target)
    return distances


def _same_heights(Z: np.ndarray, peers: dict[str, np.ndarray]) -> str:
    for name, heights in peers.items():
        heights, tolerance = heights[:, 2] if heights.ndim == 2 else heights, 1e-6 if "GEMM" in name else 1e-9
        require(np.allclose(np.sort(Z[:, 2]), np.sort(heights), tolerance, 0), f"heights differ from {name}'s")
    return "equal heights"


def from_rows(X: np.ndarray, method: str, metric: str) -> Result:
    peer, peers = _fastcluster(), dict[str, Contestant]()
    if method not in PAIRWISE and len(X) <= 100_000 and X.shape[1] <= 16:
        peers["fastcluster vector"] = partial(peer.linkage_vector, X, method)
    if len(X) <= 20_000 and (method in PAIRWISE or X.shape[1] > 16):
        distances = pdist if X.shape[1] == 2 else _gemm_distances
        name = "fastcluster" if X.shape[1] == 2 else "fastcluster fed GEMM"
        peers[name] = lambda: peer.linkage(distances(X, metric), method, preserve_input=False)
    if method == "single" and find_spec("quitefastmst"):
        from quitefastmst import mst_euclid

        peers["quitefastmst"] = lambda: mst_euclid(X)[0]
    return compete(partial(covey.linkage, X, method, metric), peers, _same_heights)


def from_distances(method: str) -> Result:
    distances = pdist(overlapping(10_000, 8, 20))
    peers = {"fastcluster": _fastcluster().linkage, "scipy": hierarchy.linkage}
    contestants = {name: partial(peer, distances, method) for name, peer in peers.items()}
    return compete(partial(covey.linkage, distances, method), contestants, _same_heights)


def all_tied(method: str) -> Result:
    X, peer = np.random.default_rng(0).integers(2, size=(5000, 24)).astype(float), _fastcluster()
    peers = {"fastcluster": partial(peer.linkage, X, method, "chebyshev")}
    if method == "single":
        peers["fastcluster vector"] = partial(peer.linkage_vector, X, method, "chebychev")
    return compete(partial(covey.linkage, X, method, "chebyshev"), peers, _same_heights)


def _all_seven(linkage: Callable[..., np.ndarray], X: np.ndarray) -> np.ndarray:
    return np.concatenate([linkage(X, method) for method in METHODS])


def small(count: int) -> Result:
    X = overlapping(count, 8, 5)
    peers = {"scipy": partial(_all_seven, hierarchy.linkage, X)}
    return compete(partial(_all_seven, covey.linkage, X), peers, _same_heights)


def awkward(make: Callable[[], np.ndarray]) -> Result:
    X, peer = make(), _fastcluster()

    def quicker_entry(X: np.ndarray, method: str) -> np.ndarray:
        return (peer.linkage if method in PAIRWISE else peer.linkage_vector)(X, method)

    def check(Z: np.ndarray, peers: dict[str, np.ndarray]) -> str:
        single = slice(len(X) - 1)  # under the other methods, ties allow different trees
        return _same_heights(Z[single], {name: each[single] for name, each in peers.items()}) + " under single"

    return compete(partial(_all_seven, covey.linkage, X), {"fastcluster": partial(_all_seven, quicker_entry, X)}, check)


def _ward_adds_up(X: np.ndarray, Z: np.ndarray) -> str:
    require(np.isclose(np.square(Z[:, 2]).sum() / 2, X.var(axis=0).sum() * len(X), 1e-9), "heights miss the SSE")
    return "heights add up to the SSE"


def growth() -> Result:
    X = overlapping(1_000_000, 2, 20)
    peers = {"covey on 100,000": partial(covey.linkage, X[:100_000], "ward")}
    return compete(partial(covey.linkage, X, "ward"), peers, lambda Z, _: _ward_adds_up(X, Z))


def large(make: Callable[[], np.ndarray], method: str, metric: str) -> Result:
    """No peer can run these, so the measure is fastcluster's average linkage of 20,000 of the rows."""
    X = make()
    sample = X[np.random.default_rng(0).choice(len(X), 20_000, replace=False)]

    peer = _fastcluster().linkage
    covey.linkage(sample, method, metric)  # compiles
    seconds, peak, Z = run_once(partial(covey.linkage, X, method, metric))
    require(hierarchy.is_valid_linkage(Z), "the tree is not valid")
    note = _ward_adds_up(X, Z) if method == "ward" else "valid tree"
    return Result(seconds, {"fastcluster on 20,000": run_once(partial(peer, sample, "average"))[0]}, peak, note)
