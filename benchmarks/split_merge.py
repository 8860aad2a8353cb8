"""`SplitMerge` against Genie: agreement with the authors' labels, and growth to a million rows."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score

import covey
from benchmarks.harness.data import labelled_sets
from benchmarks.harness.race import Race, Result, Skipped, compete, require

type Labelled = tuple[np.ndarray, np.ndarray]


def races() -> Iterator[Race]:
    yield Race("SplitMerge, the labelled sets at their true k", None, lambda: agreement(labelled_sets(), 0.82))
    for count in 2000, 10_000, 100_000, 1_000_000:
        yield Race(f"SplitMerge, {count:,} x 2 crescents", None, partial(crescents, count))
    for columns in 10, 50:
        yield Race(f"SplitMerge, 10,000 x {columns} blobs", None, partial(blobs, columns))


def crescents(count: int) -> Result:
    X, halves = make_moons(count, noise=0.08, random_state=0)
    return agreement([(X, halves + 1)], 0.99)


def blobs(columns: int) -> Result:
    X, groups = make_blobs(10_000, columns, centers=5, cluster_std=2, random_state=0)
    return agreement([(X, groups + 1)], 0.99)


def agreement(sets: list[Labelled], least: float) -> Result:
    """Labels run from 1 to k. Noise, labelled 0, is clustered but not scored."""
    if not find_spec("genieclust"):
        raise Skipped("genieclust is not installed")
    from genieclust import Genie

    def label(method: Any) -> list[np.ndarray]:
        return [method(int(y.max())).fit_predict(X) for X, y in sets]

    def score(found: list[np.ndarray]) -> float:
        return np.mean([adjusted_rand_score(y[y > 0], got[y > 0]) for (_, y), got in zip(sets, found, strict=True)])

    def check(found: list[np.ndarray], peers: dict[str, Any]) -> str:
        require((ours := score(found)) >= least, f"the adjusted Rand index is {ours:.3f}, under {least}")
        return f"adjusted Rand index {ours:.3f}, Genie {score(peers['Genie']):.3f}"

    ours = partial(label, partial(covey.SplitMerge, random_state=0))
    return compete(ours, {"Genie": partial(label, Genie)}, check, memory=len(sets) == 1)
