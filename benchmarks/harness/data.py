"""Rows to race on."""

import os
from pathlib import Path

import numpy as np

from benchmarks.harness.race import Skipped

_SHARED = Path(os.environ.get("COVEY_DATA") or Path(__file__).resolve().parents[3] / "shared" / "data")


def overlapping(count: int, columns: int, clusters: int, dtype: str = "float64") -> np.ndarray:
    """Unit Gaussians whose means lie a median of 3 from the nearest other, so that they overlap at any width."""
    rng = np.random.default_rng(0)
    means = rng.standard_normal((clusters, columns))
    gaps = [np.partition(np.linalg.norm(means - mean, axis=1), 1)[1] for mean in means]
    rows = rng.standard_normal((count, columns), dtype)
    rows += (means * 3 / np.median(gaps)).astype(dtype)[rng.integers(clusters, size=count)]
    return rows


def public(name: str, dtype: str = "float64") -> np.ndarray:
    path = _SHARED / "large" / f"{name}.npz"
    if not path.exists():
        raise Skipped(f"{path} is absent")
    with np.load(path) as arrays:
        return np.ascontiguousarray(arrays["X"], dtype)
