"""The order of a k-d tree, in which rows that lie together are listed together."""

from functools import partial

import numpy as np

from covey.compute.jit import inline, kernel
from covey.compute.threads import run_blocks

_SAMPLE = 32  # rows that choose a cell's column


def spatial_order(rows: np.ndarray, leaf: int) -> np.ndarray:
    """Row numbers, such that each aligned run of `leaf`, or of `leaf` times a power of two, is a cell."""
    order, keys = np.arange(len(rows)), np.empty(len(rows))

    def halve(span: int, start: int, stop: int) -> None:
        _halve_cells(rows, order[start:stop], keys[start:stop], span)

    for level in range(((len(rows) - 1) // leaf).bit_length(), 0, -1):
        run_blocks(partial(halve, leaf << level), len(rows), 8, multiple=leaf << level)
    return order


@kernel
def _halve_cells(rows: np.ndarray, order: np.ndarray, keys: np.ndarray, span: int) -> None:
    for start in range(0, len(order) - span // 2, span):
        stop = min(start + span, len(order))
        column = _widest_column(rows, order, start, stop)
        for place in range(np.uint64(start), np.uint64(stop)):
            keys[place] = rows[np.uint64(order[place]), np.uint64(column)]
        _select(keys, order, start, stop, start + span // 2)


@inline
def _widest_column(rows: np.ndarray, order: np.ndarray, start: int, stop: int) -> int:
    """By the differences within a sample, which outliers sway less than they do a range."""
    widest, most, stride = 0, 0.0, max(1, (stop - start) // _SAMPLE)
    for column in range(rows.shape[1]):
        spread, middle = 0.0, (stop - start) // 2
        for place in range(start, start + middle, stride):
            spread += abs(rows[order[place], column] - rows[order[place + middle], column])
        if spread > most:
            widest, most = column, spread
    return widest


@inline
def _select(keys: np.ndarray, order: np.ndarray, start: int, stop: int, rank: int) -> None:
    """Quickselect: no key before `rank` is left above any after it."""
    while start < rank < stop:
        quarter = (stop - start) // 4
        one, two, three = keys[start + quarter], keys[start + 2 * quarter], keys[stop - 1 - quarter]
        pivot = max(min(one, two), min(max(one, two), three))
        middle = _partition(keys, order, start, stop, pivot)
        if middle == start:
            middle = min(rank, _partition(keys, order, start, stop, np.nextafter(pivot, np.inf)))
        start, stop = (start, middle) if rank < middle else (middle, stop)


@inline
def _partition(keys: np.ndarray, order: np.ndarray, start: int, stop: int, pivot: float) -> int:
    """Bring the keys below `pivot` to the front, without a branch to mispredict, and give where they end."""
    middle = np.uint64(start)
    for place in range(np.uint64(start), np.uint64(stop)):
        key, row = keys[place], order[place]
        keys[place], order[place] = keys[middle], order[middle]
        keys[middle], order[middle] = key, row
        middle += np.uint64(key < pivot)
    return np.int64(middle)
