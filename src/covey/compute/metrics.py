"""Each metric, written once: how rows are prepared, what the tile accumulates, and how that becomes a distance."""

from typing import Any, NamedTuple

import numpy as np

from covey.compute.checks import check_choice, largest_magnitude, read_only, require_memory, rescaled, safe_exponent
from covey.compute.jit import inline
from covey.compute.rows import as_sparse_rows, is_sparse
from covey.compute.simd import DOUBLE_LANES, full, load_doubles, sqrt, total
from covey.compute.tile import (
    ABSOLUTE_DIFFERENCE,
    LARGEST_DIFFERENCE,
    SQUARED_DIFFERENCE,
    TEXTBOOK_SQUARE,
    rough_row_tile,
    row_tile,
    tile,
)


class Metric(NamedTuple):
    """A value that kernels read as they run, so that one compiled kernel serves every metric."""

    term: int
    root: bool = False
    factor: float = 1.0


# Between unit rows, 1 - cosine is half the squared distance, which cannot round below zero.
METRICS = {
    "euclidean": Metric(SQUARED_DIFFERENCE, root=True),
    "sqeuclidean": Metric(SQUARED_DIFFERENCE),
    "manhattan": Metric(ABSOLUTE_DIFFERENCE),
    "chebyshev": Metric(LARGEST_DIFFERENCE),
    "cosine": Metric(SQUARED_DIFFERENCE, factor=0.5),
    "correlation": Metric(SQUARED_DIFFERENCE, factor=0.5),
}
_ZERO_ROW = "is all zeros, so its cosine distance is undefined"
ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}
METRIC_NAMES = [*METRICS, *ALIASES, "precomputed"]


def metric_name(metric: Any) -> str:
    name = check_choice("metric", metric, METRIC_NAMES)
    return ALIASES.get(name, name)


def prepare(rows: np.ndarray, name: str) -> np.ndarray:
    """Finite rows, as the metric's kernels take them."""
    if name == "precomputed":
        return _not_negative(rows)
    if name == "correlation":
        _refuse_rows(rows.min(axis=1) == rows.max(axis=1), "is constant, so its correlation is undefined")
        rows = _shrunk(rows)
        return unit_rows(rows - rows.mean(axis=1, keepdims=True))
    return unit_rows(rows) if name == "cosine" else rows


def in_safe_units(values: np.ndarray, name: str) -> tuple[np.ndarray, int]:
    """Float64 rows, or a precomputed matrix, checked and prepared. Distances come out divided by ``2**exponent``."""
    exponent = safe_exponent(largest_magnitude(values))
    values = prepare(values, name)
    if name in ("cosine", "correlation"):
        return values, 0
    if name == "precomputed":
        check_distance_matrix(values)
        return rescaled(values, exponent), exponent
    rows = read_only(rescaled(values, exponent).astype(np.float64, copy=False))
    return rows, 2 * exponent if name == "sqeuclidean" else exponent


def unit_rows(rows: Any) -> Any:
    """Finite rows, dense or sparse, scaled to length 1 in float64."""
    if is_sparse(rows):
        rows = as_sparse_rows(rows)  # sorted, so that a row's length is summed in one order
        largest = abs(rows).max(axis=1).toarray()
        _refuse_rows(largest == 0, _ZERO_ROW)
        rows, counts = rows.copy(), np.diff(rows.indptr)
        rows.data /= largest.repeat(counts)
        rows.data /= np.sqrt(np.add.reduceat(rows.data**2, rows.indptr[:-1])).repeat(counts)
        return rows
    rows = _shrunk(rows)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    _refuse_rows(lengths == 0, _ZERO_ROW)
    rows /= lengths[:, None]
    return read_only(rows)


def _shrunk(rows: np.ndarray) -> np.ndarray:
    """A float64 copy with each row scaled, exactly, to where its squares are safe."""
    exponents = np.frexp(np.maximum(rows.max(axis=1), -rows.min(axis=1)))[1]
    return np.ldexp(rows, -exponents[:, None], dtype=np.float64)


