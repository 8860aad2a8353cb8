"""Squared Euclidean distances from sparse rows to dense targets, at a cost that follows the non-zeros.

The targets are transposed, so that each non-zero meets them all in the lanes. That gives dot products;
whatever their rounding could affect is taken again directly.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from covey.compute.checks import read_only
from covey.compute.jit import inline, kernel
from covey.compute.metrics import two_sum
from covey.compute.simd import (
    DOUBLE_LANES,
    bits,
    full,
    lane_numbers,
    least,
    load,
    load_doubles,
    load_padded,
    lowest_bit,
    maximum,
    minimum,
    round_up,
    store,
    total,
    where,
)
from covey.compute.threads import run_blocks

_STRIP = 64  # columns transposed at a time
_ROUNDING = 2.0**-22  # of a squared distance from float32 targets, as a share of both squared norms


class Csr(NamedTuple):
    """A scipy CSR matrix, as kernels take it."""

    values: np.ndarray
    columns: np.ndarray
    starts: np.ndarray


class _Targets(NamedTuple):
    transposed: np.ndarray  # times `scale`
    scale: float
    norms: np.ndarray  # [value or rounding error, target], squared
    floor: float  # with this added to two squared norms, their share covers what underflows in `transposed`


def as_csr(rows: Any) -> Csr:
    return Csr(read_only(rows.data), read_only(rows.indices), read_only(rows.indptr))


def is_sound(rows: Any) -> bool:
    """Whether every index is in range, and no row holds a column twice."""

    def check(start: int, stop: int) -> bool:
        return _is_sound(start, stop, as_csr(rows), np.zeros(rows.shape[1], rows.indptr.dtype))

    return all(run_blocks(check, rows.shape[0], 4 + rows.nnz / rows.shape[0] / 2))


def fill_squares(rows: Any, targets: np.ndarray, squares: np.ndarray, dtype: type = np.float64) -> None:
    """Every row's squared distance to every target. With float32 as the `dtype`, they are good to five digits."""
    csr, packed = as_csr(rows), _pack(targets, dtype)

    def fill(start: int, stop: int) -> None:
        _fill_squares(start, stop, csr, targets, packed, np.empty(packed.norms.shape[1]), squares)

    run_blocks(fill, rows.shape[0], _cost(rows, targets), step="distances")


def find_two_nearest(rows: Any, targets: np.ndarray, picks: np.ndarray, found: Any) -> None:
    """Fill a `Nearest` with squared distances. Unless they are close, they are bounds, good to float32."""
    csr, packed = as_csr(rows), _pack(targets, np.float32)

    def search(start: int, stop: int) -> None:
        _find_two_nearest(start, stop, csr, picks, targets, packed, np.empty(packed.norms.shape[1]), found)

    run_blocks(search, len(picks), _cost(rows, targets))


def fill_errors(rows: Any, centres: np.ndarray, labels: np.ndarray, errors: np.ndarray) -> None:
    csr, norms = as_csr(rows), _norms(centres)

    def fill(start: int, stop: int) -> None:
        _fill_errors(start, stop, csr, centres, norms, labels, errors)

    run_blocks(fill, rows.shape[0], 5 + 3 * rows.nnz / rows.shape[0])


def _cost(rows: Any, targets: np.ndarray) -> float:
    return (len(targets) + 16) * (1 + rows.nnz / rows.shape[0] / 8)


def _norms(targets: np.ndarray) -> np.ndarray:
    norms = np.zeros((2, round_up(len(targets), DOUBLE_LANES)))
    run_blocks(lambda start, stop: _fill_norms(start, stop, targets, norms), len(targets), targets.shape[1] / 2)
    return norms


