"""Hartigan's method on a summary: move one point at a time whenever that lowers SSE, means included.

It needs fewer passes than Lloyd's algorithm and stops at better optima (Telgarsky and Vattani 2010). Each panel
meets only the centres near it, and only after one of them has changed, so a local change costs little.
"""

from typing import Any, NamedTuple

import numpy as np

from covey.compute.jit import inline, kernel
from covey.compute.metrics import squared_distance
from covey.compute.simd import (
    DOUBLE_LANES,
    bits,
    convert,
    full,
    least,
    load,
    load_padded,
    lowest_bit,
    minimum,
    store,
    store_some,
    total,
    where,
)
from covey.compute.tile import PAIRED_PRODUCT, SQUARED_DIFFERENCE, TILE_ROWS, tile

MASS, SIZE, ERROR, CHANGED = range(4)
ROUNDER = 1.5 * 2**52  # adding it rounds a float64 to a whole number


class Partition(NamedTuple):
    """Everything that a move changes. A cluster of size 0 is a free slot."""

    labels: np.ndarray  # [panel, lane]
    means: np.ndarray  # [cluster, column], in float64
    books: np.ndarray  # [MASS, SIZE, ERROR or CHANGED, cluster]; CHANGED is a time on the clock
    centres: np.ndarray  # [cluster, column], the means in the points' type
    centre_lanes: np.ndarray  # [column, cluster], the same, with free slots at infinity; for `Balls` only
    norms: np.ndarray  # [cluster], of the centres, squared; for `Coarse` only


class Points(NamedTuple):
    """The summary's points, and room to work."""

    rows: np.ndarray
    panels: np.ndarray
    weights: np.ndarray
    visited: np.ndarray  # [panel], a time on the clock
    clock: np.ndarray  # one value, which counts work in rough nanoseconds
    near: np.ndarray  # [cluster]


class Balls(NamedTuple):
    """For points in floating point: a ball around each panel."""

    middles: np.ndarray  # [panel, column]
    radii: np.ndarray
    gaps: np.ndarray  # [cluster]


class Coarse(NamedTuple):
    """For points in int16, whose panels hold pairs of columns."""

    norms: np.ndarray  # [panel, lane], squared
    pairs: np.ndarray  # the partition's centres, viewed in the same way


@kernel
def sweep(
    points: Points,
    balls: Balls | None,
    coarse: Coarse | None,
    partition: Partition,
    enough: float,
    goal: float,
    deadline: float,
) -> bool:
    """Sweep until a pass gains no more than `enough`, or too little to reach an SSE of `goal` soon.

    False if the clock reached the `deadline` first. Either `balls` or `coarse` is None.
    """
    count, sse, backwards = len(points.panels), np.inf, False
    while points.clock[0] < deadline:
        for turn in range(count):
            panel = count - 1 - turn if backwards else turn
            if balls is not None:
                near = points.near[: _find_near(panel, points, balls, partition)]
            if coarse is not None:
                near = points.near[: _find_changed(panel, points, partition)]
            points.clock[0] += 15 + partition.means.size / 64 + len(near) * (2 + points.rows.shape[1] / 3)
            points.visited[panel] = points.clock[0]
            if len(near):
                movers, rivals = _find_movers(panel, near, points, balls, coarse, partition)
                while movers:
                    lane = lowest_bit(movers)
                    movers &= movers - 1
                    move(panel, lane, np.int64(rivals[lane]), points, balls, coarse, partition)
        before, sse, backwards = sse, 0.0, not backwards
        for error in partition.books[ERROR]:
            sse += error
        if not before - sse > max(enough, (sse - goal) / 12):
            return True
    return False


@inline
def _find_near(panel: int, points: Points, balls: Balls, partition: Partition) -> int:
    """List the centres that could be nearest to one of the panel's points. Give 0 if none has changed lately."""
    (columns, slots), lanes = partition.centre_lanes.shape, points.panels.shape[2]
    nearest = full(balls.gaps.dtype, np.inf)
    for first in range(0, slots, lanes):
        squares = full(balls.gaps.dtype, 0)
        for column in range(columns):
            offsets = load(partition.centre_lanes, (column, first)) - balls.middles[panel, column]
            squares += offsets * offsets
        store(balls.gaps, first, squares)
        nearest = minimum(squares, nearest)
    reach, count, changed = (np.sqrt(least(nearest)) * 1.1 + 2 * balls.radii[panel]) ** 2, 0, 0.0
    for first in range(0, slots, lanes):
        within = bits(load(balls.gaps, first) <= reach)
        while within:
            points.near[np.uint64(count)] = centre = np.uint64(first + lowest_bit(within))
            changed = max(changed, partition.books[CHANGED, centre])
            within &= within - 1
            count += 1
    return count if changed >= points.visited[panel] else 0


