"""The order of a k-d tree, in which rows that lie together are listed together."""

from functools import partial
from itertools import groupby, product

import numpy as np

from covey.compute.checks import read_only
from covey.compute.jit import inline, kernel
from covey.compute.rows import take_rows
from covey.compute.threads import run_blocks

_PAIRS = 8, 64  # the fewest and most pairs of rows that choose a cell's column
_CACHED_ROWS = 2**14
_NARROW = 64  # bytes in a row
_STAGE = 2  # levels between moves of the rows
_MAGNITUDE = 2**63 - 1  # the bits of a float64 other than its sign


def spatial_order(rows: np.ndarray, leaf: int) -> np.ndarray:
    """Row numbers, such that each aligned run of `leaf`, or of `leaf` times a power of two, is a cell."""
    levels = ((len(rows) - 1) // leaf).bit_length()
    order = None
    while rows[0].nbytes <= _NARROW and leaf << levels > 4 * _CACHED_ROWS:
        # Narrow rows are moved into their cells now and then, so that later levels find them in the cache.
        picks = _halve_cells(rows, leaf << levels, _STAGE)
        rows, order, levels = take_rows(rows, picks), picks if order is None else order[picks], levels - _STAGE
    picks = _halve_cells(rows, leaf << levels, levels)
    return picks if order is None else order[picks]


def _halve_cells(rows: np.ndarray, largest: int, times: int) -> np.ndarray:
    """The order after each run of `largest` rows is halved so many times."""
    # A key holds a row's number below the leading bits of a coordinate, so NumPy's SIMD partition moves both.
    rows, keys, numbers = read_only(rows), np.arange(len(rows)), (1 << len(rows).bit_length()) - 1

    def halve(spans: list[int], start: int, stop: int) -> None:
        for first, span in product(range(start, stop, spans[0]), spans):
            cells = keys[first : first + spans[0]]
            _write_keys(rows, cells, numbers, span, np.empty(rows.shape[1]))
            whole, rest = cells[: len(cells) // span * span], cells[len(cells) // span * span :]
            whole.reshape(-1, span).partition(span // 2)
            if len(rest) > span // 2:
                rest.partition(span // 2)

    # Large cells go level by level, for the threads' sake. A small one is finished while it is in the cache.
    for _, level in groupby((largest >> level for level in range(times)), lambda span: max(span, _CACHED_ROWS)):
        spans = list(level)
        run_blocks(partial(halve, spans), len(rows), 4 * len(spans), multiple=spans[0])
    keys &= numbers
    return keys


@kernel
def _write_keys(rows: np.ndarray, keys: np.ndarray, numbers: int, span: int, spreads: np.ndarray) -> None:
    """Make each cell's keys rank as its widest column does."""
    for start in range(0, len(keys) - span // 2, span):
        cell = keys[start : start + span]
        column = np.uint64(_widest_column(rows, cell, numbers, spreads))
        origin = np.float64(rows[cell[len(cell) // 3] & numbers, column])
        for place in range(len(cell)):
            row = cell[place] & numbers
            pattern = np.float64(rows[np.uint64(row), column] - origin).view(np.int64)
            cell[place] = (pattern ^ (pattern >> 63 & _MAGNITUDE)) & ~numbers | row


@inline
def _widest_column(rows: np.ndarray, cell: np.ndarray, numbers: int, spreads: np.ndarray) -> int:
    """By the differences within a sample, which outliers sway less than they do a range."""
    middle, widest = len(cell) // 2, 0
    for column in range(len(spreads)):
        spreads[column] = 0
    for place in range(0, middle, max(1, middle // min(max(middle // 8, _PAIRS[0]), _PAIRS[1]))):
        one, other = np.uint64(cell[place] & numbers), np.uint64(cell[place + middle] & numbers)
        for column in range(len(spreads)):
            spreads[column] += abs(rows[one, column] - rows[other, column])
    for column in range(len(spreads)):
        widest = column if spreads[column] > spreads[widest] else widest
    return widest