def _pack(targets: np.ndarray, dtype: type) -> _Targets:
    norms = _norms(targets)
    largest = float(norms[0].max())
    scale = 2.0 ** -(math.frexp(largest)[1] // 2) if dtype is np.float32 else 1.0
    return _Targets(transpose(targets, scale, dtype), scale, norms, largest * 2.0**-200)


def transpose(targets: np.ndarray, scale: float, dtype: type) -> np.ndarray:
    """The targets column after column, in one flat array. Columns have no padding, so that more stay in the cache."""
    count, columns = targets.shape
    transposed: np.ndarray = np.empty(targets.size + DOUBLE_LANES, dtype)
    transposed[targets.size :] = 0
    run_blocks(lambda start, stop: _transpose(start, stop, targets, scale, transposed), columns, count / 2)
    return transposed


@kernel
def _is_sound(start: int, stop: int, rows: Csr, seen: np.ndarray) -> bool:
    """A column is stamped with the end of the last row that held it."""
    repeated = False
    for row in range(start, stop):
        first, end = rows.starts[row], rows.starts[row + 1]
        if not 0 <= first <= end <= len(rows.columns):
            return False
        for place in range(np.uint64(first), np.uint64(end)):
            column = np.uint64(rows.columns[place])
            if column >= np.uint64(len(seen)):
                return False
            repeated |= seen[column] == end
            seen[column] = end
    return not repeated


@kernel
def _transpose(start: int, stop: int, targets: np.ndarray, scale: float, transposed: np.ndarray) -> None:
    count = np.uint64(len(targets))
    for first in range(start, stop, _STRIP):
        for target in range(count):
            for column in range(np.uint64(first), np.uint64(min(first + _STRIP, stop))):
                transposed[column * count + target] = targets[target, column] * scale


@kernel
def _fill_norms(start: int, stop: int, targets: np.ndarray, norms: np.ndarray) -> None:
    columns = targets.shape[1]
    for target in range(start, stop):
        sums = errors = full(np.float64, 0)
        for column in range(0, columns, DOUBLE_LANES):
            values = load_padded(targets, (target, column), 0)
            sums, errors = two_sum(sums, errors, values * values)
        norm, error = 0.0, total(errors)
        for lane in range(DOUBLE_LANES):
            norm, error = two_sum(norm, error, sums[lane])
        norms[0, target], norms[1, target] = norm, error


@inline
def _direct_square(rows: Csr, row: int, targets: np.ndarray, norms: np.ndarray, target: int) -> float:
    """The target's norm, less its part in the row's columns, cancels without loss because both carry their errors."""
    outside, error, inside = norms[0, target], norms[1, target], 0.0
    inside_error = 0.0  # so that the order of the entries does not matter
    for place in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
        value = targets[np.uint64(target), np.uint64(rows.columns[place])]
        outside, error = two_sum(outside, error, -(value * value))
        inside, inside_error = two_sum(inside, inside_error, (rows.values[place] - value) ** 2)
    outside += error
    return (
        inside
        + (inside_error if inside < np.inf else 0.0)
        + (outside if outside > norms[0, target] * 2.0**-90 else 0.0)
    )


@inline
def dot_products(rows: Csr, row: int, transposed: np.ndarray, count: int, products: np.ndarray) -> float:
    """Meet `count` transposed targets; the lanes past them hold nothing of use. Give the row's squared norm."""
    start, stop, norm = np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1]), 0.0
    for first in range(0, count, DOUBLE_LANES):
        sums, norm = full(np.float64, 0), 0.0
        for place in range(start, stop):
            value = rows.values[place]
            sums += load_doubles(transposed, np.uint64(rows.columns[place] * count + first)) * value
            norm += value * value
        store(products, first, sums)
    return norm


@inline
def _dot_squares(rows: Csr, row: int, packed: _Targets, count: int, squares: np.ndarray) -> float:
    """Fill `squares` by dot products, and give the row's squared norm."""
    norm = dot_products(rows, row, packed.transposed, count, squares)
    for first in range(0, count, DOUBLE_LANES):
        norms = load(packed.norms, (0, first)) + load(packed.norms, (1, first)) + norm
        store(squares, first, norms - load(squares, first) * (2 / packed.scale))
    return norm


@kernel
def _fill_squares(
    start: int, stop: int, rows: Csr, targets: np.ndarray, packed: _Targets, rough: np.ndarray, squares: np.ndarray
) -> None:
    for row in range(start, stop):
        norm = _dot_squares(rows, row, packed, len(targets), rough)
        for target in range(len(targets)):
            cancelled = rough[target] < 0.01 * (norm + packed.floor + packed.norms[0, target])
            squares[row, target] = (
                _direct_square(rows, row, targets, packed.norms, target) if cancelled else rough[target]
            )


@kernel
def _find_two_nearest(
    start: int,
    stop: int,
    rows: Csr,
    picks: np.ndarray,
    targets: np.ndarray,
    packed: _Targets,
    rough: np.ndarray,
    found: Any,
) -> None:
    for place in range(start, stop):
        norm = _dot_squares(rows, picks[place], packed, len(targets), rough) + packed.floor
        winner, best, second = _two_least(rough, norm, packed.norms, len(targets))
        if not best < second:
            limit, winner, best, second = best, 0, np.inf, np.inf
            for target in range(len(targets)):
                square = rough[target]
                if square <= limit:
                    square = _direct_square(rows, picks[place], targets, packed.norms, target)
                winner = target if square < best else winner
                best, second = min(square, best), min(max(square, best), second)
        found.target[place], found.distance[place], found.runner_up[place] = winner, best, second


@inline
def _two_least(rough: np.ndarray, norm: float, norms: np.ndarray, count: int) -> tuple[Any, float, float]:
    """Make `rough` lower bounds. Give the likely nearest, an upper bound on the least, and a lower one on the rest."""
    best = second = limit = full(np.float64, np.inf)
    winners = full(np.float64, 0)
    for first in range(0, count, DOUBLE_LANES):
        numbers, errors = lane_numbers(np.float64) + first, (load(norms, (0, first)) + norm) * _ROUNDING
        squares = where(numbers < count, load(rough, first), np.inf)
        limit, lower = minimum(squares + errors, limit), squares - errors
        store(rough, first, lower)
        winners = where(lower < best, numbers, winners)
        best, second = minimum(lower, best), minimum(maximum(lower, best), second)
    lane = lowest_bit(bits(best == least(best)))
    return np.int64(winners[lane]), least(limit), least(where(lane_numbers(np.float64) == lane, second, best))


@kernel
def _fill_errors(
    start: int, stop: int, rows: Csr, centres: np.ndarray, norms: np.ndarray, labels: np.ndarray, errors: np.ndarray
) -> None:
    for row in range(start, stop):
        errors[row] = _direct_square(rows, row, centres, norms, labels[row])
