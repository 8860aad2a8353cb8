"""A Dask array or data frame as blocks of whole rows, each checked by the worker that holds it."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.delayed import Delayed

from covey.compute.checks import as_rows, as_weights, is_dask, refuse_overflow
from covey.kmeans.dask.tasks import check_versions, each, gathered, on_one_thread
from covey.kmeans.problem import directions
from covey.kmeans.search import nearest_centres, nearest_sse


class Blocks(NamedTuple):
    rows: Any  # a Dask array, with one block across
    weights: Any  # one with as many blocks, or None
    spherical: bool

    def each(self, function: Callable[[np.ndarray, np.ndarray | None], Any]) -> list[Delayed]:
        """Lazily, ``function(rows, weights)`` of each block, or None for one without rows."""
        rows = self.rows.to_delayed().ravel().tolist()
        weights = [None] * len(rows) if self.weights is None else self.weights.to_delayed().tolist()
        return each(partial(_apply, function, self.spherical), range(len(rows)), rows, weights)

    def labels(self, centres: np.ndarray) -> Any:
        label = partial(_label, centres.copy(), self.spherical)
        return self.rows.map_blocks(label, drop_axis=1, meta=np.empty(0, np.int32))

    def sse(self, centres: np.ndarray) -> float:
        sse = float(sum(filter(None, gathered(self.each(partial(_sse, centres))))))
        refuse_overflow(sse, "the sum of squared errors")
        return sse


def columns_of(X: Any) -> Any:
    """An empty frame or array with the same columns, if they can be clustered."""
    if X.ndim != 2 or not (width := len(X.columns) if hasattr(X, "columns") else X.shape[1]) > 0:
        raise ValueError(f"X must be 2D, with a known number of columns, but has {X.ndim} axes or unknown columns")
    if hasattr(X, "columns"):
        for name, dtype in X.dtypes.items():
            if dtype.kind not in "biuf":
                raise ValueError(f"X must hold real numbers, but its column {name!r} holds {dtype}")
        return X._meta
    if not isinstance(X._meta, np.ndarray):
        raise ValueError(f"The blocks of Dask rows must be dense NumPy arrays, not {type(X._meta).__name__}")
    return np.empty((0, width))


def blocks_of(X: Any, sample_weight: Any, spherical: bool) -> Blocks:
    check_versions()
    if hasattr(X, "columns"):
        X = X.astype(np.float32 if (X.dtypes == np.float32).all() else np.float64).to_dask_array()
    rows = X if X.numblocks[1] == 1 else X.rechunk({1: -1})
    return Blocks(rows, None if sample_weight is None else _aligned(sample_weight, rows), spherical)


def _aligned(weights: Any, rows: Any) -> Any:
    if hasattr(weights, "to_dask_array"):
        weights = weights.astype(float).to_dask_array()
    if np.ndim(weights) == 0:
        return da.ones_like(rows[:, 0], float) * weights
    weights = weights if is_dask(weights) else da.from_array(np.asarray(weights, float))
    if weights.shape == rows.shape[:1] and not np.isnan(rows.shape[0]):
        return weights.rechunk(rows.chunks[:1])
    if weights.numblocks != rows.numblocks[:1]:
        raise ValueError("sample_weight must have the length of X, or its partitions if their sizes are unknown")
    return weights


def _apply(function: Callable[..., Any], spherical: bool, number: int, block: Any, weights: Any) -> Any:
    if not len(block):
        return None
    try:
        if weights is not None and (np.any(weights) or np.shape(weights) != (len(block),)):
            weights = as_weights(weights, len(block))  # One block's may all be zero.
        return function(directions(as_rows(block)) if spherical else as_rows(block), weights)
    except ValueError as error:
        raise ValueError(f"In partition {number}: {error}") from None


def _label(centres: np.ndarray, spherical: bool, block: np.ndarray, block_id: tuple[int]) -> np.ndarray:
    labels = on_one_thread(_apply, lambda rows, _: nearest_centres(rows, centres), spherical, block_id[0], block, None)
    return np.empty(0, np.int32) if labels is None else labels


def _sse(centres: np.ndarray, rows: np.ndarray, weights: np.ndarray | None) -> float:
    return nearest_sse(rows, weights, centres) if weights is None or weights.any() else 0.0
