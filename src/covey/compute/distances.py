"""Float64 distances from rows to targets under any metric: all of them, or only the nearest.

Sparse rows take the metrics that stand on squared differences.
"""

from typing import Any, NamedTuple

import numpy as np

from covey.compute import sparse
from covey.compute.checks import read_only, require_memory
from covey.compute.jit import kernel
from covey.compute.metrics import Metric, finish, metric_tile, squared_distance
from covey.compute.panels import pack
from covey.compute.rows import is_sparse
from covey.compute.simd import DOUBLE_LANES, aligned, full, maximum, minimum, store, store_some, where
from covey.compute.threads import run_blocks
from covey.compute.tile import TILE_ROWS

_STRIP = 64  # targets


class Nearest(NamedTuple):
    """For each row: its nearest target (the lowest-numbered on a tie), and its distance to that and the next."""

    target: np.ndarray
    distance: np.ndarray
    runner_up: np.ndarray


def pairwise(rows: Any, targets: np.ndarray, metric: Metric, dtype: type = np.float64) -> np.ndarray:
    count, targets = rows.shape[0], _as_targets(targets)
    require_memory(count * len(targets) * np.dtype(dtype).itemsize, f"A {count:,} x {len(targets):,} matrix")
    if is_sparse(rows):
        sparse.fill_squares(rows, targets, squares := np.empty((count, len(targets))))
        return finished(squares, metric).astype(dtype, copy=False)
    distances: np.ndarray = np.empty((count, len(targets)), dtype)

    def fill(start: int, stop: int) -> None:
        table = aligned((_STRIP, DOUBLE_LANES), dtype)
        _fill_distances(read_only(rows[start:stop]), targets, metric, _new_panel(rows), table, distances[start:stop])

    run_blocks(fill, len(rows), _cost(targets), step="distances")
    return distances


def nearest(rows: Any, targets: np.ndarray, metric: Metric, picks: np.ndarray | None = None) -> Nearest:
    """The nearest target of every row, or of the rows numbered in `picks`."""
    picks = np.arange(rows.shape[0]) if picks is None else picks
    found = Nearest(np.empty(len(picks), np.int32), np.empty(len(picks)), np.empty(len(picks)))
    targets = _as_targets(targets)
    if is_sparse(rows):
        sparse.find_two_nearest(rows, targets, picks, found)
        return Nearest(found.target, finished(found.distance, metric), finished(found.runner_up, metric))

    def search(start: int, stop: int) -> None:
        _find_nearest(start, stop, read_only(rows), picks, targets, metric, _new_panel(rows), found)

    run_blocks(search, len(picks), _cost(targets))
    return found


def squared_errors(rows: Any, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row's squared Euclidean distance to the centre that its label names."""
    errors, centres = np.empty(rows.shape[0]), _as_targets(centres)
    if is_sparse(rows):
        sparse.fill_errors(rows, centres, labels, errors)
        return errors

    def fill(start: int, stop: int) -> None:
        _fill_errors(read_only(rows[start:stop]), centres, labels[start:stop], errors[start:stop])

    run_blocks(fill, len(rows), 2 + rows.shape[1] / 3)
    return errors


def squared_moves(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Each centre's squared distance from where it was."""
    return squared_errors(after, before, np.arange(len(after), dtype=np.int32))


def finished(squares: np.ndarray, metric: Metric) -> np.ndarray:
    """As `finish`, for an array and in place."""
    if metric.root:
        return np.sqrt(squares, out=squares)
    return squares if metric.factor == 1 else np.multiply(squares, metric.factor, out=squares)


def _as_targets(targets: np.ndarray) -> np.ndarray:
    return read_only(np.ascontiguousarray(targets, np.float64))


def _new_panel(rows: np.ndarray) -> np.ndarray:
    return aligned((rows.shape[1], DOUBLE_LANES), np.float64)


def _cost(targets: np.ndarray) -> float:
    return (len(targets) + 8) * (targets.shape[1] + 4) / 16


@kernel
def _fill_distances(
    rows: np.ndarray, targets: np.ndarray, metric: Metric, panel: np.ndarray, table: np.ndarray, distances: np.ndarray
) -> None:
    """A strip of distances waits in the `table`, so that each row's are written in one run."""
    for first in range(0, len(rows), DOUBLE_LANES):
        pack(rows, None, first, panel)
        for opening in range(0, len(targets), _STRIP):
            width = min(_STRIP, len(targets) - opening)
            for place in range(0, width, TILE_ROWS):
                values = metric_tile(panel, targets, opening + place, metric)
                for offset in range(TILE_ROWS):
                    store(table, (place + offset, 0), finish(values[offset], metric))
            for lane in range(np.uint64(min(DOUBLE_LANES, len(rows) - first))):
                for target in range(np.uint64(width)):
                    distances[np.uint64(first) + lane, np.uint64(opening) + target] = table[target, lane]


@kernel
def _find_nearest(
    start: int,
    stop: int,
    rows: np.ndarray,
    picks: np.ndarray,
    targets: np.ndarray,
    metric: Metric,
    panel: np.ndarray,
    found: Nearest,
) -> None:
    for first in range(start, stop, DOUBLE_LANES):
        pack(rows, picks, first, panel)
        best = second = full(np.float64, np.inf)
        winner = full(np.float64, 0)
        for target in range(0, len(targets), TILE_ROWS):
            values = metric_tile(panel, targets, target, metric)
            for offset in range(TILE_ROWS):
                if target + offset < len(targets):
                    value = values[offset]
                    winner = where(value < best, target + offset, winner)
                    second = minimum(maximum(value, best), second)
                    best = minimum(value, best)
        store_some(found.target, first, winner, stop - first)
        store_some(found.distance, first, finish(best, metric), stop - first)
        store_some(found.runner_up, first, finish(second, metric), stop - first)


@kernel
def _fill_errors(rows: np.ndarray, centres: np.ndarray, labels: np.ndarray, errors: np.ndarray) -> None:
    for row in range(len(rows)):
        errors[row] = squared_distance(rows, row, centres, labels[row])