@inline
def _find_changed(panel: int, points: Points, partition: Partition) -> int:
    """List the centres that changed lately and the panel's own, or all if one of its own did. Give 0 if none did."""
    labels, since, changed, at_home = load(partition.labels, (panel, 0)), points.visited[panel], False, False
    for centre in range(len(partition.means)):
        if partition.books[CHANGED, centre] >= since:
            changed, at_home = True, at_home or bits(labels == centre) != 0
    count = 0
    for centre in range(len(partition.means) if changed else 0):
        points.near[count] = centre
        wanted = at_home or partition.books[CHANGED, centre] >= since or bits(labels == centre) != 0
        count += wanted and partition.books[SIZE, centre] > 0
    return count


@inline
def _find_movers(
    panel: int, near: np.ndarray, points: Points, balls: Balls | None, coarse: Coarse | None, partition: Partition
) -> Any:
    """Each lane's nearest centre but its own, and a bit for each lane that seems to gain by moving there."""
    labels, weights = load(partition.labels, (panel, 0)), load(points.weights, (panel, 0))
    own = best = full(points.weights.dtype, np.inf)
    rivals, own_share, best_share = labels, labels * 0, labels * 0
    for first in range(0, len(near), TILE_ROWS):
        if balls is not None:
            sums = tile(points.panels[panel], partition.centres, near, first, SQUARED_DIFFERENCE)
        if coarse is not None:
            sums = tile(points.panels[panel], coarse.pairs, near, first, PAIRED_PRODUCT)
        for offset in range(TILE_ROWS):
            centre, square = near[np.uint64(min(first + offset, len(near) - 1))], sums[offset]
            if coarse is not None:
                square = load(coarse.norms, (panel, 0)) + partition.norms[centre] - square * 2
            share, mine = 1 / partition.books[MASS, centre], labels == np.int32(centre)
            own, own_share = where(mine, square, own), where(mine, share, own_share)
            other = where(mine, np.inf, square)
            nearer = other < best
            best, best_share = minimum(other, best), where(nearer, share, best_share)
            rivals = where(nearer, np.int32(centre), rivals)
    return bits(best * (1 - weights * own_share) < own * (1 + weights * best_share)), rivals


@kernel
def move(
    panel: int, lane: int, target: int, points: Points, balls: Balls | None, coarse: Coarse | None, partition: Partition
) -> None:
    """Move a point to the target cluster if that lowers SSE, as it does for a free slot."""
    books, means, rows, row = partition.books, partition.means, points.rows, panel * points.weights.shape[1] + lane
    source, weight = np.int64(partition.labels[panel, lane]), np.float64(points.weights[panel, lane])
    left = books[MASS, source] - weight
    if weight == 0 or books[SIZE, source] == 1 or not left > 1e-9 * weight or source == target:
        return
    points.clock[0] += 20 + 2 * rows.shape[1]
    saving = squared_distance(rows, row, means, source) * weight * books[MASS, source] / left
    cost = squared_distance(rows, row, means, target) * weight * books[MASS, target] / (books[MASS, target] + weight)
    if not cost < saving * (1 - 1e-9):
        return
    partition.labels[panel, lane] = target
    for cluster, sign, change in (source, -1, -saving), (target, 1, cost):
        books[MASS, cluster] += sign * weight
        books[SIZE, cluster] += sign
        books[ERROR, cluster] += change
        books[CHANGED, cluster] = points.clock[0]
        pull = sign * weight / books[MASS, cluster]
        if balls is not None:
            for column in range(rows.shape[1]):
                mean = means[cluster, column] + (rows[row, column] - means[cluster, column]) * pull
                means[cluster, column] = mean
                partition.centres[cluster, column] = partition.centre_lanes[column, cluster] = mean
        if coarse is not None:
            _pull_coarse(cluster, rows, row, pull, partition)


@inline
def _pull_coarse(cluster: int, rows: np.ndarray, row: int, pull: float, partition: Partition) -> None:
    """Move a mean this share of the way to a row, and round it again."""
    squares = full(np.float64, 0)
    for column in range(0, rows.shape[1], DOUBLE_LANES):
        mean = load_padded(partition.means, (cluster, column), 0)
        mean += (load_padded(rows, (row, column), 0) - mean) * pull
        rounded = mean + ROUNDER - ROUNDER
        store_some(partition.means, (cluster, column), mean, rows.shape[1] - column)
        store_some(partition.centres, (cluster, column), convert(rounded, np.int32), rows.shape[1] - column)
        squares += rounded * rounded
    partition.norms[cluster] = total(squares)
