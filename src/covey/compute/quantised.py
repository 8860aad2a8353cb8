"""Rows rounded to int16, whose dot products are twice as fast as float32's and have a known error.

A *coarse row* is stored as float32: first pairs of int16 columns, then its step and its norm. Through a lens, the
row is its integers times its step, to within half a step in each column.
"""

import math

import numpy as np

from covey.compute.jit import kernel
from covey.compute.lens import FARTHEST_SEEN, NEAREST_SEEN, Lens
from covey.compute.simd import (
    DOUBLE_LANES,
    LANES,
    aligned,
    full,
    load,
    load_padded,
    prefetch,
    reinterpret,
    round_up,
    store,
    store_some,
    total,
)
from covey.compute.threads import run_blocks

STEP, NORM = -2, -1  # the norm is squared, and is minus infinity for a row too far away to see
LENGTH = 32000  # of every row, in steps: each value fits int16, and each dot product int32
_TOGETHER = 16  # rows rounded at a time, so that their square roots overlap
_ROUNDER = 1.5 * 2**23  # adding it rounds a float32, and leaves the integer in the low bits


def product_error(columns: int) -> np.float32:
    """The most that rounding can change the dot product of two rows' integers, float32 arithmetic included."""
    return np.float32(1.02 * (LENGTH * math.sqrt(columns) + columns / 4) + LENGTH**2 * 2.0**-21)


def relative_error(columns: int) -> float:
    """The same, as the share of two rows' squared norms by which their squared distance can be wrong."""
    return float(product_error(columns)) / LENGTH**2 + 2.0**-20


def quantise(rows: np.ndarray, lens: Lens) -> np.ndarray:
    count, columns = rows.shape
    coarse = aligned((count, (columns + 1) // 2 + 2), np.float32)
    origin, integers = np.zeros(round_up(columns, LANES)), coarse.view(np.int16)
    origin[:columns] = lens.origin

    def fill(start: int, stop: int) -> None:
        seen = aligned((_TOGETHER, len(origin)), np.float32)
        seen[:] = 0
        _round_rows(start, stop, rows, origin, lens.scale, seen, integers, coarse)

    run_blocks(fill, count, 5 + columns / 5)
    return coarse


@kernel
def _round_rows(
    start: int,
    stop: int,
    rows: np.ndarray,
    origin: np.ndarray,
    scale: float,
    seen: np.ndarray,
    integers: np.ndarray,
    coarse: np.ndarray,
) -> None:
    even = integers.shape[1] - 4
    for first in range(start, stop, _TOGETHER):
        for place in range(min(_TOGETHER, stop - first)):
            row, squares = np.uint64(first + place), full(np.float64, 0)
            for column in range(0, rows.shape[1], DOUBLE_LANES):
                values = (load_padded(rows, (row, column), 0) - load(origin, column)) * scale
                prefetch(rows, (min(first + place + 8, stop - 1), column))
                store(seen, (place, column), values)
                squares += values * values
            norm = total(squares)
            visible = norm < FARTHEST_SEEN**2
            coarse[row, STEP] = (np.sqrt(np.float32(norm)) + NEAREST_SEEN) * (1 / LENGTH) if visible else 1
            coarse[row, NORM] = norm if visible else -np.inf
        for place in range(min(_TOGETHER, stop - first)):
            row = np.uint64(first + place)
            factor = np.float32(1) / coarse[row, STEP]
            for column in range(0, even, LANES):
                rounded = reinterpret(load(seen, (place, column)) * factor + _ROUNDER, np.int32)
                store_some(integers, (row, column), rounded, even - column)
