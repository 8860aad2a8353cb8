"""Rows rounded to int16, whose dot products are twice as fast as float32's and have a known error."""

import math
from typing import NamedTuple

import numpy as np

from covey.compute.jit import kernel
from covey.compute.lens import FARTHEST_SEEN, NEAREST_SEEN, Lens
from covey.compute.simd import DOUBLE_LANES, aligned, full, load_doubles, rint, store, total
from covey.compute.threads import run_blocks

_LENGTH = 32000  # of every row, in steps: each value fits int16, and each dot product int32
NORM_ROUNDING = np.float32(2.0**-20)  # covers float32 arithmetic on two norms and their product


class Quantised(NamedTuple):
    """Through a lens, a row is its integers times its step, to within half a step in each column."""

    pairs: np.ndarray  # [row, pair of columns], two int16 in each int32
    steps: np.ndarray
    norms: np.ndarray  # squared and shrunk by NORM_ROUNDING; minus infinity for a row too far away to see


def product_error(columns: int) -> np.float32:
    """The most that rounding can change the dot product of two rows' integers."""
    return np.float32(1.001 * (_LENGTH * math.sqrt(columns) + columns / 4))


def quantise(rows: np.ndarray, lens: Lens) -> Quantised:
    count, columns = rows.shape
    pairs = aligned((count, (columns + 1) // 2), np.int32)
    coarse = Quantised(pairs, np.empty(count, np.float32), np.empty(count, np.float32))

    def fill(start: int, stop: int) -> None:
        _round_rows(start, stop, rows, lens, pairs.view(np.int16), coarse.steps, coarse.norms)

    run_blocks(fill, count, 10 + columns / 3)
    return coarse


@kernel
def _round_rows(
    start: int, stop: int, rows: np.ndarray, lens: Lens, integers: np.ndarray, steps: np.ndarray, norms: np.ndarray
) -> None:
    """Rows have at least `DOUBLE_LANES` columns."""
    columns = rows.shape[1]
    last = columns - DOUBLE_LANES
    for first in range(start, stop, 8):  # a few rows at a time, so that their square roots overlap
        for row in range(first, min(first + 8, stop)):
            squares = full(np.float64, 0)
            for column in range(0, last + 1, DOUBLE_LANES):
                seen = (load_doubles(rows, (row, column)) - load_doubles(lens.origin, column)) * lens.scale
                squares += seen * seen
            norm = total(squares)
            for column in range(columns - columns % DOUBLE_LANES, columns):
                value = (rows[row, column] - lens.origin[column]) * lens.scale
                norm += value * value
            visible = norm < FARTHEST_SEEN**2
            steps[row] = (np.sqrt(np.float32(norm)) + NEAREST_SEEN) * (1 / _LENGTH) if visible else 1
            norms[row] = norm * (1 - NORM_ROUNDING) - NEAREST_SEEN**2 if visible else -np.inf
        for row in range(first, min(first + 8, stop)):
            factor = lens.scale / steps[row]
            integers[row, integers.shape[1] - 1] = 0
            for column in range(0, columns, DOUBLE_LANES):
                at = min(column, last)
                store(
                    integers, (row, at), rint((load_doubles(rows, (row, at)) - load_doubles(lens.origin, at)) * factor)
                )
