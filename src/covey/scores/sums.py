"""Weighted sums of distances from some rows to every cluster, for many labellings in one pass."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from covey.compute.checks import read_only
from covey.compute.distances import pairwise
from covey.compute.jit import kernel
from covey.compute.metrics import Metric, finish, metric_tile
from covey.compute.panels import GATHERED, gather, locate, pack
from covey.compute.rows import is_sparse, take_rows
from covey.compute.simd import (
    DOUBLE_LANES,
    aligned,
    convert,
    full,
    least,
    load,
    load_padded,
    minimum,
    prefetch,
    round_up,
    store,
    where,
)
from covey.compute.tile import SQUARED_DIFFERENCE, TILE_ROWS
from covey.scores.centres import Scatter
from covey.scores.labelling import Labelling
from covey.scores.space import Space

_CACHED_BYTES = 2**19  # of rows, which meet every panel before the next ones are read
_AHEAD = 48  # entries of each row that are on their way from memory


class Sums(NamedTuple):
    of: Callable[[np.ndarray], np.ndarray]  # row numbers to [row, slot]: the labellings' clusters, side by side
    cost: float  # of one row, in rough nanoseconds
    width: int  # the numbers that one row needs room for


class _Cells(NamedTuple):
    """Rows that every labelling puts together are listed together, and share one running sum."""

    rows: np.ndarray
    weights: np.ndarray
    slots: np.ndarray  # [row, labelling]
    closes: np.ndarray  # whether a row is its cell's last


def distance_sums(space: Space, labellings: list[Labelling]) -> Sums:
    """The labellings share their weights."""
    if is_squared(space.metric):
        return _from_means(space, labellings)
    ends = np.cumsum([len(labelling.names) for labelling in labellings])
    slots = np.column_stack([each.codes + end - len(each.names) for each, end in zip(labellings, ends, strict=True)])
    given = space.metric == "precomputed" and not is_sparse(space.rows)
    route = _from_tiles if space.tiled else _from_given if given else _from_matrix
    return route(space, slots, labellings[0].weights, int(ends[-1]))


def is_squared(metric: object) -> bool:
    return isinstance(metric, Metric) and metric.term == SQUARED_DIFFERENCE and not metric.root


def _from_means(space: Space, labellings: list[Labelling]) -> Sums:
    """The mean squared distance to a cluster's rows is that to its mean, plus its variance."""
    scatters = [Scatter.about_means(space.rows, labelling) for labelling in labellings]
    means = np.concatenate([scatter.means for scatter in scatters])
    variances = np.concatenate([scatter.variances() for scatter in scatters])
    sizes = np.concatenate([labelling.sizes for labelling in labellings])

    def sums(picks: np.ndarray) -> np.ndarray:
        return (pairwise(take_rows(space.rows, picks), means, Metric(SQUARED_DIFFERENCE)) + variances) * sizes

    return Sums(sums, len(means) * (4 + space.rows.size / space.rows.shape[0] / 16), len(means))


def _from_matrix(space: Space, slots: np.ndarray, weights: np.ndarray, width: int) -> Sums:
    count, labellings = slots.shape
    starts = np.arange(count + 1) * labellings
    members = csr_array((weights.repeat(labellings), slots.ravel(), starts), (count, width))
    cost = 5 * count + (0 if space.metric == "precomputed" else space.rows.size)
    return Sums(lambda picks: space.distances(picks) @ members, cost, max(count, width, space.rows.shape[1]))


def _from_given(space: Space, slots: np.ndarray, weights: np.ndarray, width: int) -> Sums:
    """A dense matrix is read where it lies."""

    def sums(picks: np.ndarray) -> np.ndarray:
        totals = _new_totals(picks, width)
        if _add_entries(read_only(space.rows), picks[None], weights, slots, totals) < 0:
            space.distances(picks)  # names the negative one
        return _by_row(totals, picks)

    return Sums(sums, slots.size / 2, width)


def _from_tiles(space: Space, slots: np.ndarray, weights: np.ndarray, width: int) -> Sums:
    order, (count, columns) = np.lexsort(slots.T), space.rows.shape
    slots = slots[order]
    closes = np.append((slots[1:] != slots[:-1]).any(axis=1), True)
    cells = _Cells(take_rows(space.rows, order), weights[order], slots, closes)
    height = round_up(max(_CACHED_BYTES // cells.rows[0].nbytes, 64), TILE_ROWS)

    def sums(picks: np.ndarray) -> np.ndarray:
        totals = _new_totals(picks, width)
        panel, carried = aligned((columns, DOUBLE_LANES), np.float64), _new_totals(picks, 1)
        for start in range(0, count, height):
            _add_up(space.rows, picks, cells, start, min(start + height, count), space.metric, panel, carried, totals)
        return _by_row(totals, picks)

    return Sums(sums, count * (columns + 16) / 64, width)


def _new_totals(picks: np.ndarray, width: int) -> np.ndarray:
    """As [part, slot, lane], with one picked row to a lane."""
    totals = aligned((-(-len(picks) // DOUBLE_LANES), width, DOUBLE_LANES), np.float64)
    totals[:] = 0
    return totals


def _by_row(totals: np.ndarray, picks: np.ndarray) -> np.ndarray:
    return totals.transpose(0, 2, 1).reshape(-1, totals.shape[1])[: len(picks)]


@kernel
def _add_entries(
    matrix: np.ndarray, picks: np.ndarray, weights: np.ndarray, slots: np.ndarray, totals: np.ndarray
) -> float:
    """`picks` has one row. The diagonal counts as 0. Gives the least entry."""
    lowest = full(np.float64, 0)
    for part in range(len(totals)):
        starts = locate(matrix, picks[0], part * DOUBLE_LANES, totals)
        diagonal = load_padded(picks, (0, part * DOUBLE_LANES), picks[0, -1])
        for first in range(0, len(matrix), GATHERED):
            for lane in range(first // GATHERED % 2, min(DOUBLE_LANES, picks.size - part * DOUBLE_LANES), 2):
                prefetch(matrix, (picks[0, part * DOUBLE_LANES + lane], min(first + _AHEAD, len(matrix) - 1)))
            values = gather(starts, first, len(matrix))
            for offset in range(GATHERED):
                if first + offset < len(matrix):
                    column = np.uint64(first + offset)
                    entries = where(diagonal == column, 0, convert(values[offset], np.float64))
                    lowest = minimum(entries, lowest)
                    for labelling in range(slots.shape[1]):
                        at = part, slots[column, labelling], 0
                        store(totals, at, load(totals, at) + entries * weights[column])
    return least(lowest)


@kernel
def _add_up(
    rows: np.ndarray,
    picks: np.ndarray,
    cells: _Cells,
    start: int,
    stop: int,
    metric: Metric,
    panel: np.ndarray,
    carried: np.ndarray,
    totals: np.ndarray,
) -> None:
    for part in range(len(totals)):
        pack(rows, picks, part * DOUBLE_LANES, panel)
        running = load(carried, (part, 0, 0))
        for first in range(start, stop, TILE_ROWS):
            values = metric_tile(panel, cells.rows, first, metric)
            for offset in range(TILE_ROWS):
                if first + offset < len(rows):
                    row = np.uint64(first + offset)
                    running += finish(values[offset], metric) * cells.weights[row]
                    if cells.closes[row]:
                        for labelling in range(cells.slots.shape[1]):
                            slot = cells.slots[row, labelling]
                            store(totals, (part, slot, 0), load(totals, (part, slot, 0)) + running)
                        running = full(np.float64, 0)
        store(carried, (part, 0, 0), running)
