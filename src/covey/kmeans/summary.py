"""A few weighted points that stand in for all the rows while centres are relocated."""

from typing import Any, NamedTuple

import numpy as np

from covey.compute.checks import read_only
from covey.compute.distances import squared_errors
from covey.compute.jit import inline, kernel
from covey.compute.lens import Lens, lens_for
from covey.compute.quantised import LENGTH
from covey.compute.simd import (
    DOUBLE_LANES,
    VECTOR_BYTES,
    aligned,
    bits,
    full,
    lane_numbers,
    least,
    load,
    load_padded,
    lowest_bit,
    minimum,
    round_up,
    store,
    total,
    where,
)
from covey.kmeans.hartigan import ROUNDER
from covey.kmeans.search import search_for
from covey.kmeans.totals import cluster_means

_FINENESS = 2000  # a cell keeps at most this share of the SSE of an average cluster
_FEW_CLUSTERS = 50  # fewer get cells as fine as this many would: coarser ones hide which of two optima is better
_WIDE = 24  # columns
_FARTHEST_ROUNDED = 1000  # a squared norm, in mean errors
_FEWEST_ROWS, _MOST_VALUES, _ROWS_PER_CLUSTER = 20_000, 2**20, 200  # whichever allows most sets the sample's size


class Summary(NamedTuple):
    """The means of small cells of rows, as the lens sees them. Neighbours share a panel, and padding has no weight."""

    points: np.ndarray  # [panel * lanes + lane, column]; in int16 if they are wide, and that is fine enough
    weights: np.ndarray  # [panel, lane]
    labels: np.ndarray  # [panel, lane], in the weights' type
    lens: Lens


class Outset(NamedTuple):
    """The clusters of some centres, after one of Lloyd's steps."""

    labels: np.ndarray
    means: np.ndarray
    masses: np.ndarray
    errors: np.ndarray  # each row's, weighted

    @classmethod
    def of(cls, rows: np.ndarray, weights: np.ndarray, centres: np.ndarray) -> Outset:
        search = search_for(rows, len(centres))  # as Lloyd's algorithm will, so that a first fit compiles no other
        search.assign(centres)
        labels, means = search.labels, cluster_means(rows, weights, search.labels, len(centres))
        errors = squared_errors(rows, means, labels)
        errors *= weights
        return cls(labels, means, np.bincount(labels, weights, len(centres)), errors)


def summarise(rows: np.ndarray, weights: np.ndarray, outset: Outset, random: np.random.RandomState) -> Summary:
    """Cells lie within the outset's clusters, and are small beside them."""
    (labels, means, masses, _), columns, lens = outset, rows.shape[1], lens_for(rows)
    order, weights, sse = _sample(weights, outset, random)
    labels = labels.astype(np.min_scalar_type(len(means)))[order]
    order, sizes = order[np.argsort(labels, kind="stable")], np.bincount(labels)

    # float32 serves unless its rounding of the rows would rival their errors.
    norms = np.square((means[masses > 0] - lens.origin) * lens.scale).sum(axis=1) * masses[masses > 0]
    dtype = np.float32 if max(2.0**-30 * norms.sum(), 1e-20) < sse * lens.scale**2 < 1e20 else np.float64
    lens = lens if dtype is np.float32 else Lens(np.zeros(columns), 1.0)
    zoom = _zoom(rows, order, lens, sse / masses.sum()) if columns >= _WIDE and dtype is np.float32 else 0
    lens = Lens(lens.origin, zoom) if zoom else lens

    lanes = VECTOR_BYTES // np.dtype(dtype).itemsize
    capacity = round_up(len(order), lanes) // lanes
    cell_weights, cell_labels = aligned((2, capacity, lanes), dtype)
    cells = Summary(np.empty((capacity * lanes, columns), np.int16 if zoom else dtype), cell_weights, cell_labels, lens)
    shift, stack = np.empty(round_up(columns, DOUBLE_LANES)), np.empty(sizes.max(), np.int64)
    count, start, limit = 0, 0, sse / max(len(means), _FEW_CLUSTERS) / _FINENESS
    for label, stop in enumerate(sizes.cumsum().tolist()):
        count = _cut(rows, weights, order[start:stop], limit, label, shift, stack, cells, count)
        start = stop
    last, used = divmod(count - 1, lanes)
    points = cells.points[: (last + 1) * lanes]
    points[count:], cells.labels[last, used:] = points[count - 1], cells.labels[last, used]
    cells.weights[last, used + 1 :] = 0
    return Summary(points, cell_weights[: last + 1], cell_labels[: last + 1], lens)


