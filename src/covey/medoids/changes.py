"""What each swap would do to the cost, with candidates in the lanes (Schubert and Rousseeuw 2021).

A candidate *gains* from the rows that it would win, whichever medoid leaves. A medoid's *loss* is what its own
rows would then pay to go elsewhere. Both grow with the distances, so lower bounds in give lower bounds out.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from covey.compute.distances import Nearest
from covey.compute.jit import inline, kernel
from covey.compute.metrics import Metric, finish, metric_tile
from covey.compute.panels import pack
from covey.compute.simd import (
    DOUBLE_LANES,
    LANES,
    aligned,
    load,
    load_padded,
    maximum,
    minimum,
    prefetch,
    round_up,
    store,
)
from covey.compute.threads import run_blocks
from covey.compute.tile import TILE_ROWS

_AHEAD = 8  # rows; the CPU does not foresee a stride of a whole matrix row


class State(NamedTuple):
    """How the rows stand with the present medoids."""

    found: Nearest
    weights: np.ndarray
    clusters: int


class Swaps(NamedTuple):
    """For each candidate: the least change in cost, and the medoid that leaves for it (the first, on a tie)."""

    change: np.ndarray
    leaving: np.ndarray


def swaps_from_rows(rows: np.ndarray, metric: Metric, candidates: np.ndarray, state: State) -> Swaps:
    def add(start: int, stop: int, sums: np.ndarray) -> None:
        panel = aligned((rows.shape[1], DOUBLE_LANES), np.float64)
        _add_rows(rows, metric, candidates[start:stop], panel, state.found, state.weights, sums)

    return _best_swaps(add, len(candidates), state.clusters, len(rows) * (rows.shape[1] + 12) / 60, DOUBLE_LANES)


def swaps_from_slabs(slabs: np.ndarray, unit: float, candidates: range, state: State) -> Swaps:
    def add(start: int, stop: int, sums: np.ndarray) -> None:
        _add_slabs(slabs, unit, candidates.start + start, candidates.start + stop, state.found, state.weights, sums)

    return _best_swaps(add, len(candidates), state.clusters, slabs.shape[1] / 4, LANES)


def _best_swaps(add: Callable[..., None], candidates: int, medoids: int, cost: float, multiple: int) -> Swaps:
    """One thread adds up all of a candidate's rows, in order, so the thread count cannot change a bit."""
    swaps = Swaps(np.empty(candidates), np.empty(candidates, np.int64))

    def fill(start: int, stop: int) -> None:
        sums = aligned((1 + medoids, round_up(stop - start, DOUBLE_LANES)), np.float64)
        sums[:] = 0
        add(start, stop, sums)
        gains, losses = sums[0, : stop - start], sums[1:, : stop - start]
        swaps.change[start:stop], swaps.leaving[start:stop] = gains + losses.min(axis=0), losses.argmin(axis=0)

    run_blocks(fill, candidates, cost, multiple=multiple)
    return swaps


@inline
def _add(distances: Any, row: Any, found: Nearest, weights: np.ndarray, sums: np.ndarray, place: int) -> None:
    """Add one row's part to the gains, ``sums[0]``, and to its medoid's losses."""
    closest, weight, own = found.distance[row], weights[row], (1 + found.target[row], place)
    further = minimum(distances, found.runner_up[row]) - closest
    store(sums, (0, place), load(sums, (0, place)) + minimum(further, 0.0) * weight)
    store(sums, own, load(sums, own) + maximum(further, 0.0) * weight)


@kernel
def _add_rows(
    rows: np.ndarray,
    metric: Metric,
    candidates: np.ndarray,
    panel: np.ndarray,
    found: Nearest,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    for place in range(0, len(candidates), DOUBLE_LANES):
        pack(rows, candidates, place, panel)
        for first in range(0, len(rows), TILE_ROWS):
            values = metric_tile(panel, rows, first, metric)
            for offset in range(TILE_ROWS):
                if first + offset < len(rows):
                    _add(finish(values[offset], metric), np.uint64(first + offset), found, weights, sums, place)


@kernel
def _add_slabs(
    slabs: np.ndarray, unit: float, start: int, stop: int, found: Nearest, weights: np.ndarray, sums: np.ndarray
) -> None:
    _, count, width = slabs.shape
    for number in range(start // width, (stop - 1) // width + 1):
        slab, opening = slabs[number], number * width
        for row in range(count):
            for column in range(max(start - opening, 0), min(stop - opening, width), DOUBLE_LANES):
                prefetch(slab, (min(row + _AHEAD, count - 1), column))
                distances = load_padded(slab, (row, column), 0) * unit
                _add(distances, np.uint64(row), found, weights, sums, opening + column - start)