def refuse_distances_as_rows(rows: np.ndarray) -> None:
    """For callers that were given no metric."""
    square = rows.shape[0] == rows.shape[1] and not rows.diagonal().any()
    if square and rows.min() == 0 < rows.max() and np.allclose(rows, rows.T, atol=0):
        raise ValueError("X looks like a matrix of distances: pass metric='precomputed', or name a metric for its rows")


def check_distance_matrix(matrix: np.ndarray) -> None:
    """Refuse what is not square, symmetric and zero on the diagonal, but for rounding."""
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"A precomputed matrix of distances must be square, but has shape {matrix.shape}")
    rounding = 1e-6 * float(matrix.max())
    _refuse_rows(matrix.diagonal() > rounding, "is not at distance 0 from itself")
    for first in range(0, len(matrix), 64):  # strips keep the transpose in the cache
        uneven = np.abs(matrix[first : first + 64, first:] - matrix[first:, first : first + 64].T) > rounding
        if uneven.any():
            row, column = np.argwhere(uneven)[0] + first
            raise ValueError(f"The matrix of distances is not symmetric at row {row}, column {column}")


def _refuse_rows(bad: np.ndarray, fault: str) -> None:
    if bad.any():
        raise ValueError(f"row {bad.argmax()} {fault}")


def rounding_error(dtype: Any, largest: float) -> float:
    """How far from 0 a distance may stray, as in ``1 - similarity``, among others up to `largest`."""
    return 100 * float(np.finfo(dtype).eps) * largest


def lifted_to_zero(distances: np.ndarray) -> np.ndarray:
    """The distances, with 0 for the negative ones if rounding explains them all."""
    if not (least := distances.min()) < 0 or -least > rounding_error(distances.dtype, float(distances.max())):
        return distances
    require_memory(distances.nbytes, "A copy of the distances")
    return read_only(np.maximum(distances, 0))


def _not_negative(distances: np.ndarray) -> np.ndarray:
    largest_magnitude(distances)
    if distances.min() < 0 and (distances := lifted_to_zero(distances)).min() < 0:
        row, column = np.unravel_index(distances.argmin(), distances.shape)
        raise ValueError(f"Negative values in data: the distance at row {row}, column {column} is {distances.min()}")
    return distances


def _for_any_metric(tile: Any) -> Any:
    @inline
    def measure(panel: np.ndarray, rows: np.ndarray, first: int, metric: Metric, picks: Any = None) -> Any:
        """The metric's tile. Its values rank as distances do, and `finish` turns them into distances."""
        if metric.term == SQUARED_DIFFERENCE:
            return tile(panel, rows, picks, first, SQUARED_DIFFERENCE)
        if metric.term == ABSOLUTE_DIFFERENCE:
            return tile(panel, rows, picks, first, ABSOLUTE_DIFFERENCE)
        if metric.term == LARGEST_DIFFERENCE:
            return tile(panel, rows, picks, first, LARGEST_DIFFERENCE)
        return tile(panel, rows, picks, first, TEXTBOOK_SQUARE)

    return measure


metric_tile, metric_row, rough_metric_row = map(_for_any_metric, (tile, row_tile, rough_row_tile))


@inline
def finish(values: Any, metric: Metric) -> Any:
    return sqrt(values) if metric.root else values * metric.factor


@inline
def squared_distance(rows: np.ndarray, row: int, others: np.ndarray, other: int) -> float:
    """Between two single rows, in float64, summed in the same order whatever the rows' type."""
    columns = rows.shape[1]
    whole = columns - columns % DOUBLE_LANES
    result = 0.0
    if whole:
        squares = full(np.float64, 0)
        for column in range(0, whole, DOUBLE_LANES):
            differences = load_doubles(rows, (row, column)) - load_doubles(others, (other, column))
            squares += differences * differences
        result = total(squares)
    for column in range(whole, columns):
        difference = np.float64(rows[row, column]) - others[other, column]
        result += difference * difference
    return result


@inline
def two_sum(value: Any, error: Any, term: Any) -> tuple[Any, Any]:
    """Add a term to a value, and add what rounding loses to its error (Knuth)."""
    after = value + term
    taken = after - value
    return after, error + ((value - (after - taken)) + (term - taken))