def _zoom(rows: np.ndarray, picks: np.ndarray, lens: Lens, mean_error: float) -> float:
    """The scale that fits the picked rows to int16. 0 if some lie so far out that its steps would be coarse."""
    largest = float(squared_errors(rows, lens.origin[None], np.zeros(len(rows), np.int32))[picks].max())
    return LENGTH / largest**0.5 if 0 < largest < _FARTHEST_ROUNDED * mean_error else 0


def _sample(weights: np.ndarray, outset: Outset, random: np.random.RandomState) -> tuple[np.ndarray, np.ndarray, float]:
    """The numbers of some rows, weights that make them stand for all, and the SSE of all."""
    labels, means, masses, errors = outset
    sse, size = float(errors.sum()), sample_size(*means.shape)
    if len(errors) <= size:
        return np.flatnonzero(weights > 0), weights, sse
    chances = np.minimum(sensitivities(weights, errors, labels, masses, sse) * (size / 3), 1)
    picks = np.flatnonzero(random.random_sample(len(chances)) < chances)
    chances[picks] = weights[picks] / chances[picks]
    return picks, read_only(chances), sse


def sample_size(clusters: int, columns: int) -> int:
    return max(_FEWEST_ROWS, _MOST_VALUES // columns, _ROWS_PER_CLUSTER * clusters)


def sensitivities(
    weights: np.ndarray, errors: np.ndarray, labels: np.ndarray, masses: np.ndarray, sse: float
) -> np.ndarray:
    """How much each row should be favoured by a sample, given its weighted error. Those of all rows add up to 3.

    Far rows and small clusters get most: this is sensitivity sampling (Feldman and Langberg 2011).
    """
    shares = 1 / masses.sum() + 1 / (len(masses) * np.where(masses > 0, masses, 1))
    return weights * shares[labels] + errors / (sse or 1)


@kernel
def _cut(
    rows: np.ndarray,
    weights: np.ndarray,
    order: np.ndarray,
    limit: float,
    label: int,
    shift: np.ndarray,
    stack: np.ndarray,
    cells: Summary,
    count: int,
) -> int:
    """Halve the rows in `order` along their widest column until each cell's SSE is within `limit`.

    Adds the cells after the `count` that there are, and gives the new count.
    """
    start: Any = np.int64(0)  # for a literal, `_measure` would be compiled twice
    stop, depth, lanes = len(order), 0, cells.weights.shape[1]
    rounder = ROUNDER if cells.points.itemsize == 2 else 0.0
    while start < stop:
        (weight, sse, widest), first = _measure(rows, weights, order, start, stop, shift), np.uint64(order[start])
        middle, mean = start, rows[first, widest] + shift[widest]
        if sse > limit:
            for place in range(np.uint64(start), np.uint64(stop)):
                row = order[place]
                order[place], order[np.uint64(middle)] = order[np.uint64(middle)], row
                middle += rows[np.uint64(row), np.uint64(widest)] < mean
        if start < middle < stop:
            stack[depth], stop = stop, middle
            depth += 1
            continue
        panel, lane = count // lanes, count % lanes
        for column in range(np.uint64(rows.shape[1])):
            seen = (rows[first, column] - cells.lens.origin[column] + shift[column]) * cells.lens.scale
            cells.points[count, column] = seen + rounder - rounder
        cells.weights[panel, lane], cells.labels[panel, lane] = weight, label
        count += 1
        depth -= 1
        start, stop = stop, stack[depth] if depth >= 0 else 0
    return count


@inline
def _measure(
    rows: np.ndarray, weights: np.ndarray, order: np.ndarray, start: int, stop: int, shift: np.ndarray
) -> tuple[float, float, Any]:
    """Put each column's mean, less the first row's value, in `shift`. Give the weight, SSE and widest column."""
    weight = 0.0
    errors = lowest = widest = full(np.float64, 0)
    for column in range(0, rows.shape[1], DOUBLE_LANES):
        first, weight = load_padded(rows, (order[start], column), 0), 0.0
        sums = squares = full(np.float64, 0)
        for place in range(np.uint64(start), np.uint64(stop)):
            row = np.uint64(order[place])
            offsets = load_padded(rows, (row, np.uint64(column)), 0) - first
            weight += weights[row]
            sums += offsets * weights[row]
            squares += offsets * offsets * weights[row]
        store(shift, column, sums * (1 / weight))
        negated = sums * load(shift, column) - squares
        widest = where(negated < lowest, lane_numbers(np.float64) + column, widest)
        errors, lowest = errors - negated, minimum(negated, lowest)
    return weight, total(errors), np.int64(widest[lowest_bit(bits(lowest == least(lowest)))])
